package backprop

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/link"
	"github.com/backprop/backprop/internal/rowset"
)

// This file has the layer, loss and optimizer that the recipe uses in training only.

// A scaledEmbedding is an Embedding in a form that trains better. Each output has a
// scale, so that training can quickly turn an input up or off (Holzmüller et al., 2024).
// And a number's parameters are the rises from knot to knot, so that a step for one
// sample moves a whole side of the curve, and weight decay keeps the curve smooth.
//
// Its parameters are the changes from the first tables, which are its state, and then the scales.
type scaledEmbedding struct {
	Embedding
	curves   int     // the first so many lookups are curves. In the others each row stands alone
	soft     []bool  // for each number of the input: its curve starts softly limited
	waviness float64 // the height of the random waves that a curve's other outputs start as
	whole    bool    // a batch is not to be shared between cores, which would each build the tables
}

// Shape implements [Layer]. The scratch holds the tables without and with their scales.
func (e scaledEmbedding) Shape(inputs int) (Shape, error) {
	plain, err := e.Embedding.Shape(inputs)
	return Shape{
		Outputs:     plain.Outputs,
		Params:      plain.Params + plain.Outputs,
		State:       plain.Params,
		Cache:       len(e.Lookups),
		Scratch:     2 * plain.Params,
		CouplesRows: e.whole,
	}, err
}

// Init implements [Layer].
func (e scaledEmbedding) Init(p *Pass) {
	floats.AddConst(1, p.Params[len(p.State):])
	state := p.State
	for k, l := range e.Lookups {
		table := kernel.Shaped(state, l.table().Rows(), l.Width)
		state = state[l.table().Size():]
		for j := range l.Width {
			var column []float64
			switch {
			case k >= e.curves:
				column = randomLevels(table.Rows, p.Rand)
			case j > 0:
				column = randomWave(table.Rows, e.waviness, p.Rand)
			default:
				column = slices.Clone(l.Knots)
				for i := range column {
					if e.soft[l.Input] {
						column[i] = rowset.SoftLimit(column[i])
					}
				}
			}
			for i, v := range column {
				table.Row(i)[j] = v
			}
		}
	}
}

// randomLevels returns first values for so many levels. Many start near 0, as each has few rows to correct it.
func randomLevels(levels int, r *rand.Rand) []float64 {
	if levels <= 2 {
		return []float64{-0.5, 0.5}[2-levels:]
	}
	values := make([]float64, levels)
	Normal{}.Draw(values, 1, 1, r)
	floats.Scale(min(0.5, 4/float64(levels)), values)
	return centered(values)
}

func randomWave(knots int, height float64, r *rand.Rand) []float64 {
	frequency, phase := 4*r.NormFloat64(), 2*math.Pi*r.Float64()
	values := make([]float64, knots)
	for i := range values {
		values[i] = height * math.Sin(frequency*float64(i)/float64(knots)+phase)
	}
	return centered(values)
}

func centered(values []float64) []float64 {
	floats.AddConst(-kernel.Sum(values)/float64(len(values)), values)
	return values
}

// buildTables sets the plain Embedding's tables, before and after their scales.
func (e scaledEmbedding) buildTables(unscaled, scaled, params, state []float64) {
	scales := params[len(state):]
	copy(unscaled, params[:len(state)])
	at := 0
	for k := range e.Lookups {
		t := e.Lookups[k].table()
		table, weight := unscaled[at:][:t.Size()], 1.0
		if k < e.curves {
			sumOutwards(table, t.Width)
			weight = riseWeight(t.Rows())
		}
		kernel.Combine(table, weight, table, 1, state[at:][:len(table)])
		scaleColumns(scaled[at:][:len(table)], table, scales[:t.Width])
		at += len(table)
		scales = scales[t.Width:]
	}
}

// riseWeight makes a curve as free with many knots as with few.
func riseWeight(knots int) float64 { return 1 / math.Sqrt(float64(knots)) }

