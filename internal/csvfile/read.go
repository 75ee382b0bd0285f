// Package csvfile reads delimited text as people save it.
//
// The first lines decide the layout: separator, header and decimal mark. The
// rest is cut into chunks that are parsed in parallel, each cell to a plain
// number or to a word in a dictionary. Words are interpreted last, once each,
// when the whole of their column is known.
package csvfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/text/encoding"

	"github.com/backprop/backprop/internal/cell"
)

// The limits on a file.
const (
	defaultMaxBytes = 4 << 30
	maxRowBytes     = 16 << 20
	maxColumns      = 100_000

	// A stream may never end, and its table can take several times its bytes.
	defaultStreamMemory = 512 << 20
)

// Options mirrors the CSVOptions that error messages name.
type Options struct {
	Separator rune
	Decimal   rune
	Header    int
	Names     []string
	SkipLines []int
	NoTotals  bool
	Missing   []string
	Text      []string
	Encoding  encoding.Encoding
	MaxBytes  int64
}

func (o *Options) check() error {
	switch s := o.Separator; {
	case s < 0 || s > '~' || s != 0 && bytes.ContainsRune([]byte("\"\r\n.+-eE0123456789"), s):
		return fmt.Errorf("CSVOptions.Separator is %q; use an ASCII character that is no quote, line end or part of a number", s)
	case o.Decimal != 0 && o.Decimal != '.' && o.Decimal != ',':
		return fmt.Errorf("CSVOptions.Decimal is %q; use '.' or ','", o.Decimal)
	case o.Header < -1:
		return fmt.Errorf("CSVOptions.Header is %d; use a line number, or -1 for none", o.Header)
	case slices.ContainsFunc(o.SkipLines, func(line int) bool { return line < 1 }):
		return errors.New("CSVOptions.SkipLines has a number below 1; lines count from 1")
	case o.MaxBytes < 0:
		return errors.New("CSVOptions.MaxBytes is negative; use 0 for the default")
	}
	return nil
}

// A Column of text has Codes: indices into Words, or -1 where the value is
// missing. A numeric column has Numbers, NaN where there is none, and Codes
// only if it keeps the text of some cells.
type Column struct {
	Name    string
	Numbers []float64
	Padding []cell.Padding // nil if all zero
	Codes   []int32
	Words   []string
	Lines   []int // where each word first stands
}

// Read reads a whole file. The notes say what it passed over.
func Read(r io.Reader, o Options) (columns []Column, notes []string, err error) {
	if err := o.check(); err != nil {
		return nil, nil, err
	}
	in, err := newInput(r, &o)
	if err != nil {
		return nil, nil, err
	}
	sample, err := in.sample()
	if err != nil {
		return nil, nil, err
	}
	l, err := detectLayout(sample, &o)
	if err != nil {
		return nil, nil, err
	}
	in.skipTo(l.firstLine)
	blocks, err := parseChunks(in, l)
	if err != nil {
		return nil, nil, err
	}
	if columns, err = assemble(blocks, l, &o); err != nil {
		return nil, nil, err
	}
	if !o.NoTotals {
		err = refuseTotals(columns, lastLine(blocks))
	}
	return columns, l.notes, err
}

// parseChunks parses the rest of the input. Of several errors it returns the
// first in the file, however the work was shared out.
func parseChunks(in *input, l *layout) ([]*block, error) {
	// A chunk stays in cache, and has enough rows to pay for its columns.
	size := min(max(128<<10, 512*len(l.names)), maxRowBytes)
	buffers := make(chan []byte, runtime.GOMAXPROCS(0)+1)
	for range cap(buffers) {
		buffers <- nil
	}
	var (
		blocks []*block
		wg     sync.WaitGroup
		failed atomic.Bool
		memory atomic.Int64
	)
	for !failed.Load() && !in.exhausted() {
		b := &block{layout: l}
		blocks = append(blocks, b)
		var c chunk
		if c, b.err = in.next(<-buffers, size, l.separator); b.err != nil || memory.Add(b.reserve(c)) > in.maxMemory {
			break
		}
		wg.Go(func() {
			if b.err = b.parse(c); b.err != nil {
				failed.Store(true)
			}
			memory.Add(b.textMemory())
			buffers <- c.text
		})
	}
	wg.Wait()
	for _, b := range blocks {
		if b.err != nil {
			return nil, b.err
		}
	}
	if memory.Load() > in.maxMemory {
		return nil, fmt.Errorf("the table passes the limit of %d MiB of memory for a stream of unknown length; "+
			"set CSVOptions.MaxBytes to lift it, or pass the *os.File itself", in.maxMemory>>20)
	}
	return blocks, nil
}

// lastLine returns the line of the last row.
func lastLine(blocks []*block) (line int) {
	for _, b := range blocks {
		line = max(line, b.lastLine)
	}
	return line
}
