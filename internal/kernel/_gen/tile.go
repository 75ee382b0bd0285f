package main

import "fmt"

// tileRoutines lists the tiles by width in vectors, then height, then whether
// the last vector is partial. Heights that the registers cannot hold are left empty.
func tileRoutines(m machine) (list []routine) {
	for v, tallest := range m.traits().tileRows {
		for r := range 8 {
			for _, kind := range []string{"", "Tail"} {
				entry := routine{name: fmt.Sprintf("Tile%dx%d%s", r+1, v+1, kind)}
				if r < tallest {
					entry.emit = func(m machine) {
						tile{machine: m, rows: r + 1, vectors: v + 1, partial: kind != ""}.emit()
					}
				}
				list = append(list, entry)
			}
		}
	}
	return list
}

// A tile is the part of C = D + A·B that is summed in registers. Its routine
// walks down a column of such tiles.
type tile struct {
	machine
	rows, vectors int
	partial       bool
}

const (
	tilesLeft gpr = iota + 1
	aTile
	cRow
	dRow
	aUpper // rows 0 to 3 of A at the present depth
	aLower // rows 4 to 7
	aRowStep
	aRowStep3
	aDepthStep
	bRow
	bStep
	depthLeft
	scratch = depthLeft // outside the inner loop
)

// sets is the number of separate sums that a small tile keeps, so that it
// need not wait for one multiply-add to end before it starts the next.
func (t tile) sets() int { return min(4, max(1, 8/(t.rows*t.vectors))) }

func (t tile) sum(set, row, v int) vector { return vector((set*t.rows+row)*t.vectors + v) }
func (t tile) spare(i int) vector         { return t.sum(t.sets(), 0, i) }
func (t tile) isTail(v int) bool          { return t.partial && v == t.vectors-1 }
func (t tile) offset(v int) int           { return v * t.traits().lanes * t.traits().size }

func (t tile) each(do func(row, v int)) {
	for row := range t.rows {
		for v := range t.vectors {
			do(row, v)
		}
	}
}

func (t tile) emit() {
	if t.partial {
		t.field(scratch, "tile_cols")
		t.setTail(scratch)
	}
	t.field(tilesLeft, "tile_count")
	t.field(aTile, "tile_a")
	t.field(cRow, "tile_c")
	t.field(dRow, "tile_d")
	t.field(aRowStep, "tile_aRowStep")
	t.field(aDepthStep, "tile_aDepthStep")
	t.field(bStep, "tile_bStep")
	if t.rows > 3 {
		triple(t, aRowStep3, aRowStep)
	}
	repeatAtLeastOnce(t, tilesLeft, 1, func() {
		t.start()
		t.prefetchC()
		t.sumProducts()
		t.finish()
	})
}

// isMain reports whether this is the tile that does most of the work of a large product.
func (t tile) isMain() bool {
	return t.vectors == t.traits().panel && t.rows == t.traits().tileRows[t.vectors-1]
}

// prefetchC asks for the next tile's part of C, whose rows lie too far apart for the CPU to guess.
func (t tile) prefetchC() {
	if !t.isMain() {
		return
	}
	const next, line = aUpper, 64 // aUpper is free between tiles
	t.move(next, cRow)
	t.field(scratch, "tile_cStep")
	for row := range 2 * t.rows {
		for offset := 0; row >= t.rows && offset < t.offset(t.vectors); offset += line {
			t.prefetch(at(next, offset))
		}
		t.add(next, scratch)
	}
}

func triple(m machine, dst, src gpr) {
	m.move(dst, src)
	m.add(dst, src)
	m.add(dst, src)
}

// rowOf addresses one of four rows that lie step apart.
func rowOf(base, step, step3 gpr, row int) address {
	if row == 3 {
		return address{base: base, index: step3, scale: 1}
	}
	return address{base: base, index: step, scale: row}
}

// start loads D, or zeros if there is none.
func (t tile) start() {
	none, started := t.newLabel("none"), t.newLabel("started")
	t.jumpIfLess(dRow, 1, none)
	t.field(scratch, "tile_dStep")
	for row := range t.rows {
		for v := range t.vectors {
			t.load(t.sum(0, row, v), at(dRow, t.offset(v)), t.isTail(v))
		}
		t.add(dRow, scratch)
	}
	t.jump(started)
	t.label(none)
	t.each(func(row, v int) { t.zero(t.sum(0, row, v)) })
	t.label(started)
}

func (t tile) sumProducts() {
	t.move(aUpper, aTile)
	for row := range t.rows {
		if row == 4 {
			t.move(aLower, aTile)
		}
		t.add(aTile, aRowStep)
	}
	t.field(bRow, "tile_b")
	t.field(depthLeft, "tile_depth")
	if sets := t.sets(); sets > 1 {
		ifAtLeast(t, depthLeft, sets, func() {
			for set := 1; set < sets; set++ {
				t.each(func(row, v int) { t.zero(t.sum(set, row, v)) })
			}
			repeatAtLeastOnce(t, depthLeft, sets, func() {
				for set := range sets {
					t.step(set)
				}
			})
			for set := sets - 1; set > 0; set-- {
				into := set & (set - 1) // a tree, for its shorter wait
				t.each(func(row, v int) {
					t.apply(opAdd, t.sum(into, row, v), t.sum(into, row, v), t.sum(set, row, v))
				})
			}
		})
	}
	repeat(t, depthLeft, 1, func() { t.step(0) })
}

// step adds the product of one column of A and one row of B.
func (t tile) step(set int) {
	for v := range t.vectors {
		t.load(t.spare(1+v), at(bRow, t.offset(v)), t.isTail(v))
	}
	for row := range t.rows {
		t.broadcast(t.spare(0), rowOf([]gpr{aUpper, aLower}[row/4], aRowStep, aRowStep3, row%4))
		for v := range t.vectors {
			t.addProduct(t.sum(set, row, v), t.spare(0), t.spare(1+v))
		}
	}
	t.add(aUpper, aDepthStep)
	if t.rows > 4 {
		t.add(aLower, aDepthStep)
	}
	t.add(bRow, bStep)
}

func (t tile) finish() {
	t.field(scratch, "tile_rectify")
	ifAtLeast(t, scratch, 1, func() {
		t.zero(t.spare(0))
		t.each(func(row, v int) { t.apply(opMax, t.sum(0, row, v), t.spare(0), t.sum(0, row, v)) })
	})
	if !t.partial || t.rows > 1 {
		t.storeSums()
		return
	}
	// A load that follows a partial store must wait until that has reached the cache.
	exact, stored := t.newLabel("exact"), t.newLabel("stored")
	t.field(scratch, "tile_padded")
	t.jumpIfLess(scratch, 1, exact)
	whole := t
	whole.partial = false
	whole.storeSums()
	t.jump(stored)
	t.label(exact)
	t.storeSums()
	t.label(stored)
}

func (t tile) storeSums() {
	t.field(scratch, "tile_cStep")
	for row := range t.rows {
		for v := range t.vectors {
			t.store(t.sum(0, row, v), at(cRow, t.offset(v)), t.isTail(v))
		}
		t.add(cRow, scratch)
	}
}
