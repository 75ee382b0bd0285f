package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/backprop/backprop"
	"github.com/backprop/backprop/internal/rowset"
	. "github.com/backprop/backprop/internal/testutil"
)

// These tests are of whether the default fit's held-out errors are those of new rows.

// claimed returns the figure that follows a word in a model's summary.
func claimed(model fmt.Stringer, word string) float64 {
	return Must(strconv.ParseFloat(regexp.MustCompile(word + ` ([\d.e+-]+)`).FindStringSubmatch(model.String())[1], 64))
}

func intervalsOn(reg *Regressor, table *Table, level float64) (lo, hi []float64) {
	lower, upper, err := reg.Intervals(table, level)
	if err != nil {
		panic(err)
	}
	return NumbersOf(lower), NumbersOf(upper)
}

// coverage returns the share of rows whose y is in their 90% interval.
func coverage(reg *Regressor, table *Table) (share float64) {
	lo, hi := intervalsOn(reg, table, 0.9)
	for i, y := range Must(table.Floats("y")) {
		if lo[i] <= y && y <= hi[i] {
			share += 1 / float64(table.Len())
		}
	}
	return share
}

func noisyWave(_ int, r *rand.Rand) []any {
	a, b := r.NormFloat64(), r.NormFloat64()
	return []any{a, b, r.NormFloat64(), r.NormFloat64(), math.Sin(a) + b/2 + 0.5*r.NormFloat64()}
}

func TestRepeatedRowsAreHeldOutTogether(t *testing.T) {
	long(t)
	once, test := madeUp("a,b,c,d,y", 100, 1, noisyWave), madeUp("a,b,c,d,y", 2000, 2, noisyWave)
	thrice := once.Rows(slices.Repeat(rowset.All(100), 3))
	again := Must(thrice.Floats("y"))
	for i, noise := range NumbersOf(NormalMatrix(300, 1, 1)) {
		again[i] += 0.02 * noise
	}
	numbers := make([]float64, 300)
	for i := range numbers {
		numbers[i] = float64(i)
	}
	plain := fitY(t, once, FitOptions{})
	for name, table := range map[string]*Table{
		"three times":     thrice,
		"half twice":      thrice.Rows(rowset.All(150)),
		"measured again":  Must(thrice.With(FloatColumn("y", again))),
		"with a counter":  Must(thrice.With(FloatColumn("id", numbers))),
		"with copied ids": Must(once.With(FloatColumn("id", numbers[:100]))).Rows(slices.Repeat(rowset.All(100), 2)),
	} {
		reg := fitY(t, table, FitOptions{})
		wantBetween(t, name+": coverage, less that without repeats", coverage(reg, test)-coverage(plain, test), -0.04, 0.06)
		wantBetween(t, name+": claimed error ÷ that without", claimed(reg, "RMSE")/claimed(plain, "RMSE"), 0.9, 1.15)
	}
}

// Where inputs take few values, new rows repeat them too, and each must be learnt.
func TestFewDistinctInputsAreNotHeldOutTogether(t *testing.T) {
	table := madeUp("shop,y", 160, 1, func(i int, r *rand.Rand) []any {
		return []any{fmt.Sprint("s", i%40), math.Sin(float64(i%40)) + 0.05*r.NormFloat64()}
	})
	wantBetween(t, "claimed error", claimed(fitY(t, table, linearFit()), "RMSE"), 0.04, 0.2) // 0.7 without the shops
}

// customers have five nearly equal rows each, and a label that the inputs tell in 3 cases of 4.
func customers(name string, label func(customer int) any, count int, seed uint64) *Table {
	traits := NormalMatrix(count, 6, seed)
	return madeUp(name+",a,b,c,d,e,y", 5*count, seed, func(i int, r *rand.Rand) []any {
		own := traits.RawRowView(i / 5)
		cells := []any{label(i/5 + count*int(seed))}
		for _, trait := range own[:5] {
			cells = append(cells, trait+0.05*r.NormFloat64())
		}
		return append(cells, own[0]+own[5] > 0)
	})
}

