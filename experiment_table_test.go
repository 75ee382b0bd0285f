package backprop

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/explain"
	"github.com/backprop/backprop/internal/rowset"

	. "github.com/backprop/backprop/internal/testutil"
)

// plantTable has y = 3a + b + 0, 2 or 4 by site, and a column c of noise. Row 0 has no targets.
func plantTable(rows int) *Table {
	x, y := noisyRows(1, rows, 3, 0.1, threeAPlusB)
	ys, sites, grades := mat.Col(nil, 0, y), make([]string, rows), make([]string, rows)
	for i := range rows {
		ys[i] += float64(2 * (i % 3))
		sites[i], grades[i] = "xyz"[i%3:][:1], "low"
		if ys[i] > 2 {
			grades[i] = "high"
		}
	}
	ys[0], grades[0] = math.NaN(), ""
	return tableOf(x, []string{"a", "b", "c"}, StringColumn("site", sites), FloatColumn("y", ys),
		StringColumn("grade", grades), FloatColumn("one", slices.Repeat([]float64{1}, rows)))
}

// tableOf returns the columns of x, and then the others.
func tableOf(x mat.Matrix, names []string, others ...Column) *Table {
	return Must(Must(TableFromMatrix(x, names)).With(others...))
}

func plantExperiment(t *Table) Experiment {
	return Experiment{Table: t, Targets: []string{"y"}, Options: FitOptions{
		Ignore: []string{"grade"}, Scaler: ZScoreScaler{}, Networks: 1,
		Layers:   []Layer{Dense{Units: 3, Activation: Tanh{}}},
		Training: &Training{Optimizer: LevenbergMarquardt{}, Epochs: 25},
	}}
}

func gradeExperiment(t *Table) Experiment {
	e := plantExperiment(t)
	e.Targets, e.Label, e.Options.Ignore, e.Options.Training.WeightDecay = nil, "grade", []string{"y"}, 1e-3
	return e
}

func TestTableFoldsAreFittedAsByHand(t *testing.T) {
	table := plantTable(60)
	e := plantExperiment(table)
	e.Folds, e.Options.Weights, e.Options.Seed = Must(Splitter{}.Folds(60, 3)), "one", 4
	cv := Must(e.CrossValidate(t.Context()))
	if !slices.Equal(cv.Rows, rowset.All(60)[1:]) || cv.Scores.Outputs[0].Name != "y" {
		t.Fatalf("judged the rows %v:\n%v", cv.Rows, cv)
	}
	for _, fold := range e.Folds {
		want := Must(Must(FitRegressor(t.Context(), table.Rows(fold.Train()), e.Targets, e.Options)).Predict(table))
		for _, row := range fold.Test() {
			if row > 0 {
				checkWithin(t, "a prediction", cv.Predicted.At(row-1, 0), want.At(row, 0), 1e-12)
			}
		}
	}
}

// visits has four nearly equal rows for each of 30 patients, the latest day first, and a y that is the patient's own.
func visits() *Table {
	own := NormalMatrix(30, 3, 1)
	x := NormalMatrix(120, 3, 2)
	x.Apply(func(i, j int, v float64) float64 { return own.At(i%30, j) + 0.01*v }, x)
	patients, days := make([]string, 120), make([]time.Time, 120)
	for i := range patients {
		patients[i], days[i] = fmt.Sprint("p", i%30), time.Date(2024, 6, 1-i/2, 0, 0, 0, 0, time.UTC)
	}
	return tableOf(x, []string{"a", "b", "y"}, StringColumn("patient", patients), TimeColumn("day", days))
}

