package tablefile

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/tablefile/internal/matfile"
)

// readMAT sets arrays side by side. A vector is a column of its own name, and a
// matrix X gives X_1, X_2 and so on, as MATLAB's writetable names them.
func readMAT(in *input) (*backprop.Table, error) {
	var stored []string
	arrays, err := matfile.Read(bufio.NewReader(in.Reader), func(name string) bool {
		stored = append(stored, name)
		isWanted := func(variable string) bool { return isWithin(variable, name) }
		return in.Variables == nil || slices.ContainsFunc(in.Variables, isWanted)
	}, in.budget)
	if err != nil {
		return nil, err
	}
	if arrays, err = chooseArrays(arrays, in.Variables, stored); err != nil {
		return nil, err
	}
	samples, err := countSamples(arrays, in)
	if err != nil {
		return nil, err
	}
	var columns []backprop.Column
	for _, a := range arrays {
		if a.Rows != samples && a.Columns != samples {
			continue // a description, or a list of names
		}
		transposed := a.Rows != samples || a.Columns == samples && in.Transpose
		if len(columns)+a.Rows*a.Columns/samples > maxColumns {
			return nil, fmt.Errorf("%w; set Options.Transpose if %s has a column for each sample", errTooWide, a.Name)
		}
		columns = append(columns, arrayColumns(a, transposed)...)
	}
	return in.typedTable(columns)
}

// isWithin reports whether name is a variable or one of its fields.
func isWithin(name, variable string) bool {
	return name == variable || strings.HasPrefix(name, variable+".")
}

// chooseArrays returns those named or, without names, all but the empty ones and scalars beside longer ones.
func chooseArrays(arrays []matfile.Array, names, stored []string) ([]matfile.Array, error) {
	var chosen []matfile.Array
	for _, name := range names {
		before := len(chosen)
		for _, a := range arrays {
			if isWithin(a.Name, name) {
				chosen = append(chosen, a)
			}
		}
		if len(chosen) == before {
			return nil, fmt.Errorf("there is no variable %q; set Options.Variables to some of %s",
				name, quoteAll(stored))
		}
	}
	if names == nil {
		chosen = arrays
	}
	for _, a := range chosen {
		if a.Problem != "" {
			return nil, fmt.Errorf("%.60q is %s; set Options.Variables to others of %s",
				a.Name, a.Problem, describeArrays(arrays))
		}
	}
	length := func(a matfile.Array) int { return len(a.Numbers) + len(a.Texts) }
	least := 1
	if names == nil && slices.ContainsFunc(chosen, func(a matfile.Array) bool { return length(a) > 1 }) {
		least = 2
	}
	chosen = slices.DeleteFunc(chosen, func(a matfile.Array) bool { return length(a) < least })
	if len(chosen) == 0 {
		return nil, errors.New("the file has no arrays with values; check that it is the right one")
	}
	return chosen, nil
}

// countSamples returns the length that the arrays share. Text has a say only
// if it was asked for, or if there are no numbers.
func countSamples(arrays []matfile.Array, in *input) (int, error) {
	numeric := slices.DeleteFunc(slices.Clone(arrays), func(a matfile.Array) bool { return a.Numbers == nil })
	if in.Variables == nil && len(numeric) > 0 {
		arrays = numeric
	}
	lengths := []int{arrays[0].Rows, arrays[0].Columns}
	if in.Transpose || lengths[0] == 1 {
		slices.Reverse(lengths)
	}
	for _, n := range lengths {
		fits := func(a matfile.Array) bool {
			if a.Rows == 1 || a.Columns == 1 {
				return a.Rows*a.Columns == n
			}
			return a.Columns == n || a.Rows == n && !in.Transpose
		}
		if !slices.ContainsFunc(arrays, func(a matfile.Array) bool { return !fits(a) }) {
			return n, nil
		}
	}
	return 0, fmt.Errorf("the arrays differ in length; set Options.Variables to those of %s that make the table",
		describeArrays(arrays))
}

func describeArrays(arrays []matfile.Array) string {
	const most = 12
	sizes := convert(arrays[:min(len(arrays), most)], func(a matfile.Array) string {
		if a.Problem != "" {
			return fmt.Sprintf("%.60q", a.Name)
		}
		return fmt.Sprintf("%.60q (%d×%d)", a.Name, a.Rows, a.Columns)
	})
	return strings.Join(sizes, ", ")
}

func arrayColumns(a matfile.Array, transposed bool) []backprop.Column {
	width := a.Columns
	if transposed {
		width = a.Rows
	}
	if a.Single {
		a.Numbers = appendWidened(a.Numbers[:0], convert(a.Numbers, func(v float64) float32 { return float32(v) }))
	}
	columns := make([]backprop.Column, width)
	for j := range columns {
		name := a.Name
		if width > 1 {
			name = fmt.Sprintf("%s_%d", a.Name, j+1)
		}
		if a.Numbers != nil {
			columns[j] = backprop.FloatColumn(name, vector(a.Numbers, a.Rows, j, transposed))
		} else {
			columns[j] = backprop.StringColumn(name, vector(a.Texts, a.Rows, j, transposed))
		}
	}
	return columns
}

// vector returns column j of a matrix stored column after column, or if transposed its row j.
func vector[T any](values []T, rows, j int, transposed bool) []T {
	if !transposed {
		return values[j*rows : (j+1)*rows]
	}
	row := make([]T, len(values)/rows)
	for i := range row {
		row[i] = values[i*rows+j]
	}
	return row
}
