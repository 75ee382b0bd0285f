// Package stats has the descriptive statistics of columns: ranges, moments, ranks and least squares.
package stats

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/kernel"
)

// Epsilon is the gap between 1 and the next float64.
const Epsilon = 0x1p-52

// Range returns the least and greatest of values, or an error unless
// there are some, and they and their differences are finite.
func Range(values []float64) (lo, hi float64, err error) {
	if len(values) == 0 {
		return 0, 0, errors.New("backprop: there are no values; pass at least one")
	}
	lo, hi = math.MaxFloat64, -math.MaxFloat64
	for i, v := range values {
		if v >= lo && v <= hi {
			continue
		}
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return 0, 0, fmt.Errorf("backprop: value %d (counting from 0) is %v; replace it or drop it", i, v)
		}
		lo, hi = min(lo, v), max(hi, v)
	}
	if math.IsInf(hi-lo, 0) {
		return 0, 0, fmt.Errorf("backprop: the range from %v to %v is too wide for float64; "+
			"change the data's units", lo, hi)
	}
	return lo, hi, nil
}

// EqualButForRounding reports whether lo ≤ hi differ no more than 0.3 and
// 0.1 + 0.2 may. Dividing by such a spread would turn rounding into signal.
func EqualButForRounding(lo, hi float64) bool {
	return hi-lo <= 4*max(Epsilon*max(-lo, hi), math.SmallestNonzeroFloat64)
}

// UnitFactor returns a power of two that brings size near 1. Multiplying by it
// is exact, and keeps sums of squares from overflowing or vanishing.
func UnitFactor(size float64) float64 {
	_, exp := math.Frexp(size)
	return math.Ldexp(1, -max(-1000, min(exp, 1000)))
}

// MeanAndDeviation returns the mean and population standard deviation of
// values, whose finiteRange is [lo, hi]. For a constant they are exact.
func MeanAndDeviation(values []float64, lo, hi float64) (mean, deviation float64) {
	n, unit := float64(len(values)), UnitFactor(hi-lo)
	var sum, squares float64
	for _, v := range values {
		sum += (v - lo) * unit
	}
	shift := sum / n
	for _, v := range values {
		d := (v-lo)*unit - shift
		squares += d * d
	}
	return lo + shift/unit, math.Sqrt(squares/n) / unit
}

// InvertibleScale reports whether (v − center) / scale is a map that can be undone.
func InvertibleScale(center, scale float64) bool {
	return check.IsFinite(center) && check.IsFinite(scale) && scale != 0
}

// Present returns the numbers that are not missing, to be read only.
func Present(numbers []float64) []float64 {
	if !slices.ContainsFunc(numbers, math.IsNaN) {
		return numbers
	}
	return slices.DeleteFunc(slices.Clone(numbers), math.IsNaN)
}

// ZScore returns the mean and the population standard deviation of values. For
// values that are constant but for rounding, the scale is 1.
func ZScore(values []float64) (center, scale float64, err error) {
	lo, hi, err := Range(values)
	if err != nil {
		return 0, 0, err
	}
	if EqualButForRounding(lo, hi) {
		return lo, 1, nil
	}
	center, scale = MeanAndDeviation(values, lo, hi)
	return center, scale, nil
}

// Sum adds up the values. Unlike floats.Sum, it gives the same bits wherever they lie in memory.
func Sum(values []float64) float64 {
	var a, b, c, d float64
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d = a+values[0], b+values[1], c+values[2], d+values[3]
	}
	for _, v := range values {
		a += v
	}
	return (a + b) + (c + d)
}

// Mean is stat.Mean, with the same bits wherever the values lie in memory. Nil weights are equal.
func Mean(values, weights []float64) float64 {
	if weights == nil {
		return Sum(values) / float64(len(values))
	}
	return kernel.Dot(values, weights) / Sum(weights)
}
