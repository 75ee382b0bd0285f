package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/explain"
	"github.com/backprop/backprop/internal/features"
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
// or with all the reference rows, if a table of them is given. With up to 6
// inputs the values are exact. With more they are sampled, alike in every call.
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

// summarizeRows gives the model its Reference.
func (f *fitting) summarizeRows() error {
	const enough = 2048
	rows := rowset.Sample(cmp.Or(len(f.unmergedRows), f.table.Len()), enough)
	if f.unmergedRows != nil {
		rows = rowset.Pick(f.unmergedRows, rows)
	}
	values, err := f.model.readInputs(f.table.Rows(rows))
	if err != nil {
		return err
	}
	discrete := make([]bool, len(values))
	for j, input := range f.model.encoding.Inputs {
		_, number := input.(*features.Number)
		discrete[j] = !number
	}
	f.model.Reference = explain.Summarize(f.model.predictRows, rowsOfValues(values), discrete).RawMatrix().Data
	return nil
}

// hasSoundReference reports whether Reference is whole rows of values that the inputs can have.
func (m *tableModel) hasSoundReference() bool {
	inputs := m.encoding.Inputs
	for i, v := range m.Reference {
		levels := inputs[i%len(inputs)].About().Levels
		if math.IsInf(v, 0) || levels != nil && v >= float64(len(levels)) {
			return false
		}
	}
	return len(m.Reference)%len(inputs) == 0
}

// predictRows is predictValues for what rowsOfValues gives.
func (m *tableModel) predictRows(x *mat.Dense) (*mat.Dense, error) {
	columns, _ := check.Dense("", x.T()) // it is not empty
	values := make(features.Columns, x.RawMatrix().Cols)
	for j := range values {
		values[j] = features.ValuesOf(columns.RawRowView(j))
	}
	return m.predictValues(values)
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
			byInput[j] = append(byInput[j], fmt.Sprintf("%+.4g", v))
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

// rowsOfValues returns a matrix with a column for each of the values.
func rowsOfValues(values features.Columns) *mat.Dense {
	x := mat.NewDense(values.Len(), len(values), nil)
	for j := range values {
		x.SetCol(j, values[j].Floats())
	}
	return x
}
