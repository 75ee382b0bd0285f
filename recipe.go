package backprop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
)

// This file is the default recipe of FitRegressor and FitClassifier. No one kind
// of network suits every table, so it cross-validates a few families of them,
// and blends the families by how well they predict the rows that they did not see.

// A recipeTask is an encoded table, and what the caller has said about fitting it.
type recipeTask struct {
	x, y                     *rowset.Matrix // y is z-scored targets, or one-hot with two or more classes
	weights                  []float64      // nil, or one for each row, all positive
	structure                rowset.Structure
	validationX, validationY *rowset.Matrix // the caller's, or nil
	classify                 bool

	zero   []float64 // for each target: where 0 lies on y's scale; NaN if the target may be negative
	smooth []bool    // for each number: it is a trend or a wave, to be followed only in broad lines
	trend  []bool    // for each number: it is a date, of which new rows will have later values
	copies float64   // the share of the table's rows that were merged into others as exact copies

	layers    []Layer   // the caller's hidden layers, or nil
	training  *Training // the caller's settings, or nil
	size      int       // networks in the ensemble; 0: the recipe's choice
	seed      uint64
	timeLimit time.Duration
	progress  func(done float64) // from 0 to 1; never called concurrently
}

// A recipeResult is the fitted networks, and the evidence of how good they are.
type recipeResult struct {
	ensemble Ensemble // each network gives all of y's columns

	// heldOut has predictions for the heldOutRows of x, from networks that did not
	// train on them. If the caller gave validation rows it is for those, and heldOutRows is nil.
	heldOutRows []int
	heldOut     *mat.Dense

	description string
}

const (
	recipeFolds = rowset.Round

	// With fewer rows than this, none can be spared and a fold is too small to
	// stop on. Folds then only judge the families, and the final networks see every row.
	fewRows     = 60
	refitCopies = 3 // of each family
)

// fitRecipe trains an ensemble for the task.
func fitRecipe(ctx context.Context, task recipeTask) (recipeResult, error) {
	families, err := task.families()
	if err != nil {
		return recipeResult{}, err
	}
	folds, round := task.folds(task.affordableFolds(families))
	var trials []*member
	for i, fold := range folds[:min(round, len(folds))] {
		for _, f := range families {
			trials = append(trials, &member{family: f, fold: fold, number: i})
		}
	}
	crew := newRecipeCrew(&task, trials, task.laterCost(families))
	if err := crew.train(ctx, trials); err != nil {
		return recipeResult{}, err
	}
	// A time limit may have left the last folds unfinished.
	if late := slices.IndexFunc(trials, (*member).skipped); late >= 0 {
		trials = trials[:late-late%len(families)]
	}
	for _, m := range trials {
		m.family.members = append(m.family.members, m)
	}
	var result recipeResult
	for _, m := range families[0].members {
		result.heldOutRows = append(result.heldOutRows, m.fold.HeldOut...)
	}
	if result.heldOut, err = task.blend(families, result.heldOutRows); err != nil {
		return recipeResult{}, err
	}
	families = slices.DeleteFunc(families, func(f *family) bool { return f.share == 0 })
	if err := task.complete(ctx, crew, families, folds); err != nil {
		return recipeResult{}, err
	}
	result.ensemble, result.description = assemble(families)
	if task.validationX != nil {
		result.heldOut, err = result.ensemble.Predict(task.validationX)
	}
	crew.report(1)
	return result, err
}

func (t *recipeTask) rows() int    { return t.x.Len() }
func (t *recipeTask) inputs() int  { return t.x.Layout().ExpandedWidth() }
func (t *recipeTask) outputs() int { return t.y.Layout().Width() }

func (t *recipeTask) class(row int) int {
	oneHot, _ := t.y.Stored(row)
	return slices.Index(oneHot, 1)
}

func (t *recipeTask) classCounts() []float64 {
	counts := make([]float64, t.outputs())
	for row := range t.rows() {
		counts[t.class(row)]++
	}
	return counts
}

// refits reports whether the final networks are trained anew on all rows; see fewRows.
func (t *recipeTask) refits() bool {
	return (t.rows() < fewRows || t.structure.Times != nil) && t.validationX == nil
}

// affordableFolds is how many networks of each family to train: fewer on a
// large table, where they differ little, and when time is short.
func (t *recipeTask) affordableFolds(families []*family) int {
	budget, cost := recipeBudget, 0.0
	if t.timeLimit > 0 {
		budget = min(budget, t.timeLimit.Seconds()*recipeWorkers()*workPerSecond)
	}
	for _, f := range families {
		cost += f.cost
	}
	return cmp.Or(t.size, int(min(max(budget/cost, 1), recipeFolds)))
}

// folds returns the rows that each of so many networks holds out: none, if the caller
// gave validation rows. The first round of them have no held-out row in common.
func (t *recipeTask) folds(count int) (folds []rowset.Fold, round int) {
	if t.validationX != nil {
		return slices.Repeat([]rowset.Fold{rowset.Whole(t.rows())}, count), recipeFolds
	}
	var class func(row int) int
	if t.classify {
		class = t.class
	}
	if t.refits() {
		count = recipeFolds
	}
	return t.structure.Folds(t.rows(), count, t.seed, class)
}

// laterNetworks is how many networks complete trains for each family that is kept.
func (t *recipeTask) laterNetworks() int {
	if t.refits() {
		return cmp.Or(t.size, refitCopies)
	}
	return max(0, t.size-recipeFolds)
}

// laterCost estimates the work of complete, before it is known which families are kept.
func (t *recipeTask) laterCost(families []*family) (cost float64) {
	for _, f := range families {
		cost += f.cost * float64(t.laterNetworks())
	}
	if t.size > 0 {
		cost /= float64(len(families))
	}
	return cost
}

// complete trains what cross-validation has not: the networks that see all of
// a few rows, or the rest of those that the caller asked for.
func (t *recipeTask) complete(ctx context.Context, crew *recipeCrew, families []*family, folds []rowset.Fold) error {
	var later []*member
	for i := range t.laterNetworks() {
		for _, f := range families {
			m := &member{family: f, fold: rowset.Whole(t.rows()), number: recipeFolds + i}
			if !t.refits() {
				m.fold = folds[m.number]
			}
			later = append(later, m)
		}
	}
	if err := crew.train(ctx, later); err != nil {
		return err
	}
	if t.refits() && !slices.ContainsFunc(later, (*member).skipped) {
		for _, f := range families {
			f.members = nil
		}
	}
	for _, m := range slices.DeleteFunc(later, (*member).skipped) {
		m.family.members = append(m.family.members, m)
	}
	return nil
}

// assemble gathers the families' networks, and says in words what they are.
func assemble(families []*family) (e Ensemble, description string) {
	slices.SortStableFunc(families, func(a, b *family) int { return cmp.Compare(b.share, a.share) })
	var parts []string
	for _, f := range families {
		for _, m := range f.members {
			if f.sharpness != 0 {
				last := m.net.stages[len(m.net.stages)-1]
				floats.Scale(f.sharpness, m.net.params[last.params:])
			}
			e.Networks, e.Weights = append(e.Networks, m.net), append(e.Weights, f.share/float64(len(f.members)))
		}
		parts = append(parts, fmt.Sprintf("%.0f%% %s", 100*f.share, f.name))
	}
	if len(families) == 1 {
		parts[0] = families[0].name
	}
	return e, report.Count(len(e.Networks), "network") + ": " + strings.Join(parts, ", ")
}
