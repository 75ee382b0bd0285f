package csvfile

import (
	"slices"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/series"
)

// A column collects the parts of the blocks. A pile that would hold only zeros stays empty.
type column struct {
	numbers   pile[float64]
	padding   pile[cell.Padding]
	codes     pile[int32] // 1 + the index of a word; 0 where there is none
	words     cell.Dictionary
	lines     []int // where each word first stands
	wordBytes int64

	// What earlier pieces have shown is carried on.
	votes     cell.MarkVotes // of the words
	dateOrder cell.Order
}

// add appends part j of each block. The column had so many rows, and is
// expected to end with so many.
func (c *column) add(blocks []block, j, rows, expected int) {
	row := rows
	for i := range blocks {
		p, lines := &blocks[i].parts[j], blocks[i].lines
		end := row + len(lines)
		if p.numbers != nil {
			copy(c.numbers.extend(row, end, expected), p.numbers)
		}
		if p.padded {
			copy(c.padding.extend(row, end, expected), p.padding)
		}
		if len(p.words) > 0 {
			c.addWords(c.codes.extend(row, end, expected), p.words, lines)
		}
		row = end
	}
	if len(c.lines) == row && rows == 0 { // identifiers, whose dictionary would else grow many times
		c.words.Grow(expected + 1)
		c.lines = slices.Grow(c.lines, expected-row)
	}
}

func (c *column) addWords(codes []int32, words []wordCell, lines []int) {
	for _, word := range words {
		code := c.words.Code(word.text)
		codes[word.row] = 1 + code
		if int(code) == len(c.lines) {
			c.lines = append(c.lines, lines[word.row])
			c.votes.Add(word.text)
			c.wordBytes += int64(len(word.text))
		}
	}
}

// memory returns the bytes that the column holds.
func (c *column) memory() int64 {
	const perWord = 16 + 8 + 16 // its string, its line and two slots of the dictionary
	cells := 8*int64(c.numbers.length) + int64(c.padding.length) + 4*int64(c.codes.length)
	return cells + perWord*int64(len(c.lines)) + c.wordBytes
}

// take moves the column's rows out, and leaves it ready for the next piece.
func (c *column) take(name string, rows int) series.Column {
	taken := series.Column{
		Name:    name,
		Numbers: c.numbers.join(rows),
		Padding: c.padding.join(rows),
		Codes:   c.codes.join(rows),
		Words:   withoutSpareRoom(c.words.Words),
		Lines:   withoutSpareRoom(c.lines),
	}
	for i := range taken.Codes {
		taken.Codes[i]--
	}
	*c = column{votes: c.votes, dateOrder: c.dateOrder}
	return taken
}

// A pile is a slice that grows without being copied, so that it leaves no
// garbage. If its final length is guessed well, it is never copied at all.
type pile[T any] struct {
	segments [][]T
	length   int
}

// extend adds zeros up to the length to, and returns those from the index from
// on. If it needs more room, it takes enough for the expected length.
func (p *pile[T]) extend(from, to, expected int) []T {
	n, last := to-p.length, len(p.segments)-1
	if last < 0 || len(p.segments[last])+n > cap(p.segments[last]) {
		p.segments = append(p.segments, make([]T, 0, max(to, expected)-p.length))
		last++
	}
	segment := p.segments[last][:len(p.segments[last])+n]
	p.segments[last] = segment
	p.length = to
	return segment[len(segment)-(to-from):]
}

// join returns the pile as one slice of the given length, or nil if it is empty.
func (p *pile[T]) join(length int) []T {
	if p.length == 0 {
		return nil
	}
	p.extend(length, length, length)
	if len(p.segments) == 1 {
		return withoutSpareRoom(p.segments[0])
	}
	return slices.Concat(p.segments...)
}

// withoutSpareRoom copies values if that frees much.
func withoutSpareRoom[T any](values []T) []T {
	if cap(values) > len(values)+len(values)/2 {
		return slices.Clone(values)
	}
	return values
}
