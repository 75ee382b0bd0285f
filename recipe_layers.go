package backprop

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
)

// An inputScale is a first layer that multiplies each input by a weight of its
// own, so that training can quickly turn an input up or off (Holzmüller et al., 2024).
//
// With steps it first cuts each number into soft steps, which let a network
// follow sharp changes as trees do (after Gorishniy et al., 2022).
// It serves in training only: see withPlainLayers.
type inputScale struct {
	units int
	steps []float64 // the fixed parameters of a Tanh layer of so many units, or nil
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
	sample := spacedRows(rows, enoughRows)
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
			if width := edges[i+1] - from; width > narrowest && isFinite(width) {
				steps = append(steps, step{j, from + width/2, width})
			}
		}
	}
	s := inputScale{len(steps), make([]float64, (inputs+1)*len(steps))}
	weights, biases := s.stepLayer().split(s.steps, inputs)
	for u, step := range steps {
		weights.Row(step.input)[u], biases[u] = 2/step.width, -2*step.middle/step.width
	}
	return s
}

func (s inputScale) stepLayer() Dense { return Dense{Units: s.units, Activation: Tanh{}} }

// Shape implements [Layer].
func (s inputScale) Shape(inputs int) (Shape, error) {
	if s.steps == nil {
		return Shape{Outputs: inputs, Params: inputs}, nil
	}
	return Shape{Outputs: s.units, Params: s.units, Cache: s.units}, nil
}

// Init implements [Layer]. The steps, being many, start at half strength.
func (inputScale) Init(p *Pass) {
	_, inputs := p.X.Dims()
	floats.AddConst(0.5, p.Params[inputs:])
	floats.AddConst(1, p.Params[:inputs])
}

// unscaled is what the weights multiply.
func (s inputScale) unscaled(p *Pass) kernel.Matrix {
	if s.steps == nil {
		return kernel.Of(p.X)
	}
	return kernel.Of(p.Cache)
}

// Forward implements [Layer].
func (s inputScale) Forward(p *Pass) {
	if s.steps != nil {
		s.stepLayer().Forward(&Pass{X: p.X, Y: p.Cache, Params: s.steps})
	}
	x := s.unscaled(p)
	kernel.Multiply(kernel.Of(p.Y), x, kernel.Repeated(p.Params, x.Rows))
}

// Backward implements [Layer], but for the gradient at the inputs, which a first layer need not give.
func (s inputScale) Backward(_ *mat.Dense, dparams []float64, dy *mat.Dense, p *Pass) {
	kernel.Multiply(kernel.Of(dy), kernel.Of(dy), s.unscaled(p))
	kernel.ColumnSums(dparams, kernel.Of(dy))
}

// withPlainLayers returns a network of Dense layers alone that predicts as n
// does, if n begins with an inputScale. Saving and export then need know nothing of it.
func withPlainLayers(n *Network) (*Network, error) {
	scale, ok := n.stages[0].Layer.(inputScale)
	if !ok {
		return n, nil
	}
	layers := slices.DeleteFunc(n.Layers()[1:], func(l Layer) bool { _, drops := l.(Dropout); return drops })
	factors := n.params[:n.stages[0].Params]
	params := slices.Concat(scale.steps, n.params[len(factors):])
	weights, _ := layers[0].(Dense).split(params[len(scale.steps):], len(factors))
	for i, factor := range factors {
		floats.Scale(factor, weights.Row(i))
	}
	if scale.steps != nil {
		layers = slices.Insert(layers, 0, Layer(scale.stepLayer()))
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
	Rate       float64
	Decay      float64 // of Dense weights, not biases
	ScaleRate  float64 // for an inputScale, as a multiple of Rate
	ScaleDecay float64
}

// Start implements [Optimizer].
func (a layerwiseAdam) Start(o *Objective) (Step, error) {
	const gain1, gain2, epsilon, otherRate = 0.1, 0.05, 1e-8, 0.1
	type span struct {
		end         int
		rate, decay float64
	}
	var spans []span
	for _, s := range o.eval.stages {
		switch layer := s.Layer.(type) {
		case inputScale:
			spans = append(spans, span{s.params + s.Params, a.ScaleRate, a.ScaleDecay})
		case Dense:
			spans = append(spans, span{s.params + s.inputs*layer.Units, 1 / math.Sqrt(float64(s.inputs)), a.Decay})
		}
		spans = append(spans, span{s.params + s.Params, otherRate, 0})
	}
	m, v, filled := o.State(o.Len()), o.State(o.Len()), o.State(2)
	begin := func() {
		filled[0] += gain1 * (1 - filled[0])
		filled[1] += gain2 * (1 - filled[1])
	}
	return o.descend(begin, func(w, g []float64, from int) {
		rate, root := o.Rate(a.Rate), math.Sqrt(filled[1])
		for _, s := range spans {
			if n := min(len(w), s.end-from); n > 0 {
				kernel.Adam(w[:n], m[from:], v[from:], g[:n], gain1, gain2, root*epsilon, -rate*s.rate*root/filled[0], 1-rate*s.decay)
				w, g, from = w[n:], g[n:], from+n
			}
		}
	}), nil
}
