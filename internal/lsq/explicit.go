package lsq

import "github.com/backprop/backprop/internal/kernel"

// For a small network it is quicker to write out a block of the Jacobian and
// multiply that by itself than to form the products of pairs and sort them.

// explicitCost is the multiplications for JᵀJ that way.
func explicitCost(p Problem) float64 {
	n := float64(p.weights())
	const overhead = 1.15 // of totalling each dot product's lanes
	return overhead * float64(p.Rows*p.Outputs) * n * (n + 10) / 2
}

// explicitScratch is one worker's space for a block of rows.
type explicitScratch struct {
	Factors
	jacobian kernel.Matrix            // transposed, for one output
	program  *kernel.Program[float64] // if all the rows are in one block
	once     bool
}

func newExplicitScratch(p Problem, oneShard bool) *explicitScratch {
	rows := min(p.Rows, BlockRows)
	s := &explicitScratch{Factors: newFactors(p, rows), jacobian: kernel.NewMatrix(p.weights(), rows)}
	s.once = oneShard && rows == p.Rows
	return s
}

func (s *explicitScratch) factors() *Factors { return &s.Factors }

// accumulate sets the upper triangle of JᵀJ, or adds to it.
func (s *explicitScratch) accumulate(sums []float64, add bool) {
	if !s.once {
		s.multiply(nil, sums, add)
		return
	}
	if s.program == nil {
		s.program = new(kernel.Program[float64])
		s.multiply(s.program, sums, add)
	}
	s.program.Run()
}

func (s *explicitScratch) multiply(program *kernel.Program[float64], sums []float64, add bool) {
	n := s.jacobian.Rows
	j, h := s.jacobian.View(0, 0, n, s.rows), kernel.Shaped(sums, n, n)
	band := 4 // columns of h, whose rows of j stay in the L1 cache
	if n*s.rows > 5000 {
		band = 12
	}
	for k := range s.residuals.Rows {
		s.writeJacobian(program, j, k)
		for right := n; right > 0; right -= band {
			left := max(0, right-band)
			p := kernel.Product{
				C: h.View(0, left, right, right-left),
				A: j.View(0, 0, right, s.rows), B: j.View(left, 0, right-left, s.rows), TransB: true,
			}
			if add || k > 0 {
				p.D = p.C
			}
			program.Product(&p)
		}
	}
}

// writeJacobian sets each row of j to the derivatives of one output's residuals by one weight.
func (s *explicitScratch) writeJacobian(program *kernel.Program[float64], j kernel.Matrix, output int) {
	first := 0
	for l := range s.Layers() {
		inputs, slopes := s.Inputs(l), s.Slopes(l, output)
		if slopes.Rows == 1 { // all at once
			program.Multiply(j.View(first, 0, inputs.Rows, j.Cols), inputs,
				kernel.Repeated(slopes.Row(0), inputs.Rows))
			first += inputs.Rows
			continue
		}
		for i := range inputs.Rows {
			program.Multiply(j.View(first, 0, slopes.Rows, j.Cols), slopes,
				kernel.Repeated(inputs.Row(i), slopes.Rows))
			first += slopes.Rows
		}
	}
}
