package backprop_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// A curvedLoss gives a row's gradient at the last layer's sums z, and its Gauss-Newton curvature.
type curvedLoss struct {
	loss      Loss
	head      Activation
	slope     func(z, target []float64, k int) float64
	curvature func(z, target []float64, k, l int) float64
}

func curvedLosses() map[string]curvedLoss {
	diagonal := func(f func(z, target float64) float64) func(z, target []float64, k, l int) float64 {
		return func(z, target []float64, k, l int) float64 {
			if k != l {
				return 0
			}
			return f(z[k], target[k]) / float64(len(z))
		}
	}
	mean := func(f func(z, target float64) float64) func(z, target []float64, k int) float64 {
		return func(z, target []float64, k int) float64 { return diagonal(f)(z, target, k, k) }
	}
	softmax := func(z []float64, k int) float64 { return math.Exp(z[k] - floats.LogSumExp(z)) }
	sigmoid := func(z float64) float64 { return 1 / (1 + math.Exp(-2*z)) }
	return map[string]curvedLoss{
		"MSE": {MSE{}, nil, mean(func(z, t float64) float64 { return 2 * (z - t) }),
			diagonal(func(_, _ float64) float64 { return 2 })},
		"Huber": {
			Huber{Delta: 0.4}, nil, mean(func(z, t float64) float64 { return min(max(z-t, -0.4), 0.4) }),
			diagonal(func(z, t float64) float64 { return min(1, 0.4/math.Abs(z-t)) }),
		},
		"binary cross-entropy": {
			CrossEntropy{}, Sigmoid{Steepness: 2}, mean(func(z, t float64) float64 { return 2 * (sigmoid(z) - t) }),
			diagonal(func(z, _ float64) float64 { return 4 * sigmoid(z) * (1 - sigmoid(z)) }),
		},
		"cross-entropy": {
			CrossEntropy{}, Softmax{}, func(z, t []float64, k int) float64 { return softmax(z, k) - t[k] },
			func(z, _ []float64, k, l int) float64 {
				if k == l {
					return softmax(z, k) * (1 - softmax(z, k))
				}
				return -softmax(z, k) * softmax(z, l)
			},
		},
	}
}

// explicitJacobian has a row for each output of each row of x, and a column for each weight.
func explicitJacobian(t *testing.T, net *Network, x *mat.Dense) *mat.Dense {
	w, net := net.Params(), net.Clone()
	j := mat.NewDense(x.RawMatrix().Rows*net.Outputs(), len(w), nil)
	for i := range w {
		j.SetCol(i, centralSlopes(&w[i], 5e-4, func() []float64 {
			NoError(t, net.SetParams(w))
			return netOutputs(t, net, x).RawMatrix().Data
		}))
	}
	return j
}

func TestLMStepAgreesWithExplicitJacobian(t *testing.T) {
	const mu, outputs = 0.2, 3
	// A few rows call for the dual form, and many for the blocks of JᵀJ.
	for _, rows := range []int{5, 300} {
		for _, hidden := range [][]Layer{
			{Dense{Units: 12, Activation: Tanh{}}},
			{ripple{}, Dense{Units: 5, Activation: Sine{}, NoBias: true}, Dropout{}, ripple{},
				Dense{Units: 4, Activation: SiLU{}}},
		} {
			x, y := NormalMatrix(rows, 4, 1), CyclingClasses(rows, outputs)
			sums := newNet(t, 4, append(hidden, Dense{Units: outputs})...)
			w, z, j := sums.Params(), netOutputs(t, sums, x), explicitJacobian(t, sums, x)
			for name, c := range curvedLosses() {
				for _, decay := range []float64{0, 0.05} {
					weights := slices.Repeat([]float64{1}, rows)
					training := Training{Loss: c.loss, Optimizer: LevenbergMarquardt{Mu: mu},
						WeightDecay: decay, Epochs: 1}
					if decay > 0 {
						training.Weights = floats.Span(weights, 0, 3)
					}
					slopes, curved := mat.NewVecDense(rows*outputs, nil), mat.NewDense(rows*outputs, len(w), nil)
					for at := range rows * outputs {
						i, k := at/outputs, at%outputs
						share := weights[i] / floats.Sum(weights)
						slopes.SetVec(at, share*c.slope(z.RawRowView(i), y.RawRowView(i), k))
						for l := range outputs {
							floats.AddScaled(curved.RawRowView(at), share*c.curvature(z.RawRowView(i),
								y.RawRowView(i), k, l), j.RawRowView(i*outputs+l))
						}
					}
					var h mat.Dense
					var grad, step mat.VecDense
					h.Mul(j.T(), curved)
					h.Add(&h, mat.NewDiagDense(len(w), slices.Repeat([]float64{decay + 2*mu}, len(w))))
					grad.MulVec(j.T(), slopes)
					grad.AddScaledVec(&grad, decay, mat.NewVecDense(len(w), w))
					NoError(t, step.SolveVec(&h, &grad))

					net := newNet(t, 4, append(hidden, Dense{Units: outputs, Activation: c.head})...)
					got := floats.SubTo(make([]float64, len(w)), w, trainedParams(t, net, x, y, training))
					WantNear(t, fmt.Sprintf("%s, %d rows, decay %v, %v", name, rows, decay, net),
						got, step.RawVector().Data, 1e-8*mat.Norm(&step, math.Inf(1)))
				}
			}
		}
	}
}

