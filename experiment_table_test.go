package backprop

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/series"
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
	return judged(NewTable(FloatColumn("a", mat.Col(nil, 0, x)), FloatColumn("b", mat.Col(nil, 1, x)), FloatColumn("c", mat.Col(nil, 2, x)),
		StringColumn("site", sites), FloatColumn("y", ys), StringColumn("grade", grades), FloatColumn("one", slices.Repeat([]float64{1}, rows))))
}

func plantExperiment(t *Table) Experiment {
	return Experiment{Table: t, Targets: []string{"y"}, Options: FitOptions{
		Ignore: []string{"grade"}, Scaler: ZScoreScaler{}, Networks: 1,
		Layers: []Layer{Dense{Units: 3, Activation: Tanh{}}}, Training: &Training{Optimizer: LevenbergMarquardt{}, Epochs: 25},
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
	e.Folds, e.Options.Weights, e.Options.Seed = judged(Splitter{}.Folds(60, 3)), "one", 4
	cv := judged(e.CrossValidate(t.Context()))
	if !slices.Equal(cv.Rows, rowset.All(60)[1:]) || cv.Scores.Outputs[0].Name != "y" {
		t.Fatalf("judged the rows %v:\n%v", cv.Rows, cv)
	}
	for _, fold := range e.Folds {
		want := judged(judged(FitRegressor(t.Context(), table.Rows(fold.Train()), e.Targets, e.Options)).Predict(table))
		for _, row := range fold.Test() {
			if row > 0 {
				checkWithin(t, "a prediction", cv.Predicted.At(row-1, 0), want.At(row, 0), 1e-12)
			}
		}
	}
}

func TestAClassMayBeAbsentFromAFold(t *testing.T) {
	table := plantTable(60)
	grades := judged(table.Strings("grade"))
	grades[7] = "broken"
	table = judged(table.With(StringColumn("grade", grades)))
	cv := judged(gradeExperiment(table).CrossValidate(t.Context()))
	checkWithin(t, "log-loss", cv.Error, cv.Classification.LogLoss, 1e-9)
	if cv.Predicted.At(6, 0) != 0 || cv.Classification.Classes[0].Name != "broken" || cv.Classification.Accuracy < 0.75 {
		t.Errorf("got\n%v", cv)
	}

	split := Split{Train: rowset.All(60)[10:], Test: rowset.All(10)}
	clf := judged(gradeExperiment(table.Rows(split.Train)).Fit(t.Context())).Classifiers[0]
	want := judged(ScoreProbabilities(grades[1:10], judged(clf.Probabilities(table.Rows(split.Test[1:]))), clf.Classes()))
	checkWithin(t, "the test error", judged(clf.Diagnose(table, split)).Test, want.LogLoss, 1e-9)
}

func TestATextColumnIsOneInput(t *testing.T) {
	table := plantTable(150)
	e := plantExperiment(table)
	e.Starts = 2
	reg := judged(e.Fit(t.Context())).Regressors[0]
	checkRanking(t, judged(reg.Importance(table, 1)), "a", "site", "b", "c")
	checkRanking(t, judged(e.DropInputs(t.Context())), "a", "site", "b", "c")

	o := &e.Options
	o.Ignore, o.Inputs, o.ScaleTogether, o.Components = nil, []string{"A", "B"}, [][]string{{"a", "b"}}, 2
	checkRanking(t, judged(e.DropInputs(t.Context())), "a", "b")

	r := judged(reg.Response(table, "Site"))
	checkWithin(t, "the step from site x to z", r.Mean.At(2, 0)-r.Mean.At(0, 0), 4, 0.05)
	r = judged(reg.Response(table, "a", -1, 1))
	checkWithin(t, "the rise with a", r.Mean.At(1, 0)-r.Mean.At(0, 0), 6, 0.05)

	clf := judged(gradeExperiment(table).Fit(t.Context())).Classifiers[0]
	if imp := judged(clf.Importance(table, 1)); imp.Inputs[0].Name != "a" || imp.Inputs[3].Name != "c" {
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
		if s := judged(e.Fit(t.Context())); e.Label == "" {
			model = s.Regressors[0]
		} else {
			model = s.Classifiers[0]
		}
		got := judged(model.Derivatives(table, 5))
		for j, name := range model.Inputs() {
			if name == "site" {
				if !math.IsNaN(got.At(0, j)) {
					t.Errorf("a category has the derivative %v", got.At(0, j))
				}
				continue
			}
			v := judged(row.Floats(name))[0]
			r := judged(model.Response(row, name, v-1e-4, v+1e-4))
			for k := range r.Outputs {
				checkWithin(t, "the derivative by "+name, got.At(k, j), (r.Mean.At(1, k)-r.Mean.At(0, k))/2e-4, 1e-5)
			}
		}
	}
}

func TestSearchesOnATable(t *testing.T) {
	x, y := noisyRows(1, 200, 2, 0.1, threeUnits)
	e := plantExperiment(judged(NewTable(FloatColumn("a", mat.Col(nil, 0, x)), FloatColumn("b", mat.Col(nil, 1, x)), FloatColumn("y", mat.Col(nil, 0, y)))))
	e.Options.Ignore, e.Options.Layers, e.Starts = nil, []Layer{Dense{Units: 7, Activation: Tanh{}}}, 2
	for _, s := range []Search{judged(e.Grow(t.Context())), judged(e.Prune(t.Context()))} {
		if len(s.Candidates) != 7 || s.Best.Units < 2 || s.Best.Units > 5 || s.Best.Weights != 4*s.Best.Units+1 {
			t.Errorf("got\n%v", s)
		}
		if d := judged(s.Best.Experiment.Diagnose(t.Context())); d.Units != s.Best.Units || d.Validation != s.Best.Error {
			t.Errorf("%v is diagnosed as\n%v", s.Best, d)
		}
	}
	s := judged(e.Grid(t.Context(), Vary("epochs", func(e *Experiment, n int) { e.Options.Training.Epochs = n }, 20, 1)))
	if s.Best.Name != "epochs 20" || e.Options.Training.Epochs != 25 || !strings.Contains(s.String(), "epochs 1 ") {
		t.Errorf("got\n%v", s)
	}
}

func TestAPrunedRegressorIsSavedButHasNoIntervals(t *testing.T) {
	table := plantTable(60)
	e := plantExperiment(table)
	e.PruneTo, e.Options.Training = 2, nil
	reg := judged(e.Fit(t.Context())).Regressors[0]
	var file bytes.Buffer
	if err := reg.Save(&file); err != nil {
		t.Fatal(err)
	}
	if loaded := judged(LoadRegressor(&file)); !mat.Equal(judged(loaded.Predict(table)), judged(reg.Predict(table))) {
		t.Error("the loaded model predicts otherwise")
	}
	_, _, err := reg.Intervals(table, 0.9)
	checkJudgingError(t, err, "held-out")
}

func TestTableJudgingRefusals(t *testing.T) {
	table := plantTable(30)
	spoilt := func(spoil func(e *Experiment)) error {
		e := plantExperiment(table)
		spoil(&e)
		return errorFrom(e.Prune(t.Context()))
	}
	reg, none := judged(plantExperiment(table).Fit(t.Context())).Regressors[0], (*Regressor)(nil)
	for want, err := range map[string]error{
		"mixes":            spoilt(func(e *Experiment) { e.InputScaler = ZScoreScaler{} }),
		"either Targets":   spoilt(func(e *Experiment) { e.Label = "grade" }),
		"no Progress":      spoilt(func(e *Experiment) { e.Options.Progress = func(float64) {} }),
		"PerTarget":        spoilt(func(e *Experiment) { e.Targets, e.Label, e.Options.PerTarget = nil, "grade", true }),
		"table is nil":     spoilt(func(e *Experiment) { e.Table = nil }),
		"no hidden":        spoilt(func(e *Experiment) { e.Options.Layers = nil }),
		"of the 3 rows":    spoilt(func(e *Experiment) { e.Table = table.Rows([]int{0, 1, 2}) }),
		"Regressor is nil": errorFrom(none.Importance(table, 0)),
		"nil or empty":     errorFrom(none.Diagnose(table, Split{})),
		"FitRegressor":     errorFrom(none.Derivatives(table, 0)),
		"no columns":       errorFrom(reg.Response(nil, "a")),
		"no row has":       errorFrom(reg.Importance(table.Rows([]int{0, 0}), 0)),
		`no column "y"`:    errorFrom(reg.Diagnose(judged(newTable(slices.DeleteFunc(slices.Clone(table.columns), func(c series.Column) bool { return c.Name == "y" }))), Split{})),
		`no column "d"`:    errorFrom(reg.Response(table, "d")),
		"not an input":     errorFrom(reg.Response(table, "y")),
		"give no values":   errorFrom(reg.Response(table, "site", 1)),
		"no row 30":        errorFrom(reg.Derivatives(table, 30)),
	} {
		checkJudgingError(t, err, want)
	}
}
