package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/format"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/backprop/backprop/internal/testutil"
)

// goHarness prints, for each function that it is shown, the answers for some rows.
const goHarness = `package main

import ("encoding/json"; "math"; "os"; "reflect"; "testing"; "time")

var NaN, _ = math.NaN(), time.UTC

func show[In any](f any, level float64, rows []In) {
	var answers struct { Numbers [][]float64; Labels []string }
	for _, row := range rows {
		args := []reflect.Value{reflect.ValueOf(row)}
		if level != 0 {
			args = append(args, reflect.ValueOf(level))
		}
		var numbers []float64
		for _, result := range reflect.ValueOf(f).Call(args) {
			if result.Kind() == reflect.String {
				answers.Labels = append(answers.Labels, result.String())
				continue
			}
			for i := 0; i < result.Len(); i++ {
				numbers = append(numbers, result.Index(i).Float())
			}
		}
		answers.Numbers = append(answers.Numbers, numbers)
	}
	if err := json.NewEncoder(os.Stdout).Encode(answers); err != nil {
		panic(err)
	}
}

func main() {
%s
	if testing.AllocsPerRun(10, func() { %s }) > 0 {
		panic("a prediction allocates")
	}
}
`

// goRows returns the elements of a slice literal.
func goRows(rows [][]any) string {
	var code strings.Builder
	for _, row := range rows {
		code.WriteString("{")
		for _, v := range row {
			if when, ok := v.(time.Time); ok {
				_, offset := when.Zone()
				const layout = `time.Unix(%d, %d).In(time.FixedZone("", %d)),`
				fmt.Fprintf(&code, layout, when.Unix(), when.Nanosecond(), offset)
			} else {
				fmt.Fprintf(&code, "%#v,", v)
			}
		}
		code.WriteString("},")
	}
	return code.String()
}

func TestExportedGoMatchesPredict(t *testing.T) {
	dir, cases := t.TempDir(), exportCases(t)
	write := func(name string, contents []byte) {
		NoError(t, os.WriteFile(filepath.Join(dir, name), contents, 0o666))
	}
	var shows, calls strings.Builder
	var name string
	for i, c := range cases {
		if c.level == 0 { // otherwise the model is that of the case before
			name = fmt.Sprintf("Model%dOf", i)
			var source bytes.Buffer
			NoError(t, c.model.WriteGo(&source, "main", name))
			if formatted, err := format.Source(source.Bytes()); err != nil || !bytes.Equal(formatted, source.Bytes()) {
				t.Fatalf("%s is not as gofmt leaves it (%v):\n%.5000s", c.name, err, &source)
			}
			write(name+".go", source.Bytes())
		}
		function, input, level := name, name+"Input", ""
		if c.x != nil {
			input = fmt.Sprintf("[%d]float64", len(c.rows[0]))
		}
		if c.level != 0 {
			function, level = name+"Interval", "0.5"
		}
		fmt.Fprintf(&shows, "show(%s, %v, []%s{%s})\n", function, c.level, input, goRows(c.rows))
		fmt.Fprintf(&calls, "%s(%s{}, %s); ", function, input, level)
	}
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	write("main.go", fmt.Appendf(nil, goHarness, &shows, &calls))
	write("go.mod", []byte("module exported\n\ngo 1.21\n"))
	run := exec.CommandContext(t.Context(), "go", "run", "-C", dir, ".")
	answers := json.NewDecoder(bytes.NewReader(outputOf(t, run)))
	worst := 0.0
	for _, c := range cases {
		var got exportedAnswers
		NoError(t, answers.Decode(&got))
		worst = max(worst, c.check(t, got, 1e-10))
	}
	t.Logf("%d cases, off by at most %.2g", len(cases), worst)
}
