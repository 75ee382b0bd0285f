package backprop_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// ripple is a layer with a weight for each input and a cache: y = x + w·sin x.
type ripple struct{}

func (ripple) Shape(inputs int) (Shape, error) {
	return Shape{Outputs: inputs, Params: inputs, Cache: inputs}, nil
}

func (ripple) Init(p *Pass) { Uniform{Min: 0.1, Max: 0.5}.Draw(p.Params, 0, 0, p.Rand) }

func (ripple) Forward(p *Pass) {
	Sine{}.Forward(p.Cache, p.X)
	p.Y.Apply(func(i, j int, x float64) float64 { return x + p.Params[j]*p.Cache.At(i, j) }, p.X)
}

func (ripple) Backward(dx *mat.Dense, dparams []float64, dy *mat.Dense, p *Pass) {
	clear(dparams)
	dx.Apply(func(i, j int, g float64) float64 {
		dparams[j] += g * p.Cache.At(i, j)
		return g * (1 + p.Params[j]*math.Cos(p.X.At(i, j)))
	}, dy)
}

// pseudoHuber is the loss Σ √(1 + error²) − 1.
type pseudoHuber struct{}

func (pseudoHuber) Eval(loss []float64, grad, out, target *mat.Dense) {
	clear(loss)
	grad.Apply(func(i, j int, v float64) float64 {
		e := v - target.At(i, j)
		loss[i] += math.Hypot(1, e) - 1
		return e / math.Hypot(1, e)
	}, out)
}

func TestOwnTypesLearn(t *testing.T) {
	x, y := noisySine(40, 0, 1)
	for goal, training := range map[float64]Training{
		1e-2: {Optimizer: Adagrad{0.1}, BatchSize: 8},
		1e-6: {Optimizer: LevenbergMarquardt{}, Epochs: 100},
	} {
		net := newNet(t, 1, ripple{}, Dense{Units: 6, Activation: Sine{}, WeightInit: Normal{Deviation: 3}},
			ripple{}, Dense{Units: 1})
		training.Loss, training.Goal = pseudoHuber{}, goal
		result := trainNet(t, net, x, y, training)
		if mse := netLoss(t, net, x, y, nil); result.Stop != StopGoal || mse > 3*goal {
			t.Errorf("%T: %v, with an MSE of %v", training.Optimizer, result, mse)
		}
	}
}

var builtInActivations = []Activation{
	Sigmoid{}, Sigmoid{Steepness: 2.5}, Tanh{}, ReLU{}, LeakyReLU{}, LeakyReLU{Slope: 0.3}, SELU{}, SiLU{},
	ELU{}, ELU{Alpha: 0.4}, Softplus{}, GELU{}, GELU{Approximate: true}, Softmax{}, LogSoftmax{},
}

func TestDisguisedTypesAgreeWithFusedPaths(t *testing.T) {
	x, y := NormalMatrix(50, 4, 1), CyclingClasses(50, 3)
	agree := func(name string, y *mat.Dense, optimizers []Optimizer, plain, disguised *Network,
		plainLoss, disguisedLoss Loss) {
		t.Helper()
		NoError(t, disguised.SetParams(plain.Params()))
		WantNear(t, name, NumbersOf(netOutputs(t, disguised, x)), NumbersOf(netOutputs(t, plain, x)), 1e-13)
		for _, o := range optimizers {
			WantNear(t, fmt.Sprintf("%s under %T", name, o),
				trainedParams(t, disguised, x, y, Training{Loss: disguisedLoss, Optimizer: o, Epochs: 3}),
				trainedParams(t, plain, x, y, Training{Loss: plainLoss, Optimizer: o, Epochs: 3}), 1e-9)
		}
	}
	both, out := []Optimizer{SGD{Rate: 0.1}, LevenbergMarquardt{Mu: 0.1}}, Dense{Units: 3}
	for _, a := range append([]Activation{Sign{}}, builtInActivations...) {
		name, hidden := fmt.Sprintf("%#v", a), Dense{Units: 5, Activation: a}
		agree(name, y, both, newNet(t, 4, hidden, out),
			newNet(t, 4, Dense{Units: 5, Activation: disguisedActivation{a}}, out), nil, nil)
		agree("Dense with "+name, y, both, newNet(t, 4, hidden, out),
			newNet(t, 4, disguisedLayer{hidden}, disguisedLayer{out}), nil, nil)
		agree("BatchNorm with "+name, y, both[:1], newNet(t, 4, BatchNorm{Activation: a}, out),
			newNet(t, 4, BatchNorm{Activation: disguisedActivation{a}}, out), nil, nil)
	}
	for _, loss := range []Loss{MSE{}, MAE{}, Huber{Delta: 0.3}} {
		agree(fmt.Sprintf("%#v", loss), y, both, tanhNet(t, 4, 5, 3), tanhNet(t, 4, 5, 3), loss, disguisedLoss{loss})
	}
	// On probabilities, LM takes another curvature than on logits.
	for units, a := range map[int]Activation{3: Softmax{}, 1: Sigmoid{Steepness: 2}} {
		loss, y := CrossEntropy{Smoothing: 0.1}, y.Slice(0, 50, 0, units).(*mat.Dense)
		plain := newNet(t, 4, Dense{Units: units, Activation: a})
		agree("cross-entropy's activation", y, both[:1], plain,
			newNet(t, 4, Dense{Units: units, Activation: disguisedActivation{a}}), loss, loss)
		agree("cross-entropy", y, both[:1], plain, plain.Clone(), loss, disguisedLoss{loss})
	}
}

