package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

// A model is a Regressor or a Classifier.
type model interface {
	fmt.Stringer
	Save(io.Writer) error
	Outside(*backprop.Table) ([]backprop.Novelty, error)
}

// train fits a model, saves it, and scores it on the test rows.
func (j *job) train(ctx context.Context, table *backprop.Table) error {
	train, test, err := j.split(table)
	if err != nil {
		return err
	}
	m, err := j.fitWithBar(ctx, train)
	if err != nil {
		return err
	}
	report := m.String() + "\n"
	if j.save != "" {
		if err := backprop.SaveFile(j.save, m); err != nil {
			return err
		}
		report += "Saved in " + j.save + "\n"
	}
	if test.Len() > 0 {
		scores, err := score(m, test)
		if err != nil {
			return err
		}
		report += fmt.Sprintf("\nOn %d test rows, which played no part in fitting:\n%v\n", test.Len(), scores)
	}
	_, err = io.WriteString(j.out, report)
	return err
}

// split draws the test rows from those that have their targets, keeping the classes' shares.
func (j *job) split(table *backprop.Table) (train, test *backprop.Table, err error) {
	targets, splitter := j.regress, backprop.Splitter{Seed: j.fit.Seed}
	if j.classify != "" {
		targets = []string{j.classify}
	}
	columns := make([][]string, len(targets))
	for k, name := range targets {
		if columns[k], err = table.Strings(name); err != nil {
			return nil, nil, err
		}
	}
	var known, unknown []int
	for i := range table.Len() {
		if slices.ContainsFunc(columns, func(values []string) bool { return values[i] == "" }) {
			unknown = append(unknown, i)
			continue
		}
		if known = append(known, i); j.classify != "" {
			splitter.Strata = append(splitter.Strata, columns[0][i])
		}
	}
	if j.test == 0 || known == nil {
		return table, table.Rows(nil), nil
	}
	split, err := splitter.Split(len(known), 0, j.test)
	for k, row := range split.Train {
		split.Train[k] = known[row]
	}
	// Rows without a target go to the fit, which skips them and says so.
	return table.Rows(append(split.Train, unknown...)), table.Rows(known).Rows(split.Test), err
}

func (j *job) fitWithBar(ctx context.Context, table *backprop.Table) (model, error) {
	const steps = 1000
	bar := progressbar.NewOptions(steps, progressbar.OptionSetWriter(j.log), progressbar.OptionSetDescription("Training"),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	defer func() { _ = bar.Clear() }()
	j.fit.Progress = func(done float64) { _ = bar.Set(int(done * steps)) }
	if j.classify != "" {
		return backprop.FitClassifier(ctx, table, j.classify, j.fit)
	}
	return backprop.FitRegressor(ctx, table, j.regress, j.fit)
}

func score(m model, test *backprop.Table) (fmt.Stringer, error) {
	if clf, ok := m.(*backprop.Classifier); ok {
		return scoreClassifier(clf, test)
	}
	return scoreRegressor(m.(*backprop.Regressor), test)
}

func scoreClassifier(clf *backprop.Classifier, test *backprop.Table) (fmt.Stringer, error) {
	actual, err := test.Strings(clf.Target())
	if err != nil {
		return nil, err
	}
	p, err := clf.Probabilities(test)
	if err != nil {
		return nil, err
	}
	return backprop.ScoreProbabilities(actual, p, clf.Classes())
}

func scoreRegressor(reg *backprop.Regressor, test *backprop.Table) (fmt.Stringer, error) {
	actual := mat.NewDense(test.Len(), len(reg.Targets()), nil)
	for k, name := range reg.Targets() {
		values, err := test.Floats(name)
		if err != nil {
			return nil, err
		}
		actual.SetCol(k, values)
	}
	predicted, err := reg.Predict(test)
	if err != nil {
		return nil, err
	}
	return backprop.ScoreRegression(actual, predicted, reg.Targets()...)
}
