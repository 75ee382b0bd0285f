package e2e

import (
	"cmp"
	"encoding/json"
	"os"
	"testing"

	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// The cases are those of testdata/torch_steps.py.
func TestTrainingFollowsPyTorch(t *testing.T) {
	var torch struct {
		X, Y  []float64
		Cases map[string]struct{ First, Last, Sums []float64 }
	}
	data, err := os.ReadFile("testdata/torch_steps.json")
	NoError(t, err)
	NoError(t, json.Unmarshal(data, &torch))
	const rows = 11
	x, y := mat.NewDense(rows, 3, torch.X), mat.NewDense(rows, 3, torch.Y)

	momentum := Momentum{Rate: 0.1, Factor: 0.9}
	cases := map[string]struct {
		Training
		hidden, head Activation
		norm         Layer
	}{
		"SGD":        {},
		"online":     {Training: Training{BatchSize: 1}, hidden: Sigmoid{}},
		"full batch": {Training: Training{Optimizer: momentum, BatchSize: rows}, hidden: SiLU{}},
		"Momentum":   {Training: Training{Optimizer: momentum}, hidden: ReLU{}},
		"Nesterov": {
			Training: Training{Optimizer: Momentum{Rate: 0.1, Factor: 0.9, Nesterov: true}},
			hidden:   SELU{},
		},
		"dampening": {
			Training: Training{Optimizer: Momentum{Rate: 0.1, Factor: 0.9, Dampening: 0.6}},
			hidden:   LeakyReLU{},
		},
		"Adam": {Training: Training{Optimizer: Adam{}}},
		"Adam's settings": {
			Training: Training{Optimizer: Adam{Rate: 0.05, Beta1: 0.8, Beta2: 0.9, Epsilon: 1e-3}},
		},
		"AdamW":                {Training: Training{Optimizer: Adam{Rate: 0.05, Decay: 0.1}}},
		"Rprop":                {Training: Training{Optimizer: Rprop{MaxStep: 0.1}, BatchSize: rows}},
		"weight decay":         {Training: Training{Optimizer: Adam{Rate: 0.05}, WeightDecay: 0.1}},
		"full batch decay":     {Training: Training{Optimizer: momentum, WeightDecay: 0.1, BatchSize: rows}},
		"BatchNorm":            {Training: Training{Optimizer: momentum}, norm: BatchNorm{Activation: Tanh{}}},
		"BatchNorm's settings": {Training: Training{BatchSize: rows}, norm: BatchNorm{Epsilon: 0.01, Momentum: 0.3}},
		"ClipValue":            {Training: Training{ClipValue: 0.05}},
		"ClipNorm":             {Training: Training{ClipNorm: 0.5}},
		"clipping and decay": {
			Training: Training{Optimizer: momentum, WeightDecay: 0.1, ClipValue: 0.1, ClipNorm: 0.25},
		},
		"MAE":                   {Training: Training{Loss: MAE{}}},
		"Huber":                 {Training: Training{Loss: Huber{Delta: 0.5}}},
		"CrossEntropy":          {head: Softmax{}},
		"NegativeLogLikelihood": {Training: Training{Loss: NegativeLogLikelihood{}}, head: LogSoftmax{}},
		"binary":                {Training: Training{Loss: CrossEntropy{}}, head: Sigmoid{}},
		"class weights":         {Training: Training{ClassWeights: []float64{1, 5, 0.5}}, head: Softmax{}},
		"smoothing":             {Training: Training{Loss: CrossEntropy{Smoothing: 0.2}}, head: Softmax{}},
		"StepSchedule":          {Training: Training{Optimizer: momentum, Schedule: StepSchedule(2, 0.5)}},
		"CosineSchedule": {
			Training: Training{Optimizer: Adam{Decay: 0.01}, BatchSize: rows, Schedule: CosineSchedule(5)},
		},
		"CyclicSchedule": {Training: Training{BatchSize: rows, Schedule: CyclicSchedule(4, 0.2)}},
	}
	if len(cases) != len(torch.Cases) {
		t.Errorf("%d cases, but PyTorch ran %d", len(cases), len(torch.Cases))
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			want, layers := torch.Cases[name], []Layer{
				Dense{Units: 4, Activation: cmp.Or[Activation](c.hidden, Tanh{})},
			}
			if c.norm != nil {
				layers = []Layer{Dense{Units: 4}, c.norm}
			}
			layers = append(layers, Dense{Units: 3, Activation: c.head})
			c.Optimizer, c.BatchSize = cmp.Or[Optimizer](c.Optimizer, SGD{Rate: 0.1}), cmp.Or(c.BatchSize, 4)
			c.Epochs, c.InOrder = 5, true
			for inFloat32, tolerance := range map[bool]float64{false: 1e-9, true: 2e-6} {
				net := newNet(t, 3, layers...)
				NoError(t, net.SetParams(want.First))
				c.Float32 = inFloat32
				Must(net.Train(t.Context(), x, y, c.Training))
				WantNear(t, "weights", net.Params(), want.Last, tolerance)
				if c.head == nil {
					WantNear(t, "predictions", NumbersOf(Must(net.Predict(x)))[:len(want.Sums)], want.Sums, tolerance)
				}
			}
		})
	}
}
