package backprop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/report"
)

// A Regressor predicts numbers from a table's columns, in the units that it was
// trained in. It never changes, so it is safe for concurrent use.
type Regressor struct{ model *tableModel }

// FitRegressor learns to predict the target columns of t from its other columns.
//
// It scales numbers, encodes text as categories, fills in missing inputs, and
// chooses and trains the networks. It skips rows that lack a target (see PerTarget), and leaves
// out columns that are constant or that identify rows; [Regressor.String] says which.
// If ctx ends first, it returns that error and no model.
func FitRegressor(ctx context.Context, t *Table, targets []string, options FitOptions) (*Regressor, error) {
	if len(targets) == 0 {
		return nil, errors.New("backprop: there are no targets; name the columns to predict")
	}
	m, err := fitTableModel(ctx, t, targets, false, options)
	if err != nil {
		return nil, err
	}
	return &Regressor{m}, nil
}

func (r *Regressor) fitted() (*tableModel, error) {
	if r == nil || r.model == nil {
		return nil, errors.New("backprop: the Regressor is nil or empty; make one with FitRegressor or LoadRegressor")
	}
	return r.model, nil
}

// Predict returns a row for each row of t, and a column for each target. The
// inputs are found by name, and other columns are ignored. Missing values and
// new categories are allowed; [Regressor.Outside] finds those that training never met.
func (r *Regressor) Predict(t *Table) (*mat.Dense, error) {
	m, err := r.fitted()
	if err != nil {
		return nil, err
	}
	return m.predict(t)
}

// Inputs returns the names of the columns that predictions need.
func (r *Regressor) Inputs() []string {
	m, err := r.fitted()
	if err != nil {
		return nil
	}
	return m.Encoding.names()
}

// Targets returns the names of the columns that are predicted, in order.
func (r *Regressor) Targets() []string {
	m, err := r.fitted()
	if err != nil {
		return nil
	}
	return slices.Clone(m.Targets)
}

// String sums the model up on one screen: its inputs, what was left out, its
// networks, and its error on the rows that were held out while fitting.
func (r *Regressor) String() string { return summarizeModel(r.fitted()) }

// A Classifier predicts a label from a table's columns. It never changes, so
// it is safe for concurrent use.
type Classifier struct{ model *tableModel }

// FitClassifier learns to predict the target column of t, whose distinct texts
// or numbers are the classes: from 2 to 1,000. In all else it is like [FitRegressor].
func FitClassifier(ctx context.Context, t *Table, target string, options FitOptions) (*Classifier, error) {
	if options.PerTarget {
		return nil, errors.New("backprop: a Classifier has one target, so PerTarget cannot apply; leave it false")
	}
	m, err := fitTableModel(ctx, t, []string{target}, true, options)
	if err != nil {
		return nil, err
	}
	return &Classifier{m}, nil
}

func (c *Classifier) fitted() (*tableModel, error) {
	if c == nil || c.model == nil {
		return nil, errors.New("backprop: the Classifier is nil or empty; make one with FitClassifier or LoadClassifier")
	}
	return c.model, nil
}

// Predict returns the most probable class for each row of t, which is read as
// by [Regressor.Predict].
func (c *Classifier) Predict(t *Table) ([]string, error) {
	p, err := c.Probabilities(t)
	if err != nil {
		return nil, err
	}
	return FromOneHot(p, c.model.Classes)
}

// Probabilities returns a row for each row of t, and a column for each of the Classes.
func (c *Classifier) Probabilities(t *Table) (*mat.Dense, error) {
	m, err := c.fitted()
	if err != nil {
		return nil, err
	}
	return m.predict(t)
}

// Classes returns the labels in ascending order: by value if the target column held numbers.
func (c *Classifier) Classes() []string {
	m, err := c.fitted()
	if err != nil {
		return nil
	}
	return slices.Clone(m.Classes)
}

// Inputs returns the names of the columns that predictions need.
func (c *Classifier) Inputs() []string {
	m, err := c.fitted()
	if err != nil {
		return nil
	}
	return m.Encoding.names()
}

// Target returns the name of the column that is predicted.
func (c *Classifier) Target() string {
	m, err := c.fitted()
	if err != nil {
		return ""
	}
	return m.Targets[0]
}

// String sums the model up, as [Regressor.String] does.
func (c *Classifier) String() string { return summarizeModel(c.fitted()) }

// summaryItems is how many inputs a summary lists.
const summaryItems = 12

// summarizeModel is the String of a Regressor or a Classifier.
func summarizeModel(m *tableModel, err error) string {
	if err != nil {
		return err.Error()
	}
	kind := "Regressor"
	if m.classifies() {
		kind = "Classifier"
	}
	lines := []string{fmt.Sprintf("%s of %s, fitted on %d rows", kind, report.Names(m.Targets), m.Rows)}
	list := func(title string, n, most int, item func(i int) string) {
		lines = append(lines, title)
		for i := range min(n, most) {
			lines = append(lines, "  "+item(i))
		}
		if n > most {
			lines = append(lines, fmt.Sprintf("  and %d more", n-most))
		}
	}
	if m.classifies() {
		lines = append(lines, "Classes: "+report.Names(m.Classes))
	}
	e := &m.Encoding
	list("Inputs:", len(e.Columns), summaryItems, func(j int) string { return e.Columns[j].summary() })
	if e.Projection != nil {
		lines = append(lines, fmt.Sprintf("The %d numeric inputs are reduced to %s", e.Numbers, report.Count(e.numericWidth(), "principal component")))
	}
	lines = append(lines, m.Notes...)
	list("Networks:", len(m.Recipes), summaryItems/3, func(j int) string {
		if len(m.Recipes) > 1 {
			return fmt.Sprintf("%.60s: %s", m.Targets[j], m.Recipes[j])
		}
		return m.Recipes[j]
	})
	list("Held out while fitting:", len(m.Targets), summaryItems/3, m.heldOutSummary)
	return strings.Join(lines, "\n")
}

func (c *inputColumn) summary() string {
	text := fmt.Sprintf("%.6g to %.6g", c.Min, c.Max)
	if c.isCategory() {
		if text = fmt.Sprintf("%d categories", len(c.Levels)); len(c.Levels) <= 4 {
			text = report.Names(c.Levels)
		}
		slots := slices.Sorted(slices.Values(c.LevelSlots))
		if distinct := len(slices.Compact(slots)); distinct < len(c.Levels) {
			text += fmt.Sprintf(", pooled into %d", distinct)
		}
	}
	if c.HadMissing {
		text += ", some missing"
	}
	return fmt.Sprintf("%.60s: %s", c.Name, text)
}

func (m *tableModel) heldOutSummary(j int) string {
	switch r := m.HeldOut[j]; {
	case r.Rows == 0:
		return fmt.Sprintf("%.60s: no rows", m.Targets[j])
	case m.classifies():
		return fmt.Sprintf("accuracy %.1f%%, log-loss %.3g on %s", 100*r.Accuracy, r.LogLoss, report.Count(r.Rows, "row"))
	default:
		return fmt.Sprintf("%.60s: RMSE %.4g, R² %.4f on %s", m.Targets[j], r.RMSE*m.Scale[j], r.R2, report.Count(r.Rows, "row"))
	}
}
