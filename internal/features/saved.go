package features

import (
	"errors"
	"fmt"
)

// Saved is an Encoding as it stands in a file. The names of its fields, and of
// theirs, are in users' files and must stay.
type Saved struct {
	Inputs     []SavedInput
	Projection *Projection
}

// A SavedInput has one field set: that of its kind.
type SavedInput struct {
	Number   *savedNumber
	Category *savedCategory
	Time     *savedTime
}

// Saved returns e as it stands in a file.
func (e *Encoding) Saved() Saved {
	return Saved{Inputs: SaveInputs(e.Inputs), Projection: e.Projection}
}

// SaveInputs returns inputs as they stand in a file.
func SaveInputs(inputs []Input) (saved []SavedInput) {
	for _, input := range inputs {
		saved = append(saved, input.saved())
	}
	return saved
}

// OpenInputs undoes SaveInputs, and refuses what no fit could have made.
func OpenInputs(saved []SavedInput) (inputs []Input, err error) {
	for _, s := range saved {
		var input Input
		var ok bool
		switch {
		case s.Number != nil:
			input, ok = s.Number.open()
		case s.Category != nil:
			input, ok = s.Category.open()
		case s.Time != nil:
			input, ok = s.Time.open()
		default:
			return nil, errors.New("one of its inputs is of no kind")
		}
		if !ok {
			return nil, impossibleColumn(input.About().Name)
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

func impossibleColumn(name string) error {
	return fmt.Errorf("its encoding of column %.60q is impossible", name)
}

var errImpossibleSize = errors.New("its encoding has an impossible size")

// Open undoes Encoding.Saved, and refuses what no fit could have made.
func (s Saved) Open() (*Encoding, error) {
	inputs, err := OpenInputs(s.Inputs)
	if err != nil {
		return nil, err
	}
	if len(inputs) == 0 {
		return nil, errImpossibleSize
	}
	e := newEncoding(inputs)
	e.Projection = s.Projection
	if p := s.Projection; p != nil && !p.fits(e.numbers) {
		return nil, errors.New("its principal components do not match its columns")
	}
	return e, nil
}
