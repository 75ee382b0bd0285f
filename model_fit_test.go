package backprop_test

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

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// A delivery's Minutes are 10 + 2·Distance + 5·Parcels, and 8 more in the city.
type delivery struct {
	Distance float64
	Parcels  int
	Zone     string
	Minutes  float64
	Fuel     float64
	Late     bool
}

func deliveries(n int, noise float64, seed uint64) []delivery {
	r, rows := rand.New(rand.NewPCG(seed, 1)), make([]delivery, n)
	for i := range rows {
		d := delivery{Distance: 20 * r.Float64(), Parcels: r.IntN(5), Zone: []string{"city", "suburb", "farm"}[i%3]}
		if d.Minutes = 10 + 2*d.Distance + 5*float64(d.Parcels) + noise*r.NormFloat64(); d.Zone == "city" {
			d.Minutes += 8
		}
		d.Fuel, d.Late = 1000-d.Distance/100, d.Minutes > 42
		rows[i] = d
	}
	return rows
}

func tableOfRows[T any](rows ...T) *Table { return Must(TableFromStructs(rows)) }

func tableOfText(text string) *Table { return Must(ReadCSV(strings.NewReader(text))) }

// quickFit has small networks that train in milliseconds.
func quickFit(inputs ...string) FitOptions {
	return FitOptions{
		Inputs: inputs, Layers: []Layer{Dense{Units: 4, Activation: Tanh{}}}, Networks: 2,
		Training: &Training{Optimizer: LevenbergMarquardt{}, Epochs: 40},
	}
}

func deliveryFit() FitOptions { return quickFit("Distance", "Parcels", "Zone") }

func regressorOf(table *Table, options FitOptions, targets ...string) *Regressor {
	return Must(FitRegressor(context.Background(), table, targets, options))
}

func predictionsOf(reg *Regressor, table *Table) []float64 {
	return NumbersOf(Must(reg.Predict(table)))
}

func wantRMSE(t *testing.T, reg *Regressor, table *Table, most ...float64) {
	t.Helper()
	predicted := Must(reg.Predict(table))
	for j, name := range reg.Targets() {
		rmse := floats.Distance(mat.Col(nil, j, predicted), Must(table.Floats(name)), 2) / math.Sqrt(float64(table.Len()))
		if !(rmse <= most[j]) {
			t.Errorf("%s has RMSE %g, more than %g, from\n%v", name, rmse, most[j], reg)
		}
	}
}

func wantInSummary(t *testing.T, model fmt.Stringer, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(model.String(), part) {
			t.Errorf("%q is not in\n%v", part, model)
		}
	}
}

func TestFitRegressorAnswersInEachTargetsUnits(t *testing.T) {
	train, test := tableOfRows(deliveries(200, 0, 1)...), tableOfRows(deliveries(600, 0, 2)...)
	for _, perTarget := range []bool{false, true} {
		var progress []float64
		options := deliveryFit()
		options.PerTarget, options.TimeLimit = perTarget, time.Hour
		options.Progress = func(done float64) { progress = append(progress, done) }
		reg := regressorOf(train, options, "fuel", " MINUTES")
		wantRMSE(t, reg, test, 0.004, 1) // the targets' deviations are 0.06 and 14
		if !slices.Equal(reg.Targets(), []string{"Fuel", "Minutes"}) || !slices.Equal(reg.Inputs(), options.Inputs) {
			t.Errorf("targets %q, inputs %q", reg.Targets(), reg.Inputs())
		}
		if !slices.IsSorted(progress) || progress[0] < 0 || progress[len(progress)-1] != 1 {
			t.Errorf("progress %v", progress)
		}
		wantInSummary(t, reg, "200 rows", "Parcels: 0 to 4", `Zone: "city", "farm", "suburb"`, "Minutes: RMSE")
	}
}

