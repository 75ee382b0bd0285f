package backprop_test

import (
	"bytes"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return values[rapid.IntRange(0, len(values)-1).Draw(t, label)]
}

func isA[T Layer](layer Layer) bool {
	_, ok := layer.(T)
	return ok
}

// A problem is a random network, with rows and settings that it must accept.
type problem struct {
	net      *Network
	x, y     *mat.Dense
	training Training
}

func drawProblem(t *rapid.T) (p problem) {
	inputs, outputs := oneOf(t, "inputs", 1, 2, 5, 33), oneOf(t, "outputs", 1, 2, 3, 9)
	rows, seed := oneOf(t, "rows", 1, 2, 3, 7, 40, 300), rapid.Uint64().Draw(t, "seed")
	steady := rapid.Bool().Draw(t, "steady")
	var layers []Layer
	for range rapid.IntRange(0, 3).Draw(t, "hidden layers") {
		a := oneOf(t, "activation", append([]Activation{nil, Sine{}}, builtInActivations...)...)
		dense := Dense{Units: oneOf(t, "units", 2, 3, 8, 17), Activation: a,
			NoBias: oneOf(t, "no bias", false, false, true)}
		lookups := []Lookup{{Width: 2, Levels: 2}, {Width: 1, Knots: []float64{-1, 0, 2}}}
		kinds := []Layer{dense, dense, dense, dense, ripple{}, disguisedLayer{dense},
			LayerNorm{Activation: SiLU{}}, RadialBasis{Units: dense.Units}, Embedding{KeepInputs: true, Lookups: lookups}}
		if !steady {
			kinds = append(kinds, Dropout{Rate: 0.3}, BatchNorm{Activation: Tanh{}})
		}
		layers = append(layers, oneOf(t, "layer", kinds...))
	}
	if oneOf(t, "rescale", false, false, true) {
		layers = slices.Insert(layers, 0,
			Layer(Rescale{Center: make([]float64, inputs), Scale: slices.Repeat([]float64{2}, inputs)}))
	}
	p.x, p.y = NormalMatrix(rows, inputs, seed), NormalMatrix(rows, outputs, seed+1)
	last, tr := Dense{Units: outputs}, &p.training
	if tr.Loss = oneOf[Loss](t, "loss", nil, MAE{}, Huber{}, pseudoHuber{},
		CrossEntropy{}); tr.Loss == (CrossEntropy{}) {
		p.y, last.Activation, tr.Balanced = CyclingClasses(rows, outputs), Sigmoid{}, rapid.Bool().Draw(t,
			"balanced")
		if outputs > 1 {
			last.Activation = oneOf[Activation](t, "head", Sigmoid{}, Softmax{}, LogSoftmax{})
		}
	}
	p.net = Must(New(inputs, append(layers, last)...))
	p.net.Init(seed)

	tr.Seed, tr.WeightDecay = seed, oneOf(t, "decay", 0, 0, 0.01)
	tr.Optimizer = oneOf[Optimizer](t, "descent", SGD{}, Momentum{Factor: 0.9}, Adam{Rate: 0.1}, Adagrad{0.1})
	if steady {
		optimizers := []Optimizer{tr.Optimizer, LBFGS{}, Rprop{}, Genetic{Population: 4}, Annealing{Moves: 4}}
		if len(p.net.Params()) < 300 {
			optimizers = append(optimizers, LevenbergMarquardt{},
				LevenbergMarquardt{Bayesian: tr.Loss == nil && tr.WeightDecay == 0})
		}
		tr.Optimizer = oneOf(t, "optimizer", optimizers...)
	} else {
		tr.BatchSize, tr.ClipNorm = oneOf(t, "batch", 0, 2, 3, 32), oneOf(t, "clip", 0.0, 1)
		tr.Schedule, tr.Goal = oneOf(t, "schedule", nil, CosineSchedule(5)), oneOf(t, "goal", 0, 1e-200)
	}
	if rapid.Bool().Draw(t, "weighted") {
		for i := range rows {
			tr.Weights = append(tr.Weights, float64((i+1)%3))
		}
	}
	if rapid.Bool().Draw(t, "validated") {
		tr.Validation = Validation{X: NormalMatrix(rows, inputs, seed+2), Y: p.y}
	}
	switch tr.Optimizer.(type) {
	case SGD, Momentum, Adam, Rprop:
		_, err := p.net.Float32() // which refuses outside layers
		tr.Float32 = err == nil && tr.Loss != (pseudoHuber{}) && rapid.Bool().Draw(t, "float32")
	}
	if oneOf(t, "freeze", false, false, true) {
		free := len(layers) // the last, or another Dense
		if other := slices.IndexFunc(layers, isA[Dense]); other >= 0 {
			free = oneOf(t, "free layer", free, other)
		}
		for i := range len(layers) + 1 {
			if i != free && oneOf(t, "frozen", true, true, false) {
				tr.Freeze = append(tr.Freeze, i)
			}
		}
	}
	t.Log(p.net, *tr)
	return p
}

