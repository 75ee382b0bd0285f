package kernel

import "sync"

// A Spare is room for a few numbers. A local array would not do: whatever is
// passed to a kernel escapes to the heap.
type Spare [32]float64

var spares = sync.Pool{New: func() any { return new(Spare) }}

// BorrowSpare lends a Spare with any contents.
func BorrowSpare() *Spare { return spares.Get().(*Spare) }

// Return ends the loan.
func (s *Spare) Return() { spares.Put(s) }
