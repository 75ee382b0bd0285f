package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/blend"
	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/explain"
	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// An Explanation says why a model gave its answers for some rows. For each row
// and output, the base and the contributions add up to the prediction.
type Explanation struct {
	Rows    *Table   // those explained
	Inputs  []string // as the model's Inputs
	Outputs []string // the targets or the classes

	Base          []float64    // each output's mean over the reference rows
	Contributions []*mat.Dense // for each output, rows × Inputs
}

// Explain returns each input's Shapley contribution to each prediction for t, in
// the targets' units. A category, a date or a missing value is one input.
//
// It compares each row with a summary of the training rows that the model keeps,
// or with all the reference rows, if a table of them is given. With up to
// 6 inputs the values are exact. With more they are sampled, the same way in every call.
// Each row costs about 4,000 predictions, and more beyond 32 inputs or 64 reference rows.
func (r *Regressor) Explain(ctx context.Context, t *Table, reference ...*Table) (Explanation, error) {
	return tableExplanation(ctx, r.fitted, t, reference)
}

// Explain is as [Regressor.Explain], for each class's probability.
func (c *Classifier) Explain(ctx context.Context, t *Table, reference ...*Table) (Explanation, error) {
	return tableExplanation(ctx, c.fitted, t, reference)
}

func tableExplanation(ctx context.Context, source modelSource, t *Table, reference []*Table) (Explanation, error) {
	if ctx == nil {
		return Explanation{}, errNilContext
	}
	m, values, err := source.read(t)
	if err != nil {
		return Explanation{}, err
	}
	if len(values)*m.outputs() > check.MaxCells/t.Len() {
		return Explanation{}, fmt.Errorf("backprop: the contributions would pass the limit of %d cells; "+
			"explain fewer rows at a time", check.MaxCells)
	}
	against, err := m.referenceRows(reference)
	if err != nil {
		return Explanation{}, err
	}
	e := Explanation{Rows: t, Inputs: m.encoding.Names(), Outputs: slices.Clone(m.outputNames())}
	e.Base, e.Contributions, err = explain.Shapley(ctx, m.predictRows, rowsOfValues(values), against)
	if err != nil {
		return Explanation{}, err
	}
	overflows := func(c *mat.Dense) bool { return !kernel.Of(c).Finite() }
	if !kernel.Finite(e.Base) || slices.ContainsFunc(e.Contributions, overflows) {
		return Explanation{}, errors.New("backprop: the contributions are beyond float64; change the targets' units")
	}
	return e, nil
}

// referenceRows returns the values of the given table, or else the summary of the training rows.
func (m *tableModel) referenceRows(given []*Table) (*mat.Dense, error) {
	switch inputs := len(m.encoding.Inputs); {
	case len(given) > 1:
		return nil, errors.New("backprop: there are several tables of reference rows; give one, or none")
	case len(given) == 0 && len(m.Reference) == 0:
		return nil, errors.New("backprop: the model is from an earlier release, and has no summary of its " +
			"training rows; give a table of reference rows, or fit it again")
	case len(given) == 0:
		return mat.NewDense(len(m.Reference)/inputs, inputs, m.Reference), nil
	}
	values, err := m.readInputs(given[0])
	if err != nil {
		return nil, fmt.Errorf("%w (in the reference rows)", err)
	}
	return rowsOfValues(values), nil
}

// A Reason is one input's contribution to one answer, as [Explanation.Reasons] lists them.
type Reason struct {
	Input        string
	Contribution float64
}

// Reasons returns the contributions to one row and output, both counted from 0.
// The largest come first, whatever their sign.
func (e Explanation) Reasons(row, output int) ([]Reason, error) {
	if output < 0 || output >= len(e.Contributions) {
		return nil, fmt.Errorf("backprop: the explanation has no output %d; it has %d, counted from 0",
			output, len(e.Contributions))
	}
	all := e.Contributions[output]
	if check.IsNilMatrix(all) || row < 0 || row >= all.RawMatrix().Rows || all.RawMatrix().Cols != len(e.Inputs) {
		return nil, fmt.Errorf("backprop: the explanation has no contributions for row %d; rows count from 0", row)
	}
	reasons := make([]Reason, len(e.Inputs))
	for j, input := range e.Inputs {
		reasons[j] = Reason{Input: input, Contribution: all.At(row, j)}
	}
	slices.SortStableFunc(reasons, func(a, b Reason) int {
		return cmp.Compare(math.Abs(b.Contribution), math.Abs(a.Contribution))
	})
	return reasons, nil
}

