package chart

import (
	"image/color"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
	"golang.org/x/text/unicode/norm"
	"gonum.org/v1/plot/vg"

	"github.com/backprop/backprop/internal/report"
)

const (
	smallText  vg.Length = 9 // ticks and legends
	labelText  vg.Length = 10
	titleText  vg.Length = 11
	lineHeight vg.Length = 11
	nameWidth  vg.Length = 170 // a longer name loses its middle
	maxLetters           = 300 // of any text, so that a huge one costs no time
)

// A label is a line of text and how to set it.
type label struct {
	text    string
	size    vg.Length
	align   vg.Length // 0: it starts at the point; 0.5: is centred on it; 1: ends there
	upright bool      // it reads upwards
	color   color.Color
}

// printable returns the letters of s, each with its accents, as one line without
// control characters, which XML forbids. Beyond maxLetters it leaves out the middle.
func printable(s string) (letters []string) {
	if keep := 4 * maxLetters; len(s) > 2*keep {
		s = strings.ToValidUTF8(s[:keep], "") + "…" + strings.ToValidUTF8(s[len(s)-keep:], "")
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(s, "\ufffd"), func(r rune) bool {
		const noBreakSpace = 0xa0
		return unicode.IsSpace(r) && r != noBreakSpace || unicode.IsControl(r) || r == 0xfffe || r == 0xffff
	})
	for all := uniseg.NewGraphemes(norm.NFC.String(strings.Join(words, " "))); all.Next(); {
		letters = append(letters, all.Str())
	}
	if len(letters) > maxLetters {
		return withoutMiddle(letters, maxLetters/2)
	}
	return letters
}

// withoutMiddle keeps so many letters at each end.
func withoutMiddle(letters []string, keep int) []string {
	return slices.Concat(letters[:keep], []string{"…"}, letters[len(letters)-keep:])
}

func (p *painter) width(text string, size vg.Length) (width vg.Length) {
	for _, r := range text {
		width += p.face.glyph(r).Advance * size
	}
	return width
}

// shorten makes text fit a width by leaving out its middle, since long names
// often differ only at one end.
func (p *painter) shorten(text string, size, width vg.Length) string {
	letters := printable(text)
	if whole := strings.Join(letters, ""); p.width(whole, size) <= width {
		return whole
	}
	keeping := func(n int) string { return strings.Join(withoutMiddle(letters, n), "") }
	return keeping(sort.Search(len(letters)/2, func(n int) bool { return p.width(keeping(n+1), size) > width }))
}

// wrap breaks text into lines of a width where Unicode's rules allow, and
// anywhere within a word that is longer than a line.
func (p *painter) wrap(text string, size, width vg.Length) (lines []string) {
	fits := func(line string) bool { return p.width(strings.TrimRight(line, " "), size) <= width }
	put := func(piece string) {
		if last := len(lines) - 1; last >= 0 && fits(lines[last]+piece) {
			lines[last] += piece
		} else {
			lines = append(lines, piece)
		}
	}
	for word, rest, state := "", strings.Join(printable(text), ""), -1; rest != ""; {
		word, rest, _, state = uniseg.FirstLineSegmentInString(rest, state)
		if fits(word) {
			put(word)
			continue
		}
		for letters := uniseg.NewGraphemes(word); letters.Next(); {
			put(letters.Str())
		}
	}
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return lines
}

// wrapEvenly is wrap with lines of like length, so that the last is not a lone word.
func (p *painter) wrapEvenly(text string, size, width vg.Length) []string {
	lines := p.wrap(text, size, width)
	if len(lines) == 2 || len(lines) == 3 {
		for _, share := range []vg.Length{0.6, 0.7, 0.8, 0.9} {
			if narrower := p.wrap(text, size, share*width); len(narrower) == len(lines) {
				return narrower
			}
		}
	}
	return lines
}

var raised = strings.NewReplacer("-", "⁻", "0", "⁰", "1", "¹", "2", "²", "3", "³", "4", "⁴",
	"5", "⁵", "6", "⁶", "7", "⁷", "8", "⁸", "9", "⁹")

// number prints v to four digits as a paper would: −1.5×10⁻⁶, but 250000 in full.
func number(v float64) string {
	digits, exponent, scaled := strings.Cut(report.Number(v), "e")
	if !scaled {
		return minus(digits)
	}
	power, _ := strconv.Atoi(exponent)
	return strings.TrimPrefix(minus(digits)+"×10", "1×") + raised.Replace(strconv.Itoa(power))
}

// write sets a label with the middle of its height at a point.
func (p *painter) write(l label, at vg.Point) {
	for _, r := range l.text {
		if p.face.glyph(r).missing {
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
	face := sansFace()
	face.Font.Size = l.size
	p.FillString(face, start, l.text)
}
