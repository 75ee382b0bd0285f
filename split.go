package backprop

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/rowset"
)

// maxSplitRows bounds a list of row indices to 2 GiB.
const maxSplitRows = 1 << 28

// A Splitter divides rows into those to train on and those to hold out. It
// gives row indices, always ascending: pass them to [Table.Rows] or
// [TakeRows]. The zero value splits at random. Set at most one of Strata,
// Groups and InOrder. It takes up to 2²⁸ rows.
type Splitter struct {
	// Strata holds a label for each row, usually its class. Every part then has
	// the labels in about the same proportions as the whole.
	Strata []string

	// Groups holds a label for each row, such as its patient or batch. Rows
	// with the same label, even "", stay together, so that a model is judged on
	// groups it has not seen. Sizes are then as near as whole groups allow.
	Groups []string

	// InOrder says that the rows are in time order, oldest first. Held-out rows
	// then always come after the training rows, and nothing is random.
	InOrder bool

	// Seed decides the random choices.
	Seed uint64
}

// A Split holds each row's index in exactly one of three parts.
type Split struct {
	Train, Validation, Test []int
}

// Split holds out the given fractions of rows, such as 0.15 and 0.15, and leaves
// the rest for training. Sizes are rounded to the nearest row, but only a
// fraction of 0 gives an empty part. With Strata, every label keeps at least one
// training row. With InOrder, the test rows are the last.
func (s Splitter) Split(rows int, validation, test float64) (Split, error) {
	if err := s.check(rows); err != nil {
		return Split{}, err
	}
	if !(validation >= 0 && test >= 0 && validation+test < 1) {
		return Split{}, fmt.Errorf("backprop: cannot hold out %v of the rows for validation and %v for testing; "+
			"give fractions such as 0.15 that sum to less than 1", validation, test)
	}
	sizes := make([]int, 3) // by part, in the order of Split's fields
	for i, fraction := range []float64{validation, test} {
		if fraction > 0 {
			sizes[1+i] = max(1, int(math.Round(fraction*float64(rows))))
		}
	}
	sizes[0] = rows - sizes[1] - sizes[2]
	if sizes[0] < 1 {
		return Split{}, fmt.Errorf("backprop: holding out %d of %d rows leaves none to train on; "+
			"hold out fewer, or use LeaveOneOut", sizes[1]+sizes[2], rows)
	}
	if s.InOrder {
		all := rowset.All(rows)
		a, b := sizes[0], sizes[0]+sizes[1]
		return Split{Train: all[:a:a], Validation: all[a:b:b], Test: all[b:]}, nil
	}
	part := make([]int, rows)
	var err error
	if s.Groups != nil {
		groups := rowset.ByLabel(s.Groups)
		rowset.Shuffle(rowset.Rand(s.Seed), groups)
		err = rowset.HoldOutGroups(part, groups, sizes)
	} else {
		err = rowset.HoldOutByStratum(part, s.shuffledStrata(rows), sizes)
	}
	if err != nil {
		return Split{}, err
	}
	parts := rowset.ByCode(part, 3)
	return Split{Train: parts[0], Validation: parts[1], Test: parts[2]}, nil
}

// A Fold is one round of cross-validation. It stores only its test rows, so
// even leave-one-out takes memory in proportion to the rows.
type Fold struct {
	test  []int
	end   int   // the training rows are the others before this one,
	train []int // unless they are listed here
}

// Test returns the fold's held-out rows, in a new slice.
func (f Fold) Test() []int { return slices.Clone(f.test) }

// Train returns the fold's training rows, in a new slice.
func (f Fold) Train() []int {
	if f.train != nil {
		return slices.Clone(f.train)
	}
	train, test := make([]int, 0, f.end-len(f.test)), f.test
	for row := range f.end {
		if len(test) > 0 && test[0] == row {
			test = test[1:]
		} else {
			train = append(train, row)
		}
	}
	return train
}