func TestRandomRowsDoNotDependOnTheirBatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawProblem(t)
		rows, inputs := p.x.Dims()
		for seed := range uint64(8) { // on one network, whose workspaces are used again
			if rapid.Bool().Draw(t, "new weights") {
				p.net.Init(seed)
			}
			from := rapid.IntRange(0, rows-1).Draw(t, "from")
			n, outputs := min(rows-from, oneOf(t, "batch", 1, 2, 5, rows)), p.net.Outputs()
			want := Must(p.net.Clone().Predict(p.x)).Slice(from, from+n, 0, outputs)
			layout := oneOf(t, "layout", "plain", "strided", "transposed", "strided, transposed",
				"another type", "overlapping", "by row")
			x, got := p.x.Slice(from, from+n, 0, inputs).(*mat.Dense), layouts(mat.NewDense(n, outputs,
				nil))["strided"].(*mat.Dense)
			var err error
			switch layout {
			case "by row":
				for i := 0; i < n && err == nil; i++ {
					err = p.net.PredictRow(got.RawRowView(i), x.RawRowView(i))
				}
			case "overlapping":
				shared := mat.NewDense(n+1, inputs+outputs, nil)
				shared.Copy(x)
				got = shared.Slice(1, n+1, 0, outputs).(*mat.Dense)
				err = p.net.PredictTo(got, shared.Slice(0, n, 0, inputs))
			default:
				err = p.net.PredictTo(got, layouts(x)[layout])
			}
			if err != nil || !mat.EqualApprox(got, want, 1e-11) {
				t.Fatalf("%s: %v; got %v, want %v", layout, err, NumbersOf(got), NumbersOf(want))
			}
		}
	})
}

func TestRandomTracesAgreeWithPredictionAndTraining(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawProblem(t)
		x, y := Must(TakeRows(p.x, []int{0})), Must(TakeRows(p.y, []int{0}))
		trace := Must(p.net.Trace(x.RawRowView(0), y.RawRowView(0), p.training.Loss))
		wantSame := func(what string, got, want []float64) {
			if !floats.EqualApprox(got, want, 1e-10) {
				t.Fatalf("%s: got %v, want %v", what, got, want)
			}
		}
		wantSame("outputs", trace.Layers[len(trace.Layers)-1].Outputs, NumbersOf(Must(p.net.Predict(x))))
		wantSame("loss", []float64{trace.Loss}, []float64{Must(p.net.Loss(x, y, p.training.Loss))})
		for _, l := range trace.Layers {
			if l.BiasGradient != nil {
				wantSame("δ, which is the biases' gradient", l.Deltas, l.BiasGradient)
			}
		}
		if !slices.ContainsFunc(p.net.Layers(), isA[Dropout]) {
			step := p.net.Params()
			Must(p.net.Train(t.Context(), x, y, Training{Loss: p.training.Loss, Optimizer: SGD{Rate: 1e-3}, Epochs: 1}))
			floats.AddScaled(step, -1e-3, trace.Gradient)
			wantSame("weights after a step", step, p.net.Params())
		}
	})
}

