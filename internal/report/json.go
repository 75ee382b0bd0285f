package report

import (
	"encoding/json"
	"reflect"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
)

// JSON encodes a struct, with null for NaN and infinity, and a matrix as a list of rows.
func JSON(v any) ([]byte, error) { return json.Marshal(encodable(reflect.ValueOf(v))) }

// encodable turns a value, less its unexported fields, into maps, lists and finite numbers.
func encodable(v reflect.Value) any {
	if m, ok := reflect.TypeAssert[*mat.Dense](v); ok && m != nil {
		rows := make([][]float64, m.RawMatrix().Rows)
		for i := range rows {
			rows[i] = m.RawRowView(i)
		}
		v = reflect.ValueOf(rows)
	}
	switch v.Kind() {
	case reflect.Float64:
		if !check.IsFinite(v.Float()) {
			return nil
		}
	case reflect.Slice:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = encodable(v.Index(i))
		}
		return list
	case reflect.Struct:
		fields := map[string]any{}
		for field, value := range v.Fields() {
			if field.IsExported() {
				fields[field.Name] = encodable(value)
			}
		}
		return fields
	}
	return v.Interface()
}
