//go:build unix

package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestTable(t *testing.T) {
	// Each fold of the line has one row that is off by 1 and three that are not, so its RMSE is from 0.5 to 1.
	line, sides := "x,y\n", "x,side\n"
	for i := range 20 {
		off := 0
		if i >= 5 && i < 10 {
			off = 1 - 2*(i%2)
		}
		line += fmt.Sprintf("%d,%d\n", i*7%20, 3*(i*7%20)+off)
		sides += fmt.Sprintf("%d,%s\n", i+100*(i%2), []string{"left", "right"}[i%2])
	}
	folder := t.TempDir()
	for name, text := range map[string]string{
		"line.csv": line, "sides.csv": sides,
		"index.tsv": "name\ttask\ttargets\ttrain\tfloor\n" +
			"line\tregression\ty\t0\t0\nsides\tclassification\tside\t12\t0.5\n",
		"baselines.tsv": "name\tmodel\tmetric\tvalue\tfit_seconds\n" +
			"line\tmlp_adam\trmse\t2\t1\nline\tlinear\trmse\t0.5\t0.2\nline\tconstant\trmse\t17\t9\n" +
			"sides\tmlp_adam\terror_rate\t0\t3\nsides\tmlp_adam\tlog_loss\t0.25\t3\n",
	} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var out strings.Builder
	if err := run(&out, settings{folder: folder, only: ".*"}); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(out.String(), "\n")
	cell := func(line, column int) float64 {
		v, err := strconv.ParseFloat(strings.Trim(strings.Split(lines[line], "|")[column], " *"), 64)
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
	const rows, errorColumn, toAdam, toBest, seconds, toTheirSeconds = 2, 3, 4, 6, 8, 9
	for name, c := range map[string]struct{ got, want, within float64 }{
		"rows of a fold":    {cell(2, rows), 16, 0},
		"rows that train":   {cell(3, rows), 12, 0},
		"RMSE":              {cell(2, errorColumn), 0.75, 0.25},
		"log-loss":          {cell(3, errorColumn), 0, 0.2},
		"ratio to mlp_adam": {cell(2, toAdam), cell(2, errorColumn) / 2, 0.001},
		"ratio to the best": {cell(2, toBest), cell(2, errorColumn) / 0.5, 0.001},
		"ratio at a floor":  {cell(3, toBest), 1, 0},
		"geometric mean":    {cell(4, toBest), math.Sqrt(cell(2, toBest)), 0.002},
		"worst":             {cell(5, toBest), cell(2, toBest), 0},
		"ratio of times":    {cell(3, toTheirSeconds), cell(3, seconds) / 3, 0.003},
	} {
		if math.Abs(c.got-c.want) > c.within {
			t.Errorf("%s is %v; want %v in\n%s", name, c.got, c.want, &out)
		}
	}
}

func TestCoverageIsShownByFifths(t *testing.T) {
	got := score{covered: [fifths]float64{0.9, 0.8, 1, 0.9, 0.95}}.coverage()
	if want := "91.0% (80–100)"; got != want {
		t.Errorf("got %q; want %q", got, want)
	}
}
