package csvfile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/series"
)

// A builder makes a table of blocks, and decides what each column holds.
type builder struct {
	*layout
	options  *Options
	columns  []column
	rows     int
	lastLine int  // of the last row
	inPieces bool // it has given a table that was not the last
}

func newBuilder(l *layout, o *Options) *builder {
	t := &builder{layout: l, options: o, columns: make([]column, len(l.names))}
	for j := range t.columns {
		t.columns[j].dateOrder = o.dateOrder()
	}
	return t
}

// add appends the rows of blocks. The rows are expected to grow by the given factor from here.
func (t *builder) add(blocks []block, growth float64) {
	rows := t.rows
	for i := range blocks {
		if lines := blocks[i].lines; len(lines) > 0 {
			rows += len(lines)
			t.lastLine = lines[len(lines)-1]
		}
	}
	expected := int(float64(rows) * growth)
	_ = forEachColumn(len(t.columns), rows-t.rows, func(j int) error { // no column fails
		t.columns[j].add(blocks, j, t.rows, expected)
		return nil
	})
	t.rows = rows
}

// forEachColumn calls f for each column, in parallel if there is enough to do,
// and returns the error of the first that has one.
func forEachColumn(columns, rows int, f func(j int) error) error {
	return parallel.ForAtMost(1+columns*rows>>15, columns, f)
}

func (t *builder) memory() (bytes int64) {
	for j := range t.columns {
		bytes += t.columns[j].memory()
	}
	return bytes
}

// finish returns the rows added since it was last called. They may be the last of the file.
func (t *builder) finish(last bool) (Table, error) {
	t.inPieces = t.inPieces || !last
	drafts := t.takeDrafts()
	// Pieces all have the same columns, since a later one may fill what is blank here.
	dropped := make([]bool, len(drafts))
	for j := range drafts {
		dropped[j] = t.unnamed[j] && !t.inPieces && isBlank(&drafts[j])
	}
	if err := t.interpret(drafts); err != nil {
		return Table{}, err
	}
	table := Table{Notes: t.notes}
	for j := range drafts {
		if !dropped[j] {
			table.Columns = append(table.Columns, drafts[j].Column)
		}
		if c := &t.columns[j]; !last && c.dateOrder == 0 {
			c.dateOrder = drafts[j].ShownOrder()
		}
	}
	if last && !t.options.NoTotals && len(table.Columns) > 0 {
		return table, cmp.Or(refuseTotals(table.Columns, t.lastLine), refuseNotes(table.Columns))
	}
	return table, nil
}

func (t *builder) takeDrafts() []series.Draft {
	drafts := make([]series.Draft, len(t.columns))
	_ = forEachColumn(len(drafts), t.rows, func(j int) error { // no column fails
		drafts[j] = series.Draft{
			Column:    t.columns[j].take(t.names[j], t.rows),
			Size:      t.rows,
			PlainMark: t.mark,
			MarkGiven: t.options.Decimal != 0,
			Missing:   t.options.Missing,
			DateOrder: t.columns[j].dateOrder,
		}
		return nil
	})
	t.rows = 0
	return drafts
}

func isPresent(v float64) bool { return !math.IsNaN(v) }

func isBlank(d *series.Draft) bool {
	return len(d.Words) == 0 && !slices.ContainsFunc(d.Numbers, isPresent)
}

func hasFractions(d *series.Draft) bool {
	return slices.ContainsFunc(d.Numbers, func(v float64) bool { return isPresent(v) && v != math.Trunc(v) })
}

// interpret makes each draft numeric or text. A number such as 1,234 takes the
// decimal mark that its column shows or, failing that, the one that the file shows.
func (t *builder) interpret(drafts []series.Draft) error {
	var votes cell.MarkVotes
	for j := range t.columns {
		votes.Point += t.columns[j].votes.Point
		votes.Comma += t.columns[j].votes.Comma
	}
	fileMark := votes.Unanimous()
	if t.markShown {
		fileMark = t.mark
	}
	bothMarks := votes.Comma > 0 && votes.Point > 0
	for j := 0; j < len(drafts) && votes.Comma > 0 && t.mark == '.'; j++ {
		bothMarks = bothMarks || hasFractions(&drafts[j])
	}
	return forEachColumn(len(drafts), drafts[0].Size, func(j int) error {
		d := &drafts[j]
		ownMark := t.columns[j].votes.Winner()
		if len(d.Words) > 0 && hasFractions(d) {
			ownMark = t.mark
		}
		switch {
		case t.asText[j]:
			d.DeclareText()
			return nil
		case d.MarkGiven:
			return d.Interpret(byte(t.options.Decimal))
		case bothMarks && ownMark == ',' && holdsLists(d):
			d.MakeText()
			return nil
		case t.mark == ',':
			if err := refuseGrouped(d); err != nil {
				return err
			}
		}
		return d.Interpret(cmp.Or(ownMark, fileMark))
	})
}

// holdsLists reports whether a column with commas, in a file that has decimal
// points elsewhere, holds lists of choices such as 2,3. Many of those have a
// single item, and what follows a comma is like the other items.
func holdsLists(d *series.Draft) bool {
	single, several, largest := 0, 0, 0.0
	for i, v := range d.Numbers {
		if isPresent(v) {
			single++
			largest = max(largest, v)
		} else if strings.Contains(d.Word(i), ",") {
			several++
		}
	}
	isDecimal := func(word string) bool {
		_, last, _ := strings.Cut(word, ",")
		item, padding, ok := cell.Plain(last, '.')
		return ok && (padding != 0 || item > max(9, 2*largest))
	}
	return single > 0 && 3*single >= several && !slices.ContainsFunc(d.Words, isDecimal)
}

// refuseGrouped refuses a column read with decimal commas that more likely has
// them between thousands, as in 1,230 beside 987. A program that meant decimals
// would have written either 1,23 or 987,000.
func refuseGrouped(d *series.Draft) error {
	if d.Numbers == nil {
		return nil
	}
	var bare, padded string
	for i, padding := range d.Padding {
		v := math.Abs(d.Numbers[i])
		whole, decimals, marked := strings.Cut(padding.Format(v), ".")
		switch {
		case v >= 1000 || marked && (len(decimals) != 3 || whole == "0"):
			return nil
		case !marked && v >= 100:
			bare = whole
		case padded == "" && strings.HasSuffix(decimals, "0"):
			padded = whole + "," + decimals
		}
	}
	if bare == "" || padded == "" {
		return nil
	}
	return fmt.Errorf("column %q has %s beside %s, so its commas may group thousands, though elsewhere "+
		"they are decimal; save the column without them, or set CSVOptions.Decimal to ',' if they are decimal",
		d.Name, padded, bare)
}
