package csvfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/backprop/backprop/internal/testutil"
)

func readText(t testing.TB, text string, options ...Options) Table {
	t.Helper()
	table, err := Read(strings.NewReader(text), append(options, Options{})[0])
	if err != nil {
		t.Fatalf("%.200q: %v", text, err)
	}
	return table
}

// dump shows numbers bare and text in quotes.
func dump(table Table) string {
	var columns []string
	for _, c := range table.Columns {
		if !c.IsText() {
			columns = append(columns, fmt.Sprint(c.Name, c.Numbers))
			continue
		}
		var texts []string
		for i := range c.Len() {
			texts = append(texts, c.Label(i))
		}
		columns = append(columns, fmt.Sprintf("%s%q", c.Name, texts))
	}
	return strings.Join(columns, " ")
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v; want one with %q", err, part)
		}
	}
}

type endless string

func (s endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(s), len(p)/len(s)+1)), nil
}

func TestRefusals(t *testing.T) {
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
		o Options
	}{
		"no rows":                  {r: text(" \n,,\n")},
		"timeout":                  {r: iotest.TimeoutReader(endless("1\n"))},
		"line 1: no row ends":      {r: endless("1,")},
		"line 3: no row ends":      {r: io.MultiReader(text("a,b\n1,2\n3,\""), endless("x\n"))},
		"100000 columns":           {r: text(strings.Repeat("1,", 100_001))},
		"than the limit of 100000": {r: text(strings.Repeat(",", 1e6) + "1")},
		"limit of 300000":          {endless("1\n"), Options{MaxBytes: 300_000}},
		"limit of 5 bytes":         {file, Options{MaxBytes: 5}},
		"line 3 has nothing":       {r: text("a b\n1 2\n3\n4 5\n")},
		"line 1 ends after":        {r: text("2 4 1\n1 2 3 4\n5\n6 7 8 9\n0\n")},
		"is not UTF-8":             {r: text("\ufeffa,b\n1,\xff\n")},
		"CSVOptions.Separator":     {text("1"), Options{Separator: '"'}},
		"CSVOptions.Decimal":       {text("1"), Options{Decimal: ';'}},
		"CSVOptions.Header is":     {text("1"), Options{Header: -2}},
		"line 2 is blank":          {text("a\n\n1"), Options{Header: 2}},
		"CSVOptions.SkipLines":     {text("1"), Options{SkipLines: []int{0}}},
		"CSVOptions.MaxBytes":      {text("1"), Options{MaxBytes: -1}},
		"CSVOptions.DateOrder":     {text("1"), Options{DateOrder: "hms"}},
		"CSVOptions.Names":         {text("1,2"), Options{Names: []string{"a"}}},
		"CSVOptions.Text":          {text("a\n1"), Options{Text: []string{"b"}}},
	} {
		_, err := Read(c.r, c.o)
		wantError(t, err, message)
	}
}

func TestErrorThatWrapsEOFIsNoEnd(t *testing.T) {
	broken := fmt.Errorf("connection reset: %w", io.EOF)
	for _, rows := range []int{1, 10, 100_000} {
		text := strings.NewReader("a,b\n" + strings.Repeat("1,2\n", rows))
		_, err := Read(io.MultiReader(text, iotest.ErrReader(broken)), Options{})
		if !errors.Is(err, broken) {
			t.Errorf("%d rows: got %v", rows, err)
		}
	}
}

func TestWrongEncodingIsRefused(t *testing.T) {
	const text = "city,n\n北京,1\n上海,2\n"
	chinese, _ := simplifiedchinese.GB18030.NewEncoder().String(text)
	_, err := Read(strings.NewReader(chinese), Options{})
	wantError(t, err, "line 2, column 1", "Windows1252", "GB18030", "Shift-JIS")
	table := readText(t, chinese, Options{Encoding: simplifiedchinese.GB18030})
	if got := dump(table); got != `city["北京" "上海"] n[1 2]` {
		t.Errorf("got %s", got)
	}
	_, err = Read(strings.NewReader("a,b\n1,x\n2,caf\xe9\n"), Options{Encoding: japanese.ShiftJIS})
	wantError(t, err, "line 3, column 2", "CSVOptions.Encoding has no character")
	_, err = Read(strings.NewReader("\x81,\x8d\n1,2\n"), Options{Encoding: charmap.Windows1252})
	wantError(t, err, "line 1, column 1", "CSVOptions.Encoding has no character")
}

