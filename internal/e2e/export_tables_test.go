package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// columnOf makes a column of so many rows from a function of the row.
func columnOf[T float64 | string | time.Time](name string, rows int, value func(i int) T) Column {
	values := make([]T, rows)
	for i := range values {
		values[i] = value(i)
	}
	switch values := any(values).(type) {
	case []float64:
		return FloatColumn(name, values)
	case []string:
		return StringColumn(name, values)
	default:
		return TimeColumn(name, values.([]time.Time))
	}
}

// exportRows returns the named columns of a table as an export takes them, row by row.
func exportRows(table *Table, names []string) [][]any {
	rows := make([][]any, table.Len())
	for _, name := range names {
		switch Must(table.Kind(name)) {
		case KindNumber:
			appendColumn(rows, Must(table.Floats(name)))
		case KindTime:
			appendColumn(rows, Must(table.Times(name)))
		default:
			appendColumn(rows, Must(table.Strings(name)))
		}
	}
	return rows
}

func appendColumn[T any](rows [][]any, values []T) {
	for i, v := range values {
		rows[i] = append(rows[i], v)
	}
}

// tableCases gathers the answers of models that are fitted on one table to the rows of another.
type tableCases struct {
	testing.TB
	training, query *Table
	cases           []exportCase
}

// regressor fits a model whose summary must show the parts, lest the case pass without testing them.
func (c *tableCases) regressor(name string, targets []string, o FitOptions, parts ...string) {
	c.Helper()
	reg, err := FitRegressor(c.Context(), c.training, targets, o)
	NoError(c, err)
	for _, part := range parts {
		if !strings.Contains(reg.String(), part) {
			c.Errorf("%s no longer uses %q:\n%v", name, part, reg)
		}
	}
	c.addRegressor(name, reg)
}

func (c *tableCases) addRegressor(name string, reg *Regressor) {
	e := exportCase{name: name, model: reg, columns: reg.Inputs(), rows: exportRows(c.query, reg.Inputs())}
	e.want = Must(reg.Predict(c.query))
	for _, target := range reg.Targets() {
		e.spreads = append(e.spreads, stat.StdDev(Must(c.training.Floats(target)), nil))
	}
	c.cases = append(c.cases, e)
	for _, level := range []float64{0.9, 0.5, 0.97} {
		if lower, upper, err := reg.Intervals(c.query, level); err == nil { // few rows reach no high level
			e.name, e.level, e.want = fmt.Sprint(name, " at ", level), level, new(mat.Dense)
			e.want.Augment(lower, upper)
			c.cases = append(c.cases, e)
		}
	}
}

func (c *tableCases) classifier(name, target string, o FitOptions) {
	c.Helper()
	clf, err := FitClassifier(c.Context(), c.training, target, o)
	NoError(c, err)
	c.addClassifier(name, clf)
}

func (c *tableCases) addClassifier(name string, clf *Classifier) {
	c.cases = append(c.cases, exportCase{
		name: name, model: clf, columns: clf.Inputs(), rows: exportRows(c.query, clf.Inputs()),
		want: Must(clf.Probabilities(c.query)), labels: Must(clf.Predict(c.query)),
	})
}

// quick adds settings that train next to nothing.
func quick(o FitOptions) FitOptions {
	o.Layers = []Layer{Dense{Units: 5, Activation: Tanh{}}}
	o.Training, o.Networks = &Training{Epochs: 3}, 2
	return o
}

// tableExports has models fitted by the default recipe, and with each option that changes what they compute.
func tableExports(t testing.TB) []exportCase {
	return slices.Concat(awkwardExports(t), calendarExports(t), priceExports(t), treeExports(t))
}

// awkwardName would break out of a comment, a string or a tag that was not quoted.
const awkwardName = "a\"`*/\\\n}; math.\u202eVECTOR %d"

// awkwardTable has gaps, rare levels, numeric categories, and names that clash with
// each other and with those in exported files. Its last three columns are targets.
func awkwardTable() *Table {
	const rows = 60
	noise, nan := NormalMatrix(rows, 3, 4), math.NaN()
	a := func(i int) float64 { return noise.At(i, 0) }
	return Must(NewTable(
		columnOf("dose (mg)", rows, func(i int) float64 { return 50 + 9*a(i) }),
		columnOf(awkwardName, rows, func(i int) string {
			return []string{"north", "café", awkwardName, "", "None", "1.50", "north", fmt.Sprint("rare", i)}[i%8]
		}),
		columnOf("dose mg", rows, func(i int) float64 { return []float64{nan, noise.At(i, 1)}[min(i%7, 1)] }),
		columnOf("2nd gear", rows, func(i int) float64 { return []float64{1, 2.5, 4, nan}[i%4] }),
		columnOf("output", rows, func(i int) float64 { return noise.At(i, 2) }),
		columnOf("label", rows, func(i int) string { return []string{"True", "off"}[i%2] }),
		columnOf("y", rows, func(i int) float64 {
			return 1000 + 300*(a(i)*noise.At(i, 1)+float64(i%4)+float64(i%8)/2)
		}),
		columnOf("z", rows, func(i int) float64 { return 1e-3 * a(i) }),
		columnOf("kind", rows, func(i int) string {
			return []string{"low", awkwardName, "high"}[min(int(math.Abs(2*a(i))), 2)]
		})))
}