func TestPerTargetUsesEachTargetsOwnRows(t *testing.T) {
	halved := func(seed uint64) *Table {
		rows := deliveries(200, 0, seed)
		for i := range rows {
			*[]*float64{&rows[i].Minutes, &rows[i].Fuel}[i%2] = math.NaN()
		}
		return tableOfRows(rows...)
	}
	options, targets := deliveryFit(), []string{"Fuel", "Minutes"}
	shared := ErrorOf(FitRegressor(t.Context(), halved(1), targets, options))
	options.PerTarget = true
	for _, options.Validation = range []*Table{nil, halved(3)} {
		wantRMSE(t, regressorOf(halved(1), options, targets...), tableOfRows(deliveries(600, 0, 2)...), 0.004, 1)
	}
	options.Validation = halved(3).Rows([]int{0, 2})
	WantErrors(t, map[string]error{
		"with PerTarget":                   shared,
		`no row has a value for "Minutes"`: ErrorOf(FitRegressor(t.Context(), halved(1), targets, options)),
		`a value for "Minutes", not 1`:     ErrorOf(FitRegressor(t.Context(), halved(1).Rows([]int{0, 1, 2}), targets, options)),
	})
}

func TestFitClassifier(t *testing.T) {
	test := tableOfRows(deliveries(300, 0, 2)...)
	clf := Must(FitClassifier(t.Context(), tableOfRows(deliveries(300, 0, 1)...), "late", deliveryFit()))
	if !slices.Equal(clf.Classes(), []string{"false", "true"}) || clf.Target() != "Late" || len(clf.Inputs()) != 3 {
		t.Errorf("classes %q of %q from %q", clf.Classes(), clf.Target(), clf.Inputs())
	}
	if s := Must(ScoreLabels(Must(test.Strings("Late")), Must(clf.Predict(test)))); s.Accuracy < 0.93 {
		t.Errorf("accuracy %v", s.Accuracy)
	}
	p := Must(clf.Probabilities(test))
	for i := range test.Len() {
		if row := p.RawRowView(i); math.Abs(floats.Sum(row)-1) > 1e-12 || floats.Min(row) < 0 || floats.Max(row) > 1 {
			t.Fatalf("row %d has probabilities %v", i, row)
		}
	}
	wantInSummary(t, clf, `Classes: "false", "true"`, "accuracy")

	grades := tableOfText("x,grade\n" + strings.Repeat("1,10\n2,9\n3,\n", 4))
	if got := Must(FitClassifier(t.Context(), grades, "grade", quickFit())).Classes(); !slices.Equal(got, []string{"9", "10"}) {
		t.Errorf("numeric classes are %q", got)
	}
}

func TestFitDoesNotDependOnUnitsOrCores(t *testing.T) {
	rows, converted := deliveries(90, 1, 1), deliveries(90, 1, 1)
	for i := range converted {
		converted[i].Distance = (converted[i].Distance*1.609 + 273.15) * 1e200
		converted[i].Minutes *= 1e-200 / 60
	}
	for _, components := range []int{0, 2} {
		options := deliveryFit()
		options.Components = components
		want := predictionsOf(regressorOf(tableOfRows(rows...), options, "Minutes"), tableOfRows(rows...))
		got := predictionsOf(regressorOf(tableOfRows(converted...), options, "Minutes"), tableOfRows(converted...))
		floats.Scale(60e200, got)
		WantNear(t, "in other units", got, want, 1e-9)
	}

	long := tableOfRows(deliveries(10_001, 1, 1)...)
	options := deliveryFit()
	options.Training = &Training{Epochs: 2}
	reg := regressorOf(long, options, "Minutes")
	want := predictionsOf(reg, long)
	WantNear(t, "alone", predictionsOf(reg, long.Rows([]int{10_000})), want[10_000:], 1e-9)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	WantNear(t, "on one core", predictionsOf(regressorOf(long, options, "Minutes"), long), want, 0)
}

