package backprop_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

func TestActivationsAtOrdinaryAndExtremeSums(t *testing.T) {
	sums := []float64{-1e300, -800, -30, -1, -1e-300, 0, 1e-9, 0.5, 30, 800, 1e300}
	sigmoid := func(z float64) float64 { return 1 / (1 + math.Exp(-z)) }
	for a, f := range map[Activation]func(z float64) float64{
		nil:                   func(z float64) float64 { return z },
		Sigmoid{}:             sigmoid,
		Sigmoid{Steepness: 3}: func(z float64) float64 { return sigmoid(3 * z) },
		Tanh{}:                math.Tanh,
		ReLU{}:                func(z float64) float64 { return max(z, 0) },
		LeakyReLU{}:           func(z float64) float64 { return max(z, z/100) },
		SELU{}: func(z float64) float64 {
			return 1.0507009873554805 * (max(z, 0) + 1.6732632423543772*math.Expm1(min(z, 0)))
		},
		SiLU{}:       func(z float64) float64 { return z * sigmoid(z) },
		Softmax{}:    sigmoid, // against a second sum of 0
		LogSoftmax{}: func(z float64) float64 { return min(z, 0) - math.Log1p(math.Exp(-math.Abs(z))) },
		Sign{}:       func(z float64) float64 { return math.Copysign(1, z) },
	} {
		net := newNet(t, 1, Dense{Units: 2, Activation: a, NoBias: true})
		NoError(t, net.SetParams([]float64{1, 0}))
		out, row := netOutputs(t, net, mat.NewVecDense(len(sums), sums)), make([]float64, 2)
		for i, z := range sums {
			NoError(t, net.PredictRow(row, sums[i:i+1]))
			WantNear(t, fmt.Sprintf("%#v at %g", a, z), []float64{out.At(i, 0), row[0]}, []float64{f(z), f(z)},
				1e-15*max(1, math.Abs(f(z))))
		}
	}
}

func TestCrossEntropyIsExactWhereProbabilitiesRoundToZero(t *testing.T) {
	x, y := mat.NewDense(1, 1, []float64{1000}), mat.NewDense(1, 2, []float64{0, 1})
	for a, want := range map[Activation]float64{Softmax{}: 2000, LogSoftmax{}: 2000, Sigmoid{}: 1000} {
		net := newNet(t, 1, Dense{Units: 2, Activation: a, NoBias: true})
		NoError(t, net.SetParams([]float64{1, -1}))
		WantNear(t, fmt.Sprintf("%T", a), []float64{netLoss(t, net, x, y, CrossEntropy{})}, []float64{want}, 1e-12)
	}
}

// layouts gives the numbers of m in each form that a caller may have them.
func layouts(m *mat.Dense) map[string]mat.Matrix {
	rows, cols := m.Dims()
	inside := func(m mat.Matrix) *mat.Dense {
		rows, cols := m.Dims()
		frame := mat.NewDense(rows+2, cols+3, slices.Repeat([]float64{math.NaN()}, (rows+2)*(cols+3)))
		view := frame.Slice(1, rows+1, 2, cols+2).(*mat.Dense)
		view.Copy(m)
		return view
	}
	return map[string]mat.Matrix{
		"plain":               mat.NewDense(rows, cols, NumbersOf(m)),
		"strided":             inside(m),
		"transposed":          mat.DenseCopyOf(m.T()).T(),
		"strided, transposed": inside(m.T()).T(),
		"another type":        struct{ mat.Matrix }{mat.DenseCopyOf(m)},
	}
}