func awkwardExports(t testing.TB) []exportCase {
	nan := math.NaN()
	c := tableCases{TB: t, training: awkwardTable(), query: Must(NewTable(
		FloatColumn("dose (mg)", []float64{50, 41, nan, 62, 55, 48, 90, 50, 51}),
		FloatColumn("dose mg", []float64{0, nan, 1, -2, 0.5, nan, 1, 0, -1}),
		FloatColumn("output", []float64{1, 0, -1, 2, nan, 0, 1, 0.25, 3}),
		FloatColumn("2nd gear", []float64{1, 2.5, 4, nan, 3, -7, 1, 4, 2.5}),
		StringColumn("label", []string{"True", "off", "", "1.0", " true", "NA", " off", "OFF", " NA"}),
		StringColumn(
			awkwardName,
			[]string{"north", "cafe\u0301", awkwardName, "", "None", "1.5", "rare7", "new", "N/A"},
		),
	))}
	targets, gear := []string{"y", "z", "kind"}, []string{"2nd gear"}
	c.regressor("noiseless", targets[:1], FitOptions{Ignore: targets[1:]})
	c.regressor("default regressor", targets[:2], FitOptions{Ignore: []string{"kind", "dose (mg)"}})
	c.regressor("few weights", targets[1:2], FitOptions{Ignore: []string{"y", "kind"}, MaxWeights: 8})
	c.classifier("default classifier", "kind", FitOptions{Ignore: targets[:2]})
	c.regressor("per target", targets[:2], quick(FitOptions{Ignore: targets[2:], PerTarget: true, Categories: gear}))
	c.regressor(
		"components",
		targets[:2],
		quick(FitOptions{Ignore: targets[2:], Components: 2, Scaler: MinMaxScaler{}}),
	)
	c.regressor("one number", targets[:1], quick(FitOptions{Inputs: []string{"output"}}))
	categories := []string{gear[0], awkwardName}
	c.classifier("two classes from categories", "label", quick(FitOptions{Inputs: categories, Categories: gear}))

	c.training = Must(NewTable(
		columnOf(gear[0], 600, func(i int) float64 { return 4 - float64(i%300)/2 }),
		columnOf(awkwardName, 600, func(i int) string { return fmt.Sprint("rare", i%300) }),
		FloatColumn("y", NumbersOf(NormalMatrix(600, 1, 6)))))
	c.regressor("pooled", targets[:1], quick(FitOptions{Categories: categories}), "pooled")

	const long = 1e15 + 1
	c.training = Must(
		NewTable(FloatColumn("code", []float64{long, 2, long, 2}), FloatColumn("y", []float64{1, 2, 1, 2})),
	)
	c.query = Must(NewTable(FloatColumn("code", []float64{long, 2, long - 1})))
	first := len(c.cases)
	c.regressor("long codes", targets[:1], FitOptions{Categories: []string{"code"}})
	for i := first; i < len(c.cases); i++ {
		c.cases[i].onlyFloat64 = true
	}
	return c.cases
}

// calendarExports ask about the ends of days, months and centuries, in other zones too.
func calendarExports(t testing.TB) []exportCase {
	start, r := time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC), rand.New(rand.NewPCG(1, 1))
	within := func(days int) time.Time { return start.Add(time.Duration(r.IntN(days*86400)) * time.Second) }
	never := time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	times := []time.Time{{}, never, time.Date(2022, 12, 25, 23, 30, 0, 0, time.FixedZone("", -8*3600))}
	for _, year := range []int{1900, 1969, 2000, 2022, 2024, 2100} {
		for _, month := range []time.Month{1, 3, 8} {
			first := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
			times = append(times, first, first.Add(-time.Second/2))
		}
	}
	for range 15 {
		times = append(times, within(40), within(1500))
	}
	c := tableCases{TB: t, query: Must(NewTable(TimeColumn("when", times)))}
	fit := func(name string, rows int, when func(i int) time.Time, effect func(time.Time) float64, parts ...string) {
		c.training = Must(NewTable(columnOf("when", rows, when)))
		times := Must(c.training.Times("when"))
		sales := func(i int) float64 { return effect(times[i]) + 0.1*r.NormFloat64() }
		c.training = Must(c.training.With(columnOf("sales", rows, sales)))
		c.regressor(name, []string{"sales"}, quick(FitOptions{}), parts...)
	}
	jagged := func(n int) float64 { return math.Sin(float64(n * n)) }

	fit("years", 2400, func(i int) time.Time { return []time.Time{{}, within(3 * 365)}[min(i%50, 1)] },
		func(when time.Time) float64 {
			_, month, day := when.Date()
			if month == 12 && day == 25 {
				return 30
			}
			return jagged(when.Hour()) + jagged(int(when.Weekday())) + jagged(int(month)) + jagged(day)
		},
		"season", "time of day", "hour", "weekday", ", month", "day of the month", "days of the year")
	fit("days", 400, func(i int) time.Time { return []time.Time{never, within(40)}[min(i%30, 1)] },
		func(when time.Time) float64 { return jagged(when.YearDay()) }, "particular day", "9999-12-31")

	clock := func(int) string { return within(1).Format(time.TimeOnly) }
	c.training = Must(NewTable(columnOf("when", 60, clock), FloatColumn("sales", NumbersOf(NormalMatrix(60, 1, 1)))))
	c.regressor("times of day", []string{"sales"}, quick(FitOptions{}), "time of day")
	return c.cases
}

