// Package forecast predicts the next steps of a time series, as MATLAB's narnet and narxnet do.
//
//	f, err := forecast.Fit(ctx, past, "sales", forecast.Options{Time: "month"})
//	next, err := f.Predict(past, 12)
//
// It finds the step, the seasons and the lags by itself. The forecast is a blend of exponential
// smoothing, linear autoregressions and small networks, which are weighed by how well they
// forecast the later part of the past. The same errors give the intervals.
package forecast

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/backprop/backprop"
)

const (
	leastValues    = 8
	mostFitSteps   = 50_000 // the latest
	mostSteps      = 100_000
	mostInputs     = 20
	longestHorizon = 1000
)

// Options describe the series. Only Time is needed.
type Options struct {
	// Time names the column of times, or of numbers such as years. Rows may be in any
	// order and some may be absent, but no time may be repeated. Rows without one are left out.
	Time string

	// Ahead names columns of numbers whose future is known, such as a price or a setpoint.
	// To predict, add rows that have their future values and no target.
	Ahead []string

	// Lagged names columns of numbers that are known only as far as the target is, such as
	// the weather. The forecaster continues them by itself.
	Lagged []string

	// Absent says what the target was at a step that has no row: "zero", as in a list of
	// sales, or "unknown". Empty: unknown, but small counts with many such steps are an error.
	Absent string

	// Seasons are the lengths of the seasons, in steps, such as 7 and 365.25.
	// Nil: they are found. Empty but not nil: there are none.
	Seasons []float64

	// Horizon is how many steps ahead the blend is judged and the intervals are measured.
	// Predict can go further. 0: the shortest season or 12, whichever is more.
	// It is cut to a quarter of the series, and to 1,000.
	Horizon int

	Seed uint64 // for the networks' first weights
}

// A Forecaster predicts the steps that follow a series. It holds none of the series' rows,
// so each call is given the past, which may have grown since the fit. It is safe for concurrent use.
type Forecaster struct{ fitted *fitted }

// fitted is what a forecaster knows, and what its file holds.
type fitted struct {
	Layout      layout
	Transforms  []transform // of each column
	NonNegative bool
	Model       *model
	Weights     []float64 // of the model's members
	Spread      spread
	Record      record
}

// Fit learns to forecast the target from at least 8 of its values. Of a long series it
// takes the last 50,000 steps. If ctx ends first, it returns that error.
func Fit(ctx context.Context, past *backprop.Table, target string, options Options) (*Forecaster, error) {
	if ctx == nil {
		return nil, errors.New("backprop: the context is nil; pass context.Background()")
	}
	l := layout{
		Time: options.Time, Target: target, Absent: options.Absent,
		Ahead: slices.Clone(options.Ahead), Lagged: slices.Clone(options.Lagged),
	}
	if err := cmp.Or(options.check(), l.checkNames(past), ctx.Err()); err != nil {
		return nil, err
	}
	s, err := l.survey(past)
	if err != nil {
		return nil, err
	}
	missing := s.len() - len(known(s.columns[0]))
	l.Closed = findClosure(s, append(l.Clock.calendarPeriods(), options.Seasons...))
	closed, err := l.hideClosed(s)
	if err != nil {
		return nil, err
	}
	s = s.rows(0, s.end())
	f := &fitted{Layout: l, NonNegative: slices.Min(known(s.columns[0])) >= 0}
	periods, err := f.chooseForm(ctx, s, options.Seasons) // the seasons tell a peak from a spike
	if err != nil {
		return nil, err
	}
	spikes := s.dropSpikes(append(l.Clock.calendarPeriods(), periods...))
	if spikes > 0 {
		periods, err = f.chooseForm(ctx, s, options.Seasons)
	}
	if err != nil {
		return nil, err
	}
	horizon := options.Horizon
	if horizon == 0 {
		horizon = 12
		if len(periods) > 0 {
			horizon = max(horizon, int(periods[0]))
		}
	}
	z := s.transformed(f.Transforms)
	trials, err := backtest(ctx, z, periods, min(horizon, longestHorizon, s.len()/4), options.Seed)
	if err != nil {
		return nil, err
	}
	f.Weights = weigh(trials)
	f.Spread = fitSpread(trials, f.Weights)
	f.Record = f.score(s, trials, periods)
	f.Record.Spikes, f.Record.Closed, f.Record.Missing = spikes, closed, missing
	if f.Model, err = fitModel(ctx, z, periods, options.Seed); err != nil {
		return nil, err
	}
	return &Forecaster{fitted: f}, nil
}

