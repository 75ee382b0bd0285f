package backprop

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/backprop/backprop/internal/report"

	. "github.com/backprop/backprop/internal/testutil"
)

// noisyRows draws inputs uniformly from [−2, 2], and adds normal noise to f of each row.
func noisyRows(seed uint64, rows, inputs int, noise float64, f func(row []float64) float64) (x, y *mat.Dense) {
	rng := rand.New(rand.NewPCG(seed, 77))
	x, y = mat.NewDense(rows, inputs, nil), mat.NewDense(rows, 1, nil)
	for i := range rows {
		for j := range inputs {
			x.Set(i, j, 4*rng.Float64()-2)
		}
		y.Set(i, 0, f(x.RawRowView(i))+noise*rng.NormFloat64())
	}
	return x, y
}

func threeAPlusB(row []float64) float64 { return 3*row[0] + row[1] }

func threeUnits(row []float64) float64 {
	a, b := row[0], row[1]
	return math.Tanh(2*a+b-1) - math.Tanh(a-2*b) + math.Tanh(-1.5*a+0.5*b-1.5)
}

func tanhExperiment(x, y mat.Matrix, units int) Experiment {
	_, outputs := y.Dims()
	return Experiment{
		X: x, Y: y, Layers: []Layer{Dense{Units: units, Activation: Tanh{}}, Dense{Units: outputs}},
		Training:    Training{Optimizer: LevenbergMarquardt{}, Epochs: 30},
		InputScaler: ZScoreScaler{}, TargetScaler: ZScoreScaler{},
	}
}

func linearExperiment(x, y mat.Matrix) Experiment {
	e := tanhExperiment(x, y, 1)
	e.Layers = e.Layers[1:]
	return e
}

func checkWithin(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*math.Abs(want)) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// For least squares, the residual of a row left out is its ordinary one over 1 − its leverage.
func TestLeaveOneOutAgreesWithLeverages(t *testing.T) {
	const n = 25
	x, y := noisyRows(1, n, 2, 0.5, threeAPlusB)
	var design, inverse, hat, fit mat.Dense
	design.Augment(x, mat.NewDense(n, 1, slices.Repeat([]float64{1}, n)))
	if err := inverse.Solve(&design, mat.NewDiagDense(n, slices.Repeat([]float64{1}, n))); err != nil {
		t.Fatal(err)
	}
	hat.Mul(&design, &inverse)
	fit.Mul(&hat, y)
	squares := make([]float64, n)
	for i := range squares {
		squares[i] = math.Pow((y.At(i, 0)-fit.At(i, 0))/(1-hat.At(i, i)), 2)
	}
	mse, deviation := stat.MeanStdDev(squares, nil)

	e := linearExperiment(x, y)
	e.Folds = Must(Splitter{}.LeaveOneOut(n))
	cv := Must(e.CrossValidate(t.Context()))
	checkWithin(t, "Error", cv.Error, math.Sqrt(mse), 1e-7)
	checkWithin(t, "Scores.MSE", cv.Scores.MSE, mse, 1e-7)
	checkWithin(t, "StdErr", cv.StdErr, math.Sqrt(mse+deviation/math.Sqrt(n))-math.Sqrt(mse), 1e-6)
	checkWithin(t, "Baseline", cv.Baseline, stat.PopStdDev(y.RawMatrix().Data, nil)*n/(n-1), 1e-12)
	checkWithin(t, "FoldErrors[3]", cv.FoldErrors[3], math.Sqrt(squares[3]), 1e-6)
	if !mat.Equal(cv.Actual, y) || cv.Weights != 3 || cv.TrainError >= cv.Error {
		t.Errorf("got %d weights and\n%v", cv.Weights, cv)
	}
}

func TestHeldOutRowsDoNotReachTraining(t *testing.T) {
	x, y := noisyRows(2, 30, 2, 0.1, threeUnits)
	e := tanhExperiment(x, y, 4)
	e.Folds, e.Starts, e.PruneTo = Must(Splitter{}.Folds(30, 3))[:1], 3, 3
	before := Must(e.CrossValidate(t.Context()))
	wild := before.Rows[0]
	x.SetRow(wild, []float64{1e6, -1e6})
	for _, row := range before.Rows {
		y.Set(row, 0, 1e6)
	}
	after := Must(e.CrossValidate(t.Context()))
	if !slices.Equal(before.Predicted.RawMatrix().Data[1:], after.Predicted.RawMatrix().Data[1:]) {
		t.Error("held-out rows changed the predictions for others")
	}
}

