package backprop_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/format"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// goHarness prints, for each function that it is shown, the answers for some rows.
const goHarness = `package main

import ("encoding/json"; "math"; "os"; "reflect"; "testing")

var NaN = math.NaN()

func show[In any](f any, rows []In) {
	var answers struct { Numbers []any; Labels []string }
	for _, row := range rows {
		results := reflect.ValueOf(f).Call([]reflect.Value{reflect.ValueOf(row)})
		if answers.Numbers = append(answers.Numbers, results[len(results)-1].Interface()); len(results) == 2 {
			answers.Labels = append(answers.Labels, results[0].String())
		}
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

func TestExportedGoMatchesPredict(t *testing.T) {
	dir, cases := t.TempDir(), append(networkExports(t), tableExports(t)...)
	var shows, calls strings.Builder
	for i, c := range cases {
		var source bytes.Buffer
		name := fmt.Sprintf("Model%dOf", i)
		noError(t, c.model.WriteGo(&source, "main", name))
		if formatted, err := format.Source(source.Bytes()); err != nil || !bytes.Equal(formatted, source.Bytes()) {
			t.Fatalf("%s is not as gofmt leaves it (%v):\n%s", c.name, err, &source)
		}
		noError(t, os.WriteFile(filepath.Join(dir, name+".go"), source.Bytes(), 0o666))
		input := name + "Input"
		if c.x != nil {
			input = fmt.Sprintf("[%d]float64", len(c.rows[0]))
		}
		rows := strings.NewReplacer("[][]interface {}", "", "[]interface {}", "").Replace(fmt.Sprintf("%#v", c.rows))
		fmt.Fprintf(&shows, "show(%s, []%s%s)\n", name, input, rows)
		fmt.Fprintf(&calls, "%s(%s{}); ", name, input)
	}
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	noError(t, os.WriteFile(filepath.Join(dir, "main.go"), fmt.Appendf(nil, goHarness, &shows, &calls), 0o666))
	noError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module exported\n\ngo 1.21\n"), 0o666))
	run := exec.CommandContext(t.Context(), "go", "run", "-C", dir, ".")
	answers, worst := json.NewDecoder(bytes.NewReader(outputOf(t, run))), 0.0
	for _, c := range cases {
		var got exportedAnswers
		noError(t, answers.Decode(&got))
		worst = math.Max(worst, c.check(t, got, 1e-10))
	}
	t.Logf("%d models, off by at most %.2g", len(cases), worst)
}

func outputOf(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &complaints)
	}
	return output
}