func TestFitLeavesOutWhatIdentifiesRows(t *testing.T) {
	text := ",name,day,lab,blank,OrderID,dose,kind,y\n"
	for i := range 30 {
		y := fmt.Sprint(2 * i)
		if i%10 == 9 {
			y = ""
		}
		text += fmt.Sprintf("%d,n%d,2024-01-0%d,A,,%d,%d,%s,%s\n", i, i, 1+i%5, 900-i, i, []string{"x", "X"}[i%2], y)
	}
	reg := regressorOf(tableOfText(text), quickFit(), "y")
	if !slices.Equal(reg.Inputs(), []string{"day", "dose", "kind"}) {
		t.Errorf("inputs %q", reg.Inputs())
	}
	wantInSummary(t, reg, "27 rows", "3 rows without a target", `"name" (identifiers)`, "day: 2024-01-01 to 2024-01-05",
		`"column1", "OrderID" (row numbers)`, `"lab" (constant)`, `"blank" (empty)`, "differ only in case")
	WantNear(t, "from the inputs alone", predictionsOf(reg, tableOfText("KIND,Dose,day\nx,12,2024-01-03\n")), []float64{24}, 1)

	named := []string{"OrderID", "day", "name"}
	if got := regressorOf(tableOfText(text), quickFit(named...), "y").Inputs(); !slices.Equal(got, named) {
		t.Errorf("of the named inputs there are %q", got)
	}
	if got := regressorOf(tableOfText("1,2\n2,4\n3,6\n4,8\n5,10\n"), quickFit(), "column2").Inputs(); len(got) != 1 {
		t.Errorf("a file without a header has the inputs %q", got)
	}
}

func TestFitLearnsFromGapsAndRareCategories(t *testing.T) {
	text := "x,flag,site,y\n"
	for i := range 60 {
		text += fmt.Sprintf("%d,,a,0\n,,a,10\n%[1]d,1,a,20\n%[1]d,,,30\n%[1]d,,once%d,40\n", i%7, i)
	}
	options := quickFit()
	options.Layers = []Layer{}
	reg := regressorOf(tableOfText(text), options, "y")
	got := predictionsOf(reg, tableOfText("x,flag,site\n3,,a\n,,a\n3,1,a\n3,,\n3,,once5\n3,,new\n"))
	WantNear(t, "predictions", got, []float64{0, 10, 20, 30, 40, 40}, 0.5)
	wantInSummary(t, reg, "61 categories, pooled into 2, some missing")
}

func TestFitPoolsManyCategoriesHonestly(t *testing.T) {
	// Each of 2,000 shops adds from −1 to 1, the noise has deviation 0.2, and tills mean nothing.
	sales := func(seed uint64) *Table {
		type sale struct {
			Shop, Till string
			Y          float64
		}
		r, rows := rand.New(rand.NewPCG(seed, 0)), make([]sale, 12_000)
		for i := range rows {
			rows[i] = sale{fmt.Sprint("s", i%2000), fmt.Sprint("t", r.IntN(4000)), math.Sin(float64(i%2000)) + 0.2*r.NormFloat64()}
		}
		return tableOfRows(rows...)
	}
	options := FitOptions{Layers: []Layer{}, Networks: 1, Training: &Training{Optimizer: Adam{Rate: 0.01}, BatchSize: 64, Epochs: 4}}
	reg, test := regressorOf(sales(1), options, "Y"), sales(2)
	wantRMSE(t, reg, test, 0.26) // 0.73 without the shops
	wantInSummary(t, reg, "Shop: 2000 categories, pooled into 16")

	// From the tills alone nothing can be learnt, unless a row's own target leaks into its pool.
	options.Inputs = []string{"Till"}
	reg = regressorOf(sales(1), options, "Y")
	wantRMSE(t, reg, test, 0.77)
}

