package backprop

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/features"

	"github.com/backprop/backprop/internal/report"
)

// Importance is [Network.Importance] for the rows of t that have their targets.
// A text column counts as one input.
func (r *Regressor) Importance(t *Table, seed uint64) (Importance, error) {
	return tableImportance(r.fitted, t, seed)
}

// Importance is as [Regressor.Importance], by log-loss.
func (c *Classifier) Importance(t *Table, seed uint64) (Importance, error) {
	return tableImportance(c.fitted, t, seed)
}

// Response is [Network.Response] for the named input. A category is set to each of its levels.
func (r *Regressor) Response(t *Table, input string, values ...float64) (Response, error) {
	return tableResponse(r.fitted, t, input, values)
}

// Response is as [Regressor.Response], for each class's probability.
func (c *Classifier) Response(t *Table, input string, values ...float64) (Response, error) {
	return tableResponse(c.fitted, t, input, values)
}

// Derivatives returns the derivative of each target by each input at one row of
// t, in the table's own units, as a matrix of Targets × Inputs. For a category
// or a missing value there is none, and the entry is NaN.
func (r *Regressor) Derivatives(t *Table, row int) (*mat.Dense, error) {
	return tableDerivatives(r.fitted, t, row)
}

// Derivatives is as [Regressor.Derivatives], with a row for each class's probability.
func (c *Classifier) Derivatives(t *Table, row int) (*mat.Dense, error) {
	return tableDerivatives(c.fitted, t, row)
}

// Diagnose is [Network.Diagnose] for the rows of t. The model should have been fitted to split.Train.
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
	return permutationImportance(truth, m.encoding.Names(), seed, func(input int, order []int) (*mat.Dense, error) {
		shuffled := slices.Clone(values)
		shuffled[input] = values[input].Pick(order)
		return m.answers(shuffled, truth.Names)
	})
}

func tableDiagnosis(source modelSource, t *Table, split Split) (Diagnosis, error) {
	m, _, err := source.read(t)
	if err != nil {
		return Diagnosis{}, err
	}
	truth, err := m.metric(t, "")
	if err != nil {
		return Diagnosis{}, err
	}
	return diagnoseSplit(truth, &fittedTable{model: m, table: t, names: truth.Names}, split)
}

func tableResponse(source modelSource, t *Table, name string, given []float64) (Response, error) {
	m, values, err := source.read(t)
	if err != nil {
		return Response{}, err
	}
	wanted, err := t.column(name)
	if err != nil {
		return Response{}, err
	}
	input := slices.IndexFunc(m.encoding.Names(), func(name string) bool {
		found, _ := t.column(name) // read just now
		return found == wanted
	})
	if input < 0 {
		return Response{}, fmt.Errorf("backprop: column %q is not an input of the model; its inputs are %s", name, report.Names(m.encoding.Names()))
	}
	column := m.encoding.Inputs[input].About()
	r := Response{Input: column.Name, Levels: slices.Clone(column.Levels), Outputs: slices.Clone(m.outputNames())}
	if column.Levels == nil {
		err = r.chooseValues(given, values[input].Floats())
	} else if len(given) > 0 {
		err = fmt.Errorf("backprop: input %q is a category, and is set to each of its levels; give no values", name)
	}
	if err != nil {
		return Response{}, err
	}
	return r.trace(func(i int) (*mat.Dense, error) {
		value := float64(i)
		if column.Levels == nil {
			value = r.Values[i]
		}
		values[input] = features.ValuesOf(slices.Repeat([]float64{value}, t.Len()))
		return m.predictValues(values)
	})
}

func (m *tableModel) outputNames() []string {
	if m.classifies() {
		return m.Classes
	}
	return m.Targets
}

// tableDerivatives carries the networks' derivatives through the encoding by the chain rule.
func tableDerivatives(source modelSource, t *Table, row int) (*mat.Dense, error) {
	if row < 0 || row >= t.Len() {
		return nil, cmp.Or(t.check(), fmt.Errorf("backprop: there is no row %d in a table of %d; rows count from 0", row, t.Len()))
	}
	m, values, err := source.read(t.Rows([]int{row}))
	if err != nil {
		return nil, err
	}
	e := m.encoding
	x, slopes := e.Dense(values).RawRowView(0), mat.NewDense(m.outputs(), e.Width(), nil)
	for part, ensemble := range m.ensembles {
		for k, n := range ensemble.Networks {
			d, err := n.Derivatives(x)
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