func TestBayesianLMDoesNotOverfit(t *testing.T) {
	const noise = 0.2
	curveX, curveY := noisySine(500, 0, 0)
	for seed := range uint64(3) {
		x, y := noisySine(60, noise, seed)
		fit := func(bayesian bool) (Result, float64) {
			net := tanhNet(t, 1, 40, 1)
			net.Init(seed)
			result := trainNet(t, net, x, y, Training{Optimizer: LevenbergMarquardt{Bayesian: bayesian}})
			return result, math.Sqrt(netLoss(t, net, curveX, curveY, nil))
		}
		_, plain := fit(false)
		result, bayesian := fit(true)
		t.Logf("seed %d: %.3f from the curve, but plain LM %.3f; %v", seed, bayesian, plain, result)
		if bayesian > 0.6*noise || plain < 1.5*bayesian || result.EffectiveWeights < 4 ||
			result.EffectiveWeights > 15 {
			t.Fail()
		}
	}
}

func TestBayesianLMClassifies(t *testing.T) {
	blobs := func(rows int, seed uint64) (x, y *mat.Dense) {
		x, y = NormalMatrix(rows, 3, seed), CyclingClasses(rows, 3)
		x.Apply(func(i, j int, v float64) float64 { return v + 2*y.At(i, j) }, x)
		return x, y
	}
	x, y := blobs(60, 1)
	otherX, otherY := blobs(600, 2)
	net := newNet(t, 3, Dense{Units: 15, Activation: Tanh{}}, Dense{Units: 3, Activation: Softmax{}})
	result := trainNet(t, net, x, y, Training{Optimizer: LevenbergMarquardt{Bayesian: true}, Epochs: 100})
	if loss := netLoss(t, net, otherX, otherY, nil); loss > math.Log(3)/2 {
		t.Errorf("%v; the loss on other rows is %v, against %v for guessing", result, loss, math.Log(3))
	}
}

func TestLMAlwaysEnds(t *testing.T) {
	column := func(v ...float64) *mat.Dense { return mat.NewDense(len(v), 1, v) }
	var twins mat.Dense
	twins.Augment(NormalMatrix(30, 1, 1), NormalMatrix(30, 1, 1))
	for name, c := range map[string]struct {
		x, y  *mat.Dense
		least float64 // the loss that cannot be beaten, if it can be reached
	}{
		"contradictory rows": {column(1, 1, 2, 2), column(0, 1, 0, 1), 0.25},
		"duplicate columns":  {&twins, NormalMatrix(30, 1, 2), math.NaN()},
		"saturated units":    {column(-1e9, 1e9, 2e9), column(0, 1, 2), 1.0 / 6},
		"huge inputs":        {column(-1e300, 1e300, 1e299), column(0, 1, 2), math.NaN()},
		"tiny inputs":        {column(-1e-300, 1e-300), column(0, 1), 0.25},
		"nothing to learn":   {column(0, 0), column(0, 0), 0},
		"one row":            {column(1), column(3), 0},
	} {
		for _, o := range []Optimizer{LevenbergMarquardt{}, LevenbergMarquardt{Bayesian: true}, LBFGS{}} {
			net := tanhNet(t, c.x.RawMatrix().Cols, 4, 1)
			before := netLoss(t, net, c.x, c.y, nil)
			result := trainNet(t, net, c.x, c.y, Training{Optimizer: o, Epochs: 200})
			if o == (LevenbergMarquardt{Bayesian: true}) { // its decay may raise the loss
				before = math.MaxFloat64
			} else if !math.IsNaN(c.least) && (math.Abs(result.Loss-c.least) > 1e-9 || result.Stop == StopEpochs) {
				t.Errorf("%s, %#v: %v; want an early stop at %v", name, o, result, c.least)
			}
			if !(result.Loss <= before) || result.Loss != netLoss(t, net, c.x, c.y, nil) {
				t.Errorf("%s, %#v: %v, from a loss of %v", name, o, result, before)
			}
		}
	}
}

