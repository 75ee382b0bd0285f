package backprop

import (
	"testing"

	"github.com/backprop/backprop/internal/formula"
)

func TestEveryBuiltInTypeHasAFormula(t *testing.T) {
	numbers := make([]float64, 100)
	for _, builtIn := range builtInTypes {
		if layer, ok := builtIn.(Layer); ok && layerFormula(formula.NewInput(2), layer, numbers, numbers) == nil {
			t.Errorf("layerFormula has no case for %T", layer)
		}
		if a, ok := builtIn.(Activation); ok {
			if _, ok := activationFormula(a); !ok {
				t.Errorf("activationFormula has no case for %T", a)
			}
		}
	}
}
