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
	pairRows    = 128 // in a block
	downPairs   = 3 * panelPairs
	panelPairs  = 32
	acrossPairs = 16 * panelPairs
)

// pairScratch is one worker's space for a block of rows.
type pairScratch struct {
	Factors
	blocks []block
	down   kernel.Matrix // a row for each pair
	across []float64     // panels with a column for each pair
}

func newPairScratch(p Problem, blocks []block) *pairScratch {
	rows, widest := min(p.Rows, pairRows), 0
	for i := range blocks {
		_, across := blocks[i].sides()
		widest = max(widest, min(across.count(), acrossPairs))
	}
	return &pairScratch{
		Factors: newFactors(p, rows), blocks: blocks,
		down: kernel.NewMatrix(downPairs, rows), across: kernel.Aligned((widest + panelPairs) * rows),
	}
}

func (s *pairScratch) factors() *Factors { return &s.Factors }

func (s *pairScratch) accumulate(sums []float64, add bool) {
	for i := range s.blocks {
		s.multiply(&s.blocks[i], sums, add)
	}
}

// multiply sets the block's product, or adds to it, from the rows in s.
func (s *pairScratch) multiply(b *block, sums []float64, add bool) {
	down, across := b.sides()
	product := kernel.Shaped(sums[b.offset:], down.count(), across.count())
	for left := 0; left < product.Cols; left += acrossPairs {
		right := min(left+acrossPairs, product.Cols)
		panel := func(j int) kernel.Matrix {
			m := kernel.Shaped(s.across[(j-left)*s.rows:], s.rows, panelPairs)
			m.Cols = min(panelPairs, right-j)
			if m.Cols == 1 {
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
				p.C = product.View(i, j, p.A.Rows, p.B.Cols)
				if add {
					p.D = p.C
				}
				p.Run()
			}
		}
	}
}

// products returns a row for each of n pairs, beginning with number from.
func (s *pairScratch) products(b *block, p *pairs, from, n int) kernel.Matrix {
	firsts, seconds, terms := &s.inputs[b.l], &s.inputs[b.m], 1
	if p.slopes {
		firsts, seconds, terms = &s.slopes[b.l], &s.slopes[b.m], s.residuals.Rows
	}
	// Changing these in place is much quicker than making views.
	dst, first, second := s.down, kernel.Matrix{}, *seconds
	dst.Cols, first.Cols, second.Cols = s.rows, s.rows, s.rows
	for done, u := 0, from/p.second; done < n; u++ { // u starts at or before the first pair's
		if v, end := from+done-p.start(u), p.start(u+1)-p.start(u); v < end {
			run := min(end-v, n-done)
			dst.Rows, first.Rows, second.Rows, dst.Data = run, run, run, s.down.Data[done*dst.Stride:]
			for k := range terms {
				output := k * s.residuals.Cols
				first.Data = firsts.Data[u*firsts.Stride+output:]
				second.Data = seconds.Data[v*second.Stride+output:]
				kernel.Now[float64]().Accumulate(&dst, &first, &second, k > 0)
			}
			done += run
		}
	}
	return s.down.View(0, 0, n, s.rows)
}
