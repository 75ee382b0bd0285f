package backprop

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/kernel"
)

// An Objective is the function that an [Optimizer] minimises: the mean loss
// over the present batch, plus ½·WeightDecay·Σw², as a function of all the
// network's weights w. It serves one run, on one goroutine.
//
// Len, State and RequireSteady are for an optimizer's Start, and the other
// methods for its [Step]. Misuse ends the run with an error.
type Objective struct {
	eval      *evaluator
	settings  *Training
	vectors   [][]float64 // the optimizer's state
	restored  [][]float64 // from a checkpoint, until State has handed them out
	steadyFor bool        // the optimizer has called RequireSteady
	decay     float64
	fault     error

	// The present step.
	ctx        context.Context // nil between calls of Train
	batch      *batch
	steady     bool    // every step sees the same function
	rateFactor float64 // from the schedule
	firstLoss  float64 // without decay; what the history reports for a mini-batch
	measured   bool    // firstLoss is set

	// When steady, the gradient that the loop finds after one step serves the next.
	known      bool
	knownAt    []float64
	knownLoss  float64
	adjusted   []float64 // the gradient after clipping and decay
	mergeAll   func()
	generator  rand.PCG
	random     *rand.Rand
	randomStep uint64

	newton               *gaussNewton
	mu, effectiveWeights float64 // for the history
}

func newObjective(e *evaluator, settings *Training) *Objective {
	o := &Objective{eval: e, settings: settings, decay: settings.WeightDecay, rateFactor: 1}
	o.mergeAll = e.overWeights(func(from, to int) { e.merged(from, to) })
	return o
}

var errNoObjective = errors.New("backprop: an Objective comes from Train; it cannot be made")

func (o *Objective) check() error {
	if o == nil || o.eval == nil {
		return errNoObjective
	}
	return nil
}

// usable reports whether a step is under way and each vector has a number for each weight.
func (o *Objective) usable(vectors ...[]float64) bool {
	if o.check() != nil {
		return false
	}
	if o.ctx == nil {
		o.fault = errors.New("the optimizer used the Objective's rows outside its Step")
	}
	for _, v := range vectors {
		if len(v) != o.eval.weights {
			o.fault = fmt.Errorf("the optimizer passed %d numbers for %d weights", len(v), o.eval.weights)
		}
	}
	return o.fault == nil
}

// starting reports whether the named method may be called, as no step is under way.
func (o *Objective) starting(method string) bool {
	if o.check() != nil {
		return false
	}
	if o.ctx != nil {
		o.fault = fmt.Errorf("the optimizer called %s in its Step; call it in Start", method)
	}
	return o.ctx == nil
}

// Len returns the number of weights.
func (o *Objective) Len() int {
	if o.check() != nil {
		return 0
	}
	return o.eval.weights
}

// State returns n numbers for the optimizer to keep from step to step. A
// checkpoint saves them, and on resuming they come back filled in. Zeros must
// mean a fresh start: they begin so, and are cleared after divergence.
func (o *Objective) State(n int) []float64 {
	if !o.starting("State") {
		return nil
	}
	if n < 0 || n > 4*maxWeights {
		o.fault = fmt.Errorf("the optimizer asked for %d numbers of state; the limit is %d", n, 4*maxWeights)
		return nil
	}
	vector := kernel.Aligned(n)
	if i := len(o.vectors); i < len(o.restored) {
		copy(vector, o.restored[i])
	}
	o.vectors = append(o.vectors, vector)
	return vector
}

// RequireSteady declares that the optimizer compares losses from step to step
// and has no learning rate. Training then refuses whatever would mislead it:
// mini-batches, dropout, BatchNorm, clipping and schedules.
func (o *Objective) RequireSteady() {
	if o.starting("RequireSteady") {
		o.steadyFor = true
	}
}

// Loss returns the objective at w.
func (o *Objective) Loss(w []float64) float64 {
	if !o.usable(w) {
		return math.NaN()
	}
	if o.knows(w) {
		return o.knownLoss + o.penalty(w)
	}
	return o.measure(w, inTraining) + o.penalty(w)
}

