package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// These tests are of what the one-call fit makes of a table's columns and rows.

// madeUp reads a CSV file of so many rows, whose cells a function draws.
func madeUp(header string, rows int, seed uint64, row func(i int, r *rand.Rand) []any) *Table {
	r := rand.New(rand.NewPCG(seed, 14))
	lines := []string{header}
	for i := range rows {
		var cells []string
		for _, v := range row(i, r) {
			cells = append(cells, fmt.Sprint(v))
		}
		lines = append(lines, strings.Join(cells, ","))
	}
	return csvOf(strings.Join(lines, "\n"))
}

func csvOf(text string) *Table { return Must(ReadCSV(strings.NewReader(text))) }

// linearFit is for tests in which the networks do not matter.
func linearFit() FitOptions {
	return FitOptions{Layers: []Layer{}, Training: &Training{Optimizer: LevenbergMarquardt{}, Epochs: 10}}
}

// long marks a test of several default fits, which take too long under an emulator.
func long(t *testing.T) {
	if testing.Short() {
		t.Skip("makes several default fits")
	}
	t.Parallel()
}

func fitY(t *testing.T, table *Table, options FitOptions) *Regressor {
	t.Helper()
	reg, err := FitRegressor(t.Context(), table, []string{"y"}, options)
	NoError(t, err)
	return reg
}

func predictY(reg *Regressor, table *Table) []float64 { return NumbersOf(Must(reg.Predict(table))) }

func rmseOn(reg *Regressor, table *Table) float64 {
	return floats.Distance(predictY(reg, table), Must(table.Floats("y")), 2) / math.Sqrt(float64(table.Len()))
}

func wantBetween(t *testing.T, what string, got, lo, hi float64) {
	t.Helper()
	t.Logf("%s: %.4g", what, got)
	if !(lo <= got && got <= hi) {
		t.Errorf("%s is %.4g; want %g to %g", what, got, lo, hi)
	}
}

func wantSummary(t *testing.T, model fmt.Stringer, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(model.String(), part) {
			t.Errorf("%q is not in\n%v", part, model)
		}
	}
}

func useOf(columns []ColumnUse, name string) ColumnUse {
	return columns[slices.IndexFunc(columns, func(c ColumnUse) bool { return c.Name == name })]
}

func TestRowCountersAreLeftOut(t *testing.T) {
	noise := NumbersOf(NormalMatrix(120, 1, 1))
	slices.Sort(noise)
	for _, name := range []string{"No", "Nr", "sno", "序号", "sıra", "rad", "X"} {
		table := madeUp(name+",a,y,class", 120, 1, func(i int, r *rand.Rand) []any {
			return []any{i + 1, r.Float64(), noise[i], i / 60}
		})
		someRows := table.Rows(rand.New(rand.NewPCG(1, 1)).Perm(120)[:90])
		for _, table := range []*Table{table, someRows} {
			options := linearFit()
			options.Ignore = []string{"class"}
			byNumber := fitY(t, table, options).Columns()
			options.Ignore = []string{"y"}
			byClass := Must(FitClassifier(t.Context(), table, "class", options)).Columns()
			want := ColumnUse{Name: name, Role: RoleLeftOut, Detail: "row numbers"}
			if useOf(byNumber, name) != want || useOf(byClass, name) != want {
				t.Errorf("%s in %d rows: %v and %v", name, table.Len(), byNumber, byClass)
			}
		}
	}
}

func TestColumnsThatOnlyLookLikeCountersAreKept(t *testing.T) {
	for _, c := range []struct {
		name         string
		first        int
		slope, noise float64
	}{
		{"Baujahr", 1950, 0, 1}, {"ano", 1950, 0, 1}, {"week", 1, 0, 1}, {"t", 0, 0, 1},
		{"a1", 0, 2, 0}, {"a2", 1, 0.1, 1}, {"celsius", 20, 0.1, 1}, {"depth (m)", 1, 0, 1}, {"a3", 1, 2, 0.5},
	} {
		table := madeUp(c.name+",a,y", 60, 1, func(i int, r *rand.Rand) []any {
			return []any{c.first + i, r.Float64(), c.slope*float64(i) + c.noise*r.NormFloat64()}
		})
		if reg := fitY(t, table, linearFit()); len(reg.Inputs()) != 2 {
			t.Errorf("%v", reg)
		}
	}
	gas := madeUp("NO,a,y", 20, 1, func(i int, r *rand.Rand) []any { return []any{i * 377 % 900, r.Float64(), r.Float64()} })
	if reg := fitY(t, gas, linearFit()); len(reg.Inputs()) != 2 {
		t.Errorf("%v", reg)
	}
	only := madeUp("No,y", 40, 1, func(i int, r *rand.Rand) []any { return []any{i + 1, r.Float64()} })
	if got := fitY(t, only, linearFit()).Inputs(); len(got) != 1 {
		t.Errorf("the inputs are %q", got)
	}
}

