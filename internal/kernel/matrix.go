package kernel

import (
	"unsafe"

	"gonum.org/v1/gonum/mat"
)

// A Mat is a view of row-major numbers. A Stride of 0 repeats one row.
type Mat[T Float] struct {
	Rows, Cols int
	Data       []T
	Stride     int
}

// A Matrix has the fields of gonum's blas64.General.
type Matrix = Mat[float64]

// Of views d.
func Of(d *mat.Dense) Matrix { return Matrix(d.RawMatrix()) }

// Shaped views the start of data as rows that follow each other without a gap.
func Shaped[T Float](data []T, rows, cols int) Mat[T] {
	return Mat[T]{Rows: rows, Cols: cols, Stride: cols, Data: data[:rows*cols]}
}

// Repeated views row as every row of a matrix.
func Repeated[T Float](row []T, rows int) Mat[T] {
	return Mat[T]{Rows: rows, Cols: len(row), Data: row}
}

const cacheLine = 64 // bytes

// WholeLines rounds a count of numbers up to fill cache lines.
func WholeLines[T Float](n int) int {
	perLine := cacheLine / sizeOf[T]()
	return (n + perLine - 1) & -perLine
}

// WholeVectors extends s, which must have the capacity, to fill the CPU's vectors.
func WholeVectors[T Float](s []T) []T { return s[:(len(s)+Lanes[T]()-1)&-Lanes[T]()] }

// NewMatrix allocates zeros, each row on a cache line of its own.
func NewMatrix(rows, cols int) Matrix {
	stride := oddLines[float64](cols)
	if cols <= 32 { // too short to crowd anything
		stride = WholeLines[float64](cols)
	}
	return Matrix{Rows: rows, Cols: cols, Stride: stride, Data: Aligned(rows * stride)}
}

// oddLines is a stride for rows of n numbers with which a column does not crowd a few cache sets.
func oddLines[T Float](n int) int { return WholeLines[T](n) | cacheLine/sizeOf[T]() }

// Aligned is AlignedOf for float64.
func Aligned(n int) []float64 { return AlignedOf[float64](n) }

// AlignedOf allocates n zeros that start on a cache line.
func AlignedOf[T Float](n int) []T {
	s := make([]T, n+cacheLine/sizeOf[T]()-1)
	skip := int(-uintptr(unsafe.Pointer(&s[0]))%cacheLine) / sizeOf[T]()
	return s[skip : skip+n : skip+n]
}

// Row returns row i.
func (m Mat[T]) Row(i int) []T { return m.Data[i*m.Stride:][:m.Cols] }

// View returns the block of the given size whose corner is (i, j).
func (m Mat[T]) View(i, j, rows, cols int) Mat[T] {
	return Mat[T]{Rows: rows, Cols: cols, Stride: m.Stride, Data: m.Data[i*m.Stride+j:]}
}

// Flat returns all the numbers of m, and whether they follow each other without a gap.
func (m Mat[T]) Flat() ([]T, bool) {
	if m.Stride != m.Cols && m.Rows > 1 {
		return nil, false
	}
	return m.Data[:m.Rows*m.Cols], true
}

// step is the stride in bytes.
func (m *Mat[T]) step() int { return m.Stride * sizeOf[T]() }

// start points to the first number of m, which must have the given size.
func (m *Mat[T]) start(rows, cols int) unsafe.Pointer {
	if m.Rows != rows || m.Cols != cols || m.Stride|rows|cols < 0 || (rows-1)*m.Stride+cols > len(m.Data) {
		panic(mat.ErrShape)
	}
	return unsafe.Pointer(unsafe.SliceData(m.Data))
}

func matrixAt[T Float](p unsafe.Pointer, rows, cols, step int) Mat[T] {
	stride := step / sizeOf[T]()
	data := unsafe.Slice((*T)(p), (rows-1)*stride+cols)
	return Mat[T]{Rows: rows, Cols: cols, Stride: stride, Data: data}
}
