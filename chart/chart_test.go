package chart

import (
	"bytes"
	"errors"
	"flag"
	"image/color"
	"image/png"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/image/font/gofont/gomono"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot/vg"
	"pgregory.net/rapid"

	"github.com/backprop/backprop"

	. "github.com/backprop/backprop/internal/testutil"
)

func TestLabels(t *testing.T) {
	scores := Must(backprop.ScoreProbabilities([]string{"no", "no", "yes", "yes"},
		mat.NewDense(4, 1, []float64{0.1, 0.6, 0.55, 0.9}), []string{"no", "yes"}))
	for _, test := range []struct {
		chart *Chart
		want  string
	}{
		{ROC(scores), "|yes (AUC 0.750)|chance|"}, // three of the four pairs are in order
		{Calibration(scores), "|Actual share of the rows|yes|calibrated|"},
		{Confusion(scores), "|1|1|0|2|no|yes|yes|no|"},
		{Loss(0.5, Run{Result: falling(9, 1, 2)}), "|training|validation|best: 0.1014 at epoch 9|goal 0.5|"},
		{Loss(1.5e-6, Run{"a", falling(9, 1, 2)}, Run{"b", falling(9, 1, 3)}), "|best epoch|goal 1.5×10⁻⁶|"},
		{Loss(0, Run{Result: backprop.Result{History: falling(3, 1, 2).History, ValidationLoss: 0.5}}),
			"|best: 0.5 at epoch 0|"},
		// Sxy = 4 and Sxx = Syy = 5, around the means 2.5 and 2.5, or 2.5 and −2.5.
		{Predicted([]float64{1, 2, 3, 4}, []float64{1, 3, 2, 4}), "|R = 0.8000|y = 0.8x + 0.5|y = x|"},
		{PredictedSets(Set{"a", []float64{1, 2, 3, 4}, []float64{-1, -3, -2, -4}},
			Set{"b", []float64{1e149, 3e149}, []float64{2e149, 6e149}}, Set{"c", []float64{1, 2}, []float64{3, 3}}),
			"|a, R = −0.8000|y = −0.8x − 0.5|b, R = 1.0000|y = 2x|c|y = x|"},
		{Intervals([]float64{0, 1, 2, 9}, make([]float64, 4), make([]float64, 4), []float64{2, 2, 2, 2}),
			"|actual, 75.0% inside|actual, 25.0% outside|"},
		{SurfaceAt(kiln(), firings, "heat", "hours", "strength", nil),
			"|At water\u00a0=\u00a01.5, clay\u00a0=\u00a0white|"},
		{Loss(0, Run{Result: falling(100, 1, 0)}), "|10|−4|10|−3|10|−2|10|−1|"},
		{Loss(0, Run{Result: backprop.Result{History: []backprop.Epoch{{Number: 1, Loss: 1}, {Number: 2}}}}),
			"|1|2|0.0|0.2|"},
		{Search(searched(6, true)), "|Hidden units|RMSE|training|cross-validated|chosen|"},
		{Search(searched(6, false)), "|candidate 5|candidate 3|candidate 2|candidate 1|candidate 0|"},
		{Search(searched(99, false)), "|The best 30 of 99|"},
		{Importance(ranked("a", "b")), "|b|a|RMSE without the input|with all inputs|"},
		{Response(backprop.Response{Values: []float64{0, 86400}, Levels: []string{"1970-01-01", "1970-01-02"},
			Outputs: []string{"y"}, Mean: mat.NewDense(2, 1, nil)}), "|1970-01-01|1970-01-02|"},
		{Response(backprop.Response{Values: floats.Span(make([]float64, 41), 0, 4*year),
			Levels: numbered("1970-01-%02d", 41), Outputs: []string{"y"}, Mean: mat.NewDense(41, 1, nil)}),
			"|1970|1971|1972|"},
		{Explanation(explained(4), 0, 0),
			"|x0 = red|x1 = missing|x2 = 0.1235|x3 = 2024-05-06|price|base 10|prediction 8|"},
		{Explanation(explained(40), 0, 0), "|26 others|x26|"},
		{Explanation(explained(40), 0, 0), "|prediction −10|"},
		{Residuals([]float64{10, 10}, []float64{4, 8}), "|4|5|6|7|8|0|1|2|3|4|5|6|"},
	} {
		if got := "|" + strings.Join(texts(t, test.chart), "|") + "|"; !strings.Contains(got, test.want) {
			t.Errorf("the labels are %s, want %s among them", got, test.want)
		}
	}
}

