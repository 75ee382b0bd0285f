package backprop

import (
	"cmp"
	"fmt"
	"math"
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
	Spread     float64 // the deviation of the first generation around the network's weights, and of mutations; 0: 1
	Mutation   float64 // the chance for each weight of a child; 0: one weight in each child, on average
}

// Start implements [Optimizer].
func (g Genetic) Start(o *Objective) (Step, error) {
	if err := firstError(o.check(), checkNotNegative("Spread", g.Spread), checkFraction("Mutation", g.Mutation)); err != nil {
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
				if rival := r.IntN(size); losses[rival] < losses[best] {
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
			if losses[i] = o.Loss(member(i)); math.IsNaN(losses[i]) {
				losses[i] = math.Inf(1)
			}
			if losses[i] < losses[best] {
				best = i
			}
		}
		copy(w, member(best))
		for i := range size {
			mother, father, child := winner(), winner(), children[i*n:][:n]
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
