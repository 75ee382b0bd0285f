package chart

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot/vg"

	"github.com/backprop/backprop"
)

// maxRows is how many inputs, candidates or categories a chart lists.
const maxRows = 30

// Search draws the training and the cross-validated error of each candidate, with
// a bar of one standard error each way, and a star on the one that was chosen.
// Candidates that differ in their hidden units lie along an axis of size. Others
// get a row each, up to the best 30. Those that diverged are left out.
func Search(s backprop.Search) *Chart {
	diverged := func(c backprop.Candidate) bool { return math.IsInf(c.Error, 1) }
	candidates := slices.DeleteFunc(slices.Clone(s.Candidates), diverged)
	if len(candidates) == 0 {
		return failed("the search has no candidate with an error to draw")
	}
	sizes := map[int]bool{0: true}
	for _, candidate := range candidates {
		sizes[candidate.Units] = true
	}
	bySize := len(sizes) == len(candidates)+1 && !slices.ContainsFunc(candidates, func(c backprop.Candidate) bool {
		return len(c.Experiment.Layers) != len(candidates[0].Experiment.Layers)
	})
	if bySize {
		slices.SortFunc(candidates, func(a, b backprop.Candidate) int { return a.Units - b.Units })
	} else if len(candidates) > maxRows {
		slices.SortStableFunc(candidates, func(a, b backprop.Candidate) int { return cmp.Compare(a.Error, b.Error) })
		best := slices.IndexFunc(candidates, func(c backprop.Candidate) bool { return c.Name == s.Best.Name })
		if best >= maxRows {
			candidates[maxRows-1] = candidates[best]
		}
		candidates = candidates[:maxRows]
	}

	training := series{name: "training", style: pointStyle(1)}
	heldOut := series{name: "cross-validated", style: pointStyle(0)}
	chosen := series{name: "chosen", style: pointStyle(3)}
	var names []string
	for i, candidate := range candidates {
		place := float64(len(candidates) - 1 - i)
		if bySize {
			place = float64(candidate.Units)
		}
		names = append(names, candidate.Name)
		training.x, training.y = append(training.x, place), append(training.y, candidate.TrainError)
		heldOut.x, heldOut.y = append(heldOut.x, place), append(heldOut.y, candidate.Error)
		heldOut.ySpread = append(heldOut.ySpread, math.Abs(candidate.StdErr))
		if candidate.Name == s.Best.Name {
			chosen.x, chosen.y = []float64{place}, []float64{candidate.Error}
		}
	}
	c := &Chart{XLabel: "Hidden units", YLabel: capital(candidates[0].Measure), x: axis{whole: true}, styles: 4}
	if err := checkValues("a standard error", heldOut.ySpread); err != nil {
		return c.fail(err)
	}
	if bySize {
		heldOut.width, training.width, training.dashes = 1.3, 1.3, dashes[1]
	} else {
		c = rows(names, capital(candidates[0].Measure))
		if len(candidates) < len(s.Candidates) {
			c.YLabel = fmt.Sprintf("The best %d of %d", len(candidates), len(s.Candidates))
		}
	}
	for _, s := range []series{training, heldOut, chosen} {
		if !bySize { // the errors run across
			s.x, s.y = s.y, s.x
			s.xSpread, s.ySpread = s.ySpread, nil
		}
		if s.x != nil {
			c.add(s)
		}
	}
	return c
}

// capital begins the name of a measure as an axis label does.
func capital(measure string) string {
	_, size := utf8.DecodeRuneInString(measure)
	return strings.ToUpper(measure[:size]) + measure[size:]
}

// rows returns a chart with a row for each name, the first at the top.
func rows(names []string, measure string) *Chart {
	height := max(vg.Length(len(names))*1.5*lineHeight, 1.2*vg.Inch)
	return &Chart{XLabel: measure, y: downwards(names), size: vg.Point{Y: height}, styles: 4}
}

// Importance draws a bar for each input, from the error with all inputs to the
// error without that one. It shows the first 30.
func Importance(imp backprop.Importance) *Chart {
	if len(imp.Inputs) == 0 {
		return failed("the importance has no inputs to draw")
	}
	var names []string
	var errs []float64
	for _, input := range imp.Inputs[:min(len(imp.Inputs), maxRows)] {
		names, errs = append(names, input.Name), append(errs, input.Error)
	}
	if err := checkValues("an input's error", errs); err != nil {
		return &Chart{err: err}
	}
	how := " without the input"
	if imp.Shuffled {
		how = " with the input shuffled"
	}
	c := rows(names, capital(imp.Measure)+how)
	if len(names) < len(imp.Inputs) {
		c.YLabel = fmt.Sprintf("The first %d of %d inputs", len(names), len(imp.Inputs))
	}
	base := imp.Error
	c.x = spanning(min(base, slices.Min(errs)), max(base, slices.Max(errs)), 0.04)
	c.background = func(p *painter) {
		for i, err := range errs {
			y := float64(len(errs) - 1 - i)
			p.fill(colors[0], p.box(base, y-0.32, err, y+0.32).Path())
		}
	}
	across := []float64{c.y.min, c.y.max}
	return c.add(series{name: "with all inputs", x: []float64{base, base}, y: across, style: guideStyle})
}

// Response draws each output against one input: as lines for a number or a time,
// and as a row of points for each category of a text, of which there may be 200.
func Response(r backprop.Response) *Chart {
	const maxLevels = 200
	if r.Mean == nil || len(r.Outputs) == 0 || r.Mean.RawMatrix().Cols != len(r.Outputs) {
		return failed("the response has no answers for its %d outputs", len(r.Outputs))
	}
	if len(r.Levels) > maxLevels {
		return failed("the response has %d categories, and a chart can show %d", len(r.Levels), maxLevels)
	}
	c := &Chart{XLabel: r.Input, YLabel: "Mean prediction"}
	names := r.Outputs
	if len(names) == 1 {
		c.YLabel, names = names[0], []string{""}
	}
	var places []float64
	across := r.Values
	if len(r.Levels) > 12 && len(r.Values) > 0 && len(r.Levels[0]) >= len(time.DateOnly) { // many dates
		c.TimeX = time.UTC
	} else if len(r.Levels) > 0 && len(r.Values) > 0 { // few dates or times of day, by their text
		c.x, across = nominal(slices.Clone(r.Levels)), nil
		for i := range r.Levels {
			across = append(across, float64(i))
		}
	} else if len(r.Levels) > 0 {
		c = rows(r.Levels, c.YLabel)
		c.YLabel, c.styles = r.Input, 0
		for i := range r.Levels {
			places = append(places, float64(len(r.Levels)-1-i))
		}
	}
	for j, name := range names {
		answers := mat.Col(nil, j, r.Mean)
		if places == nil {
			c.AddLine(name, across, answers)
		} else {
			c.AddPoints(name, answers, places)
		}
	}
	return c
}
