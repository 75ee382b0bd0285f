//go:build unix

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backprop/backprop"
)

const allFolds = 5

// A set is a data file, how to split it, and how the peers did on it.
type set struct {
	name, path, metric string
	targets            []string
	folds              int               // how many are used
	train              int               // if not 0, the first so many rows train and the others test
	floor              float64           // a smaller error counts as this
	peers              map[string]result // by name; "best" has the least error of them
}

type result struct{ error, seconds float64 }

func readFile(path string) (*backprop.Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return backprop.ReadCSV(file)
}

// optionalNumbers returns a column, or zeros if the table has none of that name.
func optionalNumbers(t *backprop.Table, name string) ([]float64, error) {
	if !slices.Contains(t.Names(), name) {
		return make([]float64, t.Len()), nil
	}
	return t.Floats(name)
}

func readSets(folder string) (sets []*set, err error) {
	path := filepath.Join(folder, "index.tsv")
	index, err := readFile(path)
	if err != nil {
		return nil, err
	}
	names, err1 := index.Strings("name")
	tasks, err2 := index.Strings("task")
	targets, err3 := index.Strings("targets")
	folds, err4 := optionalNumbers(index, "folds")
	train, err5 := optionalNumbers(index, "train")
	floors, err6 := optionalNumbers(index, "floor")
	if err := errors.Join(err1, err2, err3, err4, err5, err6); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for i, name := range names {
		s := &set{
			name:    name,
			path:    filepath.Join(folder, name+".csv"),
			metric:  "rmse",
			targets: strings.Split(targets[i], ","),
			folds:   cmp.Or(int(folds[i]), allFolds),
			train:   int(train[i]),
			floor:   floors[i],
			peers:   make(map[string]result),
		}
		if tasks[i] == "classification" {
			s.metric = "log_loss"
		}
		if s.train > 0 {
			s.folds = 1
		}
		sets = append(sets, s)
	}
	return sets, nil
}

// readPeers gives the sets their peers' results, and returns the peers' names in order.
func readPeers(r io.Reader, sets []*set) (peers []string, err error) {
	table, err := backprop.ReadCSV(r)
	if err != nil {
		return nil, fmt.Errorf("the peers' results: %w", err)
	}
	names, err1 := table.Strings("name")
	models, err2 := table.Strings("model")
	metrics, err3 := table.Strings("metric")
	values, err4 := table.Floats("value")
	seconds, err5 := table.Floats("fit_seconds")
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		return nil, fmt.Errorf("the peers' results: %w", err)
	}
	for _, s := range sets {
		for i, model := range models {
			if names[i] != s.name || metrics[i] != s.metric || model == "constant" {
				continue
			}
			s.peers[model] = result{error: max(values[i], s.floor), seconds: seconds[i]}
			if best, ok := s.peers["best"]; !ok || s.peers[model].error < best.error {
				s.peers["best"] = s.peers[model]
			}
			if !slices.Contains(peers, model) {
				peers = append(peers, model)
			}
		}
		if len(s.peers) == 0 {
			return nil, fmt.Errorf("no peer has a %s on %s; run some with -peers", s.metric, s.name)
		}
	}
	return peers, nil
}

// split holds out row i in fold i mod 5, unless the set says how many rows train.
func (s *set) split(rows, fold int) (train, test []int) {
	for i := range rows {
		heldOut := i%allFolds == fold
		if s.train > 0 {
			heldOut = i >= s.train
		}
		if heldOut {
			test = append(test, i)
		} else {
			train = append(train, i)
		}
	}
	return train, test
}
