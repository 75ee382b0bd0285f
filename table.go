package backprop

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/cell"
)

// A Table is a set of named columns of equal length, each of numbers or of
// text. It never changes, so it is safe for concurrent use.
//
// Columns are found by name, whatever its case and outer spaces; where two
// names differ only in case, the exact one is needed.
type Table struct {
	columns []Column
	byName  map[string][]int // the columns under each folded name
	notes   []string         // what reading its file passed over
	err     error            // from Rows, reported when the table is used
}

// NewTable returns a table of the given columns, which need distinct names and
// equal lengths.
func NewTable(columns ...Column) (*Table, error) {
	if len(columns) == 0 {
		return nil, errors.New("backprop: a table needs at least one column")
	}
	columns = slices.Clone(columns)
	seen := make(map[string]int, len(columns))
	for i := range columns {
		c := &columns[i]
		c.name = cell.Clean(c.name)
		switch {
		case c.name == "":
			return nil, fmt.Errorf("backprop: column %d has no name; give it one", i+1)
		case seen[c.name] > 0:
			return nil, fmt.Errorf("backprop: columns %d and %d are both named %q; rename one", seen[c.name], i+1, c.name)
		case c.len() != columns[0].len():
			return nil, fmt.Errorf("backprop: column %q has %d rows but %q has %d; fill the gaps with NaN or \"\"",
				c.name, c.len(), columns[0].name, columns[0].len())
		}
		seen[c.name] = i + 1
	}
	return indexedTable(columns), nil
}

func indexedTable(columns []Column) *Table {
	t := &Table{columns: columns, byName: make(map[string][]int, len(columns))}
	for i := range columns {
		key := cell.Fold(columns[i].name)
		t.byName[key] = append(t.byName[key], i)
	}
	return t
}

// TableFromMatrix returns a table that holds a copy of m, with one name for
// each of its columns.
func TableFromMatrix(m mat.Matrix, names []string) (*Table, error) {
	if isNilMatrix(m) {
		return nil, errors.New("backprop: the matrix is nil; pass one with a row for each sample")
	}
	if _, width := m.Dims(); width != len(names) {
		return nil, fmt.Errorf("backprop: the matrix has %d columns but there are %d names; give one for each", width, len(names))
	}
	columns := make([]Column, len(names))
	for j, name := range names {
		columns[j] = Column{name: name, numbers: mat.Col(nil, j, m)}
	}
	return NewTable(columns...)
}

// Len returns the number of rows.
func (t *Table) Len() int {
	if t.check() != nil {
		return 0
	}
	return t.columns[0].len()
}

// Names returns the names of the columns, in order.
func (t *Table) Names() []string {
	if t == nil {
		return nil
	}
	names := make([]string, len(t.columns))
	for i := range names {
		names[i] = t.columns[i].name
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
			return &Table{err: fmt.Errorf("backprop: Rows was given row %d of a table of %d rows; rows count from 0", i, n)}
		}
	}
	columns := make([]Column, len(t.columns))
	for j := range columns {
		columns[j] = t.columns[j].rows(indices)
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
	for _, c := range columns {
		if old, err := t.column(c.name); err == nil && old.name == cell.Clean(c.name) {
			all[slices.IndexFunc(all, func(c Column) bool { return cell.Clean(c.name) == old.name })] = c
		} else {
			all = append(all, c)
		}
	}
	return NewTable(all...)
}

// Floats returns a copy of the named column as numbers, with NaN where they
// are missing. A value that is not a finite number is an error that says
// where it stands.
func (t *Table) Floats(name string) ([]float64, error) {
	c, err := t.column(name)
	if err != nil {
		return nil, err
	}
	numbers, err := c.floats()
	return slices.Clone(numbers), err
}

// Strings returns a copy of the named column as text, with "" where it is
// missing. Numbers from a file keep their zeros, as in "007" and "1.50", but
// always have a decimal point.
func (t *Table) Strings(name string) ([]string, error) {
	c, err := t.column(name)
	if err != nil {
		return nil, err
	}
	labels := make([]string, c.len())
	for i := range labels {
		labels[i] = c.label(i)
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

func checkHasRows(t *Table) error {
	if err := t.check(); err != nil || t.Len() > 0 {
		return err
	}
	return errors.New("backprop: the table has no rows; it needs a row for each sample")
}

// column finds a column by name.
func (t *Table) column(name string) (*Column, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	i, err := findColumnName(name, t.byName[cell.Fold(name)], t.Names)
	if err != nil {
		return nil, err
	}
	return &t.columns[i], nil
}

// findColumnName chooses among matches, the indices of the names that are
// equal to name but for case.
func findColumnName(name string, matches []int, allNames func() []string) (int, error) {
	if len(matches) == 1 {
		return matches[0], nil
	}
	names := allNames()
	if len(matches) == 0 {
		return 0, fmt.Errorf("backprop: there is no column %q; the columns are %s", name, quoteSomeNames(names))
	}
	if i := slices.Index(names, cell.Clean(name)); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("backprop: column %q could be any of %s; spell it exactly", name, quoteSomeNames(pickTableRows(names, matches)))
}

// quoteSomeNames lists as many names as fit in a message.
func quoteSomeNames(names []string) string {
	const most = 30
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.60q", name))
	}
	list := strings.Join(quoted, ", ")
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return list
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
		lines = append(lines, "  "+t.columns[i].name+": "+t.columns[i].describe())
	}
	return strings.Join(append(lines, t.notes...), "\n")
}
