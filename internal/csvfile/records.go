package csvfile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/parallel"
)

// noSeparator is the separator of cells that have come apart already.
const noSeparator separator = 0

// ReadRecords is [Read] for rows that are split into cells, each on a line of
// its own. Rows may omit their last cells, as a spreadsheet's do.
func ReadRecords(records [][]string, o Options) (Table, error) {
	if o.Separator != 0 || o.Encoding != nil || o.MaxBytes != 0 {
		return Table{}, errors.New("CSVOptions.Separator, CSVOptions.Encoding and CSVOptions.MaxBytes " +
			"apply only to a text file; leave them out")
	}
	if err := o.check(); err != nil {
		return Table{}, err
	}
	records = slices.Clone(records)
	skipped := o.skippedLines()
	for i := range records {
		if skipped.has(i + 1) {
			records[i] = nil
		}
	}
	l, err := sampleRecords(records, &o).layout(&o)
	if err != nil {
		return Table{}, err
	}
	l.minCells = 0
	if o.Header == -1 && o.Names != nil {
		l.keepsBlankRows = true
		l.firstLine = 1
	}
	if len(records) > check.MaxCells/len(l.names) {
		return Table{}, fmt.Errorf("%d rows of %d columns pass the limit of %d cells",
			len(records), len(l.names), check.MaxCells)
	}
	table := newBuilder(l, &o)
	if err := addRecords(table, records); err != nil {
		return Table{}, err
	}
	return table.finish(true)
}

// sampleRecords pads the first records to one width.
func sampleRecords(records [][]string, o *Options) *sample {
	s := &sample{separator: noSeparator}
	for i := 0; i < len(records) && len(s.rows) < sampleLines; i++ {
		s.addRow(i+1, i+2, records[i])
	}
	width := len(o.Names)
	if len(s.rows) == 0 && o.Header == -1 && width > 0 {
		s.rows = []row{{line: 1, nextLine: 2}} // the names make a table without any value
	}
	for _, r := range s.rows {
		width = max(width, r.filled)
	}
	for i := range s.rows {
		s.rows[i].resize(width)
	}
	s.measure()
	if o.Names != nil {
		s.used = width
	}
	return s
}

// addRecords adds the records from the layout's first line on, in rounds.
func addRecords(table *builder, records [][]string) error {
	const cellsPerBlock = chunkBytes / 8
	size := max(1, cellsPerBlock/len(table.names))
	blocks := make([]block, roundBytes/chunkBytes)
	first := table.firstLine - 1
	for from := first; from < len(records); from += size * len(blocks) {
		to := min(from+size*len(blocks), len(records))
		used := (to - from + size - 1) / size
		err := parallel.For(used, func(i int) error {
			start := from + i*size
			return blocks[i].parseRecords(table.layout, records[start:min(start+size, to)], start+1)
		})
		if err != nil {
			return err
		}
		table.add(blocks[:used], float64(len(records)-first)/float64(to-first))
	}
	return nil
}

func (b *block) parseRecords(l *layout, records [][]string, firstLine int) error {
	b.reset(l, len(records))
	for i, cells := range records {
		if err := b.addRow(cells, firstLine+i, l.keepsBlankRows && len(cells) > 0); err != nil {
			return err
		}
	}
	return nil
}
