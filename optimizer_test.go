package backprop_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

var builtInOptimizers = []Optimizer{
	SGD{}, Momentum{Factor: 0.9, Dampening: 0.5}, Adam{}, LevenbergMarquardt{}, LevenbergMarquardt{Bayesian: true},
	Rprop{}, LBFGS{Memory: 3}, Genetic{Population: 6}, Annealing{Moves: 6},
}

func TestOptimizersFindTheLeastSquaresSolution(t *testing.T) {
	x, y := NormalMatrix(30, 3, 1), NormalMatrix(30, 1, 2)
	var want mat.Dense
	NoError(t, want.Solve(x, y))
	for o, tolerance := range map[Optimizer]float64{
		SGD{Rate: 0.3}: 1e-9, Momentum{Rate: 0.1,
			Factor: 0.5}: 1e-9, Adam{Rate: 0.03}: 1e-4, LevenbergMarquardt{}: 1e-7,
		Rprop{}: 1e-9, LBFGS{}: 1e-7, Genetic{}: 0.05, Annealing{}: 1e-3,
	} {
		net := newNet(t, 3, Dense{Units: 1, NoBias: true})
		WantNear(t, fmt.Sprintf("%T", o), trainedParams(t, net, x, y, Training{Optimizer: o, Epochs: 250}),
			NumbersOf(&want), tolerance)
	}
}

func TestFullBatchOptimizersFitACurve(t *testing.T) {
	x, y := noisySine(50, 0, 1)
	for o, goal := range map[Optimizer]float64{LevenbergMarquardt{}: 1e-7, LBFGS{}: 1e-3, Rprop{}: 2e-3} {
		for _, a := range []Activation{Tanh{}, ReLU{}} {
			if a == (ReLU{}) {
				goal = 5e-3
			}
			net := newNet(t, 1, Dense{Units: 20, Activation: a, WeightInit: NguyenWidrow{}}, Dense{Units: 1})
			if result := trainNet(t, net, x, y, Training{Optimizer: o, Goal: goal}); result.Stop != StopGoal {
				t.Errorf("%T with %T: %v", o, a, result)
			}
		}
	}
}

func TestSearchesNeverRaiseTheLoss(t *testing.T) {
	x, y := noisySine(20, 0.1, 1)
	// Away from the first weights, this loss is no number.
	fragile := faultyLoss(func(loss []float64, _, out *mat.Dense) {
		if mat.Norm(out, math.Inf(1)) > 1.2 {
			loss[0] = math.NaN()
		}
	})
	for _, o := range []Optimizer{LevenbergMarquardt{}, LBFGS{}, Genetic{}, Annealing{}} {
		for _, loss := range []Loss{MSE{}, fragile} {
			net := tanhNet(t, 1, 4, 1)
			losses := []float64{netLoss(t, net, x, y, loss)}
			for _, e := range trainNet(t, net, x, y, Training{Optimizer: o, Loss: loss, Epochs: 30}).History {
				losses = append(losses, e.Loss)
			}
			if slices.Reverse(losses); !slices.IsSorted(losses) || losses[0] == floats.Max(losses) {
				t.Errorf("%T: the losses from last to first are %v", o, losses)
			}
		}
	}
}

// A wave's frequency has many false minima, and LM goes to the nearest.
func TestGlobalSearchFindsFirstWeightsForLM(t *testing.T) {
	x, y := noisySine(40, 0, 1)
	x.Scale(2, x)
	polish := Training{Optimizer: LevenbergMarquardt{}, Epochs: 50, Goal: 1e-12}
	solved := func(search Optimizer) (count int) {
		for seed := range uint64(10) {
			net := newNet(t, 1, Dense{Units: 1, Activation: Sine{}, WeightInit: Uniform{Min: 4.5, Max: 7}},
				Dense{Units: 1})
			if net.Init(seed); search != nil {
				trainNet(t, net, x, y, Training{Optimizer: search, Epochs: 15, Seed: seed})
			}
			if trainNet(t, net, x, y, polish).Stop == StopGoal {
				count++
			}
		}
		return count
	}
	alone, genetic, annealing := solved(nil), solved(Genetic{Spread: 2}), solved(Annealing{Spread: 2,
		Temperature: 0.05})
	if t.Logf("of 10 starts LM solves %d, after Genetic %d and after Annealing %d", alone, genetic,
		annealing); alone > 3 || min(genetic, annealing) < 9 {
		t.Fail()
	}
}