func TestAnyLayoutGivesTheSameBitsAndIsNotChanged(t *testing.T) {
	for _, rows := range []int{1, 9, 600} {
		x, y := NormalMatrix(rows, 5, 1), CyclingClasses(rows, 3)
		weights := floats.Span(make([]float64, rows+1), 2, 0)[:rows]
		unchanged := slices.Clone(weights)
		net := newNet(t, 5, Dense{Units: 7, Activation: SiLU{}}, Dense{Units: 3, Activation: Softmax{}})
		for name, otherX := range layouts(x) {
			otherY, dst := layouts(y)[name], layouts(y)["strided"].(*mat.Dense)
			if NoError(t, net.PredictTo(dst, otherX)); !mat.Equal(dst, netOutputs(t, net, x)) {
				t.Errorf("%d rows, %s: other predictions", rows, name)
			}
			for _, training := range []Training{
				{Loss: CrossEntropy{Smoothing: 0.1}},
				{BatchSize: 4, Weights: weights, ClassWeights: []float64{1, 2, 3}},
				{Optimizer: LevenbergMarquardt{}, Weights: weights, Balanced: true},
			} {
				training.Epochs, training.Validation = 3, Validation{X: x, Y: y}
				want := trainedParams(t, net, x, y, training)
				training.Validation = Validation{X: otherX, Y: otherY}
				if !slices.Equal(trainedParams(t, net, otherX, otherY, training), want) {
					t.Errorf("%d rows, %s, %T: other weights", rows, name, training.Optimizer)
				}
			}
			if !mat.Equal(otherX, NormalMatrix(rows, 5, 1)) || !mat.Equal(otherY, CyclingClasses(rows, 3)) ||
				!slices.Equal(weights, unchanged) {
				t.Errorf("%d rows, %s: the caller's data was changed", rows, name)
			}
		}
	}
}

func TestPredictToMayOverwriteItsInput(t *testing.T) {
	net, both := tanhNet(t, 3, 4, 3), NormalMatrix(601, 3, 1)
	x, dst := both.Slice(0, 600, 0, 3), both.Slice(1, 601, 0, 3).(*mat.Dense)
	want := netOutputs(t, net, x)
	if NoError(t, net.PredictTo(dst, x)); !mat.Equal(dst, want) {
		t.Error("outputs were taken for inputs")
	}
}

func TestManyGoroutinesPredictAtOnce(t *testing.T) {
	x := NormalMatrix(300, 6, 1)
	for _, net := range []*Network{
		tanhNet(t, 6, 80, 2),
		newNet(t, 6, Dense{Units: 8}, BatchNorm{Activation: SiLU{}}, Dropout{Rate: 0.5},
			Dense{Units: 2, Activation: Softmax{}}),
	} {
		want := netOutputs(t, net, x)
		var group sync.WaitGroup
		for g := range 64 {
			group.Go(func() {
				rows, row := 1+g*g%300, make([]float64, 2)
				for i := range 5 {
					out, err := net.Predict(x.Slice(0, rows, 0, 6))
					if err != nil || !mat.EqualApprox(out, want.Slice(0, rows, 0, 2), 1e-14) {
						t.Errorf("%d rows: wrong outputs, or %v", rows, err)
					}
					if err := net.PredictRow(row, x.RawRowView(g+i)); err != nil ||
						!floats.EqualApprox(row, want.RawRowView(g+i), 1e-14) {
						t.Errorf("row %d: wrong outputs, or %v", g+i, err)
					}
				}
			})
		}
		group.Wait()
	}
}

