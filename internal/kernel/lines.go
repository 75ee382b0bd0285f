package kernel

// Lines says whether a function works on each row of its matrices, or on each column.
type Lines int

// The routine for columns follows that for rows in the jump table.
const (
	Rows Lines = iota
	Columns
)

// Length returns how many numbers each line of a matrix of that size has.
func (l Lines) Length(rows, cols int) int {
	if l == Rows {
		return cols
	}
	return rows
}

// onLines calls a routine on matrices of one size. If it has a number for each line, that is in each.
func (p *Program[T]) onLines(routine int, lines Lines, each []T, setting float64, ms ...*Mat[T]) {
	o := operands{rows: ms[0].Rows, cols: ms[0].Cols}
	*scalar[T](&o, 0) = T(setting)
	single := lines == Rows && o.cols == 1
	for i, m := range ms {
		setMatrix(&o, 1+i, m)
		single = single && m.Stride == 1
	}
	if single { // rows of one number are the columns of one row, where they fill vectors
		lines, o.rows, o.cols = Columns, 1, o.rows
	}
	switch {
	case routine == doSubtractMax || routine == doNormalize:
	case lines == Rows:
		o.data[0], o.step[0] = first(each, o.rows), sizeOf[T]()
	default:
		o.data[0] = first(each, o.cols)
	}
	p.do(routine+int(lines), &o)
}

// Sums sets sums[i] to α times the sum of line i.
func (p *Program[T]) Sums(lines Lines, sums []T, α float64, m Mat[T]) {
	p.onLines(doScaledSum, lines, sums, α, &m)
}

// Dots sets dots[i] to the dot product of line i of a and of b.
func (p *Program[T]) Dots(lines Lines, dots []T, a, b Mat[T]) {
	p.onLines(doLineDots, lines, dots, 0, &a, &b)
}

// ScaleLines multiplies line i by factors[i].
func (p *Program[T]) ScaleLines(lines Lines, m Mat[T], factors []T) {
	p.onLines(doScaleLines, lines, factors, 0, &m)
}

// ShiftLines adds shifts[i] to line i.
func (p *Program[T]) ShiftLines(lines Lines, m Mat[T], shifts []T) {
	p.onLines(doShiftLines, lines, shifts, 0, &m)
}

// SquaredError sets loss[i] to the mean of (out − target)² over line i, and grad to its derivative.
func (p *Program[T]) SquaredError(lines Lines, loss []T, grad, out, target Mat[T]) {
	share := 1 / float64(lines.Length(out.Rows, out.Cols))
	p.onLines(doSquaredError, lines, loss, share, &grad, &out, &target)
}

// SubtractMax sets each line of dst to that of src less its largest number.
func (p *Program[T]) SubtractMax(lines Lines, dst, src Mat[T]) {
	p.onLines(doSubtractMax, lines, nil, 0, &dst, &src)
}

// SoftmaxError sets sums[i] to the sum of line i of exps, and that line of grad to exps/sum − target.
func (p *Program[T]) SoftmaxError(lines Lines, sums []T, grad, exps, target Mat[T]) {
	p.onLines(doSoftmaxError, lines, sums, 0, &grad, &exps, &target)
}

// Softmax sets each line of y to eᶻ over its sum.
func (p *Program[T]) Softmax(lines Lines, y, z Mat[T]) {
	if lines == Rows && y.Cols < Lanes[T]() {
		o := operands{rows: y.Rows, cols: y.Cols}
		setMatrix(&o, 0, &y)
		setMatrix(&o, 1, &z)
		p.do(doNarrowSoftmax, &o)
		return
	}
	p.SubtractMax(lines, y, z) // so that nothing overflows
	p.inPlace(doExp, y)
	p.onLines(doNormalize, lines, nil, 0, &y)
}

// inPlace applies a function's routine to each number of m.
func (p *Program[T]) inPlace(routine int, m Mat[T]) {
	if all, ok := m.Flat(); ok {
		p.each(routine, all, all, 0)
		return
	}
	for i := range m.Rows {
		p.each(routine, m.Row(i), m.Row(i), 0)
	}
}
