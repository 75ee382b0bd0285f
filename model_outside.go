package backprop

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/report"
)

// A Novelty is an input value unlike any that training met: a number beyond the range
// or in a wide gap within it, a new category, or a missing value in a column that had
// none. A prediction for its row is a guess. A time is not new merely for being later.
// Columns are judged one at a time, so a new combination of familiar values is not found.
type Novelty struct {
	Row      int     // counting from 0
	Column   string  // its name or, in a matrix, its number counting from 0
	Category string  // the new category or the time, as written; or ""
	Value    float64 // the number; NaN for a category, a time or a missing value
	Min, Max float64 // the numbers' range in training, or the edges of the gap
}

// String says in a line what is new.
func (n Novelty) String() string {
	what := fmt.Sprintf("%v is outside the training range, %v to %v", n.Value, n.Min, n.Max)
	if n.Category != "" {
		what = fmt.Sprintf("%.60q was not seen in training", n.Category)
	} else if math.IsNaN(n.Value) {
		what = "the value is missing, which it never was in training"
	} else if n.Min < n.Value && n.Value < n.Max {
		what = fmt.Sprintf("%v lies in a gap in the training data, from %v to %v", n.Value, n.Min, n.Max)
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
	for j, input := range slices.Concat(m.encoding.Inputs, m.constants) {
		source, err := t.column(input.About().Name)
		if err != nil && j >= len(m.encoding.Inputs) {
			continue
		} else if err != nil {
			return nil, err
		}
		values, err := input.Read(source)
		if err != nil {
			return nil, err
		}
		for i := range values.Len() {
			if n, ok := m.novelty(input, values.At(i)); ok {
				n.Row = i
				if isNewCategory(input, values.At(i)) {
					n.Category = source.Spelling(i)
				}
				if _, number := input.(*features.Number); number && source.Numbers != nil {
					n.Value = source.Numbers[i] // a sentinel was read as missing
				}
				found = append(found, n)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Novelty) int { return cmp.Compare(a.Row, b.Row) })
	return found, nil
}

// novelty passes over the later values of the Order column, which are what the model is for.
func (m *tableModel) novelty(input features.Input, v float64) (Novelty, bool) {
	n, ok := input.Novelty(v)
	later := n.Column == m.Order && n.Value > n.Max
	return Novelty(n), ok && !later
}

func isNewCategory(input features.Input, v float64) bool { return input.About().Levels != nil && v < 0 }

// Ranges holds the least and greatest value in each column of a matrix. Like a
// [Scaling] it is plain data, to be kept beside a [Network].
type Ranges struct {
	Min, Max []float64
}

// FitRanges returns the ranges of the training inputs x.
func FitRanges(x mat.Matrix) (Ranges, error) {
	d, err := check.FiniteDense("x", x)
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
	d, err := check.FiniteDense("x", x)
	if err != nil {
		return nil, err
	}
	rows, cols := d.Dims()
	if len(r.Min) != cols || len(r.Max) != cols {
		return nil, fmt.Errorf("backprop: x is %d×%d, but the Ranges have %d minima and %d maxima; "+
			"get them from FitRanges, for the same columns", rows, cols, len(r.Min), len(r.Max))
	}
	for j := range cols {
		if !(r.Min[j] <= r.Max[j]) {
			return nil, fmt.Errorf("backprop: the range of column %d is %v to %v; get the Ranges from FitRanges",
				j, r.Min[j], r.Max[j])
		}
	}
	var found []Novelty
	for i := range rows {
		for j, v := range d.RawRowView(i) {
			if v < r.Min[j] || v > r.Max[j] {
				found = append(found, Novelty{Row: i, Column: strconv.Itoa(j), Value: v, Min: r.Min[j], Max: r.Max[j]})
			}
		}
	}
	return found, nil
}

// MarshalJSON is as [Scores.MarshalJSON].
func (n Novelty) MarshalJSON() ([]byte, error) { return report.JSON(n) }
