package forecast_test

import (
	"bytes"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/forecast"
	. "github.com/backprop/backprop/internal/testutil"
)

func TestBadArguments(t *testing.T) {
	y := noisySales(120)
	past := Must(dated(y, month).With(backprop.FloatColumn("empty", hidden(y, 0)),
		backprop.StringColumn("word", slices.Repeat([]string{"a"}, 120))))
	f := fit(t, past, byTime)
	with := func(options forecast.Options) error {
		options.Time = "t"
		return ErrorOf(forecast.Fit(t.Context(), past, "y", options))
	}
	of := func(table *backprop.Table) error { return ErrorOf(forecast.Fit(t.Context(), table, "y", byTime)) }
	ending := func(v float64) *backprop.Table { return dated(append(slices.Clone(y), v), month) }
	daysAnd := func(last time.Duration) *backprop.Table {
		return dated(y, func(i int) time.Time { return month(0).AddDate(0, 0, i).Add(time.Duration(i/119) * last) })
	}
	var none *forecast.Forecaster
	WantErrors(t, map[string]error{
		"context is nil":             ErrorOf(forecast.Fit(nil, past, "y", byTime)), //nolint:staticcheck // the case
		"table is nil":               of(nil),
		"Options.Time":               ErrorOf(forecast.Fit(t.Context(), past, "y", forecast.Options{})),
		`"z"`:                        ErrorOf(forecast.Fit(t.Context(), past, "z", byTime)),
		`"a"`:                        ErrorOf(forecast.Fit(t.Context(), past, "y", forecast.Options{Time: "word"})),
		`"Y" is named twice`:         with(forecast.Options{Ahead: []string{"Y"}}),
		`"word"`:                     with(forecast.Options{Ahead: []string{"word"}}),
		`"empty" has no values`:      with(forecast.Options{Lagged: []string{"empty"}}),
		"at most 20 inputs":          with(forecast.Options{Lagged: make([]string, 21)}),
		`Absent is "0"`:              with(forecast.Options{Absent: "0"}),
		"Horizon is -1":              with(forecast.Options{Horizon: -1}),
		"Seasons has NaN":            with(forecast.Options{Seasons: []float64{math.NaN()}}),
		"Seasons has 119":            with(forecast.Options{Seasons: []float64{119}}),
		"Seasons has 5 lengths":      with(forecast.Options{Seasons: []float64{2, 3, 4, 5, 6}}),
		"and has 0":                  of(past.Rows(nil)),
		"and has 7":                  of(counted(hidden(y, 7))),
		"2001-03-01 more than once":  of(past.Rows([]int{0, 1, 2, 3, 4, 5, 6, 7, 2})),
		"12:00:00 is out of step":    of(daysAnd(12 * time.Hour)),
		"stray time":                 of(daysAnd(24e4 * time.Hour)),
		"Inf":                        of(ending(math.Inf(1))),
		"rescale":                    of(ending(1e200)),
		"cannot forecast 0 steps":    ErrorOf(f.Predict(past, 0)),
		"ask for 1 to 100000":        ErrorOf(f.Predict(past, math.MaxInt)),
		"overflows":                  ErrorOf(f.Predict(past, 100_000)),
		"level is 0":                 ErrorOf(f.Intervals(past, 1, 0)),
		"level is 90":                ErrorOf(f.Intervals(past, 1, 90)),
		"level is NaN":               ErrorOf(f.Intervals(past, 1, math.NaN())),
		"nil or has no columns":      ErrorOf(f.Predict(nil, 1)),
		"has no times":               ErrorOf(f.Predict(past.Rows(nil), 1)),
		"has only 1":                 ErrorOf(f.Predict(past.Rows([]int{0}), 1)),
		"steps of 1 month":           ErrorOf(f.Predict(daysAnd(0), 1)),
		"takes its logarithm":        ErrorOf(f.Predict(ending(0), 1)),
		"forecaster is nil":          ErrorOf(none.Predict(past, 1)),
		"make one with forecast.Fit": new(forecast.Forecaster).Save(&bytes.Buffer{}),
		"writer is nil":              f.Save(nil),
		"reader is nil":              ErrorOf(forecast.Load(nil)),
	})
	wantSummary(t, none, "nil")
}

// Any series of 8 values can be forecast, within ordered bounds, and the same after saving.
func TestRandomSeries(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		n := rapid.IntRange(8, 50).Draw(r, "rows")
		steps := rapid.IntRange(1, 10).Draw(r, "steps")
		scale := rapid.SampledFrom([]float64{1, 1e-30, 1e30}).Draw(r, "scale")
		draw := func(name string, length int) []float64 {
			whole := rapid.IntRange(rapid.IntRange(-9, 9).Draw(r, "least"), 9)
			return sequence(length, func(int) float64 { return scale * float64(whole.Draw(r, name)) })
		}
		y, u, v := draw("y", n), draw("u", n+steps), draw("v", n+steps)
		nonNegative := slices.Min(y) >= 0
		for _, row := range rapid.SliceOfN(rapid.IntRange(0, n-2), 0, n-8).Draw(r, "gaps") {
			y[row], u[row], v[row] = math.NaN(), math.NaN(), math.NaN()
		}
		y = hidden(append(y, make([]float64, steps)...), n)
		table := Must(dated(y, month).With(backprop.FloatColumn("u", u), backprop.FloatColumn("v", v)))
		options := forecast.Options{Time: "t", Horizon: rapid.IntRange(0, 20).Draw(r, "horizon")}
		if rapid.Bool().Draw(r, "inputs") {
			options.Ahead, options.Lagged = []string{"u"}, []string{"v"}
		}
		if rapid.Bool().Draw(r, "seasons") {
			options.Seasons = []float64{rapid.Float64Range(2, 6).Draw(r, "period")}
		}
		f := Must(forecast.Fit(t.Context(), table, "y", options))
		next := Must(f.Intervals(table, steps, 0.8))
		low, middle, high := Must(next.Floats("y_low")), Must(next.Floats("y")), Must(next.Floats("y_high"))
		for i := range steps {
			if !(low[i] <= middle[i] && middle[i] <= high[i]) || nonNegative && low[i] < 0 {
				r.Fatalf("step %d is %v, from %v to %v", i+1, middle[i], low[i], high[i])
			}
		}
		if got := Must(next.Times("t")); !slices.Equal(got, sequence(n+steps, month)[n:]) {
			r.Fatalf("the times are %v", got)
		}
		loaded := Must(forecast.Load(bytes.NewReader(SavedBytes(t, f))))
		shuffled := table.Rows(rapid.Permutation(sequence(n+steps, func(i int) int { return i })).Draw(r, "order"))
		if again := predict(t, loaded, shuffled, steps); !slices.Equal(again, middle) || loaded.String() != f.String() {
			r.Fatalf("%v became %v after saving and shuffling", middle, again)
		}
	})
}
