// Package radial fits radial basis networks to tables in closed form.
//
// A network is the mean of a Gaussian process: a sum of the terms of a
// polynomial and Gaussian units, on inputs that may each be bent towards a logarithm,
// for a target or for its logarithm. The widths of the units, the sizes of the
// terms, the bends and the noise are those of the highest evidence. As that has
// many peaks, the search starts from several places, and the best are averaged.
//
// Inside the package a matrix has a column for each row of the table, so that
// the arithmetic runs along the rows.
package radial

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/backprop/backprop/internal/kernel"
)

// A Table is the rows to fit.
type Table struct {
	Columns []Column
	Read    func(dst []float64, row int) // gives a row's columns; it is called from several goroutines
	Y       kernel.Matrix                // a row of targets for each row; they share all settings
	Weights []float64                    // nil, or one for each row, about 1 on average
	Groups  []int32                      // nil, or for each row a number; equal ones are held out together

	// Designed says that the rows are an experiment at a few chosen levels. Then curves
	// are expected: levels between the ends are there to show them.
	Designed bool
}

// A Column is a number, or one level of a category as 0 or 1.
type Column struct {
	Input int  // its number, which rises from 0 without a gap; a category's columns have the same
	Trend bool // new rows will lie beyond these, so it may enter as a straight line only

	Positive bool    // its values are all above Zero, so it has a logarithm
	Zero     float64 // where the user's 0 lies on its scale
}

// A Fold is rows to predict, and the rows that the settings may be fitted to. It splits no group.
type Fold struct{ Train, Test []int }

// Options say what to fit, and how to judge it.
type Options struct {
	Folds   []Fold // at most 63, with no Test row in common
	Ordered bool   // a fold is predicted from its Train rows alone, not from all other groups

	// Curves has powers and Gaussian units tried. On more than 500 rows they are given up
	// if on a first sample they leave more than MostUnexplained of the targets' variance.
	Curves          bool
	MostUnexplained float64

	Zero   *float64 // if not nil, a lone target that is always above it is tried on logarithms too
	Single bool     // a mixture is to have one model

	Seed     uint64
	Deadline time.Time // if not zero, the search makes do with what it has by then
}

// A Model is a network. Its inputs pass through the Bends. A linear layer then
// takes the Gaussian units, the bent inputs and, up to the Degree, their products.
type Model struct {
	Bends              []Bend // nil in a straight model
	Units, Degree      int
	Centers, Sharpness []float64 // columns × Units; a unit is exp(−Σ (sharpness·(x − center))²)
	Weights            []float64 // of the linear layer, row-major, with the biases last
	Link               *Bend     // if not nil, the answer passes through it
	Share              float64   // in its mixture
}

// A Mixture is models whose answers are averaged.
type Mixture struct {
	Models  []*Model
	HeldOut kernel.Matrix // a row for each of the folds' Test rows, fold after fold
}

// A Result is the best that straight lines can do, and the best of all.
type Result struct {
	Lines  Mixture
	Curves Mixture // it has no models unless it is clearly better
}

// ErrSingular says that rounding has left nothing to solve, which takes numbers near overflow.
var ErrSingular = errors.New("radial: the covariance of the rows is singular")

// Fit fits the mixtures to all rows. Their held-out predictions are honest: the settings behind
// them are fitted again without the fold, unless the rows are so many that it matters little.
func Fit(ctx context.Context, t *Table, options Options) (Result, error) {
	searching := ctx
	if !options.Deadline.IsZero() {
		var cancel context.CancelFunc
		searching, cancel = context.WithDeadline(ctx, options.Deadline)
		defer cancel()
	}
	f := newFitter(t, options)
	chosen := f.choose(searching, f.order)
	if len(chosen.lines) == 0 || ctx.Err() != nil {
		return Result{}, cmp.Or(ctx.Err(), ErrSingular)
	}
	if f.large() {
		lines, linesErr := f.solveLarge(ctx, chosen.lines)
		curves, curvesErr := f.solveLarge(ctx, chosen.curves)
		return Result{Lines: lines, Curves: curves}, cmp.Or(linesErr, curvesErr)
	}
	result, err := f.solveSmall(searching, chosen)
	return result, cmp.Or(ctx.Err(), err)
}
