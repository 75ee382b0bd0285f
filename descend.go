package backprop

import "slices"

// This file holds the quick ways for the built-in descent rules to apply a
// gradient. They give what Objective.Gradient and a loop over the weights would.

// descend makes the Step of a rule that moves each weight by its own gradient.
// It calls begin, if not nil, and then update on stretches of the weights that
// start at from, while each stretch of the gradient is still in the cache.
func (o *Objective) descend(begin func(), update func(w, grad []float64, from int)) Step {
	var weights, whole []float64
	updateAll := o.eval.overWeights(func(from, to int) {
		w := weights[from:to]
		if whole != nil {
			update(w, whole[from:to], from)
			return
		}
		grad := o.eval.merged(from, to)
		o.adjust(grad, w)
		update(w, grad, from)
	})
	return func(w []float64) (Stop, error) {
		if !o.usable(w) {
			return StopNone, o.fault
		}
		weights, whole = w, nil
		if o.steady || o.settings.ClipNorm > 0 {
			_, whole = o.Gradient(w)
		} else {
			o.measure(w, inTraining|withGradient)
		}
		if begin != nil {
			begin()
		}
		updateAll()
		return StopNone, nil
	}
}

// descendInPlace speeds up plain descent on a few rows, where writing the
// gradient and reading it back is most of the work: given the weights as the
// place for their gradient, Dense adds to them. Other batches take the general step.
func (o *Objective) descendInPlace(rate float64, general Step) Step {
	e := o.eval
	if o.adjusts() || slices.ContainsFunc(e.stages, func(s stage) bool {
		_, dense := s.Layer.(Dense)
		return !dense && s.Params > 0
	}) {
		return general
	}
	return func(w []float64) (Stop, error) {
		if !o.usable(w) || o.steady || o.batch.size >= min(2*shardRows, e.blockRows) {
			return general(w)
		}
		e.step = -o.Rate(rate)
		o.measure(w, inTraining|inPlace)
		return StopNone, nil
	}
}
