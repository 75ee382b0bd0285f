package chart

import (
	"cmp"
	"image/color"
	"math"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// tinyStep is a distance that the eye cannot tell.
const tinyStep = 0.25

// A painter draws one chart on one canvas, whose origin is where the axes meet.
type painter struct {
	draw.Canvas // its rectangle is the area within the axes
	x, y        axis
	face        *typeface
	bounds      vg.Rectangle // of all that has been drawn
	missing     rune         // a letter that the font lacks, or 0
}

// at returns where a pair of values lies.
func (p *painter) at(x, y float64) vg.Point {
	return vg.Point{X: p.X(p.x.share(x)), Y: p.Y(p.y.share(y))}
}

func (p *painter) include(point vg.Point) {
	b := &p.bounds
	b.Min = vg.Point{X: min(b.Min.X, point.X), Y: min(b.Min.Y, point.Y)}
	b.Max = vg.Point{X: max(b.Max.X, point.X), Y: max(b.Max.Y, point.Y)}
}

func (p *painter) stroke(s style, lines ...[]vg.Point) {
	p.StrokeLines(draw.LineStyle{Color: s.color, Width: s.width, Dashes: s.dashes}, lines...)
}

func (p *painter) segment(s style, x0, y0, x1, y1 vg.Length) {
	p.stroke(s, []vg.Point{{X: x0, Y: y0}, {X: x1, Y: y1}})
}

func (p *painter) outline(s style, path vg.Path) {
	p.SetLineStyle(draw.LineStyle{Color: s.color, Width: s.width})
	p.Stroke(path)
}

func (p *painter) fill(c color.Color, path vg.Path) {
	p.SetColor(c)
	p.Fill(path)
}

// box returns what is seen of the rectangle between two pairs of values.
func (p *painter) box(x0, y0, x1, y1 float64) vg.Rectangle {
	return vg.Rectangle{Min: p.clamp(p.at(x0, y0)), Max: p.clamp(p.at(x1, y1))}
}

// clamp returns the nearest point within the axes.
func (p *painter) clamp(at vg.Point) vg.Point {
	return vg.Point{X: min(max(at.X, 0), p.Max.X), Y: min(max(at.Y, 0), p.Max.Y)}
}

func (p *painter) grid() {
	for _, t := range p.xTicks() {
		if x := p.X(p.x.share(t.value)); t.label != "" && p.x.names == nil {
			p.segment(gridStyle, x, 0, x, p.Max.Y)
		}
	}
	for _, t := range p.y.ticks(p.Max.Y, tickGap) {
		if y := p.Y(p.y.share(t.value)); t.label != "" && p.y.names == nil {
			p.segment(gridStyle, 0, y, p.Max.X, y)
		}
	}
}

// data draws what lies within the axes, with points above lines, and guides above both.
func (p *painter) data(c *Chart) {
	if c.diagram == nil {
		p.grid()
	}
	if c.background != nil {
		c.background(p)
	}
	for _, s := range c.series {
		if s.top != nil {
			p.band(s)
		}
	}
	for _, s := range c.series {
		if s.width > 0 && !s.guide {
			p.line(s)
		}
		for i, spread := range s.xSpread {
			p.errorBar(s.color, p.at(s.x[i]+spread, s.y[i]), p.at(s.x[i]-spread, s.y[i]))
		}
		for i, spread := range s.ySpread {
			p.errorBar(s.color, p.at(s.x[i], s.y[i]+spread), p.at(s.x[i], s.y[i]-spread))
		}
	}
	for _, s := range c.series {
		if s.shape != nil {
			p.points(s)
		}
	}
	for _, s := range c.series {
		if s.width > 0 && s.guide {
			p.line(s)
		}
	}
}

// line draws a series' line. Of points that follow each other within a tiny
// step of x it keeps the ends and the extremes, so that long lines stay cheap.
func (p *painter) line(s series) {
	var kept []vg.Point
	for i := 0; i < len(s.x); {
		first := p.at(s.x[i], s.y[i])
		low, high, last := first, first, first
		for i++; i < len(s.x); i++ {
			next := p.at(s.x[i], s.y[i])
			if !(math.Abs(float64(next.X-first.X)) < tinyStep) {
				break
			}
			last = next
			if next.Y < low.Y {
				low = next
			} else if next.Y > high.Y {
				high = next
			}
		}
		if low.X > high.X {
			low, high = high, low
		}
		for _, point := range [...]vg.Point{first, low, high, last} {
			if len(kept) == 0 || point != kept[len(kept)-1] {
				kept = append(kept, point)
			}
		}
	}
	if len(kept) == 1 && s.shape == nil && p.Contains(kept[0]) {
		p.fill(s.color, shapes[0].around(kept[0], 1.5*s.width)) // a line of one point would not show
	}
	for _, line := range p.ClipLinesXY(kept) {
		p.strokeLong(s.style, line)
	}
}

// strokeLong strokes a line in pieces, since the time to rasterise a path grows
// with the square of how often it crosses a row of pixels.
func (p *painter) strokeLong(s style, line []vg.Point) {
	start, length := 0, 0.0
	for i := 1; i < len(line); i++ {
		step := line[i].Sub(line[i-1])
		length += math.Sqrt(float64(step.Dot(step)))
		if length < 1000 && i < len(line)-1 {
			continue
		}
		p.stroke(s, line[start:i+1])
		start, length = i, 0
	}
}

// points marks a series' points, smaller if they are many, and leaves out those
// that another would hide.
func (p *painter) points(s series) {
	radius := cmp.Or(s.radius, vg.Length(min(max(12/math.Pow(float64(len(s.x)), 0.3), 1), 3)))
	taken := map[[2]int]bool{}
	for i := range s.x {
		point := p.at(s.x[i], s.y[i])
		spot := [2]int{int(point.X * 1.2 / radius), int(point.Y * 1.2 / radius)}
		if !p.Contains(point) || taken[spot] && len(s.x) > 1000 {
			continue
		}
		taken[spot] = true
		if s.fills != nil {
			s.color = s.fills[i]
		}
		p.marker(s, point, radius)
	}
}

func (p *painter) marker(s series, at vg.Point, radius vg.Length) {
	if s.fills != nil { // two rims, to show on any colour
		p.fill(black, s.shape.around(at, 1.35*radius))
		p.fill(white, s.shape.around(at, 1.2*radius))
	} else if radius > 1.5 {
		p.fill(white, s.shape.around(at, radius+0.4))
	}
	p.fill(s.color, s.shape.around(at, radius))
}

// errorBar joins two points that lie level or one above the other.
func (p *painter) errorBar(c color.Color, a, b vg.Point) {
	end := vg.Point{X: 2}
	if a.X != b.X {
		end = vg.Point{Y: 2}
	}
	pen := style{color: c, width: 0.7}
	lines := [][]vg.Point{{a, b}, {a.Sub(end), a.Add(end)}, {b.Sub(end), b.Add(end)}}
	p.stroke(pen, p.ClipLinesXY(lines...)...)
}