func TestLBFGSAimsAsGonumDoes(t *testing.T) {
	x, y := noisySine(20, 0.1, 1)
	oracle, steps := optimize.LBFGS{Store: 4}, 0
	watched := startFunc(func(o *Objective) (Step, error) {
		step, err := LBFGS{Memory: 4}.Start(o)
		return func(w []float64) (Stop, error) {
			_, grad := o.Gradient(w)
			at, want := optimize.Location{X: slices.Clone(w), Gradient: grad}, make([]float64, len(w))
			if steps++; steps == 1 {
				oracle.InitDirection(&at, want)
			} else {
				oracle.NextDirection(&at, want)
			}
			stop, err := step(w)
			got := floats.SubTo(at.X, w, at.X)
			floats.Scale(floats.Norm(want, 2)/floats.Norm(got, 2), got)
			WantNear(t, fmt.Sprint("direction ", steps), got, want, 1e-9)
			return stop, err
		}, err
	})
	if trainNet(t, tanhNet(t, 1, 4, 1), x, y, Training{Optimizer: watched, Epochs: 30}); steps != 30 {
		t.Errorf("%d steps", steps)
	}
}

func TestEveryOptimizerResumesExactly(t *testing.T) {
	x, y := noisySine(20, 0.1, 1)
	for _, o := range builtInOptimizers {
		net, training := tanhNet(t, 1, 4, 1), Training{Optimizer: o, Epochs: 12, Seed: 3}
		want := trainedParams(t, net, x, y, training)
		training.Epochs = 0
		trainer, err := NewTrainer(net, training)
		NoError(t, err)
		for range 12 {
			var checkpoint bytes.Buffer
			NoError(t, trainer.Save(&checkpoint))
			trainer, err = LoadTrainer(&checkpoint, training)
			NoError(t, err)
			NoError(t, ErrorOf(trainer.Train(t.Context(), x, y)))
		}
		if !slices.Equal(trainer.Network().Params(), want) || trainer.Epochs() != 12 {
			t.Errorf("%#v: a checkpoint before each epoch changes the weights", o)
		}
	}
}

func TestSignFollowsThePerceptronRule(t *testing.T) {
	x, y := NormalMatrix(40, 2, 1), mat.NewDense(40, 1, nil)
	y.Apply(func(i, _ int, _ float64) float64 { return math.Copysign(1, x.At(i, 0)-2*x.At(i, 1)+0.5) }, y)
	net := newNet(t, 2, Dense{Units: 1, Activation: Sign{}})
	w, epochs := net.Params(), 0
	for wrong := true; wrong; {
		wrong = false
		for i := range 40 {
			if row := []float64{x.At(i, 0), x.At(i, 1), 1}; (floats.Dot(w, row) >= 0) != (y.At(i, 0) > 0) {
				floats.AddScaled(w, y.At(i, 0), row)
				wrong = true
			}
		}
		if wrong {
			epochs++
		}
	}
	// A wrong answer is off by 2, and MSE's slope doubles that.
	result := trainNet(t, net, x, y, Training{Optimizer: SGD{Rate: 0.25}, BatchSize: 1, InOrder: true, Goal: 1e-9})
	if WantNear(t, "weights", net.Params(), w, 1e-12); result.Loss != 0 || result.Epochs != epochs {
		t.Errorf("%v; want no error after %d epochs", result, epochs)
	}
}

func TestWeightsGiveTheSameBitsWhereverTheyLie(t *testing.T) {
	x, y := noisySine(37, 0.1, 1)
	net := tanhNet(t, 1, 3, 1)
	for seed := range uint64(10) {
		shifted := NumbersOf(NormalMatrix(1, 38, seed))[1:]
		floats.Mul(shifted, shifted)
		got := trainedParams(t, net, x, y, Training{Epochs: 2, Weights: shifted})
		want := trainedParams(t, net, x, y, Training{Epochs: 2, Weights: slices.Clone(shifted)})
		WantNear(t, "the weights", got, want, 0)
	}
}

