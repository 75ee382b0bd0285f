package lsq

import (
	"math"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
)

// dual solves in the space of the residuals, when they are fewer than the
// weights: (JJᵀ + λI)·u = −r and d = Jᵀu. JJᵀ is the sum over layers of the
// slopes' dot products times the inputs' dot products, entry by entry.
type dual struct {
	*common
	factors Factors
	gram    kernel.Matrix // JJᵀ, output by output and within each row by row
	first   kernel.Matrix // the dot products of the first layer's inputs, which seldom change
	scratch []kernel.Matrix
	windows []Factors // by worker
	blocks  int       // of rows, for the Source
	cost    float64
	replay  kernel.Program[float64] // of multiply, for so few residuals that its calls cost more than its sums
	noted   bool

	u      []float64
	byUnit kernel.Matrix // a row for each unit of one layer
	sums   []float64     // its columns'

	product kernel.Product // one layer's part of Jᵀu
	parts   int

	fillTask, gramTask, productTask func(worker, i int)
}

const gramRows = 48 // rows of data in one task

func dualForm(p Problem) Form {
	n := p.Rows * p.Outputs
	cost, units := 0.0, 0
	for _, l := range p.Layers {
		cost += (float64(n)*float64(n)*float64(l.Units+4) + float64(p.Rows)*float64(p.Rows)*float64(l.Inputs)) / 2
		units = max(units, l.Units)
	}
	numbers := float64(n)*float64(n+2*gramRows) + float64(p.Rows)*float64(p.factorSize()+units+p.Rows)
	return Form{
		design: design{Problem: p, dual: true},
		Bytes:  8*numbers + choleskyBytes(n, p.Trace),
		Quick:  p.Outputs == 1 && cost < float64(p.Rows)*float64(p.weights()),
		cost:   cost + choleskyCost(n),
		make: func(c *common) System {
			s := &dual{common: c, cost: cost, factors: newFactors(p, p.Rows),
				scratch: make([]kernel.Matrix, c.workers)}
			s.gram, s.first = kernel.NewMatrix(n, n), kernel.NewMatrix(p.Rows, p.Rows)
			s.chol = newCholesky(n, p.Trace)
			s.u, s.byUnit, s.sums = make([]float64, n), kernel.NewMatrix(units, p.Rows), make([]float64, p.Rows)
			tasks := parallel.Parts(float64(p.Rows)*float64(p.weights())/4, min(2, p.Rows/16))
			s.blocks = max((p.Rows+BlockRows-1)/BlockRows, tasks)
			s.windows = make([]Factors, c.workers)
			s.productTask = s.multiplyPart
			s.fillTask, s.gramTask = s.fill, func(worker, i int) { s.multiply(nil, worker, i) }
			return s
		},
	}
}

func (s *dual) Build(source Source, w, _ []float64, sameRows bool) bool {
	s.begin(source, w, nil)
	s.factors.HasFirstInputs = sameRows
	spread(s.team(), s.blocks, float64(s.Rows)*float64(s.weights()), s.fillTask)
	switch {
	case s.abandoned.Load():
		return false
	case sameRows && s.gram.Rows <= gramRows:
		if !s.noted {
			s.multiply(&s.replay, 0, 0)
			s.noted = true
		}
		s.replay.Run()
	default:
		spread(s.team(), (s.Rows+gramRows-1)/gramRows, s.cost, s.gramTask)
	}
	return true
}

func (s *dual) fill(worker, i int) {
	from, to := parallel.Part(i, s.blocks, s.Rows)
	s.windows[worker] = s.factors.window(from, to)
	if !s.source(worker, from, to, &s.windows[worker]) {
		s.abandoned.Store(true)
	}
}

// multiply computes the upper triangle of JJᵀ for the residuals of one band of rows.
func (s *dual) multiply(program *kernel.Program[float64], worker, i int) {
	if s.scratch[worker].Data == nil {
		s.scratch[worker] = kernel.NewMatrix(2*min(gramRows, s.Rows), s.gram.Cols)
	}
	scratch, top := s.scratch[worker], i*gramRows
	height, left := min(gramRows, s.Rows-top), 0
	if s.Outputs == 1 {
		left = top
	}
	// dots multiplies the band's columns of m, which start at from, with all from column left on.
	dots := func(dst, m kernel.Matrix, from, left int) {
		p := kernel.Product{
			C: dst.View(0, left, height, m.Cols-left), TransA: true,
			A: m.View(0, from, m.Rows, height), B: m.View(0, left, m.Rows, m.Cols-left),
		}
		program.Product(&p)
	}
	inputs, slopes := s.first.View(top, 0, height, s.Rows), scratch.View(height, 0, height, scratch.Cols)
	for l := range s.Layers {
		if l > 0 {
			inputs = scratch
		}
		if l > 0 || !s.factors.HasFirstInputs {
			dots(inputs, s.factors.inputs[l], top, left)
		}
		for first := top; first < s.gram.Rows; first += s.Rows {
			dots(slopes, s.factors.slopes[l], first, first)
			for col, row := first, top; col < s.gram.Cols; col, row = col+s.Rows-row, 0 {
				width := s.Rows - row
				sum := s.gram.View(first, col, height, width)
				a, b := inputs.View(0, row, height, width), slopes.View(0, col, height, width)
				program.Accumulate(&sum, &a, &b, l > 0)
			}
		}
	}
}

