package backprop

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/blend"
	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
)

// A tableModel is what a Regressor or a Classifier holds: an encoding, then
// ensembles, then the way back to the caller's units. It never changes.
type tableModel struct {
	modelDescription
	encoding  *features.Encoding
	constants []features.Input // the columns that were left out for having one value

	// Each ensemble takes the encoded row, and their outputs stand side by
	// side. There is one, or one for each target.
	ensembles []Ensemble

	shares    [][]float64 // of each ensemble's networks
	blockRows int
	rowCost   float64
	scratch   sync.Pool // of *modelScratch
}

// A modelDescription is all of a model but its encoding and its networks, as plain
// data. The names of its fields, and of theirs, are in users' files and must stay.
type modelDescription struct {
	Targets []string

	// A classifier has Classes, and its outputs are their probabilities.
	// A regressor's target j is output·Scale[j] + Center[j], kept from Low[j] to High[j].
	// A constant one has Scale 0.
	Classes       []string
	Center, Scale []float64
	Low, High     []float64
	Sentinels     map[string][]float64 // by target: the values that were set aside as false

	HeldOut []heldOutRecord // for each target
	Order   string          // the column of FitOptions.Order, or ""
	Others  []ColumnUse     // the columns that are neither inputs nor targets
	Rows    int             // trained on
	Recipes []string        // how each ensemble was made
	Notes   []string        // what was left out or skipped

	GivenLayers  bool      // by the caller, not chosen by the recipe
	Reference    []float64 // made-up rows of the inputs' values, end to end, that are spread like the training rows
	ClassWeights []float64 // a label is the class of the greatest probability times weight; nil: all 1
}

func (m *modelDescription) classifies() bool { return len(m.Classes) > 0 }

func (m *modelDescription) outputs() int { return max(len(m.Targets), len(m.Classes)) }

// decide returns the class to predict, given their probabilities.
func (m *modelDescription) decide(p []float64) (best int) {
	if len(m.ClassWeights) == 0 {
		return floats.MaxIdx(p)
	}
	for class, weight := range m.ClassWeights {
		if weight*p[class] > m.ClassWeights[best]*p[best] {
			best = class
		}
	}
	return best
}

// copy returns a model that shares all with m, to be changed and then made ready.
func (m *tableModel) copy() *tableModel {
	return &tableModel{
		modelDescription: m.modelDescription, encoding: m.encoding, constants: m.constants, ensembles: m.ensembles,
	}
}

// ready works out what predictions need, once the ensembles are there.
func (m *tableModel) ready() {
	m.shares, m.blockRows, m.rowCost = nil, m.encoding.BlockRows(), m.encoding.RowCost()
	for _, e := range m.ensembles {
		m.shares = append(m.shares, e.shares())
		for _, n := range e.Networks {
			m.blockRows, m.rowCost = min(m.blockRows, blockRowsFor(n.stages)), m.rowCost+rowCost(n.stages)
		}
	}
}

// readInputs finds and checks the input columns of t, which must have rows.
func (m *tableModel) readInputs(t *Table) (features.Columns, error) {
	if err := checkHasRows(t); err != nil {
		return nil, err
	}
	values, err := m.encoding.Read(t.column)
	if err != nil {
		return nil, t.withOtherStrays(err, m.encoding.Names())
	}
	return values, nil
}

// predict returns the targets, or the classes' probabilities, for each row of t.
func (m *tableModel) predict(t *Table) (*mat.Dense, error) {
	values, err := m.readInputs(t)
	if err != nil {
		return nil, err
	}
	return m.predictValues(values)
}

