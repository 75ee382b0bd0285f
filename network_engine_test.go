package backprop_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/testutil"
)

// Each of these hides a built-in type, so that the engine calls its methods.
type (
	hiddenLayer struct{ Layer }
	hiddenLoss  struct{ Loss }
	hiddenTanh  struct{ Tanh }
	hiddenAdam  struct{ Adam }
)

// An engineCase is a network and a way to train it, drawn so as to reach each of the engine's routes.
type engineCase struct {
	inputs   int
	layers   []Layer
	x, y     *mat.Dense
	training Training
}

func anyOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func drawEngineCase(seed uint64) engineCase {
	r := rand.New(rand.NewPCG(seed, 13))
	width := func() int { return 1 + r.IntN(anyOf(r, 4, 12, 70)) }
	c := engineCase{inputs: width()}
	for range r.IntN(4) {
		activation := anyOf[Activation](r, nil, Tanh{}, Sigmoid{Steepness: 2}, SiLU{}, SiLU{}, Tanh{})
		c.layers = append(c.layers, Dense{Units: width(), Activation: activation, NoBias: r.IntN(5) == 0})
		if r.IntN(6) == 0 {
			c.layers = append(c.layers, Dropout{Rate: 0.2})
		}
	}
	rows, outputs := 2+r.IntN(anyOf(r, 10, 100, 900)), anyOf(r, 1, 1, 2, 3, 19)
	c.x, c.y = testutil.NormalMatrix(rows, c.inputs, seed), testutil.NormalMatrix(rows, outputs, seed+1)
	c.training = Training{
		Optimizer: anyOf[Optimizer](r, SGD{}, Momentum{Factor: 0.9}, Adam{Epsilon: 1e-3}),
		BatchSize: anyOf(r, 0, 0, 3, 40, 400), Epochs: 3 + int(seed%2), Loss: anyOf[Loss](r, MSE{}, MSE{}, Huber{}),
	}
	if rows < 50 && r.IntN(2) == 0 {
		c.training.BatchSize = 1
	}
	last := Dense{Units: outputs}
	if outputs > 1 && r.IntN(2) == 0 {
		last.Activation, c.y = Softmax{}, testutil.CyclingClasses(rows, outputs)
		c.training.Loss = CrossEntropy{Smoothing: anyOf(r, 0, 0.1)}
	}
	c.layers = append(c.layers, last)
	if r.IntN(3) == 0 {
		for i := range rows {
			c.training.Weights = append(c.training.Weights, float64((i+1)%4))
		}
	}
	return c
}

func narrowed(m mat.Matrix) (numbers []float32) {
	for _, v := range testutil.NumbersOf(m) {
		numbers = append(numbers, float32(v))
	}
	return numbers
}

func predictIn32(t *testing.T, net *Network, x mat.Matrix) (outputs []float64) {
	t.Helper()
	rows, _ := x.Dims()
	dst := make([]float32, rows*net.Outputs())
	testutil.NoError(t, testutil.Must(net.Float32()).Predict(dst, narrowed(x)))
	for _, v := range dst {
		outputs = append(outputs, float64(v))
	}
	return outputs
}

func TestEngineAgreesWithTheLayersOwnMethods(t *testing.T) {
	for seed := range uint64(150) {
		c := drawEngineCase(seed)
		var hidden []Layer
		for _, layer := range c.layers {
			hidden = append(hidden, hiddenLayer{layer})
		}
		plain, general := newNet(t, c.inputs, hidden...), c.training
		general.Loss = hiddenLoss{general.Loss}
		wantLoss := trainNet(t, plain, c.x, c.y, general).Loss
		wantOutputs := testutil.NumbersOf(netOutputs(t, plain, c.x))

		for inFloat32, tolerance := range map[bool]float64{false: 1e-11, true: 2e-5} {
			what := fmt.Sprintf("seed %d, float32 %v: ", seed, inFloat32)
			net := newNet(t, c.inputs, c.layers...)
			c.training.Float32 = inFloat32
			loss := trainNet(t, net, c.x, c.y, c.training).Loss
			testutil.WantNear(t, what+"weights", net.Params(), plain.Params(), tolerance)
			testutil.WantNear(t, what+"loss", []float64{loss}, []float64{wantLoss}, tolerance)
			for range 3 { // by the last, small jobs have been recorded
				outputs := predictIn32(t, net, c.x)
				if !inFloat32 {
					outputs = testutil.NumbersOf(netOutputs(t, net, mat.DenseCopyOf(c.x.T()).T()))
				}
				testutil.WantNear(t, what+"outputs", outputs, wantOutputs, tolerance)
			}
			isWide := func(w float64) bool { return float64(float32(w)) != w }
			if slices.ContainsFunc(net.Params(), isWide) == inFloat32 {
				t.Errorf("%sthe weights are not of that precision", what)
			}
		}
	}
}

