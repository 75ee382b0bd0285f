package kernel

import (
	"math"
	"unsafe"
)

// This file defines each routine by a plain loop. They run where there is no assembly.

// tiny keeps the moments of dead units from decaying into subnormals, which are slow.
func tiny[T Float]() T { return T([2]float64{1e-200, 1e-30}[precision[T]()]) }

// rowOf is row i of an operand.
func rowOf[T Float](o *operands, operand, i int) []T {
	if o.data[operand] == nil {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(o.data[operand], i*o.step[operand])), o.cols)
}

func plain[T Float](routine int, o *operands) {
	switch {
	case routine <= doSiLUSlope:
		plainFunction(routine, rowOf[T](o, 0, 0), rowOf[T](o, 1, 0), *scalar[T](o, 0))
	case routine <= doStandardize:
		for i := range o.rows {
			plainRow[T](routine, o, i)
		}
	case routine == doPivot:
		factor, row := -1 / *(*T)(o.data[3]), rowOf[T](o, 1, 0)
		*(*T)(o.data[0]) = factor
		for j, v := range rowOf[T](o, 2, 0) {
			row[j] = v * factor
		}
	case routine == doGather:
		plainConvert[T, T](o)
	case routine == doScatterAdd:
		for i, row := range unsafe.Slice(o.list, o.rows) {
			if row >= 0 {
				sum := rowOf[T](o, 0, row)
				for j, v := range rowOf[T](o, 1, i) {
					sum[j] += v
				}
			}
		}
	case routine < doNarrow:
		plainLines[T](routine, o)
	case routine == doNarrow || routine == doGatherNarrow:
		plainConvert[float32, float64](o)
	case routine == doWiden || routine == doGatherWiden:
		plainConvert[float64, float32](o)
	default: // a transpose
		for i := range o.rows {
			row := rowOf[T](o, 0, i)
			for j := range row {
				row[j] = *(*T)(unsafe.Add(o.data[1], j*o.step[1]+i*sizeOf[T]()))
			}
		}
	}
}

// plainFunction sets y to a function of x, or multiplies it by a slope.
func plainFunction[T Float](routine int, y, x []T, setting T) {
	each := func(f func(x float64) float64) {
		for i, v := range x {
			y[i] = T(f(float64(v)))
		}
	}
	slope := func(f func(x T) T) {
		for i, v := range x {
			y[i] *= f(v)
		}
	}
	switch routine {
	case doExp:
		each(math.Exp)
	case doLog:
		each(math.Log)
	case doSoftplus:
		each(func(z float64) float64 { return max(z, 0) + math.Log(1+math.Exp(-math.Abs(z))) })
	case doSigmoid:
		each(func(z float64) float64 { return 1 / (1 + math.Exp(float64(setting)*z)) })
	case doSigmoidSlope:
		slope(func(y T) T { return setting * y * (y - 1) })
	case doTanh:
		each(math.Tanh)
	case doTanhSlope:
		slope(func(y T) T { return 1 - y*y })
	case doRectify:
		for i, z := range x {
			y[i] = max(z, 0)
		}
	case doLeak:
		for i, z := range x {
			y[i] = max(z, 0) + setting*min(z, 0)
		}
	case doLeakSlope:
		factors := [2]T{setting, 1} // a table, as a branch could not be predicted
		for i, v := range x {
			positive := 0
			if v > 0 {
				positive = 1
			}
			y[i] *= factors[positive]
		}
	case doSELU:
		each(func(z float64) float64 {
			return SELUScale*max(z, 0) + SELUScale*SELUAlpha*math.Expm1(min(z, 0))
		})
	case doSELUSlope:
		slope(func(y T) T {
			if y > 0 {
				return SELUScale
			}
			return y + SELUScale*SELUAlpha
		})
	case doSiLU:
		each(func(z float64) float64 { return z / (1 + math.Exp(-z)) })
	case doSiLUSlope:
		slope(func(z T) T {
			s := T(1 / (1 + math.Exp(-float64(z))))
			return s + s*z*(1-s)
		})
	}
}

