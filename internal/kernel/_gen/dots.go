package main

import "fmt"

// dotRoutines lists the tiles of dot products by height and then width, each from 1 to 4.
func dotRoutines(m machine) (list []routine) {
	for i := range 16 {
		rows, cols := 1+i/4, 1+i%4
		entry := routine{name: fmt.Sprintf("Dots%dx%d", rows, cols)}
		if rows <= m.traits().dotRows {
			entry.emit = func(m machine) { dots{machine: m, rows: rows, cols: cols}.emit() }
		}
		list = append(list, entry)
	}
	return list
}

// A dots is a tile of C = A·Bᵀ, whose vectors run along the rows of A and of B.
// Its routine covers a rectangle of such tiles.
type dots struct {
	machine
	rows, cols int
}

// A fourSummer is a machine that totals four vectors together more quickly than one by one.
type fourSummer interface {
	sumFour(sums []vector, spare vector)
	storeFour(src vector, to address, add bool)
}

const (
	dotsDown gpr = iota + 1
	dotsAcross
	dotsA
	dotsB
	dotsC
	dotsAStep
	dotsAStep3
	dotsBStep
	dotsBStep3
	dotsLeft // of the depth; scratch outside the inner loop
	dotsCRow
)

func (d dots) sum(row, col int) vector { return vector(row*d.cols + col) }
func (d dots) spare(i int) vector      { return d.sum(d.rows, i) }

func (d dots) emit() {
	lanes, size := d.traits().lanes, d.traits().size
	d.field(dotsLeft, "dots_depth")
	d.setTail(dotsLeft)
	d.field(dotsA, "dots_a")
	d.field(dotsC, "dots_c")
	d.field(dotsAStep, "dots_aStep")
	d.field(dotsBStep, "dots_bStep")
	triple(d, dotsAStep3, dotsAStep)
	triple(d, dotsBStep3, dotsBStep)
	d.field(dotsDown, "dots_down")
	repeatAtLeastOnce(d, dotsDown, 1, func() {
		d.field(dotsB, "dots_b")
		d.field(dotsAcross, "dots_across")
		repeatAtLeastOnce(d, dotsAcross, 1, func() {
			for v := range d.spare(0) {
				d.zero(v)
			}
			d.field(dotsLeft, "dots_depth")
			repeat(d, dotsLeft, lanes, func() {
				d.step(false)
				d.addImmediate(dotsA, lanes*size)
				d.addImmediate(dotsB, lanes*size)
			})
			ifAtLeast(d, dotsLeft, 1, func() { d.step(true) })
			d.finish()
			d.addField(dotsA, "dots_back")
			d.addField(dotsB, "dots_back")
			skipRows(d, dotsB, dotsBStep, dotsBStep3, d.cols)
			d.addImmediate(dotsC, d.cols*size)
		})
		skipRows(d, dotsA, dotsAStep, dotsAStep3, d.rows)
		d.addField(dotsC, "dots_cNext")
	})
}

// step adds the products of one vector from each row.
func (d dots) step(partial bool) {
	for row := range d.rows {
		d.load(d.spare(1+row), rowOf(dotsA, dotsAStep, dotsAStep3, row), partial)
	}
	for col := range d.cols {
		d.load(d.spare(0), rowOf(dotsB, dotsBStep, dotsBStep3, col), partial)
		for row := range d.rows {
			d.addProduct(d.sum(row, col), d.spare(1+row), d.spare(0))
		}
	}
}

// finish totals the lanes of each sum, and sets C or adds to it.
func (d dots) finish() {
	four, together := d.machine.(fourSummer)
	together = together && d.cols == 4
	for row := range d.rows {
		if together {
			four.sumFour([]vector{d.sum(row, 0), d.sum(row, 1), d.sum(row, 2), d.sum(row, 3)}, d.spare(0))
			continue
		}
		for col := range d.cols {
			foldLanes(d, opAdd, d.sum(row, col), d.spare(0))
		}
	}
	storeAll := func(add bool) {
		d.move(dotsCRow, dotsC)
		for row := range d.rows {
			if together {
				four.storeFour(d.sum(row, 0), at(dotsCRow, 0), add)
			} else {
				d.storeSingly(row, add)
			}
			d.addField(dotsCRow, "dots_cStep")
		}
	}
	set, stored := d.newLabel("set"), d.newLabel("stored")
	d.field(dotsLeft, "dots_add")
	d.jumpIfLess(dotsLeft, 1, set)
	storeAll(true)
	d.jump(stored)
	d.label(set)
	storeAll(false)
	d.label(stored)
}

func (d dots) storeSingly(row int, add bool) {
	for col := range d.cols {
		sum, place := d.sum(row, col), at(dotsCRow, col*d.traits().size)
		if add {
			d.broadcast(d.spare(0), place)
			d.apply(opAdd, sum, sum, d.spare(0))
		}
		d.storeFirst(sum, place)
	}
}
