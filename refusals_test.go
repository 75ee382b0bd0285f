package backprop_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
)

type shapedLayer struct {
	ripple
	shape Shape
}

func (s shapedLayer) Shape(int) (Shape, error) { return s.shape, nil }

func TestImpossibleNetworksAreRefused(t *testing.T) {
	build := func(layers ...Layer) error { return errorOf(New(3, layers...)) }
	one := Dense{Units: 1}
	wantErrors(t, map[string]error{
		"0 inputs":                      errorOf(New(0, one)),
		"0 layers":                      build(),
		"1001 layers":                   build(slices.Repeat([]Layer{one}, 1001)...),
		"layer 1 is nil":                build(one, nil),
		"layer 0 is nil":                build((*Dense)(nil)),
		"layer 1, Dense{}: Units is 0":  build(one, Dense{}),
		"Units is 2147483647":           build(Dense{Units: math.MaxInt32}),
		"limit of 50000000 weights":     build(Dense{Units: 1 << 20}, Dense{Units: 1 << 20}),
		"layer 2, Dense{Units: 6000}":   build(Dense{Units: 6000}, Dense{Units: 6000}, Dense{Units: 6000}),
		"BiasInit cannot apply":         build(Dense{Units: 1, NoBias: true, BiasInit: He{}}),
		"Steepness is -1":               build(Dense{Units: 1, Activation: Sigmoid{Steepness: -1}}),
		"Slope is NaN":                  build(BatchNorm{Activation: LeakyReLU{Slope: math.NaN()}}),
		"softmax of one unit":           build(Dense{Units: 1, Activation: Softmax{}}),
		"Tanh is nil":                   build(Dense{Units: 1, Activation: (*Tanh)(nil)}),
		"range from 1 to 0":             build(Dense{Units: 1, WeightInit: Uniform{Min: 1}}),
		"Deviation is -1":               build(Dense{Units: 1, BiasInit: Normal{Deviation: -1}}),
		"would overflow":                build(Dense{Units: 1, WeightInit: Normal{Deviation: 1e308}}),
		"Rate is 1":                     build(Dropout{Rate: 1}),
		"Momentum is 2":                 build(BatchNorm{Momentum: 2}),
		"Epsilon is -1":                 build(BatchNorm{Epsilon: -1}),
		"its Shape is impossible":       build(shapedLayer{}),
		"shapedLayer{}: the network wo": build(shapedLayer{shape: Shape{Outputs: 1, State: math.MaxInt32}}),
	})
}

// withEntry is m with one number replaced.
func withEntry(m *mat.Dense, i, j int, v float64) *mat.Dense {
	m = mat.DenseCopyOf(m)
	m.Set(i, j, v)
	return m
}

func TestBadRowsAreRefusedInPrediction(t *testing.T) {
	net := newNet(t, 3, Dense{Units: 2, WeightInit: Uniform{Min: 10, Max: 10}})
	x, dst := normalMatrix(5000, 3, 1), make([]float64, 2)
	predict := func(x mat.Matrix) error { return errorOf(net.Predict(x)) }
	wantErrors(t, map[string]error{
		"x is nil":   predict((*mat.Dense)(nil)),
		"x is empty": predict(&mat.Dense{}),
		"x is 3×5000, but the network has 3 inputs and needs 5000×3; it looks transposed": predict(x.T()),

		"NaN at row 4321, column 2":         predict(withEntry(x, 4321, 2, math.NaN())),
		"-Inf at row 300, column 1":         predict(layouts(withEntry(x, 300, 1, math.Inf(-1)))["transposed"]),
		"row 777 are not finite":            predict(withEntry(x, 777, 0, 1e308)),
		"a *mat.DiagDense is copied":        predict(mat.NewDiagDense(100_000, nil)),
		"pass the limit of 268435456 cells": errorOf(tanhNet(t, 20_000, 1, 20_000).Derivatives(make([]float64, 20_000))),
		"dst is nil":                        net.PredictTo(nil, x),
		"dst is 5000×3":                     net.PredictTo(x, x),
		"the row has length 2":              net.PredictRow(dst, dst),
		"dst has length 0":                  net.PredictRow(nil, x.RawRowView(0)),
		"+Inf at row 0, column 1":           net.PredictRow(dst, []float64{0, math.Inf(1), 0}),
		"row 0 are not finite":              net.PredictRow(dst, []float64{0, 1e308, 0}),
		"the row has length 0":              errorOf(net.Derivatives(nil)),
		"are not finite; scale":             errorOf(net.Derivatives([]float64{0, 1e308, 0})),
		"the loss is not finite":            errorOf(net.Loss(withEntry(x, 0, 0, 1e300), normalMatrix(5000, 2, 1), nil)),
		"y is nil":                          errorOf(net.Loss(x, nil, nil)),
		"2 parameters were given":           net.SetParams(dst),
		"parameter 7 is NaN":                net.SetParams(append(make([]float64, 7), math.NaN())),
	})
}