// Gradient returns the objective at w and its gradient, clipped if [Training]
// says so. The slice must not be changed, and lasts until the next call.
func (o *Objective) Gradient(w []float64) (float64, []float64) {
	if !o.usable(w) {
		return math.NaN(), make([]float64, len(w))
	}
	loss, grad := o.lossGradient(w)
	if !o.adjusts() {
		return loss, grad
	}
	o.adjusted = append(o.adjusted[:0], grad...)
	o.adjust(o.adjusted, w)
	return loss + o.penalty(w), o.adjusted
}

// Rate returns base times the present factor of the learning-rate schedule.
func (o *Objective) Rate(base float64) float64 {
	if o.check() != nil {
		return base
	}
	return base * o.rateFactor
}

// Rand returns random numbers that follow from the run's Seed and the number of the step.
func (o *Objective) Rand() *rand.Rand {
	if o.check() != nil {
		return rand.New(new(rand.PCG))
	}
	if o.random == nil || o.randomStep != o.eval.steps {
		if o.random == nil {
			o.random = rand.New(&o.generator)
		}
		o.randomStep = o.eval.steps
		seedPCG(&o.generator, o.settings.Seed, optimizerStream, o.randomStep)
	}
	return o.random
}

// Err is not nil once the run is cancelled or out of time. A long Step should
// look at it now and then, and return it with w at the best that it has found.
func (o *Objective) Err() error {
	if !o.usable() {
		return errNoObjective
	}
	return o.ctx.Err()
}

func (o *Objective) knows(w []float64) bool { return o.known && kernel.Identical(w, o.knownAt) }

func (o *Objective) penalty(w []float64) float64 {
	if o.decay == 0 {
		return 0
	}
	if o.newton != nil && o.newton.units != nil {
		return o.decay / 2 * o.newton.units.Squares(w)
	}
	return o.decay / 2 * kernel.Dot(w, w)
}

// addDecay adds the penalty's gradient at w to grad.
func (o *Objective) addDecay(grad, w []float64) {
	if o.newton != nil && o.newton.units != nil {
		o.newton.units.AddDecay(grad, o.decay, w)
		return
	}
	kernel.Combine(grad, 1, grad, o.decay, w)
}

func (o *Objective) measure(w []float64, mode evaluation) float64 {
	loss := o.eval.evaluate(w, o.batch, mode)
	if !o.measured {
		o.firstLoss, o.measured = loss, true
	}
	return loss
}

// lossGradient is Gradient without decay or clipping.
func (o *Objective) lossGradient(w []float64) (float64, []float64) {
	if !o.knows(w) {
		o.knownLoss = o.measure(w, inTraining|withGradient)
		if o.known = o.steady; o.known {
			o.knownAt = append(o.knownAt[:0], w...)
		}
	}
	return o.knownLoss, o.gradient()
}

// gradient returns the whole of the latest gradient.
func (o *Objective) gradient() []float64 {
	if o.eval.unmerged > 1 {
		o.mergeAll()
	}
	o.eval.unmerged = 0
	return o.eval.shards[0].gradient
}

// adjusts reports whether adjust would change a gradient.
func (o *Objective) adjusts() bool {
	return o.decay != 0 || o.settings.ClipValue > 0 || o.settings.ClipNorm > 0
}

// adjust clips the loss's gradient and then adds that of the decay, in PyTorch's order.
func (o *Objective) adjust(grad, w []float64) {
	if limit := o.settings.ClipValue; limit > 0 {
		for i, g := range grad {
			grad[i] = min(max(g, -limit), limit)
		}
	}
	scale := 1.0
	if limit := o.settings.ClipNorm; limit > 0 {
		scale = min(1, limit/length(grad))
	}
	if scale != 1 || o.decay != 0 {
		kernel.Combine(grad, scale, grad, o.decay, w)
	}
}

// length is the Euclidean norm.
func length(v []float64) float64 {
	if squares := kernel.Dot(v, v); squares > 1e-280 && check.IsFinite(squares) {
		return math.Sqrt(squares)
	}
	return floats.Norm(v, 2) // slower, but safe from overflow
}