func TestFitTakesNumbersAsCategories(t *testing.T) {
	options := quickFit()
	options.Categories = []string{"code"}
	reg := regressorOf(tableOfText("code,y\n"+strings.Repeat("1,5\n2,-5\n3,5\n4,0\n", 10)), options, "y")
	asText := Must(NewTable(StringColumn("code", []string{"2.0", "3"})))
	WantNear(t, "predictions", predictionsOf(reg, asText), []float64{-5, 5}, 0.1)
	wantInSummary(t, reg, `code: "1", "2", "3", "4"`)
}

func TestFitWeighsRows(t *testing.T) {
	text := "x,w,y\n" + strings.Repeat("0,3e30,0\n0,1e30,8\n1,1e30,4\n", 40)
	options := quickFit()
	options.Weights, options.Validation = "w", tableOfText("x,y\n"+strings.Repeat("0,2\n1,4\n1,\n", 250))
	reg, at := regressorOf(tableOfText(text), options, "y"), tableOfText("x\n0\n1\n")
	WantNear(t, "weighted means", predictionsOf(reg, at), []float64{2, 4}, 0.1)
	withRemoved := regressorOf(tableOfText(text+"500,0,9000\n"), options, "y")
	WantNear(t, "with a row of weight 0", predictionsOf(withRemoved, at), predictionsOf(reg, at), 0)
	wantInSummary(t, withRemoved, "1 row of weight 0", "on 500 rows")
}

// A watchingScaler notes how many values each call gets.
type watchingScaler struct{ sizes *[]int }

func (s watchingScaler) Fit(values []float64) (center, scale float64, err error) {
	*s.sizes = append(*s.sizes, len(values))
	return ZScoreScaler{}.Fit(values)
}

type scalerFunc func() (center, scale float64, err error)

func (f scalerFunc) Fit([]float64) (center, scale float64, err error) { return f() }

func TestFitWithOwnScalerAndComponents(t *testing.T) {
	text, sizes := "a,b,c,y\n", []int{}
	for i := range 50 {
		text += fmt.Sprintf("%d,%d,%d,%d\n", i, 2*i, 7-i, 3*i)
	}
	options := quickFit()
	options.Layers, options.Components = []Layer{}, 1
	options.Scaler, options.ScaleTogether = watchingScaler{&sizes}, [][]string{{"A", "c"}}
	reg := regressorOf(tableOfText(text), options, "y")
	if !slices.Equal(sizes, []int{100, 50}) {
		t.Errorf("the scaler was fitted on %v values", sizes)
	}
	// The inputs lie on a line, and nothing limits them, so a linear network extrapolates.
	WantNear(t, "far out", predictionsOf(reg, tableOfText("a,b,c\n200,400,-193\n")), []float64{600}, 0.5)
	wantInSummary(t, reg, "3 numeric inputs are reduced to 1 principal component")
	WantErrors(t, map[string]error{"row 1 (counting from 0) is not finite": ErrorOf(reg.Predict(tableOfText("a,b,c\n1,1,1\n1.7e308,1.7e308,-1.7e308\n")))})
}

func TestFitOnTinyAndExtremeTables(t *testing.T) {
	far := tableOfText("x\n1e308\n-1e308\n2\n")
	constant := regressorOf(tableOfText("x,y\n1,7\n2,7\n3,7\n"), FitOptions{}, "y")
	WantNear(t, "a constant target", predictionsOf(constant, far), []float64{7, 7, 7}, 0)
	pair := regressorOf(tableOfText("x,y\n1e-300,1\n2e-300,2\n"), FitOptions{}, "y")
	WantNear(t, "from two rows", predictionsOf(pair, far), []float64{1.5, 1.5, 1.5}, 100)
	Must(FitClassifier(t.Context(), tableOfText("x,y\n1,a\n2,b\n"), "y", FitOptions{}))
}

