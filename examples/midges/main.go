// Midges tells two species of midge apart by the lengths of antenna and wing,
// with a textbook's 2-2-1 network and the delta rule, one specimen at a time.
// It then asks how sure one can be of three specimens that nobody has named,
// works one step by hand, and writes the trained network out as a formula.
//
// The measurements are those of W. L. Grogan and W. W. Wirth (1981), of
// Amerohelea fasciata (Af) and Amerohelea pseudofasciata (Apf).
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
	//go:embed midges.csv
	midgesCSV string
	//go:embed unknown.csv
	unknownCSV string

	table   = study.Table(midgesCSV)
	inputs  = []string{"antenna_mm", "wing_mm"}
	x       = study.Matrix(table, inputs...)
	unknown = study.Matrix(study.Table(unknownCSV), inputs...)
	species = study.Must(table.Strings("species"))
	classes = []string{"Af", "Apf"} // an output above 0.5 means the second
)

var parts = []study.Part{published, heldOut, unknowns, byHand, formula}

func main() { study.Main(parts...) }

// rate is 0.5 on a textbook's ½·error².
const rate = 0.25

// experiment is the text's network, trained until its weights hardly change.
// The text gives neither a rate nor what "hardly" means; those two are ours.
func experiment() backprop.Experiment {
	y := mat.NewDense(len(species), 1, nil)
	for i, name := range species {
		y.Set(i, 0, map[string]float64{"Af": 0.1, "Apf": 0.9}[name])
	}
	layer := func(units int) backprop.Layer {
		return backprop.Dense{Units: units, Activation: backprop.Sigmoid{},
			WeightInit: backprop.Uniform{Min: 0, Max: 1}, BiasInit: backprop.Uniform{Min: -1, Max: 0}}
	}
	return backprop.Experiment{
		X: x, Y: y, Names: inputs, Seed: 1,
		Layers: []backprop.Layer{layer(2), layer(1)},
		Training: backprop.Training{
			Optimizer: backprop.SGD{Rate: rate},
			BatchSize: 1, InOrder: true,
			Epochs: 10000, MinChange: 0.001,
		},
	}
}

// right counts the specimens that outputs put in their own species.
func right(outputs mat.Matrix) (n int) {
	for i, name := range species {
		saysSecond := outputs.At(i, 0) > 0.5
		if saysSecond == (name == classes[1]) {
			n++
		}
	}
	return n
}

// published stops once where the text did, and once by the text's rule.
func published(ctx context.Context, _ study.Figures) error {
	fmt.Println("The text's weights hardly change after 147 epochs. Ours:")
	e := experiment()
	for _, epochs := range []int{147, e.Training.Epochs} {
		e.Training.Epochs = epochs
		fit, err := e.Fit(ctx)
		if err != nil {
			return err
		}
		outputs, err := fit.Networks[0].Predict(x)
		if err != nil {
			return err
		}
		fmt.Printf("%v; %d of 15 right\n", fit.Results[0], right(outputs))
	}
	return nil
}

