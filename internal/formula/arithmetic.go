package formula

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Then returns the result of a Dense, or of an operation that keeps the width of v.
func (v *Value) Then(op Op) *Value {
	if dense, ok := op.(Dense); ok {
		return v.derive(op, len(dense.Weights)/v.Width)
	}
	return v.derive(op, v.Width)
}

func (v *Value) derive(op Op, width int) *Value {
	return &Value{Op: op, Args: []*Value{v}, Width: width}
}

// Precise is its argument. All that follows from it, up to a Mean, is computed in float64.
type Precise struct{}

// Precise keeps what is computed from v in float64, for large weights that nearly cancel.
func (v *Value) Precise() *Value { return v.Then(Precise{}) }

// Fill replaces each element that is NaN by its own one of Values.
type Fill struct{ Values []float64 }

// Dense is x·Weights + Biases.
type Dense struct {
	Weights []float64 // inputs × units, row-major
	Biases  []float64 // nil: none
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

// Apply returns f of v, where parameter is 0 unless f takes one.
func (v *Value) Apply(f *Function, parameter float64) *Value {
	return v.Then(Call{Function: f, Parameter: parameter})
}

// An Operator combines two numbers. It is named as in ONNX.
type Operator string

// The operators. A comparison gives 1 or 0, and 0 with NaN. The others pass NaN on.
const (
	Add     Operator = "Add"
	Sub     Operator = "Sub"
	Mul     Operator = "Mul"
	Div     Operator = "Div"
	Min     Operator = "Min"
	Max     Operator = "Max"
	Less    Operator = "Less"
	Greater Operator = "Greater"
	Equal   Operator = "Equal"
)

// Apply combines each row of values, in place, with operands. It knows Add, Sub, Mul and Div.
func (o Operator) Apply(values, operands []float64) {
	combine := map[Operator]func(dst, s []float64){
		Add: floats.Add, Sub: floats.Sub, Mul: floats.Mul, Div: floats.Div,
	}[o]
	for row := range slices.Chunk(values, len(operands)) {
		combine(row, operands)
	}
}

// Arithmetic combines each element with a constant.
type Arithmetic struct {
	Operator Operator
	Operands []float64 // one for each element, or one for all
}

// Operand returns the constant for element i.
func (a Arithmetic) Operand(i int) float64 { return a.Operands[i%len(a.Operands)] }

// Combine returns v combined with operands. A width of 1, on either side, is repeated.
func (v *Value) Combine(operator Operator, operands []float64) *Value {
	return v.widenFor(len(operands)).Then(Arithmetic{Operator: operator, Operands: operands})
}

// By returns each element of v combined with operand.
func (v *Value) By(operator Operator, operand float64) *Value {
	return v.Combine(operator, []float64{operand})
}

// Binary combines each element of its first argument with that of its second, or with its only one.
type Binary struct{ Operator Operator }

// With returns v combined with other. A width of 1, on either side, is repeated.
func (v *Value) With(operator Operator, other *Value) *Value {
	v = v.widenFor(other.Width)
	return &Value{Op: Binary{Operator: operator}, Args: []*Value{v, other}, Width: v.Width}
}

// widenFor readies v to be combined with so many operands.
func (v *Value) widenFor(operands int) *Value {
	switch {
	case operands == v.Width || operands == 1:
		return v
	case v.Width == 1 && operands > 1:
		return v.Pick(make([]int, operands)...)
	}
	panic(fmt.Sprintf("formula: %d operands for %d elements", operands, v.Width))
}

// SumBlocks is the sum of the blocks, each as wide as the result, that make up its argument.
type SumBlocks struct{}

// SumBlocks cuts v into blocks of the width, and returns their sum.
func (v *Value) SumBlocks(width int) *Value {
	if v.Width == width {
		return v
	}
	return v.derive(SumBlocks{}, width)
}

// Sum returns the sum of the elements of v.
func (v *Value) Sum() *Value { return v.SumBlocks(1) }

// Minimum is the least element of its argument, which holds no NaN.
type Minimum struct{}

// Minimum returns the least element of v.
func (v *Value) Minimum() *Value { return v.derive(Minimum{}, 1) }

// Mean is the sum of its arguments, each times its share.
type Mean struct{ Shares []float64 }

// NewMean returns the mean of parts, whose shares sum to 1.
func NewMean(parts []*Value, shares []float64) *Value {
	if len(parts) == 1 {
		return parts[0]
	}
	return &Value{Op: Mean{Shares: shares}, Args: parts, Width: parts[0].Width}
}

// SquaredDistances is the sum of the squared differences from its argument to each centre.
type SquaredDistances struct {
	Centers []float64 // a row for each
}

// SquaredDistances returns the squared distance from v to each row of centers.
func (v *Value) SquaredDistances(centers []float64) *Value {
	return v.derive(SquaredDistances{Centers: centers}, len(centers)/v.Width)
}