func TestFloat32ResumesExactlyAtAnyGOMAXPROCS(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	x, y := testutil.NormalMatrix(700, 30, 1), testutil.NormalMatrix(700, 2, 2)
	start := newNet(t, 30, Dense{Units: 150, Activation: SiLU{}}, Dropout{Rate: 0.1}, Dense{Units: 90},
		Dense{Units: 2})
	for _, training := range []Training{
		{BatchSize: 256, Validation: Validation{X: x, Y: y}},
		{BatchSize: 64, Optimizer: Momentum{Factor: 0.9}, ClipNorm: 1},
		{BatchSize: 40, WeightDecay: 0.01},
		{},
	} {
		runtime.GOMAXPROCS(1)
		training.Float32, training.Epochs = true, 4
		want := trainedParams(t, start, x, y, training)

		runtime.GOMAXPROCS(3)
		var trainer *Trainer
		var midway bytes.Buffer
		saving := training
		saving.Progress = func(e Epoch) {
			if e.Number == 2 {
				testutil.NoError(t, trainer.Save(&midway))
			}
		}
		trainer = testutil.Must(NewTrainer(start.Clone(), saving))
		testutil.Must(trainer.Train(t.Context(), x, y))

		training.Epochs = 1
		resumed := testutil.Must(LoadTrainer(&midway, training))
		testutil.Must(resumed.Train(t.Context(), x, y))
		testutil.Must(resumed.Train(t.Context(), x, y))
		if !slices.Equal(trainer.Network().Params(), want) || !slices.Equal(resumed.Network().Params(), want) {
			t.Errorf("batches of %d: other weights", training.BatchSize)
		}
	}
}

func TestFloat32RefusesWhatItCannotDo(t *testing.T) {
	x, y := noisySine(20, 0, 1)
	train := func(net *Network, x, y mat.Matrix, training Training) error {
		training.Float32, training.Epochs = true, 1
		return testutil.ErrorOf(net.Clone().Train(t.Context(), x, y, training))
	}
	net, huge := tanhNet(t, 1, 3, 1), mat.DenseCopyOf(x)
	huge.Set(7, 0, 1e39)
	ownLayer := newNet(t, 1, hiddenLayer{Dense{Units: 1}})
	heavy := newNet(t, 1, Dense{Units: 1})
	testutil.NoError(t, heavy.SetParams([]float64{1, 1e39}))
	fast, one := testutil.Must(net.Float32()), make([]float32, 1)
	double := newNet(t, 1, Dense{Units: 1})
	testutil.NoError(t, double.SetParams([]float64{2, 0}))
	nan := float32(math.NaN())
	for part, errs := range map[string][]error{
		"hiddenLayer":        {train(ownLayer, x, y, Training{}), testutil.ErrorOf(ownLayer.Float32())},
		"hiddenTanh":         {train(newNet(t, 1, Dense{Units: 1, Activation: hiddenTanh{}}), x, y, Training{})},
		"hiddenLoss":         {train(net, x, y, Training{Loss: hiddenLoss{MSE{}}})},
		"hiddenAdam":         {train(net, x, y, Training{Optimizer: hiddenAdam{}})},
		"LevenbergMarquardt": {train(net, x, y, Training{Optimizer: LevenbergMarquardt{}})},
		"LBFGS":              {train(net, x, y, Training{Optimizer: LBFGS{}})},
		"1e+39 at row 7, column 0": {
			train(net, huge, y, Training{}), train(net, x, huge, Training{}),
			train(net, x, y, Training{Validation: Validation{X: huge, Y: y}}),
		},
		"weight 1 is 1e+39": {train(heavy, x, y, Training{}), testutil.ErrorOf(heavy.Float32())},
		"NaN at row 0":      {fast.Predict(one, []float32{nan})},
		"NaN at row 8":      {fast.Predict(make([]float32, 9), append(make([]float32, 8), nan))},
		"dst has length 1":  {fast.Predict(one, make([]float32, 2))},
		"whole rows":        {testutil.Must(tanhNet(t, 2, 3, 1).Float32()).Predict(one, make([]float32, 3))},
		"row 1 are not":     {testutil.Must(double.Float32()).Predict(make([]float32, 2), []float32{1, 3e38})},
		"nil or empty":      {new(Float32Network).Predict(one, one), testutil.ErrorOf(new(Network).Float32())},
	} {
		for _, err := range errs {
			testutil.WantError(t, err, part)
		}
	}
}

