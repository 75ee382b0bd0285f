package interval

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/backprop/backprop/internal/link"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// This file fits a Spread to the sizes of errors by boosting: again and again it
// finds the column that best explains which errors are larger than expected,
// and stops when none does beyond chance.

const (
	mostSteps      = 40
	mostCandidates = 16
	spreadFolds    = 5
	// largestRatio caps an error, as a multiple of the expected size, so that one freak makes no term.
	largestRatio = 6
)

// expectedSpread returns the growth of errors that goes with a link, if the rows are too few to show it alone.
func expectedSpread(h HeldOut, l link.Link) Spread {
	const enoughRows, least, beyond = 300, 0.05, 4
	if l.IsIdentity() || len(h.Errors) >= enoughRows {
		return nil
	}
	term := Term{Column: ofPrediction}
	most := beyond * max(1, l.Units(floats.Max(h.Predictions)))
	for units := min(1, max(least, l.Units(floats.Min(h.Predictions)))); units < most && len(term.Knots) < 24; units *= 2 {
		term.Knots = append(term.Knots, l.Zero+units*l.Unit)
		term.Effects = append(term.Effects, l.Power/2*math.Log(units))
	}
	return Spread{term}
}

// fitSpread also returns each row's spread as the other rows alone would give it
// (cross-fitting). By its own, its error would seem more usual than a new row's.
func fitSpread(h HeldOut) (Spread, []float64) {
	rows := len(h.Errors)
	weights := h.Weights
	if weights == nil {
		weights = slices.Repeat([]float64{1}, rows)
	}
	effect := h.designEffect()
	all := newBooster(h.Errors, weights, effect)
	steps := all.choose(h)

	clusters := rowset.Structure{Groups: h.Clusters}
	spreads := slices.Repeat([]float64{1}, rows)
	for fold := 0; fold < spreadFolds && steps != nil; fold++ {
		inFold := func(row int) bool { return clusters.RandomFold(row, spreadFolds) == fold }
		others := slices.Clone(weights)
		for row := range others {
			if inFold(row) {
				others[row] = 0
			}
		}
		b := newBooster(h.Errors, others, effect)
		for _, c := range steps {
			b.step(c)
		}
		for row := range spreads {
			if inFold(row) {
				spreads[row] = math.Exp(b.sums[row])
			}
		}
	}
	return all.spread, spreads
}

// A candidate is a term with no effects yet, and each row's place in it.
type candidate struct {
	Term
	size   int // of its effects
	places []int16
	along  []float32
}

// newCandidate returns nil for a number that hardly varies.
func newCandidate(h HeldOut, column int) *candidate {
	values := h.Predictions
	if column != ofPrediction {
		values = make([]float64, len(h.Errors))
		for i := range values {
			values[i] = h.X.At(i, column)
		}
	}
	c := &candidate{Term: Term{Column: column}}
	if layout := h.X.Layout(); column >= layout.Numbers() {
		c.size = layout.Levels[column-layout.Numbers()] + 1
	} else {
		c.Knots = knotsFor(values)
		c.size = len(c.Knots)
	}
	if c.size < 2 {
		return nil
	}
	c.places, c.along = make([]int16, len(values)), make([]float32, len(values))
	for i, v := range values {
		k, along := c.place(v)
		c.places[i], c.along[i] = int16(k), float32(along)
	}
	return c
}

// knotsFor returns more knots for more rows, closer together in the tails, where errors change most.
// Each lies between two values, so that none is a user's own.
func knotsFor(values []float64) (knots []float64) {
	const mostKnots, enoughValues, apart = 12, 2000, 1e-4
	count := min(max(int(0.8*math.Cbrt(float64(len(values)))), 2), mostKnots)
	sample := rowset.Pick(values, rowset.Sample(len(values), enoughValues))
	slices.Sort(sample)
	for k := range count {
		share := (1 - math.Cos(math.Pi*(float64(k)+0.5)/float64(count))) / 2
		rank := int(share * float64(len(sample)-1))
		knot := (sample[rank] + sample[min(rank+1, len(sample)-1)]) / 2
		if k == 0 || knot-knots[len(knots)-1] > apart {
			knots = append(knots, knot)
		}
	}
	return knots
}

// A booster is a Spread being fitted to the rows that have weight.
type booster struct {
	errors, weights []float64
	designEffect    float64
	spread          Spread
	sums            []float64 // of the terms, for each row
	usual           float64   // the size of an error whose spread is 1
	excess          []float64 // by what share each error is larger than expected
	variance        float64   // of those
}

func newBooster(errors, weights []float64, designEffect float64) *booster {
	b := &booster{errors: errors, weights: weights, designEffect: designEffect}
	b.sums, b.excess = make([]float64, len(errors)), make([]float64, len(errors))
	for i, e := range errors {
		b.excess[i] = math.Abs(e)
	}
	b.usual = stats.Mean(b.excess, weights)
	b.measure()
	return b
}

func (b *booster) measure() {
	for i, e := range b.errors {
		b.excess[i] = min(math.Abs(e)*math.Exp(-b.sums[i])/b.usual, largestRatio)
	}
	mean := stats.Mean(b.excess, b.weights)
	b.usual *= mean
	floats.Scale(1/mean, b.excess)
	floats.AddConst(-1, b.excess)
	b.variance = stat.MomentAbout(2, b.excess, 0, b.weights)
}

