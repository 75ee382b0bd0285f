package backprop

import (
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/mat"
)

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
