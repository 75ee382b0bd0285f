package backprop

import (
	"cmp"
	"fmt"
	"math"
)

// Rprop is resilient back-propagation, MATLAB's trainrp (Riedmiller and Braun,
// 1993), in the form that PyTorch has too (iRprop−: Igel and Hüsken, 2000).
// Each weight moves against its gradient by a step of its own, whatever the
// gradient's size. The step grows by 1.2 while the sign holds; when the sign
// turns it is halved, and the weight rests once. It trains on all rows at once.
type Rprop struct {
	Step    float64 // the first; 0: 0.07
	MaxStep float64 // 0: 50
}

// Start implements [Optimizer].
func (r Rprop) Start(o *Objective) (Step, error) {
	if err := firstError(o.check(), checkNotNegative("Step", r.Step), checkNotNegative("MaxStep", r.MaxStep)); err != nil {
		return nil, err
	}
	const shortest = 1e-12 // from which a step can soon grow back
	first, longest := cmp.Or(r.Step, 0.07), cmp.Or(r.MaxStep, 50)
	if r.Step > longest {
		return nil, fmt.Errorf("its Step is %v, which is above the MaxStep of %v", r.Step, longest)
	}
	o.RequireSteady()
	steps, signs := o.State(o.Len()), o.State(o.Len())
	return func(w []float64) (Stop, error) {
		_, grad := o.Gradient(w)
		for i, g := range grad {
			step, sign := cmp.Or(steps[i], first), 0.0
			if g != 0 {
				sign = math.Copysign(1, g)
			}
			switch sign * signs[i] {
			case 1:
				step *= 1.2
			case -1:
				step, sign = max(step/2, shortest), 0
			}
			steps[i], signs[i] = min(step, longest), sign
			w[i] -= sign * steps[i]
		}
		return StopNone, nil
	}, nil
}
