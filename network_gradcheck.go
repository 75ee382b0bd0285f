package backprop

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/report"
)

// CheckGradients compares the gradients of each layer and of the loss with
// finite differences, to about five digits. Call it in the tests of your own
// [Layer], [Activation] or [Loss]. A nil loss is chosen as in [Training].
//
// Each layer is checked alone, on the inputs that the first 16 rows of x bring
// it, in training and in prediction, so the error names the one at fault and
// the weight or input. Of more than 1,000 weights or inputs it checks 1,000,
// evenly spread. Random layers repeat their draws, either slope passes
// on a kink, and the network is not changed. [Sign] fails, as its slope is a fiction.
func (n *Network) CheckGradients(x, y mat.Matrix, loss Loss) error {
	n = n.Clone()
	e, err := newEvaluator(n, loss)
	if err != nil {
		return err
	}
	data, err := newSamples(n, &e.criterion, "", x, y, nil)
	if err != nil {
		return err
	}
	ws := newWorkspace(e.stages, n.state, min(data.X.Rows, 16))
	ws.load(data.Whole(), 0, ws.rows)
	for _, mode := range []string{"training", "prediction"} {
		ws.use(n.params, mode == "training")
		for i, s := range n.stages {
			if err := checkLayerGradients(ws, i); err != nil {
				return fmt.Errorf("backprop: layer %d, %s, in %s: %w", i, report.Literal(s.Layer), mode, err)
			}
		}
	}
	if err := checkLossGradient(ws, &e.criterion); err != nil {
		return fmt.Errorf("backprop: the loss, %s: %w", report.Literal(e.loss), err)
	}
	return nil
}

// checkLayerGradients checks layer i, and leaves its outputs for the next.
func checkLayerGradients(ws *workspace, i int) error {
	s, p := &ws.stages[i], &ws.passes[i]
	x, y := kernel.Of(p.X).Data, kernel.Of(p.Y).Data
	state := slices.Clone(p.State)
	forward := func() []float64 {
		copy(p.State, state)
		seedPCG(&ws.generator, 0, layerStream, uint64(i))
		s.Forward(p)
		return y
	}
	inputs := slices.Clone(x)
	fillNaN(y)
	outputs := slices.Clone(forward())
	switch {
	case !slices.Equal(x, inputs):
		return errors.New("its Forward changes p.X")
	case !kernel.Finite(outputs):
		return errors.New("its Forward leaves outputs unset or not finite")
	case !slices.Equal(forward(), outputs):
		return errors.New("its Forward gives other outputs when called again; draw only on p.Rand")
	}

	// Random weights on the outputs stand in for the layers above and the loss.
	dy, dparams := make([]float64, len(y)), make([]float64, s.Params)
	dx := kernel.Of(ws.deltas[i]).Data
	Normal{}.Draw(dy, 0, 0, rand.New(rand.NewPCG(1, uint64(i))))
	prepare := func() {
		copy(kernel.Of(ws.deltas[i+1]).Data, dy)
		fillNaN(dx)
		fillNaN(dparams)
	}
	prepare()
	s.Backward(ws.deltas[i], dparams, ws.deltas[i+1], p)
	f := weightedSum{eval: forward, terms: outputs, weights: dy}
	if at, err := f.checkGradient(p.Params, dparams); err != nil {
		return fmt.Errorf("for weight %d, Backward %w", at, err)
	}
	if at, err := f.checkGradient(x, dx); err != nil {
		return fmt.Errorf("for input %d of row %d, Backward %w", at%s.inputs, at/s.inputs, err)
	}

	// What Levenberg-Marquardt asks of Backward besides.
	forward()
	want := slices.Concat(dx, dparams)
	agrees := func() bool {
		return floats.Distance(slices.Concat(dx, dparams), want, 1) <= 1e-9*floats.Norm(want, 1)
	}
	for range 2 {
		prepare()
		s.Backward(ws.deltas[i], dparams, ws.deltas[i+1], p)
	}
	if !agrees() {
		return errors.New("its Backward gives other gradients when called again; it must leave p as it is")
	}
	if !isBuiltIn(s.Layer) && s.Params > 0 && !s.CouplesRows && !s.Random {
		prepare()
		byRow := kernel.Of(mat.NewDense(ws.rows, s.Params, nil))
		engine.BackwardByRow(&layerCaller{layer: s.Layer}, p.forEngine(ws.deltas[i], nil, ws.deltas[i+1]), byRow)
		kernel.ColumnSums(dparams, byRow)
		if !agrees() {
			return errors.New("its Backward gives other gradients on single rows; " +
				"keep what a row needs in p.Cache, or set CouplesRows")
		}
	}
	return nil
}

