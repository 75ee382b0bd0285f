package backprop

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
)

// checkNotNegative returns an error unless the named setting is finite and at least 0.
func checkNotNegative(name string, v float64) error {
	if v >= 0 && isFinite(v) {
		return nil
	}
	return fmt.Errorf("%s is %v; it must be finite and not negative", name, v)
}

// checkFraction returns an error unless the named setting is at least 0 and below 1.
func checkFraction(name string, v float64) error {
	if v >= 0 && v < 1 {
		return nil
	}
	return fmt.Errorf("%s is %v; it must be at least 0 and below 1", name, v)
}

// firstError returns the first of errs that is not nil.
func firstError(errs ...error) error { return cmp.Or(errs...) }

// checkNotNilPointer refuses an interface that holds a nil pointer, whose methods would panic.
func checkNotNilPointer(v any) error {
	if p := reflect.ValueOf(v); p.Kind() == reflect.Pointer && p.IsNil() {
		return fmt.Errorf("a %T is nil", v)
	}
	return nil
}

// byValue turns a pointer to one of this package's settings into the value, so
// that &Softmax{} is known for what it is and later changes through it do nothing.
func byValue[T any](v T) T {
	p := reflect.ValueOf(v)
	if p.Kind() == reflect.Pointer && !p.IsNil() && p.Type().Elem().PkgPath() == reflect.TypeFor[Dense]().PkgPath() {
		if value, ok := p.Elem().Interface().(T); ok {
			return value
		}
	}
	return v
}

// describe prints a setting as the literal that builds it, without its zero fields.
func describe(setting any) string { return describeValue(reflect.ValueOf(setting)) }

func describeValue(v reflect.Value) string {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() == reflect.Pointer {
		return v.Type().String() // not followed: it may lead in a circle
	}
	if v.Kind() != reflect.Struct {
		return fmt.Sprint(v)
	}
	var fields []string
	for field, value := range v.Fields() {
		if field.IsExported() && !value.IsZero() {
			fields = append(fields, field.Name+": "+describeValue(value))
		}
	}
	return v.Type().Name() + "{" + strings.Join(fields, ", ") + "}"
}
