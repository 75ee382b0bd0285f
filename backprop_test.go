package backprop_test

import (
	"math"
	"strings"
	"testing"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// The weights make every sum a logarithm, so that all that follows is a plain fraction.
func TestTraceAgreesWithAStepWorkedByHand(t *testing.T) {
	ln3 := math.Log(3)
	net := newNet(t, 1, Dense{Units: 2, Activation: Sigmoid{}}, Dense{Units: 2, Activation: Softmax{}})
	NoError(t, net.SetParams([]float64{ln3 / 2, -ln3, 0, 2 * ln3, 4 * ln3, 0, 0, 4 * ln3, 0, 0}))
	trace := Must(net.Trace([]float64{2}, []float64{0, 1}, nil))
	hidden, last := trace.Layers[0], trace.Layers[1]
	// δ is p − target at the last layer, and before it y·(1 − y)·Σ w·δ.
	δ0, δ1 := 3.0/16*4*ln3*0.75, 0.25*4*ln3*-0.75
	for what, pair := range map[string][2][]float64{
		"hidden sums":    {hidden.Sums, {ln3, 0}},
		"hidden outputs": {hidden.Outputs, {0.75, 0.5}},
		"logits":         {last.Sums, {3 * ln3, 2 * ln3}},
		"probabilities":  {last.Outputs, {0.75, 0.25}},
		"loss":           {{trace.Loss}, {math.Log(4)}},
		"last δ":         {last.Deltas, {0.75, -0.75}},
		"hidden δ":       {hidden.Deltas, {δ0, δ1}},
		"last weights":   {NumbersOf(last.WeightGradient), {0.5625, -0.5625, 0.375, -0.375}},
		"hidden biases":  {hidden.BiasGradient, {δ0, δ1}},
		"gradient":       {trace.Gradient, {2 * δ0, 2 * δ1, δ0, δ1, 0.5625, -0.5625, 0.375, -0.375, 0.75, -0.75}},
	} {
		WantNear(t, what, pair[0], pair[1], 1e-14)
	}
}

func TestTraceOfALargeNetworkPrintsACorner(t *testing.T) {
	net := newNet(t, 300, Dense{Units: 200, Activation: Tanh{}}, Dropout{Rate: 0.5}, disguisedLayer{Dense{Units: 1}})
	text := Must(net.Trace(NumbersOf(NormalMatrix(1, 300, 1)), []float64{1}, nil)).String()
	if len(text) > 3000 || !strings.Contains(text, "…") || strings.Contains(text, " \n") {
		t.Error(text)
	}
}

func TestTraceRefusesBadRows(t *testing.T) {
	net, one := newNet(t, 1, Dense{Units: 1, Activation: Sigmoid{}}), []float64{1}
	WantErrors(t, map[string]error{
		"row has length 0":    ErrorOf(net.Trace(nil, one, nil)),
		"there are 0 targets": ErrorOf(net.Trace(one, nil, nil)),
		"has NaN":             ErrorOf(net.Trace(one, []float64{math.NaN()}, nil)),
		"needs probabilities": ErrorOf(net.Trace(one, []float64{2}, CrossEntropy{})),
		"trace is not finite": ErrorOf(net.Trace(one, []float64{1e200}, nil)),
	})
}
