package backprop_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

// A network with weights set by hand, as for exclusive or.
func ExampleNetwork() {
	net, err := backprop.New(2,
		backprop.Dense{Units: 2, Activation: backprop.ReLU{}},
		backprop.Dense{Units: 1, NoBias: true})
	if err != nil {
		log.Fatal(err)
	}
	err = net.SetParams([]float64{
		1, 1, // from the first input to each hidden unit
		1, 1, // from the second
		0, -1, // their biases
		1, -2, // from them to the output
	})
	if err != nil {
		log.Fatal(err)
	}
	out, err := net.Predict(mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(net)
	fmt.Println(mat.Col(nil, 0, out))
	// Output:
	// New(2, Dense{Units: 2, Activation: ReLU{}}, Dense{Units: 1, NoBias: true})
	// [0 1 1 0]
}

func ExampleNetwork_Weights() {
	net, err := backprop.New(2, backprop.Dense{Units: 3})
	if err != nil {
		log.Fatal(err)
	}
	err = net.SetWeights(0, mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6}), []float64{7, 8, 9})
	if err != nil {
		log.Fatal(err)
	}
	weights, biases, err := net.Weights(0)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("into the last unit:", mat.Col(nil, 2, weights), "with bias", biases[2])
	// Output: into the last unit: [3 6] with bias 9
}

