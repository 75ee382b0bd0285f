// Package pca finds the principal components of a matrix.
package pca

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/stats"
)

// SpareAxes are iterated beside those that are wanted, which then settle sooner.
const SpareAxes = 10

// Options say how many components to find, and how hard to try.
type Options struct {
	Count int // from 1 to the columns, and fewer than the rows

	// MostTurned bounds the one step that cannot be cancelled, an eigendecomposition. With no
	// more rows or no more columns than this the result is exact. Axes beyond it are in no order.
	MostTurned int

	Hurry time.Time // when to settle for rough components; zero: never
}

// Components are the directions in which rows vary most, the widest first.
type Components struct {
	Means     []float64
	Axes      [][]float64 // of length 1, each with its largest number positive
	Variances []float64   // along each axis, over rows − 1
	Shares    []float64   // of the variance in all directions
}

// Fit finds the first components of x, which it overwrites. Variances may overflow.
func Fit(ctx context.Context, x kernel.Matrix, o Options) (Components, error) {
	means, factor, total := center(x)
	axes, err := span(ctx, x, o)
	if err != nil {
		return Components{}, err
	}
	squares, err := turn(axes, x, o.MostTurned)
	if err != nil {
		return Components{}, err
	}
	c := Components{Means: means}
	for k, square := range squares[:o.Count] {
		axis := slices.Clone(axes.Row(k))
		if -floats.Min(axis) > floats.Max(axis) {
			floats.Scale(-1, axis)
		}
		c.Axes = append(c.Axes, axis)
		c.Variances = append(c.Variances, square/float64(x.Rows-1)/factor/factor)
		c.Shares = append(c.Shares, square/cmp.Or(total, 1))
	}
	return c, ctx.Err()
}

// center multiplies x by a factor that keeps its squares within range, and takes away
// its means. It returns those as they were, and the sum of the squares that are left.
func center(x kernel.Matrix) (means []float64, factor, squares float64) {
	largest := 0.0
	for i := range x.Rows {
		largest = max(largest, floats.Norm(x.Row(i), math.Inf(1)))
	}
	factor = stats.UnitFactor(largest)

	// Counting from the first row leaves a constant column at exactly 0.
	first, means := make([]float64, x.Cols), make([]float64, x.Cols)
	kernel.Scale(first, factor, x.Row(0))
	for i := range x.Rows {
		kernel.Combine(x.Row(i), factor, x.Row(i), -1, first)
	}
	kernel.ColumnSums(means, x)
	floats.Scale(1/float64(x.Rows), means)
	for i := range x.Rows {
		floats.Sub(x.Row(i), means)
		squares += kernel.Dot(x.Row(i), x.Row(i))
	}
	for j := range means {
		means[j] = (means[j] + first[j]) / factor
	}
	return means, factor, squares
}

// span returns orthonormal rows whose span holds the wanted axes.
func span(ctx context.Context, x kernel.Matrix, o Options) (kernel.Matrix, error) {
	switch {
	case min(x.Rows, x.Cols) > o.MostTurned:
		return iterate(ctx, x, min(o.Count+SpareAxes, x.Cols), o.Hurry)
	case x.Cols <= o.MostTurned:
		identity := newMatrix(x.Cols, x.Cols)
		for j := range x.Cols {
			identity.Row(j)[j] = 1
		}
		return identity, nil
	}
	rows := newMatrix(x.Rows, x.Cols)
	kernel.Copy(rows, x)
	// Rows that are nearly dependent are not orthogonal after one pass.
	return rows, cmp.Or(orthonormalize(ctx, rows), orthonormalize(ctx, rows))
}

func newMatrix(rows, cols int) kernel.Matrix { return kernel.Of(mat.NewDense(rows, cols, nil)) }

// iterate is subspace iteration (Halko et al., 2011), whose steps are short, so that it can stop when told.
func iterate(ctx context.Context, x kernel.Matrix, count int, hurry time.Time) (kernel.Matrix, error) {
	const mostSteps, tolerance = 40, 1e-6
	axes, scores := newMatrix(count, x.Cols), newMatrix(count, x.Rows)
	random := rand.New(rand.NewPCG(0, 0))
	for i := range scores.Data {
		scores.Data[i] = random.NormFloat64()
	}
	captured := 0.0
	for range mostSteps {
		(&kernel.Product{C: axes, A: scores, B: x}).Run()
		if err := orthonormalize(ctx, axes); err != nil {
			return axes, err
		}
		(&kernel.Product{C: scores, A: axes, B: x, TransB: true}).Run()
		before := captured
		captured = kernel.Dot(scores.Data, scores.Data)
		if captured-before <= tolerance*captured || !hurry.IsZero() && time.Now().After(hurry) {
			break
		}
	}
	return axes, nil
}

// orthonormalize is the Gram-Schmidt process on the rows of m. A row that adds nothing becomes 0.
func orthonormalize(ctx context.Context, m kernel.Matrix) error {
	for i := range m.Rows {
		if err := ctx.Err(); err != nil {
			return err
		}
		row := m.Row(i)
		before := math.Sqrt(kernel.Dot(row, row))
		for k := range i {
			kernel.Combine(row, 1, row, -kernel.Dot(row, m.Row(k)), m.Row(k))
		}
		if length := math.Sqrt(kernel.Dot(row, row)); length > 1e-12*before {
			floats.Scale(1/length, row)
		} else {
			clear(row)
		}
	}
	return nil
}

// turn rotates at most so many leading axes within their span, so that the positions of x's rows
// along them are uncorrelated. It returns the sum of their squared positions along each axis.
func turn(axes, x kernel.Matrix, most int) (squares []float64, err error) {
	const blockRows = 512
	n := min(axes.Rows, most)
	gram, block := newMatrix(n, n), newMatrix(min(blockRows, x.Rows), axes.Rows)
	squares = make([]float64, axes.Rows)
	for from := 0; from < x.Rows; from += blockRows {
		rows := min(blockRows, x.Rows-from)
		scores, leading := block.View(0, 0, rows, axes.Rows), block.View(0, 0, rows, n)
		(&kernel.Product{C: scores, A: x.View(from, 0, rows, x.Cols), B: axes, TransB: true}).Run()
		(&kernel.Product{C: gram, A: leading, TransA: true, B: leading, D: gram}).Run()
		total := kernel.Repeated(squares, rows)
		kernel.MultiplyAdd(total, scores, scores, total)
	}
	floats.Scale(-1, gram.Data) // so that the ascending eigenvalues put the widest first
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(n, gram.Data), true) {
		return nil, errors.New("backprop: the principal components did not converge; scale the columns")
	}
	for k, value := range eigen.Values(nil) {
		squares[k] = max(-value, 0)
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	leading, turned := axes.View(0, 0, n, axes.Cols), newMatrix(n, axes.Cols)
	(&kernel.Product{C: turned, A: kernel.Of(&vectors), TransA: true, B: leading}).Run()
	kernel.Copy(leading, turned)
	return squares, nil
}
