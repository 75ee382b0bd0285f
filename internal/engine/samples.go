package engine

import (
	"slices"
	"unsafe"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/rowset"
)

// A Source is a matrix that is read a block of rows at a time.
type Source struct {
	Rows, Cols int
	dense      kernel.Matrix
	encoded    *rowset.Matrix
	narrow     kernel.Mat[float32] // a prepared copy of dense, if it has Data

	// Prepare, if not nil, changes each block in place, before it is rounded to float32.
	Prepare func(block kernel.Matrix)
}

// DenseSource returns a Source that reads m.
func DenseSource(m kernel.Matrix) Source { return Source{Rows: m.Rows, Cols: m.Cols, dense: m} }

// EncodedSource returns a Source that reads m.
func EncodedSource(m *rowset.Matrix) Source {
	rows, cols := m.Dims()
	return Source{Rows: rows, Cols: cols, encoded: m}
}

// Blocks calls f on all the rows in order, as they are before Prepare, until it returns an error.
// It is given the number of the block's first row, and must not change or keep the block.
func (s *Source) Blocks(f func(block kernel.Matrix, from int) error) error {
	var buffer []float64
	for from, size := 0, BlockRows(s.Cols); from < s.Rows; from += size {
		rows := min(size, s.Rows-from)
		var block kernel.Matrix
		if s.encoded == nil {
			block = s.dense.View(from, 0, rows, s.Cols)
		} else {
			buffer = resized(buffer, rows*s.Cols)
			block = kernel.Shaped(buffer, rows, s.Cols)
			for i := range rows {
				s.encoded.Row(block.Row(i), from+i)
			}
		}
		if err := f(block, from); err != nil {
			return err
		}
	}
	return nil
}

// EachRow is Blocks for one row at a time.
func (s *Source) EachRow(f func(i int, row []float64)) {
	_ = s.Blocks(func(block kernel.Matrix, from int) error { // no block fails
		for i := range block.Rows {
			f(from+i, block.Row(i))
		}
		return nil
	})
}

// DenseRow returns a row of a DenseSource.
func (s *Source) DenseRow(i int) []float64 { return s.dense.Row(i) }

// FirstUnfit finds the first number of a DenseSource that is not finite once it is prepared and
// rounded to T. Encoded rows are finite already.
func FirstUnfit[T kernel.Float](s *Source) (row, col int, found bool) {
	if s.encoded != nil {
		return 0, 0, false
	}
	var l Loader
	var buffer []T
	for from, size := 0, max(1, cachedNumbers/s.Cols); from < s.Rows; from += size {
		rows := min(size, s.Rows-from)
		if isWide[T]() && s.dense.View(from, 0, rows, s.Cols).Finite() {
			continue
		}
		buffer = resized(buffer, rows*s.Cols)
		block := kernel.Shaped(buffer, rows, s.Cols)
		load(&l, &block, s, from, nil)
		if !kernel.Finite(buffer) {
			at := slices.IndexFunc(buffer, func(v T) bool { return v*0 != 0 })
			return from + at/s.Cols, at % s.Cols, true
		}
	}
	return 0, 0, false
}

// Narrow keeps a prepared copy of a DenseSource in float32, which is quicker to
// read again and again. It reports whether all its numbers are finite.
func (s *Source) Narrow() bool {
	var l Loader
	copied := kernel.Shaped(kernel.AlignedOf[float32](s.Rows*s.Cols), s.Rows, s.Cols)
	for from, size := 0, max(1, cachedNumbers/s.Cols); from < s.Rows; from += size {
		block := copied.View(from, 0, min(size, s.Rows-from), s.Cols)
		load(&l, &block, s, from, nil)
		if !block.Finite() {
			return false
		}
	}
	s.narrow = copied
	return true
}

// cachedNumbers stay in the L1 cache between two passes.
const cachedNumbers = 2048

// plainRows returns the rows of s if they lie in memory as they are to be used, or else nil.
func plainRows[T kernel.Float](s *Source) *kernel.Mat[T] {
	switch {
	case isWide[T]() && s.encoded == nil && s.Prepare == nil:
		return (*kernel.Mat[T])(unsafe.Pointer(&s.dense))
	case !isWide[T]() && s.narrow.Data != nil:
		return (*kernel.Mat[T])(unsafe.Pointer(&s.narrow))
	}
	return nil
}

// Samples are rows of inputs and their targets.
type Samples struct {
	X, Y    Source
	Weights []float64 // nil: all 1
}

// Weight returns the weight of a row.
func (s *Samples) Weight(row int) float64 {
	if s.Weights == nil {
		return 1
	}
	return s.Weights[row]
}

// A Batch is the rows that a loss is averaged over.
type Batch struct {
	*Samples
	rows  []int32 // nil: all, in order
	Size  int
	Total float64 // of their weights
}

