package chart

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/recorder"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/pdf"
)

var errNilChart = errors.New("backprop: the chart is nil")

// Save writes the chart to a file whose name ends in .png, .svg or .pdf. After
// an error, a file that was there is as it was.
func (c *Chart) Save(path string) error {
	writers := map[string]func(io.Writer) error{".png": c.WritePNG, ".svg": c.WriteSVG, ".pdf": c.WritePDF}
	write := writers[strings.ToLower(filepath.Ext(path))]
	if write == nil {
		return fmt.Errorf("backprop: cannot tell the picture format of %q; end the name in .png, .svg or .pdf", path)
	}
	return backprop.SaveFile(path, saveFunc(write))
}

type saveFunc func(io.Writer) error

func (f saveFunc) Save(w io.Writer) error { return f(w) }

// WritePNG writes the chart as a PNG of 300 dots per inch. A letter that the
// font lacks is an error: see [Chart.Font].
func (c *Chart) WritePNG(w io.Writer) error {
	canvas, err := c.rasterize(300)
	if err != nil {
		return err
	}
	return send(w, vgimg.PngCanvas{Canvas: canvas})
}

func (c *Chart) rasterize(dpi int) (*vgimg.Canvas, error) {
	p, err := c.layOutInFont()
	if err != nil {
		return nil, err
	}
	size := p.bounds.Size()
	canvas := vgimg.NewWith(vgimg.UseWH(size.X, size.Y), vgimg.UseDPI(dpi))
	p.paint(c, bitmap{Canvas: canvas, face: p.face})
	return canvas, nil
}

// WritePDF writes the chart as a PDF of one page of the chart's size. Its text is
// text, in an embedded font. A letter that the font lacks is an error: see [Chart.Font].
func (c *Chart) WritePDF(w io.Writer) error {
	p, err := c.layOutInFont()
	if err != nil {
		return err
	}
	canvas := pdf.New(p.bounds.Size(), func(r rune) pdf.Glyph { return p.face.glyph(r).Glyph })
	p.paint(c, canvas)
	return send(w, canvas)
}

// layOutInFont is layOut for a format that holds the shapes of its letters.
func (c *Chart) layOutInFont() (*painter, error) {
	if c == nil {
		return nil, errNilChart
	}
	p, err := c.layOut(c.Font)
	switch {
	case err != nil:
		return nil, err
	case needsShaping(p.missing):
		return nil, fmt.Errorf("backprop: a PNG or PDF cannot set the script of %q; write an SVG", p.missing)
	case p.missing != 0:
		return nil, fmt.Errorf("backprop: the chart's font has no %q; "+
			"set Font to one that has, or write an SVG", p.missing)
	}
	return p, nil
}

// WriteSVG writes the chart as an SVG, in which text is text.
func (c *Chart) WriteSVG(w io.Writer) error {
	p, err := c.layOut(nil)
	if err != nil {
		return err
	}
	size := p.bounds.Size()
	canvas := vgsvg.New(size.X, size.Y)
	p.paint(c, canvas)
	var svg strings.Builder
	if err := send(&svg, canvas); err != nil {
		return err
	}
	return send(w, strings.NewReader(svgRepairs.Replace(svg.String())))
}

// svgRepairs names fonts of the same widths for viewers without Liberation Sans,
// labels embedded pictures rightly, and lets them stretch. Each pattern holds a
// quotation mark, which in the user's text has been escaped.
var svgRepairs = strings.NewReplacer(
	`"font-family:Liberation Sans;`, `"font-family:Liberation Sans,Arial,Helvetica,sans-serif;`,
	`xlink:href="data:image/jpg`, `preserveAspectRatio="none" xlink:href="data:image/png`)

func send(w io.Writer, picture io.WriterTo) error {
	if w == nil || check.NotNilPointer(w) != nil {
		return errors.New("backprop: the writer for the chart is nil")
	}
	if _, err := picture.WriteTo(w); err != nil {
		return fmt.Errorf("backprop: writing the chart: %w", err)
	}
	return nil
}

