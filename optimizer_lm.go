package backprop

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/lsq"
	"github.com/backprop/backprop/internal/report"
)

// LevenbergMarquardt is MATLAB's trainlm: for up to a few thousand weights it
// reaches in tens of epochs errors that descent never does. For N residuals e
// with Jacobian J, each epoch solves
//
//	(JᵀJ/N + μI)·d = −Jᵀe/N
//
// and tries the step d, multiplying μ by 10 until the loss falls and then by
// 0.1. It stops with [StopMu] when μ passes 1e10. Other losses than MSE,
// cross-entropy too, use their Gauss-Newton curvature. It trains on all rows at once.
type LevenbergMarquardt struct {
	Mu float64 // the first μ; 0: 0.001

	// Bayesian finds the weight decay that the data supports, as MATLAB's trainbr
	// does, so that a network larger than needed does not overfit and no rows
	// need be held out (MacKay, 1992; Foresee and Hagan, 1997). It needs MSE or
	// cross-entropy, and counts a row of weight 2 as two observations. With MSE and
	// a linear last Dense, the targets' unit and origin do not change the fit.
	Bayesian bool

	// MaxBytes limits the memory for the curvature, about 20 bytes times the
	// square of the weights or of the residuals, whichever are fewer. 0: 512 MiB.
	MaxBytes int64
}

const (
	leastMu = 1e-20
	mostMu  = 1e10
)

// Start implements [Optimizer].
func (lm LevenbergMarquardt) Start(o *Objective) (Step, error) {
	if err := cmp.Or(o.check(), check.NotNegative("MaxBytes", float64(lm.MaxBytes))); err != nil {
		return nil, err
	}
	if !(lm.Mu >= 0 && lm.Mu <= mostMu) {
		return nil, fmt.Errorf("its Mu is %v; it must be from 0 to %g", lm.Mu, mostMu)
	}
	o.RequireSteady()
	o.gaussNewton().maxBytes = lm.MaxBytes
	state := o.State(3)
	r := &lmRun{LevenbergMarquardt: lm, o: o, mu: &state[0], decay: &state[1], trust: &state[2]}
	_, mse := o.eval.loss.(MSE)
	if lm.Bayesian {
		if !mse && !o.eval.isLikelihood() {
			return nil, fmt.Errorf("it is Bayesian only with MSE or cross-entropy, not %s; use WeightDecay",
				report.Literal(o.eval.loss))
		}
		if o.settings.WeightDecay > 0 {
			return nil, errors.New("it finds its own decay when Bayesian; leave WeightDecay at 0")
		}
		o.newton.trace = true
		o.newton.units = newTargetUnits(o)
		o.decay = *r.decay // not 0 after a checkpoint
	}
	_, alone := o.settings.Optimizer.(LevenbergMarquardt) // no other optimizer moves the weights
	o.newton.mayLookAhead = alone && mse && !lm.Bayesian && o.decay == 0 && o.settings.MinGradient == 0
	r.trial = kernel.Aligned(o.Len())
	return r.step, nil
}

type lmRun struct {
	LevenbergMarquardt
	o                *Objective
	mu, decay, trust *float64 // in the checkpoint
	trial            []float64
}

