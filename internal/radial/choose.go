package radial

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/rowset"
)

// This file decides how much of the search a table can afford.

// A fitter is a call of Fit under way.
type fitter struct {
	*Table
	Options
	order   []int // the rows that are used, shuffled, so that the first few are a fair sample
	columns []column
	links   []bool  // whether each is on logarithms
	ceiling float64 // of that link
}

// The most work that a step may take in each part of the search; see stepWork.
// On ten columns they allow about 120, 200, 240, 390 and 500 rows.
const (
	repeatWork      = 5e6 // a search that is repeated for each fold, or a first look at a large table
	searchWork      = 1.8e7
	lineWork        = 2.7e7 // refining lines on a large table
	largeRefineWork = 1e8
	refineWork      = 1.8e8
)

// large reports whether the rows are too many to have an equation for each.
func (f *fitter) large() bool { return f.Y.Rows > 500 }

// stepWork estimates the multiplications in a step of the search.
func (f *fitter) stepWork(rows int) float64 {
	return float64(rows) * float64(rows) * float64(rows+12*len(f.Columns)*f.Y.Cols+100)
}

// sampleFor reads the first of the rows: as many as the work allows, but at least so many.
func (f *fitter) sampleFor(work float64, least int, rows []int) sample {
	count := least
	for f.stepWork(count+1) <= work {
		count++
	}
	return f.sample(rows[:min(count, len(rows))])
}

func newFitter(t *Table, options Options) *fitter {
	const mostWork, leastRows, rowWork = 1e9, 5000, 10_000 // more rows would hardly move a line
	columns := len(t.Columns)
	f := &fitter{Table: t, Options: options, links: []bool{false}}
	f.order = rowset.Sample(t.Y.Rows, max(leastRows, mostWork/(columns*columns+rowWork)))
	rowset.Shuffle(rowset.Rand(f.Seed), f.order)
	f.surveyColumns()
	if options.Zero != nil && t.Y.Cols == 1 {
		f.considerLogarithms()
	}
	return f
}

func (f *fitter) surveyColumns() {
	const surveyRows = 500
	lows := slices.Repeat([]float64{math.Inf(1)}, len(f.Columns))
	highs := slices.Repeat([]float64{math.Inf(-1)}, len(f.Columns))
	for rows := range slices.Chunk(f.order, blockRows) {
		x := f.inputs(rows)
		for j := range lows {
			lows[j] = min(lows[j], floats.Min(x.Row(j)))
			highs[j] = max(highs[j], floats.Max(x.Row(j)))
		}
	}
	x := f.inputs(f.order[:min(len(f.order), surveyRows)])
	for j, about := range f.Columns {
		f.columns = append(f.columns, surveyColumn(about, x.Row(j), lows[j], highs[j]))
	}
}

func (f *fitter) considerLogarithms() {
	const (
		mostRatio  = 1e6 // above it the least is 0 but for rounding, unless Zero is 0
		mostGrowth = 100 // of a prediction beyond the largest target
	)
	leastRatio := 1.5 // of the largest target to the least; below it a logarithm is nearly straight
	if f.Designed {
		leastRatio = 3 // so few runs would choose it by luck
	}
	low, high := math.Inf(1), math.Inf(-1)
	for i := range f.Y.Rows {
		low = min(low, f.Y.Row(i)[0]-*f.Zero)
		high = max(high, f.Y.Row(i)[0]-*f.Zero)
	}
	if ratio := high / low; low > 0 && ratio > leastRatio && (ratio < mostRatio || *f.Zero == 0) {
		f.links = append(f.links, true)
		f.ceiling = math.Log(high * min(ratio, mostGrowth))
		dated := slices.ContainsFunc(f.Columns, func(c Column) bool { return c.Trend })
		if inputCount(f.columns) > mostBent && !dated { // a row that is high in many of them would explode
			f.ceiling = math.Log(high)
		}
	}
}

// A choice is the mixtures that a search has found.
type choice struct{ lines, curves []*candidate }

// choose searches widely on the first of the rows, and then refines the best on more of them.
func (f *fitter) choose(ctx context.Context, rows []int) choice {
	const (
		leastSearched = 64
		steps         = 8
	)
	// Curves must lower the cost by so much, since only a line can be followed beyond the rows.
	margin := 2.5
	if f.Designed && hasMiddleLevels(f.columns) {
		margin = 0
	}
	work := searchWork
	if f.large() {
		work = repeatWork
	}
	s := f.sampleFor(work, leastSearched, rows)
	found := f.search(ctx, s, s.rows() == len(rows))
	if s.rows() < len(rows) {
		lines, curves := splitLines(found)
		curves = f.mix(curves, s)
		if f.large() && len(curves) > 0 && !curves[0].linear() && s.unexplained(curves[0]) > f.MostUnexplained {
			_, logLines := splitLines(linearOnly(found))
			curves = f.mix(logLines, s)
		}
		lines = f.mix(lines, s)
		s = f.sampleToRefine(rows, curves)
		found = f.refine(ctx, s, slices.Concat(lines, curves), steps)
		if best := cheapest(found); best != nil && !best.linear() {
			second := newSearch(ctx, s, f.newLink(s, best.link.log))
			second.trySecondTerm(best, 2*steps)
			found = append(found, second.found...)
		}
	}
	lines, _ := splitLines(found)
	chosen := choice{lines: f.mix(lines, s)}
	switch linear := linearOnly(found); {
	case leastCost(found) >= leastCost(lines)-margin:
	case leastCost(found) >= leastCost(linear)-margin: // a line on logarithms
		chosen.curves = f.mix(linear, s)
	default:
		chosen.curves = f.mix(found, s)
	}
	return chosen
}