func TestGroupsAreHeldOutTogether(t *testing.T) {
	long(t)
	text := func(customer int) any { return fmt.Sprint("K", customer) }
	number := func(customer int) any { return 7 * customer }
	for _, c := range []struct {
		name    string
		label   func(int) any
		options FitOptions
	}{
		{"key", number, FitOptions{Groups: "KEY"}},
		{"konto", text, FitOptions{}},
		{"patient_id", number, FitOptions{}},
		{"kdnr", number, FitOptions{}},
	} {
		clf := Must(FitClassifier(t.Context(), customers(c.name, c.label, 120, 1), "y", c.options))
		test := customers(c.name, c.label, 400, 2)
		actual := Must(ScoreLabels(Must(test.Strings("y")), Must(clf.Predict(test)))).Accuracy
		wantBetween(t, c.name+": accuracy", actual, 0.67, 0.8)
		wantBetween(t, c.name+": claimed accuracy", claimed(clf, "accuracy")/100, 0.64, 0.84)
		wantSummary(t, clf, fmt.Sprintf("Held out together: the rows of each %q", c.name))
		if useOf(clf.Columns(), c.name).Role != RoleGroups {
			t.Errorf("the columns are %v", clf.Columns())
		}
	}
}

func TestNearCopiesAreHeldOutTogether(t *testing.T) {
	const note = "Held out together: rows with nearly equal inputs"
	for _, count := range []int{20, 120, 3000} {
		table := customers("none", func(int) any { return 1 }, count, 1)
		shuffled := table.Rows(rand.New(rand.NewPCG(1, 1)).Perm(table.Len()))
		if count > 1000 { // so many crowd each other, unless they are measured more closely
			shuffled = remeasured(count, 0.002, 1)
		}
		wantSummary(t, Must(FitClassifier(t.Context(), shuffled, "y", linearFit())), note)
	}
	for name, row := range map[string]func(i int, r *rand.Rand) []any{
		"scattered":  func(_ int, r *rand.Rand) []any { return []any{r.Float64(), r.Float64(), r.Float64(), r.Float64()} },
		"on a line":  func(_ int, r *rand.Rand) []any { x := r.Float64(); return []any{x, 2 * x, x * x, x} },
		"on a grid":  func(i int, r *rand.Rand) []any { return []any{i % 20, i / 20, 1 + i%20, r.Float64()} },
		"with kinds": func(i int, r *rand.Rand) []any { return []any{r.Float64(), r.Float64(), fmt.Sprint("k", i%80), i % 3} },
		"long tails": func(i int, r *rand.Rand) []any { return []any{1 / r.Float64(), 1 / r.Float64(), i % 40, i % 3} },
	} {
		if reg := fitY(t, madeUp("a,b,c,y", 400, 1, row), linearFit()); strings.Contains(reg.String(), note) {
			t.Errorf("%s: %v", name, reg)
		}
	}
	readings := remeasured(100, 0.01, 1)
	for _, fold := range Must(Experiment{Table: readings, Label: "y"}.DefaultFolds()) {
		specimens := map[int]bool{}
		for _, row := range fold.Test() {
			specimens[row%100] = true
		}
		wantBetween(t, "rows of each specimen in a fold", float64(len(fold.Test()))/float64(len(specimens)), 2.8, 3)
	}
	long(t)
	clf := Must(FitClassifier(t.Context(), readings, "y", FitOptions{}))
	wantBetween(t, "claimed accuracy", claimed(clf, "accuracy")/100, 0.62, 0.84)
}

// remeasured has three close readings of each specimen, and a label that the inputs tell in 3 cases of 4.
func remeasured(count int, noise float64, seed uint64) *Table {
	traits := NormalMatrix(count, 5, seed)
	return madeUp("a,b,c,d,y", 3*count, seed, func(i int, r *rand.Rand) (cells []any) {
		own := traits.RawRowView(i % count)
		for _, trait := range own[:4] {
			cells = append(cells, trait+noise*r.NormFloat64())
		}
		return append(cells, own[0]+own[4] > 0)
	})
}

