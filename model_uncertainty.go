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
	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/interval"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/link"
	"github.com/backprop/backprop/internal/metric"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// Intervals returns bounds around what Predict gives, such that about the given
// share of new rows, 0.9 for example, have their true value between them.
//
// Each row has its own: wider where errors were larger on the rows held out while
// fitting, uneven where those were, and wider still away from the training data.
// The bounds are conformal, so they assume no distribution of the errors. It takes
// 9 held-out rows for a level of 0.9, 19 for 0.95 and 99 for 0.99. The highest is
// 0.9999. With FitOptions.Weights, the share is one of weight.
func (r *Regressor) Intervals(t *Table, level float64) (lo, hi *mat.Dense, err error) {
	m, err := r.fitted()
	if err != nil {
		return nil, nil, err
	}
	if err := m.checkLevel(level); err != nil {
		return nil, nil, err
	}
	return m.bounds(t, level, true)
}

// Quantile returns, for each row of t and each target, the value that the true one
// is below with probability p: 0.5 gives the median, and 0.95 a safe upper estimate.
// It comes from the same held-out errors as [Regressor.Intervals].
func (r *Regressor) Quantile(t *Table, p float64) (*mat.Dense, error) {
	m, err := r.fitted()
	if err != nil {
		return nil, err
	}
	level := math.Abs(2*p - 1)
	if !(level <= interval.HighestLevel) {
		return nil, fmt.Errorf("backprop: the probability is %v; it must be from 0.00005 to 0.99995, such as 0.95", p)
	}
	if err := m.checkEnoughRows(level); err != nil {
		return nil, fmt.Errorf("%w (the quantile %v is one end of such an interval)", err, p)
	}
	lo, hi, err := m.bounds(t, level, false)
	if p < 0.5 {
		return lo, err
	}
	return hi, err
}

func (m *tableModel) checkLevel(level float64) error {
	if !(level > 0 && level <= interval.HighestLevel) {
		return fmt.Errorf("backprop: the level is %v; it must be above 0 and at most %v, such as 0.9 for 90%%",
			level, interval.HighestLevel)
	}
	return m.checkEnoughRows(level)
}

func (m *tableModel) checkEnoughRows(level float64) error {
	needed := max(1, interval.RowsNeeded(level))
	for j := range m.HeldOut {
		record := &m.HeldOut[j]
		if record.Intervals.Rows >= needed {
			continue
		}
		had := fmt.Sprint(record.Rows)
		if record.Intervals.Rows < record.Rows {
			had += fmt.Sprintf(", worth %d as their weights are uneven", record.Intervals.Rows)
		}
		return fmt.Errorf("backprop: intervals at level %.6g need %s, but the fit had %s; "+
			"lower the level, or fit on more rows", level, report.Count(needed, "held-out row"), had)
	}
	return nil
}

// bounds returns the quantiles (1 ± level)/2. If around, they are made to include the prediction.
func (m *tableModel) bounds(t *Table, level float64, around bool) (lo, hi *mat.Dense, err error) {
	values, err := m.readInputs(t)
	if err != nil {
		return nil, nil, err
	}
	lo, hi = mat.NewDense(t.Len(), m.outputs(), nil), mat.NewDense(t.Len(), m.outputs(), nil)
	err = m.inBlocks(t.Len(), func(s *modelScratch, from, to int) error {
		rowsOf := func(d *mat.Dense) kernel.Matrix { return kernel.Of(d).View(from, 0, to-from, m.outputs()) }
		return s.bounds(rowsOf(lo), rowsOf(hi), values, from, level, around)
	})
	if err != nil {
		return nil, nil, err
	}
	return lo, hi, nil
}

