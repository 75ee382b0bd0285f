package backprop

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/series"
	"github.com/backprop/backprop/internal/stats"
)

// layOutLevels gives a category column at most so many slots. Levels seen once
// share one, which then also suits values never seen. The others get one each
// or, if they are too many, all but the commonest are pooled by their targets y.
func (s *columnSurvey) layOutLevels(most int, y *mat.Dense, newSlot func() int) {
	repeated := len(s.Levels) - seenOnce(s.counts)
	if repeated == 0 || repeated == len(s.Levels)-1 { // one slot for all, or for one, would say nothing
		repeated = len(s.Levels)
	}
	own, pools := repeated, min(16, most/2)
	commonFirst := rowset.All(len(s.Levels))
	slices.SortStableFunc(commonFirst, func(a, b int) int { return cmp.Compare(s.counts[b], s.counts[a]) })
	if own >= most {
		// A slot is paid for in every row, so a level that is in hardly any does without.
		for own = most/2 - 1; own > 0 && s.counts[commonFirst[own-1]] < len(s.codes)/(4*maxLevelSlots); {
			own--
		}
	}
	slices.Sort(commonFirst[:own])
	s.LevelSlots, s.index = make([]int, len(s.Levels)), series.NewLevelIndex(s.Levels)
	for _, level := range commonFirst[:own] {
		s.LevelSlots[level] = newSlot()
	}
	if own < len(s.Levels) {
		s.UnseenSlot = newSlot()
	}
	for _, level := range commonFirst[repeated:] {
		s.LevelSlots[level] = s.UnseenSlot
	}
	if own < repeated {
		s.poolLevels(commonFirst[own:repeated], pools, y, newSlot)
	}
}

// poolFolds is how many parts the rows are cut into for pooling.
const poolFolds = 10

// A levelEffect sums a target, less its mean, over a level's rows in each fold.
type levelEffect [poolFolds]struct{ sum, rows float64 }

// without returns the mean over the other folds, drawn towards 0 where they have few rows.
func (e *levelEffect) without(fold int) (effect, rows float64) {
	const prior = 2 // rows' worth of belief in no effect
	for k, part := range e {
		if k != fold {
			effect, rows = effect+part.sum, rows+part.rows
		}
	}
	return effect / (rows + prior), rows
}

// poolLevels sorts levels by their mean target into at most so many slots.
//
// A row's own target must not choose its slot, or the networks would trust the
// slots too much and held-out errors would flatter. So each training row's code
// is changed to lead to the slot that the other folds alone would give its
// level (cross-fitting).
func (s *columnSurvey) poolLevels(levels []int, pools int, y *mat.Dense, newSlot func() int) {
	place := make([]int32, len(s.Levels)) // in levels, from 1
	for i, level := range levels {
		place[level] = int32(i + 1)
	}
	// eachRow visits the rows of those levels, always with the same folds.
	eachRow := func(visit func(row, i, fold int)) {
		folds := rand.New(rand.NewPCG(0, 0))
		for row, code := range s.codes {
			if code >= 0 && place[code] > 0 {
				visit(row, int(place[code]-1), folds.IntN(poolFolds))
			}
		}
	}
	effects, means, target := make([]levelEffect, len(levels)), make([]float64, len(levels)), make([]float64, len(s.codes))
	// measure sets the effects and means for one target or class, and returns how much the levels differ.
	measure := func(j int) float64 {
		clear(effects)
		mean := stat.Mean(stats.Present(mat.Col(target, j, y)), nil)
		eachRow(func(row, i, fold int) {
			if !math.IsNaN(target[row]) {
				effects[i][fold].sum += target[row] - mean
				effects[i][fold].rows++
			}
		})
		for i := range means {
			means[i], _ = effects[i].without(-1)
		}
		return stat.PopVariance(means, nil)
	}
	spreads := make([]float64, y.RawMatrix().Cols)
	for j := range spreads {
		spreads[j] = measure(j)
	}
	measure(floats.MaxIdx(spreads))

	sorted, tops := slices.Sorted(slices.Values(means)), make([]float64, pools)
	for pool := range tops {
		tops[pool] = sorted[(pool+1)*len(sorted)/pools-1]
	}
	tops = slices.Compact(tops)
	poolOf := func(effect float64) int {
		pool, _ := slices.BinarySearch(tops[:len(tops)-1], effect)
		return pool
	}
	slots, members := make([]int, len(tops)), make([]int32, len(tops))
	for pool := range slots {
		slots[pool] = newSlot()
	}
	for i, level := range levels {
		pool := poolOf(means[i])
		s.LevelSlots[level], members[pool] = slots[pool], int32(level)
	}
	eachRow(func(row, i, fold int) {
		s.codes[row] = series.Unseen
		if effect, rows := effects[i].without(fold); rows > 0 {
			s.codes[row] = members[poolOf(effect)]
		}
	})
}
