package backprop

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/series"
	"github.com/backprop/backprop/internal/stats"
)

// Intervals returns bounds around what Predict gives, such that about the given
// share of new rows, 0.9 for example, have their true value between them.
//
// The bounds are conformal: a target's half-width is the ⌈level·(n + 1)⌉-th
// smallest of its n errors on the rows held out while fitting. That assumes no
// distribution of the errors, but only holds on average over rows like those of
// training; [Regressor.Outside] finds rows that are not. It takes 9 held-out
// rows for a level of 0.9, 19 for 0.95 and 99 for 0.99. The highest is 0.9999.
// With FitOptions.Weights, the share is one of weight.
func (r *Regressor) Intervals(t *Table, level float64) (lo, hi *mat.Dense, err error) {
	m, err := r.fitted()
	if err != nil {
		return nil, nil, err
	}
	widths, err := m.halfWidths(level)
	if err != nil {
		return nil, nil, err
	}
	if lo, err = m.predict(t); err != nil {
		return nil, nil, err
	}
	hi = mat.DenseCopyOf(lo)
	for i := range t.Len() {
		floats.Sub(lo.RawRowView(i), widths)
		floats.Add(hi.RawRowView(i), widths)
	}
	if err := cmp.Or(check.Finite("the lower bound", lo), check.Finite("the upper bound", hi)); err != nil {
		return nil, nil, err
	}
	return lo, hi, nil
}

// halfWidths returns how far each target's interval reaches on either side.
func (m *tableModel) halfWidths(level float64) ([]float64, error) {
	const highest = maxKeptMisses / (maxKeptMisses + 1.0)
	if !(level > 0 && level <= highest) {
		return nil, fmt.Errorf("backprop: the level is %v; it must be above 0 and at most %v, such as 0.9 for 90%%", level, highest)
	}
	roundUp := func(v float64) int { return int(math.Ceil(v * (1 - 1e-10))) } // 0.9/(1 − 0.9) is a hair above 9
	widths := make([]float64, len(m.Targets))
	for j, record := range m.HeldOut {
		rank := roundUp(level * float64(len(record.Misses)+1))
		if rank > len(record.Misses) {
			had := fmt.Sprint(record.Rows)
			if len(record.Misses) < record.Rows {
				had += fmt.Sprintf(", worth %d as their weights are uneven", len(record.Misses))
			}
			return nil, fmt.Errorf("backprop: intervals at level %v need %s, but the fit had %s; lower the level, or fit on more rows",
				level, report.Count(roundUp(level/(1-level)), "held-out row"), had)
		}
		widths[j] = record.Misses[rank-1] * m.Scale[j]
	}
	return widths, nil
}

// maxKeptMisses bounds the held-out errors that a model keeps for each target.
const maxKeptMisses = 9999

// A heldOutRecord is how a model did on one target, on rows that were not trained on.
type heldOutRecord struct {
	Rows int // 0: there were none, as after pruning

	// For a regressor, on the networks' scale.
	RMSE, R2 float64
	Misses   []float64 // the errors' sizes, ascending: all, or maxKeptMisses evenly spaced by rank

	// For a classifier.
	Accuracy, LogLoss float64
}

// recordHeldOut adds the records of the targets that a task was for.
func (m *tableModel) recordHeldOut(task recipeTask, result recipeResult) (err error) {
	actual, predicted := task.validationY, result.heldOut
	var weights []float64
	if actual == nil {
		if actual, err = TakeRows(task.y, result.heldOutRows); err != nil {
			return err
		}
		weights = rowset.Pick(task.weights, result.heldOutRows)
	}
	if m.classifies() {
		m.HeldOut = append(m.HeldOut, classRecord(actual, predicted, weights))
		return nil
	}
	scores, err := ScoreRegression(actual, predicted)
	if err != nil {
		return err
	}
	for j, s := range scores.Outputs {
		misses := mat.Col(nil, j, predicted)
		for i, v := range misses {
			misses[i] = math.Abs(v - actual.At(i, j))
		}
		if weights == nil {
			stats.SortFinite(misses, stats.PivotRounds(misses))
		} else {
			s.RMSE = math.Sqrt(stat.MomentAbout(2, misses, 0, weights))
			s.R2 = 1 - s.RMSE*s.RMSE/stat.PopVariance(mat.Col(nil, j, actual), weights)
			misses = stats.UnweightedRanks(misses, weights)
		}
		if !check.IsFinite(s.R2) {
			s.R2 = 0
		}
		m.HeldOut = append(m.HeldOut, heldOutRecord{Rows: s.Rows, RMSE: s.RMSE, R2: s.R2, Misses: stats.ThinRanks(misses, maxKeptMisses)})
	}
	return nil
}

func classRecord(actual, predicted *mat.Dense, weights []float64) heldOutRecord {
	rows, _ := actual.Dims()
	right, losses := make([]float64, rows), make([]float64, rows)
	for i := range rows {
		class, p := floats.MaxIdx(actual.RawRowView(i)), predicted.RawRowView(i)
		if losses[i] = -math.Log(max(p[class], stats.Epsilon)); floats.MaxIdx(p) == class {
			right[i] = 1
		}
	}
	return heldOutRecord{Rows: rows, Accuracy: stat.Mean(right, weights), LogLoss: stat.Mean(losses, weights)}
}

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
			if code == series.Unseen {
				found = append(found, Novelty{Row: i, Column: c.Name, Category: source.Spelling(i), Value: math.NaN()})
			} else if code == series.Missing && !c.HadMissing {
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
		return nil, fmt.Errorf("backprop: x is %d×%d, but the Ranges have %d minima and %d maxima; get them from FitRanges, for the same columns", rows, cols, len(r.Min), len(r.Max))
	}
	var found []Novelty
	nextColumn := stats.ColumnReader(d, rowset.All(cols))
	for j := range cols {
		c := inputColumn{Name: strconv.Itoa(j), Min: r.Min[j], Max: r.Max[j]}
		if !(c.Min <= c.Max) {
			return nil, fmt.Errorf("backprop: the range of column %d is %v to %v; get the Ranges from FitRanges", j, c.Min, c.Max)
		}
		found = c.appendNovelNumbers(found, nextColumn())
	}
	return sortedByRow(found), nil
}

// MarshalJSON is as [Scores.MarshalJSON].
func (n Novelty) MarshalJSON() ([]byte, error) { return report.JSON(n) }