func TestDefaultFoldsFollowTheRows(t *testing.T) {
	thrice := visits().Rows(slices.Repeat(rowset.All(30), 3))
	samePatient := func(train, test int) bool { return train%30 == test%30 }
	for name, c := range map[string]struct {
		table   *Table
		options FitOptions
		leak    func(train, test int) bool
		heldOut int
	}{
		"named groups": {table: visits(), options: FitOptions{Groups: "patient"}, leak: samePatient, heldOut: 120},
		"found groups": {table: visits(), leak: samePatient, heldOut: 120},
		"copies": {table: thrice, options: FitOptions{Inputs: []string{"a", "b"}},
			leak: samePatient, heldOut: 90},
		"order": {table: visits(), options: FitOptions{Inputs: []string{"a"}, Order: "day"},
			leak: func(train, test int) bool { return train/2 <= test/2 }, heldOut: 60},
	} {
		c.options.Layers, c.options.Networks = []Layer{Dense{Units: 2}}, 1
		c.options.Training = &Training{Epochs: 1}
		e := Experiment{Table: c.table, Targets: []string{"y"}, Options: c.options}
		for _, fold := range Must(Must(e.plan()).folds()) {
			for _, test := range fold.Test() {
				if slices.ContainsFunc(fold.Train(), func(train int) bool { return c.leak(train, test) }) {
					t.Fatalf("%s: row %d is held out from the rows %v", name, test, fold.Train())
				}
			}
		}
		if cv := Must(e.CrossValidate(t.Context())); len(cv.Rows) != c.heldOut {
			t.Errorf("%s: %d rows were held out, want %d", name, len(cv.Rows), c.heldOut)
		}
	}
}

func TestDiagnoseFindsALeakingSplit(t *testing.T) {
	table, first, last := visits(), rowset.All(60), rowset.All(120)[60:]
	byPatient := Must(Splitter{Groups: Must(table.Strings("patient"))}.Split(120, 0, 0.3))
	for want, c := range map[string]struct {
		options   FitOptions
		bad, good Split
	}{
		`In 60 held-out rows a training row has the same "patient"`: {
			bad: Split{Train: first, Test: last}, good: byPatient},
		`By "day", training rows come after 60 held-out rows`: {
			options: FitOptions{Inputs: []string{"a"}, Order: "day"},
			bad:     Split{Train: first, Test: last}, good: Split{Train: last, Test: first}},
	} {
		c.options.Layers, c.options.Training = []Layer{Dense{Units: 2}}, &Training{Epochs: 1}
		reg := Must(FitRegressor(t.Context(), table, []string{"y"}, c.options))
		bad, good := Must(reg.Diagnose(table, c.bad)), Must(reg.Diagnose(table, c.good))
		if !strings.HasPrefix(bad.Problems[0], want) || strings.Contains(good.String(), "too low") {
			t.Errorf("got\n%v\nand\n%v", bad, good)
		}
	}
}

func TestDiagnoseNamesADroppedColumnAndSparesTheRecipe(t *testing.T) {
	x, y := NormalMatrix(40, 1, 1), floats.Span(make([]float64, 40), 1, 40)
	table := tableOf(x, []string{"noise"}, FloatColumn("No", y), FloatColumn("y", y))
	d := Must(Experiment{Table: table, Targets: []string{"y"}}.Diagnose(t.Context()))
	want := []string{`The fit left out "No"`, "guessing the mean. Check that the inputs bear on the target."}
	if !slices.EqualFunc(d.Problems[:2], want, strings.Contains) || strings.Contains(d.String(), "unit") {
		t.Errorf("got\n%v", d)
	}
}

func TestADateIsOneInput(t *testing.T) {
	table := visits()
	days, y := Must(table.Times("day")), Must(table.Floats("a"))
	for i, day := range days {
		y[i] += float64(day.YearDay()) / 3
	}
	table = Must(table.With(FloatColumn("y", y)))
	reg := Must(FitRegressor(t.Context(), table, []string{"y"}, FitOptions{Inputs: []string{"day", "a", "b"},
		Layers: []Layer{Dense{Units: 1}}, Training: &Training{Optimizer: LevenbergMarquardt{}}, Networks: 1}))
	checkRanking(t, Must(reg.Importance(table, 1)), "day", "a", "b")
	r := Must(reg.Response(table, "day"))
	checkWithin(t, "the rise over 59 days", r.Mean.At(40, 0)-r.Mean.At(0, 0), 59.0/3, 0.01)
	if r.Levels[0] != "2024-04-03" || !strings.Contains(r.String(), "\n2024-06-01 ") {
		t.Errorf("got\n%v", r)
	}
	best := Must(reg.Optimize(t.Context(), Aim{Value: math.Inf(1)}))
	if day := Must(best.Inputs.Times("day"))[0]; !day.Equal(days[0]) {
		t.Errorf("the best day is %v, want the last", day)
	}
	slopes := Must(reg.Derivatives(table, 0)).RawRowView(0)
	if len(slopes) != 3 || !math.IsNaN(slopes[0]) || math.Abs(slopes[1]-1) > 0.05 {
		t.Errorf("the derivatives are %v", slopes)
	}
}

