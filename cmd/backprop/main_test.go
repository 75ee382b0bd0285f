package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
	"github.com/backprop/backprop/tablefile"
)

// An outcome is what one run of the program gave.
type outcome struct {
	code           int
	stdout, stderr string
}

func run(ctx context.Context, stdin io.Reader, args ...string) outcome {
	var stdout, stderr strings.Builder
	s := &session{ctx: ctx, stdin: stdin, stdout: &stdout, stderr: &stderr}
	code := s.run(args)
	return outcome{code: code, stdout: stdout.String(), stderr: stderr.String()}
}

// succeed runs a command line whose words are set apart by spaces.
func succeed(t *testing.T, line string) outcome {
	t.Helper()
	o := run(t.Context(), nil, strings.Fields(line)...)
	if o.code != exitOK {
		t.Fatalf("%s: exit %d: %s", line, o.code, o.stderr)
	}
	return o
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in\n%.3000s", part, text)
		}
	}
}

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	NoError(t, os.WriteFile(name, []byte(text), 0o600))
}

// plots moves to a new folder with plots.csv, in which y is about 3x + 20 on the hill.
func plots(t *testing.T) {
	t.Chdir(t.TempDir())
	random := rand.New(rand.NewPCG(1, 2))
	text := "x,site,y,size\n5,hill,,\n"
	for i := range 60 {
		x := math.Round(400*random.Float64()) / 10
		y := 3*x + 20*float64(i%2) + random.NormFloat64()
		size := map[bool]string{false: "small", true: "large"}[x > 20]
		text += fmt.Sprintf("%v,%s,%.2f,%s\n", x, []string{"vale", "hill"}[i%2], y, size)
	}
	writeFile(t, "plots.csv", text)
}

const (
	fitY    = "fit plots.csv --regress y --ignore size --layers 0 --save y.bp"
	fitSize = "fit plots.csv --classify size --ignore y --layers 0 --save size.bp"
)

func TestFromAWorkbookToPredictions(t *testing.T) {
	plots(t)
	NoError(t, tablefile.Write("plots.xlsx", Must(tablefile.Read("plots.csv"))))
	writeFile(t, "new.csv", "note,site,x,y_predicted\n=a,hill,10.0,007\nb,moor,400,\n")
	fit := succeed(t, "fit plots.xlsx --regress y --ignore size --save y.bp")
	wantParts(t, fit.stdout, "Regressor of")
	if fit.stderr != "Saved the model in y.bp\n" { // and no progress bar
		t.Errorf("stderr has %q", fit.stderr)
	}

	o := succeed(t, "predict y.bp new.csv --quantiles 0.5")
	wantParts(t, o.stdout, "note,site,x,y_predicted,y_predicted_,y_low,y_high,y_q0.5,outside\n'=a,hill,10.0,007,",
		"site is new", "x is above")
	wantParts(t, o.stderr, "1 of 2 rows")
	answers := Must(backprop.ReadCSV(strings.NewReader(o.stdout)))
	reg := Must(loadModel("y.bp")).(*backprop.Regressor)
	low, high, err := reg.Intervals(answers, 0.9)
	NoError(t, err)
	for name, want := range map[string]*mat.Dense{
		"y_predicted_": Must(reg.Predict(answers)), "y_low": low, "y_high": high,
	} {
		WantNear(t, name, Must(answers.Floats(name)), NumbersOf(want), 0)
	}
	WantNear(t, "y at 10 on the hill", Must(answers.Floats("y_predicted_"))[:1], []float64{50}, 10)

	for _, name := range []string{"a.xlsx", "a.parquet", "a.tsv.gz", "a.jsonl"} {
		if o := succeed(t, "predict y.bp new.csv -o "+name); o.stdout != "" {
			t.Errorf("%s: stdout has %q", name, o.stdout)
		}
		WantNear(t, name, Must(Must(tablefile.Read(name)).Floats("y_low")), NumbersOf(low), 0)
	}
}

