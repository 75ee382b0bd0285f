package backprop

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
)

// An Objective is the function that an [Optimizer] minimises: the mean loss
// over the present batch, plus ½·WeightDecay·Σw², as a function of all the
// network's weights w but those that are frozen. It serves one run, on one goroutine.
//
// Len, State and RequireSteady are for an optimizer's Start, and the other
// methods for its [Step]. Misuse ends the run with an error.
type Objective struct {
	eval      *evaluator
	settings  *Training
	vectors   [][]float64 // the optimizer's state
	restored  [][]float64 // from a checkpoint, until State has handed them out
	steadyFor bool        // the optimizer has called RequireSteady
	descends  bool        // or descend
	decay     float64
	fault     error

	// The present step.
	ctx        context.Context // nil between calls of Train
	batch      *engine.Batch
	steady     bool    // every step sees the same function
	rateFactor float64 // from the schedule
	firstLoss  float64 // without decay; what the history reports for a mini-batch
	measured   bool    // firstLoss is set
	abandoned  bool    // the context has ended, and cut a pass over the rows short

	// When steady, the gradient that the loop finds after one step serves the next.
	ready         bool // and the loop vouches that the weights have not changed since
	known         bool // or they must be compared with knownAt
	knownAt       []float64
	knownLoss     float64
	knownGradient []float64
	adjusted      []float64 // the gradient after clipping and decay
	generator     rand.PCG
	random        *rand.Rand
	randomStep    uint64

	newton               *gaussNewton
	mu, effectiveWeights float64 // for the history
}

func newObjective(e *evaluator, settings *Training) *Objective {
	return &Objective{eval: e, settings: settings, decay: settings.WeightDecay, rateFactor: 1}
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
		if len(v) != len(o.eval.params) {
			o.fault = fmt.Errorf("the optimizer passed %d numbers for %d weights", len(v), len(o.eval.params))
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

// Len returns the number of weights, less any in [Training.Freeze].
func (o *Objective) Len() int {
	if o.check() != nil {
		return 0
	}
	return len(o.eval.params)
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
	return o.measure(w, 0) + o.penalty(w)
}

// Gradient returns the objective at w and its gradient, clipped if [Training]
// says so. The slice must not be changed, and lasts until the next call.
func (o *Objective) Gradient(w []float64) (float64, []float64) {
	if !o.usable(w) {
		return math.NaN(), make([]float64, len(w))
	}
	loss, grad := o.lossGradient(w)
	if o.adjustment() == (engine.Adjustment{}) {
		return loss, grad
	}
	o.adjusted = append(o.adjusted[:0], grad...)
	engine.Adjust(o.adjustment(), o.adjusted, w)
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

// measure returns the mean loss over the present batch.
func (o *Objective) measure(w []float64, mode engine.Mode) float64 {
	loss := o.eval.Evaluate(w, o.batch, mode|engine.InTraining)
	if o.eval.Abandoned() { // so that no optimizer takes it for progress
		loss, o.abandoned = math.Inf(1), true
	}
	o.record(loss)
	return loss
}

func (o *Objective) record(loss float64) {
	if !o.measured {
		o.firstLoss, o.measured = loss, true
	}
}

// lossGradient is Gradient without decay or clipping.
func (o *Objective) lossGradient(w []float64) (float64, []float64) {
	if o.knows(w) {
		return o.knownLoss, o.knownGradient
	}
	o.knownLoss = o.measure(w, engine.WithGradient)
	o.knownGradient = o.eval.Gradient()
	o.known = o.steady && !o.abandoned
	if o.known {
		o.knownAt = append(o.knownAt[:0], w...)
	}
	if o.abandoned {
		fillNaN(o.knownGradient)
	}
	return o.knownLoss, o.knownGradient
}

func (o *Objective) adjustment() engine.Adjustment {
	return engine.Adjustment{ClipValue: o.settings.ClipValue, ClipNorm: o.settings.ClipNorm, Decay: o.decay}
}

// descend makes the Step of a rule that moves each weight by its own gradient.
// It gives what Gradient and a loop over the weights would, but sooner, and in
// either precision. The moments are from State; next is called once for each step.
func (o *Objective) descend(moments [][]float64, next func() []engine.Update) Step {
	o.descends = true
	d := &engine.Descent{Adjustment: o.adjustment()}
	copy(d.Moments[:], moments)
	return func(w []float64) (Stop, error) {
		if !o.usable(w) {
			return StopNone, o.fault
		}
		d.Updates = next()
		if o.ready || o.knows(w) {
			o.eval.Descend(w, d, o.ready)
		} else {
			o.record(o.eval.Step(w, o.batch, d))
			o.abandoned = o.eval.Abandoned()
		}
		o.known, o.ready = false, false
		return StopNone, nil
	}
}

// descendAlike is descend with one rule for all the weights.
func (o *Objective) descendAlike(moments [][]float64, next func(*kernel.Rule)) Step {
	all := []engine.Update{{End: o.Len()}}
	return o.descend(moments, func() []engine.Update {
		next(&all[0].Rule)
		return all
	})
}
