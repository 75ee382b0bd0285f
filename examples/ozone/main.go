// Ozone predicts how much UV254 is removed from tap water by photocatalytic ozone
// treatment, from the ozone dose and the UV254 at the inlet. It trains a textbook's
// 2-12-6-1 network by momentum and by Levenberg-Marquardt, asks what size 20 rows
// can support, finds that one of the text's samples lies outside the data, and
// asks what dose removes 90%.
//
// The 20 runs and the five samples are as printed in a Chinese teaching text on
// back-propagation.
package main

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/chart"
	"github.com/backprop/backprop/examples/internal/study"
)

var (
	//go:embed ozone.csv
	ozoneCSV string
	//go:embed unknown.csv
	unknownCSV string

	table   = study.Table(ozoneCSV)
	inputs  = []string{"ozone_mg_l", "inlet_uv254"}
	x, y    = study.Matrix(table, inputs...), study.Matrix(table, "removal_percent")
	unknown = study.Matrix(study.Table(unknownCSV), inputs...)
)

var parts = []study.Part{published, structures, samples, dose}

func main() { study.Main(parts...) }

const goal = 1e-4 // the MSE of the scaled removal

var (
	// The text's rate is 0.7, on half the squared error. It runs online: a step after each row.
	momentum = backprop.Training{Optimizer: backprop.Momentum{Rate: 0.35, Factor: 0.9},
		BatchSize: 1, Epochs: 12000, Goal: goal}
	lm = backprop.Training{Optimizer: backprop.LevenbergMarquardt{}, Epochs: 200, Goal: goal}
)

// A structure lists the sizes of the hidden layers.
type structure []int

func (s structure) String() string {
	name := "2-"
	for _, units := range s {
		name += fmt.Sprint(units, "-")
	}
	return name + "1"
}

// layers are all sigmoid, the output included.
func (s structure) layers() (layers []backprop.Layer) {
	first := backprop.Uniform{Min: -0.5, Max: 0.5}
	layer := backprop.Dense{Activation: backprop.Sigmoid{}, WeightInit: first, BiasInit: first}
	for _, units := range slices.Concat(s, structure{1}) {
		layer.Units = units
		layers = append(layers, layer)
	}
	return layers
}

// experiment scales everything into [0.2, 0.8] and back. The text breaks off
// before it gives its scaling; this is its general advice.
func experiment(s structure, training backprop.Training, starts int) backprop.Experiment {
	scaler := backprop.MinMaxScaler{Min: 0.2, Max: 0.8}
	return backprop.Experiment{X: x, Y: y, Names: inputs, InputScaler: scaler, TargetScaler: scaler,
		Layers: s.layers(), Training: training, Starts: starts, Seed: 1}
}

// published trains the text's network its own way, and by Levenberg-Marquardt.
func published(ctx context.Context, figures study.Figures) error {
	fmt.Println("2-12-6-1, with an MSE goal of 1e-4. The text's curve ends at 2,375 epochs.")
	fmt.Println("Momentum runs online, with a step after each of the 20 rows; Levenberg-Marquardt takes one an epoch.")
	runs := []chart.Run{{Name: "momentum"}, {Name: "Levenberg-Marquardt"}}
	for i, training := range []backprop.Training{momentum, lm} {
		fit, err := experiment(structure{12, 6}, training, 1).Fit(ctx)
		if err != nil {
			return err
		}
		result := fit.Results[0]
		fmt.Printf("%-20s %v after %d epochs, at an MSE of %.0e\n",
			runs[i].Name+":", result.Stop, result.Epochs, result.Loss)
		runs[i].Result = result
	}
	c := chart.Loss(goal, runs...)
	c.Title, c.YLabel, c.LogX = "Ozone: two ways to train 2-12-6-1", "Mean squared error", true
	figures["ozone-loss"] = c
	return nil
}

