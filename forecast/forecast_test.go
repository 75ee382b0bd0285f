package forecast_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/forecast"
	. "github.com/backprop/backprop/internal/testutil"
)

var byTime = forecast.Options{Time: "t"}

func sequence[T any](n int, at func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = at(i)
	}
	return values
}

func noise(n int, seed uint64) []float64 { return NumbersOf(NormalMatrix(n, 1, seed)) }

func month(i int) time.Time { return time.Date(2001, time.Month(1+i), 1, 0, 0, 0, 0, time.UTC) }

func wave(i int, period float64) float64 { return math.Sin(2 * math.Pi * float64(i) / period) }

// counted returns a table of y and any other columns, in which t counts the rows.
func counted(y []float64, others ...backprop.Column) *backprop.Table {
	steps := backprop.FloatColumn("t", sequence(len(y), func(i int) float64 { return float64(i) }))
	return Must(backprop.NewTable(append(others, steps, backprop.FloatColumn("y", y))...))
}

func dated(y []float64, at func(int) time.Time) *backprop.Table {
	return Must(counted(y).With(backprop.TimeColumn("t", sequence(len(y), at))))
}

// hidden returns y with nothing known from a row on.
func hidden(y []float64, from int) []float64 {
	return append(slices.Clone(y[:from]), slices.Repeat([]float64{math.NaN()}, len(y)-from)...)
}

func fit(t testing.TB, past *backprop.Table, options forecast.Options) *forecast.Forecaster {
	t.Helper()
	f, err := forecast.Fit(t.Context(), past, "y", options)
	NoError(t, err)
	return f
}

func predict(t testing.TB, f *forecast.Forecaster, past *backprop.Table, steps int) []float64 {
	t.Helper()
	next, err := f.Predict(past, steps)
	NoError(t, err)
	return Must(next.Floats("y"))
}

// wantError checks the root mean squared error.
func wantError(t *testing.T, got, want []float64, most float64) {
	t.Helper()
	sum := 0.0
	for i := range want {
		sum += (got[i] - want[i]) * (got[i] - want[i])
	}
	rmse := math.Sqrt(sum / float64(len(want)))
	t.Logf("RMSE %.3g", rmse)
	if !(rmse <= most) {
		t.Errorf("the RMSE is over %v", most)
	}
}

func wantSummary(t *testing.T, f *forecast.Forecaster, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(f.String(), part) {
			t.Errorf("%q is not in\n%v", part, f)
		}
	}
}

// sales grow by 1% a month, with a season in proportion and a peak in December.
func sales(i int) float64 {
	v := 100 * math.Exp(0.01*float64(i)) * (1 + 0.2*wave(i, 12))
	if i%12 == 11 {
		v *= 1.3
	}
	return v
}

// noisySales are off by 2%.
func noisySales(n int) []float64 {
	e := noise(n, 1)
	return sequence(n, func(i int) float64 { return sales(i) * (1 + 0.02*e[i]) })
}

func TestGrowingSeasons(t *testing.T) {
	for n, share := range map[int]float64{24: 0.05, 40: 0.03, 144: 0.02} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			past := dated(noisySales(n), month)
			f := fit(t, past, byTime)
			wantError(t, predict(t, f, past, 12), sequence(n+12, sales)[n:], share*sales(n))
			wantSummary(t, f, "1 month", "Seasons: 12 steps")
			if n > 100 {
				wantSummary(t, f, "logarithm")
			}
		})
	}
}

func TestGapsAndUnsortedRows(t *testing.T) {
	y := noisySales(120)
	random := rand.New(rand.NewPCG(1, 2))
	for range 12 {
		y[random.IntN(120)] = math.NaN()
	}
	y[0], y[119] = math.NaN(), math.NaN()
	rows := slices.DeleteFunc(random.Perm(120), func(i int) bool { return 50 <= i && i < 65 || i%17 == 5 })
	past := dated(y, month).Rows(rows)
	next := Must(fit(t, past, byTime).Predict(past, 12))
	wantError(t, Must(next.Floats("y")), sequence(131, sales)[119:], 0.025*sales(120))
	if first := Must(next.Times("t"))[0]; !first.Equal(month(119)) { // the row with no target
		t.Errorf("the forecast starts at %v", first)
	}
}

