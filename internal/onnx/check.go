package onnx

import (
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/backprop/backprop/internal/formula"
)

// refuse keeps the first reason why a file would not compute what the model does.
func (w *writer) refuse(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf(format, args...)
	}
}

func (w *writer) beyondFloat32(v float64) {
	w.refuse("it holds the number %v, which is beyond float32; use WriteONNX", v)
}

func (w *writer) checkRange(v float64) {
	if w.element == float32Type && math.Abs(v) > math.MaxFloat32 && !math.IsInf(v, 0) {
		w.beyondFloat32(v)
	}
}

// checkKeys refuses rising keys of which float32 would take one for its neighbours.
func (w *writer) checkKeys(keys []float64) {
	for i, key := range keys {
		merged := i > 0 && float32(key) == float32(keys[i-1])
		if w.element == float32Type && (merged || math.Abs(key) > 1<<24) {
			w.beyondFloat32(key)
		}
	}
}

// checkArithmetic checks the operands that are combined with x.
func (w *writer) checkArithmetic(a formula.Arithmetic, x *formula.Value) {
	const leastNormal = 0x1p-126
	before, _ := x.Op.(formula.Arithmetic)
	for j := range x.Width {
		operand := a.Operand(j)
		if w.element == float32Type && a.Operator == formula.Div && math.Abs(operand) < leastNormal {
			w.beyondFloat32(operand)
		}
		switch {
		case before.Operator == formula.Sub && a.Operator == formula.Div: // an input is scaled
			w.checkDigits(before.Operand(j), operand)
		case before.Operator == formula.Mul && a.Operator == formula.Add: // a target is restored
			w.checkDigits(operand, before.Operand(j))
		}
	}
}

// checkDigits refuses values, such as Unix times, that float32 would round by over a thousandth
// of their spread.
func (w *writer) checkDigits(center, spread float64) {
	if w.element == float32Type && math.Abs(center)*0x1p-24 > 1e-3*math.Abs(spread) {
		w.refuse("it works with values of %.9g ± %.3g, for which float32 has too few digits; "+
			"use WriteONNX, or subtract a constant and fit again", center, math.Abs(spread))
	}
}

func (w *writer) checkTexts(texts ...string) {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			w.refuse("the text %.60q is not UTF-8, which the format demands; convert the data and fit again", text)
		}
	}
}