func TestClassifier(t *testing.T) {
	plots(t)
	succeed(t, fitSize)
	o := run(t.Context(), strings.NewReader(`{"x":2,"site":"hill"}`),
		"predict", "size.bp", "-", "--format", "jsonl", "--json")
	var answer map[string]any
	NoError(t, json.Unmarshal([]byte(o.stdout), &answer))
	if answer["size_predicted"] != "small" || answer["P(small)"].(float64) <= answer["P(large)"].(float64) {
		t.Errorf("got %v", answer)
	}

	writeFile(t, "test.csv", "x,site,size\n2,hill,small\n38,vale,large\n39,hill,small\n1,vale,small\n7,vale,\n")
	o = succeed(t, "score size.bp test.csv --json")
	var result struct{ Classification struct{ Accuracy float64 } }
	NoError(t, json.Unmarshal([]byte(o.stdout), &result))
	if result.Classification.Accuracy != 0.75 || !strings.Contains(o.stderr, "1 row") {
		t.Errorf("got %v", o)
	}
}

func TestCostsDecideTheLabels(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "loans.csv", "x,loan\n"+strings.Repeat("1,good\n1,good\n1,good\n1,bad\n2,good\n2,good\n2,bad\n", 9))
	succeed(t, "fit loans.csv --classify loan --layers 0 --save a.bp")
	careful := Must(Must(loadModel("a.bp")).(*backprop.Classifier).WithCosts(map[string]float64{"bad": 100}))
	NoError(t, backprop.SaveFile("b.bp", careful))
	wantParts(t, succeed(t, "predict b.bp loans.csv").stdout, "\n1,good,bad,")
	wantParts(t, succeed(t, "score b.bp loans.csv --json").stdout, `"Accuracy": 0.2857`) // 2 in 7 are bad
}

func TestScoreKnowsOtherSpellingsOfAClass(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "a.csv", "x,on\n"+strings.Repeat("1,False\n2,False\n8,True\n9,True\n", 5))
	writeFile(t, "b.csv", "x,on\n1,false\n9,TRUE\n")
	succeed(t, "fit a.csv --classify on --layers 0 --save a.bp")
	wantParts(t, succeed(t, "score a.bp b.csv --json").stdout, `"Accuracy": 1,`)
}

func TestScoreOfARegressor(t *testing.T) {
	plots(t)
	succeed(t, fitY)
	writeFile(t, "test.csv", "x,site,y\n10,hill,50\n10,vale,130\n") // the second is 100 too high
	var result scores
	NoError(t, json.Unmarshal([]byte(succeed(t, "score y.bp test.csv --json").stdout), &result))
	WantNear(t, "MAE", []float64{result.Regression.MAE}, []float64{50}, 3)
	if result.Intervals[0].Coverage != 0.5 {
		t.Errorf("got %+v", result.Intervals)
	}
}

func TestDescribeAndExport(t *testing.T) {
	plots(t)
	succeed(t, fitY)
	writeFile(t, "backprop notes.csv", "backprop run,kind\n1,a\n2,\n6,a\n")
	var table tableSummary
	NoError(t, json.Unmarshal([]byte(run(t.Context(), nil, "describe", "backprop notes.csv", "--json").stdout), &table))
	want := []columnSummary{
		{Name: "backprop run", Kind: backprop.KindNumber, Distinct: 3, Min: new(1.0), Mean: new(3.0), Max: new(6.0)},
		{Name: "kind", Kind: backprop.KindText, Missing: 1, Distinct: 1},
	}
	if !reflect.DeepEqual(table.Columns, want) {
		t.Errorf("got %+v", table.Columns)
	}
	wantParts(t, succeed(t, "describe y.bp --json").stdout, `"Kind": "Regressor"`, `"Role": "left out"`)

	m := Must(loadModel("y.bp"))
	for line, write := range map[string]func(io.Writer) error{
		"y.onnx":                        m.WriteONNX,
		"s.onnx --float32":              m.WriteONNXFloat32,
		"i.onnx --intervals":            m.(*backprop.Regressor).WriteONNXIntervals,
		"y.c":                           func(w io.Writer) error { return m.WriteC(w, "model") },
		"y.go --package p --name Yield": func(w io.Writer) error { return m.WriteGo(w, "p", "Yield") },
	} {
		succeed(t, "export y.bp "+line)
		var want bytes.Buffer
		NoError(t, write(&want))
		if !bytes.Equal(Must(os.ReadFile(strings.Fields(line)[0])), want.Bytes()) {
			t.Errorf("%s differs from the library's", line)
		}
	}
}

