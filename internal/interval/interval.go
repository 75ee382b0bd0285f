// Package interval turns held-out errors into prediction intervals for each row.
//
// A row's interval has three parts. Its Spread says how large errors tend to be
// on rows like it. Held-out errors, each divided by its own row's spread, give the
// Scores, whose quantiles are the multiples of the spread to go up and down (split
// conformal prediction: Lei et al., 2018). Its Distance from the training rows
// and its Drift beyond their times widen it further, where held-out errors can say nothing.
//
// All numbers here are on the networks' scale, where a target's deviation is 1.
// The names of exported fields are in users' files.
package interval

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/link"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

const (
	// mostRows bounds the held-out errors that a Model keeps on each side.
	mostRows = 9999
	// HighestLevel is the highest level that so many can support.
	HighestLevel = mostRows / (mostRows + 1.0)
	// fewRows cannot tell the upper tail from the lower.
	fewRows = 120
)

// A Model gives the intervals of one target. Its zero value has no rows.
type Model struct {
	Rows     int       // how many held-out rows it rests on; uneven weights make them count as fewer
	Scores   []float64 // ascending, between a first and a last that bound them all in size
	Spread   Spread
	Distance Distance
	Drifts   []Drift
}

// HeldOut is rows that were not trained on, with one target's predictions for them.
type HeldOut struct {
	X                   *rowset.Matrix
	Predictions, Errors []float64 // an error is the actual value less the prediction
	Weights             []float64 // nil: equal
	Clusters            []int32   // numbers, from 0, the sets of rows whose errors may be alike; nil: none
}

// designEffect is how many of the rows tell as much as one independent row would (Kish, 1965).
func (h HeldOut) designEffect() float64 {
	if h.Clusters == nil {
		return 1
	}
	sums := make([]float64, slices.Max(h.Clusters)+1)
	for i, e := range h.Errors {
		sums[h.Clusters[i]] += e
	}
	if effect := kernel.Dot(sums, sums) / kernel.Dot(h.Errors, h.Errors); effect > 1 {
		return effect
	}
	return 1
}

// Fit returns the Model of some held-out rows, without its Distance.
// The errors are expected to grow as the link says.
func Fit(h HeldOut, l link.Link) Model {
	expected := expectedSpread(h, l)
	spreads := make([]float64, len(h.Errors))
	for i, prediction := range h.Predictions {
		spreads[i] = expected.at(nil, prediction)
	}
	relative := h
	relative.Errors = floats.DivTo(make([]float64, len(spreads)), h.Errors, spreads)
	shown, factors := fitSpread(relative)
	floats.Mul(spreads, factors)

	m := Model{Spread: slices.Concat(expected, shown)}
	if term, ok := evenOut(h, spreads); ok {
		m.Spread = append(m.Spread, term)
	}
	m.setScores(h, spreads)
	return m
}

// Calibrate takes the Scores from other rows, on which the Spread was not fitted.
func (m *Model) Calibrate(h HeldOut) {
	spreads := make([]float64, len(h.Errors))
	row := make([]float64, h.X.Layout().Width())
	for i := range spreads {
		h.X.Row(row, i)
		spreads[i] = m.Spread.at(row, h.Predictions[i])
	}
	m.setScores(h, spreads)
}

func (m *Model) setScores(h HeldOut, spreads []float64) {
	// A few independent errors span less than new ones will, by about as much as Student's t allows for.
	effect := h.designEffect()
	allowance := 1 + 2*(effect-1)/float64(len(spreads))
	scores, sizes := make([]float64, len(spreads)), make([]float64, len(spreads))
	for i, spread := range spreads {
		scores[i] = allowance * h.Errors[i] / spread
		sizes[i] = math.Abs(scores[i])
	}
	sizes = ascending(sizes, h.Weights)
	if float64(len(sizes)) < fewRows*effect {
		m.SetSizes(stats.ThinRanks(sizes, mostRows))
		return
	}
	scores = ascending(scores, h.Weights)
	if len(scores) > 2*mostRows+1 {
		scores = rowset.Pick(scores, rowset.Spaced(len(scores), 2*mostRows+1))
	}
	largest := sizes[len(sizes)-1]
	m.Rows = len(sizes)
	m.Scores = slices.Concat([]float64{-largest}, scores, []float64{largest})
}

func ascending(values, weights []float64) []float64 {
	if weights != nil {
		return stats.UnweightedRanks(values, weights)
	}
	stats.SortFinite(values, stats.PivotRounds(values))
	return values
}

