package linesearch

import (
	"math"
	"testing"
)

func TestSearchMeetsTheWolfeConditions(t *testing.T) {
	for name, f := range map[string]func(x float64) (value, slope float64){
		"a parabola":   func(x float64) (float64, float64) { return (x - 3) * (x - 3), 2 * (x - 3) },
		"a long tail":  func(x float64) (float64, float64) { return -x / (x*x + 2), (x*x - 2) / (x*x + 2) / (x*x + 2) },
		"a steep wall": func(x float64) (float64, float64) { return math.Pow(x, 8) - x, 8*math.Pow(x, 7) - 1 },
		"a concave start": func(x float64) (float64, float64) {
			x += 0.1
			return x*x*x*x - 2*x*x, 4*x*x*x - 4*x
		},
		"ripples": func(x float64) (float64, float64) {
			return (x-5)*(x-5) + math.Sin(9*x), 2*(x-5) + 9*math.Cos(9*x)
		},
	} {
		for _, first := range []float64{1e-5, 1e-2, 1, 30, 1e4} {
			value, slope := f(0)
			search, trial, trials := New(value, slope), Point{}, 0
			for step, more := first, true; more && trials <= 25; trials++ {
				trial.Step = step
				trial.Value, trial.Slope = f(step)
				step, more = search.Next(trial)
			}
			if trials > 25 || trial.Value > value+1e-4*slope*trial.Step || math.Abs(trial.Slope) > -0.9*slope {
				t.Errorf("%s from %v: ended at %+v after %d trials", name, first, trial, trials)
			}
		}
	}
}

func TestCubicMinimumIsExactForACubic(t *testing.T) {
	at := func(x float64) Point { return Point{Step: x, Value: x*x*x - 12*x, Slope: 3*x*x - 12} }
	for _, got := range []float64{cubicMinimum(at(0), at(5)), cubicMinimum(at(5), at(0)), cubicMinimum(at(0), at(1))} {
		if math.Abs(got-2) > 1e-14 {
			t.Errorf("got %v, want 2", got)
		}
	}
}
