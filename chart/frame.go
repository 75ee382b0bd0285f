package chart

import (
	"cmp"
	"image"

	"gonum.org/v1/plot/vg"
)

const (
	tickLength vg.Length = 3
	tickGap    vg.Length = 32 // between the labels of an upright axis
	space      vg.Length = 4
)

// frame draws what lies around the data, each part beyond those before it, so
// that nothing overlaps. Afterwards p.bounds is the whole picture.
func (p *painter) frame(c *Chart) {
	p.bounds = p.Rectangle
	if c.diagram != nil {
		c.diagram(p)
	} else {
		p.outline(axisStyle, p.Path())
		p.bottomTicks()
		p.sideTicks(p.y, 0, -1)
	}
	x, y := p.bounds.Min.X-space, p.bounds.Min.Y-space

	below := label{text: c.XLabel, size: labelText}
	p.paragraph(below, max(p.Max.X, nameWidth), vg.Point{X: p.Center().X, Y: y}, vg.Point{Y: -1})
	foot := vg.Point{X: p.Center().X, Y: p.bounds.Min.Y - space}
	p.paragraph(label{text: c.note, size: smallText}, max(p.Max.X, nameWidth), foot, vg.Point{Y: -1})
	left := label{text: c.YLabel, size: labelText, upright: true}
	p.paragraph(left, max(p.Max.Y, nameWidth), vg.Point{X: x, Y: p.Center().Y}, vg.Point{X: -1})
	if c.key != nil {
		p.colorKey(c.key, c.KeyLabel, p.Max.X+2*space)
	}
	p.legend(c.series, p.bounds.Max.X+2*space)

	top := vg.Point{X: p.Center().X, Y: p.bounds.Max.Y + space}
	p.paragraph(label{text: c.Title, size: titleText}, max(p.Max.X, 1.7*nameWidth), top, vg.Point{Y: 1})
}

// offset returns how far the middle of line i lies from the edge of its text.
func offset(i int, size vg.Length) vg.Length { return (vg.Length(i) + 0.5) * 1.2 * size }

// paragraph wraps a label to a width, and centres its lines from an edge outwards.
func (p *painter) paragraph(l label, width vg.Length, edge, outwards vg.Point) {
	lines := p.wrapEvenly(l.text, l.size, width)
	for i, line := range lines {
		if outwards.X < 0 || outwards.Y > 0 { // the last line lies nearest the edge
			i = len(lines) - 1 - i
		}
		l.text, l.align = line, 0.5
		p.write(l, edge.Add(outwards.Scale(offset(i, l.size))))
	}
}

// xTicks returns as many ticks as leave room between their labels.
func (p *painter) xTicks() []tick {
	gap := 1.25 * tickGap
	if p.Max.X == p.Max.Y { // equal axes look wrong with unlike ticks
		gap = tickGap
	}
	ticks := p.x.ticks(p.Max.X, gap)
	return p.x.ticks(p.Max.X, max(gap, 1.3*(p.widest(ticks)+2*space)))
}

func (p *painter) widest(ticks []tick) (width vg.Length) {
	for _, t := range ticks {
		width = max(width, p.tickWidth(t), 0.7*p.width(t.below, smallText))
	}
	return width
}

func (p *painter) tickWidth(t tick) vg.Length {
	return p.width(p.shorten(t.label, smallText, nameWidth), smallText) + p.width(t.exponent, 0.75*smallText)
}

func (p *painter) tickLabel(t tick, at vg.Point, align vg.Length) {
	text := p.shorten(t.label, smallText, nameWidth)
	if text == "" {
		return
	}
	at.X -= align * p.tickWidth(t)
	p.write(label{text: text, size: smallText}, at)
	if t.exponent != "" {
		above := vg.Point{X: p.width(text, smallText), Y: 0.35 * smallText}
		p.write(label{text: t.exponent, size: 0.75 * smallText}, at.Add(above))
	}
}

// markLength is shorter for a tick without a label.
func (t tick) markLength() vg.Length {
	if t.label == "" {
		return tickLength / 2
	}
	return tickLength
}

// bottomTicks stands names upright if they would touch.
func (p *painter) bottomTicks() {
	ticks := p.xTicks()
	upright := p.x.names != nil && (p.widest(ticks)+space)*vg.Length(len(ticks)) > p.Max.X
	for _, t := range ticks {
		at := vg.Point{X: p.X(p.x.share(t.value)), Y: -tickLength - space/2}
		p.segment(axisStyle, at.X, 0, at.X, -t.markLength())
		if upright {
			p.write(label{text: p.shorten(t.label, smallText, nameWidth), size: smallText, align: 1, upright: true}, at)
		} else {
			p.tickLabel(t, at.Sub(vg.Point{Y: offset(0, smallText)}), 0.5)
			p.tickLabel(tick{label: t.below}, at.Sub(vg.Point{Y: offset(1, smallText)}), 0.5)
		}
	}
}

// sideTicks draws an upright axis at x, with labels on the left (−1) or right (1).
func (p *painter) sideTicks(a axis, x, side vg.Length) {
	for _, t := range a.ticks(p.Max.Y, tickGap) {
		y := p.Y(a.share(t.value))
		p.segment(axisStyle, x, y, x+side*t.markLength(), y)
		p.tickLabel(t, vg.Point{X: x + side*(tickLength+space/2), Y: y}, (1-side)/2)
	}
}

func (p *painter) colorKey(key *colorKey, name string, x vg.Length) {
	bar := vg.Rectangle{Min: vg.Point{X: x}, Max: vg.Point{X: x + 9, Y: p.Max.Y}}
	const across, steps = 16, 256
	shades := image.NewRGBA(image.Rect(0, 0, across, steps))
	for i := range across * steps {
		shades.SetRGBA(i%across, i/across, key.ramp.at(1-float64(i/across)/(steps-1)))
	}
	p.DrawImage(bar, shades)
	p.outline(axisStyle, bar.Path())
	p.sideTicks(key.axis, bar.Max.X, 1)
	edge := vg.Point{X: p.bounds.Max.X + space, Y: p.Center().Y}
	p.paragraph(label{text: name, size: labelText, upright: true}, max(p.Max.Y, nameWidth), edge, vg.Point{X: 1})
}

// legend lists the named series beside the data, where it hides nothing.
func (p *painter) legend(all []series, x vg.Length) {
	const sample = 20
	y := p.Max.Y - lineHeight/2
	for _, s := range all {
		if s.name == "" {
			continue
		}
		if s.filled {
			p.swatch(s, all, vg.Rectangle{Min: vg.Point{X: x, Y: y - 4}, Max: vg.Point{X: x + sample, Y: y + 4}})
		}
		if s.width > 0 {
			p.segment(s.style, x, y, x+sample, y)
		}
		if s.shape != nil {
			p.marker(s, vg.Point{X: x + sample/2, Y: y}, cmp.Or(s.radius, 3))
		}
		for _, line := range p.wrap(s.name, smallText, nameWidth) {
			p.write(label{text: line, size: smallText}, vg.Point{X: x + sample + space, Y: y})
			y -= lineHeight
		}
		y -= space / 2
	}
}
