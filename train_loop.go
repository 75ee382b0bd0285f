package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/lsq"
)

// A run is one call of Train: the loop over epochs that serves every optimizer.
type run struct {
	*Trainer
	all, heldOut *engine.Batch
	mini         engine.Batch // the present one
	order        []int32      // of the rows in this epoch; nil for a full batch
	result       Result
	thinned      int      // times that the history has been halved
	start        snapshot // of the present epoch
	earlier      snapshot // the start of the one before
	bestLoss     float64
	firstLoss    float64
	ceiling      float64 // a loss above it has run away
	exact        bool    // result.Loss is that of the present weights
}

func (r *run) loop(epochs int) error {
	if r.validation != nil {
		r.resumeValidation()
	}
	r.start.take(r.free)
	r.result.History = make([]Epoch, 0, min(epochs, 1024))
	if r.measuresEveryEpoch() {
		var before Epoch
		if err := r.measure(&before); err != nil {
			return err
		}
		r.result.Stop = r.reached(before)
	}
	for r.result.Stop == StopNone {
		record, stop, err := r.epoch()
		if err != nil {
			return err
		}
		r.epochs++
		r.result.Epochs++
		record.Number = r.epochs
		if r.validation != nil {
			stop = cmp.Or(stop, r.validate(&record))
		}
		if r.hardlyChanged() {
			stop = cmp.Or(stop, StopChange)
		}
		if r.result.Epochs == epochs {
			stop = cmp.Or(stop, StopEpochs)
		}
		record.Stop = cmp.Or(r.reached(record), stop)
		r.result.Stop = record.Stop
		if record.Stop == StopEpochs && r.settings.Epochs == 0 {
			record.Stop = StopNone // a stream goes on with the next call
		}
		r.remember(record)
		if r.settings.Progress != nil {
			r.copyToNetwork()
			r.settings.Progress(record)
			r.copyFromNetwork()
		}
	}
	return nil
}

func (r *run) hardlyChanged() bool {
	limit := r.settings.MinChange
	return limit > 0 && floats.Distance(r.free.params, r.start.params, math.Inf(1)) <= limit
}

// maxHistory keeps a small network that trains for a long time from filling the memory.
const maxHistory = 1 << 20

// remember adds to the history, which loses every other record when it is full.
func (r *run) remember(record Epoch) {
	history := r.result.History
	if len(history) == maxHistory {
		for i := range maxHistory / 2 {
			history[i] = history[2*i]
		}
		history, r.thinned = history[:maxHistory/2], r.thinned+1
	}
	if (r.result.Epochs-1)%(1<<r.thinned) == 0 || record.Stop != StopNone {
		history = append(history, record)
	}
	r.result.History = history
}

// epoch takes a step on each batch of the rows.
func (r *run) epoch() (record Epoch, stop Stop, err error) {
	r.start, r.earlier = r.earlier, r.start
	r.start.take(r.free)
	r.exact = false
	if r.order == nil {
		stop, err = r.stepOn(r.all, 0, &record)
	} else {
		stop, err = r.stepOnMiniBatches(&record)
	}
	r.objective.eval.SyncWeights(r.free.params)
	if !kernel.Finite(r.free.params) || !kernel.Finite(r.free.state) {
		err = r.divergence()
	}
	if err == nil && r.measuresEveryEpoch() {
		err = r.measure(&record)
	}
	record.Mu, record.EffectiveWeights = r.objective.mu, r.objective.effectiveWeights
	return record, stop, err
}

func (r *run) stepOnMiniBatches(record *Epoch) (Stop, error) {
	r.shuffle()
	for from, size := 0, r.settings.BatchSize; from < len(r.order); from += size {
		r.mini.Pick(r.order[from:min(from+size, len(r.order))])
		if r.mini.Size == 0 {
			continue
		}
		stop, err := r.stepOn(&r.mini, from, record)
		if stop != StopNone || err != nil {
			return stop, err
		}
	}
	return StopNone, nil
}

// shuffle puts the rows in an order that follows from the seed and the epoch alone.
func (r *run) shuffle() {
	var g rand.PCG
	seedPCG(&g, r.settings.Seed, shuffleStream, uint64(r.epochs))
	for i := range r.order {
		j := uint64(i)
		if !r.settings.InOrder {
			j, _ = bits.Mul64(g.Uint64(), j+1) // from 0 to i
		}
		r.order[i] = r.order[j]
		r.order[j] = int32(i)
	}
}

