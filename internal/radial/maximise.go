package radial

import (
	"context"
	"math"
	"slices"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/lsq"
)

// maximise moves the prior's settings to where the evidence is highest, by at most
// so many damped Newton steps, and returns the cost there. It stops early if ctx is done.
func (e *evidence) maximise(ctx context.Context, p *prior, steps int) float64 {
	const (
		longestStep            = 2.0 // in any one setting
		leastDamping, giveUpAt = 0.01, 1e4
		leastGain              = 0.05
	)
	cost := e.usableCost(p)
	size := len(p.settings)
	gradient, step := make([]float64, size), packed(1, size)
	hessian, solver := packed(size, size), lsq.NewWhitener(size)
	damping := 1.0
	for ; steps > 0 && ctx.Err() == nil && !math.IsInf(cost, 0); steps-- {
		e.linearize(p, gradient, hessian)
		from, before := slices.Clone(p.settings), cost
		for {
			kernel.Copy(solver.H(), hessian)
			for i := range size {
				solver.H().Row(i)[i] += damping
			}
			if solver.Factor() {
				copy(step.Data, gradient)
				solver.Solve(step)
				for i, change := range step.Data {
					p.settings[i] = from[i] - min(max(change, -longestStep), longestStep)
				}
				cost = e.cost(p)
			}
			if cost < before {
				break
			}
			damping = max(4*damping, 0.5)
			if damping > giveUpAt {
				copy(p.settings, from)
				return e.cost(p)
			}
		}
		if before-cost < leastGain {
			break
		}
		damping = max(damping/3, leastDamping)
	}
	return cost
}

// usableCost returns the cost, after adding noise if K is singular without.
func (e *evidence) usableCost(p *prior) float64 {
	for range 10 {
		cost := e.cost(p)
		if cost < math.Inf(1) {
			return cost
		}
		p.settings[p.noise] = max(p.settings[p.noise], math.Log(leastNoise)) + 2
	}
	return math.Inf(1)
}

// occamCost is what to add to the cost at its minimum to account for the settings'
// freedom, so that priors with more and with fewer can be compared (Laplace's
// approximation). The last cost must have been computed for p.
func (e *evidence) occamCost(p *prior) float64 {
	solver, cost := lsq.NewWhitener(len(p.settings)), 0.0
	e.linearize(p, make([]float64, len(p.settings)), solver.H())
	for i, b := range p.beliefs {
		_, atMean := b.penalty(b.mean)
		_, here := b.penalty(p.settings[i])
		solver.H().Row(i)[i] += atMean - here
		cost -= math.Log(atMean) / 2
	}
	if !solver.Factor() {
		return math.Inf(1)
	}
	return cost + solver.LogDet/2
}
