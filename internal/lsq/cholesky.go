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
	multipliers kernel.Matrix                // −L, for the present band of rows
	scaled      kernel.Matrix                // −Lᵀ, within that band
	programs    [2][]kernel.Program[float64] // of each band's rows: to solve, and to invert
	minusRecip  []float64                    // −1/D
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
	c.scaled = kernel.NewMatrix(min(band, n), band)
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
	c.substitute(x)
	return true
}

// substitute solves D·Lᵀ·x = the column to the right of H, from the bottom up.
func (c *cholesky) substitute(x []float64) {
	const height = 8 // rows that take the part below them out together
	for bottom := c.n; bottom > 0; bottom -= height {
		top := max(0, bottom-height)
		part := x[top:bottom]
		if bottom < c.n {
			below := x[bottom:c.n]
			kernel.RowDots(part, c.h.View(top, bottom, len(part), len(below)), kernel.Repeated(below, len(part)))
		} else {
			clear(part)
		}
		for i := len(part) - 1; i >= 0; i-- {
			row := c.h.Data[(top+i)*c.h.Stride:]
			sum := part[i] - row[c.n]
			for j := len(part) - 1; j > i; j-- {
				sum += row[top+j] * part[j]
			}
			part[i] = sum * c.minusRecip[top+i]
		}
	}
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
	for i := range c.n {
		c.h.Data[i*c.h.Stride+i] += shift
	}
	for c.top = 0; c.top < c.n; c.top = c.bottom {
		c.bottom, c.end = min(c.top+band, c.n), c.n+1
		if inverting {
			c.end = c.n + c.bottom
		}
		if c.top > 0 {
			c.updateBand()
		}
		if !c.updateRows() {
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
		p := kernel.Product{
			C: block, D: block, A: c.multipliers.View(0, from, height, depth), B: c.h.View(from, left, depth, width),
		}
		p.Run()
	}
}

// updateRows takes the band's earlier rows out of each of its rows, and finds their pivots.
// It reports whether those are positive.
func (c *cholesky) updateRows() bool {
	programs := &c.programs[0]
	if c.inverting {
		programs = &c.programs[1]
	}
	if len(*programs) == c.top/band {
		*programs = append(*programs, c.recordRows())
	}
	(*programs)[c.top/band].Run()
	for _, r := range c.minusRecip[c.top:c.bottom] {
		if !(r < 0 && r >= -math.MaxFloat64) {
			return false
		}
	}
	return true
}

// recordRows records the calls of updateRows. Each waits for the last, so their overhead counts in full.
func (c *cholesky) recordRows() (program kernel.Program[float64]) {
	// Whole cache lines are worth a few unused results.
	end := kernel.WholeLines[float64](c.end)
	bandEnd := kernel.WholeLines[float64](c.bottom)
	for i := c.top; i < c.bottom; i++ {
		depth, left := i-c.top, i&^7
		row := c.h.View(i, left, 1, end-left)
		if depth > 0 {
			program.Product(&kernel.Product{
				C: row, D: row, A: c.scaled.View(0, depth, depth, 1), TransA: true,
				B: c.h.View(c.top, left, depth, row.Cols),
			})
		}
		scaled := c.scaled.Row(depth)[left-c.top : bandEnd-c.top]
		program.Pivot(c.minusRecip[i:], scaled, row.Data, i-left)
	}
	return program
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
