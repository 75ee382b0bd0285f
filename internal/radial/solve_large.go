package radial

import (
	"context"
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/rowset"
)

// This file solves a table that is read in blocks, with an equation for each feature.

// blockRows is how many rows are in memory at once.
const blockRows = 256

// solveLarge makes the model of a mixture's one candidate, if it has any, and its held-out predictions.
func (f *fitter) solveLarge(ctx context.Context, candidates []*candidate) (Mixture, error) {
	const mostUnits, nearRows = 400, 2000 // the centers are chosen near so many rows
	if len(candidates) == 0 {
		return Mixture{}, nil
	}
	c := candidates[0]
	near := f.order[:min(len(f.order), nearRows)]
	if c.linear() {
		near = near[:1]
	}
	b := newBasis(c, f.inputs(near), mostUnits, rowset.Rand(f.Seed))
	weights, err := f.solveFolds(ctx, c, b)
	if err != nil {
		return Mixture{}, err
	}
	heldOut, next := f.newHeldOut(), 0
	for k, fold := range f.Folds {
		for rows := range slices.Chunk(fold.Test, blockRows) {
			if err := ctx.Err(); err != nil {
				return Mixture{}, err
			}
			predicted := packed(f.Y.Cols, len(rows))
			(&kernel.Product{C: predicted, A: weights[k], B: b.features(f.inputs(rows))}).Run()
			c.link.backward(predicted)
			kernel.Transpose(heldOut.View(next, 0, len(rows), f.Y.Cols), predicted)
			next += len(rows)
		}
	}
	return Mixture{Models: []*Model{c.model(b, weights[len(f.Folds)])}, HeldOut: heldOut}, nil
}

// rowsByFolds sorts the rows that are used by the set of folds that train on them.
// Bit k stands for fold k, and one more bit is always set.
func (f *fitter) rowsByFolds() map[uint64][]int {
	sets := slices.Repeat([]uint64{1 << len(f.Folds)}, f.Y.Rows)
	for k, fold := range f.Folds {
		for _, row := range fold.Train {
			sets[row] |= 1 << k
		}
	}
	rows := map[uint64][]int{}
	for _, row := range slices.Sorted(slices.Values(f.order)) {
		rows[sets[row]] = append(rows[sets[row]], row)
	}
	return rows
}

// solveFolds returns the most likely weights of the features for each fold, and last for
// all rows. A row is read once, however many folds train on it.
func (f *fitter) solveFolds(ctx context.Context, c *candidate, b *basis) ([]kernel.Matrix, error) {
	// Noise that a group shares does not average out, so it counts once for each of its rows.
	own, shared := leastNoise+c.prior.variance(c.prior.noise), c.prior.variance(c.prior.shared)
	groupSizes := map[int]float64{}
	for i := 0; i < len(f.order) && shared > 0; i++ {
		groupSizes[f.group(f.order[i])]++
	}

	size, targets := b.size(), f.Y.Cols
	sums, part := make([]kernel.Matrix, len(f.Folds)+1), packed(size+targets, size)
	for k := range sums {
		sums[k] = packed(size+targets, size)
	}
	rowsOf := f.rowsByFolds()
	for _, set := range slices.Sorted(maps.Keys(rowsOf)) {
		clear(part.Data)
		for rows := range slices.Chunk(rowsOf[set], blockRows) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			s := f.sample(rows)
			for i, row := range rows {
				s.weights[i] /= own + shared*groupSizes[f.group(row)]
			}
			addEquations(part, b.features(s.x), c.link.forward(s.y), s.weights)
		}
		for k, sum := range sums {
			if set>>k&1 == 1 {
				floats.Add(sum.Data, part.Data)
			}
		}
	}

	weights := make([]kernel.Matrix, len(sums))
	for k, sum := range sums {
		for j := range size {
			sum.Row(j)[j]++ // the prior
		}
		factors, err := factor(sum.View(0, 0, size, size))
		if err != nil {
			return nil, err
		}
		weights[k] = sum.View(size, 0, targets, size)
		factors.Solve(weights[k])
	}
	return weights, nil
}

// addEquations adds to sums the upper triangle of F·P·Fᵀ, and below that Y·P·Fᵀ, for the precisions P.
func addEquations(sums, features, y kernel.Matrix, precisions []float64) {
	const band = 96
	size, rows := features.Rows, features.Cols
	weighted, transposed := kernel.NewMatrix(size, rows), kernel.NewMatrix(rows, size)
	kernel.Multiply(weighted, features, kernel.Repeated(precisions, size))
	kernel.Transpose(transposed, weighted)
	for top := 0; top < size; top += band {
		height := min(band, size-top)
		block := sums.View(top, top, height, size-top)
		product := kernel.Product{
			C: block, D: block,
			A: features.View(top, 0, height, rows), B: transposed.View(0, top, rows, size-top),
		}
		product.Run()
	}
	moments := sums.View(size, 0, y.Rows, size)
	(&kernel.Product{C: moments, D: moments, A: y, B: transposed}).Run()
}
