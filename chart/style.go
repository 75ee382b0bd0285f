package chart

import (
	"image/color"
	"math"

	"gonum.org/v1/plot/vg"
)

// A style says how a series looks.
type style struct {
	color  color.Color
	width  vg.Length // of the line; 0: none
	dashes []vg.Length
	shape  *shape    // of the points; nil: none
	radius vg.Length // of the points; 0: to suit their number
	filled bool      // it is a band or bars
	guide  bool      // it lies above the data, and does not use up one of the styles
}

// A shape is a regular polygon or star, or without corners a circle. All have about the same area.
type shape struct {
	corners      int
	turn         float64 // of the first corner, in full turns
	outer, inner float64 // radii of the even and odd corners
}

var (
	// The palette of Okabe and Ito, without its faint yellow. The three lists have
	// lengths that keep the first maxNamed styles distinct.
	colors = []color.RGBA{rgb(0x0072b2), rgb(0xd55e00), rgb(0x009e73), rgb(0x000000),
		rgb(0xcc79a7), rgb(0xe69f00), rgb(0x56b4e9)}
	dashes = [][]vg.Length{nil, {5, 2}, {6, 2, 1.5, 2}, {1.5, 1.5}}
	shapes = []shape{
		{},
		{corners: 3, turn: 0.25, outer: 1.4, inner: 1.4},
		{corners: 4, turn: 0.125, outer: 1.25, inner: 1.25},
		{corners: 10, turn: 0.25, outer: 1.7, inner: 0.75},
		{corners: 4, outer: 1.25, inner: 1.25},
		{corners: 3, turn: 0.75, outer: 1.4, inner: 1.4},
	}

	// Even steps along the colour maps viridis (van der Walt and Smith) and Blues (Brewer).
	viridis = ramp{rgb(0x440154), rgb(0x3b528b), rgb(0x21918c), rgb(0x5ec962), rgb(0xfde725)}
	blues   = ramp{rgb(0xffffff), rgb(0xc6dbef), rgb(0x6baed6), rgb(0x2171b5), rgb(0x08306b)}

	black, white = rgb(0x000000), rgb(0xffffff)

	guideStyle = style{color: rgb(0x555555), width: 0.8, dashes: []vg.Length{3, 3}, guide: true}
	faintStyle = style{color: rgb(0xbbbbbb), width: 0.6}
	gridStyle  = style{color: rgb(0xe8e8e8), width: 0.5}
	axisStyle  = style{color: black, width: 0.6}
)

func rgb(hex uint32) color.RGBA {
	return color.RGBA{R: uint8(hex >> 16), G: uint8(hex >> 8), B: uint8(hex), A: 255}
}

func lineStyle(i int) style {
	return style{color: colors[i%len(colors)], width: 1.3, dashes: dashes[i%len(dashes)]}
}

func pointStyle(i int) style {
	return style{color: colors[i%len(colors)], shape: &shapes[i%len(shapes)]}
}

// around returns the shape's outline around a point.
func (s *shape) around(center vg.Point, radius vg.Length) vg.Path {
	var path vg.Path
	if s.corners == 0 {
		path.Move(center.Add(vg.Point{X: radius}))
		path.Arc(center, radius, 0, 2*math.Pi)
	}
	for i := range s.corners {
		sin, cos := math.Sincos(2 * math.Pi * (s.turn + float64(i)/float64(s.corners)))
		r := radius * vg.Length([]float64{s.outer, s.inner}[i%2])
		path.Line(center.Add(vg.Point{X: vg.Length(cos), Y: vg.Length(sin)}.Scale(r)))
	}
	path[0].Type = vg.MoveComp
	path.Close()
	return path
}

// A ramp is a range of colours, for numbers from 0 to 1.
type ramp []color.RGBA

func (r ramp) at(t float64) color.RGBA {
	t = min(max(t, 0), 1) * float64(len(r)-1)
	i := min(int(t), len(r)-2)
	mix := func(a, b uint8) uint8 { return uint8(float64(a) + (t-float64(i))*(float64(b)-float64(a)) + 0.5) }
	return color.RGBA{R: mix(r[i].R, r[i+1].R), G: mix(r[i].G, r[i+1].G), B: mix(r[i].B, r[i+1].B), A: 255}
}

// A colorKey is the bar that tells which number a colour stands for.
type colorKey struct {
	ramp ramp
	axis axis
}
