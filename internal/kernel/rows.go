package kernel

// matrix makes m operand i. The first one given fixes the size.
func (o *operands) matrix(i int, m *Matrix) {
	if o.rows == 0 {
		o.rows, o.cols = m.Rows, m.Cols
	}
	o.data[i], o.step[i] = m.start(o.rows, o.cols), 8*m.Stride
}

// perRow makes operand 0 a vector with one number for each row.
func (o *operands) perRow(v []float64) { o.data[0], o.step[0] = first(v, o.rows), 8 }

// Copy sets dst = src.
func Copy(dst, src Matrix) {
	if active != nil {
		var o operands
		o.matrix(0, &dst)
		o.matrix(1, &src)
		o.run(doCopy)
		return
	}
	for i := range dst.Rows {
		copy(dst.Row(i), src.Row(i))
	}
}

// Multiply sets dst = a∘b, number by number.
func Multiply(dst, a, b Matrix) { Now.multiply(&dst, &a, &b) }

func (p *Program) multiply(dst, a, b *Matrix) {
	if active != nil {
		var o operands
		o.matrix(0, dst)
		o.matrix(1, a)
		o.matrix(2, b)
		p.runOrNote(doMultiply, &o)
		return
	}
	for i := range dst.Rows {
		dst, a, b := dst.Row(i), a.Row(i), b.Row(i)
		for j := range dst {
			dst[j] = a[j] * b[j]
		}
	}
}

// MultiplyAdd sets dst = a∘b + c.
func MultiplyAdd(dst, a, b, c Matrix) { Now.multiplyAdd(&dst, &a, &b, &c) }

func (p *Program) multiplyAdd(dst, a, b, c *Matrix) {
	if active != nil {
		var o operands
		o.matrix(0, dst)
		o.matrix(1, a)
		o.matrix(2, b)
		o.matrix(3, c)
		p.runOrNote(doMultiplyAdd, &o)
		return
	}
	for i := range dst.Rows {
		dst, a, b, c := dst.Row(i), a.Row(i), b.Row(i), c.Row(i)
		for j := range dst {
			dst[j] = a[j]*b[j] + c[j]
		}
	}
}

// Accumulate notes that sum is to be set to a∘b or have it added, or does so if p is nil.
func (p *Program) Accumulate(sum, a, b *Matrix, add bool) {
	if add {
		p.multiplyAdd(sum, a, b, sum)
	} else {
		p.multiply(sum, a, b)
	}
}

// RowDots sets dots[i] to the dot product of row i of a and of b.
func RowDots(dots []float64, a, b Matrix) { Now.rowDots(dots, a, b) }

func (p *Program) rowDots(dots []float64, a, b Matrix) {
	if active != nil {
		var o operands
		o.matrix(1, &a)
		o.matrix(2, &b)
		o.perRow(dots)
		p.runOrNote(doRowDots, &o)
		return
	}
	for i := range a.Rows {
		dots[i] = Dot(a.Row(i), b.Row(i))
	}
}

// SquaredError sets loss[i] to the mean of (out − target)² over row i, and grad to its derivative.
func SquaredError(loss []float64, grad, out, target Matrix) {
	Now.SquaredError(loss, grad, out, target)
}

// SquaredError notes the function of that name, or calls it if p is nil.
func (p *Program) SquaredError(loss []float64, grad, out, target Matrix) {
	if active != nil && grad.Stride == 1 && out.Stride == 1 && target.Stride == 1 {
		var o operands // one output: run the vectors down the rows
		o.cols = out.Rows
		o.data[0], o.data[1], o.data[2], o.data[3] = first(loss, o.cols), grad.start(o.cols, 1), out.start(o.cols, 1), target.start(o.cols, 1)
		p.runOrNote(doSquaredErrors, &o)
		return
	}
	share := 1 / float64(out.Cols)
	if active != nil {
		var o operands
		o.matrix(1, &grad)
		o.matrix(2, &out)
		o.matrix(3, &target)
		o.perRow(loss)
		o.scalar[0] = share
		p.runOrNote(doSquaredError, &o)
		return
	}
	for i := range out.Rows {
		grad, target := grad.Row(i), target.Row(i)
		loss[i] = 0
		for j, v := range out.Row(i) {
			e := v - target[j]
			loss[i] += share * e * e
			grad[j] = 2 * share * e
		}
	}
}

// SubtractMax sets each row of dst to that of src less its largest number.
func SubtractMax(dst, src Matrix) {
	if active != nil {
		var o operands
		o.matrix(0, &dst)
		o.matrix(1, &src)
		o.run(doSubtractMax)
		return
	}
	for i := range dst.Rows {
		dst, src := dst.Row(i), src.Row(i)
		highest := src[0]
		for _, v := range src {
			highest = max(highest, v)
		}
		for j := range dst {
			dst[j] = src[j] - highest
		}
	}
}

// Softmax sets each row of y to eᶻ over its sum.
func Softmax(y, z Matrix) { Now.Softmax(y, z) }

// Softmax notes the function of that name, or calls it if p is nil.
func (p *Program) Softmax(y, z Matrix) {
	if active == nil {
		SubtractMax(y, z)
		for i := range y.Rows {
			row := y.Row(i)
			Exp(row, row)
			Scale(row, 1/Sum(row), row)
		}
		return
	}
	var o operands
	o.matrix(0, &y)
	o.matrix(1, &z)
	if y.Cols < active.lanes {
		p.runOrNote(doNarrowSoftmax, &o)
		return
	}
	p.runOrNote(doSubtractMax, &o) // so that nothing overflows
	if all, ok := y.Flat(); ok {
		p.Apply(Function{routine: doExp}, all, all)
	} else {
		for i := range y.Rows {
			p.Apply(Function{routine: doExp}, y.Row(i), y.Row(i))
		}
	}
	o.matrix(1, &y)
	p.runOrNote(doNormalize, &o)
}

// SoftmaxError sets sums[i] to the sum of row i of exps, and that row of grad to exps/sum − target.
func SoftmaxError(sums []float64, grad, exps, target Matrix) {
	if active != nil {
		var o operands
		o.matrix(1, &grad)
		o.matrix(2, &exps)
		o.matrix(3, &target)
		o.perRow(sums)
		o.run(doSoftmaxError)
		return
	}
	for i := range grad.Rows {
		grad, exps, target := grad.Row(i), exps.Row(i), target.Row(i)
		sums[i] = Sum(exps)
		for j := range grad {
			grad[j] = exps[j]/sums[i] - target[j]
		}
	}
}

// Transpose sets dst = srcᵀ. They must not overlap.
func Transpose(dst, src Matrix) {
	rows, cols := 0, 0 // the part that the routine has done
	if active != nil && min(dst.Rows, dst.Cols) >= active.square {
		var o operands
		o.matrix(0, &dst)
		o.data[1], o.step[1] = src.start(dst.Cols, dst.Rows), 8*src.Stride
		o.run(doTranspose)
		rows, cols = dst.Rows&-active.square, dst.Cols&-active.square
	}
	for j := cols; j < dst.Cols && rows > 0; j++ {
		for i, v := range src.Row(j)[:rows] {
			dst.Data[i*dst.Stride+j] = v
		}
	}
	for i := rows; i < dst.Rows; i++ {
		row := dst.Row(i)
		for j := range row {
			row[j] = src.Data[j*src.Stride+i]
		}
	}
}
