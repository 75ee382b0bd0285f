package chart

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot/vg"

	"github.com/backprop/backprop/internal/rowset"
)

// AddBand shades what lies between lo and hi at each x, such as an interval
// around a line. It takes the colour of the line or points added last, and bands
// show through each other. A band without a name stays out of the legend.
func (c *Chart) AddBand(name string, x, lo, hi []float64) *Chart {
	if c == nil {
		return nil
	}
	err := cmp.Or(checkPairs("the band's x", "its lo", x, lo), checkPairs("the band's x", "its hi", x, hi))
	if err != nil {
		return c.fail(err)
	}
	for i := range x {
		if lo[i] > hi[i] {
			return c.fail(fmt.Errorf("backprop: the band's lo is %v at index %d, above its hi of %v", lo[i], i, hi[i]))
		}
	}
	order := ascending(x)
	shade := colors[max(c.styles-1, 0)%len(colors)]
	c.series = append(c.series, series{
		name: name, x: rowset.Pick(x, order), y: rowset.Pick(lo, order), top: rowset.Pick(hi, order),
		style: style{color: color.NRGBA{R: shade.R, G: shade.G, B: shade.B, A: 50}},
	})
	return c
}

// ascending returns the indices of values from the least to the greatest, with ties in their order.
func ascending(values []float64) []int {
	order := rowset.All(len(values))
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(values[a], values[b]), a-b) })
	return order
}

// band shades a band. Points within a tiny step of x are drawn as one that holds them all.
func (p *painter) band(s series) {
	var lower, upper []vg.Point
	for i := range s.x {
		lo, hi := p.at(s.x[i], s.y[i]), p.at(s.x[i], s.top[i])
		if last := len(lower) - 1; last >= 0 && lo.X-lower[last].X < tinyStep {
			lower[last].Y = min(lower[last].Y, lo.Y)
			upper[last].Y = max(upper[last].Y, hi.Y)
		} else {
			lower, upper = append(lower, lo), append(upper, hi)
		}
	}
	if len(lower) == 1 { // without a width it would not show
		half := vg.Point{X: 3}
		lower = []vg.Point{lower[0].Sub(half), lower[0].Add(half)}
		upper = []vg.Point{upper[0].Sub(half), upper[0].Add(half)}
	}
	slices.Reverse(upper)
	p.FillPolygon(s.color, p.ClipPolygonXY(append(lower, upper...)))
}

// swatch shows a band in the legend, as dark as it looks on the wider bands of its colour.
func (p *painter) swatch(s series, all []series, box vg.Rectangle) {
	for _, other := range all {
		if other.color == s.color && slices.Equal(other.x, s.x) && other.breadth() >= s.breadth() {
			p.fill(s.color, box.Path())
		}
	}
}

func (s series) breadth() float64 { return floats.Distance(s.top, s.y, 1) }