func checkpointOf(t *rapid.T, trainer *Trainer) []byte {
	var file bytes.Buffer
	if err := trainer.Save(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// A Trainer that lives through calls on other rows must match one that is
// loaded afresh for each, and so can have nothing stale in it.
func TestRandomTrainingsResumeToTheSameBitsOnAnyCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	defer WantNoGoroutineLeft(t, runtime.NumGoroutine())
	rapid.Check(t, func(t *rapid.T) {
		p := drawProblem(t)
		rows, inputs := p.x.Dims()
		p.training.Epochs = 3
		watched := p.training
		watched.Progress = func(Epoch) { _, _ = p.net.Predict(p.x) }
		kept := Must(NewTrainer(p.net, watched))
		for call := range uint64(3) {
			switch oneOf(t, "change", "none", "rows", "weights") {
			case "rows":
				p.x.Copy(NormalMatrix(rows, inputs, call))
			case "weights":
				p.net.Init(call)
			}
			loaded := Must(LoadTrainer(bytes.NewReader(checkpointOf(t, kept)), p.training, Sine{},
				ripple{}, disguisedLayer{}))
			frozen := weightsOfLayers(p.net, p.training.Freeze...)
			runtime.GOMAXPROCS(1)
			want, wantErr := loaded.Train(t.Context(), layouts(p.x)["transposed"], p.y)
			runtime.GOMAXPROCS(3)
			got, err := kept.Train(t.Context(), p.x, p.y)
			if fmt.Sprint(err) != fmt.Sprint(wantErr) || err != nil && got.Stop != StopDiverged {
				t.Fatalf("the errors are %v and %v", err, wantErr)
			}
			if !reflect.DeepEqual(got, want) || !bytes.Equal(checkpointOf(t, kept), checkpointOf(t, loaded)) {
				t.Fatalf("call %d: got %#v, but from a checkpoint %#v", call, got, want)
			}
			if !slices.Equal(frozen, weightsOfLayers(p.net, p.training.Freeze...)) {
				t.Fatalf("call %d changed frozen weights", call)
			}
			if p.training.Weights == nil && !p.training.Balanced && !p.training.Float32 {
				if loss := Must(p.net.Loss(p.x, p.y,
					p.training.Loss)); !floats.EqualApprox([]float64{got.Loss}, []float64{loss}, 1e-12) {
					t.Fatalf("Result.Loss is %v, but the network's is %v", got.Loss, loss)
				}
			}
		}
	})
}

func TestRandomExtremeRowsGiveNumbersOrAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawProblem(t)
		extreme := func(m *mat.Dense) {
			scale, shift := oneOf(t, "scale", 1, 0, 1e-300, 1e-150, 1e100, 1e153, 1e300), oneOf(t,
				"shift", 0, 0, 1, 1e300)
			m.Apply(func(_, j int, v float64) float64 { return []float64{scale*v + shift, v}[j%2] }, m)
		}
		if extreme(p.x); p.training.Loss != (CrossEntropy{}) {
			extreme(p.y)
		}
		floats.Scale(oneOf(t, "unit of weight", 1, 1e-290, 1e300), p.training.Weights)
		p.training.Epochs = 4
		check := func(result any, err error) {
			if err != nil && !strings.HasPrefix(err.Error(), "backprop: ") || err == nil &&
				HasNaN(reflect.ValueOf(result)) {
				t.Fatalf("got %#v and the error %v", result, err)
			}
		}
		check(p.net.Train(t.Context(), p.x, p.y, p.training))
		if err := p.net.SetParams(p.net.Params()); err != nil {
			t.Fatal(err)
		}
		check(p.net.Predict(p.x))
		check(p.net.Derivatives(p.x.RawRowView(0)))
		check(p.net.Trace(p.x.RawRowView(0), p.y.RawRowView(0), p.training.Loss))
		check(FitComponents(p.x, 0))
		check(p.net.Response(p.x, 0))
		check(p.net.Diagnose(p.x, p.y, Split{}))
		if rows, inputs := p.x.Dims(); rows*inputs < 100 {
			check(p.net.Importance(p.x, p.y, 1))
			e := Experiment{X: p.x, Y: p.y, Layers: p.net.Layers(), Training: p.training, Starts: 2}
			e.InputScaler = oneOf[Scaler](t, "scaler", nil, ZScoreScaler{}, MinMaxScaler{}, RobustScaler{})
			if p.training.Loss != (CrossEntropy{}) {
				e.TargetScaler = e.InputScaler
			}
			check(e.Fit(t.Context()))
			check(e.CrossValidate(t.Context()))
		}
	})
}

func TestRandomRowsAreRebuiltFromUncorrelatedComponents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, cols := oneOf(t, "rows", 2, 3, 9, 40), oneOf(t, "columns", 1, 2, 9, 501)
		x, unit := NormalMatrix(rows, cols, rapid.Uint64().Draw(t, "seed")), oneOf(t, "unit", 1, 1e-100, 1e100)
		copy(x.RawRowView(0), x.RawRowView(oneOf(t, "repeated row", 0, 1)))
		x.Scale(unit, x)
		c := Must(FitComponents(x, 0))
		z := Must(c.Apply(x))
		var misses, covariance mat.Dense
		misses.Sub(Must(c.Invert(z)), x)
		covariance.Mul(z.T(), z)
		covariance.Scale(1/float64(rows-1), &covariance)
		covariance.Sub(&covariance, mat.NewDiagDense(len(c.Variances), c.Variances))
		if mat.Norm(&misses, 1) > 1e-10*unit || mat.Norm(&covariance, 1) > 1e-9*unit*unit {
			t.Fatalf("rows are off by %v, and covariances by %v", mat.Norm(&misses, 1), mat.Norm(&covariance, 1))
		}
	})
}
