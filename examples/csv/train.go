package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/examples/internal/study"
)

// A model is a Regressor or a Classifier.
type model interface {
	fmt.Stringer
	Save(io.Writer) error
	Outside(*backprop.Table) ([]backprop.Novelty, error)
	Importance(t *backprop.Table, seed uint64) (backprop.Importance, error)
	Response(t *backprop.Table, input string, values ...float64) (backprop.Response, error)
	Diagnose(*backprop.Table, backprop.Split) (backprop.Diagnosis, error)
}

// train fits a model, saves it, judges it and draws its figures.
func (j *job) train(ctx context.Context, table *backprop.Table) error {
	split, err := j.split(table)
	if err != nil {
		return err
	}
	m, err := j.fitWithBar(ctx, table.Rows(split.Train))
	if err != nil {
		return err
	}
	r := &report{figures: study.Figures{}}
	defer func() { _, _ = io.WriteString(j.out, r.String()) }() // also what was found before an error
	r.printf("%v\n", m)
	if j.save != "" {
		if err := backprop.SaveFile(j.save, m); err != nil {
			return err
		}
		r.printf("Saved in %s\n", j.save)
	}
	if len(split.Test) > 0 {
		if err := j.judge(r, m, table.Rows(split.Test)); err != nil {
			return err
		}
	}
	diagnosis, err := m.Diagnose(table, split)
	if err != nil {
		return err
	}
	r.printf("\nDiagnosis:\n%v\n", diagnosis)

	for _, figure := range r.figures {
		figure.Font = j.font
	}
	return r.figures.Save(j.figures)
}

// split draws the test rows from those that have their targets, keeping the classes' shares.
func (j *job) split(table *backprop.Table) (split backprop.Split, err error) {
	targets, splitter := j.regress, backprop.Splitter{Seed: j.fit.Seed}
	if j.classify != "" {
		targets = []string{j.classify}
	}
	columns := make([][]string, len(targets))
	for k, name := range targets {
		if columns[k], err = table.Strings(name); err != nil {
			return split, err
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
		return backprop.Split{Train: append(known, unknown...)}, nil
	}
	split, err = splitter.Split(len(known), 0, j.test)
	for _, part := range [][]int{split.Train, split.Test} {
		for k, row := range part {
			part[k] = known[row]
		}
	}
	// Rows without a target go to the fit, which skips them and says so.
	split.Train = append(split.Train, unknown...)
	return split, err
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
