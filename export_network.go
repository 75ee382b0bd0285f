package backprop

import (
	"errors"
	"fmt"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/kernel"
)

func (n *Network) formula() (formula.Model, error) {
	if err := n.check(); err != nil {
		return formula.Model{}, err
	}
	y, err := n.formulaOn(formula.NewInput(n.Inputs()), "layer")
	return formula.Model{Output: y}, err
}

func (e Ensemble) formula() (formula.Model, error) {
	if err := e.check(); err != nil {
		return formula.Model{}, err
	}
	y, err := e.formulaOn(formula.NewInput(e.Networks[0].Inputs()), "network")
	return formula.Model{Output: y}, err
}

// formulaOn describes the ensemble's answer for x, in values whose names begin with prefix.
func (e Ensemble) formulaOn(x *formula.Value, prefix string) (_ *formula.Value, err error) {
	answers := make([]*formula.Value, len(e.Networks))
	for i, n := range e.Networks {
		if answers[i], err = n.formulaOn(x, fmt.Sprintf("%s%dLayer", prefix, i)); err != nil {
			return nil, err
		}
	}
	return formula.NewMean(answers, e.shares()).Named("%sMean", prefix), nil
}

// formulaOn describes the network's answer for x, in values whose names begin with prefix.
func (n *Network) formulaOn(x *formula.Value, prefix string) (*formula.Value, error) {
	if !kernel.Finite(n.params) || !kernel.Finite(n.state) {
		return nil, errors.New("backprop: the network holds numbers that are not finite; train it again on scaled data")
	}
	for i, s := range n.stages {
		layer, activation := withoutActivation(s.Layer)
		x = layerFormula(x, layer, n.params[s.params:][:s.Params], n.state[s.state:][:s.State])
		if x == nil {
			return nil, notExportable(i, layer)
		}
		if activation != nil {
			call, ok := activationFormula(activation)
			if !ok {
				return nil, notExportable(i, activation)
			}
			x = x.Then(call)
		}
		x.Named("%s%d", prefix, i)
	}
	return x, nil
}

func notExportable(layer int, part any) error {
	return fmt.Errorf("backprop: layer %d uses %T, which cannot be exported; only built-in layers and activations can, so use Save", layer, part)
}

// layerFormula describes what a layer predicts for x, before its activation.
// It returns nil for a layer from another package.
func layerFormula(x *formula.Value, layer Layer, params, state []float64) *formula.Value {
	switch n := x.Width; l := layer.(type) {
	case Dense:
		dense := formula.Dense{Weights: params[:n*l.Units]}
		if !l.NoBias {
			dense.Biases = params[n*l.Units:]
		}
		return x.Then(dense)
	case BatchNorm:
		return x.Then(formula.BatchNorm{Scales: params[:n], Shifts: params[n:], Means: state[:n], Variances: state[n:], Epsilon: l.epsilon()})
	case Rescale:
		return x.Combine(formula.Sub, l.Center).Combine(formula.Div, l.Scale)
	case Dropout:
		return x
	}
	return nil
}

// plainActivations are those without a setting, by their functions.
var plainActivations = map[*formula.Function]Activation{
	formula.Sigmoid: Sigmoid{}, formula.Tanh: Tanh{}, formula.ReLU: ReLU{}, formula.SELU: SELU{}, formula.SiLU: SiLU{},
	formula.Sign: Sign{}, formula.Softmax: Softmax{}, formula.LogSoftmax: LogSoftmax{},
}

func activationFormula(a Activation) (call formula.Call, ok bool) {
	switch a := a.(type) {
	case Sigmoid:
		if a.steepness() == 1 {
			return formula.Call{Function: formula.Sigmoid}, true
		}
		return formula.Call{Function: formula.SteepSigmoid, Parameter: a.Steepness}, true
	case LeakyReLU:
		return formula.Call{Function: formula.LeakyReLU, Parameter: a.slope()}, true
	}
	for f, plain := range plainActivations {
		if a == plain {
			return formula.Call{Function: f}, true
		}
	}
	return call, false
}

// activationOf undoes activationFormula.
func activationOf(call formula.Call) Activation {
	switch {
	case call.Function == formula.SteepSigmoid:
		return Sigmoid{Steepness: call.Parameter}
	case call.Function != formula.LeakyReLU:
		return plainActivations[call.Function]
	case call.Parameter == 0: // which LeakyReLU would take for its default
		return ReLU{}
	}
	return LeakyReLU{Slope: call.Parameter}
}
