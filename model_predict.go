package backprop

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/series"
)

// A tableModel is what a Regressor or a Classifier holds: an encoding, then
// ensembles, then the way back to the caller's units. It never changes.
type tableModel struct {
	modelDescription
	// Each ensemble takes the encoded row, and their outputs stand side by
	// side. There is one, or one for each target.
	ensembles []Ensemble

	shares    [][]float64 // of each ensemble's networks
	blockRows int
	rowCost   float64
	scratch   sync.Pool // of *modelScratch
}

// A modelDescription is all of a model but its networks, as plain data. The
// names of its fields, and of theirs, are in users' files and must stay.
type modelDescription struct {
	Encoding inputEncoding
	Targets  []string

	// A classifier has Classes, and its outputs are their probabilities.
	// A regressor's target j is output·Scale[j] + Center[j]; a constant one has Scale 0.
	Classes       []string
	Center, Scale []float64

	HeldOut   []heldOutRecord // for each target
	Constants []inputColumn   // columns left out for having one value, which take no slots
	Rows      int             // trained on
	Recipes   []string        // how each ensemble was made
	Notes     []string        // what was left out or skipped
}

func (m *modelDescription) classifies() bool { return len(m.Classes) > 0 }

func (m *modelDescription) outputs() int { return max(len(m.Targets), len(m.Classes)) }

// ready works out what predictions need, once the ensembles are there.
func (m *tableModel) ready() {
	m.shares, m.blockRows, m.rowCost = nil, m.Encoding.blockRows(), m.Encoding.rowCost()
	for _, e := range m.ensembles {
		m.shares = append(m.shares, e.shares())
		for _, n := range e.Networks {
			m.blockRows, m.rowCost = min(m.blockRows, blockRowsFor(n.stages)), m.rowCost+rowCost(n.stages)
		}
	}
}

// predict returns the targets, or the classes' probabilities, for each row of t.
func (m *tableModel) predict(t *Table) (*mat.Dense, error) {
	values, err := m.Encoding.read(t)
	if err != nil {
		return nil, err
	}
	return m.predictValues(values)
}

