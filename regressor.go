package backprop

import (
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/mat"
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
