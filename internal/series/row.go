package series

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"github.com/backprop/backprop/internal/cell"
)

// A Row gives the inputs of one sample as a column of one row would, but
// without allocating. Inputs are counted from 0.
type Row interface {
	// Number returns input j as a finite number, or NaN if it is missing.
	Number(j int) (float64, cell.Notation, error)
	// Level returns the code of input j in an index, or Missing or Unseen.
	Level(j int, index LevelIndex) (int32, error)
	// Seconds is [TimeLayout.Seconds] for input j.
	Seconds(j int, layout TimeLayout) (float64, error)
	// Refuse returns an error that says what input j is, and then goes on as given.
	Refuse(j int, rest string) error
}

// A Binding finds named inputs in a T: a struct, a pointer to one, or a
// map[string]any. It is safe for concurrent use.
type Binding[T any] struct {
	names  []string
	fields []*field // for each name; nil for a map
}

var mapType = reflect.TypeFor[map[string]any]()

// Bind returns the binding of the given inputs.
func Bind[T any](names []string) (*Binding[T], error) {
	b := &Binding[T]{names: names}
	t := reflect.TypeFor[T]()
	if t.Kind() == reflect.Map && t.ConvertibleTo(mapType) {
		return b, nil
	}
	fields, err := fieldsOf(t)
	if err != nil {
		return nil, err
	}
	var fieldNames []string
	for _, f := range fields {
		fieldNames = append(fieldNames, f.name)
	}
	useJSONNames(fieldNames, fields, names)
	for _, name := range names {
		i, err := findIn(fieldNames, name)
		if err != nil {
			return nil, fmt.Errorf("%w (in %v, where a field's name or its `backprop` or `json` tag names the column)",
				err, t)
		}
		if err := fields[i].check(); err != nil {
			return nil, err
		}
		if other := slices.Index(b.fields, fields[i]); other >= 0 {
			return nil, OneSourceError(names[other], name)
		}
		b.fields = append(b.fields, fields[i])
	}
	return b, nil
}

// OneSourceError refuses to read two inputs from one column, field or key.
func OneSourceError(a, b string) error {
	return fmt.Errorf("backprop: the inputs %q and %q differ only in case, "+
		"and there is one column or field for both; give each its own", a, b)
}

// A BoundRow is the [Row] of one T at a time, for one goroutine.
type BoundRow[T any] struct {
	*Binding[T]
	row     T             // a copy, so that reflection does not force the caller's onto the heap
	place   reflect.Value // of row
	values  []value       // for each name
	cleaner cell.Cleaner
	digits  []byte // of a number that is read as a date
}

// NewRow returns a row that is ready for [BoundRow.Set].
func (b *Binding[T]) NewRow() *BoundRow[T] {
	r := &BoundRow[T]{Binding: b, values: make([]value, len(b.names))}
	r.place = reflect.ValueOf(&r.row).Elem()
	return r
}

// Set makes row the one that is read.
func (r *BoundRow[T]) Set(row T) error {
	r.row = row
	if r.place.Kind() == reflect.Map {
		return r.setMap()
	}
	source := reflect.Indirect(r.place)
	if !source.IsValid() {
		return errors.New("backprop: the row is a nil pointer; pass a struct")
	}
	for j, f := range r.fields {
		r.values[j] = f.value(source)
	}
	return nil
}

func (r *BoundRow[T]) setMap() error {
	row, ok := any(r.row).(map[string]any)
	if !ok {
		row, _ = reflect.TypeAssert[map[string]any](reflect.ValueOf(r.row).Convert(mapType))
	}
	for j, name := range r.names {
		x, ok := row[name]
		if !ok {
			key, err := findKey(row, name)
			if err != nil {
				return err
			}
			if slices.Contains(r.names, key) {
				return OneSourceError(key, name)
			}
			x = row[key]
		}
		r.values[j] = valueOf(x)
	}
	return nil
}

// Clear lets go of the caller's memory.
func (r *BoundRow[T]) Clear() {
	var zero T
	r.row = zero
	clear(r.values)
}