func plainRow[T Float](routine int, o *operands, i int) {
	dst, a, b, c := rowOf[T](o, 0, i), rowOf[T](o, 1, i), rowOf[T](o, 2, i), rowOf[T](o, 3, i)
	var s [5]T
	for k := range s {
		s[k] = *scalar[T](o, k)
	}
	switch tiny := tiny[T](); routine {
	case doShrink:
		for j, w := range a {
			dst[j] = w - min(max(w, s[1]), s[0])
		}
	case doCombine:
		for j := range dst {
			dst[j] = s[0]*a[j] + s[1]*b[j]
		}
	case doMomentum:
		w, m := dst, a
		for j, g := range c {
			m[j] = s[0]*m[j] + s[1]*g + tiny - tiny
			w[j] += s[2]*m[j] + s[3]*g
		}
	case doAdam:
		w, m, v := dst, a, b
		for j, g := range c {
			m[j] = m[j] + s[0]*(g-m[j]) + tiny - tiny
			v[j] += s[1] * (g*g + tiny - v[j])
			w[j] = s[4]*w[j] + s[3]*m[j]/(T(math.Sqrt(float64(v[j])))+s[2])
		}
	case doCopy:
		copy(dst, a)
	case doMultiply:
		for j := range dst {
			dst[j] = a[j] * b[j]
		}
	case doMultiplyAdd:
		for j := range dst {
			dst[j] = a[j]*b[j] + c[j]
		}
	case doStandardize:
		for j := range dst {
			dst[j] = (a[j] - b[j]) / c[j]
		}
	}
}

func plainConvert[To, From Float](o *operands) {
	for i := range o.rows {
		row := i
		if o.list != nil {
			row = unsafe.Slice(o.list, o.rows)[i]
		}
		if row >= 0 {
			dst := rowOf[To](o, 0, i)
			for j, v := range rowOf[From](o, 1, row) {
				dst[j] = To(v)
			}
		}
	}
}

// A line is a row or a column.
type line[T Float] struct {
	first unsafe.Pointer
	step  int
}

func (l line[T]) at(i int) *T { return (*T)(unsafe.Add(l.first, i*l.step)) }

func plainLines[T Float](routine int, o *operands) {
	lines := Lines((routine - doScaledSum) % 2)
	for i := range lines.Length(o.cols, o.rows) {
		var operand [4]line[T]
		for k, data := range o.data {
			switch {
			case data == nil:
			case lines == Rows:
				operand[k] = line[T]{first: unsafe.Add(data, i*o.step[k]), step: sizeOf[T]()}
			default:
				operand[k] = line[T]{first: unsafe.Add(data, i*sizeOf[T]()), step: o.step[k]}
			}
		}
		plainLine(routine-int(lines), lines.Length(o.rows, o.cols), *scalar[T](o, 0), &operand)
	}
}

func plainLine[T Float](routine, n int, setting T, operand *[4]line[T]) {
	one, a, b, c := (*T)(operand[0].first), operand[1], operand[2], operand[3]
	var sum T
	switch routine {
	case doScaledSum:
		for j := range n {
			sum += setting * *a.at(j)
		}
		*one = sum
	case doLineDots:
		for j := range n {
			sum += *a.at(j) * *b.at(j)
		}
		*one = sum
	case doScaleLines:
		for j := range n {
			*a.at(j) *= *one
		}
	case doShiftLines:
		for j := range n {
			*a.at(j) += *one
		}
	case doSquaredError:
		for j := range n {
			e := *b.at(j) - *c.at(j)
			sum += setting * e * e
			*a.at(j) = 2 * setting * e
		}
		*one = sum
	case doSubtractMax:
		highest := *b.at(0)
		for j := range n {
			highest = max(highest, *b.at(j))
		}
		for j := range n {
			*a.at(j) = *b.at(j) - highest
		}
	case doNormalize:
		for j := range n {
			sum += *a.at(j)
		}
		for j := range n {
			*a.at(j) /= sum
		}
	case doSoftmaxError:
		for j := range n {
			sum += *b.at(j)
		}
		for j := range n {
			*a.at(j) = *b.at(j)/sum - *c.at(j)
		}
		*one = sum
	}
}
