// Iris tells three species of iris apart by four measurements of their flowers.
// It runs a textbook's 4-8-3 network as published, then with the text's own
// remedies, and then judges it on flowers that it has not seen.
//
// The data is Edgar Anderson's, published by R. A. Fisher in "The use of multiple
// measurements in taxonomic problems" (1936), as scikit-learn distributes it.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/chart"
	"github.com/backprop/backprop/examples/internal/study"
)

var (
	//go:embed iris.csv
	irisCSV string

	table         = study.Table(irisCSV)
	inputs        = []string{"sepal_length", "sepal_width", "petal_length", "petal_width"}
	x             = study.Matrix(table, inputs...)
	species       = study.Must(table.Strings("species"))
	y, classes, _ = backprop.OneHot(species) // cannot fail: there are labels, and no classes are prescribed
)

var parts = []study.Part{published, remedies, overfit, heldOut}

func main() { study.Main(parts...) }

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

// A setup is one way to build and train a network, and what the text says of it.
type setup struct {
	name     string
	layers   []backprop.Layer
	training backprop.Training
	claim    string
}

var (
	sigmoid, relu = backprop.Sigmoid{}, backprop.ReLU{}
	small, leCun  = backprop.Normal{Deviation: 0.01}, backprop.LeCun{}
	noHidden      = []backprop.Layer{backprop.Dense{Units: 3, Activation: backprop.Softmax{}}}

	byDescent  = setup{name: "sigmoid, rate 0.1", layers: layers(sigmoid, leCun), training: descent(0.1, 5000)}
	byReLU     = setup{name: "ReLU, rate 0.1", layers: layers(relu, leCun), training: descent(0.1, 1000)}
	byMomentum = setup{name: "sigmoid, the same with momentum", layers: layers(sigmoid, leCun),
		training: backprop.Training{Optimizer: backprop.Momentum{Rate: 0.1, Factor: 0.9}, Epochs: 500}}
	byLM = setup{name: "sigmoid, Levenberg-Marquardt", layers: layers(sigmoid, leCun),
		training: backprop.Training{Optimizer: backprop.LevenbergMarquardt{}, Epochs: 20}}
)

// published runs the text's setups, which start from very small weights.
func published(ctx context.Context, figures study.Figures) error {
	fmt.Println("As published, on the 150 training rows")
	runs, err := compare(ctx,
		setup{name: "sigmoid, rate 0.1", claim: "oscillates",
			layers: layers(sigmoid, small), training: descent(0.1, 1000)},
		setup{name: "sigmoid, rate 0.01", claim: "98% or more",
			layers: layers(sigmoid, small), training: descent(0.01, 1000)},
		setup{name: "ReLU, rate 0.001", claim: "2% better",
			layers: layers(relu, small), training: descent(0.001, 1000)},
		setup{name: "logistic regression, rate 0.1", claim: "about 92%",
			layers: noHidden, training: descent(0.1, 1000)})
	if err != nil {
		return err
	}
	rates := chart.Loss(0, runs[:2]...)
	rates.Title, rates.YLabel = "Iris: two learning rates", "Cross-entropy"
	figures["iris-rates"] = rates
	return nil
}

// remedies starts from weights of variance 1/inputs instead.
func remedies(ctx context.Context, _ study.Figures) error {
	fmt.Println("From LeCun's weights, on the 150 training rows")
	_, err := compare(ctx, byDescent, byMomentum, byReLU, byLM)
	return err
}

// compare trains each setup on all the flowers, and prints a line about it.
func compare(ctx context.Context, setups ...setup) (runs []chart.Run, err error) {
	fmt.Printf("%-31s %6s %8s %9s  %s\n", "network", "epochs", "accuracy", "loss rose", "the text says")
	for _, s := range setups {
		result, accuracy, err := s.train(ctx, 1)
		if err != nil {
			return nil, err
		}
		rises := 0 // there would be many if the loss oscillated
		for i := 1; i < len(result.History); i++ {
			if result.History[i].Loss > result.History[i-1].Loss {
				rises++
			}
		}
		fmt.Printf("%-31s %6d %7.1f%% %3d times  %s\n", s.name, result.Epochs,
			100*accuracy, rises, cmp.Or(s.claim, "-"))
		runs = append(runs, chart.Run{Name: s.name, Result: result})
	}
	return runs, nil
}

// train takes every step by hand: scale, encode, build, train, predict and score.
func (s setup) train(ctx context.Context, seed uint64) (result backprop.Result, accuracy float64, err error) {
	scaling, err := backprop.FitScaling(x, backprop.ZScoreScaler{})
	if err != nil {
		return result, 0, err
	}
	z, err := scaling.Apply(x)
	if err != nil {
		return result, 0, err
	}
	net, err := backprop.New(len(inputs), s.layers...)
	if err != nil {
		return result, 0, err
	}
	net.Init(seed)
	if result, err = net.Train(ctx, z, y, s.training); err != nil {
		return result, 0, err
	}
	probabilities, err := net.Predict(z)
	if err != nil {
		return result, 0, err
	}
	scores, err := backprop.ScoreProbabilities(species, probabilities, classes)
	return result, scores.Accuracy, err
}

// experiment takes the steps of train anew in each of five folds.
func (s setup) experiment() backprop.Experiment {
	return backprop.Experiment{X: x, Y: y, Names: inputs, InputScaler: backprop.ZScoreScaler{},
		Layers: s.layers, Training: s.training, Seed: 1}
}

// overfit shows that the network that fits best need not predict best.
func overfit(ctx context.Context, _ study.Figures) error {
	fmt.Println("Levenberg-Marquardt, cross-validated")
	cv, err := byLM.experiment().CrossValidate(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("accuracy %.0f%%; log-loss %.2f in training, but %.2f held out\n",
		100*cv.Classification.Accuracy, cv.TrainError, cv.Error)
	return nil
}

// heldOut judges momentum on rows that it has not trained on, and asks what it needs.
func heldOut(ctx context.Context, figures study.Figures) error {
	e := byMomentum.experiment()
	search, err := e.Grow(ctx, 1, 2, 3, 4, 8)
	if err != nil {
		return err
	}
	fmt.Printf("Momentum, cross-validated: how many hidden units does it need?\n%v\n", search)
	figures["iris-sizes"] = chart.Search(search)

	eight := search.Candidates[len(search.Candidates)-1]
	scores, err := backprop.ScoreProbabilities(species, eight.Predicted, classes)
	if err != nil {
		return err
	}
	fmt.Printf("\nWith 8 units, %.0f%% of the held-out flowers are named rightly.\n", 100*scores.Accuracy)
	figures["iris-confusion"], figures["iris-roc"] = chart.Confusion(scores), chart.ROC(scores)

	importance, err := e.DropInputs(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\nWhich measurements does it need?\n%v\n", importance)
	figures["iris-importance"] = chart.Importance(importance)

	diagnosis, err := e.Diagnose(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\nDiagnosis\n%v\n", diagnosis)
	return nil
}
