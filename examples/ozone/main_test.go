package main

import (
	"testing"

	"github.com/backprop/backprop"
)

func TestLMMeetsTheGoalThatMomentumMisses(t *testing.T) {
	for _, test := range []struct {
		training backprop.Training
		starts   int
		want     backprop.Stop
	}{{momentum, 1, backprop.StopEpochs}, {lm, 30, backprop.StopGoal}} {
		fit, err := experiment(structure{12, 6}, test.training, test.starts).Fit(t.Context())
		if err != nil || len(fit.Results) != test.starts {
			t.Fatalf("%d results, error %v", len(fit.Results), err)
		}
		for _, result := range fit.Results {
			if result.Stop != test.want || (result.Loss <= 1e-4) != (test.want == backprop.StopGoal) {
				t.Errorf("%T: %v, want %v", test.training.Optimizer, result, test.want)
			}
		}
	}
}
