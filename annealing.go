package backprop

import "cmp"

// Annealing searches without gradients, by a random walk that moves one weight
// at a time and accepts a rise Δ of the loss with probability exp(−Δ/temperature)
// (Kirkpatrick et al., 1983). An epoch is so many moves at one temperature, judged
// on all rows, and the network holds the best so far. Like [Genetic], it serves
// to find first weights for another optimizer.
type Annealing struct {
	Temperature float64 // the first; 0: a hundredth of the first loss
	Cooling     float64 // its factor after each epoch; 0: 0.95
	Moves       int     // in an epoch; 0: 100
	Spread      float64 // the deviation of a move, which shrinks while few are accepted; 0: 1
}

// Start implements [Optimizer].
func (a Annealing) Start(o *Objective) (Step, error) {
	err := firstError(o.check(), checkNotNegative("Temperature", a.Temperature), checkFraction("Cooling", a.Cooling),
		checkNotNegative("Moves", float64(a.Moves)), checkNotNegative("Spread", a.Spread))
	if err != nil {
		return nil, err
	}
	o.RequireSteady()
	moves, widest := cmp.Or(a.Moves, 100), cmp.Or(a.Spread, 1)
	walker, state := o.State(o.Len()), o.State(2)
	temperature, spread := &state[0], &state[1]
	return func(w []float64) (Stop, error) {
		r, lowest := o.Rand(), o.Loss(w)
		if *spread == 0 {
			copy(walker, w)
			*temperature, *spread = cmp.Or(a.Temperature, max(lowest, -lowest)/100), widest
		}
		loss, accepted := o.Loss(walker), 0.0
		for range moves {
			if err := o.Err(); err != nil {
				return StopNone, err
			}
			i := r.IntN(len(walker))
			old := walker[i]
			walker[i] += *spread * r.NormFloat64()
			if there := o.Loss(walker); there-loss <= *temperature*r.ExpFloat64() {
				loss, accepted = there, accepted+1
			} else {
				walker[i] = old
			}
			if loss < lowest {
				lowest = loss
				copy(w, walker)
			}
		}
		*temperature *= cmp.Or(a.Cooling, 0.95)
		*spread = min(*spread*(0.6+accepted/float64(moves)), widest) // steady when 40% are accepted
		return StopNone, nil
	}, nil
}
