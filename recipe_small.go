package backprop

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/radial"
	"github.com/backprop/backprop/internal/rowset"
)

// This file is the families that Bayes' rule keeps from overfitting: linear models and
// radial basis networks, which are solved in closed form, and small networks trained by
// Levenberg-Marquardt. They excel on few rows, and on little noise.

// On at most so many rows that suit it, other families must clearly beat the solved one to get a share.
const mostSettledRows, mostSettledNarrowRows = 200, 500

// hasLittleNoise reports whether some family so far explains nearly all of the targets.
// Then the best is easy to tell. With more noise it is not, and a mix of all is safer.
func (r *recipeRun) hasLittleNoise() bool {
	const littleNoise = 0.05 // a share of the targets' variance
	return len(r.families) > 0 && !(r.leastLossShare() > littleNoise)
}

// trySolved adds the families that are solved in closed form, and reports whether they are enough.
func (r *recipeRun) trySolved(ctx context.Context) (enough bool, err error) {
	const mostSeparate = 6 // more targets share one fit
	if !r.affordsLines() || r.isPast(r.deadline) {
		return false, nil
	}
	parts := [][]int{rowset.All(r.outputs())}
	switch {
	case r.classify && r.outputs() == 2:
		parts = [][]int{{1}} // the other class tells nothing more
	case !r.classify && r.outputs() <= mostSeparate && r.size == 0:
		parts = slices.Collect(slices.Chunk(parts[0], 1))
	}
	var lines, curves []radial.Mixture
	for _, targets := range parts {
		result, err := radial.Fit(ctx, r.radialTable(targets), r.radialOptions(targets))
		if errors.Is(err, radial.ErrSingular) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		if result.Curves.Models == nil {
			result.Curves = result.Lines
		} else {
			r.curved = true
		}
		lines, curves = append(lines, result.Lines), append(curves, result.Curves)
	}

	settled := false
	if r.curved {
		f := &family{name: "radial"}
		if err := r.addSolved(f, parts, curves); err != nil {
			return false, err
		}
		// The curves were chosen over the lines by their evidence, which few rows tell better
		// than their held-out errors do. But it knows nothing of later rows.
		settled = r.suitsSolving(mostSettledRows) || r.isNarrow() && r.suitsSolving(mostSettledNarrowRows)
		f.straight = settled
	}
	if !r.classify && !settled {
		err = r.addSolved(&family{name: "linear", straight: true}, parts, lines)
	}
	return r.needsNoDescent(), err
}

// suitsSolving reports whether this is a regression on at most so many rows that the solved families
// can tell the truth of: precise measurements, a designed experiment, or a curve or surface of one or two inputs.
func (r *recipeRun) suitsSolving(mostRows int) bool {
	if r.classify || r.meetsLaterRows() || r.rows() > mostRows || len(r.families) == 0 {
		return false
	}
	return r.isNarrow() || r.hasLittleNoise() || r.designed
}

func (t *recipeTask) isNarrow() bool { return t.x.Layout().ExpandedWidth() <= 2 }

// affordsLines reports whether the table is narrow enough to be solved.
func (t *recipeTask) affordsLines() bool {
	columns := t.x.Layout().ExpandedWidth()
	switch {
	case t.size > 1 || t.outputs() > 100:
		return false
	case t.classify:
		return t.affordsCurves()
	}
	return columns <= 300 || columns <= 1000 && t.rows() <= 2000 || columns <= 3000 && t.rows() <= 500
}

func (t *recipeTask) affordsCurves() bool {
	columns := t.x.Layout().ExpandedWidth()
	if t.classify {
		return t.rows() <= 500 && columns <= 4 && t.outputs() <= 10 // on wider tables they are too sure
	}
	return t.rows() <= 500 && columns*t.outputs() <= 1000 || t.rows() <= 25_000 && columns <= 40
}

// needsNoDescent reports whether descent could earn a share only by luck: the rows are
// too few to show anything, or they suit solving, and are very few, designed or on a line.
func (r *recipeRun) needsNoDescent() bool {
	if r.classify || r.meetsLaterRows() {
		return false
	}
	if r.rows() < 12 {
		return true
	}
	return r.suitsSolving(mostSettledRows) && (r.rows() < 50 || r.designed || r.affordsCurves() && !r.curved)
}

