package backprop

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
)

// maxCells bounds to 2 GiB a matrix that is made from something much smaller.
const maxCells = 1 << 28

// TakeRows returns a copy of the given rows of m, in the given order.
// A row may be taken more than once.
func TakeRows(m mat.Matrix, rows []int) (*mat.Dense, error) {
	d, err := denseOf("the matrix", m)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errors.New("backprop: there are no rows to take; a matrix needs at least one")
	}
	n, cols := d.Dims()
	taken := mat.NewDense(len(rows), cols, nil)
	for i, row := range rows {
		if row < 0 || row >= n {
			return nil, fmt.Errorf("backprop: cannot take row %d; the matrix has rows 0 to %d", row, n-1)
		}
		copy(taken.RawRowView(i), d.RawRowView(row))
	}
	return taken, nil
}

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
	if source, ok := transposedDense(m); ok {
		d := mat.NewDense(rows, cols, nil)
		for from := 0; from < rows; from += blockRows {
			n := min(blockRows, rows-from)
			kernel.Transpose(kernel.Of(d).View(from, 0, n, cols), source.View(0, from, cols, n))
		}
		return d, nil
	}
	if cols > maxCells/rows {
		return nil, fmt.Errorf("backprop: %s is %d×%d, but a %T is copied, and may have %d cells; pass a *mat.Dense, or fewer rows at a time", name, rows, cols, m, maxCells)
	}
	return mat.DenseCopyOf(m), nil
}

// transposedDense returns d if m is d.T() for a *mat.Dense.
func transposedDense(m mat.Matrix) (d kernel.Matrix, ok bool) {
	if t, ok := m.(mat.Transpose); ok {
		if d, ok := t.Matrix.(*mat.Dense); ok && d != nil && !d.IsEmpty() {
			return kernel.Of(d), true
		}
	}
	return d, false
}

// isNilMatrix reports whether m is nil, a nil pointer, or a transpose of either.
func isNilMatrix(m mat.Matrix) bool {
	if d, ok := m.(*mat.Dense); ok {
		return d == nil
	}
	if m == nil || checkNotNilPointer(m) != nil {
		return true
	}
	t, ok := m.(mat.Untransposer)
	return ok && isNilMatrix(t.Untranspose())
}

// checkFinite returns an error that locates the first NaN or Inf in m,
// counting rows and columns from 0.
func checkFinite(name string, m *mat.Dense) error {
	for from, all := 0, kernel.Of(m); from < all.Rows; from += blockRows {
		if err := checkFiniteRows(name, all.View(from, 0, min(blockRows, all.Rows-from), all.Cols), from); err != nil {
			return err
		}
	}
	return nil
}

// checkFiniteRows is checkFinite for a block whose first row has the given number.
func checkFiniteRows(name string, m kernel.Matrix, firstRow int) error {
	if flat, ok := m.Flat(); ok && kernel.Finite(flat) {
		return nil
	}
	for i := range m.Rows {
		if row := m.Row(i); !kernel.Finite(row) {
			j := slices.IndexFunc(row, func(v float64) bool { return !isFinite(v) })
			return fmt.Errorf("backprop: %s has %v at row %d, column %d (counting from 0); replace it or drop the row", name, row[j], firstRow+i, j)
		}
	}
	return nil
}

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

// checkColumns returns an error unless a matrix of rows × cols has a column
// for each of the network's want inputs or outputs, as what calls them.
func checkColumns(name string, rows, cols, want int, what string) error {
	if cols == want {
		return nil
	}
	hint := ""
	if rows == want {
		hint = fmt.Sprintf("; it looks transposed: samples go in rows, so pass %s.T()", name)
	}
	return fmt.Errorf("backprop: %s is %d×%d, but the network has %d %s and needs %d×%d%s", name, rows, cols, want, what, rows, want, hint)
}

// copyRows sets dst = src.
func copyRows(dst, src kernel.Matrix) {
	if to, ok := dst.Flat(); ok {
		if from, ok := src.Flat(); ok {
			copy(to, from)
			return
		}
	}
	kernel.Copy(dst, src)
}

// mustMatch panics as gonum does unless a and b have the same size.
func mustMatch(a, b *mat.Dense) {
	rows, cols := a.Dims()
	if r, c := b.Dims(); r != rows || c != cols {
		panic(mat.ErrShape)
	}
}

// byRuns calls f on matching stretches of a and b: all at once if neither has gaps between its rows.
func byRuns(a, b *mat.Dense, f func(a, b []float64)) {
	mustMatch(a, b)
	first, second := kernel.Of(a), kernel.Of(b)
	if first.Stride == first.Cols && second.Stride == first.Cols {
		n := first.Rows * first.Cols
		f(first.Data[:n], second.Data[:n])
		return
	}
	for i := range first.Rows {
		f(first.Row(i), second.Row(i))
	}
}

// finiteDenseOf is denseOf followed by checkFinite.
func finiteDenseOf(name string, m mat.Matrix) (*mat.Dense, error) {
	d, err := denseOf(name, m)
	if err != nil {
		return nil, err
	}
	return d, checkFinite(name, d)
}
