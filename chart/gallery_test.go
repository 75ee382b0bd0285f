package chart

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"flag"
	"fmt"
	"image"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/backprop/backprop"

	. "github.com/backprop/backprop/internal/testutil"
)

var galleryDir = flag.String("gallery", "", "a folder in which to keep the gallery's pictures, to look at")

func falling(epochs int, rate, validation float64) (r backprop.Result) {
	for i := 1; i <= epochs; i++ {
		loss := math.Exp(-rate * math.Sqrt(float64(i)))
		r.History = append(r.History, backprop.Epoch{Number: i, Loss: loss,
			ValidationLoss: validation * (loss + 1e-4*float64(i))})
		if last := r.History[i-1]; i == 1 || last.ValidationLoss < r.ValidationLoss {
			r.BestEpoch, r.ValidationLoss = i, last.ValidationLoss
		}
	}
	return r
}

func numbered(format string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf(format, i))
	}
	return names
}

// guesses scores a model that is mostly right.
func guesses(classes []string, rows int) backprop.ClassificationScores {
	r := rand.New(rand.NewPCG(1, 2))
	actual := make([]string, rows)
	p := mat.NewDense(rows, len(classes), nil)
	for i := range actual {
		k, row := r.IntN(len(classes)), p.RawRowView(i)
		for j := range row {
			row[j] = math.Exp(r.NormFloat64())
		}
		actual[i], row[k] = classes[k], row[k]*float64(4+k)
		floats.Scale(1/floats.Sum(row), row)
	}
	return Must(backprop.ScoreProbabilities(actual, p, classes))
}

func noisy(n int, scale float64) (actual, predicted []float64) {
	r := rand.New(rand.NewPCG(3, 4))
	for range n {
		v := r.NormFloat64()
		actual, predicted = append(actual, scale*(v+0.2*r.NormFloat64())), append(predicted, scale*v)
	}
	return actual, predicted
}

// formula makes a model of a function of two inputs.
func formula(f func(x, y float64) []float64) func(mat.Matrix) (*mat.Dense, error) {
	return func(m mat.Matrix) (*mat.Dense, error) {
		rows, _ := m.Dims()
		var out []float64
		for i := range rows {
			out = append(out, f(m.At(i, 0), m.At(i, 1))...)
		}
		return mat.NewDense(rows, len(out)/rows, out), nil
	}
}

// wheel is a boundary between classes that lie around a circle.
func wheel(n int) *Chart {
	classes := numbered("class %d", n)
	var x, y []float64
	var labels []string
	for i := range 3 * n {
		sin, cos := math.Sincos(2 * math.Pi * float64(i%n) / float64(n))
		x, y, labels = append(x, cos*float64(2+i/n)), append(y, sin*float64(2+i/n)), append(labels, classes[i%n])
	}
	model := formula(func(a, b float64) (p []float64) {
		for k := range n {
			p = append(p, math.Exp(float64(n)/4*(a*x[k]+b*y[k])/2))
		}
		floats.Scale(1/floats.Sum(p), p)
		return p
	})
	data := Must(backprop.NewTable(backprop.FloatColumn("x", x), backprop.FloatColumn("y", y),
		backprop.StringColumn("class", labels)))
	return Boundary(model, classes, data, "x", "y", "class")
}

// searched is a search in which the third candidate was chosen and the fifth diverged.
func searched(n int, bySize bool) (s backprop.Search) {
	for i, name := range numbered("candidate %d", n) {
		c := backprop.Candidate{Name: name, Units: 1}
		if bySize {
			c.Units += i
		}
		c.Measure, c.TrainError, c.StdErr = "RMSE", 2/float64(1+i), 0.2
		c.Error = c.TrainError + 0.2*math.Sqrt(float64(i))
		s.Candidates = append(s.Candidates, c)
	}
	s.Best, s.Candidates[4].Error = s.Candidates[2], math.Inf(1)
	return s
}

func ranked(names ...string) backprop.Importance {
	imp := backprop.Importance{Measure: "RMSE", Error: 2}
	for i, name := range names {
		imp.Inputs = append(imp.Inputs, backprop.InputImportance{Name: name, Error: 0.8 + 4/float64(1+i)})
	}
	return imp
}

var plane = Must(backprop.ReadCSV(strings.NewReader(
	"a,b,z,kind\n0,0,0,no\n1,0,0.8,yes\n0,2,2,no\n3,2,1,yes\n2,1,,\n,1,1,no\n")))