// colorAt returns the colour of a chart's PNG at a pair of values.
func colorAt(t *testing.T, c *Chart) func(x, y float64) color.RGBA {
	img, p := picture(t, c), Must(c.layOut(nil))
	return func(x, y float64) color.RGBA {
		at := p.at(x, y)
		left, top := (at.X - p.bounds.Min.X).Dots(300), (p.bounds.Max.Y - at.Y).Dots(300)
		return color.RGBAModel.Convert(img.At(int(left), int(top))).(color.RGBA)
	}
}

func TestBoundaryColorsEachSideByItsClass(t *testing.T) {
	model := formula(func(a, b float64) []float64 { return []float64{1 / (1 + math.Exp(9*(2*b-a-0.3)))} })
	at := colorAt(t, Boundary(model, []string{"no", "yes"}, plane, "a", "b", "kind"))
	if no, yes := at(0.5, 1.5), at(2.5, 0.5); no.B <= no.R || yes.R <= yes.B {
		t.Errorf("the sides are %v and %v, want blue and red", no, yes)
	}
	if border := at(1.7, 1); border.G > 100 {
		t.Errorf("the border is %v, want it dark", border)
	}
	if no, yes := at(0, 2), at(1, 0); no != colors[0] || yes != colors[1] {
		t.Errorf("the rows are %v and %v, want the colours of their classes", no, yes)
	}
}

func TestSurfaceTakesAModelOfTables(t *testing.T) {
	model := func(table *backprop.Table) (*mat.Dense, error) {
		b, err := table.Floats("b")
		return mat.NewDense(len(b), 1, b), err
	}
	c := Surface(model, plane, "a", "b", "z")
	at := colorAt(t, c)
	// The key spans the axis of b, so 1 is its middle. Row (3, 2) has z = 1.
	if got := at(3, 2); got != viridis[2] {
		t.Errorf("the row is %v, want %v", got, viridis[2])
	}
	if got, want := at(1.5, 1.58), viridis[3]; math.Abs(float64(got.G)-float64(want.G)) > 3 {
		t.Errorf("three quarters up is %v, want %v", got, want)
	}
}

func TestManyRowsAreSampledWithTheirClasses(t *testing.T) {
	x, y := noisy(9000, 1)
	sides := make([]string, len(x))
	for i := range x {
		sides[i] = strconv.FormatBool(x[i] > y[i])
	}
	data := Must(backprop.NewTable(backprop.FloatColumn("x", x), backprop.FloatColumn("y", y),
		backprop.StringColumn("side", sides)))
	c := Boundary(formula(func(_, _ float64) []float64 { return []float64{1} }),
		[]string{"false", "true"}, data, "x", "y", "side")
	if n := len(c.series[0].x) + len(c.series[1].x); n != 2000 {
		t.Errorf("%d rows are marked, want 2000", n)
	}
	for _, s := range c.series {
		for i := range s.x {
			if strconv.FormatBool(s.x[i] > s.y[i]) != s.name {
				t.Fatalf("(%v, %v) is marked as %s", s.x[i], s.y[i], s.name)
			}
		}
	}
}

func TestLongLineKeepsItsSpike(t *testing.T) {
	x, y := make([]float64, 200000), make([]float64, 200000)
	for i := range x {
		x[i] = float64(i)
	}
	y[77777], y[150001] = 1, -1
	c := new(Chart).AddLine("", x, y)
	if at := colorAt(t, c); at(77777, 0.9) != colors[0] || at(150001, -0.9) != colors[0] {
		t.Error("a spike is gone")
	}
	var svg bytes.Buffer
	if err := c.WriteSVG(&svg); err != nil || svg.Len() > 100000 {
		t.Errorf("the SVG has %d bytes, error %v", svg.Len(), err)
	}
}