// stepOn takes one step on a batch that begins so many rows into the epoch.
func (r *run) stepOn(b *engine.Batch, from int, record *Epoch) (Stop, error) {
	o := r.objective
	if err := o.ctx.Err(); err != nil {
		return StopNone, err
	}
	if schedule := r.settings.Schedule; schedule != nil {
		o.rateFactor = schedule(float64(r.epochs) + float64(from)/float64(r.all.X.Rows))
		if err := checkScheduleFactor(o.rateFactor); err != nil {
			return StopNone, fmt.Errorf("backprop: in epoch %d %w", r.epochs+1, err)
		}
	}
	o.batch, o.measured = b, false
	o.eval.heeded = r.builtIn
	stop, err := r.step(r.free.params)
	o.eval.heeded = true
	if o.abandoned {
		return StopNone, o.ctx.Err()
	}
	if o.fault != nil || err != nil {
		return StopNone, r.optimizerError(cmp.Or(o.fault, err))
	}
	o.eval.steps++
	if o.steady {
		return stop, nil
	}
	if !o.measured {
		o.Loss(r.free.params)
	}
	record.Loss += o.firstLoss * (b.Total / r.all.Total)
	return stop, r.checkLoss(o.firstLoss)
}

// measuresEveryEpoch reports whether the exact loss is free, or needed to stop.
func (r *run) measuresEveryEpoch() bool {
	return r.objective.steady || r.settings.Goal > 0 || r.settings.MinGradient > 0
}

// measure records the loss of the present weights over all rows.
func (r *run) measure(record *Epoch) error {
	o, w := r.objective, r.free.params
	var grad []float64
	o.batch = r.all
	if o.newton != nil && o.newton.isAhead { // its loss may differ in the last bit, so r.exact stays false
		summary := o.newton.system.(lsq.Summarizer)
		record.Loss, record.Gradient = summary.Loss(), summary.GradientLength()
		return r.checkLoss(record.Loss)
	}
	switch {
	case r.trustsGradient():
		if r.earlier.params != nil { // after a step, the engine has the weights
			w = nil
		}
		record.Loss = o.eval.Evaluate(w, r.all, engine.InTraining|engine.WithGradient)
		record.Gradient, o.ready = o.eval.GradientLength(), true
	case o.steady:
		record.Loss, grad = o.lossGradient(w)
	case r.settings.MinGradient > 0:
		record.Loss = o.eval.Evaluate(w, r.all, engine.WithGradient)
		grad = o.eval.Gradient()
	default:
		record.Loss = r.loss()
	}
	if o.abandoned || o.eval.Abandoned() && o.ctx.Err() != nil {
		return o.ctx.Err()
	}
	if grad != nil && o.decay > 0 {
		o.adjusted = append(o.adjusted[:0], grad...)
		o.addDecay(o.adjusted, w)
		record.Gradient = engine.Length(o.adjusted)
	} else if grad != nil {
		record.Gradient = o.eval.GradientLength() // in its own precision, as above
	}
	if !check.IsFinite(record.Gradient) {
		return r.divergence()
	}
	r.result.Loss, r.exact = record.Loss, true
	return r.checkLoss(record.Loss)
}

// trustsGradient reports whether the gradient after one epoch can serve the next without
// a look at the weights, as nothing else can touch them. That spares a few passes over them.
func (r *run) trustsGradient() bool {
	o := r.objective
	return o.steady && o.descends && r.builtIn && o.decay == 0 && r.settings.Progress == nil
}

// loss is that of the present weights over all rows.
func (r *run) loss() float64 { return r.objective.eval.Evaluate(r.free.params, r.all, 0) }

// checkLoss refuses a loss that has grown a trillionfold from the first that it was given.
func (r *run) checkLoss(loss float64) error {
	const growth = 1e12
	if r.ceiling == 0 {
		r.firstLoss = math.Abs(loss)
		r.ceiling = min(growth*(r.firstLoss+1), math.MaxFloat64)
	}
	if math.Abs(loss) <= r.ceiling {
		return nil
	}
	// The targets' size counts too, as the first batch may happen to fit well.
	largest := 1.0
	r.all.Y.EachRow(func(_ int, targets []float64) {
		largest = max(largest, floats.Norm(targets, math.Inf(1)))
	})
	r.ceiling = min(growth*(r.firstLoss+largest*largest), math.MaxFloat64)
	if math.Abs(loss) <= r.ceiling {
		return nil
	}
	return r.divergence()
}