func TestSentinelInputsCountAsGaps(t *testing.T) {
	for _, c := range []struct{ sentinel, lo, hi, share float64 }{
		{-999, -10, 35, 0.1}, {-200, 2, 1400, 0.6}, {9999, 980, 1040, 0.01}, {99, 1, 5, 0.05}, {-999.9, -400, 400, 0.05},
	} {
		draw := func(gap any) *Table {
			return madeUp("x,z,y", 200, 1, func(i int, r *rand.Rand) []any {
				u, z := r.Float64(), r.Float64()
				if float64(i) < 200*c.share {
					return []any{gap, z, u + z}
				}
				return []any{c.lo + u*(c.hi-c.lo), z, u + z}
			})
		}
		marked, blank := draw(c.sentinel), draw("")
		reg := fitY(t, marked, linearFit())
		WantNear(t, fmt.Sprint(c), predictY(reg, marked), predictY(fitY(t, blank, linearFit()), blank), 0)
		wantSummary(t, reg, fmt.Sprint(c.sentinel, " counts as missing"))
		if found := Must(reg.Outside(marked)); found != nil {
			t.Errorf("%v: the training rows are outside: %v", c, found)
		}
	}
}

func TestSentinelsThatTrainingNeverMet(t *testing.T) {
	reg := fitY(t, madeUp("x,y", 50, 1, func(_ int, r *rand.Rand) []any {
		x := 30 * r.Float64()
		return []any{x, 2 * x}
	}), linearFit())
	got := predictY(reg, csvOf("x\nNA\n-999\n9999\n"))
	WantNear(t, "as for a gap", got, []float64{got[0], got[0], got[0]}, 0)
	if found := Must(reg.Outside(csvOf("x\n-999\n"))); len(found) != 1 || found[0].Value != -999 {
		t.Errorf("outside: %v", found)
	}
	one := Must(Must(NewScorer[struct{ X float64 }](reg)).Value(struct{ X float64 }{-999}))
	WantNear(t, "in a Scorer", []float64{one}, got[:1], 1e-9)
}

func TestFalseTargetsAreSetAside(t *testing.T) {
	for _, c := range []struct {
		value float64
		rows  int
	}{{9999, 1}, {-999, 20}, {-200, 100}, {12345.6, 1}} {
		draw := func(mark any) *Table {
			return madeUp("x,y", 200, 1, func(i int, r *rand.Rand) []any {
				x, noise := r.NormFloat64(), 0.1*r.NormFloat64()
				if i >= 7 && i < 7+c.rows {
					return []any{x, mark}
				}
				return []any{x, x + noise}
			})
		}
		reg, clean := fitY(t, draw(c.value), linearFit()), draw("")
		WantNear(t, fmt.Sprint(c), predictY(reg, clean), predictY(fitY(t, clean, linearFit()), clean), 0)
		wantSummary(t, reg, fmt.Sprintf(`"y" is %v in %d row`, c.value, c.rows), "from row 7")

		options := linearFit()
		options.Bounds = map[string][2]float64{"y": {-1e5, math.Inf(1)}}
		wantSummary(t, fitY(t, draw(c.value), options), "Set aside")
		options.Bounds = map[string][2]float64{"y": {-1e5, 1e5}}
		wantSummary(t, fitY(t, draw(c.value), options), "fitted on 200 rows")
	}
}

func TestDoubtfulTargetsAreAskedAbout(t *testing.T) {
	for _, c := range []struct{ value, hi float64 }{{-200, 400}, {999.9, 360}, {5555, 3}} {
		table := madeUp("x,y", 100, 1, func(i int, r *rand.Rand) []any {
			if i%20 == 4 {
				return []any{r.Float64(), c.value}
			}
			return []any{r.Float64(), c.hi * r.Float64()}
		})
		options := linearFit()
		err := ErrorOf(FitRegressor(t.Context(), table, []string{"y"}, options))
		WantError(t, err, fmt.Sprintf(`"y" is %v in 5 rows, from row 4`, c.value), "FitOptions.Bounds")
		options.Bounds = map[string][2]float64{"y": {0, c.hi}}
		wantSummary(t, fitY(t, table, options), "fitted on 95 rows")
		options.Bounds = map[string][2]float64{"y": {-200, 6000}}
		wantSummary(t, fitY(t, table, options), "fitted on 100 rows")
	}
}

