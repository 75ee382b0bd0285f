// Package check validates the matrices and settings that callers pass in.
package check

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/rowset"
)

// blockRows is how many rows stay in the cache together.
const blockRows = 384

// MaxCells bounds to 2 GiB a matrix that is made from something much smaller.
const MaxCells = 1 << 28

// Dense returns m as a *mat.Dense with at least one row and one column.
// The result may be m itself, with any stride, so it must only be read.
// Errors call the matrix name.
func Dense(name string, m mat.Matrix) (*mat.Dense, error) {
	if IsNilMatrix(m) {
		return nil, fmt.Errorf("backprop: %s is nil; pass a matrix with one row per sample", name)
	}
	rows, cols := m.Dims()
	if rows < 1 || cols < 1 {
		return nil, fmt.Errorf("backprop: %s is empty (%d×%d); "+
			"it needs at least one row and one column", name, rows, cols)
	}
	if d, ok := m.(*mat.Dense); ok {
		return d, nil
	}
	if encoded, ok := m.(*rowset.Matrix); ok {
		return encoded.Dense(), nil
	}
	if source, ok := TransposedDense(m); ok {
		d := mat.NewDense(rows, cols, nil)
		for from := 0; from < rows; from += blockRows {
			n := min(blockRows, rows-from)
			kernel.Transpose(kernel.Of(d).View(from, 0, n, cols), source.View(0, from, cols, n))
		}
		return d, nil
	}
	if cols > MaxCells/rows {
		return nil, fmt.Errorf("backprop: %s is %d×%d, but a %T is copied, and may have %d cells; "+
			"pass a *mat.Dense, or fewer rows at a time", name, rows, cols, m, MaxCells)
	}
	return mat.DenseCopyOf(m), nil
}

// TransposedDense returns d if m is d.T() for a *mat.Dense.
func TransposedDense(m mat.Matrix) (d kernel.Matrix, ok bool) {
	if t, ok := m.(mat.Transpose); ok {
		if d, ok := t.Matrix.(*mat.Dense); ok && d != nil && !d.IsEmpty() {
			return kernel.Of(d), true
		}
	}
	return d, false
}

// IsNilMatrix reports whether m is nil, a nil pointer, or a transpose of either.
func IsNilMatrix(m mat.Matrix) bool {
	if d, ok := m.(*mat.Dense); ok {
		return d == nil
	}
	if m == nil || NotNilPointer(m) != nil {
		return true
	}
	t, ok := m.(mat.Untransposer)
	return ok && IsNilMatrix(t.Untranspose())
}

// Finite returns an error that locates the first NaN or Inf in m,
// counting rows and columns from 0.
func Finite(name string, m *mat.Dense) error {
	all := kernel.Of(m)
	for from := 0; from < all.Rows; from += blockRows {
		block := all.View(from, 0, min(blockRows, all.Rows-from), all.Cols)
		if err := FiniteRows(name, block, from); err != nil {
			return err
		}
	}
	return nil
}

// FiniteRows is Finite for a block whose first row has the given number.
func FiniteRows(name string, m kernel.Matrix, firstRow int) error {
	if flat, ok := m.Flat(); ok && kernel.Finite(flat) {
		return nil
	}
	for i := range m.Rows {
		if row := m.Row(i); !kernel.Finite(row) {
			j := slices.IndexFunc(row, func(v float64) bool { return !IsFinite(v) })
			return fmt.Errorf("backprop: %s has %v at row %d, column %d (counting from 0); "+
				"replace it or drop the row", name, row[j], firstRow+i, j)
		}
	}
	return nil
}

// IsFinite reports whether v is neither NaN nor infinite.
func IsFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

// Columns returns an error unless a matrix of rows × cols has a column
// for each of the network's want inputs or outputs, as what calls them.
func Columns(name string, rows, cols, want int, what string) error {
	if cols == want {
		return nil
	}
	samples, hint := rows, ""
	if rows == want {
		samples = cols
		hint = fmt.Sprintf("; it looks transposed: samples go in rows, so pass %s.T()", name)
	}
	return fmt.Errorf("backprop: %s is %d×%d, but the network has %d %s and needs %d×%d%s",
		name, rows, cols, want, what, samples, want, hint)
}

// FiniteDense is Dense followed by Finite.
func FiniteDense(name string, m mat.Matrix) (*mat.Dense, error) {
	d, err := Dense(name, m)
	if err != nil {
		return nil, err
	}
	return d, Finite(name, d)
}
