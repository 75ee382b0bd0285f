package main

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

func TestReportIsOnePageInWhichNamesStayText(t *testing.T) {
	plots(t)
	const name = `温度</text></svg><script>alert(1)</script>`
	rename := strings.NewReplacer("x,", name+",", "small", "<i>小")
	writeFile(t, "plots.csv", rename.Replace(string(Must(os.ReadFile("plots.csv")))))
	writeFile(t, "test.csv", name+",site,y\n10,hill,50\n20,vale,60\n")
	for line, parts := range map[string][]string{
		fitY:                      {"60 held-out rows", "RMSE", "left out"},
		fitY + " --test test.csv": {"2 held-out rows", "a file of their own"},
		fitSize:                   {"Log-loss", "&lt;i&gt;小"},
	} {
		succeed(t, line+" --report r.html")
		page := string(Must(os.ReadFile("r.html")))
		wantParts(t, page, append(parts, "A linear model", "Guessing", "<svg", "Diagnosis", "温度&lt;/text&gt;")...)
		for _, markup := range []string{"<script", "<i>", "<link", " src=", `href="http`} {
			if strings.Contains(page, markup) {
				t.Errorf("%s: the page has %s", line, markup)
			}
		}
	}
}

func TestReportOnAFewRows(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "few.csv", "x,y,z,kind\n1,2,9,a\n2,4,7,a\n3,7,8,b\n4,8,2,b\n5,9,1,c\n")
	for _, flags := range []string{"--regress y,z", "--regress y --order x", "--classify kind"} {
		succeed(t, "fit few.csv --inputs x --layers 0 --report r.html "+flags)
		wantParts(t, string(Must(os.ReadFile("r.html"))), "Guessing")
	}
}

func TestAReportDoesNotChangeTheModel(t *testing.T) {
	plots(t)
	succeed(t, fitY)
	plain := Must(os.ReadFile("y.bp"))
	succeed(t, fitY+" --report r.html")
	if !slices.Equal(plain, Must(os.ReadFile("y.bp"))) {
		t.Error("the models differ")
	}
}

// parabola returns a job on y = x², for x from −1 to 1, in which each row comes so many times.
func parabola(t *testing.T, rows, copies int, options backprop.FitOptions) (*job, tableModel) {
	random := rand.New(rand.NewPCG(1, 2))
	text := "x,noise,step,shop,y\n"
	for i := range rows {
		x := 2*float64(i)/float64(rows-1) - 1
		text += strings.Repeat(fmt.Sprintf("%v,%v,%d,s%d,%v\n", x, random.Float64(), -i, i%30, x*x), copies)
	}
	options.Inputs = []string{"x", "noise"}
	options.Layers = []backprop.Layer{backprop.Dense{Units: 3, Activation: backprop.Tanh{}}}
	options.Networks = 1
	j := &job{
		session: &session{ctx: t.Context(), stderr: io.Discard},
		table:   Must(backprop.ReadCSV(strings.NewReader(text))), regress: []string{"y"}, options: options,
	}
	return j, Must(j.fit("", j.table, options))
}

func TestReportScoresTheModelBesideItsRivals(t *testing.T) {
	j, m := parabola(t, 600, 1, backprop.FitOptions{})
	r := Must(j.report(m, "p.csv"))
	rows := r.Comparisons[0].Rows
	// No line does better on a parabola than its mean, whose error is √(4/45).
	flat := math.Sqrt(4.0 / 45)
	WantNear(t, "the rivals' RMSE", []float64{rows[1].Scores[0], rows[2].Scores[0]}, []float64{flat, flat}, 0.04)
	if r.TestRows != 120 || rows[0].Scores[0] > flat/2 || r.Importance.Inputs[0].Name != "x" {
		t.Errorf("%d test rows, %v and %v", r.TestRows, rows, r.Importance)
	}
}

func TestHeldOutRowsAreNotGivenAway(t *testing.T) {
	for column, options := range map[string]backprop.FitOptions{
		"x": {}, "shop": {Groups: "shop"}, "step": {Order: "step"},
	} {
		j, m := parabola(t, 40, 3, options)
		splits, _, err := j.holdOut(Must(j.usableRows(m)))
		NoError(t, err)
		values := Must(j.table.Strings(column))
		for _, split := range splits {
			for _, row := range split.Test {
				if slices.Contains(pick(values, split.Train), values[row]) {
					t.Fatalf("%s %s is on both sides", column, values[row])
				}
				if column == "step" && row >= 24 { // the steps fall, so the first rows are the latest
					t.Fatalf("row %d is not among the latest", row)
				}
			}
		}
	}
}
