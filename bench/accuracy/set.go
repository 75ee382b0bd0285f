package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backprop/backprop"
)

const folds = 5

// A set is a data file, and how the baselines did on it.
type set struct {
	name, path, metric string
	targets            []string
	errors             map[string]float64 // by baseline
	seconds            float64            // that they all took to fit, over all folds
}

func readTable(path string) (*backprop.Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return backprop.ReadCSV(file)
}

// readColumns returns the named columns of a file, as text.
func readColumns(path string, names ...string) ([][]string, error) {
	table, err := readTable(path)
	columns := make([][]string, len(names))
	for j := 0; j < len(names) && err == nil; j++ {
		columns[j], err = table.Strings(names[j])
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return columns, nil
}

func readSets(folder, baselinesPath string) (sets []set, err error) {
	index, err := readColumns(filepath.Join(folder, "index.tsv"), "name", "task", "targets")
	if err != nil {
		return nil, err
	}
	baselines, err := readColumns(baselinesPath, "name", "model", "metric", "value", "fit_seconds")
	if err != nil {
		return nil, err
	}
	for i, name := range index[0] {
		s := set{name, filepath.Join(folder, name+".csv"), "rmse", strings.Split(index[2][i], ","), map[string]float64{}, 0}
		if index[1][i] == "classification" {
			s.metric = "log_loss"
		}
		for row, model := range baselines[1] {
			if baselines[0][row] != name || baselines[2][row] != s.metric || model == "constant" {
				continue
			}
			seconds, err := strconv.ParseFloat(baselines[4][row], 64)
			if err == nil {
				s.errors[model], err = strconv.ParseFloat(baselines[3][row], 64)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", baselinesPath, err)
			}
			s.seconds += folds * seconds
		}
		if _, ok := s.errors["mlp_adam"]; !ok {
			return nil, fmt.Errorf("%s has no %s of mlp_adam on %s; make it with baselines.py", baselinesPath, s.metric, name)
		}
		sets = append(sets, s)
	}
	return sets, nil
}

func (s set) bestBaseline() (best string) {
	for _, model := range slices.Sorted(maps.Keys(s.errors)) {
		if best == "" || s.errors[model] < s.errors[best] {
			best = model
		}
	}
	return best
}

// A score is a mean over the folds, but for its seconds, which are a sum.
type score struct {
	rows           int
	error, seconds float64
	covered        float64 // the share of targets inside their 90% interval; NaN if there is none
}

// crossValidate holds out row i in fold i mod 5. Its time includes reading and predicting.
func (s set) crossValidate(seed uint64) (mean score, err error) {
	start := time.Now()
	table, err := readTable(s.path)
	if err != nil {
		return mean, err
	}
	judge := s.regress
	if s.metric == "log_loss" {
		judge = s.classify
	}
	for fold := range folds {
		var train, test []int
		for i := range table.Len() {
			if i%folds == fold {
				test = append(test, i)
			} else {
				train = append(train, i)
			}
		}
		got, err := judge(table.Rows(train), table.Rows(test), backprop.FitOptions{Seed: seed})
		if err != nil {
			return mean, err
		}
		mean.error += got.error / folds
		mean.covered += got.covered / folds
	}
	mean.rows, mean.seconds = table.Len(), time.Since(start).Seconds()
	return mean, nil
}

func (s set) regress(train, test *backprop.Table, options backprop.FitOptions) (mean score, err error) {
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
	rows, targets := float64(test.Len()), float64(len(s.targets))
	for j, name := range s.targets {
		actual, err := test.Floats(name)
		if err != nil {
			return mean, err
		}
		squares := 0.0
		for i, v := range actual {
			squares += math.Pow(v-predicted.At(i, j), 2)
			if lo.At(i, j) <= v && v <= hi.At(i, j) {
				mean.covered += 1 / (rows * targets)
			}
		}
		mean.error += math.Sqrt(squares/rows) / targets
	}
	return mean, nil
}

func (s set) classify(train, test *backprop.Table, options backprop.FitOptions) (score, error) {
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
	return score{error: scores.LogLoss, covered: math.NaN()}, err
}
