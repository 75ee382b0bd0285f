package backprop_test

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// An oddRow holds whatever a table might.
type oddRow struct {
	A, B, Y, Z, W float64
	N             int64
	S, Class      string
	Flag          bool
}

// oddNumbers draws a way of making a column's numbers: of any size, constant, with gaps or with a wild one.
func oddNumbers(t *rapid.T, r *rand.Rand) func() float64 {
	size := rapid.SampledFrom([]float64{1, 1, 1, 1e300, 1e-300, 1e6}).Draw(t, "size")
	spread := rapid.SampledFrom([]float64{1, 1, 1, 0, 1e-12}).Draw(t, "spread")
	odd := rapid.SampledFrom([]float64{math.NaN(), math.NaN(), 0, 1e300, -math.MaxFloat64, 5e-324}).Draw(t, "odd")
	share := rapid.SampledFrom([]float64{0, 0, 0.1, 0.7}).Draw(t, "share")
	return func() float64 {
		if r.Float64() < share {
			return odd
		}
		return size * (1 + spread*r.NormFloat64())
	}
}

func oddRows(t *rapid.T) []oddRow {
	r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	rows := make([]oddRow, rapid.SampledFrom([]int{12, 30, 70, 5, 3, 2, 1}).Draw(t, "rows"))
	a, b, y, z := oddNumbers(t, r), oddNumbers(t, r), oddNumbers(t, r), oddNumbers(t, r)
	words := []string{"a", "b", "", "A", "e\u0301", "é", "1", "1.0", "None", "=1", "true"}
	kinds, classes := rapid.IntRange(1, len(words)).Draw(t, "kinds"), rapid.IntRange(1, 6).Draw(t, "classes")
	first := rapid.SampledFrom([]int64{0, 1 << 53, math.MinInt64}).Draw(t, "first")
	for i := range rows {
		rows[i] = oddRow{a(), b(), y(), z(), []float64{1, 2, 0, 1e300}[r.IntN(4)], first + r.Int64N(4),
			words[r.IntN(kinds)], words[r.IntN(classes)], r.IntN(2) == 0}
	}
	return rows
}

func oddOptions(t *rapid.T) FitOptions {
	sometimes := func(name string) bool { return rapid.IntRange(0, 3).Draw(t, name) == 3 }
	o := FitOptions{Inputs: []string{"A", "B", "N", "S", "Flag"}, Networks: 1,
		Layers: []Layer{Dense{Units: 2, Activation: Tanh{}}}, Training: &Training{Epochs: 2}}
	if sometimes("weights") {
		o.Weights = "W"
	}
	if sometimes("categories") {
		o.Categories = []string{"N", "B"}
	} else if sometimes("together") {
		o.ScaleTogether = [][]string{{"A", "B"}}
	}
	if sometimes("scaler") {
		o.Scaler = rapid.SampledFrom([]Scaler{ZScoreScaler{}, MinMaxScaler{}, RobustScaler{}}).Draw(t, "which")
	}
	if sometimes("components") {
		o.Components = rapid.IntRange(1, 3).Draw(t, "how many")
	}
	if sometimes("validation") {
		o.Validation = tableOfRows(oddRows(t)...)
	}
	return o
}

// An oddModel is a Regressor or a Classifier, with each way of asking it.
type oddModel struct {
	predict, reloaded func(*Table) (*mat.Dense, error)
	scorer            *Scorer[oddRow]
}

func fitOddModel(t *rapid.T, table *Table, o FitOptions) (m oddModel, err error) {
	var file bytes.Buffer
	if rapid.Bool().Draw(t, "classify") {
		clf, err := FitClassifier(t.Context(), table, "Class", o)
		if err != nil {
			return m, err
		}
		if err := clf.Save(&file); err != nil {
			t.Fatal(err)
		}
		checkCosts(t, clf, table)
		checkInsides(t, clf, table, clf.Probabilities, clf.Classes())
		return oddModel{clf.Probabilities, Must(LoadClassifier(&file)).Probabilities, Must(NewScorer[oddRow](clf))}, nil
	}
	o.PerTarget = rapid.Bool().Draw(t, "per target")
	reg, err := FitRegressor(t.Context(), table, []string{"Y", "Z"}[:rapid.IntRange(1, 2).Draw(t, "targets")], o)
	if err != nil {
		return m, err
	}
	if err := reg.Save(&file); err != nil || strings.Contains(reg.String(), "NaN") {
		t.Fatal(err, reg)
	}
	if lo, hi, err := reg.Intervals(table, 0.5); err == nil && !slices.EqualFunc(NumbersOf(lo), NumbersOf(hi), func(l, h float64) bool { return l <= h }) {
		t.Fatalf("intervals from %v to %v", lo, hi)
	}
	checkQuantiles(t, reg, table)
	checkInsides(t, reg, table, reg.Predict, reg.Targets())
	return oddModel{reg.Predict, Must(LoadRegressor(&file)).Predict, Must(NewScorer[oddRow](reg))}, nil
}

