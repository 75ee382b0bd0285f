package boost

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/link"
	"github.com/backprop/backprop/internal/lookup"
	"github.com/backprop/backprop/internal/rowset"
)

const (
	searchRows = 1 << 15 // more would seldom change a tree's questions

	// These are in sums of the rate. Effects wait until the trees have the broad
	// shape, or they would take a smooth relation for many separate values.
	effectsBegin, effectsEvery = 4.5, 2.25
)

// Settings say what to fit, and how.
type Settings struct {
	Classify bool        // the targets are one-hot
	Links    []link.Link // otherwise one for each target; any but the identity is taken as a logarithm
	Rate     float64     // the share of each tree's best step that is taken
	Penalty  float64     // shrinks a leaf as so many further rows with no residual would
	Depth    int
	Seed     uint64
}

// Rows are inputs with their targets.
type Rows struct {
	X, Y    *rowset.Matrix
	Weights []float64 // nil: equal
}

// A Lookup is a table with its numbers.
type Lookup struct {
	lookup.Table
	Numbers []float64
}

// A Model gives each output as its bias, plus the effects, plus a leaf of each tree.
// An output is a sum for its target's link, or a class's logit; of two classes, only
// the second has one. The trees' inputs are a row and then its Means.
type Model struct {
	Biases     []float64
	Means      []Lookup
	Effects    []Lookup
	Inputs     []int
	Thresholds []float64
	Leaves     []float64
}

// A Booster grows one Model.
type Booster struct {
	Settings
	rows         rows
	outputs      int
	weights      []float64 // with a mean of 1
	equalWeights bool
	features     []feature
	means        []Lookup
	effects      []*effect
	model        Model

	// These hold one output after another. Only z has the held-out rows.
	targets, z            []float64
	residuals, curvatures []float64 // the loss's first derivative, negated, and its second

	leaves              []uint8 // for each row
	search              search
	random              *rand.Rand
	pool, drawn, chosen []int // features
}

// New returns a Booster with no trees, or nil if no input varies. It follows its
// predictions for the rows of heldOut, which may be nil.
func New(s *Survey, train Rows, heldOut *rowset.Matrix, settings Settings) *Booster {
	n := train.X.Len()
	b := &Booster{Settings: settings, random: rand.New(rand.NewPCG(settings.Seed, 0))}
	b.rows = rows{x: train.X, heldOut: heldOut, order: make([]int32, n)}
	for i := range b.rows.order {
		b.rows.order[i] = int32(i)
	}
	rowset.Shuffle(b.random, b.rows.order)
	b.readTargets(train)
	b.readInputs(s)
	b.encodeCodes(s)
	if len(b.features) == 0 {
		return nil
	}
	b.pool = rowset.All(len(b.features))
	b.leaves = make([]uint8, b.rows.all())
	b.search = search{rows: make([]packed, min(n, searchRows)), cells: new([1 << 16]packed)}
	b.residuals = make([]float64, b.outputs*n)
	b.curvatures = make([]float64, b.outputs*n)
	b.z = make([]float64, b.outputs*b.rows.all())
	for output := range b.outputs {
		bias := b.meanTarget(output)
		switch {
		case b.Classify && b.outputs == 1:
			bias = logOf(bias) - logOf(1-bias)
		case !b.isPlain(output):
			bias = logOf(bias)
		}
		z, _, _ := b.columns(output)
		floats.AddConst(bias, z)
		b.model.Biases = append(b.model.Biases, bias)
	}
	return b
}

func (b *Booster) readTargets(train Rows) {
	n, columns := train.Y.Dims()
	b.outputs = columns
	if b.Classify && columns == 2 {
		b.outputs = 1
	}
	b.targets = make([]float64, b.outputs*n)
	b.weights = slices.Repeat([]float64{1}, n)
	b.equalWeights = train.Weights == nil
	for i, row := range b.rows.order {
		y, _ := train.Y.Stored(int(row))
		for output, v := range y[columns-b.outputs:] {
			b.targets[output*n+i] = float64(v)
			if !b.Classify && !b.isPlain(output) {
				b.targets[output*n+i] = b.Links[output].Units(float64(v))
			}
		}
		if !b.equalWeights {
			b.weights[i] = train.Weights[row]
		}
	}
	floats.Scale(float64(n)/kernel.Sum(b.weights), b.weights)
}

// isPlain reports whether an output is its target's mean, with no logarithm between.
func (b *Booster) isPlain(output int) bool { return !b.Classify && b.Links[output].IsIdentity() }

func (b *Booster) meanTarget(output int) float64 {
	n := b.rows.training()
	return kernel.Dot(b.targets[output*n:][:n], b.weights) / float64(n)
}

func (b *Booster) columns(output int) (z, residuals, curvatures []float64) {
	n, all := b.rows.training(), b.rows.all()
	return b.z[output*all:][:all], b.residuals[output*n:][:n], b.curvatures[output*n:][:n]
}

// Trees returns how many trees have been grown.
func (b *Booster) Trees() int { return len(b.model.Inputs) / b.Depth }

// isLate reports whether the trees have the broad shape.
func (b *Booster) isLate() bool { return float64(b.Trees())*b.Rate >= effectsBegin }

