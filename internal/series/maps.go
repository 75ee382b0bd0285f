package series

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/report"
)

// OfMaps returns a column for each of the keys, or else for all keys of the
// rows in sorted order. A key that a row lacks is a missing value.
func OfMaps(rows []map[string]any, keys []string) ([]Column, error) {
	present := map[string]bool{}
	for _, row := range rows {
		for key := range row {
			present[key] = true
		}
	}
	all := slices.Sorted(maps.Keys(present))
	if len(keys) == 0 {
		keys = all
	}
	// Rows that each have keys of their own would take memory by the square.
	if len(keys) > 0 && len(rows) > check.MaxCells/len(keys) {
		return nil, fmt.Errorf("backprop: %d rows with %d different keys pass the limit of %d cells; "+
			"name the keys that are columns", len(rows), len(keys), check.MaxCells)
	}
	builders := make([]*Builder, len(keys))
	for j, key := range keys {
		if len(rows) > 0 && !present[key] {
			return nil, fmt.Errorf("backprop: no row has the key %q; the keys are %s", key, report.Names(all))
		}
		builders[j] = NewBuilder(key, len(rows))
	}
	for _, row := range rows {
		for j, key := range keys {
			builders[j].add(valueOf(row[key]))
		}
	}
	return Build(builders)
}

// findKey returns the key of row for a column, by the rules that a table follows.
func findKey(row map[string]any, name string) (key string, err error) {
	matches := 0
	for other := range row {
		if strings.EqualFold(other, name) { // the usual case, which does not allocate
			key = other
			matches++
		}
	}
	if matches == 1 {
		return key, nil
	}
	keys := slices.Sorted(maps.Keys(row))
	i, err := findIn(keys, name)
	if err != nil {
		return "", fmt.Errorf("%w (in a map, a value that is missing needs its key and nil)", err)
	}
	return keys[i], nil
}

// findIn returns the index of a column's name in names.
func findIn(names []string, name string) (int, error) {
	var matches []int
	key := cell.Fold(name)
	for i := range names {
		if cell.Fold(names[i]) == key {
			matches = append(matches, i)
		}
	}
	return FindName(name, matches, func() []string { return names })
}
