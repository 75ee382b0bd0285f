// Package pdf writes a picture as a PDF of one page, in which text is text.
//
// gonum's vgpdf knows only the letters of Windows-1252, and the library beneath it
// reads neither font collections nor PostScript outlines, which is how most Chinese
// fonts come. So this package takes the letters as outlines, and embeds a font made of those.
package pdf

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"math"
	"strconv"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
)

// A Canvas is a [vg.Canvas] whose origin is the lower left corner of the page.
type Canvas struct {
	size    vg.Point
	content bytes.Buffer
	images  []image.Image
	alphas  [256]bool // the opacities in use
	glyph   func(rune) Glyph
	letters []rune // in the order of their first use
	codes   map[rune]int
}

// New returns an empty page, on which all text is set in the given glyphs.
func New(size vg.Point, glyph func(rune) Glyph) *Canvas {
	return &Canvas{size: size, glyph: glyph, codes: map[rune]int{}}
}

// do writes an operator after its operands.
func (c *Canvas) do(operator string, operands ...vg.Length) {
	for _, v := range operands {
		rounded := math.Round(float64(v)*1000) / 1000
		c.content.Write(strconv.AppendFloat(c.content.AvailableBuffer(), rounded, 'f', -1, 64))
		c.content.WriteByte(' ')
	}
	c.content.WriteString(operator)
	c.content.WriteByte('\n')
}

// Push saves the colour, the line style and the transformation.
func (c *Canvas) Push() { c.do("q") }

// Pop restores what Push saved.
func (c *Canvas) Pop() { c.do("Q") }

// Translate moves the origin.
func (c *Canvas) Translate(to vg.Point) { c.do("cm", 1, 0, 0, 1, to.X, to.Y) }

// Scale stretches the axes.
func (c *Canvas) Scale(x, y float64) { c.do("cm", vg.Length(x), 0, 0, vg.Length(y), 0, 0) }

// Rotate turns the axes anticlockwise.
func (c *Canvas) Rotate(radians float64) {
	x := direction(radians)
	c.do("cm", x.X, x.Y, -x.Y, x.X, 0, 0)
}

// SetLineWidth sets the width of strokes, which have round corners.
func (c *Canvas) SetLineWidth(width vg.Length) { c.do("w 1 j", width) }

// SetLineDash sets the lengths of dashes and gaps.
func (c *Canvas) SetLineDash(pattern []vg.Length, offset vg.Length) {
	c.content.WriteByte('[')
	c.do("]", pattern...)
	c.do("d", offset)
}

// SetColor sets the colour of strokes, fills and text. Nil is black.
func (c *Canvas) SetColor(ink color.Color) {
	if ink == nil {
		ink = color.Black
	}
	v := color.NRGBAModel.Convert(ink).(color.NRGBA)
	r, g, b := vg.Length(v.R)/255, vg.Length(v.G)/255, vg.Length(v.B)/255
	c.do("rg", r, g, b)
	c.do("RG", r, g, b)
	c.alphas[v.A] = true
	fmt.Fprintf(&c.content, "/A%d gs\n", v.A)
}

// Stroke draws a line along a path.
func (c *Canvas) Stroke(path vg.Path) { c.paint(path, "S") }

// Fill fills a path.
func (c *Canvas) Fill(path vg.Path) { c.paint(path, "f") }

// paint takes paths that begin with a move, and whose curves are cubic.
func (c *Canvas) paint(path vg.Path, operator string) {
	if len(path) == 0 {
		return
	}
	for _, step := range path {
		switch step.Type {
		case vg.MoveComp:
			c.do("m", step.Pos.X, step.Pos.Y)
		case vg.LineComp:
			c.do("l", step.Pos.X, step.Pos.Y)
		case vg.CurveComp:
			c.curve(step.Control[0], step.Control[1], step.Pos)
		case vg.ArcComp:
			c.arc(step)
		case vg.CloseComp:
			c.do("h")
		}
	}
	c.do(operator)
}

func (c *Canvas) curve(a, b, end vg.Point) { c.do("c", a.X, a.Y, b.X, b.Y, end.X, end.Y) }

// arc draws an arc from the current point as four cubic curves.
func (c *Canvas) arc(arc vg.PathComp) {
	turn := arc.Angle / 4
	reach := arc.Radius * vg.Length(4.0/3*math.Tan(turn/4))
	point := func(angle float64) vg.Point { return arc.Pos.Add(direction(angle).Scale(arc.Radius)) }
	tangent := func(angle float64) vg.Point { return direction(angle + math.Pi/2).Scale(reach) }
	for i := range 4 {
		from := arc.Start + float64(i)*turn
		to := from + turn
		c.curve(point(from).Add(tangent(from)), point(to).Sub(tangent(to)), point(to))
	}
}

func direction(angle float64) vg.Point {
	sin, cos := math.Sincos(angle)
	return vg.Point{X: vg.Length(cos), Y: vg.Length(sin)}
}

// DrawImage stretches an opaque image over a rectangle.
func (c *Canvas) DrawImage(area vg.Rectangle, img image.Image) {
	c.Push()
	c.do("cm", area.Size().X, 0, 0, area.Size().Y, area.Min.X, area.Min.Y)
	fmt.Fprintf(&c.content, "/I%d Do\n", len(c.images))
	c.Pop()
	c.images = append(c.images, img)
}

// FillString sets text from a point on its baseline. Of the face only the size counts.
func (c *Canvas) FillString(face font.Face, at vg.Point, text string) {
	c.do("BT")
	c.do("Td", at.X, at.Y)
	current := -1
	for _, r := range text {
		code, ok := c.codes[r]
		if !ok {
			code = len(c.letters)
			c.codes[r] = code
			c.letters = append(c.letters, r)
		}
		if code/fontLetters != current {
			current = code / fontLetters
			fmt.Fprintf(&c.content, "/F%d ", current)
			c.do("Tf", face.Font.Size)
		}
		fmt.Fprintf(&c.content, "<%02x> Tj\n", 1+code%fontLetters)
	}
	c.do("ET")
}
