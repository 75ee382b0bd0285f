package lsq

import (
	"math"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
)

// band is the number of rows that are eliminated together, and of columns in a task.
const band = 32

// A cholesky factorises a symmetric H as L·D·Lᵀ, the form without square roots.
// Elimination turns H's upper triangle into D·Lᵀ, and whatever stands to its
// right into L⁻¹ times that: a right-hand side to solve, the identity to invert.
type cholesky struct {
	n           int
	h           kernel.Matrix
	multipliers kernel.Matrix // −L, for the present band of rows
	minusRecip  []float64     // −1/D
	team        *parallel.Team

	top, bottom, end int // the present band and its last column
	inverting        bool
	update           func(worker, i int)
}

func choleskyColumns(n int, trace bool) int {
	if trace {
		return 2 * n
	}
	return n + 1
}

func choleskyBytes(n int, trace bool) float64 {
	return 8 * float64(n+band) * float64(choleskyColumns(n, trace)+16)
}

func choleskyCost(n int) float64 { return math.Pow(float64(n), 3) / 4 } // n³/6, at two thirds of the speed

func newCholesky(n int, trace bool) *cholesky {
	c := &cholesky{n: n, minusRecip: make([]float64, n)}
	c.h, c.multipliers = kernel.NewMatrix(n, choleskyColumns(n, trace)), kernel.NewMatrix(min(band, n), n)
	c.update = c.updateColumns
	return c
}

// upper is where the caller puts H before each solve or trace. The rest of it is ignored.
func (c *cholesky) upper() kernel.Matrix { return c.h.View(0, 0, c.n, c.n) }

// solve replaces x with (H + shift·I)⁻¹·x.
func (c *cholesky) solve(x []float64, shift float64) bool {
	for i, v := range x {
		c.h.Data[i*c.h.Stride+c.n] = v
	}
	if !c.eliminate(shift, false) {
		return false
	}
	for i := c.n - 1; i >= 0; i-- {
		row := c.h.Data[i*c.h.Stride:]
		x[i] = (kernel.Dot(row[i+1:c.n], x[i+1:]) - row[c.n]) * c.minusRecip[i]
	}
	return true
}

// determined is n − shift·trace (H + shift·I)⁻¹. Row i of L⁻¹ adds its squares, over D[i], to the trace.
func (c *cholesky) determined(shift float64) (float64, bool) {
	for i := range c.n {
		identity := c.h.Row(i)[c.n:]
		clear(identity)
		identity[i] = 1
	}
	if !c.eliminate(shift, true) {
		return 0, false
	}
	sum := 0.0
	for i := range c.n {
		row := c.h.Row(i)[c.n:][:i+1]
		sum += 1 + shift*kernel.Dot(row, row)*c.minusRecip[i]
	}
	return sum, true
}

// eliminate goes down H a band at a time. One product takes all earlier rows
// out of the band, and holds nearly all the work; its own rows follow one by one.
func (c *cholesky) eliminate(shift float64, inverting bool) bool {
	c.inverting = inverting
	for c.top = 0; c.top < c.n; c.top = c.bottom {
		c.bottom, c.end = min(c.top+band, c.n), c.n+1
		if inverting {
			c.end = c.n + c.bottom
		}
		if c.top > 0 {
			c.updateBand()
		}
		if !c.updateRows(shift) {
			return false
		}
	}
	return true
}

func (c *cholesky) updateBand() {
	height := c.bottom - c.top
	multipliers := c.multipliers.View(0, 0, height, c.top)
	kernel.Transpose(multipliers, c.h.View(0, c.top, c.top, height))
	kernel.Multiply(multipliers, multipliers, kernel.Repeated(c.minusRecip[:c.top], height))
	const traffic = 4 // sharing a band moves most of the matrix between cores, so it takes more work to repay
	spread(c.team, (c.end-c.top+band-1)/band, float64(band*c.top)*float64(c.end-c.top)/traffic, c.update)
}

func (c *cholesky) updateColumns(_, i int) {
	left, from := c.top+i*band, 0
	if c.inverting {
		from = max(0, left-c.n) // L⁻¹ is zero above its diagonal
	}
	if height, width, depth := c.bottom-c.top, min(band, c.end-left), c.top-from; depth > 0 {
		block := c.h.View(c.top, left, height, width)
		p := kernel.Product{C: block, D: block, A: c.multipliers.View(0, from, height, depth), B: c.h.View(from, left, depth, width)}
		p.Run()
	}
}

// updateRows takes the band's earlier rows out of each of its rows, and finds their pivots.
func (c *cholesky) updateRows(shift float64) bool {
	h, stride, recips := c.h.Data[c.top*c.h.Stride:], c.h.Stride, c.minusRecip[c.top:c.bottom]
	p := kernel.Product{A: c.multipliers, B: c.h, C: c.h, D: c.h} // changed in place, which is quicker than views
	p.A.Rows, p.C.Rows, p.D.Rows = 1, 1, 1
	for depth := range recips {
		i := c.top + depth
		if depth > 0 {
			multipliers := c.multipliers.Data[:depth]
			for k := range multipliers {
				multipliers[k] = h[k*stride+i] * recips[k]
			}
			left := i &^ 7 // starting on a cache line is worth a few unused results
			row, width := h[depth*stride+left:], c.end-left
			p.A.Cols, p.B.Rows, p.B.Cols, p.C.Cols, p.D.Cols = depth, depth, width, width, width
			p.B.Data, p.C.Data, p.D.Data = h[left:], row, row
			p.Run()
		}
		pivot := h[depth*stride+i] + shift
		if !(pivot > 0 && pivot <= math.MaxFloat64) {
			return false
		}
		recips[depth] = -1 / pivot
	}
	return true
}

// spread runs n independent tasks, on the team if their multiplications repay it.
func spread(team *parallel.Team, n int, multiplications float64, task func(worker, i int)) {
	if parallel.Parts(multiplications, 2) > 1 {
		team.Do(n, task)
		return
	}
	for i := range n {
		task(0, i)
	}
}
