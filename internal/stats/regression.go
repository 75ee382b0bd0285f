package stats

import (
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
)

// LeastSquares regresses each column of y on x, with just enough ridge for
// columns that repeat each other. It returns the coefficients, their covariance
// for noise of variance 1, and each column's sum of squared errors; or nils.
func LeastSquares(x, y *mat.Dense) (coefficients *mat.Dense, covariance *mat.SymDense, squares []float64) {
	_, terms := x.Dims()
	gram := mat.NewDense(terms, terms, nil)
	(&kernel.Product{C: kernel.Of(gram), A: kernel.Of(x), TransA: true, B: kernel.Of(x)}).Run()
	for j := range terms {
		gram.Set(j, j, gram.At(j, j)*(1+1e-10)+1e-10)
	}
	var factors mat.Cholesky
	if !factors.Factorize(mat.NewSymDense(terms, gram.RawMatrix().Data)) {
		return nil, nil, nil
	}
	coefficients, covariance = new(mat.Dense), mat.NewSymDense(terms, nil)
	var moments, misses mat.Dense
	moments.Mul(x.T(), y)
	// These only warn of poor conditioning, which shows as a large covariance.
	_, _ = factors.SolveTo(coefficients, &moments), factors.InverseTo(covariance)
	misses.Mul(x, coefficients)
	misses.Sub(&misses, y)
	misses.MulElem(&misses, &misses)
	squares = make([]float64, y.RawMatrix().Cols)
	kernel.ColumnSums(squares, kernel.Of(&misses))
	return coefficients, covariance, squares
}
