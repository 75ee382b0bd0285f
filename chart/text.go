package chart

import (
	"image/color"
	"math"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/font/liberation"
	"gonum.org/v1/plot/vg"
)

const (
	smallText  vg.Length = 9 // ticks and legends
	labelText  vg.Length = 10
	titleText  vg.Length = 11
	lineHeight vg.Length = 11
	nameWidth  vg.Length = 170 // a longer name loses its middle
	maxLetters           = 300 // of any text, so that a huge one costs no time
)

var sansFace = sync.OnceValue(func() font.Face {
	return font.NewCache(liberation.Collection()).Lookup(font.Font{Typeface: "Liberation", Variant: "Sans"}, 0)
})

// A label is a line of text and how to set it.
type label struct {
	text    string
	size    vg.Length
	align   vg.Length // 0: it starts at the point; 0.5: is centred on it; 1: ends there
	upright bool      // it reads upwards
	color   color.Color
}

// printable returns s as one line without control characters, which XML forbids.
func printable(s string) []rune {
	if keep := maxLetters * 2; len(s) > 2*keep {
		s = strings.ToValidUTF8(s[:keep], "") + "…" + strings.ToValidUTF8(s[len(s)-keep:], "")
	}
	words := strings.FieldsFunc(s, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || r == 0xfffe || r == 0xffff
	})
	return []rune(strings.Join(words, " "))
}

// glyph returns the width of a letter as a share of the size, and whether the
// font has it. If not, it is taken to be as wide as a Chinese character.
func (p *painter) glyph(r rune) (vg.Length, bool) {
	const em = 1024
	index, err := p.face.Face.GlyphIndex(&p.glyphs, r)
	if err != nil || index == 0 {
		return 1, false
	}
	advance, err := p.face.Face.GlyphAdvance(&p.glyphs, index, fixed.Int26_6(em), 0)
	if err != nil {
		return 1, false
	}
	return min(vg.Length(advance)/em, 4), true
}

func (p *painter) width(text string, size vg.Length) (width vg.Length) {
	for _, r := range text {
		w, _ := p.glyph(r)
		width += w * size
	}
	return width
}

// shorten makes text fit a width by leaving out its middle, since long names
// often differ only at one end.
func (p *painter) shorten(text string, size, width vg.Length) string {
	letters := printable(text)
	text = string(letters)
	for keep := min(len(letters), maxLetters) / 2; keep > 0 && p.width(text, size) > width; keep-- {
		text = string(letters[:keep]) + "…" + string(letters[len(letters)-keep:])
	}
	return text
}

// wrap breaks text into at most three lines of a width.
func (p *painter) wrap(text string, size, width vg.Length) (lines []string) {
	for _, word := range strings.Fields(string(printable(text))) {
		if n := len(lines); n == 3 || n > 0 && p.width(lines[n-1]+" "+word, size) <= width {
			lines[n-1] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	for i, line := range lines {
		lines[i] = p.shorten(line, size, width)
	}
	return lines
}

// write sets a label with the middle of its height at a point.
func (p *painter) write(l label, at vg.Point) {
	for _, r := range l.text {
		if _, ok := p.glyph(r); !ok {
			p.missing = r
		}
	}
	width := p.width(l.text, l.size)
	start := vg.Point{X: -l.align * width, Y: -0.35 * l.size}
	for _, corner := range []vg.Point{{X: start.X, Y: -0.6 * l.size}, {X: start.X + width, Y: 0.6 * l.size}} {
		if l.upright {
			corner = vg.Point{X: -corner.Y, Y: corner.X}
		}
		p.include(at.Add(corner))
	}
	p.Push()
	defer p.Pop()
	p.Translate(at)
	if l.upright {
		p.Rotate(math.Pi / 2)
	}
	p.SetColor(l.color) // nil is black
	face := p.face
	face.Font.Size = l.size
	p.FillString(face, start, l.text)
}

// parseFont reads a font file, or the first font of a collection.
func parseFont(file []byte) (font.Face, error) {
	collection, err := sfnt.ParseCollection(file)
	if err != nil {
		return font.Face{}, err
	}
	face, err := collection.Font(0)
	return font.Face{Face: face}, err
}
