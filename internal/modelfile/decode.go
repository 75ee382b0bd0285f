package modelfile

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
)

// Decode fills the zero value that dst points to, which takes over the File's
// blocks. The examples give the types that interfaces may hold.
func (f *File) Decode(dst any, examples []any) error {
	types, err := typesOf(examples)
	if err != nil {
		return err
	}
	var tree any
	parser := json.NewDecoder(bytes.NewReader(f.value))
	parser.UseNumber()
	if err := parser.Decode(&tree); err != nil {
		return errNoValue
	}
	d := decoder{types: types, blocks: slices.Clone(f.blocks)}
	return d.decode(reflect.ValueOf(dst).Elem(), tree)
}

var errNoValue = errors.New("the file's description holds no value")

type decoder struct {
	types  typesByName
	blocks [][]float64 // nil once taken, so that nothing is shared or counts twice
}

// decode sets v, which is zero, from a node of the tree that an encoder made.
func (d *decoder) decode(v reflect.Value, node any) error {
	switch {
	case node == nil:
		return nil
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(v.Elem(), node)
	}
	switch node := node.(type) {
	case map[string]any:
		return d.decodeObject(v, node)
	case []any:
		return d.decodeList(v, node)
	case json.Number:
		return decodeNumber(v, string(node))
	case string:
		return decodeString(v, node)
	case bool:
		if v.Kind() == reflect.Bool {
			v.SetBool(node)
			return nil
		}
	}
	return misfit(v)
}

func misfit(v reflect.Value) error {
	return fmt.Errorf("the saved value does not fit a %v; the type may have changed since", v.Type())
}

func decodeNumber(v reflect.Value, text string) error {
	switch {
	case v.CanInt():
		if n, err := strconv.ParseInt(text, 10, v.Type().Bits()); err == nil {
			v.SetInt(n)
			return nil
		}
	case v.CanUint():
		if n, err := strconv.ParseUint(text, 10, v.Type().Bits()); err == nil {
			v.SetUint(n)
			return nil
		}
	case v.CanFloat():
		if x, err := strconv.ParseFloat(text, v.Type().Bits()); err == nil {
			v.SetFloat(x)
			return nil
		}
	}
	return misfit(v)
}

func decodeString(v reflect.Value, text string) error {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
		return nil
	case v.CanFloat():
		if bits, err := strconv.ParseUint(text, 16, 64); err == nil && len(text) == 16 {
			v.SetFloat(math.Float64frombits(bits))
			return nil
		}
	}
	return misfit(v)
}

func decodeBase64(node any) ([]byte, bool) {
	text, ok := node.(string)
	data, err := base64.StdEncoding.DecodeString(text)
	return data, ok && err == nil
}

func (d *decoder) decodeObject(v reflect.Value, object map[string]any) error {
	switch {
	case v.Kind() == reflect.Struct:
		return d.decodeStruct(v, object)
	case v.Kind() == reflect.Interface:
		if name, ok := object["type"].(string); ok {
			return d.decodeInterface(v, name, object["value"])
		}
	case v.Kind() == reflect.String:
		if data, ok := decodeBase64(object["base64"]); ok {
			v.SetString(string(data))
			return nil
		}
	case v.Type() == blockType:
		block, err := d.takeBlock(object)
		v.Set(reflect.ValueOf(block))
		return err
	case packable(v.Type()):
		block, err := d.takeBlock(object)
		if err != nil {
			return err
		}
		return unpack(v, countOf(object["items"]), block)
	}
	return misfit(v)
}

// countOf returns −1 unless the node is an integer.
func countOf(node any) int {
	number, _ := node.(json.Number)
	n, err := strconv.Atoi(string(number))
	if err != nil {
		return -1
	}
	return n
}

func (d *decoder) takeBlock(object map[string]any) ([]float64, error) {
	i := countOf(object["block"])
	if i < 0 || i >= len(d.blocks) || d.blocks[i] == nil {
		return nil, fmt.Errorf("block %d is missing or used twice", i)
	}
	block := d.blocks[i]
	d.blocks[i] = nil
	return block, nil
}

func (d *decoder) decodeStruct(v reflect.Value, fields map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field, ok := v.Type().FieldByName(name)
		if !ok || len(field.Index) > 1 || !reachable(field) {
			return fieldError{fmt.Errorf("%v has no field %.100q; "+
				"the file needs a newer release, or the type as it was when saved", v.Type(), name)}
		}
		if err := d.decode(v.Field(field.Index[0]), fields[name]); err != nil {
			return within(v.Type(), name, err)
		}
	}
	return nil
}

func (d *decoder) decodeInterface(v reflect.Value, name string, node any) error {
	t, ok := d.types[name]
	if !ok {
		return fieldError{fmt.Errorf("the file holds the unknown type %.200q; "+
			"pass the loader a value of it if it is yours, or else upgrade to a newer release", name)}
	}
	if !t.AssignableTo(v.Type()) {
		return fmt.Errorf("a %v is not a %v", t, v.Type())
	}
	value := reflect.New(t).Elem()
	err := d.decode(value, node)
	v.Set(value)
	return err
}

func (d *decoder) decodeList(v reflect.Value, list []any) error {
	switch kind := v.Kind(); {
	case marshalsItself(v.Type()) && len(list) == 2:
		method, _ := list[0].(string)
		if data, ok := decodeBase64(list[1]); ok {
			return unmarshal(v.Addr().Interface(), method, data)
		}
		return misfit(v)
	case kind == reflect.Map && len(list)%2 == 0:
		return d.decodeMap(v, list)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), len(list), len(list)))
	case kind != reflect.Array || v.Len() != len(list):
		return misfit(v)
	}
	for i, node := range list {
		if err := d.decode(v.Index(i), node); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) decodeMap(v reflect.Value, list []any) error {
	v.Set(reflect.MakeMap(v.Type()))
	for pair := range slices.Chunk(list, 2) {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if err := cmp.Or(d.decode(key, pair[0]), d.decode(value, pair[1])); err != nil {
			return err
		}
		if !key.Comparable() {
			return misfit(v)
		}
		v.SetMapIndex(key, value)
	}
	return nil
}
