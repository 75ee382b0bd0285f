package lsq

import (
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
)

// primal solves in the space of the weights. The entry of JᵀJ for the weights
// (i, u) and (j, v) is the sum over rows of aᵢ·aⱼ times Σ sᵤ·sᵥ over outputs.
// So the block of two layers is one matrix product, of input pairs by unit
// pairs, whatever the number of outputs; and memory does not grow with rows.
type primal struct {
	*common
	blocks  []block
	sums    [][]float64   // every block's product, for each shard of the rows
	scratch []accumulator // by worker

	sumTask, mergeTask, scatterTask func(worker, i int)
}

// An accumulator sums its part of JᵀJ over blocks of rows.
type accumulator interface {
	// factors is where a Source puts the next block.
	factors() *Factors
	// accumulate sets sums from that block, or adds to them.
	accumulate(sums []float64, add bool)
}

// A block is the part of JᵀJ that joins layer l to itself or to a later one, m.
type block struct {
	l, m          int
	row, col      int // its corner in JᵀJ
	inputs, units pairs
	offset        int // of its product among the sums
}

// sides says which pairs run down and across the block's product. Those across
// must be transposed, so they are the fewer, unless too few to fill vectors.
func (b *block) sides() (down, across *pairs) {
	down, across = &b.inputs, &b.units
	if down.count() < across.count() {
		down, across = across, down
	}
	if n := across.count(); n > 1 && n < 8 {
		return across, down
	}
	return down, across
}

func layBlocks(p Problem) (blocks []block, size int) {
	row := 0
	for l, first := range p.Layers {
		col := row
		for m := l; m < len(p.Layers); m++ {
			second := p.Layers[m]
			b := block{l: l, m: m, row: row, col: col, offset: size}
			b.inputs = pairs{first: first.Inputs, second: second.Inputs, symmetric: l == m}
			b.units = pairs{first: first.Units, second: second.Units, symmetric: l == m, slopes: true}
			blocks = append(blocks, b)
			size += b.inputs.count() * b.units.count()
			col += second.Inputs * second.Units
		}
		row += first.Inputs * first.Units
	}
	return blocks, size
}

// pairsCost is the multiplications for JᵀJ by way of the blocks.
func pairsCost(p Problem, blocks []block) float64 {
	const perPair, perTransposed, perEntry, perBlock = 3, 6, 20, 5000
	lanes, perRow := kernel.Lanes[float64](), 0.0
	for i := range blocks {
		b := &blocks[i]
		down, across := b.sides()
		width := across.count()
		if width > 1 {
			width = (width + lanes - 1) / lanes * lanes
		}
		perRow += float64(down.count())*float64(width) + perTransposed*float64(across.count())
		perRow += perPair * (float64(b.inputs.count()) + float64(p.Outputs)*float64(b.units.count()))
	}
	n, calls := float64(p.weights()), len(blocks)*(1+p.Rows/pairRows)
	return float64(p.Rows)*perRow + perEntry*n*n + perBlock*float64(calls)
}

func primalForm(p Problem, explicit bool) Form {
	blocks, size := layBlocks(p)
	n, cost, perRow := p.weights(), pairsCost(p, blocks), p.factorSize()
	if explicit {
		size, cost, perRow = n*n, explicitCost(p), perRow+n
	}
	const sharedSums = 1 << 20 // numbers in all shards; beyond it merging them costs more than it gains
	shards := parallel.Parts(cost, min(16, p.Rows/pairRows, max(2, min(p.Rows/(8*pairRows), sharedSums/size))))
	return Form{
		design: design{Problem: p, explicit: explicit},
		Bytes:  8*float64(shards)*(float64(size)+float64(perRow*pairRows)) + choleskyBytes(n, p.Trace),
		cost:   cost + choleskyCost(n),
		make: func(c *common) System {
			s := &primal{common: c, blocks: blocks, scratch: make([]accumulator, c.workers)}
			s.chol = newCholesky(n, p.Trace)
			for range shards {
				s.sums = append(s.sums, kernel.Aligned(size))
			}
			s.sumTask, s.mergeTask, s.scatterTask = s.sumShard, s.merge, s.scatter
			return s
		},
	}
}

const shares = 8 // tasks that merging and scattering are cut into

func (s *primal) Build(source Source, w, gradient []float64, _ bool) bool {
	s.begin(source, w, gradient)
	s.team().Do(len(s.sums), s.sumTask)
	if len(s.sums) > 1 {
		spread(s.team(), shares, 10*float64(len(s.sums)*len(s.sums[0])), s.mergeTask)
	}
	return !s.abandoned.Load()
}

func (s *primal) sumShard(worker, shard int) {
	switch {
	case s.scratch[worker] != nil:
	case s.explicit:
		s.scratch[worker] = newExplicitScratch(s.Problem, len(s.sums) == 1)
	default:
		s.scratch[worker] = newPairScratch(s.Problem, s.blocks)
	}
	scratch := s.scratch[worker]
	f := scratch.factors()
	first, last := parallel.Part(shard, len(s.sums), s.Rows)
	for from := first; from < last; from += f.rows {
		f.rows = min(f.residuals.Cols, last-from)
		if !s.source(worker, from, from+f.rows, f) {
			s.abandoned.Store(true)
			return
		}
		scratch.accumulate(s.sums[shard], from > first)
	}
}

func (s *primal) merge(_, i int) {
	from, to := parallel.Part(i, shares, len(s.sums[0]))
	total := s.sums[0][from:to]
	for _, shard := range s.sums[1:] {
		kernel.Combine(total, 1, total, 1, shard[from:to])
	}
}

// scatter writes a share of the rows of JᵀJ from the blocks' products.
func (s *primal) scatter(_, share int) {
	h := s.chol.upper()
	for n := range s.blocks {
		b := &s.blocks[n]
		inputStep, unitStep := b.units.count(), 1
		if down, _ := b.sides(); down.slopes {
			inputStep, unitStep = 1, b.inputs.count()
		}
		units := b.units.first
		from, to := parallel.Part(share, shares, b.inputs.first*units)
		for weight := from; weight < to; weight++ {
			i, u, j := weight/units, weight%units, 0
			if b.l == b.m {
				j = i
			}
			for row := h.Row(b.row + weight)[b.col:]; j < b.inputs.second; j++ {
				sums := s.sums[0][b.offset+b.inputs.index(i, j)*inputStep:]
				b.units.gather(row[j*b.units.second:][:b.units.second], u, sums, unitStep)
			}
		}
	}
}

func (s *primal) assemble() {
	if s.explicit {
		kernel.Copy(s.chol.upper(), kernel.Shaped(s.sums[0], s.chol.n, s.chol.n))
		return
	}
	const perEntry = 5 // multiplications take as long, once the trip to the factorising core is paid
	spread(s.team(), shares, perEntry*float64(s.chol.n)*float64(s.chol.n), s.scatterTask)
}

func (s *primal) Solve(d []float64, decay, damping float64) bool {
	s.assemble()
	kernel.Combine(d, -1, s.gradient, -decay, s.w)
	return s.chol.solve(d, decay+damping)
}

func (s *primal) Determined(decay float64) (float64, bool) {
	s.assemble()
	return s.chol.determined(decay)
}
