package csvfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/cell"
)

// noMark is the decimal mark while it is in doubt. No text has this byte, so
// only integers are plain numbers.
const noMark = 0xff

// A layout is what the first lines say about a file.
type layout struct {
	separator      separator
	decoded        bool // from another encoding than UTF-8
	mark           byte // of plain numbers
	markShown      bool // by the options or the sample, rather than assumed
	firstLine      int  // of the data
	minCells       int  // in a row
	keepsBlankRows bool // if they have cells
	names          []string
	unnamed        []bool // the name is made up
	asWords        []bool // not worth scanning for numbers
	asText         []bool // by the options
	notes          []string
}

func (s *sample) layout(o *Options) (*layout, error) {
	if s.tooWide {
		return nil, fmt.Errorf("the file has more than the limit of %d columns; "+
			"check that each sample is on a line of its own", maxColumns)
	}
	if len(s.rows) == 0 {
		return nil, errors.New("the file has no rows; check that it is the right one and was saved in full")
	}
	if o.Header >= 0 {
		s.nameRowNames(o.Header > 0)
	}
	s.findNumericColumns()
	first, headed, err := s.findStart(o.Header)
	if err != nil {
		return nil, err
	}
	if !headed && o.Separator == 0 && o.Decimal == 0 {
		if err := s.refuseSplitDecimals(first); err != nil {
			return nil, err
		}
	}
	start := s.rows[first]
	l := &layout{separator: s.separator, decoded: o.Encoding != nil, firstLine: start.line}
	if first > 0 {
		l.notes = append(l.notes, fmt.Sprintf("the text above line %d was skipped as a title", start.line))
	}
	data := s.rows[first:]
	header := make([]string, s.width)
	if headed {
		start.resize(max(s.used, start.filled))
		header, data = start.cells, data[1:]
		l.firstLine = start.nextLine
	}
	if err := l.nameColumns(header, start.line, o); err != nil {
		return nil, err
	}
	l.minCells = len(l.names)
	if o.Header > 0 && s.omitsLastCell(data, len(l.names)) {
		l.minCells--
	}
	l.chooseMark(data, o)
	for j := range l.names {
		l.asWords = append(l.asWords, l.asText[j] || j < s.width && s.worded[j])
	}
	return l, nil
}

// omitsLastCell reports whether most rows are one cell short, as those of loggers
// that name a last column for comments. Between spaces it is more likely that a
// name has been split.
func (s *sample) omitsLastCell(data []row, columns int) bool {
	short := 0
	for _, r := range data {
		if len(r.cells) == columns-1 {
			short++
		}
	}
	return s.separator != ' ' && 2*short > len(data)
}

func (l *layout) nameColumns(header []string, line int, o *Options) error {
	if o.Names != nil {
		if len(o.Names) != len(header) {
			return fmt.Errorf("CSVOptions.Names has %d names but the file has %d columns; give one for each",
				len(o.Names), len(header))
		}
		header = o.Names
	}
	taken := map[string]bool{}
	for j, name := range header {
		if err := l.checkEncoding(name, line, j); err != nil {
			return err
		}
		name = l.unescape(cell.Clean(name))
		l.names = append(l.names, name)
		l.unnamed = append(l.unnamed, name == "")
		taken[name] = true
	}
	unused := func(name string) string {
		for taken[name] {
			name += "_"
		}
		taken[name] = true
		return name
	}
	seen := map[string]int{}
	for j, name := range l.names {
		seen[name]++
		switch {
		case name == "":
			l.names[j] = unused(fmt.Sprint("column", j+1))
		case seen[name] == 1:
		case o.Header > 0 && o.Names == nil:
			l.names[j] = unused(fmt.Sprint(name, "_", seen[name]))
		default:
			return fmt.Errorf("line %d: columns %d and %d are both named %.40q; rename one, set CSVOptions.Names, "+
				"set CSVOptions.Header to %[1]d to have the repeats numbered, or to -1 if the line is data",
				line, slices.Index(l.names, name)+1, j+1, name)
		}
	}
	return l.findTextColumns(o.Text)
}

func (l *layout) findTextColumns(names []string) error {
	l.asText = make([]bool, len(l.names))
	for _, name := range names {
		j := slices.Index(l.names, name)
		if j < 0 {
			key := cell.Fold(name)
			j = slices.IndexFunc(l.names, func(s string) bool { return cell.Fold(s) == key })
		}
		if j < 0 {
			return fmt.Errorf("CSVOptions.Text names %q, which is no column; the columns are %.600s",
				name, strings.Join(l.names, ", "))
		}
		l.asText[j] = true
	}
	return nil
}

// chooseMark takes the decimal mark that the sample shows. Without
// one, it is a point, except beside semicolons, where 1.234 is as likely a
// thousand and more.
func (l *layout) chooseMark(data []row, o *Options) {
	var votes cell.MarkVotes
	for _, r := range data {
		for _, s := range r.cells {
			if votes.Point+votes.Comma < 40 {
				votes.Add(s)
			}
		}
	}
	l.mark = cmp.Or(byte(o.Decimal), votes.Unanimous())
	l.markShown = l.mark != 0
	if !l.markShown {
		l.mark = '.'
		if l.separator == ';' {
			l.mark = noMark
		}
	}
}

// chooseSeparator splits the sample in each likely way, and keeps the best.
func chooseSeparator(text []byte, o *Options) *sample {
	if o.Separator != 0 {
		return splitSample(text, separator(o.Separator))
	}
	var candidates []*sample
	mostFitting := 0
	for _, sep := range []byte(likelySeparators + " ") {
		if !couldSeparate(sep, text, o) {
			continue
		}
		if s := splitSample(text, separator(sep)); s.plausible() {
			candidates = append(candidates, s)
			mostFitting = max(mostFitting, s.fitting)
		}
	}
	candidates = slices.DeleteFunc(candidates, func(s *sample) bool { return 2*s.fitting < mostFitting })
	switch {
	case len(candidates) == 1:
		return candidates[0]
	case len(candidates) > 1:
		return slices.MaxFunc(candidates, func(a, b *sample) int { return slices.Compare(a.merit(), b.merit()) })
	case o.Decimal == ',':
		return splitSample(text, ';')
	}
	return splitSample(text, ',')
}

func couldSeparate(sep byte, text []byte, o *Options) bool {
	switch {
	case bytes.IndexByte(text, sep) < 0:
		return false
	case sep == ',' && o.Decimal == ',':
		return bytes.Contains(text, []byte{'"'})
	case sep == ' ': // unless the lines are dates, such as 2 Jan 2020
		text = bytes.TrimSpace(text)
		orders, t := cell.TimeOrders(string(text[bytes.LastIndexByte(text, '\n')+1:]))
		return orders == 0 || t.Certainty != cell.Sure
	}
	return true
}
