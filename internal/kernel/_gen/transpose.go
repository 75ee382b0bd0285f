package main

// transpose turns a matrix whose sides are multiples of the machine's square.
// Operand 0 is the destination; rows and cols are its size.
func transpose(m machine) {
	const (
		dstBand gpr = iota + 1
		srcBand
		dst
		src
		dstStep
		dstStep3
		srcStep
		srcStep3
		rowsLeft
		colsLeft
	)
	side := m.traits().square
	m.field(dstBand, "operands_data+0")
	m.field(srcBand, "operands_data+8")
	m.field(dstStep, "operands_step+0")
	m.field(srcStep, "operands_step+8")
	triple(m, dstStep3, dstStep)
	triple(m, srcStep3, srcStep)
	m.field(rowsLeft, "operands_rows")
	repeat(m, rowsLeft, side, func() {
		m.move(dst, dstBand)
		m.move(src, srcBand)
		m.field(colsLeft, "operands_cols")
		repeat(m, colsLeft, side, func() {
			m.transposeSquare(
				func(row int) address { return rowOf(dst, dstStep, dstStep3, row) },
				func(row int) address { return rowOf(src, srcStep, srcStep3, row) })
			m.addImmediate(dst, 8*side)
			nextBand(m, src, srcStep, srcStep3)
		})
		m.addImmediate(srcBand, 8*side)
		nextBand(m, dstBand, dstStep, dstStep3)
	})
}

// nextBand moves down by one square, which is two or four rows.
func nextBand(m machine, pointer, step, step3 gpr) {
	m.add(pointer, step)
	if m.traits().square == 4 {
		step = step3
	}
	m.add(pointer, step)
}
