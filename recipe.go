package backprop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/report"
)

// This file is the default recipe of FitRegressor and FitClassifier. No one kind
// of network suits every table, so it cross-validates a few families of them,
// and blends the families by how well they predict the rows that they did not see.

// A recipeTask is an encoded table, and what the caller has said about fitting it.
type recipeTask struct {
	x, y                     *mat.Dense // y is z-scored targets, or one-hot with two or more classes
	weights                  []float64  // nil, or one for each row, all positive
	validationX, validationY *mat.Dense // the caller's, or nil
	classify                 bool
	numeric                  int       // the first so many columns of x are scaled numbers; the rest are 0 or 1
	layers                   []Layer   // the caller's hidden layers, or nil
	training                 *Training // the caller's settings, or nil
	size                     int       // networks in the ensemble; 0: the recipe's choice
	seed                     uint64
	timeLimit                time.Duration
	progress                 func(done float64) // from 0 to 1; never called concurrently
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
	recipeFolds = 5
	mostHeldOut = 20_000 // rows in a fold: more would tell no more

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
	folds, err := task.folds(task.affordableFolds(families))
	if err != nil {
		return recipeResult{}, err
	}
	var trials []*member
	for i, fold := range folds[:min(recipeFolds, len(folds))] {
		for _, f := range families {
			trials = append(trials, &member{family: f, heldOut: fold, number: i})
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
	result.heldOutRows = slices.Concat(folds[:len(families[0].members)]...)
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

func (t *recipeTask) rows() int    { return t.x.RawMatrix().Rows }
func (t *recipeTask) inputs() int  { return t.x.RawMatrix().Cols }
func (t *recipeTask) outputs() int { return t.y.RawMatrix().Cols }

func (t *recipeTask) classCounts() []float64 {
	counts := make([]float64, t.outputs())
	kernel.ColumnSums(counts, kernel.Of(t.y))
	return counts
}

// refits reports whether the final networks are trained anew on all rows; see fewRows.
func (t *recipeTask) refits() bool { return t.rows() < fewRows && t.validationX == nil }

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

// folds returns the rows that each of so many networks holds out: none, if the
// caller gave validation rows. Any five in a row, from the first, have no row in common.
func (t *recipeTask) folds(count int) ([][]int, error) {
	if t.validationX != nil {
		return make([][]int, count), nil
	}
	splitter := Splitter{Seed: t.seed}
	if t.classify {
		splitter.Strata = make([]string, t.rows())
		for i := range splitter.Strata {
			splitter.Strata[i] = strconv.Itoa(floats.MaxIdx(t.y.RawRowView(i)))
		}
	}
	if t.refits() {
		count = min(recipeFolds, t.rows())
	}
	var heldOut [][]int
	for ; len(heldOut) < count; splitter.Seed++ {
		folds, err := splitter.Folds(t.rows(), min(t.rows(), max(recipeFolds, t.rows()/mostHeldOut)))
		if err != nil {
			return nil, err
		}
		for _, fold := range folds[:min(len(folds), count-len(heldOut))] {
			heldOut = append(heldOut, fold.Test())
		}
	}
	return heldOut, nil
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
func (t *recipeTask) complete(ctx context.Context, crew *recipeCrew, families []*family, folds [][]int) error {
	var later []*member
	for i := range t.laterNetworks() {
		for _, f := range families {
			m := &member{family: f, number: recipeFolds + i}
			if !t.refits() {
				m.heldOut = folds[m.number]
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
