package csvfile

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/backprop/backprop/internal/cell"
)

// A block holds the cells of one chunk. Its memory is used again in each round.
type block struct {
	*layout
	chunk   chunk
	parts   []part // one for each column
	lines   []int  // of each row
	garbled bool   // some of the text is in the wrong encoding
	err     error
}

// A part is a block's share of a column.
type part struct {
	numbers []float64 // NaN where there is no plain number; nil in a column that is read as words
	padding []cell.Padding
	padded  bool // some padding is not zero
	words   []wordCell
}

// A wordCell's text may point into its chunk.
type wordCell struct {
	row  int
	text string
}

func (p *part) setNumber(row int, v float64, padding cell.Padding) {
	p.numbers[row] = v
	p.padding[row] = padding
	p.padded = p.padded || padding != 0
}

// reset empties the block, and makes room for so many rows.
func (b *block) reset(l *layout, rows int) {
	b.layout = l
	b.lines = slices.Grow(b.lines[:0], rows)
	if b.parts == nil {
		b.parts = make([]part, len(l.names))
	}
	for j := range b.parts {
		p := &b.parts[j]
		p.words = p.words[:0]
		p.padded = false
		if !l.asWords[j] && len(p.numbers) < rows {
			room := rows + rows/8 // the next chunk may have a few more
			p.numbers = make([]float64, room)
			p.padding = make([]cell.Padding, room)
		}
	}
}

func (b *block) parse(l *layout) error {
	c := b.chunk
	// Blank lines must not reserve room; a row has a byte for each cell.
	b.reset(l, min(c.lines, len(c.text)/l.minCells)+1)
	b.garbled = !utf8.Valid(c.text) || bytes.IndexByte(c.text, 0) >= 0 ||
		l.decoded && bytes.ContainsRune(c.text, utf8.RuneError)
	// The text stays as it is until the columns have copied what they keep.
	n, line, err := b.parseSimple(unsafe.String(unsafe.SliceData(c.text), len(c.text)), c.line)
	if err != nil || n == len(c.text) {
		return err
	}
	for line, cells := range b.separator.rows(c.text[n:], line) {
		onlyQuotes := len(b.parts) == 1 && len(cells) == 1 && cells[0] == ""
		if err := b.addRow(cells, line, onlyQuotes); err != nil {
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
		rowStart, row, j, filled := i, len(b.lines), 0, false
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
				end := start + n
				plain = n > 0 && (quotes == 0 || text[end] == '"') && sep.endsCell(text[end+quotes])
				if plain {
					b.parts[j].setNumber(row, v, padding)
					i, filled = end+quotes, true
				}
			}
			if !plain {
				i = sep.simpleCellEnd(text, i)
				if i < 0 {
					b.dropUnfinishedRow()
					return rowStart, line, nil
				}
				present, err := b.setCell(j, text[start:i-quotes], line)
				if err != nil {
					return 0, 0, err
				}
				// "" is how a missing value in the only column differs from a blank line.
				filled = filled || present || quotes == 1 && len(b.parts) == 1
			}
			j++
			if text[i] == '\n' {
				break
			}
		}
		if err := b.endRow(j, filled, line); err != nil {
			return 0, 0, err
		}
	}
	return len(text), line, nil
}

func (b *block) dropUnfinishedRow() {
	for j := range b.parts {
		p := &b.parts[j]
		if last := len(p.words) - 1; last >= 0 && p.words[last].row == len(b.lines) {
			p.words = p.words[:last]
		}
	}
}

// addRow adds a row of cells, unless they are all blank and it is not to be kept anyway.
func (b *block) addRow(cells []string, line int, keep bool) error {
	for j, s := range cells {
		present, err := b.setCell(j, s, line)
		if err != nil {
			return err
		}
		keep = keep || present
	}
	return b.endRow(len(cells), keep, line)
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
	p, row := &b.parts[j], len(b.lines)
	if p.numbers != nil {
		if v, padding, ok := cell.Plain(s, b.mark); ok {
			p.setNumber(row, v, padding)
			return true, nil
		}
		gap := cell.Gap(s)
		p.setNumber(row, math.NaN(), gap)
		if gap != 0 {
			return true, nil // spares the column its codes
		}
	}
	if s == "" {
		return false, nil
	}
	p.words = append(p.words, wordCell{row: row, text: b.unescape(s)})
	if b.garbled {
		return true, b.checkEncoding(s, line, j)
	}
	return true, nil
}

// endRow keeps the current row, which has so many cells, if it is filled.
func (b *block) endRow(cells int, filled bool, line int) error {
	if !filled {
		return nil
	}
	if cells < b.minCells {
		return b.raggedRow(line, fmt.Sprintf("nothing after column %d", cells))
	}
	for j := cells; j < len(b.parts); j++ {
		if p := &b.parts[j]; p.numbers != nil {
			p.setNumber(len(b.lines), math.NaN(), 0)
		}
	}
	b.lines = append(b.lines, line)
	return nil
}

// unescape takes off the apostrophe that keeps a text file's cell from being a formula.
func (l *layout) unescape(s string) string {
	if l.separator == noSeparator {
		return s
	}
	return cell.Unescape(s)
}

func (l *layout) raggedRow(line int, what string) error {
	if l.separator == noSeparator {
		return fmt.Errorf("line %d has %s, but the table has %d columns; "+
			"give that column a name, or list the line in CSVOptions.SkipLines", line, what, len(l.names))
	}
	return fmt.Errorf("line %d has %s, but the table has %d columns separated by %q; "+
		"give every row the same cells, list the line in CSVOptions.SkipLines, or set CSVOptions.Separator",
		line, what, len(l.names), rune(l.separator))
}

func (l *layout) checkEncoding(s string, line, j int) error {
	const examples = "such as charmap.Windows1252 (Western), simplifiedchinese.GB18030 (Chinese) " +
		"or japanese.ShiftJIS (Shift-JIS)"
	switch {
	case l.decoded && strings.ContainsRune(s, utf8.RuneError):
		return fmt.Errorf("line %d, column %d: %.40q has bytes that CSVOptions.Encoding has no character for; "+
			"leave it out if the file is UTF-8, or set the file's own, %s", line, j+1, s, examples)
	case !utf8.ValidString(s) || strings.IndexByte(s, 0) >= 0:
		return fmt.Errorf("line %d, column %d: %.40q is not UTF-8 text; save the file as UTF-8, "+
			"or set CSVOptions.Encoding to the file's own, %s", line, j+1, s, examples)
	}
	return nil
}