func TestNothingIsCutOff(t *testing.T) {
	long := strings.Repeat("Wide ", 99)
	c := Confusion(guesses([]string{long, "b"}, 9))
	c.Title, c.XLabel, c.YLabel, c.Width, c.Height = long, long, long, 1, 1
	img := picture(t, c.AddPoints(long, []float64{0}, []float64{0}))
	inner := img.Bounds().Inset(20)
	wantWhite := func(x, y int) {
		if img.At(x, y) != white {
			t.Fatalf("there is ink in the margin at %d, %d", x, y)
		}
	}
	for x := inner.Min.X; x < inner.Max.X; x++ {
		wantWhite(x, inner.Min.Y)
		wantWhite(x, inner.Max.Y-1)
	}
	for y := inner.Min.Y; y < inner.Max.Y; y++ {
		wantWhite(inner.Min.X, y)
		wantWhite(inner.Max.X-1, y)
	}
}

func TestTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		`</text><script>x()</script>`:    `</text><script>x()</script>`,
		`]]>&amp; $\frac{1}{2}$ %s`:      `]]>&amp; $\frac{1}{2}$ %s`,
		`"font-family:Liberation Sans;"`: `"font-family:Liberation Sans;"`,
		"a\x00b\r\nc\uffff\xff":          "a b c \ufffd",
		"臭氧浓度":                           "臭氧浓度",
	} {
		c := (&Chart{Title: text}).AddPoints(text, []float64{1}, []float64{1})
		if got := texts(t, c); !slices.Equal(got[len(got)-2:], []string{want, want}) {
			t.Errorf("%q came out as %q", text, got)
		}
	}
}

func TestFont(t *testing.T) {
	usual := picture(t, &Chart{Title: "iiiiiiiiiiiiiiiiiiiiiiiiiiiiii", Width: 1, Height: 1})
	own := picture(t, &Chart{Title: "iiiiiiiiiiiiiiiiiiiiiiiiiiiiii", Width: 1, Height: 1, Font: gomono.TTF})
	if own.Bounds().Dx() < usual.Bounds().Dx()*3/2 {
		t.Error("a typewriter font did not widen the title")
	}
}

func TestSave(t *testing.T) {
	dir := t.TempDir()
	c := &Chart{Width: 1, Height: 1}
	for name, magic := range map[string]string{"a.PNG": "\x89PNG", "a.svg": "<?xml", "a.pdf": "%PDF"} {
		path := filepath.Join(dir, name)
		if err := c.Save(path); err != nil {
			t.Fatal(err)
		}
		if err := Loss(0).Save(path); err == nil || !bytes.HasPrefix(Must(os.ReadFile(path)), []byte(magic)) {
			t.Errorf("%s is not as first saved; error %v", name, err)
		}
	}
	for _, name := range []string{"a.eps", "nowhere/a.svg"} {
		if err := c.Save(filepath.Join(dir, name)); err == nil || !strings.Contains(err.Error(), filepath.Base(name)) {
			t.Errorf("saving %s gave %v", name, err)
		}
	}
	closed := Must(os.Create(filepath.Join(dir, "closed")))
	closed.Close()
	if err := c.WriteSVG(closed); !errors.Is(err, os.ErrClosed) {
		t.Errorf("a closed file gave %v", err)
	}
	saved := Must(png.Decode(bytes.NewReader(Must(os.ReadFile(filepath.Join(dir, "a.PNG"))))))
	if !reflect.DeepEqual(saved, picture(t, c)) {
		t.Error("the PNG is not the picture at 300 dots per inch")
	}
	if c.WritePNG(nil) == nil || c.WriteSVG((*bytes.Buffer)(nil)) == nil {
		t.Error("a nil writer gave no error")
	}
}