func TestWarmStepsAndPredictRowAllocateNothing(t *testing.T) {
	if UnderRaceDetector() {
		t.Skip("the race detector empties pools at random")
	}
	x, head := NormalMatrix(300, 6, 1), Dense{Units: 3, Activation: Softmax{}}
	steady := []*Network{
		newNet(t, 6, Dense{Units: 8, Activation: Tanh{}}, head),
		newNet(t, 6, Dense{Units: 8, Activation: SELU{}}, Dense{Units: 3, Activation: LogSoftmax{}}),
		newNet(t, 6, Dense{Units: 20, Activation: Sigmoid{}}, Dense{Units: 1}),
	}
	others := []*Network{
		newNet(t, 6, Dense{Units: 200}, BatchNorm{Activation: SiLU{}}, Dropout{Rate: 0.2}, head),
		newNet(t, 6, Dense{Units: 40}, Dropout{Rate: 0.2}, Dense{Units: 1, Activation: ReLU{}}),
	}
	check := func(net *Network, rows int, training Training) {
		t.Helper()
		x, y := x.Slice(0, rows, 0, 6), CyclingClasses(rows, net.Outputs())
		if training.Balanced {
			training.Validation = Validation{X: x, Y: y}
		}
		allocations := func(epochs int) float64 {
			training.Epochs = epochs
			return testing.AllocsPerRun(3, func() {
				if result := trainNet(t, net.Clone(), x, y, training); result.Epochs != epochs {
					t.Fatal(result)
				}
			})
		}
		// A buffer may be made late, but one allocation for each step or epoch would add 6 or more.
		if few, many := allocations(4), allocations(10); many >= few+5 {
			t.Errorf("%v, %T, batches of %d of %d rows: %v allocations in 4 epochs but %v in 10",
				net, training.Optimizer, training.BatchSize, rows, few, many)
		}
	}
	for _, o := range builtInOptimizers {
		check(steady[0], 70, Training{Optimizer: o})
	}
	for _, net := range steady {
		check(net, 10, Training{Optimizer: LevenbergMarquardt{Mu: 1e9}})
		check(net, 300, Training{Optimizer: LevenbergMarquardt{Mu: 1e9}})
	}
	for _, net := range slices.Concat(steady, others) {
		check(net, 66, Training{BatchSize: 16})
		check(net, 66, Training{BatchSize: 3, Optimizer: Momentum{Factor: 0.9}, Balanced: true,
			ClipNorm: 1, WeightDecay: 0.1, Schedule: CosineSchedule(10)})
		dst := make([]float64, net.Outputs())
		if n := testing.AllocsPerRun(20, func() { NoError(t, net.PredictRow(dst, x.RawRowView(0))) }); n > 0 {
			t.Errorf("%v: %v allocations in PredictRow", net, n)
		}
	}
}

func TestDerivativesAgreeWithFiniteDifferences(t *testing.T) {
	net := newNet(t, 3, ripple{}, Dense{Units: 5, Activation: Tanh{}}, BatchNorm{}, Dropout{Rate: 0.5},
		Dense{Units: 2, Activation: Softmax{}})
	trainNet(t, net, NormalMatrix(10, 3, 1), CyclingClasses(10, 2), Training{Epochs: 5})
	row := []float64{0.3, -1, 2}
	got, err := net.Derivatives(row)
	NoError(t, err)
	for j := range row {
		want := centralSlopes(&row[j], 1e-4, func() []float64 {
			return NumbersOf(netOutputs(t, net, mat.NewDense(1, 3, row)))
		})
		WantNear(t, fmt.Sprint("input ", j), mat.Col(nil, j, got), want, 1e-10)
	}
}

func TestInitializersHaveTheirVariances(t *testing.T) {
	const inputs, units = 200, 100
	for _, c := range []struct {
		Dense
		mean, variance float64
	}{
		{Dense{WeightInit: Uniform{Min: 1, Max: 4}}, 2.5, 0.75},
		{Dense{WeightInit: Normal{}}, 0, 1},
		{Dense{WeightInit: &Normal{Deviation: 3}}, 0, 9},
		{Dense{WeightInit: Glorot{}, Activation: ReLU{}}, 0, 2.0 / (inputs + units)},
		{Dense{WeightInit: LeCun{}}, 0, 1.0 / inputs},
		{Dense{WeightInit: He{}}, 0, 2.0 / inputs},
		{Dense{Activation: Tanh{}}, 0, 2.0 / (inputs + units)},
		{Dense{Activation: &ReLU{}}, 0, 2.0 / inputs},
		{Dense{Activation: SELU{}}, 0, 1.0 / inputs},
	} {
		c.Units = units
		net := newNet(t, inputs, &c.Dense)
		w := net.Params()
		mean, variance := stat.MeanVariance(w[:inputs*units], nil)
		if math.Abs(mean-c.mean) > 0.03*math.Sqrt(variance) || math.Abs(variance/c.variance-1) > 0.04 ||
			floats.Norm(w[inputs*units:], 1) != 0 {
			t.Errorf("%v: mean %v and variance %v, want %v and %v, and biases of 0", net, mean,
				variance, c.mean, c.variance)
		}
	}
}

