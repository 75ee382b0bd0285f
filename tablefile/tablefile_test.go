package tablefile_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
	"github.com/backprop/backprop/tablefile"
)

func Example() {
	table, err := tablefile.Read("testdata/plots.xlsx")
	if err != nil {
		panic(err)
	}
	if err := tablefile.Encode(os.Stdout, ".jsonl", table.Rows([]int{0})); err != nil {
		panic(err)
	}
	// Output:
	// {"site":"north","dose":0.1,"count":3,"day":"2024-02-29","moment":"2024-03-01 00:00:00"}
}

func fixture(name string) string { return string(Must(os.ReadFile(filepath.Join("testdata", name)))) }

// values spells each column's kind and values, whatever their spelling in the file.
func values(table *backprop.Table) string {
	var all strings.Builder
	for _, name := range table.Names() {
		kind := Must(table.Kind(name))
		fmt.Fprint(&all, name, " ", kind, " ")
		switch kind {
		case backprop.KindNumber:
			fmt.Fprintln(&all, Must(table.Floats(name)))
		case backprop.KindTime:
			fmt.Fprintln(&all, Must(table.Times(name)))
		default:
			fmt.Fprintf(&all, "%q\n", Must(table.Strings(name)))
		}
	}
	return all.String()
}

func TestOtherProgramsFilesReadAsTheCSVDoes(t *testing.T) {
	want := values(Must(backprop.ReadCSV(strings.NewReader(fixture("plots.csv")))))
	for _, name := range []string{
		"plots.csv", "plots.tsv.gz", "plots.jsonl", "plots.parquet", "plots-plain.parquet",
		"plots.xlsx", "plots-1904.xlsx", "plots-libreoffice.xlsx",
	} {
		if got := values(Must(tablefile.Read("testdata/" + name))); got != want {
			t.Errorf("%s: got\n%swant\n%s", name, got, want)
		}
		stream := iotest.HalfReader(strings.NewReader(fixture(name)))
		if got := values(Must(tablefile.Decode(stream, strings.ToUpper(name)))); got != want {
			t.Errorf("%s as a stream: got\n%swant\n%s", name, got, want)
		}
	}
}

var writable = []string{"t.csv", "t.tsv", "t.csv.gz", "t.jsonl", "t.jsonl.gz", "t.xlsx", "t.parquet"}

func TestWrittenTablesComeBack(t *testing.T) {
	const rows = 300
	random := rand.New(rand.NewPCG(1, 2))
	texts := []string{"=1+1", "+a", "@b", "a\tb", "x\ny", `"q"`, "<&>", "_x0041_x0042_", "a\x1bb", "é😀", "", `\n`}
	numbers, words, times := make([]float64, rows), make([]string, rows), make([]time.Time, rows)
	for i := 1; i < rows; i++ {
		numbers[i] = random.NormFloat64() * math.Pow(10, float64(random.IntN(60)-30))
		words[i] = texts[random.IntN(len(texts))]
		times[i] = time.UnixMilli(random.Int64N(4e12) - 1e12).UTC()
	}
	numbers[0] = math.NaN() // so that the first row has nothing
	table := Must(backprop.NewTable(
		backprop.FloatColumn("z", numbers), backprop.StringColumn("=a, 名", words),
		backprop.TimeColumn("m", times)))
	for _, name := range writable {
		path := filepath.Join(t.TempDir(), name)
		if err := tablefile.Write(path, table); err != nil {
			t.Fatal(err)
		}
		got, want := strings.Fields(values(Must(tablefile.Read(path)))), strings.Fields(values(table))
		for i := range max(len(got), len(want)) {
			if i == min(len(got), len(want)) || got[i] != want[i] {
				t.Errorf("%s: got %.80q, want %.80q", name, fmt.Sprint(got[i:]), fmt.Sprint(want[i:]))
				break
			}
		}
	}
}

