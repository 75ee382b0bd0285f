package matfile

import (
	"math"
)

// The types of an element.
const (
	typeInt8       = 1
	typeUint8      = 2
	typeInt16      = 3
	typeUint16     = 4
	typeInt32      = 5
	typeUint32     = 6
	typeSingle     = 7
	typeDouble     = 9
	typeInt64      = 12
	typeUint64     = 13
	typeMatrix     = 14
	typeCompressed = 15
	typeUTF8       = 16
	typeUTF16      = 17
	typeUTF32      = 18
)

// An element is a run of values of one type.
type element struct {
	typ  uint32
	data []byte
}

// cut takes the first element off data.
func (d *decoder) cut(data []byte) (e element, rest []byte, err error) {
	if len(data) < 8 {
		return element{}, nil, errDamaged
	}
	typ := d.order.Uint32(data)
	if size := typ >> 16; size > 0 { // up to 4 bytes are packed into the tag
		return element{typ: typ & 0xffff, data: data[4 : 4+min(size, 4)]}, data[8:], nil
	}
	size := uint64(d.order.Uint32(data[4:]))
	data = data[8:]
	if size > uint64(len(data)) {
		return element{}, nil, errDamaged
	}
	padded := min((size+7)&^7, uint64(len(data)))
	return element{typ: typ, data: data[:size]}, data[padded:], nil
}

// cutNumbers takes the first element off data, as numbers.
func (d *decoder) cutNumbers(data []byte) (numbers []float64, rest []byte, err error) {
	e, rest, err := d.cut(data)
	if err != nil {
		return nil, nil, err
	}
	numbers, err = d.numbers(e)
	return numbers, rest, err
}

func (d *decoder) numbers(e element) ([]float64, error) {
	size, decode := d.numberType(e.typ)
	if decode == nil {
		return nil, errDamaged
	}
	if err := d.budget.Reserve(int64(len(e.data)/size), 8); err != nil {
		return nil, err
	}
	numbers := make([]float64, len(e.data)/size)
	for i := range numbers {
		numbers[i] = decode(e.data[i*size:])
	}
	return numbers, nil
}

// numberType returns the size of a type's numbers and how to read one, or nil if it has none.
func (d *decoder) numberType(typ uint32) (size int, decode func([]byte) float64) {
	switch typ {
	case typeInt8:
		return 1, func(b []byte) float64 { return float64(int8(b[0])) }
	case typeUint8:
		return 1, func(b []byte) float64 { return float64(b[0]) }
	case typeInt16:
		return 2, func(b []byte) float64 { return float64(int16(d.order.Uint16(b))) }
	case typeUint16, typeUTF16:
		return 2, func(b []byte) float64 { return float64(d.order.Uint16(b)) }
	case typeInt32:
		return 4, func(b []byte) float64 { return float64(int32(d.order.Uint32(b))) }
	case typeUint32, typeUTF32:
		return 4, func(b []byte) float64 { return float64(d.order.Uint32(b)) }
	case typeSingle:
		return 4, func(b []byte) float64 { return float64(math.Float32frombits(d.order.Uint32(b))) }
	case typeDouble:
		return 8, func(b []byte) float64 { return math.Float64frombits(d.order.Uint64(b)) }
	case typeInt64:
		return 8, func(b []byte) float64 { return float64(int64(d.order.Uint64(b))) }
	case typeUint64:
		return 8, func(b []byte) float64 { return float64(d.order.Uint64(b)) }
	}
	return 0, nil
}

// letters returns the characters of an element: code points, or units of UTF-16.
func (d *decoder) letters(e element) ([]rune, error) {
	if e.typ == typeUTF8 {
		if err := d.budget.Reserve(int64(len(e.data)), 8); err != nil {
			return nil, err
		}
		return []rune(string(e.data)), nil
	}
	codes, err := d.numbers(e)
	letters := make([]rune, len(codes))
	for i, code := range codes {
		letters[i] = rune(code)
	}
	return letters, err
}
