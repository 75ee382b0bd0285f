package backprop

import (
	"cmp"
	"errors"
	"math"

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
	if err := firstError(o.check(), checkNotNegative("Rate", s.Rate)); err != nil {
		return nil, err
	}
	rate := cmp.Or(s.Rate, 0.01)
	step := o.descend(nil, func(w, g []float64, _ int) { kernel.Combine(w, 1, w, -o.Rate(rate), g) })
	return o.descendInPlace(rate, step), nil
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
	err := firstError(o.check(), checkNotNegative("Rate", m.Rate), checkFraction("Factor", m.Factor), checkFraction("Dampening", m.Dampening))
	if err != nil {
		return nil, err
	}
	if m.Dampening > 0 && (m.Nesterov || m.Factor == 0) {
		return nil, errors.New("its Dampening applies only with a Factor, and without Nesterov")
	}
	velocity, begun := o.State(o.Len()), o.State(1)
	var gain, byVelocity, byGradient float64
	begin := func() {
		rate := o.Rate(cmp.Or(m.Rate, 0.01))
		gain, begun[0] = 1-m.Dampening*begun[0], 1
		if byVelocity = -rate; m.Nesterov {
			byVelocity, byGradient = -rate*m.Factor, -rate
		}
	}
	return o.descend(begin, func(w, g []float64, from int) {
		kernel.Momentum(w, velocity[from:], g, m.Factor, gain, byVelocity, byGradient)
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
	err := firstError(o.check(), checkNotNegative("Rate", a.Rate), checkFraction("Beta1", a.Beta1), checkFraction("Beta2", a.Beta2),
		checkNotNegative("Epsilon", a.Epsilon), checkNotNegative("Decay", a.Decay))
	if err != nil {
		return nil, err
	}
	gain1, gain2 := 1-cmp.Or(a.Beta1, 0.9), 1-cmp.Or(a.Beta2, 0.999)
	m, v, filled := o.State(o.Len()), o.State(o.Len()), o.State(2)
	var epsilon, step, keep float64
	begin := func() {
		filled[0] += gain1 * (1 - filled[0]) // 1 − Beta1ᵗ
		filled[1] += gain2 * (1 - filled[1])
		rate, root := o.Rate(cmp.Or(a.Rate, 0.001)), math.Sqrt(filled[1])
		epsilon, step, keep = root*cmp.Or(a.Epsilon, 1e-8), -rate*root/filled[0], 1-rate*a.Decay
	}
	return o.descend(begin, func(w, g []float64, from int) {
		kernel.Adam(w, m[from:], v[from:], g, gain1, gain2, epsilon, step, keep)
	}), nil
}