// waysToTrain are the settings under which a weight could move without a gradient of its own.
func waysToTrain() []Training {
	return []Training{
		{Optimizer: SGD{}, BatchSize: 1},
		{Optimizer: SGD{}, WeightDecay: 0.1, ClipValue: 0.05},
		{Optimizer: Momentum{Factor: 0.9}, BatchSize: 8, ClipNorm: 0.1},
		{Optimizer: Adam{Rate: 0.01, Decay: 0.5}},
		{Optimizer: Adam{Rate: 0.01, Decay: 0.5}, BatchSize: 16, Float32: true},
		{Optimizer: Rprop{}, WeightDecay: 0.1, Float32: true},
		{Optimizer: LevenbergMarquardt{}, WeightDecay: 0.01},
		{Optimizer: LevenbergMarquardt{Bayesian: true}},
		{Optimizer: LBFGS{}, WeightDecay: 0.01},
		{Optimizer: Genetic{Spread: 0.1}},
		{Optimizer: Annealing{}},
		{Optimizer: Adagrad{0.1}, WeightDecay: 0.1},
		{Optimizer: stepping(func(_ *Objective, w []float64) { clear(w) })},
	}
}

// Frozen first layers are a fixed function, so the rest must learn as they would alone from its outputs.
func TestFineTuningIsTrainingOnTheFrozenLayersOutputs(t *testing.T) {
	x, y := NormalMatrix(40, 3, 1), NormalMatrix(40, 2, 2)
	layers := []Layer{Dense{Units: 5}, BatchNorm{Activation: Tanh{}}, Dropout{Rate: 0.5}}
	featuresOf := func(whole *Network) *mat.Dense {
		features := mat.NewDense(40, 5, nil)
		for i := range 40 {
			features.SetRow(i, Must(whole.Trace(x.RawRowView(i), y.RawRowView(i), nil)).Layers[2].Outputs)
		}
		return features
	}
	for _, training := range waysToTrain() {
		whole, head := newNet(t, 3, append(layers, Dense{Units: 2})...), newNet(t, 5, Dense{Units: 2})
		trainNet(t, whole, x, y, Training{Epochs: 5}) // for running values that are not the first ones
		before, features := whole.Clone(), featuresOf(whole)
		NoError(t, head.SetParams(weightsOfLayers(whole, 3)))

		training.Epochs = 4
		want := trainNet(t, head, features, y, training)
		training.Freeze = []int{2, 0, 1, 0}
		got := trainNet(t, whole, x, y, training)

		what, tolerance := fmt.Sprintf("%T: ", training.Optimizer), 1e-9
		if training.Float32 {
			tolerance = 1e-5
		}
		WantNear(t, what+"free weights", weightsOfLayers(whole, 3), head.Params(), tolerance)
		WantNear(t, what+"loss and effective weights",
			[]float64{got.Loss, got.EffectiveWeights}, []float64{want.Loss, want.EffectiveWeights}, tolerance)
		NoError(t, before.SetParams(append(weightsOfLayers(before, 0, 1), weightsOfLayers(whole, 3)...)))
		if !bytes.Equal(SavedBytes(t, whole), SavedBytes(t, before)) {
			t.Errorf("%sfrozen weights or state changed", what)
		}
	}
}

func TestTheGradientPassesThroughFrozenLayers(t *testing.T) {
	net := newNet(t, 2, Dense{Units: 3}, LayerNorm{}, ripple{}, Dense{Units: 4, Activation: SiLU{}}, BatchNorm{},
		Dense{Units: 3, Activation: Tanh{}}, Dense{Units: 2, Activation: Softmax{}})
	x, y, frozen := NormalMatrix(1, 2, 1), CyclingClasses(1, 2), []int{1, 2, 3, 4, 6}
	want := net.Clone()
	for i, l := range Must(net.Trace(x.RawRowView(0), y.RawRowView(0), nil)).Layers {
		if weights, biases, _ := want.Weights(i); !slices.Contains(frozen, i) {
			weights.Sub(weights, l.WeightGradient)
			floats.Sub(biases, l.BiasGradient)
			NoError(t, want.SetWeights(i, weights, biases))
		}
	}
	var seen []float64
	trainNet(t, net, x, y, Training{
		Optimizer: SGD{Rate: 1}, Epochs: 1, Freeze: frozen, Progress: func(Epoch) { seen = net.Params() },
	})
	WantNear(t, "weights", net.Params(), want.Params(), 1e-13)
	WantNear(t, "weights in Progress", seen, net.Params(), 0)
}

