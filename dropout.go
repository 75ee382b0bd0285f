package backprop

import (
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
)

// Dropout zeroes each input with probability Rate during training, and scales
// the others by 1/(1 − Rate). Predictions pass through it unchanged
// (Srivastava et al., 2014).
type Dropout struct {
	Rate float64
}

// Shape implements [Layer].
func (d Dropout) Shape(inputs int) (Shape, error) {
	return Shape{Outputs: inputs, Cache: inputs, Random: d.Rate > 0}, checkFraction("Rate", d.Rate)
}

// Init implements [Layer].
func (Dropout) Init(*Pass) {}

// Forward implements [Layer].
func (d Dropout) Forward(p *Pass) {
	if p.Training && d.Rate > 0 {
		kernel.RandomMask(kernel.Of(p.Cache).Data, p.Rand.Uint64(), d.Rate)
	}
	d.mask(p.Y, p.X, p)
}

// Backward implements [Layer]. It skips dx if that is nil.
func (d Dropout) Backward(dx *mat.Dense, _ []float64, dy *mat.Dense, p *Pass) {
	if dx != nil {
		d.mask(dx, dy, p)
	}
}

func (d Dropout) mask(dst, src *mat.Dense, p *Pass) {
	mustMatch(dst, src)
	if p.Training && d.Rate > 0 {
		kernel.Multiply(kernel.Of(dst), kernel.Of(src), kernel.Of(p.Cache))
	} else {
		copyRows(kernel.Of(dst), kernel.Of(src))
	}
}
