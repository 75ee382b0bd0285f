package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/backprop/backprop/internal/formula"
	. "github.com/backprop/backprop/internal/testutil"
)

// pythonScript prepares a script in testdata/exchange, or skips the test if no interpreter is named.
func pythonScript(t *testing.T, script string, args ...string) *exec.Cmd {
	python := os.Getenv("BACKPROP_PYTHON")
	if python == "" {
		t.Skip("set BACKPROP_PYTHON to a Python with ONNX Runtime and PyTorch, or run .ci/run onnx")
	}
	return exec.CommandContext(t.Context(), python, append([]string{"testdata/exchange/" + script}, args...)...)
}

// feed lays the case's rows out as the graph's inputs.
func (c exportCase) feed() map[string]any {
	if c.x != nil {
		return map[string]any{"input": c.rows}
	}
	feed := map[string]any{}
	for j, name := range c.columns {
		var column [][]any
		for _, row := range c.rows {
			column = append(column, []any{feedValue(row[j])})
		}
		feed[name] = column
	}
	if c.level != 0 && c.level != 0.9 { // the default is tested by leaving it out
		taken := formula.Names{}
		for _, name := range c.columns {
			taken.Take(name)
		}
		feed[taken.Take("level")] = c.level
	}
	return feed
}

// feedValue gives null for what is missing, and a time as its wall clock.
func feedValue(value any) any {
	switch v := value.(type) {
	case float64:
		if math.IsNaN(v) {
			return nil
		}
	case time.Time:
		if v.IsZero() {
			return nil
		}
		return map[string]string{"time": v.Format("2006-01-02T15:04:05.000")}
	}
	return value
}

func (c exportCase) writeONNX(w io.Writer, bits int) error {
	switch {
	case c.level != 0 && bits == 32:
		return c.model.(intervalExporter).WriteONNXIntervalsFloat32(w)
	case c.level != 0:
		return c.model.(intervalExporter).WriteONNXIntervals(w)
	case bits == 32:
		return c.model.WriteONNXFloat32(w)
	}
	return c.model.WriteONNX(w)
}

func TestOracleRunsExports(t *testing.T) {
	for bits, tolerance := range map[int]float64{64: 1e-9, 32: 1e-4} {
		t.Run(fmt.Sprint("float", bits), func(t *testing.T) {
			run := pythonScript(t, "run.py")
			var requests bytes.Buffer
			var cases []exportCase
			for _, c := range exportCases(t) {
				if bits == 32 && c.onlyFloat64 {
					continue
				}
				var file bytes.Buffer
				if err := c.writeONNX(&file, bits); err != nil {
					t.Fatalf("%s: %v", c.name, err)
				}
				request := map[string]any{"name": c.name, "model": file.Bytes(), "feed": c.feed()}
				NoError(t, json.NewEncoder(&requests).Encode(request))
				cases = append(cases, c)
			}
			run.Stdin = &requests
			answers := json.NewDecoder(bytes.NewReader(outputOf(t, run)))
			worst := 0.0
			for _, c := range cases {
				for range 2 { // with and without the runtime's rewriting
					var got exportedAnswers
					NoError(t, answers.Decode(&got))
					worst = max(worst, c.check(t, got, tolerance))
				}
			}
			t.Logf("%d cases, off by at most %.2g", len(cases), worst)
		})
	}
}

func TestOracleExportsImport(t *testing.T) {
	dir := t.TempDir()
	outputOf(t, pythonScript(t, "foreign.py", dir))
	checkForeignModels(t, dir)
}
