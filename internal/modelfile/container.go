// Package modelfile keeps a Go value in the format of docs/format.md: a header,
// a description in JSON, blocks of float64 bits and a checksum.
package modelfile

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/backprop/backprop/internal/kernel"
)

const (
	magic      = "backprop"
	version    = 2                // that which is written; all from 1 are read
	headerSize = len(magic) + 3*4 // the version, the description's length and a checksum

	maxDescription = 64 << 20  // bytes
	maxBlock       = 250 << 20 // numbers, whose bytes an int32 can count
	chunk          = 256 << 10 // bytes moved at once, and summed while they are in the cache
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errCut     = fmt.Errorf("the file is cut short; copy or save it again: %w", io.ErrUnexpectedEOF)
	errAltered = errors.New("the file is damaged, as its checksum does not match; copy or save it again")
)

// A File is a value taken apart: [Encode] or [Read] makes one.
type File struct {
	Kind    string
	Version int // of a file that was read
	value   json.RawMessage
	blocks  [][]float64
}

// description is the JSON part of a file.
type description struct {
	Kind   string          `json:"kind"`
	Blocks []int64         `json:"blocks"` // their lengths
	Value  json.RawMessage `json:"value"`
}

// Write writes the file, or nothing if it passes a limit.
func (f *File) Write(w io.Writer) error {
	d := description{Kind: f.Kind, Blocks: make([]int64, len(f.blocks)), Value: f.value}
	numbers := 0
	for i, block := range f.blocks {
		d.Blocks[i] = int64(len(block))
		numbers += len(block)
	}
	text, err := json.Marshal(d)
	if err == nil {
		err = checkLimits(int64(len(text)), d.Blocks)
	}
	if err != nil {
		return err
	}
	if buffer, ok := w.(interface{ Grow(int) }); ok { // a bytes.Buffer would copy itself at each doubling
		buffer.Grow(headerSize + len(text) + 8*numbers + 8)
	}
	out := writer{w: w}
	header := binary.LittleEndian.AppendUint32([]byte(magic), version)
	out.write(binary.LittleEndian.AppendUint32(header, uint32(len(text))))
	out.seal()
	out.write(text)
	out.seal()
	for _, block := range f.blocks {
		for part := range slices.Chunk(bytesOf(block), chunk) {
			if cpu.IsBigEndian {
				part = littleEndian(slices.Clone(part))
			}
			out.write(part)
		}
	}
	out.seal()
	return out.err
}

// Read reads one file and not a byte more. No length is trusted before its
// checksum, and none is allocated before an eighth of it has arrived.
func Read(r io.Reader) (*File, error) {
	in := reader{r: r}
	fileVersion, length, err := in.header()
	if err != nil {
		return nil, err
	}
	text, err := readGrowing(length, func(n int) []byte { return make([]byte, n) }, in.read)
	if err == nil {
		err = in.checkSeal()
	}
	if err != nil {
		return nil, err
	}
	var d description
	if err := json.Unmarshal(text, &d); err != nil {
		return nil, fmt.Errorf("the file's description is malformed: %w", err)
	}
	if err := checkLimits(0, d.Blocks); err != nil {
		return nil, err
	}
	f := &File{Kind: d.Kind, Version: fileVersion, value: d.Value}
	for _, length := range d.Blocks {
		block, err := readGrowing(int(length), kernel.Aligned, in.readFloats)
		if err != nil {
			return nil, err
		}
		f.blocks = append(f.blocks, block)
	}
	return f, in.checkSeal()
}

func checkLimits(descriptionLength int64, blocks []int64) error {
	if descriptionLength > maxDescription {
		return fmt.Errorf("the description has %d bytes; the limit is %d", descriptionLength, maxDescription)
	}
	for _, length := range blocks {
		if length < 0 || length > maxBlock {
			return fmt.Errorf("a block has %d numbers; the limit is %d", length, maxBlock)
		}
	}
	return nil
}

// readGrowing reads n items, the first eighth of them before it allocates for all.
func readGrowing[T any](n int, allocate func(int) []T, fill func([]T) error) (all []T, err error) {
	var first []T
	if n > 8192 {
		first, err = readGrowing(n/8, allocate, fill)
		if err != nil {
			return nil, err
		}
	}
	all = allocate(n)
	copy(all, first)
	return all, fill(all[len(first):])
}

// A writer sums what it writes, and stops at the first error.
type writer struct {
	w   io.Writer
	sum uint32
	err error
}

func (w *writer) write(p []byte) {
	if w.err != nil {
		return
	}
	w.sum = crc32.Update(w.sum, castagnoli, p)
	_, w.err = bytes.NewReader(p).WriteTo(w.w) // which notices a short write
}

// seal ends a part of the file with the checksum of all the parts so far. The
// checksums are left out of it, as a CRC that takes in its own value forgets the past.
func (w *writer) seal() {
	sum := w.sum
	w.write(binary.LittleEndian.AppendUint32(nil, sum))
	w.sum = sum
}

// A reader sums what it reads.
type reader struct {
	r   io.Reader
	sum uint32
}

// header returns the file's version, and the length of its description.
func (r *reader) header() (fileVersion, length int, err error) {
	var header [headerSize - 4]byte
	n, err := io.ReadFull(r.r, header[:])
	switch {
	case errors.Is(err, io.EOF):
		return 0, 0, fmt.Errorf("the file is empty, or has been read to its end: %w", err)
	case !strings.HasPrefix(magic, string(header[:min(n, len(magic))])):
		return 0, 0, fmt.Errorf("the file was not written by Save, as it begins %q", header[:n])
	case err != nil:
		return 0, 0, explainEOF(err)
	}
	r.sum = crc32.Checksum(header[:], castagnoli)
	if err := r.checkSeal(); err != nil {
		return 0, 0, err
	}
	v, size := binary.LittleEndian.Uint32(header[8:]), binary.LittleEndian.Uint32(header[12:])
	if v < 1 || v > version {
		return 0, 0, fmt.Errorf("the file has format version %d, and this release reads up to version %d; "+
			"upgrade to a newer release", v, version)
	}
	return int(v), int(size), checkLimits(int64(size), nil)
}

func (r *reader) read(p []byte) error {
	for part := range slices.Chunk(p, chunk) {
		if _, err := io.ReadFull(r.r, part); err != nil {
			return explainEOF(err)
		}
		r.sum = crc32.Update(r.sum, castagnoli, part)
	}
	return nil
}

func (r *reader) readFloats(block []float64) error {
	err := r.read(bytesOf(block))
	littleEndian(bytesOf(block))
	return err
}

func (r *reader) checkSeal() error {
	var seal [4]byte
	if _, err := io.ReadFull(r.r, seal[:]); err != nil {
		return explainEOF(err)
	}
	if binary.LittleEndian.Uint32(seal[:]) != r.sum {
		return errAltered
	}
	return nil
}

func explainEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCut
	}
	return err
}

func bytesOf(block []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(block))), 8*len(block))
}

// littleEndian turns the float64s in p from the machine's byte order to the file's, or back.
func littleEndian(p []byte) []byte {
	if cpu.IsBigEndian {
		swapBytes(p)
	}
	return p
}

// swapBytes changes the byte order of each float64 in p.
func swapBytes(p []byte) []byte {
	for number := range slices.Chunk(p, 8) {
		slices.Reverse(number)
	}
	return p
}