// sumOutwards turns rises into heights, by running sums from the middle row to both ends.
func sumOutwards(table []float64, width int) {
	middle := len(table) / width / 2 * width
	for i := middle + width; i < len(table); i++ {
		table[i] += table[i-width]
	}
	for i := middle - width - 1; i >= 0; i-- {
		table[i] += table[i+width]
	}
}

// sumInwards is the transpose of sumOutwards: it turns the heights' gradient into the rises'.
func sumInwards(table []float64, width int) {
	middle := len(table) / width / 2 * width
	for i := len(table) - width - 1; i >= middle; i-- {
		table[i] += table[i+width]
	}
	for i := width; i < middle; i++ {
		table[i] += table[i-width]
	}
}

func scaleColumns(dst, table, scales []float64) {
	for j, scale := range scales {
		for i := j; i < len(table); i += len(scales) {
			dst[i] = scale * table[i]
		}
	}
}

// Forward implements [Layer]. The cache keeps the places in each table, one table after another.
func (e scaledEmbedding) Forward(p *Pass) {
	tables := p.Scratch[len(p.State):]
	e.buildTables(p.Scratch, tables, p.Params, p.State)
	x, y, places := kernel.Of(p.X), kernel.Of(p.Y), p.Cache.RawMatrix().Data
	column := 0
	for k := range e.Lookups {
		t, own := e.Lookups[k].table(), places[k*x.Rows:][:x.Rows]
		t.Locate(own, columnOf(x, t.Input))
		t.Gather(columnOf(y, column), tables, own)
		column += t.Width
		tables = tables[t.Size():]
	}
}

// Backward implements [Layer] as far as a first layer must: it gives no gradient at the inputs.
func (e scaledEmbedding) Backward(_ *mat.Dense, dparams []float64, dy *mat.Dense, p *Pass) {
	clear(dparams)
	grad, places := kernel.Of(dy), p.Cache.RawMatrix().Data
	scales, dscales := p.Params[len(p.State):], dparams[len(p.State):]
	at, column := 0, 0
	for k := range e.Lookups {
		t := e.Lookups[k].table()
		dtable, unscaled := dparams[at:][:t.Size()], p.Scratch[at:][:t.Size()]
		t.Scatter(dtable, columnOf(grad, column), places[k*grad.Rows:][:grad.Rows])
		weight := 1.0
		if k < e.curves {
			weight = riseWeight(t.Rows())
		}
		for j := range t.Width {
			dscale, factor := 0.0, weight*scales[column+j]
			for i := j; i < len(dtable); i += t.Width {
				dscale += dtable[i] * unscaled[i]
				dtable[i] *= factor
			}
			dscales[column+j] = dscale
		}
		if k < e.curves {
			sumInwards(dtable, t.Width)
		}
		at += t.Size()
		column += t.Width
	}
}

// plainNetwork returns a network of saved types alone that predicts the means that n, which
// begins with a scaledEmbedding, was trained for.
func plainNetwork(n *Network, links []link.Link) (*Network, error) {
	first := n.stages[0]
	embedding := first.Layer.(scaledEmbedding)
	tables := make([]float64, first.State)
	embedding.buildTables(make([]float64, first.State), tables, n.params[:first.Params], n.state)
	layers := []Layer{embedding.Embedding}
	for _, s := range n.stages[1:] {
		if dense, ok := s.Layer.(Dense); ok {
			layers = append(layers, Dense{Units: dense.Units, Activation: dense.Activation})
		}
	}
	return linkedNetwork(n.Inputs(), layers, slices.Concat(tables, n.params[first.Params:]), links)
}

func hasLink(links []link.Link) bool {
	return slices.ContainsFunc(links, func(l link.Link) bool { return !l.IsIdentity() })
}

// linkedNetwork returns a network of the layers, which end with a Dense, and then the links.
// It may change layers and params.
func linkedNetwork(inputs int, layers []Layer, params []float64, links []link.Link) (*Network, error) {
	if hasLink(links) {
		var rescale Rescale
		biases := params[len(params)-len(links):]
		for j, l := range links {
			shift, scale, offset := l.Softplus()
			biases[j] += shift
			rescale.Center = append(rescale.Center, -offset/scale)
			rescale.Scale = append(rescale.Scale, 1/scale)
		}
		layers[len(layers)-1] = Dense{Units: len(links), Activation: Softplus{}}
		layers = append(layers, rescale)
	}
	stages, err := stack(inputs, layers)
	if err != nil {
		return nil, err
	}
	n := networkOf(stages)
	return n, n.SetParams(params)
}