// isRefusal reports whether there is an error, which must be one of ours.
func isRefusal(t *rapid.T, err error) bool {
	t.Helper()
	if err != nil && !strings.HasPrefix(err.Error(), "backprop: ") {
		t.Fatal(err)
	}
	return err != nil
}

func checkQuantiles(t *rapid.T, reg *Regressor, table *Table) {
	low, lowErr := reg.Quantile(table, 0.3)
	high, highErr := reg.Quantile(table, 0.7)
	inOrder := func(l, h float64) bool { return l <= h }
	if !isRefusal(t, cmp.Or(lowErr, highErr)) && !slices.EqualFunc(NumbersOf(low), NumbersOf(high), inOrder) {
		t.Fatalf("quantiles from %v to %v", low, high)
	}
}

// checkCosts checks that a class that is dearer to miss loses none of its rows to others.
func checkCosts(t *rapid.T, clf *Classifier, table *Table) {
	class := clf.Classes()[0]
	cheap, err := Must(clf.WithCosts(map[string]float64{class: 0.1})).Predict(table)
	if isRefusal(t, err) {
		return
	}
	for i, label := range Must(Must(clf.WithCosts(map[string]float64{class: 1e300})).Predict(table)) {
		if cheap[i] == class && label != class {
			t.Fatalf("row %d went from %q to %q", i, class, label)
		}
	}
}

// An openModel is a Regressor or a Classifier, with the ways of looking into it.
type openModel interface {
	Model
	Networks() ([]ModelNetwork, error)
	Encode(*Table) (*mat.Dense, error)
	Explain(context.Context, *Table, ...*Table) (Explanation, error)
	Optimize(context.Context, Aim) (Optimum, error)
}

// checkInsides checks that its networks, explanations and optima all agree with its predictions.
func checkInsides(t *rapid.T, m openModel, table *Table, predict func(*Table) (*mat.Dense, error), outputs []string) {
	isRefusal(t, m.WriteC(io.Discard, "m"))
	isRefusal(t, m.WriteCFloat32(io.Discard, "m"))
	all, err := predict(table)
	if isRefusal(t, err) {
		return
	}
	wantNear := func(what string, got, want float64, output int) {
		size := max(floats.Norm(mat.Col(nil, output, all), math.Inf(1)), math.Abs(want))
		if !(math.Abs(got-want) <= 1e-9*size+1e-20) {
			t.Fatalf("%s gives %v for a prediction of %v", what, got, want)
		}
	}
	row := table.Rows([]int{0})
	if networks, err := m.Networks(); !isRefusal(t, err) {
		sums, _ := blendOf(networks, Must(m.Encode(row)), outputs)
		for j, sum := range sums {
			if all.At(0, j) != 0 || sum > 0 { // a fit may bound a target at 0
				wantNear("the blend", sum, all.At(0, j), j)
			}
		}
	}
	if e, err := m.Explain(t.Context(), row); !isRefusal(t, err) {
		for j, base := range e.Base {
			wantNear("the explanation", base+mat.Sum(e.Contributions[j]), all.At(0, j), j)
		}
	}
	if best, err := m.Optimize(t.Context(), Aim{Output: outputs[0], Value: math.Inf(1)}); !isRefusal(t, err) {
		wantNear("the optimum", best.Value, Must(predict(best.Inputs)).At(0, 0), 0)
	}
}