// bounds is tableModel.bounds for the rows of values that begin at from.
func (s *modelScratch) bounds(
	lo, hi kernel.Matrix, values features.Columns, from int, level float64, around bool,
) error {
	x := s.encoder.Encode(values, from, from+lo.Rows)
	far := s.farEncoder.Encode(values, from, from+lo.Rows)
	s.blend(lo, x)
	for i := range lo.Rows {
		for j, output := range lo.Row(i) {
			s.point = append(s.point[:0], far.Row(i)...)
			below, above := s.HeldOut[j].Intervals.Reach(level, x.Row(i), s.point, output)
			if around {
				below, above = min(below, 0), max(above, 0)
			}
			prediction := output*s.Scale[j] + s.Center[j]
			lo.Row(i)[j] = s.bounded(j, prediction+below*s.Scale[j])
			hi.Row(i)[j] = s.bounded(j, prediction+above*s.Scale[j])
		}
	}
	return cmp.Or(check.FiniteRows("the lower bound", lo, from), check.FiniteRows("the upper bound", hi, from))
}

// A heldOutRecord is how a model did on one target, on rows that were not trained on.
// The names of its fields are in users' files.
type heldOutRecord struct {
	Rows int // 0: there were none, as after pruning

	// For a regressor, on the networks' scale.
	RMSE, R2  float64
	Intervals interval.Model

	// For a classifier.
	Accuracy, LogLoss float64
	Rarest            metric.Rarest
}

// heldOutRows are rows that were not trained on, and the predictions for them.
type heldOutRows struct {
	x, y      *rowset.Matrix
	predicted *mat.Dense
	weights   []float64 // nil: equal
	clusters  []int32
}

// recordHeldOut adds the records of the targets that a task was for.
func (f *fitting) recordHeldOut(task recipeTask, result recipeResult) (err error) {
	m, first := f.model, len(f.model.HeldOut)
	own := heldOutRows{x: task.validationX, y: task.validationY, predicted: result.heldOut}
	if rows := result.heldOutRows; own.x == nil {
		own.x, own.y = task.x.Pick(rows), task.y.Pick(rows)
		own.weights, own.clusters = rowset.Pick(task.weights, rows), task.structure.Clusters(rows)
	}
	judge := own
	apart := f.validationX != nil && task.validationX == nil // the caller's rows have had no say yet
	if apart {
		judge = heldOutRows{x: f.validationX, y: f.validationY}
		if f.PerTarget {
			judge.x, judge.y, _ = withTarget(judge.x, judge.y, first)
		}
		if judge.predicted, err = result.ensemble.Predict(judge.x); err != nil {
			return err
		}
	}
	if m.classifies() {
		m.HeldOut = append(m.HeldOut, judge.classRecord())
		return nil
	}
	widenings, err := f.fitWidenings(task, result.ensemble)
	if err != nil {
		return err
	}
	for k, widening := range widenings {
		record := judge.regressionRecord(k)
		heldOut := own.target(k)
		actual := mat.Col(nil, k, own.y)
		growth := link.Candidate(actual, task.zero[k]).Judged(actual, heldOut.Predictions)
		record.Intervals = interval.Fit(heldOut, growth)
		if apart {
			record.Intervals.Calibrate(judge.target(k))
		}
		record.Intervals.Distance, record.Intervals.Drifts = widening.Distance, widening.Drifts
		m.HeldOut = append(m.HeldOut, record)

		f.findLimits(first+k, task, k, heldOut)
	}
	return nil
}

// findLimits bounds target j, which is a task's k-th, if it is a price, a count or a rate.
func (f *fitting) findLimits(j int, task recipeTask, k int, heldOut interval.HeldOut) {
	const exact = 0.02
	m, zero := f.model, task.zero[k]
	lineError := cmp.Or(f.encoded.LineErrors[j], math.Inf(1))
	if math.IsNaN(zero) || lineError < exact {
		return
	}
	record := m.HeldOut[j]
	if lineError > 1.1*record.RMSE+1e-3 || len(record.Intervals.Spread) > 0 { // a line is not the whole story
		lineError = math.Inf(1)
	}
	y := mat.Col(nil, k, task.y)
	if interval.LeansOnZero(y, zero, lineError) || heldOut.StopsAt(zero, -1) {
		m.Low[j] = max(m.Low[j], min(0, m.High[j]))
	}
	if _, bounded := f.bounds[f.targets[j]]; bounded {
		return
	}
	for _, whole := range []float64{1, 100} {
		limit := (whole - m.Center[j]) / m.Scale[j]
		if floats.Max(y) <= limit+1e-6 && heldOut.StopsAt(limit, 1) {
			m.High[j] = min(m.High[j], whole)
		}
	}
}

