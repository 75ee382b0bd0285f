// Phones grades handsets from four scores, with a network trained as MATLAB's
// trainlm does it. The text judges its network on the training rows; this program
// also leaves each handset out in turn, and finds that the text's coding of the grades
// is what makes them hard to learn.
//
// The 12 handsets are from a paper by Bai Ning and Zhang Xieyi, of Liaoning
// Technical University.
package main

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"os"
	"slices"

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

var parts = []study.Part{published, manyStarts, heldOut, oneNumber}

func main() { study.Main(parts...) }

var grades = []string{"poor", "average", "fairly good", "good"}

// grade reads row i of outputs, which are the grade's number or its two bits.
func grade(outputs mat.Matrix, i int) string {
	if _, columns := outputs.Dims(); columns == 1 {
		return grades[int(min(max(math.Round(outputs.At(i, 0)), 0), 3))]
	}
	number := 0
	for bit, worth := range []int{2, 1} {
		if outputs.At(i, bit) > 0.5 {
			number += worth
		}
	}
	return grades[number]
}

// right counts the handsets that outputs give their own grade.
func right(outputs mat.Matrix) (n int) {
	for i := range table.Len() {
		if grade(outputs, i) == grade(y, i) {
			n++
		}
	}
	return n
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
		fmt.Printf("%5d  %6d of 12  %13.1f\n", candidate.Units, right(candidate.Predicted), candidate.Error)
	}
	figures["phones-sizes"] = chart.Search(search)
	return nil
}

// oneNumber asks whether the data or the coding is at fault, by giving both codings to a linear model.
func oneNumber(ctx context.Context, _ study.Figures) error {
	number := mat.NewDense(table.Len(), 1, nil)
	for i := range table.Len() {
		number.Set(i, 0, float64(slices.Index(grades, grade(y, i))))
	}
	folds, err := backprop.Splitter{}.LeaveOneOut(table.Len())
	if err != nil {
		return err
	}
	fmt.Println("With no hidden layer, by leave-one-out")
	for _, coding := range []struct {
		name string
		y    *mat.Dense
	}{{name: "two bits", y: y}, {name: "one number, 0 to 3", y: number}} {
		_, units := coding.y.Dims()
		linear := backprop.Experiment{
			X: x, Y: coding.y, Layers: []backprop.Layer{backprop.Dense{Units: units}}, Training: trainlm, Folds: folds,
		}
		cv, err := linear.CrossValidate(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("the grade as %s: %d of 12 right\n", coding.name, right(cv.Predicted))
	}
	fmt.Println("So the scores do tell the grade, and the coding is at fault: from poor to good the second")
	fmt.Println("bit goes 0, 1, 0, 1, and 12 rows are too few to learn that. Give ordered grades as one number.")
	return nil
}