func TestNguyenWidrowSpreadsTheUnits(t *testing.T) {
	for a, stretch := range map[Activation]float64{nil: 1, Tanh{}: 2, Sigmoid{Steepness: 0.5}: 8} {
		w, m := newNet(t, 2, Dense{Units: 9, Activation: a, WeightInit: NguyenWidrow{}}).Params(), stretch*0.7*3
		for u := range 9 {
			got := []float64{math.Hypot(w[u], w[9+u]), w[18+u] * math.Copysign(1, w[u])}
			WantNear(t, "length and bias", got, []float64{m, m * float64(u-4) / 4}, 1e-12)
		}
	}
	biases := make([]float64, 4)
	NguyenWidrow{}.Draw(biases, 2, 4, rand.New(rand.NewPCG(1, 1)))
	WantNear(t, "biases alone", biases, []float64{-1.4, -1.4 / 3, 1.4 / 3, 1.4}, 1e-12)
}

func TestNetworkOwnsItsWeights(t *testing.T) {
	net := newNet(t, 2, Dense{Units: 3, BiasInit: Uniform{Min: 1, Max: 1}}, BatchNorm{})
	x, first, clone := NormalMatrix(5, 2, 1), net.Params(), net.Clone()
	want := netOutputs(t, net, x)
	net.Params()[0]++
	trainNet(t, clone, x, NormalMatrix(5, 3, 2), Training{Epochs: 2})
	if !mat.Equal(netOutputs(t, net, x), want) || first[6] != 1 {
		t.Error("a copy shares the network's weights or state")
	}
	if clone.Init(0); !mat.Equal(netOutputs(t, clone, x), want) {
		t.Error("Init(0) does not give back the weights and state of New")
	}
	if clone.Init(1); slices.Equal(clone.Params(), first) {
		t.Error("Init ignores its seed")
	}
}

func TestWeightsAreEachLayersPartOfParams(t *testing.T) {
	layers := []Layer{
		Dense{Units: 3}, Dropout{}, BatchNorm{}, RadialBasis{Units: 4}, LayerNorm{},
		Dense{Units: 2, NoBias: true}, disguisedLayer{Dense{Units: 1}},
	}
	sizes := [][3]int{{2, 3, 3}, {}, {1, 3, 3}, {6, 4, 0}, {1, 4, 4}, {4, 2, 0}, {1, 3, 0}}
	from, to := newNet(t, 2, layers...), newNet(t, 2, layers...)
	want := NumbersOf(NormalMatrix(1, len(from.Params()), 1))
	NoError(t, from.SetParams(want))
	var joined []float64
	for i, size := range sizes {
		weights, biases, err := from.Weights(i)
		NoError(t, err)
		NoError(t, to.SetWeights(i, weights, biases))
		got := [3]int{2: len(biases)}
		if weights != nil {
			got[0], got[1] = weights.Dims()
			joined = slices.Concat(joined, NumbersOf(weights), biases)
			weights.Zero()
		}
		clear(biases)
		if got != size {
			t.Errorf("layer %d has the sizes %v, want %v", i, got, size)
		}
	}
	ones := mat.NewDense(2, 3, []float64{1, 1, 1, 1, 1, 1})
	WantErrors(t, map[string]error{
		"no layer 7":                    to.SetWeights(7, ones, nil),
		"no layer -1":                   to.SetWeights(-1, ones, nil),
		"2×3 weights and 3 biases":      to.SetWeights(0, ones.T(), make([]float64, 3)),
		"not 2×3 and 0":                 to.SetWeights(0, ones, nil),
		"not 0×0 and 3":                 to.SetWeights(0, nil, make([]float64, 3)),
		"Dropout{}, takes 0×0 weights":  to.SetWeights(1, ones, nil),
		"for layer 0 have NaN or Inf; ": to.SetWeights(0, ones, []float64{0, 0, math.NaN()}),
	})
	for what, got := range map[string][]float64{"joined": joined, "read": from.Params(), "set": to.Params()} {
		WantNear(t, what, got, want, 0)
	}
}

func TestDropoutKeepsTheMean(t *testing.T) {
	const rows, rate = 4000, 0.3
	ones := mat.NewDense(rows, 1, slices.Repeat([]float64{1}, rows))
	net := newNet(t, 1, Dense{Units: 1, WeightInit: Uniform{Min: 1, Max: 1}}, Dropout{Rate: rate})
	var losses []float64
	trainNet(t, net, ones, ones, Training{Epochs: 2, Optimizer: stepping(func(o *Objective, w []float64) {
		losses = append(losses, o.Loss(w))
	})})
	variance := rate / (1 - rate)
	if WantNear(t, "variance in training", losses, []float64{variance, variance}, 0.03); losses[0] == losses[1] {
		t.Error("each step has the same mask")
	}
	if !mat.Equal(netOutputs(t, net, ones), ones) {
		t.Error("predictions are dropped out")
	}
}