func TestErrorsNameFlags(t *testing.T) {
	plots(t)
	succeed(t, fitY)
	writeFile(t, "Order.csv", "x,Inputs\n\"1,234\",1\n")
	writeFile(t, "latin.csv", "k,x\n\xe9,1\n")
	writeFile(t, "book.txt", "PAR1\x15")
	writeFile(t, "totals.csv", "k,x\na,1\nb,2\nc,4\nTotal,7\n")
	for line, want := range map[string]outcome{
		"":              {code: exitUsage, stderr: "Examples:"},
		"fit plots.csv": {code: exitUsage, stderr: "--regress"},
		"fit plots.csv --regress y --classify size":       {code: exitUsage, stderr: "--classify"},
		"fit plots.csv --regress y --bounds y":            {code: exitUsage, stderr: "removal=0:100"},
		"fit plots.csv --regress y --encoding elvish":     {code: exitUsage, stderr: "gb18030"},
		"fit plots.csv --regress y --save plots.csv":      {code: exitUsage, stderr: "would overwrite an input"},
		"fit plots.csv --regress y --save a --report ./a": {code: exitUsage, stderr: "two outputs"},
		"predict y.bp plots.csv -o ./y.bp":                {code: exitUsage, stderr: "would overwrite an input"},
		"predict y.bp plots.csv --level 90":               {code: exitUsage, stderr: "--level is 90"},
		"export y.bp y.txt":                               {code: exitUsage, stderr: ".onnx, .go or .c"},
		"fit plots.csv --regress y --save absent/a":       {code: exitFailure, stderr: "no folder absent"},
		"fit plots.csv --regress Order":                   {code: exitFailure, stderr: `no column "Order"`},
		"fit plots.csv --regress y --networks -1":         {code: exitFailure, stderr: "--networks"},
		"fit plots.csv --classify size --per-target":      {code: exitFailure, stderr: "--per-target"},
		"describe Order.csv":                              {code: exitFailure, stderr: `Order.csv: line 2, column "x"`},
		"fit plots.csv --regress y --costs a=2":           {code: exitUsage, stderr: "--costs is for --classify"},
		"fit totals.csv --regress x":                      {code: exitFailure, stderr: "list it in --skip-lines"},
		"describe latin.csv":                              {code: exitFailure, stderr: "such as windows-1252"},
		"describe book.txt":                               {code: exitFailure, stderr: "give its format in --format"},
		"describe plots.csv --sheet a":                    {code: exitFailure, stderr: "--sheet does not apply"},
		"predict plots.csv y.bp":                          {code: exitFailure, stderr: "plots.csv: "},
		"predict y.bp plots.csv -o a.mat":                 {code: exitFailure, stderr: "cannot write such a file"},
	} {
		got := run(t.Context(), nil, strings.Fields(line)...)
		if got.code != want.code || got.stdout != "" || !strings.Contains(got.stderr, want.stderr) {
			t.Errorf("%s: got %+v, want %+v", line, got, want)
		}
	}
	wantParts(t, succeed(t, "describe totals.csv --skip-lines 1,5 --header -1 --missing -999").stdout, "3 rows")
	totals := succeed(t, "describe totals.csv")
	wantParts(t, totals.stdout, "4 rows")
	wantParts(t, totals.stderr, "line 5", "--skip-lines")
	wantParts(t, succeed(t, "predict --help").stdout, "backprop predict houses.bp new.csv > answers.csv")
}