// predictValues is predict for columns that have been read.
func (m *tableModel) predictValues(values inputValues) (*mat.Dense, error) {
	out := mat.NewDense(values.rows(), m.outputs(), nil)
	err := parallel.InBlocks(values.rows(), m.blockRows, m.rowCost, func(from, to int) error {
		s, ok := m.scratch.Get().(*modelScratch)
		if !ok {
			s = m.newScratch(false)
		}
		defer m.scratch.Put(s)
		m.Encoding.fill(s.slotsFor(to-from), values, from)
		return s.answer(kernel.Of(out).View(from, 0, to-from, m.outputs()), from)
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// A modelScratch is the memory that one goroutine needs to take rows through a model.
type modelScratch struct {
	*tableModel
	rowByRow         bool // it only ever takes one row, so each network keeps its recorded calls
	slots, projected []float64
	stacks           [][]*engine.Stack[float64] // for each ensemble's networks
}

func (m *tableModel) newScratch(rowByRow bool) *modelScratch {
	s := &modelScratch{tableModel: m, rowByRow: rowByRow, stacks: make([][]*engine.Stack[float64], len(m.ensembles))}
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

// slotsFor returns room for so many encoded rows, for answer to read.
func (s *modelScratch) slotsFor(rows int) kernel.Matrix {
	e := &s.Encoding
	if len(s.slots) < rows*e.Slots {
		if s.slots = kernel.Aligned(rows * e.Slots); e.Projection != nil {
			s.projected = kernel.Aligned(rows * e.width())
		}
	}
	return kernel.Shaped(s.slots, rows, e.Slots)
}

// answer sets out, whose rows lie end to end, from the slots. Errors count rows from firstRow.
func (s *modelScratch) answer(out kernel.Matrix, firstRow int) error {
	x := s.slotsFor(out.Rows)
	if e := &s.Encoding; e.Projection != nil {
		projected := kernel.Shaped(s.projected, out.Rows, e.width())
		e.project(projected, x)
		x = projected
	}
	all := out.Data[:out.Rows*out.Cols]
	clear(all)
	for i, e := range s.ensembles {
		for k, n := range e.Networks {
			y, share := s.stacks[i][k].Forward(n.params, x).Data, s.shares[i][k]
			if len(s.ensembles) == 1 {
				kernel.Combine(all, 1, all, share, y)
				continue
			}
			for row, v := range y {
				all[row*out.Cols+i] += share * v
			}
		}
	}
	if s.classifies() {
		for at, p := range all {
			if p > 1 && check.IsFinite(p) { // by rounding, where every network is certain
				all[at] = 1
			}
		}
	}
	for j, scale := range s.Scale {
		for at := j; at < len(all); at += out.Cols {
			all[at] = all[at]*scale + s.Center[j]
		}
	}
	if kernel.Finite(all) {
		return nil
	}
	row := slices.IndexFunc(all, func(v float64) bool { return !check.IsFinite(v) }) / out.Cols
	return fmt.Errorf("backprop: the prediction for row %d (counting from 0) is not finite; Outside shows which of its values are beyond the training data", firstRow+row)
}

// A Scorer predicts for one struct at a time, as a service does. It is safe
// for concurrent use, and allocates nothing.
type Scorer[T any] struct {
	model   *tableModel
	binding *series.Binding[T]
	scratch sync.Pool // of *scorerScratch[T]
}

// A scorerScratch is the memory for one call.
type scorerScratch[T any] struct {
	*modelScratch
	row     *series.BoundRow[T]
	outputs []float64
}

// NewScorer binds the model's inputs to the fields of T, a struct or a pointer
// to one, by the rules of [TableFromStructs]. Other fields are ignored.
func NewScorer[T any, M *Regressor | *Classifier](model M) (*Scorer[T], error) {
	m, err := any(model).(interface{ fitted() (*tableModel, error) }).fitted()
	if err != nil {
		return nil, err
	}
	binding, err := series.Bind[T](m.Encoding.names())
	if err != nil {
		return nil, err
	}
	return &Scorer[T]{model: m, binding: binding}, nil
}

// Value returns the prediction of a Regressor that has one target.
func (s *Scorer[T]) Value(row T) (float64, error) {
	if err := s.check(); err != nil {
		return 0, err
	}
	if s.model.outputs() > 1 {
		return 0, errors.New("backprop: Value is for a Regressor with one target; use Predict, or Label for a Classifier")
	}
	var value [1]float64
	err := s.Predict(value[:], row)
	return value[0], err
}

// Label returns a Classifier's most probable class, and its probability.
func (s *Scorer[T]) Label(row T) (label string, probability float64, err error) {
	if err := s.check(); err != nil {
		return "", 0, err
	}
	if !s.model.classifies() {
		return "", 0, errors.New("backprop: Label is for a Classifier; use Value or Predict for a Regressor")
	}
	scratch, err := s.score(row)
	if err != nil {
		return "", 0, err
	}
	defer s.scratch.Put(scratch)
	class := floats.MaxIdx(scratch.outputs)
	return s.model.Classes[class], scratch.outputs[class], nil
}

// Predict sets dst to a Regressor's targets, or to the probabilities of a Classifier's classes.
func (s *Scorer[T]) Predict(dst []float64, row T) error {
	if err := s.check(); err != nil {
		return err
	}
	if len(dst) != s.model.outputs() {
		return fmt.Errorf("backprop: dst has length %d, but needs %d: one for each target or class", len(dst), s.model.outputs())
	}
	scratch, err := s.score(row)
	if err != nil {
		return err
	}
	copy(dst, scratch.outputs)
	s.scratch.Put(scratch)
	return nil
}

func (s *Scorer[T]) check() error {
	if s == nil || s.model == nil {
		return errors.New("backprop: the Scorer is nil or empty; make one with NewScorer")
	}
	return nil
}

// score returns a scratch that holds the outputs for row, to be put back in s.scratch.
func (s *Scorer[T]) score(row T) (*scorerScratch[T], error) {
	scratch, ok := s.scratch.Get().(*scorerScratch[T])
	if !ok {
		scratch = &scorerScratch[T]{modelScratch: s.model.newScratch(true), outputs: make([]float64, s.model.outputs())}
		scratch.row = s.binding.NewRow()
	}
	err := scratch.row.Set(row)
	if err == nil {
		err = scratch.encode()
	}
	scratch.row.Clear()
	if err == nil {
		err = scratch.answer(kernel.Shaped(scratch.outputs, 1, len(scratch.outputs)), 0)
	}
	if err != nil {
		s.scratch.Put(scratch)
		return nil, err
	}
	return scratch, nil
}

// encode sets the slots from the row's fields, one for each input.
func (s *scorerScratch[T]) encode() error {
	slots := s.slotsFor(1).Data
	clear(slots)
	for j := range s.Encoding.Columns {
		c := &s.Encoding.Columns[j]
		if c.isCategory() {
			code, err := s.row.Level(j, c.index)
			if err != nil {
				return err
			}
			c.putLevel(slots, code)
			continue
		}
		v, err := s.row.Number(j)
		if err != nil {
			return err
		}
		c.putNumber(slots, v)
	}
	return nil
}
