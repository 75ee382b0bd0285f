package forecast_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/backprop/backprop/forecast"
	. "github.com/backprop/backprop/internal/testutil"
)

// day 0 is a Monday.
func day(i int) time.Time { return month(0).AddDate(0, 0, i) }

// demand is 1 to 7 on the given share of the days, and otherwise 0. Its mean is 4 × share.
func demand(n int, share float64, seed uint64) []float64 {
	random := rand.New(rand.NewPCG(seed, 1))
	return sequence(n, func(int) float64 {
		if random.Float64() < share {
			return float64(1 + random.IntN(7))
		}
		return 0
	})
}

func TestForecastsAreMeans(t *testing.T) {
	for name, c := range map[string]struct {
		draw  func(seed uint64) []float64
		mean  float64
		scale string
	}{
		"intermittent": {mean: 1.2, draw: func(seed uint64) []float64 { return demand(300, 0.3, seed) }},
		"with rare large orders": {mean: (1.2*299 + 300) / 300, draw: func(seed uint64) []float64 {
			y := demand(300, 0.3, seed)
			y[100], y[180], y[250] = 100, 100, 100
			return y
		}},
		"lognormal": {mean: math.Exp(0.32), scale: "logarithm", draw: func(seed uint64) []float64 {
			e := noise(300, seed)
			return sequence(300, func(i int) float64 { return math.Exp(0.8 * e[i]) })
		}},
		"squared normal": {mean: 2.5*2.5 + 1, scale: "square root", draw: func(seed uint64) []float64 {
			e := noise(300, seed)
			return sequence(300, func(i int) float64 { return (2.5 + e[i]) * (2.5 + e[i]) })
		}},
	} {
		var next []float64
		for seed := range uint64(4) {
			past := counted(c.draw(seed))
			f := fit(t, past, byTime)
			wantSummary(t, f, c.scale)
			next = append(next, predict(t, f, past, 28)...)
		}
		WantNear(t, name, []float64{stat.Mean(next, nil) / c.mean}, []float64{1}, 0.1)
	}
}

func TestAbsentCountsAreAskedAbout(t *testing.T) {
	for _, share := range []float64{0.3, 0.15} {
		y := demand(300, share, 1)
		y[0], y[299] = 4, 4
		recorded := dated(y, day)
		days := sequence(300, func(i int) int { return i })
		listed := recorded.Rows(slices.DeleteFunc(days, func(i int) bool { return y[i] == 0 }))
		WantError(t, ErrorOf(forecast.Fit(t.Context(), listed, "y", byTime)), "Options.Absent", "300 steps of 1 day")

		f := fit(t, listed, forecast.Options{Time: "t", Absent: "zero"})
		f = Must(forecast.Load(bytes.NewReader(SavedBytes(t, f))))
		WantNear(t, "zero", predict(t, f, listed, 7), predict(t, fit(t, recorded, byTime), recorded, 7), 0)
		f = fit(t, listed, forecast.Options{Time: "t", Absent: "unknown"})
		WantNear(t, "unknown", predict(t, f, listed, 7)[6:], []float64{4}, 1)
	}
}

func TestClosedStepsAreZero(t *testing.T) {
	hour := func(i int) time.Time { return day(0).Add(time.Duration(i) * time.Hour) }
	for want, c := range map[string]struct {
		time   func(int) time.Time
		n      int // the last of them is closed
		closed func(int) bool
	}{
		"1 of every 7 steps":     {time: day, n: 140, closed: func(i int) bool { return i%7 == 6 }},
		"2 of every 12 steps":    {time: month, n: 61, closed: func(i int) bool { return i%12 < 2 }},
		"108 of every 168 steps": {time: hour, n: 672, closed: func(i int) bool { return i%24 < 14 || i/24%7 == 6 }},
	} {
		t.Run(want, func(t *testing.T) {
			const steps = 30
			truth := sequence(c.n+steps, func(i int) float64 {
				if c.closed(i) {
					return 0
				}
				return 100
			})
			e := noise(c.n, 1)
			y := sequence(c.n, func(i int) float64 { return truth[i] * (1 + 0.05*e[i]) })
			f := fit(t, dated(y, c.time), byTime)
			next := Must(f.Intervals(dated(y, c.time), steps, 0.9))
			wantError(t, Must(next.Floats("y")), truth[c.n:], 6)
			for i, high := range Must(next.Floats("y_high")) {
				if (high == 0) != c.closed(c.n+i) {
					t.Errorf("step %d reaches %v", i+1, high)
				}
			}
			wantSummary(t, f, want, " values\n")
			y[c.n-1] = 80
			WantError(t, ErrorOf(f.Predict(dated(y, c.time), 1)), "always been zero")
		})
	}
}

func TestChanceZerosCloseNothing(t *testing.T) {
	y := demand(36, 0.3, 1)
	y[0], y[12], y[24] = 0, 0, 0
	past := dated(y, month)
	next := Must(fit(t, past, byTime).Intervals(past, 1, 0.9))
	if Must(next.Floats("y_high"))[0] == 0 {
		t.Error("January is closed")
	}
}