func TestAnyTableGivesAnErrorOrAModelThatAgreesWithItself(t *testing.T) {
	goroutines, tried, fitted := runtime.NumGoroutine(), 0, 0
	rapid.Check(t, func(t *rapid.T) {
		tried++
		train := oddRows(t)
		m, err := fitOddModel(t, tableOfRows(train...), oddOptions(t))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "backprop: ") {
				t.Fatal(err)
			}
			return
		}
		rows := slices.Concat(train, oddRows(t)[:1])
		table := tableOfRows(rows...)
		all, err := m.predict(table)
		if err != nil {
			return // a row too wild for the model
		}
		fitted++
		names := table.Names()
		slices.Reverse(names)
		var columns []Column
		for _, name := range names {
			if columns = append(columns, StringColumn(strings.ToLower(name), Must(table.Strings(name)))); len(name) == 1 && name < "N" {
				columns[len(columns)-1] = FloatColumn(name, Must(table.Floats(name)))
			}
		}
		if floats.HasNaN(NumbersOf(all)) || !mat.Equal(all, Must(m.reloaded(table))) || !mat.Equal(all, Must(m.predict(Must(NewTable(columns...))))) {
			t.Fatalf("NaN, or other answers after saving or from other columns: %v", all)
		}
		for _, i := range []int{0, len(rows) - 1} {
			scored := make([]float64, len(all.RawRowView(i)))
			if err := m.scorer.Predict(scored, rows[i]); err != nil {
				t.Fatal(err)
			}
			for j, alone := range Must(m.predict(table.Rows([]int{i}))).RawRowView(0) {
				want, size := all.At(i, j), floats.Norm(mat.Col(nil, j, all), math.Inf(1))
				if !(max(math.Abs(alone-want), math.Abs(scored[j]-want)) <= 1e-9*size) {
					t.Fatalf("row %d gives %v in its table, %v alone and %v as a struct", i, want, alone, scored[j])
				}
			}
		}
	})
	if 10*fitted < 3*tried {
		t.Errorf("only %d of %d tables gave a model", fitted, tried)
	}
	for wait := 0; runtime.NumGoroutine() > goroutines; wait++ { // one that is done may not have left yet
		if time.Sleep(time.Millisecond); wait > 2000 {
			t.Fatal("a goroutine was left behind")
		}
	}
}

func TestUnitsAndWeightlessRowsChangeNothing(t *testing.T) {
	options := deliveryFit()
	options.Training.Epochs, options.Networks, options.Weights = 3, 1, "w"
	weighed := func(rows []delivery, weights []float64) *Table {
		return Must(tableOfRows(rows...).With(FloatColumn("w", weights)))
	}
	rapid.Check(t, func(t *rapid.T) {
		rows := deliveries(rapid.IntRange(8, 30).Draw(t, "rows"), 1, rapid.Uint64().Draw(t, "seed"))
		weights := rapid.SliceOfN(rapid.SampledFrom([]float64{1, 2}), len(rows), len(rows)).Draw(t, "weights")
		want := predictionsOf(regressorOf(weighed(rows, weights), options, "Minutes"), tableOfRows(rows...))

		unit := func(name string) float64 { return math.Pow(10, float64(rapid.IntRange(-300, 300).Draw(t, name))) }
		distance, minutes := unit("distance"), unit("minutes")
		for i := range rows {
			rows[i].Distance, rows[i].Minutes = (rows[i].Distance+273)*distance, rows[i].Minutes*minutes
		}
		floats.Scale(unit("weight"), weights)
		at := rapid.IntRange(0, len(rows)).Draw(t, "at")
		train := weighed(slices.Insert(slices.Clone(rows), at, delivery{Distance: 1e300, Zone: "moon"}), slices.Insert(weights, at, 0))
		got := predictionsOf(regressorOf(train, options, "Minutes"), tableOfRows(rows...))
		if floats.Scale(1/minutes, got); !floats.EqualApprox(got, want, 1e-4) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestAColumnFarFromItsGroupsScaleLoadsAgain(t *testing.T) {
	options := quickFit("a", "b")
	options.ScaleTogether = [][]string{{"a", "b"}}
	table := tableOfText("a,b,y\n1,-1e9,1\n2,,2\n3,,3\n4,-2e9,4\n5,,5\n6,,6\n7,,7\n8,,8\n")
	saved := SavedBytes(t, regressorOf(table, options, "y"))
	NoError(t, ErrorOf(LoadRegressor(bytes.NewReader(saved))))
}
