package backprop

import (
	"database/sql"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/series"
)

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
// a JSON list. Its columns are the given keys or, if there are none, all keys in
// sorted order. Values may be of the types that [TableFromStructs] takes, and a
// key that a row lacks is a missing value. A column of mixed types, such as
// numbers and "NA", is read as [ReadCSV] would read it.
func TableFromMaps(rows []map[string]any, keys ...string) (*Table, error) {
	columns, err := series.OfMaps(rows, keys)
	if err != nil {
		return nil, err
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