func TestErrors(t *testing.T) {
	one, nan := []float64{1}, []float64{math.NaN()}
	constant := func(out ...float64) func(mat.Matrix) (*mat.Dense, error) {
		return formula(func(_, _ float64) []float64 { return out })
	}
	two := []string{"no", "yes"}
	crowded := new(Chart)
	for _, name := range numbered("%d", 25) {
		crowded.AddPoints(name, one, one)
	}
	logCells := Confusion(guesses(two, 9))
	logCells.LogX = true
	var noModel func(mat.Matrix) (*mat.Dense, error)
	for want, c := range map[string]*Chart{
		"chart is nil":         (*Chart)(nil).AddLine("", one, one).AddPoints("", one, one),
		"no candidate":         Search(backprop.Search{}),
		"no inputs":            Importance(backprop.Importance{}),
		"input's error is NaN": Importance(backprop.Importance{Inputs: []backprop.InputImportance{{Error: nan[0]}}}),
		"no answers":           Response(backprop.Response{}),
		"x has 0 values":       Response(backprop.Response{Outputs: two[:1], Mean: mat.NewDense(1, 1, nil)}),
		"201 categories": Response(backprop.Response{Levels: make([]string, 201),
			Outputs: two[:1], Mean: mat.NewDense(201, 1, nil)}),
		"at least one run":            Loss(0),
		"no epochs":                   Loss(0, Run{}),
		"loss of run 0 is NaN":        Loss(0, Run{Result: falling(2, math.NaN(), 0)}),
		`"goal +Inf"'s y is +Inf`:     Loss(math.Inf(1), Run{Result: falling(2, 1, 0)}),
		"actual has 0 values":         Predicted(nil, nil),
		"predicted has 2":             Residuals(one, []float64{1, 2}),
		"predicted is NaN at index 0": Predicted(one, nan),
		"is 1e+300":                   Residuals([]float64{1e300}, one),
		"no confusion matrix":         Confusion(backprop.ClassificationScores{}),
		"no calibration":              Calibration(Must(backprop.ScoreLabels(two, two))),
		"no output 1":                 Explanation(explained(2), 0, 1),
		"for row -1":                  Explanation(explained(2), -1, 0),
		"no ROC curve":                ROC(Must(backprop.ScoreLabels(two, two))),
		"from 1 to 20":                {Width: math.NaN()},
		"25 entries":                  crowded,
		"cannot show 0; set LogX":     (&Chart{LogX: true}).AddLine("", []float64{0}, one),
		"cannot show -1; set LogY":    (&Chart{LogY: true}).AddLine("", one, []float64{-1}),
		"cannot be logarithmic":       logCells,
		"has no '臭'":                  {Title: "臭"},
		"cannot set the script":       {Title: "אב"},
		"not a TrueType":              {Font: []byte("no font")},
		"1 to 7 sets":                 ErrorHistogram(),
		`"test"'s actual has 1`:       PredictedSets(Set{Name: "test", Actual: one}),
		"above its hi":                new(Chart).AddBand("", one, one, []float64{0}),
		"hi is NaN":                   Intervals(one, one, one, nan),
		"with XLimits the axis":       {XLimits: [2]float64{2, 1}},
		"from 99 to 10":               {YLimits: [2]float64{99, math.Inf(1)}},
		"from NaN":                    {YLimits: [2]float64{nan[0], 1}},
		"cannot begin at 0":           {LogY: true, YLimits: [2]float64{0, 1}},
		"takes no XLimits":            {x: nominal(two), XLimits: [2]float64{0, 1}},
		"years 1 to 9999":             (&Chart{TimeX: time.UTC}).AddLine("", []float64{1.7e12}, one),
		"Network is nil":              Network(nil, nil, nil),
		"but 2 and 0 names":           Network(Must(backprop.New(1, backprop.Dense{Units: 1})), two, nil),
		"has 16 layers": Network(Must(backprop.New(1,
			slices.Repeat([]backprop.Layer{backprop.Dense{Units: 1}}, 16)...)), nil, nil),
		"not fitted":                SurfaceAt(nil, firings, "heat", "hours", "strength", nil),
		"has no rows":               SurfaceAt(kiln(), nil, "heat", "hours", "strength", nil),
		`no target "z"`:             SurfaceAt(kiln(), firings, "heat", "hours", "z", nil),
		"not two of":                SurfaceAt(kiln(), firings, "heat", "heat", "cost", nil),
		`"heat" cannot be`:          SurfaceAt(kiln(), firings, "heat", "hours", "cost", map[string]any{"heat": 1}),
		`no row has "rde"`:          SurfaceAt(kiln(), firings, "heat", "hours", "cost", map[string]any{"clay": "rde"}),
		"2 to 20 classes":           Boundary(constant(1), nil, plane, "a", "b", "kind"),
		"function is nil":           Boundary(noModel, two, plane, "a", "b", "kind"),
		"3 outputs for 2 classes":   Boundary(constant(1, 0, 0), two, plane, "a", "b", "kind"),
		`row 1 has the class "yes"`: Boundary(constant(1), []string{"no", "maybe"}, plane, "a", "b", "kind"),
		`"sort"`:                    Boundary(constant(1), two, plane, "a", "b", "sort"),
		`"height"`:                  Surface(constant(1), plane, "a", "b", "height"),
		`"c"`:                       Surface(constant(1), plane, "a", "c", "z"),
		"nil":                       Surface(constant(1), nil, "a", "b", "z"),
		`column "a" has 0 values`:   Surface(constant(1), plane.Rows([]int{5}), "a", "b", "z"),
		"2 outputs, and a surface":  Surface(constant(1, 2), plane, "a", "b", "z"),
		"outputs is NaN":            Surface(constant(nan...), plane, "a", "b", "z"),
		`a model of "a" and "b" alone`: Surface(Must(backprop.New(3, backprop.Dense{Units: 1})).Predict,
			plane, "a", "b", "z"),
		"a row for each row that it is": Surface(func(mat.Matrix) (*mat.Dense, error) { return nil, nil },
			plane, "a", "b", "z"),
	} {
		WantError(t, c.WritePNG(io.Discard), want)
	}
}

