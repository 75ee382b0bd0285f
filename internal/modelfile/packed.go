package modelfile

import (
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
)

// longList is the length from which a slice of strings or signed integers is packed
// into a block. In the description, millions of them would be slow and pass its limit.
const longList = 64

func packable(t reflect.Type) bool {
	if t.Kind() != reflect.Slice {
		return false
	}
	return t.Elem().Kind() == reflect.String || reflect.Zero(t.Elem()).CanInt()
}

// pack writes each integer as a varint, and each string as the varint of its length and
// then its bytes. Zeros fill the last of the block's numbers.
func pack(list reflect.Value) []float64 {
	var data []byte
	for i := range list.Len() {
		item := list.Index(i)
		if item.CanInt() {
			data = binary.AppendVarint(data, item.Int())
		} else {
			data = binary.AppendVarint(data, int64(item.Len()))
			data = append(data, item.String()...)
		}
	}
	block := make([]float64, (len(data)+7)/8)
	copy(bytesOf(block), data)
	littleEndian(bytesOf(block))
	return block
}

var errBadList = errors.New("a packed list does not fit its block or its type")

// unpack sets list to the first n items of the block.
func unpack(list reflect.Value, n int, block []float64) error {
	data := littleEndian(slices.Clone(bytesOf(block)))
	if n < 0 || n > len(data) {
		return errBadList
	}
	text := string(data) // which the strings share
	list.Set(reflect.MakeSlice(list.Type(), n, n))
	at := 0
	for i := range n {
		number, size := binary.Varint(data[at:])
		if size <= 0 {
			return errBadList
		}
		at += size
		switch item := list.Index(i); {
		case item.CanInt() && !item.OverflowInt(number):
			item.SetInt(number)
		case !item.CanInt() && number >= 0 && number <= int64(len(text)-at):
			item.SetString(text[at:][:number])
			at += int(number)
		default:
			return errBadList
		}
	}
	return nil
}
