package tablefile

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backprop/backprop"
)

// A column is ready for a format that has types. It has numbers or times only
// if they lose nothing of its texts.
type column struct {
	name    string
	texts   []string // "" where a value is missing
	numbers []float64
	times   []time.Time
	truths  bool // all texts are "true" or "false"
}

func columnsOf(t *backprop.Table) ([]column, error) {
	var columns []column
	for _, name := range t.Names() {
		texts, err := t.Strings(name)
		if err != nil {
			return nil, err
		}
		c := column{name: name, texts: texts, truths: areTruths(texts)}
		// A stray word, or doubt about day and month, leaves the column as text.
		switch kind, _ := t.Kind(name); kind {
		case backprop.KindNumber:
			if numbers, err := t.Floats(name); err == nil && !hasCodes(texts, numbers) {
				c.numbers = numbers
			}
		case backprop.KindTime:
			if times, err := t.Times(name); err == nil && !slices.ContainsFunc(times, needsText) {
				c.times = times
			}
		}
		columns = append(columns, c)
	}
	return columns, nil
}

func areTruths(texts []string) bool {
	other := func(text string) bool { return text != "" && text != "true" && text != "false" }
	return !slices.ContainsFunc(texts, other) && (slices.Contains(texts, "true") || slices.Contains(texts, "false"))
}

// longInteger is the size from which a spreadsheet drops an integer's last digits.
const longInteger = 1e15

// hasCodes reports whether a number would lose leading zeros, or digits.
func hasCodes(texts []string, numbers []float64) bool {
	for i, text := range texts {
		if len(text) > 1 && text[0] == '0' && text[1] != '.' {
			return true
		}
		if math.Abs(numbers[i]) >= longInteger && !strings.ContainsAny(text, ".eE") &&
			text != string(appendNumber(nil, numbers[i])) {
			return true
		}
	}
	return false
}

// appendNumber spells v in full, and a whole number without an exponent.
func appendNumber(dst []byte, v float64) []byte {
	if v == math.Trunc(v) && math.Abs(v) < 1e21 {
		return strconv.AppendFloat(dst, v, 'f', -1, 64)
	}
	return strconv.AppendFloat(dst, v, 'g', -1, 64)
}

// needsText reports whether a time has a zone, no date or nanoseconds.
func needsText(t time.Time) bool {
	_, offset := t.Zone()
	return offset != 0 || t.Year() == 0 || t.Nanosecond()%1000 != 0
}

// typedTable makes a table of columns whose file gave their types.
func (in *input) typedTable(columns []backprop.Column) (*backprop.Table, error) {
	t, err := backprop.NewTable(columns...)
	if err != nil || in.Names == nil && in.Missing == nil && in.Text == nil && in.DateOrder == "" {
		return t, err
	}
	// Options are about text, so the cells go through it.
	names := t.Names()
	cells := make([]string, t.Len()*len(names))
	for j, name := range names {
		texts, err := t.Strings(name)
		if err != nil {
			return nil, err
		}
		for i, text := range texts {
			cells[i*len(names)+j] = text
		}
	}
	in.Decimal = '.'
	return in.namedTable(names, slices.Collect(slices.Chunk(cells, len(names))))
}

// quoteAll lists the first names for a message.
func quoteAll(names []string) string {
	const most = 12
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, "and "+strconv.Itoa(len(names)-most)+" more")
	}
	return strings.Join(quoted, ", ")
}