func TestRowsOfNoWeightAreAsRemoved(t *testing.T) {
	x, y := noisyRows(3, 12, 2, 0.3, threeAPlusB)
	short := linearExperiment(x.Slice(0, 11, 0, 2), y.Slice(0, 11, 0, 1))
	short.Folds = Must(Splitter{}.LeaveOneOut(11))
	y.Set(11, 0, 1e9)
	e := linearExperiment(x, y)
	e.Folds, e.Training.Weights = Must(Splitter{}.LeaveOneOut(12)), append(slices.Repeat([]float64{2}, 11), 0)
	got, want := Must(e.CrossValidate(t.Context())), Must(short.CrossValidate(t.Context()))
	checkWithin(t, "Error", got.Error, want.Error, 1e-7)
	if len(got.Rows) != 11 {
		t.Errorf("rows %v were judged", got.Rows)
	}
}

func TestErrorsDoNotDependOnUnits(t *testing.T) {
	x, y := noisyRows(4, 40, 2, 0.3, threeAPlusB)
	var both, rescaled, huge mat.Dense
	both.Augment(y, x.ColView(0))
	rescaled.Mul(&both, mat.NewDiagDense(2, []float64{1e-100, 1e100}))
	huge.Scale(1e300, y)
	errorOn := func(y mat.Matrix) float64 { return Must(linearExperiment(x, y).CrossValidate(t.Context())).Error }
	checkWithin(t, "relative RMSE", errorOn(&rescaled), errorOn(&both), 1e-6)
	checkWithin(t, "RMSE", errorOn(&huge), 1e300*errorOn(y), 1e-6)
}

func TestCrossValidateClasses(t *testing.T) {
	x, y := noisyRows(5, 60, 2, 1, threeAPlusB)
	y.Apply(func(_, _ int, v float64) float64 { return max(0, math.Copysign(1, v)) }, y)
	oneHot, _, _ := OneHot(y.RawMatrix().Data)
	for _, c := range []struct {
		y    *mat.Dense
		head Activation
		loss Loss
	}{{oneHot, Softmax{}, nil}, {oneHot, LogSoftmax{}, NegativeLogLikelihood{}}, {y, Sigmoid{}, CrossEntropy{}}} {
		e := Experiment{
			X: x, Y: c.y, Layers: []Layer{Dense{Units: c.y.RawMatrix().Cols, Activation: c.head}},
			Training: Training{Loss: c.loss, Optimizer: Adam{Rate: 0.1}, Epochs: 60}, Starts: 2, Average: true,
		}
		cv := Must(e.CrossValidate(t.Context()))
		checkWithin(t, "log-loss", cv.Error, cv.Classification.LogLoss, 1e-9)
		if cv.Classification.Accuracy < 0.85 || !strings.Contains(cv.String(), "log-loss") {
			t.Errorf("with %T:\n%v", c.head, cv)
		}
	}
}

