package chart

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
)

const (
	maxUnits   = 16 // shown of a layer
	maxColumns = 16

	unitRadius vg.Length = 6
	unitPitch  vg.Length = 22
	widestLink vg.Length = 3.5
)

// Network draws a network from left to right, with a circle for each unit and a
// line for each weight, as wide as the weight is large. Negative weights are red
// and dashed. Biases come from a square marked 1. The names of the inputs and of
// the outputs may be nil.
//
// Of a layer with more than 16 units it shows the first 14 and the last. Layers
// other than Dense are a grey box with their names. It takes up to 15 Dense layers and boxes.
func Network(net *backprop.Network, inputs, outputs []string) *Chart {
	d, err := newDiagram(net)
	if err != nil {
		return &Chart{err: err}
	}
	if inputs != nil && len(inputs) != net.Inputs() || outputs != nil && len(outputs) != net.Outputs() {
		return failed("the network has %d inputs and %d outputs, but %d and %d names; give one for each, or nil",
			net.Inputs(), net.Outputs(), len(inputs), len(outputs))
	}
	d.inputs = rowset.Pick(inputs, d.columns[0].shown)
	d.outputs = rowset.Pick(outputs, d.columns[len(d.columns)-1].shown)

	c := &Chart{diagram: d.draw, x: spanning(0, 1, 0), y: spanning(0, 1, 0), size: vg.Point{
		X: vg.Length(len(d.columns)-1) * max(1.1*vg.Inch, 0.35*unitPitch*vg.Length(d.places)),
		Y: max(unitPitch*vg.Length(d.places+1), 1.8*vg.Inch)}}
	if d.largest > 0 {
		sample := roundStep(d.largest / 2)
		for _, weight := range []float64{sample, sample / 5, -sample / 5, -sample} {
			c.series = append(c.series, series{name: "weight " + number(weight), style: d.pen(weight)})
		}
	}
	return c
}

// A diagram is what is shown of a network.
type diagram struct {
	columns         []column
	places          int     // in the longest column
	largest         float64 // size of a weight
	inputs, outputs []string
}

// A column is the inputs or a layer's units, with what leads to them from the column before.
type column struct {
	units      int
	shown      []int
	activation string
	links      []link   // of a Dense layer
	box        []string // or the names of other layers
}

// A link is a weight between two of the units that are shown, or a bias.
type link struct {
	from, to int
	weight   float64
}

const fromBias = -1

func newColumn(units int) column {
	if units > maxUnits {
		return column{units: units, shown: append(rowset.All(maxUnits-2), units-1)}
	}
	return column{units: units, shown: rowset.All(units)}
}

func newDiagram(net *backprop.Network) (*diagram, error) {
	if _, _, err := net.Weights(0); err != nil {
		return nil, err
	}
	d := &diagram{columns: []column{newColumn(net.Inputs())}}
	for i := range net.Layers() {
		if err := d.addLayer(net, i); err != nil {
			return nil, err
		}
		if len(d.columns) > maxColumns {
			return nil, fmt.Errorf("backprop: the network has %d layers, and a chart can show %d",
				len(net.Layers()), maxColumns-1)
		}
	}
	for _, c := range d.columns {
		d.places = max(d.places, min(c.units, maxUnits))
		for _, l := range c.links {
			d.largest = max(d.largest, math.Abs(l.weight))
		}
	}
	if d.largest < minMagnitude {
		d.largest = 0
	}
	return d, checkValues("the largest weight", []float64{d.largest})
}

func (d *diagram) addLayer(net *backprop.Network, i int) error {
	layer, before := net.Layers()[i], &d.columns[len(d.columns)-1]
	shape, err := layer.Shape(before.units)
	if err != nil {
		return err
	}
	c := newColumn(shape.Outputs)
	dense, ok := layer.(backprop.Dense)
	if !ok {
		c.box = append(before.box, typeName(layer))
		if before.box != nil { // neighbours share a box
			*before = c
		} else {
			d.columns = append(d.columns, c)
		}
		return nil
	}
	weights, biases, err := net.Weights(i)
	if err != nil {
		return err
	}
	c.activation = "linear"
	if dense.Activation != nil {
		c.activation = typeName(dense.Activation)
	}
	for to, unit := range c.shown {
		for from, input := range before.shown {
			c.links = append(c.links, link{from: from, to: to, weight: weights.At(input, unit)})
		}
		if biases != nil {
			c.links = append(c.links, link{from: fromBias, to: to, weight: biases[unit]})
		}
	}
	// The strong ones are drawn last, on top.
	slices.SortStableFunc(c.links, func(a, b link) int { return cmp.Compare(math.Abs(a.weight), math.Abs(b.weight)) })
	d.columns = append(d.columns, c)
	return nil
}

func typeName(v any) string {
	t := reflect.TypeOf(v)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Name()
}

