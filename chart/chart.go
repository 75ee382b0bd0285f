// Package chart draws the pictures by which a model is judged, as PNG, SVG or PDF.
//
// Each kind of picture is a function that returns a [Chart]. Whatever is wrong
// with its arguments comes out as the error of writing it, so one line will do:
//
//	err := chart.ROC(scores).Save("roc.png")
//
// The colours can be told apart with any common colour blindness, and lines and
// points differ in dashes and shapes too. The picture grows to hold its labels.
package chart

import (
	"cmp"
	"fmt"
	"image/color"
	"math"
	"slices"
	"time"

	"gonum.org/v1/plot/vg"
)

const (
	maxNamed     = 24     // lines or sets of points that a legend can tell apart
	maxMagnitude = 1e150  // so that differences and margins stay finite
	minMagnitude = 1e-290 // a smaller range would have no ticks
)

// A Chart is a picture that can still be relabelled and added to. The zero
// value is an empty pair of axes. It keeps its own copy of what it shows.
type Chart struct {
	Title, XLabel, YLabel string
	KeyLabel              string // beside the colour key, if the chart has one

	// LogX and LogY make an axis logarithmic. All its values must be positive.
	LogX, LogY bool

	// XLimits and YLimits are the least and the greatest value on an axis, and
	// what lies beyond is cut off. An end that is infinite suits the data, as both do if both are 0.
	XLimits, YLimits [2]float64

	// TimeX, if not nil, says that the values of x are times, as seconds like those
	// of [time.Time.Unix]. The axis shows them as dates and times of day in this zone.
	TimeX *time.Location

	// Width and Height are those of the area within the axes, from 1 to 20
	// inches. The labels and the legend come on top. 0 suits the picture.
	Width, Height float64

	// Font is the contents of a TrueType or OpenType file, for a PNG or PDF with
	// other letters than Latin, Greek and Cyrillic. What it lacks comes from the
	// built-in font. An SVG uses its viewer's fonts.
	Font []byte

	x, y       axis
	size       vg.Point       // the default Width and Height, if not the usual ones
	background func(*painter) // what lies under the series: cells, bars or a field
	diagram    func(*painter) // if not nil, what is drawn in place of axes
	note       string         // under the x axis
	key        *colorKey
	series     []series
	styles     int // how many styles have been handed out
	err        error
}

// A series is a line, a set of points, both, or a band.
type series struct {
	name             string
	x, y             []float64
	top              []float64     // if not nil, a band reaches from y up to this
	xSpread, ySpread []float64     // if not nil, error bars reach this far each way
	fills            []color.Color // if not nil, each point's own colour
	clipped          bool          // it does not widen the axes
	style
}

// AddLine draws straight lines from point to point. A line without a name stays
// out of the legend. On a [Boundary] or [Surface] it is cut off at the axes.
func (c *Chart) AddLine(name string, x, y []float64) *Chart {
	if c == nil {
		return nil
	}
	return c.add(series{name: name, x: x, y: y, style: lineStyle(c.nextStyle())})
}

// AddPoints marks points. Those without a name stay out of the legend.
func (c *Chart) AddPoints(name string, x, y []float64) *Chart {
	if c == nil {
		return nil
	}
	return c.add(series{name: name, x: x, y: y, style: pointStyle(c.nextStyle())})
}

func (c *Chart) nextStyle() int {
	c.styles++
	return c.styles - 1
}

// add checks s and keeps a copy of it.
func (c *Chart) add(s series) *Chart {
	what := "the series"
	if s.name != "" {
		what = fmt.Sprintf("%.40q", s.name)
	}
	if err := checkPairs(what+"'s x", what+"'s y", s.x, s.y); err != nil {
		return c.fail(err)
	}
	s.x, s.y = slices.Clone(s.x), slices.Clone(s.y)
	c.series = append(c.series, s)
	return c
}

// fail keeps the first error for when the chart is written.
func (c *Chart) fail(err error) *Chart {
	c.err = cmp.Or(c.err, err)
	return c
}

func failed(format string, args ...any) *Chart {
	return &Chart{err: fmt.Errorf("backprop: "+format, args...)}
}

// checkPairs checks two lists that are to be drawn against each other.
func checkPairs(aName, bName string, a, b []float64) error {
	if len(a) != len(b) || len(a) == 0 {
		return fmt.Errorf("backprop: %s has %d values and %s has %d; "+
			"a chart needs as many of each, and at least one", aName, len(a), bName, len(b))
	}
	return cmp.Or(checkValues(aName, a), checkValues(bName, b))
}

func checkValues(name string, values []float64) error {
	for i, v := range values {
		if !(math.Abs(v) <= maxMagnitude) {
			return fmt.Errorf("backprop: %s is %v at index %d, and a chart takes numbers within ±%g; "+
				"leave it out or rescale", name, v, i, maxMagnitude)
		}
	}
	return nil
}
