package backprop

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/check"
)

// An Initializer draws the first weights or biases of a [Dense] layer.
type Initializer interface {
	// Draw fills dst, for a layer of the given size.
	Draw(dst []float64, inputs, units int, r *rand.Rand)
}

// Uniform draws evenly between Min and Max. Equal ends give a constant.
type Uniform struct{ Min, Max float64 }

// Draw implements [Initializer].
func (u Uniform) Draw(dst []float64, _, _ int, r *rand.Rand) {
	for i := range dst {
		dst[i] = u.Min + (u.Max-u.Min)*r.Float64()
	}
}

// Normal draws from a normal distribution around 0.
type Normal struct {
	Deviation float64 // 0: 1
}

// Draw implements [Initializer].
func (n Normal) Draw(dst []float64, _, _ int, r *rand.Rand) {
	for i := range dst {
		dst[i] = cmp.Or(n.Deviation, 1) * r.NormFloat64()
	}
}

// Glorot draws evenly with variance 2/(inputs + units) (Glorot and Bengio, 2010).
type Glorot struct{}

// Draw implements [Initializer].
func (Glorot) Draw(dst []float64, inputs, units int, r *rand.Rand) {
	limit := math.Sqrt(6 / float64(inputs+units))
	Uniform{Min: -limit, Max: limit}.Draw(dst, inputs, units, r)
}

// LeCun draws normally with variance 1/inputs (LeCun et al., 1998).
type LeCun struct{}

// Draw implements [Initializer].
func (LeCun) Draw(dst []float64, inputs, units int, r *rand.Rand) {
	Normal{Deviation: math.Sqrt(1 / float64(inputs))}.Draw(dst, inputs, units, r)
}

// He draws normally with variance 2/inputs (He et al., 2015).
type He struct{}

// Draw implements [Initializer].
func (He) Draw(dst []float64, inputs, units int, r *rand.Rand) {
	Normal{Deviation: math.Sqrt(2 / float64(inputs))}.Draw(dst, inputs, units, r)
}

// NguyenWidrow spreads the steep parts of Tanh or Sigmoid units over inputs in
// [−1, 1], as MATLAB's initnw does (Nguyen and Widrow, 1990). Each unit gets a
// random direction of length m = 0.7·units^(1/inputs). The biases run evenly from
// −m to m, each times the sign of its unit's first weight. The layer stretches
// weights and biases by 2 for Tanh and by 4/Steepness for Sigmoid.
type NguyenWidrow struct{}

func (NguyenWidrow) length(inputs, units int) float64 {
	return 0.7 * math.Pow(float64(units), 1/float64(inputs))
}

// Draw implements [Initializer].
func (n NguyenWidrow) Draw(dst []float64, inputs, units int, r *rand.Rand) {
	if len(dst) != inputs*units { // the biases
		n.spread(dst, inputs)
		return
	}
	direction := make([]float64, inputs)
	for u := range units {
		Normal{}.Draw(direction, inputs, units, r)
		floats.Scale(n.length(inputs, units)/floats.Norm(direction, 2), direction)
		for i, v := range direction {
			dst[i*units+u] = v
		}
	}
}

func (n NguyenWidrow) spread(biases []float64, inputs int) {
	if len(biases) > 1 {
		m := n.length(inputs, len(biases))
		floats.Span(biases, -m, m)
	}
}

// placeCenters spreads the biases. Without the signs, units of opposite directions would share a centre.
func (n NguyenWidrow) placeCenters(biases, firstWeights []float64, inputs int) {
	n.spread(biases, inputs)
	for u := range biases {
		biases[u] *= math.Copysign(1, firstWeights[u])
	}
}

// steepRange is how far from 0 an activation is still steep enough to learn.
func steepRange(a Activation) float64 {
	switch a := a.(type) {
	case Tanh:
		return 2
	case Sigmoid:
		return 4 / a.steepness()
	}
	return 1
}

func checkInitializer(init Initializer) error {
	switch init := init.(type) {
	case Uniform:
		if !(init.Min <= init.Max && check.IsFinite(init.Max-init.Min)) {
			return fmt.Errorf("the range from %v to %v must be finite and rise", init.Min, init.Max)
		}
	case Normal:
		if init.Deviation > 1e300 {
			return errors.New("a Deviation above 1e300 would overflow")
		}
		return check.NotNegative("Deviation", init.Deviation)
	}
	return check.NotNilPointer(init)
}
