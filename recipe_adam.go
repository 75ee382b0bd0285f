package backprop

import (
	"math"

	"github.com/backprop/backprop/internal/kernel"
)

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
	begin := func() {
		filled[0] += gain1 * (1 - filled[0])
		filled[1] += gain2 * (1 - filled[1])
	}
	return o.descend(begin, func(w, g []float64, from int) {
		rate, root := o.Rate(a.Rate), math.Sqrt(filled[1])
		for _, s := range spans {
			if n := min(len(w), s.end-from); n > 0 {
				kernel.Adam(w[:n], m[from:], v[from:], g[:n], gain1, gain2, root*epsilon, -rate*s.rate*root/filled[0], 1-rate*s.decay)
				if s.shrink > 0 {
					shrinkToZero(w[:n], rate*s.rate*s.shrink)
				}
				w, g, from = w[n:], g[n:], from+n
			}
		}
	}), nil
}

// shrinkToZero moves each of w so far towards 0, but not past it, as the lasso does.
func shrinkToZero(w []float64, by float64) {
	for i, v := range w {
		w[i] = v - min(max(v, -by), by)
	}
}
