package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
	format "github.com/backprop/backprop/internal/report"
)

type scoreCommand struct {
	Model string `arg:"" help:"A model from backprop fit."`
	Table string `arg:"" help:"Rows with their true answers, or - for standard input."`

	JSON bool `help:"Print JSON."`
	levelFlag

	Reading readFlags `embed:"" group:"Reading the table"`
}

func (*scoreCommand) Help() string {
	return `Use rows that the model was not fitted to. Those that lack a target are left out.

Examples:

  backprop score houses.bp sold-later.csv
  backprop score species.bp test.parquet --json`
}

func (c *scoreCommand) Run(s *session) error {
	m, err := loadTableModel(c.Model)
	if err != nil {
		return err
	}
	all, err := s.readTable(c.Table, &c.Reading)
	if err != nil {
		return err
	}
	known, err := rowsWithTargets(all, targetsOf(m))
	if err != nil {
		return err
	}
	if skipped := all.Len() - len(known); skipped > 0 {
		s.note("Left out for lack of a target: %s.", count(skipped, "row"))
	}
	t := all.Rows(known)
	level, err := s.levelFor(c.levelFlag, m, t)
	if err != nil {
		return err
	}
	predicted, err := predict(m, t)
	if err != nil {
		return err
	}
	result, err := score(m, t, predicted)
	if err != nil {
		return err
	}
	if clf, ok := m.(*backprop.Classifier); ok {
		if err := scoreDecisions(result.Classification, clf, t); err != nil {
			return err
		}
	}
	if level > 0 {
		if result.Intervals, err = scoreIntervals(m.(*backprop.Regressor), t, level); err != nil {
			return err
		}
	}
	return s.print(result, c.JSON)
}

// rowsWithTargets returns the rows that have every target, of which there must be some.
func rowsWithTargets(t *backprop.Table, targets []string) ([]int, error) {
	rows := make([]int, t.Len())
	for i := range rows {
		rows[i] = i
	}
	for _, target := range targets {
		values, err := t.Strings(target)
		if err != nil {
			return nil, err
		}
		rows = slices.DeleteFunc(rows, func(i int) bool { return values[i] == "" })
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("no row has a value in %q to compare with", strings.Join(targets, ", "))
	}
	return rows, nil
}

// scores are those of a regressor or of a classifier.
type scores struct {
	Regression     *backprop.Scores               `json:",omitempty"`
	Intervals      []intervalScores               `json:",omitempty"`
	Classification *backprop.ClassificationScores `json:",omitempty"`
}

type intervalScores struct {
	Target    string
	Level     float64
	Coverage  float64
	MeanWidth float64
}

func (s scores) String() string {
	if s.Classification != nil {
		return s.Classification.String()
	}
	text := s.Regression.String()
	for _, i := range s.Intervals {
		text += fmt.Sprintf("\n%.4g%% intervals for %s cover %.1f%% of the rows, and are %s wide on average.",
			100*i.Level, i.Target, 100*i.Coverage, format.Number(i.MeanWidth))
	}
	return text
}

// score compares predictions, in the form that m gives them, with the targets in t.
func score(m tableModel, t *backprop.Table, predicted *mat.Dense) (scores, error) {
	if clf, ok := m.(*backprop.Classifier); ok {
		actual, err := actualClasses(clf, t)
		if err != nil {
			return scores{}, err
		}
		result, err := backprop.ScoreProbabilities(actual, predicted, clf.Classes())
		return scores{Classification: &result}, err
	}
	actual, err := actualNumbers(targetsOf(m), t)
	if err != nil {
		return scores{}, err
	}
	result, err := backprop.ScoreRegression(actual, predicted, targetsOf(m)...)
	return scores{Regression: &result}, err
}

// scoreDecisions scores the labels that clf gives: with costs, they are not the most probable.
func scoreDecisions(s *backprop.ClassificationScores, clf *backprop.Classifier, t *backprop.Table) error {
	actual, err := actualClasses(clf, t)
	if err != nil {
		return err
	}
	labels, err := clf.Predict(t)
	if err != nil {
		return err
	}
	classes := make([]string, len(s.Classes))
	for k, class := range s.Classes {
		classes[k] = class.Name
	}
	decided, err := backprop.ScoreLabels(actual, labels, classes...)
	if err != nil {
		return err
	}
	take := func(to *backprop.ClassScores, from backprop.ClassScores) {
		to.Precision, to.Recall, to.F1 = from.Precision, from.Recall, from.F1
	}
	s.Accuracy, s.Confusion = decided.Accuracy, decided.Confusion
	take(&s.Macro, decided.Macro)
	take(&s.Weighted, decided.Weighted)
	for k := range s.Classes {
		take(&s.Classes[k], decided.Classes[k])
	}
	return nil
}

func actualNumbers(targets []string, t *backprop.Table) (*mat.Dense, error) {
	actual := mat.NewDense(t.Len(), len(targets), nil)
	for k, target := range targets {
		values, err := t.Floats(target)
		if err != nil {
			return nil, err
		}
		actual.SetCol(k, values)
	}
	return actual, nil
}

// actualClasses spells labels as the model does, since formats differ: 1 and 1.0, True and true.
func actualClasses(clf *backprop.Classifier, t *backprop.Table) ([]string, error) {
	spellings := map[string]string{}
	for _, class := range clf.Classes() {
		spellings[plainLabel(class)] = class
	}
	for _, class := range clf.Classes() {
		spellings[class] = class
	}
	labels, err := t.Strings(clf.Target())
	for i, label := range labels {
		if _, exact := spellings[label]; !exact {
			label = plainLabel(label)
		}
		if class, ok := spellings[label]; ok {
			labels[i] = class
		}
	}
	return labels, err
}

func plainLabel(label string) string {
	if v, err := strconv.ParseFloat(label, 64); err == nil && math.Abs(v) < 1e15 {
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	if lower := strings.ToLower(label); lower == "true" || lower == "false" {
		return lower
	}
	return label
}

func scoreIntervals(reg *backprop.Regressor, t *backprop.Table, level float64) ([]intervalScores, error) {
	low, high, err := reg.Intervals(t, level)
	if err != nil {
		return nil, err
	}
	actual, err := actualNumbers(reg.Targets(), t)
	if err != nil {
		return nil, err
	}
	var all []intervalScores
	for k, target := range reg.Targets() {
		var covered, width float64
		for i := range t.Len() {
			if v := actual.At(i, k); low.At(i, k) <= v && v <= high.At(i, k) {
				covered++
			}
			width += high.At(i, k) - low.At(i, k)
		}
		n := float64(t.Len())
		all = append(all, intervalScores{Target: target, Level: level, Coverage: covered / n, MeanWidth: width / n})
	}
	return all, nil
}
