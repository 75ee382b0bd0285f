package backprop

import (
	"errors"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/rowset"
)

// expand is a first layer that turns a table's encoded row into plain inputs: the
// numbers, softly limited or not, and a 0 or 1 for each level of each category.
// Its name and those of its fields are in users' files.
type expand rowset.Layout

// withExpansion returns a network that predicts for encoded rows what n does for expanded ones.
func withExpansion(layout rowset.Layout, n *Network) (*Network, error) {
	if len(layout.Levels) == 0 && !slices.Contains(layout.Soft, true) {
		return n, nil
	}
	whole, err := New(layout.Width(), append([]Layer{expand(layout)}, n.Layers()...)...)
	if err != nil {
		return nil, err
	}
	copy(whole.state, n.state)
	return whole, whole.SetParams(n.params)
}

// Shape implements [Layer].
func (e expand) Shape(inputs int) (Shape, error) {
	layout := rowset.Layout(e)
	impossible := func(levels int) bool { return levels < 0 || levels > maxWidth }
	if inputs != layout.Width() || slices.ContainsFunc(e.Levels, impossible) || layout.ExpandedWidth() > maxWidth {
		return Shape{}, errors.New("its numbers and levels do not match its inputs")
	}
	return Shape{Outputs: layout.ExpandedWidth()}, nil
}

// Init implements [Layer].
func (expand) Init(*Pass) {}

// Forward implements [Layer].
func (e expand) Forward(p *Pass) {
	rows, _ := p.X.Dims()
	for i := range rows {
		rowset.Layout(e).Expand(p.Y.RawRowView(i), p.X.RawRowView(i))
	}
}

// Backward implements [Layer]. A code has no slope.
func (e expand) Backward(dx *mat.Dense, _ []float64, dy *mat.Dense, p *Pass) {
	dx.Zero()
	rows, _ := dx.Dims()
	for i := range rows {
		for j, soft := range e.Soft {
			slope := 1.0
			if soft {
				slope = rowset.SoftLimitSlope(p.X.At(i, j))
			}
			dx.Set(i, j, slope*dy.At(i, j))
		}
	}
}

func (e expand) formula(x *formula.Value) *formula.Value {
	if len(e.Levels) == 0 {
		return features.SoftFormula(x, e.Soft)
	}
	numbers := features.SoftFormula(x.Slice(0, len(e.Soft)), e.Soft)
	return formula.NewJoin(numbers, x.Slice(len(e.Soft), x.Width).OneHot(e.Levels))
}
