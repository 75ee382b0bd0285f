package series

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/cell"
)

// OfStructs returns a column for each field of T, a struct or a pointer to one.
func OfStructs[T any](rows []T) ([]Column, error) {
	fields, err := fieldsOf(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	builders := make([]*Builder, len(fields))
	for j, f := range fields {
		if err := f.check(); err != nil {
			return nil, err
		}
		builders[j] = NewBuilder(f.name, len(rows))
		builders[j].kinds = f.kind // even if every value is missing
	}
	values := reflect.ValueOf(rows)
	for i := range rows {
		row := reflect.Indirect(values.Index(i))
		if !row.IsValid() {
			return nil, fmt.Errorf("backprop: row %d (counting from 0) is a nil pointer; leave it out", i)
		}
		for j, f := range fields {
			builders[j].add(f.value(row))
		}
	}
	return Build(builders)
}

// Build returns the column of each builder.
func Build(builders []*Builder) ([]Column, error) {
	columns := make([]Column, len(builders))
	for j, b := range builders {
		c, err := b.Column()
		if err != nil {
			return nil, err
		}
		columns[j] = c
	}
	return columns, nil
}

// A field is a struct's field that stands for a column.
type field struct {
	name   string // of the column
	source reflect.StructField
	read   reader // nil if the field's type cannot be a column
	kind   valueKind
}

// fieldsOf lists the fields of a struct type, or of a pointer to one.
func fieldsOf(t reflect.Type) ([]*field, error) {
	t = pointedToType(t)
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("backprop: %v is not a struct; use one with an exported field for each column", t)
	}
	var fields []*field
	var closed []int // the index of the last field whose own fields, which follow it, are no columns
	for _, f := range reflect.VisibleFields(t) {
		tag, base := f.Tag.Get("backprop"), pointedToType(f.Type)
		isCell := base == timeType || isSQLNull(base)
		switch {
		case closed != nil && len(f.Index) > len(closed) && slices.Equal(f.Index[:len(closed)], closed):
		case tag == "-":
			closed = f.Index
		case f.Anonymous && base.Kind() == reflect.Struct && !isCell:
		case f.IsExported():
			read, kind := readerOf(f.Type, 0)
			name := cell.Clean(cmp.Or(tag, f.Name))
			fields = append(fields, &field{name: name, source: f, read: read, kind: kind})
			closed = f.Index
		case tag != "":
			return nil, fmt.Errorf("backprop: field %s of %v has a tag but is not exported; "+
				"start its name with a capital", f.Name, t)
		}
	}
	if fields == nil {
		return nil, fmt.Errorf("backprop: %v has no exported fields; start their names with capitals", t)
	}
	return fields, nil
}

// useJSONNames renames the fields that are no input to the input in their json tag,
// unless they have a backprop tag or another field has that name.
func useJSONNames(names []string, fields []*field, inputs []string) {
	own := slices.Clone(names)
	for i, f := range fields {
		name, _, _ := strings.Cut(f.source.Tag.Get("json"), ",")
		free := f.source.Tag.Get("backprop") == "" && matchesIn(inputs, f.name) == nil
		if free && name != "-" && matchesIn(inputs, name) != nil && matchesIn(own, name) == nil {
			names[i] = cell.Clean(name)
		}
	}
}

func pointedToType(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func (f *field) check() error {
	if f.read == nil {
		return fmt.Errorf("backprop: field %s is a %v; make it a number, string, bool or time.Time, "+
			"or leave it out with the tag `backprop:\"-\"`", f.source.Name, f.source.Type)
	}
	return nil
}

// value returns the field of a struct. It is missing if it is behind a nil pointer.
func (f *field) value(row reflect.Value) value {
	for _, i := range f.source.Index {
		row = reflect.Indirect(row)
		if !row.IsValid() {
			return value{}
		}
		row = row.Field(i)
	}
	return f.read(row)
}
