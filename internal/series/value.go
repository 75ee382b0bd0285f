package series

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/backprop/backprop/internal/cell"
)

// A value is one cell that comes from Go: a struct's field, a map's element or
// a database's cell. The zero value is missing.
type value struct {
	kind      valueKind
	number    float64 // of a float, an integer or a bool
	magnitude uint64  // of an integer
	text      string  // of text, a bool or a numeral; for an unusable value, what it is
	time      time.Time
}

// A valueKind is a bit, so that it can also be a set of kinds.
type valueKind uint8

const (
	floatValue valueKind = 1 << iota
	integerValue
	boolValue
	textValue
	numeralValue // text that is read as a file's is: a json.Number, or bytes
	timeValue
	unusableValue

	numberValues = floatValue | integerValue | boolValue
)

func ofInt(n int64) value {
	magnitude := uint64(n)
	if n < 0 {
		magnitude = -magnitude
	}
	return value{kind: integerValue, number: float64(n), magnitude: magnitude}
}

func ofBool(b bool) value {
	if b {
		return value{kind: boolValue, number: 1, text: "true"}
	}
	return value{kind: boolValue, text: "false"}
}

// isLongInteger reports whether v is an integer that its number may not hold exactly.
func (v *value) isLongInteger() bool {
	return v.kind == integerValue && math.Abs(v.number) >= cell.LongIntegers
}

// appendDigits appends an integer in full.
func (v *value) appendDigits(digits []byte) []byte {
	if v.number < 0 {
		digits = append(digits, '-')
	}
	return strconv.AppendUint(digits, v.magnitude, 10)
}

// valueOf returns the value of x. It does not allocate for the types that
// encoding/json gives.
func valueOf(x any) value {
	switch x := x.(type) {
	case nil:
		return value{}
	case float64:
		return value{kind: floatValue, number: x}
	case int:
		return ofInt(int64(x))
	case int64:
		return ofInt(x)
	case bool:
		return ofBool(x)
	case string:
		return value{kind: textValue, text: x}
	case json.Number:
		return value{kind: numeralValue, text: string(x)}
	case []byte:
		return value{kind: numeralValue, text: string(x)}
	case time.Time:
		return value{kind: timeValue, time: x}
	}
	read, _ := readerOf(reflect.TypeOf(x), 0)
	if read == nil {
		return value{kind: unusableValue, text: fmt.Sprintf("a %T", x)}
	}
	return read(reflect.ValueOf(x))
}

// A reader returns the value of a variable of one type.
type reader func(reflect.Value) value

var timeType = reflect.TypeFor[time.Time]()

// readerOf returns a reader for type t, or nil, and the kind of its values if
// that is known. Only readers that go through a driver.Valuer allocate.
func readerOf(t reflect.Type, depth int) (reader, valueKind) {
	const maxDepth = 4 // a type may contain itself
	zero := reflect.Zero(t)
	switch {
	case depth > maxDepth:
		return nil, 0
	case zero.CanFloat():
		return func(v reflect.Value) value { return value{kind: floatValue, number: v.Float()} }, floatValue
	case zero.CanInt():
		return func(v reflect.Value) value { return ofInt(v.Int()) }, integerValue
	case zero.CanUint():
		return readUint, integerValue
	case t.Kind() == reflect.Bool:
		return func(v reflect.Value) value { return ofBool(v.Bool()) }, boolValue
	case t == reflect.TypeFor[json.Number]():
		return func(v reflect.Value) value { return value{kind: numeralValue, text: v.String()} }, numeralValue
	case t.Kind() == reflect.String:
		return func(v reflect.Value) value { return value{kind: textValue, text: v.String()} }, textValue
	case t.Kind() == reflect.Struct && t.ConvertibleTo(timeType):
		return readTime, timeValue
	case t.Kind() == reflect.Pointer:
		return wrappedReader(t.Elem(), depth, reflect.Value.Elem)
	case isSQLNull(t):
		return wrappedReader(t.Field(0).Type, depth, ifValid)
	case t.Kind() == reflect.Struct && t.NumField() == 1 && t.Field(0).Anonymous && t.Field(0).IsExported():
		return wrappedReader(t.Field(0).Type, depth, func(v reflect.Value) reflect.Value { return v.Field(0) })
	case t.Kind() != reflect.Interface && t.Implements(reflect.TypeFor[driver.Valuer]()):
		return readValuer, 0
	}
	return nil, 0
}

// wrappedReader reads a value of type inner, which unwrap finds unless it is missing.
func wrappedReader(inner reflect.Type, depth int, unwrap func(reflect.Value) reflect.Value) (reader, valueKind) {
	read, kind := readerOf(inner, depth+1)
	if read == nil {
		return nil, 0
	}
	return func(v reflect.Value) value {
		v = unwrap(v)
		if !v.IsValid() {
			return value{}
		}
		return read(v)
	}, kind
}

// isSQLNull reports whether t is one of the Null types of database/sql, which
// all hold a value and then Valid.
func isSQLNull(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.PkgPath() == "database/sql" &&
		t.NumField() == 2 && t.Field(1).Name == "Valid"
}

func ifValid(null reflect.Value) reflect.Value {
	if !null.Field(1).Bool() {
		return reflect.Value{}
	}
	return null.Field(0)
}

func readUint(v reflect.Value) value {
	return value{kind: integerValue, number: float64(v.Uint()), magnitude: v.Uint()}
}

func readTime(v reflect.Value) value {
	if v.Type() != timeType {
		v = v.Convert(timeType)
	}
	t, _ := reflect.TypeAssert[time.Time](v)
	return value{kind: timeValue, time: t}
}

func readValuer(v reflect.Value) value {
	valuer, _ := reflect.TypeAssert[driver.Valuer](v)
	x, err := valuer.Value()
	if err != nil || !driver.IsValue(x) {
		return value{kind: unusableValue, text: fmt.Sprintf("a %v whose Value method gives %T, %v", v.Type(), x, err)}
	}
	return valueOf(x)
}
