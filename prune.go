package backprop

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// lastHiddenLayer finds the last Dense layer that has another after it.
func lastHiddenLayer(layers []Layer) (at int, hidden Dense, err error) {
	outputSeen := false
	for i, layer := range slices.Backward(layers) {
		d, ok := byValue(layer).(Dense)
		if ok && outputSeen {
			return i, d, nil
		}
		outputSeen = outputSeen || ok
	}
	return 0, Dense{}, errors.New("backprop: there is no hidden Dense layer to resize; put one in the Layers, such as Dense{Units: 12, Activation: Tanh{}}")
}

// prunableLayers finds the last hidden layer and the Dense layer that it feeds.
func prunableLayers(layers []Layer) (hidden, next int, err error) {
	if hidden, _, err = lastHiddenLayer(layers); err != nil {
		return 0, 0, err
	}
	for next = hidden + 1; ; next++ {
		switch byValue(layers[next]).(type) {
		case Dense:
			return hidden, next, nil
		case Dropout:
		default:
			return 0, 0, fmt.Errorf("backprop: cannot prune a layer that is followed by %s; use Grow", describe(layers[next]))
		}
	}
}

// upTo is a view of n, for predicting, that ends with the given layer.
func (n *Network) upTo(layer int) *Network {
	return &Network{stages: n.stages[:layer+1], params: n.params, state: n.state}
}

// withoutWeakestUnit returns n less one unit of its last hidden layer.
//
// Let P be the inverse of the covariance of the units' outputs on x. By least
// squares the others imitate unit u with the coefficients −P[u][k]/P[u][u], and
// miss a variance of 1/P[u][u]. Times the square of u's outgoing weights, that
// is what the next layer loses. The unit for which it is least hands its weights on.
func (n *Network) withoutWeakestUnit(x *mat.Dense) (*Network, error) {
	layers := n.Layers()
	at, nextAt, err := prunableLayers(layers)
	if err != nil {
		return nil, err
	}
	outputs, err := n.upTo(at).Predict(x)
	if err != nil {
		return nil, err
	}
	hidden, next, params := layers[at].(Dense), layers[nextAt].(Dense), n.Params()
	means, precision, err := unitPrecision(outputs, !next.NoBias)
	if err != nil {
		return nil, err
	}
	incomingAt, outgoingAt := n.stages[at].params, n.stages[nextAt].params
	outgoing, biases := next.split(params[outgoingAt:][:n.stages[nextAt].Params], hidden.Units)
	losses := make([]float64, hidden.Units)
	for u := range losses {
		losses[u] = floats.Dot(outgoing.Row(u), outgoing.Row(u)) / precision.At(u, u)
	}
	weakest := floats.MinIdx(losses)
	handed := slices.Clone(outgoing.Row(weakest))
	for k := range hidden.Units {
		share := precision.At(weakest, k) / precision.At(weakest, weakest)
		floats.AddScaled(outgoing.Row(k), -share, handed)
		floats.AddScaled(biases, share*means[k], handed[:len(biases)])
	}

	kept := slices.Clone(params[:incomingAt])
	for i, w := range params[incomingAt:outgoingAt] {
		if i%hidden.Units != weakest {
			kept = append(kept, w)
		}
	}
	kept = append(kept, slices.Delete(params[outgoingAt:], weakest*next.Units, (weakest+1)*next.Units)...)
	hidden.Units--
	layers[at] = hidden
	smaller, err := New(n.Inputs(), layers...)
	if err != nil {
		return nil, err
	}
	copy(smaller.state, n.state)
	return smaller, smaller.SetParams(kept)
}

// unitPrecision returns the inverse covariance of the columns of outputs, about
// their means or about 0. It overwrites outputs.
func unitPrecision(outputs *mat.Dense, centered bool) (means []float64, precision *mat.SymDense, err error) {
	rows, units := outputs.Dims()
	means = make([]float64, units)
	if centered {
		for i := range rows {
			floats.AddScaled(means, 1/float64(rows), outputs.RawRowView(i))
		}
		for i := range rows {
			floats.Sub(outputs.RawRowView(i), means)
		}
	}
	precision = mat.NewSymDense(units, nil)
	precision.SymOuterK(1/float64(rows), outputs.T())
	// Without a ridge, dead or twin units would leave no inverse.
	ridge := max(1e-8*precision.Trace(), 1e-30)
	for u := range units {
		precision.SetSym(u, u, precision.At(u, u)+ridge)
	}
	var factor mat.Cholesky
	if math.IsInf(ridge, 0) || !factor.Factorize(precision) || factor.InverseTo(precision) != nil {
		return nil, nil, errors.New("backprop: the hidden units' outputs are too large to prune by; scale the inputs")
	}
	return means, precision, nil
}
