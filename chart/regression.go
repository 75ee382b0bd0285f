package chart

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot/vg"
)

var square = vg.Point{X: 2.8 * vg.Inch, Y: 2.8 * vg.Inch}

// Predicted draws predicted against actual values on equal axes, with the
// diagonal on which perfect predictions would lie.
func Predicted(actual, predicted []float64) *Chart {
	c := &Chart{XLabel: "Actual", YLabel: "Predicted", size: square}
	if err := checkPairs("actual", "predicted", actual, predicted); err != nil {
		return c.fail(err)
	}
	ends := []float64{min(slices.Min(actual), slices.Min(predicted)), max(slices.Max(actual), slices.Max(predicted))}
	return c.add(series{x: ends, y: ends, style: guideStyle}).AddPoints("", actual, predicted)
}

// Residuals draws actual − predicted against the predicted values. A curve or a
// funnel in them is something that the model has missed.
func Residuals(actual, predicted []float64) *Chart {
	c := &Chart{XLabel: "Predicted", YLabel: "Actual − predicted"}
	if err := checkPairs("actual", "predicted", actual, predicted); err != nil {
		return c.fail(err)
	}
	c.add(series{x: []float64{slices.Min(predicted), slices.Max(predicted)}, y: []float64{0, 0}, style: guideStyle})
	return c.AddPoints("", predicted, floats.SubTo(make([]float64, len(actual)), actual, predicted))
}
