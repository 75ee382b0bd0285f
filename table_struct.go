package backprop

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/backprop/backprop/internal/cell"
)

// TableFromStructs returns a table with a row for each element of rows and a
// column for each exported field of T, a struct or a pointer to one. The
// fields of embedded structs count as T's own.
//
// A column takes its field's name, or the one in a tag such as
// `backprop:"dose mg"`; the tag `backprop:"-"` leaves a field out. Fields may
// be numbers, strings and bools (which count as 0 and 1, and have the labels
// "false" and "true"), or pointers to those, where nil is a missing value.
func TableFromStructs[T any](rows []T) (*Table, error) {
	fields, err := bindStruct(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	values := reflect.ValueOf(rows)
	for i := range rows {
		if !reflect.Indirect(values.Index(i)).IsValid() {
			return nil, fmt.Errorf("backprop: row %d (counting from 0) is a nil pointer; leave it out", i)
		}
	}
	columns := make([]Column, len(fields))
	for j := range fields {
		if err := fields[j].check(); err != nil {
			return nil, err
		}
		columns[j] = fields[j].column(values)
	}
	return NewTable(columns...)
}

// A structBinding lists the fields of a struct type that stand for columns.
type structBinding []structField

// A structField reads one field from structs, or pointers to them, without
// allocating.
type structField struct {
	name  string // of the column
	field reflect.StructField
	kind  reflect.Kind // Float64, Int, Uint, Bool or String; Invalid for other types
}

// bindStruct binds a struct type, or a pointer to one.
func bindStruct(t reflect.Type) (structBinding, error) {
	if t = pointedToType(t); t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("backprop: %v is not a struct; use one with an exported field for each column", t)
	}
	var fields structBinding
	var omitted []int // the last field left out, whose own fields follow it
	for _, f := range reflect.VisibleFields(t) {
		tag, base := f.Tag.Get("backprop"), pointedToType(f.Type)
		switch {
		case omitted != nil && len(f.Index) > len(omitted) && slices.Equal(f.Index[:len(omitted)], omitted):
		case tag == "-":
			omitted = f.Index
		case f.Anonymous && base.Kind() == reflect.Struct:
		case f.IsExported():
			fields = append(fields, structField{cell.Clean(cmp.Or(tag, f.Name)), f, structFieldKind(base)})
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

// field finds the field for a column, by the rules that a table follows.
func (b structBinding) field(name string) (*structField, error) {
	var names []string
	var matches []int
	key := cell.Fold(name)
	for i := range b {
		names = append(names, b[i].name)
		if cell.Fold(b[i].name) == key {
			matches = append(matches, i)
		}
	}
	i, err := findColumnName(name, matches, func() []string { return names })
	if err != nil {
		return nil, err
	}
	return &b[i], b[i].check()
}

func (f *structField) check() error {
	if f.kind == reflect.Invalid {
		return fmt.Errorf("backprop: field %s is a %v; make it a number, string or bool, or leave it out with the tag `backprop:\"-\"`",
			f.field.Name, f.field.Type)
	}
	return nil
}

func (f *structField) isText() bool { return f.kind == reflect.String }

// value returns the field of row, or the zero Value if it is behind a nil
// pointer.
func (f *structField) value(row reflect.Value) reflect.Value {
	for _, i := range f.field.Index {
		if row = reflect.Indirect(row); !row.IsValid() {
			return row
		}
		row = row.Field(i)
	}
	return reflect.Indirect(row)
}

// number reads a field that is not text: NaN if it is missing.
func (f *structField) number(row reflect.Value) float64 {
	switch v := f.value(row); {
	case !v.IsValid():
		return math.NaN()
	case f.kind == reflect.Float64:
		return v.Float()
	case f.kind == reflect.Int:
		return float64(v.Int())
	case f.kind == reflect.Uint:
		return float64(v.Uint())
	case v.Bool():
		return 1
	}
	return 0
}

// appendLongInteger appends the digits of the field, whose number is v, if it is
// an integer that v may not hold exactly.
func (f *structField) appendLongInteger(digits []byte, row reflect.Value, v float64) []byte {
	switch long := math.Abs(v) >= cell.LongIntegers; {
	case long && f.kind == reflect.Int:
		return strconv.AppendInt(digits, f.value(row).Int(), 10)
	case long && f.kind == reflect.Uint:
		return strconv.AppendUint(digits, f.value(row).Uint(), 10)
	}
	return digits
}

// text reads a string or bool field: "" if it is missing.
func (f *structField) text(row reflect.Value) string {
	switch v := f.value(row); {
	case !v.IsValid():
		return ""
	case f.kind == reflect.Bool:
		return strconv.FormatBool(v.Bool())
	default:
		return v.String()
	}
}

// column reads the field from each element of a slice.
func (f *structField) column(rows reflect.Value) Column {
	var numbers []float64
	var texts []string
	if f.isText() {
		texts = make([]string, rows.Len())
	} else {
		numbers = make([]float64, rows.Len())
	}
	for i := range rows.Len() {
		row, text := rows.Index(i), ""
		if numbers != nil {
			numbers[i] = f.number(row)
			text = string(f.appendLongInteger(nil, row, numbers[i]))
		}
		if f.isText() || f.kind == reflect.Bool {
			text = f.text(row)
		}
		if text == "" {
			continue
		}
		if texts == nil {
			texts = make([]string, rows.Len())
		}
		texts[i] = text
	}
	c := Column{name: f.name}
	if texts != nil {
		c = StringColumn(f.name, texts)
	}
	c.numbers = numbers
	return c
}
