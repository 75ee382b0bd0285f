// Package explain asks questions of a model that it knows only by its answers.
//
// Rows have one number for each input. A category is its level's number, and a
// missing value is NaN.
package explain

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A Model returns a row of outputs for each row of x. It must be safe for concurrent use.
type Model func(x *mat.Dense) (*mat.Dense, error)

// Mean returns the mean of the rows of m.
func Mean(m *mat.Dense) []float64 {
	rows, cols := m.Dims()
	mean := make([]float64, cols)
	for i := range rows {
		floats.AddScaled(mean, 1/float64(rows), m.RawRowView(i))
	}
	return mean
}