func TestALoneSpikeIsLeftOut(t *testing.T) {
	for _, factor := range []float64{10, 0} {
		y := noisySales(72)
		y[69] *= factor
		past := dated(y, month)
		f := fit(t, past, byTime)
		wantError(t, predict(t, f, past, 12), sequence(84, sales)[72:], 0.03*sales(72))
		wantSummary(t, f, "71 values, with 1 lone spike left out")
	}
}

func TestAYearlyPeakIsKept(t *testing.T) {
	y := noise(130, 1)
	y[30], y[82] = 50, 50
	past := dated(y, week)
	if next := predict(t, fit(t, past, byTime), past, 52); next[134-130] < 30 {
		t.Errorf("the peak is %v", next[134-130])
	}
}

func week(i int) time.Time { return day(7 * i) }

func TestASmoothYearIsFoundInWeeks(t *testing.T) {
	const known, steps = 156, 26
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 1))
		offer := sequence(known+steps, func(int) float64 { return float64(random.IntN(8) / 7) })
		want := sequence(known+steps, func(i int) float64 {
			return float64(500+i) * (1 + wave(i, 365.25/7)/4) * (1 + offer[i]/2)
		})
		y := sequence(known+steps, func(i int) float64 { return want[i] * (1 + 0.05*random.NormFloat64()) })
		table := Must(dated(hidden(y, known), week).With(backprop.FloatColumn("offer", offer)))
		f := fit(t, table, forecast.Options{Time: "t", Ahead: []string{"offer"}})
		wantSummary(t, f, "Seasons: 52.1786 steps")
		wantError(t, predict(t, f, table, steps), want[known:], 80)
	}
}

func TestNoiseSeldomGetsASeason(t *testing.T) {
	const series = 60
	seasonal := 0
	for seed := range uint64(series) {
		if !strings.Contains(fit(t, dated(noise(36, seed), month), byTime).String(), "Seasons: none") {
			seasonal++
		}
	}
	if seasonal > series/6 {
		t.Errorf("%d of %d have one", seasonal, series)
	}
}

// The two weeks before Christmas come a little earlier each year, and then jump back.
func TestIntervalsCoverAPeakThatMoves(t *testing.T) {
	const years, known, steps = 7, 200, 13 // from November
	covered := 0
	for year := range years {
		at := func(i int) time.Time { return week(i).AddDate(0, 0, year) }
		e := noise(known+steps, uint64(year))
		y := sequence(known+steps, func(i int) float64 {
			if at(i).Month() == time.December && 8 <= at(i).Day() && at(i).Day() < 22 {
				return 1000 + 50*e[i]
			}
			return 500 + 25*e[i]
		})
		past := dated(y[:known], at)
		next := Must(fit(t, past, byTime).Intervals(past, steps, 0.9))
		low, high := Must(next.Floats("y_low")), Must(next.Floats("y_high"))
		for i, v := range y[known:] {
			if low[i] <= v && v <= high[i] {
				covered++
			}
		}
	}
	t.Logf("%d of %d are covered", covered, years*steps)
	if covered < years*steps*85/100 {
		t.Error("that is too few")
	}
}

func TestExactSeriesAreContinued(t *testing.T) {
	for name, at := range map[string]func(int) float64{
		"zero":     func(int) float64 { return 0 },
		"constant": func(int) float64 { return 0.1 },
		"line":     func(i int) float64 { return 5 - 2*float64(i) },
		"doubling": func(i int) float64 { return math.Exp2(float64(i-60) / 10) },
		"sawtooth": func(i int) float64 { return float64(i%5) - 2 },
		"sine":     func(i int) float64 { return wave(i, 8.7) },
	} {
		y := sequence(80, at)
		past := counted(y[:60])
		WantNear(t, name, predict(t, fit(t, past, byTime), past, 20), y[60:], 1e-3)
	}
}