func TestFitBuildsTheScalingsIn(t *testing.T) {
	x, y := noisyRows(6, 40, 2, 0.1, threeUnits)
	x.Apply(func(_, j int, v float64) float64 { return 500 + v*float64(1+99*j) }, x)
	for _, layers := range [][]Layer{
		{Dense{Units: 1}},
		{Dense{Units: 3, Activation: Tanh{}}, Dense{Units: 1}},
		{Dense{Units: 3, Activation: Tanh{}, NoBias: true}, Dense{Units: 1, Activation: Sigmoid{}}},
		{BatchNorm{}, Dense{Units: 1, NoBias: true}},
	} {
		scaler := MinMaxScaler{Min: 0.2, Max: 0.8}
		e := Experiment{X: x, Y: y, Layers: layers, Training: Training{Epochs: 20},
			InputScaler: scaler, TargetScaler: scaler, Seed: 5}
		starts := Must(e.Fit(t.Context()))

		in, out := Must(FitScaling(x, scaler)), Must(FitScaling(y, scaler))
		net := Must(New(2, layers...))
		net.Init(5)
		Must(net.Train(t.Context(), Must(in.Apply(x)), Must(out.Apply(y)), e.Training))
		want := Must(out.Invert(Must(net.Predict(Must(in.Apply(x))))))
		if got := Must(starts.Networks[0].Predict(x)); !mat.EqualApprox(got, want, 1e-10) {
			t.Errorf("%v differs from scaling by hand", starts.Networks[0])
		}
		var exported bytes.Buffer
		if err := starts.Networks[0].WriteONNX(&exported); err != nil ||
			!mat.EqualApprox(Must(Must(ReadONNX(&exported)).Predict(x)), want, 1e-10) {
			t.Errorf("%v does not come back from ONNX: %v", starts.Networks[0], err)
		}
		checkWithin(t, "Errors[0]", starts.Errors[0], Must(ScoreRegression(y, want)).RMSE, 1e-10)
	}
}

func TestFittedNetworksKeepTheirPrecisionAndTrainOn(t *testing.T) {
	x, y := noisyRows(6, 40, 2, 0.1, threeAPlusB)
	x.Apply(func(_, _ int, v float64) float64 { return 1e15 + math.Round(8*v) }, x)
	e := tanhExperiment(x, y, 2)
	e.InputScaler, e.TargetScaler = ZScoreScaler{}, ZScoreScaler{}
	e.Layers[1] = Dense{Units: 1, Activation: LeakyReLU{Slope: 0.5}}
	starts := Must(e.Fit(t.Context()))
	net := starts.Networks[0]
	d := Must(net.Diagnose(x, y, Split{}))
	checkWithin(t, "the returned network's RMSE", d.Train, starts.Errors[0], 1e-12)
	if d.Weights != 9 {
		t.Errorf("%v has %d weights, want 9", net, d.Weights)
	}
	if more := Must(net.Train(t.Context(), x, y, Training{Epochs: 5})); more.Loss > 2*d.Train*d.Train {
		t.Errorf("training on raised the loss from %v to %v", d.Train*d.Train, more.Loss)
	}
}

func TestAStartOwesNothingToThoseBeforeIt(t *testing.T) {
	x, y := noisyRows(7, 12, 2, 0.1, threeUnits)
	held := Validation{X: x.Slice(0, 4, 0, 2), Y: y.Slice(4, 8, 0, 1)}
	for _, training := range []Training{
		{Optimizer: LevenbergMarquardt{Bayesian: true}}, {Optimizer: LevenbergMarquardt{}, Validation: held},
		{Optimizer: Genetic{}}, {BatchSize: 5, Seed: 3},
	} {
		e := tanhExperiment(x, y, 4)
		training.Epochs, e.Starts = 15, 6
		e.Training = training
		all := Must(e.Fit(t.Context()))
		for e.Starts = 1; e.Seed != 6*startStride%(1<<64); e.Seed += startStride {
			alone := Must(e.Fit(t.Context())).Results[0]
			if !slices.ContainsFunc(all.Results, func(r Result) bool { return reflect.DeepEqual(r, alone) }) {
				t.Errorf("%s: no start went as that of seed %d does alone", report.Literal(training), e.Seed)
			}
		}
	}
}

func TestFitRanksTheStarts(t *testing.T) {
	x, y := noisyRows(7, 40, 2, 0.1, threeUnits)
	e := tanhExperiment(x, y, 2)
	e.Starts, e.Training.Epochs = 6, 4
	s := Must(e.Fit(t.Context()))
	if len(s.Networks) != 6 || !slices.IsSorted(s.Errors) || s.Errors[0] == s.Errors[5] {
		t.Errorf("got %v", s.Errors)
	}
	known := Starts{Measure: "RMSE", Errors: []float64{4, 1, 2, 9}}
	if got, want := known.String(), "4 starts: training RMSE from 1 to 9, median 3"; got != want ||
		(Starts{}).String() != "no starts" {
		t.Errorf("got %q, want %q", got, want)
	}
	v := &e.Training.Validation
	v.X, v.Y = noisyRows(8, 20, 2, 0.1, threeUnits)
	var errs []float64
	for _, net := range Must(e.Fit(t.Context())).Networks {
		errs = append(errs, Must(net.Loss(v.X, v.Y, nil)))
	}
	if !slices.IsSorted(errs) {
		t.Errorf("the validation losses are %v", errs)
	}
}