func (r *lmRun) step(w []float64) (Stop, error) {
	o, g := r.o, r.o.newton
	if g.units.Unknown() && o.usable(w) {
		g.units.Learn(w, g.survey(w).outputs)
	}
	if !g.isAhead || !kernel.Identical(w, g.w) {
		if err := o.Linearize(w); err != nil {
			return StopNone, err
		}
	}
	if r.Bayesian {
		// Errors from before the network has found the signal say nothing of
		// the noise. Taken at face value they crush the weights for good.
		*r.trust = min(1, max(1.3**r.trust, 1e-4))
		*r.decay = o.supportedDecay(w, *r.decay, *r.trust)
		o.decay = *r.decay
	}
	before := g.loss(w)
	for o.mu = max(cmp.Or(*r.mu, r.Mu, 1e-3), leastMu); o.mu <= mostMu; o.mu *= 10 {
		if err := o.Err(); err != nil {
			return StopNone, err
		}
		if !o.Solve(r.trial, 2*o.mu) { // the curvature of MSE is 2·JᵀJ/N
			continue
		}
		kernel.Combine(r.trial, 1, r.trial, 1, w)
		if g.try(r.trial) < before {
			copy(w, r.trial)
			r.trial = g.accept(r.trial)
			o.mu = max(o.mu/10, leastMu)
			*r.mu = o.mu
			return StopNone, nil
		}
	}
	*r.mu = 0 // other rows may yet be learnt
	return StopMu, nil
}

// loss is the objective at w, which has been linearized.
func (g *gaussNewton) loss(w []float64) float64 {
	if g.spare != nil {
		return g.system.(lsq.Summarizer).Loss()
	}
	return g.o.Loss(w)
}

// try returns the objective at a trial point. Most trials succeed, so it also finds what
// the next epoch needs: the gradient, or the whole curvature if that costs no more.
func (g *gaussNewton) try(w []float64) float64 {
	if g.spare == nil {
		loss, _ := g.o.Gradient(w)
		return loss
	}
	g.at = w
	g.spareBuilt = g.spare.Build(g.source, w, nil, g.spareBuilt && g.firstInputsStay())
	if !g.spareBuilt {
		return math.Inf(1)
	}
	return g.spare.(lsq.Summarizer).Loss()
}

// accept moves to the last trial point. It may keep w, and returns a vector to use instead.
func (g *gaussNewton) accept(w []float64) []float64 {
	if g.spare != nil {
		g.system, g.spare = g.spare, g.system
		g.w, w = w, g.w
		g.isAhead = true
	}
	return w
}

// firstInputsStay reports whether the first layer that has weights takes the rows as they are.
func (g *gaussNewton) firstInputsStay() bool { return g.o.eval.stages[0].Params > 0 }

// newTargetUnits returns nil unless the loss is MSE and the last layer is linear.
func newTargetUnits(o *Objective) *lsq.Units {
	last := o.eval.stages[len(o.eval.stages)-1]
	dense, isDense := last.Layer.(Dense)
	_, isMSE := o.eval.loss.(MSE)
	resumesWithout := len(o.restored) == 1 // a checkpoint's decay suits only the units that it was found in
	if !isDense || dense.Activation != nil || !isMSE || resumesWithout {
		return nil
	}
	return lsq.NewUnits(o.State(1+dense.Units), last.params, !dense.NoBias)
}

// supportedDecay is MacKay's update, at the weights that were last linearized.
// If the data determines γ of the weights, their variance is Σw²/γ, and that of
// the noise is the sum of squared errors over N − γ. The decay is their ratio.
func (o *Objective) supportedDecay(w []float64, decay, trust float64) float64 {
	loss, _ := o.lossGradient(w)
	loss /= o.newton.units.Variance()
	squares := max(kernel.Dot(o.newton.w, o.newton.w), 1e-100)
	observations := o.batch.Total
	if o.eval.form != onSoftmaxLogits && (o.eval.form != onOutputs || !o.eval.isLikelihood()) {
		observations *= float64(o.batch.Y.Cols)
	}
	if decay == 0 {
		decay = max(trust*loss/max(squares, 1), leastMu)
	}
	γ, ok := o.newton.system.Determined(decay)
	if !ok { // so little decay is lost in rounding
		return 10 * decay
	}
	γ = max(γ, 1e-6)
	o.effectiveWeights = γ
	supported := γ / (squares * observations)
	if !o.eval.isLikelihood() {
		supported = 2 * γ * loss / (squares * max(observations-γ, 1e-9*observations))
	}
	return max(min(trust*supported, 10*decay, mostMu), decay/10, leastMu)
}

