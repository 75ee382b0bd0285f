// Package formula describes what a model computes for one row, as a graph of
// operations on vectors. A model is described once, and packages onnx and
// gosource each write the description down.
package formula

import (
	"fmt"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
)

// A Model is a formula with the names of its answers.
type Model struct {
	Output  *Value
	Columns []*Column // the inputs of a table model, in order; nil if it starts from Input
	Targets []string  // a regressor's
	Classes []string  // a classifier's, whose Output is their probabilities

	MissingTexts []string // the ways to say that a text column has no value
}

// A Column is one input of a table model.
type Column struct {
	Name string
	Text bool // otherwise a number, NaN if missing
}

// A Value is a vector that an operation makes from other values.
type Value struct {
	Op    Op
	Args  []*Value
	Width int
	Name  string // an identifier, if the value is a milestone that readers would look for
}

// An Op is one of the operations below.
type Op any

// Input is the row that a network is given.
type Input struct{}

// Numbers is the values of numeric columns, side by side.
type Numbers struct{ Columns []*Column }

// Category is zeros, but for a 1 at the index that a column's value has. An index of -1 sets none.
type Category struct {
	Column          *Column
	Texts           map[string]int  // for a text column
	Numbers         map[float64]int // for a numeric one
	Missing, Unseen int             // for NaN or one of the model's MissingTexts, and for any other value
}

// Fill replaces each element that is NaN by its own one of Values.
type Fill struct{ Values []float64 }

// Dense is x·Weights + Biases.
type Dense struct {
	Weights []float64 // inputs × units, row-major
	Biases  []float64 // nil: none
}

// Arithmetic combines each element with an operand of its own.
type Arithmetic struct {
	Operator Operator
	Operands []float64
}

// An Operator is named as in ONNX.
type Operator string

// The operators of [Arithmetic].
const (
	Add Operator = "Add"
	Sub Operator = "Sub"
	Mul Operator = "Mul"
	Div Operator = "Div"
)

// Apply combines each row of values, in place, with operands.
func (o Operator) Apply(values, operands []float64) {
	combine := map[Operator]func(dst, s []float64){Add: floats.Add, Sub: floats.Sub, Mul: floats.Mul, Div: floats.Div}[o]
	for row := range slices.Chunk(values, len(operands)) {
		combine(row, operands)
	}
}

// BatchNorm is (x − Means)/√(Variances + Epsilon)·Scales + Shifts.
type BatchNorm struct {
	Scales, Shifts, Means, Variances []float64
	Epsilon                          float64
}

// Call applies a function, with its parameter if it takes one.
type Call struct {
	Function  *Function
	Parameter float64
}

// Join is its arguments end to end.
type Join struct{}

// Mean is the sum of its arguments, each times its share.
type Mean struct{ Shares []float64 }

// NewInput returns a network's row of inputs.
func NewInput(width int) *Value { return &Value{Op: Input{}, Width: width, Name: "x"} }

// NewNumbers returns the values of numeric columns.
func NewNumbers(columns ...*Column) *Value {
	return &Value{Op: Numbers{columns}, Width: len(columns)}
}

// Then returns the result of an operation that takes v alone.
func (v *Value) Then(op Op) *Value {
	width := v.Width
	if dense, ok := op.(Dense); ok {
		width = len(dense.Weights) / v.Width
	}
	return &Value{Op: op, Args: []*Value{v}, Width: width}
}

// Combine returns v combined with one operand for each element.
func (v *Value) Combine(operator Operator, operands []float64) *Value {
	return v.Then(Arithmetic{operator, operands})
}

// Apply returns f of v, where parameter is 0 unless f takes one.
func (v *Value) Apply(f *Function, parameter float64) *Value { return v.Then(Call{f, parameter}) }

// Named gives v a name, unless it has one.
func (v *Value) Named(format string, args ...any) *Value {
	if v.Name == "" {
		v.Name = fmt.Sprintf(format, args...)
	}
	return v
}

// NewJoin returns parts end to end.
func NewJoin(parts ...*Value) *Value {
	if len(parts) == 1 {
		return parts[0]
	}
	joined := &Value{Op: Join{}, Args: parts}
	for _, part := range parts {
		joined.Width += part.Width
	}
	return joined
}

// NewMean returns the mean of parts, whose shares sum to 1.
func NewMean(parts []*Value, shares []float64) *Value {
	if len(parts) == 1 {
		return parts[0]
	}
	return &Value{Op: Mean{shares}, Args: parts, Width: parts[0].Width}
}

// Steps lists the values that v depends on, each once and after its arguments, and then v.
func (v *Value) Steps() []*Value {
	var steps []*Value
	seen := map[*Value]bool{}
	var visit func(*Value)
	visit = func(v *Value) {
		if seen[v] {
			return
		}
		seen[v] = true
		for _, arg := range v.Args {
			visit(arg)
		}
		steps = append(steps, v)
	}
	visit(v)
	return steps
}

// Names hands out names that differ from each other.
type Names map[string]int

// Take returns name or, if that is taken, name with a number after it.
func (taken Names) Take(name string) string {
	free := name
	for taken[free] > 0 {
		taken[name]++
		free = name + "_" + strconv.Itoa(taken[name])
	}
	taken[free] = 1
	return free
}