// wildWhenPositive throws away the weights of about half the starts.
type wildWhenPositive struct{}

func (wildWhenPositive) Start(o *Objective) (Step, error) {
	step, err := LevenbergMarquardt{}.Start(o)
	first := true
	return func(w []float64) (Stop, error) {
		if first && w[0] > 0 {
			w[0] = math.Inf(1)
			return StopNone, nil
		}
		first = false
		return step(w)
	}, err
}

func TestDivergenceSinksNothing(t *testing.T) {
	x, y := noisyRows(9, 30, 2, 0.1, threeAPlusB)
	e := linearExperiment(x, y)
	want := Must(e.CrossValidate(t.Context()))
	e.Starts, e.Training.Optimizer = 8, wildWhenPositive{}
	cv, starts := Must(e.CrossValidate(t.Context())), Must(e.Fit(t.Context()))
	checkWithin(t, "Error", cv.Error, want.Error, 1e-6)
	if starts.Diverged == 0 || cv.Diverged != 5*starts.Diverged ||
		!math.IsInf(floats.Max(cv.StartErrors), 1) || !strings.Contains(cv.String(), "diverged") {
		t.Errorf("got %v\n%v", starts, cv)
	}

	rate := func(e *Experiment, rate float64) { e.Training.Optimizer = SGD{Rate: rate} }
	s := Must(e.Grid(t.Context(), Vary("rate", rate, 1e6, 0.2)))
	if s.Best.Name != "rate 0.2" || !math.IsInf(s.Candidates[0].Error, 1) || !strings.Contains(s.String(), "diverged") {
		t.Errorf("got\n%v", s)
	}
	rate(&e, 1e6)
	_, err1 := e.CrossValidate(t.Context())
	_, err2 := e.Fit(t.Context())
	_, err3 := e.Grid(t.Context(), Vary("rate", rate, 1e6))
	for _, err := range []error{err1, err2, err3} {
		if !errors.Is(err, errAllDiverged) {
			t.Errorf("got %v", err)
		}
	}
}

func TestSearchFindsAboutThreeUnits(t *testing.T) {
	for name, search := range map[string]func(Experiment, context.Context) (Search, error){
		"Grow":  func(e Experiment, ctx context.Context) (Search, error) { return e.Grow(ctx) },
		"Prune": Experiment.Prune,
	} {
		var chosen []int
		for seed := range uint64(10) {
			x, y := noisyRows(seed, 150, 2, 0.1, threeUnits)
			e := tanhExperiment(x, y, 8)
			e.Seed, e.Starts = seed, 2
			chosen = append(chosen, Must(search(e, t.Context())).Best.Units)
		}
		t.Log(name, chosen)
		right := slices.DeleteFunc(slices.Clone(chosen), func(n int) bool { return n < 2 || n > 5 })
		if len(right) < 9 {
			t.Errorf("%s chose %v units", name, chosen)
		}
	}
}

func TestSearchIsRepeatable(t *testing.T) {
	x, y := noisyRows(10, 40, 2, 0.1, threeUnits)
	e := tanhExperiment(x, y, 4)
	e.Starts = 3
	on := func(cores int) []Candidate {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		return append(Must(e.Grow(t.Context())).Candidates, Must(e.Prune(t.Context())).Candidates...)
	}
	candidates := on(1)
	if !reflect.DeepEqual(candidates, on(5)) {
		t.Error("the number of cores changed the results")
	}
	for _, c := range candidates {
		net := Must(c.Experiment.Fit(t.Context())).Networks[0]
		if cv := Must(c.Experiment.CrossValidate(t.Context())); cv.Error != c.Error ||
			c.Weights != 4*c.Units+1 || len(net.Params()) != c.Weights {
			t.Errorf("%v has %d weights, but its Experiment gives %v and %v", c, c.Weights, cv.Error, net)
		}
	}
}