func TestCodesAndTruthsKeepTheirSpelling(t *testing.T) {
	table := Must(backprop.ReadCSV(strings.NewReader(
		"zip,id,n,on\n01234,9007199254740993,1,true\n98765,12,many,\n5,7,3,false\n")))
	if line := string(encoded(".jsonl", table)); !strings.Contains(line, `"on":true}`) {
		t.Errorf("got %s", line)
	}
	for _, name := range writable {
		if got := spell(tablefile.Decode(bytes.NewReader(encoded(name, table)), name)); got != spell(table, nil) {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestPiecesAddUpToTheTable(t *testing.T) {
	file := gzipped("x\ty\n" + strings.Repeat("1.5\tsome words\n2.5\tother words\n", 150_000))
	pieces, rows := 0, 0
	for piece, err := range tablefile.DecodePieces(strings.NewReader(file), ".tsv.gz") {
		if err != nil {
			t.Fatal(err)
		}
		pieces++
		rows += piece.Len()
	}
	if pieces < 2 || rows != 300_000 {
		t.Errorf("%d rows in %d pieces", rows, pieces)
	}
}

func gzipped(text string) string {
	var file strings.Builder
	w := gzip.NewWriter(&file)
	Must(io.WriteString(w, text))
	Must(0, w.Close())
	return file.String()
}

func TestRefusals(t *testing.T) {
	small := options{CSVOptions: csvOptions{MaxBytes: 10_000}}
	zeros := Must(backprop.NewTable(backprop.FloatColumn("x", make([]float64, 5000))))
	for name, r := range map[string]reading{
		"a.xls":       {refusal: "save it as .xlsx"},
		"a.csv.zip":   {refusal: "unpack it"},
		"a.xlsx.gz":   {refusal: "only formats of text"},
		"a.csv.gz":    {file: "x\n1\n", refusal: "not gzipped"},
		"cut.csv.gz":  {file: gzipped("x\n1\n2\n")[:25], refusal: "unexpected EOF"},
		"old.xlsx":    {file: "\xd0\xcf\x11\xe0\xa1\xb1", refusal: "has a password, or is an old .xls"},
		"text.xlsx":   {file: "x\n1\n", refusal: "not a whole .xlsx"},
		"a.parquet":   {file: "x\n1\n", refusal: "not Parquet"},
		"sheet.csv":   {options: options{Sheet: "a"}, refusal: "Options.Sheet does not apply to CSV"},
		"head.pq":     {options: options{CSVOptions: csvOptions{Header: 2}}, refusal: "Header does not apply"},
		"big.csv.gz":  {file: gzipped(strings.Repeat("1\n", 6000)), options: small, refusal: "MaxBytes"},
		"big.jsonl":   {file: strings.Repeat("{\"x\":1}\n", 100), options: small, refusal: "MaxBytes"},
		"big.xlsx":    {file: string(encoded(".xlsx", zeros)), options: small, refusal: "MaxBytes"},
		"big.parquet": {file: string(encoded(".parquet", zeros)), options: small, refusal: "MaxBytes"},
	} {
		r.about = name
		checkReadings(t, name, []reading{r})
	}
	if _, err := tablefile.Read("absent.csv"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent file gives %v", err)
	}
	if _, err := tablefile.Decode((*os.File)(nil), ".csv"); err == nil {
		t.Error("a nil file was read")
	}
}

func TestAFailedReadIsNoShortTable(t *testing.T) {
	failure := errors.New("the line is down")
	for _, name := range []string{
		"plots.jsonl", "plots.tsv.gz", "plots.xlsx", "plots.parquet", "plain.arff", "rows.mat",
	} {
		file := fixture(name)
		for _, length := range []int{len(file) / 2, len(file) - 1} {
			r := io.MultiReader(strings.NewReader(file[:length]), iotest.ErrReader(failure))
			if _, err := tablefile.Decode(r, name); !errors.Is(err, failure) {
				t.Errorf("%s, after %d bytes: %v", name, length, err)
			}
		}
	}
}

func TestAFailedWriteKeepsTheOldFile(t *testing.T) {
	t.Chdir(t.TempDir())
	long := Must(backprop.NewTable(backprop.StringColumn("a", []string{strings.Repeat("x", 40_000)})))
	for name, table := range map[string]*backprop.Table{"a.xlsx": long, "a.pq": nil, "a.mat": long, "a": long} {
		Must(0, os.WriteFile(name, []byte("old"), 0o600))
		if err := tablefile.Write(name, table); err == nil || string(Must(os.ReadFile(name))) != "old" {
			t.Errorf("%s was written: %v", name, err)
		}
	}
	if files := Must(os.ReadDir(".")); len(files) != 4 {
		t.Errorf("files were left: %v", files)
	}
}

func TestTheRootLinksNoneOfThis(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	linked := strings.Fields(string(Must(exec.CommandContext(t.Context(), "go", "list", "-deps", "..").Output())))
	if !slices.Contains(linked, "gonum.org/v1/gonum/mat") {
		t.Fatalf("the list lacks gonum: %v", linked)
	}
	for _, path := range linked {
		for _, heavy := range []string{"tablefile", "excelize", "parquet", "klauspost", "kong"} {
			if strings.Contains(path, heavy) {
				t.Errorf("the root links %s", path)
			}
		}
	}
}

// FuzzDecode finds panics, and tables that cannot be used.
func FuzzDecode(f *testing.F) {
	extensions := []string{".jsonl", ".arff", ".mat", ".parquet"}
	for i, extension := range extensions {
		for _, path := range Must(filepath.Glob("testdata/*" + extension)) {
			f.Add(uint8(i), Must(os.ReadFile(path)))
		}
	}
	f.Add(uint8(0), []byte(`{"a":{"b":[1,"]"]},"c":NaN}`))
	f.Add(uint8(1), []byte("@attribute 'a b' {x,y}\n@attribute d date dd/MM/yyyy\n@data\n{0 y}\n"))
	f.Fuzz(func(t *testing.T, format uint8, file []byte) {
		checkDecodes(t, extensions[int(format)%len(extensions)], file)
	})
}

func checkDecodes(t *testing.T, extension string, file []byte) {
	table, err := tablefile.Decode(bytes.NewReader(file), extension, options{CSVOptions: csvOptions{MaxBytes: 1 << 20}})
	if err != nil {
		return
	}
	if err := tablefile.Encode(io.Discard, ".jsonl", table); err != nil {
		t.Error(err)
	}
}

// BenchmarkRead reads 100,000 rows of 10 numbers, 2 categories and a date.
func BenchmarkRead(b *testing.B) {
	const rows = 100_000
	random := rand.New(rand.NewPCG(1, 2))
	var columns []backprop.Column
	for j := range 12 {
		numbers, words := make([]float64, rows), make([]string, rows)
		for i := range rows {
			numbers[i], words[i] = math.Round(1e5*random.NormFloat64())/1e3, fmt.Sprint("kind ", random.IntN(20))
		}
		if j < 10 {
			columns = append(columns, backprop.FloatColumn(fmt.Sprint("x", j), numbers))
		} else {
			columns = append(columns, backprop.StringColumn(fmt.Sprint("x", j), words))
		}
	}
	days := make([]time.Time, rows)
	for i := range days {
		days[i] = time.Date(2020, 1, random.IntN(1000), 0, 0, 0, 0, time.UTC)
	}
	table := Must(backprop.NewTable(append(columns, backprop.TimeColumn("day", days))...))
	for _, name := range []string{"t.xlsx", "t.parquet", "t.jsonl", "t.csv.gz"} {
		b.Run(name, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), name)
			Must(0, tablefile.Write(path, table))
			b.ReportAllocs()
			for b.Loop() {
				Must(tablefile.Read(path))
			}
		})
	}
}