// heldOut trains on all specimens but one, and names that one, fifteen times over.
func heldOut(ctx context.Context, _ study.Figures) (err error) {
	e := experiment()
	if e.Folds, err = (backprop.Splitter{}).LeaveOneOut(len(species)); err != nil {
		return err
	}
	cv, err := e.CrossValidate(ctx)
	if err != nil {
		return err
	}
	diagnosis, err := e.Diagnose(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("Leave-one-out: %d of 15 right\n%v\n", right(cv.Predicted), diagnosis)
	return nil
}

// A line is the rule that a midge is Apf if wing > slope·antenna + intercept.
type line struct{ slope, intercept float64 }

// lines are the text's two rules. Each names all 15 specimens rightly.
var lines = []line{{slope: 1.47, intercept: -0.017}, {slope: 1.39, intercept: 0.071}}

func (l line) wing(antenna float64) float64 { return l.slope*antenna + l.intercept }

func (l line) species(antenna, wing float64) string {
	if wing > l.wing(antenna) {
		return "Apf"
	}
	return "Af"
}

// unknowns asks 30 networks, trained from different first weights, and both lines.
func unknowns(ctx context.Context, figures study.Figures) error {
	e := experiment()
	e.Starts = 30
	fit, err := e.Fit(ctx)
	if err != nil {
		return err
	}
	answers := make([][]float64, unknown.RawMatrix().Rows) // by specimen, then by network
	for _, net := range fit.Networks {
		outputs, err := net.Predict(unknown)
		if err != nil {
			return err
		}
		for i := range answers {
			answers[i] = append(answers[i], outputs.At(i, 0))
		}
	}
	fmt.Println("The unknown specimens, by 30 networks (0.1 is Af, 0.9 is Apf)")
	fmt.Println("antenna  wing       outputs  say Apf  line 1  line 2")
	for i, outputs := range answers {
		antenna, wing := unknown.At(i, 0), unknown.At(i, 1)
		votes := 0
		for _, output := range outputs {
			if output > 0.5 {
				votes++
			}
		}
		fmt.Printf("%7.2f  %4.2f  %.2f to %.2f  %7d  %6s  %6s\n", antenna, wing,
			slices.Min(outputs), slices.Max(outputs), votes,
			lines[0].species(antenna, wing), lines[1].species(antenna, wing))
	}
	fmt.Printf("The text calls the third Apf, but its own line 1 says Af: at 1.40 that stands at %.3f, above 2.04.\n",
		lines[0].wing(1.40))

	ensemble := backprop.Ensemble{Networks: fit.Networks}
	c := chart.Boundary(ensemble.Predict, classes, table, "antenna_mm", "wing_mm", "species")
	c.Title, c.XLabel, c.YLabel = "Midges: the mean of 30 networks", "Antenna (mm)", "Wing (mm)"
	for i, l := range lines {
		c.AddLine(fmt.Sprint("the text's line ", i+1), []float64{1, 2}, []float64{l.wing(1), l.wing(2)})
	}
	figures["midges-boundary"] = c.AddPoints("unknown", mat.Col(nil, 0, unknown), mat.Col(nil, 1, unknown))
	return nil
}

func sigmoid(sum float64) float64 { return 1 / (1 + math.Exp(-sum)) }

// byHand traces the first step of training, and then works out one of its new weights with a pencil.
func byHand(ctx context.Context, _ study.Figures) error {
	e := experiment()
	net, err := backprop.New(len(inputs), e.Layers...)
	if err != nil {
		return err
	}
	net.Init(e.Seed)
	row, target := x.RawRowView(0), e.Y.At(0, 0)
	trace, err := net.Trace(row, []float64{target}, backprop.MSE{})
	if err != nil {
		return err
	}
	fmt.Printf("The first step, on the first specimen\n%v\n\n", trace)

	w, b, err := net.Weights(0)
	if err != nil {
		return err
	}
	v, c, err := net.Weights(1)
	if err != nil {
		return err
	}
	h1 := sigmoid(row[0]*w.At(0, 0) + row[1]*w.At(1, 0) + b[0])
	h2 := sigmoid(row[0]*w.At(0, 1) + row[1]*w.At(1, 1) + b[1])
	out := sigmoid(h1*v.At(0, 0) + h2*v.At(1, 0) + c[0])
	δ := 2 * (out - target) * out * (1 - out)
	δ1 := δ * v.At(0, 0) * h1 * (1 - h1)
	fmt.Println("By hand, for the weight from the antenna to the first hidden unit")
	fmt.Printf("δ of the output  2·(%.4f − %v)·%.4[1]f·(1 − %.4[1]f) = %.4[3]g\n", out, target, δ)
	fmt.Printf("δ of the unit    %.4g·%.4f·%.4f·(1 − %.4[3]f) = %.4[4]g\n", δ, v.At(0, 0), h1, δ1)
	moved := w.At(0, 0) - rate*row[0]*δ1
	fmt.Printf("the new weight   %.5f − %v·%v·(%.4g) = %.5f\n", w.At(0, 0), rate, row[0], δ1, moved)

	step := backprop.Training{Optimizer: e.Training.Optimizer, Epochs: 1}
	if _, err := net.Train(ctx, mat.NewDense(1, 2, row), mat.NewDense(1, 1, []float64{target}), step); err != nil {
		return err
	}
	fmt.Printf("Train gives      %.5f\n", net.Params()[0])
	return nil
}

// formula prints the trained weights, each in its place.
func formula(ctx context.Context, figures study.Figures) error {
	fit, err := experiment().Fit(ctx)
	if err != nil {
		return err
	}
	fmt.Println("The trained network, with f(s) = 1/(1 + exp(−s))")
	names := [][]string{{"antenna", "wing"}, {"h1", "h2"}, {"output"}}
	for layer, from := range names[:2] {
		w, b, err := fit.Networks[0].Weights(layer)
		if err != nil {
			return err
		}
		for j, unit := range names[layer+1] {
			fmt.Printf("%6s = f(%.3f·%s %+.3f·%s %+.3f)\n", unit, w.At(0, j), from[0], w.At(1, j), from[1], b[j])
		}
	}
	figures["midges-network"] = chart.Network(fit.Networks[0], names[0], names[2])
	return nil
}
