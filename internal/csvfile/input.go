package csvfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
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
	length    int64 // of the file, or -1 if it is a stream
	bytesRead int64
	maxBytes  int64
	eof       bool
	afterCR   bool // the last byte read was \r

	skipped   skippedLines
	linesRead int // counted only while there are some to skip

	pending []byte // read, but not yet handed out
	line    int    // on which pending starts
}

// A chunk is a run of whole rows.
type chunk struct {
	text  []byte
	line  int // on which it starts
	lines int
}

func newInput(r io.Reader, o *Options, maxBytes int64) (*input, error) {
	in := &input{length: lengthOf(r), maxBytes: maxBytes, skipped: o.skippedLines(), line: 1}
	if in.length > in.maxBytes {
		return nil, in.tooLong()
	}
	buffered := bufio.NewReaderSize(r, 32<<10)
	start, err := buffered.Peek(magicBytes)
	if err != nil && !isEnd(err) {
		return nil, fmt.Errorf("reading the file: %w", err)
	}
	if err := refuseBinaryFormats(start); err != nil {
		return nil, err
	}
	var decoder transform.Transformer = transform.Nop
	if o.Encoding != nil {
		decoder = o.Encoding.NewDecoder()
	}
	in.r = transform.NewReader(buffered, unicode.BOMOverride(decoder))
	return in, nil
}

// isEnd reports whether a reader has ended well. An error that only wraps
// io.EOF, as a broken connection may give, is a failure.
func isEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // see above
}

// lengthOf returns the length of a regular file or of bytes in memory, and otherwise -1.
func lengthOf(r io.Reader) int64 {
	switch r := r.(type) {
	case fs.File:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	case interface{ Len() int }:
		return int64(r.Len())
	}
	return -1
}

func (in *input) tooLong() error {
	return fmt.Errorf("the file is longer than the limit of %d bytes; "+
		"raise CSVOptions.MaxBytes if there is memory for it", in.maxBytes)
}

func (in *input) exhausted() bool { return in.eof && len(in.pending) == 0 }

// growth estimates by what factor the rows handed out so far will grow. It errs
// on the high side, since memory that is never written costs nothing.
func (in *input) growth() float64 {
	if in.exhausted() {
		return 1
	}
	handedOut := max(1, in.bytesRead-int64(len(in.pending)))
	return 1.125 * max(1, float64(in.length)/float64(handedOut))
}

// readAhead reads until so many bytes are pending, or the file ends.
func (in *input) readAhead(size int) (err error) {
	in.pending, err = in.fill(in.pending, size)
	return err
}

// fill reads until buf holds size bytes or the file ends.
func (in *input) fill(buf []byte, size int) ([]byte, error) {
	for len(buf) < size && !in.eof {
		buf = slices.Grow(buf, size-len(buf))
		fresh := buf[len(buf):size]
		n, err := in.r.Read(fresh)
		in.eof = isEnd(err)
		if err != nil && !in.eof {
			return nil, fmt.Errorf("reading the file: %w", err)
		}
		in.bytesRead += int64(n)
		if in.bytesRead > in.maxBytes {
			return nil, in.tooLong()
		}
		kept := in.emptySkipped(in.unifyLineEnds(fresh[:n]))
		buf = buf[:len(buf)+len(kept)]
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
		out = append(out, line...)
		if in.afterCR {
			out = append(out, '\n')
		}
	}
	return out
}

// emptySkipped leaves only the ends of the lines to be skipped, in place.
func (in *input) emptySkipped(text []byte) []byte {
	if in.skipped.endBefore(in.linesRead + 1) {
		return text
	}
	out := text[:0]
	for line := range bytes.Lines(text) {
		content, ended := bytes.CutSuffix(line, newline)
		if !in.skipped.has(in.linesRead + 1) {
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
func (in *input) sample() ([]byte, error) {
	end, lines := 0, 0
	for size := 16 << 10; size <= maxRowBytes; size *= 2 {
		if err := in.readAhead(size); err != nil {
			return nil, err
		}
		if bytes.IndexByte(in.pending[:min(len(in.pending), magicBytes)], 0) >= 0 {
			return nil, errors.New("line 1 has a NUL byte, so this is not UTF-8 text; " +
				"save the file as CSV, or set CSVOptions.Encoding")
		}
		for line := range bytes.Lines(in.pending[end:]) {
			if lines == sampleLines || !bytes.HasSuffix(line, newline) {
				break
			}
			end += len(line)
			if len(line) > 1 {
				lines++
			}
		}
		longLinesSuffice := lines >= 10 && size >= 1<<20
		if lines == sampleLines || in.eof || longLinesSuffice {
			break
		}
	}
	if err := refuseTextFormats(in.pending); err != nil {
		return nil, err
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
		buf, err = in.fill(buf, size)
		if err != nil {
			return chunk{}, err
		}
		end := sep.wholeRows(buf)
		switch {
		case end > 0 || len(buf) == 0:
			c = chunk{text: buf[:end], line: in.line, lines: bytes.Count(buf[:end], newline)}
			in.pending = append(in.pending[:0], buf[end:]...)
			in.line += c.lines
			return c, nil
		case in.eof:
			return chunk{}, fmt.Errorf("line %d: a quote is never closed; "+
				"close it, or list the line in CSVOptions.SkipLines", in.line)
		case size == maxRowBytes:
			return chunk{}, rowTooLong(in.line)
		}
	}
}

func rowTooLong(line int) error {
	return fmt.Errorf("line %d: no row ends within the limit of %d MiB; "+
		"check that this is a table and that its quotes are closed", line, maxRowBytes>>20)
}
