package backprop

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/series"
)

// A Table is a set of named columns of equal length, each of numbers, text or
// times. It never changes, so it is safe for concurrent use.
//
// Columns are found by name, whatever its case and outer spaces; where two
// names differ only in case, the exact one is needed.
type Table struct {
	columns []series.Column
	byName  map[string][]int // the columns under each folded name
	notes   []string         // what reading its file passed over
	err     error            // from Rows, reported when the table is used
}

// A Column is a named, unchanging series of numbers, texts or times, from which
// [NewTable] makes a table.
type Column struct{ data series.Column }

// FloatColumn returns a numeric column that holds a copy of values.
// NaN marks a missing value.
func FloatColumn(name string, values []float64) Column {
	return Column{data: series.OfNumbers(name, values)}
}

// StringColumn returns a text column that holds values without their outer
// spaces and with their accents composed (Unicode NFC). The empty string
// marks a missing value.
func StringColumn(name string, values []string) Column {
	return Column{data: series.OfStrings(name, values)}
}

// TimeColumn returns a column that holds a copy of values. The zero Time marks
// a missing value. Models take the date and hour that each has in its own zone.
func TimeColumn(name string, values []time.Time) Column {
	return Column{data: series.OfTimes(name, values)}
}

// NewTable returns a table of the given columns, which need distinct names and
// equal lengths.
func NewTable(columns ...Column) (*Table, error) {
	data := make([]series.Column, len(columns))
	for j, c := range columns {
		data[j] = c.data
	}
	return newTable(data)
}

// newTable is NewTable for columns that it may keep.
func newTable(columns []series.Column) (*Table, error) {
	if len(columns) == 0 {
		return nil, errors.New("backprop: a table needs at least one column")
	}
	seen := make(map[string]int, len(columns))
	for i := range columns {
		c := &columns[i]
		c.Name = cell.Clean(c.Name)
		switch {
		case c.Name == "":
			return nil, fmt.Errorf("backprop: column %d has no name; give it one", i+1)
		case seen[c.Name] > 0:
			return nil, fmt.Errorf("backprop: columns %d and %d are both named %q; rename one",
				seen[c.Name], i+1, c.Name)
		case c.Len() != columns[0].Len():
			return nil, fmt.Errorf("backprop: column %q has %d rows but %q has %d; "+
				"fill the gaps with NaN or \"\"", c.Name, c.Len(), columns[0].Name, columns[0].Len())
		}
		seen[c.Name] = i + 1
	}
	return indexedTable(columns), nil
}

func indexedTable(columns []series.Column) *Table {
	t := &Table{columns: columns, byName: make(map[string][]int, len(columns))}
	for i := range columns {
		key := cell.Fold(columns[i].Name)
		t.byName[key] = append(t.byName[key], i)
	}
	return t
}

// Len returns the number of rows.
func (t *Table) Len() int {
	if t.check() != nil {
		return 0
	}
	return t.columns[0].Len()
}

// Names returns the names of the columns, in order.
func (t *Table) Names() []string {
	if t == nil {
		return nil
	}
	names := make([]string, len(t.columns))
	for i := range names {
		names[i] = t.columns[i].Name
	}
	return names
}

// Rows returns a table of the given rows, counted from 0, in the given order.
// A row may be repeated. If one does not exist the result is empty, and any
// call that uses it and can return an error says so.
func (t *Table) Rows(indices []int) *Table {
	if err := t.check(); err != nil {
		return &Table{err: err}
	}
	n := t.Len()
	for _, i := range indices {
		if i < 0 || i >= n {
			err := fmt.Errorf("backprop: Rows was given row %d of a table of %d rows; rows count from 0", i, n)
			return &Table{err: err}
		}
	}
	columns := make([]series.Column, len(t.columns))
	for j := range columns {
		columns[j] = t.columns[j].Rows(indices)
	}
	return &Table{columns: columns, byName: t.byName}
}

