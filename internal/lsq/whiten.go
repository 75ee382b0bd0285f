package lsq

import (
	"math"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
)

// A Whitener finds, for a symmetric positive definite H, the lower triangular W
// with W·H·Wᵀ = I. So WᵀW is the inverse of H. It works on one core.
type Whitener struct {
	LogDet float64 // the logarithm of H's determinant

	factors *cholesky
}

// NewWhitener returns a Whitener for an H of n rows.
func NewWhitener(n int) *Whitener {
	factors := newCholesky(n, true)
	factors.team = new(parallel.Team) // never opened, so it has no helpers
	return &Whitener{factors: factors}
}

// H is where the caller puts H before each Factor. Only the upper triangle is read.
func (w *Whitener) H() kernel.Matrix { return w.factors.upper() }

// W returns the result of the last Factor.
func (w *Whitener) W() kernel.Matrix {
	n := w.factors.n
	return w.factors.h.View(0, n, n, n)
}

// Factor computes W and LogDet, and overwrites H. It reports whether H was positive definite.
func (w *Whitener) Factor() bool {
	root := w.W()
	for i := range root.Rows {
		clear(root.Row(i))
		root.Row(i)[i] = 1
	}
	if !w.factors.eliminate(0, true) {
		return false
	}
	w.LogDet = 0
	for i, minusRecip := range w.factors.minusRecip {
		row := root.Row(i)[:i+1]
		kernel.Scale(row, math.Sqrt(-minusRecip), row)
		w.LogDet -= math.Log(-minusRecip)
	}
	return true
}

// Whiten sets dst = W·b. If b has fewer rows than H, it uses as much of W's upper left corner.
func (w *Whitener) Whiten(dst, b kernel.Matrix) {
	for top := 0; top < b.Rows; top += band {
		bottom := min(top+band, b.Rows)
		product := kernel.Product{
			C: dst.View(top, 0, bottom-top, b.Cols),
			A: w.W().View(top, 0, bottom-top, bottom),
			B: b.View(0, 0, bottom, b.Cols),
		}
		product.Run()
	}
}

// Solve replaces each row of b with H⁻¹ times that row.
func (w *Whitener) Solve(b kernel.Matrix) {
	white := kernel.NewMatrix(b.Rows, b.Cols)
	(&kernel.Product{C: white, A: b, B: w.W(), TransB: true}).Run()
	(&kernel.Product{C: b, A: white, B: w.W()}).Run()
}

// Inverse sets dst = H⁻¹.
func (w *Whitener) Inverse(dst kernel.Matrix) {
	root, n := w.W(), w.factors.n
	for top := 0; top < n; top += band {
		height := min(band, n-top)
		product := kernel.Product{
			C:      dst.View(top, 0, height, top+height),
			A:      root.View(top, top, n-top, height),
			B:      root.View(top, 0, n-top, top+height),
			TransA: true,
		}
		product.Run()
		if top > 0 {
			kernel.Transpose(dst.View(0, top, top, height), dst.View(top, 0, height, top))
		}
	}
}