// Small networks of Dense layers replay their arithmetic, and each shape has its own kernels.
func TestRandomNetworksAgreeWithTheirDisguises(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	size := func() int { return 1 + r.IntN(1<<r.IntN(7)) }
	for range 150 {
		var plain, disguised []Layer
		for range 1 + r.IntN(3) {
			layer := Dense{Units: size(), NoBias: r.IntN(4) == 0}
			if i := r.IntN(len(builtInActivations) + 2); i < len(builtInActivations)-2*(1/layer.Units) { // softmax needs two units
				layer.Activation = builtInActivations[i]
			}
			plain, disguised = append(plain, layer), append(disguised, disguisedLayer{layer})
		}
		inputs, rows := size(), size()+size()
		training := Training{Loss: MSE{}, Optimizer: Momentum{Factor: 0.5}, BatchSize: size() - 1,
			Epochs: 3, InOrder: r.IntN(2) == 0}
		layout := []string{"plain", "strided", "transposed"}[r.IntN(3)]
		run := func(layers []Layer) (numbers []float64) {
			net := newNet(t, inputs, layers...)
			trainer, err := NewTrainer(net, training)
			NoError(t, err)
			for call, rows := range []int{rows, rows, 1, rows + 1} {
				x, row := NormalMatrix(rows, inputs, uint64(call)), make([]float64, net.Outputs())
				NoError(t, ErrorOf(trainer.Train(t.Context(), layouts(x)[layout],
					layouts(CyclingClasses(rows, net.Outputs()))[layout])))
				NoError(t, net.PredictRow(row, x.RawRowView(0)))
				numbers = slices.Concat(numbers, row, NumbersOf(netOutputs(t, net, layouts(x)[layout])))
			}
			return append(numbers, net.Params()...)
		}
		WantNear(t, fmt.Sprintf("%v, %d %s rows in batches of %d", newNet(t, inputs, plain...),
			rows, layout, training.BatchSize), run(plain), run(disguised), 1e-10)
	}
}