// With returns a table that also has the given columns, such as predictions or
// inputs worked out from others. Each replaces any column of exactly its name.
func (t *Table) With(columns ...Column) (*Table, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	all := slices.Clone(t.columns)
	for _, column := range columns {
		c := column.data
		name := cell.Clean(c.Name)
		if j := slices.IndexFunc(t.columns, func(old series.Column) bool { return old.Name == name }); j >= 0 {
			all[j] = c
		} else {
			all = append(all, c)
		}
	}
	return newTable(all)
}

// Floats returns a copy of the named column as numbers, with NaN where they
// are missing. A value that is not a finite number is an error that says
// where it stands.
func (t *Table) Floats(name string) ([]float64, error) {
	c, err := t.column(name)
	if err != nil {
		return nil, err
	}
	numbers, err := c.Floats()
	return slices.Clone(numbers), err
}

// Times returns a copy of the named column as times, with the zero Time where
// they are missing. Each has the offset that it was written with, or else is in
// UTC. A time of day without a date is on 1 January of year 0, as in [time.Parse].
//
// A value that is no time is an error that says where it stands. So are dates
// such as 01/02/2024, if neither the column nor [CSVOptions.DateOrder] shows
// whether the day or the month comes first.
func (t *Table) Times(name string) ([]time.Time, error) {
	c, err := t.column(name)
	if err != nil {
		return nil, err
	}
	return c.Times()
}

// A ColumnKind is what a column holds.
type ColumnKind string

// The kinds of column.
const (
	KindNumber ColumnKind = "numbers"
	KindText   ColumnKind = "text"
	KindTime   ColumnKind = "times"
)

// Kind returns what the named column holds. Text that spells times is of
// [KindTime]. Numbers are of [KindNumber] even if they spell dates, as 20240131
// does, though [Table.Times] and the models read those as dates.
func (t *Table) Kind(name string) (ColumnKind, error) {
	c, err := t.column(name)
	switch {
	case err != nil:
		return "", err
	case !c.IsText():
		return KindNumber, nil
	case c.HoldsTimes():
		return KindTime, nil
	}
	return KindText, nil
}

// Strings returns a copy of the named column as text, with "" where it is
// missing. Numbers from a file keep their zeros, as in "007" and "1.50", but
// always have a decimal point.
func (t *Table) Strings(name string) ([]string, error) {
	c, err := t.column(name)
	if err != nil {
		return nil, err
	}
	labels := make([]string, c.Len())
	for i := range labels {
		labels[i] = c.Label(i)
	}
	return labels, nil
}

// check returns the reason why t cannot be used, if there is one.
func (t *Table) check() error {
	switch {
	case t != nil && t.err != nil:
		return t.err
	case t == nil || len(t.columns) == 0:
		return errors.New("backprop: the table is nil or has no columns; make one with ReadCSV or NewTable")
	}
	return nil
}

// bytes returns about how much memory the table's values take.
func (t *Table) bytes() (size int) {
	for i := range t.columns {
		size += 8*len(t.columns[i].Numbers) + 4*len(t.columns[i].Codes)
	}
	return size
}

func checkHasRows(t *Table) error {
	if err := t.check(); err != nil {
		return err
	}
	if t.Len() == 0 {
		return errors.New("backprop: the table has no rows; it needs a row for each sample")
	}
	return nil
}

// column finds a column by name.
func (t *Table) column(name string) (*series.Column, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	i, err := series.FindName(name, t.byName[cell.Fold(name)], t.Names)
	if err != nil {
		return nil, err
	}
	return &t.columns[i], nil
}

// withOtherStrays adds to an error about words among numbers those of the other
// named columns, so that all can be put right at once.
func (t *Table) withOtherStrays(err error, names []string) error {
	const mostColumns = 10
	stray, ok := errors.AsType[series.StrayError](err)
	if !ok {
		return err
	}
	var others []string
	for _, name := range names {
		c, absent := t.column(name)
		if absent != nil || c.Name == stray.Column || len(others) == mostColumns {
			continue
		}
		if words := c.Strays(); words != nil {
			others = append(others, fmt.Sprintf("column %.60q has %s", c.Name, report.Names(words)))
		}
	}
	if others == nil {
		return err
	}
	return fmt.Errorf("%w. Likewise, %s", err, strings.Join(others, "; "))
}

