package backprop

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/rowset"
)

// A jury is the held-out rows that families are judged on.
type jury struct {
	y        *mat.Dense
	weights  []float64 // for each row, about 1; 0 if it says nothing
	classify bool
}

// blend sets each family's share and sharpness, and returns the blend's
// predictions for the held-out rows: those listed, or else the validation rows.
func (t *recipeTask) blend(families []*family, rows []int) (*mat.Dense, error) {
	j, err := t.jury(rows)
	if err != nil {
		return nil, err
	}
	predictions := make([]*mat.Dense, len(families))
	for i, f := range families {
		if predictions[i], err = t.predictHeldOut(f, j); err != nil {
			return nil, err
		}
		if f.calibrates {
			f.sharpness = j.calibrate(predictions[i])
		}
	}
	shares := j.shares(predictions, t.size > 0)
	for i, f := range families {
		f.share = shares[i]
	}
	blended := mat.DenseCopyOf(j.y)
	mixPredictions(blended, predictions, shares)
	return blended, nil
}

func (t *recipeTask) jury(rows []int) (j jury, err error) {
	j = jury{classify: t.classify}
	if t.validationY != nil {
		j.y = t.validationY.Dense()
	} else {
		j.y, j.weights = t.y.Pick(rows).Dense(), rowset.Pick(t.weights, rows)
	}
	if j.weights == nil {
		j.weights = slices.Repeat([]float64{1}, j.y.RawMatrix().Rows)
	}
	if t.classify {
		// The only row of a class was judged by networks that had never seen that class.
		counts := t.classCounts()
		for i := range rows {
			if counts[floats.MaxIdx(j.y.RawRowView(i))] == 1 {
				j.weights[i] = 0
			}
		}
	}
	return j, nil
}

// predictHeldOut returns what the members say of the rows that they did not train on, fold after fold.
func (t *recipeTask) predictHeldOut(f *family, j jury) (*mat.Dense, error) {
	if t.validationX != nil {
		var all Ensemble
		for _, m := range f.members {
			all.Networks = append(all.Networks, m.net)
		}
		return all.Predict(t.validationX)
	}
	if !slices.ContainsFunc(f.members, func(m *member) bool { return m.trail == nil }) {
		return j.bestCommonEpoch(f.members), nil
	}
	var stacked []float64
	for _, m := range f.members {
		out, err := m.net.Predict(t.x.Pick(m.fold.HeldOut))
		if err != nil {
			return nil, err
		}
		stacked = append(stacked, out.RawMatrix().Data...)
	}
	return mat.NewDense(len(stacked)/t.outputs(), t.outputs(), stacked), nil
}

// keepsTrails reports whether folds are so small that the epoch which suits one
// best flatters it: on 70 rows, 90% intervals would cover about 82%.
func (t *recipeTask) keepsTrails(epochs int) bool {
	const enoughRows, mostNumbers = 500, 1 << 22
	return t.rows() < enoughRows && epochs <= mostNumbers/(t.rows()*t.outputs())
}

// bestCommonEpoch returns the members' held-out predictions after the one epoch that suits them best together.
func (j jury) bestCommonEpoch(members []*member) *mat.Dense {
	best, stacked, highest := mat.DenseCopyOf(j.y), mat.DenseCopyOf(j.y), math.Inf(-1)
	for epoch, more := 0, true; more; epoch++ {
		rest := stacked.RawMatrix().Data
		more = false
		for _, m := range members {
			last := len(m.trail) - 1
			rest, more = rest[copy(rest, m.trail[min(epoch, last)].RawMatrix().Data):], more || epoch < last
		}
		if likelihood := j.logLikelihood(stacked); likelihood > highest {
			best, stacked, highest = stacked, best, likelihood
		}
	}
	return best
}

// leastProbability keeps logarithms finite.
const leastProbability = 1e-300

// calibrate finds the factor on the logits that best fits the held-out rows, and
// applies it to p (temperature scaling: Guo et al., 2017). A prior keeps the
// factor near 1 when the rows are few, and finite when none of them is missed.
func (j jury) calibrate(p *mat.Dense) (sharpness float64) {
	const priorWeight = 2
	var logits mat.Dense
	logits.Apply(func(_, _ int, p float64) float64 { return math.Log(max(p, leastProbability)) }, p)
	for logFactor, step := 0.0, 1.0; step > 0.005; step /= 2 { // bisection
		sharpness = math.Exp(logFactor)
		p.Scale(sharpness, &logits)
		Softmax{}.Forward(p, p)
		slope := priorWeight * logFactor
		for i, w := range j.weights {
			z := logits.RawRowView(i)
			slope += w * sharpness * (kernel.Dot(p.RawRowView(i), z) - kernel.Dot(j.y.RawRowView(i), z))
		}
		logFactor -= math.Copysign(step, slope)
	}
	return sharpness
}

// shares weighs the families by their held-out predictions. It averages every
// way of dealing out ten tenths, each by its likelihood, so that a few rows give
// nearly equal shares and many give the best. If single, the winner takes all.
func (j jury) shares(predictions []*mat.Dense, single bool) []float64 {
	const leastShare = 0.08 // a smaller one does not repay its networks' time
	parts := 10
	if single {
		parts = 1
	}
	deals := dealsOf(parts, len(predictions))
	likelihoods, mixed := make([]float64, len(deals)), mat.DenseCopyOf(j.y)
	for i, deal := range deals {
		floats.Scale(1/float64(parts), deal)
		mixPredictions(mixed, predictions, deal)
		likelihoods[i] = j.logLikelihood(mixed)
	}
	if single {
		return deals[floats.MaxIdx(likelihoods)]
	}
	shares, total := make([]float64, len(predictions)), floats.LogSumExp(likelihoods)
	for i, deal := range deals {
		floats.AddScaled(shares, math.Exp(likelihoods[i]-total), deal)
	}
	for i, share := range shares {
		if share < leastShare {
			shares[i] = 0
		}
	}
	floats.Scale(1/floats.Sum(shares), shares)
	return shares
}

// dealsOf lists the ways to deal so many like things to so many hands.
func dealsOf(things, hands int) (deals [][]float64) {
	if hands == 1 {
		return [][]float64{{float64(things)}}
	}
	for last := range things + 1 {
		for _, deal := range dealsOf(things-last, hands-1) {
			deals = append(deals, append(deal, float64(last)))
		}
	}
	return deals
}

func mixPredictions(dst *mat.Dense, predictions []*mat.Dense, shares []float64) {
	sum := dst.RawMatrix().Data
	clear(sum)
	for i, p := range predictions {
		kernel.Combine(sum, 1, sum, shares[i], p.RawMatrix().Data)
	}
}

// logLikelihood is that of the targets, up to a constant. Each target of a
// regression is taken to have normal errors of its own size.
func (j jury) logLikelihood(p *mat.Dense) (sum float64) {
	if j.classify {
		for i, w := range j.weights {
			sum += w * math.Log(max(kernel.Dot(p.RawRowView(i), j.y.RawRowView(i)), leastProbability))
		}
		return sum
	}
	squares := make([]float64, p.RawMatrix().Cols)
	for i, w := range j.weights {
		y := j.y.RawRowView(i)
		for k, v := range p.RawRowView(i) {
			squares[k] += w * (v - y[k]) * (v - y[k])
		}
	}
	for _, s := range squares {
		sum -= math.Log(min(max(s, leastProbability), math.MaxFloat64))
	}
	return sum * floats.Sum(j.weights) / 2
}
