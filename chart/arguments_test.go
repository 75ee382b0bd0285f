package chart

import (
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/backprop/backprop"
)

// oddCharts make each kind of chart from numbers and texts of any sort.
var oddCharts = map[string]func(number func() float64, text func() string) *Chart{
	"Predicted": func(n func() float64, _ func() string) *Chart {
		return Predicted([]float64{n(), n()}, []float64{n(), n()})
	},
	"Residuals": func(n func() float64, _ func() string) *Chart {
		return Residuals([]float64{n(), n()}, []float64{n(), n()})
	},
	"ErrorHistogram": func(n func() float64, s func() string) *Chart {
		return ErrorHistogram(Set{s(), []float64{n(), n()}, []float64{n(), n()}})
	},
	"Intervals": func(n func() float64, _ func() string) *Chart {
		a, b := n(), n()
		return Intervals([]float64{n(), n()}, []float64{n(), n()}, []float64{min(a, b), a}, []float64{max(a, b), a})
	},
	"Network": func(n func() float64, s func() string) *Chart {
		net, _ := backprop.New(2, backprop.Dense{Units: 1})
		copy(net.Params(), []float64{n(), n(), n()})
		return Network(net, []string{s(), s()}, []string{s()})
	},
	"Loss": func(n func() float64, s func() string) *Chart {
		history := []backprop.Epoch{{Number: int(n()), Loss: n()}, {Number: int(n()), Loss: n(), ValidationLoss: n()}}
		return Loss(n(), Run{s(), backprop.Result{History: history}})
	},
	"Confusion": func(n func() float64, s func() string) *Chart {
		return Confusion(backprop.ClassificationScores{
			Classes:   []backprop.ClassScores{{Name: s()}, {Name: s()}},
			Confusion: [][]int{{int(n()), 0}, {math.MaxInt, int(n())}}})
	},
	"ROC": func(n func() float64, s func() string) *Chart {
		curve := []backprop.ROCPoint{{FalsePositiveRate: n(), TruePositiveRate: n()}, {TruePositiveRate: n()}}
		return ROC(backprop.ClassificationScores{Classes: []backprop.ClassScores{{Name: s(), AUC: n(), ROC: curve}}})
	},
	"Calibration": func(n func() float64, s func() string) *Chart {
		class := backprop.ClassScores{Name: s()}
		class.Calibration = []backprop.CalibrationBin{{Rows: int(n()), Predicted: n(), Actual: n()}}
		return Calibration(backprop.ClassificationScores{Classes: []backprop.ClassScores{class}})
	},
	"Explanation": func(n func() float64, s func() string) *Chart {
		return Explanation(backprop.Explanation{Inputs: []string{s(), s()}, Outputs: []string{s()},
			Base: []float64{n()}, Contributions: []*mat.Dense{mat.NewDense(1, 2, []float64{n(), n()})}}, 0, 0)
	},
	"Search": func(n func() float64, s func() string) *Chart {
		candidates := make([]backprop.Candidate, 2)
		for i := range candidates {
			c := &candidates[i]
			c.Name, c.Measure, c.Units, c.Error, c.TrainError, c.StdErr = s(), s(), int(n()), n(), n(), n()
		}
		return Search(backprop.Search{Candidates: candidates, Best: candidates[1]})
	},
	"Importance": func(n func() float64, s func() string) *Chart {
		return Importance(backprop.Importance{Measure: s(), Error: n(),
			Inputs: []backprop.InputImportance{{Name: s(), Error: n()}}})
	},
	"Response": func(n func() float64, s func() string) *Chart {
		return Response(backprop.Response{Input: s(), Levels: []string{s(), s()},
			Outputs: []string{s()}, Mean: mat.NewDense(2, 1, []float64{n(), n()})})
	},
	"Boundary": func(n func() float64, s func() string) *Chart {
		classes := []string{"a" + s() + ".", "b"}
		data, _ := backprop.NewTable(backprop.FloatColumn("x", []float64{n(), n()}),
			backprop.FloatColumn("y", []float64{0, n()}), backprop.StringColumn("class", classes))
		return Boundary(halves(n(), n()), classes, data, "x", "y", "class").
			AddLine(s(), []float64{n(), n()}, []float64{n(), n()})
	},
	"Surface": func(n func() float64, _ func() string) *Chart {
		return Surface(halves(n(), n()), plane, "a", "b", "z").AddPoints("", []float64{n()}, []float64{n()})
	},
}