// Linearize finds the Gauss-Newton curvature H of the objective at w, for
// [Objective.Solve]. It fails if the run is cancelled or H would need more
// than 512 MiB. The optimizer must have called RequireSteady.
func (o *Objective) Linearize(w []float64) error {
	if !o.usable(w) {
		return o.Err()
	}
	if !o.steadyFor {
		return errors.New("it must call RequireSteady before it can Linearize")
	}
	g := o.gaussNewton()
	sameRows := g.built && g.firstInputsStay()
	g.built, g.isAhead = false, false
	if err := g.prepare(); err != nil {
		return err
	}
	g.w = append(g.w[:0], w...)
	g.units.Standardize(g.w)
	g.at = g.w
	if _, dual := g.system.(lsq.Summarizer); !dual {
		_, grad := o.lossGradient(w)
		g.gradient = append(g.gradient[:0], grad...)
		g.units.StandardizeGradient(g.gradient)
	}
	g.built = g.system.Build(g.source, g.w, g.gradient, sameRows)
	if !g.built {
		return o.Err()
	}
	return nil
}

// Solve sets step so that (H + damping·I)·step = −gradient, at the weights last
// given to Linearize. It reports false if the damping is too small for that.
func (o *Objective) Solve(step []float64, damping float64) bool {
	if !o.usable(step) || o.newton == nil || !o.newton.built {
		return false
	}
	solved := o.newton.system.Solve(step, o.decay, damping)
	o.newton.units.RestoreStep(step)
	return solved && kernel.Finite(step)
}

// gaussNewton holds the curvature of an Objective.
type gaussNewton struct {
	o        *Objective
	maxBytes int64
	trace    bool
	units    *lsq.Units // nil: those of the network

	// For this call of Train.
	system lsq.System
	rows   *engine.Batch // with targets in those units
	built  bool

	// With very many weights for the rows, the curvature at a trial point costs no more
	// than its gradient. LevenbergMarquardt then builds that in a spare system.
	mayLookAhead bool
	spare        lsq.System
	spareBuilt   bool
	isAhead      bool // system was built by a trial, and can tell the loss and the gradient's length

	at          []float64 // the weights for source
	source      lsq.Source
	w, gradient []float64 // in those units
}

func (o *Objective) gaussNewton() *gaussNewton {
	if o.newton == nil {
		o.newton = &gaussNewton{o: o}
		o.newton.source = o.newton.factors
	}
	return o.newton
}

// release ends a call of Train, as the next may bring other rows.
func (g *gaussNewton) release() {
	if g != nil && g.system != nil {
		lsq.Release(g.system)
		if g.spare != nil {
			lsq.Release(g.spare)
		}
		g.system, g.spare, g.rows = nil, nil, nil
		g.built, g.spareBuilt, g.isAhead = false, false, false
	}
}

// prepare picks the quickest form that fits in memory.
func (g *gaussNewton) prepare() error {
	e, b := g.o.eval, g.o.batch
	if g.system != nil {
		return nil
	}
	problem := lsq.Problem{Rows: b.Size, Outputs: b.Y.Cols, Trace: g.trace}
	for _, s := range e.stages {
		if d, ok := s.Layer.(Dense); ok {
			layer := lsq.Layer{Inputs: s.Params / d.Units, Units: d.Units, Bias: !d.NoBias}
			problem.Layers = append(problem.Layers, layer)
		} else if s.Params > 0 {
			problem.Layers = append(problem.Layers, lsq.Layer{Inputs: 1, Units: s.Params, Bias: true})
		}
	}
	limit, least := float64(cmp.Or(g.maxBytes, 512<<20)), math.Inf(1)
	for _, form := range lsq.Forms(problem) {
		least = min(least, form.Bytes)
		if form.Bytes <= limit {
			g.system, g.rows = form.New(&e.team, e.workers), g.inUnits(b)
			if g.mayLookAhead && form.Quick && 2*form.Bytes <= limit {
				g.spare = form.New(&e.team, e.workers)
			}
			e.jacobians = append(e.jacobians, make([]*engine.Jacobian, e.workers-len(e.jacobians))...)
			return nil
		}
	}
	return fmt.Errorf("the curvature of %d weights on %d rows needs %.4g MiB, but the limit is %.4g MiB; "+
		"use fewer units, LBFGS or Adam, or raise MaxBytes", len(e.params), b.Size, least/(1<<20), limit/(1<<20))
}

