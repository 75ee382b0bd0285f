// Package matfile reads the arrays in MATLAB's files of versions 5 to 7, as
// MathWorks's "MAT-File Format" describes them.
package matfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"

	"github.com/backprop/backprop/tablefile/internal/limit"
)

// An Array is a variable, or a field of a struct under a name such as "data.x".
// It has Numbers, Texts or a Problem.
type Array struct {
	Name          string
	Rows, Columns int
	Numbers       []float64 // column after column
	Single        bool      // the numbers were float32
	Texts         []string  // a cell array's strings, column after column, or a char array's rows
	Problem       string    // what it is, if it cannot be a table's columns
}

var errDamaged = errors.New("the MATLAB file is damaged or cut short; save it again")

// A decoder holds what all elements of a file share.
type decoder struct {
	order  binary.ByteOrder
	budget *limit.Budget
}

// Read returns the arrays of the variables that are wanted, in the file's order.
func Read(r io.Reader, wanted func(name string) bool, budget *limit.Budget) ([]Array, error) {
	order, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	d := &decoder{order: order, budget: budget}
	var arrays []Array
	for {
		typ, contents, err := d.openElement(r)
		if errors.Is(err, io.EOF) {
			return arrays, nil
		}
		if err != nil {
			return nil, damaged(err)
		}
		found, err := d.readVariable(typ, contents, wanted)
		if err != nil {
			return nil, damaged(err)
		}
		if _, err := io.CopyN(io.Discard, contents, contents.N); err != nil {
			return nil, damaged(err)
		}
		arrays = append(arrays, found...)
	}
}

func damaged(err error) error {
	if _, tooLarge := errors.AsType[*limit.Error](err); tooLarge || errors.Is(err, errDamaged) {
		return err
	}
	return fmt.Errorf("%w (%w)", errDamaged, err)
}

func readHeader(r io.Reader) (binary.ByteOrder, error) {
	const advice = "save it again with save(name, '-v7')"
	var header [128]byte
	_, err := io.ReadFull(r, header[:])
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	switch string(header[124:]) {
	case "\x00\x01IM":
		return binary.LittleEndian, nil
	case "\x01\x00MI":
		return binary.BigEndian, nil
	case "\x00\x02IM", "\x02\x00MI":
		return nil, errors.New("the MATLAB file is of version 7.3, which is HDF5; " + advice)
	}
	return nil, errors.New("the file is not a MATLAB file of version 5 to 7; " + advice)
}

func (d *decoder) openElement(r io.Reader) (typ uint32, contents *io.LimitedReader, err error) {
	var tag [8]byte
	if _, err := io.ReadFull(r, tag[:]); err != nil {
		return 0, nil, err
	}
	return d.order.Uint32(tag[:]), &io.LimitedReader{R: r, N: int64(d.order.Uint32(tag[4:]))}, nil
}

// readVariable reads one element of the file. Of an unwanted one it expands only the start.
func (d *decoder) readVariable(typ uint32, contents *io.LimitedReader, wanted func(string) bool) ([]Array, error) {
	const headerBytes = 512
	var inflated io.Reader
	if typ == typeCompressed {
		var err error
		if inflated, err = zlib.NewReader(contents); err != nil {
			return nil, err
		}
		if typ, contents, err = d.openElement(inflated); err != nil {
			return nil, err
		}
	}
	if typ != typeMatrix {
		return nil, errDamaged
	}
	size := contents.N
	buffered := bufio.NewReaderSize(contents, headerBytes)
	start, _ := buffered.Peek(headerBytes) // a small array is shorter
	h, _, err := d.parseHeader(start)
	if err != nil || h.name == "" || !wanted(h.name) { // objects keep their data under no name
		return nil, err
	}
	if err := d.budget.Reserve(size, 1); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(buffered, data); err != nil {
		return nil, err
	}
	if inflated != nil {
		// Reading to the end verifies the checksum.
		if _, err := io.Copy(io.Discard, d.budget.Reader(inflated)); err != nil {
			return nil, err
		}
	}
	return d.parseArray(h.name, data, 0)
}