// With two rows, a shuffle either swaps them or changes nothing, so the rise is a multiple of that of a swap.
func TestTableImportanceAgreesWithSwappingByHand(t *testing.T) {
	table := plantTable(60)
	reduced, each, usual := plantExperiment(table), plantExperiment(table), plantExperiment(table)
	reduced.Options.Components = 2
	each.Targets, each.Options.PerTarget = []string{"y", "c"}, true
	usual.Options = FitOptions{Ignore: []string{"grade"}}
	for _, e := range []Experiment{reduced, each, usual} {
		reg, two := Must(e.Fit(t.Context())).Regressors[0], table.Rows([]int{1, 2})
		truth, imp := Must(reg.model.metric(two, "")), Must(reg.Importance(two, 1))
		var shares []float64
		for _, input := range imp.Inputs {
			swapped := Must(two.With(StringColumn(input.Name, Must(table.Rows([]int{2, 1}).Strings(input.Name)))))
			byHand := truth.Error(truth.Sum([]int{0, 1}, Must(reg.Predict(swapped))))
			if rise := byHand*byHand - imp.Error*imp.Error; math.Abs(rise) > 1e-6 {
				shares = append(shares, (input.Error*input.Error-imp.Error*imp.Error)/rise)
			}
		}
		if len(shares) < 3 || math.Abs(shares[0]-0.5) > 0.15 || slices.Max(shares)-slices.Min(shares) > 1e-6 {
			t.Errorf("the rises are %v of those by hand", shares)
		}
	}
}

// counting is a layer that changes nothing, and counts the rows that pass through it.
type counting struct {
	Layer
	rows *atomic.Int64
}

func (c counting) Forward(p *Pass) {
	c.rows.Add(int64(p.X.RawMatrix().Rows))
	c.Layer.Forward(p)
}

func TestResponsePredictsPooledLevelsOnce(t *testing.T) {
	codes := make([]string, 600)
	for i := range codes {
		codes[i] = fmt.Sprint("c", i%2*i) // one common level, and 300 that come once
	}
	table := tableOf(NormalMatrix(600, 2, 1), []string{"a", "y"}, StringColumn("code", codes))
	counter := counting{Layer: Dense{Units: 2}, rows: new(atomic.Int64)}
	reg := Must(FitRegressor(t.Context(), table, []string{"y"}, FitOptions{
		Categories: []string{"code"}, Layers: []Layer{counter}, Training: &Training{Epochs: 1}, Networks: 1}))
	counter.rows.Store(0)
	r := Must(reg.Response(table, "code"))
	last := Must(reg.Predict(Must(table.With(StringColumn("code", slices.Repeat(r.Levels[300:], 600))))))
	checkWithin(t, "the last level's mean", r.Mean.At(300, 0), explain.Mean(last)[0], 1e-12)
	if passes := counter.rows.Load() / 600; passes > 20 {
		t.Errorf("the rows were predicted %d times", passes)
	}
}

func TestAClassMayBeAbsentFromAFold(t *testing.T) {
	table := plantTable(60)
	grades := Must(table.Strings("grade"))
	grades[7] = "broken"
	table = Must(table.With(StringColumn("grade", grades)))
	cv := Must(gradeExperiment(table).CrossValidate(t.Context()))
	checkWithin(t, "log-loss", cv.Error, cv.Classification.LogLoss, 1e-9)
	if cv.Predicted.At(6, 0) != 0 || cv.Classification.Classes[0].Name != "broken" ||
		cv.Classification.Accuracy < 0.75 {
		t.Errorf("got\n%v", cv)
	}

	split := Split{Train: rowset.All(60)[10:], Test: rowset.All(10)}
	clf := Must(gradeExperiment(table.Rows(split.Train)).Fit(t.Context())).Classifiers[0]
	want := Must(ScoreProbabilities(grades[1:10], Must(clf.Probabilities(table.Rows(split.Test[1:]))), clf.Classes()))
	checkWithin(t, "the test error", Must(clf.Diagnose(table, split)).Test, want.LogLoss, 1e-9)
}