func TestOtherFormatsAreNamed(t *testing.T) {
	for start, name := range map[string]string{
		"\x1f\x8b\x08\x00\x00":               "gzip",
		"PK\x03\x04\x14\x00":                 "xlsx",
		"\xd0\xcf\x11\xe0\xa1\xb1":           "(xls)",
		"PAR1\x15\x04\x15":                   "Parquet",
		"MATLAB 5.0 MAT-file, Platform":      "MATLAB",
		"SQLite format 3\x00\x10":            "SQLite",
		"{\"a\": 1, \"b\": 2}\n{\"a\": 3}\n": "JSON Lines",
		"\ufeff[\n  {\n    \"a\": 1\n  }\n]": "TableFromMaps",
	} {
		_, err := Read(strings.NewReader(start), Options{Encoding: charmap.Windows1252})
		wantError(t, err, "the file is", name)
	}
	if got := dump(readText(t, "PAR1,{x}\n1,2\n")); got != "PAR1[1] {x}[2]" {
		t.Errorf("got %s", got)
	}
}

// categoryFile has so many rows of 10 columns, each with 3,000 categories.
func categoryFile(rows int) []byte {
	rng := rand.New(rand.NewPCG(1, 1))
	file := []byte("a,b,c,d,e,f,g,h,i,j\n")
	for range rows {
		for range 10 {
			file = fmt.Appendf(file, "k%d,", 1000+rng.IntN(3000))
		}
		file[len(file)-1] = '\n'
	}
	return file
}

func TestStreamIsChargedForItsTable(t *testing.T) {
	const rows = 40_000
	const table = 10 * (4*rows + 3000*(40+len("k1000")))
	file := categoryFile(rows)
	for limit, fits := range map[int]bool{table: true, table - 1: false} {
		r, err := newReader(bufio.NewReader(bytes.NewReader(file)), &Options{}, defaultMaxBytes)
		if err != nil || r.maxMemory != defaultStreamMemory {
			t.Fatalf("a stream has no limit, or %v", err)
		}
		r.maxMemory = int64(limit)
		if _, err := r.readAll(); (err == nil) != fits {
			t.Errorf("with a limit of %d bytes: %v", limit, err)
		}
	}
}

func TestOnlyStreamsHaveAMemoryLimit(t *testing.T) {
	for source, o := range map[io.Reader]Options{endless("1\n"): {MaxBytes: 1 << 40}, strings.NewReader("1\n"): {}} {
		if r, err := newReader(source, &o, defaultMaxBytes); err != nil || r.maxMemory == defaultStreamMemory {
			t.Errorf("%T has a limit, or %v", source, err)
		}
	}
}

func TestFileTakesLittleMoreMemoryThanItsTable(t *testing.T) {
	const rows, columns = 500_000, 4
	file := "a,b,c,d\n" + strings.Repeat("1.2345678,2.3456789,3.4567891,4.5678912\n", rows)
	var table Table
	got := testutil.BytesAllocatedBy(func() { table = readText(t, file) })
	// A round's text and cells take 4.5 MB, whatever the file's length. A second copy would pass the limit.
	const limit = 1.125*8*rows*columns + 6e6
	if got > limit && !testutil.UnderRaceDetector() || table.Columns[3].Len() != rows {
		t.Errorf("allocated %d bytes for %d rows", got, table.Columns[3].Len())
	}
}

// longFile takes several rounds. Its rows get shorter, and its columns change late.
func longFile() (text string, rows int) {
	rows = 90_000
	file := []byte("n,padded,late,when,note\n")
	for i := range rows {
		switch {
		case i < rows/3:
			file = fmt.Appendf(file, "%d,1.25%50s,1,13/01/2020,\n", i, "")
		case i < rows-1:
			file = fmt.Appendf(file, "%d,1.25%30s,2,01/02/2020,\n", i, "")
		default:
			file = fmt.Appendf(file, "%d,01.50,None,01/02/2020,x\n", i)
		}
	}
	return string(file), rows
}

