package backprop

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/testutil"
)

// A type that is missing from the list would save, but load only with an example.
func TestLoaderKnowsEveryBuiltInType(t *testing.T) {
	methods := regexp.MustCompile(`(?m)^func \((?:\w+ )?([A-Z]\w*)\) (?:Forward|Draw|Eval)\(`)
	paths, _ := filepath.Glob("*.go")
	found := 0
	isTest := func(path string) bool { return strings.HasSuffix(path, "_test.go") }
	for _, path := range slices.DeleteFunc(paths, isTest) {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range methods.FindAllStringSubmatch(string(source), -1) {
			found++
			if !slices.ContainsFunc(builtInTypes, func(v any) bool { return reflect.TypeOf(v).Name() == match[1] }) {
				t.Errorf("add %s{} to builtInTypes", match[1])
			}
		}
	}
	if found == 0 {
		t.Error("no layer, activation, initializer or loss was found")
	}
}

func TestEveryBuiltInTypeHasAFormula(t *testing.T) {
	numbers := make([]float64, 100)
	for _, builtIn := range builtInTypes {
		if layer, ok := builtIn.(Layer); ok {
			if _, embeds := layer.(Embedding); embeds { // with no lookups it has no outputs
				layer = Embedding{Lookups: []Lookup{{Width: 1, Levels: 1}}}
			}
			testutil.OutcomeOf(func() { // a case may panic on a zero layer, which New would refuse
				if layerFormula(formula.NewInput(2), layer, numbers, numbers) == nil {
					t.Errorf("layerFormula has no case for %T", layer)
				}
			})
		}
		if a, ok := builtIn.(Activation); ok {
			if _, ok := activationFormula(a); !ok {
				t.Errorf("activationFormula has no case for %T", a)
			}
		}
	}
}
