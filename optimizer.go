package backprop

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/kernel"
)

// An Optimizer is a rule for lowering the loss. Its value holds settings only,
// so it can serve many runs at once; what it learns on the way belongs in
// [Objective.State], where checkpoints find it.
type Optimizer interface {
	// Start checks the settings and begins a run.
	Start(o *Objective) (Step, error)
}

// A Step moves the weights w, in place, using one batch. It returns [StopNone]
// to go on, or a reason why no further step can help. Stopping at a goal,
// the history, validation and divergence are the training loop's business.
type Step func(w []float64) (Stop, error)

// SGD is gradient descent: w ← w − Rate·g.
type SGD struct {
	Rate float64 // 0: 0.01
}

// Start implements [Optimizer].
func (s SGD) Start(o *Objective) (Step, error) {
	if err := cmp.Or(o.check(), check.NotNegative("Rate", s.Rate)); err != nil {
		return nil, err
	}
	return o.descendAlike(nil, func(rule *kernel.Rule) {
		rule.SetPlain(-o.Rate(cmp.Or(s.Rate, 0.01)))
	}), nil
}

// Momentum is gradient descent with a velocity:
//
//	v ← Factor·v + (1 − Dampening)·g
//	w ← w − Rate·v
//
// The first step is not dampened, as in PyTorch. MATLAB's traingdm has Dampening equal to Factor.
type Momentum struct {
	Rate      float64 // 0: 0.01
	Factor    float64 // 0 is plain descent; 0.9 is usual
	Dampening float64
	Nesterov  bool // step along g + Factor·v instead; not with Dampening
}

// Start implements [Optimizer].
func (m Momentum) Start(o *Objective) (Step, error) {
	err := cmp.Or(o.check(), check.NotNegative("Rate", m.Rate),
		check.Fraction("Factor", m.Factor), check.Fraction("Dampening", m.Dampening))
	if err != nil {
		return nil, err
	}
	if m.Dampening > 0 && (m.Nesterov || m.Factor == 0) {
		return nil, errors.New("its Dampening applies only with a Factor, and without Nesterov")
	}
	velocity, begun := o.State(o.Len()), o.State(1)
	return o.descendAlike([][]float64{velocity}, func(rule *kernel.Rule) {
		rate := o.Rate(cmp.Or(m.Rate, 0.01))
		gain := 1 - m.Dampening*begun[0]
		begun[0] = 1
		if m.Nesterov {
			rule.SetMomentum(m.Factor, gain, -rate*m.Factor, -rate)
		} else {
			rule.SetMomentum(m.Factor, gain, -rate, 0)
		}
	}), nil
}

// Adam scales each weight's step by the size of its recent gradients (Kingma and Ba, 2015):
//
//	m ← Beta1·m + (1 − Beta1)·g
//	v ← Beta2·v + (1 − Beta2)·g²
//	w ← (1 − Rate·Decay)·w − Rate·m̂/(√v̂ + Epsilon)
//
// where m̂ and v̂ are m and v corrected for having started at 0.
type Adam struct {
	Rate    float64 // 0: 0.001
	Beta1   float64 // 0: 0.9
	Beta2   float64 // 0: 0.999
	Epsilon float64 // 0: 1e-8
	Decay   float64 // makes it AdamW (Loshchilov and Hutter, 2019)
}

// Start implements [Optimizer].
func (a Adam) Start(o *Objective) (Step, error) {
	err := cmp.Or(o.check(), check.NotNegative("Rate", a.Rate),
		check.Fraction("Beta1", a.Beta1), check.Fraction("Beta2", a.Beta2),
		check.NotNegative("Epsilon", a.Epsilon), check.NotNegative("Decay", a.Decay))
	if err != nil {
		return nil, err
	}
	gain1, gain2 := 1-cmp.Or(a.Beta1, 0.9), 1-cmp.Or(a.Beta2, 0.999)
	m, v, filled := o.State(o.Len()), o.State(o.Len()), o.State(2)
	return o.descendAlike([][]float64{m, v}, func(rule *kernel.Rule) {
		filled[0] += gain1 * (1 - filled[0]) // 1 − Beta1ᵗ
		filled[1] += gain2 * (1 - filled[1])
		rate, root := o.Rate(cmp.Or(a.Rate, 0.001)), math.Sqrt(filled[1])
		epsilon := root * cmp.Or(a.Epsilon, 1e-8)
		rule.SetAdam(gain1, gain2, epsilon, -rate*root/filled[0], 1-rate*a.Decay)
	}), nil
}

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
	err := cmp.Or(o.check(), check.NotNegative("Step", r.Step), check.NotNegative("MaxStep", r.MaxStep))
	if err != nil {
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
