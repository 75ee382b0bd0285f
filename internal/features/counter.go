package features

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/backprop/backprop/internal/rowset"
)

// This file finds the columns that just count the rows. In a sorted table such
// a column gives the answer away, and on new rows it means nothing.

// leaveOutCounters leaves out the row counters, unless that would leave no input.
func (d *Draft) leaveOutCounters() {
	for _, s := range d.used() {
		n, ok := s.input.(*Number)
		if ok && !s.Named && len(d.used()) > 1 && !n.HadMissing && s.countsRows(d.y) {
			s.leftOut = rowNumbers
		}
	}
}

func (s *surveyed) countsRows(y Targets) bool {
	facts := s.input.About()
	if !distinctWholeNumbers(s.sample) || !distinctWholeNumbers(s.values.Floats()) {
		return false
	}
	if s.Unnamed || identifierName.MatchString(facts.Name) {
		return true
	}
	const fewestRows = 16
	rows := s.values.Len()
	// Some of the rows may have been set aside for testing.
	dense := facts.Max-facts.Min < 2.5*float64(rows)
	fromTheStart := facts.Min >= 0 && facts.Min <= 8
	if counterName.MatchString(facts.Name) { // NO may be a gas
		return facts.Max-facts.Min < 10*float64(rows) || slices.IsSorted(s.values.Floats())
	}
	if rows < fewestRows || holdsYears(facts) || !dense || stepName.MatchString(facts.Name) {
		return false
	}
	if !fromTheStart && !slices.IsSorted(s.values.Floats()) {
		return false
	}
	return y.Classes || !s.leadsTarget(y)
}

func holdsYears(facts *Facts) bool { return facts.Min >= 1700 && facts.Max <= 2200 }

func distinctWholeNumbers(numbers []float64) bool {
	if !wholeNumbers(numbers) {
		return false
	}
	sorted := slices.Clone(numbers)
	slices.Sort(sorted)
	return len(slices.Compact(sorted)) == len(numbers)
}

// leadsTarget reports whether some target follows the column, other than by the table being sorted by it.
func (s *surveyed) leadsTarget(y Targets) bool {
	rows := rowset.Sample(y.Len(), sampleSize)
	slices.SortFunc(rows, func(a, b int) int { return cmp.Compare(s.values.At(a), s.values.At(b)) })
	_, targets := y.Dims()
	for k := range targets {
		var counts, target []float64
		for _, row := range rows {
			if v := y.At(row, k); !math.IsNaN(v) {
				counts = append(counts, s.values.At(row))
				target = append(target, v)
			}
		}
		if len(target) > 3 && follows(target, counts) && !merelySorted(target, counts) {
			return true
		}
	}
	return false
}

// follows reports whether y has a trend in x, or is alike in neighbouring rows, beyond chance.
func follows(y, x []float64) bool {
	const deviations = 3.5
	n := float64(len(y))
	trend := stat.Correlation(x, y, nil)
	neighbours := stat.Correlation(y[1:], y[:len(y)-1], nil)
	return trend*trend*(n-2) > deviations*deviations*(1-trend*trend) || neighbours*math.Sqrt(n) > deviations
}

// merelySorted reports whether y only ever rises, or only falls, by steps as
// irregular as those between sorted random numbers. A smooth curve has like steps.
func merelySorted(y, x []float64) bool {
	steps := make([]float64, len(y)-1)
	for i := range steps {
		steps[i] = (y[i+1] - y[i]) / (x[i+1] - x[i])
	}
	if slices.Min(steps) < 0 && slices.Max(steps) > 0 {
		return false
	}
	irregular := 0
	for i, step := range steps[1:] {
		a, b := math.Abs(step), math.Abs(steps[i])
		if max(a, b) >= 2*min(a, b) { // as two thirds of random steps are, and all ties
			irregular++
		}
	}
	return 2*irregular > len(steps)
}
