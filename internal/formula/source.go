package formula

import "maps"

// An Op is one of this package's operations. Those in this file take no arguments.
type Op any

// Input is the row that a network is given.
type Input struct{}

// NewInput returns a network's row of inputs.
func NewInput(width int) *Value { return &Value{Op: Input{}, Width: width, Name: "x"} }

// Numbers is the values of numeric columns, side by side.
type Numbers struct{ Columns []*Column }

// NewNumbers returns the values of numeric columns.
func NewNumbers(columns ...*Column) *Value {
	return &Value{Op: Numbers{Columns: columns}, Width: len(columns)}
}

// Time is the seconds since 1970 that a time's wall clock shows, or NaN if it is missing.
type Time struct{ Column *Column }

// NewTime returns the seconds of a column of times. What is computed from them stays in
// float64 in every export, until an operation with weights or a table takes it.
func NewTime(c *Column) *Value { return &Value{Op: Time{Column: c}, Width: 1} }

// Category is the code that a column's value has.
type Category struct {
	Column  *Column
	Texts   map[string]int  // for a text column
	Numbers map[float64]int // for a numeric one
	Missing int             // for NaN, or one of the model's MissingTexts
	Unseen  int             // for any other value
}

// WithMissing returns a copy of Texts that also has the codes of the model's MissingTexts.
func (c Category) WithMissing(missingTexts []string) map[string]int {
	codes := map[string]int{}
	for _, text := range missingTexts {
		codes[text] = c.Missing
	}
	maps.Copy(codes, c.Texts)
	return codes
}

// NewCode returns the code of a category, as a number.
func NewCode(c Category) *Value {
	if !c.Column.Text {
		return NewNumbers(c.Column).Code(c.Numbers, c.Missing, c.Unseen)
	}
	return &Value{Op: c, Width: 1}
}

// Level is the share of targets that the caller wants the intervals to cover.
type Level struct{}

// DefaultLevel is the Level of a caller who gives none.
const DefaultLevel = 0.9

// NewLevel returns the level of the intervals.
func NewLevel() *Value { return &Value{Op: Level{}, Width: 1} }

// Constant is the same numbers for every row.
type Constant struct{ Values []float64 }

// NewConstant returns a vector of the values.
func NewConstant(values ...float64) *Value {
	return &Value{Op: Constant{Values: values}, Width: len(values)}
}