func TestSearchesCancelInsideAStep(t *testing.T) {
	x, y := noisySine(20, 0, 1)
	for _, o := range []Optimizer{LevenbergMarquardt{Mu: 1e-15}, LBFGS{}, Genetic{}, Annealing{}} {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		calls := 0
		rising := faultyLoss(func(loss []float64, _, _ *mat.Dense) { // so that every trial fails
			if calls++; calls == 4 {
				cancel()
			}
			floats.AddConst(100*float64(calls), loss)
		})
		net := tanhNet(t, 1, 3, 1)
		before := net.Params()
		result, err := net.Train(ctx, x, y, Training{Optimizer: o, Loss: rising})
		if !errors.Is(err, context.Canceled) || result.Stop != StopCancelled || calls > 5 ||
			!slices.Equal(net.Params(), before) {
			t.Errorf("%T: %v, %v, after %d evaluations", o, result, err, calls)
		}
	}
}

func TestLMRefusesOversizeProblemsBeforeAllocating(t *testing.T) {
	x, y := NormalMatrix(20000, 1, 1), NormalMatrix(20000, 1, 2)
	net := newNet(t, 1, Dense{Units: 90}, Dense{Units: 90}, Dense{Units: 1})
	used := BytesAllocatedBy(func() {
		_, err := net.Train(t.Context(), x, y, Training{Optimizer: LevenbergMarquardt{}})
		WantErrors(t, map[string]error{"8461 weights on 20000 rows needs": err, "limit is 512 MiB": err,
			"LBFGS": err})
	})
	if used > 1<<20 { // the curvature would take over 1 GiB
		t.Errorf("%d bytes were allocated", used)
	}
	_, err := tanhNet(t, 1, 200, 1).Train(t.Context(), x, y,
		Training{Optimizer: LevenbergMarquardt{MaxBytes: 1 << 20}})
	WantErrors(t, map[string]error{"limit is 1 MiB": err})
}

func TestLMMemoryDoesNotGrowWithRows(t *testing.T) {
	used := func(rows int) uint64 {
		x, y, net := NormalMatrix(rows, 8, 1), NormalMatrix(rows, 1, 2), tanhNet(t, 8, 20, 1)
		return BytesAllocatedBy(func() {
			trainNet(t, net, x, y,
				Training{Optimizer: LevenbergMarquardt{}, Epochs: 1})
		})
	}
	if few, many := used(10000), used(30000); many > few+2<<20 { // a Jacobian would add 32 MB
		t.Errorf("%d bytes for 10,000 rows and %d for 30,000", few, many)
	}
}

// BenchmarkLMMillionRows is for its bytes: all that an epoch allocates beyond the data.
func BenchmarkLMMillionRows(b *testing.B) {
	x, y, net := NormalMatrix(1e6, 8, 1), NormalMatrix(1e6, 1, 2), tanhNet(b, 8, 20, 1)
	b.ReportAllocs()
	for b.Loop() {
		trainNet(b, net, x, y, Training{Optimizer: LevenbergMarquardt{}, Epochs: 1})
	}
}