// priceTable has a skewed price and a share, from numbers with a sentinel and with much-repeated values.
func priceTable(rows int, seed uint64) *Table {
	noise := NormalMatrix(rows, 4, seed)
	size := func(i int) float64 { return noise.At(i, 0) }
	floor := func(i int) float64 { return math.Round(math.Abs(3*noise.At(i, 1))) / 10 }
	return Must(NewTable(
		columnOf("size", rows, size),
		columnOf("level", rows, floor),
		columnOf("reading", rows, func(i int) float64 { return []float64{-999, 20 + noise.At(i, 2)}[min(i%9, 1)] }),
		columnOf("town", rows, func(i int) string { return fmt.Sprint("town", i*i%23) }),
		columnOf("price", rows, func(i int) float64 {
			return 1e5 * math.Exp(size(i)+math.Sin(40*floor(i))/2+float64(i*i%23%3)/3+0.2*noise.At(i, 3))
		}),
		columnOf("share", rows, func(i int) float64 { return min(max(50+60*size(i)+9*noise.At(i, 3), 0), 100) })))
}

// priceQuery has usual rows, and then rows ever further from them.
func priceQuery() *Table {
	query := priceTable(30, 2)
	sizes := Must(query.Floats("size"))
	copy(sizes[24:], []float64{math.NaN(), 4, -4, 9, -30, 1e6})
	towns := Must(query.Strings("town"))
	copy(towns[20:], []string{"", "new"})
	return Must(query.With(FloatColumn("size", sizes), StringColumn("town", towns)))
}

func priceExports(t testing.TB) []exportCase {
	c := tableCases{TB: t, training: priceTable(300, 1), query: priceQuery()}
	targets := []string{"price", "share"}
	c.regressor("prices", targets[:1], FitOptions{Ignore: targets[1:]}, "-999 counts as missing")
	bounds := map[string][2]float64{"share": {0, 100}, "price": {2e4, math.Inf(1)}}
	c.regressor("bounds", targets, quick(FitOptions{Bounds: bounds}))
	return c.cases
}

// ruleTable has a skewed price and classes of a kind, which both follow thresholds.
func ruleTable(rows int, seed uint64) *Table {
	noise := NormalMatrix(rows, 3, seed)
	level := func(i int) int {
		if noise.At(i, 0) > 0.3 && noise.At(i, 1) < 0.6 {
			return i%5/3 + 1
		}
		return i % 5 / 3
	}
	return Must(NewTable(
		columnOf("size", rows, func(i int) float64 { return noise.At(i, 0) }),
		columnOf("age", rows, func(i int) float64 { return noise.At(i, 1) }),
		columnOf("town", rows, func(i int) string { return fmt.Sprint("town", i%5) }),
		columnOf("price", rows, func(i int) float64 { return math.Exp(float64(level(i)) + noise.At(i, 2)/10) }),
		columnOf("kind", rows, func(i int) string { return fmt.Sprint("kind", level(i)) })))
}

func treeExports(t testing.TB) []exportCase {
	c := tableCases{TB: t, training: ruleTable(400, 1), query: ruleTable(20, 2)}
	c.regressor("trees with a link", []string{"price"}, FitOptions{Ignore: []string{"kind"}}, "trees")
	clf := Must(FitClassifier(t.Context(), c.training, "kind", FitOptions{Ignore: []string{"price"}}))
	if !strings.Contains(clf.String(), "trees") {
		t.Errorf("the classifier no longer uses trees:\n%v", clf)
	}
	c.addClassifier("trees for classes", clf)
	return c.cases
}
