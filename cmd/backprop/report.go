package main

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/chart"
)

//go:embed report.html
var reportTemplate string

// A report is what the page shows. The template escapes all of it but the charts, which escape their own text.
type report struct {
	Model modelSummary
	File  string
	Rows  int

	TestRows    int
	HeldOut     string // which rows those are
	Comparisons []comparison
	Charts      []template.HTML

	Importance      backprop.Importance
	ImportanceChart template.HTML
	Responses       []template.HTML

	Diagnosis backprop.Diagnosis
}

// A comparison is a table of scores, with a row for each way to predict.
type comparison struct {
	Target   string
	Measures []string
	Rows     []comparedModel
}

type comparedModel struct {
	Name   string
	Scores []float64
}

func (r *report) write(w io.Writer) error {
	functions := template.FuncMap{"number": formatNumber, "join": strings.Join, "withFlags": withFlags}
	return template.Must(template.New("report").Funcs(functions).Parse(reportTemplate)).Execute(w, r)
}

// formatNumber gives four digits, or all of those before the point.
func formatNumber(v float64) string {
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return "–"
	case 1000 <= size && size < 1e15:
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'g', 4, 64)
}

// report judges m, which was fitted to all of the job's table.
func (j *job) report(m tableModel, path string) (*report, error) {
	trials, how, err := j.trials(m)
	if err != nil {
		return nil, err
	}
	test := trials[0].test
	if len(trials) > 1 {
		var rows []int
		for _, t := range trials {
			rows = append(rows, t.split.Test...)
		}
		test = j.table.Rows(rows)
	}
	r := &report{Model: summarizeModel(m), File: filepath.Base(path), Rows: j.table.Len()}
	r.TestRows, r.HeldOut = test.Len(), how
	if err := r.compare(m, trials, test); err != nil {
		return nil, err
	}
	if r.Importance, err = meanImportance(trials, j.options.Seed); err != nil {
		return nil, err
	}
	if err := r.drawInputs(m, j.table); err != nil {
		return nil, err
	}
	r.Diagnosis, err = j.diagnose(trials[0])
	return r, err
}

// compare scores the networks beside a linear model and guessing, and draws their answers.
func (r *report) compare(m tableModel, trials []trial, test *backprop.Table) error {
	rivals := []struct {
		name   string
		answer func(trial) (*mat.Dense, error)
	}{
		{"This model", func(t trial) (*mat.Dense, error) { return predictLike(m, t.model, t.test) }},
		{"A linear model", func(t trial) (*mat.Dense, error) { return predictLike(m, t.linear, t.test) }},
		{"Guessing", func(t trial) (*mat.Dense, error) { return t.guess(m) }},
	}
	for _, target := range targetsOf(m) {
		r.Comparisons = append(r.Comparisons, comparison{Target: target})
	}
	for i, rival := range rivals {
		predicted, err := pool(trials, rival.answer)
		if err != nil {
			return err
		}
		result, err := score(m, test, predicted)
		if err != nil {
			return err
		}
		r.addScores(rival.name, result)
		if i == 0 {
			if err := r.drawAnswers(result, test, predicted); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *report) addScores(name string, result scores) {
	for k := range r.Comparisons {
		c, row := &r.Comparisons[k], comparedModel{Name: name}
		if s := result.Classification; s != nil {
			c.Measures = []string{"Accuracy, %", "Log-loss", "Mean F1"}
			row.Scores = []float64{100 * s.Accuracy, s.LogLoss, s.Macro.F1}
		} else {
			s := result.Regression.Outputs[k]
			c.Measures = []string{"RMSE", "Mean absolute error", "R²"}
			row.Scores = []float64{s.RMSE, s.MAE, math.Round(s.R2*1e4) / 1e4}
		}
		c.Rows = append(c.Rows, row)
	}
}

func (r *report) drawAnswers(result scores, test *backprop.Table, predicted *mat.Dense) (err error) {
	const mostTargets = 12
	if s := result.Classification; s != nil {
		charts := []*chart.Chart{chart.Confusion(*s)}
		if !math.IsNaN(s.Macro.AUC) { // it takes rows of two classes
			charts = append(charts, chart.ROC(*s), chart.Calibration(*s))
		}
		r.Charts, err = draw(charts...)
		return err
	}
	var charts []*chart.Chart
	rows := spaced(test.Len())
	for k, target := range r.Model.Targets[:min(len(r.Model.Targets), mostTargets)] {
		actual, err := test.Floats(target)
		if err != nil {
			return err
		}
		actual, answers := pick(actual, rows), pick(mat.Col(nil, k, predicted), rows)
		fit, residuals := chart.Predicted(actual, answers), chart.Residuals(actual, answers)
		fit.Title = target
		if len(rows) < test.Len() { // its R is not that of the scores
			fit.Title += fmt.Sprintf(", in %d of the rows", len(rows))
		}
		residuals.Title = fit.Title
		charts = append(charts, fit, residuals)
	}
	r.Charts, err = draw(charts...)
	return err
}

// drawInputs draws the inputs' importance, and how the answers change with the most important.
func (r *report) drawInputs(m tableModel, t *backprop.Table) error {
	const mostInputs, mostOutputs, mostLevels = 4, 7, 30 // more would not be readable
	if r.Importance.Inputs == nil {
		return nil
	}
	bars, err := draw(chart.Importance(r.Importance))
	if err != nil {
		return err
	}
	r.ImportanceChart = bars[0]
	if len(outputsOf(m)) > mostOutputs {
		return nil
	}
	var charts []*chart.Chart
	for _, input := range r.Importance.Inputs[:min(len(r.Importance.Inputs), mostInputs)] {
		// An input has no curve if only a trial's fit used it.
		response, err := m.Response(sample(t), input.Name)
		if err == nil && (len(response.Values) > 0 || len(response.Levels) <= mostLevels) {
			charts = append(charts, chart.Response(response))
		}
	}
	r.Responses, err = draw(charts...)
	return err
}

// draw returns charts as SVG that can stand within a page.
func draw(charts ...*chart.Chart) ([]template.HTML, error) {
	var pictures []template.HTML
	for _, c := range charts {
		var file strings.Builder
		if err := c.WriteSVG(&file); err != nil {
			return nil, err
		}
		_, picture, _ := strings.Cut(file.String(), "<svg")
		pictures = append(pictures, template.HTML("<svg"+picture))
	}
	return pictures, nil
}

// diagnose needs a trial's training and test rows in one table.
func (j *job) diagnose(t trial) (backprop.Diagnosis, error) {
	if j.test == nil {
		return t.model.Diagnose(j.table, t.split)
	}
	names := append(t.model.Inputs(), targetsOf(t.model)...)
	both, err := stack(names, t.train, t.test)
	if err != nil {
		return backprop.Diagnosis{}, fmt.Errorf("joining the rows of --test to the others: %w", err)
	}
	rows := make([]int, both.Len())
	for i := range rows {
		rows[i] = i
	}
	return t.model.Diagnose(both, backprop.Split{Train: rows[:t.train.Len()], Test: rows[t.train.Len():]})
}

// stack returns the named columns of two tables as text, which a model reads as it does a file's.
func stack(names []string, top, bottom *backprop.Table) (*backprop.Table, error) {
	columns := make([]backprop.Column, len(names))
	for j, name := range names {
		upper, err := top.Strings(name)
		if err != nil {
			return nil, err
		}
		lower, err := bottom.Strings(name)
		if err != nil {
			return nil, err
		}
		columns[j] = backprop.StringColumn(name, append(upper, lower...))
	}
	return backprop.NewTable(columns...)
}
