package rowset

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/backprop/backprop/internal/testutil" // seeds rapid
)

func TestFoldsKeepToTheStructure(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.IntRange(2, 200).Draw(t, "rows")
		groups, perTime := rapid.IntRange(0, rows).Draw(t, "groups"), rapid.IntRange(0, rows-1).Draw(t, "rows a time")
		var s Structure
		for row := range rows {
			if groups >= 2 {
				s.Groups = append(s.Groups, int32(row%groups))
			}
			if perTime > 0 {
				s.Times = append(s.Times, int32(row/perTime))
			}
		}
		folds, round := s.Folds(rows, 7, 1, func(row int) int { return row % 3 })
		var heldOut []int
		for i, fold := range folds {
			train := fold.Train()
			if len(train) == 0 || len(fold.HeldOut) == 0 || !slices.IsSorted(fold.HeldOut) {
				t.Fatalf("fold %d trains on %v and holds out %v", i, train, fold.HeldOut)
			}
			if i < round {
				heldOut = append(heldOut, fold.HeldOut...)
			}
			for _, a := range train {
				for _, b := range fold.HeldOut {
					if a == b || s.Times != nil && s.Times[a] >= s.Times[b] ||
						s.Times == nil && s.Groups != nil && s.Groups[a] == s.Groups[b] {
						t.Fatalf("fold %d trains on row %d and holds out row %d", i, a, b)
					}
				}
			}
		}
		slices.Sort(heldOut)
		if len(slices.Compact(slices.Clone(heldOut))) < len(heldOut) || s.Times == nil && len(heldOut) < rows {
			t.Fatalf("the first round holds out %v", heldOut)
		}
	})
}

func TestLaterFoldsHoldOutNewGroups(t *testing.T) {
	var s Structure
	for row := range int32(600) {
		s.Groups, s.Times = append(s.Groups, row%30), append(s.Times, row/30)
	}
	folds, _ := s.Folds(600, Round, 1, nil)
	for i, fold := range folds {
		trained := Pick(s.Groups, fold.Train())
		if slices.ContainsFunc(fold.HeldOut, func(row int) bool { return slices.Contains(trained, s.Groups[row]) }) {
			t.Errorf("fold %d holds out a group that it trains on", i)
		}
	}
}

func TestFoldsShareOutARareClass(t *testing.T) {
	rare := func(row int) int { return row / 95 }
	folds, _ := Structure{}.Folds(100, Round, 1, rare)
	for i, fold := range folds {
		if last := len(fold.HeldOut) - 1; rare(fold.HeldOut[last]) != 1 || rare(fold.HeldOut[last-1]) != 0 {
			t.Errorf("fold %d holds out %v; want one of the last five", i, fold.HeldOut)
		}
	}
}
