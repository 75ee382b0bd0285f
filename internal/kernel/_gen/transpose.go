package main

func transposes() []routine {
	byBlocks := func(m machine) { transpose(m, m.traits().block, m.transposeBlock) }
	byNumbers := func(m machine) {
		transpose(m, [2]int{1, 1}, func(to, from func(int) address) {
			m.broadcast(0, from(0))
			m.storeFirst(0, to(0))
		})
	}
	return []routine{{"Transpose", byBlocks}, {"TransposeThin", byNumbers}}
}

// transpose turns as many whole blocks of a matrix as fit.
// Operand 0 is the destination; rows and cols are its size.
func transpose(m machine, block [2]int, turn func(to, from func(int) address)) {
	const (
		dstBand gpr = iota + 1
		srcBand
		dst
		src
		srcLower // rows 4 to 7
		dstStep
		dstStep3
		srcStep
		srcStep3
		rowsLeft
		colsLeft
	)
	height, width, size := block[0], block[1], m.traits().size
	m.field(dstBand, "operands_data+0")
	m.field(srcBand, "operands_data+8")
	m.field(dstStep, "operands_step+0")
	m.field(srcStep, "operands_step+8")
	triple(m, dstStep3, dstStep)
	triple(m, srcStep3, srcStep)
	m.field(rowsLeft, "operands_rows")
	to := func(row int) address { return rowOf(dst, dstStep, dstStep3, row) }
	from := func(row int) address { return rowOf([]gpr{src, srcLower}[row/4], srcStep, srcStep3, row%4) }
	repeat(m, rowsLeft, height, func() {
		m.move(dst, dstBand)
		m.move(src, srcBand)
		m.field(colsLeft, "operands_cols")
		repeat(m, colsLeft, width, func() {
			if width > 4 {
				m.move(srcLower, src)
				skipRows(m, srcLower, srcStep, srcStep3, 4)
			}
			turn(to, from)
			m.addImmediate(dst, size*width)
			skipRows(m, src, srcStep, srcStep3, width)
		})
		m.addImmediate(srcBand, size*height)
		skipRows(m, dstBand, dstStep, dstStep3, height)
	})
}

// skipRows moves a pointer down by n rows.
func skipRows(m machine, pointer, step, step3 gpr, n int) {
	for range n / 3 {
		m.add(pointer, step3)
	}
	for range n % 3 {
		m.add(pointer, step)
	}
}
