package check

import (
	"fmt"
	"reflect"
)

// NotNegative returns an error unless the named setting is finite and at least 0.
func NotNegative(name string, v float64) error {
	if v >= 0 && IsFinite(v) {
		return nil
	}
	return fmt.Errorf("%s is %v; it must be finite and not negative", name, v)
}

// Fraction returns an error unless the named setting is at least 0 and below 1.
func Fraction(name string, v float64) error {
	if v >= 0 && v < 1 {
		return nil
	}
	return fmt.Errorf("%s is %v; it must be at least 0 and below 1", name, v)
}

// NotNilPointer refuses an interface that holds a nil pointer, whose methods would panic.
func NotNilPointer(v any) error {
	if p := reflect.ValueOf(v); p.Kind() == reflect.Pointer && p.IsNil() {
		return fmt.Errorf("a %T is nil", v)
	}
	return nil
}