func TestCostsAreSavedWithTheModel(t *testing.T) {
	plots(t)
	succeed(t, fitSize+" --costs large=6,small=2")
	threshold := Must(Must(loadModel("size.bp")).(*backprop.Classifier).Threshold("large"))
	WantNear(t, "the threshold", []float64{threshold}, []float64{0.25}, 1e-12)
}

func TestPricesArePrintedInFull(t *testing.T) {
	t.Chdir(t.TempDir())
	text := "lot,price\n"
	for i := range 30 {
		text += fmt.Sprintf("%d,%d\n", 2_000_000+i*i*100, 600_000+i%7*50_000)
	}
	writeFile(t, "lots.csv", text)
	writeFile(t, "new.csv", "lot\n3000000\n-999\n")
	printed := succeed(t, "fit lots.csv --regress price --layers 0 --bounds price=0:9e6 --save m.bp").stdout +
		succeed(t, "predict m.bp new.csv").stdout
	wantParts(t, printed, "2000000 to 2084100", "lot is above 2084100", "lot of -999 counts as missing")
	if printed += succeed(t, "score m.bp lots.csv").stdout; strings.Contains(printed, "e+0") {
		t.Errorf("got\n%s", printed)
	}
}

func TestEveryOptionHasItsFlag(t *testing.T) {
	help := succeed(t, "fit --help").stdout
	onlyInGo := []string{"CSVOptions", "Scaler", "Training", "Progress"}
	for _, options := range []any{backprop.FitOptions{}, backprop.CSVOptions{}, tablefile.Options{}} {
		for field := range reflect.TypeOf(options).Fields() {
			if !slices.Contains(onlyInGo, field.Name) {
				wantParts(t, help, "  "+flagFor(field.Name))
			}
		}
	}
}

// An endlessTable repeats its rows until it is told to stop.
type endlessTable struct {
	rest  string
	bytes int
	stop  func(bytes int) bool
}

func (e *endlessTable) Read(p []byte) (int, error) {
	if e.rest == "" {
		if e.stop(e.bytes) {
			return 0, io.EOF
		}
		e.rest = "10,hill," + strings.Repeat("words ", 100) + "\n"
	}
	n := copy(p, e.rest)
	e.rest, e.bytes = e.rest[n:], e.bytes+n
	return n, nil
}

func TestPredictAnswersBeforeItsInputEnds(t *testing.T) {
	const most = 50 << 20
	plots(t)
	succeed(t, fitY)
	var stdout strings.Builder
	in := &endlessTable{rest: "x,site,note\n", stop: func(bytes int) bool {
		return stdout.Len() > 3<<20 || bytes > most
	}}
	s := &session{ctx: t.Context(), stdin: in, stdout: &stdout, stderr: io.Discard}
	if code := s.run([]string{"predict", "y.bp", "-"}); code != exitOK || in.bytes > most {
		t.Fatalf("exit %d after %d bytes", code, in.bytes)
	}
	lines := strings.Split(strings.TrimSpace(stdout.String()), "\n")
	if rows := (in.bytes - len("x,site,note\n")) / 609; len(lines) != 1+rows || len(slices.Compact(lines)) != 2 {
		t.Errorf("%d rows gave %d lines, or lines that differ", rows, len(lines))
	}
}

func TestAnInterruptLeavesNoHalfWrittenFile(t *testing.T) {
	plots(t)
	succeed(t, fitY)
	writeFile(t, "answers.csv", "old")
	ctx, interrupt := context.WithCancel(t.Context())
	in := &endlessTable{rest: "x,site,note\n", stop: func(bytes int) bool {
		if bytes > 8<<20 {
			interrupt()
			<-t.Context().Done() // as a pipe may never end
		}
		return t.Context().Err() != nil
	}}
	o := run(ctx, in, "predict", "y.bp", "-", "-o", "answers.csv")
	if files := Must(os.ReadDir(".")); o.code != exitInterrupted || len(files) != 3 {
		t.Errorf("got %+v, and the files %v", o, files)
	}
	wantParts(t, string(Must(os.ReadFile("answers.csv"))), "old")
}
