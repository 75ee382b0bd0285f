package stats

import (
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/rowset"
)

// QuartilesInPlace returns the linearly interpolated quartiles of values,
// which it reorders. They must have a finiteRange.
func QuartilesInPlace(values []float64) (q1, median, q3 float64) {
	last := len(values) - 1
	// quartile looks only in values[from:to], which must hold those ranks.
	quartile := func(q, from, to int) float64 {
		rank, part := last*q/4, float64(last*q%4)/4
		SelectRank(values[from:to], rank-from)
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

// SelectRank reorders values so that values[k] is what sorting would put there,
// with nothing greater before it and nothing less after it (Hoare's quickselect).
func SelectRank(values []float64, k int) {
	for rounds := PivotRounds(values); rounds > 0 && len(values) > fewToPartition; rounds-- {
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

// SortFinite sorts finite values by quicksort, to a depth of pivotRounds. In
// BenchmarkScores it beats slices.Sort, which branches on every comparison.
func SortFinite(values []float64, rounds int) {
	for ; rounds > 0 && len(values) > fewToPartition; rounds-- {
		from, to := partitionAtPivot(values)
		SortFinite(values[:from], rounds-1)
		values = values[to:]
	}
	slices.Sort(values)
}

// fewToPartition is the length up to which slices.Sort is an insertion sort.
const fewToPartition = 12

// PivotRounds bounds partitioning, so that an unlucky order is not quadratic.
func PivotRounds(values []float64) int { return 2 * bits.Len(uint(len(values))) }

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

// UnweightedRanks returns ascending values that, counting equally, are spread as
// the weighted ones are. There are as many as those are worth: (Σw)² / Σw², after Kish.
func UnweightedRanks(values, weights []float64) []float64 {
	order, total := rowset.All(len(values)), Sum(weights)
	floats.Argsort(values, order)
	ranks := make([]float64, int(math.Round(total*total/floats.Dot(weights, weights))))
	at, sum := 0, weights[order[0]]
	for i := range ranks {
		reach := total * float64(i+1) / float64(len(ranks)) * (1 - 1e-9)
		for sum < reach && at+1 < len(values) {
			at++
			sum += weights[order[at]]
		}
		ranks[i] = values[at]
	}
	return ranks
}

// ThinRanks returns at most so many of the sorted values, evenly spaced. It
// rounds ranks up, so that no interval from them is narrower than from all.
func ThinRanks(sorted []float64, most int) []float64 {
	if len(sorted) <= most {
		return sorted
	}
	kept := make([]float64, most)
	for i := range kept {
		kept[i] = sorted[(int64(i+1)*int64(len(sorted)+1)-1)/int64(most+1)]
	}
	return kept
}
