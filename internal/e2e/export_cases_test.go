package e2e

import (
	"fmt"
	"io"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

type exporter interface {
	WriteONNX(io.Writer) error
	WriteONNXFloat32(io.Writer) error
	WriteGo(w io.Writer, pkg, name string) error
}

type intervalExporter interface {
	WriteONNXIntervals(io.Writer) error
	WriteONNXIntervalsFloat32(io.Writer) error
}

var activations = []Activation{
	nil, Sign{}, Sigmoid{}, Sigmoid{Steepness: 2.5}, Tanh{}, ReLU{}, LeakyReLU{}, LeakyReLU{Slope: 0.3},
	SELU{}, SiLU{}, Softmax{}, LogSoftmax{},
}

// allExports is made once, as it fits many models.
var allExports []exportCase

func exportCases(t testing.TB) []exportCase {
	if allExports == nil {
		allExports = slices.Concat(operationExports(), networkExports(t), tableExports(t))
	}
	return allExports
}

// An exportCase is a model, some inputs, and its own answers to them.
type exportCase struct {
	name        string
	model       exporter
	x           *mat.Dense // for a network or an ensemble
	columns     []string   // for a table model
	rows        [][]any    // of x or of the columns: float64s, strings and Times
	level       float64    // if not 0, want is the lower ends of the intervals beside their upper ends
	want        *mat.Dense
	labels      []string  // a classifier's
	spreads     []float64 // of a regressor's targets
	onlyFloat64 bool      // its inputs are beyond float32
}

// exportedAnswers is what an export gave for a case.
type exportedAnswers struct {
	Numbers [][]float64
	Labels  []string
}

// check compares answers with the model's, relative to the target's spread if
// there is one, and otherwise to the answer if that is above 1.
func (c exportCase) check(t *testing.T, got exportedAnswers, tolerance float64) (worst float64) {
	t.Helper()
	rows, cols := c.want.Dims()
	if len(got.Numbers) != rows || len(got.Numbers[0]) != cols || !slices.Equal(got.Labels, c.labels) {
		t.Fatalf("%s: got %v, want %d×%d numbers and the labels %q", c.name, got, rows, cols, c.labels)
	}
	for i, row := range got.Numbers {
		for j, v := range row {
			scale := max(1, math.Abs(c.want.At(i, j)))
			if c.spreads != nil {
				scale = c.spreads[j%len(c.spreads)]
			}
			if worst = max(worst, math.Abs(v-c.want.At(i, j))/scale); !(worst <= tolerance) {
				t.Errorf("%s: for %v, output %d is %v, want %v", c.name, c.rows[i], j, v, c.want.At(i, j))
				return worst
			}
		}
	}
	return worst
}

func matrixExport(t testing.TB, name string, x *mat.Dense, model interface {
	exporter
	Predict(mat.Matrix) (*mat.Dense, error)
},
) exportCase {
	t.Helper()
	want, err := model.Predict(x)
	NoError(t, err)
	c := exportCase{name: name, model: model, x: x, want: want, rows: make([][]any, x.RawMatrix().Rows)}
	for i := range c.rows {
		for _, v := range x.RawRowView(i) {
			c.rows[i], c.onlyFloat64 = append(c.rows[i], v), c.onlyFloat64 || math.Abs(v) > math.MaxFloat32
		}
	}
	return c
}

// unevenNet has no weight or running statistic at its first value.
func unevenNet(t testing.TB, inputs int, layers ...Layer) *Network {
	t.Helper()
	net := newNet(t, inputs, layers...)
	NoError(t, net.SetParams(NumbersOf(NormalMatrix(1, len(net.Params()), 5))))
	x, y := NormalMatrix(20, inputs, 1), NormalMatrix(20, net.Outputs(), 2)
	Must(net.Train(t.Context(), x, y, Training{Loss: MSE{}, Optimizer: Adam{}, Epochs: 3}))
	return net
}

// networkExports has every built-in layer and activation, on usual and on extreme inputs.
func networkExports(t testing.TB) (cases []exportCase) {
	x := NormalMatrix(7, 5, 3)
	for _, a := range activations {
		name := fmt.Sprintf("%#v", a)
		cases = append(cases, matrixExport(t, name, x, unevenNet(t, 5,
			Dense{Units: 6, Activation: a}, Dropout{Rate: 0.2}, Dense{Units: 4, NoBias: true}, BatchNorm{Activation: a}, Dense{Units: 3})))
		bare := newNet(t, 2, Dense{Units: 2, Activation: a, NoBias: true})
		NoError(t, bare.SetParams([]float64{1, 0, 0, 1}))
		for _, huge := range []float64{1e30, 1e300} {
			extremes := mat.NewDense(6, 2, []float64{0, 1e-30, -huge, huge, huge, huge, 800, -800, -40, -41, 1e6, 1e6 + 1})
			cases = append(cases, matrixExport(t, fmt.Sprint(name, " up to ", huge), extremes, bare))
		}
	}
	rescale := Rescale{Center: []float64{1, -2, 0, 3, 0.5}, Scale: []float64{0.5, 3, -1, 7, 1}}
	members := []*Network{
		unevenNet(t, 5, rescale, BatchNorm{Epsilon: 0.1}, Dense{Units: 1}),
		unevenNet(t, 5, BatchNorm{Activation: SiLU{}}, Dense{Units: 1}),
		unevenNet(t, 5, Dense{Units: 3, Activation: SELU{}}, Dense{Units: 1}),
	}
	return append(cases,
		matrixExport(t, "rescaled", x, members[0]),
		matrixExport(t, "no weights", x, newNet(t, 5, Dropout{})),
		matrixExport(t, "ensemble", x, Ensemble{Networks: members, Weights: []float64{1, 2, 4}}),
		matrixExport(t, "ensemble of one", x, Ensemble{Networks: members[:1]}))
}

// awkwardName would break out of a comment, a string or a tag that was not quoted.
const awkwardName = "a\"`*/\\\n}; math.\u202eVECTOR %d"

// exportTable has gaps, rare levels, numeric categories, and names that clash
// with each other and with those in exported files. Its last three columns are targets.
func exportTable(t testing.TB) *Table {
	const rows = 60
	noise := NormalMatrix(rows, 3, 4)
	numbers, texts := map[string][]float64{}, map[string][]string{}
	for i := range rows {
		a, b, gear := noise.At(i, 0), noise.At(i, 1), []float64{1, 2.5, 4, math.NaN()}[i%4]
		site := []string{"north", "café", awkwardName, "", "None", "1.50", "north", fmt.Sprint("rare", i)}[i%8]
		y := 1000 + 300*(a*b+float64(i%4)+float64(i%8)/2)
		if i%7 == 0 {
			b = math.NaN()
		}
		for name, v := range map[string]float64{"dose (mg)": 50 + 9*a, "dose mg": b, "output": noise.At(i, 2), "2nd gear": gear, "y": y, "z": 1e-3 * a} {
			numbers[name] = append(numbers[name], v)
		}
		for name, s := range map[string]string{awkwardName: site, "label": []string{"True", "off"}[i%2], "kind": []string{"low", awkwardName, "high"}[min(int(math.Abs(2*a)), 2)]} {
			texts[name] = append(texts[name], s)
		}
	}
	var columns []Column
	for _, name := range []string{"dose (mg)", awkwardName, "dose mg", "2nd gear", "output", "label", "y", "z", "kind"} {
		if columns = append(columns, FloatColumn(name, numbers[name])); texts[name] != nil {
			columns[len(columns)-1] = StringColumn(name, texts[name])
		}
	}
	table, err := NewTable(columns...)
	NoError(t, err)
	return table
}

// tableExport asks a fitted model about usual, missing and unseen values.
func tableExport(t testing.TB, name string, training *Table, model interface {
	exporter
	Inputs() []string
},
) exportCase {
	t.Helper()
	nan := math.NaN()
	values := map[string]any{
		"dose (mg)": []float64{50, 41, nan, 62, 55, 48, 90, 50, 51},
		"dose mg":   []float64{0, nan, 1, -2, 0.5, nan, 1, 0, -1},
		"output":    []float64{1, 0, -1, 2, nan, 0, 1, 0.25, 3},
		"2nd gear":  []float64{1, 2.5, 4, nan, 3, -7, 1, 4, 2.5},
		"label":     []string{"True", "off", "", "1.0", " true", "NA", " off", "OFF", " NA"},
		awkwardName: []string{"north", "cafe\u0301", awkwardName, "", "None", "1.5", "rare7", "unseen", "N/A"},
	}
	c := exportCase{name: name, model: model, columns: model.Inputs(), rows: make([][]any, 9)}
	var columns []Column
	for _, name := range c.columns {
		numbers, _ := values[name].([]float64)
		texts, _ := values[name].([]string)
		if columns = append(columns, FloatColumn(name, numbers)); texts != nil {
			columns[len(columns)-1] = StringColumn(name, texts)
		}
		for i, v := range numbers {
			c.rows[i] = append(c.rows[i], v)
		}
		for i, v := range texts {
			c.rows[i] = append(c.rows[i], v)
		}
	}
	table, err := NewTable(columns...)
	NoError(t, err)
	switch model := model.(type) {
	case *Regressor:
		c.want, err = model.Predict(table)
		for _, target := range model.Targets() {
			y, _ := training.Floats(target)
			c.spreads = append(c.spreads, stat.StdDev(y, nil))
		}
	case *Classifier:
		c.labels, _ = model.Predict(table)
		c.want, err = model.Probabilities(table)
	}
	NoError(t, err)
	return c
}

// tableExports has models fitted by the default recipe, and with each option that changes what they compute.
func tableExports(t testing.TB) (cases []exportCase) {
	table, targets, gear := exportTable(t), []string{"y", "z", "kind"}, []string{"2nd gear"}
	quick := func(o FitOptions) FitOptions {
		o.Layers, o.Training, o.Networks = []Layer{Dense{Units: 5, Activation: Tanh{}}}, &Training{Epochs: 3}, 2
		return o
	}
	regressor := func(name string, targets []string, o FitOptions) {
		reg, err := FitRegressor(t.Context(), table, targets, o)
		NoError(t, err)
		cases = append(cases, tableExport(t, name, table, reg))
	}
	classifier := func(name, target string, o FitOptions) {
		clf, err := FitClassifier(t.Context(), table, target, o)
		NoError(t, err)
		cases = append(cases, tableExport(t, name, table, clf))
	}
	regressor("default regressor", targets[:1], FitOptions{Ignore: targets[1:]})
	classifier("default classifier", "kind", FitOptions{Ignore: targets[:2]})
	regressor("per target", targets[:2], quick(FitOptions{Ignore: targets[2:], PerTarget: true, Categories: gear}))
	regressor("components", targets[:2], quick(FitOptions{Ignore: targets[2:], Components: 2, Scaler: MinMaxScaler{}}))
	regressor("one number", targets[:1], quick(FitOptions{Inputs: []string{"output"}}))
	classifier("two classes from categories", "label", quick(FitOptions{Inputs: []string{"2nd gear", awkwardName}, Categories: gear}))

	var codes []float64 // so many that they are pooled
	var sites []string
	for i := range 600 {
		codes, sites = append(codes, 4-float64(i%300)/2), append(sites, fmt.Sprint("rare", i%300))
	}
	table, err := NewTable(FloatColumn(gear[0], codes), StringColumn(awkwardName, sites), FloatColumn("y", NumbersOf(NormalMatrix(600, 1, 6))))
	NoError(t, err)
	regressor("pooled", targets[:1], quick(FitOptions{Categories: []string{gear[0], awkwardName}}))

	const long = 1e15 + 1
	table = Must(NewTable(FloatColumn("code", []float64{long, 2, long, 2}), FloatColumn("y", []float64{1, 2, 1, 2})))
	reg := Must(FitRegressor(t.Context(), table, targets[:1], FitOptions{Categories: []string{"code"}}))
	query := Must(NewTable(FloatColumn("code", []float64{long, 2, long - 1})))
	cases = append(cases, exportCase{
		name: "long codes", model: reg, columns: reg.Inputs(), rows: [][]any{{long}, {2.0}, {long - 1}},
		want: Must(reg.Predict(query)), onlyFloat64: true,
	})
	return cases
}