func (t *recipeTask) meetsLaterRows() bool {
	return t.structure.Times != nil || slices.Contains(t.trend, true)
}

func (t *recipeTask) radialTable(targets []int) *radial.Table {
	layout := t.x.Layout()
	table := &radial.Table{
		Read:    t.x.Expanded(layout.Unlimited()).Row,
		Y:       kernel.Of(mat.NewDense(t.rows(), len(targets), nil)),
		Weights: t.weights,
		Groups:  t.structure.Groups,

		Designed: t.designed,
	}
	for row := range t.rows() {
		all, _ := t.y.Stored(row)
		for j, target := range targets {
			table.Y.Row(row)[j] = float64(all[target])
		}
	}
	for j := range layout.Numbers() {
		column := radial.Column{Input: j, Trend: j < len(t.trend) && t.trend[j]}
		column.Zero, column.Positive = t.inputZeros[j]
		table.Columns = append(table.Columns, column)
	}
	for j, levels := range layout.Levels {
		table.Columns = append(table.Columns, slices.Repeat([]radial.Column{{Input: layout.Numbers() + j}}, levels)...)
	}
	return table
}

func (r *recipeRun) radialOptions(targets []int) radial.Options {
	options := radial.Options{
		Ordered: r.structure.Times != nil,
		Curves:  r.affordsCurves(),
		Single:  r.classify || r.size == 1,
		Seed:    r.seed,

		// The more rows there are, the less noise it takes for other families to do as well.
		MostUnexplained: min(0.35, 500/float64(r.rows())),
	}
	if r.zero != nil && !math.IsNaN(r.zero[targets[0]]) {
		options.Zero = &r.zero[targets[0]]
	}
	if r.timeLimit > 0 {
		options.Deadline = r.stageEnd(0.3)
	}
	for k := 0; k < r.judged && r.validationX == nil; k++ {
		options.Folds = append(options.Folds, radial.Fold{Train: r.folds[k].Train(), Test: r.folds[k].HeldOut})
	}
	return options
}

// addSolved adds the family of the mixtures, one for each part of the targets.
func (r *recipeRun) addSolved(f *family, parts [][]int, mixtures []radial.Mixture) (err error) {
	for i, mixture := range mixtures {
		for _, m := range mixture.Models {
			net, err := r.radialNetwork(m, parts[i], float64(len(parts)))
			if err != nil {
				return err
			}
			f.ensemble.Networks = append(f.ensemble.Networks, net)
			f.ensemble.Weights = append(f.ensemble.Weights, m.Share/float64(len(parts)))
		}
	}
	if r.validationX != nil {
		f.heldOut, err = f.ensemble.Predict(r.validationX)
		if err != nil {
			return err
		}
	} else {
		f.heldOut = mat.NewDense(mixtures[0].HeldOut.Rows, r.outputs(), nil)
		for i, mixture := range mixtures {
			r.placeOutputs(kernel.Of(f.heldOut), mixture.HeldOut, parts[i], 1)
		}
		if r.classify {
			f.heldOut.Apply(func(_, class int, logit float64) float64 { return logit + r.logitBias(class) }, f.heldOut)
			Softmax{}.Forward(f.heldOut, f.heldOut)
		}
	}
	if r.classify {
		f.inverseTemperature = r.targets.Calibrate(f.heldOut)
	}
	r.families = append(r.families, f)
	return nil
}

// Classes are fitted by least squares, to 0 and 1. So much of the result is a logit, until it is calibrated.
const logitFactor = 8

// logitBias stands in for the first of two classes, which is not fitted.
func (t *recipeTask) logitBias(class int) float64 {
	if t.outputs() == 2 && class == 0 {
		return logitFactor / 2
	}
	return 0
}

// placeOutputs sets the listed columns of dst to those of src, times the factor.
func (t *recipeTask) placeOutputs(dst, src kernel.Matrix, targets []int, factor float64) {
	if t.classify {
		factor *= logitFactor
	}
	for i := range src.Rows {
		for j, target := range targets {
			dst.Row(i)[target] = factor * src.Row(i)[j]
		}
	}
}

