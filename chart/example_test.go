package chart_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/chart"
	"gonum.org/v1/gonum/mat"
)

func ExampleLoss() {
	x := mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1})
	y := mat.NewDense(4, 1, []float64{0, 1, 1, 0})
	net, err := backprop.New(2, backprop.Dense{Units: 4, Activation: backprop.Tanh{}}, backprop.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	training := backprop.Training{Optimizer: backprop.LevenbergMarquardt{}, Goal: 0.001}
	result, err := net.Train(context.Background(), x, y, training)
	if err != nil {
		log.Fatal(err)
	}

	c := chart.Loss(training.Goal, chart.Run{Name: "Levenberg-Marquardt", Result: result})
	c.Title = "Exclusive or"
	var svg strings.Builder
	if err := c.WriteSVG(&svg); err != nil { // or c.Save("loss.png")
		log.Fatal(err)
	}
	fmt.Println(strings.Contains(svg.String(), ">goal 0.001</text>"))
	// Output: true
}

// What is wrong with a chart's data is told when the chart is written.
func ExampleChart_Save() {
	fmt.Println(chart.Predicted([]float64{1, 2, 3}, []float64{1, 2}).Save("predicted.png"))
	// Output: backprop: actual has 3 values and predicted has 2; a chart needs as many of each, and at least one
}
