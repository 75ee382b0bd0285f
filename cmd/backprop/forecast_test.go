package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
	"github.com/backprop/backprop/tablefile"
)

func TestForecast(t *testing.T) {
	t.Chdir(t.TempDir())
	text := "quarter,sales\n"
	for i := range 32 {
		text += fmt.Sprintf("%d-%02d,%d\n", 2010+i/4, 1+3*(i%4), 50+i+10*(i%4/3))
	}
	writeFile(t, "sales.csv", text)
	const fit = "forecast sales.csv --target sales --time quarter --steps 4 "
	o := succeed(t, fit+"--save f.bp --chart f.svg")
	wantParts(t, o.stdout, "quarter,sales,sales_low,sales_high\n2018-01-01,", "\n2018-10-01,")
	wantParts(t, o.stderr, "3 months", "Seasons: 4 steps", "Saved the forecaster")
	wantParts(t, string(Must(os.ReadFile("f.svg"))), "<svg", "interval")
	want := Must(Must(backprop.ReadCSV(strings.NewReader(o.stdout))).Floats("sales"))
	WantNear(t, "sales", want, []float64{82, 83, 84, 95}, 0.2)

	succeed(t, "forecast sales.csv --model f.bp --steps 4 -o next.xlsx")
	WantNear(t, "from the saved forecaster", Must(Must(tablefile.Read("next.xlsx")).Floats("sales")), want, 1e-12)
	wantParts(t, succeed(t, "describe f.bp").stdout, `Forecaster of "sales"`, "Seasons: 4 steps")
	o = succeed(t, fit+"--seasons 0 --level 0 --json")
	wantParts(t, o.stderr, "Seasons: none")
	if !strings.HasPrefix(o.stdout, `{"quarter":`) || strings.Contains(o.stdout, "_low") {
		t.Errorf("stdout has %s", o.stdout)
	}

	for line, want := range map[string]outcome{
		"forecast sales.csv --steps 4":                   {code: exitUsage, stderr: "--target and --time"},
		"forecast sales.csv --steps 4 --model sales.csv": {code: exitFailure, stderr: "cannot load the Forecaster"},
		"predict f.bp sales.csv":                         {code: exitFailure, stderr: "Forecaster; give it to backprop forecast"},
		"export f.bp f.c":                                {code: exitFailure, stderr: "holds a Forecaster"},
		fit + "--absent 0":                               {code: exitFailure, stderr: `--absent is "0"`},
		fit + "--model f.bp":                             {code: exitUsage, stderr: "fitted already"},
		fit + "--chart f.gif":                            {code: exitUsage, stderr: ".png"},
		fit + "--level 90":                               {code: exitUsage, stderr: "--level is 90"},
		fit + "-o sales.csv":                             {code: exitUsage, stderr: "overwrite"},
		fit + "--seasons 1":                              {code: exitFailure, stderr: "--seasons has 1"},
	} {
		o := run(t.Context(), nil, strings.Fields(line)...)
		if o.code != want.code || o.stdout != "" || !strings.Contains(o.stderr, want.stderr) {
			t.Errorf("%s: %+v", line, o)
		}
	}
}