// linkLoss is each target's deviance, for outputs that have yet to pass through their links.
type linkLoss []link.Link

// Eval implements [Loss].
func (links linkLoss) Eval(losses []float64, grad, out, target *mat.Dense) {
	for i := range losses {
		z, y, slopes := out.RawRowView(i), target.RawRowView(i), grad.RawRowView(i)
		losses[i] = 0
		for j := range links {
			loss, slope := links[j].Loss(z[j], y[j])
			losses[i] += loss
			slopes[j] = slope
		}
	}
}

// layerwiseAdam is AdamW with a rate for each layer that falls with the root of its
// inputs, so that one setting suits every width. Other rates are multiples of Rate.
type layerwiseAdam struct {
	Rate, Decay float64

	// For a scaledEmbedding:
	CurveRate, CurveDecay float64
	LevelRate, LevelDecay float64
	Shrink                float64 // pulls its scales to 0 as the lasso does, as a share of their largest step
}

// A weightSpan is weights that move alike, from the end of the last span on.
type weightSpan struct {
	end                 int
	rate, decay, shrink float64
}

func (a layerwiseAdam) spans(stages []stage) (spans []weightSpan) {
	const scaleRate, otherRate = 6, 0.1
	for _, s := range stages {
		switch layer := s.Layer.(type) {
		case scaledEmbedding:
			curvesEnd := s.params
			for _, l := range layer.Lookups[:layer.curves] {
				curvesEnd += l.table().Size()
			}
			spans = append(spans,
				weightSpan{end: curvesEnd, rate: a.CurveRate, decay: a.CurveDecay},
				weightSpan{end: s.params + s.State, rate: a.LevelRate, decay: a.LevelDecay},
				weightSpan{end: s.params + s.Params, rate: scaleRate, decay: a.Decay, shrink: a.Shrink})
		case Dense:
			rate := 1 / math.Sqrt(float64(s.inputs))
			spans = append(spans, weightSpan{end: s.params + s.inputs*layer.Units, rate: rate, decay: a.Decay})
		}
		spans = append(spans, weightSpan{end: s.params + s.Params, rate: otherRate})
	}
	return spans
}

// Start implements [Optimizer].
func (a layerwiseAdam) Start(o *Objective) (Step, error) {
	const gain1, gain2, epsilon = 0.1, 0.05, 1e-8
	spans := a.spans(o.eval.stages)
	m, v, filled := o.State(o.Len()), o.State(o.Len()), o.State(2)
	updates := make([]engine.Update, len(spans))
	return o.descend([][]float64{m, v}, func() []engine.Update {
		filled[0] += gain1 * (1 - filled[0])
		filled[1] += gain2 * (1 - filled[1])
		rate, root := o.Rate(a.Rate), math.Sqrt(filled[1])
		for i, s := range spans {
			rule := kernel.AdamRule(gain1, gain2, root*epsilon, -rate*s.rate*root/filled[0], 1-rate*s.decay)
			updates[i] = engine.Update{End: s.end, Rule: rule, Shrink: rate * s.rate * s.shrink}
		}
		return updates
	}), nil
}

// withExpansion returns a network that predicts for encoded rows what n does for expanded ones.
func withExpansion(layout rowset.Layout, n *Network) (*Network, error) {
	if len(layout.Levels) == 0 && !slices.Contains(layout.Soft, true) {
		return n, nil
	}
	whole, err := New(layout.Width(), append([]Layer{expand(layout)}, n.Layers()...)...)
	if err != nil {
		return nil, err
	}
	copy(whole.state, n.state)
	whole.fitResult = n.fitResult
	return whole, whole.SetParams(n.params)
}
