// Package csvfile reads delimited text as people save it.
//
// The first lines decide the layout: separator, header and decimal mark. The
// rest is read in rounds. A round parses a few chunks side by side, each cell to
// a plain number or a word, and then appends them to the columns, so that its
// memory can serve the next. Words are interpreted last, by package series.
package csvfile

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"math"
	"sync"

	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/series"
)

// The limits on a file.
const (
	defaultMaxBytes = 4 << 30
	maxRowBytes     = 16 << 20
	maxColumns      = 100_000

	// A stream may never end, and its table can take several times its bytes.
	defaultStreamMemory = 512 << 20
)

const (
	chunkBytes = 128 << 10 // stays in the cache
	roundBytes = 16 * chunkBytes
)

// A Table is what a file, or a piece of one, holds.
type Table struct {
	Columns []series.Column
	Notes   []string // what reading passed over or changed
}

// A reader reads a file, whole or in pieces.
type reader struct {
	in        *input
	table     *builder
	blocks    []block // of one round
	chunkSize int
	maxMemory int64 // for the columns
}

// Read reads a whole file.
func Read(source io.Reader, o Options) (Table, error) {
	r, err := newReader(source, &o, defaultMaxBytes)
	if err != nil {
		return Table{}, err
	}
	return r.readAll()
}

// ReadPieces reads a file of any length, a round at a time. It stops after an error.
func ReadPieces(source io.Reader, o Options) iter.Seq2[Table, error] {
	return func(yield func(Table, error) bool) {
		r, err := newReader(source, &o, math.MaxInt64)
		if err != nil {
			yield(Table{}, err)
			return
		}
		for {
			piece, err := r.readPiece()
			if !yield(piece, err) || err != nil || r.in.exhausted() {
				return
			}
		}
	}
}

func newReader(source io.Reader, o *Options, maxBytes int64) (*reader, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	in, err := newInput(source, o, cmp.Or(o.MaxBytes, maxBytes))
	if err != nil {
		return nil, err
	}
	text, err := in.sample()
	if err != nil {
		return nil, err
	}
	l, err := chooseSeparator(text, o).layout(o)
	if err != nil {
		return nil, err
	}
	in.skipTo(l.firstLine)
	r := &reader{in: in, table: newBuilder(l, o), maxMemory: math.MaxInt64}
	if in.length < 0 && o.MaxBytes == 0 {
		r.maxMemory = defaultStreamMemory
	}
	// A chunk has enough rows to pay for its columns.
	r.chunkSize = min(max(chunkBytes, 128*len(l.names)), maxRowBytes)
	r.blocks = make([]block, max(2, roundBytes/r.chunkSize))
	return r, nil
}

func (r *reader) readAll() (Table, error) {
	for !r.in.exhausted() {
		if err := r.readRound(r.in.growth); err != nil {
			return Table{}, err
		}
		if r.table.memory() > r.maxMemory {
			return Table{}, fmt.Errorf("the table passes the limit of %d MiB of memory for a stream of "+
				"unknown length; set CSVOptions.MaxBytes to lift it, or pass the *os.File itself", r.maxMemory>>20)
		}
	}
	return r.table.finish(true)
}

func (r *reader) readPiece() (Table, error) {
	// The last piece is never tiny, so that a row of totals is seen with rows above it.
	for more := true; more; more = r.in.eof && !r.in.exhausted() {
		if err := r.readRound(func() float64 { return 1 }); err != nil {
			return Table{}, err
		}
		if err := r.in.readAhead(r.chunkSize); err != nil {
			return Table{}, err
		}
	}
	return r.table.finish(r.in.exhausted())
}

// readRound adds the next chunks to the table. Of several errors it returns the
// first in the file, however the work was shared out. After the round, growth
// tells by what factor the table's rows are expected to grow.
func (r *reader) readRound(growth func() float64) error {
	var (
		reading sync.Mutex
		used    int
		failed  bool
	)
	nextBlock := func() *block {
		reading.Lock()
		defer reading.Unlock()
		if failed || r.in.exhausted() {
			return nil
		}
		b := &r.blocks[used]
		used++
		b.chunk, b.err = r.in.next(b.chunk.text, r.chunkSize, r.table.separator)
		failed = b.err != nil
		return b
	}
	_ = parallel.For(len(r.blocks), func(int) error { // errors are kept in the blocks
		if b := nextBlock(); b != nil && b.err == nil {
			b.err = b.parse(r.table.layout)
		}
		return nil
	})
	for i := range used {
		if err := r.blocks[i].err; err != nil {
			return err
		}
	}
	r.table.add(r.blocks[:used], growth())
	return nil
}
