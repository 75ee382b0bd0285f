package backprop

import (
	"fmt"
	"math"
	"reflect"

	"gonum.org/v1/gonum/mat"
)

// denseOf returns m as a *mat.Dense with at least one row and one column.
// The result may be m itself, with any stride, so it must only be read.
// Errors call the matrix name.
func denseOf(name string, m mat.Matrix) (*mat.Dense, error) {
	if isNilMatrix(m) {
		return nil, fmt.Errorf("backprop: %s is nil; pass a matrix with one row per sample", name)
	}
	rows, cols := m.Dims()
	if rows < 1 || cols < 1 {
		return nil, fmt.Errorf("backprop: %s is empty (%d×%d); it needs at least one row and one column", name, rows, cols)
	}
	if d, ok := m.(*mat.Dense); ok {
		return d, nil
	}
	return mat.DenseCopyOf(m), nil
}

// isNilMatrix reports whether m is nil, a nil pointer, or a transpose of either.
func isNilMatrix(m mat.Matrix) bool {
	if d, ok := m.(*mat.Dense); ok {
		return d == nil
	}
	if v := reflect.ValueOf(m); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return true
	}
	t, ok := m.(mat.Untransposer)
	return ok && isNilMatrix(t.Untranspose())
}

// checkFinite returns an error that locates the first NaN or Inf in m,
// counting rows and columns from 0.
func checkFinite(name string, m *mat.Dense) error {
	raw := m.RawMatrix()
	for i := range raw.Rows {
		for j, v := range raw.Data[i*raw.Stride:][:raw.Cols] {
			if !(math.Abs(v) <= math.MaxFloat64) {
				return fmt.Errorf("backprop: %s has %v at row %d, column %d (counting from 0); replace it or drop the row", name, v, i, j)
			}
		}
	}
	return nil
}

// finiteDenseOf is denseOf followed by checkFinite.
func finiteDenseOf(name string, m mat.Matrix) (*mat.Dense, error) {
	d, err := denseOf(name, m)
	if err != nil {
		return nil, err
	}
	return d, checkFinite(name, d)
}