func TestFitRefusals(t *testing.T) {
	table := tableOfText("x,z,s,w,y\n1,2,a,1,1\n2,1,b,-1,2\n3,5,a,1,4\n4,5,b,1,4\n")
	on := func(table *Table, o FitOptions, targets ...string) error {
		return ErrorOf(FitRegressor(t.Context(), table, targets, o))
	}
	with := func(o FitOptions) error { return on(table, o, "y") }
	of := func(text string) error { return on(tableOfText(text), FitOptions{}, "y") }
	classify := func(table *Table, target string, o FitOptions) error {
		return ErrorOf(FitClassifier(t.Context(), table, target, o))
	}
	scaling := func(scale float64, err error) FitOptions {
		return FitOptions{Scaler: scalerFunc(func() (float64, float64, error) { return 0, scale, err })}
	}
	reg, x := regressorOf(table, quickFit("x", "s"), "y"), []string{"x"}
	twins := regressorOf(tableOfText("t,T,y\n1,2,1\n2,1,2\n3,5,4\n"), quickFit(), "y")
	var noContext context.Context
	WantErrors(t, map[string]error{
		"table is nil":                   on(nil, FitOptions{}, "y"),
		"context is nil":                 ErrorOf(FitRegressor(noContext, table, x, FitOptions{})),
		"no targets":                     on(table, FitOptions{}),
		"no rows":                        on(table.Rows(nil), FitOptions{}, "y"),
		`no column "q"`:                  on(table, FitOptions{}, "q"),
		"use FitClassifier":              on(table, FitOptions{}, "s"),
		"at least 2 rows":                of("x,y\n1,1\n2,\n"),
		"inputs besides":                 of("y\n1\n2\n"),
		`"x" (constant)`:                 of("x,y\n1,1\n1,2\n"),
		`"oops" is not a finite number`:  of("x,y\n" + strings.Repeat("1,1\n2,\n", 20) + "oops,2\n"),
		`"what" is not a finite number`:  of("x,y\n" + strings.Repeat("1,1\n2,2\n", 20) + "3,what\n"),
		`units (column "x")`:             of("x,y\n1e308,1\n-1e308,2\n"),
		`units (column "y")`:             of("y,x\n1e308,1\n-1e308,2\n"),
		"targets and again in Inputs":    with(FitOptions{Inputs: []string{"x", "Y"}}),
		"both Inputs and Ignore":         with(FitOptions{Inputs: x, Ignore: x}),
		"is not an input":                with(FitOptions{Ignore: x, Categories: x}),
		"holds text":                     with(FitOptions{ScaleTogether: [][]string{{"x", "s"}}}),
		"has the weight -1":              with(FitOptions{Weights: "w"}),
		"text where a number":            with(FitOptions{Weights: "s"}),
		"Networks is -1":                 with(FitOptions{Networks: -1}),
		"at most 1000 Networks":          with(FitOptions{Networks: 1e6}),
		"Components is 4":                with(FitOptions{Components: 4}),
		"FitOptions.Weights":             with(FitOptions{Training: &Training{Weights: []float64{1}}}),
		"FitOptions.Validation":          with(FitOptions{Training: &Training{Validation: Validation{X: &mat.Dense{}}}}),
		"is nil":                         with(FitOptions{Layers: []Layer{nil}}),
		"and scale 0":                    with(scaling(0, nil)),
		`no (scaling column "x")`:        with(scaling(1, errors.New("backprop: no"))),
		"Validation table: there is no":  with(FitOptions{Validation: tableOfText("x,y\n1,1\n")}),
		"Validation table: no row":       with(FitOptions{Validation: tableOfText("x,y\n1,\n")}),
		"which no training row has":      classify(table, "s", FitOptions{Inputs: x, Validation: tableOfText("x,s\n1,c\n")}),
		"only the class":                 classify(table.Rows([]int{0, 2}), "s", FitOptions{}),
		"1001 classes":                   classify(tableOfRows(deliveries(1001, 1, 1)...), "Minutes", FitOptions{}),
		"PerTarget cannot":               classify(table, "s", FitOptions{PerTarget: true}),
		`no column "s"`:                  ErrorOf(reg.Predict(tableOfText("x\n1\n"))),
		"the value is +Inf":              ErrorOf(reg.Predict(Must(NewTable(FloatColumn("x", []float64{math.Inf(1)}), StringColumn("s", x))))),
		"one column or field for both":   ErrorOf(twins.Predict(tableOfText("t\n1\n"))),
		`"t" and "T" differ`:             ErrorOf(NewScorer[struct{ T int }](twins)),
		"it needs a row for each sample": ErrorOf(reg.Predict(table.Rows(nil))),
	})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if reg, err := FitRegressor(ctx, table, x, FitOptions{}); reg != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled fit gave %v, %v", reg, err)
	}
}