// explained starts from 10, and has the contributions 1, −2, 3, −4, ...
func explained(inputs int) backprop.Explanation {
	names, contributions := numbered("x%d", inputs), mat.NewDense(1, inputs, nil)
	contributions.Apply(func(_, j int, _ float64) float64 { return float64((j + 1) * (1 - j%2*2)) }, contributions)
	rows := Must(backprop.ReadCSV(strings.NewReader("x0,x1,x2,x3\nred,,0.123456,2024-05-06\n")))
	return backprop.Explanation{Rows: rows, Inputs: names, Outputs: []string{"price"},
		Base: []float64{10}, Contributions: []*mat.Dense{contributions}}
}

// outlook is a line over time, and its sequel within two bands.
func outlook(step float64) *Chart {
	var x, y, spread []float64
	for i := range 48 {
		x = append(x, 1.7e9+step*float64(i))
		y = append(y, 20+float64(i)/5+3*math.Sin(float64(i)/2))
		spread = append(spread, math.Sqrt(float64(max(i-35, 0))))
	}
	edge := func(times float64) []float64 { return floats.AddScaledTo(make([]float64, 48), y, times, spread)[35:] }
	return (&Chart{TimeX: time.UTC}).AddLine("past", x[:36], y[:36]).AddLine("forecast", x[35:], y[35:]).
		AddBand("80%", x[35:], edge(-1.3), edge(1.3)).AddBand("95%", x[35:], edge(-2), edge(2))
}

// parts returns sets of which the last is predicted too low.
func parts(rows int) []Set {
	actual, predicted := noisy(rows, 30)
	a, b := rows*70/100, rows*85/100
	floats.Scale(0.8, predicted[b:])
	return []Set{{"training", actual[:a], predicted[:a]}, {"validation", actual[a:b], predicted[a:b]},
		{"test", actual[b:], predicted[b:]}}
}

func bounded(rows int) *Chart {
	actual, predicted := noisy(rows, 1)
	lo, hi := slices.Clone(predicted), slices.Clone(predicted)
	floats.AddConst(-0.33, lo)
	floats.AddConst(0.33, hi)
	return Intervals(actual, predicted, lo, hi)
}

// firings has strength = heat + 2·hours + 10·water, and 100 more for red clay.
// Most of the clay is white, and the median of water is 1.5, far from its mean.
var firings = func() *backprop.Table {
	text := "heat,hours,water,clay,cost,strength\n"
	for i := range 45 {
		heat, hours, water, red := i%5*10, i*7%11, []float64{0.5, 1.5, 8.5}[i%3], (i+3)%4/3
		text += fmt.Sprintf("%d,%d,%g,%s,%d,%g\n", heat, hours, water, []string{"white", "red"}[red], heat*3,
			float64(heat+2*hours+100*red)+10*water)
	}
	return Must(backprop.ReadCSV(strings.NewReader(text)))
}()

var kiln = sync.OnceValue(func() *backprop.Regressor {
	return Must(backprop.FitRegressor(context.Background(), firings, []string{"cost", "strength"},
		backprop.FitOptions{Layers: []backprop.Layer{}, Networks: 1}))
})

