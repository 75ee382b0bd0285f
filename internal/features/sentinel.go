package features

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// This file finds the values that stand for "no reading", such as -999.

// usualSentinels count as missing even if training never met them, where they are far from all its values.
var usualSentinels = []float64{-200, -999, -9999, -99999, 999, 9999, 99999}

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
		case v >= 999:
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
		if gap := max(lo-v, v-hi); gap > straightReach*(hi-lo) || v < 0 && lo >= 0 && gap > 3*(hi-lo) {
			sentinels = append(sentinels, v)
		}
	}
	return sentinels
}

// FalseTargets returns the values of a target that cannot be measurements: sentinels, and lone values that
// lie very far from others which have no long tail. It returns those apart that may yet be real: a sentinel
// that is near the other values, as a fixed loss would be, and a far value that comes again.
func FalseTargets(values Values) (sure, doubtful []float64) {
	sentinels := findSentinels(values)
	lo, hi := rangeOf(values, func(v float64) bool { return slices.Contains(sentinels, v) })
	for _, v := range sentinels {
		if lo-v > hi-lo || v-hi > 3*(hi-lo) {
			sure = append(sure, v)
		} else {
			doubtful = append(doubtful, v)
		}
	}
	strays := findStrays(values, sentinels)
	for _, v := range slices.Sorted(maps.Keys(strays)) {
		if strays[v] == 1 {
			sure = append(sure, v)
		} else {
			doubtful = append(doubtful, v)
		}
	}
	return sure, doubtful
}

// findStrays counts the few values, other than sentinels, that lie very far from all the rest.
func findStrays(values Values, sentinels []float64) map[float64]int {
	const fewestRows, mostStrays, farApart, longTail = 12, 3, 30, 12
	isSentinel := func(v float64) bool { return slices.Contains(sentinels, v) }
	sample := slices.DeleteFunc(sortedSample(values), isSentinel)
	n := len(sample)
	if n < fewestRows || sample[n/4] == sample[n*3/4] { // where most values are equal, the others are events
		return nil
	}
	reach := longTail * (sample[n*3/4] - sample[n/4])
	lo, hi := rangeOf(values, func(v float64) bool { return math.Abs(v-sample[n/2]) > reach || isSentinel(v) })
	strays := map[float64]int{}
	for i := range values.Len() {
		v := values.At(i)
		if !(v < lo || v > hi) || isSentinel(v) {
			continue
		}
		strays[v]++
		if max(lo-v, v-hi) <= farApart*(hi-lo) || len(strays) > min(mostStrays, n/fewestRows) {
			return nil // the tail is real
		}
	}
	return strays
}

// sentinelDates are what databases and spreadsheets hold for "unknown" and "still open".
var sentinelDates = []string{
	"0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "2999-12-31", "9999-12-31",
}

// findSentinelDates returns, in seconds, those of them that lie far from a column's other dates.
func findSentinelDates(values Values) (sentinels []float64) {
	var all []float64
	for _, text := range sentinelDates {
		date, _ := time.Parse(time.DateOnly, text) // they are dates
		all = append(all, float64(date.Unix()))
	}
	lo, hi := rangeOf(values, func(v float64) bool { return slices.Contains(all, v) })
	for i := range values.Len() {
		v := values.At(i)
		if lo <= hi && max(lo-v, v-hi) > hi-lo+secondsPerYear && !slices.Contains(sentinels, v) {
			sentinels = append(sentinels, v)
		}
	}
	return sentinels
}

// WithoutValues returns numbers, or a copy in which some values are missing.
func WithoutValues(numbers, values []float64) []float64 {
	first := slices.IndexFunc(numbers, func(v float64) bool { return slices.Contains(values, v) })
	if first < 0 {
		return numbers
	}
	numbers = slices.Clone(numbers)
	for i := first; i < len(numbers); i++ {
		numbers[i] = withoutValues(numbers[i], values)
	}
	return numbers
}

func withoutValues(v float64, values []float64) float64 {
	if slices.Contains(values, v) {
		return math.NaN()
	}
	return v
}
