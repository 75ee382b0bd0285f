package backprop

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/blend"
	"github.com/backprop/backprop/internal/boost"
	"github.com/backprop/backprop/internal/link"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/rowset"
)

// This file is the family whose network is a layer of trees, grown by boosting.

// A treeTrial is the cross-validation of that family.
type treeTrial struct {
	*recipeRun
	survey    *boost.Survey
	settings  boost.Settings
	tolerance float64 // more trees are preferred while they raise the held-out loss by less than this share

	// At the number of trees that suits the folds best together:
	trees   int
	heldOut *mat.Dense
	model   boost.Model // the first fold's
}

func (r *recipeRun) newTreeTrial() *treeTrial {
	t := &treeTrial{recipeRun: r, survey: boost.NewSurvey(r.x, r.trend)}
	t.settings = boost.Settings{
		Classify: r.classify,
		Links:    r.links,
		Rate:     0.15,
		Penalty:  3,
		Depth:    min(max(int(math.Log2(float64(r.rows()))/2+0.5), 4), boost.MaxDepth),
	}
	if r.recurs() {
		t.settings.Depth = min(t.settings.Depth+2, boost.MaxDepth)
		t.settings.Penalty = 1
		t.tolerance = r.copies / 5
	}
	return t
}

// recurs reports whether new rows will often be exact copies of training rows. That is so if
// some of these are, though not most, and chance does not explain it: equal inputs would then
// have different targets too. A close fit pays on such rows, which held-out ones cannot show.
func (t *recipeTask) recurs() bool {
	const fewest, most = 0.05, 0.4
	sharingInputs := 0.0
	if groups := t.structure.Groups; groups != nil {
		sharingInputs = 1 - float64(slices.Max(groups)+1)/float64(len(groups))
	}
	return t.copies > fewest && t.copies < most && sharingInputs < t.copies/10
}

// tryTrees adds the family to a table that is large enough, and notes what it has found out.
func (r *recipeRun) tryTrees(ctx context.Context) error {
	const fewestRows, mostOutputs = 130, 32
	if r.rows() < fewestRows || r.suitsSolving(mostSettledRows) || r.outputs() > mostOutputs || r.isPast(r.deadline) {
		return nil
	}
	t := r.newTreeTrial()
	end := r.stageEnd(0.3)
	if err := t.crossValidate(ctx, end, treesProgress); err != nil || t.heldOut == nil {
		return err
	}
	if !r.classify && !r.isPast(end) {
		links := r.judgedLinks(t.heldOut)
		if !slices.EqualFunc(links, r.links, func(a, b link.Link) bool { return a.IsIdentity() == b.IsIdentity() }) {
			r.links, t.settings.Links = links, links
			if err := t.crossValidate(ctx, end, 0); err != nil {
				return err
			}
		}
	}
	for j := range r.x.Layout().Levels {
		r.sparse = append(r.sparse, t.survey.IsSparse(j))
	}
	f := &family{name: "trees", heldOut: t.heldOut}
	if r.classify {
		f.inverseTemperature = r.targets.Calibrate(f.heldOut)
	}
	r.treesHeldOut = f.heldOut
	f.fitsCopies = r.recurs() && r.lossShare(f.heldOut) > 0.1 // with little noise, any good fit is close
	f.finish = func(ctx context.Context) (err error) {
		f.ensemble.Networks, err = t.finish(ctx, f.share)
		return err
	}
	r.families = append(r.families, f)
	return nil
}

// start returns a Booster for a fold, or nil if no input varies. It takes a sample of very many rows.
func (t *treeTrial) start(fold rowset.Fold, heldOut *rowset.Matrix, settings boost.Settings) *boost.Booster {
	// A Booster keeps about eight numbers for each target, and the folds' together must take less than the table.
	const fewestTargets, mostTargets = 1 << 17, 1 << 20
	cells := t.rows() * t.x.Layout().Numbers()
	cells += t.rows() * len(t.x.Layout().Levels) / 2
	targets := min(max(cells/14/t.judged, fewestTargets), mostTargets)
	var train boost.Rows
	train.X, train.Y, train.Weights = fold.Take(t.x, t.y, t.weights, targets/t.outputs())
	return boost.New(t.survey, train, heldOut, settings)
}

