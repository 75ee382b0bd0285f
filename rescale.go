package backprop

import (
	"fmt"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
)

// Rescale is a [Scaling] as a layer that training leaves alone: input j becomes
// (x − Center[j]) / Scale[j]. A network that starts with Rescale(scaling) takes
// raw inputs, and so do its saved and exported forms. The network keeps a copy of it.
type Rescale Scaling

// Shape implements [Layer].
func (r Rescale) Shape(inputs int) (Shape, error) {
	if len(r.Center) != inputs {
		return Shape{}, fmt.Errorf("it has %d centers for %d inputs; it needs one for each", len(r.Center), inputs)
	}
	return Shape{Outputs: inputs}, Scaling(r).check()
}

// Init implements [Layer].
func (Rescale) Init(*Pass) {}

// Forward implements [Layer].
func (r Rescale) Forward(p *Pass) {
	mustMatch(p.Y, p.X)
	x, y := kernel.Of(p.X), kernel.Of(p.Y)
	for i := range x.Rows {
		scaled := y.Row(i)
		for j, v := range x.Row(i) {
			scaled[j] = (v - r.Center[j]) / r.Scale[j]
		}
	}
}

// Backward implements [Layer].
func (r Rescale) Backward(dx *mat.Dense, _ []float64, dy *mat.Dense, _ *Pass) {
	mustMatch(dx, dy)
	for i := range kernel.Of(dy).Rows {
		floats.DivTo(dx.RawRowView(i), dy.RawRowView(i), r.Scale)
	}
}
