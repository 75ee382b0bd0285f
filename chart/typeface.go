package chart

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"golang.org/x/text/unicode/norm"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/font/liberation"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/backprop/backprop/internal/pdf"
)

var sansFace = sync.OnceValue(func() font.Face {
	return font.NewCache(liberation.Collection()).Lookup(font.Font{Typeface: "Liberation", Variant: "Sans"}, 0)
})

// A typeface finds a glyph for each letter in the first of its fonts that has one.
type typeface struct {
	fonts  []*sfnt.Font
	buffer sfnt.Buffer
	glyphs map[rune]glyph
}

type glyph struct {
	pdf.Glyph
	missing bool // it is then taken to be as wide as a Chinese character
}

// newTypeface puts a font file, or the first font of a collection, before the built-in font. It may be nil.
func newTypeface(file []byte) (*typeface, error) {
	t := &typeface{glyphs: map[rune]glyph{}}
	if file != nil {
		own, err := firstFont(file)
		if err != nil {
			return nil, fmt.Errorf("backprop: the chart's Font is not a TrueType or OpenType file: %w", err)
		}
		t.fonts = append(t.fonts, own)
	}
	t.fonts = append(t.fonts, sansFace().Face)
	return t, nil
}

// firstFont parses a font, or the first of a collection.
func firstFont(file []byte) (*sfnt.Font, error) {
	collection, err := sfnt.ParseCollection(file)
	if err != nil {
		return nil, err
	}
	f, err := collection.Font(0)
	if err != nil {
		return sfnt.Parse(realigned(file))
	}
	return f, nil
}

// realigned returns a file's first font with its tables at multiples of four bytes, as
// package sfnt demands. Those of WenQuanYi, a common Chinese font, are not. A damaged file gives nil.
func realigned(file []byte) []byte {
	const headerSize, recordSize = 12, 16
	part := func(offset, length uint32) []byte {
		if uint64(offset)+uint64(length) > uint64(len(file)) {
			return nil
		}
		return file[offset:][:length]
	}
	var start uint32
	if bytes.HasPrefix(part(0, headerSize+4), []byte("ttcf")) {
		start = binary.BigEndian.Uint32(file[headerSize:])
	}
	header := part(start, headerSize)
	if header == nil {
		return nil
	}
	font := slices.Clone(part(start, headerSize+recordSize*uint32(binary.BigEndian.Uint16(header[4:]))))
	for record, end := headerSize, len(font); record < end; record += recordSize {
		table := part(binary.BigEndian.Uint32(font[record+8:]), binary.BigEndian.Uint32(font[record+12:]))
		if table == nil || len(font) > 2*len(file) {
			return nil
		}
		font = append(font, make([]byte, -len(font)&3)...)
		binary.BigEndian.PutUint32(font[record+8:], uint32(len(font)))
		font = append(font, table...)
	}
	return font
}

var (
	superscripts = &unicode.RangeTable{R16: []unicode.Range16{
		{Lo: '²', Hi: '³', Stride: 1}, {Lo: '¹', Hi: '¹', Stride: 1}, {Lo: 'ʰ', Hi: 'ʸ', Stride: 1},
		{Lo: 'ˠ', Hi: 'ˤ', Stride: 1}, {Lo: 'ᴬ', Hi: 'ᵡ', Stride: 1}, {Lo: 'ᶛ', Hi: 'ᶿ', Stride: 1},
		{Lo: '⁰', Hi: 'ⁿ', Stride: 1}, {Lo: 'ⱽ', Hi: 'ⱽ', Stride: 1}}}
	subscripts = &unicode.RangeTable{R16: []unicode.Range16{
		{Lo: 'ᵢ', Hi: 'ᵪ', Stride: 1}, {Lo: '₀', Hi: 'ₜ', Stride: 1}, {Lo: 'ⱼ', Hi: 'ⱼ', Stride: 1}}}

	// lookalikes stand in for signs that fonts often lack.
	lookalikes = strings.NewReplacer("⋅", "·", "・", "·", "∼", "~", "〜", "~", "∗", "*", "∕", "/", "∣", "|", "∥", "||",
		"∶", ":", "⩽", "≤", "⩾", "≥", "≦", "≤", "≧", "≥", "≪", "<<", "≫", ">>", "‐", "-", "⨯", "×", "✕", "×")
	powers = strings.NewReplacer("2", "²", "3", "³")
)

func (t *typeface) glyph(r rune) glyph {
	g, ok := t.glyphs[r]
	if !ok {
		t.glyphs[r] = glyph{Glyph: pdf.Glyph{Advance: 1}, missing: true} // for a letter that is spelt with itself
		g = t.find(r)
		t.glyphs[r] = g
	}
	return g
}