// String describes the table: its size, each column's kind and missing values,
// values that differ only in case, and the lines of its file that were passed
// over.
func (t *Table) String() string {
	if err := t.check(); err != nil {
		return err.Error()
	}
	lines := []string{fmt.Sprintf("%d rows, %d columns", t.Len(), len(t.columns))}
	for i := range t.columns {
		lines = append(lines, "  "+t.columns[i].Name+": "+t.columns[i].Describe())
	}
	return strings.Join(append(lines, t.notes...), "\n")
}

// TableFromMatrix returns a table that holds a copy of m, with one name for
// each of its columns.
func TableFromMatrix(m mat.Matrix, names []string) (*Table, error) {
	if check.IsNilMatrix(m) {
		return nil, errors.New("backprop: the matrix is nil; pass one with a row for each sample")
	}
	if _, width := m.Dims(); width != len(names) {
		return nil, fmt.Errorf("backprop: the matrix has %d columns but there are %d names; give one for each",
			width, len(names))
	}
	columns := make([]series.Column, len(names))
	for j, name := range names {
		columns[j] = series.Column{Name: name, Numbers: mat.Col(nil, j, m)}
	}
	return newTable(columns)
}

// TableFromStructs returns a table with a row for each element of rows and a
// column for each exported field of T, a struct or a pointer to one. The
// fields of embedded structs count as T's own; an embedded [time.Time] is the
// column "Time".
//
// A column takes its field's name, or the one in a tag such as
// `backprop:"dose mg"`; the tag `backprop:"-"` leaves a field out. Fields may be
// numbers, strings, bools (which count as 0 and 1, and have the labels "false"
// and "true"), times, [encoding/json.Number], the Null types of database/sql, a
// [database/sql/driver.Valuer], or pointers to those. Nil, NULL, NaN, "" and the
// zero Time are missing values.
func TableFromStructs[T any](rows []T) (*Table, error) {
	columns, err := series.OfStructs(rows)
	if err != nil {
		return nil, err
	}
	return newTable(columns)
}

// TableFromMaps returns a table with a row for each map, such as the objects of
// a JSON list. Its columns are the given keys, whatever their case in the maps,
// or else all keys in sorted order. A key that a row lacks is a missing value,
// even if all rows lack it. Values may be of the types that [TableFromStructs]
// takes. A column of mixed types, such as numbers and "NA", is read as [ReadCSV]
// would read it.
func TableFromMaps(rows []map[string]any, keys ...string) (*Table, error) {
	columns, err := series.OfMaps(rows, keys)
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, errors.New("backprop: no map has a key, so there are no columns; name the keys that are columns")
	}
	return newTable(columns)
}

// TableFromSQL returns the result of a query as a table, and closes rows. NULL
// is a missing value. What a driver gives as bytes, as many do for decimals, is
// read as [ReadCSV] would read it.
func TableFromSQL(rows *sql.Rows) (*Table, error) {
	if rows == nil {
		return nil, errors.New("backprop: the rows are nil; check the query's error")
	}
	defer rows.Close()
	builders, err := scanRows(rows)
	if err != nil {
		return nil, fmt.Errorf("backprop: reading the query's rows: %w", err)
	}
	columns, err := series.Build(builders)
	if err != nil {
		return nil, err
	}
	return newTable(columns)
}

func scanRows(rows *sql.Rows) ([]*series.Builder, error) {
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	builders := make([]*series.Builder, len(names))
	scanners := make([]any, len(names))
	for j, name := range names {
		builders[j] = series.NewBuilder(name, 0)
		scanners[j] = builders[j]
	}
	for rows.Next() {
		if err := rows.Scan(scanners...); err != nil {
			return nil, err
		}
	}
	return builders, rows.Err()
}
