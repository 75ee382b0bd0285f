package kernel

import (
	"math/bits"
	"unsafe"
)

// A tile holds the arguments of the routines that sum a small block of
// C = D + A·B in registers. Steps are in bytes; Product.Run has checked the bounds.
type tile struct {
	count                int // tiles, one below the other
	cols, depth          int
	a, b, c, d           *float64 // d may be nil
	aRowStep, aDepthStep int
	bStep, cStep, dStep  int
	rectify              int
}

const plainWidth = 4 // of the plain loops' tile

func lanes() int {
	if active == nil {
		return plainWidth
	}
	return active.lanes
}

// panelWidth is the most columns that column takes with that many rows.
func panelWidth(rows int) int {
	switch {
	case active == nil:
		return 8 * plainWidth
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
	if program != nil {
		program.calls = append(program.calls, call{routine: routine, tile: *t})
		return
	}
	run(routine, unsafe.Pointer(t))
}

func (t *tile) skipRows(n int) {
	t.a, t.c = advance(t.a, n*t.aRowStep), advance(t.c, n*t.cStep)
	if t.d != nil {
		t.d = advance(t.d, n*t.dStep)
	}
}

// plainColumn is column without assembly.
func (t *tile) plainColumn(rows, cols int) {
	for i := 0; i < rows; i += 2 {
		below := min(i+1, rows-1) // a last, single row is summed twice
		a0, a1 := advance(t.a, i*t.aRowStep), advance(t.a, below*t.aRowStep)
		j := 0
		for ; j+plainWidth <= cols; j += plainWidth {
			upper, lower := t.plainTile(a0, a1, advance(t.b, 8*j))
			t.finish(i, j, upper[:])
			if below > i {
				t.finish(below, j, lower[:])
			}
		}
		for ; j < cols; j++ {
			var upper, lower float64
			for k := range t.depth {
				b := *advance(t.b, k*t.bStep+8*j)
				upper += *advance(a0, k*t.aDepthStep) * b
				lower += *advance(a1, k*t.aDepthStep) * b
			}
			t.finish(i, j, []float64{upper})
			if below > i {
				t.finish(below, j, []float64{lower})
			}
		}
	}
}

// plainTile multiplies two rows of A by four columns of B: as many sums as amd64 has registers for.
func (t *tile) plainTile(a0, a1, b *float64) (upper, lower [plainWidth]float64) {
	var u0, u1, u2, u3, l0, l1, l2, l3 float64
	aStep, bStep := t.aDepthStep, t.bStep
	for k, inA, inB := t.depth, 0, 0; k > 0; k, inA, inB = k-1, inA+aStep, inB+bStep {
		row := (*[plainWidth]float64)(unsafe.Pointer(advance(b, inB)))
		u, l := *advance(a0, inA), *advance(a1, inA)
		u0, u1, u2, u3 = u0+u*row[0], u1+u*row[1], u2+u*row[2], u3+u*row[3]
		l0, l1, l2, l3 = l0+l*row[0], l1+l*row[1], l2+l*row[2], l3+l*row[3]
	}
	return [plainWidth]float64{u0, u1, u2, u3}, [plainWidth]float64{l0, l1, l2, l3}
}

func (t *tile) finish(i, j int, sums []float64) {
	for n, sum := range sums {
		if t.d != nil {
			sum += *advance(t.d, i*t.dStep+8*(j+n))
		}
		if t.rectify != 0 {
			sum = max(sum, 0)
		}
		*advance(t.c, i*t.cStep+8*(j+n)) = sum
	}
}
