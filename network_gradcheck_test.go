package backprop_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

func TestEveryGradientAgreesWithFiniteDifferences(t *testing.T) {
	type problem struct {
		loss   Loss
		layers []Layer
	}
	hidden, out := Dense{Units: 4, Activation: Tanh{}}, Dense{Units: 3}
	head := func(a Activation) []Layer { return []Layer{hidden, Dense{Units: 3, Activation: a}} }
	problems := []problem{
		{nil, []Layer{out}},
		{nil, []Layer{Dense{Units: 9, NoBias: true}, hidden, Dense{Units: 3, NoBias: true}}},
		{nil, []Layer{Dropout{Rate: 0.3}, hidden, Dropout{Rate: 0.5}, Dropout{}, out}},
		{nil, []Layer{BatchNorm{}, hidden, BatchNorm{Epsilon: 0.1}, out}},
		{nil, []Layer{ripple{}, hidden, ripple{}, out}},
		{nil, []Layer{out, BatchNorm{Activation: Softmax{}}}},
		{nil, []Layer{LayerNorm{Activation: SiLU{}}, hidden, LayerNorm{Epsilon: 0.1}, out}},
		{nil, []Layer{out, LayerNorm{Activation: Softmax{}}}},
		{nil, []Layer{RadialBasis{Units: 11}, out}},
		{nil, []Layer{hidden, RadialBasis{Units: 1, Degree: 4}, out}},
		{nil, []Layer{hidden, RadialBasis{Units: 2, Degree: 1}, RadialBasis{Units: 1, Degree: 2}, out}},
		{MAE{}, head(nil)},
		{Huber{}, head(nil)},
		{Huber{Delta: 0.3}, head(nil)},
		{pseudoHuber{}, head(Sine{})},
		{NegativeLogLikelihood{}, head(LogSoftmax{})},
		{NegativeLogLikelihood{}, head(disguisedActivation{LogSoftmax{}})},
	}
	for _, a := range []Activation{
		Softmax{}, LogSoftmax{}, Sigmoid{}, Sigmoid{Steepness: 2}, disguisedActivation{Softmax{}},
	} {
		problems = append(problems, problem{CrossEntropy{}, head(a)}, problem{CrossEntropy{Smoothing: 0.2}, head(a)})
	}
	for _, a := range builtInActivations {
		problems = append(problems,
			problem{MSE{}, []Layer{Dense{Units: 4, Activation: a}, Dense{Units: 3, Activation: a}}},
			problem{MSE{}, []Layer{hidden, BatchNorm{Activation: a}, out}})
	}
	x, y, weights := NormalMatrix(7, 2, 1), CyclingClasses(7, 3), []float64{1, 2, 0, 0.5, 1, 3, 1}
	for _, p := range problems {
		net := newNet(t, 2, p.layers...)
		name := fmt.Sprintf("%v with %#v", net, p.loss)
		NoError(t, net.SetParams(NumbersOf(NormalMatrix(1, len(net.Params()), 2))))
		if err := net.CheckGradients(x, y, p.loss); err != nil {
			t.Error(err)
		}
		// The same from end to end, as an optimizer sees it.
		trainNet(
			t,
			net,
			x,
			y,
			Training{
				Loss:        p.loss,
				Weights:     weights,
				WeightDecay: 0.1,
				Epochs:      1,
				Optimizer: stepping(func(o *Objective, w []float64) {
					var want []float64
					for i := range w {
						want = append(
							want,
							centralSlopes(&w[i], 1e-5, func() []float64 { return []float64{o.Loss(w)} })...)
					}
					_, got := o.Gradient(w)
					WantNear(t, name, got, want, 1e-8)
				}),
			},
		)
	}
}

func TestCheckGradientsPassesHardCases(t *testing.T) {
	x, y := NormalMatrix(40, 5, 1), CyclingClasses(40, 3)
	x.SetRow(0, make([]float64, 5)) // with biases of 0, every unit is on its kink
	x.SetRow(1, []float64{1e-6, -1e-7, 1e-8, 0, 0})
	for seed := range uint64(3) {
		for _, scale := range []float64{1e-6, 1, 1e4} {
			var scaled mat.Dense
			scaled.Scale(scale, x)
			for _, a := range builtInActivations {
				net := newNet(
					t,
					5,
					Dense{Units: 6, Activation: a},
					Dropout{Rate: 0.5},
					Dense{Units: 4, Activation: a},
					BatchNorm{Activation: a},
					Dense{Units: 3},
				)
				net.Init(seed)
				before := netOutputs(t, net, &scaled)
				if err := net.CheckGradients(&scaled, y, MAE{}); err != nil {
					t.Errorf("seed %d, scale %g: %v", seed, scale, err)
				}
				if !mat.Equal(before, netOutputs(t, net, &scaled)) {
					t.Error("the check changed the network")
				}
			}
		}
	}
}

