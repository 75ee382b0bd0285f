package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

// predict prints a line of CSV for each row of table, and warns of rows unlike those of training.
func (j *job) predict(table *backprop.Table) error {
	saved, err := os.ReadFile(j.load)
	if err != nil {
		return err
	}
	var m model
	var columns []backprop.Column
	if reg, regErr := backprop.LoadRegressor(bytes.NewReader(saved)); regErr == nil {
		m = reg
		columns, err = j.numbers(reg, table)
	} else if clf, clfErr := backprop.LoadClassifier(bytes.NewReader(saved)); clfErr == nil {
		m = clf
		columns, err = labels(clf, table)
	} else {
		err = errors.Join(regErr, clfErr)
	}
	if err != nil {
		return err
	}
	outside, err := m.Outside(table)
	if err != nil {
		return err
	}
	const most = 20
	for _, novelty := range outside[:min(most, len(outside))] {
		j.warn(novelty)
	}
	if len(outside) > most {
		j.warn(fmt.Sprint(len(outside)-most, " more values lie outside the training data"))
	}
	predictions, err := backprop.NewTable(columns...)
	if err != nil {
		return err
	}
	return predictions.WriteCSV(j.out)
}

func (j *job) warn(what any) { _, _ = fmt.Fprintln(j.log, "Warning:", what) }

// numbers returns each target's predictions, with their intervals if the model has the rows for those.
func (j *job) numbers(reg *backprop.Regressor, table *backprop.Table) (columns []backprop.Column, err error) {
	predicted, err := reg.Predict(table)
	if err != nil {
		return nil, err
	}
	lo, hi, err := reg.Intervals(table, j.level)
	if err != nil {
		j.warn(err)
	}
	for k, name := range reg.Targets() {
		if columns = append(columns, column(name, predicted, k)); err == nil {
			columns = append(columns, column(name+" low", lo, k), column(name+" high", hi, k))
		}
	}
	return columns, nil
}

// labels returns the predicted classes, and the probability of each class.
func labels(clf *backprop.Classifier, table *backprop.Table) ([]backprop.Column, error) {
	p, err := clf.Probabilities(table)
	if err != nil {
		return nil, err
	}
	predicted, err := backprop.FromOneHot(p, clf.Classes())
	columns := []backprop.Column{backprop.StringColumn(clf.Target(), predicted)}
	for k, class := range clf.Classes() {
		columns = append(columns, column("P("+class+")", p, k))
	}
	return columns, err
}

func column(name string, m mat.Matrix, k int) backprop.Column {
	return backprop.FloatColumn(name, mat.Col(nil, k, m))
}
