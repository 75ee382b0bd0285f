package backprop_test

import (
	"bytes"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// modelsToSave use every part of the format, and unusual are rows that reach every part of them.
func modelsToSave(t testing.TB) (reg *Regressor, clf *Classifier, unusual *Table) {
	text := "a,b,site,volts,lab,y,z,grade\n"
	for i := range 24 {
		text += fmt.Sprintf("%d,%s,%s,230,L,%d,%d,%s\n", i, []string{"", "1", "5", "2"}[i%4],
			[]string{"p", "q", "p", "", "q", fmt.Sprint("r", i)}[i%6], 3*i+i%5, 100-i*i, []string{"low", "mid", "high"}[i/8])
	}
	options := quickFit()
	options.Ignore = []string{"y", "z"}
	clf = Must(FitClassifier(t.Context(), tableOfText(text), "grade", options))
	options.Ignore, options.Components, options.PerTarget = []string{"grade"}, 1, true
	return regressorOf(tableOfText(text), options, "y", "z"), clf, unusualRows()
}

func unusualRows() *Table {
	return tableOfText("a,b,site,volts,lab\n3,,p,230,L\n,2,new,110,M\n90,1,,230,L\n")
}

func TestModelsLoadWhole(t *testing.T) {
	reg, clf, rows := modelsToSave(t)
	stream := bytes.NewReader(slices.Concat(SavedBytes(t, reg), SavedBytes(t, clf)))
	loadedReg, loadedClf := Must(LoadRegressor(stream)), Must(LoadClassifier(stream))
	if got, want := everyAnswer(loadedReg, loadedClf, rows), everyAnswer(reg, clf, rows); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	WantErrors(t, map[string]error{
		"use LoadClassifier": ErrorOf(LoadRegressor(bytes.NewReader(SavedBytes(t, clf)))),
		"do not suit":        ErrorOf(LoadClassifier(bytes.NewReader(reworded(t, SavedBytes(t, reg), "Regressor", "Classifier")))),
	})
}

// everyAnswer prints all that the models say of rows, errors included.
func everyAnswer(reg *Regressor, clf *Classifier, rows *Table) string {
	return fmt.Sprint(reg, clf) + fmt.Sprint(reg.Predict(rows)) + fmt.Sprint(reg.Intervals(rows, 0.8)) + fmt.Sprint(reg.Outside(rows)) +
		fmt.Sprint(clf.Predict(rows)) + fmt.Sprint(clf.Probabilities(rows)) + fmt.Sprint(clf.Outside(rows))
}

// The files are never written again, and the numbers are what their models gave before they were saved.
func TestKeptModelsLoad(t *testing.T) {
	open := func(name string) *bytes.Reader {
		return bytes.NewReader(contentsOf(t, filepath.Join("testdata", name)))
	}
	reg, clf := Must(LoadRegressor(open("regressor-1.bp"))), Must(LoadClassifier(open("classifier-1.bp")))
	lo, _, err := reg.Intervals(unusualRows(), 0.8)
	NoError(t, err)
	mean := Must(Must(LoadEnsemble(open("ensemble-1.bp"))).Predict(mat.NewDense(1, 2, []float64{1, -2})))
	WantNear(t, "predictions", predictionsOf(reg, unusualRows()), []float64{16.20509924668, 85.77418733653, 36.48904845115, -29.74530182842, 94.78277035049, -840.4665415347}, 1e-8)
	WantNear(t, "lower bounds", lo.RawRowView(0), []float64{10.60821735976, 76.43006722585}, 1e-8)
	WantNear(t, "probabilities", Must(clf.Probabilities(unusualRows())).RawRowView(1), []float64{0.152391260095, 0.1148688597821, 0.7327398801229}, 1e-8)
	WantNear(t, "the ensemble's mean", NumbersOf(mean), []float64{-0.8004828448338}, 1e-8)
	if found := Must(reg.Outside(unusualRows())); len(found) != 5 || !slices.Equal(clf.Classes(), []string{"high", "low", "mid"}) {
		t.Errorf("outside: %v; classes: %q", found, clf.Classes())
	}
}

// useAlteredModel loads a file as each kind, and uses what loads. Nothing may panic.
func useAlteredModel(t *testing.T, description, numbers []byte, rows *Table) (loaded bool) {
	file := sealedFile(1, uint32(len(description)), description, numbers)
	reg, _ := LoadRegressor(bytes.NewReader(file))
	clf, _ := LoadClassifier(bytes.NewReader(file))
	everyAnswer(reg, clf, rows)
	if out, err := reg.Predict(rows); err == nil && slices.ContainsFunc(NumbersOf(out), math.IsNaN) {
		t.Errorf("NaN from %s", description)
	}
	type row struct{ A, B, Site string }
	scorer, _ := NewScorer[row](clf)
	_, _, _ = scorer.Label(row{A: "1", Site: "p"})
	if e, err := LoadEnsemble(bytes.NewReader(file)); err == nil && e.Networks[0].Inputs() < 100 {
		_, _ = e.Spread(mat.NewDense(1, e.Networks[0].Inputs(), nil))
	}
	return reg != nil || clf != nil
}

func TestAlteredModelsNeverPanic(t *testing.T) {
	rows, refused := unusualRows(), 0
	for _, name := range []string{"regressor-1.bp", "classifier-1.bp"} {
		description, numbers := partsOfFile(contentsOf(t, filepath.Join("testdata", name)))
		for pattern, replacements := range map[string][]string{
			`-?\b\d+\b`:                       {"-2", "0", "99"},
			`\[[^\[\]]*\]|\{"block":\s*\d+\}`: {"null"},
			`"[^"]*",`:                        {""},
		} {
			for _, at := range regexp.MustCompile(pattern).FindAllIndex(description, -1) {
				for _, other := range replacements {
					if !useAlteredModel(t, slices.Concat(description[:at[0]], []byte(other), description[at[1]:]), numbers, rows) {
						refused++
					}
				}
			}
		}
	}
	if refused < 100 {
		t.Errorf("only %d altered files were refused", refused)
	}
}

// FuzzLoadModel seals its input, so as to get past the checksums.
func FuzzLoadModel(f *testing.F) {
	for _, name := range []string{"regressor-1.bp", "classifier-1.bp", "ensemble-1.bp"} {
		description, numbers := partsOfFile(contentsOf(f, filepath.Join("testdata", name)))
		f.Add(description, numbers)
	}
	rows := unusualRows()
	f.Fuzz(func(t *testing.T, description, numbers []byte) { useAlteredModel(t, description, numbers, rows) })
}