// halves is a model that answers a for the first half of its rows, and b for the rest.
func halves(a, b float64) func(mat.Matrix) (*mat.Dense, error) {
	return func(x mat.Matrix) (*mat.Dense, error) {
		rows, _ := x.Dims()
		out := make([]float64, rows)
		for i := range out {
			out[i] = []float64{a, b}[2*i/rows]
		}
		return mat.NewDense(rows, 1, out), nil
	}
}

func TestAnyArgumentsGiveAPictureOrAnError(t *testing.T) {
	odd := rapid.SampledFrom([]float64{math.Copysign(0, -1), -1, 0.5, 2, 1e18, 1e300, -1e300, math.Inf(1), math.NaN()})
	number := rapid.OneOf(anyNumber, anyNumber, odd, rapid.Float64Range(0, 3), rapid.Float64Range(0, 3))
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "\xff", "</text><a>", "\"'`&\n\x00", "]]><!--"}))
	kinds := rapid.SampledFrom(slices.Sorted(maps.Keys(oddCharts)))
	rapid.Check(t, func(r *rapid.T) {
		c := oddCharts[kinds.Draw(r, "kind")](func() float64 { return number.Draw(r, "number") },
			func() string { return text.Draw(r, "text") })
		c.LogX, c.Width = !c.x.fixed && rapid.Bool().Draw(r, "log"), 1
		if rapid.IntRange(0, 3).Draw(r, "limits") == 3 {
			c.XLimits = [2]float64{math.Inf(-1), number.Draw(r, "right")}
			c.YLimits = [2]float64{number.Draw(r, "bottom"), number.Draw(r, "top")}
		}
		if rapid.IntRange(0, 5).Draw(r, "time") == 5 {
			c.TimeX = time.UTC
		}
		if _, err := c.layOut(nil); err == nil {
			texts(r, c)
			_, _ = c.rasterize(20) // the font may lack a letter
			_ = c.WritePDF(io.Discard)
		} else if !strings.HasPrefix(err.Error(), "backprop: ") {
			r.Fatal(err)
		}
	})
}

func TestAPointFarOutsideIsNotDrawn(t *testing.T) {
	c := Confusion(guesses([]string{"no", "yes"}, 9))
	var without, with strings.Builder
	err := errors.Join(c.WriteSVG(&without), c.AddLine("", []float64{1e18}, []float64{1e18}).WriteSVG(&with))
	if err != nil || with.String() != without.String() {
		t.Errorf("the picture has changed; error %v", err)
	}
}

func TestAFarPointShrinksTheField(t *testing.T) {
	c := Surface(halves(0, 1), plane, "a", "b", "z").AddPoints("", []float64{1e18}, []float64{1})
	if _, err := c.rasterize(20); err != nil {
		t.Error(err)
	}
}

func TestContoursOfSignedZeros(t *testing.T) {
	texts(t, Surface(halves(0, math.Copysign(0, -1)), plane, "a", "b", "z"))
}

// A fullDisk takes so many bytes and no more.
type fullDisk struct{ room int }

func (d *fullDisk) Write(p []byte) (int, error) {
	n := min(len(p), d.room)
	if d.room -= n; n < len(p) {
		return n, io.ErrShortWrite
	}
	return n, nil
}

func TestAWriterThatFailsHalfWay(t *testing.T) {
	c := &Chart{Width: 1, Height: 1}
	for _, write := range []func(io.Writer) error{c.WritePNG, c.WriteSVG, c.WritePDF} {
		if err := write(&fullDisk{room: 1000}); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("got %v", err)
		}
	}
}