func TestPruningASpareUnitChangesNothing(t *testing.T) {
	x, _ := noisyRows(11, 50, 2, 0, threeUnits)
	for name, c := range map[string]struct {
		noBias bool
		params []float64
	}{
		"opposite twins": {true, []float64{1, 2, -1, 0.5, -1, -0.5, 0.3, 0, -0.3, 1, 2, 3, 4, 5, 6}},
		"constant":       {false, []float64{1, 0, -1, 0.5, 0, 2, 0.3, 0.7, 0, 1, 2, 3, 4, 5, 6, 7, 8}},
	} {
		net := Must(New(2, Dense{Units: 3, Activation: Tanh{}}, Dropout{Rate: 0.1},
			Dense{Units: 2, NoBias: c.noBias}))
		if err := net.SetParams(c.params); err != nil {
			t.Fatal(err)
		}
		smaller := Must(net.withoutWeakestUnit(x))
		if !mat.EqualApprox(Must(smaller.Predict(x)), Must(net.Predict(x)), 1e-5) {
			t.Errorf("%s: the outputs changed", name)
		}
	}
}

func TestExperimentRefusals(t *testing.T) {
	x, y := noisyRows(12, 10, 2, 0.1, threeUnits)
	folds := Must(Splitter{}.LeaveOneOut(10))
	onlyFirst := append([]float64{1}, make([]float64, 9)...)
	for want, spoil := range map[string]func(e *Experiment){
		"X is nil":  func(e *Experiment) { *e = Experiment{} },
		"y is nil":  func(e *Experiment) { e.Y = nil },
		"0 layers":  func(e *Experiment) { e.Layers = nil },
		"-1 Starts": func(e *Experiment) { e.Starts = -1 },
		"the limit is 4096": func(e *Experiment) {
			e.Layers, e.PruneTo = []Layer{Dense{Units: 5000}, Dense{Units: 1}}, 1
		},
		"trainings":           func(e *Experiment) { e.Starts = maxTrainings },
		"3 names":             func(e *Experiment) { e.Names = []string{"a", "b", "c"} },
		"no Progress":         func(e *Experiment) { e.Training.Progress = func(Epoch) {} },
		"needs an InputScale": func(e *Experiment) { e.InputScaler, e.ScaleTogether = nil, [][]int{{0, 1}} },
		"names column 2":      func(e *Experiment) { e.ScaleTogether = [][]int{{2}} },
		"Validation":          func(e *Experiment) { e.Training.Validation = Validation{X: x, Y: x} },
		"Folds are empty":     func(e *Experiment) { e.Folds = make([]Fold, 2) },
		"made for 9 rows":     func(e *Experiment) { e.Folds = Must(Splitter{}.LeaveOneOut(9)) },
		"no training row":     func(e *Experiment) { e.Folds, e.Training.Weights = folds, onlyFirst },
		"no held-out row":     func(e *Experiment) { e.Folds, e.Training.Weights = folds[1:], onlyFirst },
		"PruneTo is 4":        func(e *Experiment) { e.PruneTo = 4 },
		"no hidden Dense":     func(e *Experiment) { e.PruneTo, e.Layers = 1, e.Layers[1:] },
		"followed by Batch": func(e *Experiment) {
			e.PruneTo, e.Layers = 1, slices.Insert(e.Layers, 1, Layer(BatchNorm{}))
		},
		"Epochs is -1": func(e *Experiment) { e.Training.Epochs = -1 },
		"cannot be scaled": func(e *Experiment) {
			e.Y = mat.NewDense(10, 1, nil)
			e.Layers[1], e.Training.Loss = Dense{Units: 1, Activation: Sigmoid{}}, CrossEntropy{}
		},
	} {
		e := tanhExperiment(x, y, 3)
		spoil(&e)
		_, err1 := e.CrossValidate(t.Context())
		_, err2 := e.DropInputs(t.Context())
		_, err3 := e.Diagnose(t.Context())
		_, err4 := e.Grid(t.Context(), Vary("seed", func(e *Experiment, seed uint64) { e.Seed = seed }, 1))
		for _, err := range []error{err1, err2, err3, err4} {
			WantError(t, err, want)
		}
	}

	e, ctx := tanhExperiment(x, y, 3), t.Context()
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	many := Vary("", func(*Experiment, int) {}, make([]int, 300)...)
	for want, err := range map[string]error{
		"context canceled": ErrorOf(e.Prune(cancelled)),
		"context is nil":   ErrorOf(e.Fit(nil)),  //nolint:staticcheck // the mistake under test
		"Background":       ErrorOf(e.Grow(nil)), //nolint:staticcheck // likewise
		"with 0 units":     ErrorOf(e.Grow(ctx, 0)),
		"with epochs -1": ErrorOf(e.Grid(ctx,
			Vary("epochs", func(e *Experiment, n int) { e.Training.Epochs = n }, 1, -1))),
		"grow a layer":     ErrorOf(tanhExperiment(x, y, -1).Grow(ctx)),
		"no hidden":        ErrorOf(linearExperiment(x, y).Grow(ctx)),
		"X is nil":         ErrorOf(Experiment{}.Fit(ctx)),
		"from Vary":        ErrorOf(e.Grid(ctx, Vary("rate", nil, 1))),
		"65536 candidates": ErrorOf(e.Grid(ctx, many, many)),
	} {
		WantError(t, err, want)
	}
}

