package series

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/backprop/backprop/internal/cell"
)

// A Builder makes a column from Go values, one after another. Values of one
// kind give a column of that kind; a mixture is read as a file's cells are.
type Builder struct {
	name     string
	capacity int // the rows expected
	rows     int
	kinds    valueKind
	err      error

	// Each slice reaches only as far as the last row that needed it.
	numbers []float64
	padding []cell.Padding
	codes   []int32
	times   []time.Time
	words   cell.Dictionary
}

// NewBuilder returns a Builder with room for the given number of rows.
func NewBuilder(name string, capacity int) *Builder {
	return &Builder{name: name, capacity: capacity}
}

// Scan adds a row, as a [database/sql.Scanner] does. A value of the wrong type
// is an error of [Builder.Column].
func (b *Builder) Scan(x any) error {
	b.add(valueOf(x))
	return nil
}

func (b *Builder) add(v value) {
	b.kinds |= v.kind
	switch v.kind {
	case floatValue, integerValue, boolValue:
		b.numbers = put(b, b.numbers, v.number, math.NaN())
		if v.isLongInteger() {
			v.text = string(v.appendDigits(nil))
		}
		b.putWord(v.text)
	case numeralValue:
		b.putNumeral(cell.Clean(v.text))
	case textValue:
		b.putWord(cell.Clean(v.text))
	case timeValue:
		b.times = put(b, b.times, v.time, time.Time{})
	case unusableValue:
		if b.err == nil {
			b.err = fmt.Errorf("backprop: row %d (counting from 0), column %q: the value is %s; "+
				"make it a number, string, bool or time.Time, or leave the column out", b.rows, b.name, v.text)
		}
	}
	b.rows++
}

func (b *Builder) putWord(s string) {
	if s != "" {
		b.codes = put(b, b.codes, b.words.Code(s), Missing)
	}
}

func (b *Builder) putNumeral(s string) {
	number, padding, ok := cell.Plain(s, '.')
	if !ok {
		b.putWord(s)
		return
	}
	b.numbers = put(b, b.numbers, number, math.NaN())
	if padding != 0 {
		b.padding = put(b, b.padding, padding, 0)
	}
}

// put sets the current row of one of b's slices.
func put[T any](b *Builder, values []T, v, missing T) []T {
	if values == nil {
		values = make([]T, 0, b.capacity)
	}
	return append(padded(values, b.rows, missing), v)
}

// padded returns values with missing ones added, up to the given length.
func padded[T any](values []T, length int, missing T) []T {
	values = slices.Grow(values, length-len(values))
	for len(values) < length {
		values = append(values, missing)
	}
	return values
}

// Column returns the finished column. The Builder must not be used again.
func (b *Builder) Column() (Column, error) {
	if b.err != nil {
		return Column{}, b.err
	}
	if b.kinds == timeValue {
		return OfTimes(b.name, padded(b.times, b.rows, time.Time{})), nil
	}
	c := Column{Name: b.name, survey: &timeSurvey{}}
	if b.codes != nil || b.times != nil || b.kinds == textValue {
		c.Codes = padded(append([]int32{}, b.codes...), b.rows, Missing)
	}
	for i, t := range b.times {
		if !t.IsZero() {
			c.Codes[i] = b.words.Code(t.Format(time.RFC3339Nano))
		}
	}
	c.Words = b.words.Words
	if b.kinds == textValue {
		return c, nil
	}
	c.Numbers = padded(b.numbers, b.rows, math.NaN())
	if c.Numbers == nil {
		c.Numbers = []float64{}
	}
	if b.padding != nil {
		c.Padding = padded(b.padding, b.rows, 0)
	}
	if b.kinds&^numberValues == 0 {
		return c, nil
	}
	for i, code := range c.Codes {
		if code >= 0 {
			c.Numbers[i] = math.NaN() // in a draft, a cell is a number or a word
		}
	}
	d := Draft{Column: c, Size: b.rows, PlainMark: '.', MarkGiven: true}
	err := d.Interpret('.')
	return d.Column, err
}
