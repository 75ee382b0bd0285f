package backprop

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/series"
)

// A Scorer predicts for one struct or map at a time, as a service does. It is safe
// for concurrent use, and allocates nothing.
type Scorer[T any] struct {
	model   *tableModel
	binding *series.Binding[T]
	scratch sync.Pool // of *scorerScratch[T]
}

// A scorerScratch is the memory for one call.
type scorerScratch[T any] struct {
	*modelScratch
	row             *series.BoundRow[T]
	values          []float64        // one for each input
	columns         features.Columns // views of those
	outputs, uppers []float64
}

// NewScorer binds the model's inputs to the fields of T, a struct or a pointer
// to one, by the rules of [TableFromStructs]. An input that no field is named
// after is looked for in the json tags. Other fields are ignored.
//
// T may also be map[string]any. Each map must then have a key for every input,
// with nil if the value is missing.
func NewScorer[T any, M *Regressor | *Classifier](model M) (*Scorer[T], error) {
	m, err := any(model).(interface{ fitted() (*tableModel, error) }).fitted()
	if err != nil {
		return nil, err
	}
	binding, err := series.Bind[T](m.encoding.Names())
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
		return 0, errors.New("backprop: Value is for a Regressor with one target; " +
			"use Predict, or Label for a Classifier")
	}
	var value [1]float64
	err := s.Predict(value[:], row)
	return value[0], err
}

// Label returns the class that [Classifier.Predict] gives, and its probability.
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
	class := s.model.decide(scratch.outputs)
	return s.model.Classes[class], scratch.outputs[class], nil
}

// Predict sets dst to a Regressor's targets, or to the probabilities of a Classifier's classes.
func (s *Scorer[T]) Predict(dst []float64, row T) error {
	if err := s.check(); err != nil {
		return err
	}
	if len(dst) != s.model.outputs() {
		return fmt.Errorf("backprop: dst has length %d, but needs %d: one for each target or class",
			len(dst), s.model.outputs())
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

// Interval returns the bounds that [Regressor.Intervals] gives, for a Regressor that has one target.
func (s *Scorer[T]) Interval(row T, level float64) (lo, hi float64, err error) {
	if err := s.check(); err != nil {
		return 0, 0, err
	}
	if s.model.outputs() > 1 && !s.model.classifies() {
		return 0, 0, errors.New("backprop: Interval is for a Regressor with one target; use Intervals")
	}
	var ends [2]float64
	err = s.Intervals(ends[:1], ends[1:], row, level)
	return ends[0], ends[1], err
}

// Intervals sets lo and hi to the bounds that [Regressor.Intervals] gives, one for each target.
func (s *Scorer[T]) Intervals(lo, hi []float64, row T, level float64) error {
	if err := s.check(); err != nil {
		return err
	}
	targets := s.model.outputs()
	switch {
	case s.model.classifies():
		return errors.New("backprop: intervals are for a Regressor; a Classifier gives probabilities")
	case len(lo) != targets || len(hi) != targets:
		return fmt.Errorf("backprop: lo and hi have lengths %d and %d, but each needs %d: one for each target",
			len(lo), len(hi), targets)
	}
	if err := s.model.checkLevel(level); err != nil {
		return err
	}
	scratch, err := s.read(row)
	if err != nil {
		return err
	}
	defer s.scratch.Put(scratch)
	lowers, uppers := kernel.Shaped(scratch.outputs, 1, targets), kernel.Shaped(scratch.uppers, 1, targets)
	if err := scratch.bounds(lowers, uppers, scratch.columns, 0, level, true); err != nil {
		return err
	}
	copy(lo, scratch.outputs)
	copy(hi, scratch.uppers)
	return nil
}

// Outside returns the row's inputs that lie outside the training data, as
// [Regressor.Outside] does. It allocates only if there are some.
func (s *Scorer[T]) Outside(row T) (found []Novelty, err error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	scratch, err := s.read(row)
	if err != nil {
		return nil, err
	}
	defer s.scratch.Put(scratch)
	_ = scratch.row.Set(row) // it was read just now
	defer scratch.row.Clear()
	for j, input := range s.model.encoding.Inputs {
		v := scratch.values[j]
		if _, number := input.(*features.Number); number {
			v, _, _ = scratch.row.Number(j) // as written, if it is a sentinel
		}
		n, ok := s.model.novelty(input, v)
		if !ok {
			continue
		}
		if isNewCategory(input, v) {
			n.Category = scratch.row.Spelling(j)
		}
		found = append(found, n)
	}
	return found, nil
}

func (s *Scorer[T]) newScratch() *scorerScratch[T] {
	scratch := &scorerScratch[T]{
		modelScratch: s.model.newScratch(true),
		row:          s.binding.NewRow(),
		values:       make([]float64, len(s.model.encoding.Inputs)),
		outputs:      make([]float64, s.model.outputs()),
		uppers:       make([]float64, s.model.outputs()),
	}
	for value := range slices.Chunk(scratch.values, 1) {
		scratch.columns = append(scratch.columns, features.ValuesOf(value))
	}
	return scratch
}

// read returns a scratch that holds the row's values, to be put back in s.scratch.
func (s *Scorer[T]) read(row T) (*scorerScratch[T], error) {
	scratch, ok := s.scratch.Get().(*scorerScratch[T])
	if !ok {
		scratch = s.newScratch()
	}
	err := scratch.row.Set(row)
	for j := 0; j < len(scratch.values) && err == nil; j++ {
		scratch.values[j], err = s.model.encoding.Inputs[j].ReadRow(scratch.row, j)
	}
	scratch.row.Clear()
	if err != nil {
		s.scratch.Put(scratch)
		return nil, err
	}
	return scratch, nil
}

// score is read, with the outputs too.
func (s *Scorer[T]) score(row T) (*scorerScratch[T], error) {
	scratch, err := s.read(row)
	if err != nil {
		return nil, err
	}
	if err := scratch.answer(kernel.Shaped(scratch.outputs, 1, len(scratch.outputs)), scratch.columns, 0); err != nil {
		s.scratch.Put(scratch)
		return nil, err
	}
	return scratch, nil
}
