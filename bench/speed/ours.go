package main

import (
	"context"

	"github.com/backprop/backprop"
	"gonum.org/v1/gonum/mat"
)

// leastEpochs spreads the cost of a call to Train, which checks the data first
// and computes the loss last, over a few epochs where the peers do just one.
const leastEpochs = 5

var activations = map[string]backprop.Activation{
	"sigmoid": backprop.Sigmoid{},
	"tanh":    backprop.Tanh{},
	"relu":    backprop.ReLU{},
	"leaky":   backprop.LeakyReLU{},
	"selu":    backprop.SELU{},
	"silu":    backprop.SiLU{},
}

// ourTrial does the problem through the public API.
func ourTrial(p *problem, precision int) (trial, error) {
	net, err := newNetwork(p)
	if err != nil {
		return trial{}, err
	}
	x := laidOut(p.x, p.layout)
	if p.learns() {
		outputs := func() (*mat.Dense, error) { return net.Predict(x) }
		return trial{step: trainingStep(p, precision, net, x), outputs: outputs}, nil
	}
	if precision == 32 {
		return float32Prediction(p, net)
	}
	out := mat.NewDense(p.Rows, p.outputs(), nil)
	if p.Rows == 1 {
		dst, row := out.RawRowView(0), p.x.RawRowView(0)
		return repeated(p, out, func() error { return net.PredictRow(dst, row) }), nil
	}
	return repeated(p, out, func() error { return net.PredictTo(out, x) }), nil
}

// float32Prediction has its rows in a slice, which has no layout.
func float32Prediction(p *problem, net *backprop.Network) (trial, error) {
	fast, err := net.Float32()
	if err != nil {
		return trial{}, err
	}
	rows := converted[float32](p.x.RawMatrix().Data)
	dst := make([]float32, p.Rows*p.outputs())
	t := repeated(p, nil, func() error { return fast.Predict(dst, rows) })
	t.outputs = func() (*mat.Dense, error) {
		return mat.NewDense(p.Rows, p.outputs(), converted[float64](dst)), nil
	}
	return t, nil
}

func converted[To, From float32 | float64](numbers []From) []To {
	result := make([]To, len(numbers))
	for i, v := range numbers {
		result[i] = To(v)
	}
	return result
}

func newNetwork(p *problem) (*backprop.Network, error) {
	var layers []backprop.Layer
	for _, units := range p.Shape[1 : len(p.Shape)-1] {
		layers = append(layers, backprop.Dense{Units: units, Activation: activations[p.Act]})
	}
	last := backprop.Dense{Units: p.outputs()}
	if p.Loss == "ce" {
		last.Activation = backprop.Softmax{}
	}
	net, err := backprop.New(p.Shape[0], append(layers, last)...)
	if err != nil {
		return nil, err
	}
	return net, net.SetParams(p.params)
}

func trainingStep(p *problem, precision int, net *backprop.Network, x mat.Matrix) func() (int, error) {
	y := laidOut(p.y, p.layout)
	training := backprop.Training{
		Epochs: max(leastEpochs, p.repeats()), BatchSize: p.Batch, Float32: precision == 32,
	}
	switch {
	case p.Task == "lm":
		// From this much damping ten steps in a row are accepted, so each
		// epoch makes one trial, as the peers' iterations do.
		training = backprop.Training{Optimizer: backprop.LevenbergMarquardt{Mu: 1e9}, Epochs: 10}
	case p.Opt == "adam":
		training.Optimizer = backprop.Adam{Rate: p.Rate}
	case p.Opt == "momentum":
		training.Optimizer = backprop.Momentum{Rate: p.Rate, Factor: 0.9}
	default:
		training.Optimizer = backprop.SGD{Rate: p.Rate}
	}
	return func() (int, error) {
		if p.Task == "lm" {
			if err := net.SetParams(p.params); err != nil {
				return 0, err
			}
		}
		training.Seed++
		result, err := net.Train(context.Background(), x, y, training)
		if err != nil {
			return 0, err
		}
		return result.Epochs, nil
	}
}

// laidOut returns a matrix equal to m, stored as the layout says.
func laidOut(m *mat.Dense, layout string) mat.Matrix {
	switch layout {
	case "transposed":
		return mat.DenseCopyOf(m.T()).T()
	case "strided":
		rows, columns := m.Dims()
		view := mat.NewDense(rows, columns+3, nil).Slice(0, rows, 1, columns+1).(*mat.Dense)
		view.Copy(m)
		return view
	}
	return m
}
