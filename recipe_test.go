package backprop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/blend"
	"github.com/backprop/backprop/internal/link"
	"github.com/backprop/backprop/internal/rowset"
	. "github.com/backprop/backprop/internal/testutil"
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

func ensembleError(t *testing.T, e Ensemble, task recipeTask) float64 {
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
		{"trees", 400, func(x []float64) float64 { return firstInputsSign(x) + firstInputsSign(x[1:]) }, 0.2},
	} {
		result := mustFitRecipe(t, taskOf(c.rows, 2, 0, 1, c.f))
		if leader, _, _ := strings.Cut(result.description, ","); !strings.HasSuffix(leader, c.leader) {
			t.Errorf("the blend is %q; want %s first", result.description, c.leader)
		}
		if got := ensembleError(t, result.ensemble, taskOf(500, 2, 0, 2, c.f)); got > c.most {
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
		got := rootMeanSquareGap(result.heldOut, actual) / rootMeanSquareGap(task.y, mat.NewDense(rows, 1, nil))
		if got < 0.85 {
			t.Errorf("%d rows: pure noise was predicted to %v of its size", rows, got)
		}
	}
}

func TestRecipeFitsAwkwardShapes(t *testing.T) {
	count := 0.0
	ownClass := func([]float64) float64 { count++; return min(count-1, 2) }
	for name, task := range map[string]recipeTask{
		"two rows":           taskOf(2, 1, 0, 1, floats.Sum),
		"constant target":    taskOf(9, 2, 0, 1, func([]float64) float64 { return 0 }),
		"a thousand columns": taskOf(4, 1000, 0, 1, firstInputsSign),
		"classes of one row": taskOf(5, 3, 3, 1, ownClass),
		"two rows, two classes": denseTask(
			mat.NewDense(2, 1, []float64{-1, 1}), mat.NewDense(2, 2, []float64{1, 0, 0, 1}), true),
	} {
		zeros := mat.NewDense(task.rows(), task.outputs(), nil)
		if got := ensembleError(t, mustFitRecipe(t, task).ensemble, task); got > 0.6*rootMeanSquareGap(task.y, zeros)+1e-3 {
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
	if !slices.EqualFunc(got.ensemble.Networks, want.ensemble.Networks, same) ||
		!slices.Equal(got.ensemble.Weights, want.ensemble.Weights) {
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
			task.size, task.training = size, &Training{Epochs: 3}
			task.progress = func(done float64) { reports = append(reports, done) }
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
		task.layers, task.training, task.size = c.layers, c.training, 1
		task.validationX, task.validationY = validation.x, validation.y
		result := mustFitRecipe(t, task)
		got := result.ensemble.Networks[0].Layers()
		if c.layers != nil && !slices.Equal(got, []Layer{own[0], Dense{Units: 1}}) {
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

// slowTask has epochs that take a second each by the fake clock of a synctest bubble.
func slowTask(rows int) recipeTask {
	task := taskOf(rows, 2, 0, 1, func(x []float64) float64 { return x[0] - x[1] })
	task.layers = []Layer{}
	task.training = &Training{
		Epochs:     1000,
		Optimizer:  Adam{Rate: 0.1},
		BatchSize:  4,
		Validation: Validation{Patience: 1000},
		Progress:   func(Epoch) { time.Sleep(time.Second) },
	}
	return task
}

func TestRecipeEndsInTime(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, rows := range []int{20, 100} {
		for _, networks := range []int{0, 40} {
			synctest.Test(t, func(t *testing.T) {
				task := slowTask(rows)
				task.timeLimit, task.size = 20*time.Second, networks
				start := time.Now()
				result := mustFitRecipe(t, task)
				if took := time.Since(start); took > task.timeLimit+2*time.Second || took < task.timeLimit/2 {
					t.Errorf("%d rows, %d networks: it took %v of %v", rows, networks, took, task.timeLimit)
				}
				if got := ensembleError(t, result.ensemble, task); got > 1.2 || len(result.heldOutRows) == 0 {
					t.Errorf("%d rows, %d networks: error %v; a constant has 1.4", rows, networks, got)
				}
			})
		}
	}
}

func TestTooLittleTimeIsAnError(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		task := slowTask(100)
		task.timeLimit = 3 * time.Second
		task.training.Optimizer = SGD{Rate: 1e-9}
		WantError(t, ErrorOf(fitRecipe(t.Context(), task)), "TimeLimit")
	})
	task := taskOf(1000, 2, 0, 1, firstInputsSign)
	task.timeLimit = time.Nanosecond
	WantError(t, ErrorOf(fitRecipe(t.Context(), task)), "TimeLimit")
}

func TestRecipeStopsWhenCancelled(t *testing.T) {
	for _, at := range []float64{0, 0.2, 0.6} {
		task := taskOf(400, 2, 0, 1, func(x []float64) float64 { return firstInputsSign(x) * x[1] })
		ctx, cancel := context.WithCancel(t.Context())
		reports := 0
		task.progress = func(done float64) {
			if done > at {
				reports++
				cancel()
			}
		}
		_, err := fitRecipe(ctx, task)
		if !errors.Is(err, context.Canceled) || reports > 2*rowset.Round {
			t.Errorf("cancelled at %v: error %v after %d more reports", at, err, reports)
		}
	}
}

func TestShortTimeTrainsOnFewerRows(t *testing.T) {
	task := taskOf(3000, 1, 0, 1, firstInputsSign)
	f := &descentFamily{cost: 10 * workPerSecond, training: Training{Epochs: 10}} // a second an epoch
	for allowed, want := range map[time.Duration]int{0: 3000, time.Minute: 3000, 1500 * time.Millisecond: 1500, 1: 1000} {
		if got := task.affordableRows(f, allowed); got != want {
			t.Errorf("in %v: %d rows; want %d", allowed, got, want)
		}
	}
}

// codedRows has two numbers and then a code of four levels, or -1.
func codedRows(rows int) *mat.Dense {
	x := normalMatrix(rows, 3, 1)
	for i := range rows {
		x.Set(i, 2, float64(i%5-1))
	}
	return x
}

var someLookups = []Lookup{
	{Input: 0, Width: 4, Knots: []float64{-1, -0.3, 0.1, 0.5, 1.5}},
	{Input: 1, Width: 1, Knots: []float64{-9, 9}},
	{Input: 1, Width: 2, Knots: []float64{-1, 0, 0.4, 1}},
	{Input: 2, Width: 3, Levels: 4},
}

func randomScaledEmbedding(rest ...Layer) *Network {
	first := scaledEmbedding{Embedding: Embedding{Lookups: someLookups}, curves: 2, soft: []bool{true, false}, waviness: 1}
	net := Must(New(3, append([]Layer{first}, rest...)...))
	Normal{Deviation: 0.5}.Draw(net.params, 0, 0, rand.New(rand.NewPCG(1, 2)))
	return net
}

func TestPlainNetworkPredictsAlike(t *testing.T) {
	x := codedRows(40)
	net := randomScaledEmbedding(Dropout{Rate: 0.2}, Dense{Units: 4, Activation: SiLU{}}, Dense{Units: 2})
	sums := Must(net.Predict(x))
	plain := Must(plainNetwork(net, make([]link.Link, 2)))
	WantNear(t, "with no links", NumbersOf(Must(plain.Predict(x))), NumbersOf(sums), 1e-12)

	linked := Must(plainNetwork(net, []link.Link{{}, {Zero: -2, Unit: 3, Bend: 5}}))
	for i := range 40 {
		sums.Set(i, 1, -2+3*5*math.Log1p(math.Exp(sums.At(i, 1))/5))
	}
	WantNear(t, "with a link", NumbersOf(Must(linked.Predict(x))), NumbersOf(sums), 1e-10)
}

func TestScaledEmbeddingGradient(t *testing.T) {
	const h = 1e-5
	x, y := codedRows(10), normalMatrix(10, 1, 2)
	net := randomScaledEmbedding(Dense{Units: 1})
	stepped := net.Clone()
	Must(stepped.Train(t.Context(), x, y, Training{Optimizer: SGD{Rate: 1}, Epochs: 1}))
	for i, w := range net.Params() {
		net.params[i] = w + h
		above := Must(net.Loss(x, y, nil))
		net.params[i] = w - h
		below := Must(net.Loss(x, y, nil))
		net.params[i] = w
		WantNear(t, fmt.Sprint("gradient ", i), []float64{w - stepped.params[i]}, []float64{(above - below) / (2 * h)}, 1e-7)
	}
}

func TestEmbeddingLooksUp(t *testing.T) {
	net := Must(New(2, Embedding{KeepInputs: true, Lookups: []Lookup{
		{Input: 1, Width: 2, Levels: 2},
		{Input: 0, Width: 1, Knots: []float64{0, 1, 3}},
	}}))
	NoError(t, net.SetParams([]float64{1, 2, 3, 4, 10, 20, 0}))
	x := mat.NewDense(5, 2, []float64{-5, 0, 0.5, 1, 1, -1, 2.5, 2, 1e300, 1e300})
	want := []float64{-5, 0, 1, 2, 10, 0.5, 1, 3, 4, 15, 1, -1, 0, 0, 20, 2.5, 2, 0, 0, 5, 1e300, 1e300, 0, 0, 0}
	WantNear(t, "the outputs", NumbersOf(Must(net.Predict(x))), want, 0)
}

func TestTreesPickLeaves(t *testing.T) {
	net := Must(New(2, trees{Units: 1, Depth: 2, Inputs: []int{0, 1, 1, 1}, Thresholds: []float64{0, 0, 5, -5}}))
	NoError(t, net.SetParams([]float64{1, 2, 3, 4, 10, 20, 30, 40}))
	x := mat.NewDense(4, 2, []float64{0, -9, 1, 0, -1, 1, 1, 9})
	WantNear(t, "the outputs", NumbersOf(Must(net.Predict(x))), []float64{11, 32, 33, 44}, 0)
}

func TestGrovesPickTheLeavesThatTheQuestionsDo(t *testing.T) {
	const count, depth, inputs = 600, 8, 5
	r := rand.New(rand.NewPCG(1, 2))
	rules := trees{Units: 2, Depth: depth}
	for range count * depth {
		rules.Inputs = append(rules.Inputs, r.IntN(inputs))
		rules.Thresholds = append(rules.Thresholds, float64(r.IntN(20)))
	}
	net := Must(New(inputs, rules))
	params := normalMatrix(1, len(net.params), 1).RawRowView(0)
	NoError(t, net.SetParams(params))
	for range 50 {
		row := make([]float64, inputs)
		for j := range row {
			row[j] = float64(r.IntN(44)-2) / 2 // half of them on a threshold
		}
		want := make([]float64, 2)
		for tree := range count {
			floats.Add(want, params[rules.leaf(tree, row):][:2])
		}
		WantNear(t, "the sums", NumbersOf(Must(net.Predict(mat.NewDense(1, inputs, row)))), want, 0)
	}
}

func TestLookupLayersTrainAndSave(t *testing.T) {
	x, y := codedRows(10), normalMatrix(10, 2, 2)
	for i := range 10 {
		x.Set(i, 2, x.At(i, 2)+0.5) // a small change leaves the code as it is
	}
	rules := trees{Units: 2, Depth: 2, Inputs: []int{0, 1, 1, 2}, Thresholds: []float64{0, 0.2, -0.3, 1}}
	for _, keep := range []bool{false, true} {
		rules.KeepInputs = keep
		for _, layer := range []Layer{Embedding{Lookups: someLookups, KeepInputs: keep}, rules} {
			net := Must(New(3, Dense{Units: 3}, layer, Dense{Units: 2, Activation: Softplus{}}))
			Normal{}.Draw(net.params, 0, 0, rand.New(rand.NewPCG(1, 2)))
			copy(net.params, []float64{1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0})
			NoError(t, net.CheckGradients(x, y, nil))
			loaded := Must(LoadNetwork(bytes.NewReader(SavedBytes(t, net))))
			WantNear(t, "after loading", NumbersOf(Must(loaded.Predict(x))), NumbersOf(Must(net.Predict(x))), 0)
			result := Must(net.Train(t.Context(), x, y, Training{Optimizer: LevenbergMarquardt{}, Epochs: 10}))
			if before := Must(loaded.Loss(x, y, nil)); result.Loss > 0.9*before {
				t.Errorf("%T: the loss went from %v to %v", layer, before, result.Loss)
			}
		}
	}
}

func TestLookupLayersRefuseBadSettings(t *testing.T) {
	embedding := func(l Lookup) error { return ErrorOf(New(2, Embedding{Lookups: []Lookup{l}})) }
	rules := func(depth int, inputs []int, thresholds ...float64) error {
		return ErrorOf(New(2, trees{Units: 1, Depth: depth, Inputs: inputs, Thresholds: thresholds}))
	}
	WantErrors(t, map[string]error{
		"no Lookups":        ErrorOf(New(2, Embedding{})),
		"Input is 2":        embedding(Lookup{Input: 2, Width: 1, Levels: 1}),
		"Width is 0":        embedding(Lookup{Levels: 1}),
		"either Levels":     embedding(Lookup{Width: 1, Levels: 1, Knots: []float64{0, 1}}),
		"two or more":       embedding(Lookup{Width: 1, Knots: []float64{0}}),
		"1 follows 1":       embedding(Lookup{Width: 1, Knots: []float64{1, 1}}),
		"NaN follows":       embedding(Lookup{Width: 1, Knots: []float64{1, math.NaN()}}),
		"limit":             embedding(Lookup{Width: 8, Levels: math.MaxInt}),
		"Depth is 64":       rules(64, []int{0}, 0),
		"Depth of both":     rules(2, []int{0, 1, 0}, 0, 0, 0),
		"Inputs must be":    rules(1, []int{2}, 0),
		"Thresholds must b": rules(1, []int{0}, math.NaN()),
	})
}

// shopTask has a number with a threshold, an amount of which some values matter, and a shop
// with an effect of its own. Each target is a form of their sum.
func shopTask(rows int, classify bool, targets func(sum, noise float64) []float64) recipeTask {
	draws, effects := normalMatrix(rows, 2, 1), normalMatrix(1, 30, 2).RawRowView(0)
	task := recipeTask{classify: classify}
	task.x = rowset.NewMatrix(rows, rowset.Layout{Soft: []bool{true, true}, Levels: []int{30, 6, 1}})
	task.y = rowset.NewMatrix(rows, rowset.Layout{Soft: make([]bool, len(targets(0, 0)))})
	for i := range rows {
		amount, shop, kind := i*7%23, i%30, i/30%6
		sum := firstInputsSign(draws.RawRowView(i))*float64(kind%2) + effects[shop]/2 + effects[amount]/2
		task.x.SetRow(i, []float64{draws.At(i, 0), float64(amount), float64(shop), float64(kind), float64(i%2 - 1)})
		task.y.SetRow(i, targets(sum, draws.At(i, 1)))
	}
	return task
}

func TestTreeNetworksPredictAsBoostingDid(t *testing.T) {
	classOf := func(classes int) func(sum, noise float64) []float64 {
		return func(sum, noise float64) []float64 {
			oneHot := make([]float64, classes)
			oneHot[min(max(int(sum+noise/5+1), 0), classes-1)] = 1
			return oneHot
		}
	}
	mixed := shopTask(900, false, func(sum, noise float64) []float64 {
		return []float64{sum + noise/9, math.Exp(sum+noise/9) - 2}
	})
	mixed.zero = []float64{math.NaN(), -2}
	for name, task := range map[string]recipeTask{
		"a plain and a skewed target": mixed,
		"two classes":                 shopTask(900, true, classOf(2)),
		"three classes":               shopTask(900, true, classOf(3)),
	} {
		r := newRecipeRun(&task)
		trial := r.newTreeTrial()
		NoError(t, trial.crossValidate(t.Context(), time.Time{}, 0))
		got := NumbersOf(Must(Must(trial.networkOf(trial.model)).Predict(r.heldOutInputs(r.folds[0]))))
		WantNear(t, name, got, NumbersOf(trial.heldOut)[:len(got)], 0.01)
		if share := r.lossShare(trial.heldOut); share > 0.6 {
			t.Errorf("%s: the loss is %v of a constant's", name, share)
		}
		found := len(r.telling) == 2 && r.telling[0].Input == 1 && r.telling[1].Input == 2
		if !task.classify && (!hasLink(r.links) || !found) {
			t.Errorf("links %v and effects for %v; want a link, and effects for the amount and the shop", r.links, r.telling)
		}
	}
}

func TestASlowFamilyNeedsALargeShare(t *testing.T) {
	slow := &family{ensemble: Ensemble{Networks: []*Network{Must(New(200, Dense{Units: 100}))}}}
	quick := &family{ensemble: Ensemble{Networks: []*Network{Must(New(200, Dense{Units: 1}))}}}
	r := recipeRun{families: []*family{slow, slow, quick}}
	shares := []float64{0.2, 0.7, 0.1}
	r.dropSlow(shares)
	WantNear(t, "the shares", shares, []float64{0, 0.7, 0.1}, 0)
}

// One freak error that all families share must not hide that the line is far behind.
func TestALineTakesANoisyTableOnlyIfItIsBest(t *testing.T) {
	y := normalMatrix(200, 1, 1)
	for lineIsBest, errors := range map[bool][2]float64{true: {0.5, 0.52}, false: {0.7, 0.5}} {
		r := recipeRun{recipeTask: new(denseTask(normalMatrix(200, 3, 3), y, false)), targets: blend.NewTargets(y, nil, false)}
		r.links = make([]link.Link, 1)
		for i, size := range errors {
			heldOut := normalMatrix(200, 1, 2)
			heldOut.Scale(size, heldOut)
			heldOut.Add(heldOut, y)
			heldOut.Set(0, 0, 15)
			r.families = append(r.families, &family{heldOut: heldOut, straight: i == 0})
		}
		r.blend()
		if alone := len(r.families) == 1 && r.families[0].straight; alone != lineIsBest {
			t.Errorf("with errors of %v, the line is alone: %v", errors, alone)
		}
	}
}

// In a Latin square every level has the same mean, so trees have nothing to ask on the whole table.
func TestRecipeFitsALatinSquare(t *testing.T) {
	const rows = 360
	task := recipeTask{x: rowset.NewMatrix(rows, rowset.Layout{Levels: []int{3, 3}})}
	task.y = rowset.NewMatrix(rows, rowset.Layout{Soft: []bool{false}})
	for i := range rows {
		task.x.SetRow(i, []float64{float64(i % 3), float64(i / 3 % 3)})
		task.y.SetRow(i, []float64{float64((i+i/3)%3 - 1)})
	}
	trial := newRecipeRun(&task).newTreeTrial()
	NoError(t, trial.crossValidate(t.Context(), time.Time{}, 0))
	Must(trial.finish(t.Context(), 1))
	if got := ensembleError(t, mustFitRecipe(t, task).ensemble, task); got > 0.1 {
		t.Errorf("error %v; a constant has 0.8", got)
	}
}

func TestTargetsOverTwelveDecadesKeepTheirSmallValues(t *testing.T) {
	x, y := make([]float64, 600), normalMatrix(1, 600, 1).RawRowView(0)
	for i := range x {
		x[i] = float64(i*77%600) / 100
		y[i] = math.Pow(100, x[i]) * (1 + 0.02*y[i])
	}
	table := Must(NewTable(FloatColumn("x", x), FloatColumn("y", y)))
	reg := Must(FitRegressor(t.Context(), table, []string{"y"}, FitOptions{}))
	query := []float64{0.5, 1.5, 3.5, 5.5}
	predicted := NumbersOf(Must(reg.Predict(Must(NewTable(FloatColumn("x", query))))))
	for i, p := range predicted {
		if ratio := p / math.Pow(100, query[i]); math.Abs(ratio-1) > 0.15 {
			t.Errorf("at %v: %v times the truth, by %v", query[i], ratio, reg)
		}
	}
}

// A fit on logs with the true terms is the best that there is, and is the measure here.
func TestSkewedTargetsGetALink(t *testing.T) {
	prices := func(rows int, seed uint64) (table *Table, means []float64) {
		draws := normalMatrix(4, rows, seed)
		y := draws.RawRowView(3)
		for i, noise := range y {
			means = append(means, 1000*math.Exp(draws.At(0, i)+0.5*draws.At(1, i)-0.3*draws.At(2, i)))
			y[i] = means[i] * math.Exp(0.4*noise-0.4*0.4/2)
		}
		return Must(NewTable(FloatColumn("a", draws.RawRowView(0)), FloatColumn("b", draws.RawRowView(1)),
			FloatColumn("c", draws.RawRowView(2)), FloatColumn("price", y))), means
	}
	test, means := prices(2000, 9)
	actual := Must(test.Floats("price"))
	for rows, most := range map[int]float64{150: 1.15, 1500: 1.04} {
		train, _ := prices(rows, 1)
		reg := Must(FitRegressor(t.Context(), train, []string{"price"}, FitOptions{}))
		predicted := NumbersOf(Must(reg.Predict(test)))
		var ours, best, bias float64
		for i, p := range predicted {
			ours += math.Abs(math.Log(p / actual[i]))
			best += math.Abs(math.Log(means[i] / actual[i]))
			bias += (p/means[i] - 1) / float64(len(means))
		}
		if !(ours < most*best) || rows > 1000 && math.Abs(bias) > 0.04 { // a median would be 8% low
			t.Errorf("%d rows: %.3f times the true means' relative error, and a bias of %.3f, by %v", rows, ours/best, bias, reg)
		}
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

// wavyTable has 20 normal inputs, 8 of which make a target y, with noise of deviation 0.1.
func wavyTable(rows int, seed uint64) *Table {
	const inputs = 20
	draws := normalMatrix(inputs+1, rows, seed)
	y := draws.RawRowView(inputs)
	for i, noise := range y {
		x := func(j int) float64 { return draws.At(j, i) }
		y[i] = math.Sin(2*x(0)) + x(1)*x(2) + math.Abs(x(3)) + math.Tanh(x(4)+x(5)*x(6)) +
			math.Copysign(0.5, x(7)) + 0.1*noise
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

// BenchmarkCancelledFit reports the longest that a fit of 300,000 rows goes on once it is cancelled.
func BenchmarkCancelledFit(b *testing.B) {
	table := wavyTable(300_000, 1)
	var longest time.Duration
	for b.Loop() {
		for wait := 50 * time.Millisecond; wait < 10*time.Second; wait *= 2 {
			ctx, cancel := context.WithTimeout(b.Context(), wait)
			start := time.Now()
			_, err := FitRegressor(ctx, table, []string{"y"}, FitOptions{})
			cancel()
			if err != nil {
				longest = max(longest, time.Since(start)-wait)
			}
		}
	}
	b.ReportMetric(longest.Seconds(), "s-late")
}
