package engine

import (
	"math"

	"github.com/backprop/backprop/internal/kernel"
)

// A Descent moves each weight by its own gradient.
type Descent struct {
	Updates []Update     // in order, up to the last weight
	Moments [2][]float64 // a number for each weight, if the rules keep them
	Adjustment
}

// An Update is how the weights move from the End of the last Update on.
type Update struct {
	End    int
	Rule   kernel.Rule
	Shrink float64 // then each moves so far towards 0, as in the lasso
}

// An Adjustment clips the loss's gradient and then adds that of the decay, in
// PyTorch's order. 0 means none.
type Adjustment struct {
	ClipValue, ClipNorm, Decay float64
}

// Adjust applies a to a gradient at w. With a ClipNorm it must be the whole gradient.
func Adjust[T kernel.Float](a Adjustment, grad, w []T) {
	if limit := T(a.ClipValue); a.ClipValue > 0 {
		for i, g := range grad {
			grad[i] = min(max(g, -limit), limit)
		}
	}
	scale := 1.0
	if a.ClipNorm > 0 {
		scale = min(1, a.ClipNorm/Length(grad))
	}
	if scale != 1 || a.Decay != 0 {
		kernel.Combine(grad, scale, grad, a.Decay, w)
	}
}

// Length is the Euclidean norm.
func Length[T kernel.Float](v []T) float64 {
	least := 1e-280
	if !isWide[T]() {
		least = 1e-28
	}
	if squares := float64(kernel.Dot(v, v)); squares > least && squares <= math.MaxFloat64 {
		return math.Sqrt(squares)
	}
	length := 0.0 // slower, but safe from overflow and underflow
	for _, x := range v {
		length = math.Hypot(length, float64(x))
	}
	return length
}

// descent is what an evaluator keeps between steps.
type descent[T kernel.Float] struct {
	of         *Descent
	moments    [2][]T
	adjustment Adjustment // what is left to do on each stretch
	ahead      bool       // the evaluator's own weights are newer than the caller's
	task       func(worker, i int)
}

func (e *evaluator[T]) Step(w []float64, b *Batch, d *Descent) float64 {
	if !e.descent.ahead {
		e.use(w)
	}
	if step, ok := e.plainStep(b, d); ok {
		loss := e.evaluate(b, training|backward|addGradient, step)
		e.moved(w)
		return loss
	}
	loss := e.evaluate(b, training|backward, 1)
	if !e.abandoned.Load() {
		e.descend(d)
		e.moved(w)
	}
	return loss
}

// plainStep reports whether the layers can add their gradient, times a step,
// straight to the weights. On a few rows, writing it and reading it back is most of the work.
func (e *evaluator[T]) plainStep(b *Batch, d *Descent) (step float64, ok bool) {
	mostRows := min(2*shardRows-1, e.blockRows)
	if !isWide[T]() {
		mostRows = min(4, mostRows) // each row's part is rounded as it is added
	}
	step, ok = d.Updates[0].Rule.PlainStep()
	simple := len(d.Updates) == 1 && d.Updates[0].Shrink == 0 && d.Adjustment == Adjustment{}
	return step, ok && simple && b.Size <= mostRows
}

func (e *evaluator[T]) Descend(w []float64, d *Descent, unchanged bool) {
	if !unchanged {
		e.use(w)
	}
	e.descend(d)
	e.moved(w)
}

// moved notes a step. In float64 the caller may look at w at once.
func (e *evaluator[T]) moved(w []float64) {
	if !isWide[T]() {
		e.descent.ahead = true
	} else if &same[float64](e.weights)[0] != &w[0] {
		kernel.ConvertSlice(w, e.weights)
	}
}

func (e *evaluator[T]) SyncWeights(w []float64) {
	if e.descent.ahead {
		kernel.ConvertSlice(w, e.weights)
		e.descent.ahead = false
	}
}

func (e *evaluator[T]) SyncMoments() {
	if d := e.descent.of; d != nil && !isWide[T]() {
		for i, moments := range d.Moments {
			kernel.ConvertSlice(moments, e.descent.moments[i])
		}
	}
}

func (e *evaluator[T]) ReloadMoments() { e.descent.of = nil }

// follow takes up the moments of d.
func (e *evaluator[T]) follow(d *Descent) {
	s := &e.descent
	s.of, s.task = d, e.updatePart
	for i, moments := range d.Moments {
		if isWide[T]() {
			s.moments[i] = same[T](moments)
			continue
		}
		s.moments[i] = resized(s.moments[i], len(moments))
		kernel.ConvertSlice(s.moments[i], moments)
	}
}

func (e *evaluator[T]) descend(d *Descent) {
	s := &e.descent
	if s.of != d {
		e.follow(d)
	}
	s.adjustment = d.Adjustment
	if d.ClipNorm > 0 {
		e.mergeAll()
		Adjust(d.Adjustment, e.shards[0].gradient, e.weights)
		s.adjustment = Adjustment{}
	}
	if n := len(e.weights); n <= stretch {
		e.update(0, e.merged(0, n))
	} else {
		e.Team.Do(e.weightParts(), s.task)
	}
	e.unmerged = 0
}

func (e *evaluator[T]) updatePart(_, i int) {
	from, to := e.weightPart(i)
	for ; from < to; from += stretch {
		e.update(from, e.merged(from, min(from+stretch, to)))
	}
}

// update moves the weights from the given one on by their gradient.
func (e *evaluator[T]) update(from int, grad []T) {
	s := &e.descent
	if s.adjustment != (Adjustment{}) {
		Adjust(s.adjustment, grad, e.weights[from:])
	}
	m, v := s.moments[0], s.moments[1]
	for i := range s.of.Updates {
		u := &s.of.Updates[i]
		n := min(len(grad), u.End-from)
		if n <= 0 {
			continue
		}
		w := e.weights[from:][:n]
		kernel.Descend(&u.Rule, w, m[min(from, len(m)):], v[min(from, len(v)):], grad)
		if u.Shrink > 0 {
			kernel.Shrink(w, w, u.Shrink)
		}
		grad, from = grad[n:], from+n
	}
}
