package onnx

import (
	"fmt"
	"math"
	"slices"
	"unicode/utf8"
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
	if w.element == float32Type && math.Abs(v) > math.MaxFloat32 {
		w.beyondFloat32(v)
	}
}

func (w *writer) checkDivisors(divisors []float64) {
	const leastNormal = 0x1p-126
	i := slices.IndexFunc(divisors, func(v float64) bool { return math.Abs(v) < leastNormal })
	if w.element == float32Type && i >= 0 {
		w.beyondFloat32(divisors[i])
	}
}

// checkDigits refuses values, such as Unix times, that float32 would round by over a thousandth of their spread.
func (w *writer) checkDigits(center, spread float64) {
	if w.element == float32Type && math.Abs(center)*0x1p-24 > 1e-3*math.Abs(spread) {
		w.refuse("it works with values of %.9g ± %.3g, for which float32 has too few digits; use WriteONNX, or subtract a constant and fit again", center, math.Abs(spread))
	}
}

func (w *writer) checkTexts(texts ...string) {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			w.refuse("the text %.60q is not UTF-8, which the format demands; convert the data and fit again", text)
		}
	}
}