// structures compares the text's four structures with smaller ones, each by how
// well the best of three starts predicts a run that was left out.
func structures(ctx context.Context, figures study.Figures) (err error) {
	e := experiment(structure{12, 6}, lm, 3)
	if e.Folds, err = (backprop.Splitter{}).LeaveOneOut(table.Len()); err != nil {
		return err
	}
	diagnosis, err := e.Diagnose(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("Diagnosis of 2-12-6-1, by leave-one-out\n%v\n", diagnosis)

	sizes := []structure{{1}, {2}, {3}, {4}, {6}, {8, 4}, {12, 6}, {20, 10}}
	setLayers := func(e *backprop.Experiment, s structure) { e.Layers = s.layers() }
	search, err := e.Grid(ctx, backprop.Vary("network", setLayers, sizes...))
	if err != nil {
		return err
	}
	fmt.Printf("\nRMSE, in percentage points of removal\n%v\n", search)
	c := chart.Search(search)
	c.Title = "Ozone: larger networks fit better, but predict no better"
	c.XLabel = "RMSE (percentage points of removal)"
	figures["ozone-structures"] = c
	figures["ozone-predicted"] = chart.Predicted(mat.Col(nil, 0, y), mat.Col(nil, 0, search.Best.Predicted))

	importance, err := search.Best.Experiment.DropInputs(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\nWhich inputs does the chosen network need?\n%v\n", importance)
	return nil
}

// samples answers the text's five questions with the text's network, from many
// starts. The fifth has an inlet of 0.65, probably a misprint for 0.065.
func samples(ctx context.Context, figures study.Figures) error {
	var questions mat.Dense
	questions.Stack(unknown, mat.NewDense(1, 2, []float64{unknown.At(4, 0), 0.065}))

	ranges, err := backprop.FitRanges(x)
	if err != nil {
		return err
	}
	outside, err := ranges.Outside(&questions)
	if err != nil {
		return err
	}
	fit, err := experiment(structure{12, 6}, lm, 30).Fit(ctx)
	if err != nil {
		return err
	}
	ensemble := backprop.Ensemble{Networks: fit.Networks}
	mean, err := ensemble.Predict(&questions)
	if err != nil {
		return err
	}
	spread, err := ensemble.Spread(&questions)
	if err != nil {
		return err
	}

	fmt.Println("The five samples, and the fifth as it was probably meant, by 30 networks")
	fmt.Println("ozone  inlet  removal  spread")
	for i := range questions.RawMatrix().Rows {
		fmt.Printf("%5.2f  %5.3f  %6.0f%%  %6.0f",
			questions.At(i, 0), questions.At(i, 1), mean.At(i, 0), spread.At(i, 0))
		for _, o := range outside {
			if o.Row == i {
				fmt.Printf("  %v is outside %v to %v.", o.Value, o.Min, o.Max)
			}
		}
		fmt.Println()
	}
	c := chart.Surface(ensemble.Predict, table, "ozone_mg_l", "inlet_uv254", "removal_percent")
	c.Title = "Ozone: the mean of 30 networks"
	c.XLabel, c.YLabel, c.KeyLabel = "Ozone (mg/L)", "Inlet UV254", "Removal (%)"
	figures["ozone-surface"] = c
	return nil
}

// dose turns the question round, with a model that is fitted in one call.
func dose(ctx context.Context, figures study.Figures) error {
	model, err := backprop.FitRegressor(ctx, table, []string{"removal_percent"}, backprop.FitOptions{
		Inputs: inputs,
		Bounds: map[string][2]float64{"removal_percent": {0, 100}},
	})
	if err != nil {
		return err
	}
	best, err := model.Optimize(ctx, backprop.Aim{Value: 90, Fixed: map[string]any{"inlet_uv254": 0.1}})
	if err != nil {
		return err
	}
	ozone, err := best.Inputs.Floats("ozone_mg_l")
	if err != nil {
		return err
	}
	fmt.Println("What dose removes 90%, at an inlet of 0.1?")
	about := func(percent float64) float64 { return 5 * math.Round(percent/5) } // 20 runs tell no more
	fmt.Printf("%.1f mg/L. Nine runs in ten would remove about %.0f to %.0f%%.\n",
		ozone[0], about(best.Lower), about(best.Upper))

	why, err := model.Explain(ctx, best.Inputs)
	figures["ozone-explanation"] = chart.Explanation(why, 0, 0)
	return err
}
