package backprop_test

import (
	"strings"
	"testing"

	. "github.com/backprop/backprop"
)

func TestProgressAndResultsInWords(t *testing.T) {
	var log strings.Builder
	e := Epoch{Number: 7, Loss: 0.5, ValidationLoss: 0.25, EffectiveWeights: 9.5}
	PrintProgress(&log, 0, Training{Epochs: 5})(e) // in a Trainer's second call
	PrintProgress(&log, 5, Training{})(e)
	PrintProgress(nil, 1, Training{})(e)
	result := Result{Epochs: 7, Loss: 0.5, Stop: StopMu, BestEpoch: 3, ValidationLoss: 0.25, EffectiveWeights: 9.5}
	for got, want := range map[string]string{
		log.String():      "epoch 7, loss 0.5, validation loss 0.25, effective weights 9.5\n",
		result.String():   "μ limit reached after 7 epochs: loss 0.5, validation loss 0.25 at epoch 3, 9.5 effective weights",
		Stop(-1).String(): "Stop(-1)",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
