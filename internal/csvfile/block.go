package csvfile

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/backprop/backprop/internal/cell"
)

// A block holds the cells of one chunk.
type block struct {
	*layout
	parts    []part // one for each column
	rows     int
	capacity int // of each part, in rows
	lastLine int
	err      error
}

// A part is a block's share of a column. A slice that would hold only its
// zero value is nil, and so are the numbers of a column read as words.
type part struct {
	numbers []float64 // NaN where there is no plain number
	padding []cell.Padding
	codes   []int32 // 1 + the index of a word; 0 where there is none
	words   cell.Dictionary
	lines   []int // where each word first stands
}

// identifies reports whether each of the part's first rows has a word of its own.
func (p *part) identifies() bool {
	return len(p.codes) > manyWords && p.codes[manyWords-1] == manyWords
}

const manyWords = 64

// reserve sizes the block for c, and returns the bytes that its parts and numbers will take.
func (b *block) reserve(c chunk) (bytes int64) {
	// Blank lines must not reserve room; a row has a byte for each cell.
	b.capacity = min(c.lines, len(c.text)/len(b.names)) + 1
	for _, asWords := range b.asWords {
		if bytes += int64(unsafe.Sizeof(part{})); !asWords {
			bytes += 8 * int64(b.capacity)
		}
	}
	return bytes
}

// textMemory estimates the other bytes that the parsed block holds, and that its words will need.
func (b *block) textMemory() (bytes int64) {
	const perWord = 128
	for j := range b.parts {
		p := &b.parts[j]
		bytes += int64(len(p.padding) + 4*len(p.codes))
		for _, word := range p.words.Words {
			bytes += int64(perWord + len(word))
		}
	}
	return bytes
}

func (b *block) parse(c chunk) error {
	b.parts = make([]part, len(b.names))
	for j := range b.parts {
		if !b.asWords[j] {
			b.parts[j].numbers = make([]float64, b.capacity)
		}
	}
	// The text outlives the call, and dictionaries copy what they keep.
	n, line, err := b.parseSimple(unsafe.String(unsafe.SliceData(c.text), len(c.text)), c.line)
	if err != nil || n == len(c.text) {
		return err
	}
	for line, cells := range b.separator.rows(c.text[n:], line) {
		filled := false
		for j, s := range cells {
			present, err := b.setCell(j, s, line)
			if err != nil {
				return err
			}
			filled = filled || present
		}
		if err := b.endRow(len(cells), filled, line); err != nil {
			return err
		}
	}
	return nil
}

// parseSimple parses rows in place, finding a cell's end as it reads its
// number. It stops at the first row whose quotes need encoding/csv, and returns
// that row's offset and line.
func (b *block) parseSimple(text string, line int) (int, int, error) {
	sep, mark := b.separator, b.mark
	if byte(sep) == mark {
		mark = noMark
	}
	for i := 0; i < len(text); i, line = i+1, line+1 {
		row, j, filled := i, 0, false
		for ; ; i++ {
			for sep.isPadding(text[i]) {
				i++
			}
			if sep == ' ' && text[i] == '\n' {
				break
			}
			quotes := 0
			if text[i] == '"' {
				quotes = 1
			}
			start, plain := i+quotes, false
			if j < len(b.parts) && b.parts[j].numbers != nil {
				v, padding, n := cell.Scan(text[start:], mark)
				if end := start + n; n > 0 && (quotes == 0 || text[end] == '"') && sep.endsCell(text[end+quotes]) {
					b.setNumber(&b.parts[j], v, padding)
					i, plain, filled = end+quotes, true, true
				}
			}
			if !plain {
				if i = sep.simpleCellEnd(text, i); i < 0 {
					return row, line, nil
				}
				present, err := b.setCell(j, text[start:i-quotes], line)
				if err != nil {
					return 0, 0, err
				}
				filled = filled || present
			}
			if j++; text[i] == '\n' {
				break
			}
		}
		if err := b.endRow(j, filled, line); err != nil {
			return 0, 0, err
		}
	}
	return len(text), line, nil
}

func (b *block) setNumber(p *part, v float64, padding cell.Padding) {
	p.numbers[b.rows] = v
	if p.padding != nil {
		p.padding[b.rows] = padding
	} else if padding != 0 {
		p.padding = make([]cell.Padding, b.capacity)
		p.padding[b.rows] = padding
	}
}

// setCell stores s in column j of the current row, and reports whether it is
// more than spaces.
func (b *block) setCell(j int, s string, line int) (bool, error) {
	s = cell.Clean(s)
	if j >= len(b.parts) {
		if s != "" {
			return false, b.raggedRow(line, fmt.Sprintf("a value, %.40q, in column %d", s, j+1))
		}
		return false, nil
	}
	p := &b.parts[j]
	if p.numbers != nil {
		if v, padding, n := cell.Scan(s, b.mark); n == len(s) && n > 0 {
			b.setNumber(p, v, padding)
			return true, nil
		}
		if p.numbers[b.rows] = math.NaN(); cell.IsMissing(s) {
			return s != "", nil // spares the column its codes
		}
	}
	if s == "" {
		return false, nil
	}
	if p.codes == nil {
		p.codes = make([]int32, b.capacity)
	}
	p.codes[b.rows] = 1 + p.words.Code(s)
	if len(p.lines) == len(p.words.Words) {
		return true, nil
	}
	if p.lines = append(p.lines, line); len(p.lines) == manyWords && p.identifies() {
		p.words.Grow(b.capacity)
		p.lines = slices.Grow(p.lines, b.capacity-manyWords)
	}
	return true, checkEncoding(s, line, j)
}

// endRow keeps the current row unless it is blank.
func (b *block) endRow(cells int, filled bool, line int) error {
	if !filled {
		return nil
	}
	if cells < len(b.parts) {
		return b.raggedRow(line, fmt.Sprintf("nothing after column %d", cells))
	}
	b.rows++
	b.lastLine = line
	return nil
}

func (l *layout) raggedRow(line int, what string) error {
	return fmt.Errorf("line %d has %s, but the table has %d columns separated by %q; "+
		"give every row the same cells, list the line in CSVOptions.SkipLines, or set CSVOptions.Separator",
		line, what, len(l.names), rune(l.separator))
}

func checkEncoding(s string, line, j int) error {
	if utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 {
		return nil
	}
	return fmt.Errorf("line %d, column %d: %.40q is not UTF-8 text; save the file as UTF-8, "+
		"or set CSVOptions.Encoding, for example to charmap.Windows1252", line, j+1, s)
}

// joinParts concatenates one slice of column j over the blocks, with zeros in
// place of nil slices. It returns nil if they all are.
func joinParts[T any](blocks []*block, j int, slice func(*part) []T) []T {
	if !slices.ContainsFunc(blocks, func(b *block) bool { return slice(&b.parts[j]) != nil }) {
		return nil
	}
	joined, row := make([]T, countRows(blocks)), 0
	for _, b := range blocks {
		copy(joined[row:row+b.rows], slice(&b.parts[j]))
		row += b.rows
	}
	return joined
}

func countRows(blocks []*block) (rows int) {
	for _, b := range blocks {
		rows += b.rows
	}
	return rows
}