func (o Options) check() error {
	switch inputs := len(o.Ahead) + len(o.Lagged); {
	case o.Time == "":
		return errors.New("backprop: name the column of times in Options.Time")
	case o.Absent != "" && o.Absent != absentZero && o.Absent != absentUnknown:
		return fmt.Errorf("backprop: Options.Absent is %q; give %q or %q", o.Absent, absentZero, absentUnknown)
	case o.Horizon < 0:
		return fmt.Errorf("backprop: Options.Horizon is %d; give a number of steps, or 0 for the default", o.Horizon)
	case inputs > mostInputs:
		return fmt.Errorf("backprop: a forecast takes at most %d inputs, not %d; keep those that matter most",
			mostInputs, inputs)
	case len(o.Seasons) > mostSeasons:
		return fmt.Errorf("backprop: Options.Seasons has %d lengths; give at most %d", len(o.Seasons), mostSeasons)
	}
	return nil
}

// checkNames refuses a column in two roles, which would let the target predict itself.
func (l layout) checkNames(t *backprop.Table) error {
	seen := map[string]bool{}
	for _, name := range append(l.names(), l.Time) {
		if _, err := t.Kind(name); err != nil {
			return err
		}
		// A table finds a column whatever its case, unless another has the exact name.
		own := strings.TrimSpace(name)
		if names := t.Names(); !slices.Contains(names, own) {
			if i := slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, own) }); i >= 0 {
				own = names[i]
			}
		}
		if seen[own] {
			return fmt.Errorf("backprop: column %q is named twice; it can be only one of the time, "+
				"the target or an input", name)
		}
		seen[own] = true
	}
	return nil
}

// survey finds the clock, and returns the stretch of t to learn from.
func (l *layout) survey(t *backprop.Table) (series, error) {
	stamps, err := readStamps(t, l.Time, holdsNumbers(t, l.Time))
	if err != nil {
		return series{}, err
	}
	values := len(stamps)
	if values >= leastValues {
		l.Clock = findClock(stamps, l.Absent != absentZero)
		if l.Clock.splitsMonths(stamps) {
			return series{}, fmt.Errorf("backprop: column %q has two or three times a month, which are not evenly "+
				"spaced; sum the rows by month, or number them and use that column as the time", l.Time)
		}
		s, err := l.read(t, stamps)
		if err != nil {
			return series{}, err
		}
		recent := s.rows(max(0, s.end()-mostFitSteps), s.end())
		if values = len(known(recent.columns[0])); values >= leastValues {
			return recent, l.checkAbsent(s)
		}
	}
	return series{}, fmt.Errorf("backprop: a forecast needs at least %d values of %q with their times, and has %d",
		leastValues, l.Target, values)
}

// chooseForm sets the transforms, and returns the lengths of the seasons from the shortest.
func (f *fitted) chooseForm(ctx context.Context, s series, given []float64) (periods []float64, err error) {
	f.Transforms = make([]transform, len(s.columns))
	for c, column := range s.columns {
		f.Transforms[c] = fitTransform(column, 1)
	}
	for _, period := range given {
		if !(2 <= period && period <= float64(s.len()-2)) {
			return nil, fmt.Errorf("backprop: Options.Seasons has %v; a season of this series takes from 2 to %d steps",
				period, s.len()-2)
		}
	}
	periods = slices.Compact(slices.Sorted(slices.Values(given)))
	if given == nil {
		periods = findPeriods(ctx, s.transformed(f.Transforms), f.Layout.Clock.calendarPeriods())
	}
	f.Transforms[0] = fitTransform(s.columns[0], choosePower(s, f.Transforms, periods))
	if given == nil && f.Transforms[0].Power != 1 {
		periods = findPeriods(ctx, s.transformed(f.Transforms), f.Layout.Clock.calendarPeriods())
	}
	return periods, ctx.Err()
}

// Predict returns the steps that follow the last known target in past, as a table of the time
// and the target. Each is a mean, so they add up to the expected total. If the target has never
// been negative, no forecast is.
//
// With [Options.Ahead], past must go on with a row for each step that holds those inputs.
func (f *Forecaster) Predict(past *backprop.Table, steps int) (*backprop.Table, error) {
	return f.forecast(past, steps, 0)
}

// Intervals is Predict with two more columns, such as "sales_low" and "sales_high", between
// which about the given share of the true values lie, 0.9 for example. They come from the
// errors of forecasts within the past, so they do not allow for a change unlike any there.
func (f *Forecaster) Intervals(past *backprop.Table, steps int, level float64) (*backprop.Table, error) {
	if !(0 < level && level <= 0.9999) {
		return nil, fmt.Errorf("backprop: the level is %v; give a share above 0 and up to 0.9999, such as 0.9", level)
	}
	return f.forecast(past, steps, level)
}

