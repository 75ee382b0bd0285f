package onnx

import (
	"cmp"
	"fmt"

	"github.com/backprop/backprop/internal/formula"
)

// operation writes the nodes that compute v from the named arguments, and returns the last one's name.
func (w *writer) operation(v *formula.Value, args []string) string {
	switch op := v.Op.(type) {
	case formula.Input:
		return w.firstInput
	case formula.Numbers:
		for _, c := range op.Columns {
			args = append(args, c.Name)
		}
		return w.join(args)
	case formula.Time:
		return op.Column.Name
	case formula.Category:
		return w.textCode(op)
	case formula.Level:
		return w.level()
	case formula.Constant:
		return w.floats("values", op.Values, 1, v.Width)
	case formula.Precise:
		return args[0]
	case formula.Fill:
		return w.apply("Where", w.apply("IsNaN", args[0]), w.vector("fill", op.Values), args[0])
	case formula.Dense:
		// Not MatMul, into which ONNX Runtime merges neighbouring factors as float32.
		args = append(args, w.floats("weights", op.Weights, v.Args[0].Width, v.Width))
		if op.Biases != nil {
			args = append(args, w.vector("biases", op.Biases))
		}
		return w.apply("Gemm", args...)
	case formula.Arithmetic:
		return w.combine(op.Operator, args[0], w.vector("operands", op.Operands))
	case formula.Binary:
		return w.combine(op.Operator, args[0], args[1])
	case formula.BatchNorm:
		return w.batchNorm(op, args[0])
	case formula.Call:
		form := op.Function.Float64
		if w.element == float32Type {
			form = cmp.Or(op.Function.Float32, form)
		}
		return w.term(parseTerm(form), args[0], op.Parameter)
	case formula.SumBlocks:
		return w.sumOver(w.reshape(args[0], -1, v.Args[0].Width/v.Width, v.Width), 1)
	case formula.Minimum:
		return w.node("ReduceMin", args, alongRows())
	case formula.Mean:
		for i, share := range op.Shares {
			args[i] = w.apply("Mul", args[i], w.scalar(share))
		}
		return w.apply("Sum", args...)
	case formula.SquaredDistances:
		return w.squaredDistances(op.Centers, args[0], v.Args[0].Width)
	case formula.Join:
		return w.join(args)
	case formula.Pick:
		return w.pick(args[0], op.Indices...)
	case formula.Code:
		return w.numberCode(op, args[0])
	case formula.OneHot:
		return w.oneHot(op, args[0])
	case formula.Rows:
		return w.reshape(w.rows(op, args[0]), -1, v.Width)
	case formula.Interpolate:
		return w.reshape(w.interpolate(op, args[0]), -1, v.Width)
	}
	panic(fmt.Sprintf("onnx: no case for %T", v.Op))
}

func alongRows() message { return attribute("axes", intsKind).withInt(attributeInts, 1) }

func (w *writer) combine(operator formula.Operator, x, y string) string {
	result := w.apply(string(operator), x, y)
	if operator == formula.Less || operator == formula.Greater || operator == formula.Equal {
		return w.cast(result, w.element)
	}
	return result
}

func (w *writer) sumOver(x string, axis int) string {
	return w.node("ReduceSum", []string{x, w.ints(axis)}, intAttribute("keepdims", 0))
}

func (w *writer) batchNorm(b formula.BatchNorm, x string) string {
	scales, shifts := w.vector("scales", b.Scales), w.vector("shifts", b.Shifts)
	means, variances := w.vector("means", b.Means), w.vector("variances", b.Variances)
	if w.element == float64Type { // but an attribute is always a float32
		variances = w.apply("Add", variances, w.scalar(b.Epsilon))
		b.Epsilon = 0
	}
	args := []string{x, scales, shifts, means, variances}
	return w.node("BatchNormalization", args, floatAttribute("epsilon", b.Epsilon))
}

// squaredDistances adds up one dimension at a time, so that memory grows only as rows × centres.
func (w *writer) squaredDistances(centers []float64, x string, dimensions int) (sum string) {
	coordinates := make([]float64, len(centers)/dimensions)
	for j := range dimensions {
		for i := range coordinates {
			coordinates[i] = centers[i*dimensions+j]
		}
		difference := w.apply("Sub", w.pick(x, j), w.vector("centers", coordinates))
		square := w.apply("Mul", difference, difference)
		if j == 0 {
			sum = square
		} else {
			sum = w.apply("Add", sum, square)
		}
	}
	return sum
}

// term writes a function's form for the input x and the parameter p.
func (w *writer) term(t term, x string, p float64) string {
	switch t.name {
	case "":
		return w.scalar(t.number)
	case "x":
		return x
	case "p":
		return w.scalar(p)
	case "ReduceMean":
		return w.node(t.name, []string{w.term(t.args[0], x, p)}, alongRows())
	}
	if _, ok := usualAlphas[t.name]; ok {
		return w.node(t.name, []string{x}, floatAttribute("alpha", p))
	}
	var args []string
	for _, arg := range t.args {
		args = append(args, w.term(arg, x, p))
	}
	return w.node(t.name, args)
}
