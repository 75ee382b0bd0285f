package kernel

import (
	"math/bits"
	"unsafe"
)

// A tile holds the arguments of the routines that sum a small block of
// C = D + A·B in registers. Steps are in bytes; Program.Product has checked the bounds.
type tile struct {
	link
	count                int // tiles, one below the other
	cols, depth          int
	a, b, c, d           unsafe.Pointer // d may be nil
	aRowStep, aDepthStep int
	bStep, cStep, dStep  int
	rectify, padded      int
}

// panelWidth is the most columns that column takes with that many rows.
func panelWidth[T Float](rows int) int {
	switch {
	case active == nil:
		return widestPanel / sizeOf[T]()
	case rows <= 2:
		return active.thinPanel * Lanes[T]()
	}
	return active.panel * Lanes[T]()
}

// column computes one panel's columns of C with the tallest tiles that fit. It uses up t.
func (p *Program[T]) column(t *tile, rows, cols int) {
	if active == nil {
		if p == nil {
			plainColumn[T](t, rows, cols)
		} else {
			later, rows := *t, rows // only these copies escape
			p.Call(func() { plainColumn[T](&later, rows, cols) })
		}
		return
	}
	lanes := Lanes[T]()
	lastVector := (cols - 1) >> (bits.TrailingZeros(uint(lanes)) & 7)
	routines := entry[T](doTile) + 16*lastVector - 2
	if cols&(lanes-1) != 0 {
		routines++
	}
	t.cols = cols
	if height := active.tileRows[lastVector]; rows > height {
		count := int(uint32(rows-1) / uint32(height))
		p.tiles(t, routines+2*height, count)
		t.skipRows(count * height)
		rows -= count * height
	}
	p.tiles(t, routines+2*rows, 1)
}

func (p *Program[T]) tiles(t *tile, routine, count int) {
	t.routine, t.count = routine, count
	if p == nil {
		run(&t.link)
	} else {
		p.chain(&new(*t).link)
	}
}

func (t *tile) skipRows(n int) {
	t.a = unsafe.Add(t.a, n*t.aRowStep)
	t.c = unsafe.Add(t.c, n*t.cStep)
	if t.d != nil {
		t.d = unsafe.Add(t.d, n*t.dStep)
	}
}

func advance[T Float](p unsafe.Pointer, bytes int) *T { return (*T)(unsafe.Add(p, bytes)) }

// plainColumn is column without assembly. It adds four rows of B at a time to
// a row of C, which Go compiles better than sums held in registers.
func plainColumn[T Float](t *tile, rows, cols int) {
	b := func(k int) []T { return unsafe.Slice(advance[T](t.b, k*t.bStep), cols) }
	for i := range rows {
		a := func(k int) T { return *advance[T](t.a, i*t.aRowStep+k*t.aDepthStep) }
		c := unsafe.Slice(advance[T](t.c, i*t.cStep), cols)
		if t.d == nil {
			clear(c)
		} else {
			copy(c, unsafe.Slice(advance[T](t.d, i*t.dStep), cols))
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
			plainFunction(doRectify, c, c, 0)
		}
	}
}

// four is s[j:j+4], which the caller has checked.
func four[T Float](s []T, j int) *[4]T {
	return (*[4]T)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(s)), j*sizeOf[T]()))
}
