package boost

import (
	"math"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/lookup"
)

// An effect adds a number of its own to each output for each level of an input: for
// a shop, a postcode or a particular amount. Trees would need many rounds for that.
// It is a random effect in the statistician's sense: the numbers are shrunk as far
// as makes the residuals likeliest, and are all 0 unless the evidence is strong.
type effect struct {
	Lookup
	levels []uint16 // for each row; Rows() for none
	active []bool   // for each output
	found  bool     // it has been active at some time
}

func newEffect(table lookup.Table, outputs, rows int) *effect {
	table.Width = outputs
	return &effect{
		Lookup: Lookup{Table: table, Numbers: make([]float64, table.Size())},
		levels: make([]uint16, rows),
		active: make([]bool, outputs),
	}
}

// place notes the level of row i, whose input is v.
func (e *effect) place(i int, v float64) {
	switch {
	case e.Knots != nil:
		e.levels[i] = uint16(lookup.CountBelow(e.Knots[:len(e.Knots)-1], v))
	case v < 0:
		e.levels[i] = uint16(e.Levels)
	default:
		e.levels[i] = uint16(v)
	}
}

// updateEffects moves each effect half of the way to its best values, and keeps the residuals up to date.
func (b *Booster) updateEffects() {
	const step = 0.5
	for output := range b.outputs {
		z, residuals, curvatures := b.columns(output)
		noise := b.noise(output)
		for _, e := range b.effects {
			levels := e.Rows()
			sums, weights := make([]float64, levels+1), make([]float64, levels+1)
			for i, level := range e.levels[:len(residuals)] {
				sums[level] += residuals[i]
				weights[level] += curvatures[i]
			}
			for level := range levels {
				sums[level] += weights[level] * e.Numbers[level*e.Width+output]
			}
			penalty, active := bestPenalty(sums[:levels], weights[:levels], noise)
			if !active && !e.active[output] {
				continue
			}
			e.active[output] = active
			e.found = true
			changes := make([]float64, levels+1)
			for level := range levels {
				value := &e.Numbers[level*e.Width+output]
				changes[level] = -*value
				if active {
					changes[level] = step * b.limit(output, sums[level]/(weights[level]+penalty)-*value)
				}
				*value += changes[level]
			}
			for i, level := range e.levels {
				z[i] += changes[level]
			}
			for i, level := range e.levels[:len(residuals)] {
				residuals[i] -= curvatures[i] * changes[level]
			}
		}
	}
}

// noise is the variance of a residual of curvature 1.
func (b *Booster) noise(output int) float64 {
	if b.Classify && b.equalWeights {
		return 1
	}
	_, residuals, curvatures := b.columns(output)
	return kernel.Dot(residuals, residuals) / kernel.Sum(curvatures)
}

// bestPenalty returns the ridge penalty under which the levels' summed residuals are
// likeliest, and whether they are then far likelier than with no effect at all.
func bestPenalty(sums, weights []float64, noise float64) (penalty float64, active bool) {
	const strongEvidence = 8 // as a log-likelihood
	gain := 0.0              // with no shrinking and nothing charged: an upper bound
	for level, sum := range sums {
		gain += max(0, sum*sum/(weights[level]*noise+1e-300)-1)
	}
	if !(gain > 2*strongEvidence) {
		return 0, false
	}
	best := float64(strongEvidence)
	for trial := 0.25; trial < 2000; trial *= 2 {
		evidence := 0.0
		for level, sum := range sums {
			evidence += sum*sum/((weights[level]+trial)*noise) - math.Log(1+weights[level]/trial)
		}
		if evidence/2 > best {
			best = evidence / 2
			penalty = trial
		}
	}
	return penalty, penalty > 0
}
