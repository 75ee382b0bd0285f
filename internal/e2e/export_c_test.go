package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// cHarness prints a row's numbers, and the bytes of a label, as JSON.
const cHarness = `#include <stdio.h>
static void numbers(const REAL *v, int n, const char *label) {
    printf("{\"Numbers\":[");
    for (int i = 0; i < n; i++) printf("%s%.17g", i ? "," : "", (double)v[i]);
    printf("],\"Label\":[");
    for (int i = 0; label[i]; i++) printf("%s%d", i ? "," : "", (unsigned char)label[i]);
    printf("]}\n");
}
`

// cRow returns the elements of an array of inputs.
func cRow(name string, row []any) string {
	var code strings.Builder
	for j, value := range row {
		switch v := value.(type) {
		case string:
			fmt.Fprintf(&code, `%s_code(%d, "`, name, j)
			for _, b := range []byte(v) {
				fmt.Fprintf(&code, `\%03o`, b)
			}
			code.WriteString(`"),`)
			continue
		case time.Time:
			wallClock := Must(time.Parse(time.DateTime+".000", v.Format(time.DateTime+".000")))
			value = float64(wallClock.UnixMilli()) / 1000
			if v.IsZero() {
				value = math.NaN()
			}
		}
		code.WriteString(strings.Replace(fmt.Sprintf("(REAL)%.17e,", value), "NaN", "NAN", 1))
	}
	return code.String()
}

// cProgram returns the cases that can be had in C's type of number, and a program that answers them.
func cProgram(t *testing.T, realType string) (cases []exportCase, program []byte) {
	var models, calls bytes.Buffer
	var name string // empty while a model is left out
	for i, c := range exportCases(t) {
		if c.level == 0 { // otherwise the model is that of the case before
			name = fmt.Sprint("model", i)
			fmt.Fprintf(&models, "#define %s_INTERVALS\n", name)
			if realType == "double" {
				NoError(t, c.model.WriteC(&models, name))
			} else if c.onlyFloat64 {
				name = ""
			} else if err := c.model.WriteCFloat32(&models, name); err != nil {
				if !strings.Contains(err.Error(), "need double") {
					t.Fatalf("%s: %v", c.name, err)
				}
				name = ""
			}
		}
		if name == "" {
			continue
		}
		_, n := c.want.Dims()
		call, label := name+"(in, out)", `""`
		if c.level != 0 {
			call = fmt.Sprintf("%s_interval(in, (REAL)%v, out, out + %d)", name, c.level, n/2)
		}
		if c.labels != nil {
			label = fmt.Sprintf("%s_outputs[%[1]s_class(out)]", name)
		}
		for _, row := range c.rows {
			fmt.Fprintf(
				&calls,
				"{ REAL in[] = {%s}, out[%d]; %s; numbers(out, %[2]d, %[4]s); }\n",
				cRow(name, row),
				n,
				call,
				label,
			)
		}
		cases = append(cases, c)
	}
	const layout = "%s#define REAL %s\n%sint main(void) {\n%sreturn 0;\n}\n"
	return cases, fmt.Appendf(nil, layout, &models, realType, cHarness, &calls)
}

func TestExportedCMatchesPredict(t *testing.T) {
	if _, err := exec.LookPath("gcc"); err != nil || testing.Short() {
		t.Skip("runs gcc")
	}
	for realType, tolerance := range map[string]float64{"double": 1e-12, "float": 1e-4} {
		cases, program := cProgram(t, realType)
		answers := json.NewDecoder(bytes.NewReader(runC(t, program)))
		worst := 0.0
		for _, c := range cases {
			var got exportedAnswers
			for range c.rows {
				var row struct {
					Numbers []float64
					Label   []byte
				}
				NoError(t, answers.Decode(&row))
				got.Numbers = append(got.Numbers, row.Numbers)
				if c.labels != nil {
					got.Labels = append(got.Labels, string(row.Label))
				}
			}
			worst = max(worst, c.check(t, got, tolerance))
		}
		t.Logf("%s: %d cases, off by at most %.2g", realType, len(cases), worst)
	}
}

func TestNamesStayTextInC(t *testing.T) {
	if _, err := exec.LookPath("gcc"); err != nil || testing.Short() {
		t.Skip("runs gcc")
	}
	names := []string{awkwardName, "??/", "NAME REAL %s exp(", "臭\xff1", strings.Repeat("long", 2000)}
	var columns []Column
	for j, name := range append(names, "y") {
		columns = append(columns, FloatColumn(name, NumbersOf(NormalMatrix(9, 1, uint64(j)))))
	}
	var source bytes.Buffer
	NoError(
		t,
		Must(
			FitRegressor(t.Context(), Must(NewTable(columns...)), []string{"y"}, briefFit()),
		).WriteCFloat32(
			&source,
			"m",
		),
	)
	source.WriteString(
		"#include <stdio.h>\nint main(void) { for (int i = 0; i < 5; i++) fputs(m_inputs[i], stdout); }\n",
	)
	if got := runC(t, source.Bytes()); string(got) != strings.Join(names, "") {
		t.Errorf("the names came out as %.100q", got)
	}
}

// runC compiles a program, with no warning, and returns what it prints. BACKPROP_CFLAGS may add flags, such as -O2.
func runC(t *testing.T, program []byte) []byte {
	t.Helper()
	source := filepath.Join(t.TempDir(), "models.c")
	NoError(t, os.WriteFile(source, program, 0o666))
	flags := "-std=c99 -Wall -Wextra -pedantic -Wdouble-promotion -Wshadow -Werror " + os.Getenv("BACKPROP_CFLAGS")
	args := append(strings.Fields(flags), source, "-lm", "-o", source+".exe")
	outputOf(t, exec.CommandContext(t.Context(), "gcc", args...))
	return outputOf(t, exec.CommandContext(t.Context(), source+".exe"))
}
