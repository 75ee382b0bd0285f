package backprop

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/testutil"
)

func readTestCSV(t testing.TB, text string, options ...CSVOptions) *Table {
	t.Helper()
	table, err := ReadCSV(strings.NewReader(text), options...)
	if err != nil {
		t.Fatalf("%.200q: %v", text, err)
	}
	return table
}

// dumpTable shows numbers bare and text in quotes.
func dumpTable(table *Table) string {
	var columns []string
	for _, c := range table.columns {
		if texts, _ := table.Strings(c.Name); c.IsText() {
			columns = append(columns, fmt.Sprintf("%s%q", c.Name, texts))
		} else {
			columns = append(columns, fmt.Sprint(c.Name, c.Numbers))
		}
	}
	return strings.Join(columns, " ")
}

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
		testutil.WantError(t, err, message)
	}
}

func TestUnusableTablesReportWhy(t *testing.T) {
	good := readTestCSV(t, "x\n1\n")
	for message, table := range map[string]*Table{
		"nil": nil, "no columns": {}, "row 1 of": good.Rows([]int{1}),
		"row -1 of": good.Rows([]int{-1}),
	} {
		_, floats := table.Floats("x")
		_, texts := table.Rows(nil).Strings("x")
		_, with := table.With()
		for _, err := range []error{floats, texts, with, table.WriteCSV(&strings.Builder{})} {
			testutil.WantError(t, err, message)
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
	for name, message := range map[string]string{
		"TEMP": "spell it exactly", "size": `"Größe", "kind"`,
		"kind": `line 2, column "kind": "a" is text`,
	} {
		_, err := table.Floats(name)
		testutil.WantError(t, err, message)
	}
	_, err := readTestCSV(t, strings.Repeat("1,", 39)+"1").Floats("x")
	testutil.WantError(t, err, "and 10 more")

	more, _ := table.With(FloatColumn("TEMP", []float64{7}), StringColumn(" temp", []string{"hot"}))
	const want = `Temp[1] temp["hot"] Größe[3] kind["a"] TEMP[7]; Temp[1] temp[2] Größe[3] kind["a"]`
	if got := dumpTable(more) + "; " + dumpTable(table); got != want {
		t.Errorf("got %s", got)
	}
	_, err = table.With(FloatColumn("long", []float64{1, 2}))
	testutil.WantError(t, err, `"long" has 2 rows`)
}

func TestTableConvertsBetweenKinds(t *testing.T) {
	table, _ := NewTable(StringColumn("s", []string{"1.5", "None", "TRUE", "1e3"}),
		FloatColumn("x", []float64{1e6, math.NaN(), 0.1, math.Inf(1)}))
	if got, err := table.Floats("s"); fmt.Sprint(got, err) != "[1.5 NaN 1 1000] <nil>" {
		t.Errorf("got %v, %v", got, err)
	}
	if got, _ := table.Strings("x"); !slices.Equal(got, []string{"1000000", "", "0.1", "+Inf"}) {
		t.Errorf("got %q", got)
	}
	_, err := table.Floats("x")
	testutil.WantError(t, err, "row 3", "+Inf")

	labels := []string{"007", "+1", "1.50", "12E3", "12345678901234567891", "7"}
	table = readTestCSV(t, "x\n"+strings.Join(labels, "\n"))
	if got, _ := table.Rows([]int{0, 1, 2, 3, 4, 5}).Strings("x"); table.columns[0].IsText() ||
		!slices.Equal(got, labels) {
		t.Errorf("got %q from %v", got, table)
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
	rows := []*sample{{Place: &Place{"north"}, Dose: new(float32(0.5)), Count: 3, Shift: -1, Cured: true,
		note: "x"}, {}}
	table, err := TableFromStructs(rows)
	if err != nil {
		t.Fatal(err)
	}
	cured, _ := table.Strings("cured")
	const want = `Site["north" ""] dose mg[0.5 NaN] Count[3 0] Shift[-1 0] Cured[1 0][true false]`
	if got := fmt.Sprint(dumpTable(table), cured); got != want {
		t.Errorf("got %s", got)
	}
}

func TestStrayWordIsAnErrorWhenItsColumnIsUsed(t *testing.T) {
	table := readTestCSV(t, "a,b\n1,2\n\n3,oops\n5,6\n7,8\n")
	_, err := table.Floats("b")
	testutil.WantError(t, err, `line 4, column "b"`, `"oops"`, "CSVOptions.Missing", "CSVOptions.Text")
	_, _, err = table.columns[1].Categories()
	testutil.WantError(t, err, "oops")
	if _, err := table.Floats("a"); err != nil {
		t.Error(err)
	}
	if got, err := table.Rows([]int{2, 0}).Floats("b"); err != nil || !slices.Equal(got, []float64{6, 2}) {
		t.Errorf("without the word: %v, %v", got, err)
	}

	text := "id,mass,ticket,level\n"
	for i := range 60 {
		text += fmt.Sprintf("%d,%d kg,%s%d,%s\n", i, i, []string{"", "PC "}[i%2], i,
			[]string{"low", "low", strconv.Itoa(i)}[i%3])
	}
	table = readTestCSV(t, text)
	for j, want := range []bool{false, false, true, false} {
		if c := table.columns[j]; c.IsText() != want {
			t.Errorf("%s is text: %v", c.Name, !want)
		}
	}
}

func TestCSVRoundTripAcrossChunks(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	const rows = 20_000
	words := []string{"", "plain", "a,b", "two\nlines\n\"x\"", `"`, "=1+1", "'=1", "007", "é", ",\n,"}
	x, text, late, ids := make([]float64, rows), make([]string, rows), make([]string, rows), make([]string, rows)
	for i := range rows {
		x[i] = []float64{math.NaN(), rng.NormFloat64(), math.Pow(10, 300*(2*rng.Float64()-1))}[rng.IntN(3)]
		text[i], ids[i] = words[rng.IntN(len(words))], fmt.Sprint("id", i)
		if late[i] = fmt.Sprintf("%02d.0", i%3); i > rows/4 { // looks numeric at first
			late[i] = "word"
		}
	}
	table, err := NewTable(FloatColumn("@x", x), StringColumn("text", text), StringColumn("late", late),
		StringColumn("id", ids))
	if err != nil {
		t.Fatal(err)
	}
	var file strings.Builder
	if err := table.WriteCSV(&file); err != nil {
		t.Fatal(err)
	}
	for _, procs := range []int{1, 4} {
		before := runtime.GOMAXPROCS(procs)
		if dumpTable(readTestCSV(t, file.String())) != dumpTable(table) {
			t.Errorf("the table changed, with GOMAXPROCS %d", procs)
		}
		_, err = ReadCSV(strings.NewReader(file.String() + "1\n" + file.String() + "2\n"))
		testutil.WantError(t, err, fmt.Sprintf("line %d has", strings.Count(file.String(), "\n")+1))
		runtime.GOMAXPROCS(before)
	}
}

type failingCSVWriter struct{}

func (failingCSVWriter) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestWriteCSV(t *testing.T) {
	table, _ := NewTable(FloatColumn("=x", []float64{-1, math.NaN()}), StringColumn("s", []string{"\t+cmd", ""}))
	var file strings.Builder
	if err := table.WriteCSV(&file); err != nil || file.String() != "'=x,s\n-1,'+cmd\nNA,\n" {
		t.Errorf("got %q, %v", file.String(), err)
	}
	testutil.WantError(t, table.WriteCSV(nil), "nil")
	if err := table.WriteCSV(failingCSVWriter{}); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("got %v", err)
	}
}

// FuzzReadCSV checks that any bytes give an error or a table whose text
// survives being written and read again.
func FuzzReadCSV(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,x\n", "T\n\na;b;\r\n1,5; \"x\"\"\" ;\r\n", "# a b\n1 \"c d\"\n2\t?\n", "\xff\xfea\x00",
		"a,b\n\"1,234\",-1e-3\nTotal,007",
	} {
		f.Add([]byte(seed), byte(0), int8(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, separator byte, header int8) {
		table, err := ReadCSV(bytes.NewReader(data), CSVOptions{Separator: rune(separator), Header: int(header)})
		if err != nil {
			testutil.WantError(t, err)
			return
		}
		var file strings.Builder
		if err := table.WriteCSV(&file); err != nil {
			t.Fatal(err)
		}
		again := readTestCSV(t, file.String(),
			CSVOptions{Separator: ',', Header: 1, Text: table.Names(), NoTotals: true})
		for j, name := range table.Names() {
			want, _ := table.Strings(name)
			got, err := again.Strings(name)
			same := func(g, w string) bool { return g == w || j == 0 && g == "NA" && w == "" }
			if err != nil || !slices.EqualFunc(got, want, same) {
				t.Fatalf("column %q was %q and is now %q, %v", name, want, got, err)
			}
		}
	})
}

func TestReadersRefuseTheirArguments(t *testing.T) {
	testutil.WantError(t, testutil.ErrorOf(ReadCSV((*os.File)(nil))), "nil")
	testutil.WantError(t, testutil.ErrorOf(ReadCSV(strings.NewReader("1"), CSVOptions{}, CSVOptions{})),
		"one CSVOptions")
	testutil.WantError(t, testutil.ErrorOf(TableFromRecords(nil)), "no rows")
	testutil.WantError(t, testutil.ErrorOf(TableFromSQL(nil)), "nil")
	var errs []error
	for _, err := range ReadCSVPieces(nil) {
		errs = append(errs, err)
	}
	testutil.WantError(t, errors.Join(errs...), "nil")
}

func TestTimesSurviveCSV(t *testing.T) {
	india := time.FixedZone("IST", 19800)
	for text, times := range map[string][]time.Time{
		"2024-02-01":                {time.Date(2024, 2, 1, 0, 0, 0, 0, time.UTC), {}},
		"1960-02-01 00:00:00":       {time.Date(1960, 2, 1, 0, 0, 0, 0, time.UTC), time.Unix(1e9, 1).UTC()},
		"2024-02-01T23:30:00+05:30": {time.Date(2024, 2, 1, 23, 30, 0, 0, india), time.Unix(0, 0).UTC()},
		"00:00:00": {time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC),
			time.Date(0, 1, 1, 9, 5, 0, 0, time.UTC)},
	} {
		table, _ := NewTable(TimeColumn("when", times))
		var file strings.Builder
		if err := table.WriteCSV(&file); err != nil {
			t.Fatal(err)
		}
		for _, table := range []*Table{table, readTestCSV(t, file.String())} {
			got, err := table.Times("when")
			texts, _ := table.Strings("when")
			kind, _ := table.Kind("when")
			same := func(a, b time.Time) bool { return a.Equal(b) && a.Hour() == b.Hour() }
			if !slices.EqualFunc(got, times, same) || texts[0] != text || kind != KindTime {
				t.Errorf("%s: got %s %v, written %q, %v", text, kind, got, texts, err)
			}
		}
	}
}

func TestKindsOfColumn(t *testing.T) {
	const text = "day,compact,site,kept\n1/2/2020,20200201,a,2020-01-01\n3/2/2020,20200203,b,2020-01-01\n" +
		"4/2/2020,20200204,b,2020-01-01\n"
	table := readTestCSV(t, text, CSVOptions{Text: []string{"kept"}})
	for name, want := range map[string]ColumnKind{
		"day": KindTime, "compact": KindNumber, "site": KindText,
		"kept": KindText,
	} {
		if got, err := table.Kind(name); got != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	numbers, _ := table.Floats("compact")
	times, _ := table.Times("compact")
	if got := fmt.Sprintf("%.0f %s", numbers[1], times[1].Format(time.DateOnly)); got != "20200203 2020-02-03" {
		t.Errorf("got %s", got)
	}
	testutil.WantError(t, testutil.ErrorOf(table.Times("day")), `line 2, column "day"`, "CSVOptions.DateOrder")
	testutil.WantError(t, testutil.ErrorOf(table.Times("site")), `"a" is not a date or time`)
	if got := table.String(); !strings.Contains(got, "day: times; line 2") || !strings.Contains(got, "spell dates") {
		t.Errorf("got %s", got)
	}
}

func TestTableFromStructsOfDatabasesAndJSON(t *testing.T) {
	type date struct{ time.Time }
	type order struct {
		time.Time
		Due   *date
		Paid  sql.NullTime
		Price sql.NullFloat64
		Shop  sql.Null[string]
		Count json.Number
	}
	day := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	table, err := TableFromStructs([]order{
		{Time: day, Due: &date{day}, Price: sql.NullFloat64{Valid: true},
			Shop: sql.Null[string]{V: "a", Valid: true}, Count: "12"},
		{Paid: sql.NullTime{Time: day}, Price: sql.NullFloat64{Float64: 5}},
	})
	const want = `Time["2024-03-01" ""] Due["2024-03-01" ""] Paid["" ""] Price[0 NaN] Shop["a" ""] Count[12 NaN]`
	if err != nil || dumpTable(table) != want {
		t.Fatalf("got %s, %v", dumpTable(table), err)
	}
	if kind, _ := table.Kind("Paid"); kind != KindTime {
		t.Errorf("a column of NULL times holds %s", kind)
	}
}

func TestTableFromMaps(t *testing.T) {
	const text = `[{"x": 1.5, "site": "a", "ok": true, "gap": "NA", "tags": []}, {"x": null, "ok": false, "gap": 3}]`
	for _, useNumber := range []bool{false, true} {
		var rows []map[string]any
		decoder := json.NewDecoder(strings.NewReader(text))
		if useNumber {
			decoder.UseNumber()
		}
		if err := decoder.Decode(&rows); err != nil {
			t.Fatal(err)
		}
		table, err := TableFromMaps(rows, "x", "site", "ok", "gap")
		if err != nil || dumpTable(table) != `x[1.5 NaN] site["a" ""] ok[1 0] gap[NaN 3]` {
			t.Fatalf("got %v, %v", table, err)
		}
		testutil.WantError(t, testutil.ErrorOf(TableFromMaps(rows)), `row 0 (counting from 0), column "tags"`,
			"[]interface {}")
	}
	rows := []map[string]any{{"Age": 1, "t": 2}, {"age": 3, "AGE": 4, "T": 5}, {}}
	if got := dumpTable(testutil.Must(TableFromMaps(rows, "age", "T", "t", "y"))); got !=
		"age[1 3 NaN] T[NaN 5 NaN] t[2 NaN NaN] y[NaN NaN NaN]" {
		t.Errorf("got %s", got)
	}
	words := testutil.Must(TableFromMaps([]map[string]any{{"x": "high", "y": "high"}, {"y": 1}}))
	testutil.WantErrors(t, map[string]error{
		`several keys that could be "Age"`: testutil.ErrorOf(TableFromMaps(rows, "Age")),
		"no map has a key":                 testutil.ErrorOf(TableFromMaps(rows[2:])),
		"give a number, or a missing":      testutil.ErrorOf(words.Floats("x")),
		"or make it a missing value":       testutil.ErrorOf(words.Floats("y")),
	})
}
