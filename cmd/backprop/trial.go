package main

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

// A trial is a model, and a linear one beside it, with rows that neither was fitted to.
type trial struct {
	model, linear tableModel
	train, test   *backprop.Table
	split         backprop.Split // of the job's table; empty if the test rows are from a file
}

// trials holds rows out, and fits to the others. It also says in words which rows those are.
func (j *job) trials(final tableModel) (trials []trial, how string, err error) {
	known, err := j.usableRows(final)
	if err != nil {
		return nil, "", err
	}
	if j.test != nil {
		tested, err := rowsWithTargets(j.test, targetsOf(final))
		if err != nil {
			return nil, "", err
		}
		t := trial{model: final, train: j.table.Rows(known), test: j.test.Rows(tested)}
		t.linear, err = j.fit("Fitting a linear model", j.table, j.linearOptions())
		return []trial{t}, "They come from a file of their own, and played no part in fitting.", err
	}
	splits, how, err := j.holdOut(known)
	if err != nil {
		return nil, "", err
	}
	for i, split := range splits {
		t := trial{train: j.table.Rows(split.Train), test: j.table.Rows(split.Test), split: split}
		title := fmt.Sprintf("Testing, %d of %d", i+1, len(splits))
		if t.model, err = j.fit(title, t.train, j.options); err != nil {
			return nil, "", err
		}
		if t.linear, err = j.fit(title, t.train, j.linearOptions()); err != nil {
			return nil, "", err
		}
		trials = append(trials, t)
	}
	return trials, how, nil
}

func (j *job) linearOptions() backprop.FitOptions {
	o := j.options
	o.Layers, o.Networks, o.MaxWeights = []backprop.Layer{}, 0, 0
	return o
}

// usableRows returns those that have their targets, and some weight.
func (j *job) usableRows(m tableModel) ([]int, error) {
	rows, err := rowsWithTargets(j.table, targetsOf(m))
	if err != nil || j.options.Weights == "" {
		return rows, err
	}
	weights, err := j.table.Floats(j.options.Weights)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(rows, func(i int) bool { return !(weights[i] > 0) }), nil
}

// holdOut holds out a fifth of the rows or, if that would be too few to judge by, each fifth in turn.
func (j *job) holdOut(rows []int) (splits []backprop.Split, how string, err error) {
	const parts, fewRows = 5, 500
	if j.options.Order != "" {
		if err := sortRows(rows, j.table, j.options.Order); err != nil {
			return nil, "", err
		}
		train := len(rows) - (len(rows)+parts-1)/parts
		how = fmt.Sprintf("They are the last fifth by %s, predicted by a second fit to the rows before them.",
			j.options.Order)
		return []backprop.Split{{Train: rows[:train], Test: rows[train:]}}, how, nil
	}
	e := backprop.Experiment{
		Table: j.table.Rows(rows), Targets: j.regress, Label: j.classify, Options: j.options, Seed: j.options.Seed,
	}
	folds, err := e.DefaultFolds()
	if err != nil {
		return nil, "", err
	}
	how = fmt.Sprintf("Each of %d parts of the table was predicted by a fit to the others.", len(folds))
	if len(rows) > fewRows {
		folds = folds[:1]
		how = "They are a random part of the table, predicted by a second fit to the rest."
	}
	for _, fold := range folds {
		splits = append(splits, backprop.Split{Train: pick(rows, fold.Train()), Test: pick(rows, fold.Test())})
	}
	return splits, how + " Rows of one group, and repeated rows, stay together.", nil
}

// sortRows puts rows in the order of a column of times or numbers.
func sortRows(rows []int, t *backprop.Table, name string) error {
	if kind, _ := t.Kind(name); kind == backprop.KindTime {
		times, err := t.Times(name)
		if err == nil {
			slices.SortStableFunc(rows, func(a, b int) int { return times[a].Compare(times[b]) })
		}
		return err
	}
	numbers, err := t.Floats(name)
	if err == nil {
		slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(numbers[a], numbers[b]) })
	}
	return err
}

