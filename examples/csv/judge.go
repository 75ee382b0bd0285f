package main

import (
	"fmt"
	"math"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/chart"
	"github.com/backprop/backprop/examples/internal/study"
)

// A report gathers what is found out about a model.
type report struct {
	strings.Builder
	figures study.Figures
}

func (r *report) printf(format string, args ...any) { fmt.Fprintf(r, format, args...) }

// judge scores a model on the test rows, and asks what it leans on.
func (j *job) judge(r *report, m model, test *backprop.Table) (err error) {
	r.printf("\nOn %d test rows, which played no part in fitting:\n", test.Len())
	switch m := m.(type) {
	case *backprop.Classifier:
		err = judgeClassifier(r, m, test)
	case *backprop.Regressor:
		err = judgeRegressor(r, m, test, j.level)
	}
	if err != nil {
		return err
	}

	outside, err := m.Outside(test)
	if err != nil {
		return err
	}
	if len(outside) > 0 {
		r.printf("Test values outside the training data: %d, the first in column %s.\n", len(outside), outside[0].Column)
	}

	importance, err := m.Importance(test, j.fit.Seed)
	if err != nil {
		return err
	}
	r.printf("\nWith each input shuffled in turn:\n%v\n", importance)
	r.figures["importance"] = chart.Importance(importance)
	if j.figures != "" {
		response, err := m.Response(test, importance.Inputs[0].Name)
		if err != nil {
			return err
		}
		if len(response.Outputs) <= 12 && len(response.Levels) <= 50 { // more would not be readable
			r.figures["response"] = chart.Response(response)
		}
	}
	return nil
}

func judgeClassifier(r *report, clf *backprop.Classifier, test *backprop.Table) error {
	actual, err := test.Strings(clf.Target())
	if err != nil {
		return err
	}
	p, err := clf.Probabilities(test)
	if err != nil {
		return err
	}
	scores, err := backprop.ScoreProbabilities(actual, p, clf.Classes())
	if err != nil {
		return err
	}
	r.printf("%v\n", scores)
	r.figures["confusion"] = chart.Confusion(scores)
	if !math.IsNaN(scores.Macro.AUC) { // missing if all test rows are of one class
		r.figures["roc"] = chart.ROC(scores)
	}
	return nil
}

func judgeRegressor(r *report, reg *backprop.Regressor, test *backprop.Table, level float64) error {
	predicted, err := reg.Predict(test)
	if err != nil {
		return err
	}
	actual := mat.NewDense(test.Len(), len(reg.Targets()), nil)
	for k, name := range reg.Targets() {
		values, err := test.Floats(name)
		if err != nil {
			return err
		}
		actual.SetCol(k, values)
		// Files are numbered, since a column's name need not be fit for a file.
		fit, residuals := chart.Predicted(values, mat.Col(nil, k, predicted)), chart.Residuals(values, mat.Col(nil, k, predicted))
		fit.Title, residuals.Title = name, name
		r.figures[fmt.Sprint("predicted-", k+1)], r.figures[fmt.Sprint("residuals-", k+1)] = fit, residuals
	}
	scores, err := backprop.ScoreRegression(actual, predicted, reg.Targets()...)
	if err != nil {
		return err
	}
	r.printf("%v\n", scores)

	lo, hi, err := reg.Intervals(test, level)
	if err != nil {
		r.printf("No intervals: %v\n", err)
		return nil
	}
	for k, name := range reg.Targets() {
		covered, width := 0, 0.0
		for i := range test.Len() {
			if v := actual.At(i, k); lo.At(i, k) <= v && v <= hi.At(i, k) {
				covered++
			}
			width += (hi.At(i, k) - lo.At(i, k)) / float64(test.Len())
		}
		r.printf("%.4g%% intervals for %s are %.3g wide on average, and cover %d of %d rows.\n", 100*level, name, width, covered, test.Len())
	}
	return nil
}
