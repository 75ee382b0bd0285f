package backprop

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/series"
)

func TestTableSharesNothingWithItsCaller(t *testing.T) {
	values, m := []float64{1, 2}, mat.NewDense(1, 2, []float64{1, 2})
	fromColumn, _ := NewTable(FloatColumn("x", values))
	fromMatrix, _ := TableFromMatrix(m.T(), []string{"x"})
	values[0] = 9
	m.Set(0, 0, 9)
	for _, table := range []*Table{fromColumn, fromMatrix} {
		got, _ := table.Floats(" X ")
		got[1], table.Names()[0] = 9, "y"
		if got := dumpTable(table); got != "x[1 2]" {
			t.Errorf("got %s", got)
		}
	}
}

func TestTableConstructorsRefuse(t *testing.T) {
	x := FloatColumn("x", []float64{1})
	second := func(_ *Table, err error) error { return err }
	type hidden struct {
		x int `backprop:"x"`
	}
	for message, err := range map[string]error{
		"at least one column": second(NewTable()),
		"column 2 has no":     second(NewTable(x, Column{})),
		"both named":          second(NewTable(x, StringColumn(" x", []string{"a"}))),
		"has 0 rows":          second(NewTable(x, FloatColumn("y", nil))),
		"matrix is nil":       second(TableFromMatrix((*mat.Dense)(nil), nil)),
		"needs at least":      second(TableFromMatrix(&mat.Dense{}, nil)),
		"there are 0 names":   second(TableFromMatrix(mat.NewDense(1, 1, nil), nil)),
		"not a struct":        second(TableFromStructs([]int{1})),
		"no exported fields":  second(TableFromStructs([]struct{}{})),
		"not exported":        second(TableFromStructs([]hidden{{x: 1}})),
		"is a []time.Time":    second(TableFromStructs([]struct{ When []time.Time }{})),
		"nil pointer":         second(TableFromStructs([]*struct{ X int }{nil})),
	} {
		wantTableError(t, err, message)
	}
}

func TestUnusableTablesReportWhy(t *testing.T) {
	good := readTestCSV(t, "x\n1\n")
	for message, table := range map[string]*Table{"nil": nil, "no columns": {}, "row 1 of": good.Rows([]int{1}), "row -1 of": good.Rows([]int{-1})} {
		_, floats := table.Floats("x")
		_, texts := table.Rows(nil).Strings("x")
		_, with := table.With()
		for _, err := range []error{floats, texts, with, table.WriteCSV(&strings.Builder{})} {
			wantTableError(t, err, message)
		}
		if table.Len() != 0 || len(table.Names()) != 0 || !strings.Contains(table.String(), message) {
			t.Errorf("%s: %d rows, names %q, %v", message, table.Len(), table.Names(), table)
		}
	}
}

func TestTableFindsColumns(t *testing.T) {
	table := readTestCSV(t, "Temp,temp,Größe,kind\n1,2,3,a\n")
	for name, want := range map[string]float64{"Temp": 1, " temp": 2, "GRO\u0308SSE": 3} {
		if got, err := table.Floats(name); err != nil || got[0] != want {
			t.Errorf("%q: %v, %v", name, got, err)
		}
	}
	for name, message := range map[string]string{"TEMP": "spell it exactly", "size": `"Größe", "kind"`, "kind": `line 2, column "kind": "a" is text`} {
		_, err := table.Floats(name)
		wantTableError(t, err, message)
	}
	_, err := readTestCSV(t, strings.Repeat("1,", 39)+"1").Floats("x")
	wantTableError(t, err, "and 10 more")

	more, _ := table.With(FloatColumn("TEMP", []float64{7}), StringColumn(" temp", []string{"hot"}))
	if got := dumpTable(more) + "; " + dumpTable(table); got != `Temp[1] temp["hot"] Größe[3] kind["a"] TEMP[7]; Temp[1] temp[2] Größe[3] kind["a"]` {
		t.Errorf("got %s", got)
	}
	_, err = table.With(FloatColumn("long", []float64{1, 2}))
	wantTableError(t, err, `"long" has 2 rows`)
}

func TestTableConvertsBetweenKinds(t *testing.T) {
	table, _ := NewTable(StringColumn("s", []string{"1.5", "None", "TRUE", "1e3"}), FloatColumn("x", []float64{1e6, math.NaN(), 0.1, math.Inf(1)}))
	if got, err := table.Floats("s"); fmt.Sprint(got, err) != "[1.5 NaN 1 1000] <nil>" {
		t.Errorf("got %v, %v", got, err)
	}
	if got, _ := table.Strings("x"); !slices.Equal(got, []string{"1000000", "", "0.1", "+Inf"}) {
		t.Errorf("got %q", got)
	}
	_, err := table.Floats("x")
	wantTableError(t, err, "row 3", "+Inf")

	labels := []string{"007", "+1", "1.50", "12E3", "12345678901234567891", "7"}
	table = readTestCSV(t, "x\n"+strings.Join(labels, "\n"))
	if got, _ := table.Rows([]int{0, 1, 2, 3, 4, 5}).Strings("x"); table.columns[0].IsText() || !slices.Equal(got, labels) {
		t.Errorf("got %q from %v", got, table)
	}
}

func TestColumnCategories(t *testing.T) {
	table := readTestCSV(t, "n,s\n10,b\n2.0,\n,B\n2.0,b\n5,gone\n").Rows([]int{0, 1, 2, 3})
	for j, want := range []string{"[1 0 -1 0] [2.0 10] <nil>", "[1 -1 0 1] [B b] <nil>"} {
		if got := fmt.Sprintln(table.columns[j].Categories()); got != want+"\n" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := fmt.Sprint(series.DifferingInCase([]string{"A", "b", "a", "a.", "c"})); got != "[[A a a.]]" {
		t.Errorf("got %s", got)
	}
}

func TestLevelIndexMatchesColumnsOfEitherKind(t *testing.T) {
	index := series.NewLevelIndex([]string{"007", "1.1", "1.10", "None", "é", "2.0"})
	for text, want := range map[string][]int32{
		"007\n7\n1.10\n1.1\n2\n3\nNone\nNA": {0, 0, 2, 1, 5, series.Unseen, 3, series.Missing},
		"e\u0301\nx\ny\n2\n":                {4, series.Unseen, series.Unseen, 5},
		"NA\nNA":                            {series.Missing, series.Missing},
		"None":                              {3},
	} {
		if got := index.Column(&readTestCSV(t, "c\n"+text).columns[0]); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
	if n := testing.AllocsPerRun(10, func() { _, _, _ = index.Text(" é"), index.Text("New"), index.Number(2) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestTableFromStructs(t *testing.T) {
	type Place struct{ Site string }
	type Secret struct{ Key string }
	type sample struct {
		*Place
		Secret `backprop:"-"`
		Dose   *float32 `backprop:"dose mg"`
		Count  uint8
		Shift  int
		Cured  bool
		note   string
	}
	rows := []*sample{{Place: &Place{"north"}, Dose: new(float32(0.5)), Count: 3, Shift: -1, Cured: true, note: "x"}, {}}
	table, err := TableFromStructs(rows)
	if err != nil {
		t.Fatal(err)
	}
	cured, _ := table.Strings("cured")
	if got := fmt.Sprint(dumpTable(table), cured); got != `Site["north" ""] dose mg[0.5 NaN] Count[3 0] Shift[-1 0] Cured[1 0][true false]` {
		t.Errorf("got %s", got)
	}
}
