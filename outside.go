package backprop

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"
)

// A Novelty is an input value unlike any that training met: a number beyond the
// range, a new category, or a gap in a column that had none. A prediction for
// its row is a guess. Columns are judged one at a time, so a new combination of
// familiar values is not found.
type Novelty struct {
	Row      int     // counting from 0
	Column   string  // its name or, in a matrix, its number counting from 0
	Category string  // the new category, or ""
	Value    float64 // the number; NaN for a category or a missing value
	Min, Max float64 // the numbers' range in training
}

// String says in a line what is new.
func (n Novelty) String() string {
	what := fmt.Sprintf("%v is outside the training range, %v to %v", n.Value, n.Min, n.Max)
	if n.Category != "" {
		what = fmt.Sprintf("%.60q was not seen in training", n.Category)
	} else if math.IsNaN(n.Value) {
		what = "the value is missing, which it never was in training"
	}
	return fmt.Sprintf("row %d, column %s: %s", n.Row, n.Column, what)
}

// Outside returns the values in t that lie outside the training data, by row.
// It also checks the columns that were left out as constant, if t has them.
func (r *Regressor) Outside(t *Table) ([]Novelty, error) {
	m, err := r.fitted()
	if err != nil {
		return nil, err
	}
	return m.outside(t)
}

// Outside returns the values in t that lie outside the training data, as [Regressor.Outside] does.
func (c *Classifier) Outside(t *Table) ([]Novelty, error) {
	m, err := c.fitted()
	if err != nil {
		return nil, err
	}
	return m.outside(t)
}

func (m *tableModel) outside(t *Table) (found []Novelty, err error) {
	if err := checkHasRows(t); err != nil {
		return nil, err
	}
	for j, c := range slices.Concat(m.Encoding.Columns, m.Constants) {
		source, err := t.column(c.Name)
		if err != nil && j >= len(m.Encoding.Columns) {
			continue
		} else if err != nil {
			return nil, err
		}
		values, err := c.read(source)
		if err != nil {
			return nil, err
		}
		found = c.appendNovelNumbers(found, values.numbers)
		for i, code := range values.codes {
			if code == unseenLevel {
				found = append(found, Novelty{Row: i, Column: c.Name, Category: source.spelling(i), Value: math.NaN()})
			} else if code == missingLevel && !c.HadMissing {
				found = append(found, Novelty{Row: i, Column: c.Name, Value: math.NaN()})
			}
		}
	}
	return sortedByRow(found), nil
}

func (c *inputColumn) appendNovelNumbers(found []Novelty, numbers []float64) []Novelty {
	for i, v := range numbers {
		if v < c.Min || v > c.Max || math.IsNaN(v) && !c.HadMissing {
			found = append(found, Novelty{Row: i, Column: c.Name, Value: v, Min: c.Min, Max: c.Max})
		}
	}
	return found
}

func sortedByRow(found []Novelty) []Novelty {
	slices.SortStableFunc(found, func(a, b Novelty) int { return cmp.Compare(a.Row, b.Row) })
	return found
}

// Ranges holds the least and greatest value in each column of a matrix. Like a
// [Scaling] it is plain data, to be kept beside a [Network].
type Ranges struct {
	Min, Max []float64
}

// FitRanges returns the ranges of the training inputs x.
func FitRanges(x mat.Matrix) (Ranges, error) {
	d, err := finiteDenseOf("x", x)
	if err != nil {
		return Ranges{}, err
	}
	r := Ranges{slices.Clone(d.RawRowView(0)), slices.Clone(d.RawRowView(0))}
	for i := range d.RawMatrix().Rows {
		for j, v := range d.RawRowView(i) {
			r.Min[j], r.Max[j] = min(r.Min[j], v), max(r.Max[j], v)
		}
	}
	return r, nil
}

// Outside returns the values in x that lie outside the ranges, by row.
func (r Ranges) Outside(x mat.Matrix) ([]Novelty, error) {
	d, err := finiteDenseOf("x", x)
	if err != nil {
		return nil, err
	}
	rows, cols := d.Dims()
	if len(r.Min) != cols || len(r.Max) != cols {
		return nil, fmt.Errorf("backprop: x is %d×%d, but the Ranges have %d minima and %d maxima; get them from FitRanges, for the same columns", rows, cols, len(r.Min), len(r.Max))
	}
	var found []Novelty
	nextColumn := columnReader(d, countingUpTo(cols))
	for j := range cols {
		c := inputColumn{Name: strconv.Itoa(j), Min: r.Min[j], Max: r.Max[j]}
		if !(c.Min <= c.Max) {
			return nil, fmt.Errorf("backprop: the range of column %d is %v to %v; get the Ranges from FitRanges", j, c.Min, c.Max)
		}
		found = c.appendNovelNumbers(found, nextColumn())
	}
	return sortedByRow(found), nil
}
