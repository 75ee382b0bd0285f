package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/blend"
	"github.com/backprop/backprop/internal/link"
	"github.com/backprop/backprop/internal/lookup"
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
	designed                 bool // the rows are an experiment at a few chosen levels

	zero   []float64 // for each target: where 0 lies on y's scale; NaN if the target may be negative
	smooth []bool    // for each number: it is a trend or a wave, to be followed only in broad lines
	trend  []bool    // for each number: it is a date, of which new rows will have later values
	copies float64   // the share of the table's rows that were merged into others as exact copies

	inputZeros map[int]float64 // by number, for those that are always above 0: where 0 lies on x's scale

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

// A family is one kind of network, and what cross-validation has shown of it.
type family struct {
	name       string
	heldOut    *mat.Dense // its predictions for the held-out rows, fold after fold
	ensemble   Ensemble   // its final networks
	straight   bool       // it is simple, and takes the whole blend unless a mix is clearly better
	fitsCopies bool       // it is best on new rows that are copies of training rows, and many will be

	share              float64 // in the blend
	inverseTemperature float64 // the factor on its logits; 0: none

	// finish sets ensemble, once the family has won a share. It is nil if that is set already.
	finish func(context.Context) error
}

// A recipeRun is one fit under way.
type recipeRun struct {
	*recipeTask
	folds    []rowset.Fold // the first judged of them give the held-out rows
	judged   int
	targets  *blend.Targets // of those rows
	links    []link.Link    // for each target of a regression
	families []*family
	curved   bool // the solved families have found more than a line

	// What the trees have found out for the networks.
	sparse       []bool         // for each code: its levels are too rare to use freely
	telling      []lookup.Table // inputs whose levels or values have effects of their own
	treesHeldOut *mat.Dense     // their predictions; nil if they were not tried

	deadline time.Time // if there is a timeLimit

	lock     sync.Mutex
	done     float64 // the share of the work, for progress
	waiting  float64 // the cost of the networks that have yet to start
	cutShort bool    // by the deadline
}

// Shares of the progress. The networks that are trained by descent have the rest.
const solvingProgress, treesProgress = 0.1, 0.3

var errNoTime = errors.New("backprop: FitOptions.TimeLimit ran out before anything was learnt; allow more time")

// fitRecipe trains an ensemble for the task.
func fitRecipe(ctx context.Context, task recipeTask) (recipeResult, error) {
	r := newRecipeRun(&task)
	if err := r.crossValidate(ctx); err != nil {
		return recipeResult{}, err
	}
	if len(r.families) == 0 {
		return recipeResult{}, errNoTime
	}
	heldOut := r.blend()
	if r.cutShort && r.lossShare(heldOut) > 0.99 {
		return recipeResult{}, errNoTime
	}
	for _, f := range slices.Backward(r.families) {
		if f.finish == nil {
			continue
		}
		if err := f.finish(ctx); err != nil {
			return recipeResult{}, err
		}
	}
	result := recipeResult{heldOut: heldOut}
	result.ensemble, result.description = assemble(r.families)
	var err error
	if task.validationX != nil {
		result.heldOut, err = result.ensemble.Predict(task.validationX)
	} else {
		result.heldOutRows = r.heldOutRows()[:heldOut.RawMatrix().Rows]
	}
	if task.progress != nil {
		task.progress(1)
	}
	return result, err
}

func (t *recipeTask) rows() int { return t.x.Len() }

func (t *recipeTask) outputs() int { return t.y.Layout().Width() }

// isDefault reports whether the caller has left the networks and their training to the recipe.
func (t *recipeTask) isDefault() bool { return t.layers == nil && t.training == nil }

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

func newRecipeRun(task *recipeTask) *recipeRun {
	r := &recipeRun{recipeTask: task, deadline: time.Now().Add(task.timeLimit)}
	r.links = make([]link.Link, task.outputs())
	if !task.classify && task.isDefault() {
		sample := task.y.Pick(rowset.Sample(task.rows(), rowset.MostHeldOut))
		for j, zero := range task.zero {
			r.links[j] = link.Candidate(mat.Col(nil, j, sample), zero)
		}
	}
	count := task.foldCount()
	if task.validationX != nil {
		r.folds, r.judged = slices.Repeat([]rowset.Fold{rowset.Whole(task.rows())}, count), 1
		r.targets = blend.NewTargets(task.validationY.Dense(), nil, task.classify)
		return r
	}
	var class func(row int) int
	if task.classify {
		class = task.class
	}
	r.folds, r.judged = task.structure.Folds(task.rows(), count, task.seed, class)
	r.judged = min(r.judged, count)
	if task.size == 0 {
		r.folds = r.folds[:r.judged]
	}
	rows := r.heldOutRows()
	r.targets = blend.NewTargets(task.y.Pick(rows).Dense(), task.judgingWeights(rows), task.classify)
	return r
}

