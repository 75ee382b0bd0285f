package backprop_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

// kilnExperiment has 120 noisy firings, whose strength peaks at a middling
// heat, rises with time, and has nothing to do with humidity.
func kilnExperiment() backprop.Experiment {
	rng := rand.New(rand.NewPCG(1, 2))
	x, y := mat.NewDense(120, 3, nil), mat.NewDense(120, 1, nil)
	for i := range 120 {
		heat, hours, humidity := 900+400*rng.Float64(), 2+6*rng.Float64(), 100*rng.Float64()
		x.SetRow(i, []float64{heat, hours, humidity})
		y.Set(i, 0, 20*math.Tanh((heat-1000)/50)-20*math.Tanh((heat-1200)/50-hours/8)+rng.NormFloat64())
	}
	return backprop.Experiment{
		X: x, Y: y, Names: []string{"heat", "hours", "humidity"},
		Layers:      []backprop.Layer{backprop.Dense{Units: 2, Activation: backprop.Tanh{}}, backprop.Dense{Units: 1}},
		Training:    backprop.Training{Optimizer: backprop.LevenbergMarquardt{}, Epochs: 50},
		InputScaler: backprop.ZScoreScaler{}, TargetScaler: backprop.ZScoreScaler{},
		Starts: 3,
	}
}

func ExampleExperiment_CrossValidate() {
	cv, err := kilnExperiment().CrossValidate(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %.1f, against %.0f for guessing the mean\n", cv.Measure, cv.Error, cv.Baseline)
	// Output:
	// RMSE 1.0, against 15 for guessing the mean
}

func ExampleExperiment_Fit() {
	starts, err := kilnExperiment().Fit(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	strength, err := starts.Networks[0].Predict(mat.NewDense(1, 3, []float64{1100, 5, 50}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("the best of %d starts predicts %.0f\n", len(starts.Networks), strength.At(0, 0))
	// Output:
	// the best of 3 starts predicts 39
}

func ExampleExperiment_Grow() {
	search, err := kilnExperiment().Grow(context.Background(), 1, 2, 3, 4)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(search.Best.Name)
	// Output: 2 units
}

func ExampleExperiment_Prune() {
	e := kilnExperiment()
	e.Layers[0] = backprop.Dense{Units: 5, Activation: backprop.Tanh{}}
	search, err := e.Prune(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(search.Best.Name)
	// Output: 2 units
}

func ExampleExperiment_Grid() {
	decay := backprop.Vary("decay", func(e *backprop.Experiment, v float64) { e.Training.WeightDecay = v }, 1e-5, 0.1)
	epochs := backprop.Vary("epochs", func(e *backprop.Experiment, n int) { e.Training.Epochs = n }, 2, 50)
	search, err := kilnExperiment().Grid(context.Background(), decay, epochs)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(search.Candidates), "tried; best:", search.Best.Name)
	// Output: 4 tried; best: decay 1e-05, epochs 50
}

func ExampleExperiment_DropInputs() {
	importance, err := kilnExperiment().DropInputs(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, input := range importance.Inputs {
		fmt.Printf("%s %.0f\n", input.Name, input.Ratio)
	}
	// Output:
	// heat 15
	// hours 2
	// humidity 1
}

// planeAndRows returns a network that computes 3a + b, and rows that nearly follow it.
func planeAndRows() (net *backprop.Network, x, y *mat.Dense) {
	net, err := backprop.New(3, backprop.Dense{Units: 1})
	if err == nil {
		err = net.SetParams([]float64{3, 1, 0, 0})
	}
	if err != nil {
		log.Fatal(err)
	}
	return net, mat.NewDense(4, 3, []float64{0, 0, 7, 0, 1, 2, 1, 0, 5, 1, 1, 3}),
		mat.NewDense(4, 1, []float64{0.1, 0.9, 3.1, 3.9})
}

func ExampleNetwork_Importance() {
	net, x, y := planeAndRows()
	importance, err := net.Importance(x, y, 1, "a", "b", "c")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(importance)
	// Output:
	// input  RMSE if shuffled  ratio
	// a                 2.174  21.74
	// b                0.6372   6.37
	// c                   0.1   1.00
	// with all inputs: RMSE 0.1
}

func ExampleNetwork_Response() {
	net, x, _ := planeAndRows()
	response, err := net.Response(x, 0, 0, 1, 2) // input 0, at three values
	if err != nil {
		log.Fatal(err)
	}
	response.Input, response.Outputs[0] = "input 0", "output 0"
	fmt.Println(response)
	// Output:
	// input 0  output 0
	// 0             0.5
	// 1             3.5
	// 2             6.5
}

func ExampleNetwork_Diagnose() {
	net, x, y := planeAndRows()
	diagnosis, err := net.Diagnose(x, y, backprop.Split{Train: []int{0, 1, 2}, Test: []int{3}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(diagnosis)
	// Output:
	// 3 training rows for 4 weights; 3 inputs, 0 hidden units
	// RMSE: training 0.1, test 0.1, guessing the mean 2.533
	// - There are 0.75 training rows for each weight, where 2 to 10 are advised.
	//   Trust only errors on held-out rows; if those are poor, use fewer units or weight decay.
	// - With 3 inputs even a linear model can fit any 3 rows exactly.
	//   Drop inputs, or use principal components.
}