func TestAnInputCalledNA(t *testing.T) {
	levels := []string{"NA", "EU", "other", ""}
	table := madeUp("region,x,y", 80, 1, func(i int, r *rand.Rand) []any { return []any{levels[i%4], r.Float64(), i % 4} })
	WantNear(t, "predictions", predictY(fitY(t, table, linearFit()), table)[:4], []float64{0, 1, 2, 3}, 1e-3)
}

func TestTrueTailsAreKept(t *testing.T) {
	for name, draw := range map[string]func(r *rand.Rand) float64{
		"Pareto":      func(r *rand.Rand) float64 { return 1 / r.Float64() },
		"Cauchy":      func(r *rand.Rand) float64 { return r.NormFloat64() / r.NormFloat64() },
		"lognormal":   func(r *rand.Rand) float64 { return math.Round(100 * math.Exp(2*r.NormFloat64())) },
		"rare claims": func(r *rand.Rand) float64 { return float64(r.IntN(100)/99) * 5000 * r.ExpFloat64() },
		"price list":  func(r *rand.Rand) float64 { return []float64{19, 29, 49, 79, 129, 999}[r.IntN(6)] },
		"losses":      func(r *rand.Rand) float64 { return math.Round(3*r.NormFloat64()) * 100 },
	} {
		for seed := range uint64(20) {
			table := madeUp("x,y", 300, seed, func(_ int, r *rand.Rand) []any { return []any{r.Float64(), draw(r)} })
			options := FitOptions{Layers: []Layer{}, Networks: 1, Training: &Training{Epochs: 1}}
			if reg := fitY(t, table, options); !strings.Contains(reg.String(), "fitted on 300 rows") {
				t.Errorf("%s, seed %d: %v", name, seed, reg)
			}
		}
	}
}

func TestCommonCodesAreKeptBesideALongTail(t *testing.T) {
	for _, common := range []float64{0.15, 0.4} {
		table := madeUp("code,x,y", 600, 1, func(i int, r *rand.Rand) []any {
			if k := r.IntN(3); r.Float64() < common {
				return []any{fmt.Sprint("common", k), r.Float64(), 10 * (k + 1)}
			}
			return []any{fmt.Sprint("rare", i), r.Float64(), 0}
		})
		got := predictY(fitY(t, table, linearFit()), csvOf("code,x\ncommon0,0.5\ncommon2,0.5\nnew,0.5\n"))
		WantNear(t, fmt.Sprint(common), got, []float64{10, 30, 0}, 0.01)
	}
}

func TestNumbersInTextAreNumbers(t *testing.T) {
	type row struct {
		X json.Number
		Y float64
	}
	var rows []row
	var plain, grouped []string
	var y []float64
	for i := range 40 {
		x := 1000 + 37.5*float64(i)
		y = append(y, 2*x)
		rows = append(rows, row{X: json.Number(fmt.Sprint(x)), Y: 2 * x})
		plain = append(plain, fmt.Sprint(x))
		grouped = append(grouped, fmt.Sprintf("%d,%05.1f", int(x/1000), math.Mod(x, 1000)))
	}
	for name, table := range map[string]*Table{
		"json.Number": Must(TableFromStructs(rows)),
		"plain":       Must(NewTable(StringColumn("x", plain), FloatColumn("y", y))),
		"grouped":     Must(NewTable(StringColumn("x", grouped), FloatColumn("y", y))),
	} {
		reg := fitY(t, table, linearFit())
		WantNear(t, name, predictY(reg, table), y, 0.1)
		WantNear(t, name, predictY(reg, csvOf("x\n1234\n")), []float64{2468}, 0.1)
	}
}

