//go:build unix

package main

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"syscall"
	"time"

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
	rowTime time.Duration   // that a Scorer of the last fit takes for one row
	blend   string          // the families of the last fit

	// Of one fold.
	scorer  *backprop.Scorer[map[string]any]
	outputs int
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
		if mean.rowTime, err = timeRows(got.scorer, got.outputs, table.Rows(test)); err != nil {
			return mean, err
		}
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
	mean.blend, mean.outputs = blendIn(reg.String()), len(s.targets)
	if mean.scorer, err = backprop.NewScorer[map[string]any](reg); err != nil {
		return mean, err
	}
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
			residual := actual[i] - sorted[rank]
			squares += residual * residual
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
	if err != nil {
		return score{}, err
	}
	got := score{error: scores.LogLoss, blend: blendIn(clf.String()), outputs: len(clf.Classes())}
	got.covered[0] = math.NaN()
	got.scorer, err = backprop.NewScorer[map[string]any](clf)
	return got, err
}

// timeRows returns the mean time to score a row that is given as a decoded JSON request would be.
func timeRows(scorer *backprop.Scorer[map[string]any], outputs int, t *backprop.Table) (time.Duration, error) {
	requests := make([]map[string]any, t.Len())
	for i := range requests {
		requests[i] = map[string]any{}
	}
	for _, name := range t.Names() {
		numbers, notNumbers := t.Floats(name)
		texts, err := t.Strings(name)
		if err != nil {
			return 0, err
		}
		for i, request := range requests {
			request[name] = texts[i]
			if notNumbers == nil {
				request[name] = numbers[i]
			}
		}
	}
	answers, start := make([]float64, outputs), time.Now()
	for _, request := range requests {
		if err := scorer.Predict(answers, request); err != nil {
			return 0, err
		}
	}
	return time.Since(start) / time.Duration(len(requests)), nil
}
