package e2e

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

type exporter interface {
	WriteONNX(io.Writer) error
	WriteONNXFloat32(io.Writer) error
	WriteGo(w io.Writer, pkg, name string) error
	WriteC(w io.Writer, name string) error
	WriteCFloat32(w io.Writer, name string) error
}

type intervalExporter interface {
	WriteONNXIntervals(io.Writer) error
	WriteONNXIntervalsFloat32(io.Writer) error
}

var activations = []Activation{
	ELU{}, ELU{Alpha: 0.4}, Softplus{}, GELU{}, GELU{Approximate: true},
	nil, Sign{}, Sigmoid{}, Sigmoid{Steepness: 2.5}, Tanh{}, ReLU{}, LeakyReLU{}, LeakyReLU{Slope: 0.3},
	SELU{}, SiLU{}, Softmax{}, LogSoftmax{},
}

// allExports is made once, as it fits many models.
var allExports []exportCase

func exportCases(t testing.TB) []exportCase {
	if allExports == nil {
		allExports = slices.Concat(operationExports(), networkExports(t), embeddingExports(t), tableExports(t))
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

// check compares answers with the model's, relative to the target's spread,
// or 1 for a network, or to the answer if that is larger.
func (c exportCase) check(t *testing.T, got exportedAnswers, tolerance float64) (worst float64) {
	t.Helper()
	if strings.HasPrefix(c.name, "noiseless") { // its units' weights cancel, so that the last bit of exp shows
		tolerance = max(tolerance, 1e-8)
	}
	rows, cols := c.want.Dims()
	if len(got.Numbers) != rows || len(got.Numbers[0]) != cols || !slices.Equal(got.Labels, c.labels) {
		t.Fatalf("%s: got %v, want %d×%d numbers and the labels %q", c.name, got, rows, cols, c.labels)
	}
	for i, row := range got.Numbers {
		for j, v := range row {
			scale := max(1, math.Abs(c.want.At(i, j)))
			if c.spreads != nil {
				scale = max(c.spreads[j%len(c.spreads)], math.Abs(c.want.At(i, j)))
			}
			worst = max(worst, math.Abs(v-c.want.At(i, j))/scale)
			if !(worst <= tolerance) {
				t.Errorf("%s: for %v, output %d is %v, want %v", c.name, c.rows[i], j, v, c.want.At(i, j))
				return worst
			}
		}
	}
	if worst > tolerance/100 && c.level == 0 {
		t.Logf("%s: off by %.2g", c.name, worst)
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
		cases = append(cases, matrixExport(t, name, x, unevenNet(
			t,
			5,
			Dense{
				Units:      6,
				Activation: a,
			},
			Dropout{Rate: 0.2},
			Dense{Units: 4, NoBias: true},
			BatchNorm{Activation: a},
			Dense{Units: 3},
		)))
		bare := newNet(t, 2, Dense{Units: 2, Activation: a, NoBias: true})
		NoError(t, bare.SetParams([]float64{1, 0, 0, 1}))
		for _, huge := range []float64{1e30, 1e300} {
			extremes := mat.NewDense(
				6,
				2,
				[]float64{0, 1e-30, -huge, huge, huge, huge, 800, -800, -40, -41, 1e6, 1e6 + 1},
			)
			cases = append(cases, matrixExport(t, fmt.Sprint(name, " up to ", huge), extremes, bare))
		}
	}
	rescale := Rescale{Center: []float64{1, -2, 0, 3, 0.5}, Scale: []float64{0.5, 3, -1, 7, 1}}
	members := []*Network{
		unevenNet(t, 5, rescale, BatchNorm{Epsilon: 0.1}, Dense{Units: 1}),
		unevenNet(t, 5, BatchNorm{Activation: SiLU{}}, Dense{Units: 1}),
		unevenNet(t, 5, Dense{Units: 3, Activation: SELU{}}, Dense{Units: 1}),
	}
	return append(
		cases,
		matrixExport(t, "normalised rows", x, unevenNet(t, 5, LayerNorm{Activation: Tanh{}}, LayerNorm{Epsilon: 0.1})),
		matrixExport(t, "rescaled", x, members[0]),
		matrixExport(
			t,
			"radial",
			x,
			unevenNet(t, 5, Dense{Units: 2, Activation: Tanh{}}, RadialBasis{Units: 4}, Dense{Units: 2}),
		),
		matrixExport(t, "radial with products", x, unevenNet(t, 5, RadialBasis{Units: 3, Degree: 3}, Dense{Units: 1})),
		matrixExport(t, "no weights", x, newNet(t, 5, Dropout{})),
		matrixExport(t, "ensemble", x, Ensemble{Networks: members, Weights: []float64{1, 2, 4}}),
		matrixExport(t, "ensemble of one", x, Ensemble{Networks: members[:1]}),
	)
}

func embeddingExports(t testing.TB) []exportCase {
	embedding := Embedding{KeepInputs: true, Lookups: []Lookup{
		{Input: 0, Width: 4, Knots: []float64{-1, 0, 0.5}}, {Input: 1, Width: 4, Knots: []float64{-9, 9}},
		{Input: 2, Width: 2, Levels: 3}, {Input: 0, Width: 1, Knots: []float64{0, 1}},
	}}
	coded := NormalMatrix(7, 5, 3)
	coded.SetCol(2, []float64{0, 1, 2, -1, 3, 1e9, 1})
	return []exportCase{matrixExport(t, "embedding", coded, unevenNet(t, 5, embedding, Dense{Units: 2}))}
}
