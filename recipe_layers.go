package backprop

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/rowset"
)

// An inputScale is a first layer that multiplies each input by a weight of its
// own, so that training can quickly turn an input up or off (Holzmüller et al., 2024).
//
// With steps it first cuts each number into soft steps, which let a network
// follow sharp changes as trees do (after Gorishniy et al., 2022).
// It serves in training only: see withPlainLayers.
type inputScale struct {
	units int
	steps []float64 // the parameters of a Tanh layer that gives the steps as they begin, or nil
}

// newSteps returns an inputScale that passes on each input, squashed, and cuts
// each number at its quantiles into at most so many steps.
func newSteps(x *mat.Dense, numeric, each int) inputScale {
	const enoughRows, narrowest = 20_000, 1e-6
	type step struct {
		input         int
		middle, width float64
	}
	rows, inputs := x.Dims()
	var steps []step
	for j := range inputs {
		steps = append(steps, step{j, 0, 2})
	}
	sample := rowset.Spaced(rows, enoughRows)
	column, edges := make([]float64, len(sample)), make([]float64, each+1)
	for j := range numeric {
		for i, row := range sample {
			column[i] = x.At(row, j)
		}
		slices.Sort(column)
		for i := range edges {
			edges[i] = column[(i*(len(column)-1)+each/2)/each]
		}
		for i, from := range edges[:each] {
			if width := edges[i+1] - from; width > narrowest && check.IsFinite(width) {
				steps = append(steps, step{j, from + width/2, width})
			}
		}
	}
	s := inputScale{len(steps), make([]float64, (inputs+1)*len(steps))}
	weights, biases := Dense{Units: s.units}.split(s.steps, inputs)
	for u, step := range steps {
		weights.Row(step.input)[u], biases[u] = 2/step.width, -2*step.middle/step.width
	}
	return s
}

// Shape implements [Layer]. The parameters are the scales and then, with steps,
// a stretch and a shift for each, so that it can grow steeper and find its place.
func (s inputScale) Shape(inputs int) (Shape, error) {
	if s.steps == nil {
		return Shape{Outputs: inputs, Params: inputs}, nil
	}
	return Shape{Outputs: s.units, Params: 3 * s.units, Cache: 2 * s.units}, nil
}

// Init implements [Layer]. The steps, being many, start at half strength.
func (s inputScale) Init(p *Pass) {
	_, inputs := p.X.Dims()
	floats.AddConst(1, p.Params[:inputs])
	if s.steps != nil {
		scales, stretches, _ := s.split(p.Params)
		floats.AddConst(0.5, scales[inputs:])
		floats.AddConst(1, stretches)
	}
}

func (s inputScale) split(params []float64) (scales, stretches, shifts []float64) {
	return params[:s.units], params[s.units : 2*s.units], params[2*s.units:]
}

// cached views the cache as each input's distance from each step, and the steps' heights there.
func (s inputScale) cached(p *Pass) (distances, heights kernel.Matrix) {
	cache := kernel.Of(p.Cache)
	return kernel.Shaped(cache.Data, cache.Rows, s.units), kernel.Shaped(cache.Data[cache.Rows*s.units:], cache.Rows, s.units)
}

// Forward implements [Layer].
func (s inputScale) Forward(p *Pass) {
	x, y := kernel.Of(p.X), kernel.Of(p.Y)
	if s.steps == nil {
		kernel.Multiply(y, x, kernel.Repeated(p.Params, x.Rows))
		return
	}
	scales, stretches, shifts := s.split(p.Params)
	distances, heights := s.cached(p)
	weights, biases := Dense{Units: s.units}.split(s.steps, x.Cols)
	(&kernel.Product{C: distances, A: x, B: weights, D: kernel.Repeated(biases, x.Rows)}).Run()
	kernel.MultiplyAdd(heights, distances, kernel.Repeated(stretches, x.Rows), kernel.Repeated(shifts, x.Rows))
	flat, _ := heights.Flat()
	kernel.Tanh(flat, flat)
	kernel.Multiply(y, heights, kernel.Repeated(scales, x.Rows))
}