// find makes all superscripts and subscripts of plain letters, because fonts have
// only some, which the others would not match. Other letters that no font has are
// spelt by their compatibility forms, as ℃ is by °C.
func (t *typeface) find(r rune) glyph {
	plain := norm.NFKC.String(string(r))
	switch {
	case unicode.In(r, unicode.Cf, unicode.Variation_Selector):
		return glyph{}
	case needsShaping(r):
		return glyph{Glyph: pdf.Glyph{Advance: 0.7}, missing: true}
	case unicode.Is(superscripts, r) && plain != string(r):
		return t.spell(plain, 0.7, 0.35)
	case unicode.Is(subscripts, r) && plain != string(r):
		return t.spell(plain, 0.7, -0.15)
	case '㍱' <= r && r <= '㏟': // units, whose compatibility forms have lost their powers
		plain = powers.Replace(plain)
	}
	for _, f := range t.fonts {
		if g, ok := t.load(f, r); ok {
			return g
		}
	}
	return t.spell(lookalikes.Replace(plain), 1, 0)
}

// needsShaping reports whether r is of a script that comes out wrong if its
// letters are set one after another from the left.
func needsShaping(r rune) bool {
	return unicode.In(r, unicode.Hebrew, unicode.Arabic, unicode.Syriac, unicode.Thaana, unicode.Devanagari,
		unicode.Bengali, unicode.Gurmukhi, unicode.Gujarati, unicode.Oriya, unicode.Tamil, unicode.Telugu,
		unicode.Kannada, unicode.Malayalam, unicode.Sinhala, unicode.Myanmar, unicode.Khmer)
}

// spell makes one glyph of a text at a size, raised above the baseline.
func (t *typeface) spell(text string, size, rise vg.Length) (whole glyph) {
	for _, r := range text {
		g := t.glyph(r)
		origin := vg.Point{X: whole.Advance, Y: rise}
		for _, step := range g.Outline {
			moved := vg.PathComp{Type: step.Type, Pos: origin.Add(step.Pos.Scale(size))}
			for _, control := range step.Control {
				moved.Control = append(moved.Control, origin.Add(control.Scale(size)))
			}
			whole.Outline = append(whole.Outline, moved)
		}
		whole.Advance += size * g.Advance
		whole.missing = whole.missing || g.missing
	}
	return whole
}

// load reads a letter from a font, unless it is absent, blank or absurdly large.
func (t *typeface) load(f *sfnt.Font, r rune) (g glyph, ok bool) {
	const em, limit = 2048, 4 * 2048
	index, err := f.GlyphIndex(&t.buffer, r)
	if err != nil || index == 0 {
		return g, false
	}
	advance, err := f.GlyphAdvance(&t.buffer, index, em, 0)
	if err != nil || advance < 0 || advance > limit {
		return g, false
	}
	segments, err := f.LoadGlyph(&t.buffer, index, em, nil)
	if b := segments.Bounds(); err != nil || max(-b.Min.X, -b.Min.Y, b.Max.X, b.Max.Y) > limit {
		return g, false
	}
	if len(segments) == 0 && !unicode.IsSpace(r) { // some fonts list letters that they leave blank
		return g, false
	}
	g.Advance = vg.Length(advance) / em
	point := func(p fixed.Point26_6) vg.Point { return vg.Point{X: vg.Length(p.X) / em, Y: vg.Length(-p.Y) / em} }
	var pen vg.Point
	for _, s := range segments {
		a, b, c := point(s.Args[0]), point(s.Args[1]), point(s.Args[2])
		switch s.Op {
		case sfnt.SegmentOpMoveTo:
			g.Outline.Move(a)
		case sfnt.SegmentOpLineTo:
			g.Outline.Line(a)
		case sfnt.SegmentOpQuadTo:
			g.Outline.CubeTo(pen.Add(a.Scale(2)).Scale(1.0/3), b.Add(a.Scale(2)).Scale(1.0/3), b)
		case sfnt.SegmentOpCubeTo:
			g.Outline.CubeTo(a, b, c)
		}
		pen = g.Outline[len(g.Outline)-1].Pos
	}
	return g, true
}

// A bitmap is a canvas of pixels that sets text in a typeface.
type bitmap struct {
	*vgimg.Canvas
	face *typeface
}

func (b bitmap) FillString(face font.Face, at vg.Point, text string) {
	b.Push()
	defer b.Pop()
	b.Translate(at)
	b.Fill(b.face.spell(text, face.Font.Size, 0).Outline)
}
