package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

func TestCategoriesBeyondTheDescriptionsLimitAreSaved(t *testing.T) {
	const levels = 6000
	padding := strings.Repeat("<", 1000) // in JSON each takes six bytes: 72 MB in all
	level := func(i int) string { return fmt.Sprint(i%levels, padding) }
	table := Must(NewTable(
		columnOf("a", 2*levels, level),
		columnOf("b", 2*levels, func(i int) string { return level(i + i/levels) }),
		FloatColumn("y", NumbersOf(NormalMatrix(2*levels, 1, 1)))))
	options := briefFit()
	options.Categories = []string{"a", "b"}
	reg := Must(FitRegressor(t.Context(), table, []string{"y"}, options))
	loaded := Must(LoadRegressor(bytes.NewReader(SavedBytes(t, reg))))
	some := table.Rows([]int{0, 1, levels - 1, levels + 7})
	WantNear(t, "the predictions", NumbersOf(Must(loaded.Predict(some))), NumbersOf(Must(reg.Predict(some))), 0)
}

// answersOf returns all that a model says about some rows.
func answersOf(model Model, rows *Table) (a keptAnswers) {
	switch model := model.(type) {
	case *Network:
		a.Numbers = NumbersOf(Must(model.Predict(NormalMatrix(3, model.Inputs(), 1))))
	case *Classifier:
		a.Numbers, a.Labels = NumbersOf(Must(model.Probabilities(rows))), Must(model.Predict(rows))
	case *Regressor:
		lower, upper, err := model.Intervals(rows, 0.8)
		a.Numbers = slices.Concat(NumbersOf(Must(model.Predict(rows))), NumbersOf(Must(lower, err)), NumbersOf(upper))
	}
	return a
}

type keptAnswers struct {
	Numbers []float64
	Labels  []string
}

// The files in testdata/version2 must load in every release. Never write them again: add others beside them.
// Each NAME.json holds what the model answered for NAME.csv before it was saved.
func TestKeptFilesOfVersion2GiveTheirAnswers(t *testing.T) {
	paths := Must(filepath.Glob("testdata/version2/*.bp"))
	if len(paths) < 8 {
		t.Fatalf("found only %q", paths)
	}
	for _, path := range paths {
		name := strings.TrimSuffix(path, ".bp")
		model, err := Load(bytes.NewReader(contentsOf(t, path)))
		NoError(t, err)
		var rows *Table
		if _, isNetwork := model.(*Network); !isNetwork {
			rows = Must(ReadCSV(bytes.NewReader(contentsOf(t, name+".csv"))))
		}
		var want keptAnswers
		NoError(t, json.Unmarshal(contentsOf(t, name+".json"), &want))
		got := answersOf(model, rows)
		if !floats.EqualApprox(got.Numbers, want.Numbers, 1e-7) || !slices.Equal(got.Labels, want.Labels) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
	checkpoint := bytes.NewReader(contentsOf(t, "testdata/version2/checkpoint.bp"))
	NoError(t, ErrorOf(LoadTrainer(checkpoint, Training{Optimizer: LevenbergMarquardt{Bayesian: true}})))
}
