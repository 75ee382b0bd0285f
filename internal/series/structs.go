package series

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/backprop/backprop/internal/cell"
)

// A Binding lists the fields of a struct type that stand for columns.
type Binding []Field

// A Field reads one field from structs, or pointers to them, without
// allocating.
type Field struct {
	name        string // of the column
	StructField reflect.StructField
	Kind        reflect.Kind // Float64, Int, Uint, Bool or String; Invalid for other types
}

// Bind binds a struct type, or a pointer to one.
func Bind(t reflect.Type) (Binding, error) {
	if t = pointedToType(t); t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("backprop: %v is not a struct; use one with an exported field for each column", t)
	}
	var fields Binding
	var omitted []int // the last field left out, whose own fields follow it
	for _, f := range reflect.VisibleFields(t) {
		tag, base := f.Tag.Get("backprop"), pointedToType(f.Type)
		switch {
		case omitted != nil && len(f.Index) > len(omitted) && slices.Equal(f.Index[:len(omitted)], omitted):
		case tag == "-":
			omitted = f.Index
		case f.Anonymous && base.Kind() == reflect.Struct:
		case f.IsExported():
			fields = append(fields, Field{cell.Clean(cmp.Or(tag, f.Name)), f, structFieldKind(base)})
		case tag != "":
			return nil, fmt.Errorf("backprop: field %s of %v has a tag but is not exported; start its name with a capital", f.Name, t)
		}
	}
	if fields == nil {
		return nil, fmt.Errorf("backprop: %v has no exported fields; start their names with capitals", t)
	}
	return fields, nil
}

func pointedToType(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func structFieldKind(t reflect.Type) reflect.Kind {
	switch zero := reflect.Zero(t); {
	case zero.CanFloat():
		return reflect.Float64
	case zero.CanInt():
		return reflect.Int
	case zero.CanUint():
		return reflect.Uint
	case t.Kind() == reflect.Bool, t.Kind() == reflect.String:
		return t.Kind()
	}
	return reflect.Invalid
}

// Field finds the field for a column, by the rules that a table follows.
func (b Binding) Field(name string) (*Field, error) {
	var names []string
	var matches []int
	key := cell.Fold(name)
	for i := range b {
		names = append(names, b[i].name)
		if cell.Fold(b[i].name) == key {
			matches = append(matches, i)
		}
	}
	i, err := FindName(name, matches, func() []string { return names })
	if err != nil {
		return nil, err
	}
	return &b[i], b[i].Check()
}

func (f *Field) Check() error {
	if f.Kind == reflect.Invalid {
		return fmt.Errorf("backprop: field %s is a %v; make it a number, string or bool, or leave it out with the tag `backprop:\"-\"`",
			f.StructField.Name, f.StructField.Type)
	}
	return nil
}

func (f *Field) IsText() bool { return f.Kind == reflect.String }

// value returns the field of row, or the zero Value if it is behind a nil
// pointer.
func (f *Field) value(row reflect.Value) reflect.Value {
	for _, i := range f.StructField.Index {
		if row = reflect.Indirect(row); !row.IsValid() {
			return row
		}
		row = row.Field(i)
	}
	return reflect.Indirect(row)
}

// Number reads a field that is not text: NaN if it is missing.
func (f *Field) Number(row reflect.Value) float64 {
	switch v := f.value(row); {
	case !v.IsValid():
		return math.NaN()
	case f.Kind == reflect.Float64:
		return v.Float()
	case f.Kind == reflect.Int:
		return float64(v.Int())
	case f.Kind == reflect.Uint:
		return float64(v.Uint())
	case v.Bool():
		return 1
	}
	return 0
}

// AppendLongInteger appends the digits of the field, whose number is v, if it is
// an integer that v may not hold exactly.
func (f *Field) AppendLongInteger(digits []byte, row reflect.Value, v float64) []byte {
	switch long := math.Abs(v) >= cell.LongIntegers; {
	case long && f.Kind == reflect.Int:
		return strconv.AppendInt(digits, f.value(row).Int(), 10)
	case long && f.Kind == reflect.Uint:
		return strconv.AppendUint(digits, f.value(row).Uint(), 10)
	}
	return digits
}

// Text reads a string or bool field: "" if it is missing.
func (f *Field) Text(row reflect.Value) string {
	switch v := f.value(row); {
	case !v.IsValid():
		return ""
	case f.Kind == reflect.Bool:
		return strconv.FormatBool(v.Bool())
	default:
		return v.String()
	}
}

// Column reads the field from each element of a slice.
func (f *Field) Column(rows reflect.Value) Column {
	var numbers []float64
	var texts []string
	if f.IsText() {
		texts = make([]string, rows.Len())
	} else {
		numbers = make([]float64, rows.Len())
	}
	for i := range rows.Len() {
		row, text := rows.Index(i), ""
		if numbers != nil {
			numbers[i] = f.Number(row)
			text = string(f.AppendLongInteger(nil, row, numbers[i]))
		}
		if f.IsText() || f.Kind == reflect.Bool {
			text = f.Text(row)
		}
		if text == "" {
			continue
		}
		if texts == nil {
			texts = make([]string, rows.Len())
		}
		texts[i] = text
	}
	c := Column{Name: f.name}
	if texts != nil {
		c = OfStrings(f.name, texts)
	}
	c.Numbers = numbers
	return c
}
