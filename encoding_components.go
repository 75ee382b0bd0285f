package backprop

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/rowset"
)

// A projection takes numbers to their principal components: numbers·Matrix + Offset.
type projection struct {
	Matrix []float64 // numbers × components, row by row
	Offset []float64 // one for each component
}

// project sets x to slots with the Projection, which must exist, applied.
func (e *inputEncoding) project(x, slots kernel.Matrix) {
	p, components := e.Projection, e.numericWidth()
	product := kernel.Product{
		C: x.View(0, 0, x.Rows, components), A: slots.View(0, 0, x.Rows, e.Numbers),
		B: kernel.Shaped(p.Matrix, e.Numbers, components), D: kernel.Repeated(p.Offset, x.Rows),
	}
	product.Run()
	for i := range x.Rows {
		copy(x.Row(i)[components:], slots.Row(i)[e.Numbers:])
	}
}

// fitProjection finds the first principal components of the numeric slots of x.
// They are scaled together, so that their mean variance is 1.
func fitProjection(x *mat.Dense, numbers, components int, seed uint64) (*projection, error) {
	const enoughRows = 20_000 // more would hardly turn the axes
	rows, _ := x.Dims()
	if components > min(numbers, rows-1, enoughRows-1) {
		return nil, fmt.Errorf("backprop: Components is %d, but %d rows of %d numeric inputs that vary have at most %d; ask for fewer",
			components, rows, numbers, min(numbers, rows-1, enoughRows-1))
	}
	picked := rowset.All(rows)
	if rows > enoughRows {
		rowset.Shuffle(Splitter{Seed: seed}.rand(), picked)
		picked = picked[:enoughRows]
	}
	sample, err := TakeRows(x.Slice(0, rows, 0, numbers), picked)
	if err != nil {
		return nil, err
	}
	var pc stat.PC
	if !pc.PrincipalComponents(sample, nil) {
		return nil, errors.New("backprop: the principal components did not converge; leave Components at 0")
	}
	var vectors, axes mat.Dense
	pc.VectorsTo(&vectors)
	axes.Scale(1/math.Sqrt(cmp.Or(stat.Mean(pc.VarsTo(nil)[:components], nil), 1)), vectors.Slice(0, numbers, 0, components))
	means := mat.NewVecDense(numbers, nil)
	for j := range numbers {
		means.SetVec(j, -stat.Mean(mat.Col(nil, j, sample), nil))
	}
	var offset mat.VecDense
	offset.MulVec(axes.T(), means)
	return &projection{axes.RawMatrix().Data, offset.RawVector().Data}, nil
}
