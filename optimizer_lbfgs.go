package backprop

import (
	"cmp"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/linesearch"
)

// LBFGS infers the curvature from how the gradient changed over its latest
// steps (Liu and Nocedal, 1989). It needs no learning rate and little memory, so
// it suits networks too large for [LevenbergMarquardt]. An epoch is one direction
// and a search along it, which mostly takes one gradient. It trains on all rows
// at once, and stops with [StopChange] when no step lowers the loss.
type LBFGS struct {
	Memory int // steps remembered, each of 16 bytes a weight; 0: 10
}

// Start implements [Optimizer].
func (l LBFGS) Start(o *Objective) (Step, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	if l.Memory < 0 || l.Memory > 1000 {
		return nil, fmt.Errorf("its Memory is %d; it must be from 0 to 1000", l.Memory)
	}
	o.RequireSteady()
	n, memory := o.Len(), cmp.Or(l.Memory, 10)
	r := &lbfgsRun{
		o:         o,
		count:     o.State(1),
		products:  o.State(memory),
		pairs:     o.State(2 * n * memory),
		shares:    make([]float64, memory),
		grad:      make([]float64, n),
		direction: make([]float64, n),
		trial:     make([]float64, n),
	}
	return r.step, nil
}

type lbfgsRun struct {
	o *Objective

	pairs    []float64 // a ring of the latest steps s and changes of gradient y
	products []float64 // s·y for each
	count    []float64 // how many there have been

	shares, grad, direction, trial []float64
}

func (r *lbfgsRun) pair(k int) (s, y []float64, product *float64) {
	n, slot := len(r.grad), k%len(r.products)
	return r.pairs[2*slot*n:][:n], r.pairs[(2*slot+1)*n:][:n], &r.products[slot]
}

func (r *lbfgsRun) step(w []float64) (Stop, error) {
	loss, grad := r.o.Gradient(w)
	copy(r.grad, grad)
	r.aim()
	distance, err := r.search(w, loss)
	switch {
	case err != nil:
		return StopNone, err
	case distance == 0 && r.count[0] == 0:
		return StopChange, nil
	case distance == 0: // the memory misleads: try straight downhill
		r.count[0] = 0
		return r.step(w)
	}
	floats.AddScaled(w, distance, r.direction)
	_, grad = r.o.Gradient(w)
	floats.Scale(distance, r.direction)
	change := floats.SubTo(r.trial, grad, r.grad)
	if curvature := floats.Dot(r.direction, change); curvature > 0 {
		s, y, product := r.pair(int(r.count[0]))
		copy(s, r.direction)
		copy(y, change)
		*product = curvature
		r.count[0]++
	}
	return StopNone, nil
}

// aim sets the direction to −H⁻¹·gradient by the two-loop recursion
// (Nocedal and Wright, 2006, algorithm 7.4).
func (r *lbfgsRun) aim() {
	d := floats.ScaleTo(r.direction, -1, r.grad)
	end := int(r.count[0])
	if end <= 0 {
		floats.Scale(1/floats.Norm(d, 2), d)
		return
	}
	oldest := max(0, end-len(r.products))
	for k := end - 1; k >= oldest; k-- {
		s, y, product := r.pair(k)
		r.shares[k-oldest] = floats.Dot(s, d) / *product
		floats.AddScaled(d, -r.shares[k-oldest], y)
	}
	_, y, product := r.pair(end - 1)
	floats.Scale(*product/floats.Dot(y, y), d)
	for k := oldest; k < end; k++ {
		s, y, product := r.pair(k)
		floats.AddScaled(d, r.shares[k-oldest] - floats.Dot(y, d) / *product, s)
	}
}

// search returns how far along the direction the lowest loss was found,
// or 0 if none is below that at w.
func (r *lbfgsRun) search(w []float64, loss float64) (best float64, err error) {
	slope := floats.Dot(r.grad, r.direction)
	if !(slope < 0) {
		return 0, nil
	}
	distance, lowest := 1.0, loss
	search := linesearch.New(loss, slope)
	for range 30 {
		if err := r.o.Err(); err != nil {
			return 0, err
		}
		there, grad := r.o.Gradient(floats.AddScaledTo(r.trial, w, distance, r.direction))
		if there < lowest {
			best, lowest = distance, there
		}
		if !check.IsFinite(there) { // nothing to interpolate
			distance /= 10
			search = linesearch.New(loss, slope)
			continue
		}
		trial := linesearch.Point{Step: distance, Value: there, Slope: floats.Dot(grad, r.direction)}
		next, more := search.Next(trial)
		if !more || !(next > 1e-250) {
			break
		}
		distance = next
	}
	return best, nil
}