func TestATextColumnIsOneInput(t *testing.T) {
	table := plantTable(150)
	e := plantExperiment(table)
	e.Starts = 2
	reg := Must(e.Fit(t.Context())).Regressors[0]
	checkRanking(t, Must(reg.Importance(table, 1)), "a", "site", "b", "c")
	checkRanking(t, Must(e.DropInputs(t.Context())), "a", "site", "b", "c")

	o := &e.Options
	o.Ignore, o.Inputs, o.ScaleTogether, o.Components = nil, []string{"A", "B"}, [][]string{{"a", "b"}}, 2
	checkRanking(t, Must(e.DropInputs(t.Context())), "a", "b")

	r := Must(reg.Response(table, "Site"))
	checkWithin(t, "the step from site x to z", r.Mean.At(2, 0)-r.Mean.At(0, 0), 4, 0.05)
	r = Must(reg.Response(table, "a", -1, 1))
	checkWithin(t, "the rise with a", r.Mean.At(1, 0)-r.Mean.At(0, 0), 6, 0.05)

	clf := Must(gradeExperiment(table).Fit(t.Context())).Classifiers[0]
	if imp := Must(clf.Importance(table, 1)); imp.Inputs[0].Name != "a" || imp.Inputs[3].Name != "c" {
		t.Errorf("got\n%v", imp)
	}
}

func TestTableDerivativesAgreeWithDifferences(t *testing.T) {
	table := plantTable(60)
	row := table.Rows([]int{5})
	soft, reduced, each := plantExperiment(table), plantExperiment(table), plantExperiment(table)
	soft.Options.Scaler, soft.Options.Networks = nil, 2
	reduced.Options.Components = 2
	each.Targets, each.Options.PerTarget, each.PruneTo = []string{"y", "c"}, true, 2
	for _, e := range []Experiment{soft, reduced, each, gradeExperiment(table)} {
		var model interface {
			Inputs() []string
			Derivatives(*Table, int) (*mat.Dense, error)
			Response(*Table, string, ...float64) (Response, error)
		}
		if s := Must(e.Fit(t.Context())); e.Label == "" {
			model = s.Regressors[0]
		} else {
			model = s.Classifiers[0]
		}
		got := Must(model.Derivatives(table, 5))
		for j, name := range model.Inputs() {
			if name == "site" {
				if !math.IsNaN(got.At(0, j)) {
					t.Errorf("a category has the derivative %v", got.At(0, j))
				}
				continue
			}
			v := Must(row.Floats(name))[0]
			r := Must(model.Response(row, name, v-1e-4, v+1e-4))
			for k := range r.Outputs {
				checkWithin(t, "the derivative by "+name, got.At(k, j), (r.Mean.At(1, k)-r.Mean.At(0, k))/2e-4, 1e-5)
			}
		}
	}
}

func TestTreesHaveTheSlopeOfTheirSteps(t *testing.T) {
	const count = 80 // steps of 0.3, every 0.05 from −2 to 2
	stairs := trees{Units: 1, Depth: 1, Inputs: make([]int, count), Thresholds: make([]float64, count)}
	floats.Span(stairs.Thresholds, -1.975, 1.975)
	net := networkWith(slices.Repeat([]float64{0, 0.3}, count), 2, stairs)
	WantNear(t, "the slopes", NumbersOf(Must(net.slopes([]float64{0.1, 0}, 2))), []float64{6, 0}, 1e-12)
}

// A category puts another layer before those that are given.
func TestPruningBehindTheFirstLayer(t *testing.T) {
	table := plantTable(150)
	y := Must(table.Floats("y"))
	for i := range y {
		y[i] = math.Exp(y[i] / 4)
	}
	e := plantExperiment(Must(table.With(FloatColumn("y", y))))
	e.Options.Layers, e.Options.Training, e.Options.Scaler = []Layer{Dense{Units: 5, Activation: Tanh{}}}, nil, nil
	e.PruneTo = 3
	d := Must(e.Diagnose(t.Context()))
	if d.Units != 3 || d.Validation > 0.15*d.Baseline {
		t.Errorf("got\n%v", d)
	}
}