// radialNetwork returns a network that gives factor times the model's answers for the listed
// targets, and 0 for the others. So the mean of one for each part answers for all.
func (t *recipeTask) radialNetwork(m *radial.Model, targets []int, factor float64) (*Network, error) {
	var layers []Layer
	params, state := slices.Concat(m.Centers, m.Sharpness), radial.StoreBends(m.Bends)
	if m.Bends != nil {
		layers = append(layers, bend{})
	}
	columns := t.x.Layout().ExpandedWidth()
	if m.Units > 0 {
		layers = append(layers, RadialBasis{Units: m.Units, Degree: m.Degree})
	}
	layers = append(layers, t.outputLayer())
	if m.Link != nil {
		links := make([]radial.Bend, t.outputs())
		links[targets[0]] = *m.Link
		links[targets[0]].ExpSlope *= factor
		links[targets[0]].Shift *= factor
		layers, state, factor = append(layers, bend{}), append(state, radial.StoreBends(links)...), 1
	}
	own := kernel.Shaped(m.Weights, len(m.Weights)/len(targets), len(targets))
	weights := kernel.Of(mat.NewDense(own.Rows, t.outputs(), nil))
	t.placeOutputs(weights, own, targets, factor)
	if t.classify {
		weights.Row(own.Rows - 1)[0] += t.logitBias(0)
	}

	net, err := New(columns, layers...)
	if err != nil {
		return nil, err
	}
	copy(net.state, state)
	if err := net.SetParams(append(params, weights.Data...)); err != nil {
		return nil, err
	}
	return withExpansion(t.x.Layout().Unlimited(), net)
}

// bayesianFamilies are a small network and, if none was solved, a linear model, where
// Levenberg-Marquardt can afford them.
func (r *recipeRun) bayesianFamilies() (families []*descentFamily, err error) {
	const mostWork, enoughToStopOn = 1e10, 100
	inputs := r.x.Layout().ExpandedWidth()
	add := func(name string, weights, epochs int, hidden ...Layer) {
		if r.curvatureCost(weights)*float64(epochs) > mostWork || err != nil {
			return
		}
		f := &descentFamily{family: family{name: name, straight: hidden == nil && !r.classify}}
		f.training = Training{Optimizer: LevenbergMarquardt{Bayesian: true}, Epochs: epochs}
		f.stopsEarly = hidden != nil && r.rows() >= enoughToStopOn
		f.design, err = New(inputs, append(hidden, r.outputLayer())...)
		if err == nil {
			r.settle(f, Training{})
			families = append(families, f)
		}
	}
	if hidden, weights := r.smallLayers(); weights <= 2*mostSmallWeights && r.repaysSmallNetworks() {
		add("small", weights, 120, hidden...)
	}
	if !slices.ContainsFunc(r.families, func(f *family) bool { return f.straight }) {
		add("linear", (inputs+1)*r.outputs(), 50)
	}
	return families, err
}

// repaysSmallNetworks reports whether they are quick to train, or the other families have found little noise.
func (r *recipeRun) repaysSmallNetworks() bool {
	if r.classify {
		return r.rows()*r.outputs() <= 2000
	}
	if len(r.families) == 0 || r.hasLittleNoise() {
		return true
	}
	return r.rows() <= 400 && !hasLink(r.links) // they have none, and would spoil the small values
}

// curvatureCost estimates the work of an epoch of Levenberg-Marquardt on so many weights.
func (t *recipeTask) curvatureCost(weights int) float64 {
	residuals := float64(t.rows() * t.outputs())
	size := min(residuals, float64(weights))
	return size * (residuals*(float64(weights)/2+20) + size*size)
}

const mostSmallWeights = 250

// smallLayers returns Tanh layers with about as many weights as the rows can determine, and that number.
func (t *recipeTask) smallLayers() (hidden []Layer, weights int) {
	rows, depth := float64(t.rows()), 1
	wanted := int(min(rows*rows/200, mostSmallWeights))
	if wanted > mostSmallWeights/2 {
		depth = 2
	}
	count := func(units int) int {
		return (t.x.Layout().ExpandedWidth()+1)*units + (depth-1)*(units+1)*units + (units+1)*t.outputs()
	}
	units := 2
	for count(units+1) <= wanted {
		units++
	}
	return slices.Repeat([]Layer{Dense{Units: units, Activation: Tanh{}, BiasInit: Normal{0.3}}}, depth), count(units)
}
