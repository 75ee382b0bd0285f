package chart_test

import (
	"context"
	"fmt"
	"log"
	"regexp"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/chart"
)

func ExampleLoss() {
	x := mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1})
	y := mat.NewDense(4, 1, []float64{0, 1, 1, 0})
	net := must(backprop.New(2, backprop.Dense{Units: 4, Activation: backprop.Tanh{}}, backprop.Dense{Units: 1}))
	training := backprop.Training{Optimizer: backprop.LevenbergMarquardt{}, Goal: 0.001}
	result := must(net.Train(context.Background(), x, y, training))

	c := chart.Loss(training.Goal, chart.Run{Name: "Levenberg-Marquardt", Result: result})
	c.Title = "Exclusive or"
	printWords(c) // or c.Save("loss.png")
	// Output: Epoch | Loss | Levenberg-Marquardt | goal 0.001 | Exclusive or
}

func ExamplePredicted() {
	c := chart.Predicted([]float64{18, 24, 31}, []float64{19.5, 23, 30})
	c.Title = "Miles per gallon"
	printWords(c)
	// Output: Actual | Predicted | R = 0.9894 | y = 0.813x + 4.384 | y = x | Miles per gallon
}

func ExamplePredictedSets() {
	printWords(chart.PredictedSets(
		chart.Set{Name: "training", Actual: []float64{1, 2, 3}, Predicted: []float64{1, 2, 3}},
		chart.Set{Name: "test", Actual: []float64{1, 2, 3}, Predicted: []float64{1, 3, 2}}))
	// Output: Actual | Predicted | training, R = 1.0000 | y = 1x | test, R = 0.5000 | y = 0.5x + 1 | y = x
}

func ExampleChart_AddBand() {
	days := []float64{1, 2, 3}
	c := &chart.Chart{XLabel: "Day", YLabel: "O₃ (mg·L⁻¹)", YLimits: [2]float64{0, 10}}
	c.AddLine("predicted", days, []float64{4, 5, 7})
	printWords(c.AddBand("interval", days, []float64{3, 3, 4}, []float64{5, 7, 11}))
	// Output: Day | O₃ (mg·L⁻¹) | predicted | interval
}

func ExampleResiduals() {
	printWords(chart.Residuals([]float64{18, 24, 31}, []float64{19.5, 23, 30}))
	// Output: Predicted | Actual − predicted
}

func ExampleConfusion() {
	scores := must(backprop.ScoreLabels([]string{"cat", "cat", "dog"}, []string{"cat", "dog", "dog"}))
	printWords(chart.Confusion(scores))
	// Output: cat | dog | dog | cat | Predicted | Actual | Share of the actual class
}

func ExampleROC() {
	ill := mat.NewDense(4, 1, []float64{0.1, 0.6, 0.55, 0.9}) // the probability of the second class
	scores := must(backprop.ScoreProbabilities([]string{"well", "well", "ill", "ill"}, ill, []string{"well", "ill"}))
	printWords(chart.ROC(scores))
	// Output: False positive rate | True positive rate | ill (AUC 0.750) | chance
}

var (
	plots = must(backprop.ReadCSV(strings.NewReader("rain,sun,yield,crop\n1,9,2,millet\n2,7,3,millet\n3,8,4,millet\n" +
		"7,3,6,rice\n8,5,8,rice\n9,4,9,rice\n")))
	small = backprop.FitOptions{Inputs: []string{"rain", "sun"},
		Layers: []backprop.Layer{backprop.Dense{Units: 2, Activation: backprop.Tanh{}}}, Networks: 1}
)

func ExampleBoundary() {
	clf := must(backprop.FitClassifier(context.Background(), plots, "crop", small))
	c := chart.Boundary(clf.Probabilities, clf.Classes(), plots, "rain", "sun", "crop")
	printWords(c.AddPoints("our plot", []float64{5}, []float64{6}))
	// Output: rain | sun | millet | rice | boundary | our plot
}

func ExampleSurface() {
	reg := must(backprop.FitRegressor(context.Background(), plots, []string{"yield"}, small))
	printWords(chart.Surface(reg.Predict, plots, "rain", "sun", "yield"))
	// Output: rain | sun | yield
}

func ExampleNetwork() {
	net := must(backprop.New(2, backprop.Dense{Units: 1, Activation: backprop.Sigmoid{}}))
	if err := net.SetWeights(0, mat.NewDense(2, 1, []float64{10, -4}), []float64{1}); err != nil {
		log.Fatal(err)
	}
	printWords(chart.Network(net, []string{"rain", "sun"}, []string{"rice"}))
	// Output: Sigmoid | rain | sun | rice | weight 5 | weight 1 | weight −1 | weight −5
}

func ExampleResponse() {
	reg := must(backprop.FitRegressor(context.Background(), plots, []string{"yield"}, small))
	printWords(chart.Response(must(reg.Response(plots, "rain"))))
	// Output: rain | yield
}

// parabola is an experiment on y = a², where b plays no part.
func parabola() backprop.Experiment {
	x, y := mat.NewDense(20, 2, nil), mat.NewDense(20, 1, nil)
	for i := range 20 {
		a := float64(i)/10 - 1
		x.SetRow(i, []float64{a, float64(i % 3)})
		y.Set(i, 0, a*a)
	}
	return backprop.Experiment{X: x, Y: y, Names: []string{"a", "b"},
		Layers:   []backprop.Layer{backprop.Dense{Units: 3, Activation: backprop.Tanh{}}, backprop.Dense{Units: 1}},
		Training: backprop.Training{Optimizer: backprop.LevenbergMarquardt{}, Epochs: 30}}
}

func ExampleSearch() {
	printWords(chart.Search(must(parabola().Grow(context.Background(), 1, 2, 3))))
	// Output: Hidden units | RMSE | training | cross-validated | chosen
}

func ExampleImportance() {
	printWords(chart.Importance(must(parabola().DropInputs(context.Background()))))
	// Output: b | a | RMSE without the input | with all inputs
}

// What is wrong with a chart's data is told when the chart is written.
func ExampleChart_Save() {
	fmt.Println(chart.Predicted([]float64{1, 2, 3}, []float64{1, 2}).Save("predicted.png"))
	// Output: backprop: actual has 3 values and predicted has 2; a chart needs as many of each, and at least one
}

// printWords prints the labels of a chart, but for its numbers.
func printWords(c *chart.Chart) {
	var svg strings.Builder
	if err := c.WriteSVG(&svg); err != nil {
		log.Fatal(err)
	}
	var words []string
	for _, match := range regexp.MustCompile(`>(\pL[^<]*)</text>`).FindAllStringSubmatch(svg.String(), -1) {
		words = append(words, match[1])
	}
	fmt.Println(strings.Join(words, " | "))
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
