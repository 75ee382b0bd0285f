package chart

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot/vg"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// Explanation draws how one row's inputs take one output from the base to the
// prediction, with an arrow for each, the largest first. Beyond 15 inputs, the
// smallest share one. Rows and outputs count from 0.
func Explanation(e backprop.Explanation, row, output int) *Chart {
	const maxBars = 15
	if output < 0 || output >= min(len(e.Contributions), len(e.Base), len(e.Outputs)) {
		return failed("the explanation has no output %d; it has %d, counted from 0", output, len(e.Contributions))
	}
	all := e.Contributions[output]
	if check.IsNilMatrix(all) || row < 0 || row >= all.RawMatrix().Rows || all.RawMatrix().Cols != len(e.Inputs) {
		return failed("the explanation has no contributions for row %d; rows count from 0", row)
	}
	contributions := all.RawRowView(row)
	order := rowset.All(len(contributions))
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(math.Abs(contributions[b]), math.Abs(contributions[a]))
	})
	steps := rowset.Pick(contributions, order)
	var names []string
	for _, j := range order[:min(len(order), maxBars)] {
		names = append(names, withValue(e.Inputs[j], e.Rows, row))
	}
	if len(steps) > maxBars {
		names[maxBars-1] = fmt.Sprint(len(steps)-maxBars+1, " others")
		steps = append(steps[:maxBars-1], stats.Sum(steps[maxBars-1:]))
	}
	ends := append([]float64{e.Base[output]}, steps...)
	floats.CumSum(ends, ends)
	if err := checkValues("a sum of contributions", ends); err != nil {
		return &Chart{err: err}
	}

	c := rows(names, e.Outputs[output])
	c.x = spanning(slices.Min(ends), slices.Max(ends), 0.04)
	c.background = func(p *painter) {
		for i, step := range steps {
			color := colors[0]
			if step < 0 {
				color = colors[1]
			}
			y := float64(len(steps) - 1 - i)
			p.FillPolygon(color, arrow(p.box(ends[i], y-0.32, ends[i+1], y+0.32)))
		}
	}
	mark := func(name string, x float64, pen style) {
		c.add(series{name: name + " " + number(x),
			x: []float64{x, x}, y: []float64{c.y.min, c.y.max}, style: pen})
	}
	mark("base", ends[0], guideStyle)
	mark("prediction", ends[len(steps)], style{color: black, width: 1})
	return c
}

// arrow returns the corners of a bar that points from its Min to its Max.
func arrow(bar vg.Rectangle) []vg.Point {
	const tip = 4
	neck := bar.Max.X - min(max(bar.Size().X, -tip), tip)
	return []vg.Point{bar.Min, {X: neck, Y: bar.Min.Y}, {X: bar.Max.X, Y: (bar.Min.Y + bar.Max.Y) / 2},
		{X: neck, Y: bar.Max.Y}, {X: bar.Min.X, Y: bar.Max.Y}}
}

// withValue labels an input with its value in a row of t, if t has one.
func withValue(name string, t *backprop.Table, row int) string {
	if row >= t.Len() {
		return name
	}
	texts, err := t.Rows([]int{row}).Strings(name)
	if err != nil {
		return name
	}
	if v, err := strconv.ParseFloat(texts[0], 64); err == nil && v != math.Trunc(v) {
		texts[0] = number(v)
	}
	return name + " = " + cmp.Or(texts[0], "missing")
}
