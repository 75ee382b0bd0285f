package backprop

import (
	"cmp"
	"fmt"
	"math"

	"github.com/backprop/backprop/internal/check"
)

// Genetic searches without gradients, by breeding a population of weight
// vectors: parents win tournaments of three, a child blends two (Eshelman and
// Schaffer, 1993), and the best always survives. An epoch is a generation, judged
// on all rows, and the network holds the best so far.
//
// It finds a good valley rather than its floor, so follow it with a Train by
// another optimizer: that is the method known as GA-BP.
type Genetic struct {
	Population int     // 0: 50
	Spread     float64 // the deviation of the first generation from the weights, and of mutations; 0: 1
	Mutation   float64 // the chance for each weight of a child; 0: one weight a child, on average
}

// Start implements [Optimizer].
func (g Genetic) Start(o *Objective) (Step, error) {
	err := cmp.Or(o.check(), check.NotNegative("Spread", g.Spread), check.Fraction("Mutation", g.Mutation))
	if err != nil {
		return nil, err
	}
	n, size := o.Len(), cmp.Or(g.Population, 50)
	if size < 2 || size > maxWeights/n {
		return nil, fmt.Errorf("its Population is %d; for %d weights it must be from 2 to %d", size, n, maxWeights/n)
	}
	o.RequireSteady()
	spread, mutation := cmp.Or(g.Spread, 1), cmp.Or(g.Mutation, 1/float64(n))
	population, begun := o.State(size*n), o.State(1)
	children, losses := make([]float64, size*n), make([]float64, size)
	member := func(i int) []float64 { return population[i*n:][:n] }
	return func(w []float64) (Stop, error) {
		r := o.Rand()
		winner := func() []float64 {
			best := r.IntN(size)
			for range 2 {
				rival := r.IntN(size)
				if losses[rival] < losses[best] {
					best = rival
				}
			}
			return member(best)
		}
		if begun[0] == 0 {
			for i := range population {
				population[i] = w[i%n] + spread*r.NormFloat64()
			}
			begun[0] = 1
		}
		copy(member(0), w)
		best := 0
		for i := range size {
			if err := o.Err(); err != nil {
				return StopNone, err
			}
			losses[i] = o.Loss(member(i))
			if math.IsNaN(losses[i]) {
				losses[i] = math.Inf(1)
			}
			if losses[i] < losses[best] {
				best = i
			}
		}
		copy(w, member(best))
		for i := range size {
			mother, father := winner(), winner()
			child := children[i*n:][:n]
			for j := range child {
				// Reaching half the gap beyond either parent keeps the population from shrinking to a point.
				child[j] = mother[j] + (2*r.Float64()-0.5)*(father[j]-mother[j])
				if r.Float64() < mutation {
					child[j] += spread * r.NormFloat64()
				}
			}
		}
		copy(population, children)
		return StopNone, nil
	}, nil
}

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
	err := cmp.Or(o.check(),
		check.NotNegative("Temperature", a.Temperature),
		check.Fraction("Cooling", a.Cooling),
		check.NotNegative("Moves", float64(a.Moves)),
		check.NotNegative("Spread", a.Spread))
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
			*temperature = cmp.Or(a.Temperature, math.Abs(lowest)/100)
			*spread = widest
		}
		loss, accepted := o.Loss(walker), 0.0
		for range moves {
			if err := o.Err(); err != nil {
				return StopNone, err
			}
			i := r.IntN(len(walker))
			old := walker[i]
			walker[i] += *spread * r.NormFloat64()
			there := o.Loss(walker)
			if there-loss <= *temperature*r.ExpFloat64() {
				loss = there
				accepted++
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