func TestBatchNormSurvivesALastBatchOfOneRow(t *testing.T) {
	x, y := noisySine(33, 0, 1)
	net := newNet(t, 1, Dense{Units: 12}, BatchNorm{Activation: Tanh{}}, Dense{Units: 1})
	if result := trainNet(t, net, x, y, Training{Optimizer: Adam{Rate: 0.02}, BatchSize: 16, Epochs: 400,
		Schedule: CosineSchedule(400)}); result.Loss > 0.15 {
		t.Errorf("%v, against 0.5 for a constant", result)
	}
}

func TestNetworkOwnsItsRescale(t *testing.T) {
	given := Rescale{Center: []float64{1}, Scale: []float64{2}}
	net := newNet(t, 1, given)
	given.Center[0], net.Layers()[0].(Rescale).Scale[0] = 7, 7
	WantNear(t, "the output", NumbersOf(netOutputs(t, net, mat.NewDense(1, 1, []float64{5}))), []float64{2}, 0)
}

func TestNguyenWidrowSpreadsTheBiasesOfOneInput(t *testing.T) {
	net := newNet(t, 1, Dense{Units: 5, WeightInit: Uniform{Min: -2, Max: -1}, BiasInit: NguyenWidrow{}})
	WantNear(t, "the biases", net.Params()[5:], []float64{3.5, 1.75, 0, -1.75, -3.5}, 1e-15)

	w := newNet(t, 1, Dense{Units: 9, Activation: Tanh{}, WeightInit: NguyenWidrow{}}).Params()
	centers := floats.DivTo(make([]float64, 9), w[9:], w[:9])
	WantNear(t, "the centres", centers, floats.Span(make([]float64, 9), -1, 1), 1e-15)
}

// A user's type may call a built-in one on views of its matrices.
func TestBuiltInMethodsHonourStridesAndRefuseMisfits(t *testing.T) {
	methods := map[string]func(dst, a, b *mat.Dense) []float64{}
	for _, a := range append(builtInActivations, Sign{}) {
		methods[fmt.Sprintf("%#v.Forward", a)] = func(y, z, _ *mat.Dense) []float64 { a.Forward(y, z); return nil }
		if a != (Sign{}) {
			methods[fmt.Sprintf("%#v.Backward", a)] = func(grad, z,
				y *mat.Dense) []float64 {
				a.Backward(grad, z, y)
				return nil
			}
		}
	}
	for _, l := range []Loss{MSE{}, MAE{}, Huber{}, CrossEntropy{}, NegativeLogLikelihood{}} {
		methods[fmt.Sprintf("%T", l)] = func(grad, out, target *mat.Dense) []float64 {
			loss := make([]float64, 9)
			l.Eval(loss, grad, out, target)
			return loss
		}
	}
	for _, l := range []Layer{Dense{Units: 5, Activation: Tanh{}}, BatchNorm{}, Dropout{Rate: 0.5},
		Rescale{Center: make([]float64, 5), Scale: []float64{1, 2, 3, 4, 5}}} {
		methods[fmt.Sprintf("%T", l)] = func(dx, x, dy *mat.Dense) []float64 {
			s := Must(l.Shape(5))
			p := &Pass{
				X: x, Y: layouts(mat.NewDense(9, 5,
					nil))["strided"].(*mat.Dense), Training: true, Rand: rand.New(rand.NewPCG(1, 2)),
				Params: make([]float64, s.Params), State: make([]float64, s.State), Scratch: make([]float64,
					s.Scratch),
			}
			if s.Cache > 0 {
				p.Cache = mat.NewDense(9, s.Cache, nil)
			}
			dparams := make([]float64, s.Params)
			l.Init(p)
			l.Forward(p)
			l.Backward(dx, dparams, dy, p)
			return append(dparams, NumbersOf(p.Y)...)
		}
	}
	for name, method := range methods {
		on := func(layout string, rows, cols int) []float64 {
			matrix := func(rows, cols int, seed uint64) *mat.Dense {
				return layouts(NormalMatrix(rows, cols, seed))[layout].(*mat.Dense)
			}
			dst := matrix(rows, cols, 1)
			results := slices.Concat(method(dst, matrix(9, 5, 2), matrix(9, 5, 3)), NumbersOf(dst))
			if raw := dst.RawMatrix(); layout == "strided" &&
				floats.Count(math.IsNaN, raw.Data) != len(raw.Data)-rows*cols {
				t.Errorf("%s writes between the rows", name)
			}
			return results
		}
		WantNear(t, name, on("strided", 9, 5), on("plain", 9, 5), 1e-13)
		for _, size := range [][2]int{{8, 5}, {10, 5}, {9, 4}, {9, 6}} {
			func() {
				defer func() {
					if recover() == nil {
						t.Errorf("%s takes a destination of %v for 9×5", name, size)
					}
				}()
				on("strided", size[0], size[1])
			}()
		}
	}
}

