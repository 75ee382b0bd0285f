package matfile

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/backprop/backprop/tablefile/internal/limit"
)

// The classes of an array. Those from double to uint64 hold numbers.
const (
	classCell   = 1
	classStruct = 2
	classObject = 3
	classChar   = 4
	classSparse = 5
	classDouble = 6
	classSingle = 7
	classUint64 = 15
	classOpaque = 17
)

// A header starts each array.
type header struct {
	class         uint32
	complex       bool
	rows, columns int
	deep          bool // it has more than two dimensions
	name          string
}

func (d *decoder) parseHeader(data []byte) (h header, rest []byte, err error) {
	const complexFlag = 0x800
	if len(data) == 0 { // an empty cell or field
		return header{class: classDouble}, nil, nil
	}
	flags, rest, err := d.cut(data)
	if err != nil || len(flags.data) < 4 {
		return h, nil, errDamaged
	}
	bits := d.order.Uint32(flags.data)
	h = header{class: bits & 0xff, complex: bits&complexFlag != 0}
	if h.class != classOpaque {
		var sizes []float64
		if sizes, rest, err = d.cutNumbers(rest); err != nil {
			return h, nil, err
		}
		if len(sizes) < 2 || !isIndex(sizes[0], 1<<31) || !isIndex(sizes[1], 1<<31) {
			return h, nil, errDamaged
		}
		h.rows, h.columns = int(sizes[0]), int(sizes[1])
		h.deep = slices.ContainsFunc(sizes[2:], func(size float64) bool { return size != 1 })
	}
	name, rest, err := d.cut(rest)
	h.name = string(name.data)
	return h, rest, err
}

func isIndex(v, length float64) bool { return 0 <= v && v < length }

func (h header) size() int64 { return int64(h.rows) * int64(h.columns) }

// parseArray returns one array, or those of a struct's fields.
func (d *decoder) parseArray(name string, data []byte, depth int) ([]Array, error) {
	const maxDepth = 8
	h, data, err := d.parseHeader(data)
	if err != nil {
		return nil, err
	}
	if err := d.budget.Reserve(1, 4*limit.RowBytes+int64(len(name))); err != nil {
		return nil, err
	}
	a := Array{Name: name, Rows: h.rows, Columns: h.columns, Single: h.class == classSingle}
	switch {
	case h.class < classCell || h.class == classObject || h.class > classUint64:
		a.Problem = "an object, such as a table, which writetable can save as CSV"
	case h.size() == 0:
	case h.deep:
		a.Problem = "an array of more than two dimensions"
	case h.complex:
		a.Problem = "complex"
	case h.class == classStruct && (h.size() > 1 || depth == maxDepth):
		a.Problem = "an array of structs"
	case h.class == classStruct:
		return d.parseFields(name, data, depth)
	case h.class == classCell:
		err = d.parseCells(&a, h, data)
	case h.class == classChar:
		a.Columns = 1
		a.Texts, err = d.parseChars(h, data)
	case h.class == classSparse:
		a.Numbers, err = d.parseSparse(h, data)
	default:
		a.Numbers, _, err = d.cutNumbers(data)
		if err == nil && int64(len(a.Numbers)) != h.size() {
			err = errDamaged
		}
	}
	return []Array{a}, err
}

func (d *decoder) parseFields(name string, data []byte, depth int) ([]Array, error) {
	width, data, err := d.cutNumbers(data)
	if err != nil {
		return nil, err
	}
	names, data, err := d.cut(data)
	if err != nil || len(width) != 1 || !isIndex(width[0]-1, 1<<16) {
		return nil, errDamaged
	}
	var arrays []Array
	for padded := range slices.Chunk(names.data, int(width[0])) {
		var field element
		if field, data, err = d.cut(data); err != nil {
			return nil, err
		}
		fieldName, _, _ := bytes.Cut(padded, []byte{0})
		found, err := d.parseArray(name+"."+string(fieldName), field.data, depth+1)
		if err != nil {
			return nil, err
		}
		arrays = append(arrays, found...)
	}
	return arrays, nil
}

// parseCells reads a cell array of strings.
func (d *decoder) parseCells(a *Array, h header, data []byte) error {
	for range h.size() {
		cell, rest, err := d.cut(data)
		if err != nil {
			return err
		}
		data = rest
		inner, contents, err := d.parseHeader(cell.data)
		if err != nil {
			return err
		}
		text := []string{""}
		switch {
		case inner.size() == 0 && inner.class != classOpaque:
			err = d.budget.Reserve(1, limit.RowBytes)
		case inner.class == classChar && inner.rows == 1 && !inner.deep:
			text, err = d.parseChars(inner, contents)
		default:
			a.Texts, a.Problem = nil, "a cell array of more than strings"
			return nil
		}
		if err != nil {
			return err
		}
		a.Texts = append(a.Texts, text[0])
	}
	return nil
}

// parseChars returns the rows of a char array, which is stored column after column.
func (d *decoder) parseChars(h header, data []byte) ([]string, error) {
	e, _, err := d.cut(data)
	if err != nil {
		return nil, err
	}
	letters, err := d.letters(e)
	if err != nil {
		return nil, err
	}
	if h.rows > 1 && int64(len(letters)) != h.size() {
		return nil, errDamaged
	}
	if err := d.budget.Reserve(int64(h.rows), limit.RowBytes); err != nil {
		return nil, err
	}
	rows := make([]string, h.rows)
	for i := range rows {
		var units []uint16
		for k := i; k < len(letters); k += h.rows {
			if utf16.IsSurrogate(letters[k]) {
				units = append(units, uint16(letters[k]))
			} else {
				units = utf16.AppendRune(units, letters[k])
			}
		}
		rows[i] = strings.TrimRight(string(utf16.Decode(units)), " \x00")
	}
	return rows, nil
}

// parseSparse fills in a matrix of compressed columns.
func (d *decoder) parseSparse(h header, data []byte) ([]float64, error) {
	var parts [3][]float64
	for i := range parts {
		var err error
		if parts[i], data, err = d.cutNumbers(data); err != nil {
			return nil, err
		}
	}
	rows, starts, values := parts[0], parts[1], parts[2]
	if len(starts) != h.columns+1 || starts[0] != 0 || !slices.IsSorted(starts) ||
		!isIndex(starts[h.columns], float64(min(len(rows), len(values))+1)) {
		return nil, errDamaged
	}
	if err := d.budget.Reserve(h.size(), 8); err != nil {
		return nil, err
	}
	numbers := make([]float64, h.size())
	for j := range h.columns {
		for k := int(starts[j]); k < int(starts[j+1]); k++ {
			if !isIndex(rows[k], float64(h.rows)) {
				return nil, errDamaged
			}
			numbers[j*h.rows+int(rows[k])] = values[k]
		}
	}
	return numbers, nil
}