func checkLossGradient(ws *workspace, c *criterion) error {
	out, grad := kernel.Of(ws.outputs()), kernel.Of(ws.lastDelta()).Data
	outputs, targets := slices.Clone(out.Data), slices.Clone(kernel.Of(ws.target).Data)
	eval := func() []float64 {
		copy(out.Data, outputs)
		fillNaN(ws.losses)
		fillNaN(grad)
		c.eval(ws)
		return ws.losses[:ws.rows]
	}
	f := weightedSum{eval: eval, terms: slices.Clone(eval()), weights: slices.Repeat([]float64{1}, ws.rows)}
	switch {
	case !kernel.Finite(f.terms):
		return errors.New("its Eval leaves losses unset or not finite")
	case c.form == onOutputs && !slices.Equal(out.Data, outputs), !slices.Equal(kernel.Of(ws.target).Data, targets):
		return errors.New("its Eval changes out or target")
	}
	if at, err := f.checkGradient(outputs, slices.Clone(grad)); err != nil {
		return fmt.Errorf("for output %d of row %d, Eval %w", at%out.Cols, at/out.Cols, err)
	}
	return nil
}

func fillNaN(v []float64) {
	for i := range v {
		v[i] = math.NaN()
	}
}

// A weightedSum is the function weights·eval(), where eval gives terms until its arguments are moved.
type weightedSum struct {
	eval           func() []float64
	terms, weights []float64
}

// checkGradient returns the first of eval's arguments v for which grad is wrong.
func (f weightedSum) checkGradient(v, grad []float64) (at int, err error) {
	if at := slices.IndexFunc(grad, func(g float64) bool { return !check.IsFinite(g) }); at >= 0 {
		return at, errors.New("leaves the gradient unset or not finite; set it, do not add to it")
	}
	count, floor := min(len(v), 1000), 1e-7*floats.Norm(grad, math.Inf(1))
	for k := range count {
		at := int(int64(k) * int64(len(v)-1) / int64(max(count-1, 1)))
		tolerance := 1e-5*math.Abs(grad[at]) + floor
		slope, _, noise := f.slope(&v[at], 1e-5)
		if math.Abs(slope-grad[at]) <= tolerance+noise {
			continue
		}
		// A shorter step gets clear of most kinks and sharp curves. Those that
		// remain leave the slope uncertain by as much as it differs between the sides.
		near, bend, noise := f.slope(&v[at], 1e-7)
		if math.Abs(near-grad[at]) > tolerance+noise+bend {
			return at, fmt.Errorf("gives %.6g but finite differences give %.6g", grad[at], slope)
		}
	}
	return 0, nil
}

// slope returns the central difference by v, how far the terms' two one-sided
// differences are apart, and how much of either may be rounding.
func (f weightedSum) slope(v *float64, step float64) (slope, bend, noise float64) {
	center := *v
	step *= max(1, math.Abs(center))
	*v = center + step
	above := slices.Clone(f.eval())
	*v = center - step
	below := f.eval()
	*v = center
	for i, term := range f.terms {
		if above[i] != term || below[i] != term {
			weight := f.weights[i] / step
			slope += weight * (above[i] - below[i]) / 2
			bend += math.Abs(weight * (above[i] - 2*term + below[i]))
			noise += 2e-15 * math.Abs(weight*term)
		}
	}
	return slope, bend, noise + 1e-15/step
}
