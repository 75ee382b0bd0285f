package kernel

import (
	"math/bits"
	"unsafe"
)

// A tile holds the arguments of the routines that sum a small block of
// C = D + A·B in registers. Steps are in bytes; Product.Run has checked the bounds.
type tile struct {
	link
	count                int // tiles, one below the other
	cols, depth          int
	a, b, c, d           *float64 // d may be nil
	aRowStep, aDepthStep int
	bStep, cStep, dStep  int
	rectify              int
}

func lanes() int {
	if active == nil {
		return 1
	}
	return active.lanes
}

// panelWidth is the most columns that column takes with that many rows.
func panelWidth(rows int) int {
	switch {
	case active == nil:
		return panelSize / blockDepth
	case rows <= 2:
		return active.thinPanel * active.lanes
	}
	return active.panel * active.lanes
}

// column computes one panel's columns of C with the tallest tiles that fit. It uses up t.
func (t *tile) column(program *Program, rows, cols int) {
	if active == nil {
		t.plainColumn(rows, cols)
		return
	}
	lastVector := (cols - 1) >> (bits.TrailingZeros(uint(active.lanes)) & 7)
	routines := active.first + doTile + 16*lastVector - 2
	if cols&(active.lanes-1) != 0 {
		routines++
	}
	t.cols = cols
	if height := active.tileRows[lastVector]; rows > height {
		t.count = int(uint32(rows-1) / uint32(height))
		t.runOrNote(program, routines+2*height)
		t.skipRows(t.count * height)
		rows -= t.count * height
	}
	t.count = 1
	t.runOrNote(program, routines+2*rows)
}

func (t *tile) runOrNote(program *Program, routine int) {
	if t.routine = routine; program != nil {
		program.calls = append(program.calls, call{tile: *t})
		return
	}
	run(&t.link)
}

func (t *tile) skipRows(n int) {
	t.a, t.c = advance(t.a, n*t.aRowStep), advance(t.c, n*t.cStep)
	if t.d != nil {
		t.d = advance(t.d, n*t.dStep)
	}
}

// plainColumn is column without assembly. It adds four rows of B at a time to
// a row of C, which Go compiles better than sums held in registers.
func (t *tile) plainColumn(rows, cols int) {
	b := func(k int) []float64 { return unsafe.Slice(advance(t.b, k*t.bStep), cols) }
	for i := range rows {
		a := func(k int) float64 { return *advance(t.a, i*t.aRowStep+k*t.aDepthStep) }
		c := unsafe.Slice(advance(t.c, i*t.cStep), cols)
		if t.d == nil {
			clear(c)
		} else {
			copy(c, unsafe.Slice(advance(t.d, i*t.dStep), cols))
		}
		k := 0
		for ; k+4 <= t.depth; k += 4 {
			a0, a1, a2, a3 := a(k), a(k+1), a(k+2), a(k+3)
			b0, b1, b2, b3 := b(k), b(k+1), b(k+2), b(k+3)
			j := 0
			for ; j+4 <= cols; j += 4 {
				c, b0, b1, b2, b3 := four(c, j), four(b0, j), four(b1, j), four(b2, j), four(b3, j)
				c[0] += (a0*b0[0] + a1*b1[0]) + (a2*b2[0] + a3*b3[0])
				c[1] += (a0*b0[1] + a1*b1[1]) + (a2*b2[1] + a3*b3[1])
				c[2] += (a0*b0[2] + a1*b1[2]) + (a2*b2[2] + a3*b3[2])
				c[3] += (a0*b0[3] + a1*b1[3]) + (a2*b2[3] + a3*b3[3])
			}
			for ; j < cols; j++ {
				c[j] += (a0*b0[j] + a1*b1[j]) + (a2*b2[j] + a3*b3[j])
			}
		}
		for ; k < t.depth; k++ {
			a0, b0 := a(k), b(k)
			for j := range c {
				c[j] += a0 * b0[j]
			}
		}
		if t.rectify != 0 {
			Rectify(c, c)
		}
	}
}

// four is s[j:j+4], which the caller has checked.
func four(s []float64, j int) *[4]float64 {
	return (*[4]float64)(unsafe.Pointer(advance(unsafe.SliceData(s), 8*j)))
}
