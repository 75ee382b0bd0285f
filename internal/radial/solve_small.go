package radial

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/lsq"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/rowset"
)

// This file solves a table that is small enough to have an equation for each row.

// solveSmall makes the chosen models, and their held-out predictions.
func (f *fitter) solveSmall(ctx context.Context, chosen choice) (Result, error) {
	all := f.sample(rowset.All(f.Y.Rows))
	lines, linesErr := f.smallMixture(chosen.lines, all)
	curves, curvesErr := f.smallMixture(chosen.curves, all)
	folds, places := f.finerFolds(all), f.heldOutPlaces()
	foldsErr := parallel.For(len(folds), func(k int) error {
		again := f.chooseAgain(ctx, chosen, folds[k])
		return cmp.Or(
			f.addHeldOut(lines.HeldOut, places, again.lines, all, folds[k]),
			f.addHeldOut(curves.HeldOut, places, again.curves, all, folds[k]),
		)
	})
	return Result{Lines: lines, Curves: curves}, cmp.Or(linesErr, curvesErr, foldsErr)
}

// smallMixture returns the candidates' models, with room for the held-out predictions.
func (f *fitter) smallMixture(candidates []*candidate, all sample) (Mixture, error) {
	const spareUnits = 20 // make up for the centers not being on the rows
	mixture := Mixture{HeldOut: f.newHeldOut()}
	for _, c := range candidates {
		b := newBasis(c, all.x, all.rows()+spareUnits, rowset.Rand(f.Seed))
		features, covariance := b.features(all.x), packed(all.rows(), all.rows())
		(&kernel.Product{C: covariance, A: features, TransA: true, B: features}).Run()
		all.addNoise(covariance, c.prior)
		factors, err := factor(covariance)
		if err != nil {
			return mixture, err
		}
		alpha, weights := c.link.forward(all.y), packed(all.y.Rows, features.Rows)
		factors.Solve(alpha)
		(&kernel.Product{C: weights, A: alpha, B: features, TransB: true}).Run()
		mixture.Models = append(mixture.Models, c.model(b, weights))
	}
	return mixture, nil
}

// finerFolds gives each held-out group a fold of its own if the rows are very few.
// Without a fifth of them, a designed experiment no longer shows its shape.
func (f *fitter) finerFolds(all sample) (folds []Fold) {
	const mostRows, mostWork = 40, 4 * repeatWork
	if f.Ordered || all.rows() > mostRows || float64(len(all.groups))*f.stepWork(all.rows()) > mostWork {
		return f.Folds
	}
	places := f.heldOutPlaces()
	for _, group := range all.groups {
		if _, heldOut := places[group[0]]; heldOut {
			inGroup := func(row int) bool { return slices.Contains(group, row) }
			folds = append(folds, Fold{Train: slices.DeleteFunc(rowset.All(all.rows()), inGroup), Test: group})
		}
	}
	return folds
}

// heldOutPlaces returns where each of the folds' Test rows is among the held-out predictions.
func (f *fitter) heldOutPlaces() map[int]int {
	places := map[int]int{}
	for _, fold := range f.Folds {
		for _, row := range fold.Test {
			places[row] = len(places)
		}
	}
	return places
}

func (f *fitter) newHeldOut() kernel.Matrix {
	rows := 0
	for _, fold := range f.Folds {
		rows += len(fold.Test)
	}
	return packed(rows, f.Y.Cols)
}

// addHeldOut adds to heldOut the candidates' shares of the predictions for a fold.
func (f *fitter) addHeldOut(
	heldOut kernel.Matrix, places map[int]int, candidates []*candidate, all sample, fold Fold,
) error {
	sets := all.groups
	if f.Ordered {
		trained := func(row int) bool { return slices.Contains(fold.Train, row) }
		sets = [][]int{slices.DeleteFunc(rowset.All(all.rows()), trained)}
	}
	for _, c := range candidates {
		linked := all
		linked.y = c.link.forward(all.y)
		e := newEvidence(linked)
		if math.IsInf(e.usableCost(c.prior.clone()), 0) {
			return ErrSingular
		}
		e.factors.Inverse(e.inverse)
		predicted := c.predictions(linked.y, e.residualsWithout(sets))
		for _, row := range fold.Test {
			sums := heldOut.Row(places[row])
			for target := range sums {
				sums[target] += c.share * predicted.Row(target)[row]
			}
		}
	}
	return nil
}

// residualsWithout returns the residuals of each set of rows when it is predicted
// from all other rows: for a set G, they are ((K⁻¹)_GG)⁻¹·α_G. It needs K⁻¹ in e.inverse.
func (e *evidence) residualsWithout(sets [][]int) kernel.Matrix {
	residuals := packed(e.y.Rows, e.rows())
	for _, set := range sets {
		if len(set) == 1 {
			for target, i := 0, set[0]; target < e.y.Rows; target++ {
				residuals.Row(target)[i] = e.alpha.Row(target)[i] / e.inverse.Row(i)[i]
			}
			continue
		}
		block := packed(len(set), len(set))
		for place, i := range set {
			pick(block.Row(place), e.inverse.Row(i), set)
		}
		solved := packed(e.y.Rows, len(set))
		for target := range e.y.Rows {
			pick(solved.Row(target), e.alpha.Row(target), set)
		}
		if factors, err := factor(block); err == nil {
			factors.Solve(solved)
		} else { // then nothing is known of them
			for target := range e.y.Rows {
				pick(solved.Row(target), e.y.Row(target), set)
			}
		}
		for target := range e.y.Rows {
			for place, i := range set {
				residuals.Row(target)[i] = solved.Row(target)[place]
			}
		}
	}
	return residuals
}

func pick(dst, src []float64, indices []int) {
	for place, i := range indices {
		dst[place] = src[i]
	}
}

// factor factorises h, with as little added to its diagonal as rounding requires.
func factor(h kernel.Matrix) (*lsq.Whitener, error) {
	factors := lsq.NewWhitener(h.Rows)
	for _, extra := range []float64{0, 1e-14, 1e-12, 1e-10, 1e-8} {
		kernel.Copy(factors.H(), h)
		for i := range h.Rows {
			factors.H().Row(i)[i] *= 1 + extra
		}
		if factors.Factor() {
			return factors, nil
		}
	}
	return nil, ErrSingular
}