// faultyLayer is ripple, with a fault before or after Forward or Backward.
type faultyLayer struct {
	ripple
	forward  func(p *Pass)
	backward func(dx *mat.Dense, dparams, old []float64, p *Pass)
}

func (f faultyLayer) Forward(p *Pass) {
	if f.ripple.Forward(p); f.forward != nil {
		f.forward(p)
	}
}

func (f faultyLayer) Backward(dx *mat.Dense, dparams []float64, dy *mat.Dense, p *Pass) {
	old := slices.Clone(dparams)
	if f.ripple.Backward(dx, dparams, dy, p); f.backward != nil {
		f.backward(dx, dparams, old, p)
	}
}

// faultyLoss is MSE, and then a fault.
type faultyLoss func(loss []float64, grad, out *mat.Dense)

func (f faultyLoss) Eval(loss []float64, grad, out, target *mat.Dense) {
	MSE{}.Eval(loss, grad, out, target)
	f(loss, grad, out)
}

func TestCheckGradientsNamesTheFault(t *testing.T) {
	x, y := NormalMatrix(5, 3, 1), NormalMatrix(5, 2, 2)
	check := func(loss Loss, layers ...Layer) error {
		return newNet(t, 3, append(layers, Dense{Units: 2})...).CheckGradients(x, y, loss)
	}
	forward := func(f func(p *Pass)) error { return check(nil, faultyLayer{forward: f}) }
	backward := func(f func(dx *mat.Dense, dparams, old []float64, p *Pass)) error {
		return check(nil, faultyLayer{backward: f})
	}
	loss := func(f faultyLoss) error { return check(f) }
	drift := rand.New(rand.NewPCG(1, 1))
	WantErrors(t, map[string]error{
		"layer 1, faultyLayer{}, in training: for weight 2,": check(nil, Dense{Units: 3},
			faultyLayer{backward: func(_ *mat.Dense, dparams, _ []float64, _ *Pass) { dparams[2] *= 1.001 }}),
		"layer 0, faultyLayer{}, in training: for input 1 of row 4,": backward(
			func(dx *mat.Dense, _, _ []float64, _ *Pass) { dx.Set(4, 1, 0) },
		),
		"Activation: Careless{}}, in training: for weight 0,": check(
			nil,
			Dense{Units: 400, Activation: Careless{}},
		),
		"Activation: Sign{}}": check(nil, Dense{Units: 3, Activation: Sign{}}),

		"do not add to it": backward(
			func(_ *mat.Dense, dparams, old []float64, _ *Pass) { floats.Add(dparams, old) },
		),
		"it must leave p as it is": backward(func(_ *mat.Dense, _, _ []float64, p *Pass) { p.Cache.Zero() }),
		"on single rows": backward(
			func(dx *mat.Dense, _, _ []float64, _ *Pass) { dx.Scale(float64(dx.RawMatrix().Rows)/5, dx) },
		),
		"in prediction: for weight 0": forward(
			func(p *Pass) { p.Y.Scale(map[bool]float64{true: 1, false: 2}[p.Training], p.Y) },
		),
		"changes p.X":                 forward(func(p *Pass) { p.X.Zero() }),
		"outputs unset":               forward(func(p *Pass) { p.Y.Set(0, 0, math.NaN()) }),
		"draw only on p.Rand":         forward(func(p *Pass) { p.Y.Set(0, 0, drift.Float64()) }),
		"for output 1 of row 3, Eval": loss(func(_ []float64, grad, _ *mat.Dense) { grad.Set(3, 1, 2*grad.At(3, 1)) }),
		"changes out":                 loss(func(_ []float64, _, out *mat.Dense) { out.Zero() }),
		"losses unset":                loss(func(loss []float64, _, _ *mat.Dense) { loss[1] = math.Inf(1) }),
		"Network is nil":              (*Network)(nil).CheckGradients(x, y, nil),
		"x is 5×2":                    tanhNet(t, 3, 2, 2).CheckGradients(y, y, nil),
	})
}
