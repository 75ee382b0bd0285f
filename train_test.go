package backprop_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

func TestSameBitsOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	wide, head := Dense{Units: 150, Activation: Tanh{}}, Dense{Units: 3, Activation: Softmax{}}
	for name, c := range map[string]struct {
		rows, inputs int
		layers       []Layer
		Training
	}{
		"full batch": {1100, 30, []Layer{wide, head}, Training{ClipNorm: 0.1}},
		"dropout":    {700, 200, []Layer{wide, Dropout{Rate: 0.3}, head}, Training{BatchSize: 300, Balanced: true}},
		"BatchNorm": {600, 30, []Layer{wide, BatchNorm{}, head},
			Training{BatchSize: 256, Optimizer: Momentum{Factor: 0.9}}},
		"LM": {1500, 9, []Layer{Dense{Units: 20, Activation: Tanh{}}, ripple{}, head},
			Training{Optimizer: LevenbergMarquardt{Bayesian: true}}},
		"dual LM": {100, 30, []Layer{wide, head}, Training{Optimizer: LevenbergMarquardt{}}},
	} {
		x, y := NormalMatrix(c.rows, c.inputs, 1), CyclingClasses(c.rows, 3)
		c.Epochs = 2
		var want []float64
		for _, cores := range []int{1, 2, 5} {
			runtime.GOMAXPROCS(cores)
			net := newNet(t, c.inputs, c.layers...)
			result := trainNet(t, net, x, y, c.Training)
			got := slices.Concat(net.Params(), NumbersOf(netOutputs(t, net, x)),
				[]float64{result.Loss, result.History[0].Loss})
			if want != nil && !slices.Equal(got, want) {
				t.Errorf("%s: other bits on %d cores", name, cores)
			}
			want = got
		}
	}
}

func TestLargeBatchIsTheMeanOfItsRows(t *testing.T) {
	const rows = 5000
	x, y, net := NormalMatrix(rows, 30, 1), NormalMatrix(rows, 2, 2), tanhNet(t, 30, 40, 2)
	step, want := Training{Optimizer: SGD{Rate: 1}, Epochs: 1}, make([]float64, len(net.Params()))
	for from := 0; from < rows; from += 25 {
		floats.AddScaled(want, 25.0/rows, trainedParams(t, net, x.Slice(from, from+25, 0, 30),
			y.Slice(from, from+25, 0, 2), step))
	}
	WantNear(t, "weights", trainedParams(t, net, x, y, step), want, 1e-12)
}

func TestEachEpochVisitsEveryRowOnceInAnOrderFromTheSeed(t *testing.T) {
	x := mat.NewDense(10, 1, floats.Span(make([]float64, 10), 0, 9))
	visits := func(seed uint64, inOrder bool) (seen []float64) {
		spy := faultyLayer{backward: func(_ *mat.Dense, _, _ []float64, p *Pass) {
			seen = append(seen, p.X.RawMatrix().Data...)
		}}
		trainNet(t, newNet(t, 1, spy), x, x, Training{BatchSize: 3, Epochs: 2, Seed: seed, InOrder: inOrder})
		return seen
	}
	rows, seen := NumbersOf(x), visits(1, false)
	WantNear(t, "in order", visits(1, true), slices.Repeat(rows, 2), 0)
	WantNear(t, "the same seed", visits(1, false), seen, 0)
	if slices.Equal(seen[:10], seen[10:]) || slices.Equal(seen, visits(2, false)) {
		t.Errorf("the order %v does not change with the epoch and the seed", seen)
	}
	for epoch := range slices.Chunk(seen, 10) {
		WantNear(t, "an epoch's rows", slices.Sorted(slices.Values(epoch)), rows, 0)
	}
}