// Number implements [Row].
func (r *BoundRow[T]) Number(j int) (float64, cell.Notation, error) {
	v := &r.values[j]
	switch v.kind {
	case 0:
		return math.NaN(), cell.Ordinary, nil
	case boolValue:
		return v.number, cell.Truth, nil
	case floatValue, integerValue:
		if math.IsInf(v.number, 0) {
			return 0, cell.Ordinary, r.Refuse(j, "; use a finite number, or NaN if it is missing")
		}
		return v.number, cell.Ordinary, nil
	case textValue, numeralValue:
		s := r.cleaner.Clean(v.text)
		if number, ok := cell.Number(s); ok {
			return number, cell.NotationOf(s), nil
		}
		if number, ok := cell.ParseEither(s); ok && !cell.IsAmbiguous(s) {
			return number, cell.NotationOf(s), nil
		}
	}
	return 0, cell.Ordinary, r.Refuse(j, `, but the model needs a number there, or "" if it is missing`)
}

// Level implements [Row].
func (r *BoundRow[T]) Level(j int, index LevelIndex) (int32, error) {
	v := &r.values[j]
	var buffer [32]byte
	switch {
	case v.kind == 0:
		return Missing, nil
	case v.kind == unusableValue:
		return 0, r.Refuse(j, ", but the model needs a category there")
	case v.kind == timeValue:
		return index.time(v.time), nil
	case v.isLongInteger():
		return index.exact(v.appendDigits(buffer[:0])), nil
	case v.kind == floatValue || v.kind == integerValue:
		code := index.Number(v.number)
		if code == Unseen { // 1.1 is the level of that spelling, even beside 1.10
			code = index.exact(strconv.AppendFloat(buffer[:0], v.number, 'f', -1, 64))
		}
		return code, nil
	}
	return index.cleanText(r.cleaner.Clean(v.text)), nil
}

// Seconds implements [Row].
func (r *BoundRow[T]) Seconds(j int, layout TimeLayout) (seconds float64, err error) {
	v := &r.values[j]
	switch {
	case v.kind == 0 || math.IsNaN(v.number) || v.kind == timeValue && v.time.IsZero():
		return math.NaN(), nil
	case v.kind == timeValue:
		seconds, err = layout.seconds(cell.TimeOf(v.time))
	case layout.Ticks > 0 && (v.kind == floatValue || v.kind == integerValue || v.kind == numeralValue):
		number, _, err := r.Number(j)
		if err != nil {
			return 0, err
		}
		return layout.seconds(cell.TimeOf(unixTime(number / layout.Ticks)))
	case v.kind == textValue || v.kind == numeralValue:
		seconds, err = layout.secondsOfText(r.cleaner.Clean(v.text))
	case v.kind == floatValue || v.kind == integerValue: // such as 20240131
		r.digits = strconv.AppendFloat(r.digits[:0], v.number, 'f', -1, 64)
		seconds, err = layout.secondsOfText(unsafe.String(unsafe.SliceData(r.digits), len(r.digits)))
	default:
		return 0, r.Refuse(j, ", but the model needs a time there")
	}
	if err != nil {
		return 0, r.Refuse(j, ", which "+err.Error())
	}
	return seconds, nil
}

// Refuse implements [Row].
func (r *BoundRow[T]) Refuse(j int, rest string) error {
	where := fmt.Sprintf("the value for %q", r.names[j])
	if r.fields != nil {
		where = "field " + r.fields[j].source.Name
	}
	v := &r.values[j]
	what := v.text
	switch v.kind {
	case floatValue, integerValue:
		what = cell.Padding(0).Format(v.number)
	case textValue, numeralValue:
		what = fmt.Sprintf("%.60q", v.text)
	case timeValue:
		what = v.time.String()
	}
	return fmt.Errorf("backprop: %s is %s%s", where, what, rest)
}

// Spelling returns the j-th value as a category's label.
func (r *BoundRow[T]) Spelling(j int) string {
	switch v := &r.values[j]; v.kind {
	case timeValue:
		return v.time.Format(layoutFor([]time.Time{v.time}))
	case integerValue:
		return string(v.appendDigits(nil))
	case floatValue:
		return cell.Padding(0).Format(v.number)
	default:
		return cell.Clean(v.text)
	}
}
