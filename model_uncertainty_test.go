package backprop_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

func TestIntervalsCoverNewRows(t *testing.T) {
	reg, test := regressorOf(tableOfRows(deliveries(1500, 2, 1)...), deliveryFit(), "Minutes"), deliveries(4000, 2, 2)
	lo, hi, err := reg.Intervals(tableOfRows(test...), 0.9)
	NoError(t, err)
	covered := 0.0
	for i, d := range test {
		if lo.At(i, 0) <= d.Minutes && d.Minutes <= hi.At(i, 0) {
			covered += 1.0 / 4000
		}
	}
	WantNear(t, "coverage", []float64{covered}, []float64{0.91}, 0.04)
	WantNear(t, "width for normal noise", []float64{hi.At(0, 0) - lo.At(0, 0)}, []float64{2 * 1.645 * 2}, 0.8)
}

func TestIntervalsTakeTheConformalRank(t *testing.T) {
	for _, c := range []struct {
		rows, rank int
		level      float64
	}{{9, 9, 0.9}, {19, 18, 0.9}, {20, 19, 0.9}, {19, 19, 0.95}} {
		options := deliveryFit()
		options.Validation, options.Training, options.PerTarget = tableOfRows(deliveries(c.rows, 2, 2)...), &Training{Epochs: 1}, true
		train := tableOfRows(deliveries(15, 2, 1)...) // too few to show that errors differ between rows
		reg := regressorOf(train, options, "Fuel", "Minutes")
		lo, hi, err := reg.Intervals(train, c.level)
		NoError(t, err)
		predicted, middle := Must(reg.Predict(options.Validation)), Must(reg.Predict(train))
		for j, name := range reg.Targets() {
			misses := Must(options.Validation.Floats(name))
			for i := range misses {
				misses[i] = math.Abs(misses[i] - predicted.At(i, j))
			}
			slices.Sort(misses)
			want := misses[c.rank-1]
			WantNear(t, fmt.Sprint(c), []float64{middle.At(0, j) - lo.At(0, j), hi.At(0, j) - middle.At(0, j)}, []float64{want, want}, 1e-5*want)
		}
	}
}

func TestIntervalsSayHowManyRowsTheyNeed(t *testing.T) {
	options := deliveryFit()
	options.Validation = tableOfRows(deliveries(8, 2, 2)...)
	reg := regressorOf(tableOfRows(deliveries(30, 2, 1)...), options, "Minutes")
	at := func(table *Table, level float64) error {
		_, _, err := reg.Intervals(table, level)
		return err
	}
	WantErrors(t, map[string]error{
		"need 9 held-out rows, but the fit had 8": at(options.Validation, 0.9),
		"need 99 held-out rows":                   at(options.Validation, 0.99),
		"the level is 90":                         at(options.Validation, 90),
		"the level is NaN":                        at(options.Validation, math.NaN()),
		"table is nil":                            at(nil, 0.5),
	})
}

func wantNovelties(t *testing.T, got []Novelty, want ...string) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestOutside(t *testing.T) {
	table := tableOfText("x,gaps,site,volts,y\n1,,a,230,1\n2,1,b,230,2\n3,2,a,230,1\n4,3,b,230,2\n")
	clf := Must(FitClassifier(t.Context(), table, "y", quickFit()))
	wantNovelties(t, Must(clf.Outside(table)))
	wantNovelties(t, Must(clf.Outside(tableOfText("x,gaps,site\n4,,b\n"))))
	wantNovelties(t, Must(clf.Outside(tableOfText("x,gaps,site,volts\n1,0.5,c,230\n,,,110\n"))),
		"row 0, column gaps: 0.5 is outside the training range, 1 to 3",
		`row 0, column site: "c" was not seen in training`,
		"row 1, column x: the value is missing, which it never was in training",
		"row 1, column site: the value is missing, which it never was in training",
		"row 1, column volts: 110 is outside the training range, 230 to 230")

	x := mat.NewDense(2, 2, []float64{1, 20, 2, 10})
	ranges := Must(FitRanges(x))
	wantNovelties(t, Must(ranges.Outside(mat.NewDense(2, 2, []float64{2, 21, 0, 10}))),
		"row 0, column 1: 21 is outside the training range, 10 to 20", "row 1, column 0: 0 is outside the training range, 1 to 2")
	WantErrors(t, map[string]error{
		`no column "gaps"`:    ErrorOf(clf.Outside(tableOfText("x\n1\n"))),
		"text where a number": ErrorOf(clf.Outside(tableOfText("x,gaps\nlow,1\n"))),
		"table is nil":        ErrorOf(clf.Outside(nil)),
		"x is nil":            ErrorOf(FitRanges(nil)),
		"x has NaN":           ErrorOf(ranges.Outside(mat.NewDense(1, 2, []float64{1, math.NaN()}))),
		"have 0 minima":       ErrorOf(Ranges{}.Outside(x)),
		"column 0 is 1 to 0":  ErrorOf(Ranges{Min: []float64{1, 1}, Max: []float64{0, 0}}.Outside(x)),
	})
}

func TestIntervalsWeighRows(t *testing.T) {
	// Half of the rows miss by 1 and half by 10, but the first have 95% of the weight.
	text := "x,w,y\n" + strings.Repeat("0,19,1\n0,19,-1\n0,1,10\n0,1,-10\n1,19,1\n1,19,-1\n1,1,10\n1,1,-10\n", 100)
	options := quickFit("x")
	options.Weights, options.Networks = "w", 5
	reg := regressorOf(tableOfText(text), options, "y")
	for level, want := range map[float64]float64{0.9: 1, 0.97: 10} {
		lo, hi, err := reg.Intervals(tableOfText("x\n0\n"), level)
		NoError(t, err)
		WantNear(t, fmt.Sprint("half-width at ", level), []float64{(hi.At(0, 0) - lo.At(0, 0)) / 2}, []float64{want}, 0.4)
	}
	wantInSummary(t, reg, "RMSE 2.4") // √(0.95 + 0.05·100)
	_, _, err := reg.Intervals(tableOfText("x\n0\n"), 0.998)
	WantErrors(t, map[string]error{"had 800, worth 442": err}) // 8000² / (400·19² + 400)
}
