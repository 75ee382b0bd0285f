package backprop

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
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

func wantTableError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), "backprop: ") ||
		slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("got error %v; want one with %q", err, parts)
	}
}

func TestReadCSVGivesTheCleanFilesResult(t *testing.T) {
	const (
		header = "site,dose,mass\n"
		body   = "north,1.5,1200\nsouth,,3400\nnorth,-0.25,560\n"
		clean  = header + body
		want   = `site["north" "south" "north"] dose[1.5 NaN -0.25] mass[1200 3400 560]`
	)
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(swap(",", "\t", "\n", "\r\n"))
	for name, text := range map[string]string{
		"clean":            clean,
		"semicolons":       swap(",", ";"),
		"tabs":             swap(",", "\t"),
		"bars":             swap(",", "|"),
		"spaces":           swap(",,", " ? ", ",", " \t ", "\n", " \n  "),
		"quoted spaces":    swap(",,", ` "" `, ",", "  ", "north", `"north"`, "\n", " \n"),
		"decimal commas":   swap(",", ";", ".", ","),
		"quoted commas":    swap("1.5", `"1,5"`, "-0.25", `"-0,25"`),
		"thousands":        swap("1200", `"1,200"`, "3400", `"3,400"`),
		"thousands points": swap(",", ";", ".", ",", "1200", "1.200"),
		"CRLF":             swap("\n", "\r\n"),
		"CR":               swap("\n", "\r"),
		"no last line end": strings.TrimSpace(clean),
		"BOM":              "\ufeff" + clean,
		"UTF-16":           utf16,
		"padding":          swap(",", " ,\u00a0"),
		"padded quotes":    swap("north", ` "north" `, "1.5", ` "1.5"`),
		"blank rows":       swap("\n", "\n\n  \n,,\n"),
		"empty columns":    swap("\n", ",,\n"),
		"commas in rows":   header + strings.ReplaceAll(body, "\n", ",\n"),
		"commas in header": "site,dose,mass,,\n" + body,
		"title":            "Trial 7, first run\n" + clean,
		"quoted title":     "\"Big\" trial\n\n" + clean,
		"padded title":     "Trial,,\n,,\n" + clean,
		"settings":         "Rows,3,\nBy,Ann,\n,,\n" + clean,
		"comments":         "# one, two, three\n" + clean,
		"commented header": "# " + swap(",,", " nan ", ",", " "),
		"sep line":         "sep=;\n" + swap(",", ";"),
		"NA":               swap(",,", ",NA,"),
		"None":             swap(",,", ",None,"),
		"dash":             swap(",,", ",-,"),
		"exponents":        swap("1200", "1.2E+03", "560", "56e1"),
	} {
		table, err := ReadCSV(iotest.OneByteReader(strings.NewReader(text)))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := dumpTable(table); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestReadCSVLayouts(t *testing.T) {
	for text, want := range map[string]string{
		"1,2\n3,4\n":                              `column1[1 3] column2[2 4]`,
		"Title\n\n1,a\n3,b\n":                     `column1[1 3] column2["a" "b"]`,
		"1,5;2,5\n3,5;4,5\n":                      `column1[1.5 3.5] column2[2.5 4.5]`,
		"1,5 2,5\n3,5 4,5\n":                      `column1[1.5 3.5] column2[2.5 4.5]`,
		"1.  2\t\"a b\"\n3.  ?\t\"c\"\n":          `column1[1 3] column2[2 NaN] column3["a b" "c"]`,
		"x\t\ny\t1\nz\t2\n":                       `column1["x" "y" "z"] column2[NaN 1 2]`,
		"x;1\ny;\n":                               `column1["x" "y"] column2[1 NaN]`,
		"My data\n1;2;1 May\n3;4;2 May\n":         `column1[1 3] column2[2 4] column3["1 May" "2 May"]`,
		"Run\t\nt (s)\tx\n1/1 10:00\t2\n":         `t (s)["1/1 10:00"] x[2]`,
		"full name\nAnn Lee\n":                    `full name["Ann Lee"]`,
		"Data\n1\t2\n3\t\n4\t5\n":                 `column1[1 3 4] column2[2 NaN 5]`,
		"Run 3, B\n\na b c\n1 2 3\n":              `a[1] b[2] c[3]`,
		"a \"b c\"\nx \"y z\"\n":                  `a["x"] b c["y z"]`,
		"a,b\n":                                   `a[] b[]`,
		"body mass\n1\n2\n":                       `body mass[1 2]`,
		"name\nAnn Lee\nBo Yu\n":                  `name["Ann Lee" "Bo Yu"]`,
		"x,y\nx,n\nz,y\n":                         `column1["x" "x" "z"] column2["y" "n" "y"]`,
		",kind\n0,a\n1,b\n":                       `column1[0 1] kind["a" "b"]`,
		",column1\n5,1\n6,2\n":                    `column1_[5 6] column1[1 2]`,
		"T,t\n1,2\n":                              `T[1] t[2]`,
		"k,list\nx,1;2;3\ny,4;5;6\n":              `k["x" "y"] list["1;2;3" "4;5;6"]`,
		"m, kg;h, cm\n1,5;2\n3;4\n":               `m, kg[1.5 3] h, cm[2 4]`,
		"a,b\n1,None\n2,Low\n3,NA\n":              `a[1 2 3] b["None" "Low" ""]`,
		"a,b\n1,\n2,\n":                           `a[1 2] b[NaN NaN]`,
		"a,b\n1,007\n2,x\n3,y\n4,1.10\n5,z":       `a[1 2 3 4 5] b["007" "x" "y" "1.10" "z"]`,
		"a;b\n1,234;0,5\n2,345;1\n":               `a[1.234 2.345] b[0.5 1]`,
		"a;b\n1,230;0,5\n0;1\n":                   `a[1.23 0] b[0.5 1]`,
		"1,2\n5,3\n4,9\n6,4\n2,5\n3,6\n":          `column1[1 5 4 6 2 3] column2[2 3 9 4 5 6]`,
		"a,b\n12%,$3\n":                           `a[0.12] b[3]`,
		"a,b\n1,5\" nail\n2,\"Big\" Joe\n":        `a[1 2] b["5\" nail" "\"Big\" Joe"]`,
		"\"a\nb\",c\n1,\"x,\r\n\"\"y\"\"\"\n":     "a\nb[1] " + `c["x,\n\"y\""]`,
		"a,b\n1,cafe\u0301\n2,caf\u00e9\n":        `a[1 2] b["café" "café"]`,
		"a,b\n1,poor\n9,good\n4,good\n2,average":  `a[1 9 4 2] b["poor" "good" "good" "average"]`,
		"a,b\n0,0\n1,2\n2,4\n3,6\n":               `a[0 1 2 3] b[0 2 4 6]`,
		"a,b\nx,oops\nx,1\nx,2\n":                 `a["x" "x" "x"] b[NaN 1 2]`,
		"a,b\n\"x\"\"\",1\n\n,\n\"y\"\"\",2,\"\"": `a["x\"" "y\""] b[1 2]`,
	} {
		if got := dumpTable(readTestCSV(t, text)); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestReadCSVNamesWhatSettlesAnAmbiguity(t *testing.T) {
	for _, c := range []struct {
		text, message string // its parts, between bars
		options       CSVOptions
		want          string
	}{
		{"a,b\n1,\"1,234\"\n", `line 2, column "b"|CSVOptions.Decimal`, CSVOptions{Decimal: '.'}, `a[1] b[1234]`},
		{"a;b\n1;1,234\n", `line 2, column "b"|CSVOptions.Decimal`, CSVOptions{Decimal: ','}, `a[1] b[1.234]`},
		{"a;b\n1;1.234\n", `line 2, column "b"|CSVOptions.Decimal`, CSVOptions{Decimal: ','}, `a[1] b[1234]`},
		{"a\n1,5\n2,5\n", "line 1|CSVOptions.Separator", CSVOptions{Decimal: ','}, `a[1.5 2.5]`},
		{"a\n1,5\n2,5\n", "line 1|CSVOptions.Separator", CSVOptions{Separator: ';'}, `a[1.5 2.5]`},
		{"a,b\ns,kg\n1,2\n", "line 2, column 1|units|CSVOptions.SkipLines", CSVOptions{SkipLines: []int{2}}, `a[1] b[2]`},
		{"a,b\n-,-\n1,2\n", "line 2|units", CSVOptions{SkipLines: []int{2}}, `a[1] b[2]`},
		{"in,out\na,b\n1,2\n", "line 2|CSVOptions.Header", CSVOptions{Header: 2}, `a[1] b[2]`},
		{"a,b\nx,1\ny,2\nTotal,3\n", `line 4, column "a"|CSVOptions.SkipLines`, CSVOptions{SkipLines: []int{4}}, `a["x" "y"] b[1 2]`},
		{"a,b\nx,1\ny,3\nMean,2\n", `line 4, column "a"|CSVOptions.NoTotals`, CSVOptions{NoTotals: true}, `a["x" "y" "Mean"] b[1 3 2]`},
		{"a,b\n1,5\n2,6\n3,7\n4,8\n\n10,26\n", `line 7, column "a"|totals`, CSVOptions{SkipLines: []int{7}}, `a[1 2 3 4] b[5 6 7 8]`},
		{"a,b\n1,caf\xe9\n", "line 2, column 2|CSVOptions.Encoding", CSVOptions{Encoding: charmap.Windows1252}, `a[1] b["café"]`},
		{"a,\xb5m\n1,2\n", "line 1, column 2|CSVOptions.Encoding", CSVOptions{Encoding: charmap.Windows1252}, `a[1] µm[2]`},
		{"a\x00\n\x001\x00", "line 1|CSVOptions.Encoding", CSVOptions{Encoding: unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}, `a[1]`},
		{"y,400,410\n1,2,3\n", "line 1, column 1|CSVOptions.Header", CSVOptions{Header: 1}, `y[1] 400[2] 410[3]`},
		{"0,1,2\n" + strings.Repeat("5,3,9\n", 5), "line 1|CSVOptions.Header", CSVOptions{Header: 1}, `0[5 5 5 5 5] 1[3 3 3 3 3] 2[9 9 9 9 9]`},
		{"400,410,435\n1,2,4\n" + strings.Repeat("5,3,9\n", 4), "line 1|CSVOptions.Header", CSVOptions{Header: 1}, `400[1 5 5 5 5] 410[2 3 3 3 3] 435[4 9 9 9 9]`},
		{"1,2,3,4,5,6,7,9\n" + strings.Repeat("5,3,9,1,1,1,1,1\n", 5), "line 1|CSVOptions.Header", CSVOptions{SkipLines: []int{1, 3, 4, 5, 6}}, `column1[5] column2[3] column3[9] column4[1] column5[1] column6[1] column7[1] column8[1]`},
		{"Poll, May\na,b\n" + strings.Repeat("x,y\n", 8), "line 1 or line 2|CSVOptions.Header", CSVOptions{Header: 2}, `a["x" "x" "x" "x" "x" "x" "x" "x"] b["y" "y" "y" "y" "y" "y" "y" "y"]`},
		{"1,5\n3,05\n", `line 2|"3,05"|CSVOptions.Decimal`, CSVOptions{Decimal: ','}, `column1[1.5 3.05]`},
		{"1,5\n3,05\n", "CSVOptions.Separator", CSVOptions{Separator: ','}, `column1[1 3] column2[5 5]`},
		{"a;b\n2,6;1,360\n2;987\n", `column "b" has 1,360 beside 987|CSVOptions.Decimal`, CSVOptions{Decimal: ','}, `a[2.6 2] b[1.36 987]`},
		{"Run 3, lab B\n\na,b\nx,y\n", "line 1 or line 3|CSVOptions.Header", CSVOptions{Header: 3}, `a["x"] b["y"]`},
		{"a,a\n1,2\n", "columns 1 and 2|CSVOptions.Names", CSVOptions{Names: []string{"a", "b"}}, `a[1] b[2]`},
		{"a,a\nb,c\n", "CSVOptions.Header", CSVOptions{Header: -1}, `column1["a" "b"] column2["a" "c"]`},
		{"a,b\n1,2\n3\n4,5\n", "line 3|CSVOptions.SkipLines", CSVOptions{SkipLines: []int{3}}, `a[1 4] b[2 5]`},
		{"a,b\n1,2\n3,4,5\n6,7\n", "line 3|column 3", CSVOptions{SkipLines: []int{3}}, `a[1 6] b[2 7]`},
		{"a,b\n1,2\n3,\"x\n", "line 3|quote", CSVOptions{SkipLines: []int{3}}, `a[1] b[2]`},
		{"a,b\n1,2,3\n4,5,6\n", "line 1|line 2", CSVOptions{SkipLines: []int{1}}, `column1[1 4] column2[2 5] column3[3 6]`},
	} {
		_, err := ReadCSV(strings.NewReader(c.text))
		wantTableError(t, err, strings.Split(c.message, "|")...)
		if got := dumpTable(readTestCSV(t, c.text, c.options)); got != c.want {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestReadCSVMissingAndTextOptions(t *testing.T) {
	table := readTestCSV(t, "a;b;c;d\n-200;NA;01;x\n-200,0;?;2;lost\n1,5;lost;1,50;y\nlost;DE;;y\n",
		CSVOptions{Missing: []string{"-200", "lost"}, Text: []string{"B", "c"}})
	if got, want := dumpTable(table), `a[NaN NaN 1.5 NaN] b["NA" "?" "" "DE"] c["01" "2" "1,50" ""] d["x" "" "y" "y"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestStrayWordIsAnErrorWhenItsColumnIsUsed(t *testing.T) {
	table := readTestCSV(t, "a,b\n1,2\n\n3,oops\n5,6\n7,8\n")
	_, err := table.Floats("b")
	wantTableError(t, err, `line 4, column "b"`, `"oops"`, "CSVOptions.Missing", "CSVOptions.Text")
	_, _, err = table.columns[1].Categories()
	wantTableError(t, err, "oops")
	if _, err := table.Floats("a"); err != nil {
		t.Error(err)
	}
	if got, err := table.Rows([]int{2, 0}).Floats("b"); err != nil || !slices.Equal(got, []float64{6, 2}) {
		t.Errorf("without the word: %v, %v", got, err)
	}

	text := "id,mass,ticket,level\n"
	for i := range 60 {
		text += fmt.Sprintf("%d,%d kg,%s%d,%s\n", i, i, []string{"", "PC "}[i%2], i, []string{"low", "low", strconv.Itoa(i)}[i%3])
	}
	table = readTestCSV(t, text)
	for j, want := range []bool{false, false, true, false} {
		if c := table.columns[j]; c.IsText() != want {
			t.Errorf("%s is text: %v", c.Name, !want)
		}
	}
}

type endlessCSV string

func (s endlessCSV) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(s), len(p)/len(s)+1)), nil
}

func TestReadCSVRefusals(t *testing.T) {
	path := filepath.Join(t.TempDir(), "table.csv")
	if err := os.WriteFile(path, []byte("a,b\n1,2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	text := func(s string) io.Reader { return strings.NewReader(s) }
	for message, c := range map[string]struct {
		r io.Reader
		o CSVOptions
	}{
		"nil":                      {r: (*os.File)(nil)},
		"no rows":                  {r: text(" \n,,\n")},
		"timeout":                  {r: iotest.TimeoutReader(endlessCSV("1\n"))},
		"line 1: no row ends":      {r: endlessCSV("1,")},
		"line 3: no row ends":      {r: io.MultiReader(text("a,b\n1,2\n3,\""), endlessCSV("x\n"))},
		"100000 columns":           {r: text(strings.Repeat("1,", 100_001))},
		"than the limit of 100000": {r: text(strings.Repeat(",", 1e6) + "1")},
		"limit of 300000":          {endlessCSV("1\n"), CSVOptions{MaxBytes: 300_000}},
		"limit of 5 bytes":         {file, CSVOptions{MaxBytes: 5}},
		"line 3 has nothing":       {r: text("a b\n1 2\n3\n4 5\n")},
		"line 1 ends after":        {r: text("2 4 1\n1 2 3 4\n5\n6 7 8 9\n0\n")},
		"is not UTF-8":             {r: text("\ufeffa,b\n1,\xff\n")},
		"CSVOptions.Separator":     {text("1"), CSVOptions{Separator: '"'}},
		"CSVOptions.Decimal":       {text("1"), CSVOptions{Decimal: ';'}},
		"CSVOptions.Header is":     {text("1"), CSVOptions{Header: -2}},
		"line 2 is blank":          {text("a\n\n1"), CSVOptions{Header: 2}},
		"CSVOptions.SkipLines":     {text("1"), CSVOptions{SkipLines: []int{0}}},
		"CSVOptions.MaxBytes":      {text("1"), CSVOptions{MaxBytes: -1}},
		"CSVOptions.Names":         {text("1,2"), CSVOptions{Names: []string{"a"}}},
		"CSVOptions.Text":          {text("a\n1"), CSVOptions{Text: []string{"b"}}},
	} {
		_, err := ReadCSV(c.r, c.o)
		wantTableError(t, err, message)
	}
	_, err = ReadCSV(text("1"), CSVOptions{}, CSVOptions{})
	wantTableError(t, err, "one CSVOptions")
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
	table, err := NewTable(FloatColumn("@x", x), StringColumn("text", text), StringColumn("late", late), StringColumn("id", ids))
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
		wantTableError(t, err, fmt.Sprintf("line %d has", strings.Count(file.String(), "\n")+1))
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
	wantTableError(t, table.WriteCSV(nil), "nil")
	if err := table.WriteCSV(failingCSVWriter{}); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("got %v", err)
	}
}

// FuzzReadCSV checks that any bytes give an error or a table whose text
// survives being written and read again.
func FuzzReadCSV(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,x\n", "T\n\na;b;\r\n1,5; \"x\"\"\" ;\r\n", "# a b\n1 \"c d\"\n2\t?\n", "\xff\xfea\x00", "a,b\n\"1,234\",-1e-3\nTotal,007",
	} {
		f.Add([]byte(seed), byte(0), int8(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, separator byte, header int8) {
		table, err := ReadCSV(bytes.NewReader(data), CSVOptions{Separator: rune(separator), Header: int(header)})
		if err != nil {
			wantTableError(t, err)
			return
		}
		var file strings.Builder
		if err := table.WriteCSV(&file); err != nil {
			t.Fatal(err)
		}
		again := readTestCSV(t, file.String(), CSVOptions{Separator: ',', Header: 1, Text: table.Names(), NoTotals: true})
		for j, name := range table.Names() {
			want, _ := table.Strings(name)
			got, err := again.Strings(name)
			if err != nil || !slices.EqualFunc(got, want, func(g, w string) bool { return g == w || j == 0 && g == "NA" && w == "" }) {
				t.Fatalf("column %q was %q and is now %q, %v", name, want, got, err)
			}
		}
	})
}

func BenchmarkReadCSV(b *testing.B) {
	for _, c := range []struct {
		name, format string
		rows         int
	}{
		{"300x20", "%.6g", 300}, {"1000000x20", "%.6g", 1e6}, {"1000000x20/17digits", "%v", 1e6}, {"1000000x20/quoted", `"%.3f"`, 1e6},
	} {
		b.Run(c.name, func(b *testing.B) {
			rng := rand.New(rand.NewPCG(1, 1))
			var header, rows []byte
			for j := range 20 {
				header = fmt.Appendf(header, "x%d,", j)
			}
			header[len(header)-1] = '\n'
			distinct := min(c.rows, 50_000)
			for range distinct {
				for range 20 {
					rows = fmt.Appendf(rows, c.format+",", 10*rng.NormFloat64())
				}
				rows[len(rows)-1] = '\n'
			}
			file := slices.Concat(header, bytes.Repeat(rows, c.rows/distinct))
			b.SetBytes(int64(len(file)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := ReadCSV(bytes.NewReader(file)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
