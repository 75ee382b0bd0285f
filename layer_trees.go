package backprop

import (
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/lookup"
)

// trees is a layer of rules, for thresholds and sharp interactions that smooth units
// follow poorly. Each tree asks Depth questions of the form "is this input above that
// threshold?". The answers, as the bits of a number with the first lowest, pick one of
// its 2^Depth leaves. A leaf is Units weights, and the layer adds up the picked leaves.
// Such trees are called oblivious (Kohavi, 1994).
//
// Its name and those of its fields are in users' files.
//
// Its parameters are the leaves, tree after tree. Training adjusts them but not the
// questions, and no gradient passes through a question to its input.
type trees struct {
	Units      int
	Depth      int
	Inputs     []int     // the column that each question reads: Depth for each tree
	Thresholds []float64 // one for each question
	KeepInputs bool      // the outputs begin with the inputs themselves

	groves []lookup.Grove `modelfile:"derived"`
}

// Shape implements [Layer].
func (t trees) Shape(inputs int) (Shape, error) {
	const deepest = 8 // so that a leaf's number is a byte
	switch {
	case t.Units < 1 || t.Units > maxWidth:
		return Shape{}, fmt.Errorf("it has %d Units; it needs from 1 to %d", t.Units, maxWidth)
	case t.Depth < 1 || t.Depth > deepest:
		return Shape{}, fmt.Errorf("its Depth is %d; it must be from 1 to %d", t.Depth, deepest)
	case len(t.Inputs) == 0 || len(t.Inputs)%t.Depth != 0 || len(t.Thresholds) != len(t.Inputs):
		return Shape{}, fmt.Errorf("it has %d Inputs and %d Thresholds; it needs Depth of both for each tree",
			len(t.Inputs), len(t.Thresholds))
	case slices.Min(t.Inputs) < 0 || slices.Max(t.Inputs) >= inputs:
		return Shape{}, fmt.Errorf("its Inputs must be from 0 to %d", inputs-1)
	case !kernel.Finite(t.Thresholds):
		return Shape{}, errors.New("its Thresholds must be finite")
	case t.count() > maxWeights>>t.Depth/t.Units:
		return Shape{}, errTooManyWeights
	}
	return Shape{
		Outputs: keptInputs(t.KeepInputs, inputs) + t.Units,
		Params:  t.count() << t.Depth * t.Units,
	}, nil
}

func (t trees) count() int { return len(t.Inputs) / t.Depth }

// Init implements [Layer]. The leaves start at 0.
func (trees) Init(*Pass) {}

// leaf returns where in the parameters the leaf begins that a row picks in a tree.
func (t *trees) leaf(tree int, row []float64) int {
	inputs := t.Inputs[tree*t.Depth:][:t.Depth]
	thresholds := t.Thresholds[tree*t.Depth:][:len(inputs)]
	leaf := tree
	for q := len(inputs) - 1; q >= 0; q-- {
		answer := 0
		if row[inputs[q]] > thresholds[q] {
			answer = 1
		}
		leaf = 2*leaf + answer
	}
	return leaf * t.Units
}

// Forward implements [Layer]. The groves give the leaves that leaf would, several times sooner.
func (t trees) Forward(p *Pass) {
	x, y := kernel.Of(p.X), kernel.Of(p.Y)
	column := copyKeptInputs(t.KeepInputs, y, x)
	var room [lookup.GroveSize]byte
	treeSize := t.Units << t.Depth
	for i := range x.Rows {
		clear(y.Row(i)[column:])
	}
	for g := range t.groves {
		params := p.Params[g*lookup.GroveSize*treeSize:]
		for i := range x.Rows {
			leaves, sums := t.groves[g].Leaves(&room, x.Row(i)), y.Row(i)[column:]
			for j, sum := range sums {
				for tree, leaf := range leaves {
					sum += params[tree*treeSize+int(leaf)*t.Units+j]
				}
				sums[j] = sum
			}
		}
	}
}

// Backward implements [Layer]. Each row's gradient goes to the leaves that it picked.
func (t trees) Backward(dx *mat.Dense, dparams []float64, dy *mat.Dense, p *Pass) {
	x, outGrad := kernel.Of(p.X), kernel.Of(dy)
	column := passKeptGradient(t.KeepInputs, kernel.Of(dx), outGrad)
	clear(dparams)
	for i := range x.Rows {
		for tree := range t.count() {
			floats.Add(dparams[t.leaf(tree, x.Row(i)):][:t.Units], outGrad.Row(i)[column:])
		}
	}
}

// clone also makes the groves, so only a network's own copy can be run.
func (t trees) clone() trees {
	t.Inputs = slices.Clone(t.Inputs)
	t.Thresholds = slices.Clone(t.Thresholds)
	if _, err := t.Shape(maxWidth); err != nil || t.groves != nil {
		return t
	}
	for from := 0; from < len(t.Inputs); from += lookup.GroveSize * t.Depth {
		to := min(from+lookup.GroveSize*t.Depth, len(t.Inputs))
		t.groves = append(t.groves, lookup.NewGrove(t.Depth, t.Inputs[from:to], t.Thresholds[from:to]))
	}
	return t
}

// formula asks the first question of every tree, then the second, and so on.
func (t trees) formula(x *formula.Value, params []float64) *formula.Value {
	var inputs []int
	var thresholds, bits []float64
	for q := range t.Depth {
		for i := q; i < len(t.Inputs); i += t.Depth {
			inputs = append(inputs, t.Inputs[i])
			thresholds = append(thresholds, t.Thresholds[i])
			bits = append(bits, float64(int(1)<<q))
		}
	}
	answers := x.Pick(inputs...).Combine(formula.Greater, thresholds)
	leaves := answers.Combine(formula.Mul, bits).SumBlocks(t.count())
	tables := slices.Collect(slices.Chunk(params, t.Units<<t.Depth))
	sums := leaves.Rows(t.Units, tables).SumBlocks(t.Units)
	return formula.NewJoin(x.Slice(0, keptInputs(t.KeepInputs, x.Width)), sums)
}
