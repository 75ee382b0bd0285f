package backprop

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/explain"
	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
)

// Importance is [Network.Importance] for the rows of t that have their targets.
// A category or a date counts as one input.
func (r *Regressor) Importance(t *Table, seed uint64) (Importance, error) {
	return tableImportance(r.fitted, t, seed)
}

// Importance is as [Regressor.Importance], by log-loss.
func (c *Classifier) Importance(t *Table, seed uint64) (Importance, error) {
	return tableImportance(c.fitted, t, seed)
}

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

// Diagnose is [Network.Diagnose] for the rows of t. The model should have been fitted to split.Train.
// It also finds a split that parts a group or repeated rows, or that goes against the time order.
func (r *Regressor) Diagnose(t *Table, split Split) (Diagnosis, error) {
	return tableDiagnosis(r.fitted, t, split)
}

// Diagnose is as [Regressor.Diagnose], by log-loss.
func (c *Classifier) Diagnose(t *Table, split Split) (Diagnosis, error) {
	return tableDiagnosis(c.fitted, t, split)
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

func tableImportance(source modelSource, t *Table, seed uint64) (Importance, error) {
	m, values, err := source.read(t)
	if err != nil {
		return Importance{}, err
	}
	truth, err := m.metric(t, "")
	if err != nil {
		return Importance{}, err
	}
	predicted, err := m.predictValues(values)
	if err != nil {
		return Importance{}, err
	}
	plain := *m.encoding
	plain.Projection = nil
	parts := m.cuts()
	eachSwap := func(rows, others []int, use useOutputs) error {
		own, other := plain.Dense(values.Pick(rows)), plain.Dense(values.Pick(others))
		blends, err := explain.BlendSwaps(parts, own, other, m.outputs())
		for input, out := range blends {
			err = cmp.Or(err, m.finish(kernel.Of(out), 0))
			use(input, m.widened(out, truth.Names))
		}
		return err
	}
	return shuffleInputs(truth, m.widened(predicted, truth.Names), m.encoding.Names(), seed, eachSwap)
}

// cuts takes the model's networks apart, for rows that are encoded but for any projection.
func (m *tableModel) cuts() (parts []explain.Part) {
	sources, inputs := m.encoding.Sources(), len(m.encoding.Inputs)
	for i, e := range m.ensembles {
		for k, n := range e.Networks {
			part := explain.Part{Share: m.shares[i][k], FirstOutput: i * n.Outputs()}
			if p := m.encoding.Projection; p != nil {
				part.Cut = n.cutBehind(p, rowset.ByCode(sources, inputs))
			} else {
				part.Cut = n.cut(sources, inputs)
			}
			parts = append(parts, part)
		}
	}
	return parts
}

// cutBehind is cut for a network whose first step is a projection of the numbers, which leaves the codes alone.
func (n *Network) cutBehind(p *features.Projection, byInput [][]int) explain.Cut {
	numbers, components := p.Size()
	return explain.Cut{
		Features: n.through(nil),
		ByInput:  byInput,
		Sums: func(x *mat.Dense) (*mat.Dense, error) {
			projected := mat.NewDense(x.RawMatrix().Rows, n.Inputs(), nil)
			p.Apply(kernel.Of(projected), kernel.Of(x))
			return projected, nil
		},
		Rest: n.through(n.stages),
		Correct: func(sums []float64, feature int, from, to float64) {
			if feature < numbers {
				floats.AddScaled(sums[:components], to-from, p.Matrix[feature*components:][:components])
			} else {
				sums[components+feature-numbers] = to
			}
		},
	}
}

func tableDiagnosis(source modelSource, t *Table, split Split) (Diagnosis, error) {
	m, values, err := source.read(t)
	if err != nil {
		return Diagnosis{}, err
	}
	truth, err := m.metric(t, "")
	if err != nil {
		return Diagnosis{}, err
	}
	d, err := diagnoseSplit(truth, &fittedTable{model: m, values: values, names: truth.Names}, split)
	if err != nil {
		return Diagnosis{}, err
	}
	d.Problems = append(m.leaks(t, split), d.Problems...)
	return d, nil
}

// leaks says how a valid split of t makes the model look better than it is.
func (m *tableModel) leaks(t *Table, split Split) (problems []string) {
	options := FitOptions{Inputs: m.encoding.Names(), Order: m.Order}
	shared := "inputs"
	for _, use := range m.Others {
		if use.Role == RoleGroups {
			options.Groups, shared = use.Name, fmt.Sprintf("%.60q", use.Name)
		}
	}
	if m.classifies() {
		options.Categories = m.Targets // so that a class called NA raises no question
	}
	f, err := preparedFitting(context.Background(), t, nil, m.Targets, m.classifies(), options)
	if err != nil {
		return nil // without those columns there is no telling
	}
	heldOut := slices.Concat(split.Validation, split.Test)
	sharing, early := f.unmerged.Leaks(f.unmergedRows, t.Len(), split.Train, heldOut)
	if sharing > 0 {
		problems = append(problems, fmt.Sprintf("In %s a training row has the same %s, so their error is too low. "+
			"Split with Splitter.Groups.", report.Count(sharing, "held-out row"), shared))
	}
	if early > 0 {
		problems = append(problems, fmt.Sprintf("By %.60q, training rows come after %s, so their error is too low. "+
			"Sort the rows, and split with Splitter.InOrder.", m.Order, report.Count(early, "held-out row")))
	}
	return problems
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
			own := d.RawMatrix().Data
			floats.AddScaled(slopes.RawMatrix().Data[part*len(own):][:len(own)], m.shares[part][k], own)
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
	isTrees := func(s stage) bool { return reflect.TypeOf(s.Layer) == reflect.TypeFor[trees]() }
	if !slices.ContainsFunc(n.stages, isTrees) {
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
