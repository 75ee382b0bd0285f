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
	if err := checkBand("the band's x", x, lo, hi); err != nil {
		return c.fail(err)
	}
	order := ascending(x)
	shade := colors[max(c.styles-1, 0)%len(colors)]
	c.series = append(c.series, series{
		name: name, x: rowset.Pick(x, order), y: rowset.Pick(lo, order), top: rowset.Pick(hi, order),
		style: style{color: color.NRGBA{R: shade.R, G: shade.G, B: shade.B, A: 50}, filled: true},
	})
	return c
}

// Intervals draws the rows in the order of their predictions, with a band from lo
// to hi and the actual values. Of many rows it draws a sample of 300. The legend
// tells what share of all the rows the band holds.
func Intervals(actual, predicted, lo, hi []float64) *Chart {
	c := &Chart{XLabel: "Rows, in order of prediction", YLabel: "Value", x: axis{whole: true}}
	err := cmp.Or(checkPairs("actual", "predicted", actual, predicted), checkBand("actual", actual, lo, hi))
	if err != nil {
		return c.fail(err)
	}
	holds := func(row int) bool { return lo[row] <= actual[row] && actual[row] <= hi[row] }
	held := 0
	for row := range actual {
		if holds(row) {
			held++
		}
	}
	percent := 100 * float64(held) / float64(len(actual))
	inside := series{name: fmt.Sprintf("actual, %.1f%% inside", percent), style: pointStyle(0)}
	outside := series{name: fmt.Sprintf("actual, %.1f%% outside", 100-percent), style: pointStyle(1)}

	rows := rowset.Sample(len(actual), 300)
	rows = rowset.Pick(rows, ascending(rowset.Pick(predicted, rows)))
	var ranks []float64
	for i, row := range rows {
		rank := float64(i + 1)
		ranks = append(ranks, rank)
		s := &outside
		if holds(row) {
			s = &inside
		}
		s.x, s.y = append(s.x, rank), append(s.y, actual[row])
	}
	if len(rows) < len(actual) {
		c.note = fmt.Sprintf("A sample of %d of the %d rows", len(rows), len(actual))
	}
	if len(rows) > 40 { // they would hide the band
		inside.radius, outside.radius = 1.4, 1.8
	}
	c.add(series{name: "predicted", x: ranks, y: rowset.Pick(predicted, rows), style: style{color: black, width: 0.8}})
	c.AddBand("interval", ranks, rowset.Pick(lo, rows), rowset.Pick(hi, rows))
	c.series, c.styles = append(c.series, inside, outside), 2
	return c
}

// checkBand checks that lo and hi are the ends of an interval for each of the named values.
func checkBand(name string, values, lo, hi []float64) error {
	if err := cmp.Or(checkPairs(name, "lo", values, lo), checkPairs(name, "hi", values, hi)); err != nil {
		return err
	}
	for i := range lo {
		if lo[i] > hi[i] {
			return fmt.Errorf("backprop: lo is %v at index %d, above its hi of %v", lo[i], i, hi[i])
		}
	}
	return nil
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

// swatch shows a band or bars in the legend, as dark as it looks on the wider bands of its colour.
func (p *painter) swatch(s series, all []series, box vg.Rectangle) {
	for _, other := range all {
		if other.filled && other.color == s.color && slices.Equal(other.x, s.x) && other.breadth() >= s.breadth() {
			p.fill(s.color, box.Path())
		}
	}
}

func (s series) breadth() float64 { return floats.Distance(s.top, s.y, 1) }