// foldCount is how many networks of each family to train: fewer on a large table,
// where they differ little, and when time is short.
func (t *recipeTask) foldCount() int {
	count := 1
	switch rows := t.rows(); {
	case rows < fewRows && t.validationX == nil:
		return rowset.Round
	case t.size > 0:
		return t.size
	case rows <= 25_000:
		count = rowset.Round
	case rows <= 60_000:
		count = 3
	case rows <= 400_000:
		count = 2
	}
	if t.timeLimit > 0 {
		foldSeconds := math.Sqrt(float64(t.rows())) / 200 // roughly, on one core
		count = min(count, max(1, int(t.timeLimit.Seconds()*recipeWorkers()/foldSeconds)))
	}
	return count
}

func (r *recipeRun) heldOutRows() (rows []int) {
	for _, fold := range r.folds[:r.judged] {
		rows = append(rows, fold.HeldOut...)
	}
	return rows
}

// judgingWeights returns how much each of the listed rows says about the families.
func (t *recipeTask) judgingWeights(rows []int) []float64 {
	weights := rowset.Pick(t.weights, rows)
	if !t.classify {
		return weights
	}
	if weights == nil {
		weights = slices.Repeat([]float64{1}, len(rows))
	}
	counts := t.classCounts()
	for i, row := range rows {
		if counts[t.class(row)] == 1 { // it is judged by networks that have never seen its class
			weights[i] = 0
		}
	}
	return weights
}

// crossValidate tries the families, the quickest first, since each tells the next what to try.
func (r *recipeRun) crossValidate(ctx context.Context) error {
	if r.isDefault() {
		enough, err := r.trySolved(ctx)
		r.advance(solvingProgress)
		if err != nil || enough {
			return err
		}
		if err := r.tryTrees(ctx); err != nil {
			return err
		}
		r.judgeLinks()
	}
	return r.tryDescent(ctx)
}

// judgeLinks keeps those links that the best family's held-out errors favour, and weighs errors by them.
func (r *recipeRun) judgeLinks() {
	if r.classify || len(r.families) == 0 {
		return
	}
	predictions := r.predictions(math.MaxInt)
	r.targets.WeighErrors(r.links, blend.Mix(predictions, equalShares(len(predictions))))
	best := predictions[r.targets.Best(predictions)]
	r.links = r.judgedLinks(best)
	r.targets.WeighErrors(r.links, best)
}

func (r *recipeRun) judgedLinks(heldOut *mat.Dense) []link.Link {
	links := slices.Clone(r.links)
	for j, l := range links {
		links[j] = l.Judged(r.targets.Column(j), mat.Col(nil, j, heldOut))
	}
	return links
}

func equalShares(n int) []float64 { return slices.Repeat([]float64{1 / float64(n)}, n) }

// predictions returns each family's for at most so many held-out rows, and no more than all have.
func (r *recipeRun) predictions(rows int) []*mat.Dense {
	for _, f := range r.families {
		rows = min(rows, f.heldOut.RawMatrix().Rows)
	}
	predictions := make([]*mat.Dense, len(r.families))
	for i, f := range r.families {
		predictions[i] = f.heldOut.Slice(0, rows, 0, r.outputs()).(*mat.Dense)
	}
	return predictions
}

// lossShare returns the loss of held-out predictions as a share of a constant's.
func (r *recipeRun) lossShare(heldOut *mat.Dense) float64 {
	return r.targets.Loss(heldOut) / r.targets.Loss(r.targets.Constant(heldOut.RawMatrix().Rows))
}

// leastLossShare is the lossShare of the best family so far.
func (r *recipeRun) leastLossShare() float64 {
	predictions := r.predictions(math.MaxInt)
	return r.lossShare(predictions[r.targets.Best(predictions)])
}

// blend keeps the families that earn a share, and returns their mixed held-out predictions.
func (r *recipeRun) blend() *mat.Dense {
	const nearlyExact = 0.01 // then errors are more the model's than noise, and count equally
	r.targets.WeighErrors(make([]link.Link, r.outputs()), r.families[0].heldOut)
	if r.classify || r.leastLossShare() > nearlyExact || r.spansDecades() {
		r.judgeLinks()
		if slices.ContainsFunc(r.families, func(f *family) bool { return !r.crossesZero(f) }) {
			r.families = slices.DeleteFunc(r.families, r.crossesZero)
		}
	}
	predictions := r.predictions(math.MaxInt)
	shares := make([]float64, len(predictions))
	if r.size > 0 {
		shares[r.targets.Best(predictions)] = 1
	} else {
		shares = r.targets.Shares(predictions, r.simplest(predictions))
		if i := slices.IndexFunc(r.families, func(f *family) bool { return f.fitsCopies }); i >= 0 {
			floats.Scale(1-2*r.copies, shares) // a row and its copy each have a twin
			shares[i] += 2 * r.copies
		}
		r.dropSlow(shares)
		blend.DropSmall(shares)
	}
	for i, f := range r.families {
		f.share = shares[i]
	}
	r.families = slices.DeleteFunc(r.families, func(f *family) bool { return f.share == 0 })
	return blend.Mix(predictions, shares)
}