func TestAClassCalledNA(t *testing.T) {
	classify := func(options FitOptions, labels ...string) (*Classifier, error) {
		return FitClassifier(t.Context(), madeUp("x,y", 120, 1, func(i int, r *rand.Rand) []any {
			return []any{float64(i%len(labels)) + r.Float64()/2, labels[i%len(labels)]}
		}), "y", options)
	}
	asked := linearFit()
	asked.Categories = []string{"y"}
	for name, clf := range map[string]*Classifier{
		"among codes":       Must(classify(linearFit(), "NA", "EU", "AS")),
		"beside empty ones": Must(classify(linearFit(), "NA", "low", "high", "")),
		"as asked":          Must(classify(asked, "NA", "low", "high")),
	} {
		if got := Must(clf.Predict(csvOf("x\n0.2\n"))); got[0] != "NA" {
			t.Errorf("%s: predicted %q by %v", name, got, clf)
		}
	}
	WantError(t, ErrorOf(classify(linearFit(), "NA", "low", "high")), `"NA" in 40 of its 120 rows`, "CSVOptions.Missing")
	for _, labels := range [][]string{{"NA", "0", "1"}, {"?", "low", "high"}, {"NA", "T", "F"}} {
		if clf, err := classify(linearFit(), labels...); err == nil && len(clf.Classes()) != 2 {
			t.Errorf("of %q the classes are %q", labels, clf.Classes())
		}
	}
}

func TestColumnsSayWhatBecameOfEach(t *testing.T) {
	table := madeUp("name,x,lab,w,batch,step,note,y", 40, 1, func(i int, r *rand.Rand) []any {
		return []any{fmt.Sprint("n", i), i % 7, "A", 1 + i%2, i % 8, i, "-", r.Float64()}
	})
	options := linearFit()
	options.Weights, options.Groups, options.Order, options.Ignore = "w", "batch", "step", []string{"note", "step"}
	want := []ColumnUse{
		{Name: "x", Role: RoleInput, Detail: "0 to 6"},
		{Name: "y", Role: RoleTarget},
		{Name: "name", Role: RoleLeftOut, Detail: "identifiers"},
		{Name: "lab", Role: RoleLeftOut, Detail: "constant"},
		{Name: "w", Role: RoleWeights},
		{Name: "batch", Role: RoleGroups},
		{Name: "step", Role: RoleOrder},
		{Name: "note", Role: RoleLeftOut, Detail: "as asked"},
	}
	if got := fitY(t, table, options).Columns(); !slices.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestGroupsOrderAndBoundsRefusals(t *testing.T) {
	table := csvOf("x,one,gaps,s,y\n1,7,1,a,1\n2,7,,b,2\n3,7,3,a,4\n4,7,4,b,3\n")
	with := func(o FitOptions) error { return ErrorOf(FitRegressor(t.Context(), table, []string{"y"}, o)) }
	bounds := func(name string, lo, hi float64) FitOptions {
		return FitOptions{Bounds: map[string][2]float64{name: {lo, hi}}}
	}
	WantErrors(t, map[string]error{
		"named in Groups":               with(FitOptions{Groups: "q"}),
		"targets and again in Order":    with(FitOptions{Order: "y"}),
		"Groups and again in Inputs":    with(FitOptions{Groups: "s", Inputs: []string{"x", "s"}}),
		"one group only":                with(FitOptions{Groups: "one"}),
		"one value only":                with(FitOptions{Order: "one"}),
		"row 1 (counting from 0) has n": with(FitOptions{Order: "gaps"}),
		"takes times or numbers":        with(FitOptions{Order: "s"}),
		"both Validation and Order":     with(FitOptions{Order: "x", Validation: table}),
		"is not a target":               with(bounds("x", 0, 1)),
		"are 1 and 0":                   with(bounds("y", 1, 0)),
		"check their units":             with(bounds("y", 0, 1)),
		"are NaN and 1":                 with(bounds("y", math.NaN(), 1)),
		"Bounds cannot apply":           ErrorOf(FitClassifier(t.Context(), table, "s", bounds("s", 0, 1))),
	})
}

func TestANewPostcodeIsOutsideThoughItIsANumber(t *testing.T) {
	reg := fitY(t, madeUp("zipcode,area,y", 200, 1, func(i int, r *rand.Rand) []any {
		return []any{98000 + 2*(i%50), 2 * (i % 40), r.Float64()}
	}), linearFit())
	found := Must(reg.Outside(csvOf("zipcode,area\n98010,11\n98011,11\n")))
	if len(found) != 1 || found[0].Row != 1 || found[0].Column != "zipcode" {
		t.Errorf("outside: %v", found)
	}
}
