package backprop

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

func networkWith(params []float64, inputs int, layers ...Layer) *Network {
	net := judged(New(inputs, layers...))
	return judged(net, net.SetParams(params))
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
	shuffled := judged(judged(e.Fit(t.Context())).Networks[0].Importance(x, y, 1, e.Names...))
	dropped := judged(e.DropInputs(t.Context()))
	checkRanking(t, shuffled, "a", "b", "c")
	checkRanking(t, dropped, "a", "b", "c")
	noise := judged(networkWith([]float64{3, 1, 0, 0}, 3, Dense{Units: 1}).Loss(x, y, nil))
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
	checkWithin(t, "the error with no input", judged(alone.DropInputs(t.Context())).Inputs[0].Error,
		stat.StdDev(y.RawMatrix().Data, nil), 0.02)
}

func TestImportanceOfAnExactModel(t *testing.T) {
	x, _ := noisyRows(3, 20, 2, 0, threeAPlusB)
	imp := judged(networkWith([]float64{0, 1, 0}, 2, Dense{Units: 1}).Importance(x, x.ColView(1), 0))
	if in := imp.Inputs; in[0].Name != "1" || !math.IsInf(in[0].Ratio, 1) || in[1].Ratio != 1 {
		t.Errorf("got\n%v", imp)
	}
}

func TestResponseOfAPlane(t *testing.T) {
	x, _ := noisyRows(4, 20, 2, 0, threeAPlusB)
	a, b := mat.Col(nil, 0, x), mat.Col(nil, 1, x)
	r := judged(networkWith([]float64{3, 1, 5}, 2, Dense{Units: 1}).Response(x, 0))
	if len(r.Values) != 41 || r.Values[0] != floats.Min(a) || r.Values[40] != floats.Max(a) {
		t.Errorf("the values are %v", r.Values)
	}
	for i, v := range r.Values {
		checkWithin(t, "the response", r.Mean.At(i, 0), 3*v+stat.Mean(b, nil)+5, 1e-10)
	}
}

func TestDiagnosisNamesEachProblem(t *testing.T) {
	x, y := noisyRows(5, 300, 2, 0.1, threeAPlusB)
	split := judged(Splitter{}.Split(300, 0.2, 0.2))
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
		d := judged(c.net.Diagnose(x, c.y, c.split))
		if !slices.EqualFunc(d.Problems, c.want, strings.Contains) {
			t.Errorf("want %q, got\n%v", c.want, d)
		}
	}
	d, testX := judged(right.Diagnose(x, y, split)), judged(TakeRows(x, split.Test))
	checkWithin(t, "Test", d.Test, math.Sqrt(judged(right.Loss(testX, judged(TakeRows(y, split.Test)), nil))), 1e-12)
	if text := d.String(); !strings.Contains(text, "test 0.") || !strings.HasSuffix(text, "No problems found.") {
		t.Errorf("got\n%s", text)
	}
}

func TestInspectionRefusals(t *testing.T) {
	x, y := noisyRows(6, 5, 2, 0.1, threeAPlusB)
	net, none := judged(New(2, Dense{Units: 1})), (*Network)(nil)
	for want, err := range map[string]error{
		"Network is nil":   errorFrom(none.Importance(x, y, 0)),
		"nil or empty":     errorFrom(none.Response(x, 0)),
		"y is nil":         errorFrom(net.Diagnose(x, nil, Split{})),
		"1 names":          errorFrom(net.Importance(x, y, 0, "a")),
		"at least 2":       errorFrom(net.Importance(x.Slice(0, 1, 0, 2), y.Slice(0, 1, 0, 1), 0)),
		"too large":        errorFrom(networkWith([]float64{0, 0, 1e300}, 2, Dense{Units: 1}).Importance(x, y, 0)),
		"no input 2":       errorFrom(net.Response(x, 2)),
		"to NaN":           errorFrom(net.Response(x, 0, math.NaN())),
		"does not vary":    errorFrom(net.Response(x.Slice(0, 1, 0, 2), 0)),
		"row 1 twice":      errorFrom(net.Diagnose(x, y, Split{Train: []int{0, 1}, Test: []int{1}})),
		"one of the 5":     errorFrom(net.Diagnose(x, y, Split{Train: []int{5}})),
		"no training rows": errorFrom(net.Diagnose(x, y, Split{Test: []int{1}})),
	} {
		checkJudgingError(t, err, want)
	}
}

func TestDiagnosisSparesSeveralNetworksThatDoWell(t *testing.T) {
	x := floats.Span(make([]float64, 100), -1, 1)
	table := judged(NewTable(FloatColumn("x", x), FloatColumn("y", x)))
	split := judged(Splitter{}.Split(table.Len(), 0, 0.3))
	for networks, scolded := range map[int]bool{1: true, 3: false} {
		reg := judged(FitRegressor(t.Context(), table.Rows(split.Train), []string{"y"}, FitOptions{
			Networks: networks, Layers: []Layer{Dense{Units: 20, Activation: Tanh{}}},
			Training: &Training{Optimizer: LevenbergMarquardt{Bayesian: true}, Epochs: 60},
		}))
		d := judged(reg.Diagnose(table, split))
		if d.Networks != networks || strings.Contains(d.String(), "rows for each weight") != scolded {
			t.Errorf("%d networks:\n%v", networks, d)
		}
	}
}