// With all but a first linear layer frozen, the problem is linear, and one undamped step solves it.
func TestLMSolvesThroughAFrozenLayer(t *testing.T) {
	teacher := newNet(t, 3, Dense{Units: 2}, Dense{Units: 4})
	x, net := NormalMatrix(30, 3, 1), teacher.Clone()
	NoError(t, net.SetWeights(0, NormalMatrix(3, 2, 2), []float64{1, 1}))
	training := Training{Optimizer: LevenbergMarquardt{Mu: 1e-15}, Epochs: 1, Freeze: []int{1}}
	WantNear(t, "weights", trainedParams(t, net, x, netOutputs(t, teacher, x), training), teacher.Params(), 1e-10)
}

func TestATrainerSeesNewFrozenWeights(t *testing.T) {
	x, y := NormalMatrix(300, 3, 1), NormalMatrix(300, 1, 2)
	for _, inFloat32 := range []bool{false, true} {
		net := tanhNet(t, 3, 4, 1)
		training := Training{Optimizer: SGD{}, Freeze: []int{0}, Float32: inFloat32, Epochs: 3}
		trainer := Must(NewTrainer(net, training))
		Must(trainer.Train(t.Context(), x, y))
		net.Init(1)
		want := trainedParams(t, net, x, y, training)
		Must(trainer.Train(t.Context(), x, y))
		WantNear(t, "weights", net.Params(), want, 0)
	}
}

// Training the first layer alone for one step must move it as training all of them does.
func TestAFrozenDenseGivesTheGradientThatAFreeOneDoes(t *testing.T) {
	for seed := range uint64(60) {
		c := drawEngineCase(seed)
		c.layers = slices.Insert(c.layers, 0, Layer(Dense{Units: c.inputs}))
		c.training.BatchSize, c.training.Epochs, c.training.Float32 = 0, 1, seed%2 == 0
		free, frozen := newNet(t, c.inputs, c.layers...), newNet(t, c.inputs, c.layers...)
		c.training.Optimizer = SGD{Rate: 0.1}
		trainNet(t, free, c.x, c.y, c.training)
		for i, layer := range c.layers {
			if i > 0 && isA[Dense](layer) {
				c.training.Freeze = append(c.training.Freeze, i)
			}
		}
		trainNet(t, frozen, c.x, c.y, c.training)
		WantNear(t, fmt.Sprint("seed ", seed), weightsOfLayers(frozen, 0), weightsOfLayers(free, 0), 1e-6)
	}
}

func TestFreezeRefusesWhatCannotApply(t *testing.T) {
	net := newNet(t, 1, Dense{Units: 1}, Dropout{}, Dense{Units: 1})
	checkpoint := SavedBytes(t, Must(NewTrainer(net, Training{Freeze: []int{0}})))
	fit := FitOptions{Training: &Training{Freeze: []int{0}}}
	WantErrors(t, map[string]error{
		"no layer 3":            ErrorOf(NewTrainer(net, Training{Freeze: []int{0, 3}})),
		"no layer -1":           ErrorOf(NewTrainer(net, Training{Freeze: []int{0, -1}})),
		"leaves no weights":     ErrorOf(NewTrainer(net, Training{Freeze: []int{0, 2}})),
		"the layers [0] frozen": ErrorOf(LoadTrainer(bytes.NewReader(checkpoint), Training{Freeze: []int{2}})),
		"has Freeze":            ErrorOf(FitClassifier(t.Context(), tableOfRows(deliveries(9, 0, 1)...), "Zone", fit)),
	})
}