func (f *Forecaster) check() error {
	if f == nil || f.fitted == nil {
		return errors.New("backprop: the forecaster is nil or empty; make one with forecast.Fit or forecast.Load")
	}
	return nil
}

// forecast leaves out the intervals if the level is 0.
func (f *Forecaster) forecast(past *backprop.Table, steps int, level float64) (*backprop.Table, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	if steps < 1 || steps > mostSteps {
		return nil, fmt.Errorf("backprop: cannot forecast %d steps; ask for 1 to %d", steps, mostSteps)
	}
	return f.fitted.forecast(past, steps, level)
}

func (f *fitted) forecast(past *backprop.Table, steps int, level float64) (*backprop.Table, error) {
	l, t := f.Layout, f.Transforms[0]
	s, err := f.prepare(past, steps)
	if err != nil {
		return nil, err
	}
	path := blend(f.Model.forecasts(s.transformed(f.Transforms), s.end()), f.Weights)
	skipped := len(path) - steps // closed steps at the end of the past
	first := s.first + s.len() - steps
	floor := math.Inf(-1)
	if f.NonNegative && slices.Min(known(s.columns[0])) >= 0 {
		floor = 0
	}
	quantiles := f.Spread.quantiles(level)
	meanTiming := f.Model.Seasons[0].meanTimingVariance()
	means, lows, highs := make([]float64, steps), make([]float64, steps), make([]float64, steps)
	for i, z := range path[skipped:] {
		if l.Closed.has(first + i) {
			continue
		}
		// The errors of timing are moved from all the steps to the peaks that cause them.
		variance := math.Pow(f.Spread.deviation(skipped+i+1), 2)
		deviation := math.Sqrt(max(variance/2, variance-meanTiming) + f.Model.Seasons[0].timingVariance(first+i))
		halfWidth := deviation * quantiles[min(skipped+i, len(quantiles)-1)]
		means[i] = max(floor, t.expected(z, deviation))
		lows[i] = max(floor, t.invert(z-halfWidth))
		highs[i] = max(means[i], t.invert(z+halfWidth)) // a skewed mean may lie above a narrow interval
		if width := highs[i] - lows[i]; math.IsNaN(width) || math.IsInf(width, 0) {
			return nil, fmt.Errorf("backprop: the forecast of %q overflows at step %d; ask for fewer steps",
				l.Target, i+1)
		}
	}
	columns := []backprop.Column{l.Clock.column(l.Time, first, steps, s.zone), backprop.FloatColumn(l.Target, means)}
	if level > 0 {
		columns = append(columns,
			backprop.FloatColumn(l.Target+"_low", lows), backprop.FloatColumn(l.Target+"_high", highs))
	}
	return backprop.NewTable(columns...)
}

// prepare reads the past, and returns it with rows up to the last step to predict.
func (f *fitted) prepare(past *backprop.Table, steps int) (series, error) {
	l := f.Layout
	stamps, err := readStamps(past, l.Time, l.Clock.Unit == numbers)
	if err != nil {
		return series{}, err
	}
	s, err := l.read(past, stamps)
	if err != nil {
		return series{}, err
	}
	end := s.end()
	if _, err := l.hideClosed(s); err != nil {
		return series{}, err
	}
	s.dropSpikes(append(l.Clock.calendarPeriods(), f.Model.periods()...))
	if need := reach(f.Model.terms(f.Weights), true); s.end() < need {
		return series{}, fmt.Errorf("backprop: the forecaster looks back %d steps, and the past has only %d; "+
			"give more of it", need, s.end())
	}
	if least := slices.Min(known(s.columns[0])); !f.Transforms[0].allows(least) {
		return series{}, fmt.Errorf("backprop: column %q has %v, and the forecaster takes its %s; fit it again "+
			"with these rows", l.Target, least, f.Transforms[0].name())
	}
	for c, column := range s.columns {
		s.columns[c] = append(column, slices.Repeat([]float64{math.NaN()}, steps)...)[:end+steps]
	}
	for c, name := range l.Ahead {
		if i := slices.IndexFunc(s.columns[c+1][end:], math.IsNaN); i >= 0 {
			return series{}, fmt.Errorf("backprop: column %q is known ahead, but has no value for %v; add a row "+
				"for each step to predict, with %q left empty",
				name, l.Clock.stamp(s.first+end+i, s.zone), l.Target)
		}
	}
	return s, nil
}