// The gradient of a weight is the input that it carries times the δ of its unit.
func ExampleNetwork_Trace() {
	net, err := backprop.New(2, backprop.Dense{Units: 2, Activation: backprop.ReLU{}}, backprop.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	if err := net.SetParams([]float64{1, -1, 0.5, 0, 0, 0, 3, 4, 0}); err != nil {
		log.Fatal(err)
	}
	trace, err := net.Trace([]float64{1, 2}, []float64{5}, backprop.MSE{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(trace)
	// Output:
	// inputs 1 2
	// targets 5
	// loss 1
	//
	// layer 0, Dense{Units: 2, Activation: ReLU{}}
	// sums             2  -1
	// outputs          2   0
	// δ                6   0
	// ∂loss/∂weights   6   0
	//                 12   0
	// ∂loss/∂biases    6   0
	//
	// layer 1, Dense{Units: 1}
	// outputs         6
	// δ               2
	// ∂loss/∂weights  4
	//                 0
	// ∂loss/∂biases   2
}

func ExampleNetwork_Train() {
	x := mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1})
	y := mat.NewDense(4, 1, []float64{0, 1, 1, 0})
	net, err := backprop.New(2,
		backprop.Dense{Units: 4, Activation: backprop.Tanh{}},
		backprop.Dense{Units: 1, Activation: backprop.Sigmoid{}})
	if err != nil {
		log.Fatal(err)
	}
	result, err := net.Train(context.Background(), x, y, backprop.Training{
		Optimizer: backprop.Momentum{Rate: 0.5, Factor: 0.9},
		Goal:      1e-3,
	})
	if err != nil {
		log.Fatal(err)
	}
	out, err := net.Predict(x)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v: %.1f\n", result.Stop, mat.Col(nil, 0, out))
	// Output: goal met: [0.0 1.0 1.0 0.0]
}

func ExampleNetwork_PredictRow() {
	net, err := backprop.New(1, backprop.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	if err := net.SetParams([]float64{1.8, 32}); err != nil {
		log.Fatal(err)
	}
	fahrenheit := make([]float64, net.Outputs()) // one for each goroutine, reused
	for _, celsius := range []float64{0, 100} {
		if err := net.PredictRow(fahrenheit, []float64{celsius}); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%.0f\n", fahrenheit)
	}
	// Output:
	// [32]
	// [212]
}

// A Trainer learns y = 2x − 1 from rows that arrive ten at a time.
func ExampleTrainer() {
	net, err := backprop.New(1, backprop.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	trainer, err := backprop.NewTrainer(net, backprop.Training{Optimizer: backprop.Adam{Rate: 0.05}})
	if err != nil {
		log.Fatal(err)
	}
	source := rand.New(rand.NewPCG(1, 2))
	x, y := mat.NewDense(10, 1, nil), mat.NewDense(10, 1, nil)
	for range 300 {
		for i := range 10 {
			x.Set(i, 0, source.NormFloat64())
			y.Set(i, 0, 2*x.At(i, 0)-1)
		}
		if _, err := trainer.Train(context.Background(), x, y); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%.3f after %d batches\n", net.Params(), trainer.Epochs())
	// Output: [2.000 -1.000] after 300 batches
}

// parabola returns y = x² at 21 points from −1 to 1, and a network to learn it.
func parabola() (net *backprop.Network, x, y *mat.Dense) {
	x, y = mat.NewDense(21, 1, nil), mat.NewDense(21, 1, nil)
	for i := range 21 {
		x.Set(i, 0, float64(i-10)/10)
		y.Set(i, 0, math.Pow(x.At(i, 0), 2))
	}
	net, err := backprop.New(1, backprop.Dense{Units: 4, Activation: backprop.Tanh{}}, backprop.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	return net, x, y
}

func ExampleLevenbergMarquardt() {
	net, x, y := parabola()
	result, err := net.Train(context.Background(), x, y, backprop.Training{Optimizer: backprop.LevenbergMarquardt{}, Epochs: 100, Goal: 1e-6})
	if err != nil {
		log.Fatal(err)
	}
	slope, err := net.Derivatives([]float64{0.35})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v; the slope at 0.35 is %.2f\n", result.Stop, slope.At(0, 0))
	// Output: goal met; the slope at 0.35 is 0.70
}

// GA-BP: a genetic search finds the first weights for back-propagation.
func ExampleGenetic() {
	net, x, y := parabola()
	for _, training := range []backprop.Training{
		{Optimizer: backprop.Genetic{}, Goal: 0.01, Seed: 1},
		{Optimizer: backprop.LBFGS{}, Goal: 1e-5},
	} {
		result, err := net.Train(context.Background(), x, y, training)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%T: %v\n", training.Optimizer, result.Stop)
	}
	// Output:
	// backprop.Genetic: goal met
	// backprop.LBFGS: goal met
}

func ExampleCosineSchedule() {
	schedule := backprop.CosineSchedule(30) // for Training.Schedule, with Epochs: 30
	fmt.Printf("%.2f %.2f %.2f %.2f\n", schedule(0), schedule(10), schedule(20), schedule(30))
	// Output: 1.00 0.75 0.25 0.00
}

func ExamplePrintProgress() {
	net, x, y := parabola()
	training := backprop.Training{Optimizer: backprop.LevenbergMarquardt{}, Epochs: 100, Goal: 1e-3, MinGradient: 1e-10}
	training.Progress = backprop.PrintProgress(os.Stdout, 2, training)
	if _, err := net.Train(context.Background(), x, y, training); err != nil {
		log.Fatal(err)
	}
	// Output:
	// epoch 1/100, loss 0.443/0.001, gradient 2.36/1e-10, μ 0.0001
	// epoch 2/100, loss 0.108/0.001, gradient 1.15/1e-10, μ 0.001
	// epoch 3/100, loss 0.000512/0.001, gradient 0.0196/1e-10, μ 0.0001: goal met
}

func ExampleLogProgress() {
	brief := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		if a.Value.Kind() == slog.KindFloat64 {
			return slog.String(a.Key, fmt.Sprintf("%.2f", a.Value.Float64()))
		}
		return a
	}
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: brief}))
	net, x, y := parabola()
	training := backprop.Training{Epochs: 25, BatchSize: 7, Progress: backprop.LogProgress(logger, 10)}
	if _, err := net.Train(context.Background(), x, y, training); err != nil {
		log.Fatal(err)
	}
	// Output:
	// level=INFO msg=training epoch=1 loss=0.49
	// level=INFO msg=training epoch=10 loss=0.39
	// level=INFO msg=training epoch=20 loss=0.30
	// level=INFO msg=training epoch=25 loss=0.27 stop="epoch limit reached"
}

// The network takes degrees Celsius as they are, and its derivative is by degree.
func ExampleRescale() {
	celsius, fahrenheit := mat.NewDense(3, 1, []float64{1000, 1100, 1200}), mat.NewDense(3, 1, []float64{1832, 2012, 2192})
	scaling, err := backprop.FitScaling(celsius, backprop.ZScoreScaler{})
	if err != nil {
		log.Fatal(err)
	}
	net, err := backprop.New(1, backprop.Rescale(scaling), backprop.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := net.Train(context.Background(), celsius, fahrenheit, backprop.Training{Optimizer: backprop.LevenbergMarquardt{}}); err != nil {
		log.Fatal(err)
	}
	slope, err := net.Derivatives([]float64{1050})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", slope.At(0, 0))
	// Output: 1.800
}

// The weight climbs from 0 towards the training row's 2, and is taken back to
// where it came nearest the validation row's 1.
func ExampleValidation() {
	one, two := mat.NewDense(1, 1, []float64{1}), mat.NewDense(1, 1, []float64{2})
	net, err := backprop.New(1, backprop.Dense{Units: 1, NoBias: true, WeightInit: backprop.Uniform{}})
	if err != nil {
		log.Fatal(err)
	}
	result, err := net.Train(context.Background(), one, two, backprop.Training{
		Optimizer:  backprop.SGD{Rate: 0.1},
		Validation: backprop.Validation{X: one, Y: one, Patience: 5},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result)
	fmt.Printf("%.3f\n", net.Params())
	// Output:
	// validation loss ceased to fall after 8 epochs: loss 1.049, validation loss 0.000576 at epoch 3
	// [0.976]
}

func ExampleFitScaling() {
	train := mat.NewDense(3, 2, []float64{
		10, 1,
		20, 3,
		30, 5,
	})
	scaling, err := backprop.FitScaling(train, backprop.MinMaxScaler{Min: 0.2, Max: 0.8})
	if err != nil {
		log.Fatal(err)
	}
	z, err := scaling.Apply(mat.NewDense(1, 2, []float64{20, 6}))
	if err != nil {
		log.Fatal(err)
	}
	back, err := scaling.Invert(z)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n%.2f\n", z.RawRowView(0), back.RawRowView(0))
	// Output:
	// [0.50 0.95]
	// [20.00 6.00]
}

func ExampleFitScaling_group() {
	// Two temperatures share a map; the pressure has its own.
	x := mat.NewDense(2, 3, []float64{
		10, 30, 990,
		10, 30, 1020,
	})
	scaling, err := backprop.FitScaling(x, backprop.ZScoreScaler{}, []int{0, 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scaling.Center, scaling.Scale)
	// Output: [20 20 1005] [10 10 15]
}

func ExampleFitComponents() {
	x := mat.NewDense(4, 2, []float64{6, 8, -6, -8, 4, -3, -4, 3})
	c, err := backprop.FitComponents(x, 1)
	if err != nil {
		log.Fatal(err)
	}
	z, err := c.Apply(x)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("loadings %.1f explain %.0f%%; row 0 is at %.0f\n", c.Loadings[0], 100*c.Explained[0], z.At(0, 0))
	// Output: loadings [0.6 0.8] explain 80%; row 0 is at 10
}

func ExampleRobustScaler() {
	fmt.Println(backprop.RobustScaler{}.Fit([]float64{1, 2, 3, 4, 1e6}))
	// Output: 3 2 <nil>
}

func ExampleOneHot() {
	y, classes, err := backprop.OneHot([]string{"oak", "ash", "oak"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(classes)
	fmt.Println(mat.Formatted(y))
	// Output:
	// [ash oak]
	// ⎡0  1⎤
	// ⎢1  0⎥
	// ⎣0  1⎦
}

func ExampleFromOneHot() {
	outputs := mat.NewDense(2, 2, []float64{
		0.9, 0.1,
		0.3, 0.7,
	})
	fmt.Println(backprop.FromOneHot(outputs, []string{"ash", "oak"}))
	// Output: [ash oak] <nil>
}

// A NamedDense stands for any type of your own.
type NamedDense struct {
	backprop.Dense
	Name string
}

func ExampleLoadNetwork() {
	net, err := backprop.New(2, NamedDense{backprop.Dense{Units: 3}, "encoder"}, backprop.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	if err := net.Save(&file); err != nil {
		log.Fatal(err)
	}

	loaded, err := backprop.LoadNetwork(&file, NamedDense{}) // any value of each type of your own
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(loaded)
	fmt.Println(slices.Equal(loaded.Params(), net.Params()))
	// Output:
	// New(2, NamedDense{Dense: Dense{Units: 3}, Name: encoder}, Dense{Units: 1})
	// true
}

func ExampleSaveFile() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "net.bp")

	net, err := backprop.New(4, backprop.Dense{Units: 3, Activation: backprop.Softmax{}})
	if err != nil {
		log.Fatal(err)
	}
	if err := backprop.SaveFile(path, net); err != nil {
		log.Fatal(err)
	}

	file, err := os.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	fmt.Println(backprop.LoadNetwork(file))
	// Output: New(4, Dense{Units: 3, Activation: Softmax{}}) <nil>
}

func ExampleLoadTrainer() {
	x, y := mat.NewDense(3, 1, []float64{0, 1, 2}), mat.NewDense(3, 1, []float64{1, 3, 5})
	settings := backprop.Training{Optimizer: backprop.Adam{Rate: 0.1}, Epochs: 50}
	net, err := backprop.New(1, backprop.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	trainer, err := backprop.NewTrainer(net, settings)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := trainer.Train(context.Background(), x, y); err != nil {
		log.Fatal(err)
	}
	var checkpoint bytes.Buffer
	if err := trainer.Save(&checkpoint); err != nil {
		log.Fatal(err)
	}

	// The resumed Trainer goes on exactly as the first does.
	resumed, err := backprop.LoadTrainer(&checkpoint, settings)
	if err != nil {
		log.Fatal(err)
	}
	for _, t := range []*backprop.Trainer{trainer, resumed} {
		if _, err := t.Train(context.Background(), x, y); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(resumed.Epochs(), slices.Equal(resumed.Network().Params(), net.Params()))
	// Output: 100 true
}

func ExampleSplitter_Split() {
	species := []string{"ash", "ash", "ash", "ash", "oak", "oak", "oak", "oak"}
	split, err := backprop.Splitter{Strata: species, Seed: 1}.Split(len(species), 0.25, 0.25)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(split.Train), len(split.Validation), len(split.Test))
	for _, row := range split.Test {
		fmt.Println(species[row])
	}
	// Output:
	// 4 2 2
	// ash
	// oak
}

func ExampleSplitter_Folds() {
	folds, err := backprop.Splitter{InOrder: true}.Folds(8, 3)
	if err != nil {
		log.Fatal(err)
	}
	for _, fold := range folds {
		fmt.Println(fold.Train(), fold.Test())
	}
	// Output:
	// [0 1] [2 3]
	// [0 1 2 3] [4 5]
	// [0 1 2 3 4 5] [6 7]
}

func ExampleSplitter_LeaveOneOut() {
	patients := []string{"Ada", "Ben", "Ada", "Cy", "Ben"}
	folds, err := backprop.Splitter{Groups: patients}.LeaveOneOut(len(patients))
	if err != nil {
		log.Fatal(err)
	}
	for _, fold := range folds {
		fmt.Println(fold.Train(), fold.Test())
	}
	// Output:
	// [1 3 4] [0 2]
	// [0 2 3] [1 4]
	// [0 1 2 4] [3]
}

func ExampleTakeRows() {
	x := mat.NewDense(4, 2, []float64{1, 2, 3, 4, 5, 6, 7, 8})
	split, err := backprop.Splitter{InOrder: true}.Split(4, 0, 0.5)
	if err != nil {
		log.Fatal(err)
	}
	test, err := backprop.TakeRows(x, split.Test)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(mat.Formatted(test))
	// Output:
	// ⎡5  6⎤
	// ⎣7  8⎦
}

func ExampleScoreRegression() {
	actual := mat.NewDense(4, 2, []float64{10, 1, 20, 2, 30, 4, 40, 5})
	predicted := mat.NewDense(4, 2, []float64{12, 1, 18, 3, 30, 4, 44, 5})
	scores, err := backprop.ScoreRegression(actual, predicted, "yield", "cost")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scores)
	// Output:
	// output  rows    MSE   RMSE    MAE    MAPE      R²
	// yield      4      6  2.449      2     10%  0.9520
	// cost       4   0.25    0.5   0.25   12.5%  0.9000
	// mean       4  3.125  1.475  1.125  11.25%  0.9260
}

func ExampleScoreLabels() {
	scores, err := backprop.ScoreLabels([]int{1, 1, 2, 3}, []int{1, 2, 2, 3})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scores.Accuracy, scores.Classes[0].Recall, scores.Confusion)
	// Output: 0.75 0.5 [[1 1 0] [0 1 0] [0 0 1]]
}

func ExampleScoreProbabilities() {
	actual := []string{"sound", "sound", "faulty", "faulty"}
	faulty := mat.NewVecDense(4, []float64{0.1, 0.4, 0.35, 0.8})
	scores, err := backprop.ScoreProbabilities(actual, faulty, []string{"sound", "faulty"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scores)
	// Output:
	// accuracy 0.7500, log-loss 0.4723, Brier score 0.1581
	//
	// class     rows  precision  recall      F1     AUC      AP
	// sound        2     0.6667  1.0000  0.8000  0.7500  0.8333
	// faulty       2     1.0000  0.5000  0.6667  0.7500  0.8333
	// macro        4     0.8333  0.7500  0.7333  0.7500  0.8333
	// weighted     4     0.8333  0.7500  0.7333  0.7500  0.8333
	//
	// actual \ predicted  sound  faulty
	// sound                   2       0
	// faulty                  1       1
}
