package kernel

import (
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"
)

// A Matrix is a view of row-major numbers. A Stride of 0 repeats one row.
type Matrix blas64.General

// Of views d.
func Of(d *mat.Dense) Matrix { return Matrix(d.RawMatrix()) }

// Shaped views the start of data as rows that follow each other without a gap.
func Shaped(data []float64, rows, cols int) Matrix {
	return Matrix{Rows: rows, Cols: cols, Stride: cols, Data: data[:rows*cols]}
}

// Repeated views row as every row of a matrix.
func Repeated(row []float64, rows int) Matrix { return Matrix{Rows: rows, Cols: len(row), Data: row} }

// NewMatrix allocates zeros, each row on a cache line of its own.
func NewMatrix(rows, cols int) Matrix {
	stride := oddLines(cols)
	if cols <= 32 { // too short to crowd anything
		stride = (cols + 7) &^ 7
	}
	return Matrix{Rows: rows, Cols: cols, Stride: stride, Data: Aligned(rows * stride)}
}

// oddLines is a stride for rows of n numbers with which a column does not crowd a few cache sets.
func oddLines(n int) int { return ((n+7)/8 | 1) * 8 }

// Aligned allocates n zeros that start on a cache line.
func Aligned(n int) []float64 {
	s := make([]float64, n+7)
	skip := int(-uintptr(unsafe.Pointer(&s[0])) % 64 / 8)
	return s[skip : skip+n : skip+n]
}

// Row returns row i.
func (m Matrix) Row(i int) []float64 { return m.Data[i*m.Stride:][:m.Cols] }

// View returns the block of the given size whose corner is (i, j).
func (m Matrix) View(i, j, rows, cols int) Matrix {
	return Matrix{Rows: rows, Cols: cols, Stride: m.Stride, Data: m.Data[i*m.Stride+j:]}
}

// Flat returns all the numbers of m, and whether they follow each other without a gap.
func (m Matrix) Flat() ([]float64, bool) {
	if m.Stride != m.Cols && m.Rows > 1 {
		return nil, false
	}
	return m.Data[:m.Rows*m.Cols], true
}

// start points to the first number of m, which must have the given size.
func (m *Matrix) start(rows, cols int) *float64 {
	if m.Rows != rows || m.Cols != cols || m.Stride|rows|cols < 0 || (rows-1)*m.Stride+cols > len(m.Data) {
		panic(mat.ErrShape)
	}
	return unsafe.SliceData(m.Data)
}
