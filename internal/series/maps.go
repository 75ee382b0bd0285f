package series

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/check"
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
		builders[j] = NewBuilder(key, len(rows))
	}
	others := otherSpellings(all, keys)
	for i, row := range rows {
		respelled, err := respell(row, others)
		if err != nil {
			return nil, fmt.Errorf("backprop: row %d (counting from 0) %w", i, err)
		}
		for j, key := range keys {
			builders[j].add(valueOf(respelled[key]))
		}
	}
	return Build(builders)
}

// otherSpellings returns the name for each of the keys that differs from one in case or spaces.
func otherSpellings(keys, names []string) map[string]string {
	exact, folded := map[string]bool{}, map[string]string{}
	for _, name := range names {
		exact[name], folded[cell.Fold(name)] = true, name
	}
	others := map[string]string{}
	for _, key := range keys {
		if name, ok := folded[cell.Fold(key)]; ok && !exact[key] {
			others[key] = name
		}
	}
	return others
}

// respell returns row, or a copy that also has the names that it spells only in other ways.
func respell(row map[string]any, others map[string]string) (map[string]any, error) {
	if len(others) == 0 {
		return row, nil
	}
	respelled := maps.Clone(row)
	for key, value := range row {
		name, other := others[key]
		if _, exact := row[name]; exact || !other {
			continue
		}
		if _, twice := respelled[name]; twice {
			return nil, fmt.Errorf("has several keys that could be %q; spell it exactly", name)
		}
		respelled[name] = value
	}
	return respelled, nil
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
	return FindName(name, matchesIn(names, name), func() []string { return names })
}

// matchesIn returns the indices of the names that are equal to name but for case.
func matchesIn(names []string, name string) (matches []int) {
	key := cell.Fold(name)
	for i := range names {
		if cell.Fold(names[i]) == key {
			matches = append(matches, i)
		}
	}
	return matches
}
