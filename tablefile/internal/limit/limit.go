// Package limit bounds what a file may expand to.
package limit

import (
	"fmt"
	"io"
	"sync/atomic"
)

// A Budget lets a file expand to MaxBytes, and its cells take half as much
// memory. It is safe for concurrent use.
type Budget struct {
	MaxBytes         int64
	expanded, memory atomic.Int64
}

// An Error says that a file is past its limit.
type Error struct {
	what  string
	bytes int64
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s more than the limit of %d bytes; raise CSVOptions.MaxBytes if there is memory for it",
		e.what, e.bytes)
}

// Expand counts n more bytes of the file's contents.
func (b *Budget) Expand(n int64) error {
	if !add(&b.expanded, n, 1, b.MaxBytes) {
		return &Error{what: "the file expands to", bytes: b.MaxBytes}
	}
	return nil
}

// Reserve counts the memory for n more items of the given size.
func (b *Budget) Reserve(n, size int64) error {
	if !add(&b.memory, n, size, b.MaxBytes/2) {
		return &Error{what: "in memory, the file's cells take", bytes: b.MaxBytes / 2}
	}
	return nil
}

// add takes any n that a damaged file may state.
func add(total *atomic.Int64, n, size, most int64) bool {
	return n >= 0 && n <= most/max(size, 1) && total.Add(n*size) <= most
}

// Reader returns r with all that is read from it counted by Expand.
func (b *Budget) Reader(r io.Reader) io.Reader { return &reader{source: r, budget: b} }

type reader struct {
	source io.Reader
	budget *Budget
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if tooMuch := r.budget.Expand(int64(n)); tooMuch != nil {
		return 0, tooMuch
	}
	return n, err
}

// The memory that a row of strings takes beside its text. A row's share covers
// the growth of the list of rows.
const (
	RowBytes  = 80
	CellBytes = 20
)
