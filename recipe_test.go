package backprop

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/rowset"
)

// normalMatrix draws independent standard normal numbers.
func normalMatrix(rows, cols int, seed uint64) *mat.Dense {
	m := mat.NewDense(rows, cols, nil)
	Normal{}.Draw(m.RawMatrix().Data, 0, 0, rand.New(rand.NewPCG(seed, 7)))
	return m
}

// taskOf draws inputs, and gives each row the target f(row). With classes, that is its class.
func taskOf(rows, inputs, classes int, seed uint64, f func(x []float64) float64) recipeTask {
	x, y := normalMatrix(rows, inputs, seed), mat.NewDense(rows, max(1, classes), nil)
	for i := range rows {
		if v := f(x.RawRowView(i)); classes > 0 {
			y.Set(i, int(v), 1)
		} else {
			y.Set(i, 0, v)
		}
	}
	return denseTask(x, y, classes > 0)
}

func denseTask(x, y *mat.Dense, classify bool) recipeTask {
	return recipeTask{x: rowset.MatrixOf(x), y: rowset.MatrixOf(y), classify: classify}
}

func mustFitRecipe(t *testing.T, task recipeTask) recipeResult {
	t.Helper()
	result, err := fitRecipe(t.Context(), task)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func ensembleMisses(t *testing.T, e Ensemble, task recipeTask) float64 {
	t.Helper()
	out, err := e.Predict(task.x)
	if err != nil {
		t.Fatal(err)
	}
	return rootMeanSquareGap(out, task.y)
}

func rootMeanSquareGap(first, second mat.Matrix) float64 {
	a, b := mat.DenseCopyOf(first), mat.DenseCopyOf(second)
	return floats.Distance(a.RawMatrix().Data, b.RawMatrix().Data, 2) / math.Sqrt(float64(len(a.RawMatrix().Data)))
}

func firstInputsSign(x []float64) float64 { return (1 + math.Copysign(1, x[0])) / 2 }

func TestRecipeChoosesTheFamilyThatSuits(t *testing.T) {
	for _, c := range []struct {
		leader string
		rows   int
		f      func(x []float64) float64
		most   float64 // error on new rows; the targets' deviation is from 0.5 to 1
	}{
		{"linear", 15, func(x []float64) float64 { return x[0] - x[1]/2 }, 1e-3},
		{"small", 70, func(x []float64) float64 { return math.Tanh(x[0] + x[1]) }, 0.01},
		{"stepped", 200, func(x []float64) float64 { return firstInputsSign(x) + firstInputsSign(x[1:]) }, 0.2},
	} {
		result := mustFitRecipe(t, taskOf(c.rows, 2, 0, 1, c.f))
		if leader, _, _ := strings.Cut(result.description, ","); !strings.HasSuffix(leader, c.leader) {
			t.Errorf("the blend is %q; want %s first", result.description, c.leader)
		}
		if got := ensembleMisses(t, result.ensemble, taskOf(500, 2, 0, 2, c.f)); got > c.most {
			t.Errorf("%s: error %v on new rows; want at most %v", c.leader, got, c.most)
		}
	}
}

// Twenty inputs are enough to learn the noise of so few rows by heart.
func TestRecipeHoldsRowsOutHonestly(t *testing.T) {
	for _, rows := range []int{30, 70} {
		task := denseTask(normalMatrix(rows, 20, 1), normalMatrix(rows, 1, 2), false)
		result := mustFitRecipe(t, task)
		if !slices.Equal(slices.Sorted(slices.Values(result.heldOutRows)), rowset.All(rows)) {
			t.Fatalf("held out %v; want each row once", result.heldOutRows)
		}
		actual, _ := TakeRows(task.y, result.heldOutRows)
		if got := rootMeanSquareGap(result.heldOut, actual) / rootMeanSquareGap(task.y, mat.NewDense(rows, 1, nil)); got < 0.85 {
			t.Errorf("%d rows: pure noise was predicted to %v of its size", rows, got)
		}
	}
}

func TestRecipeFitsAwkwardShapes(t *testing.T) {
	count := 0.0
	ownClass := func([]float64) float64 { count++; return min(count-1, 2) }
	for name, task := range map[string]recipeTask{
		"two rows":              taskOf(2, 1, 0, 1, floats.Sum),
		"constant target":       taskOf(9, 2, 0, 1, func([]float64) float64 { return 0 }),
		"a thousand columns":    taskOf(4, 1000, 0, 1, firstInputsSign),
		"classes of one row":    taskOf(5, 3, 3, 1, ownClass),
		"two rows, two classes": denseTask(mat.NewDense(2, 1, []float64{-1, 1}), mat.NewDense(2, 2, []float64{1, 0, 0, 1}), true),
	} {
		zeros := mat.NewDense(task.rows(), task.outputs(), nil)
		if got := ensembleMisses(t, mustFitRecipe(t, task).ensemble, task); got > 0.6*rootMeanSquareGap(task.y, zeros)+1e-3 {
			t.Errorf("%s: error %v on the training rows", name, got)
		}
	}
}

func TestRecipeGivesTheSameBitsOnAnyCores(t *testing.T) {
	task := taskOf(70, 3, 2, 1, firstInputsSign)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	want := mustFitRecipe(t, task)
	runtime.GOMAXPROCS(3)
	got := mustFitRecipe(t, task)
	same := func(a, b *Network) bool { return slices.Equal(a.params, b.params) }
	if !slices.EqualFunc(got.ensemble.Networks, want.ensemble.Networks, same) || !slices.Equal(got.ensemble.Weights, want.ensemble.Weights) {
		t.Error("the ensembles differ")
	}
	if task.seed++; mat.Equal(mustFitRecipe(t, task).heldOut, want.heldOut) {
		t.Error("the seed makes no difference")
	}
}

func TestRecipeTrainsSoManyNetworksAndReportsProgress(t *testing.T) {
	for _, rows := range []int{3, 70} {
		for _, size := range []int{1, 3, 7} {
			task := taskOf(rows, 2, 0, 1, floats.Sum)
			var reports []float64
			task.size, task.training, task.progress = size, &Training{Epochs: 3}, func(done float64) { reports = append(reports, done) }
			if got := len(mustFitRecipe(t, task).ensemble.Networks); got != size {
				t.Errorf("%d rows: %d networks; want %d", rows, got, size)
			}
			if last := len(reports) - 1; last < 3 || !slices.IsSorted(reports) || reports[last-1] < 0.8 || reports[last] != 1 {
				t.Errorf("%d rows, %d networks: progress %v; want a steady rise to 1", rows, size, reports)
			}
		}
	}
}

func TestRecipeKeepsTheCallersSettings(t *testing.T) {
	own := []Layer{Dense{Units: 5, Activation: Tanh{}}}
	for name, c := range map[string]struct {
		layers   []Layer
		training *Training
	}{
		"layers":    {own, nil},
		"both":      {own, &Training{Optimizer: LBFGS{}, Epochs: 40}},
		"Adam":      {nil, &Training{Optimizer: Adam{Rate: 0.01}, Epochs: 60}},
		"LM":        {nil, &Training{Optimizer: LevenbergMarquardt{}, Epochs: 20}},
		"only loss": {nil, &Training{Loss: Huber{}, Epochs: 40}},
	} {
		f := func(x []float64) float64 { return math.Tanh(x[0]) }
		task, validation := taskOf(80, 1, 0, 1, f), taskOf(20, 1, 0, 2, f)
		task.layers, task.training, task.size, task.validationX, task.validationY = c.layers, c.training, 1, validation.x, validation.y
		result := mustFitRecipe(t, task)
		if got := result.ensemble.Networks[0].Layers(); c.layers != nil && !slices.Equal(got, []Layer{own[0], Dense{Units: 1}}) {
			t.Errorf("%s: the layers are %v", name, got)
		}
		if got := rootMeanSquareGap(result.heldOut, validation.y); got > 0.1 || result.heldOutRows != nil {
			t.Errorf("%s: error %v on the validation rows, and held-out rows %v", name, got, result.heldOutRows)
		}
	}
}

func TestRecipeWeighsRows(t *testing.T) {
	task := denseTask(mat.NewDense(80, 1, nil), mat.NewDense(80, 2, nil), true)
	for i := range 80 {
		task.y.SetRow(i, []float64{float64(1 - i%2), float64(i % 2)})
		task.weights = append(task.weights, 0.4+1.2*float64(i%2))
	}
	if p, _ := mustFitRecipe(t, task).ensemble.Predict(task.x); math.Abs(p.At(0, 1)-0.8) > 0.03 {
		t.Errorf("the class with 0.8 of the weight has probability %v", p.At(0, 1))
	}
}

func TestRecipeEndsInTime(t *testing.T) {
	for _, rows := range []int{20, 100} {
		task := taskOf(rows, 2, 0, 1, floats.Sum)
		task.training = &Training{Epochs: 1 << 30, Validation: Validation{Patience: 1 << 30}}
		for _, task.timeLimit = range []time.Duration{1, 20 * time.Millisecond} {
			if result := mustFitRecipe(t, task); !check.IsFinite(ensembleMisses(t, result.ensemble, task)) || len(result.heldOutRows) == 0 {
				t.Errorf("%d rows in %v: no usable model", rows, task.timeLimit)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		task.timeLimit, task.progress = 0, func(float64) { cancel() }
		if _, err := fitRecipe(ctx, task); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled, but the error is %v", err)
		}
	}
}

func TestShortTimeTrainsOnFewerRows(t *testing.T) {
	task := taskOf(3000, 1, 0, 1, floats.Sum)
	crew, f := newRecipeCrew(&task, nil, 0), &family{cost: 10 * workPerSecond, training: Training{Epochs: 10}} // a second an epoch
	for allowed, want := range map[time.Duration]int{0: 2999, time.Minute: 2999, 1500 * time.Millisecond: 1500, 1: 1000} {
		fold := rowset.Whole(3000)
		fold.HeldOut = []int{7}
		x, _ := crew.divide(new(Training), fold, crew.affordableRows(f, allowed))
		if got := x.Dense().RawMatrix().Data; len(got) != want || slices.Contains(got, task.x.At(7, 0)) {
			t.Errorf("in %v: %d rows; want %d, without the one held out", allowed, len(got), want)
		}
	}
}

func TestPlainLayersPredictAlike(t *testing.T) {
	x := normalMatrix(40, 3, 1)
	for _, first := range []inputScale{{}, newSteps(x, 2, 4)} {
		net, _ := New(3, first, Dropout{0.2}, Dense{Units: 4, Activation: SiLU{}}, Dropout{0.1}, Dense{Units: 2})
		Normal{}.Draw(net.params, 0, 0, rand.New(rand.NewPCG(1, 2)))
		plain, err := withPlainLayers(net)
		if err != nil {
			t.Fatal(err)
		}
		want, _ := net.Predict(x)
		if got, _ := plain.Predict(x); !mat.EqualApprox(got, want, 1e-12) {
			t.Errorf("%v predicts otherwise", plain)
		}
		if slices.ContainsFunc(plain.Layers(), func(l Layer) bool { _, dense := l.(Dense); return !dense }) {
			t.Errorf("%v is not all Dense", plain)
		}
	}
}

func TestInputScaleGradient(t *testing.T) {
	const h = 1e-5
	x, y := normalMatrix(10, 3, 1), normalMatrix(10, 1, 2)
	for _, first := range []inputScale{{}, newSteps(x, 2, 4)} {
		net, _ := New(3, first, Dense{Units: 1})
		Normal{}.Draw(net.params, 0, 0, rand.New(rand.NewPCG(1, 2)))
		stepped := net.Clone()
		if _, err := stepped.Train(t.Context(), x, y, Training{Optimizer: SGD{Rate: 1}, Epochs: 1}); err != nil {
			t.Fatal(err)
		}
		for i, w := range net.Params() {
			net.params[i] = w + h
			above, _ := net.Loss(x, y, nil)
			net.params[i] = w - h
			below, _ := net.Loss(x, y, nil)
			if net.params[i] = w; math.Abs(w-stepped.params[i]-(above-below)/(2*h)) > 1e-7 {
				t.Errorf("weight %d has gradient %v; want %v", i, w-stepped.params[i], (above-below)/(2*h))
			}
		}
	}
}

func TestCalibrationFindsTheTrueSharpness(t *testing.T) {
	const rows, truth = 10_000, 2.5
	r, p := rand.New(rand.NewPCG(1, 2)), normalMatrix(rows, 2, 1)
	j := jury{mat.NewDense(rows, 2, nil), slices.Repeat([]float64{1}, rows), true}
	for i := range rows {
		class := 0
		if r.Float64() < 1/(1+math.Exp(truth*(p.At(i, 0)-p.At(i, 1)))) {
			class = 1
		}
		j.y.Set(i, class, 1)
	}
	Softmax{}.Forward(p, p)
	if got := j.calibrate(p); math.Abs(got-truth) > 0.12 {
		t.Errorf("sharpness %v; want %v", got, truth)
	}
}

// Independent errors are best weighed by the inverse of their variances.
func TestSharesFollowInverseVariances(t *testing.T) {
	const rows = 4000
	j := jury{mat.NewDense(rows, 1, nil), slices.Repeat([]float64{1}, rows), false}
	var predictions []*mat.Dense
	for i, deviation := range []float64{2, 1, 30} {
		predictions = append(predictions, normalMatrix(rows, 1, uint64(i)))
		predictions[i].Scale(deviation, predictions[i])
	}
	if got := j.shares(predictions, false); !floats.EqualApprox(got, []float64{0.2, 0.8, 0}, 0.02) {
		t.Errorf("shares %v; want 0.2, 0.8 and 0", got)
	}
	if got := j.shares(predictions, true); !slices.Equal(got, []float64{0, 1, 0}) {
		t.Errorf("a single winner has shares %v", got)
	}
}

func TestStraightLinesGoOnButStrayValuesDoNot(t *testing.T) {
	const rows = 50
	draws := normalMatrix(3, rows, 1)
	heavy, bounded, y := draws.RawRowView(0), draws.RawRowView(1), draws.RawRowView(2)
	for i := range rows {
		heavy[i] = math.Exp(1.5 * heavy[i])
		y[i] = 0.05*y[i] + 2*heavy[i] + bounded[i]/math.Hypot(1, bounded[i]/4)
	}
	table, _ := NewTable(FloatColumn("heavy", heavy), FloatColumn("bounded", bounded), FloatColumn("y", y))
	reg, err := FitRegressor(t.Context(), table, []string{"y"}, FitOptions{})
	if err != nil {
		t.Fatal(err)
	}
	far, _ := NewTable(FloatColumn("heavy", []float64{200, 1}), FloatColumn("bounded", []float64{0, 1e6}))
	got, err := reg.Predict(far)
	// The bounded term is 2 at the edge of the data, and tends to 4.
	if err != nil || math.Abs(got.At(0, 0)-400) > 4 || math.Abs(got.At(1, 0)-5.5) > 1.5 {
		t.Errorf("predicted %v, %v; want about 400, and 4 to 7", got.RawMatrix().Data, err)
	}
}

func TestFoldsAreJudgedAtOneEpoch(t *testing.T) {
	trail := func(predictions ...float64) *member {
		m := new(member)
		for _, p := range predictions {
			m.trail = append(m.trail, mat.NewDense(1, 1, []float64{p}))
		}
		return m
	}
	// Each would be perfect at an epoch of its own. The last has stopped early.
	members := []*member{trail(0, 1, 3), trail(4, 2, 0), trail(0.5)}
	got := jury{mat.NewDense(3, 1, nil), []float64{1, 1, 1}, false}.bestCommonEpoch(members)
	if want := []float64{1, 2, 0.5}; !slices.Equal(got.RawMatrix().Data, want) {
		t.Errorf("predictions %v; want %v", got.RawMatrix().Data, want)
	}
}

// wavyTable has 20 normal inputs, 8 of which make a target y, with noise of deviation 0.1.
func wavyTable(rows int, seed uint64) *Table {
	const inputs = 20
	draws := normalMatrix(inputs+1, rows, seed)
	y := draws.RawRowView(inputs)
	for i, noise := range y {
		x := func(j int) float64 { return draws.At(j, i) }
		y[i] = math.Sin(2*x(0)) + x(1)*x(2) + math.Abs(x(3)) + math.Tanh(x(4)+x(5)*x(6)) + math.Copysign(0.5, x(7)) + 0.1*noise
	}
	columns := []Column{FloatColumn("y", y)}
	for j := range inputs {
		columns = append(columns, FloatColumn(fmt.Sprint("x", j), draws.RawRowView(j)))
	}
	table, _ := NewTable(columns...)
	return table
}

func BenchmarkDefaultFit(b *testing.B) {
	test := wavyTable(20_000, 2)
	for _, rows := range []int{20, 1000, 10_000, 1_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			table := wavyTable(rows, 1)
			var reg *Regressor
			var err error
			for b.Loop() {
				if reg, err = FitRegressor(b.Context(), table, []string{"y"}, FitOptions{}); err != nil {
					b.Fatal(err)
				}
			}
			predicted, err := reg.Predict(test)
			if err != nil {
				b.Fatal(err)
			}
			actual, _ := test.Floats("y")
			b.ReportMetric(rootMeanSquareGap(predicted, mat.NewDense(len(actual), 1, actual)), "rmse")
		})
	}
}