func TestWeightTwoRepeatsARowAndZeroRemovesIt(t *testing.T) {
	for _, rows := range []int{8, 200} {
		x, y, weights := NormalMatrix(rows, 3, 1), CyclingClasses(rows, 2), make([]float64, rows)
		var repeatedX, repeatedY []float64
		for i := range weights {
			weights[i] = float64(i % 3)
			repeatedX = append(repeatedX, slices.Repeat(x.RawRowView(i), i%3)...)
			repeatedY = append(repeatedY, slices.Repeat(y.RawRowView(i), i%3)...)
		}
		x.Set(0, 0, 1e308) // removed, so it can do no harm
		plainX, plainY := mat.NewDense(len(repeatedX)/3, 3, repeatedX), mat.NewDense(len(repeatedY)/2, 2, repeatedY)
		for _, head := range []Activation{nil, Softmax{}} {
			for _, o := range builtInOptimizers {
				weighted := newNet(t, 3, Dense{Units: 5, Activation: Tanh{}}, Dense{Units: 2, Activation: head})
				repeated := weighted.Clone()
				got := trainNet(t, weighted, x, y, Training{Optimizer: o, Epochs: 4, Balanced: true,
					Weights: weights, Validation: Validation{X: x, Y: y, Weights: weights}})
				want := trainNet(t, repeated, plainX, plainY, Training{Optimizer: o, Epochs: 4,
					Balanced: true, Validation: Validation{X: plainX, Y: plainY}})
				WantNear(t, fmt.Sprintf("%d rows, %T, %#v", rows, head, o),
					append(weighted.Params(), got.Loss, got.ValidationLoss), append(repeated.Params(),
						want.Loss, want.ValidationLoss), 1e-8)
			}
		}
	}
}

func TestBatchOfNoWeightIsSkipped(t *testing.T) {
	x, y, net := NormalMatrix(6, 2, 1), NormalMatrix(6, 1, 2), tanhNet(t, 2, 3, 1)
	training := Training{BatchSize: 2, InOrder: true, Epochs: 3}
	want := trainedParams(t, net, x.Slice(2, 6, 0, 2), y.Slice(2, 6, 0, 1), training)
	training.Weights = []float64{0, 0, 3, 3, 3, 3}
	WantNear(t, "weights", trainedParams(t, net, x, y, training), want, 1e-14)
}

func TestBalancedWeightsRaiseTheRareClassRecall(t *testing.T) {
	x, y := NormalMatrix(1000, 2, 1), mat.NewDense(1000, 1, nil)
	for i := 0; i < 1000; i += 20 {
		x.Set(i, 0, x.At(i, 0)+1.5)
		y.Set(i, 0, 1)
	}
	rare := NormalMatrix(500, 2, 2)
	rare.Apply(func(_, j int, v float64) float64 { return v + 1.5*float64(1-j) }, rare)
	recall := func(balanced bool) float64 {
		net := newNet(t, 2, Dense{Units: 1, Activation: Sigmoid{}})
		trainNet(t, net, x, y, Training{Loss: CrossEntropy{}, Optimizer: LevenbergMarquardt{}, Epochs: 20,
			Balanced: balanced})
		return float64(floats.Count(func(p float64) bool { return p > 0.5 },
			NumbersOf(netOutputs(t, net, rare)))) / 500
	}
	// The best rules have recalls of Φ(0.75 − ln(19)/1.5) = 0.11 and Φ(0.75) = 0.77.
	WantNear(t, "recall, plain and balanced", []float64{recall(false), recall(true)}, []float64{0.11, 0.77}, 0.08)
}

