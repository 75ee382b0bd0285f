package kernel

import (
	"math"
	"unsafe"
)

// short is the length below which a plain loop beats the call of a routine.
const short = 8

// Sum returns the sum of x.
func Sum(x []float64) float64 { return scaledSum(x, 1) }

// Finite reports whether x is free of NaN and Inf: only they are not 0 when multiplied by 0.
func Finite(x []float64) bool { return scaledSum(x, 0) == 0 }

// CopyFinite copies src to dst, and reports whether it is free of NaN and Inf.
func CopyFinite(dst, src []float64) bool {
	if len(src) > 2*short {
		copy(dst[:len(src)], src)
		return Finite(src)
	}
	var carries uint64 // an exponent of all ones carries into the sign
	for i, v := range src {
		dst[i] = v
		carries |= math.Float64bits(v)&^(1<<63) + 1<<52
	}
	return carries>>63 == 0
}

func scaledSum(x []float64, α float64) float64 {
	if active != nil && len(x) > short {
		var sum float64
		var o operands
		o.rows, o.cols, o.data[0], o.data[1], o.scalar[0] = 1, len(x), &sum, &x[0], α
		o.run(doScaledSum)
		return sum
	}
	sum := 0.0
	for _, v := range x {
		sum += α * v
	}
	return sum
}

// Identical reports whether a and b hold the same bits.
func Identical(a, b []float64) bool {
	text := func(s []float64) string { return unsafe.String((*byte)(unsafe.Pointer(unsafe.SliceData(s))), 8*len(s)) }
	return text(a) == text(b) // the runtime compares these in vectors
}

// Dot returns the sum of a[i]·b[i].
func Dot(a, b []float64) float64 {
	if active != nil && len(a) > short {
		var sum float64
		var o operands
		o.rows, o.cols, o.data[0], o.data[1], o.data[2] = 1, len(a), &sum, &a[0], first(b, len(a))
		o.run(doRowDots)
		return sum
	}
	sum := 0.0
	for b = b[:len(a):len(b)]; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		sum += (a[0]*b[0] + a[1]*b[1]) + (a[2]*b[2] + a[3]*b[3])
	}
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

var one = []float64{1}

// ColumnSums sets sums[j] to the sum of column j of m.
func ColumnSums(sums []float64, m Matrix) { Now.ColumnSums(sums, m, false) }

// ColumnSums notes the function of that name, or calls it if p is nil. It can add to the sums instead.
func (p *Program) ColumnSums(sums []float64, m Matrix, add bool) {
	if !add && m.Cols == 1 && m.Stride == 1 && m.Rows > 2*short { // by shape alone, so that a replay rounds alike
		if column := m.Data[:m.Rows]; p == nil {
			sums[0] = Sum(column)
		} else {
			p.Call(func() { sums[0] = Sum(column) })
		}
		return
	}
	product := Product{C: Shaped(sums, 1, m.Cols), A: Repeated(one, m.Rows), TransA: true, B: m}
	if add {
		product.D = product.C
	}
	p.Product(&product)
}