func TestMisusedObjectiveEndsTheRun(t *testing.T) {
	x, y := noisySine(10, 0, 1)
	run := func(o Optimizer) error {
		return ErrorOf(tanhNet(t, 1, 2, 1).Train(t.Context(), x, y, Training{Optimizer: o}))
	}
	starting := func(f func(o *Objective)) error {
		return run(startFunc(func(o *Objective) (Step, error) { f(o); return nil, nil }))
	}
	WantErrors(t, map[string]error{
		"returned no Step":                 starting(func(*Objective) {}),
		"outside its Step":                 starting(func(o *Objective) { o.Loss(make([]float64, o.Len())) }),
		"-1 numbers of state":              starting(func(o *Objective) { o.State(-1) }),
		"called State in its Step":         run(stepping(func(o *Objective, _ []float64) { o.State(1) })),
		"called RequireSteady in its Step": run(stepping(func(o *Objective, _ []float64) { o.RequireSteady() })),
		"6 numbers for 7 weights":          run(stepping(func(o *Objective, w []float64) { o.Gradient(w[1:]) })),
		"must call RequireSteady": run(startFunc(func(o *Objective) (Step, error) {
			return func(w []float64) (Stop, error) { return StopNone, o.Linearize(w) }, nil
		})),
	})
	for _, o := range []*Objective{nil, {}} {
		for _, optimizer := range builtInOptimizers {
			WantErrors(t, map[string]error{"comes from Train": ErrorOf(optimizer.Start(o))})
		}
		o.RequireSteady()
		loss, _ := o.Gradient(nil)
		if o.Len() != 0 || o.State(1) != nil || o.Rate(2) != 2 || o.Rand() == nil || o.Linearize(nil) == nil ||
			o.Solve(nil, 1) || !math.IsNaN(loss) {
			t.Error("an Objective that was made by hand answers as a real one")
		}
	}
}

func TestRadialBasisFollowsItsFormula(t *testing.T) {
	const far = 1e6 // the centers' distance from 0 must cost no digits
	net := newNet(t, 2, RadialBasis{Units: 2, Degree: 3})
	NoError(t, net.SetParams([]float64{far, far + 1, 0, 2, 1, 0.5, 2, 0}))
	x0, x1 := far+0.5, 3.0
	got := Must(net.Predict(mat.NewDense(1, 2, []float64{x0, x1})))
	want := []float64{math.Exp(-0.25 - 36), math.Exp(-0.0625), x0, x1, x0 * x0, x0 * x1, x1 * x1,
		x0 * (x0 * x0), x0 * (x0 * x1), x0 * (x1 * x1), x1 * (x1 * x1)}
	WantNear(t, "the outputs", NumbersOf(got), want, 1e-14)

	// As in newrb, a unit starts by giving ½ at Spread from its center.
	net = newNet(t, 1, RadialBasis{Units: 1, Spread: 3})
	got = Must(net.Predict(mat.NewDense(3, 1, []float64{net.Params()[0], net.Params()[0] - 3, 1e300})))
	WantNear(t, "a new unit", NumbersOf(got), []float64{1, 0.5, 0}, 1e-14)
}

func TestRadialBasisLearnsABumpAndIsSaved(t *testing.T) {
	x := NormalMatrix(60, 2, 1)
	y := mat.NewDense(60, 1, nil)
	y.Apply(func(i, _ int, _ float64) float64 {
		return 3*math.Exp(-math.Pow(x.At(i, 0)-0.5, 2)-4*math.Pow(x.At(i, 1), 2)) + x.At(i, 0)
	}, y)
	for _, c := range []struct {
		training  Training
		tolerance float64
	}{
		{Training{Optimizer: LevenbergMarquardt{}, Epochs: 200}, 1e-6},
		{Training{Optimizer: Adam{Rate: 0.03}, Epochs: 1500, Float32: true}, 0.1},
	} {
		net := newNet(t, 2, RadialBasis{Units: 4, Degree: 1}, Dense{Units: 1})
		trainNet(t, net, x, y, c.training)
		loaded := Must(LoadNetwork(bytes.NewReader(SavedBytes(t, net))))
		WantNear(t, fmt.Sprintf("%T", c.training.Optimizer), NumbersOf(Must(loaded.Predict(x))),
			NumbersOf(y), c.tolerance)
	}
}

func TestRadialBasisRefusesImpossibleSettings(t *testing.T) {
	WantErrors(t, map[string]error{
		"Units is 0":          ErrorOf(New(2, RadialBasis{})),
		"Degree is 7":         ErrorOf(New(2, RadialBasis{Units: 1, Degree: 7})),
		"Spread is -1":        ErrorOf(New(2, RadialBasis{Units: 1, Spread: -1})),
		"of 2 on 2000 inputs": ErrorOf(New(2000, RadialBasis{Units: 1, Degree: 2})),
		"limit of":            ErrorOf(New(1000, RadialBasis{Units: 1 << 20})),
	})
}
