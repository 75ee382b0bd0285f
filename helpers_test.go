package backprop_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// The tests of networks and training stand outside the package, as users do,
// so that their own layers and losses take the paths that users' types take.

func newNet(t testing.TB, inputs int, layers ...Layer) *Network {
	t.Helper()
	net, err := New(inputs, layers...)
	NoError(t, err)
	return net
}

// tanhNet has one hidden layer, and linear outputs.
func tanhNet(t testing.TB, inputs, hidden, outputs int) *Network {
	t.Helper()
	return newNet(t, inputs, Dense{Units: hidden, Activation: Tanh{}}, Dense{Units: outputs})
}

func trainNet(t testing.TB, net *Network, x, y mat.Matrix, training Training) Result {
	t.Helper()
	result, err := net.Train(t.Context(), x, y, training)
	NoError(t, err)
	return result
}

// trainedParams trains a copy of net.
func trainedParams(t testing.TB, net *Network, x, y mat.Matrix, training Training) []float64 {
	t.Helper()
	net = net.Clone()
	trainNet(t, net, x, y, training)
	return net.Params()
}

// weightsOfLayers returns their weights and biases, end to end.
func weightsOfLayers(net *Network, layers ...int) (all []float64) {
	for _, i := range layers {
		if weights, biases, _ := net.Weights(i); weights != nil {
			all = append(append(all, NumbersOf(weights)...), biases...)
		}
	}
	return all
}

func netOutputs(t testing.TB, net *Network, x mat.Matrix) *mat.Dense {
	t.Helper()
	out, err := net.Predict(x)
	NoError(t, err)
	return out
}

func netLoss(t testing.TB, net *Network, x, y mat.Matrix, loss Loss) float64 {
	t.Helper()
	mean, err := net.Loss(x, y, loss)
	NoError(t, err)
	return mean
}

// noisySine is a period and a half of a sine, over x from −1 to 1.
func noisySine(rows int, noise float64, seed uint64) (x, y *mat.Dense) {
	x, y = mat.NewDense(rows, 1, floats.Span(make([]float64, rows), -1, 1)), NormalMatrix(rows, 1, seed)
	y.Apply(func(i, _ int, e float64) float64 { return math.Sin(1.5*math.Pi*x.At(i, 0)) + noise*e }, y)
	return x, y
}

// startFunc is an Optimizer written in place.
type startFunc func(*Objective) (Step, error)

func (f startFunc) Start(o *Objective) (Step, error) { return f(o) }

// stepping is an Optimizer that calls f for each step.
func stepping(f func(o *Objective, w []float64)) Optimizer {
	return startFunc(func(o *Objective) (Step, error) {
		return func(w []float64) (Stop, error) {
			f(o, w)
			return StopNone, nil
		}, nil
	})
}

// centralSlopes differentiates f by *v to the fourth order.
func centralSlopes(v *float64, h float64, f func() []float64) (slopes []float64) {
	center := *v
	for _, point := range [][2]float64{{-2, 1}, {-1, -8}, {1, 8}, {2, -1}} {
		*v = center + point[0]*h
		values := f()
		if slopes == nil {
			slopes = make([]float64, len(values))
		}
		floats.AddScaled(slopes, point[1]/(12*h), values)
	}
	*v = center
	return slopes
}

// Disguises hide a built-in type from the paths that are chosen by exact type.
type (
	disguisedLayer      struct{ Layer }
	disguisedActivation struct{ Activation }
	disguisedLoss       struct{ Loss }
)