// crossValidate grows the folds' trees in step, until more of them cease to help.
func (t *treeTrial) crossValidate(ctx context.Context, end time.Time, progress float64) error {
	const treesInStep = 10
	most := int(300 * max(1, math.Pow(float64(t.rows())/8000, 0.25)))
	boosters, predictions := make([]*boost.Booster, t.judged), make([]*mat.Dense, t.judged)
	err := parallel.For(t.judged, func(i int) error {
		heldOut, settings := t.heldOutInputs(t.folds[i]), t.settings
		settings.Seed = t.memberSeed(i)
		boosters[i] = t.start(t.folds[i], heldOut, settings)
		predictions[i] = mat.NewDense(heldOut.Len(), t.outputs(), nil)
		return ctx.Err()
	})
	if err != nil || slices.Contains(boosters, nil) {
		return err
	}
	t.trees, t.heldOut = 0, nil
	bestLoss := math.Inf(1)
	trees := 0
	// The wait is long enough for the effects to begin.
	for ; trees < min(most, max(6*treesInStep, t.trees*5/4+3*treesInStep)); trees += treesInStep {
		err := parallel.For(t.judged, func(i int) error {
			if err := grow(ctx, boosters[i], treesInStep); err != nil {
				return err
			}
			boosters[i].PredictHeldOut(predictions[i].RawMatrix().Data)
			return nil
		})
		if err != nil {
			return err
		}
		heldOut := blend.Stack(predictions)
		loss := t.targets.Loss(heldOut)
		if loss < bestLoss*(1+t.tolerance) || t.heldOut == nil {
			bestLoss = min(bestLoss, loss)
			t.trees, t.heldOut, t.model = trees+treesInStep, heldOut, boosters[0].Model()
		}
		t.advance(progress * treesInStep / float64(most))
		if t.isPast(end) {
			break
		}
	}
	t.advance(progress * max(0, 1-float64(trees+treesInStep)/float64(most)))
	t.telling = boost.TellingInputs(boosters)
	return nil
}

func grow(ctx context.Context, b *boost.Booster, trees int) error {
	for range trees {
		if err := ctx.Err(); err != nil {
			return err
		}
		b.Grow()
	}
	return nil
}

// finish grows the final trees on all rows. More of them at a lower rate make up
// for there being one network in place of one for each fold, as far as its share repays their time.
func (t *treeTrial) finish(ctx context.Context, share float64) ([]*Network, error) {
	const (
		finalTrees   = 600
		plentyOfRows = 400_000 // a fold lacks few of them
	)
	networks := make([]*Network, max(1, t.size))
	slowdown := min(max(share*finalTrees/float64(t.trees), 1), 4)
	trees := int(float64(t.trees) * slowdown * 1.1)
	err := parallel.For(len(networks), func(i int) (err error) {
		model, settings := t.model, t.settings
		settings.Rate /= slowdown
		settings.Seed = t.memberSeed(len(t.folds) + i)
		if (i > 0 || t.rows() < plentyOfRows || t.refits()) && !t.isPast(t.deadline) {
			b := t.start(rowset.Whole(t.rows()), nil, settings)
			for b != nil && b.Trees() < trees && !t.isPast(t.deadline) && ctx.Err() == nil {
				b.Grow()
			}
			if b != nil && b.Trees() == trees {
				model = b.Model()
			}
		}
		networks[i], err = t.networkOf(model)
		return cmp.Or(ctx.Err(), err)
	})
	return networks, err
}

// networkOf lays a model out as an Embedding, its trees and a Dense layer that adds up their parts.
func (t *treeTrial) networkOf(m boost.Model) (*Network, error) {
	units, inputs := len(m.Biases), t.x.Layout().Width()
	embedding := Embedding{KeepInputs: true}
	var params []float64
	for _, l := range slices.Concat(m.Means, m.Effects) {
		embedding.Lookups = append(embedding.Lookups, Lookup(l.Table))
		params = append(params, l.Numbers...)
	}
	params = append(params, m.Leaves...)

	// The last layer takes the row, the means, each effect and the trees' sum. Of two classes, the first gets 0.
	outputs := t.outputs()
	params = append(params, make([]float64, (inputs+len(m.Means))*outputs)...)
	for range len(m.Effects) + 1 {
		for unit := range units {
			weights := make([]float64, outputs)
			weights[outputs-units+unit] = 1
			params = append(params, weights...)
		}
	}
	params = slices.Concat(params, make([]float64, outputs-units), m.Biases)

	layers := []Layer{
		embedding,
		trees{Units: units, Depth: t.settings.Depth, Inputs: m.Inputs, Thresholds: m.Thresholds, KeepInputs: true},
		t.outputLayer(),
	}
	if len(embedding.Lookups) == 0 {
		layers = layers[1:]
	}
	links := slices.Clone(t.settings.Links)
	for j := range links {
		links[j].Bend *= 1000 // boosting took the link for a pure logarithm
	}
	return linkedNetwork(inputs, layers, params, links)
}
