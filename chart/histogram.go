package chart

import (
	"math"
	"slices"
)

// ErrorHistogram draws how many rows have each error, actual − predicted, with
// the bars of up to seven sets stacked. One bar is centred on 0.
func ErrorHistogram(sets ...Set) *Chart {
	if err := checkSets(sets); err != nil {
		return &Chart{err: err}
	}
	var errs [][]float64
	for _, s := range sets {
		errs = append(errs, s.residuals())
	}
	h := newHistogram(errs)
	totals := h.stacks[len(sets)]
	c := &Chart{XLabel: residualLabel, YLabel: "Rows", styles: len(sets),
		x: spanning(h.edge(0), h.edge(len(totals)), 0.04),
		y: axis{max: 1.05 * slices.Max(totals), fixed: true, whole: true}}
	c.background = h.draw
	for i, s := range sets {
		c.series = append(c.series, series{name: s.Name, style: style{color: colors[i], filled: true}})
	}
	zero := series{x: []float64{0, 0}, y: []float64{0, c.y.max}, style: guideStyle}
	zero.color = black // grey would be lost on the bars
	return c.add(zero)
}

// A histogram counts values in bins around the multiples of a round width.
type histogram struct {
	width, first float64     // bin 0 lies around first × width
	stacks       [][]float64 // stacks[i][bin] counts the values of the first i sets
}

func newHistogram(sets [][]float64) histogram {
	all := slices.Concat(sets...)
	span := spanning(min(slices.Min(all), 0), max(slices.Max(all), 0), 0)
	bins := min(max(3*math.Cbrt(float64(len(all))), 8), 50)
	h := histogram{width: roundStep((span.max - span.min) / bins)}
	h.first = math.Round(span.min / h.width)
	bin := func(v float64) int { return int(math.Round(v/h.width) - h.first) }
	h.stacks = [][]float64{make([]float64, bin(span.max)+1)}
	for i, values := range sets {
		counts := slices.Clone(h.stacks[i])
		for _, v := range values {
			counts[bin(v)]++
		}
		h.stacks = append(h.stacks, counts)
	}
	return h
}

func (h histogram) edge(bin int) float64 { return (h.first + float64(bin) - 0.5) * h.width }

func (h histogram) draw(p *painter) {
	gap := 0.05 * h.width
	for i, tops := range h.stacks[1:] {
		for bin, top := range tops {
			if bottom := h.stacks[i][bin]; top > bottom {
				p.fill(colors[i], p.box(h.edge(bin)+gap, bottom, h.edge(bin+1)-gap, top).Path())
			}
		}
	}
}
