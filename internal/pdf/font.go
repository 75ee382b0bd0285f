package pdf

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"unicode/utf16"

	"gonum.org/v1/plot/vg"
)

// fontLetters is how many letters go into one font, with codes from 1.
// It is the most that one block of a map to Unicode may list.
const fontLetters = 100

// A Glyph is a letter at the size 1, with its origin on the baseline.
type Glyph struct {
	Outline vg.Path // of moves, lines and cubic curves, within ±16
	Advance vg.Length
}

// units gives a length in the thousandths in which fonts are measured.
func units(v vg.Length) int { return int(math.Round(1000 * float64(v))) }

// font adds a Type 1 font of the letters. Type 3 would be simpler, but publishers refuse it.
func (f *file) font(letters []rune, glyph func(rune) Glyph) string {
	var names []string
	var widths []int
	var box [4]int
	programs := [][]byte{charString(Glyph{})} // the first stands for missing letters
	for _, r := range letters {
		g := glyph(r)
		format := "uni%04X"
		if r > 0xffff {
			format = "u%X"
		}
		names = append(names, fmt.Sprintf(format, r))
		widths = append(widths, units(g.Advance))
		programs = append(programs, charString(g))
		for _, step := range g.Outline {
			x, y := units(step.Pos.X), units(step.Pos.Y)
			box = [4]int{min(box[0], x), min(box[1], y), max(box[2], x), max(box[3], y)}
		}
	}
	name := subsetTag(slices.Concat(programs...)) + "+Chart"
	program := f.stream("/Subtype /Type1C", compactFont(name, box, names, programs))
	descriptor := f.add("<< /Type /FontDescriptor /FontName /%s /Flags 4 /FontBBox %v /ItalicAngle 0 "+
		"/Ascent 900 /Descent -210 /CapHeight 700 /StemV 80 /FontFile3 %s >>", name, box, program)
	return f.add("<< /Type /Font /Subtype /Type1 /BaseFont /%s /FirstChar 1 /LastChar %d /Widths %v "+
		"/Encoding << /Differences [1 /%s] >> /FontDescriptor %s /ToUnicode %s >>",
		name, len(letters), widths, strings.Join(names, " /"), descriptor, f.stream("", toUnicode(letters)))
}

// subsetTag returns six capitals that keep the fonts of different figures apart in one document.
func subsetTag(contents []byte) string {
	hash := crc32.ChecksumIEEE(contents)
	tag := make([]byte, 6)
	for i := range tag {
		tag[i] = 'A' + byte(hash%26)
		hash /= 26
	}
	return string(tag)
}

// toUnicode returns the map by which a reader searches and copies the text.
func toUnicode(letters []rune) []byte {
	text := fmt.Appendf(nil, "/CIDInit /ProcSet findresource begin 12 dict begin begincmap\n"+
		"/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def\n"+
		"/CMapName /Adobe-Identity-UCS def /CMapType 2 def\n"+
		"1 begincodespacerange <00> <ff> endcodespacerange\n%d beginbfchar\n", len(letters))
	for i, r := range letters {
		text = fmt.Appendf(text, "<%02x> <", i+1)
		for _, half := range utf16.AppendRune(nil, r) {
			text = fmt.Appendf(text, "%04x", half)
		}
		text = append(text, ">\n"...)
	}
	return append(text, "endbfchar\nendcmap CMapName currentdict /CMap defineresource pop end end\n"...)
}

// charString returns the Type 2 program that draws a glyph.
func charString(g Glyph) (code []byte) {
	const shortInt, rlineto, rrcurveto, endchar, rmoveto = 28, 5, 8, 14, 21
	operators := map[int]byte{vg.MoveComp: rmoveto, vg.LineComp: rlineto, vg.CurveComp: rrcurveto}
	push := func(v int) { code = binary.BigEndian.AppendUint16(append(code, shortInt), uint16(v)) }
	push(units(g.Advance))
	var pen vg.Point
	for _, step := range g.Outline {
		for _, point := range append(slices.Clip(step.Control), step.Pos) {
			push(units(point.X) - units(pen.X))
			push(units(point.Y) - units(pen.Y))
			pen = point
		}
		code = append(code, operators[step.Type])
	}
	return append(code, endchar)
}

// compactFont returns a font in the Compact Font Format.
func compactFont(name string, box [4]int, glyphNames []string, programs [][]byte) []byte {
	const fontBBox, charset, charStrings, private, defaultWidthX = 5, 15, 17, 18, 20
	const firstOwnString = 391
	nameNumbers := []byte{0} // the format: a plain list
	for i := range glyphNames {
		nameNumbers = binary.BigEndian.AppendUint16(nameNumbers, uint16(firstOwnString+i))
	}
	outlines, settings := index(programs...), entry(defaultWidthX, 0)
	head := func(end int) []byte {
		header, noSubroutines := []byte{1, 0, 4, 4}, []byte{0, 0}
		top := slices.Concat(entry(fontBBox, box[:]...), entry(charset, end),
			entry(charStrings, end+len(nameNumbers)),
			entry(private, len(settings), end+len(nameNumbers)+len(outlines)))
		return slices.Concat(header, index(name), index(top), index(glyphNames...), noSubroutines)
	}
	return slices.Concat(head(len(head(0))), nameNumbers, outlines, settings)
}

// entry returns an entry of a dictionary, whose length does not depend on its values.
func entry(key byte, values ...int) (code []byte) {
	const longInt = 29
	for _, v := range values {
		code = binary.BigEndian.AppendUint32(append(code, longInt), uint32(v))
	}
	return append(code, key)
}

// index returns one or more items behind their count and their offsets.
func index[T string | []byte](items ...T) []byte {
	const offsetSize = 4
	head := append(binary.BigEndian.AppendUint16(nil, uint16(len(items))), offsetSize, 0, 0, 0, 1)
	var data []byte
	for _, item := range items {
		data = append(data, item...)
		head = binary.BigEndian.AppendUint32(head, uint32(1+len(data)))
	}
	return append(head, data...)
}