// fitWidenings returns the Distance and the Drifts of each of a task's targets.
func (f *fitting) fitWidenings(task recipeTask, e Ensemble) ([]interval.Model, error) {
	encoding := f.model.encoding
	times := slices.Clone(f.encoded.Later)
	if input := slices.Index(encoding.Names(), f.orderColumn); input >= 0 && encoding.Projection == nil {
		if column := slices.Index(encoding.Sources(), input); column < len(times) {
			times[column] = true
		}
	}
	distances, err := interval.FitDistances(task.x, e.Predict, task.outputs(), times)
	if err != nil {
		return nil, err
	}
	widenings := make([]interval.Model, len(distances))
	for k := range widenings {
		widenings[k].Distance = distances[k]
	}
	for column, isTime := range times {
		if !isTime {
			continue
		}
		drifts, err := interval.FitDrifts(task.x, task.y, e.Predict, column, task.structure.Times != nil)
		if err != nil {
			return nil, err
		}
		for k, drift := range drifts {
			widenings[k].Drifts = append(widenings[k].Drifts, drift)
		}
	}
	return widenings, nil
}

func (h heldOutRows) target(k int) interval.HeldOut {
	predictions := mat.Col(nil, k, h.predicted)
	errors := mat.Col(nil, k, h.y)
	floats.Sub(errors, predictions)
	return interval.HeldOut{X: h.x, Predictions: predictions, Errors: errors, Weights: h.weights, Clusters: h.clusters}
}

func (h heldOutRows) regressionRecord(k int) heldOutRecord {
	squared := stat.MomentAbout(2, h.target(k).Errors, 0, h.weights)
	record := heldOutRecord{Rows: h.y.Len(), RMSE: math.Sqrt(squared)}
	if r2 := 1 - squared/stat.PopVariance(mat.Col(nil, k, h.y), h.weights); check.IsFinite(r2) {
		record.R2 = r2
	}
	return record
}

func (h heldOutRows) classRecord() heldOutRecord {
	right, losses := make([]float64, h.y.Len()), make([]float64, h.y.Len())
	actual := make([]int, h.y.Len())
	for i := range right {
		oneHot, _ := h.y.Stored(i)
		class, p := slices.Index(oneHot, 1), h.predicted.RawRowView(i)
		actual[i], losses[i] = class, metric.LogLoss(p[class])
		if floats.MaxIdx(p) == class {
			right[i] = 1
		}
	}
	return heldOutRecord{
		Rows:     len(right),
		Accuracy: stats.Mean(right, h.weights),
		LogLoss:  stats.Mean(losses, h.weights),
		Rarest:   metric.FindRarest(actual, h.predicted, h.weights),
	}
}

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

	// AsMissing says that the number is taken for "no reading", as 999 is if far from all others.
	AsMissing bool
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
	if n.AsMissing {
		what += ", and counts as missing"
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
		if _, number := input.(*features.Number); number {
			written, _ := source.Floats() // with their sentinels
			values = features.ValuesOf(written)
		}
		for i := range values.Len() {
			if n, ok := m.novelty(input, values.At(i)); ok {
				n.Row = i
				if isNewCategory(input, values.At(i)) {
					n.Category = source.Spelling(i)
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
	later := n.Column == m.Order && n.Value > n.Max && !n.AsMissing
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