// Each subject has a level of its own, with a deviation of 2, that nothing but its identifiers tells.
func TestVisitsOfOneIDAreHeldOutWithoutItsName(t *testing.T) {
	traits := NormalMatrix(100, 2, 1)
	table := madeUp("id,surname,age,dose,y", 600, 1, func(i int, r *rand.Rand) []any {
		own, dose := traits.RawRowView(i/6), r.NormFloat64()
		return []any{fmt.Sprint("P", i/6), fmt.Sprint("n", i/6), own[0], dose, own[0] + dose + 2*own[1]}
	})
	for _, groups := range []string{"", "id"} {
		options := linearFit()
		options.Groups = groups
		reg := fitY(t, table, options)
		wantBetween(t, "claimed error", claimed(reg, "RMSE"), 1.6, 2.4)
		wantSummary(t, reg, `Left out: "surname" (identifiers)`)
	}
}

func TestPostcodesAndShopsStayInputs(t *testing.T) {
	for _, name := range []string{"postcode", "shop_id", "outlet"} {
		table := madeUp(name+",lat,size,rooms,y", 600, 1, func(i int, r *rand.Rand) []any {
			place := float64(i % 100)
			return []any{fmt.Sprint("P", place), place / 7, r.Float64(), r.IntN(5), math.Sin(place) + 0.1*r.NormFloat64()}
		})
		reg := fitY(t, table, linearFit())
		if useOf(reg.Columns(), name).Role != RoleInput || rmseOn(reg, table) > 0.2 {
			t.Errorf("%v", reg)
		}
	}
}

func TestInputsThatOnlyLookLikeGroupsAreKept(t *testing.T) {
	for name, row := range map[string]func(k float64, r *rand.Rand) []any{
		"patient_weight": func(k float64, r *rand.Rand) []any { return []any{k, r.Float64(), r.Float64(), r.Float64(), k} },
		"employee_role": func(k float64, r *rand.Rand) []any {
			return []any{fmt.Sprint("r", k), r.Float64(), r.Float64(), r.Float64(), math.Sin(k)}
		},
		"alloy": func(k float64, r *rand.Rand) []any { // its properties are fixed, but the load varies
			return []any{fmt.Sprint("m", k), math.Cos(k), math.Cos(2 * k), r.Float64(), math.Sin(k)}
		},
		"setting": func(k float64, r *rand.Rand) []any { // all else follows it
			return []any{k, k + r.Float64(), k*k + r.Float64(), r.Float64() - k, k}
		},
	} {
		table := madeUp(name+",a,b,c,y", 200, 1, func(i int, r *rand.Rand) []any { return row(float64(i%20), r) })
		if reg := fitY(t, table, linearFit()); useOf(reg.Columns(), name).Role != RoleInput {
			t.Errorf("%v", reg)
		}
	}
}

func TestManyCopiesOfOneMeasuredInput(t *testing.T) {
	once := madeUp("x,y", 25, 1, func(_ int, r *rand.Rand) []any { return []any{r.Float64(), r.NormFloat64()} })
	wantSummary(t, fitY(t, once.Rows(slices.Repeat(rowset.All(25), 8)), linearFit()), "Merged: 175 rows")
	oversampled := slices.Concat(slices.Repeat(rowset.All(25), 2), slices.Repeat([]int{0, 1, 2}, 14))
	wantSummary(t, fitY(t, once.Rows(oversampled), linearFit()), "Merged: 67 rows")
}

// drifting draws rows whose level wanders with the step, so that neighbours in time predict each other.
func drifting(rows int, seed uint64) *Table {
	level := 0.0
	return madeUp("step,x,y", rows, seed, func(i int, r *rand.Rand) []any {
		level = 0.97*level + 0.25*r.NormFloat64()
		x := r.NormFloat64()
		return []any{i, x, x + level + 0.1*r.NormFloat64()}
	})
}