// pen returns the style of a weight. One too thin to print is drawn wider but paler.
func (d *diagram) pen(weight float64) style {
	const thinnest = 0.3
	crowding := max(vg.Length(d.places)/8, 1)
	width := widestLink / crowding * vg.Length(math.Abs(weight)/cmp.Or(d.largest, 1))
	pen, ink := style{width: max(width, thinnest)}, colors[0]
	if weight < 0 {
		pen.dashes, ink = []vg.Length{3 + width, 1.5}, colors[1]
	}
	pen.color = ramp{white, ink}.at(0.25 + 0.75*float64(width/thinnest))
	return pen
}

// center returns where the unit lies that is shown in place i of column k, or that column's bias.
func (d *diagram) center(p *painter, k, i int) vg.Point {
	c := d.columns[k]
	gap := (p.Max.X - 2*unitRadius) / vg.Length(len(d.columns)-1)
	x := unitRadius + gap*vg.Length(k)
	if i == fromBias {
		return vg.Point{X: x + gap/4, Y: p.Max.Y - unitRadius}
	}
	if c.units > maxUnits && i == len(c.shown)-1 {
		i++ // past the dots
	}
	places, height := vg.Length(min(c.units, maxUnits)), p.Max.Y-unitPitch
	pitch := min(height/places, 2*height/vg.Length(d.places))
	return vg.Point{X: x, Y: height/2 + pitch*((places-1)/2-vg.Length(i))}
}

func (d *diagram) draw(p *painter) {
	for k := 1; k < len(d.columns); k++ {
		if d.columns[k].box != nil {
			d.drawBox(p, k)
		} else {
			d.drawLinks(p, k)
		}
	}
	for k := range d.columns {
		d.drawUnits(p, k)
	}
	beside := vg.Point{X: unitRadius + space}
	for i, name := range d.inputs {
		p.tickLabel(tick{label: name}, d.center(p, 0, i).Sub(beside), 1)
	}
	for i, name := range d.outputs {
		p.tickLabel(tick{label: name}, d.center(p, len(d.columns)-1, i).Add(beside), 0)
	}
}

func (d *diagram) drawLinks(p *painter, k int) {
	links := d.columns[k].links
	for _, l := range links {
		if l.weight != 0 {
			p.stroke(d.pen(l.weight), []vg.Point{d.center(p, k-1, l.from), d.center(p, k, l.to)})
		}
	}
	if slices.ContainsFunc(links, func(l link) bool { return l.from == fromBias }) {
		at := d.center(p, k-1, fromBias)
		p.node(shapes[2].around(at, unitRadius))
		p.write(label{text: "1", size: smallText, align: 0.5}, at)
	}
}

// drawBox joins every unit on both sides of a box to it.
func (d *diagram) drawBox(p *painter, k int) {
	const halfWidth = 9
	x := (d.center(p, k-1, 0).X + d.center(p, k, 0).X) / 2

	name := p.shorten(strings.Join(d.columns[k].box, ", "), smallText, p.Max.Y-unitPitch-space)
	middle, reach := (p.Max.Y-unitPitch)/2, p.width(name, smallText)/2
	for side := k - 1; side <= k; side++ {
		for i := range d.columns[side].shown {
			at := d.center(p, side, i)
			p.segment(faintStyle, at.X, at.Y, x, at.Y)
			reach = max(reach, at.Y-middle)
		}
	}
	center, half := vg.Point{X: x, Y: middle}, vg.Point{X: halfWidth, Y: reach + space}
	p.fill(gridStyle.color, vg.Rectangle{Min: center.Sub(half), Max: center.Add(half)}.Path())
	p.write(label{text: name, size: smallText, align: 0.5, upright: true}, center)
}

func (d *diagram) drawUnits(p *painter, k int) {
	c := d.columns[k]
	radius := min(unitRadius, 0.45*(p.Max.Y-unitPitch)/vg.Length(d.places))
	for i := range c.shown {
		p.node(shapes[0].around(d.center(p, k, i), radius))
	}
	if last := len(c.shown) - 1; c.units > maxUnits {
		between := d.center(p, k, last).Add(d.center(p, k, last-1)).Scale(0.5)
		for _, y := range []vg.Length{-0.7, 0, 0.7} {
			p.fill(black, shapes[0].around(between.Add(vg.Point{Y: y * radius}), radius/6))
		}
	}
	thing := "unit"
	if k == 0 {
		thing = "input"
	} else if c.box != nil {
		thing = "value"
	}
	for i, text := range []string{report.Count(c.units, thing), c.activation} {
		p.tickLabel(tick{label: text}, vg.Point{X: d.center(p, k, 0).X, Y: -space - offset(i, smallText)}, 0.5)
	}
}

func (p *painter) node(outline vg.Path) {
	p.fill(white, outline)
	p.outline(style{color: black, width: 0.8}, outline)
}