// Whole returns all the rows that have any weight.
func (s *Samples) Whole() *Batch {
	b := &Batch{Samples: s, Size: s.X.Rows, Total: float64(s.X.Rows)}
	switch {
	case slices.Contains(s.Weights, 0):
		all := make([]int32, b.Size)
		for i := range all {
			all[i] = int32(i)
		}
		b.Pick(all)
	case s.Weights != nil:
		b.Total = kernel.Sum(s.Weights)
	}
	return b
}

// Pick makes b those of the listed rows that have any weight. It overwrites the list.
func (b *Batch) Pick(rows []int32) {
	b.Total = float64(len(rows))
	if b.Weights != nil {
		rows = slices.DeleteFunc(rows, func(row int32) bool { return b.Weights[row] == 0 })
		b.Total = 0
		for _, row := range rows {
			b.Total += b.Weights[row]
		}
	}
	b.rows, b.Size = rows, len(rows)
}

func (b *Batch) row(i int) int {
	if b.rows == nil {
		return i
	}
	return int(b.rows[i])
}

// Share is the part that the batch's i-th row has in the mean.
func (b *Batch) Share(i int) float64 { return b.Weight(b.row(i)) / b.Total }

// mean turns the total of a job into its part in the mean loss. With weights the shares have done that.
func (b *Batch) mean() float64 {
	if b.Weights != nil || b.Size == 1 {
		return 1
	}
	return 1 / b.Total
}

// A Loader is scratch memory for Load.
type Loader struct {
	list []int
	wide []float64
}

// Load sets x and y to rows of the batch, beginning with the given one. It skips an x of no rows.
func Load[T kernel.Float](l *Loader, x, y *kernel.Mat[T], b *Batch, from int) {
	if y.Rows == 1 && b.X.isShort() && b.Y.isShort() { // quicker than any call
		row := b.row(from)
		copyRow(x.Data, &b.X.dense, row)
		copyRow(y.Data, &b.Y.dense, row)
		return
	}
	var list []int
	if b.rows != nil && y.Rows > 1 {
		l.list = l.list[:0]
		for _, row := range b.rows[from:][:y.Rows] {
			l.list = append(l.list, int(row))
		}
		list = l.list
	}
	first := b.row(from)
	if x.Rows > 0 {
		load(l, x, &b.X, first, list)
	}
	load(l, y, &b.Y, first, list)
}

func (s *Source) isShort() bool { return s.Cols <= 16 && s.encoded == nil && s.Prepare == nil }

func copyRow[T kernel.Float](dst []T, m *kernel.Matrix, row int) {
	for j, v := range m.Data[row*m.Stride:][:len(dst)] {
		dst[j] = T(v)
	}
}

// load sets dst to the listed rows of s, or else to those from the first on.
func load[T kernel.Float](l *Loader, dst *kernel.Mat[T], s *Source, first int, list []int) {
	if !isWide[T]() && s.narrow.Data != nil {
		readPlain(dst, &s.narrow, first, list)
		return
	}
	if s.Prepare == nil && (s.encoded == nil || !s.encoded.IsExpanded()) {
		read(dst, s, first, list)
		return
	}
	l.wide = resized(l.wide, dst.Rows*dst.Cols)
	wide := kernel.Shaped(l.wide, dst.Rows, dst.Cols)
	read(&wide, s, first, list)
	if s.Prepare != nil {
		s.Prepare(wide)
	}
	kernel.Convert(*dst, wide)
}

// read is load without Prepare. Expanded rows can be read in float64 only.
func read[T kernel.Float](dst *kernel.Mat[T], s *Source, first int, list []int) {
	if s.encoded != nil {
		readEncoded(dst, s.encoded, first, list)
	} else {
		readPlain(dst, &s.dense, first, list)
	}
}

func readPlain[To, From kernel.Float](dst *kernel.Mat[To], src *kernel.Mat[From], first int, list []int) {
	switch {
	case list == nil:
		kernel.Convert(*dst, src.View(first, 0, dst.Rows, dst.Cols))
	case src.Cols == 1:
		for i, row := range list {
			dst.Data[i] = To(src.Data[row*src.Stride])
		}
	default:
		kernel.Gather(*dst, *src, list)
	}
}

func readEncoded[T kernel.Float](dst *kernel.Mat[T], m *rowset.Matrix, first int, list []int) {
	wide, _ := any(dst).(*kernel.Matrix)
	for i := range dst.Rows {
		row := first + i
		if list != nil {
			row = list[i]
		}
		if m.IsExpanded() {
			m.Row(wide.Row(i), row)
			continue
		}
		numbers, codes := m.Stored(row)
		to := dst.Row(i)
		for j, v := range numbers {
			to[j] = T(v)
		}
		for j, code := range codes {
			to[len(numbers)+j] = T(code)
		}
	}
}
