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
// A star on the validation loss marks the best epoch, whose weights were kept.
func Loss(goal float64, runs ...Run) *Chart {
	if len(runs) == 0 {
		return failed("a chart of the loss needs at least one run")
	}
	c := &Chart{XLabel: "Epoch", YLabel: "Loss", LogY: true, x: axis{whole: true}}
	var named []series
	var best []backprop.Result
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
			if run.Result.ValidationLoss != 0 {
				best = append(best, run.Result)
			}
		}
	}
	for _, s := range named {
		c.AddLine(s.name, s.x, s.y)
	}
	c.markBest(best)
	if goal != 0 && c.err == nil {
		ends := []float64{math.Inf(1), math.Inf(-1)}
		for _, s := range c.series {
			for _, epoch := range s.x {
				ends[0], ends[1] = min(ends[0], epoch), max(ends[1], epoch)
			}
		}
		c.add(series{name: "goal " + number(goal), x: ends, y: []float64{goal, goal}, style: guideStyle})
	}
	c.LogY = !slices.ContainsFunc(c.series, func(s series) bool { return len(s.y) > 0 && slices.Min(s.y) <= 0 })
	return c
}

// markBest marks the epochs whose weights runs with validation rows have kept.
func (c *Chart) markBest(results []backprop.Result) {
	stars := series{name: "best epoch", style: style{color: black, shape: &shapes[3], guide: true}}
	for _, r := range results {
		if r.BestEpoch > 0 {
			stars.x, stars.y = append(stars.x, float64(r.BestEpoch)), append(stars.y, r.ValidationLoss)
		}
	}
	if len(results) == 1 {
		stars.name = fmt.Sprintf("best: %s at epoch %d", number(results[0].ValidationLoss), results[0].BestEpoch)
	}
	if stars.x != nil {
		c.add(stars)
	} else if len(results) == 1 { // epoch 0 has no place on the curve
		c.series = append(c.series, series{name: stars.name, style: style{guide: true}})
	}
}
