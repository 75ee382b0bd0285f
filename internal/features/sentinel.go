package features

import (
	"math"
	"slices"

	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// This file finds the values that stand for "no reading", such as -999.

// usualSentinels count as missing even if training never met them, where they are far from all its values.
var usualSentinels = []float64{-999, -9999, -99999, 9999, 99999}

// spelledLikeSentinel reports whether instruments and surveys write v for "no reading".
func spelledLikeSentinel(v float64) bool {
	size := math.Abs(v)
	if size < 9 {
		return false
	}
	switch size {
	case 99, 99.9, 99.99, 888, 998, 999, 999.9, 999.99, 999.25, 8888, 9998, 9999, 9999.9, 9999.99,
		32767, 32768, 65535, 99999, 999999, 9999999, 99999999, 999999999, 2147483647, 2147483648:
		return true
	}
	return v == -9 || v == -9.9 || v == -9.99 || v == -200 || v == -1000 || size >= 1e20
}

// sampleSize is how many rows are enough to show the shape of a column.
const sampleSize = 5000

// sortedSample returns some of the values that are present, ascending.
func sortedSample(values Values) []float64 {
	sample := values.Pick(rowset.Sample(values.Len(), sampleSize)).Floats()
	sample = slices.DeleteFunc(sample, math.IsNaN)
	stats.SortFinite(sample, stats.PivotRounds(sample))
	return sample
}

// rangeOf returns the least and greatest of the values that are present and not skipped.
func rangeOf(values Values, skip func(float64) bool) (lo, hi float64) {
	lo, hi = math.Inf(1), math.Inf(-1)
	for i := range values.Len() {
		if v := values.At(i); (v < lo || v > hi) && (skip == nil || !skip(v)) {
			lo, hi = min(lo, v), max(hi, v)
		}
	}
	return lo, hi
}

// findSentinels returns the values, ascending, that are spelled like sentinels
// and that an empty stretch parts from all the others.
func findSentinels(values Values) (sentinels []float64) {
	const mostSpellings = 8
	lo, hi := rangeOf(values, spelledLikeSentinel)
	counts := map[float64]int{}
	for i := 0; i < values.Len() && len(counts) <= mostSpellings; i++ {
		if v := values.At(i); v < lo || v > hi {
			counts[v]++
		}
	}
	if !(lo < hi) || len(counts) == 0 || len(counts) > mostSpellings {
		return nil
	}
	others := slices.DeleteFunc(sortedSample(values), spelledLikeSentinel)
	lowTail := hi - lo // how far the lowest twentieth of the values reach
	if len(others) >= 20 {
		lowTail = others[len(others)/20] - lo
	}
	for v, count := range counts {
		gap := max(lo-v, v-hi)
		apart := gap > 3*(hi-lo)
		switch {
		case v > 0 && endInNines(others): // 999 is then a price like the others
			apart = false
		case v >= 9999:
			apart = apart || gap > hi-lo && count >= 3
		case v <= -99 && v < lo:
			onlyNegative, repeated := lo >= 0, count >= 3
			apart = apart || onlyNegative && repeated || gap > 3*lowTail && (onlyNegative || repeated || gap > hi-lo)
		}
		if apart {
			sentinels = append(sentinels, v)
		}
	}
	slices.Sort(sentinels)
	return sentinels
}

func endInNines(values []float64) bool {
	nines := 0
	for _, v := range values {
		if math.Mod(math.Floor(v), 10) == 9 {
			nines++
		}
	}
	return 2*nines > len(values)
}

// unmetSentinels returns the usual sentinels that could be no reading of a column from lo to hi.
func unmetSentinels(lo, hi float64) (sentinels []float64) {
	for _, v := range usualSentinels {
		if gap := max(lo-v, v-hi); gap > 10*(hi-lo) || v < 0 && lo >= 0 && gap > hi-lo {
			sentinels = append(sentinels, v)
		}
	}
	return sentinels
}

// FalseTargets returns the values of a target that cannot be measurements:
// sentinels, and lone values that lie very far from others which have no long tail.
func FalseTargets(values Values) []float64 {
	const fewestRows, mostStrays, farApart, longTail = 12, 3, 30, 12
	found := findSentinels(values)
	isFound := func(v float64) bool { return slices.Contains(found, v) }
	sample := slices.DeleteFunc(sortedSample(values), isFound)
	n := len(sample)
	if n < fewestRows {
		return found
	}
	reach := longTail * (sample[n*3/4] - sample[n/4])
	inTail := func(v float64) bool { return math.Abs(v-sample[n/2]) > reach || isFound(v) }
	lo, hi := rangeOf(values, inTail)
	var strays []float64
	for i := range values.Len() {
		v := values.At(i)
		if !(v < lo || v > hi) || isFound(v) {
			continue
		}
		lone := max(lo-v, v-hi) > farApart*(hi-lo) && !slices.Contains(strays, v)
		if !lone || len(strays) == min(mostStrays, n/fewestRows) {
			return found // the tail is real
		}
		strays = append(strays, v)
	}
	if reach == 0 { // most values are equal, so the others are events
		return found
	}
	return append(found, strays...)
}