// Folds returns k folds of about equal size for cross-validation. Each row is
// held out in exactly one, and trained on in the others.
//
// With InOrder the last rows form k blocks of rows/(k+1) each, and a fold holds
// out one block and trains on all that comes before it, as scikit-learn's
// TimeSeriesSplit does. The earliest rows are never held out.
func (s Splitter) Folds(rows, k int) ([]Fold, error) {
	if err := s.check(rows); err != nil {
		return nil, err
	}
	if k < 2 {
		return nil, fmt.Errorf("backprop: cross-validation needs at least 2 folds, not %d; 5 is usual", k)
	}
	if k > rows || s.InOrder && k == rows {
		return nil, fmt.Errorf("backprop: %d rows are too few for %d folds; ask for fewer, or use LeaveOneOut", rows, k)
	}
	if s.InOrder {
		return foldsInOrder(rows, k), nil
	}
	if s.Groups != nil {
		groups := rowset.ByLabel(s.Groups)
		if k > len(groups) {
			return nil, fmt.Errorf("backprop: %d groups are too few for %d folds; ask for fewer, or use LeaveOneOut",
				len(groups), k)
		}
		return foldsHoldingOut(s.partition(groups, k), rows), nil
	}
	// The folds take turns, stratum after stratum, which evens out their sizes and their strata.
	fold := make([]int, rows)
	for i, row := range slices.Concat(s.shuffledStrata(rows)...) {
		fold[row] = i % k
	}
	return foldsHoldingOut(rowset.ByCode(fold, k), rows), nil
}

// partition returns the rows of k folds of about equal size, made of whole groups. It shuffles the groups.
func (s Splitter) partition(groups [][]int, k int) [][]int {
	rowset.Shuffle(rowset.Rand(s.Seed), groups)
	fold := make([]int, len(slices.Concat(groups...)))
	rowset.PartitionGroups(fold, groups, k)
	return rowset.ByCode(fold, k)
}

// LeaveOneOut returns a fold for each row, in order. With Groups it returns one
// for each group, in order of first appearance, and with InOrder one for each
// row but the first. Strata and Seed make no difference.
func (s Splitter) LeaveOneOut(rows int) ([]Fold, error) {
	if err := s.check(rows); err != nil {
		return nil, err
	}
	var tests [][]int
	if s.Groups != nil {
		tests = rowset.ByLabel(s.Groups)
	} else {
		tests = rowset.ByCode(rowset.All(rows), rows)
	}
	if len(tests) < 2 {
		return nil, errors.New("backprop: leaving out the only row or group leaves none to train on; give at least 2")
	}
	if s.InOrder {
		return foldsInOrder(rows, rows-1), nil
	}
	return foldsHoldingOut(tests, rows), nil
}

func (s Splitter) check(rows int) error {
	switch {
	case rows < 1 || rows > maxSplitRows:
		return fmt.Errorf("backprop: cannot split %d rows; pass a number from 1 to %d", rows, maxSplitRows)
	case s.Strata != nil && s.Groups != nil, s.InOrder && (s.Strata != nil || s.Groups != nil):
		return errors.New("backprop: Strata, Groups and InOrder each decide where a row goes; set only one")
	case s.Strata != nil && len(s.Strata) != rows:
		return fmt.Errorf("backprop: Strata has %d labels for %d rows; give one per row", len(s.Strata), rows)
	case s.Groups != nil && len(s.Groups) != rows:
		return fmt.Errorf("backprop: Groups has %d labels for %d rows; give one per row", len(s.Groups), rows)
	}
	return nil
}

// shuffledStrata returns the rows of each stratum, the strata and their rows in
// random order. Without Strata all rows form one.
func (s Splitter) shuffledStrata(rows int) [][]int {
	rng := rowset.Rand(s.Seed)
	if s.Strata == nil {
		return [][]int{rng.Perm(rows)}
	}
	strata := rowset.ByLabel(s.Strata)
	rowset.Shuffle(rng, strata)
	for _, stratum := range strata {
		rowset.Shuffle(rng, stratum)
	}
	return strata
}

func foldsHoldingOut(tests [][]int, rows int) []Fold {
	folds := make([]Fold, len(tests))
	for i, test := range tests {
		folds[i] = Fold{test: test, end: rows}
	}
	return folds
}

func foldsInOrder(rows, k int) []Fold {
	all, size := rowset.All(rows), rows/(k+1)
	folds := make([]Fold, k)
	for i := range folds {
		end := rows - (k-1-i)*size
		folds[i] = Fold{test: all[end-size : end], end: end}
	}
	return folds
}

// TakeRows returns a copy of the given rows of m, in the given order.
// A row may be taken more than once.
func TakeRows(m mat.Matrix, rows []int) (*mat.Dense, error) {
	d, err := check.Dense("the matrix", m)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errors.New("backprop: there are no rows to take; a matrix needs at least one")
	}
	n, cols := d.Dims()
	taken := mat.NewDense(len(rows), cols, nil)
	for i, row := range rows {
		if row < 0 || row >= n {
			return nil, fmt.Errorf("backprop: cannot take row %d; the matrix has rows 0 to %d", row, n-1)
		}
		copy(taken.RawRowView(i), d.RawRowView(row))
	}
	return taken, nil
}