// String lists the first row's contributions, the largest first.
func (e Explanation) String() string {
	lines := [][]string{{"first row"}, {"base"}}
	sizes := make([]float64, len(e.Inputs))
	byInput := make([][]string, len(e.Inputs))
	total := []string{"prediction"}
	for k, contributions := range e.Contributions {
		if check.IsNilMatrix(contributions) || contributions.RawMatrix().Cols != len(e.Inputs) ||
			contributions.IsEmpty() || k >= min(len(e.Base), len(e.Outputs)) {
			return "no explanation"
		}
		row := contributions.RawRowView(0)
		lines[0] = append(lines[0], e.Outputs[k])
		lines[1] = append(lines[1], report.Number(e.Base[k]))
		total = append(total, report.Number(e.Base[k]+stats.Sum(row)))
		for j, v := range row {
			byInput[j] = append(byInput[j], signed(v))
			sizes[j] += math.Abs(v)
		}
	}
	order := rowset.All(len(e.Inputs))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
	for _, j := range order {
		lines = append(lines, append([]string{e.Inputs[j]}, byInput[j]...))
	}
	return report.Table(append(lines, total))
}

func signed(v float64) string {
	if math.Signbit(v) {
		return report.Number(v)
	}
	return "+" + report.Number(v)
}

// MarshalJSON writes each matrix as a list of rows, and leaves out the Rows.
func (e Explanation) MarshalJSON() ([]byte, error) {
	return report.JSON(struct {
		Inputs, Outputs []string
		Base            []float64
		Contributions   []*mat.Dense
	}{Inputs: e.Inputs, Outputs: e.Outputs, Base: e.Base, Contributions: e.Contributions})
}

// A modelSource is the fitted method of a Regressor or a Classifier.
type modelSource func() (*tableModel, error)

// read returns the model, and its inputs in t.
func (source modelSource) read(t *Table) (*tableModel, features.Columns, error) {
	m, err := source()
	if err != nil {
		return nil, nil, err
	}
	values, err := m.readInputs(t)
	return m, values, err
}

// findInput returns the number of the named input. As with a table's columns, case matters only if it must.
func (m *tableModel) findInput(name string) (int, error) {
	j := findName(m.encoding.Names(), name)
	if j < 0 {
		return 0, fmt.Errorf("backprop: column %.60q is not an input of the model; its inputs are %s",
			name, report.Names(m.encoding.Names()))
	}
	return j, nil
}

// findName returns the index of name, or else of one that differs only in case, or else -1.
func findName(names []string, name string) int {
	if i := slices.Index(names, cell.Clean(name)); i >= 0 {
		return i
	}
	return slices.IndexFunc(names, func(other string) bool { return cell.Fold(other) == cell.Fold(name) })
}

func (m *tableModel) outputNames() []string {
	if m.classifies() {
		return m.Classes
	}
	return m.Targets
}

// A Response tells how the answers change with one input. The input is set to
// each value in turn in all the given rows, and the answers are averaged
// (partial dependence). Given one row, it is that row's own curve.
type Response struct {
	Input   string     // its name, or its number
	Values  []float64  // that a number was set to, or a time, in seconds since 1970
	Levels  []string   // the categories that it was set to, or those times as text
	Outputs []string   // the targets or classes, or their numbers
	Mean    *mat.Dense // a row for each value or level, and a column for each output
}

