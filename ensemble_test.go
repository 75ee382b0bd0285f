package backprop_test

import (
	"bytes"
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
)

func TestEnsemble(t *testing.T) {
	times := func(factor float64) *Network {
		net := newNet(t, 1, Dense{Units: 1, NoBias: true})
		noError(t, net.SetParams([]float64{factor}))
		return net
	}
	nets, x := []*Network{times(1), times(5)}, mat.NewDense(1, 1, []float64{1e200})
	for _, c := range []struct {
		weights      []float64
		mean, spread float64
	}{{nil, 3, 2}, {[]float64{1.5e308, 0.5e308}, 2, math.Sqrt(3)}, {[]float64{0, 7}, 5, 0}} {
		e := surely(LoadEnsemble(bytes.NewReader(savedBytes(t, Ensemble{Networks: nets, Weights: c.weights}))))
		got := []float64{surely(e.Predict(x)).At(0, 0) / 1e200, surely(e.Spread(x)).At(0, 0) / 1e200}
		wantNear(t, "mean and spread", got, []float64{c.mean, c.spread}, 1e-12)
	}
	weighted := func(weights ...float64) error { return errorOf(Ensemble{Networks: nets, Weights: weights}.Predict(x)) }
	wantErrors(t, map[string]error{
		"no networks":     Ensemble{}.Save(new(bytes.Buffer)),
		"network 1 of":    errorOf(Ensemble{Networks: []*Network{nets[0], nil}}.Spread(x)),
		"must agree":      errorOf(Ensemble{Networks: []*Network{nets[0], tanhNet(t, 1, 2, 2)}}.Predict(x)),
		"x is nil":        errorOf(Ensemble{Networks: nets}.Predict(nil)),
		"1 weights for 2": weighted(1),
		"Weights is NaN":  weighted(1, math.NaN()),
		"all 0":           weighted(0, 0),
		"use LoadNetwork": errorOf(LoadEnsemble(bytes.NewReader(savedBytes(t, nets[0])))),
	})
}
