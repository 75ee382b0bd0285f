package backprop

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
)

// A Loss measures how far outputs are from their targets, row by row. The
// network weights the rows and takes their mean.
//
// [LevenbergMarquardt] needs nothing more of it: for the curvature it takes the
// gradient over (output − target), as iteratively reweighted least squares does.
type Loss interface {
	// Eval sets loss[i] to the loss of row i, and row i of grad to its gradient
	// with respect to that row of out. It must not change out or target, and is
	// called from several goroutines at once. The matrices that a network passes
	// have the same size, and rows that lie end to end.
	Eval(loss []float64, grad, out, target *mat.Dense)
}

// MSE is the squared error, averaged over the outputs. It has no factor ½, so
// a textbook's rate for ½·error² on one output is halved here.
type MSE struct{}

// Eval implements [Loss].
func (MSE) Eval(loss []float64, grad, out, target *mat.Dense) {
	mustMatch(grad, out)
	mustMatch(target, out)
	kernel.Now[float64]().SquaredError(kernel.Rows, loss, kernel.Of(grad), kernel.Of(out), kernel.Of(target))
}

// MAE is the absolute error, averaged over the outputs. It fits the median.
type MAE struct{}

// Eval implements [Loss].
func (MAE) Eval(loss []float64, grad, out, target *mat.Dense) {
	meanOverOutputs(loss, grad, out, target, func(out, target float64) (loss, slope float64) {
		if out == target {
			return 0, 0
		}
		return math.Abs(out - target), math.Copysign(1, out-target)
	})
}

// Huber is ½·error² for errors up to Delta and grows linearly beyond, so that
// outliers pull less. It is averaged over the outputs.
type Huber struct {
	Delta float64 // 0: 1
}

// Eval implements [Loss].
func (h Huber) Eval(loss []float64, grad, out, target *mat.Dense) {
	delta := cmp.Or(h.Delta, 1)
	meanOverOutputs(loss, grad, out, target, func(out, target float64) (loss, slope float64) {
		slope = min(max(out-target, -delta), delta)
		return slope * (out - target - slope/2), slope
	})
}

// CrossEntropy is the loss for probabilities. After [Softmax] or [LogSoftmax] it
// is −Σ target·log p, and each row of targets must sum to 1. After [Sigmoid]
// each output is a yes-or-no question, and their losses are averaged.
//
// A network computes it from the sums that enter those activations, so it never
// takes the logarithm of a probability that has rounded to 0.
type CrossEntropy struct {
	// Smoothing is the share of each target that is spread evenly over the classes.
	Smoothing float64
}

// Eval implements [Loss] for outputs that are already probabilities: of the
// classes, or of "yes" if there is one column. A network uses it only after an
// activation or layer from another package.
func (c CrossEntropy) Eval(loss []float64, grad, out, target *mat.Dense) {
	// term is −target·log p, and its slope. The floor keeps both finite.
	term := func(p, target float64) (loss, slope float64) {
		p = max(p, 1e-100)
		return -target * math.Log(p), -target / p
	}
	_, outputs := out.Dims()
	classes := float64(outputs)
	meanOverOutputs(loss, grad, out, target, func(p, target float64) (loss, slope float64) {
		target = smoothed(target, c.Smoothing, outputs)
		loss, slope = term(p, target)
		if outputs > 1 { // a sum, not a mean
			return classes * loss, classes * slope
		}
		lossOfNo, slopeOfNo := term(1-p, 1-target)
		return loss + lossOfNo, slope - slopeOfNo
	})
}

// smoothed moves a target so far towards an even share. One class means no or yes.
func smoothed(target, smoothing float64, classes int) float64 {
	return target + smoothing*(1/float64(max(classes, 2))-target)
}

// NegativeLogLikelihood is −Σ target·out, for outputs that are logarithms of
// probabilities. After [LogSoftmax] it equals [CrossEntropy].
type NegativeLogLikelihood struct{}

// Eval implements [Loss].
func (NegativeLogLikelihood) Eval(loss []float64, grad, out, target *mat.Dense) {
	byRuns(grad, target, func(grad, target []float64) { kernel.Scale(grad, -1, target) })
	kernel.RowDots(loss, kernel.Of(grad), kernel.Of(out))
}

// meanOverOutputs is Eval for a loss that treats each output alike.
func meanOverOutputs(
	losses []float64, grad, out, target *mat.Dense, f func(out, target float64) (loss, slope float64),
) {
	mustMatch(grad, out)
	mustMatch(target, out)
	rows, outputs := out.Dims()
	share := 1 / float64(outputs)
	for i := range rows {
		grad, target, sum := grad.RawRowView(i), target.RawRowView(i), 0.0
		for j, v := range out.RawRowView(i) {
			loss, slope := f(v, target[j])
			sum += loss
			grad[j] = share * slope
		}
		losses[i] = share * sum
	}
}
