// Iris tells three species of iris apart by four measurements of their flowers.
// It runs a textbook's 4-8-3 network as published, and then its remedies.
//
// The data is Edgar Anderson's, published by R. A. Fisher in "The use of multiple
// measurements in taxonomic problems" (1936), as scikit-learn distributes it.
package main

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/examples/internal/study"
	"gonum.org/v1/gonum/mat"
)

//go:embed iris.csv
var irisCSV string

var inputs = []string{"sepal_length", "sepal_width", "petal_length", "petal_width"}

func main() { study.Main(run) }

func run(ctx context.Context) error {
	f, err := load()
	if err != nil {
		return err
	}
	return f.compare(ctx)
}

// flowers is the data, as measured and as a network takes it.
type flowers struct {
	table   *backprop.Table
	species []string   // of each row
	classes []string   // the three species
	x, y    *mat.Dense // z-scores and one-hot labels
}

func load() (f flowers, err error) {
	if f.table, f.x, err = study.Read(irisCSV, inputs...); err != nil {
		return f, err
	}
	if _, f.x, err = study.Scale(f.x, backprop.ZScoreScaler{}); err != nil {
		return f, err
	}
	if f.species, err = f.table.Strings("species"); err != nil {
		return f, err
	}
	f.y, f.classes, err = backprop.OneHot(f.species)
	return f, err
}

// A setup is one way to build and train a network.
type setup struct {
	name, claim string
	layers      []backprop.Layer
	training    backprop.Training
}

// layers is the 4-8-3 network. After Softmax the loss is cross-entropy.
func layers(hidden backprop.Activation, weights backprop.Initializer) []backprop.Layer {
	return []backprop.Layer{
		backprop.Dense{Units: 8, Activation: hidden, WeightInit: weights},
		backprop.Dense{Units: 3, Activation: backprop.Softmax{}, WeightInit: weights},
	}
}

// descent is gradient descent on all rows at once.
func descent(rate float64, epochs int) backprop.Training {
	return backprop.Training{Optimizer: backprop.SGD{Rate: rate}, Epochs: epochs}
}

var (
	sigmoid, relu = backprop.Sigmoid{}, backprop.ReLU{}
	small, leCun  = backprop.Normal{Deviation: 0.01}, backprop.LeCun{}

	fast     = setup{"sigmoid, rate 0.1", "oscillates", layers(sigmoid, small), descent(0.1, 1000)}
	slow     = setup{"sigmoid, rate 0.01", "98% or more", layers(sigmoid, small), descent(0.01, 1000)}
	patient  = setup{"sigmoid, rate 0.1, LeCun weights", "-", layers(sigmoid, leCun), descent(0.1, 5000)}
	byLM     = setup{"sigmoid, Levenberg-Marquardt", "-", layers(sigmoid, leCun), backprop.Training{Optimizer: backprop.LevenbergMarquardt{}, Epochs: 20}}
	noHidden = []backprop.Layer{backprop.Dense{Units: 3, Activation: backprop.Softmax{}}}

	setups = []setup{
		fast,
		slow,
		{"ReLU, rate 0.001", "2% better", layers(relu, small), descent(0.001, 1000)},
		{"logistic regression, rate 0.1", "about 92%", noHidden, descent(0.1, 1000)},
		patient,
		{"ReLU, rate 0.1, LeCun weights", "-", layers(relu, leCun), descent(0.1, 1000)},
		byLM,
	}
)

// train fits a new network to all the flowers and returns its accuracy on them.
func (f flowers) train(ctx context.Context, s setup, seed uint64) (backprop.Result, float64, error) {
	net, err := backprop.New(len(inputs), s.layers...)
	if err != nil {
		return backprop.Result{}, 0, err
	}
	net.Init(seed)
	result, err := net.Train(ctx, f.x, f.y, s.training)
	if err != nil {
		return result, 0, err
	}
	probabilities, err := net.Predict(f.x)
	if err != nil {
		return result, 0, err
	}
	scores, err := backprop.ScoreProbabilities(f.species, probabilities, f.classes)
	return result, scores.Accuracy, err
}

// compare prints what the text claims of each setup beside what happens.
func (f flowers) compare(ctx context.Context) error {
	fmt.Println("Accuracy on the 150 training rows")
	fmt.Printf("%-34s %6s %6s %9s  %s\n", "", "epochs", "ours", "loss rose", "the text")
	for _, s := range setups {
		result, accuracy, err := f.train(ctx, s, 1)
		if err != nil {
			return err
		}
		fmt.Printf("%-34s %6d %5.1f%% %3d times  %s\n", s.name, result.Epochs, 100*accuracy, rises(result), s.claim)
	}
	return nil
}

// rises counts the epochs in which the loss went up, as it does if it oscillates.
func rises(r backprop.Result) (n int) {
	for i := 1; i < len(r.History); i++ {
		if r.History[i].Loss > r.History[i-1].Loss {
			n++
		}
	}
	return n
}
