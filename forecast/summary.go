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
	Origins         int
	Error           float64 // mean absolute, in the target's units
	NaiveError      float64 // of repeating the last Repeated steps
	Repeated        int
}

// score takes the series before it was transformed.
func (f *fitted) score(s series, trials []trial, periods []float64) record {
	target := s.columns[0]
	r := record{Values: len(known(target)), Origins: len(trials), Repeated: 1}
	r.Missing = len(target) - r.Values
	if len(periods) > 0 {
		r.Repeated = min(int(math.Round(periods[0])), trials[0].origin)
	}
	filled := seasons{}.remove(target, s.first)
	var errs, naiveErrs []float64
	for _, t := range trials {
		for h, z := range blend(t.paths, f.Weights) {
			if actual := target[t.origin+h]; isKnown(actual) {
				errs = append(errs, min(maxMagnitude, math.Abs(actual-f.Transforms[0].invert(z))))
				naiveErrs = append(naiveErrs, math.Abs(actual-filled[t.origin-r.Repeated+h%r.Repeated]))
			}
		}
	}
	r.Error, r.NaiveError = mean(errs), mean(naiveErrs)
	return r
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
	fmt.Fprintf(&b, "Forecaster of %q, from %d values", l.Target, r.Values)
	if r.Missing > 0 {
		fmt.Fprintf(&b, " and %d missing", r.Missing)
	}
	line := func(label, text string) { fmt.Fprintf(&b, "\n  %-9s%s", label+":", text) }
	line("Step", fmt.Sprintf("%v, in %q", l.Clock, l.Time))
	var periods, members []string
	for _, s := range f.Model.Seasons[0] {
		periods = append(periods, count(s.Period, "step"))
	}
	line("Seasons", listOrNone(periods))
	if t := f.Transforms[0]; t.Power != 1 {
		line("Scale", t.name()+", as the swings grow with the level")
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
