package backprop

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const minFitRows = 2

// rowsWithTargets lists the rows of t that have every target.
func rowsWithTargets(t *Table, targets []string, classify bool) ([]int, error) {
	if err := checkHasRows(t); err != nil {
		return nil, err
	}
	rows := countingUpTo(t.Len())
	for _, name := range targets {
		c, err := t.column(name)
		if err != nil {
			return nil, err
		}
		if classify && c.isText() {
			rows = slices.DeleteFunc(rows, func(i int) bool { return c.codes[i] < 0 })
			continue
		}
		numbers, err := c.floats()
		if err != nil && c.isText() {
			return nil, fmt.Errorf("%w; to predict labels, use FitClassifier", err)
		} else if err != nil {
			return nil, err
		}
		rows = slices.DeleteFunc(rows, func(i int) bool { return math.IsNaN(numbers[i]) })
	}
	return rows, nil
}

// labelledRows lists the rows of t that have every target or, with PerTarget, any.
func (f *fitting) labelledRows(t *Table) ([]int, error) {
	if !f.PerTarget {
		return rowsWithTargets(t, f.targets, f.task.classify)
	}
	labelled := make([]bool, t.Len())
	for j := range f.targets {
		rows, err := rowsWithTargets(t, f.targets[j:j+1], f.task.classify)
		if err != nil {
			return nil, err
		}
		for _, i := range rows {
			labelled[i] = true
		}
	}
	return slices.DeleteFunc(countingUpTo(t.Len()), func(i int) bool { return !labelled[i] }), nil
}

// chooseRows passes over the rows without a target or without weight.
func (f *fitting) chooseRows() error {
	rows, err := f.labelledRows(f.table)
	if err != nil {
		return err
	}
	labelled := len(rows)
	if f.Weights != "" {
		weights, err := f.table.Floats(f.Weights)
		if err != nil {
			return err
		}
		if bad := slices.IndexFunc(rows, func(i int) bool { return !(weights[i] >= 0) }); bad >= 0 {
			return fmt.Errorf("backprop: row %d (counting from 0) has the weight %v in column %q; weights must be present and not negative",
				rows[bad], weights[rows[bad]], f.Weights)
		}
		rows = slices.DeleteFunc(rows, func(i int) bool { return weights[i] == 0 })
		f.task.weights = relativeWeights(pickTableRows(weights, rows))
	}
	var advice string
	if len(f.targets) > 1 && !f.PerTarget {
		advice = "; with PerTarget, a row needs only one of the targets"
	}
	if len(rows) < minFitRows {
		return fmt.Errorf("backprop: fitting needs at least %d rows, but of the table's %d only %d have a value for %s and a weight above 0%s",
			minFitRows, f.table.Len(), len(rows), quoteSomeNames(f.targets), advice)
	}
	if f.model.Rows = len(rows); len(rows) < f.table.Len() {
		f.rows = rows
	}
	if labelled < f.table.Len() {
		f.note("Skipped: %s without a target%s", counted(f.table.Len()-labelled, "row"), advice)
	}
	if len(rows) < labelled {
		f.note("Skipped: %s of weight 0", counted(labelled-len(rows), "row"))
	}
	return nil
}

// relativeWeights scales positive weights, in place, to a mean of 1.
func relativeWeights(weights []float64) []float64 {
	if len(weights) == 0 {
		return nil
	}
	largest := floats.Max(weights)
	for i, w := range weights {
		weights[i] = max(float64(float32(w/largest)), math.SmallestNonzeroFloat32) // rounded as roundForTraining explains
	}
	floats.Scale(float64(len(weights))/floats.Sum(weights), weights)
	return weights
}

// column returns the training rows of a column that exists.
func (f *fitting) column(name string) (*Column, error) {
	c, err := f.table.column(name)
	if err != nil || f.rows == nil {
		return c, err
	}
	if !c.isText() {
		_, err = c.floats() // while its rows have the caller's numbers
	}
	return new(c.rows(f.rows)), err
}
