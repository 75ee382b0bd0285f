package features

import (
	"cmp"
	"context"
	"math"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/pca"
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
	const mostTurned = 256 // more would delay cancelling, and only their span matters here
	found, err := pca.Fit(ctx, x, pca.Options{Count: components, MostTurned: mostTurned, Hurry: hurry})
	if err != nil {
		return nil, err
	}
	deviation := math.Sqrt(cmp.Or(kernel.Sum(found.Variances)/float64(components), 1))
	p := &Projection{Matrix: make([]float64, x.Cols*components), Offset: make([]float64, components)}
	for k, axis := range found.Axes {
		floats.Scale(1/deviation, axis)
		p.Offset[k] = -kernel.Dot(axis, found.Means)
		for j, v := range axis {
			p.Matrix[j*components+k] = v
		}
	}
	return p, nil
}
