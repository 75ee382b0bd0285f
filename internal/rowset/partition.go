package rowset

import (
	"cmp"
	"container/heap"
	"fmt"
	"math/bits"
	"slices"
)

// This file shares strata and groups out among the parts of a split.

// HoldOutByStratum moves sizes[p] rows from part 0 to each later part p,
// from every stratum in proportion, but never a stratum's last row.
func HoldOutByStratum(part []int, strata [][]int, sizes []int) error {
	rows := len(part)
	if len(strata) > sizes[0] {
		return fmt.Errorf("backprop: Strata has %d distinct labels, too many for each to keep one of "+
			"%d training rows; stratify by fewer classes, or not at all", len(strata), sizes[0])
	}
	// owed is a stratum's share of the held-out rows, less those it has given.
	// Carrying it from part to part keeps the training rows in proportion too.
	type stratum struct {
		rows []int
		size int
		owed float64
	}
	open := make([]stratum, len(strata))
	for i, members := range strata {
		open[i] = stratum{rows: members[1:], size: len(members)}
	}
	for p := 1; p < len(sizes); p++ {
		need := sizes[p]
		take := func(s *stratum, n int) {
			n = max(0, min(n, need, len(s.rows)))
			Assign(part, s.rows[:n], p)
			s.rows, s.owed, need = s.rows[n:], s.owed-float64(n), need-n
		}
		for i := range open {
			share := float64(open[i].size) * float64(sizes[p]) / float64(rows)
			open[i].owed += share
			take(&open[i], int(share))
		}
		slices.SortStableFunc(open, func(a, b stratum) int { return cmp.Compare(b.owed, a.owed) })
		for need > 0 {
			open = slices.DeleteFunc(open, func(s stratum) bool { return len(s.rows) == 0 })
			for i := range open {
				take(&open[i], 1)
			}
		}
	}
	return nil
}

// HoldOutGroups moves whole groups from part 0 to each later part p: in turn
// those that fit in sizes[p] rows, then the smallest that is left, if that brings
// the part nearer to its size or the part is still empty.
func HoldOutGroups(part []int, groups [][]int, sizes []int) error {
	unfilled := 1 + min(1, sizes[1]) + min(1, sizes[2])
	if len(groups) < unfilled {
		return fmt.Errorf("backprop: %d groups are too few for %d parts; use finer groups, or hold out fewer parts",
			len(groups), unfilled)
	}
	for p := len(sizes) - 1; p > 0; p-- {
		if sizes[p] == 0 {
			continue
		}
		unfilled--
		need, spare := sizes[p], len(groups)-unfilled
		groups = slices.DeleteFunc(groups, func(group []int) bool {
			if len(group) > need || spare == 0 {
				return false
			}
			Assign(part, group, p)
			need, spare = need-len(group), spare-1
			return true
		})
		smallest := slices.MinFunc(groups, func(a, b []int) int { return len(a) - len(b) })
		if spare > 0 && (len(smallest) < 2*need || need == sizes[p]) {
			Assign(part, smallest, p)
			groups = slices.DeleteFunc(groups, func(group []int) bool { return group[0] == smallest[0] })
		}
	}
	return nil
}

// PartitionGroups gives each group to the emptiest of k folds. Large groups go
// first, so that small ones can even the folds out; sizes count only to the
// nearest power of two, so that the shuffle still has a say.
func PartitionGroups(fold []int, groups [][]int, k int) {
	slices.SortStableFunc(groups, func(a, b []int) int { return bits.Len(uint(len(b))) - bits.Len(uint(len(a))) })
	loads := make(foldLoads, k)
	for i := range loads {
		loads[i].fold = i
	}
	for _, group := range groups {
		Assign(fold, group, loads[0].fold)
		loads[0].rows += len(group)
		heap.Fix(&loads, 0)
	}
}

// foldLoads is a heap with the emptiest fold first. Its size is fixed, so Push
// and Pop are there only for heap.Interface.
type foldLoads []struct{ fold, rows int }

func (h foldLoads) Len() int           { return len(h) }
func (h foldLoads) Less(i, j int) bool { return h[i].rows < h[j].rows }
func (h foldLoads) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (foldLoads) Push(any)             {}
func (foldLoads) Pop() any             { return nil }

// Assign gives each of the listed rows the code.
func Assign(codes, rows []int, code int) {
	for _, row := range rows {
		codes[row] = code
	}
}