// census is an Optimizer that does nothing but count how many trainings are in their first step at once.
type census struct {
	sync.Mutex
	now, most int
}

func (c *census) add(n int) {
	c.Lock()
	defer c.Unlock()
	c.now += n
	c.most = max(c.most, c.now)
}

func (c *census) Start(*Objective) (Step, error) {
	return func([]float64) (Stop, error) {
		c.add(1)
		defer c.add(-1)
		time.Sleep(20 * time.Millisecond)
		return StopNone, nil
	}, nil
}

func TestLargeFoldsTakeTurns(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	const inputs = 1000
	for rows, alone := range map[int]bool{10: false, sharedMemory / 2 / 8 / inputs: true} {
		var c census
		Must(Experiment{X: mat.NewDense(rows, inputs, nil), Y: mat.NewDense(rows, 1, nil),
			Layers: []Layer{Dense{Units: 1}}, Training: Training{Optimizer: struct{ *census }{&c}, Epochs: 1},
		}.CrossValidate(t.Context()))
		if alone != (c.most == 1) {
			t.Errorf("on %d rows, %d folds ran at once", rows, c.most)
		}
	}
}

// BenchmarkOzoneSearch trains 7,200 networks on the runs of the ozone study:
// 12 sizes × 30 starts × 20 rows left out.
func BenchmarkOzoneSearch(b *testing.B) {
	runs := mat.NewDense(20, 3, []float64{ // dose, inlet UV254, removal
		1.16, 0.116, 50.2, 1.35, 0.104, 59.5, 1.72, 0.078, 58.8, 1.86, 0.107, 66.2,
		1.97, 0.136, 65.5, 2.15, 0.082, 64.5, 2.23, 0.125, 73.6, 2.48, 0.076, 76.4,
		2.79, 0.122, 78.5, 2.85, 0.092, 79.2, 3.07, 0.081, 81.4, 3.45, 0.068, 90.3,
		3.59, 0.077, 93.1, 3.80, 0.108, 98.2, 3.93, 0.128, 97.3, 4.14, 0.063, 98.1,
		4.46, 0.135, 97.3, 4.55, 0.070, 98.8, 4.84, 0.126, 96.9, 5.03, 0.087, 98.6,
	})
	e := tanhExperiment(runs.Slice(0, 20, 0, 2), runs.Slice(0, 20, 2, 3), 12)
	e.Training.Epochs, e.Starts, e.Folds = 100, 30, Must(Splitter{}.LeaveOneOut(20))
	e.InputScaler, e.TargetScaler = MinMaxScaler{Min: 0.2, Max: 0.8}, MinMaxScaler{Min: 0.2, Max: 0.8}
	for b.Loop() {
		Must(e.Grow(b.Context()))
	}
}