// String lists the values and the answers as a table.
func (r Response) String() string {
	lines := [][]string{append([]string{r.Input}, r.Outputs...)}
	labels := slices.Clone(r.Levels)
	for _, v := range r.Values[min(len(labels), len(r.Values)):] {
		labels = append(labels, report.Digits(v, 6))
	}
	var rows, cols int
	if r.Mean != nil {
		rows, cols = r.Mean.Dims()
	}
	for i, label := range labels[:min(len(labels), rows)] {
		line := []string{label}
		for j := range min(len(r.Outputs), cols) {
			line = append(line, report.Number(r.Mean.At(i, j)))
		}
		lines = append(lines, line)
	}
	return report.Table(lines)
}

// Response sets one column of x, counted from 0, to each of values. If none are
// given they are 41, evenly spaced from that column's least to its greatest.
func (n *Network) Response(x mat.Matrix, input int, values ...float64) (Response, error) {
	if _, err := n.Predict(x); err != nil {
		return Response{}, err
	}
	if input < 0 || input >= n.Inputs() {
		return Response{}, fmt.Errorf("backprop: there is no input %d; the inputs are 0 to %d", input, n.Inputs()-1)
	}
	varied := mat.DenseCopyOf(x)
	r := Response{Input: strconv.Itoa(input), Outputs: numberedNames(n.Outputs())}
	if err := r.chooseValues(values, mat.Col(nil, input, varied)); err != nil {
		return Response{}, err
	}
	return r.trace(r.Values, varied.RawMatrix().Rows, func(column []float64) (*mat.Dense, error) {
		varied.SetCol(input, column)
		return n.answers(varied)
	})
}

// chooseValues takes the given values, or else spans the known ones in column, which it overwrites.
func (r *Response) chooseValues(given, column []float64) error {
	const points = 41
	unknown := func(v float64) bool { return !check.IsFinite(v) }
	if i := slices.IndexFunc(given, unknown); i >= 0 {
		return fmt.Errorf("backprop: cannot set input %q to %v; give finite values", r.Input, given[i])
	}
	if len(given) > 0 {
		r.Values = slices.Clone(given)
		return nil
	}
	column = slices.DeleteFunc(column, unknown)
	if len(column) == 0 || floats.Min(column) == floats.Max(column) {
		return fmt.Errorf("backprop: input %q does not vary in these rows; give the values to set it to", r.Input)
	}
	lo, hi := floats.Min(column), floats.Max(column)
	for i := range points {
		share := float64(i) / (points - 1)
		r.Values = append(r.Values, (1-share)*lo+share*hi)
	}
	return nil
}

// trace fills in Mean, given the predictions for so many rows with another column for the input.
// It predicts once for each distinct value.
func (r Response) trace(values []float64, rows int, predict func([]float64) (*mat.Dense, error)) (Response, error) {
	r.Mean = mat.NewDense(len(values), len(r.Outputs), nil)
	means := map[float64][]float64{}
	for i, v := range values {
		if means[v] == nil {
			predicted, err := predict(slices.Repeat([]float64{v}, rows))
			if err != nil {
				return Response{}, err
			}
			means[v] = explain.Mean(predicted)
		}
		r.Mean.SetRow(i, means[v])
	}
	return r, nil
}

// MarshalJSON writes Mean as a list of rows.
func (r Response) MarshalJSON() ([]byte, error) { return report.JSON(r) }

// Response is [Network.Response] for the named input. A category is set to each
// of its levels. The values of a time are seconds since 1970.
func (r *Regressor) Response(t *Table, input string, values ...float64) (Response, error) {
	return tableResponse(r.fitted, t, input, values)
}

// Response is as [Regressor.Response], for each class's probability.
func (c *Classifier) Response(t *Table, input string, values ...float64) (Response, error) {
	return tableResponse(c.fitted, t, input, values)
}

// Derivatives returns the derivative of each target by each input at one row of
// t, in the table's own units, as a matrix of Targets × Inputs. For a category,
// a time or a missing value there is none, and the entry is NaN.
//
// They are exact, but for any trees in the model. Those rise in steps, so
// their slope is taken across a quarter of the input's scale each way.
func (r *Regressor) Derivatives(t *Table, row int) (*mat.Dense, error) {
	return tableDerivatives(r.fitted, t, row)
}

