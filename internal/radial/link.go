package radial

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/kernel"
)

// A link takes targets to the scale that they are fitted on, and predictions back.
type link struct {
	log       bool
	zero      float64 // with log: what is subtracted first
	means     []float64
	deviation float64
	ceiling   float64 // with log: the logarithm of the largest prediction
	smearing  float64 // with log: the logarithm of the ratio of a mean to a median
}

// newLink returns the link that standardises a sample's targets, or their logarithms.
func (f *fitter) newLink(s sample, log bool) link {
	l := link{log: log, means: make([]float64, s.y.Rows), deviation: 1}
	if log {
		l.zero, l.ceiling = *f.Zero, f.ceiling
	}
	z, total, squares := l.forward(s.y), kernel.Sum(s.weights), 0.0
	for target := range l.means {
		l.means[target] = kernel.Dot(z.Row(target), s.weights) / total
		for i, v := range z.Row(target) {
			squares += s.weights[i] * (v - l.means[target]) * (v - l.means[target])
		}
	}
	const leastDeviation = 1e-9
	l.deviation = max(math.Sqrt(squares/total/float64(z.Rows)), leastDeviation)
	return l
}

func (l link) forward(y kernel.Matrix) kernel.Matrix {
	z := packed(y.Rows, y.Cols)
	for target, mean := range l.means {
		for i, v := range y.Row(target) {
			if l.log {
				v = math.Log(v - l.zero)
			}
			z.Row(target)[i] = (v - mean) / l.deviation
		}
	}
	return z
}

// backward turns predictions on the link's scale into means of the targets, in place.
func (l link) backward(z kernel.Matrix) {
	for target, mean := range l.means {
		row := z.Row(target)
		for i, v := range row {
			row[i] = v*l.deviation + mean
			if l.log {
				row[i] = math.Exp(min(row[i]+l.smearing, l.ceiling)) + l.zero
			}
		}
	}
}

// cost is minus the logarithm of the link's Jacobian, which makes the evidence of two links comparable.
func (l link) cost(y kernel.Matrix) float64 {
	cost := float64(len(y.Data)) * math.Log(l.deviation)
	for i := 0; l.log && i < len(y.Data); i++ {
		cost += math.Log(y.Data[i] - l.zero)
	}
	return cost
}

// smear sets the smearing from held-out residuals on the link's scale (Duan, 1983).
// They are first shrunk to the size of the noise, lest a poorly predicted row bias all others.
func (l *link) smear(residuals, weights []float64, noise float64) {
	total := kernel.Sum(weights)
	centered := slices.Clone(residuals)
	floats.AddConst(-kernel.Dot(residuals, weights)/total, centered)
	squares := 0.0
	for i, r := range centered {
		squares += weights[i] * r * r
	}
	factor, sum := l.deviation*math.Sqrt(noise/max(squares/total, noise)), 0.0
	for i, r := range centered {
		sum += weights[i] * math.Exp(factor*r)
	}
	l.smearing = math.Log(sum / total)
}
