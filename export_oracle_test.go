package backprop_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"testing"
)

// pythonScript prepares a script in testdata/exchange, or skips the test if no interpreter is named.
func pythonScript(t *testing.T, script string, args ...string) *exec.Cmd {
	python := os.Getenv("BACKPROP_PYTHON")
	if python == "" {
		t.Skip("set BACKPROP_PYTHON to a Python with ONNX Runtime and PyTorch, or run .ci/run onnx")
	}
	return exec.CommandContext(t.Context(), python, append([]string{"testdata/exchange/" + script}, args...)...)
}

// feed lays the case's rows out as the graph's inputs, with null for NaN.
func (c exportCase) feed() map[string][][]any {
	if c.x != nil {
		return map[string][][]any{"input": c.rows}
	}
	feed := map[string][][]any{}
	for _, row := range c.rows {
		for j, v := range row {
			if number, ok := v.(float64); ok && math.IsNaN(number) {
				v = nil
			}
			feed[c.columns[j]] = append(feed[c.columns[j]], []any{v})
		}
	}
	return feed
}

func TestOracleRunsExports(t *testing.T) {
	for _, precision := range []struct {
		bits      int
		write     func(exporter, io.Writer) error
		tolerance float64
	}{{64, exporter.WriteONNX, 1e-9}, {32, exporter.WriteONNXFloat32, 1e-4}} {
		t.Run(fmt.Sprint("float", precision.bits), func(t *testing.T) {
			run := pythonScript(t, "run.py")
			var requests bytes.Buffer
			var cases []exportCase
			for _, c := range append(networkExports(t), tableExports(t)...) {
				if precision.bits == 32 && c.onlyFloat64 {
					continue
				}
				var file bytes.Buffer
				noError(t, precision.write(c.model, &file))
				noError(t, json.NewEncoder(&requests).Encode(map[string]any{"name": c.name, "bits": precision.bits, "model": file.Bytes(), "feed": c.feed()}))
				cases = append(cases, c)
			}
			run.Stdin = &requests
			answers, worst := json.NewDecoder(bytes.NewReader(outputOf(t, run))), 0.0
			for _, c := range cases {
				for range 2 { // with and without the runtime's rewriting
					var got exportedAnswers
					noError(t, answers.Decode(&got))
					worst = max(worst, c.check(t, got, precision.tolerance))
				}
			}
			t.Logf("%d models, off by at most %.2g", len(cases), worst)
		})
	}
}

func TestOracleExportsImport(t *testing.T) {
	dir := t.TempDir()
	outputOf(t, pythonScript(t, "foreign.py", dir))
	checkForeignModels(t, dir)
}
