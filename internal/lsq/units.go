package lsq

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/kernel"
)

// Units let a regularised fit work as if the targets had a mean of 0 and
// a variance of 1. Decay and damping then act on the standard weights: those that the
// last layer would have in that case. A nil *Units changes nothing.
type Units struct {
	state  []float64 // the targets' common deviation, 0 until it is known, and then their means
	first  int       // where the last layer's weights begin
	biases bool      // whether they end with biases
}

// NewUnits returns those for a last layer whose weights begin at first. The state, which
// the caller keeps, has one number more than the layer has outputs; zeros mean unknown units.
func NewUnits(state []float64, first int, biases bool) *Units {
	return &Units{state: state, first: first, biases: biases}
}

// Unknown reports whether Learn is yet to be called.
func (u *Units) Unknown() bool { return u != nil && u.scale() == 0 }

func (u *Units) scale() float64   { return u.state[0] }
func (u *Units) means() []float64 { return u.state[1:] }

// Variance is that of the targets, which divides the loss.
func (u *Units) Variance() float64 {
	if u == nil {
		return 1
	}
	return u.scale() * u.scale()
}

// Learn sets the units. It also stretches and shifts each output in w to fit its
// target best, so that the first weights, too, are the same in any units.
func (u *Units) Learn(w []float64, moments []Moments) {
	outputs, last := len(moments), w[u.first:]
	variance := 0.0
	for k, m := range moments {
		if !u.biases {
			m = m.AboutZero()
		}
		variance += m.TargetVariance / float64(outputs)
		stretch := m.Covariance / m.OutputVariance
		if !(m.OutputVariance > 1e-20*m.OutputMean*m.OutputMean) || math.IsInf(stretch, 0) {
			stretch = 0 // the output is constant
		}
		for i := k; i < len(last); i += outputs {
			last[i] *= stretch
		}
		u.means()[k] = m.TargetMean
		last[len(last)-outputs+k] += m.TargetMean - stretch*m.OutputMean
	}
	u.state[0] = 1
	if variance > 1e-280 {
		u.state[0] = math.Sqrt(variance)
	}
}

// origin returns the weight i of the last layer whose standard weight is 0.
func (u *Units) origin(i, weights int) float64 {
	if k := i - (weights - len(u.means())); k >= 0 {
		return u.means()[k]
	}
	return 0
}

// Standardize turns weights into standard weights.
func (u *Units) Standardize(w []float64) {
	if u == nil {
		return
	}
	for i := u.first; i < len(w); i++ {
		w[i] = (w[i] - u.origin(i, len(w))) / u.scale()
	}
}

// StandardizeTargets turns targets into those that suit the standard weights.
func (u *Units) StandardizeTargets(targets kernel.Matrix) {
	for i := range targets.Rows {
		for k, v := range targets.Row(i) {
			targets.Row(i)[k] = (v - u.means()[k]) / u.scale()
		}
	}
}

// StandardizeGradient turns the loss's gradient into that of loss/variance by the standard weights.
func (u *Units) StandardizeGradient(grad []float64) {
	if u != nil {
		floats.Scale(1/u.Variance(), grad[:u.first])
		floats.Scale(1/u.scale(), grad[u.first:])
	}
}

// RestoreStep turns a change of the standard weights into one of the weights.
func (u *Units) RestoreStep(step []float64) {
	if u != nil {
		floats.Scale(u.scale(), step[u.first:])
	}
}

// Squares is the sum of the squared standard weights, in the units of the loss.
func (u *Units) Squares(w []float64) float64 {
	sum := u.Variance() * kernel.Dot(w[:u.first], w[:u.first])
	for i := u.first; i < len(w); i++ {
		offset := w[i] - u.origin(i, len(w))
		sum += offset * offset
	}
	return sum
}

// AddDecay adds the gradient of ½·decay·squares(w) to grad.
func (u *Units) AddDecay(grad []float64, decay float64, w []float64) {
	floats.AddScaled(grad[:u.first], decay*u.Variance(), w[:u.first])
	for i := u.first; i < len(w); i++ {
		grad[i] += decay * (w[i] - u.origin(i, len(w)))
	}
}

// Moments are the weighted moments of an output and its target.
type Moments struct {
	weight                                     float64
	OutputMean, TargetMean                     float64
	OutputVariance, TargetVariance, Covariance float64 // once the weights sum to 1
}

// Add is Welford's update, which loses no digits to a large mean.
func (m *Moments) Add(output, target, weight float64) {
	if weight == 0 {
		return
	}
	m.weight += weight
	outputGap, targetGap := output-m.OutputMean, target-m.TargetMean
	m.OutputMean += outputGap * (weight / m.weight)
	m.TargetMean += targetGap * (weight / m.weight)
	m.OutputVariance += weight * outputGap * (output - m.OutputMean)
	m.TargetVariance += weight * targetGap * (target - m.TargetMean)
	m.Covariance += weight * outputGap * (target - m.TargetMean)
}

// AboutZero returns the moments as if both means were 0.
func (m Moments) AboutZero() Moments {
	return Moments{
		OutputVariance: m.OutputVariance + m.OutputMean*m.OutputMean,
		TargetVariance: m.TargetVariance + m.TargetMean*m.TargetMean,
		Covariance:     m.Covariance + m.OutputMean*m.TargetMean,
	}
}
