package stats

import (
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"
)

// ColumnReader returns a function that gives the listed columns of m, one per
// call. Each is a copy, good until the next call. It gathers several at a time,
// because a pass for each would fetch a large matrix from memory over and over.
func ColumnReader(m *mat.Dense, columns []int) (next func() []float64) {
	const perPass = 8 // a cache line
	raw := m.RawMatrix()
	buffer := make([]float64, raw.Rows*min(perPass, len(columns)))
	var ready []float64
	return func() []float64 {
		if len(ready) == 0 {
			pass := columns[:min(perPass, len(columns))]
			columns, ready = columns[len(pass):], buffer[:len(pass)*raw.Rows]
			gatherColumns(ready, raw, pass)
		}
		column := ready[:raw.Rows:raw.Rows]
		ready = ready[raw.Rows:]
		return column
	}
}

// gatherColumns copies the listed columns of m into dst, one after another.
func gatherColumns(dst []float64, m blas64.General, columns []int) {
	const block = 128 // rows that stay in the cache from one column to the next
	for from := 0; from < m.Rows; from += block {
		for c, j := range columns {
			part, at := dst[c*m.Rows:][from:min(from+block, m.Rows)], from*m.Stride+j
			for i := range part {
				part[i] = m.Data[at]
				at += m.Stride
			}
		}
	}
}