// inUnits returns b with its targets in the units of the fit.
func (g *gaussNewton) inUnits(b *engine.Batch) *engine.Batch {
	if g.units == nil {
		return b
	}
	standard, samples := *b, *b.Samples
	samples.Y.Prepare = g.units.StandardizeTargets
	standard.Samples = &samples
	return &standard
}

// factors is the lsq.Source.
func (g *gaussNewton) factors(worker, from, to int, f *lsq.Factors) bool {
	if g.o.ctx.Err() != nil {
		return false
	}
	e := g.o.eval
	if e.jacobians[worker] == nil {
		stages := slices.Clone(e.stages)
		for i, s := range stages {
			if _, dense := s.Layer.(Dense); !dense {
				stages[i].Layer = struct{ Layer }{s.Layer} // its own Backward is the one that takes single rows
			}
		}
		e.jacobians[worker] = engine.NewJacobian(newStack(stages, e.state, lossFor[float64](&e.criterion)))
	}
	e.jacobians[worker].Fill(f, g.at, g.rows, from, to)
	return true
}

// A rowSurvey is what one pass over the training rows shows.
type rowSurvey struct {
	outputs      []lsq.Moments
	largestInput float64 // in size, of the first layer that has weights
}

func (g *gaussNewton) survey(w []float64) rowSurvey {
	e, b := g.o.eval, g.o.batch
	s := rowSurvey{outputs: make([]lsq.Moments, b.Y.Cols)}
	first := slices.IndexFunc(e.stages, func(s stage) bool { return s.Params > 0 })
	ws := newWorkspace(e.stages, e.state, min(b.Size, lsq.BlockRows))
	for from := 0; from < b.Size; from += lsq.BlockRows {
		ws.use(w, true)
		ws.load(b, from, min(from+lsq.BlockRows, b.Size))
		ws.forward()
		inputs, outputs, targets := kernel.Of(ws.passes[first].X), kernel.Of(ws.outputs()), kernel.Of(ws.target)
		for i := range outputs.Rows {
			s.largestInput = max(s.largestInput, floats.Norm(inputs.Row(i), math.Inf(1)))
			for k, output := range outputs.Row(i) {
				s.outputs[k].Add(output, targets.Row(i)[k], b.Share(from+i))
			}
		}
	}
	return s
}

// warning is that of a [Result].
func (s rowSurvey) warning() string {
	var outputVariance, targetVariance, largestTarget float64
	for _, m := range s.outputs {
		outputVariance += m.OutputVariance
		targetVariance += m.TargetVariance
		largestTarget = max(largestTarget, math.Sqrt(m.AboutZero().TargetVariance))
	}
	const problem = "the network learnt nothing, and gives nearly the same answer for every row: "
	switch {
	case !(outputVariance < 1e-3*targetVariance):
		return ""
	case s.largestInput > 20:
		return fmt.Sprintf(problem+"inputs as large as %.4g saturate its units; "+
			"scale them with FitScaling and Rescale, or use FitRegressor or FitClassifier", s.largestInput)
	case largestTarget > 20:
		return fmt.Sprintf(problem+"its targets, of size %.4g, may be out of its reach; "+
			"scale them with FitScaling, or use FitRegressor", largestTarget)
	}
	return problem + "the inputs may say nothing of the targets; check them and their scale, or try another seed"
}
