package backprop

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/kernel"
)

// A Scorer predicts for one struct at a time, as a service does. It is safe
// for concurrent use, and allocates nothing.
type Scorer[T any] struct {
	model   *tableModel
	fields  []*structField // for each input
	scratch sync.Pool      // of *scorerScratch[T]
}

// A scorerScratch has a place for the row, so that reflection does not force the caller's onto the heap.
type scorerScratch[T any] struct {
	*modelScratch
	row     T
	value   reflect.Value // of row
	outputs []float64
	cleaner cell.Cleaner
}

// NewScorer binds the model's inputs to the fields of T, a struct or a pointer
// to one, by the rules of [TableFromStructs]. Other fields are ignored.
func NewScorer[T any, M *Regressor | *Classifier](model M) (*Scorer[T], error) {
	m, err := any(model).(interface{ fitted() (*tableModel, error) }).fitted()
	if err != nil {
		return nil, err
	}
	binding, err := bindStruct(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	s := &Scorer[T]{model: m}
	for _, name := range m.Encoding.names() {
		field, err := binding.field(name)
		if err != nil {
			return nil, fmt.Errorf("%w (in %v, where a field's name or its `backprop` tag names the column)", err, reflect.TypeFor[T]())
		}
		if other := slices.Index(s.fields, field); other >= 0 {
			return nil, oneSourceError(m.Encoding.Columns[other].Name, name)
		}
		s.fields = append(s.fields, field)
	}
	return s, nil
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
		scratch.value = reflect.ValueOf(&scratch.row).Elem()
	}
	scratch.row = row
	err := scratch.encode(s.fields)
	scratch.row = *new(T) // let go of the caller's memory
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
func (s *scorerScratch[T]) encode(fields []*structField) error {
	row, slots := reflect.Indirect(s.value), s.slotsFor(1).Data
	if !row.IsValid() {
		return errors.New("backprop: the row is a nil pointer; pass a struct")
	}
	clear(slots)
	for j, f := range fields {
		switch c := &s.Encoding.Columns[j]; {
		case c.isCategory() && (f.isText() || f.kind == reflect.Bool):
			c.putLevel(slots, c.index.cleanText(s.cleaner.Clean(f.text(row))))
		case c.isCategory():
			v := f.number(row)
			code := c.index.number(v)
			if digits := f.appendLongInteger(make([]byte, 0, 20), row, v); len(digits) > 0 {
				code = c.index.digits(digits)
			}
			c.putLevel(slots, code)
		case f.isText():
			v, ok := cell.Number(s.cleaner.Clean(f.text(row)))
			if !ok {
				return fmt.Errorf("backprop: field %s is %.60q, but the model needs a number there, or \"\" if it is missing", f.field.Name, f.text(row))
			}
			c.putNumber(slots, v)
		default:
			v := f.number(row)
			if math.IsInf(v, 0) {
				return fmt.Errorf("backprop: field %s is %v; use a finite number, or NaN if it is missing", f.field.Name, v)
			}
			c.putNumber(slots, v)
		}
	}
	return nil
}