var anyNumber = rapid.OneOf(rapid.Float64Range(-maxMagnitude, maxMagnitude),
	rapid.SampledFrom([]float64{0, 1, 1 + 1e-15, 1 + 1e-11, 5e-324, 1e-310, 1e-300, 1e150, -1e150}))

func TestAnyNumbersAndTextMakeAPicture(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		x, y := rapid.SliceOfN(anyNumber, 2, 2).Draw(r, "x"), rapid.SliceOfN(anyNumber, 2, 2).Draw(r, "y")
		c := &Chart{LogY: slices.Min(y) > 0, Title: rapid.String().Draw(r, "title")}
		texts(r, c.AddLine(c.Title, x, y).AddPoints("", x, y))
	})
}

func TestTicksSayWhereTheyAre(t *testing.T) {
	_ = flag.Set("rapid.checks", "5000")
	defer flag.Set("rapid.checks", "100") //nolint:errcheck // the flag exists
	rapid.Check(t, func(t *rapid.T) {
		a, b := anyNumber.Draw(t, "a"), anyNumber.Draw(t, "b")
		ax := axis{log: min(a, b) > 0 && rapid.Bool().Draw(t, "log")}.covering(min(a, b), max(a, b))
		labels := 0
		for _, tick := range ax.ticks(vg.Length(rapid.IntRange(72, 1440).Draw(t, "length")), tickGap) {
			if tick.label == "" {
				continue
			}
			labels++
			text := tick.label
			if tick.exponent != "" {
				digits, _, scaled := strings.Cut(text, "×")
				if !scaled {
					digits = "1"
				}
				text = digits + "e" + tick.exponent
			}
			said := Must(strconv.ParseFloat(strings.ReplaceAll(text, "−", "-"), 64))
			if at := ax.share(tick.value); !(at > -0.01 && at < 1.01 && math.Abs(ax.share(said)-at) < 0.01) {
				t.Fatalf("the tick at %v says %s, on %+v", tick.value, text, ax)
			}
		}
		if labels == 0 {
			t.Fatalf("no labels on %+v", ax)
		}
	})
}
