package pdf

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"image"
	"io"
	"slices"
	"strings"
)

// A file is the objects of a PDF, which are numbered from 1.
type file struct{ objects []string }

// add adds an object, and returns a reference to it.
func (f *file) add(format string, args ...any) string {
	f.objects = append(f.objects, fmt.Sprintf(format, args...))
	return fmt.Sprint(len(f.objects), " 0 R")
}

// stream adds compressed data, with more entries for its dictionary.
func (f *file) stream(entries string, data []byte) string {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write(data) // a buffer does not fail
	_ = w.Close()
	return f.add("<< %s /Filter /FlateDecode /Length %d >>\nstream\n%s\nendstream", entries, packed.Len(), &packed)
}

func (f *file) image(img image.Image) string {
	bounds := img.Bounds()
	var pixels []byte
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			r, g, b, _ := img.At(x, y).RGBA()
			pixels = append(pixels, byte(r>>8), byte(g>>8), byte(b>>8))
		}
	}
	return f.stream(fmt.Sprintf("/Subtype /Image /Width %d /Height %d /ColorSpace /DeviceRGB /BitsPerComponent 8",
		bounds.Dx(), bounds.Dy()), pixels)
}

// resources adds what the page's content refers to by name.
func (f *file) resources(c *Canvas) string {
	var fonts, images, alphas strings.Builder
	for i, letters := range slices.Collect(slices.Chunk(c.letters, fontLetters)) {
		fmt.Fprintf(&fonts, "/F%d %s ", i, f.font(letters, c.glyph))
	}
	for i, img := range c.images {
		fmt.Fprintf(&images, "/I%d %s ", i, f.image(img))
	}
	for alpha, used := range c.alphas {
		if used {
			fmt.Fprintf(&alphas, "/A%d << /ca %.3f /CA %.3[2]f >> ", alpha, float64(alpha)/255)
		}
	}
	return f.add("<< /Font << %s>> /XObject << %s>> /ExtGState << %s>> >>", &fonts, &images, &alphas)
}

// WriteTo writes the page as a PDF file. The same page gives the same bytes.
func (c *Canvas) WriteTo(w io.Writer) (int64, error) {
	var f file
	resources := f.resources(c)
	content := f.stream("", c.content.Bytes())
	page := f.add("<< /Type /Page /Parent %d 0 R /MediaBox [0 0 %.3f %.3f] /Resources %s /Contents %s >>",
		len(f.objects)+2, c.size.X, c.size.Y, resources, content)
	pages := f.add("<< /Type /Pages /Kids [%s] /Count 1 >>", page)
	catalog := f.add("<< /Type /Catalog /Pages %s >>", pages)

	out := bytes.NewBufferString("%PDF-1.4\n%\xff\xff\xff\xff\n") // the comment marks the file as binary
	index := fmt.Appendf(nil, "xref\n0 %d\n0000000000 65535 f \n", len(f.objects)+1)
	for i, object := range f.objects {
		index = fmt.Appendf(index, "%010d 00000 n \n", out.Len())
		fmt.Fprintf(out, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	fmt.Fprintf(out, "%strailer\n<< /Size %d /Root %s >>\nstartxref\n%d\n%%%%EOF\n",
		index, len(f.objects)+1, catalog, out.Len())
	return out.WriteTo(w)
}
