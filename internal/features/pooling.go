package features

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/series"
)

const (
	maxCodes        = 256 // of one category
	maxPools        = 16
	enoughForUnseen = 10 // levels seen once; fewer say too little of new ones
	poolFolds       = 10 // how many parts the rows are cut into for pooling
)

func (c *Category) newCode() int {
	c.Count++
	return c.Count - 1
}

// assignCodes gives the levels their codes, and returns the values to train on.
// Levels seen once share a code, which then also suits values never seen. The others
// get one each or, if they are too many, all but the commonest are pooled by their targets.
func (c *Category) assignCodes(values Values, counts []int, y Targets, groups rowset.Structure) Values {
	commonFirst := rowset.All(len(c.Levels))
	slices.SortStableFunc(commonFirst, func(a, b int) int { return cmp.Compare(counts[b], counts[a]) })
	repeated := slices.IndexFunc(commonFirst, func(level int) bool { return counts[level] == 1 })
	if repeated <= 0 || repeated == len(c.Levels)-1 { // one code for all, or for one, would say nothing
		repeated = len(c.Levels)
	}
	own := repeated
	if own >= maxCodes {
		// A level that is in hardly any row does without a code of its own.
		own = maxCodes/2 - 1
		for own > 0 && counts[commonFirst[own-1]] < values.Len()/(4*maxCodes) {
			own--
		}
	}
	slices.Sort(commonFirst[:own])
	for _, level := range commonFirst[:own] {
		c.Codes[level] = c.newCode()
	}
	shared := noCode
	if own < len(c.Levels) {
		shared = c.newCode()
	}
	for _, level := range commonFirst[repeated:] {
		c.Codes[level] = shared
	}
	if own < repeated || len(c.Levels)-repeated >= enoughForUnseen {
		c.Unseen = shared
	}
	if own < repeated {
		p := newPooling(values, commonFirst[own:repeated], len(c.Levels), groups)
		values = p.assignCodes(c, y)
	}
	if c.HadMissing {
		c.Missing = c.newCode()
	}
	return values
}

// A pooling sorts some of a category's levels into a few codes, by their mean target.
//
// A row's own target must not choose its code, or the networks would trust the
// codes too much and held-out errors would flatter. So each training row gets the
// code that the other folds alone would give its level (cross-fitting).
type pooling struct {
	values  Values
	levels  []int
	place   []int32 // of each of the category's levels in levels, or -1
	groups  rowset.Structure
	effects []levelEffect
}

func newPooling(values Values, levels []int, allLevels int, groups rowset.Structure) *pooling {
	p := &pooling{values: values, levels: levels, groups: groups}
	p.effects = make([]levelEffect, len(levels))
	p.place = slices.Repeat([]int32{-1}, allLevels)
	for i, level := range levels {
		p.place[level] = int32(i)
	}
	return p
}

// A levelEffect sums a target, less its mean, over a level's rows in each fold.
type levelEffect [poolFolds]struct{ sum, rows float32 }

// without returns the mean over the other folds, drawn towards 0 where they have few rows.
func (e *levelEffect) without(fold int) (effect, rows float64) {
	const prior = 2 // rows' worth of belief in no effect
	for k, part := range e {
		if k != fold {
			effect += float64(part.sum)
			rows += float64(part.rows)
		}
	}
	return effect / (rows + prior), rows
}

// effectAt returns the effect of a row's level, or nil if that is not pooled, and the row's fold.
func (p *pooling) effectAt(row int) (effect *levelEffect, fold int) {
	level := p.values.At(row)
	if !(level >= 0) || p.place[int(level)] < 0 {
		return nil, 0
	}
	return &p.effects[p.place[int(level)]], p.groups.RandomFold(row, poolFolds)
}

// measure sets the effects for one target or class, and returns each level's mean.
func (p *pooling) measure(y Targets, k int) []float64 {
	var sum, rows float64
	for row := range y.Len() {
		if v := y.At(row, k); !math.IsNaN(v) {
			sum += v
			rows++
		}
	}
	clear(p.effects)
	for row := range y.Len() {
		effect, fold := p.effectAt(row)
		if v := y.At(row, k); effect != nil && !math.IsNaN(v) {
			effect[fold].sum += float32(v - sum/rows)
			effect[fold].rows++
		}
	}
	means := make([]float64, len(p.levels))
	for i := range means {
		means[i], _ = p.effects[i].without(-1)
	}
	return means
}

// assignCodes pools by the target on which the levels differ most, and returns the values to train on.
func (p *pooling) assignCodes(c *Category, y Targets) Values {
	_, targets := y.Dims()
	spreads := make([]float64, targets)
	for k := range spreads {
		spreads[k] = stat.PopVariance(p.measure(y, k), nil)
	}
	means := p.measure(y, floats.MaxIdx(spreads))

	sorted := slices.Sorted(slices.Values(means))
	tops := make([]float64, maxPools)
	for pool := range tops {
		tops[pool] = sorted[(pool+1)*len(sorted)/maxPools-1]
	}
	tops = slices.Compact(tops)
	poolOf := func(effect float64) int {
		pool, _ := slices.BinarySearch(tops[:len(tops)-1], effect)
		return pool
	}
	members := make([]int32, len(tops)) // a level of each pool
	for i, level := range p.levels {
		pool := poolOf(means[i])
		c.Codes[level] = c.Count + pool
		members[pool] = int32(level)
	}
	c.Count += len(tops)

	crossFitted := Values{codes: make([]int32, p.values.Len()), ofCode: make([]float64, len(c.Levels)+1)}
	for level := range c.Levels {
		crossFitted.ofCode[level] = float64(level)
	}
	unseen := len(c.Levels)
	crossFitted.ofCode[unseen] = float64(series.Unseen)
	for row := range crossFitted.codes {
		code := series.Missing
		if effect, fold := p.effectAt(row); effect != nil {
			code = int32(unseen)
			if mean, rows := effect.without(fold); rows > 0 {
				code = members[poolOf(mean)]
			}
		} else if level := p.values.At(row); level >= 0 {
			code = int32(level)
		}
		crossFitted.codes[row] = code
	}
	return crossFitted
}