func TestEachLimitStopsAtTheFirstEpochThatMeetsIt(t *testing.T) {
	// With y = w·1 and a target of 0, each step halves w, from 1. The loss is w² and the gradient 2w.
	x, y := mat.NewDense(2, 1, []float64{1, 1}), mat.NewDense(2, 1, nil)
	for _, c := range []struct {
		Training
		stop           Stop
		epochs, halved int
	}{
		{Training{Epochs: 7}, StopEpochs, 7, 7},
		{Training{Goal: 1.0 / 64}, StopGoal, 3, 3},
		{Training{Goal: 1.0 / 64, Epochs: 3}, StopGoal, 3, 3},
		{Training{Goal: 1.0 / 64, BatchSize: 1}, StopGoal, 2, 4},
		{Training{Goal: 1}, StopGoal, 0, 0},
		{Training{MinGradient: 0.1}, StopGradient, 5, 5},
		{Training{MinGradient: 0.1, BatchSize: 1}, StopGradient, 3, 6},
		{Training{MinChange: 0.1}, StopChange, 4, 4},
		{Training{Validation: Validation{X: x, Y: mat.NewDense(2, 1, []float64{0.24, 0.24})}}, StopValidation,
			12, 2},
		{Training{Validation: Validation{X: x, Y: x, Patience: 3}}, StopValidation, 3, 0},
		{Training{Validation: Validation{X: x, Y: y}, Epochs: 4, BatchSize: 1}, StopEpochs, 4, 8},
	} {
		net := newNet(t, 1, Dense{Units: 1, NoBias: true, WeightInit: Uniform{Min: 1, Max: 1}})
		var seen []Epoch
		c.Optimizer, c.Progress = SGD{Rate: 0.25}, func(e Epoch) { seen = append(seen, e) }
		got, w := trainNet(t, net, x, y, c.Training), math.Ldexp(1, -c.halved)
		if got.Stop != c.stop || got.Epochs != c.epochs || got.Loss != w*w || net.Params()[0] != w {
			t.Errorf("got %v at %v; want %v after %d epochs at %v", got, net.Params(), c.stop, c.epochs, w)
		}
		if len(seen) != c.epochs || !slices.Equal(seen, got.History) || c.epochs > 0 &&
			seen[c.epochs-1].Stop != c.stop {
			t.Errorf("%v: Progress saw %v, and the history is %v", got, seen, got.History)
		}
		if v := c.Validation; v.X != nil && (got.ValidationLoss != netLoss(t, net, v.X, v.Y, nil) ||
			c.BatchSize == 0 && got.BestEpoch != c.halved) {
			t.Errorf("%v is not the best by validation", got)
		}
	}
	for o, want := range map[Optimizer]Stop{nil: StopEpochs, LevenbergMarquardt{}: StopMu, LBFGS{}: StopChange} {
		if got := trainNet(t, newNet(t, 1, Dense{Units: 1}), x, mat.NewDense(2, 1, []float64{0, 1}),
			Training{Optimizer: o}); got.Stop != want || o == nil && got.Epochs != 1000 {
			t.Errorf("%T: got %v, want %v", o, got, want)
		}
	}
}

func TestValidationKeepsAnUnfinishedEpoch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x, y := noisySine(200, 0.1, 1)
		net := tanhNet(t, 1, 4, 1)
		before := netLoss(t, net, x, y, nil)
		slow := func(float64) float64 { time.Sleep(time.Second); return 1 }
		got, err := net.Train(t.Context(), x, y, Training{
			Optimizer: SGD{}, BatchSize: 1, Schedule: slow, TimeLimit: 150 * time.Second, Validation: Validation{X: x, Y: y},
		})
		if after := netLoss(t, net, x, y, nil); err != nil || got.Epochs != 0 || got.BestEpoch != 1 ||
			after >= before || after != got.ValidationLoss {
			t.Errorf("got %v, %v; the loss went from %g to %g", got, err, before, after)
		}
	})
}

func TestTimeLimitAndCancelling(t *testing.T) {
	x, y := noisySine(20, 0.1, 1)
	for _, training := range []Training{{}, {BatchSize: 3}, {Optimizer: LevenbergMarquardt{}}} {
		synctest.Test(t, func(t *testing.T) { // on a fake clock; it also waits for stray goroutines
			training.Progress = func(Epoch) { time.Sleep(time.Minute) }
			training.Epochs = 3
			want := trainedParams(t, tanhNet(t, 1, 4, 1), x, y, training)
			check := func(ctx context.Context, stop Stop, wantErr error) {
				net := tanhNet(t, 1, 4, 1)
				got, err := net.Train(ctx, x, y, training)
				if got.Stop != stop || got.Epochs != 3 || !errors.Is(err, wantErr) ||
					!slices.Equal(net.Params(), want) || got.Loss != netLoss(t, net, x, y, nil) {
					t.Errorf("got %v, %v; want %v after 3 epochs", got, err, stop)
				}
			}
			training.Epochs, training.TimeLimit = 0, 150*time.Second
			check(t.Context(), StopTime, nil)
			ctx, cancel := context.WithTimeout(t.Context(), 140*time.Second)
			defer cancel()
			check(ctx, StopCancelled, context.DeadlineExceeded)
		})
	}
}

