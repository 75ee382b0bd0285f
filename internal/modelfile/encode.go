package modelfile

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"unicode/utf8"
)

const maxDepth = 200

// Encode takes a value apart, or says why it would not come back equal. The
// File shares the value's []float64s. No other type may bear an example's name.
func Encode(kind string, value any, examples []any) (*File, error) {
	types, err := typesOf(examples)
	if err != nil {
		return nil, err
	}
	e := encoder{types: types}
	tree, err := e.encode(reflect.ValueOf(value), 0)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(tree)
	return &File{Kind: kind, value: text, blocks: e.blocks}, err
}

// An encoder makes a tree for encoding/json, which by itself would lose the
// types in interfaces, NaN, bytes that are not UTF-8, and hidden fields.
type encoder struct {
	types  typesByName
	blocks [][]float64
}

func (e *encoder) encode(v reflect.Value, depth int) (any, error) {
	depth++
	if depth > maxDepth {
		return nil, fmt.Errorf("values lead in a circle, or lie more than %d deep", maxDepth)
	}
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		return v.Bool(), nil
	case v.CanInt():
		return v.Int(), nil
	case v.CanUint():
		return v.Uint(), nil
	case v.CanFloat():
		return encodeFloat(v.Float()), nil
	case kind == reflect.String && utf8.ValidString(v.String()):
		return v.String(), nil
	case kind == reflect.String:
		return map[string]any{"base64": base64.StdEncoding.EncodeToString([]byte(v.String()))}, nil
	case marshalsItself(v.Type()):
		return encodeByMethod(v)
	case kind == reflect.Struct:
		return e.encodeStruct(v, depth)
	case kind != reflect.Array && v.IsZero():
		return nil, nil
	case v.Type() == blockType:
		e.blocks = append(e.blocks, v.Interface().([]float64))
		return map[string]any{"block": len(e.blocks) - 1}, nil
	case packable(v.Type()) && v.Len() >= longList:
		e.blocks = append(e.blocks, pack(v))
		return map[string]any{"block": len(e.blocks) - 1, "items": v.Len()}, nil
	case kind == reflect.Slice || kind == reflect.Array:
		return e.encodeList(v.Len(), v.Index, depth)
	case kind == reflect.Map:
		return e.encodeMap(v, depth)
	case kind == reflect.Interface:
		if err := e.types.add(v.Elem().Type()); err != nil {
			return nil, err
		}
		value, err := e.encode(v.Elem(), depth)
		return map[string]any{"type": v.Elem().Type().String(), "value": value}, err
	case kind == reflect.Pointer:
		if value, err := e.encode(v.Elem(), depth); value != nil || err != nil {
			return value, err
		}
		return nil, fmt.Errorf("a %v that points to nil would load as nil", v.Type())
	}
	return nil, fmt.Errorf("a %v cannot be saved; keep only data in the type", v.Type())
}

func encodeFloat(x float64) any {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return strconv.FormatUint(math.Float64bits(x), 16)
	}
	return x
}

// encodeByMethod trusts a type's own methods only once they have brought the value back.
func encodeByMethod(v reflect.Value) (any, error) {
	original, loaded := reflect.New(v.Type()), reflect.New(v.Type()).Interface()
	original.Elem().Set(v)
	method, data, err := marshal(original.Interface())
	if err == nil {
		err = unmarshal(loaded, method, slices.Clone(data))
	}
	if err == nil && !reflect.DeepEqual(original.Interface(), loaded) {
		err = fmt.Errorf("a %v does not come back equal from its own Marshal and Unmarshal methods", v.Type())
	}
	return []any{method, base64.StdEncoding.EncodeToString(data)}, err
}

// encodeStruct leaves out zero fields, so that a release that lacks a new field
// can read the files that do not use it.
func (e *encoder) encodeStruct(v reflect.Value, depth int) (any, error) {
	fields := map[string]any{}
	for field, value := range v.Fields() {
		if isZero(value) || field.Tag.Get("modelfile") == "derived" { // it is made again from the others
			continue
		}
		if !reachable(field) {
			return nil, fmt.Errorf("the unexported field %s of %v would be lost; "+
				"export it, or give the type MarshalJSON and UnmarshalJSON", field.Name, v.Type())
		}
		node, err := e.encode(value, depth)
		if err != nil {
			return nil, within(v.Type(), field.Name, err)
		}
		fields[field.Name] = node
	}
	return fields, nil
}

// isZero is reflect's IsZero, but for −0.
func isZero(v reflect.Value) bool {
	switch {
	case !v.IsZero():
		return false
	case v.CanFloat():
		return !math.Signbit(v.Float())
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			if !isZero(field) {
				return false
			}
		}
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			if !isZero(v.Index(i)) {
				return false
			}
		}
	}
	return true
}

func (e *encoder) encodeList(n int, item func(int) reflect.Value, depth int) (list []any, err error) {
	list = make([]any, n)
	for i := 0; i < n && err == nil; i++ {
		list[i], err = e.encode(item(i), depth)
	}
	return list, err
}

// encodeMap lists keys and values in turn, sorted so that a value always gives the same bytes.
func (e *encoder) encodeMap(v reflect.Value, depth int) (any, error) {
	keys := v.MapKeys()
	switch key := reflect.Zero(v.Type().Key()); {
	case key.Kind() == reflect.String:
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
	case key.CanInt():
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.Int(), b.Int()) })
	case key.CanUint():
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.Uint(), b.Uint()) })
	default:
		return nil, fmt.Errorf("a %v cannot be saved; use strings or integers for keys", v.Type())
	}
	return e.encodeList(2*len(keys), func(i int) reflect.Value {
		if i%2 == 0 {
			return keys[i/2]
		}
		return v.MapIndex(keys[i/2])
	}, depth)
}
