package kernel

import (
	"math"
	"unsafe"
)

// short is the length below which a plain loop beats the call of a routine.
const short = 8

// Sum returns the sum of x.
func Sum[T Float](x []T) T { return scaledSum(x, 1) }

// Finite reports whether x is free of NaN and Inf: only they are not 0 when multiplied by 0.
func Finite[T Float](x []T) bool { return scaledSum(x, 0) == 0 }

// Finite reports whether m is free of NaN and Inf.
func (m Mat[T]) Finite() bool {
	if all, ok := m.Flat(); ok {
		return Finite(all)
	}
	var sums [64]T
	for from := 0; from < m.Rows; from += len(sums) {
		block := m.View(from, 0, min(len(sums), m.Rows-from), m.Cols)
		o := operands{rows: block.Rows, cols: block.Cols}
		o.data[0], o.step[0] = unsafe.Pointer(&sums), sizeOf[T]()
		setMatrix(&o, 1, &block)
		doNow[T](doScaledSum, &o) // by 0
		if !Finite(sums[:block.Rows]) {
			return false
		}
	}
	return true
}

// CopyFinite copies src to dst, and reports whether it is free of NaN and Inf.
func CopyFinite[T Float](dst, src []T) bool {
	if len(src) > 2*short {
		copy(dst[:len(src)], src)
		return Finite(src)
	}
	var carries uint64 // an exponent of all ones carries into the sign
	for i, v := range src {
		dst[i] = v
		if sizeOf[T]() == 8 {
			carries |= math.Float64bits(float64(v))&^(1<<63) + 1<<52
		} else {
			carries |= uint64(math.Float32bits(float32(v))&^(1<<31)+1<<23) << 32
		}
	}
	return carries>>63 == 0
}

func scaledSum[T Float](x []T, α T) T {
	var sum T
	if active != nil && len(x) > short {
		o := operands{rows: 1, cols: len(x)}
		o.data[0], o.data[1] = unsafe.Pointer(&sum), unsafe.Pointer(&x[0])
		*scalar[T](&o, 0) = α
		o.routine = entry[T](doScaledSum)
		run(&o.link)
		return sum
	}
	var total T // unlike sum, it can stay in a register
	for _, v := range x {
		total += α * v
	}
	return total
}

// Identical reports whether a and b hold the same bits.
func Identical(a, b []float64) bool {
	text := func(s []float64) string {
		return unsafe.String((*byte)(unsafe.Pointer(unsafe.SliceData(s))), 8*len(s))
	}
	return text(a) == text(b) // the runtime compares these in vectors
}

// Dot returns the sum of a[i]·b[i].
func Dot[T Float](a, b []T) T {
	if active != nil && len(a) > short {
		var sum T
		o := operands{rows: 1, cols: len(a)}
		o.data[0], o.data[1], o.data[2] = unsafe.Pointer(&sum), unsafe.Pointer(&a[0]), first(b, len(a))
		o.routine = entry[T](doLineDots)
		run(&o.link)
		return sum
	}
	var sum T
	for b = b[:len(a):len(b)]; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		sum += (a[0]*b[0] + a[1]*b[1]) + (a[2]*b[2] + a[3]*b[3])
	}
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

// ones holds the number 1 in each precision.
var ones = [2]unsafe.Pointer{unsafe.Pointer(new(float64(1))), unsafe.Pointer(new(float32(1)))}

// ColumnSums sets sums[j] to the sum of column j of m, or adds that to it.
func (p *Program[T]) ColumnSums(sums []T, m Mat[T], add bool) {
	if !add && m.Cols == 1 && m.Stride == 1 && m.Rows > short {
		p.Sums(Rows, sums, 1, Shaped(m.Data, 1, m.Rows))
		return
	}
	one := unsafe.Slice((*T)(ones[precision[T]()]), 1)
	product := ProductOf[T]{C: Shaped(sums, 1, m.Cols), A: Repeated(one, m.Rows), TransA: true, B: m}
	if add {
		product.D = product.C
	}
	p.Product(&product)
}
