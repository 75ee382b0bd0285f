package forecast

import (
	"math"
	"slices"
)

// A smoothing is exponential smoothing of a level, a damped trend and changes to the
// seasons, in its error-correction form. It keeps no state: it runs through the past anew.
type smoothing struct {
	Level, Trend, Season float64 // the share of an error that each takes up
	Damping              float64 // of the trend, in each step
	Drift                float64 // added in each step
	Periods              []float64
	Effects              []float64 // of each input known ahead, on its own step
}

// fitSmoothing fits either a trend that adapts, or a steady drift.
func fitSmoothing(f frame, periods []float64, adapts bool) smoothing {
	s := smoothing{Level: 0.5, Periods: periods, Effects: sameStepEffects(f)}

	type setting struct {
		value   *float64
		choices []float64
	}
	settings := []setting{
		{value: &s.Level, choices: []float64{0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1}},
	}
	if periods != nil {
		s.Season = 0.05
		settings = append(settings,
			setting{value: &s.Season, choices: []float64{0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8}})
	}
	if adapts {
		s.Damping = 0.95
		settings = append(settings,
			setting{value: &s.Trend, choices: []float64{0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.8}},
			setting{value: &s.Damping, choices: []float64{0.8, 0.9, 0.95, 0.98, 1}})
	} else {
		s.Drift = slope(s.withoutEffects(f, f.len()))
	}
	least := math.Inf(1)
	for range 3 {
		for _, setting := range settings {
			best := *setting.value
			for _, *setting.value = range setting.choices {
				if loss := s.run(f, f.len()); loss < least {
					best, least = *setting.value, loss
				}
			}
			*setting.value = best
		}
	}
	return s
}

// sameStepEffects returns how much the target changes with each input that is known ahead.
func sameStepEffects(f frame) []float64 {
	terms := sameStep(f.ahead)
	coefficients, _ := newRegression(f, terms, true).solve(terms, 1)
	return coefficients[1:]
}

// effect returns what the inputs add to the target at a row.
func (s smoothing) effect(f frame, row int) (sum float64) {
	for c, effect := range s.Effects {
		sum += effect * f.columns[c+1][row]
	}
	return sum
}

func (s smoothing) withoutEffects(f frame, rows int) []float64 {
	values := slices.Clone(f.columns[0][:rows])
	for row := range values {
		values[row] -= s.effect(f, row)
	}
	return values
}

// slope returns that of the least-squares line.
func slope(values []float64) float64 {
	n := float64(len(values))
	sum := 0.0
	for i, v := range values {
		sum += (float64(i) - (n-1)/2) * v
	}
	return sum / max(1, n*(n*n-1)/12)
}

// run follows the target up to the origin, and writes its forecast from there on.
// It returns the sum of squared errors, one step ahead, before the origin.
func (s smoothing) run(f frame, origin int) (loss float64) {
	const startRows = 10
	start := s.withoutEffects(f, min(origin, startRows))
	trend := 0.0
	if s.Damping > 0 {
		trend = slope(start)
	}
	level := mean(start) - (trend+s.Drift)*float64(len(start)+1)/2
	level += s.Level * (start[0] - trend - s.Drift - level)

	changes := make([][]float64, len(s.Periods))
	for k, period := range s.Periods {
		changes[k] = make([]float64, int(period))
	}
	current := make([]*float64, len(changes))
	for row := range f.len() {
		trend *= s.Damping
		level += trend + s.Drift
		predicted := level + s.effect(f, row)
		for k, period := range s.Periods {
			current[k] = &changes[k][phase(row, period)]
			predicted += *current[k]
		}
		if row >= origin {
			f.columns[0][row] = predicted
			continue
		}
		if !f.known[row] {
			continue
		}
		e := f.columns[0][row] - predicted
		loss += e * e
		level += s.Level * e
		trend += s.Level * s.Trend * e
		for _, change := range current {
			*change += (1 - s.Level) * s.Season * e / float64(len(current))
		}
	}
	return loss
}

func (s smoothing) extend(f frame, origin int) { s.run(f, origin) }

func (s smoothing) terms() []term { return sameStep(len(s.Effects)) }

// sameStep returns the terms without a lag of the first so many inputs.
func sameStep(inputs int) (terms []term) {
	for c := 1; c <= inputs; c++ {
		terms = append(terms, term{Column: c})
	}
	return terms
}