func TestDivergenceLeavesANetworkThatCanTrainOn(t *testing.T) {
	x, y := NormalMatrix(12, 2, 1), NormalMatrix(12, 1, 2)
	for _, rate := range []float64{3, 1e5, 1e100, 1e300} {
		for _, training := range []Training{{}, {Epochs: 1}, {BatchSize: 4}, {BatchSize: 11},
			{Validation: Validation{X: x, Y: y}}} {
			for _, middle := range []Layer{Dropout{}, Dropout{Rate: 0.1}} {
				if rate == 3 && training.Epochs == 1 {
					continue
				}
				net := newNet(t, 2, Dense{Units: 3}, middle, Dense{Units: 1})
				training.Optimizer = Momentum{Rate: rate, Factor: 0.5}
				result, err := net.Train(t.Context(), x, y, training)
				diverged, ok := errors.AsType[*DivergenceError](err)
				if !ok || result.Stop != StopDiverged || !strings.Contains(err.Error(),
					fmt.Sprintf("epoch %d; lower the learning rate", diverged.Epoch)) {
					t.Fatalf("rate %g: got %v, %v", rate, result, err)
				}
				if loss, err := net.Loss(x, y, nil); err != nil || loss != result.Loss || loss > 1e14 {
					t.Errorf("rate %g, batches of %d, %v: %v; the loss is %v, %v", rate, training.BatchSize,
						net, result, loss, err)
				}
			}
		}
	}
}

func TestTrainerLearnsFromAStream(t *testing.T) {
	x, y := NormalMatrix(60, 3, 1), CyclingClasses(60, 2)
	weights := floats.Span(make([]float64, 60), 1, 2)
	net := newNet(t, 3, Dense{Units: 5, Activation: Tanh{}}, Dense{Units: 2, Activation: Softmax{}})
	want := trainedParams(t, net, x, y, Training{BatchSize: 10, InOrder: true, Epochs: 1, Weights: weights})
	trainer, err := NewTrainer(net, Training{})
	NoError(t, err)
	chunkX, chunkY := mat.NewDense(10, 3, nil), mat.NewDense(10, 2, nil) // reused, as a reader would
	for from := 0; from < 60; from += 10 {
		chunkX.Copy(x.Slice(from, 60, 0, 3))
		chunkY.Copy(y.Slice(from, 60, 0, 2))
		NoError(t, ErrorOf(trainer.Train(t.Context(), chunkX, chunkY, weights[from:from+10]...)))
	}
	WantNear(t, "weights", net.Params(), want, 1e-14)
}

func TestTrainerTakesOtherRowsInEachCall(t *testing.T) {
	for _, o := range []Optimizer{LevenbergMarquardt{}, LBFGS{}, Rprop{}} {
		net := newNet(t, 3, Dense{Units: 1, NoBias: true})
		trainer, err := NewTrainer(net, Training{Optimizer: o, Epochs: 300})
		NoError(t, err)
		for seed, rows := range []int{20, 20, 3, 400} {
			x, y := NormalMatrix(rows, 3, uint64(seed)), NormalMatrix(rows, 1, uint64(seed)+10)
			var want mat.Dense
			NoError(t, want.Solve(x, y))
			NoError(t, ErrorOf(trainer.Train(t.Context(), x, y)))
			WantNear(t, fmt.Sprintf("%T, call %d", o, seed), net.Params(), NumbersOf(&want), 1e-3)
		}
	}
}

func TestTrainerWithValidationGoesOnFromItsLatestWeights(t *testing.T) {
	x, y := noisySine(15, 0.3, 1)
	heldX, heldY := noisySine(15, 0.3, 2)
	net := newNet(t, 1, Dense{Units: 8, Activation: Tanh{}}, BatchNorm{}, Dropout{Rate: 0.2}, Dense{Units: 1})
	training := Training{Optimizer: Adam{Rate: 0.2}, BatchSize: 4, Epochs: 40,
		Validation: Validation{X: heldX, Y: heldY, Patience: 100}}
	whole := net.Clone()
	want := trainNet(t, whole, x, y, training)
	training.Epochs = 2
	trainer, err := NewTrainer(net, training)
	NoError(t, err)
	var got Result
	for range 20 {
		got, err = trainer.Train(t.Context(), x, y)
		NoError(t, err)
	}
	if got.BestEpoch != want.BestEpoch || got.History[1] != want.History[39] ||
		!mat.Equal(netOutputs(t, net, x), netOutputs(t, whole, x)) {
		t.Errorf("in twenty calls %v, but in one %v", got, want)
	}
}

