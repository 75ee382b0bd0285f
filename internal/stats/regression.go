package stats

import (
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
)

// LeastSquares regresses y on the columns of x, with just enough ridge for
// columns that repeat each other. It returns the coefficients, their covariance
// for noise of variance 1, and the residuals; or nils.
func LeastSquares(x *mat.Dense, y []float64) (coefficients []float64, covariance *mat.SymDense, residuals []float64) {
	const ridge = 1e-10
	rows, terms := x.Dims()
	gram := mat.NewDense(terms, terms, nil)
	(&kernel.Product{C: kernel.Of(gram), A: kernel.Of(x), TransA: true, B: kernel.Of(x)}).Run()
	for j := range terms {
		gram.Set(j, j, gram.At(j, j)*(1+ridge)+ridge)
	}
	var factors mat.Cholesky
	if !factors.Factorize(mat.NewSymDense(terms, gram.RawMatrix().Data)) {
		return nil, nil, nil
	}
	moments := make([]float64, terms)
	for i, v := range y {
		kernel.Combine(moments, 1, moments, v, x.RawRowView(i))
	}
	coefficients = make([]float64, terms)
	covariance = mat.NewSymDense(terms, nil)
	// These only warn of poor conditioning, which shows as a large covariance.
	_ = factors.SolveVecTo(mat.NewVecDense(terms, coefficients), mat.NewVecDense(terms, moments))
	_ = factors.InverseTo(covariance)
	residuals = make([]float64, rows)
	for i, v := range y {
		residuals[i] = v - kernel.Dot(x.RawRowView(i), coefficients)
	}
	return coefficients, covariance, residuals
}
