package modelfile

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// typesByName finds the type of a value in an interface from its name in the
// file. The name leaves out the import path, so that a package can move.
type typesByName map[string]reflect.Type

// typesOf knows the examples' types, pointers to them, and Go's plainest.
func typesOf(examples []any) (typesByName, error) {
	types := typesByName{}
	plainest := []any{false, "", 0, int64(0), uint64(0), 0.0, []string{}, []int{}, []float64{}}
	for _, example := range append(plainest, examples...) {
		t := reflect.TypeOf(example)
		if t == nil {
			return nil, errors.New("an example is nil; pass a value of the type, such as MyLayer{}")
		}
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if err := types.add(t); err != nil {
			return nil, err
		}
	}
	return types, nil
}

func (types typesByName) add(t reflect.Type) error {
	for _, t := range []reflect.Type{t, reflect.PointerTo(t)} {
		if other, ok := types[t.String()]; ok && other != t {
			return fmt.Errorf("two different types are both called %v; rename one", t)
		}
		types[t.String()] = t
	}
	return nil
}

var blockType = reflect.TypeFor[[]float64]()

// reachable reports whether reflection can set a field, or those that it promotes.
func reachable(f reflect.StructField) bool {
	return f.IsExported() || f.Anonymous && f.Type.Kind() == reflect.Struct && !marshalsItself(f.Type)
}

// marshalsItself reports whether t is a struct that hides fields and has
// methods to save them. Other types' methods are not used, so that adding one
// for display cannot change the meaning of a file.
func marshalsItself(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	switch reflect.Zero(reflect.PointerTo(t)).Interface().(type) {
	case binaryMarshaler, json.Unmarshaler, encoding.TextUnmarshaler:
		for f := range t.Fields() {
			if !f.IsExported() {
				return true
			}
		}
	}
	return false
}

type binaryMarshaler interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// marshal returns what the value at p makes of itself, and the name of the method.
func marshal(p any) (method string, data []byte, err error) {
	if b, ok := p.(binaryMarshaler); ok {
		data, err = b.MarshalBinary()
		return "MarshalBinary", data, err
	}
	data, err = json.Marshal(p)
	return "MarshalJSON", data, err
}

func unmarshal(p any, method string, data []byte) error {
	if b, ok := p.(binaryMarshaler); ok && method == "MarshalBinary" {
		return b.UnmarshalBinary(data)
	}
	return json.Unmarshal(data, p)
}

// within says in which field an error arose.
func within(t reflect.Type, field string, err error) error {
	if _, placed := err.(fieldError); placed { //nolint:errorlint // the innermost field is enough
		return err
	}
	return fieldError{fmt.Errorf("in field %s of %v, %w", field, t, err)}
}

type fieldError struct{ error }
