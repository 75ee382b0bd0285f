package chart

import (
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/recorder"

	"github.com/backprop/backprop"

	. "github.com/backprop/backprop/internal/testutil"
)

func TestHistogramStacksItsSets(t *testing.T) {
	at := colorAt(t, ErrorHistogram(Set{"a", []float64{0, 0, 0.4, 5}, make([]float64, 4)},
		Set{"b", []float64{0, 0}, []float64{0.1, 3}}))
	// Bins are 1 wide. That around 0 has three of a under one of b.
	if at(0.3, 2.8) != colors[0] || at(0.3, 3.2) != colors[1] || at(0.3, 4.1) != white {
		t.Error("the bar at 0 is wrong")
	}
	if at(5, 0.8) != colors[0] || at(5, 1.2) != white || at(-3, 0.8) != colors[1] || at(3, 0.5) != white {
		t.Error("the bars at 5 and −3 are wrong")
	}
}

func TestFittedLineMayLeaveALogarithmicAxis(t *testing.T) {
	c := Predicted([]float64{1, 2, 3, 4}, []float64{1, 1, 1, 100}) // the line is negative at 1
	c.LogX, c.LogY = true, true
	if err := c.WriteSVG(io.Discard); err != nil {
		t.Error(err)
	}
}

func TestBestEpochIsMarked(t *testing.T) {
	result := falling(200, 0.5, 1.5)
	if got := colorAt(t, Loss(0, Run{Result: result}))(float64(result.BestEpoch), result.ValidationLoss); got != black {
		t.Errorf("the best epoch is %v", got)
	}
}

func TestSurfaceAtHoldsTheOtherInputs(t *testing.T) {
	// The plane is symmetric around heat = 20 and hours = 5, which add 30.
	for want, fixed := range map[float64]map[string]any{30 + 15: nil, 30 + 140: {"clay": "red", "water": 4}} {
		key := SurfaceAt(kiln(), firings, "heat", "hours", "strength", fixed).key.axis
		if got := (key.min + key.max) / 2; math.Abs(got-want) > 1 {
			t.Errorf("with %v the middle is %v, want %v", fixed, got, want)
		}
	}
}

// drawn returns what is drawn within a chart's axes.
func drawn(c *Chart) (*painter, []recorder.Action) {
	p, canvas := Must(c.layOut(nil)), new(recorder.Canvas)
	p.Canvas.Canvas = canvas
	p.data(c)
	return p, canvas.Actions
}

func TestLimitsCutEverythingOff(t *testing.T) {
	for name, c := range gallery() {
		whole := Must(c.layOut(nil))
		if c.diagram != nil || whole.x.log || whole.x.names != nil {
			continue
		}
		third := (whole.x.max - whole.x.min) / 3
		c.XLimits = [2]float64{whole.x.min + third, whole.x.max - third}
		p, actions := drawn(c)
		if p.x.min != c.XLimits[0] || p.x.max != c.XLimits[1] {
			t.Errorf("%s: the axis is %+v", name, p.x)
		}
		for _, action := range actions {
			var path vg.Path
			switch a := action.(type) {
			case *recorder.Stroke:
				path = a.Path
			case *recorder.Fill:
				path = a.Path
			case *recorder.DrawImage:
				path = a.Rectangle.Path()
			}
			const marker = 6
			outside := func(s vg.PathComp) bool { return s.Pos.X < -marker || s.Pos.X > p.Max.X+marker }
			if slices.ContainsFunc(path, outside) {
				t.Fatalf("%s: %.200s lies outside", name, action.Call())
			}
		}
	}
}

func TestLimitsKeepAFieldInPlace(t *testing.T) {
	c := Surface(formula(func(a, b float64) []float64 { return []float64{a + b} }), plane, "a", "b", "z")
	want := colorAt(t, c)(2.3, 1.4)
	c.XLimits, c.YLimits = [2]float64{2, 3}, [2]float64{1.2, 9}
	if got := colorAt(t, c)(2.3, 1.4); math.Abs(float64(got.G)-float64(want.G)) > 3 {
		t.Errorf("the colour is %v, and was %v", got, want)
	}
}

func TestNetworkDrawsEachWeightInItsPlace(t *testing.T) {
	net := Must(backprop.New(20, backprop.Dense{Units: 2}))
	weights := mat.NewDense(20, 2, nil)
	weights.Set(0, 1, 4)
	weights.Set(19, 0, -2)
	weights.Set(16, 0, 99) // not shown
	if err := net.SetWeights(0, weights, []float64{0, 1}); err != nil {
		t.Fatal(err)
	}
	c := Network(net, numbered("x%d", 20), nil)
	p, d, canvas := Must(c.layOut(nil)), Must(newDiagram(net)), new(recorder.Canvas)
	p.Canvas.Canvas = canvas
	c.diagram(p)

	type line struct {
		from, to vg.Point
		width    vg.Length
		dashed   bool
	}
	var pen line
	var got []line
	for _, action := range canvas.Actions {
		switch a := action.(type) {
		case *recorder.SetLineWidth:
			pen.width = a.Width
		case *recorder.SetLineDash:
			pen.dashed = len(a.Dashes) > 0
		case *recorder.Stroke:
			if len(a.Path) == 2 {
				pen.from, pen.to = a.Path[0].Pos, a.Path[1].Pos
				got = append(got, pen)
			}
		}
	}
	const widest = widestLink / 2 // in a column of 16
	want := []line{
		{from: d.center(p, 0, fromBias), to: d.center(p, 1, 1), width: widest / 4},
		{from: d.center(p, 0, 14), to: d.center(p, 1, 0), width: widest / 2, dashed: true},
		{from: d.center(p, 0, 0), to: d.center(p, 1, 1), width: widest},
	}
	if !slices.Equal(got, want) {
		t.Errorf("the lines are %v, want %v", got, want)
	}
	if labels := strings.Join(texts(t, c), "|"); !strings.Contains(labels, "|x13|x19|") {
		t.Errorf("the labels are %s", labels)
	}
}

func BenchmarkMillionRows(b *testing.B) {
	sets := parts(1e6)
	for name, draw := range map[string]func() *Chart{
		"PredictedSets":  func() *Chart { return PredictedSets(sets...) },
		"ErrorHistogram": func() *Chart { return ErrorHistogram(sets...) },
		"Intervals":      func() *Chart { return bounded(1e6) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := draw().WritePDF(io.Discard); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
