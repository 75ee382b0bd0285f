package features

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/kernel"
)

// A Projection takes numbers to their principal components: numbers·Matrix + Offset.
// The names of its fields are in users' files.
type Projection struct {
	Matrix []float64 // numbers × components, row by row
	Offset []float64 // one for each component
}

// Size returns how many numbers p takes, and how many it gives.
func (p *Projection) Size() (numbers, components int) {
	return len(p.Matrix) / len(p.Offset), len(p.Offset)
}

// Apply sets dst to the rows of x with their numbers projected, and their codes as they are.
func (p *Projection) Apply(dst, x kernel.Matrix) {
	numbers, components := p.Size()
	product := kernel.Product{
		C: dst.View(0, 0, x.Rows, components),
		A: x.View(0, 0, x.Rows, numbers),
		B: kernel.Shaped(p.Matrix, numbers, components),
		D: kernel.Repeated(p.Offset, x.Rows),
	}
	product.Run()
	for i := range x.Rows {
		copy(dst.Row(i)[components:], x.Row(i)[numbers:])
	}
}

// slopes returns the derivatives by the numbers, given those by the components.
func (p *Projection) slopes(byComponents []float64) []float64 {
	numbers, components := p.Size()
	byNumbers := make([]float64, numbers)
	for j := range byNumbers {
		byNumbers[j] = kernel.Dot(p.Matrix[j*components:][:components], byComponents[:components])
	}
	return byNumbers
}

func (p *Projection) describe(numbers *formula.Value) *formula.Value {
	return numbers.Then(formula.Dense{Weights: p.Matrix, Biases: p.Offset})
}

func (p *Projection) fits(numbers int) bool {
	components := len(p.Offset)
	return components >= 1 && components <= numbers &&
		int64(len(p.Matrix)) == int64(numbers)*int64(components) &&
		kernel.Finite(p.Matrix) && kernel.Finite(p.Offset)
}

// fitProjection finds the first principal components of x, which it overwrites.
// They are scaled together, so that their mean variance is 1.
func fitProjection(ctx context.Context, x kernel.Matrix, components int, hurry time.Time) (*Projection, error) {
	means := make([]float64, x.Cols)
	kernel.ColumnSums(means, x)
	floats.Scale(1/float64(x.Rows), means)
	for i := range x.Rows {
		floats.Sub(x.Row(i), means)
	}
	axes, scores, err := principalAxes(ctx, x, components, hurry)
	if err != nil {
		return nil, err
	}
	squares := 0.0
	for k := range components {
		squares += kernel.Dot(scores.Row(k), scores.Row(k))
	}
	deviation := math.Sqrt(cmp.Or(squares/float64(components*(x.Rows-1)), 1))
	p := &Projection{Matrix: make([]float64, x.Cols*components), Offset: make([]float64, components)}
	for k := range components {
		floats.Scale(1/deviation, axes.Row(k))
		p.Offset[k] = -kernel.Dot(axes.Row(k), means)
		for j, v := range axes.Row(k) {
			p.Matrix[j*components+k] = v
		}
	}
	return p, nil
}

// principalAxes returns at least so many axes of the centred rows x, widest
// first, and the rows' positions along each. It works by subspace iteration
// (Halko et al., 2011), whose steps are short, so that it can stop when told.
// After the time to hurry, if there is one, it settles for what it has.
func principalAxes(
	ctx context.Context, x kernel.Matrix, count int, hurry time.Time,
) (axes, scores kernel.Matrix, err error) {
	const spareAxes, mostSteps, tolerance = 10, 40, 1e-6
	count = min(count+spareAxes, x.Cols)
	axes = kernel.Of(mat.NewDense(count, x.Cols, nil))
	scores = kernel.Of(mat.NewDense(count, x.Rows, nil))
	random := rand.New(rand.NewPCG(0, 0))
	for i := range scores.Data {
		scores.Data[i] = random.NormFloat64()
	}
	captured := 0.0
	for range mostSteps {
		(&kernel.Product{C: axes, A: scores, B: x}).Run()
		if err := orthonormalize(ctx, axes); err != nil {
			return axes, scores, err
		}
		(&kernel.Product{C: scores, A: axes, B: x, TransB: true}).Run()
		before := captured
		captured = kernel.Dot(scores.Data, scores.Data)
		if captured-before <= tolerance*captured || !hurry.IsZero() && time.Now().After(hurry) {
			break
		}
	}
	return rotate(axes, scores)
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

// rotate turns the leading axes within their span, so that the scores along them
// are uncorrelated. Turning more would take long, and change no span that is kept.
func rotate(axes, scores kernel.Matrix) (_, _ kernel.Matrix, err error) {
	const mostAxes = 256
	n := min(axes.Rows, mostAxes)
	gram := make([]float64, n*n)
	leading := scores.View(0, 0, n, scores.Cols)
	(&kernel.Product{C: kernel.Shaped(gram, n, n), A: leading, B: leading, TransB: true}).Run()
	floats.Scale(-1, gram) // so that the ascending eigenvalues put the widest first
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(n, gram), true) {
		return axes, scores, errors.New("backprop: the principal components did not converge; leave Components at 0")
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	for _, m := range []kernel.Matrix{axes, scores} {
		part := m.View(0, 0, n, m.Cols)
		turned := kernel.Of(mat.NewDense(n, m.Cols, nil))
		(&kernel.Product{C: turned, A: kernel.Of(&vectors), TransA: true, B: part}).Run()
		kernel.Copy(part, turned)
	}
	return axes, scores, nil
}
