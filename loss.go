package backprop

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/report"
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

// A criterion is a Loss joined to a network. Cross-entropy takes over the
// network's last activation, because the two together are simpler and more
// exact than either: the gradient at the sums, or logits, is just p − target.
type criterion struct {
	loss   Loss
	stages []stage // the network's, less that activation
	form   lossForm

	steepness, smoothing float64 // on logits

	inFloat32  bool
	manyPasses bool // over the same rows
}

type lossForm int

const (
	onOutputs lossForm = iota
	onSoftmaxLogits
	onSigmoidLogits
)

func newCriterion(n *Network, loss Loss) (criterion, error) {
	last := n.stages[len(n.stages)-1]
	bare, head := withoutActivation(last.Layer)
	loss = byValue(loss)
	if loss == nil {
		loss = MSE{}
		switch head.(type) {
		case Softmax, LogSoftmax:
			loss = CrossEntropy{}
		}
	}
	c := criterion{loss: loss, stages: n.stages}
	outside := !isBuiltIn(last.Layer) || head != nil && !isBuiltIn(head)
	switch loss := loss.(type) {
	case Huber:
		return c, check.NotNegative("Huber's Delta", loss.Delta)
	case NegativeLogLikelihood:
		if _, ok := head.(LogSoftmax); !ok && !outside {
			return c, fmt.Errorf("NegativeLogLikelihood needs a LogSoftmax output, but the last layer is %s",
				report.Literal(last.Layer))
		}
	case CrossEntropy:
		if err := check.Fraction("Smoothing", loss.Smoothing); err != nil {
			return c, err
		}
		c.smoothing = loss.Smoothing
	default:
		return c, check.NotNilPointer(loss)
	}
	switch head := head.(type) {
	case Softmax, LogSoftmax:
		c.form = onSoftmaxLogits
	case Sigmoid:
		c.form, c.steepness = onSigmoidLogits, head.steepness()
	default:
		if !outside {
			return c, fmt.Errorf("CrossEntropy needs probabilities, but the last layer is %s; "+
				"give it Softmax or Sigmoid, or use MSE", report.Literal(last.Layer))
		}
		return c, nil
	}
	last.Layer, last.Cache = bare, 0
	c.stages = append(slices.Clone(n.stages[:len(n.stages)-1]), last)
	return c, nil
}

// sameAs reports whether two criteria of one network are known to be equal.
func (c *criterion) sameAs(other *criterion) bool {
	canCompare := isBuiltIn(c.loss) && reflect.TypeOf(c.loss).Comparable()
	return canCompare && c.loss == other.loss && c.inFloat32 == other.inFloat32
}

// isLikelihood reports whether the loss is a cross-entropy, on logits or not.
func (c *criterion) isLikelihood() bool {
	switch c.loss.(type) {
	case CrossEntropy, NegativeLogLikelihood:
		return true
	}
	return false
}

// leadingRescales returns the first layers that, in float32, are applied before
// the inputs are rounded. The last stage is never among them.
func (c *criterion) leadingRescales() (layers []Rescale) {
	for _, s := range c.stages[:len(c.stages)-1] {
		r, ok := s.Layer.(Rescale)
		if !ok || !c.inFloat32 {
			break
		}
		layers = append(layers, r)
	}
	return layers
}

// prepareTargets checks y against the loss, and has it smoothed as it is read.
func (c *criterion) prepareTargets(name string, y *engine.Source) error {
	if !c.isLikelihood() {
		return nil
	}
	classes := y.Cols
	if c.form == onSigmoidLogits {
		classes = 1
	}
	if err := checkTargetProbabilities(y, classes > 1); err != nil {
		return fmt.Errorf("backprop: cross-entropy needs probabilities, such as OneHot gives, but in %s %w",
			name, err)
	}
	if smoothing := c.smoothing; c.form != onOutputs && smoothing > 0 {
		y.Prepare = func(block kernel.Matrix) {
			for i, target := range block.Data {
				block.Data[i] = smoothed(target, smoothing, classes)
			}
		}
	}
	return nil
}

// checkOutputs makes sure that cross-entropy after an outside type is given probabilities.
func (c *criterion) checkOutputs(n *Network, x mat.Matrix) error {
	if _, ok := c.loss.(CrossEntropy); !ok || c.form != onOutputs {
		return nil
	}
	out := make([]float64, n.Outputs())
	if err := n.PredictRow(out, mat.Row(nil, 0, x)); err != nil {
		return err
	}
	if checkProbabilities(kernel.Shaped(out, 1, len(out)), 0, len(out) > 1) != nil {
		return errors.New("backprop: CrossEntropy needs outputs that are probabilities, " +
			"summing to 1 if there are several; for these write a Loss to match")
	}
	return nil
}

func checkTargetProbabilities(y *engine.Source, sumToOne bool) error {
	return y.Blocks(func(block kernel.Matrix, from int) error {
		return checkProbabilities(block, from, sumToOne)
	})
}

// checkProbabilities counts rows from firstRow.
func checkProbabilities(m kernel.Matrix, firstRow int, sumToOne bool) error {
	for i := range m.Rows {
		sum := 0.0
		for j, p := range m.Row(i) {
			if !(p >= 0 && p <= 1) {
				return fmt.Errorf("row %d, column %d is %v", firstRow+i, j, p)
			}
			sum += p
		}
		if sumToOne && math.Abs(sum-1) > 1e-6 {
			return fmt.Errorf("row %d sums to %v", firstRow+i, sum)
		}
	}
	return nil
}

// eval sets each row's loss and gradient after ws.forward. On logits it uses up the outputs.
func (c *criterion) eval(ws *workspace) {
	if ws.loss == nil {
		ws.loss = lossFor[float64](c)
	}
	ws.comparison = engine.Comparison[float64]{
		Out: kernel.Of(ws.outputs()), Target: kernel.Of(ws.target), Grad: kernel.Of(ws.lastDelta()),
		Losses: ws.losses[:ws.rows], Spare: ws.spare[:ws.rows],
	}
	ws.loss.Eval(&ws.comparison)
}