func TestEmptyModelsRefuse(t *testing.T) {
	table := tableOfText("x\n1\n")
	for _, reg := range []*Regressor{nil, {}} {
		_, _, err := reg.Intervals(table, 0.9)
		for _, err := range []error{err, ErrorOf(reg.Predict(table)), ErrorOf(reg.Outside(table)), reg.Save(nil), ErrorOf(NewScorer[delivery](reg)), errors.New(reg.String())} {
			WantErrors(t, map[string]error{"Regressor is nil or empty": err})
		}
		if reg.Inputs() != nil || reg.Targets() != nil {
			t.Error("an empty Regressor has columns")
		}
	}
	for _, clf := range []*Classifier{nil, {}} {
		for _, err := range []error{ErrorOf(clf.Predict(table)), ErrorOf(clf.Outside(table)), clf.Save(nil), errors.New(clf.String())} {
			WantErrors(t, map[string]error{"Classifier is nil or empty": err})
		}
		if clf.Inputs() != nil || clf.Classes() != nil || clf.Target() != "" {
			t.Error("an empty Classifier has columns")
		}
	}
}

func TestSummaryShowsEveryInput(t *testing.T) {
	names := make([]string, 200)
	for j := range names {
		names[j] = fmt.Sprint("c", j)
	}
	options := quickFit()
	options.Training, options.PerTarget = &Training{Epochs: 1}, true
	summary := regressorOf(Must(TableFromMatrix(NormalMatrix(10, 200, 1), names)), options, names[:8]...).String()
	for _, name := range names[8:] {
		if !strings.Contains(summary, "\n  "+name+": ") {
			t.Fatalf("%s is not in\n%s", name, summary)
		}
	}
}

func BenchmarkTableModel(b *testing.B) {
	const rows = 1_000_000
	names := make([]string, 21)
	for j := range names {
		names[j] = fmt.Sprint("c", j)
	}
	table := Must(TableFromMatrix(NormalMatrix(rows, 21, 1), names))
	options := quickFit()
	options.Training, options.Networks, options.Validation = &Training{Epochs: 1, BatchSize: 4096}, 1, table.Rows([]int{0, 1})
	reg := regressorOf(table, options, "c0")
	b.Run("fit for one epoch", func(b *testing.B) {
		for b.Loop() {
			regressorOf(table, options, "c0")
		}
	})
	b.Run("predict", func(b *testing.B) {
		for b.Loop() {
			Must(reg.Predict(table))
		}
	})
	few := deliveries(300, 1, 1)
	byDefault := FitOptions{Inputs: deliveryFit().Inputs}
	for name, options := range map[string]FitOptions{"small": deliveryFit(), "default": byDefault} {
		reg, one := regressorOf(tableOfRows(few...), options, "Minutes"), tableOfRows(few[0])
		scorer := Must(NewScorer[delivery](reg))
		b.Run("one-row table/"+name, func(b *testing.B) {
			for b.Loop() {
				Must(reg.Predict(one))
			}
		})
		b.Run("scorer/"+name, func(b *testing.B) {
			for b.Loop() {
				Must(scorer.Value(few[0]))
			}
		})
	}
}