// simplest returns the family that takes the whole blend unless a mix is clearly better, or -1.
// Much noise in several inputs hides even large gains. There it must also be the best alone,
// have dates to follow, or explain most of a target in which no curve was found.
func (r *recipeRun) simplest(predictions []*mat.Dense) int {
	i := slices.IndexFunc(r.families, func(f *family) bool { return f.straight })
	plain := !r.curved && r.leastLossShare() < 0.3
	if plain || r.hasLittleNoise() || r.isNarrow() || r.meetsLaterRows() || i == r.targets.Best(predictions) {
		return i
	}
	return -1
}

// dropSlow takes away the share of a family that is already built and would take most
// of each prediction's time, unless it is a large one.
func (r *recipeRun) dropSlow(shares []float64) {
	const manyWeights, largeShare = 10_000, 0.25
	for i, f := range r.families {
		weights := 0
		for _, net := range f.ensemble.Networks {
			weights += len(net.params)
		}
		if weights > manyWeights && shares[i] < min(largeShare, slices.Max(shares)) {
			shares[i] = 0
		}
	}
}

// spansDecades reports whether many values of a linked target are so far below its
// mean that they would be lost in errors that count equally.
func (r *recipeRun) spansDecades() bool {
	for j, l := range r.links {
		y := r.targets.Column(j)
		tiny := floats.Count(func(v float64) bool { return l.Units(v) > 1e-6 && l.Units(v) < 0.01 }, y)
		if !l.IsIdentity() && tiny > len(y)/4 {
			return true
		}
	}
	return false
}

// crossesZero reports whether a family often predicts below 0 for a target that has a link.
// Even a small share of it would spoil the smallest predictions.
func (r *recipeRun) crossesZero(f *family) bool {
	for j, l := range r.links {
		predicted := mat.Col(nil, j, f.heldOut)
		below := floats.Count(func(v float64) bool { return v < l.Zero }, predicted)
		if !l.IsIdentity() && below > len(predicted)/200 {
			return true
		}
	}
	return false
}

// assemble gathers the families' networks, and says in words what they are.
func assemble(families []*family) (e Ensemble, description string) {
	averaged := len(families) > 1 || len(families[0].ensemble.Networks) > 1
	slices.SortStableFunc(families, func(a, b *family) int { return cmp.Compare(b.share, a.share) })
	var parts []string
	for _, f := range families {
		weights := f.ensemble.Weights
		if weights == nil {
			weights = equalShares(len(f.ensemble.Networks))
		}
		f.applyCalibration(averaged)
		for i, net := range f.ensemble.Networks {
			e.Networks = append(e.Networks, net)
			e.Weights = append(e.Weights, f.share*weights[i])
		}
		parts = append(parts, fmt.Sprintf("%.0f%% %s", 100*f.share, f.name))
	}
	if len(families) == 1 {
		parts[0] = families[0].name
	}
	return e, report.Count(len(e.Networks), "network") + ": " + strings.Join(parts, ", ")
}

// applyCalibration puts a classifier's temperature into its networks' last layers.
// It was found for single networks, and a mean of several may be a little surer.
func (f *family) applyCalibration(averaged bool) {
	if f.inverseTemperature == 0 {
		return
	}
	sharpening := 1.0
	if averaged {
		sharpening = 1.12
	}
	shifts := blend.ShiftsKeepingMeans(f.heldOut, sharpening)
	for _, net := range f.ensemble.Networks {
		last := net.params[net.stages[len(net.stages)-1].params:]
		floats.Scale(sharpening*f.inverseTemperature, last)
		floats.Add(last[len(last)-len(shifts):], shifts)
	}
}

// advance reports that a further share of the work is done.
func (r *recipeRun) advance(share float64) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.done += share
	if r.progress != nil {
		r.progress(min(r.done, 0.99))
	}
}

// stageEnd returns the time at which a stage that starts now has had its share of what is left.
func (r *recipeRun) stageEnd(share float64) time.Time {
	return time.Now().Add(time.Duration(share * float64(time.Until(r.deadline))))
}

// isPast reports whether there is a time limit and the given end has come. The run is then cut short.
func (r *recipeRun) isPast(end time.Time) bool {
	if r.timeLimit == 0 || time.Now().Before(end) {
		return false
	}
	r.lock.Lock()
	defer r.lock.Unlock()
	r.cutShort = true
	return true
}