// evidence is what the rows say of a candidate's effects.
type evidence struct {
	excess, weight []float64 // summed for each effect
	surplus        float64   // χ², less what chance gives on average
	freedom        float64
}

func (b *booster) weigh(c *candidate) evidence {
	e := evidence{excess: make([]float64, c.size+1), weight: make([]float64, c.size+1), freedom: -1}
	squares := make([]float64, c.size+1)
	for i, k := range c.places {
		next := b.weights[i] * float64(c.along[i])
		this := b.weights[i] - next
		e.excess[k] += this * b.excess[i]
		e.excess[k+1] += next * b.excess[i]
		e.weight[k] += this
		e.weight[k+1] += next
		squares[k] += this * this
		squares[k+1] += next * next
	}
	for k, square := range squares {
		if square > 0 {
			e.surplus += e.excess[k] * e.excess[k] / square / b.variance / b.designEffect
			e.freedom++
		}
	}
	e.surplus -= e.freedom
	return e
}

// beyondChance is positive if the surplus is more than the best of so many candidates would have by chance.
func (e evidence) beyondChance(candidates int) float64 {
	deviations := 0.8 * math.Sqrt(2*math.Log(2*float64(candidates)))
	return e.surplus - deviations*(math.Sqrt(2.5*e.freedom)+deviations)
}

// step moves a term's effects towards the evidence: the less, the more of it could be chance.
func (b *booster) step(c *candidate) {
	e := b.weigh(c)
	if !(e.surplus > 0) {
		return
	}
	priorWeight := stats.Sum(e.weight) / e.surplus
	changes := make([]float64, c.size)
	for k := range changes {
		changes[k] = math.Log1p(e.excess[k] / (e.weight[k] + priorWeight))
	}
	for i, k := range c.places {
		b.sums[i] += between(changes, int(k), float64(c.along[i]))
	}
	b.measure()
	if known := slices.IndexFunc(b.spread, func(t Term) bool { return t.Column == c.Column }); known >= 0 {
		floats.Add(b.spread[known].Effects, changes)
	} else {
		b.spread = append(b.spread, Term{Column: c.Column, Knots: c.Knots, Effects: changes})
	}
}

// choose takes the steps that the evidence calls for, and returns them.
func (b *booster) choose(h HeldOut) (steps []*candidate) {
	const fewestRows, leastError = 20, 1e-6 // smaller ones are rounding
	if len(b.errors) < fewestRows || !(b.usual > leastError) {
		return nil
	}
	// Errors most often go with the prediction, so it has the first say, and needs the least evidence.
	var candidates []*candidate
	if c := newCandidate(h, ofPrediction); c != nil {
		candidates = append(candidates, c)
		steps = b.boost(candidates, 1)
	}
	columns := h.X.Layout().Width()
	promise := map[int]float64{ofPrediction: math.Inf(1)}
	for column := range columns {
		if c := newCandidate(h, column); c != nil {
			promise[column] = b.weigh(c).beyondChance(columns)
			candidates = append(candidates, c)
			slices.SortStableFunc(candidates, func(a, b *candidate) int {
				return cmp.Compare(promise[b.Column], promise[a.Column])
			})
			candidates = candidates[:min(len(candidates), mostCandidates)]
		}
	}
	return append(steps, b.boost(candidates, columns+1)...)
}

// boost steps with the best of the candidates, which were chosen from so many, while one is beyond chance.
func (b *booster) boost(candidates []*candidate, chosenFrom int) (steps []*candidate) {
	for range mostSteps {
		var best *candidate
		most := 0.0
		for _, c := range candidates {
			if promise := b.weigh(c).beyondChance(chosenFrom); promise > most {
				best, most = c, promise
			}
		}
		if best == nil {
			break
		}
		b.step(best)
		steps = append(steps, best)
	}
	return steps
}

// evenOut returns a term that makes 90% intervals cover alike in each fifth of the predictions,
// and applies it to the spreads. Errors of one mean size may still have longer or shorter tails.
func evenOut(h HeldOut, spreads []float64) (term Term, ok bool) {
	const parts, fewestRows = 5, 1000
	const chance = 1.5 // about the variance of the logarithm of such a quantile, times its rows
	independent := float64(len(spreads)) / h.designEffect()
	if independent < fewestRows {
		return term, false
	}
	reachOf := func(rows []int) float64 {
		sizes := make([]float64, len(rows))
		for i, row := range rows {
			sizes[i] = math.Abs(h.Errors[row] / spreads[row])
		}
		sizes = ascending(sizes, rowset.Pick(h.Weights, rows))
		return sizes[len(sizes)*9/10]
	}
	order := rowset.All(len(spreads))
	floats.Argsort(slices.Clone(h.Predictions), order)
	overall := reachOf(order)
	term.Column = ofPrediction
	for rows := range slices.Chunk(order, (len(order)+parts-1)/parts) {
		term.Knots = append(term.Knots, h.Predictions[rows[len(rows)/2]])
		term.Effects = append(term.Effects, math.Log(reachOf(rows)/overall))
	}
	trust := 1 - chance*parts/independent/stat.Variance(term.Effects, nil)
	if !(trust > 0) || !rising(term.Knots) {
		return term, false
	}
	floats.Scale(trust, term.Effects)
	for i, prediction := range h.Predictions {
		spreads[i] *= Spread{term}.at(nil, prediction)
	}
	return term, true
}