func (s *dual) Loss() float64 {
	r := s.factors.residuals.Data
	return kernel.Dot(r, r) / 2
}

// GradientLength is the root of rᵀ·JJᵀ·r.
func (s *dual) GradientLength() float64 {
	r, sum := s.factors.residuals.Data, 0.0
	for i, residual := range r {
		row := s.gram.Row(i)
		sum += residual * (row[i]*residual + 2*kernel.Dot(row[i+1:], r[i+1:]))
	}
	return math.Sqrt(max(sum, 0))
}

// assemble gives the factorisation a copy of JJᵀ to use up.
func (s *dual) assemble() {
	for top, n := 0, s.gram.Rows; top < n; top += band {
		height := min(band, n-top)
		kernel.Copy(s.chol.upper().View(top, top, height, n-top), s.gram.View(top, top, height, n-top))
	}
}

// Solve takes decay out of the system first: d = Jᵀu − c·w with c = decay/λ,
// where u solves for the residuals r − c·Jw.
func (s *dual) Solve(d []float64, decay, damping float64) bool {
	c := decay / (decay + damping)
	if decay > 0 {
		s.apply(s.u, s.w)
	} else {
		clear(s.u)
	}
	kernel.Combine(s.u, c, s.u, -1, s.factors.residuals.Data)
	s.assemble()
	if !s.chol.solve(s.u, decay+damping) {
		return false
	}
	s.applyTransposed(d, s.u)
	if decay > 0 {
		kernel.Combine(d, 1, d, -c, s.w)
	}
	return true
}

// apply sets u = J·w.
func (s *dual) apply(u, w []float64) {
	clear(u)
	for l, layer := range s.Layers {
		z := s.byUnit.View(0, 0, layer.Units, s.Rows)
		weigh := kernel.Product{C: z, A: kernel.Shaped(w, layer.Inputs, layer.Units), TransA: true,
			B: s.factors.inputs[l]}
		for k := range s.Outputs {
			weigh.Run()
			kernel.Multiply(z, z, s.factors.Slopes(l, k))
			kernel.ColumnSums(s.sums, z)
			part := u[k*s.Rows:][:s.Rows]
			kernel.Combine(part, 1, part, 1, s.sums)
		}
		w = w[layer.Inputs*layer.Units:]
	}
}

// applyTransposed sets d = Jᵀ·u.
func (s *dual) applyTransposed(d, u []float64) {
	for l, layer := range s.Layers {
		delta := s.byUnit.View(0, 0, layer.Units, s.Rows)
		kernel.Multiply(delta, s.factors.Slopes(l, 0), kernel.Repeated(u[:s.Rows], layer.Units))
		for k := 1; k < s.Outputs; k++ {
			kernel.MultiplyAdd(delta, s.factors.Slopes(l, k),
				kernel.Repeated(u[k*s.Rows:][:s.Rows], layer.Units), delta)
		}
		step := kernel.Shaped(d, layer.Inputs, layer.Units)
		s.product = kernel.Product{C: step, A: s.factors.inputs[l], B: delta, TransB: true}
		mostParts := min(8, max(layer.Inputs/128, min(2, layer.Inputs/32)))
		s.parts = parallel.Parts(float64(len(step.Data))*float64(s.Rows)/4, mostParts)
		s.team().Do(s.parts, s.productTask)
		d = d[layer.Inputs*layer.Units:]
	}
	s.product.C = kernel.Matrix{} // d is the caller's
}

func (s *dual) multiplyPart(_, i int) {
	p := s.product
	if s.parts > 1 {
		from, to := parallel.Part(i, s.parts, p.C.Rows)
		p.C, p.A = p.C.View(from, 0, to-from, p.C.Cols), p.A.View(from, 0, to-from, p.A.Cols)
	}
	p.Run()
}

func (s *dual) Determined(decay float64) (float64, bool) {
	s.assemble()
	return s.chol.determined(decay)
}
