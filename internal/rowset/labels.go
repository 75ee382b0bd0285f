package rowset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// This file numbers labels, for encoding, scoring and splitting.

// EncodeLabels returns the known classes followed by all other labels in
// lists, sorted, and each list as indices into those classes.
func EncodeLabels[L cmp.Ordered](known []L, lists ...[]L) (classes []L, codes [][]int, err error) {
	classes, all := NumberDistinct(append([][]L{known}, lists...)...)
	if slices.ContainsFunc(classes, IsNaN) {
		return nil, nil, errors.New("backprop: a label or class is NaN; drop the rows that have no label")
	}
	for i, code := range all[0] {
		if code != i {
			return nil, nil, fmt.Errorf("backprop: class %#v is listed twice; list each class once", known[i])
		}
	}
	found := slices.Clone(classes)
	others := classes[len(known):]
	slices.Sort(others)
	place := make([]int, len(found))
	for code, class := range found {
		place[code] = code
		if code >= len(known) {
			i, _ := slices.BinarySearch(others, class)
			place[code] = len(known) + i
		}
	}
	for _, list := range all[1:] {
		for i, code := range list {
			list[i] = place[code]
		}
	}
	return classes, all[1:], nil
}

// NumberDistinct returns the distinct values of lists in order of first
// appearance, and each list as indices into them.
func NumberDistinct[L comparable](lists ...[]L) (distinct []L, codes [][]int) {
	index := make(map[L]int)
	for _, list := range lists {
		coded := make([]int, len(list))
		for i, v := range list {
			code, ok := index[v]
			if !ok {
				code = len(distinct)
				index[v] = code
				distinct = append(distinct, v)
			}
			coded[i] = code
		}
		codes = append(codes, coded)
	}
	return distinct, codes
}

// IsNaN reports whether a label is a number that is NaN.
func IsNaN[L cmp.Ordered](v L) bool { return v != v }

// ByLabel returns the rows of each label, in order of first appearance.
func ByLabel(labels []string) [][]int {
	distinct, codes := NumberDistinct(labels)
	return ByCode(codes[0], len(distinct))
}

// ByCode returns, for each code from 0 to n − 1, the rows that have it.
func ByCode(codes []int, n int) [][]int {
	counts := make([]int, n)
	for _, code := range codes {
		counts[code]++
	}
	lists, free := make([][]int, n), make([]int, len(codes))
	for code, count := range counts {
		lists[code], free = free[:0:count], free[count:]
	}
	for row, code := range codes {
		lists[code] = append(lists[code], row)
	}
	return lists
}