// Rat42, of NIST's Statistical Reference Datasets, is y = b1/(1 + exp(b2 − b3·x)): a 1-1-1 network.
func TestLMFindsCertifiedRat42(t *testing.T) {
	folder := os.Getenv("BACKPROP_NIST")
	if folder == "" {
		t.Skip("set BACKPROP_NIST to a folder that holds rat42.csv, with the columns x and y")
	}
	file, err := os.Open(filepath.Join(folder, "rat42.csv"))
	NoError(t, err)
	defer file.Close()
	table, err := ReadCSV(file)
	NoError(t, err)
	column := func(name string) mat.Matrix {
		values, err := table.Floats(name)
		NoError(t, err)
		return mat.NewVecDense(len(values), values)
	}
	certified := []float64{6.7359200066e-02, -2.6180768402, 7.2462237576e+01,
		8.0565229338} // b3, −b2, b1, sum of squares
	for _, start := range [][]float64{{0.1, -1, 100}, {0.07, -2.5, 75}} {
		net := newNet(t, 1, Dense{Units: 1, Activation: Sigmoid{}}, Dense{Units: 1, NoBias: true})
		NoError(t, net.SetParams(start))
		result := trainNet(t, net, column("x"), column("y"), Training{Optimizer: LevenbergMarquardt{}})
		digits := append(net.Params(), result.Loss*float64(table.Len()))
		for i, v := range digits {
			digits[i] = -math.Log10(math.Abs(v/certified[i] - 1))
		}
		if t.Logf("from %v: %v; digits %.1f", start, result, digits); !(floats.Min(digits) >= 6) {
			t.Fail()
		}
	}
}

func TestBayesianLMIgnoresTheTargetsUnits(t *testing.T) {
	for _, c := range []struct {
		rows   int // few take the dual form
		noBias bool
	}{{rows: 80}, {rows: 15}, {rows: 80, noBias: true}} {
		x, sine := noisySine(c.rows, 0.1, 1)
		var y mat.Dense
		y.Augment(sine, x)
		fit := func(unit, origin float64) []float64 {
			if c.noBias {
				origin = 0
			}
			var measured mat.Dense
			measured.Apply(func(_, k int, v float64) float64 { return unit*v + origin*float64(k+1) }, &y)
			net := newNet(t, 1, Dense{Units: 12, Activation: Tanh{}}, Dense{Units: 2, NoBias: c.noBias})
			result := trainNet(t, net, x, &measured, Training{Optimizer: LevenbergMarquardt{Bayesian: true},
				Epochs: 30})
			out := netOutputs(t, net, x)
			out.Apply(func(_, k int, v float64) float64 { return (v - origin*float64(k+1)) / unit }, out)
			return append(NumbersOf(out), result.EffectiveWeights)
		}
		want := fit(1, 0)
		WantNear(t, "the fit", want[:2*c.rows], NumbersOf(&y), 0.4)
		WantNear(t, "in large units", fit(3000, 1e5), want, 1e-5)
		WantNear(t, "in small units", fit(1e-6, -2e-5), want, 1e-5)
	}
}

func TestLMSaysWhenItLearntNothing(t *testing.T) {
	x, y := noisySine(50, 0, 1)
	var raw mat.Dense
	raw.Apply(func(_, _ int, v float64) float64 { return 3000 + 500*v }, x)
	train := func(x mat.Matrix, first ...Layer) Result {
		net := newNet(t, 1, append(first, Dense{Units: 10, Activation: Tanh{}}, Dense{Units: 1})...)
		return trainNet(t, net, x, y, Training{Optimizer: LevenbergMarquardt{}, Epochs: 50})
	}
	for want, x := range map[string]mat.Matrix{"as large as 3500 saturate": &raw,
		"say nothing": mat.NewDense(50, 1, nil)} {
		if got := train(x).String(); !strings.Contains(got, "learnt nothing") || !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if result := train(&raw, Rescale{Center: []float64{3000}, Scale: []float64{500}}); result.Warning != "" {
		t.Errorf("on scaled inputs: %v", result)
	}
}

// A wrapper keeps LevenbergMarquardt from building the curvature at its trial points.
func TestLMOnFewRowsAndManyWeightsTakesTheSameSteps(t *testing.T) {
	x, y := NormalMatrix(12, 40, 1), NormalMatrix(12, 1, 2)
	net, lm := tanhNet(t, 40, 30, 1), LevenbergMarquardt{Mu: 1e-4}
	plain := net.Clone()
	got := trainNet(t, net, x, y, Training{Optimizer: lm, Epochs: 3})
	want := trainNet(t, plain, x, y, Training{Optimizer: struct{ Optimizer }{lm}, Epochs: 3})
	WantNear(t, "weights", net.Params(), plain.Params(), 1e-9)
	for i, w := range want.History {
		g := got.History[i]
		WantNear(t, "ratios", []float64{g.Loss / w.Loss, g.Gradient / w.Gradient, g.Mu / w.Mu},
			[]float64{1, 1, 1}, 1e-6)
	}
	if got.Loss != netLoss(t, net, x, y, nil) {
		t.Errorf("the result's loss of %v is not that of the weights", got.Loss)
	}
}
