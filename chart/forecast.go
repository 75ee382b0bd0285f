package chart

import (
	"cmp"
	"math"
	"slices"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/internal/rowset"
)

// Forecast draws a series and its forecast. Next is what a forecaster's Predict or Intervals
// returns: the time, the target and perhaps the ends of an interval. Past has the first two
// columns, and may go on with what came true. Of a long past only the end is drawn.
func Forecast(past, next *backprop.Table) *Chart {
	names := next.Names()
	if len(names) != 2 && len(names) != 4 || next.Len() == 0 {
		return failed("the forecast has %d rows and %d columns; pass what a forecaster's Predict or Intervals returns",
			next.Len(), len(names))
	}
	c := &Chart{XLabel: names[0], YLabel: names[1]}
	if kind, _ := next.Kind(names[0]); kind != backprop.KindNumber {
		times, err := next.Times(names[0])
		if err != nil {
			return c.fail(err)
		}
		c.TimeX = times[0].Location()
	}
	pastX, pastXErr := c.positions(past, names[0])
	pastY, pastYErr := past.Floats(names[1])
	x, xErr := c.positions(next, names[0])
	y, yErr := next.Floats(names[1])
	if err := cmp.Or(pastXErr, pastYErr, xErr, yErr); err != nil {
		return c.fail(err)
	}
	missing := func(i int) bool { return math.IsNaN(pastX[i]) || math.IsNaN(pastY[i]) }
	rows := slices.DeleteFunc(ascending(pastX), missing)
	rows = rows[max(0, len(rows)-max(150, 8*len(x))):]
	c.AddLine("actual", rowset.Pick(pastX, rows), rowset.Pick(pastY, rows))
	if len(x) == 1 {
		c.AddPoints("forecast", x, y)
	} else {
		c.AddLine("forecast", x, y)
	}
	if len(names) == 2 {
		return c
	}
	lo, loErr := next.Floats(names[2])
	hi, hiErr := next.Floats(names[3])
	return c.fail(cmp.Or(loErr, hiErr)).AddBand("interval", x, lo, hi)
}

// positions returns a column as values of the x axis, with NaN where they are missing.
func (c *Chart) positions(t *backprop.Table, name string) ([]float64, error) {
	if c.TimeX == nil {
		return t.Floats(name)
	}
	times, err := t.Times(name)
	seconds := make([]float64, len(times))
	for i, at := range times {
		seconds[i] = float64(at.UnixMicro()) / 1e6
		if at.IsZero() {
			seconds[i] = math.NaN()
		}
	}
	return seconds, err
}
