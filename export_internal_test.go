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

func TestExportKnowsLongIntegerCategories(t *testing.T) {
	const long = 1e15 + 1
	table := judged(NewTable(FloatColumn("code", []float64{long, 2, long, 2}), FloatColumn("y", []float64{1, 2, 1, 2})))
	reg := judged(FitRegressor(t.Context(), table, []string{"y"}, FitOptions{Categories: []string{"code"}}))
	category, _ := judged(reg.fitted()).Encoding.Columns[0].formulaOn(nil)
	if slot, ok := category.Numbers[long]; !ok || slot == category.Unseen || slot == category.Numbers[2] {
		t.Errorf("got %+v", category)
	}
}