func TestEmptyNetworksAndTrainersAreRefused(t *testing.T) {
	x := normalMatrix(2, 2, 1)
	for _, net := range []*Network{nil, {}} {
		for _, err := range []error{
			errorOf(net.Predict(x)), net.PredictRow(nil, nil), errorOf(net.Derivatives(nil)), net.SetParams(nil),
			errorOf(net.Loss(x, x, nil)), errorOf(net.Train(t.Context(), x, x, Training{})),
		} {
			wantErrors(t, map[string]error{"make one with New": err})
		}
		if net.Init(1); net.Clone() != nil || net.Params() != nil || net.Outputs() != 0 || net.String() != "no network" {
			t.Errorf("%v is not empty", net)
		}
	}
	for _, trainer := range []*Trainer{nil, {}} {
		wantErrors(t, map[string]error{"make one with NewTrainer": errorOf(trainer.Train(t.Context(), x, x))})
		if trainer.Network() != nil || trainer.Epochs() != 0 {
			t.Error("an empty Trainer has a network")
		}
	}
}

func TestBadTrainingIsRefusedBeforeAnyStep(t *testing.T) {
	x, y, nan := normalMatrix(4, 3, 1), cyclingClasses(4, 2), math.NaN()
	linear, classifier := Dense{Units: 2}, Dense{Units: 2, Activation: Softmax{}}
	run := func(ctx context.Context, x, y mat.Matrix, training Training, layers ...Layer) error {
		net := newNet(t, 3, layers...)
		before := net.Params()
		_, err := net.Train(ctx, x, y, training)
		if !slices.Equal(net.Params(), before) {
			t.Errorf("the weights changed before %v", err)
		}
		return err
	}
	rows := func(x, y mat.Matrix) error { return run(t.Context(), x, y, Training{}, classifier) }
	on := func(training Training, layers ...Layer) error { return run(t.Context(), x, y, training, layers...) }
	with := func(training Training) error { return on(training, classifier) }
	using := func(o Optimizer) error { return with(Training{Optimizer: o}) }
	lm, bayesian := LevenbergMarquardt{}, LevenbergMarquardt{Bayesian: true}
	wantErrors(t, map[string]error{
		"the context is nil":      run(nil, x, y, Training{}, linear),
		"x is nil":                rows(nil, y),
		"y is empty":              rows(x, &mat.Dense{}),
		"pass x.T()":              rows(x.T(), y),
		"pass y.T()":              rows(x, y.T()),
		"x is 4×3 but y is 5×2":   rows(x, cyclingClasses(5, 2)),
		"x has NaN at row 2, col": rows(withEntry(x, 2, 1, nan), y),
		"y has +Inf at row 3, co": rows(x, withEntry(y, 3, 0, math.Inf(1))),
		"row 1, column 0 is -1":   rows(x, withEntry(y, 1, 0, -1)),
		"row 1 sums to 2":         rows(x, withEntry(y, 1, 0, 1)),
		"no weights to train":     run(t.Context(), x, x, Training{}, Dropout{}),

		"Epochs is -1":      with(Training{Epochs: -1}),
		"BatchSize is -1":   with(Training{BatchSize: -1}),
		"Goal is NaN":       with(Training{Goal: nan}),
		"MinGradient is -1": with(Training{MinGradient: -1}),
		"MinChange is +Inf": with(Training{MinChange: math.Inf(1)}),
		"TimeLimit is -":    with(Training{TimeLimit: -1}),
		"ClipValue is -1":   with(Training{ClipValue: -1}),
		"ClipNorm is -1":    with(Training{ClipNorm: -1}),
		"WeightDecay is -1": with(Training{WeightDecay: -1}),
		"factor is -1":      with(Training{Schedule: func(float64) float64 { return -1 }}),

		"3 weights for 4 rows":         with(Training{Weights: []float64{1, 1, 1}}),
		"weight of row 2 is -1":        with(Training{Weights: []float64{1, 1, -1, 1}}),
		"rows sum to 0":                with(Training{Weights: make([]float64, 4)}),
		"3 ClassWeights for 2 classes": with(Training{ClassWeights: []float64{1, 1, 1}}),
		"ClassWeights is NaN":          with(Training{ClassWeights: []float64{1, nan}}),
		"choose one":                   with(Training{ClassWeights: []float64{1, 1}, Balanced: true}),
		"need targets from 0 to 1":     run(t.Context(), x, normalMatrix(4, 2, 1), Training{Balanced: true}, linear),
		"Patience is -1":               with(Training{Validation: Validation{X: x, Y: y, Patience: -1}}),
		"settings but no rows":         with(Training{Validation: Validation{Patience: 3}}),
		"validation y is nil":          with(Training{Validation: Validation{X: x}}),
		"validation loss is not":       on(Training{Validation: Validation{X: x, Y: withEntry(y, 0, 0, 1e300)}}, linear),

		"needs probabilities, but the last layer is Dense{Units: 2}": on(Training{Loss: CrossEntropy{}}, linear),

		"outputs that are probabilities": on(Training{Loss: CrossEntropy{}}, linear, ripple{}),
		"needs a LogSoftmax output":      with(Training{Loss: NegativeLogLikelihood{}}),
		"Smoothing is 1":                 with(Training{Loss: CrossEntropy{Smoothing: 1}}),
		"Delta is -1":                    with(Training{Loss: Huber{Delta: -1}}),
		"MSE is nil":                     with(Training{Loss: (*MSE)(nil)}),

		"Adam is nil":                using((*Adam)(nil)),
		"SGD{Rate: -1}: Rate is -1":  using(SGD{Rate: -1}),
		"Factor is 1":                using(Momentum{Factor: 1}),
		"without Nesterov":           using(Momentum{Factor: 0.9, Dampening: 0.5, Nesterov: true}),
		"Beta2 is 1":                 using(Adam{Beta2: 1}),
		"Mu is NaN":                  using(LevenbergMarquardt{Mu: nan}),
		"Step is -1":                 using(Rprop{Step: -1}),
		"above the MaxStep":          using(Rprop{Step: 2, MaxStep: 1}),
		"Memory is -1":               using(LBFGS{Memory: -1}),
		"Population is 1;":           using(Genetic{Population: 1}),
		"Population is 2147483647":   using(Genetic{Population: math.MaxInt32}),
		"Mutation is 2":              using(Genetic{Mutation: 2}),
		"Cooling is 1":               using(Annealing{Cooling: 1}),
		"two rows or more":           on(Training{BatchSize: 1}, BatchNorm{}, linear),
		"cannot work with mini-batc": with(Training{Optimizer: lm, BatchSize: 2}),
		"cannot work with Dropout":   on(Training{Optimizer: lm}, Dropout{Rate: 0.1}, linear),
		"cannot work with BatchNorm": on(Training{Optimizer: lm}, BatchNorm{}, linear),
		"cannot work with clipping":  with(Training{Optimizer: LBFGS{}, ClipNorm: 1}),
		"cannot work with a Schedul": with(Training{Optimizer: Rprop{}, Schedule: CosineSchedule(5)}),
		"only with MSE or cross-ent": with(Training{Optimizer: bayesian, Loss: Huber{}}),
		"leave WeightDecay at 0":     with(Training{Optimizer: bayesian, WeightDecay: 1}),
	})
	for _, s := range []Schedule{StepSchedule(0, 0.5), StepSchedule(1, -1), CosineSchedule(0), CyclicSchedule(0, 0), CyclicSchedule(1, 2)} {
		wantErrors(t, map[string]error{"the Schedule's factor is NaN": with(Training{Schedule: s})})
	}
}
