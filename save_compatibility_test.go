package backprop_test

import (
	"bytes"
	"math"
	"reflect"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

// Files of format 1 must load in every release. Never write them again: add others beside them.

func TestNetworkOfFormat1Loads(t *testing.T) {
	n, err := backprop.LoadNetwork(bytes.NewReader(contentsOf(t, "testdata/network-1.bp")))
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(n.Layers(), everyBuiltInLayer()) {
		t.Errorf("loaded %v", n)
	}
	for i, w := range n.Params() {
		if want := float64(i*7%11-5) / 3; w != want {
			t.Errorf("weight %d is %v, want %v", i, w, want)
		}
	}
	// What it predicted when it was saved.
	got, err := n.Predict(mat.NewDense(1, 2, nil))
	if want := []float64{0.9296570549681473}; err != nil || !floats.EqualApprox(got.RawMatrix().Data, want, 1e-12) {
		t.Errorf("predicted %v, want %v: %v", got, want, err)
	}
}

func TestCheckpointsOfFormat1Resume(t *testing.T) {
	// Each file was saved after 20 epochs. Its figures are from 5 more in the run that saved it.
	for _, c := range []struct {
		file, name string
		best       int
		loss       float64
	}{
		{"trainer-1.bp", "validation", 25, 0.07645427853386223},
		{"trainer-1-lm.bp", "lm-bayesian", 0, 0.018398116145258905},
		{"trainer-1-rprop.bp", "rprop", 0, 0.12248045793453881},
		{"trainer-1-lbfgs.bp", "lbfgs", 0, 0.06848191890050102},
		{"trainer-1-genetic.bp", "genetic", 0, 0.16909522672245964},
		{"trainer-1-annealing.bp", "annealing", 0, 0.14981688707530702},
		{"trainer-1-momentum.bp", "momentum", 0, 0.15455014656920218},
	} {
		trainer, err := backprop.LoadTrainer(bytes.NewReader(contentsOf(t, "testdata/"+c.file)), resumeCases()[c.name].settings(5))
		if err != nil {
			t.Fatal(err)
		}
		result := trainOnWave(t, trainer)
		if last := result.History[4]; last.Number != 25 || result.BestEpoch != c.best || math.Abs(last.Loss/c.loss-1) > 1e-8 {
			t.Errorf("%s: ended at %+v with best epoch %d, want loss %v and %d", c.file, last, result.BestEpoch, c.loss, c.best)
		}
	}
}
