package testutil

import (
	"flag"
	"math"
	"reflect"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	_ "pgregory.net/rapid" // for its flags
)

// Property tests are seeded. To search further: go test -run Random -rapid.seed 2 -rapid.checks 10000
func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
}

// mayBeMissing are the fields of results that are documented as possibly NaN.
var mayBeMissing = []string{"R2", "MAPE", "AUC", "AveragePrecision", "LogLoss", "Brier",
	"Validation", "Test", "Experiment"}

// HasNaN looks through a result for a NaN where there should be none.
func HasNaN(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Float64:
		return math.IsNaN(v.Float())
	case reflect.Pointer:
		m, ok := reflect.TypeAssert[*mat.Dense](v)
		return ok && m != nil && floats.HasNaN(m.RawMatrix().Data)
	case reflect.Slice:
		for i := range v.Len() {
			if HasNaN(v.Index(i)) {
				return true
			}
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !slices.Contains(mayBeMissing, field.Name) && HasNaN(value) {
				return true
			}
		}
	}
	return false
}
