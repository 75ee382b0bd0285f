package chart

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot/vg"

	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/stats"
)

var square = vg.Point{X: 2.8 * vg.Inch, Y: 2.8 * vg.Inch}

// A Set is some rows' actual and predicted values, such as the training or the
// test rows', and their name in the legend.
type Set struct {
	Name              string
	Actual, Predicted []float64
}

func (s Set) check() error {
	of := ""
	if s.Name != "" {
		of = fmt.Sprintf("%.40q's ", s.Name)
	}
	return checkPairs(of+"actual", of+"predicted", s.Actual, s.Predicted)
}

func (s Set) residuals() []float64 {
	return floats.SubTo(make([]float64, len(s.Actual)), s.Actual, s.Predicted)
}

func checkSets(sets []Set) (err error) {
	if len(sets) == 0 || len(sets) > len(colors) {
		return fmt.Errorf("backprop: the chart takes 1 to %d sets of rows, not %d", len(colors), len(sets))
	}
	for _, s := range sets {
		err = cmp.Or(err, s.check())
	}
	return err
}

// Predicted draws predicted against actual values on equal axes, with the diagonal
// on which perfect predictions would lie, the least-squares line, and the
// correlation R. The last two are left out if either list is constant.
func Predicted(actual, predicted []float64) *Chart {
	return PredictedSets(Set{Actual: actual, Predicted: predicted})
}

// PredictedSets is [Predicted] for up to seven sets of rows, each with its own line and R.
func PredictedSets(sets ...Set) *Chart {
	c := &Chart{XLabel: "Actual", YLabel: "Predicted", size: square}
	if err := checkSets(sets); err != nil {
		return c.fail(err)
	}
	ends := []float64{math.Inf(1), math.Inf(-1)}
	for _, s := range sets {
		ends[0] = min(ends[0], slices.Min(s.Actual), slices.Min(s.Predicted))
		ends[1] = max(ends[1], slices.Max(s.Actual), slices.Max(s.Predicted))
		line, r, ok := fittedLine(s.Actual, s.Predicted)
		if !ok {
			c.AddPoints(s.Name, s.Actual, s.Predicted)
			continue
		}
		name := "R = " + minus(report.Score(r))
		if s.Name != "" {
			name = s.Name + ", " + name
		}
		line.style = style{color: ramp{colors[c.styles], black}.at(0.4), width: 1, guide: true}
		c.AddPoints(name, s.Actual, s.Predicted)
		c.series = append(c.series, line)
	}
	return c.add(series{name: "y = x", x: ends, y: ends, style: guideStyle})
}

// fittedLine returns the least-squares line, named by its equation, and the correlation.
func fittedLine(x, y []float64) (line series, r float64, ok bool) {
	lo, hi, yLo, yHi := slices.Min(x), slices.Max(x), slices.Min(y), slices.Max(y)
	if stats.EqualButForRounding(lo, hi) || stats.EqualButForRounding(yLo, yHi) || min(hi-lo, yHi-yLo) < minMagnitude {
		return line, 0, false
	}
	xMean, xDeviation := stats.MeanAndDeviation(x, lo, hi)
	yMean, yDeviation := stats.MeanAndDeviation(y, yLo, yHi)
	for i := range x {
		r += (x[i] - xMean) / xDeviation * ((y[i] - yMean) / yDeviation) / float64(len(x))
	}
	at := func(x float64) float64 { return yMean + r*yDeviation*((x-xMean)/xDeviation) }

	line = series{x: []float64{lo, hi}, clipped: true}
	if lo > 0 { // on a logarithmic axis it is a curve
		line.x = floats.LogSpan(make([]float64, 100), lo, hi)
	}
	for _, v := range line.x {
		line.y = append(line.y, at(v))
	}
	line.name = "y = " + number(r*yDeviation/xDeviation) + "x"
	if intercept, rounding := at(0), 1e-9*max(-yLo, yHi); intercept > rounding {
		line.name += " + " + number(intercept)
	} else if intercept < -rounding {
		line.name += " − " + number(-intercept)
	}
	return line, r, true
}

const residualLabel = "Actual − predicted"

// Residuals draws actual − predicted against the predicted values. A curve or a
// funnel in them is something that the model has missed.
func Residuals(actual, predicted []float64) *Chart {
	c := &Chart{XLabel: "Predicted", YLabel: residualLabel}
	s := Set{Actual: actual, Predicted: predicted}
	if err := s.check(); err != nil {
		return c.fail(err)
	}
	c.add(series{x: []float64{slices.Min(predicted), slices.Max(predicted)}, y: []float64{0, 0}, style: guideStyle})
	return c.AddPoints("", predicted, s.residuals())
}