func gallery() map[string]*Chart {
	long := strings.Repeat("a name that goes on and on, ", 8)
	wordy := Loss(0, Run{long, falling(50, 1, 0)}, Run{strings.Repeat("W", 5000), falling(5, 1, 0)})
	wordy.Title, wordy.XLabel, wordy.YLabel = long, long, long
	starts := []Run{{"best", falling(20000, 0.1, 0)}}
	for i := range 20 {
		starts = append(starts, Run{Result: falling(2000, 0.03+0.003*float64(i), 0)})
	}
	logEpochs := Loss(1e-6, starts...)
	logEpochs.LogX = true
	boundary := wheel(3).AddLine("a rule", []float64{-99, 99}, []float64{-50, 50})
	boundary.AddPoints("new", []float64{0, 1}, []float64{1, 0})
	valley := formula(func(a, b float64) []float64 { return []float64{math.Sin(a) + b*b/2} })
	zoomed := Surface(valley, plane, "a", "b", "z").AddBand("", []float64{-9, 9}, []float64{0, 1}, []float64{1, 2})
	zoomed.XLimits, zoomed.YLimits = [2]float64{0.5, 4}, [2]float64{math.Inf(-1), 1.5}
	units := Residuals(noisy(30, 1))
	units.Title, units.XLabel, units.YLabel = "CO₂, SO₄²⁻ and xᵢⁿ at 25 ℃", "O₃ (mg·L⁻¹)", "Flow (㎥⋅h⁻¹)"
	small := Must(backprop.New(2, backprop.Dense{Units: 3, Activation: backprop.Sigmoid{},
		BiasInit: backprop.Glorot{}}, backprop.Dense{Units: 2, BiasInit: backprop.Glorot{}}))
	large := Must(backprop.New(30, backprop.Dense{Units: 200, Activation: backprop.ReLU{}},
		backprop.BatchNorm{}, backprop.Dropout{Rate: 0.1}, backprop.Dense{Units: 8}, backprop.Dense{Units: 1}))
	return map[string]*Chart{
		"loss":           Loss(1e-3, Run{"Adam", falling(200, 0.5, 1.5)}, Run{"momentum", falling(300, 0.2, 0)}),
		"loss-flat":      Loss(0, Run{Result: falling(3, 0.01, 1.1)}),
		"loss-starts":    logEpochs,
		"loss-wordy":     wordy,
		"predicted":      Predicted(noisy(100, 30)),
		"predicted-many": Predicted(noisy(50000, 1e7)),
		"residuals":      Residuals(noisy(300, 1e-9)),
		"confusion":      Confusion(guesses([]string{"cat", "dog", "fox"}, 300)),
		"confusion-26":   Confusion(guesses(append(numbered("species %d", 25), long), 1500)),
		"confusion-200":  Confusion(guesses(numbered("%d", 200), 1000)),
		"roc":            ROC(guesses([]string{"cat", "dog", "fox"}, 300)),
		"roc-26":         ROC(guesses(numbered("species %d", 26), 1000)),
		"calibration":    Calibration(guesses([]string{"cat", "dog", "fox"}, 900)),
		"boundary":       boundary,
		"boundary-12":    wheel(12),
		"surface":        Surface(valley, plane, "a", "b", "z"),
		"explanation":    Explanation(explained(4), 0, 0),
		"explanation-40": Explanation(explained(40), 0, 0),
		"search":         Search(searched(8, true)),
		"search-grid":    Search(searched(40, false)),
		"importance":     Importance(ranked("weight", "year", long, "noise")),
		"importance-40":  Importance(ranked(numbered("input %d", 40)...)),
		"response": Response(backprop.Response{Input: "dose", Values: []float64{1, 2, 4},
			Outputs: []string{"yield"}, Mean: mat.NewDense(3, 1, []float64{3, 7, 8})}),
		"response-levels": Response(backprop.Response{Input: "site", Levels: []string{"north", "south"},
			Outputs: []string{"no", "yes"}, Mean: mat.NewDense(2, 2, []float64{0.2, 0.8, 0.6, 0.4})}),
		"band":           outlook(30 * day),
		"band-hours":     outlook(3600),
		"predicted-sets": PredictedSets(parts(200)...),
		"histogram":      ErrorHistogram(parts(1000)...),
		"histogram-one":  ErrorHistogram(Set{Actual: []float64{3}, Predicted: []float64{3}}),
		"intervals":      bounded(150),
		"limits":         zoomed,
		"units":          units,
		"surface-at":     SurfaceAt(kiln(), firings, "heat", "hours", "strength", map[string]any{"clay": "red"}),
		"network":        Network(small, []string{"antenna", "wing"}, []string{"Af", "Apf"}),
		"network-large":  Network(large, numbered("input %d", 30), nil),
		"empty":          {},
	}
}

// texts returns the text elements of the chart's SVG, which must be well-formed.
func texts(t rapid.TB, c *Chart) (texts []string) {
	t.Helper()
	var svg bytes.Buffer
	if err := c.WriteSVG(&svg); err != nil {
		t.Fatal(err)
	}
	for decoder := xml.NewDecoder(&svg); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return texts
		} else if err != nil {
			t.Fatal(err)
		}
		element, ok := token.(xml.StartElement)
		if !ok {
			continue
		}
		for _, a := range element.Attr {
			if a.Name.Local != "href" && (strings.Contains(a.Value, "NaN") || strings.Contains(a.Value, "Inf")) {
				t.Fatalf("%s has %s=%.80q", element.Name.Local, a.Name.Local, a.Value)
			}
		}
		switch element.Name.Local {
		case "text":
			texts = append(texts, "")
			if err := decoder.DecodeElement(&texts[len(texts)-1], &element); err != nil {
				t.Fatal(err)
			}
		case "svg", "g", "path", "image":
		default:
			t.Fatalf("the SVG has a %s element", element.Name.Local)
		}
	}
}

func picture(t *testing.T, c *Chart) image.Image {
	t.Helper()
	canvas, err := c.rasterize(300)
	if err != nil {
		t.Fatal(err)
	}
	return canvas.Image()
}

func TestGallery(t *testing.T) {
	for name, c := range gallery() {
		t.Run(name, func(t *testing.T) {
			if len(texts(t, c)) < 4 {
				t.Error("there are not two labels on each axis")
			}
			if *galleryDir == "" {
				return
			}
			for _, format := range []string{".png", ".svg", ".pdf"} {
				if err := c.Save(filepath.Join(*galleryDir, name+format)); err != nil {
					t.Error(err)
				}
			}
		})
	}
}
