package backprop

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

const maxClasses = 1000

func (f *fitting) encodeTargets() (err error) {
	m, columns := f.model, make([]Column, len(f.targets))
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

func (f *fitting) learnClasses(c *Column) error {
	_, classes, err := c.categories()
	switch {
	case err != nil:
		return err
	case len(classes) < 2:
		return fmt.Errorf("backprop: column %q holds only the class %q; a classifier needs rows of two or more", c.name, classes[0])
	case len(classes) > min(maxClasses, maxCells/c.len()):
		return fmt.Errorf("backprop: column %q has %d classes, and the limit for %d rows is %d; if it is a measurement, use FitRegressor",
			c.name, len(classes), c.len(), min(maxClasses, maxCells/c.len()))
	}
	f.model.Classes = classes
	f.noteCase(c.name, classes)
	return nil
}

func (f *fitting) learnTargetScale(c *Column) error {
	numbers, err := c.floats()
	if err != nil {
		return err
	}
	if numbers = presentNumbers(numbers); len(numbers) < minFitRows {
		return fmt.Errorf("backprop: fitting needs at least %d rows with a value for %q, not %d; leave that target out", minFitRows, c.name, len(numbers))
	}
	lo, hi, err := finiteRange(numbers)
	if err != nil {
		return fmt.Errorf("%w (column %q)", err, c.name)
	}
	center, scale := lo, 0.0
	if !equalButForRounding(lo, hi) {
		center, scale = meanAndDeviation(numbers, lo, hi)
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
			for i, class := range newLevelIndex(m.Classes).column(c) {
				if class < 0 {
					return nil, fmt.Errorf("backprop: column %q has the class %q, which no training row has; the classes are %s", name, c.label(i), quoteSomeNames(m.Classes))
				}
				y.Set(i, int(class), 1)
			}
			continue
		}
		numbers, err := c.floats()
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
		t.weights = relativeWeights(pickTableRows(t.weights, rows))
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
	rows := slices.DeleteFunc(countingUpTo(len(column)), func(i int) bool { return math.IsNaN(column[i]) })
	return mat.NewDense(len(rows), 1, presentNumbers(column)), rows
}