// Backward implements [Layer] as far as a first layer must: it gives no gradient
// at the inputs, and overwrites p.Y.
func (s inputScale) Backward(_ *mat.Dense, dparams []float64, dy *mat.Dense, p *Pass) {
	grad := kernel.Of(dy)
	if s.steps == nil {
		kernel.Multiply(grad, grad, kernel.Of(p.X))
		kernel.ColumnSums(dparams, grad)
		return
	}
	dscales, dstretches, dshifts := s.split(dparams)
	distances, heights := s.cached(p)
	product := kernel.Of(p.Y) // no later layer needs it now
	kernel.Multiply(product, grad, heights)
	kernel.ColumnSums(dscales, product)
	flat, _ := heights.Flat()
	kernel.TanhSlope(grad.Data, flat)
	kernel.ColumnSums(dshifts, grad)
	kernel.Multiply(product, grad, distances)
	kernel.ColumnSums(dstretches, product)
	floats.Mul(dshifts, p.Params[:s.units])
	floats.Mul(dstretches, p.Params[:s.units])
}

// plainSteps returns the parameters of a Tanh layer that gives the steps' heights.
func (s inputScale) plainSteps(params []float64) []float64 {
	if s.steps == nil {
		return nil
	}
	_, stretches, shifts := s.split(params[:3*s.units])
	plain := slices.Clone(s.steps)
	for row := range slices.Chunk(plain, s.units) {
		floats.Mul(row, stretches)
	}
	floats.Add(plain[len(plain)-s.units:], shifts)
	return plain
}

// withPlainLayers returns a network of Dense layers alone that predicts as n
// does, if n begins with an inputScale. Saving and export then need know nothing of it.
func withPlainLayers(n *Network) (*Network, error) {
	scale, ok := n.stages[0].Layer.(inputScale)
	if !ok {
		return n, nil
	}
	layers := slices.DeleteFunc(n.Layers()[1:], func(l Layer) bool { _, drops := l.(Dropout); return drops })
	factors := n.params[:n.stages[0].Outputs]
	params := slices.Concat(scale.plainSteps(n.params), n.params[n.stages[0].Params:])
	weights, _ := layers[0].(Dense).split(params[len(scale.steps):], len(factors))
	for i, factor := range factors {
		floats.Scale(factor, weights.Row(i))
	}
	if scale.steps != nil {
		layers = slices.Insert(layers, 0, Layer(Dense{Units: scale.units, Activation: Tanh{}}))
	}
	plain, err := New(n.Inputs(), layers...)
	if err != nil {
		return nil, err
	}
	return plain, plain.SetParams(params)
}

// layerwiseAdam is AdamW with a rate for each layer that falls with the root of
// its inputs, so that one setting suits every width.
type layerwiseAdam struct {
	Rate   float64
	Decay  float64 // of all but biases
	Shrink float64 // pulls an inputScale's scales to 0, as a share of their largest step
}

// Start implements [Optimizer].
func (a layerwiseAdam) Start(o *Objective) (Step, error) {
	const (
		gain1, gain2, epsilon          = 0.1, 0.05, 1e-8
		scaleRate, stepRate, otherRate = 6, 2, 0.1 // as multiples of Rate
	)
	type span struct {
		end                 int
		rate, decay, shrink float64
	}
	var spans []span
	for _, s := range o.eval.stages {
		switch layer := s.Layer.(type) {
		case inputScale:
			spans = append(spans, span{s.params + s.Outputs, scaleRate, a.Decay, a.Shrink}, span{end: s.params + s.Params, rate: stepRate})
		case Dense:
			spans = append(spans, span{s.params + s.inputs*layer.Units, 1 / math.Sqrt(float64(s.inputs)), a.Decay, 0})
		}
		spans = append(spans, span{end: s.params + s.Params, rate: otherRate})
	}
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
