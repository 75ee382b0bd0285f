package interval

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// A Drift is how a target wanders with time, away from what a model makes of
// later times. It is taken for a random walk, whose variance grows evenly.
type Drift struct {
	Column   int     // the number that is the time
	From, To float64 // held-out errors cover these times already
	Rate     float64 // of the variance
}

func (d Drift) variance(far []float64) float64 {
	return d.Rate * beyond(far[d.Column], d.From, d.To)
}

func (d Drift) describe(far *formula.Value) *formula.Value {
	return beyondFormula(far.Pick(d.Column), d.From, d.To).By(formula.Mul, d.Rate)
}

func (d Drift) fits(layout rowset.Layout) bool {
	return d.Column >= 0 && d.Column < layout.Numbers() && d.From <= d.To && d.Rate >= 0 && !math.IsInf(d.Rate, 0)
}

// FitDrifts returns a Drift for each target y of a model that was trained on x. If judgedAhead,
// its held-out rows were later than their training rows, and so have drifted a while already.
func FitDrifts(x, y *rowset.Matrix, predict Predictor, column int, judgedAhead bool) ([]Drift, error) {
	const enoughRows = 2000
	const lag = 0.15 // the time over which changes are measured, as a share of the training times
	// The rate rests on a few changes, and a model is least sure of its level and slope at the end.
	const allowance = 2.5
	sample := rowset.Sample(x.Len(), enoughRows)
	rows := x.Pick(sample).Dense()
	times := mat.Col(nil, column, rows)
	first, last := floats.Min(times), floats.Max(times)
	span := last - first
	at := func(time float64) (*mat.Dense, error) {
		for i := range sample {
			rows.Set(i, column, time)
		}
		return predict(rows)
	}
	now, err := at(last)
	if err != nil {
		return nil, err
	}
	later, err := at(last + lag*span)
	if err != nil {
		return nil, err
	}
	drifts := make([]Drift, y.Layout().Width())
	for k := range drifts {
		drifts[k] = Drift{Column: column, From: first, To: last}
		if judgedAhead {
			drifts[k].To += span / 20
		}
		// What is left is the target's own course in time, less the line on which the model goes on.
		course := mat.Col(nil, k, y.Pick(sample))
		floats.Sub(course, mat.Col(nil, k, now))
		rise := stats.Mean(mat.Col(nil, k, later), nil) - stats.Mean(mat.Col(nil, k, now), nil)
		if span > 0 {
			floats.AddScaled(course, -rise/(lag*span), times)
			drifts[k].Rate = allowance * meanSquareChange(course, times, lag) / (lag * span)
		}
	}
	return drifts, nil
}

// meanSquareChange returns that of the level of some values over a share of their times, less what noise would give.
func meanSquareChange(values, times []float64, lag float64) float64 {
	const stretches = 20
	first, last := floats.Min(times), floats.Max(times)
	var means, rows [stretches]float64
	squares, spare := 0.0, 0.0
	for i, v := range values {
		k := min(int((times[i]-first)/(last-first)*stretches), stretches-1)
		spare += min(rows[k], 1)
		rows[k]++
		step := v - means[k]
		means[k] += step / rows[k]
		squares += step * (v - means[k])
	}
	noise := squares / max(spare, 1)
	var sum, pairs float64
	for a, b := 0, int(lag*stretches); b < stretches; a, b = a+1, b+1 {
		if rows[a] > 0 && rows[b] > 0 {
			const margin = 1.5 // so that chance alone seldom shows as drift
			sum += (means[b]-means[a])*(means[b]-means[a]) - margin*noise*(1/rows[a]+1/rows[b])
			pairs++
		}
	}
	return max(sum, 0) / max(pairs, 1)
}
