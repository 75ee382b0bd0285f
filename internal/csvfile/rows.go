package csvfile

import (
	"bytes"
	"encoding/csv"
	"iter"
)

// A separator is the byte between cells. A space stands for any run of spaces
// and tabs.
type separator byte

// isPadding reports whether c may stand around a cell.
func (sep separator) isPadding(c byte) bool { return c == ' ' || c == '\t' && sep != '\t' }

// endsCell reports whether c ends an unquoted cell.
func (sep separator) endsCell(c byte) bool {
	return c == byte(sep) || c == '\n' || c == '\t' && sep == ' '
}

// simpleCellEnd returns the end of the cell that starts at text[i], or -1 if it
// is quoted and spans lines, has quotes within or anything after them. The
// text must end in \n.
func (sep separator) simpleCellEnd(text string, i int) int {
	if text[i] != '"' {
		for !sep.endsCell(text[i]) {
			i++
		}
		return i
	}
	for i++; text[i] != '"' && text[i] != '\n'; {
		i++
	}
	if text[i] == '"' && sep.endsCell(text[i+1]) {
		return i + 1
	}
	return -1
}

// rows yields the line number and cells of each row of text, which must hold
// whole rows and start on the given line. The slice of cells is reused.
func (sep separator) rows(text []byte, line int) iter.Seq2[int, []string] {
	return func(yield func(int, []string) bool) {
		r := csv.NewReader(bytes.NewReader(sep.tidy(text)))
		r.Comma = rune(sep)
		r.FieldsPerRecord = -1
		r.LazyQuotes = true
		r.ReuseRecord = true
		r.TrimLeadingSpace = sep == ' '
		for {
			cells, err := r.Read()
			if err != nil {
				return // with these settings, only the end is an error
			}
			if offset, _ := r.FieldPos(0); !yield(line+offset-1, cells) {
				return
			}
		}
	}
}

// A quotation is a cell that starts with a quote. Its text[start:end] has the
// padding too, and its text[open:shut] only the quotes and what they enclose.
type quotation struct {
	start, open, shut, end int
	literal                bool // the cell goes on after the second quote, as in: "Big" Joe
}

// quotations yields the quoted cells of text. One that is still open at the
// end has a shut of -1.
func (sep separator) quotations(text []byte) iter.Seq[quotation] {
	return func(yield func(quotation) bool) {
		for from := 0; ; {
			i := bytes.IndexByte(text[from:], '"')
			if i < 0 {
				return
			}
			q := quotation{start: from + i, open: from + i}
			for sep != ' ' && q.start > from && sep.isPadding(text[q.start-1]) {
				q.start--
			}
			from = q.open + 1
			if q.start > 0 && !sep.endsCell(text[q.start-1]) {
				continue // within a cell, as in: 5" nail
			}
			q.shut = afterClosingQuote(text, from)
			if q.shut < 0 {
				yield(q)
				return
			}
			q.end = q.shut
			for sep != ' ' && q.end < len(text) && sep.isPadding(text[q.end]) {
				q.end++
			}
			q.literal = q.end < len(text) && !sep.endsCell(text[q.end])
			if !q.literal {
				from = q.end
			}
			if !yield(q) {
				return
			}
		}
	}
}

// afterClosingQuote returns the index after the first quote that is not doubled, or -1.
func afterClosingQuote(text []byte, from int) int {
	for i := from; i < len(text); i++ {
		if text[i] == '"' {
			i++
			if i == len(text) || text[i] != '"' {
				return i
			}
		}
	}
	return -1
}

// wholeRows returns the length of the rows that end within text.
func (sep separator) wholeRows(text []byte) int {
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	// A quote straight after ordinary text leaves none open, whatever came before.
	i := lastQuote(text)
	if i < 0 || i > 0 && text[i-1] != '"' && !sep.endsCell(text[i-1]) && !sep.isPadding(text[i-1]) {
		return len(text)
	}
	end, from := 0, 0
	for q := range sep.quotations(text) {
		if i := bytes.LastIndexByte(text[from:q.open], '\n'); i >= 0 {
			end = from + i + 1
		}
		if q.shut < 0 {
			return end
		}
		from = q.shut
		if q.literal {
			from = q.open
		}
	}
	return len(text)
}

func lastQuote(text []byte) int {
	if bytes.IndexByte(text, '"') < 0 { // many times faster than searching backwards
		return -1
	}
	return bytes.LastIndexByte(text, '"')
}

// tidy rewrites what encoding/csv would misread: padding around quotes, cells
// that only start with a quotation, and tabs and line ends in runs of spaces.
// It also joins a row's cells beyond the limit, as each would cost 80 bytes there.
func (sep separator) tidy(text []byte) []byte {
	out := make([]byte, 0, len(text))
	from, separators := 0, 0
	addUnquoted := func(text []byte) {
		for i, c := range text {
			if sep == ' ' && sep.isPadding(c) {
				c = ' '
				if i+1 < len(text) && sep.endsCell(text[i+1]) {
					continue
				}
			}
			if c == '\n' {
				separators = 0
			} else if c == byte(sep) {
				separators++
				if separators > maxColumns+1 {
					continue
				}
			}
			out = append(out, c)
		}
	}
	for q := range sep.quotations(text) {
		addUnquoted(text[from:q.start])
		if q.literal || q.shut < 0 {
			// A zero-width space hides the quote, and is trimmed with the cell.
			out = append(out, "\u200b"...)
			from = q.open
		} else {
			out = append(out, text[q.open:q.shut]...)
			from = q.end
		}
	}
	addUnquoted(text[from:])
	return out
}