// SetSizes makes the intervals symmetric, from the ascending sizes of n scores.
// Their half-width is then the ⌈level·(n + 1)⌉-th size.
func (m *Model) SetSizes(sizes []float64) {
	m.Rows, m.Scores = len(sizes), nil
	if m.Rows == 0 {
		return
	}
	above := append(slices.Clone(sizes), sizes[m.Rows-1])
	for _, size := range slices.Backward(above) {
		m.Scores = append(m.Scores, -size)
	}
	m.Scores = slices.Concat(m.Scores, []float64{0}, above)
}

// slack keeps a rank from being rounded up for a rounding error, even one of float32:
// 0.9/(1 − 0.9) is a hair above 9.
const slack = 1 - 2e-7

// RowsNeeded returns how many held-out rows it takes to reach a level.
func RowsNeeded(level float64) int { return int(math.Ceil(level / (1 - level) * (1 - 1e-10))) }

// Reach returns how far below and above the prediction a row's interval reaches.
// The row is encoded, and far holds its numbers without any limit. It is overwritten.
func (m *Model) Reach(level float64, row, far []float64, prediction float64) (below, above float64) {
	last := len(m.Scores) - 1
	rank := int(math.Ceil((1 + level) / 2 * (float64(last) * slack)))
	spread := m.Spread.at(row, prediction)
	below, above = m.Scores[last-rank]*spread, m.Scores[rank]*spread
	variance := 0.0
	for _, d := range m.Drifts {
		variance += d.variance(far)
	}
	// Drift is independent of the held-out errors, so their squares add up.
	drift := math.Sqrt(variance) * normal90 * tail(level)
	drifted := func(end float64) float64 { return math.Hypot(end, drift) - math.Abs(end) }
	widening := m.Distance.at(row, far) * tail(level)
	return below - widening - drifted(below), above + widening + drifted(above)
}

// normal90 is how many deviations a normal distribution's 90% interval reaches.
const normal90 = 1.645

// tail is how the widening grows with the level: as a Laplace distribution's, and to 1 at 90%.
func tail(level float64) float64 { return math.Log(1-level) / -math.Ln10 }

// Formula describes Reach, for an export.
func (m *Model) Formula(level, row, far, prediction *formula.Value) (below, above *formula.Value) {
	last := float64(len(m.Scores) - 1)
	negativeRank := level.By(formula.Add, 1).By(formula.Div, -2).By(formula.Mul, last*slack).Apply(formula.Floor, 0)
	ranks := formula.NewJoin(negativeRank.By(formula.Add, last), negativeRank.By(formula.Mul, -1))
	scores := func(side int) *formula.Value { return ranks.Pick(side).Rows(1, [][]float64{m.Scores}) }
	spread := m.Spread.describe(row, prediction)
	below, above = scores(0).With(formula.Mul, spread), scores(1).With(formula.Mul, spread)
	if len(m.Distance.Radii) == 0 {
		return below, above
	}
	tail := level.By(formula.Mul, -1).By(formula.Add, 1).Apply(formula.Log, 0).By(formula.Div, -math.Ln10)
	widening := m.Distance.describe(row, far).With(formula.Mul, tail)
	if len(m.Drifts) == 0 {
		return below.With(formula.Sub, widening), above.With(formula.Add, widening)
	}
	var variances []*formula.Value
	for _, drift := range m.Drifts {
		variances = append(variances, drift.describe(far))
	}
	squared := formula.NewJoin(variances...).Sum().With(formula.Mul, tail).With(formula.Mul, tail)
	squared = squared.By(formula.Mul, normal90*normal90)
	widened := func(end *formula.Value) *formula.Value {
		drifted := end.With(formula.Mul, end).With(formula.Add, squared).Apply(formula.Sqrt, 0)
		return drifted.With(formula.Sub, end.Apply(formula.Abs, 0)).With(formula.Add, widening)
	}
	return below.With(formula.Sub, widened(below)), above.With(formula.Add, widened(above))
}

// Check refuses a Model that no fit on rows of that layout could have made.
func (m *Model) Check(layout rowset.Layout) error {
	hasScores := m.Rows == 0 || len(m.Scores) >= 3
	sorted := kernel.Finite(m.Scores) && slices.IsSorted(m.Scores)
	badDrift := slices.ContainsFunc(m.Drifts, func(d Drift) bool { return !d.fits(layout) })
	if m.Rows < 0 || !hasScores || !sorted || badDrift || !m.Spread.fits(layout) || !m.Distance.fits(layout) {
		return errors.New("its held-out errors are impossible")
	}
	return nil
}
