package chart

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"image/png"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/image/font/gofont/gomono"
	"gonum.org/v1/plot/vg"

	. "github.com/backprop/backprop/internal/testutil"
)

func TestScientificSignsAreBuiltIn(t *testing.T) {
	face := Must(newTypeface(nil))
	for _, r := range "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ⁿⁱᵀᵃˣ₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₓₜᵢⱼ℃℉ÅΩµ㎎㎥㎏‰±×·⋅≤≥≈∼≪√∞∑∆（）％，Ⅳ" {
		if g := face.glyph(r); g.missing || len(g.Outline) == 0 {
			t.Errorf("%c is missing", r)
		}
	}
	bottom := func(r rune) vg.Length {
		byHeight := func(a, b vg.PathComp) int { return cmp.Compare(a.Pos.Y, b.Pos.Y) }
		return slices.MinFunc(face.glyph(r).Outline, byHeight).Pos.Y
	}
	if !(bottom('₂') < bottom('2')-0.1 && bottom('²') > bottom('2')+0.3 && bottom('⁻') > bottom('−')+0.2) {
		t.Error("superscripts are not raised, or subscripts not lowered")
	}
	if got, want := face.glyph('㎥').Advance, face.spell("m³", 1, 0).Advance; got != want {
		t.Errorf("㎥ is %v wide, and m³ %v", got, want)
	}
}

func TestWhatAFontLacksComesFromTheBuiltInOne(t *testing.T) {
	const lacking = 'ệ'
	own, builtIn := Must(newTypeface(gomono.TTF)), Must(newTypeface(nil))
	if _, ok := own.load(own.fonts[0], lacking); ok {
		t.Fatal("the test needs a letter that the font lacks")
	}
	if own.glyph(lacking).Advance != builtIn.glyph(lacking).Advance ||
		own.glyph('i').Advance != own.glyph('W').Advance {
		t.Error("a letter came from the wrong font")
	}
	if err := (&Chart{Title: "Việt", Font: gomono.TTF}).WritePDF(io.Discard); err != nil {
		t.Error(err)
	}
}

func TestACollectionWithTablesOutOfLineIsRead(t *testing.T) {
	file := slices.Concat([]byte("ttcf\x00\x01\x00\x00\x00\x00\x00\x01\x00\x00\x00\x11?"), gomono.TTF)
	const start = 0x11
	for i := range int(binary.BigEndian.Uint16(file[start+4:])) {
		offset := file[start+12+16*i+8:]
		binary.BigEndian.PutUint32(offset, binary.BigEndian.Uint32(offset)+start)
	}
	if face := Must(newTypeface(file)); face.glyph('i').Advance != face.glyph('W').Advance {
		t.Error("the letters are not the typewriter font's")
	}
	for _, length := range []int{0, 15, 20, 40, 400, len(file) / 2} {
		_, err := newTypeface(file[:length])
		WantError(t, err, "not a TrueType")
	}
}

func TestWrappingLosesNothing(t *testing.T) {
	p := Must(new(Chart).layOut(nil))
	for _, text := range []string{
		strings.Repeat("臭氧浓度（进水），去除率。", 12), strings.Repeat("W", 200), strings.Repeat("q\u0301", 200),
		strings.Repeat("one, two (three) ", 12) + "四五",
	} {
		lines := p.wrap(text, 10, 95)
		if squeeze := strings.NewReplacer(" ", "").Replace; squeeze(strings.Join(lines, "")) != squeeze(text) {
			t.Errorf("%q became %q", text, lines)
		}
		for _, line := range lines {
			first := []rune(line)[0]
			if p.width(line, 10) > 95 || strings.ContainsRune("），。,", first) || unicode.IsMark(first) {
				t.Errorf("the line %q is too wide or begins badly", line)
			}
		}
	}
}

// poppler passes a chart's PDF through one of Poppler's programs, which must not complain.
func poppler(t *testing.T, c *Chart, program string, args ...string) []byte {
	if _, err := exec.LookPath(program); err != nil {
		t.Skip(err)
	}
	var file, complaints bytes.Buffer
	if err := c.WritePDF(&file); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin, cmd.Stderr = &file, &complaints
	out, err := cmd.Output()
	if err != nil || complaints.Len() > 0 {
		t.Fatal(err, complaints.String())
	}
	return out
}

func TestPDFTextIsText(t *testing.T) {
	const alphabets = "abcdefghijklmnopqrstuvwxyz ABCDEFGHIJKLMNOPQRSTUVWXYZ αβγδεζηθικλμνξοπρστυφχψω " +
		"абвгдежзийклмнопрстуфхцчшщыэюя" // more letters than go into one font
	c := &Chart{Title: alphabets, XLabel: `mg·L⁻¹ 𝑥 \) Tj (`}
	got := strings.Join(strings.Fields(string(poppler(t, c, "pdftotext", "-raw", "-", "-"))), " ")
	if !strings.Contains(got, c.Title) || !strings.Contains(got, c.XLabel) {
		t.Errorf("the text is %q", got)
	}
}

func TestPDFLooksLikeThePNG(t *testing.T) {
	c := Surface(halves(0, 1), plane, "a", "b", "z").AddBand("band", []float64{0, 3}, []float64{0, 0}, []float64{1, 1})
	c.Title = "Wavy ₂ glyphs"
	c.AddLine("dashes", []float64{0, 3}, []float64{0, 2})
	got, want := Must(png.Decode(bytes.NewReader(poppler(t, c, "pdftoppm", "-png", "-r", "300", "-")))), picture(t, c)
	// Edges may be a pixel apart, so squares are compared by their mean brightness.
	const side = 40
	for y := 0; y+side < want.Bounds().Dy(); y += side {
		for x := 0; x+side < want.Bounds().Dx(); x += side {
			difference := 0.0
			for i := range side * side {
				_, a, _, _ := got.At(x+i%side, y+i/side).RGBA()
				_, b, _, _ := want.At(x+i%side, y+i/side).RGBA()
				difference += (float64(a) - float64(b)) / 0xffff / side / side
			}
			if max(difference, -difference) > 0.07 {
				t.Fatalf("the pictures differ by %.2f at %d, %d", difference, x, y)
			}
		}
	}
}