func TestSearchesOnATable(t *testing.T) {
	x, y := noisyRows(1, 200, 2, 0.1, threeUnits)
	e := plantExperiment(tableOf(x, []string{"a", "b"}, FloatColumn("y", NumbersOf(y))))
	e.Options.Ignore, e.Options.Layers, e.Starts = nil, []Layer{Dense{Units: 7, Activation: Tanh{}}}, 2
	for _, s := range []Search{Must(e.Grow(t.Context())), Must(e.Prune(t.Context()))} {
		if len(s.Candidates) != 7 || s.Best.Units < 2 || s.Best.Units > 5 || s.Best.Weights != 4*s.Best.Units+1 {
			t.Errorf("got\n%v", s)
		}
		if d := Must(s.Best.Experiment.Diagnose(t.Context())); d.Units != s.Best.Units || d.Validation != s.Best.Error {
			t.Errorf("%v is diagnosed as\n%v", s.Best, d)
		}
	}
	s := Must(e.Grid(t.Context(), Vary("epochs", func(e *Experiment, n int) { e.Options.Training.Epochs = n }, 20, 1)))
	if s.Best.Name != "epochs 20" || e.Options.Training.Epochs != 25 || !strings.Contains(s.String(), "epochs 1 ") {
		t.Errorf("got\n%v", s)
	}
}

func TestAPrunedRegressorIsSavedButHasNoIntervals(t *testing.T) {
	table := plantTable(60)
	e := plantExperiment(table)
	e.PruneTo, e.Options.Training = 2, nil
	reg := Must(e.Fit(t.Context())).Regressors[0]
	var file bytes.Buffer
	if err := reg.Save(&file); err != nil {
		t.Fatal(err)
	}
	if loaded := Must(LoadRegressor(&file)); !mat.Equal(Must(loaded.Predict(table)), Must(reg.Predict(table))) {
		t.Error("the loaded model predicts otherwise")
	}
	_, _, err := reg.Intervals(table, 0.9)
	WantError(t, err, "held-out")
}

func TestTableJudgingRefusals(t *testing.T) {
	table := plantTable(30)
	spoilt := func(spoil func(e *Experiment)) error {
		e := plantExperiment(table)
		spoil(&e)
		return ErrorOf(e.Prune(t.Context()))
	}
	reg, none := Must(plantExperiment(table).Fit(t.Context())).Regressors[0], (*Regressor)(nil)
	clf := Must(gradeExperiment(table).Fit(t.Context())).Classifiers[0]
	dotted := Must(table.With(StringColumn("grade", slices.Repeat([]string{"high."}, 30))))
	for want, err := range map[string]error{
		"mixes":             spoilt(func(e *Experiment) { e.InputScaler = ZScoreScaler{} }),
		"either Targets":    spoilt(func(e *Experiment) { e.Label = "grade" }),
		"no Progress":       spoilt(func(e *Experiment) { e.Options.Progress = func(float64) {} }),
		"PerTarget":         ErrorOf(Experiment{Label: "grade", Options: FitOptions{PerTarget: true}}.Fit(t.Context())),
		"table is nil":      spoilt(func(e *Experiment) { e.Table = nil }),
		"no hidden":         spoilt(func(e *Experiment) { e.Options.Layers = nil }),
		"of the 3 rows":     spoilt(func(e *Experiment) { e.Table = table.Rows([]int{0, 1, 2}) }),
		"Regressor is nil":  ErrorOf(none.Importance(table, 0)),
		"nil or empty":      ErrorOf(none.Diagnose(table, Split{})),
		"FitRegressor":      ErrorOf(none.Derivatives(table, 0)),
		"no columns":        ErrorOf(reg.Response(nil, "a")),
		"no row has":        ErrorOf(reg.Importance(table.Rows([]int{0, 0}), 0)),
		`no column "y"`:     ErrorOf(reg.Diagnose(Must(newTable(table.columns[:4])), Split{})),
		`the class "high."`: ErrorOf(clf.Importance(dotted, 0)),
		`no column "d"`:     ErrorOf(reg.Response(table, "d")),
		"not an input":      ErrorOf(reg.Response(table, "y")),
		"give no values":    ErrorOf(reg.Response(table, "site", 1)),
		"no row 30":         ErrorOf(reg.Derivatives(table, 30)),
	} {
		WantError(t, err, want)
	}
}