func (r *run) divergence() error { return &DivergenceError{Epoch: r.epochs + 1} }

func (r *run) reached(e Epoch) Stop {
	switch t := &r.settings; {
	case t.Goal > 0 && e.Loss <= t.Goal:
		return StopGoal
	case t.MinGradient > 0 && e.Gradient <= t.MinGradient:
		return StopGradient
	}
	return StopNone
}

// resumeValidation takes the network's weights as the best so far. If they are
// those that the last call left, training goes on from where it had got to.
func (r *run) resumeValidation() {
	r.bestLoss = r.validationLoss()
	if r.best.equals(r.free) {
		r.latest.restore(r.free)
		return
	}
	r.best.take(r.free)
	r.bestEpoch = r.epochs
}

func (r *run) validationLoss() float64 {
	loss := r.objective.eval.Evaluate(r.free.params, r.heldOut, 0)
	if !check.IsFinite(loss) {
		return math.Inf(1)
	}
	return loss
}

// keepIfBest returns the validation loss of the present weights, and notes them if it is the lowest yet.
func (r *run) keepIfBest(epoch int) float64 {
	loss := r.validationLoss()
	if loss < r.bestLoss && !r.objective.eval.Abandoned() {
		r.bestLoss, r.bestEpoch = loss, epoch
		r.best.take(r.free)
	}
	return loss
}

func (r *run) validate(record *Epoch) Stop {
	record.ValidationLoss = r.keepIfBest(r.epochs)
	if r.epochs-r.bestEpoch >= cmp.Or(r.settings.Validation.Patience, 10) {
		return StopValidation
	}
	return StopNone
}

// finish leaves the network with the weights that the caller should have, however the loop ended.
func (r *run) finish(ctx context.Context, err error) (Result, error) {
	o := r.objective
	switch ended := o.ctx.Err(); {
	case ended == nil || !errors.Is(err, ended):
	case ctx.Err() != nil:
		r.result.Stop = StopCancelled
		err = fmt.Errorf("backprop: training stopped after %d epochs: %w", r.result.Epochs, ctx.Err())
	default:
		r.result.Stop, err = StopTime, nil
	}
	o.eval.noticed.Store(nil) // the last passes get a moment of their own
	diverged, _ := errors.AsType[*DivergenceError](err)
	if diverged == nil && !r.exact { // the last step's effect has not been seen yet
		r.result.Loss, r.exact = r.loss(), true
		if err == nil && r.checkLoss(r.result.Loss) != nil {
			diverged = &DivergenceError{Epoch: max(r.epochs, 1)}
		}
	}
	if diverged != nil {
		r.undoDivergence()
		err = diverged
	}
	r.result.EffectiveWeights = o.effectiveWeights
	if r.validation != nil {
		r.restoreBest()
		if err == nil && !check.IsFinite(r.bestLoss) {
			err = errors.New("backprop: the validation loss is not finite; " +
				"scale those rows as the training rows are scaled")
		}
	}
	if !r.exact {
		r.result.Loss = r.loss()
	}
	if err == nil && o.newton != nil && r.result.stalled() {
		r.result.Warning = o.newton.survey(r.free.params).warning()
	}
	return r.result, err
}

// undoDivergence goes back to the last sound weights, and clears the optimizer's state.
func (r *run) undoDivergence() {
	r.start.restore(r.free)
	// An epoch's last step may do the harm, which then shows only in the next.
	if r.checkLoss(r.loss()) != nil {
		r.earlier.restore(r.free)
	}
	r.result.Stop, r.exact = StopDiverged, false
	for _, vector := range r.objective.vectors {
		clear(vector)
	}
	r.objective.eval.ReloadMoments()
}

// restoreBest gives the network the weights with the lowest validation loss.
func (r *run) restoreBest() {
	if r.result.Stop == StopTime || r.result.Stop == StopCancelled {
		r.keepIfBest(r.epochs + 1) // the unfinished epoch may hold all that was learnt
	}
	r.latest.take(r.free)
	r.exact = r.exact && r.best.equals(r.free)
	r.best.restore(r.free)
	r.result.BestEpoch, r.result.ValidationLoss = r.bestEpoch, r.bestLoss
}