func TestOrderJudgesOnLaterRows(t *testing.T) {
	long(t)
	const series = 8
	covered := 0.0
	for seed := range uint64(series) {
		all := drifting(375, seed)
		shuffled := all.Rows(rand.New(rand.NewPCG(seed, 0)).Perm(300))
		reg, later := fitY(t, shuffled, FitOptions{Order: "step"}), all.Rows(rowset.All(375)[300:])
		covered += coverage(reg, later) / series
		for _, n := range Must(reg.Outside(later)) {
			if n.Column == "step" {
				t.Fatalf("a later row is outside: %v", n)
			}
		}
	}
	wantBetween(t, "coverage of later rows", covered, 0.82, 0.98)
}

// With no option the rows are held out at random, which says nothing of later ones.
func TestIntervalsGrowWithTheDriftOfLaterDates(t *testing.T) {
	long(t)
	for _, c := range []struct{ step, lo, hi float64 }{{0, 0.95, 1.2}, {0.1, 2.5, 12}} {
		level := 0.0
		reg := fitY(t, madeUp("date,y", 300, 1, func(i int, r *rand.Rand) []any {
			level += c.step * r.NormFloat64()
			return []any{newYear.AddDate(0, 0, i).Format(time.DateOnly), level + 0.2*r.NormFloat64()}
		}), FitOptions{})
		// After 100 days the walk has strayed by 1, which makes an error 5 times the noise.
		lo, hi := intervalsOn(reg, csvOf("date\n2021-06-01\n2022-02-04\n"), 0.9)
		wantBetween(t, fmt.Sprint("later width ÷ earlier, with steps of ", c.step), (hi[1]-lo[1])/(hi[0]-lo[0]), c.lo, c.hi)
	}
}

func TestOrderTrainsOnTheNewestRows(t *testing.T) {
	long(t)
	table := madeUp("step,kind,y", 300, 1, func(i int, r *rand.Rand) []any {
		if i >= 285 {
			return []any{i, "new", 5 + 0.1*r.NormFloat64()}
		}
		return []any{i, "old", 0.1 * r.NormFloat64()}
	})
	reg := fitY(t, table, FitOptions{Order: "step", Ignore: []string{"step"}})
	WantNear(t, "old and new", predictY(reg, csvOf("kind\nold\nnew\n")), []float64{0, 5}, 0.4)
}

func TestASmallValidationTableKeepsTheLevel(t *testing.T) {
	long(t)
	const trials = 40
	test, covered := madeUp("a,b,c,d,y", 500, 0, noisyWave), 0.0
	// So many weights on so few rows would stop at the epoch that flatters the validation rows most.
	options := FitOptions{
		Layers: []Layer{Dense{Units: 20, Activation: Tanh{}}}, Networks: 1,
		Training: &Training{Optimizer: Adam{Rate: 0.1}, Epochs: 60, BatchSize: 20},
	}
	for seed := range uint64(trials) {
		options.Validation = madeUp("a,b,c,d,y", 19, 1000+seed, noisyWave)
		covered += coverage(fitY(t, madeUp("a,b,c,d,y", 60, 1+seed, noisyWave), options), test) / trials
	}
	wantBetween(t, "coverage", covered, 0.875, 0.95)
}

func TestARareClassKeepsItsShareOfProbability(t *testing.T) {
	long(t)
	table := madeUp("a,b,c,y", 3000, 1, func(_ int, r *rand.Rand) []any {
		a, b := r.NormFloat64(), r.NormFloat64()
		return []any{a, b, r.NormFloat64(), r.Float64() < 0.03*math.Exp(0.7*a+0.5*math.Abs(b))}
	})
	clf := Must(FitClassifier(t.Context(), table, "y", FitOptions{}))
	probabilities, rare := Must(clf.Probabilities(table)), slices.Index(clf.Classes(), "true")
	var expected, actual float64
	for i, label := range Must(table.Strings("y")) {
		expected += probabilities.At(i, rare)
		if label == "true" {
			actual++
		}
	}
	wantBetween(t, "expected ÷ actual cases", expected/actual, 0.92, 1.08)
}