func pick[T any](values []T, indices []int) []T {
	picked := make([]T, len(indices))
	for i, index := range indices {
		picked[i] = values[index]
	}
	return picked
}

// pool stacks what answer gives for each trial's test rows.
func pool(trials []trial, answer func(trial) (*mat.Dense, error)) (*mat.Dense, error) {
	var all *mat.Dense
	for _, t := range trials {
		part, err := answer(t)
		if err != nil {
			return nil, err
		}
		if all == nil {
			all = part
			continue
		}
		stacked := new(mat.Dense)
		stacked.Stack(all, part)
		all = stacked
	}
	return all, nil
}

// predictLike predicts with m, in the columns of final: a fit to some rows may lack a class.
func predictLike(final, m tableModel, t *backprop.Table) (*mat.Dense, error) {
	own, err := predict(m, t)
	if err != nil {
		return nil, err
	}
	outputs := outputsOf(final)
	predicted := mat.NewDense(t.Len(), len(outputs), nil)
	for k, name := range outputsOf(m) {
		place := slices.Index(outputs, name)
		if place < 0 {
			place = slices.IndexFunc(outputs, func(class string) bool { return plainLabel(class) == plainLabel(name) })
		}
		if place < 0 {
			return nil, fmt.Errorf("a fit to some of the rows has a class %q, which the model lacks", name)
		}
		predicted.SetCol(place, mat.Col(nil, k, own))
	}
	return predicted, nil
}

// guess answers every test row with the training rows' mean, or with their shares of the classes.
func (t trial) guess(final tableModel) (*mat.Dense, error) {
	outputs := outputsOf(final)
	answer := make([]float64, len(outputs))
	if clf, ok := final.(*backprop.Classifier); ok {
		labels, err := actualClasses(clf, t.train)
		if err != nil {
			return nil, err
		}
		counts := map[string]float64{}
		for _, label := range labels {
			counts[label]++
		}
		for k, class := range outputs {
			answer[k] = counts[class] / float64(len(labels))
		}
	} else {
		actual, err := actualNumbers(outputs, t.train)
		if err != nil {
			return nil, err
		}
		for k := range answer {
			answer[k] = mean(mat.Col(nil, k, actual))
		}
	}
	return mat.NewDense(t.test.Len(), len(answer), slices.Repeat(answer, t.test.Len())), nil
}

// meanImportance shuffles each input in each trial's test rows, and averages the errors.
// It lists no inputs if no trial has two rows to swap.
func meanImportance(trials []trial, seed uint64) (backprop.Importance, error) {
	var all backprop.Importance
	rise := map[string]float64{}
	trials = slices.DeleteFunc(slices.Clone(trials), func(t trial) bool { return t.test.Len() < 2 })
	for _, t := range trials {
		own, err := t.model.Importance(sample(t.test), seed)
		if err != nil {
			return all, err
		}
		all.Shuffled, all.Measure = own.Shuffled, own.Measure
		all.Error += own.Error / float64(len(trials))
		for _, input := range own.Inputs {
			if _, seen := rise[input.Name]; !seen {
				all.Inputs = append(all.Inputs, backprop.InputImportance{Name: input.Name})
			}
			rise[input.Name] += (input.Error - own.Error) / float64(len(trials))
		}
	}
	for i := range all.Inputs {
		input := &all.Inputs[i]
		input.Error, input.Ratio = all.Error+rise[input.Name], 1
		if input.Error != all.Error {
			input.Ratio = input.Error / all.Error
		}
	}
	slices.SortStableFunc(all.Inputs, func(a, b backprop.InputImportance) int { return cmp.Compare(b.Error, a.Error) })
	return all, nil
}

// sample returns as many rows as a picture needs.
func sample(t *backprop.Table) *backprop.Table { return t.Rows(spaced(t.Len())) }

// spaced returns up to 2,000 of n rows, evenly spaced.
func spaced(n int) []int {
	rows := make([]int, min(n, 2000))
	for i := range rows {
		rows[i] = int(int64(i) * int64(n) / int64(len(rows)))
	}
	return rows
}