func TestSeasonsAreFound(t *testing.T) {
	every := func(step time.Duration) func(int) time.Time {
		return func(i int) time.Time { return month(0).Add(time.Duration(i) * step) }
	}
	for _, c := range []struct {
		want string
		n    int
		time func(int) time.Time // nil: counted
		at   func(int) float64
	}{
		{want: "none", n: 200, time: month, at: func(int) float64 { return 0 }},
		{want: "none", n: 200, at: func(i int) float64 { return float64(i) / 50 }},
		{want: "9 steps", n: 120, at: func(i int) float64 { return float64(i % 9 / 7 * 3) }},
		{want: "52.1786 steps", n: 260, time: every(7 * 24 * time.Hour),
			at: func(i int) float64 { return 2 * wave(i, 365.25/7) }},
		{want: "7 steps, 365.25 steps", n: 1100, time: every(24 * time.Hour),
			at: func(i int) float64 { return float64(i%7/5) + 2*wave(i, 365.25) }},
		{want: "24 steps, 168 steps", n: 900, time: every(time.Hour),
			at: func(i int) float64 { return wave(i, 24) * float64(3-2*(i/24%7/5)) }},
	} {
		t.Run(c.want, func(t *testing.T) {
			e := noise(c.n, 2)
			y := sequence(c.n, func(i int) float64 { return c.at(i) + 0.3*e[i] })
			past := counted(y)
			if c.time != nil {
				past = dated(y, c.time)
			}
			f := fit(t, past, byTime)
			wantSummary(t, f, "Seasons: "+c.want+"\n")
			wantError(t, predict(t, f, past, 60), sequence(c.n+60, c.at)[c.n:], 0.3)
		})
	}
	past := dated(noisySales(60), month)
	wantSummary(t, fit(t, past, forecast.Options{Time: "t", Seasons: []float64{}}), "Seasons: none")
	wantSummary(t, fit(t, past, forecast.Options{Time: "t", Seasons: []float64{12, 6}}), "6 steps, 12 steps")
}

func TestAFallingSeriesStopsAtZero(t *testing.T) {
	e := noise(40, 3)
	past := counted(sequence(40, func(i int) float64 { return 100 - 2*float64(i) + e[i] }))
	next := Must(fit(t, past, byTime).Intervals(past, 40, 0.9))
	if y, low := Must(next.Floats("y")), Must(next.Floats("y_low")); y[39] != 0 || slices.Min(low) != 0 {
		t.Errorf("the forecast is %v, from %v", y, low)
	}
}

// The 90% interval of a random walk is ±1.645·√steps.
func TestIntervalsOfARandomWalk(t *testing.T) {
	const walks = 6
	ahead := []int{1, 4, 12, 48}
	ratios := make([]float64, len(ahead))
	for seed := range uint64(walks) {
		y := noise(400, seed)
		for i := range y[1:] {
			y[i+1] += y[i]
		}
		next := Must(fit(t, counted(y), byTime).Intervals(counted(y), 48, 0.9))
		low, high := Must(next.Floats("y_low")), Must(next.Floats("y_high"))
		for k, h := range ahead {
			ratios[k] += (high[h-1] - low[h-1]) / (2 * 1.645 * math.Sqrt(float64(h))) / walks
		}
	}
	WantNear(t, "widths over the true ones", ratios[:3], []float64{1, 1, 1}, 0.15)
	WantNear(t, "the same beyond the horizon", ratios[3:], []float64{1}, 0.3)
}