// Derivatives is as [Regressor.Derivatives], with a row for each class's probability.
func (c *Classifier) Derivatives(t *Table, row int) (*mat.Dense, error) {
	return tableDerivatives(c.fitted, t, row)
}

func tableResponse(source modelSource, t *Table, name string, given []float64) (Response, error) {
	m, values, err := source.read(t)
	if err != nil {
		return Response{}, err
	}
	_, missing := t.column(name)
	j, err := m.findInput(name)
	if err := cmp.Or(missing, err); err != nil {
		return Response{}, err
	}
	r := Response{Input: m.encoding.Inputs[j].About().Name, Outputs: slices.Clone(m.outputNames())}
	predict := func(column []float64) (*mat.Dense, error) {
		values[j] = features.ValuesOf(column)
		return m.predictValues(values)
	}
	if category, ok := m.encoding.Inputs[j].(*features.Category); ok {
		if len(given) > 0 {
			return Response{}, fmt.Errorf("backprop: input %q is a category, and is set to each of its levels; "+
				"give no values", name)
		}
		r.Levels = slices.Clone(category.Levels)
		return r.trace(category.Representatives(), t.Len(), predict)
	}
	if err := r.chooseValues(given, values[j].Floats()); err != nil {
		return Response{}, err
	}
	if time, ok := m.encoding.Inputs[j].(*features.Time); ok {
		for i, seconds := range r.Values {
			r.Values[i] = math.Floor(seconds/time.Step()) * time.Step()
			r.Levels = append(r.Levels, time.Text(r.Values[i]))
		}
	}
	return r.trace(r.Values, t.Len(), predict)
}

// tableDerivatives carries the networks' derivatives through the encoding by the chain rule.
func tableDerivatives(source modelSource, t *Table, row int) (*mat.Dense, error) {
	if row < 0 || row >= t.Len() {
		err := fmt.Errorf("backprop: there is no row %d in a table of %d; rows count from 0", row, t.Len())
		return nil, cmp.Or(t.check(), err)
	}
	m, values, err := source.read(t.Rows([]int{row}))
	if err != nil {
		return nil, err
	}
	e := m.encoding
	x, slopes := e.Dense(values).RawRowView(0), mat.NewDense(m.outputs(), e.Width(), nil)
	for part, ensemble := range m.ensembles {
		for k, n := range ensemble.Networks {
			d, err := n.slopes(x, e.Numbers())
			if err != nil {
				return nil, err
			}
			own := kernel.Of(slopes).View(part*n.Outputs(), 0, n.Outputs(), e.Width())
			blend.Add(own, m.shares[part][k], d.RawMatrix().Data)
		}
	}
	predicted, err := m.predictValues(values)
	if err != nil {
		return nil, err
	}
	derivatives := mat.NewDense(m.outputs(), len(e.Inputs), nil)
	for k, v := range predicted.RawRowView(0) {
		byInputs := e.Slopes(values, slopes.RawRowView(k))
		switch {
		case m.classifies():
		case v == m.Low[k] || v == m.High[k]:
			floats.Scale(0, byInputs)
		default:
			floats.Scale(m.Scale[k], byInputs)
		}
		derivatives.SetRow(k, byInputs)
	}
	return derivatives, nil
}

// slopes is Derivatives, but with differences for the first so many inputs if n has trees.
func (n *Network) slopes(row []float64, numbers int) (*mat.Dense, error) {
	const step = 0.25
	if !hasTrees(n.stages) {
		return n.Derivatives(row)
	}
	slopes := mat.NewDense(n.Outputs(), len(row), nil)
	for j := range numbers {
		ends := mat.NewDense(2, len(row), slices.Repeat(row, 2))
		ends.SetCol(j, []float64{row[j] - step, row[j] + step})
		out, err := n.Predict(ends)
		if err != nil {
			return nil, err
		}
		for k := range n.Outputs() {
			slopes.Set(k, j, (out.At(1, k)-out.At(0, k))/(2*step))
		}
	}
	return slopes, nil
}
