package backprop

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/series"
	"github.com/backprop/backprop/internal/stats"
)

const minFitRows = 2

// rowsWithTargets lists the rows of t that have every target.
func rowsWithTargets(t *Table, targets []string, classify bool) ([]int, error) {
	if err := checkHasRows(t); err != nil {
		return nil, err
	}
	rows := rowset.All(t.Len())
	for _, name := range targets {
		c, err := t.column(name)
		if err != nil {
			return nil, err
		}
		if classify && c.IsText() {
			rows = slices.DeleteFunc(rows, func(i int) bool { return c.Codes[i] < 0 })
			continue
		}
		numbers, err := c.Floats()
		if err != nil && c.IsText() {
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
	return slices.DeleteFunc(rowset.All(t.Len()), func(i int) bool { return !labelled[i] }), nil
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
		f.task.weights = relativeWeights(rowset.Pick(weights, rows))
	}
	var advice string
	if len(f.targets) > 1 && !f.PerTarget {
		advice = "; with PerTarget, a row needs only one of the targets"
	}
	if len(rows) < minFitRows {
		return fmt.Errorf("backprop: fitting needs at least %d rows, but of the table's %d only %d have a value for %s and a weight above 0%s",
			minFitRows, f.table.Len(), len(rows), report.Names(f.targets), advice)
	}
	if f.model.Rows = len(rows); len(rows) < f.table.Len() {
		f.rows = rows
	}
	if labelled < f.table.Len() {
		f.note("Skipped: %s without a target%s", report.Count(f.table.Len()-labelled, "row"), advice)
	}
	if len(rows) < labelled {
		f.note("Skipped: %s of weight 0", report.Count(labelled-len(rows), "row"))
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
func (f *fitting) column(name string) (*series.Column, error) {
	c, err := f.table.column(name)
	if err != nil || f.rows == nil {
		return c, err
	}
	if !c.IsText() {
		_, err = c.Floats() // while its rows have the caller's numbers
	}
	return new(c.Rows(f.rows)), err
}

const maxClasses = 1000

func (f *fitting) encodeTargets() (err error) {
	m, columns := f.model, make([]series.Column, len(f.targets))
	m.Targets = f.targets
	for j, name := range f.targets {
		c, err := f.column(name)
		if err != nil {
			return err
		}
		if columns[j] = *c; f.task.classify {
			err = f.learnClasses(c)
		} else {
			err = f.learnTargetScale(c)
		}
		if err != nil {
			return err
		}
	}
	f.task.y, err = m.encodeTargets(indexedTable(columns))
	return err
}

func (f *fitting) learnClasses(c *series.Column) error {
	_, classes, err := c.Categories()
	switch {
	case err != nil:
		return err
	case len(classes) < 2:
		return fmt.Errorf("backprop: column %q holds only the class %q; a classifier needs rows of two or more", c.Name, classes[0])
	case len(classes) > min(maxClasses, check.MaxCells/c.Len()):
		return fmt.Errorf("backprop: column %q has %d classes, and the limit for %d rows is %d; if it is a measurement, use FitRegressor",
			c.Name, len(classes), c.Len(), min(maxClasses, check.MaxCells/c.Len()))
	}
	f.model.Classes = classes
	f.noteCase(c.Name, classes)
	return nil
}

func (f *fitting) learnTargetScale(c *series.Column) error {
	numbers, err := c.Floats()
	if err != nil {
		return err
	}
	if numbers = stats.Present(numbers); len(numbers) < minFitRows {
		return fmt.Errorf("backprop: fitting needs at least %d rows with a value for %q, not %d; leave that target out", minFitRows, c.Name, len(numbers))
	}
	lo, hi, err := stats.Range(numbers)
	if err != nil {
		return fmt.Errorf("%w (column %q)", err, c.Name)
	}
	center, scale := lo, 0.0
	if !stats.EqualButForRounding(lo, hi) {
		center, scale = stats.MeanAndDeviation(numbers, lo, hi)
	}
	f.model.Center, f.model.Scale = append(f.model.Center, center), append(f.model.Scale, scale)
	return nil
}

// encodeTargets returns what the networks should give for the rows of t:
// NaN where a number is missing, which only PerTarget allows.
func (m *tableModel) encodeTargets(t *Table) (*mat.Dense, error) {
	y := mat.NewDense(t.Len(), m.outputs(), nil)
	for j, name := range m.Targets {
		c, err := t.column(name)
		if err != nil {
			return nil, err
		}
		if m.classifies() {
			for i, class := range series.NewLevelIndex(m.Classes).Column(c) {
				if class < 0 {
					return nil, fmt.Errorf("backprop: column %q has the class %q, which no training row has; the classes are %s", name, c.Label(i), report.Names(m.Classes))
				}
				y.Set(i, int(class), 1)
			}
			continue
		}
		numbers, err := c.Floats()
		if err != nil {
			return nil, err
		}
		for i, v := range numbers {
			if m.Scale[j] != 0 || math.IsNaN(v) {
				y.Set(i, j, roundForTraining((v-m.Center[j])/m.Scale[j]))
			}
		}
	}
	return y, nil
}

// forTarget returns the task of learning one of the targets, from the rows that have it.
func (t recipeTask) forTarget(j int) recipeTask {
	var rows []int
	t.x, t.y, rows = withTarget(t.x, t.y, j)
	if len(rows) < len(t.weights) {
		t.weights = relativeWeights(rowset.Pick(t.weights, rows))
	}
	if t.validationX != nil {
		t.validationX, t.validationY, _ = withTarget(t.validationX, t.validationY, j)
	}
	return t
}

// withTarget returns the rows of x and of y's column j where that is not missing, and their indices.
func withTarget(x, y *mat.Dense, j int) (_, _ *mat.Dense, rows []int) {
	target, rows := targetColumn(y, j)
	if len(rows) < x.RawMatrix().Rows {
		x, _ = TakeRows(x, rows) // the rows exist
	}
	return x, target, rows
}

// targetColumn returns the numbers in column j of y, which must have some, and their rows.
func targetColumn(y *mat.Dense, j int) (*mat.Dense, []int) {
	column := mat.Col(nil, j, y)
	rows := slices.DeleteFunc(rowset.All(len(column)), func(i int) bool { return math.IsNaN(column[i]) })
	return mat.NewDense(len(rows), 1, stats.Present(column)), rows
}