// predictValues is predict for columns that have been read.
func (m *tableModel) predictValues(values features.Columns) (*mat.Dense, error) {
	out := mat.NewDense(values.Len(), m.outputs(), nil)
	err := m.inBlocks(values.Len(), func(s *modelScratch, from, to int) error {
		return s.answer(kernel.Of(out).View(from, 0, to-from, m.outputs()), values, from)
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// inBlocks runs a task on blocks of so many rows, each with a scratch to itself.
func (m *tableModel) inBlocks(rows int, task func(s *modelScratch, from, to int) error) error {
	return parallel.InBlocks(rows, m.blockRows, m.rowCost, func(from, to int) error {
		s, ok := m.scratch.Get().(*modelScratch)
		if !ok {
			s = m.newScratch(false)
		}
		defer m.scratch.Put(s)
		return task(s, from, to)
	})
}

// A modelScratch is the memory that one goroutine needs to take rows through a model.
type modelScratch struct {
	*tableModel
	rowByRow            bool // it only ever takes one row, so each network keeps its recorded calls
	encoder, farEncoder features.Encoder
	point               []float64                  // room for a row of the farEncoder
	stacks              [][]*engine.Stack[float64] // for each ensemble's networks
}

func (m *tableModel) newScratch(rowByRow bool) *modelScratch {
	s := &modelScratch{tableModel: m, rowByRow: rowByRow, stacks: make([][]*engine.Stack[float64], len(m.ensembles))}
	s.encoder = features.Encoder{Encoding: m.encoding}
	s.farEncoder = features.Encoder{Encoding: m.encoding, Unlimited: true}
	for i, e := range m.ensembles {
		for k, n := range e.Networks {
			// Networks of one build take turns in one stack, which then stays in the cache.
			if !rowByRow && k > 0 && sameBuild(n, e.Networks[k-1]) {
				s.stacks[i] = append(s.stacks[i], s.stacks[i][k-1])
			} else {
				s.stacks[i] = append(s.stacks[i], n.newStack())
			}
		}
	}
	return s
}

// sameBuild reports whether two networks differ in their weights alone.
func sameBuild(a, b *Network) bool {
	return len(a.state) == 0 && reflect.DeepEqual(a.stages, b.stages)
}

// blend sets out, whose rows lie end to end, to the ensembles' outputs for the encoded rows x.
func (s *modelScratch) blend(out, x kernel.Matrix) {
	clear(out.Data[:out.Rows*out.Cols])
	width := out.Cols / len(s.ensembles)
	for i, e := range s.ensembles {
		mean := out.View(0, i*width, out.Rows, width)
		for k, n := range e.Networks {
			blend.Add(mean, s.shares[i][k], s.stacks[i][k].Forward(n.params, x).Data)
		}
	}
}

// answer sets out, whose rows lie end to end, from the rows of values that begin at from.
func (s *modelScratch) answer(out kernel.Matrix, values features.Columns, from int) error {
	s.blend(out, s.encoder.Encode(values, from, from+out.Rows))
	return s.finish(out, from)
}

// finish turns the ensembles' outputs, whose rows lie end to end, into answers. Errors count rows from from.
func (m *modelDescription) finish(out kernel.Matrix, from int) error {
	all := out.Data[:out.Rows*out.Cols]
	if m.classifies() {
		for at, p := range all {
			if p > 1 && check.IsFinite(p) { // by rounding, where every network is certain
				all[at] = 1
			}
		}
	}
	for j, scale := range m.Scale {
		for at := j; at < len(all); at += out.Cols {
			all[at] = m.bounded(j, all[at]*scale+m.Center[j])
		}
	}
	if kernel.Finite(all) {
		return nil
	}
	row := slices.IndexFunc(all, func(v float64) bool { return !check.IsFinite(v) }) / out.Cols
	return fmt.Errorf("backprop: the prediction for row %d (counting from 0) is not finite; "+
		"Outside shows which of its values are beyond the training data", from+row)
}

// bounded keeps a value of target j within its bounds.
func (m *modelDescription) bounded(j int, v float64) float64 { return min(max(v, m.Low[j]), m.High[j]) }

// predictRows is predictValues for what rowsOfValues gives.
func (m *tableModel) predictRows(x *mat.Dense) (*mat.Dense, error) {
	columns, _ := check.Dense("", x.T()) // it is not empty
	values := make(features.Columns, x.RawMatrix().Cols)
	for j := range values {
		values[j] = features.ValuesOf(columns.RawRowView(j))
	}
	return m.predictValues(values)
}

// rowsOfValues returns a matrix with a column for each of the values.
func rowsOfValues(values features.Columns) *mat.Dense {
	x := mat.NewDense(values.Len(), len(values), nil)
	for j := range values {
		x.SetCol(j, values[j].Floats())
	}
	return x
}
