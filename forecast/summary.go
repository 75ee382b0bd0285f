package forecast

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A record says what a forecaster was fitted to, and how it did in the backtest.
type record struct {
	Values, Missing int
	Spikes, Closed  int // values that were left out, and are not among those
	Origins         int
	Error           float64 // mean absolute, in the target's units
	NaiveError      float64 // of repeating the last value or season, whichever did best
	Repeated        int     // the steps that it repeats
}

// score takes the series before it was transformed.
func (f *fitted) score(s series, trials []trial, periods []float64) record {
	target := s.columns[0]
	r := record{Values: len(known(target)), Origins: len(trials)}
	r.Error = meanError(target, trials, func(t trial) []float64 {
		path := blend(t.paths, f.Weights)
		for h, z := range path {
			path[h] = f.Transforms[0].expected(z, f.Spread.deviation(h+1))
		}
		return path
	})
	filled := seasons{}.remove(target, s.first)
	for _, period := range append([]float64{1}, periods...) {
		length := min(int(math.Round(period)), trials[0].origin)
		naive := meanError(target, trials, func(t trial) []float64 {
			return slices.Repeat(filled[t.origin-length:t.origin], len(t.actual)/length+1)
		})
		if r.Repeated == 0 || naive < r.NaiveError {
			r.NaiveError, r.Repeated = naive, length
		}
	}
	return r
}

// meanError returns the mean absolute error of a way to forecast, over the trials.
func meanError(target []float64, trials []trial, predict func(trial) []float64) float64 {
	var errs []float64
	for _, t := range trials {
		for h, predicted := range predict(t)[:len(t.actual)] {
			errs = append(errs, min(maxMagnitude, math.Abs(target[t.origin+h]-predicted)))
		}
	}
	return mean(known(errs))
}

// String sums the forecaster up: the step, the seasons and the lags that it found,
// its blend, and its error in forecasting the later part of the past.
func (f *Forecaster) String() string {
	if err := f.check(); err != nil {
		return err.Error()
	}
	return f.fitted.summary()
}

func (f *fitted) summary() string {
	l, r := f.Layout, f.Record
	var b strings.Builder
	fmt.Fprintf(&b, "Forecaster of %q, from %d values", l.Target, r.Values+r.Closed)
	if r.Missing > 0 {
		fmt.Fprintf(&b, " and %d missing", r.Missing)
	}
	if r.Spikes > 0 {
		fmt.Fprintf(&b, ", with %s left out", count(float64(r.Spikes), "lone spike"))
	}
	line := func(label, text string) { fmt.Fprintf(&b, "\n  %-9s%s", label+":", text) }
	line("Step", fmt.Sprintf("%v, in %q", l.Clock, l.Time))
	if l.Closed != nil {
		line("Zero", fmt.Sprint("always, at ", l.Closed))
	}
	var periods, members []string
	for _, period := range f.Model.periods() {
		periods = append(periods, count(period, "step"))
	}
	line("Seasons", listOrNone(periods))
	if t := f.Transforms[0]; t.Power != 1 {
		line("Scale", t.name())
	}
	line("Lags", listOrNone(f.lags()))
	for m, w := range f.Weights {
		if w > 0 {
			members = append(members, fmt.Sprintf("%.0f%% %s", 100*w, memberNames[m]))
		}
	}
	line("Blend", strings.Join(members, "\n"+strings.Repeat(" ", 11)))
	line("Error", fmt.Sprintf("%.4g on average, up to %s ahead of %s in the past",
		r.Error, count(float64(len(f.Spread.Deviations)), "step"), count(float64(r.Origins), "origin")))
	line("Naive", fmt.Sprintf("%.4g by repeating the last %s", r.NaiveError, count(float64(r.Repeated), "step")))
	if r.Error > r.NaiveError {
		b.WriteString(", which did better")
	}
	return b.String()
}

// lags lists those of each column that the blend uses, as in `"sales" 1-3 12`.
func (f *fitted) lags() (list []string) {
	terms := f.Model.terms(f.Weights)
	for c, name := range f.Layout.names() {
		uses := func(lag int) bool { return slices.Contains(terms, term{Column: c, Lag: lag}) }
		text := ""
		for lag := range reach(terms, false) + 1 {
			switch {
			case uses(lag) && !uses(lag-1):
				text += fmt.Sprint(" ", lag)
			case uses(lag) && !uses(lag+1):
				text += fmt.Sprint("-", lag)
			}
		}
		if text != "" {
			list = append(list, fmt.Sprintf("%q%s", name, text))
		}
	}
	return list
}

func listOrNone(items []string) string {
	if len(items) == 0 {
		return "none"
	}
	return strings.Join(items, ", ")
}

func count(n float64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%.6g %ss", n, noun)
}