// layOut checks the chart, fits its axes and measures it.
func (c *Chart) layOut(font []byte) (*painter, error) {
	if c == nil {
		return nil, errNilChart
	}
	if c.err != nil {
		return nil, c.err
	}
	for _, inches := range []float64{c.Width, c.Height} {
		if inches != 0 && !(inches >= 1 && inches <= 20) {
			return nil, fmt.Errorf("backprop: the chart is %v by %v inches; "+
				"Width and Height must be from 1 to 20, or 0", c.Width, c.Height)
		}
	}
	named := 0
	for _, s := range c.series {
		if s.name != "" && !s.guide {
			named++
		}
	}
	if named > maxNamed {
		return nil, fmt.Errorf("backprop: the legend would have %d entries, and can tell %d apart; "+
			"leave some without a name", named, maxNamed)
	}
	x, y, err := c.axes()
	if err != nil {
		return nil, err
	}
	face, err := newTypeface(font)
	if err != nil {
		return nil, err
	}
	p := &painter{x: x, y: y, face: face}
	width := cmp.Or(vg.Length(c.Width)*vg.Inch, c.size.X, 3.6*vg.Inch)
	height := cmp.Or(vg.Length(c.Height)*vg.Inch, c.size.Y, 2.6*vg.Inch)
	p.Canvas = draw.NewCanvas(new(recorder.Canvas), width, height)
	p.frame(c)
	margin := vg.Point{X: 2 * space, Y: 2 * space}
	p.bounds = vg.Rectangle{Min: p.bounds.Min.Sub(margin), Max: p.bounds.Max.Add(margin)}
	return p, nil
}

// axes returns the chart's axes with their ranges.
func (c *Chart) axes() (x, y axis, err error) {
	if c.LogX && c.x.fixed || c.LogY && c.y.fixed {
		return x, y, errors.New("backprop: an axis of names, bars or a coloured plane cannot be logarithmic; " +
			"set LogX and LogY to false")
	}
	if c.diagram != nil && (c.XLimits != [2]float64{} || c.YLimits != [2]float64{} || c.TimeX != nil) {
		return x, y, errors.New("backprop: the chart of a network has no axes, and takes no limits or TimeX")
	}
	x = c.x
	x.zone = c.TimeX
	x, xErr := c.fit(x, c.LogX, "LogX", func(s series) ([]float64, []float64) { return s.x, s.xSpread })
	y, yErr := c.fit(c.y, c.LogY, "LogY", func(s series) ([]float64, []float64) {
		return slices.Concat(s.y, s.top), s.ySpread
	})
	if err := cmp.Or(xErr, yErr); err != nil {
		return x, y, err
	}
	x, xErr = x.limited(c.XLimits, "XLimits")
	y, yErr = y.limited(c.YLimits, "YLimits")
	if xErr == nil && x.zone != nil && (x.log || x.min < firstTime || x.max > lastTime) {
		xErr = errors.New("backprop: with TimeX, x must be seconds since 1970, within the years 1 to 9999, " +
			"and LogX must be false")
	}
	return x, y, cmp.Or(xErr, yErr)
}

// fit returns a with a range that holds the series' values and error bars.
func (c *Chart) fit(a axis, log bool, field string, of func(series) (values, spread []float64)) (axis, error) {
	lo, hi := math.Inf(1), math.Inf(-1)
	for _, s := range c.series {
		if s.clipped || a.fixed && s.shape == nil {
			continue
		}
		values, spread := of(s)
		for i, v := range values {
			if log && v <= 0 {
				return a, fmt.Errorf("backprop: a logarithmic axis cannot show %v; set %s to false", v, field)
			}
			lo, hi = min(lo, v), max(hi, v)
			if spread != nil {
				hi = max(hi, v+spread[i])
				if !log || v > spread[i] {
					lo = min(lo, v-spread[i])
				}
			}
		}
	}
	a.log = log
	return a.covering(lo, hi), nil
}

// paint draws the chart on a canvas of the size that layOut found.
func (p *painter) paint(c *Chart, canvas vg.Canvas) {
	p.Canvas.Canvas = canvas
	p.Translate(p.bounds.Min.Scale(-1))
	p.fill(white, p.bounds.Path())
	p.data(c)
	p.frame(c)
}