// Grow adds a tree. Its questions suit one output, each in turn, and its leaves serve all.
func (b *Booster) Grow() {
	tree, n := b.Trees(), b.rows.training()
	b.findResiduals()
	if b.isLate() && tree%int(math.Ceil(effectsEvery/b.Rate)) == 0 {
		b.updateEffects()
	}
	penalty := b.Penalty
	if b.Classify {
		penalty /= 4 // a row's curvature is at most ¼
	}
	s := &b.search
	_, residuals, curvatures := b.columns(tree % b.outputs)
	s.from = b.random.IntN(n - len(s.rows) + 1)
	s.leaves = b.leaves[s.from:][:len(s.rows)]
	s.pack(residuals[s.from:][:len(s.rows)], curvatures[s.from:], penalty)
	clear(b.leaves)
	for level := range b.Depth {
		f, threshold := b.chooseQuestion(1 << level)
		answer(b.leaves, f.bins, threshold, level)
		b.model.Inputs = append(b.model.Inputs, f.input)
		b.model.Thresholds = append(b.model.Thresholds, f.thresholds[threshold])
	}
	b.fitLeaves(penalty)
}

// fitLeaves takes a step of Newton's method in each leaf of the new tree.
func (b *Booster) fitLeaves(penalty float64) {
	leaves := make([]float64, b.outputs<<b.Depth)
	for output := range b.outputs {
		z, residuals, curvatures := b.columns(output)
		var sums, weights, steps [1 << MaxDepth]float64
		for i, leaf := range b.leaves[:len(residuals)] {
			sums[leaf] += residuals[i]
			weights[leaf] += curvatures[i]
		}
		for leaf := range 1 << b.Depth {
			steps[leaf] = b.Rate * b.limit(output, sums[leaf]/(weights[leaf]+penalty))
			leaves[leaf*b.outputs+output] = steps[leaf]
		}
		for i, leaf := range b.leaves[:len(z)] {
			z[i] += steps[leaf]
		}
	}
	b.model.Leaves = append(b.model.Leaves, leaves...)
}

// limit cuts a step in a logarithm short, as Newton's method overshoots far from the answer.
func (b *Booster) limit(output int, step float64) float64 {
	const longest = 4
	if b.isPlain(output) {
		return step
	}
	return min(max(step, -longest), longest)
}

// findResiduals is for the squared error, Poisson's deviance or the cross-entropy.
// In each the residual is the target less its mean, and the curvature is its variance.
func (b *Booster) findResiduals() {
	n := b.rows.training()
	b.findMeans(b.residuals, 0, n)
	for output := range b.outputs {
		_, residuals, curvatures := b.columns(output)
		targets, weights := b.targets[output*n:][:n], b.weights[:n]
		var v0, v1, v2 float64 // the variance as a polynomial in the mean
		switch {
		case b.Classify:
			v1, v2 = 1, -1
		case b.isPlain(output):
			v0 = 1
		default:
			v1 = 1
		}
		for i, mean := range residuals {
			residuals[i] = weights[i] * (targets[i] - mean)
			curvatures[i] = weights[i] * (v0 + mean*(v1+mean*v2))
		}
	}
}

// findMeans sets dst, output after output, to the means of n rows from the given one on.
func (b *Booster) findMeans(dst []float64, from, n int) {
	for output := range b.outputs {
		z, _, _ := b.columns(output)
		means := dst[output*n:][:n]
		switch {
		case b.Classify && b.outputs == 1:
			kernel.Sigmoid(means, z[from:][:n], 1)
		case b.isPlain(output):
			copy(means, z[from:])
		default:
			kernel.Exp(means, z[from:][:n])
		}
	}
	if b.Classify && b.outputs > 1 {
		for i := range n {
			sum := 0.0
			for j := i; j < len(dst); j += n {
				sum += dst[j]
			}
			for j := i; j < len(dst); j += n {
				dst[j] *= 1 / sum
			}
		}
	}
}

// PredictHeldOut sets dst, row after row, to the held-out rows' means or probabilities.
func (b *Booster) PredictHeldOut(dst []float64) {
	n := b.rows.heldOut.Len()
	means, columns := make([]float64, b.outputs*n), len(dst)/n
	b.findMeans(means, b.rows.training(), n)
	for output := range b.outputs {
		for i, mean := range means[output*n:][:n] {
			switch {
			case columns > b.outputs:
				dst[2*i], dst[2*i+1] = 1-mean, mean
			case b.Classify || b.isPlain(output):
				dst[i*columns+output] = mean
			default:
				dst[i*columns+output] = b.Links[output].Zero + b.Links[output].Unit*mean
			}
		}
	}
}

// Model returns the model as it is now. Later trees do not change it.
func (b *Booster) Model() Model {
	m := b.model
	m.Means = b.means
	for _, e := range b.effects {
		if slices.Contains(e.active, true) {
			m.Effects = append(m.Effects, Lookup{Table: e.Table, Numbers: slices.Clone(e.Numbers)})
		}
	}
	return m
}

// TellingInputs returns the inputs whose levels or values have had effects in at
// least half of the boosters, which share a Survey.
func TellingInputs(boosters []*Booster) (tables []lookup.Table) {
	for k, e := range boosters[0].effects {
		found := 0
		for _, b := range boosters {
			if b.effects[k].found {
				found++
			}
		}
		if 2*found >= len(boosters) {
			tables = append(tables, e.Table)
		}
	}
	return tables
}
