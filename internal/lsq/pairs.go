package lsq

import "github.com/backprop/backprop/internal/kernel"

// pairs numbers the pairs (u, v) of two layers' inputs, or of their slopes.
// Within one layer (u, v) equals (v, u), and only v ≤ u is kept.
type pairs struct {
	first, second     int
	symmetric, slopes bool
}

func (p *pairs) count() int { return p.start(p.first) }

// start is the number of the pair (u, 0).
func (p *pairs) start(u int) int {
	if p.symmetric {
		return u * (u + 1) / 2
	}
	return u * p.second
}

func (p *pairs) index(u, v int) int {
	if p.symmetric && v > u {
		u, v = v, u
	}
	return p.start(u) + v
}

// gather sets dst[v] to the value of the pair (u, v); the values lie step apart.
func (p *pairs) gather(dst []float64, u int, values []float64, step int) {
	kept, at := p.start(u+1)-p.start(u), p.start(u)*step
	if step == 1 {
		copy(dst[:kept], values[at:])
	} else {
		for v := range dst[:kept] {
			dst[v] = values[at+v*step]
		}
	}
	for v, at := kept, p.index(u, kept)*step; v < len(dst); v, at = v+1, at+(v+1)*step {
		dst[v] = values[at]
	}
}

// Pairs are made a few at a time, so that they are still in the cache when multiplied.
const (
	downPairs   = 96
	panelPairs  = 32
	acrossPairs = 16 * panelPairs
)

// pairScratch is one worker's space for a block of rows.
type pairScratch struct {
	Factors
	down   kernel.Matrix // a row for each pair
	across []float64     // panels with a column for each pair
}

func newPairScratch(p Problem, blocks []block) *pairScratch {
	rows, widest := min(p.Rows, BlockRows), 0
	for i := range blocks {
		_, across := blocks[i].sides()
		widest = max(widest, min(across.count(), acrossPairs))
	}
	return &pairScratch{newFactors(p, rows), kernel.NewMatrix(downPairs, rows), kernel.Aligned((widest + panelPairs) * rows)}
}

// multiply sets the block's product, or adds to it, from the rows in s.
func (s *pairScratch) multiply(b *block, sums []float64, add bool) {
	down, across := b.sides()
	product := kernel.Shaped(sums[b.offset:], down.count(), across.count())
	for left := 0; left < product.Cols; left += acrossPairs {
		right := min(left+acrossPairs, product.Cols)
		panel := func(j int) kernel.Matrix {
			m := kernel.Shaped(s.across[(j-left)*s.rows:], s.rows, panelPairs)
			if m.Cols = min(panelPairs, right-j); m.Cols == 1 {
				m.Stride = 1
			}
			return m
		}
		for j := left; j < right; j += panelPairs {
			kernel.Transpose(panel(j), s.products(b, across, j, panel(j).Cols))
		}
		for i := 0; i < product.Rows; i += downPairs {
			p := kernel.Product{A: s.products(b, down, i, min(downPairs, product.Rows-i))}
			for j := left; j < right; j += panelPairs {
				p.B = panel(j)
				if p.C = product.View(i, j, p.A.Rows, p.B.Cols); add {
					p.D = p.C
				}
				p.Run()
			}
		}
	}
}

// products returns a row for each of n pairs, beginning with number from.
func (s *pairScratch) products(b *block, p *pairs, from, n int) kernel.Matrix {
	u := from / p.second // at or before the first pair's
	for done := 0; done < n; u++ {
		v, end := from+done-p.start(u), p.start(u+1)-p.start(u)
		if v >= end {
			continue
		}
		dst := s.down.View(done, 0, min(end-v, n-done), s.rows)
		operands := func(first, second kernel.Matrix) (_, _ kernel.Matrix) {
			return kernel.Repeated(first.Row(u), dst.Rows), second.View(v, 0, dst.Rows, s.rows)
		}
		if p.slopes {
			x, y := operands(s.Slopes(b.l, 0), s.Slopes(b.m, 0))
			kernel.Multiply(dst, x, y)
			for k := 1; k < s.residuals.Rows; k++ {
				x, y = operands(s.Slopes(b.l, k), s.Slopes(b.m, k))
				kernel.MultiplyAdd(dst, x, y, dst)
			}
		} else {
			x, y := operands(s.Inputs(b.l), s.Inputs(b.m))
			kernel.Multiply(dst, x, y)
		}
		done += dst.Rows
	}
	return s.down.View(0, 0, n, s.rows)
}
