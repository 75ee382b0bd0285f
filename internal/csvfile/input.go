package csvfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// sampleLines is how many lines decide the layout.
const sampleLines = 100

var newline = []byte{'\n'}

// An input turns a file into chunks of whole rows, in UTF-8, with every line
// ended by \n and the lines to be skipped emptied.
type input struct {
	r         io.Reader
	bytesRead int64
	maxBytes  int64
	maxMemory int64 // for the table
	eof       bool
	afterCR   bool // the last byte read was \r

	header    int   // the lines above this one are skipped
	skipLines []int // and so are these, which ascend
	linesRead int   // counted only while there are some to skip

	pending []byte // read, but not yet handed out
	line    int    // on which pending starts
}

// A chunk is a run of whole rows.
type chunk struct {
	text  []byte
	line  int // on which it starts
	lines int
}

func newInput(r io.Reader, o *Options) (*input, error) {
	in := &input{
		maxBytes: cmp.Or(o.MaxBytes, defaultMaxBytes), maxMemory: math.MaxInt64, line: 1,
		header: o.Header, skipLines: slices.Sorted(slices.Values(o.SkipLines)),
	}
	length, known := lengthOf(r)
	if length > in.maxBytes {
		return nil, in.tooLong()
	}
	if !known && o.MaxBytes == 0 {
		in.maxMemory = defaultStreamMemory
	}
	var decoder transform.Transformer = transform.Nop
	if o.Encoding != nil {
		decoder = o.Encoding.NewDecoder()
	}
	in.r = transform.NewReader(bufio.NewReaderSize(r, 32<<10), unicode.BOMOverride(decoder))
	return in, nil
}

// lengthOf returns the length of a regular file, or of bytes in memory.
func lengthOf(r io.Reader) (length int64, known bool) {
	switch r := r.(type) {
	case fs.File:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size(), true
		}
	case interface{ Len() int }:
		return int64(r.Len()), true
	}
	return 0, false
}

func (in *input) tooLong() error {
	return fmt.Errorf("the file is longer than the limit of %d bytes; raise CSVOptions.MaxBytes if there is memory for it", in.maxBytes)
}

func (in *input) exhausted() bool { return in.eof && len(in.pending) == 0 }

// fill reads until buf holds size bytes or the file ends.
func (in *input) fill(buf []byte, size int) ([]byte, error) {
	for len(buf) < size && !in.eof {
		buf = slices.Grow(buf, size-len(buf))
		fresh := buf[len(buf):size]
		n, err := in.r.Read(fresh)
		if in.eof = errors.Is(err, io.EOF); err != nil && !in.eof {
			return nil, fmt.Errorf("reading the file: %w", err)
		}
		if in.bytesRead += int64(n); in.bytesRead > in.maxBytes {
			return nil, in.tooLong()
		}
		buf = buf[:len(buf)+len(in.emptySkipped(in.unifyLineEnds(fresh[:n])))]
	}
	if in.eof && len(buf) > 0 && buf[len(buf)-1] != '\n' {
		buf = append(buf, '\n')
	}
	return buf, nil
}

// unifyLineEnds turns \r\n and \r into \n, in place.
func (in *input) unifyLineEnds(text []byte) []byte {
	out := text[:0]
	for len(text) > 0 {
		if in.afterCR {
			text = bytes.TrimPrefix(text, newline)
		}
		var line []byte
		line, text, in.afterCR = bytes.Cut(text, []byte{'\r'})
		if out = append(out, line...); in.afterCR {
			out = append(out, '\n')
		}
	}
	return out
}

// emptySkipped leaves only the ends of the lines to be skipped, in place.
func (in *input) emptySkipped(text []byte) []byte {
	if n := len(in.skipLines); in.linesRead+1 >= in.header && (n == 0 || in.linesRead >= in.skipLines[n-1]) {
		return text
	}
	out := text[:0]
	for line := range bytes.Lines(text) {
		_, listed := slices.BinarySearch(in.skipLines, in.linesRead+1)
		content, ended := bytes.CutSuffix(line, newline)
		if !listed && in.linesRead+1 >= in.header {
			out = append(out, content...)
		}
		if ended {
			out = append(out, '\n')
			in.linesRead++
		}
	}
	return out
}

// sample returns the first lines without using them up. Empty ones do not count.
func (in *input) sample() (text []byte, err error) {
	end, lines := 0, 0
	for size := 16 << 10; lines < sampleLines && !in.eof && size <= maxRowBytes && (lines < 10 || size <= 1<<20); size *= 2 {
		if in.pending, err = in.fill(in.pending, size); err != nil {
			return nil, err
		}
		for line := range bytes.Lines(in.pending[end:]) {
			if lines == sampleLines || !bytes.HasSuffix(line, newline) {
				break
			}
			if end += len(line); len(line) > 1 {
				lines++
			}
		}
		if i := bytes.IndexByte(in.pending[:min(len(in.pending), 16)], 0); i >= 0 {
			return nil, errors.New("line 1 has a NUL byte, so this is not UTF-8 text; save the file as CSV, or set CSVOptions.Encoding")
		}
	}
	if lines == 0 && !in.eof {
		return nil, rowTooLong(1)
	}
	return in.pending[:end], nil
}

// skipTo drops the part of the sample above the given line.
func (in *input) skipTo(line int) {
	for ; in.line < line && len(in.pending) > 0; in.line++ {
		_, in.pending, _ = bytes.Cut(in.pending, newline)
	}
}

// next returns a chunk of about the given size, in buf if it fits.
func (in *input) next(buf []byte, size int, sep separator) (c chunk, err error) {
	buf = append(buf[:0], in.pending...)
	for ; ; size = min(2*size, maxRowBytes) {
		if buf, err = in.fill(buf, size); err != nil {
			return chunk{}, err
		}
		end := sep.wholeRows(buf)
		switch {
		case end > 0 || len(buf) == 0:
			c = chunk{buf[:end], in.line, bytes.Count(buf[:end], newline)}
			in.pending, in.line = append(in.pending[:0], buf[end:]...), in.line+c.lines
			return c, nil
		case in.eof:
			return chunk{}, fmt.Errorf("line %d: a quote is never closed; close it, or list the line in CSVOptions.SkipLines", in.line)
		case size == maxRowBytes:
			return chunk{}, rowTooLong(in.line)
		}
	}
}

func rowTooLong(line int) error {
	return fmt.Errorf("line %d: no row ends within the limit of %d MiB; check that this is a table and that its quotes are closed",
		line, maxRowBytes>>20)
}
