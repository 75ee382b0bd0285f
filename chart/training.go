package chart

import (
	"fmt"
	"math"
	"slices"

	"github.com/backprop/backprop"
)

// A Run is a run of training, and its name in the legend.
type Run struct {
	Name   string
	Result backprop.Result
}

// Loss draws each run's loss against the epoch, with its validation loss if it
// has one, and a line at the goal unless that is 0. The axis is logarithmic if
// all losses are positive. Runs without a name are grey beside those with one.
func Loss(goal float64, runs ...Run) *Chart {
	if len(runs) == 0 {
		return failed("a chart of the loss needs at least one run")
	}
	c := &Chart{XLabel: "Epoch", YLabel: "Loss", LogY: true, x: axis{whole: true}}
	var named []series
	for i, run := range runs {
		var epochs, training, validation []float64
		for _, e := range run.Result.History {
			epochs = append(epochs, float64(e.Number))
			training = append(training, e.Loss)
			validation = append(validation, e.ValidationLoss)
		}
		if len(epochs) == 0 {
			return failed("run %d has no epochs in its History, so there is no loss to draw", i)
		}
		ofRun := fmt.Sprint("loss of run ", i)
		if err := checkPairs("the "+ofRun, "the validation "+ofRun, training, validation); err != nil {
			return c.fail(err)
		}
		curves := []series{{name: run.Name, x: epochs, y: training}}
		if slices.ContainsFunc(validation, func(v float64) bool { return v != 0 }) {
			curves = append(curves, series{name: run.Name + ", validation", x: epochs, y: validation})
			if run.Name == "" {
				curves[0].name, curves[1].name = "training", "validation"
			}
		}
		if run.Name == "" && len(runs) > 1 {
			c.add(series{x: epochs, y: training, style: faintStyle})
		} else {
			named = append(named, curves...)
		}
	}
	for _, s := range named {
		c.AddLine(s.name, s.x, s.y)
	}
	if goal != 0 && c.err == nil {
		ends := []float64{math.Inf(1), math.Inf(-1)}
		for _, s := range c.series {
			ends = []float64{min(ends[0], slices.Min(s.x)), max(ends[1], slices.Max(s.x))}
		}
		c.add(series{name: "goal " + number(goal), x: ends, y: []float64{goal, goal}, style: guideStyle})
	}
	c.LogY = !slices.ContainsFunc(c.series, func(s series) bool { return slices.Min(s.y) <= 0 })
	return c
}
