package kernel

import "unsafe"

// Copy sets dst = src.
func (p *Program[T]) Copy(dst, src Mat[T]) {
	o := pair(&dst, &src)
	p.do(doCopy, &o)
}

// pair makes the operands of a copy, as one long row if neither has gaps.
func pair[To, From Float](dst *Mat[To], src *Mat[From]) operands {
	o := operands{rows: dst.Rows, cols: dst.Cols}
	setMatrix(&o, 0, dst)
	setMatrix(&o, 1, src)
	if dst.Stride == o.cols && src.Stride == o.cols {
		o.rows, o.cols = 1, o.rows*o.cols
	}
	return o
}

// Convert sets dst = src. What float32 cannot hold becomes an infinity.
func Convert[To, From Float](dst Mat[To], src Mat[From]) {
	o := pair(&dst, &src)
	convert[To, From](&o, doCopy, doNarrow, doWiden)
}

// ConvertSlice is Convert for len(dst) numbers.
func ConvertSlice[To, From Float](dst []To, src []From) {
	o := operands{rows: 1, cols: len(dst)}
	o.data[0], o.data[1] = first(dst, o.cols), first(src, o.cols)
	convert[To, From](&o, doCopy, doNarrow, doWiden)
}

func convert[To, From Float](o *operands, same, narrow, widen int) {
	switch {
	case sizeOf[To]() == sizeOf[From]():
		doNow[To](same, o)
	case sizeOf[To]() < sizeOf[From]():
		doNow[float64](narrow, o)
	default:
		doNow[float64](widen, o)
	}
}

// Gather sets row i of dst to row rows[i] of table, unless that is negative.
func Gather[To, From Float](dst Mat[To], table Mat[From], rows []int) {
	var o operands
	setListed(&o, 1, &table, rows)
	setMatrix(&o, 0, &dst)
	convert[To, From](&o, doGather, doGatherNarrow, doGatherWiden)
}

// ScatterAdd adds row i of src to row rows[i] of table, unless that is negative.
func ScatterAdd[T Float](table, src Mat[T], rows []int) {
	var o operands
	setListed(&o, 0, &table, rows)
	setMatrix(&o, 1, &src)
	doNow[T](doScatterAdd, &o)
}

// setListed makes operand i the listed rows of table.
func setListed[T Float](o *operands, i int, table *Mat[T], rows []int) {
	for _, row := range rows {
		if row >= table.Rows {
			panic("kernel: a listed row is past the end of its table")
		}
	}
	o.rows, o.cols, o.list = len(rows), table.Cols, unsafe.SliceData(rows)
	o.data[i], o.step[i] = table.start(table.Rows, table.Cols), table.step()
}

// Multiply sets dst = a∘b, number by number.
func (p *Program[T]) Multiply(dst, a, b Mat[T]) { p.Accumulate(&dst, &a, &b, false) }

// MultiplyAdd sets dst = a∘b + c.
func (p *Program[T]) MultiplyAdd(dst, a, b, c Mat[T]) { p.multiply(&dst, &a, &b, &c) }

// Accumulate sets sum to a∘b, or adds that to it.
func (p *Program[T]) Accumulate(sum, a, b *Mat[T], add bool) {
	if add {
		p.multiply(sum, a, b, sum)
	} else {
		p.multiply(sum, a, b, nil)
	}
}

func (p *Program[T]) multiply(dst, a, b, c *Mat[T]) {
	o := operands{rows: dst.Rows, cols: dst.Cols}
	setMatrix(&o, 0, dst)
	setMatrix(&o, 1, a)
	setMatrix(&o, 2, b)
	if c == nil {
		p.do(doMultiply, &o)
		return
	}
	setMatrix(&o, 3, c)
	p.do(doMultiplyAdd, &o)
}

// Standardize sets each row of dst to (src − center)/scale.
func Standardize[T Float](dst, src Mat[T], center, scale []T) {
	o := operands{rows: dst.Rows, cols: dst.Cols}
	setMatrix(&o, 0, &dst)
	setMatrix(&o, 1, &src)
	o.data[2], o.data[3] = first(center, o.cols), first(scale, o.cols)
	doNow[T](doStandardize, &o)
}

// Pivot is a step of elimination. It sets factor[0] = −1/row[at], and dst = factor[0]·row.
func (p *Program[T]) Pivot(factor, dst, row []T, at int) {
	o := operands{rows: 1, cols: len(dst)}
	o.data = [4]unsafe.Pointer{first(factor, 1), first(dst, o.cols), first(row, o.cols), first(row[at:], 1)}
	p.do(doPivot, &o)
}

// Transpose sets dst = srcᵀ. They must not overlap.
func (p *Program[T]) Transpose(dst, src Mat[T]) {
	o := operands{rows: dst.Rows, cols: dst.Cols}
	setMatrix(&o, 0, &dst)
	o.data[1], o.step[1] = src.start(dst.Cols, dst.Rows), src.step()
	if dst.Rows == 1 && src.Stride == 1 || dst.Cols == 1 && dst.Stride == 1 { // the order stays
		o.rows, o.cols = 1, dst.Rows*dst.Cols
		p.do(doCopy, &o)
		return
	}
	var height, width int
	if active != nil {
		height, width = active.blocks[precision[T]()][0], active.blocks[precision[T]()][1]
	}
	if active == nil || dst.Rows < height || dst.Cols < width {
		p.do(doTransposeThin, &o)
		return
	}
	// The routine does whole blocks. Those at the edges are moved in, and overlap the others.
	corner := func(i, j int) {
		part := o
		part.rows, part.cols = dst.Rows-i, dst.Cols-j
		part.data[0] = unsafe.Add(o.data[0], i*o.step[0]+j*sizeOf[T]())
		part.data[1] = unsafe.Add(o.data[1], j*o.step[1]+i*sizeOf[T]())
		p.do(doTranspose, &part)
	}
	band := func(i int) {
		corner(i, 0)
		if dst.Cols&(width-1) != 0 {
			corner(i, dst.Cols-width)
		}
	}
	band(0)
	if dst.Rows&(height-1) != 0 {
		band(dst.Rows - height)
	}
}
