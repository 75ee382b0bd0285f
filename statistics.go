package backprop

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"
)

// float64Epsilon is the gap between 1 and the next float64.
const float64Epsilon = 0x1p-52

// columnReader returns a function that gives the listed columns of m, one per
// call. Each is a copy, good until the next call. It gathers several at a time,
// because a pass for each would fetch a large matrix from memory over and over.
func columnReader(m *mat.Dense, columns []int) (next func() []float64) {
	const perPass = 8 // a cache line
	raw := m.RawMatrix()
	buffer := make([]float64, raw.Rows*min(perPass, len(columns)))
	var ready []float64
	return func() []float64 {
		if len(ready) == 0 {
			pass := columns[:min(perPass, len(columns))]
			columns, ready = columns[len(pass):], buffer[:len(pass)*raw.Rows]
			gatherColumns(ready, raw, pass)
		}
		column := ready[:raw.Rows:raw.Rows]
		ready = ready[raw.Rows:]
		return column
	}
}

// gatherColumns copies the listed columns of m into dst, one after another.
func gatherColumns(dst []float64, m blas64.General, columns []int) {
	const block = 128 // rows that stay in the cache from one column to the next
	for from := 0; from < m.Rows; from += block {
		for c, j := range columns {
			part, at := dst[c*m.Rows:][from:min(from+block, m.Rows)], from*m.Stride+j
			for i := range part {
				part[i] = m.Data[at]
				at += m.Stride
			}
		}
	}
}

// finiteRange returns the least and greatest of values, or an error unless
// there are some, and they and their differences are finite.
func finiteRange(values []float64) (lo, hi float64, err error) {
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
		return 0, 0, fmt.Errorf("backprop: the range from %v to %v is too wide for float64; change the data's units", lo, hi)
	}
	return lo, hi, nil
}

// equalButForRounding reports whether lo ≤ hi differ no more than 0.3 and
// 0.1 + 0.2 may. Dividing by such a spread would turn rounding into signal.
func equalButForRounding(lo, hi float64) bool {
	return hi-lo <= 4*max(float64Epsilon*max(-lo, hi), math.SmallestNonzeroFloat64)
}

// unitFactor returns a power of two that brings size near 1. Multiplying by it
// is exact, and keeps sums of squares from overflowing or vanishing.
func unitFactor(size float64) float64 {
	_, exp := math.Frexp(size)
	return math.Ldexp(1, -max(-1000, min(exp, 1000)))
}

// meanAndDeviation returns the mean and population standard deviation of
// values, whose finiteRange is [lo, hi]. For a constant they are exact.
func meanAndDeviation(values []float64, lo, hi float64) (mean, deviation float64) {
	n, unit := float64(len(values)), unitFactor(hi-lo)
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

// quartilesInPlace returns the linearly interpolated quartiles of values,
// which it reorders. They must have a finiteRange.
func quartilesInPlace(values []float64) (q1, median, q3 float64) {
	last := len(values) - 1
	// quartile looks only in values[from:to], which must hold those ranks.
	quartile := func(q, from, to int) float64 {
		rank, part := last*q/4, float64(last*q%4)/4
		selectRank(values[from:to], rank-from)
		v := values[rank]
		if part > 0 {
			next := values[rank+1]
			for _, u := range values[rank+1:] {
				if u < next {
					next = u
				}
			}
			v += part * (next - v)
		}
		return v
	}
	median = quartile(2, 0, len(values))
	q3 = quartile(3, last/2, len(values))
	q1 = quartile(1, 0, last/2+1)
	return q1, median, q3
}

// selectRank reorders values so that values[k] is what sorting would put there,
// with nothing greater before it and nothing less after it (Hoare's quickselect).
func selectRank(values []float64, k int) {
	for rounds := pivotRounds(values); rounds > 0 && len(values) > fewToPartition; rounds-- {
		switch from, to := partitionAtPivot(values); {
		case k < from:
			values = values[:from]
		case k < to:
			return
		default:
			values, k = values[to:], k-to
		}
	}
	slices.Sort(values)
}

// sortFinite sorts finite values by quicksort, to a depth of pivotRounds. In
// BenchmarkScores it beats slices.Sort, which branches on every comparison.
func sortFinite(values []float64, rounds int) {
	for ; rounds > 0 && len(values) > fewToPartition; rounds-- {
		from, to := partitionAtPivot(values)
		sortFinite(values[:from], rounds-1)
		values = values[to:]
	}
	slices.Sort(values)
}

// fewToPartition is the length up to which slices.Sort is an insertion sort.
const fewToPartition = 12

// pivotRounds bounds partitioning, so that an unlucky order is not quadratic.
func pivotRounds(values []float64) int { return 2 * bits.Len(uint(len(values))) }

// partitionAtPivot reorders values around a middling one: values[:from] are less
// than it, values[from:to] equal it, and none of the rest is less.
func partitionAtPivot(values []float64) (from, to int) {
	n := len(values)
	a, b, c := values[n/4], values[n/2], values[n/4*3]
	pivot := max(min(a, b), min(max(a, b), c))
	from = partitionBelow(values, pivot)
	if from > n/8 {
		return from, from
	}
	// Little progress: set the pivot's repeats aside too.
	return from, from + partitionBelow(values[from:], math.Nextafter(pivot, math.Inf(1)))
}

// partitionBelow moves the values less than pivot to the front and counts them.
// It swaps every time, so that the loop has no branch to mispredict.
func partitionBelow(values []float64, pivot float64) (count int) {
	for i, v := range values {
		values[i], values[count] = values[count], v
		step := 0
		if v < pivot {
			step = 1
		}
		count += step
	}
	return count
}
