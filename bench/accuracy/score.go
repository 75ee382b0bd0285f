//go:build unix

package main

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"syscall"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

const fifths = 5

// A score is a mean over the folds.
type score struct {
	rows    int
	error   float64
	seconds float64         // of CPU time on all cores, to fit and to predict
	covered [fifths]float64 // the share of targets inside their 90% interval, by size of prediction; NaN for classes
	blend   string          // the families of the last fit
}

// coverage gives the share overall, and the least and greatest of the fifths.
func (s score) coverage() string {
	overall := 0.0
	for _, share := range s.covered {
		overall += share / fifths
	}
	if math.IsNaN(overall) {
		return "–"
	}
	return fmt.Sprintf("%.1f%% (%.0f–%.0f)", 100*overall, 100*floats.Min(s.covered[:]), 100*floats.Max(s.covered[:]))
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

var blendPattern = regexp.MustCompile(`\d+ networks?: .*`)

func blendIn(summary string) string { return blendPattern.FindString(summary) }

func (s *set) crossValidate(seed uint64) (mean score, err error) {
	table, err := readFile(s.path)
	if err != nil {
		return mean, err
	}
	judge := s.regress
	if s.metric == "log_loss" {
		judge = s.classify
	}
	for fold := range s.folds {
		train, test := s.split(table.Len(), fold)
		start := cpuSeconds()
		got, err := judge(table.Rows(train), table.Rows(test), backprop.FitOptions{Seed: seed})
		if err != nil {
			return mean, err
		}
		mean.seconds += (cpuSeconds() - start) / float64(s.folds)
		mean.error += got.error / float64(s.folds)
		floats.AddScaled(mean.covered[:], 1/float64(s.folds), got.covered[:])
		mean.rows, mean.blend = len(train), got.blend
	}
	return mean, nil
}

func (s *set) regress(train, test *backprop.Table, options backprop.FitOptions) (mean score, err error) {
	reg, err := backprop.FitRegressor(context.Background(), train, s.targets, options)
	if err != nil {
		return mean, err
	}
	predicted, err := reg.Predict(test)
	if err != nil {
		return mean, err
	}
	lo, hi, err := reg.Intervals(test, 0.9)
	if err != nil {
		return mean, err
	}
	mean.blend = blendIn(reg.String())
	rows, targets := float64(test.Len()), float64(len(s.targets))
	for j, name := range s.targets {
		actual, err := test.Floats(name)
		if err != nil {
			return mean, err
		}
		order := make([]int, len(actual))
		sorted := mat.Col(nil, j, predicted)
		floats.ArgsortStable(sorted, order)
		squares := 0.0
		var inside, counts [fifths]float64
		for rank, i := range order {
			squares += math.Pow(actual[i]-sorted[rank], 2)
			fifth := rank * fifths / len(order)
			counts[fifth]++
			if lo.At(i, j) <= actual[i] && actual[i] <= hi.At(i, j) {
				inside[fifth]++
			}
		}
		floats.Div(inside[:], counts[:])
		floats.AddScaled(mean.covered[:], 1/targets, inside[:])
		mean.error += math.Sqrt(squares/rows) / targets
	}
	return mean, nil
}

func (s *set) classify(train, test *backprop.Table, options backprop.FitOptions) (score, error) {
	clf, err := backprop.FitClassifier(context.Background(), train, s.targets[0], options)
	if err != nil {
		return score{}, err
	}
	p, err := clf.Probabilities(test)
	if err != nil {
		return score{}, err
	}
	actual, err := test.Strings(s.targets[0])
	if err != nil {
		return score{}, err
	}
	scores, err := backprop.ScoreProbabilities(actual, p, clf.Classes())
	return score{error: scores.LogLoss, covered: [fifths]float64{math.NaN()}, blend: blendIn(clf.String())}, err
}