func TestManyInputsOnFewUnits(t *testing.T) {
	const rows, inputs = 300, 41
	for _, first := range []Dense{{Units: 1, Activation: ReLU{}, BiasInit: Normal{}},
		{Units: 3, Activation: SiLU{}, NoBias: true}, {Units: 19, BiasInit: Normal{}}} {
		net, err := New(inputs, first, Dense{Units: 2, Activation: Tanh{}})
		NoError(t, err)
		x, want := NormalMatrix(rows, inputs, 1), mat.NewDense(rows, 2, nil)
		for i := range rows {
			NoError(t, net.PredictRow(want.RawRowView(i), x.RawRowView(i)))
		}
		layouts := func() []mat.Matrix {
			return []mat.Matrix{x, mat.DenseCopyOf(x.T()).T(),
				mat.DenseCopyOf(x.Grow(0, 3)).Slice(0, rows, 0, inputs)}
		}
		for i, layout := range layouts() {
			if got, err := net.Predict(layout); err != nil || !mat.EqualApprox(got, want, 1e-13) {
				t.Errorf("%v, layout %d: wrong outputs, or %v", net, i, err)
			}
		}
		for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
			x.Set(277, 40, bad)
			for _, layout := range layouts() {
				_, err := net.Predict(layout)
				WantErrors(t, map[string]error{"row 277, column 40": err})
			}
		}
	}
}

func TestEnsemble(t *testing.T) {
	times := func(factor float64) *Network {
		net := newNet(t, 1, Dense{Units: 1, NoBias: true})
		NoError(t, net.SetParams([]float64{factor}))
		return net
	}
	nets, x := []*Network{times(1), times(5)}, mat.NewDense(1, 1, []float64{1e200})
	for _, c := range []struct {
		weights      []float64
		mean, spread float64
	}{{nil, 3, 2}, {[]float64{1.5e308, 0.5e308}, 2, math.Sqrt(3)}, {[]float64{0, 7}, 5, 0}} {
		e := Must(LoadEnsemble(bytes.NewReader(SavedBytes(t, Ensemble{Networks: nets, Weights: c.weights}))))
		got := []float64{Must(e.Predict(x)).At(0, 0) / 1e200, Must(e.Spread(x)).At(0, 0) / 1e200}
		WantNear(t, "mean and spread", got, []float64{c.mean, c.spread}, 1e-12)
	}
	weighted := func(weights ...float64) error {
		return ErrorOf(Ensemble{Networks: nets, Weights: weights}.Predict(x))
	}
	WantErrors(t, map[string]error{
		"no networks":     Ensemble{}.Save(new(bytes.Buffer)),
		"network 1 of":    ErrorOf(Ensemble{Networks: []*Network{nets[0], nil}}.Spread(x)),
		"must agree":      ErrorOf(Ensemble{Networks: []*Network{nets[0], tanhNet(t, 1, 2, 2)}}.Predict(x)),
		"x is nil":        ErrorOf(Ensemble{Networks: nets}.Predict(nil)),
		"1 weights for 2": weighted(1),
		"Weights is NaN":  weighted(1, math.NaN()),
		"all 0":           weighted(0, 0),
		"use LoadNetwork": ErrorOf(LoadEnsemble(bytes.NewReader(SavedBytes(t, nets[0])))),
	})
}
