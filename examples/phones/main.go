// Phones grades handsets from four scores, with a network trained as MATLAB's
// trainlm does it. The text judges its network on the training rows; this program
// also leaves each handset out in turn.
//
// The 12 handsets are from a paper by Bai Ning and Zhang Xieyi, of Liaoning
// Technical University.
package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/chart"
	"github.com/backprop/backprop/examples/internal/study"
)

var (
	//go:embed phones.csv
	phonesCSV string

	table  = study.Table(phonesCSV)
	inputs = []string{"battery_life", "value_for_money", "features", "standby_time"}
	x, y   = study.Matrix(table, inputs...), study.Matrix(table, "bit1", "bit2")

	// The text does not give its hidden layer; nine tanh units are our choice.
	layers  = []backprop.Layer{backprop.Dense{Units: 9, Activation: backprop.Tanh{}}, backprop.Dense{Units: 2}}
	trainlm = backprop.Training{Optimizer: backprop.LevenbergMarquardt{}, Epochs: 100, Goal: 0.001, MinGradient: 1e-10}
)

var parts = []study.Part{published, manyStarts, heldOut}

func main() { study.Main(parts...) }

// grade reads the two bits in row i of outputs.
func grade(outputs mat.Matrix, i int) string {
	switch first, second := outputs.At(i, 0) > 0.5, outputs.At(i, 1) > 0.5; {
	case first && second:
		return "good"
	case first:
		return "fairly good"
	case second:
		return "average"
	}
	return "poor"
}

// published trains one network with a log, and tabulates its answers.
func published(ctx context.Context, figures study.Figures) error {
	net, err := backprop.New(len(inputs), layers...)
	if err != nil {
		return err
	}
	net.Init(1)
	training := trainlm
	training.Progress = backprop.PrintProgress(os.Stdout, 5, training)
	result, err := net.Train(ctx, x, y, training)
	if err != nil {
		return err
	}
	fmt.Println("The text meets the goal at epoch 31, with 0.000213.")
	c := chart.Loss(trainlm.Goal, chart.Run{Name: "training", Result: result})
	c.Title, c.YLabel = "Phones: 4-9-2 by Levenberg-Marquardt", "Mean squared error"
	figures["phones-goal"] = c

	outputs, err := net.Predict(x)
	if err != nil {
		return err
	}
	fmt.Println("\nexpected       actual  grade")
	for i := range table.Len() {
		fmt.Printf("     %.0f %.0f  %5.2f %5.2f  %s\n",
			y.At(i, 0), y.At(i, 1), outputs.At(i, 0), outputs.At(i, 1), grade(outputs, i))
	}
	return nil
}

func experiment(starts int) backprop.Experiment {
	return backprop.Experiment{X: x, Y: y, Names: inputs, Layers: layers, Training: trainlm, Starts: starts, Seed: 1}
}

// manyStarts asks whether meeting the goal was luck.
func manyStarts(ctx context.Context, _ study.Figures) error {
	fit, err := experiment(100).Fit(ctx)
	if err != nil {
		return err
	}
	met := 0
	for _, result := range fit.Results {
		if result.Stop == backprop.StopGoal {
			met++
		}
	}
	fmt.Printf("%d of 100 starts meet the goal within 100 epochs.\n", met)
	return nil
}

// heldOut grades each handset by the mean of ten networks that have not seen it.
func heldOut(ctx context.Context, figures study.Figures) (err error) {
	e := experiment(10)
	e.Average = true
	if e.Folds, err = (backprop.Splitter{}).LeaveOneOut(table.Len()); err != nil {
		return err
	}
	diagnosis, err := e.Diagnose(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("Diagnosis, by leave-one-out\n%v\n", diagnosis)

	search, err := e.Prune(ctx)
	if err != nil {
		return err
	}
	fmt.Println("\nPruning one unit at a time\nunits  grades right  relative RMSE")
	for _, candidate := range search.Candidates {
		right := 0
		for i := range table.Len() {
			if grade(candidate.Predicted, i) == grade(y, i) {
				right++
			}
		}
		fmt.Printf("%5d  %6d of 12  %13.1f\n", candidate.Units, right, candidate.Error)
	}
	figures["phones-sizes"] = chart.Search(search)
	return nil
}