func TestFileStreamAndPiecesAgree(t *testing.T) {
	text, rows := longFile()
	stream, err := Read(bufio.NewReader(strings.NewReader(text)), Options{})
	if err != nil {
		t.Fatal(err)
	}
	var pieces []Table
	for piece, err := range ReadPieces(strings.NewReader(text), Options{}) {
		if err != nil {
			t.Fatal(err)
		}
		pieces = append(pieces, piece)
	}
	if len(pieces) < 3 {
		t.Fatalf("only %d pieces", len(pieces))
	}
	for name, tables := range map[string][]Table{"file": {readText(t, text)}, "stream": {stream}, "pieces": pieces} {
		var last []string
		row := 0
		for _, table := range tables {
			for _, v := range table.Columns[0].Numbers {
				if v != float64(row) {
					t.Fatalf("%s: row %d is %v", name, row, v)
				}
				row++
			}
			times, err := table.Columns[3].Times()
			if err != nil || len(table.Columns) != 5 {
				t.Fatalf("%s: %d columns, %v", name, len(table.Columns), err)
			}
			last = []string{times[len(times)-1].Month().String()}
			for _, c := range table.Columns {
				last = append(last, c.Spelling(c.Len()-2), c.Spelling(c.Len()-1))
			}
		}
		const want = "February|89998|89999|1.25|01.50|2|None|01/02/2020|01/02/2020||x"
		if got := strings.Join(last, "|"); got != want || row != rows {
			t.Errorf("%s: %d rows that end in %s", name, row, got)
		}
	}
}

func TestPiecesCountTheFilesLines(t *testing.T) {
	text, rows := longFile()
	var last error
	for _, err := range ReadPieces(strings.NewReader(text+"Total,3,4,,\n"), Options{}) {
		last = err
	}
	wantError(t, last, fmt.Sprintf("line %d,", rows+2), "totals")
}

func TestRecords(t *testing.T) {
	for _, c := range []struct {
		records [][]string
		options Options
		want    string // or a part of the error
	}{
		{
			records: [][]string{{"Trial"}, nil, {"site", "dose", "note"}, {"a", "1.5"}, {""}, {"b", "NA", "'=x"}},
			want:    `site["a" "b"] dose[1.5 NaN] note["" "'=x"]`,
		},
		{records: [][]string{{"a", "b"}, {"x\ny", "1"}, {"z", "2"}, {"Total", "3"}}, want: `line 4, column "a"`},
		{
			records: [][]string{{"x"}, {"a", "b"}, {"s", "kg"}, {"1", "2"}},
			options: Options{Header: 2, SkipLines: []int{3}},
			want:    "a[1] b[2]",
		},
		{
			records: [][]string{{"", ""}, nil, {"1"}},
			options: Options{Header: -1, Names: []string{"a", "b"}},
			want:    "a[NaN 1] b[NaN NaN]",
		},
		{options: Options{Header: -1, Names: []string{"a"}}, want: "a[]"},
		{want: "no rows"},
		{records: [][]string{{"1"}}, options: Options{Separator: ';'}, want: "only to a text file"},
		{
			records: append(slices.Repeat([][]string{{"1"}}, 200), []string{"1", "2"}),
			want:    `line 201 has a value, "2", in column 2`,
		},
	} {
		table, err := ReadRecords(c.records, c.options)
		if err != nil {
			wantError(t, err, c.want)
		} else if got := dump(table); got != c.want {
			t.Errorf("%q: got %s, want %s", c.records, got, c.want)
		}
	}
}

func TestManyRecordsReadAsTheirFile(t *testing.T) {
	text, _ := longFile()
	var records [][]string
	for line := range strings.Lines(text) {
		records = append(records, strings.Split(line, ","))
	}
	table, err := ReadRecords(records, Options{})
	if err != nil || dump(table) != dump(readText(t, text)) {
		t.Errorf("the tables differ, or %v", err)
	}
}

func BenchmarkRead(b *testing.B) {
	numbers := func(format string, rows int) func() []byte {
		return func() []byte { return numberFile(format, rows) }
	}
	for _, c := range []struct {
		name string
		file func() []byte
	}{
		{"300x20", numbers("%.6g", 300)},
		{"1000000x20", numbers("%.6g", 1e6)},
		{"1000000x20/17digits", numbers("%v", 1e6)},
		{"1000000x20/quoted", numbers(`"%.3f"`, 1e6)},
		{"1000000x10/categories", func() []byte { return categoryFile(1e6) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			file := c.file()
			b.SetBytes(int64(len(file)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Read(bytes.NewReader(file), Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func numberFile(format string, rows int) []byte {
	rng := rand.New(rand.NewPCG(1, 1))
	var header, body []byte
	for j := range 20 {
		header = fmt.Appendf(header, "x%d,", j)
	}
	header[len(header)-1] = '\n'
	distinct := min(rows, 50_000)
	for range distinct {
		for range 20 {
			body = fmt.Appendf(body, format+",", 10*rng.NormFloat64())
		}
		body[len(body)-1] = '\n'
	}
	return slices.Concat(header, bytes.Repeat(body, rows/distinct))
}
