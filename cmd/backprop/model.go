package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

// A tableModel is a Regressor or a Classifier.
type tableModel interface {
	fmt.Stringer
	Save(io.Writer) error
	Inputs() []string
	Columns() []backprop.ColumnUse
	Outside(*backprop.Table) ([]backprop.Novelty, error)
	Importance(t *backprop.Table, seed uint64) (backprop.Importance, error)
	Response(t *backprop.Table, input string, values ...float64) (backprop.Response, error)
	Diagnose(*backprop.Table, backprop.Split) (backprop.Diagnosis, error)
}

func loadModel(path string) (backprop.Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	m, err := backprop.Load(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

func loadTableModel(path string) (tableModel, error) {
	loaded, err := loadModel(path)
	if err != nil {
		return nil, err
	}
	m, ok := loaded.(tableModel)
	if !ok {
		return nil, fmt.Errorf("%s holds a bare %s, which knows no column names; use a model from backprop fit",
			path, kindOf(loaded))
	}
	return m, nil
}

// kindOf returns a name such as "Regressor".
func kindOf(model any) string {
	_, kind, _ := strings.Cut(fmt.Sprintf("%T", model), ".")
	return kind
}

func targetsOf(m tableModel) []string {
	if clf, ok := m.(*backprop.Classifier); ok {
		return []string{clf.Target()}
	}
	return m.(*backprop.Regressor).Targets()
}

// outputsOf names the columns of what predict returns: the targets, or the classes.
func outputsOf(m tableModel) []string {
	if clf, ok := m.(*backprop.Classifier); ok {
		return clf.Classes()
	}
	return targetsOf(m)
}

// predict returns a Regressor's numbers, or a Classifier's probabilities.
func predict(m tableModel, t *backprop.Table) (*mat.Dense, error) {
	if clf, ok := m.(*backprop.Classifier); ok {
		return clf.Probabilities(t)
	}
	return m.(*backprop.Regressor).Predict(t)
}

// levelFlag sets the width of a regressor's intervals.
type levelFlag struct {
	Level *float64 `placeholder:"SHARE" help:"The share of rows that intervals cover: 0.9 by default, 0 for none."`
}

const defaultLevel = 0.9

func checkLevel(level float64) error {
	if !(0 <= level && level < 1) {
		return usagef("--level is %v; give a share below 1, such as 0.95", level)
	}
	return nil
}

// levelFor returns the level to use with m on rows like those of t, or 0 for none.
// Only a level that was asked for is worth an error.
func (s *session) levelFor(f levelFlag, m tableModel, t *backprop.Table) (float64, error) {
	reg, regresses := m.(*backprop.Regressor)
	switch {
	case f.Level != nil && !regresses:
		return 0, usagef("--level is for intervals, and a classifier gives probabilities instead; leave it out")
	case f.Level != nil:
		return *f.Level, checkLevel(*f.Level)
	case !regresses || t.Len() == 0:
		return 0, nil
	}
	first := t.Rows([]int{0})
	if _, err := reg.Predict(first); err != nil {
		return defaultLevel, nil // the whole table will fail too, and name the right row
	}
	if _, _, err := reg.Intervals(first, defaultLevel); err != nil {
		s.note("No intervals: %s", explain(err))
		return 0, nil
	}
	return defaultLevel, nil
}
