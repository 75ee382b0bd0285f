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
	separator separator
	mark      byte // of plain numbers
	markShown bool // by the options or the sample, rather than assumed
	firstLine int  // of the data
	names     []string
	unnamed   []bool // the name is made up
	asWords   []bool // not worth scanning for numbers
	asText    []bool // by the options
	notes     []string
}

func detectLayout(text []byte, o *Options) (*layout, error) {
	s := chooseSeparator(text, o)
	if s.tooWide {
		return nil, fmt.Errorf("the file has more than the limit of %d columns; check that each sample is on a line of its own", maxColumns)
	}
	if len(s.rows) == 0 {
		return nil, errors.New("the file has no rows; check that it is the right one and was saved in full")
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
	l := &layout{separator: s.separator, firstLine: s.rows[first].line}
	if first > 0 {
		l.notes = append(l.notes, fmt.Sprintf("the text above line %d was skipped as a title", l.firstLine))
	}
	data := s.rows[first:]
	header := make([]string, s.width)
	if headed {
		header, data = data[0].cells, data[1:]
		l.firstLine = s.rows[first].nextLine
		header = append(header, make([]string, max(0, s.used-len(header)))...)[:max(s.used, s.rows[first].filled)]
	}
	if err := l.nameColumns(header, s.rows[first].line, o); err != nil {
		return nil, err
	}
	l.chooseMark(data, o)
	for j := range l.names {
		l.asWords = append(l.asWords, l.asText[j] || j < s.width && s.worded[j])
	}
	return l, nil
}

func (l *layout) nameColumns(header []string, line int, o *Options) error {
	if o.Names != nil {
		if len(o.Names) != len(header) {
			return fmt.Errorf("CSVOptions.Names has %d names but the file has %d columns; give one for each", len(o.Names), len(header))
		}
		header = o.Names
	}
	seen, taken := map[string]int{}, map[string]bool{}
	for _, name := range header {
		taken[name] = true
	}
	for j, name := range header {
		if err := checkEncoding(name, line, j); err != nil {
			return err
		}
		name = cell.Unescape(cell.Clean(name))
		l.unnamed = append(l.unnamed, name == "")
		if name == "" {
			name = fmt.Sprint("column", j+1)
			for taken[name] {
				name += "_"
			}
		}
		if seen[name] > 0 {
			return fmt.Errorf("line %d: columns %d and %d are both named %.40q; rename one, set CSVOptions.Names, "+
				"or set CSVOptions.Header to -1 if the line is data", line, seen[name], j+1, name)
		}
		seen[name], l.names = j+1, append(l.names, name)
	}
	l.asText = make([]bool, len(header))
	for _, name := range o.Text {
		j := slices.Index(l.names, name)
		if key := cell.Fold(name); j < 0 {
			j = slices.IndexFunc(l.names, func(s string) bool { return cell.Fold(s) == key })
		}
		if j < 0 {
			return fmt.Errorf("CSVOptions.Text names %q, which is no column; the columns are %.600s", name, strings.Join(l.names, ", "))
		}
		l.asText[j] = true
	}
	return nil
}

// chooseMark takes the decimal mark that the sample shows. Without
// one, it is a point, except beside semicolons, where 1.234 is as likely a
// thousand and more.
func (l *layout) chooseMark(data []row, o *Options) {
	var votes markVotes
	for _, r := range data {
		for _, s := range r.cells {
			if votes.point+votes.comma < 40 {
				votes.add(s)
			}
		}
	}
	l.mark = cmp.Or(byte(o.Decimal), votes.unanimous())
	if l.markShown = l.mark != 0; !l.markShown {
		l.mark = '.'
		if l.separator == ';' {
			l.mark = noMark
		}
	}
}

// markVotes counts the numbers that can be read with only one decimal mark.
type markVotes struct{ point, comma int }

func (v *markVotes) add(s string) {
	if strings.IndexByte(s, '.') < 0 && strings.IndexByte(s, ',') < 0 { // faster than ContainsAny
		return
	}
	_, point := cell.Parse(s, '.')
	_, comma := cell.Parse(s, ',')
	if point && !comma {
		v.point++
	} else if comma && !point {
		v.comma++
	}
}

// winner returns the mark with more votes, or 0.
func (v markVotes) winner() byte {
	switch {
	case v.point > v.comma:
		return '.'
	case v.comma > v.point:
		return ','
	}
	return 0
}

// unanimous returns the only mark with votes, or 0.
func (v markVotes) unanimous() byte {
	if v.point > 0 && v.comma > 0 {
		return 0
	}
	return v.winner()
}

// chooseSeparator splits the sample in each likely way, and keeps the best.
func chooseSeparator(text []byte, o *Options) *sample {
	if o.Separator != 0 {
		return splitSample(text, separator(o.Separator))
	}
	var candidates []*sample
	mostFitting := 0
	for _, sep := range []byte(likelySeparators + " ") {
		if bytes.IndexByte(text, sep) < 0 || sep == ',' && o.Decimal == ',' && !bytes.Contains(text, []byte{'"'}) {
			continue
		}
		if s := splitSample(text, separator(sep)); s.plausible() {
			candidates, mostFitting = append(candidates, s), max(mostFitting, s.fitting)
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