func TestALongHistoryIsThinnedEvenly(t *testing.T) {
	const epochs = 1<<20 + 4
	x := mat.NewDense(1, 1, nil)
	history := trainNet(t, newNet(t, 1, Dense{Units: 1}), x, x,
		Training{Optimizer: stepping(func(*Objective, []float64) {}), Epochs: epochs}).History
	for i, e := range history {
		if want := min(2*i+1, epochs); e.Number != want {
			t.Fatalf("record %d is of epoch %d, want %d", i, e.Number, want)
		}
	}
	if last := history[len(history)-1]; last.Number != epochs || last.Stop != StopEpochs {
		t.Errorf("the last record is %+v", last)
	}
}

func TestProgressOnAStream(t *testing.T) {
	var (
		trainer *Trainer
		log     strings.Builder
	)
	x, y := noisySine(5, 0, 1)
	report := PrintProgress(&log, 10, Training{})
	trainer = Must(NewTrainer(tanhNet(t, 1, 2, 1), Training{Progress: func(e Epoch) {
		report(e)
		WantErrors(t, map[string]error{"in the middle of a call": ErrorOf(trainer.Train(t.Context(), x, y))})
	}}))
	for range 25 {
		if result := Must(trainer.Train(t.Context(), x, y)); result.Stop != StopEpochs {
			t.Fatal(result)
		}
	}
	if strings.Count(log.String(), "\n") != 3 {
		t.Errorf("want epochs 1, 10 and 20, got\n%s", &log)
	}
}

func TestAGradientThatOverflowsIsDivergence(t *testing.T) {
	net := newNet(t, 1, Dense{Units: 1, Activation: Sine{}})
	x, y := mat.NewDense(1, 1, []float64{1e300}), mat.NewDense(1, 1, []float64{1e100})
	WantErrors(t, map[string]error{"diverged": ErrorOf(net.Train(t.Context(), x, y,
		Training{Optimizer: LevenbergMarquardt{}}))})
}