// The plant of Narendra and Parthasarathy (1990): y' = y/(1 + y²) + u³.
func TestANonlinearPlantInClosedLoop(t *testing.T) {
	const known, steps = 600, 500
	random := rand.New(rand.NewPCG(4, 5))
	u := sequence(known+steps, func(i int) float64 {
		if i < known {
			return 3*random.Float64() - 1.5
		}
		return 0.7*wave(i, 25) + 0.7*wave(i, 10) // unlike the input in training
	})
	y := make([]float64, len(u))
	for i := range y[1:] {
		y[i+1] = y[i]/(1+y[i]*y[i]) + u[i]*u[i]*u[i]
	}
	measured := hidden(y, known)
	for i, e := range noise(known, 6) {
		measured[i] += 0.01 * e
	}
	table := counted(measured, backprop.FloatColumn("u", u))
	f := fit(t, table, forecast.Options{Time: "t", Ahead: []string{"u"}})
	wantError(t, predict(t, f, table, steps), y[known:], 0.03)
	wantSummary(t, f, "100% network")
}

func TestAnInputKnownAheadBesideSeasons(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	offer := sequence(108, func(int) float64 { return float64(random.IntN(4) / 3) })
	y, want := noisySales(108), sequence(108, sales)
	for i := range y {
		y[i] *= 1 + offer[i]/2
		want[i] *= 1 + offer[i]/2
	}
	table := Must(dated(hidden(y, 96), month).With(backprop.FloatColumn("offer", offer)))
	f := fit(t, table, forecast.Options{Time: "t", Ahead: []string{"offer"}})
	wantError(t, predict(t, f, table, 12), want[96:], 0.04*sales(96))
	WantError(t, ErrorOf(f.Predict(table, 13)), `"offer"`, "2010-01-01")
}

func TestALaggedInputLeadsTheTarget(t *testing.T) {
	rain, e := noise(205, 9), noise(205, 10)
	y := sequence(205, func(i int) float64 { return 2*rain[max(0, i-5)] + 0.1*e[i] })
	past := counted(y[:200], backprop.FloatColumn("rain", rain[:200]))
	f := fit(t, past, forecast.Options{Time: "t", Lagged: []string{"rain"}})
	wantError(t, predict(t, f, past, 5), y[200:], 0.25)

	// What is not known in time must not narrow the intervals: from step 6 the deviation is 2.
	high, next := Must(Must(f.Intervals(past, 12, 0.9)).Floats("y_high")), predict(t, f, past, 12)
	WantNear(t, "half widths", []float64{high[0] - next[0], high[11] - next[11]}, []float64{0.16, 3.3}, 0.6)
}

func TestThePastMayGrowAfterTheFit(t *testing.T) {
	y := noisySales(127)
	f := fit(t, dated(y[:96], month), byTime)
	recent := dated(y, month).Rows(sequence(50, func(i int) int { return 77 + i }))
	wantError(t, predict(t, f, recent, 12), sequence(139, sales)[127:], 0.03*sales(127))
}

func TestFitRepeatsOnAnyNumberOfCores(t *testing.T) {
	past := dated(noisySales(100), month)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	one := SavedBytes(t, fit(t, past, byTime))
	runtime.GOMAXPROCS(4)
	if !slices.Equal(one, SavedBytes(t, fit(t, past, byTime))) {
		t.Error("the fits differ")
	}
}

// A countdown ends once it has been asked so many times.
type countdown struct {
	context.Context
	cancel context.CancelFunc
	left   atomic.Int64
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

func TestFitHonoursItsContext(t *testing.T) {
	for _, asks := range []int64{0, 1, 5, 40} {
		ctx := &countdown{}
		ctx.Context, ctx.cancel = context.WithCancel(t.Context())
		ctx.left.Store(asks)
		if _, err := forecast.Fit(ctx, counted(noise(100, 1)), "y", byTime); !errors.Is(err, context.Canceled) {
			t.Errorf("after %d asks: %v", asks, err)
		}
	}
}

func BenchmarkFit(b *testing.B) {
	for _, n := range []int{150, 500, 5000, 50_000} {
		e := noise(n, 1)
		y := sequence(n, func(i int) float64 { return 10 + wave(i, 24) + wave(i, 168) + 0.3*e[i] })
		past := dated(y, func(i int) time.Time { return month(0).Add(time.Duration(i) * time.Hour) })
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				fit(b, past, byTime)
			}
		})
	}
}