func TestFloat32RescalesBeforeRounding(t *testing.T) {
	x, y := noisySine(60, 0, 1)
	var raw mat.Dense // in float32 these would all be infinite
	raw.Apply(func(_, _ int, v float64) float64 { return 1e50 + 1e42*v }, x)
	layers := []Layer{Dense{Units: 5, Activation: Tanh{}}, Dense{Units: 1}}
	rescale := Rescale{Center: []float64{1e50}, Scale: []float64{1e42}}
	training := Training{Float32: true, Epochs: 5, BatchSize: 10}
	got := trainedParams(t, newNet(t, 1, slices.Insert(layers, 0, Layer(rescale))...), &raw, y, training)
	testutil.WantNear(t, "weights", got, trainedParams(t, newNet(t, 1, layers...), x, y, training), 1e-5)
}

func TestFloat32NetworkIsFrozenAndAllocatesNothing(t *testing.T) {
	net := newNet(t, 40, Dense{Units: 9, Activation: ReLU{}}, BatchNorm{}, Dense{Units: 3, Activation: Softmax{}})
	x, y := testutil.NormalMatrix(9000, 40, 1), testutil.CyclingClasses(9000, 3)
	fast, rows := testutil.Must(net.Float32()), narrowed(x)
	before, after := make([]float32, 9000*3), make([]float32, 9000*3)
	testutil.NoError(t, fast.Predict(before, rows))
	trainNet(t, net, x, y, Training{Epochs: 1})
	for _, count := range []int{0, 1, 3, 50, 9000} {
		predict := func() { testutil.NoError(t, fast.Predict(after[:3*count], rows[:40*count])) }
		if n := testing.AllocsPerRun(100, predict); n > 0 && !testutil.UnderRaceDetector() {
			t.Errorf("%v allocations for %d rows", n, count)
		}
	}
	if !slices.Equal(before, after) {
		t.Error("training changed the copy")
	}
}

func TestEncodedRowsTrainAsTheirCopiesDo(t *testing.T) {
	layout := rowset.Layout{Soft: []bool{true, false}, Levels: []int{3}}
	stored := rowset.NewMatrix(500, layout)
	for i := range 500 {
		stored.SetRow(i, []float64{math.Sin(float64(i)), math.Cos(float64(3 * i)), float64(i%4 - 1)})
	}
	picked := rand.New(rand.NewPCG(1, 1)).Perm(500)[:450]
	y := rowset.MatrixOf(testutil.CyclingClasses(500, 2)).Pick(picked)
	for _, x := range []*rowset.Matrix{stored.Pick(picked), stored.Expanded(layout).Pick(picked)} {
		_, inputs := x.Dims()
		net := newNet(t, inputs, Dense{Units: 4, Activation: Tanh{}}, Dense{Units: 2, Activation: Softmax{}})
		for _, training := range []Training{
			{BatchSize: 32, Float32: true, Loss: CrossEntropy{Smoothing: 0.1}, Balanced: true},
			{BatchSize: 32}, {Optimizer: LevenbergMarquardt{}},
		} {
			training.Epochs, training.Validation = 2, Validation{X: x, Y: y}
			got := trainedParams(t, net, x, y, training)
			training.Validation = Validation{X: x.Dense(), Y: y.Dense()}
			testutil.WantNear(t, "weights", got, trainedParams(t, net, x.Dense(), y.Dense(), training), 0)
		}
		got, want := netOutputs(t, net, x), netOutputs(t, net, x.Dense())
		testutil.WantNear(t, "outputs", testutil.NumbersOf(got), testutil.NumbersOf(want), 1e-14)
	}
}

// slowLoss cancels training at its first block of rows, and takes its time over each.
type slowLoss struct {
	MSE
	cancel func()
	blocks *atomic.Int32
}

func (s slowLoss) Eval(loss []float64, grad, out, target *mat.Dense) {
	s.cancel()
	s.blocks.Add(1)
	time.Sleep(20 * time.Millisecond)
	s.MSE.Eval(loss, grad, out, target)
}

func TestCancellingCutsALongPassShort(t *testing.T) {
	const rows = 300_000 // some 800 blocks
	ctx, cancel := context.WithCancel(t.Context())
	loss := slowLoss{cancel: cancel, blocks: new(atomic.Int32)}
	x := mat.NewDense(rows, 1, nil)
	y := mat.NewDense(rows, 1, slices.Repeat([]float64{3}, rows))
	net := tanhNet(t, 1, 3, 1)
	before := net.Params()
	result, err := net.Train(ctx, x, y, Training{Loss: loss})
	if !errors.Is(err, context.Canceled) || result.Stop != StopCancelled || !slices.Equal(net.Params(), before) {
		t.Errorf("%v, %v", result, err)
	}
	testutil.WantNear(t, "the loss of the rows reached", []float64{result.Loss}, []float64{9}, 1e-9)
	if blocks := loss.blocks.Load(); blocks > 400 {
		t.Errorf("%d blocks were evaluated", blocks)
	}
}
