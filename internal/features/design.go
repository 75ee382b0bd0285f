package features

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// IsDesigned reports whether the rows look like a designed experiment: they are few,
// and their numbers have a few levels each and hardly go together.
func (d *Draft) IsDesigned() bool {
	const mostRuns, mostFactors, mostLevels = 200, 30, 7
	if d.y.Classes || d.y.Len() > mostRuns || len(d.used()) > mostFactors {
		return false
	}
	mostCorrelation := min(0.15, 0.6/math.Sqrt(float64(d.y.Len()))) // less than chance would give
	var factors [][]float64
	for _, s := range d.used() {
		if s.counts != nil {
			continue
		}
		factor := s.values.Floats()
		correlated := func(other []float64) bool {
			return !(math.Abs(stat.Correlation(factor, other, nil)) < mostCorrelation)
		}
		if s.distinctValues() > mostLevels || slices.ContainsFunc(factors, correlated) {
			return false
		}
		factors = append(factors, factor)
	}
	return len(factors) >= 2
}
