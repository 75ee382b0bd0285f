package main

import (
	"testing"

	"github.com/backprop/backprop"
)

func TestNineInTenSeedsMeetTheGoal(t *testing.T) {
	net, err := backprop.New(len(inputs), layers...)
	if err != nil {
		t.Fatal(err)
	}
	met := 0
	for seed := range uint64(100) {
		net.Init(seed)
		result, err := net.Train(t.Context(), x, y, trainlm)
		if err != nil {
			t.Fatal(err)
		}
		if result.Loss <= 0.001 && result.Epochs <= 100 {
			met++
		}
	}
	if met < 90 {
		t.Errorf("%d of 100 seeds meet the goal, want 90 or more", met)
	}
}