func TestProgressAndResultsInWords(t *testing.T) {
	var log strings.Builder
	e := Epoch{Number: 7, Loss: 0.5, ValidationLoss: 0.25, EffectiveWeights: 9.5}
	PrintProgress(&log, 0, Training{Epochs: 5})(e) // in a Trainer's second call
	PrintProgress(&log, 5, Training{})(e)
	PrintProgress(nil, 1, Training{})(e)
	result := Result{Epochs: 7, Loss: 0.5, Stop: StopMu, BestEpoch: 3, ValidationLoss: 0.25, EffectiveWeights: 9.5}
	for got, want := range map[string]string{
		log.String(): "epoch 7, loss 0.5, validation loss 0.25, effective weights 9.5\n",
		result.String(): "μ limit reached after 7 epochs: loss 0.5, validation loss 0.25 at epoch 3, " +
			"9.5 effective weights",
		Stop(-1).String(): "Stop(-1)",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

type shapedLayer struct {
	ripple
	shape Shape
}

func (s shapedLayer) Shape(int) (Shape, error) { return s.shape, nil }

func TestImpossibleNetworksAreRefused(t *testing.T) {
	build := func(layers ...Layer) error { return ErrorOf(New(3, layers...)) }
	one := Dense{Units: 1}
	WantErrors(t, map[string]error{
		"0 inputs":                      ErrorOf(New(0, one)),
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
	x, dst := NormalMatrix(5000, 3, 1), make([]float64, 2)
	predict := func(x mat.Matrix) error { return ErrorOf(net.Predict(x)) }
	WantErrors(t, map[string]error{
		"x is nil":   predict((*mat.Dense)(nil)),
		"x is empty": predict(&mat.Dense{}),
		"x is 3×5000, but the network has 3 inputs and needs 5000×3; it looks transposed": predict(x.T()),

		"NaN at row 4321, column 2":  predict(withEntry(x, 4321, 2, math.NaN())),
		"-Inf at row 300, column 1":  predict(layouts(withEntry(x, 300, 1, math.Inf(-1)))["transposed"]),
		"row 777 are not finite":     predict(withEntry(x, 777, 0, 1e308)),
		"a *mat.DiagDense is copied": predict(mat.NewDiagDense(100_000, nil)),
		"pass the limit of 268435456 cells": ErrorOf(tanhNet(t, 20_000, 1,
			20_000).Derivatives(make([]float64, 20_000))),
		"dst is nil":              net.PredictTo(nil, x),
		"dst is 5000×3":           net.PredictTo(x, x),
		"the row has length 2":    net.PredictRow(dst, dst),
		"dst has length 0":        net.PredictRow(nil, x.RawRowView(0)),
		"+Inf at row 0, column 1": net.PredictRow(dst, []float64{0, math.Inf(1), 0}),
		"row 0 are not finite":    net.PredictRow(dst, []float64{0, 1e308, 0}),
		"the row has length 0":    ErrorOf(net.Derivatives(nil)),
		"are not finite; scale":   ErrorOf(net.Derivatives([]float64{0, 1e308, 0})),
		"the loss is not finite": ErrorOf(net.Loss(withEntry(x, 0, 0, 1e300),
			NormalMatrix(5000, 2, 1), nil)),
		"y is nil":                ErrorOf(net.Loss(x, nil, nil)),
		"2 parameters were given": net.SetParams(dst),
		"parameter 7 is NaN":      net.SetParams(append(make([]float64, 7), math.NaN())),
	})
}

func TestEmptyNetworksAndTrainersAreRefused(t *testing.T) {
	x := NormalMatrix(2, 2, 1)
	for _, net := range []*Network{nil, {}} {
		for _, err := range []error{
			ErrorOf(net.Predict(x)), net.PredictRow(nil, nil), ErrorOf(net.Derivatives(nil)), net.SetParams(nil),
			ErrorOf(net.Loss(x, x, nil)), ErrorOf(net.Train(t.Context(), x, x, Training{})),
		} {
			WantErrors(t, map[string]error{"make one with New": err})
		}
		if net.Init(1); net.Clone() != nil || net.Params() != nil || net.Outputs() != 0 ||
			net.String() != "no network" {
			t.Errorf("%v is not empty", net)
		}
	}
	for _, trainer := range []*Trainer{nil, {}} {
		WantErrors(t, map[string]error{"make one with NewTrainer": ErrorOf(trainer.Train(t.Context(), x, x))})
		if trainer.Network() != nil || trainer.Epochs() != 0 {
			t.Error("an empty Trainer has a network")
		}
	}
}

func TestBadTrainingIsRefusedBeforeAnyStep(t *testing.T) {
	x, y, nan := NormalMatrix(4, 3, 1), CyclingClasses(4, 2), math.NaN()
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
	WantErrors(t, map[string]error{
		"the context is nil":      run(nil, x, y, Training{}, linear),
		"x is nil":                rows(nil, y),
		"y is empty":              rows(x, &mat.Dense{}),
		"pass x.T()":              rows(x.T(), y),
		"pass y.T()":              rows(x, y.T()),
		"x is 4×3 but y is 5×2":   rows(x, CyclingClasses(5, 2)),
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
		"need targets from 0 to 1":     run(t.Context(), x, NormalMatrix(4, 2, 1), Training{Balanced: true}, linear),
		"Patience is -1":               with(Training{Validation: Validation{X: x, Y: y, Patience: -1}}),
		"settings but no rows":         with(Training{Validation: Validation{Patience: 3}}),
		"validation y is nil":          with(Training{Validation: Validation{X: x}}),
		"validation loss is not": on(Training{Validation: Validation{X: x, Y: withEntry(y, 0, 0, 1e300)}},
			linear),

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
	for _, s := range []Schedule{StepSchedule(0, 0.5), StepSchedule(1, -1), CosineSchedule(0),
		CyclicSchedule(0, 0), CyclicSchedule(1, 2)} {
		WantErrors(t, map[string]error{"the Schedule's factor is NaN": with(Training{Schedule: s})})
	}
}