func (f *fitter) sampleToRefine(rows []int, curves []*candidate) sample {
	const leastRefined = 200
	switch {
	case !f.large():
		return f.sampleFor(refineWork, leastRefined, rows)
	case len(curves) == 0 || curves[0].linear():
		return f.sampleFor(lineWork, leastRefined, rows)
	}
	return f.sampleFor(largeRefineWork, leastRefined, rows)
}

func linearOnly(candidates []*candidate) []*candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return !c.linear() })
}

// splitLines separates the candidates that are straight on the targets' own scale from the others.
func splitLines(candidates []*candidate) (lines, others []*candidate) {
	for _, c := range candidates {
		if c.linear() && !c.link.log {
			lines = append(lines, c)
		} else {
			others = append(others, c)
		}
	}
	return lines, others
}

// search fits each kind of candidate on each link. final says that no refining will follow.
func (f *fitter) search(ctx context.Context, s sample, final bool) (found []*candidate) {
	const hopeless = 20 // a link whose cost is so much above the other's
	tried := starts
	if f.large() {
		tried = starts[:1]
	}
	for _, log := range f.links {
		search := newSearch(ctx, s, f.newLink(s, log))
		search.tryLines(f.columns, !f.large())
		if f.Curves {
			search.tryPolynomials(f.columns)
			hopeful := true
			for i := 0; i < len(tried) && hopeful; i++ {
				search.tryCurve(f.columns, tried[i])
				hopeful = leastCost(search.found) < leastCost(found)+hopeless
			}
			if final && hopeful {
				search.trySecondTerm(cheapest(search.found), searchSteps)
			}
		}
		found = append(found, search.found...)
	}
	return found
}

// refine fits candidates to another sample, from where they stand. They keep their shares.
func (f *fitter) refine(ctx context.Context, s sample, candidates []*candidate, steps int) (found []*candidate) {
	searches := map[bool]*search{}
	for _, c := range candidates {
		if searches[c.link.log] == nil {
			searches[c.link.log] = newSearch(ctx, s, f.newLink(s, c.link.log))
		}
		p := c.prior.clone()
		if s.grouped() && p.shared == none {
			p.addSharedNoise()
		}
		if refined := searches[c.link.log].fit(p, steps); !math.IsInf(refined.cost, 0) {
			refined.share = c.share
			found = append(found, refined)
		}
	}
	return found
}

// mix keeps fewer candidates the more rows there are, as each then costs more and adds less.
func (f *fitter) mix(candidates []*candidate, s sample) []*candidate {
	switch {
	case f.Single || f.large():
		return mix(candidates, s, 1)
	case f.stepWork(f.Y.Rows) > 2*searchWork:
		return mix(candidates, s, 2)
	}
	return mix(candidates, s, 4)
}

// chooseAgain makes the choice without a fold's rows. On few rows the search itself can overfit,
// and all of it is repeated. Without this, 90% intervals on 20 to 100 rows would cover about 85%.
func (f *fitter) chooseAgain(ctx context.Context, chosen choice, fold Fold) (again choice) {
	rows := slices.Clone(fold.Train)
	rowset.Shuffle(rowset.Rand(f.Seed), rows)
	if f.stepWork(f.Y.Rows) <= repeatWork {
		again = f.choose(ctx, rows)
	} else {
		s := f.sampleToRefine(rows, nil)
		again.lines = f.refineAgain(ctx, s, chosen.lines)
		again.curves = f.refineAgain(ctx, s, chosen.curves)
	}
	if len(again.lines) == 0 {
		again.lines = chosen.lines
	}
	if len(chosen.curves) == 0 {
		again.curves = nil
	} else if len(again.curves) == 0 {
		again.curves = again.lines
	}
	return again
}

// refineAgain fits candidates to a fold's sample. Among very many inputs some seem to matter by
// luck, and a few steps would not forget which. So there all start equal again.
func (f *fitter) refineAgain(ctx context.Context, s sample, candidates []*candidate) []*candidate {
	const steps, freshSteps = 5, 12
	if inputCount(f.columns) < s.rows()/4 {
		return normalized(f.refine(ctx, s, candidates, steps))
	}
	var fresh []*candidate
	for _, c := range candidates {
		fresh = append(fresh, &candidate{prior: c.prior.equalScales(), link: c.link, share: c.share})
	}
	return normalized(f.refine(ctx, s, fresh, freshSteps))
}
