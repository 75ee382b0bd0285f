// Package prune chooses the hidden unit to remove from a network.
package prune

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// MergeWeakestUnit finds the hidden unit that the next layer needs least, and
// changes that layer's weights (a row for each unit) and biases, if it has any,
// so that the other units stand in for it. It overwrites outputs, which has a
// column for each unit.
//
// Let P be the inverse of the outputs' covariance. By least squares the others
// imitate unit u with the coefficients −P[u][k]/P[u][u], and leave a variance of
// 1/P[u][u]. Times the square of u's weights, that is what the next layer loses.
func MergeWeakestUnit(outputs, weights *mat.Dense, biases []float64) (weakest int, err error) {
	rows, units := outputs.Dims()
	means := make([]float64, units)
	if len(biases) > 0 {
		for i := range rows {
			floats.AddScaled(means, 1/float64(rows), outputs.RawRowView(i))
		}
		for i := range rows {
			floats.Sub(outputs.RawRowView(i), means)
		}
	}
	p := mat.NewSymDense(units, nil)
	p.SymOuterK(1/float64(rows), outputs.T())
	ridge := max(1e-8*p.Trace(), 1e-30) // without it, dead or twin units would leave no inverse
	for u := range units {
		p.SetSym(u, u, p.At(u, u)+ridge)
	}
	var factor mat.Cholesky
	if math.IsInf(ridge, 0) || !factor.Factorize(p) || factor.InverseTo(p) != nil {
		return 0, errors.New("backprop: the hidden units' outputs are too large to prune by; scale the inputs")
	}

	losses := make([]float64, units)
	for u := range losses {
		losses[u] = floats.Dot(weights.RawRowView(u), weights.RawRowView(u)) / p.At(u, u)
	}
	weakest = floats.MinIdx(losses)
	removed := slices.Clone(weights.RawRowView(weakest))
	for k := range units {
		share := p.At(weakest, k) / p.At(weakest, weakest)
		floats.AddScaled(weights.RawRowView(k), -share, removed)
		floats.AddScaled(biases, share*means[k], removed[:len(biases)])
	}
	return weakest, nil
}
