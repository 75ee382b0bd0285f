package main

import "testing"

func TestReaches98Percent(t *testing.T) {
	for _, s := range []setup{byDescent, byLM} {
		for seed := range uint64(2) {
			result, accuracy, err := s.train(t.Context(), seed)
			if err != nil || accuracy < 0.98 {
				t.Errorf("%s from seed %d: accuracy %v after %d epochs, error %v",
					s.name, seed, accuracy, result.Epochs, err)
			}
		}
	}
	if byLM.training.Epochs > 20 {
		t.Error("Levenberg-Marquardt should need no more than 20 epochs")
	}
}
