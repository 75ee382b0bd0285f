package backprop

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/backprop/backprop/internal/explain"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
	. "github.com/backprop/backprop/internal/testutil"
)

func networkWith(params []float64, inputs int, layers ...Layer) *Network {
	net := Must(New(inputs, layers...))
	return Must(net, net.SetParams(params))
}

func checkRanking(t *testing.T, imp Importance, want ...string) {
	t.Helper()
	var got []string
	for _, in := range imp.Inputs {
		got = append(got, in.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("want the order %q, got\n%v", want, imp)
	}
}

func TestImportanceRanksABC(t *testing.T) {
	x, y := noisyRows(1, 400, 3, 0.2, threeAPlusB)
	before := mat.DenseCopyOf(x)
	e := tanhExperiment(x, y, 2)
	e.Names, e.ScaleTogether = []string{"a", "b", "c"}, [][]int{{0, 1}}
	e.Training.Validation.X, e.Training.Validation.Y = noisyRows(2, 400, 3, 0.2, threeAPlusB)
	shuffled := Must(Must(e.Fit(t.Context())).Networks[0].Importance(x, y, 1, e.Names...))
	dropped := Must(e.DropInputs(t.Context()))
	checkRanking(t, shuffled, "a", "b", "c")
	checkRanking(t, dropped, "a", "b", "c")
	noise := Must(networkWith([]float64{3, 1, 0, 0}, 3, Dense{Units: 1}).Loss(x, y, nil))
	// Dropping an input leaves its variance unexplained, and shuffling it twice that.
	for j, slope := range []float64{3, 1, 0} {
		lost := slope * slope * stat.Variance(mat.Col(nil, j, x), nil)
		checkWithin(t, "the error when dropped", dropped.Inputs[j].Error, math.Sqrt(noise+lost), 0.1)
		checkWithin(t, "the error when shuffled", shuffled.Inputs[j].Error, math.Sqrt(noise+2*lost), 0.1)
	}
	if !mat.Equal(x, before) {
		t.Error("x was changed")
	}

	alone := linearExperiment(x.ColView(0), y)
	checkWithin(t, "the error with no input", Must(alone.DropInputs(t.Context())).Inputs[0].Error,
		stat.StdDev(y.RawMatrix().Data, nil), 0.02)
}

func TestImportanceOfAnExactModel(t *testing.T) {
	x, _ := noisyRows(3, 20, 2, 0, threeAPlusB)
	imp := Must(networkWith([]float64{0, 1, 0}, 2, Dense{Units: 1}).Importance(x, x.ColView(1), 0))
	if in := imp.Inputs; in[0].Name != "1" || !math.IsInf(in[0].Ratio, 1) || in[1].Ratio != 1 {
		t.Errorf("got\n%v", imp)
	}
}

// opaque hides a layer's type, so that it is taken to mix all its inputs.
type opaque struct{ Layer }

func TestImportanceIsTheSameWithoutItsShortcut(t *testing.T) {
	x, y := noisyRows(3, 300, 3, 0.1, threeAPlusB)
	rescale := Rescale{Center: []float64{1, 2, 3}, Scale: []float64{4, 5, 6}}
	rules := trees{Units: 2, Depth: 2, KeepInputs: true,
		Inputs: []int{0, 0, 1, 0}, Thresholds: []float64{-0.5, 0, -0.4, -0.2}}
	for _, layers := range [][]Layer{
		{rescale, BatchNorm{}, Dropout{Rate: 0.1}, Dense{Units: 4, Activation: SiLU{}}, Dense{Units: 1}},
		{BatchNorm{Activation: Softmax{}}, Dense{Units: 1}},
		{rescale, rules, Dense{Units: 2, Activation: Tanh{}}, Dense{Units: 1}},
		{Embedding{KeepInputs: true, Lookups: []Lookup{{Input: 2, Width: 2, Knots: []float64{-1, 0, 1}},
			{Input: 0, Width: 3, Levels: 2}}}, Dense{Units: 1}},
		{Dense{Units: 1, NoBias: true, Activation: ReLU{}}},
	} {
		net := Must(New(3, layers...))
		NoError(t, net.SetParams(NumbersOf(NormalMatrix(1, len(net.params), 1))))
		layers[0] = opaque{layers[0]}
		got := Must(net.Importance(x, y, 1))
		want := Must(networkWith(net.Params(), 3, layers...).Importance(x, y, 1))
		for j, input := range want.Inputs {
			checkWithin(t, "the error of "+input.Name, got.Inputs[j].Error, input.Error, 1e-12)
		}
	}
}

func BenchmarkImportance(b *testing.B) {
	for _, inputs := range []int{50, 200, 800} {
		x, y := noisyRows(1, 100, inputs, 0.1, threeAPlusB)
		net := Must(New(inputs, Dense{Units: 64, Activation: ReLU{}}, Dense{Units: 1}))
		b.Run(fmt.Sprint("network/", inputs), func(b *testing.B) {
			for b.Loop() {
				Must(net.Importance(x, y, 0))
			}
		})
		b.Run(fmt.Sprint("table/", inputs), func(b *testing.B) {
			table := tableOf(x, numberedNames(inputs), FloatColumn("y", NumbersOf(y)))
			reg := Must(FitRegressor(b.Context(), table, []string{"y"}, FitOptions{}))
			for b.Loop() {
				Must(reg.Importance(table, 0))
			}
		})
	}
}

func TestResponseOfAPlane(t *testing.T) {
	x, _ := noisyRows(4, 20, 2, 0, threeAPlusB)
	a, b := mat.Col(nil, 0, x), mat.Col(nil, 1, x)
	r := Must(networkWith([]float64{3, 1, 5}, 2, Dense{Units: 1}).Response(x, 0))
	if len(r.Values) != 41 || r.Values[0] != floats.Min(a) || r.Values[40] != floats.Max(a) {
		t.Errorf("the values are %v", r.Values)
	}
	for i, v := range r.Values {
		checkWithin(t, "the response", r.Mean.At(i, 0), 3*v+stat.Mean(b, nil)+5, 1e-10)
	}
}

// linearFit is least squares, whatever the recipe's defaults are.
func linearFit() FitOptions {
	return FitOptions{Ignore: []string{"grade"}, Scaler: ZScoreScaler{}, Networks: 1,
		Layers: []Layer{Dense{Units: 1}}, Training: &Training{Optimizer: LevenbergMarquardt{}}}
}

// In a sum, an input's contribution is its term less that term's mean.
func TestExplainASum(t *testing.T) {
	table := plantTable(200)
	reg := Must(FitRegressor(t.Context(), table, []string{"y"}, linearFit()))
	reg = Must(LoadRegressor(bytes.NewReader(SavedBytes(t, reg))))
	e := Must(reg.Explain(t.Context(), table.Rows([]int{3, 5})))
	a, b := Must(table.Floats("a")), Must(table.Floats("b"))
	for i, row := range []int{3, 5} {
		want := []float64{3 * (a[row] - stats.Sum(a)/200), b[row] - stats.Sum(b)/200, 0, float64(2*(row%3) - 2)}
		WantNear(t, "the contributions", e.Contributions[0].RawRowView(i), want, 0.1)
	}
	WantNear(t, "the base", e.Base, []float64{stats.Sum(Must(table.Floats("y"))[1:]) / 199}, 0.06)
	if text := e.String(); !strings.Contains(text, "\nsite ") || !strings.Contains(text, "\nprediction ") {
		t.Errorf("got\n%s", text)
	}
	mixed := Explanation{Inputs: []string{"a", "b", "c"},
		Contributions: []*mat.Dense{nil, mat.NewDense(2, 3, []float64{0, 0, 0, 1, -3, 2})}}
	if got := fmt.Sprint(Must(mixed.Reasons(1, 1))); got != "[{b -3} {c 2} {a 1}]" {
		t.Errorf("the reasons are %s", got)
	}
	WantErrors(t, map[string]error{
		"no output 2": ErrorOf(mixed.Reasons(0, 2)),
		"for row 0":   ErrorOf(mixed.Reasons(0, 0)),
		"for row 2":   ErrorOf(mixed.Reasons(2, 1)),
	})
	reg.model.Reference[3] = 3 // a fourth site
	WantError(t, reg.Save(io.Discard), "summary of the training rows")
}

func TestExplainGivesTheShapleyValuesOfSixInputs(t *testing.T) {
	x, y := noisyRows(1, 80, 4, 0.1, threeUnits)
	x.Set(0, 3, math.NaN())
	more := visits().Rows(rowset.All(80))
	table := tableOf(x, []string{"a", "b", "c", "d"}, StringColumn("site", Must(plantTable(80).Strings("site"))),
		TimeColumn("day", Must(more.Times("day"))), StringColumn("class", Must(FromOneHot(y, []string{"lo", "hi"}))))
	clf := Must(FitClassifier(t.Context(), table, "class", FitOptions{
		Layers: []Layer{Dense{Units: 5, Activation: Tanh{}}}, Training: &Training{Epochs: 20}, Networks: 1}))
	reference := table.Rows([]int{10, 41, 72})
	e := Must(clf.Explain(t.Context(), table.Rows([]int{0}), reference))

	// value is the mean probability with the inputs in a set taken from row 0.
	value := func(set int) float64 {
		mixed := reference
		for j, name := range clf.Inputs() {
			if set>>j&1 == 1 {
				mixed = Must(mixed.With(StringColumn(name, Must(table.Rows([]int{0, 0, 0}).Strings(name)))))
			}
		}
		return explain.Mean(Must(clf.Probabilities(mixed)))[1]
	}
	values, want := make([]float64, 64), make([]float64, 6)
	for set := range values {
		values[set] = value(set)
	}
	for _, order := range combin.Permutations(6, 6) {
		set := 0
		for _, j := range order {
			want[j] += (values[set|1<<j] - values[set]) / 720
			set |= 1 << j
		}
	}
	WantNear(t, "the contributions", e.Contributions[1].RawRowView(0), want, 1e-13)
	WantNear(t, "the base", e.Base[1:], values[:1], 1e-13)
}

func TestOptimizeFindsTheMinimumOfBranin(t *testing.T) {
	branin := func(a, b float64) float64 {
		valley := b - 5.1/(4*math.Pi*math.Pi)*a*a + 5/math.Pi*a - 6
		return valley*valley + 10*(1-1/(8*math.Pi))*math.Cos(a) + 10
	}
	const least = 0.397887
	x, y := noisyRows(1, 40, 2, 0, threeUnits)
	for i := range 40 {
		row := x.RawRowView(i)
		row[0], row[1] = 2.5+3.75*row[0], 7.5+3.75*row[1]
		y.Set(i, 0, branin(row[0], row[1]))
	}
	table := tableOf(x, []string{"a", "b"}, FloatColumn("y", NumbersOf(y)))
	reg := Must(FitRegressor(t.Context(), table, []string{"y"}, FitOptions{}))
	best := Must(reg.Optimize(t.Context(), Aim{Value: math.Inf(-1)}))
	if truth := branin(Must(best.Inputs.Floats("a"))[0], Must(best.Inputs.Floats("b"))[0]); truth > least+1 {
		t.Errorf("the true value is %v at\n%v", truth, best)
	}
}

func TestOptimize(t *testing.T) {
	table := plantTable(200) // y = 3a + b + 0, 2 or 4, with a and b from −2 to 2
	reg := Must(FitRegressor(t.Context(), table, []string{"y"}, linearFit()))
	for name, c := range map[string]struct {
		aim        Aim
		a, b, y    float64
		site, text string
	}{
		"greatest": {aim: Aim{Value: math.Inf(1)}, a: 2, b: 2, site: "z", y: 12},
		"a range": {aim: Aim{Value: math.Inf(-1), Ranges: map[string][2]float64{"A": {-5, 0}}},
			a: -5, b: -2, site: "x", y: -17},
		"in steps": {aim: Aim{Value: math.Inf(1), Steps: map[string]float64{"a": 3}}, a: 1, b: 2, site: "z", y: 9},
		"a hit": {aim: Aim{Output: "y", Value: 6, Fixed: map[string]any{"b": 1, "site": "y"}},
			a: 1, b: 1, site: "y", y: 6, text: "y 6 ("},
		"too far": {aim: Aim{Value: 11, Fixed: map[string]any{"site": "x"}},
			a: 2, b: 2, site: "x", y: 8, text: "out of reach"},
	} {
		best := Must(reg.Optimize(t.Context(), c.aim))
		got := []float64{Must(best.Inputs.Floats("a"))[0], Must(best.Inputs.Floats("b"))[0], best.Value}
		WantNear(t, name, got, []float64{c.a, c.b, c.y}, 0.2)
		lo, hi, _ := reg.Intervals(best.Inputs, 0.9)
		if Must(best.Inputs.Strings("site"))[0] != c.site || best.Reached == (name == "too far") ||
			!strings.HasPrefix(best.String(), c.text) || best.Lower != lo.At(0, 0) || best.Upper != hi.At(0, 0) {
			t.Errorf("%s: got %v", name, best)
		}
	}

	clf := Must(gradeExperiment(table).Fit(t.Context())).Classifiers[0]
	best := Must(clf.Optimize(t.Context(), Aim{Output: "high", Value: 0.3}))
	WantNear(t, "the probability", Must(clf.Probabilities(best.Inputs)).RawRowView(0), []float64{0.3, 0.7}, 1e-4)

	ctx, span := t.Context(), map[string][2]float64{"site": {0, 1}}
	WantErrors(t, map[string]error{
		`name one of "high", "low"`: ErrorOf(clf.Optimize(ctx, Aim{})),
		"Level cannot apply":        ErrorOf(clf.Optimize(ctx, Aim{Output: "low", Level: 0.9})),
		"Value is NaN":              ErrorOf(reg.Optimize(ctx, Aim{Value: math.NaN()})),
		"the level is 2":            ErrorOf(reg.Optimize(ctx, Aim{Level: 2})),
		`"d" is not an input`:       ErrorOf(reg.Optimize(ctx, Aim{Fixed: map[string]any{"d": 1}})),
		"wet":                       ErrorOf(reg.Optimize(ctx, Aim{Fixed: map[string]any{"a": "wet"}})),
		"steps of -1":               ErrorOf(reg.Optimize(ctx, Aim{Steps: map[string]float64{"a": -1}})),
		`"site" is Fixed or is no`:  ErrorOf(reg.Optimize(ctx, Aim{Ranges: span})),
		"several tables":            ErrorOf(reg.Explain(ctx, table, table, table)),
		"in the reference rows":     ErrorOf(reg.Explain(ctx, table, nil)),
	})
}

func TestOptimizeStaysInTheMiddleOfTwoLevels(t *testing.T) {
	design := mat.NewDense(8, 4, nil) // y = 3a + b, and c plays no part
	for i := range 8 {
		a, b, c := float64(i&1*2-1), float64(i&2-1), float64(i&4/2-1)
		design.SetRow(i, []float64{a, b, c, 3*a + b})
	}
	options := linearFit()
	options.Ignore = nil
	table := Must(TableFromMatrix(design, []string{"a", "b", "c", "y"}))
	best := Must(Must(FitRegressor(t.Context(), table, []string{"y"}, options)).Optimize(t.Context(), Aim{Value: 1}))
	for name, want := range map[string]float64{"a": 0.3, "b": 0.1, "c": 0} { // the nearest point of the plane
		WantNear(t, name, Must(best.Inputs.Floats(name)), []float64{want}, 0.05)
	}

	flagged := Must(table.With(FloatColumn("b", []float64{0, 0, 1, 1, 0, 0, 1, 1})))
	reg := Must(FitRegressor(t.Context(), flagged, []string{"y"}, options))
	flag := func(ranges map[string][2]float64) float64 {
		return Must(Must(reg.Optimize(t.Context(), Aim{Value: 1, Ranges: ranges})).Inputs.Floats("b"))[0]
	}
	if b, free := flag(nil), flag(map[string][2]float64{"b": {0, 1}}); b != 1 || free <= 0.5 || free >= 0.9 {
		t.Errorf("a flag is set to %v, and with a range to %v", b, free)
	}
}

func TestWithCostsFlagsARareClass(t *testing.T) {
	x, noise := NormalMatrix(8000, 1, 1), rand.New(rand.NewPCG(1, 2))
	loans := slices.Repeat([]string{"good"}, 8000)
	for i := range loans {
		if noise.Float64() < 1/(1+math.Exp(3.3-x.At(i, 0))) {
			loans[i] = "bad"
		}
	}
	table, options := tableOf(x, []string{"debt"}, StringColumn("loan", loans)), linearFit()
	options.Ignore, options.Training = nil, &Training{Optimizer: LBFGS{}, Epochs: 30}
	plain := Must(FitClassifier(t.Context(), table, "loan", options))
	clf := Must(LoadClassifier(bytes.NewReader(SavedBytes(t, Must(plain.WithCosts(map[string]float64{"bad": 19}))))))

	// The chance of a bad loan passes 1/(1 + 19) where the debt is 3.3 − ln 19.
	edge := 3.3 - math.Log(19)
	near := Must(NewTable(FloatColumn("debt", []float64{edge - 0.2, edge + 0.2})))
	label, _, err := Must(NewScorer[map[string]any](clf)).Label(map[string]any{"debt": edge + 0.2})
	got := slices.Concat(Must(clf.Predict(near)), Must(plain.Predict(near)), []string{label})
	if !slices.Equal(got, []string{"good", "bad", "good", "good", "bad"}) || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	WantNear(t, "the thresholds", []float64{Must(clf.Threshold("bad")), Must(plain.Threshold("bad"))}, []float64{0.05, 0.5}, 1e-12)
	if !slices.Equal(Must(clf.formula()).ClassWeights, clf.model.ClassWeights) {
		t.Error("the exports lack the threshold")
	}
	if lead := "fitting:\n  \"bad\", 5"; !strings.Contains(plain.String(), lead) ||
		!strings.Contains(clf.String(), `"bad" where its probability is above 0.05`) {
		t.Errorf("got\n%v\n%v", plain, clf)
	}
	WantErrors(t, map[string]error{
		`a cost for "ugly"`:      ErrorOf(plain.WithCosts(map[string]float64{"ugly": 2})),
		"above 0":                ErrorOf(plain.WithCosts(map[string]float64{"bad": 0})),
		`no threshold for "Bad"`: ErrorOf(plain.Threshold("Bad")),
	})
}

func TestWithCostsOfThreeClasses(t *testing.T) {
	table, options := plantTable(60), linearFit()
	options.Ignore, options.Training = []string{"y", "grade"}, &Training{Epochs: 5} // nothing tells the site
	clf := Must(Must(FitClassifier(t.Context(), table, "site", options)).WithCosts(map[string]float64{"y": 1e6}))
	if got := slices.Compact(Must(clf.Predict(table))); !slices.Equal(got, []string{"y"}) {
		t.Errorf("got %q from\n%v", got, clf)
	}
}

func TestDiagnosisNamesEachProblem(t *testing.T) {
	x, y := noisyRows(5, 300, 2, 0.1, threeAPlusB)
	split := Must(Splitter{}.Split(300, 0.2, 0.2))
	right := networkWith([]float64{3, 1, 0}, 2, Dense{Units: 1})
	shifted := func(rows ...int) *mat.Dense {
		other := mat.DenseCopyOf(y)
		for _, row := range rows {
			other.Set(row, 0, y.At(row, 0)+1)
		}
		return other
	}
	// Each has the right answer in one unit, and a second that is idle.
	dead := networkWith([]float64{3, 1, 1, 1, 50, -50, 1, 1, -50}, 2,
		Dense{Units: 2, Activation: ReLU{}}, Dense{Units: 1})
	flat := networkWith([]float64{3e-3, 900, 1e-3, 0, 0, 0, 1e3, 0, 0}, 2,
		Dense{Units: 2, Activation: Tanh{}}, Dense{Units: 1})
	for _, c := range []struct {
		net   *Network
		y     *mat.Dense
		split Split
		want  []string
	}{
		{right, y, split, nil},
		{right, y, Split{}, []string{"No rows were held out"}},
		{right, shifted(slices.Concat(split.Validation, split.Test)...), split, []string{"overfits"}},
		{right, shifted(split.Test...), split, []string{"overfits", "times the validation error"}},
		{networkWith([]float64{0, 0, 0}, 2, Dense{Units: 1}), y, split, []string{"no better than guessing"}},
		{dead, y, split, []string{"Dead, with the same output for every row: 1 hidden unit."}},
		{flat, y, split, []string{"Saturated on nearly every row, and so hardly learning: 1 hidden unit."}},
		{flat, y, Split{Train: []int{0, 1, 2}}, []string{"No rows",
			"0.33 training rows for each weight", "layer of 2 units", "With 2 inputs", "Saturated"}},
	} {
		d := Must(c.net.Diagnose(x, c.y, c.split))
		if !slices.EqualFunc(d.Problems, c.want, strings.Contains) {
			t.Errorf("want %q, got\n%v", c.want, d)
		}
	}
	d, testX := Must(right.Diagnose(x, y, split)), Must(TakeRows(x, split.Test))
	checkWithin(t, "Test", d.Test, math.Sqrt(Must(right.Loss(testX, Must(TakeRows(y, split.Test)), nil))), 1e-12)
	if text := d.String(); !strings.Contains(text, "test 0.") || !strings.HasSuffix(text, "No problems found.") {
		t.Errorf("got\n%s", text)
	}
}

func TestInspectionRefusals(t *testing.T) {
	x, y := noisyRows(6, 5, 2, 0.1, threeAPlusB)
	net, none := Must(New(2, Dense{Units: 1})), (*Network)(nil)
	for want, err := range map[string]error{
		"Network is nil":   ErrorOf(none.Importance(x, y, 0)),
		"nil or empty":     ErrorOf(none.Response(x, 0)),
		"y is nil":         ErrorOf(net.Diagnose(x, nil, Split{})),
		"1 names":          ErrorOf(net.Importance(x, y, 0, "a")),
		"at least 2":       ErrorOf(net.Importance(x.Slice(0, 1, 0, 2), y.Slice(0, 1, 0, 1), 0)),
		"too large":        ErrorOf(networkWith([]float64{0, 0, 1e300}, 2, Dense{Units: 1}).Importance(x, y, 0)),
		"no input 2":       ErrorOf(net.Response(x, 2)),
		"to NaN":           ErrorOf(net.Response(x, 0, math.NaN())),
		"does not vary":    ErrorOf(net.Response(x.Slice(0, 1, 0, 2), 0)),
		"row 1 twice":      ErrorOf(net.Diagnose(x, y, Split{Train: []int{0, 1}, Test: []int{1}})),
		"one of the 5":     ErrorOf(net.Diagnose(x, y, Split{Train: []int{5}})),
		"no training rows": ErrorOf(net.Diagnose(x, y, Split{Test: []int{1}})),
	} {
		WantError(t, err, want)
	}
}

func TestDiagnosisSparesSeveralNetworksThatDoWell(t *testing.T) {
	x := floats.Span(make([]float64, 100), -1, 1)
	table := Must(NewTable(FloatColumn("x", x), FloatColumn("y", x)))
	split := Must(Splitter{}.Split(table.Len(), 0, 0.3))
	for networks, scolded := range map[int]bool{1: true, 3: false} {
		reg := Must(FitRegressor(t.Context(), table.Rows(split.Train), []string{"y"}, FitOptions{
			Networks: networks, Layers: []Layer{Dense{Units: 20, Activation: Tanh{}}},
			Training: &Training{Optimizer: LevenbergMarquardt{Bayesian: true}, Epochs: 60},
		}))
		d := Must(reg.Diagnose(table, split))
		if d.Networks != networks || strings.Contains(d.String(), "rows for each weight") != scolded {
			t.Errorf("%d networks:\n%v", networks, d)
		}
	}
}
