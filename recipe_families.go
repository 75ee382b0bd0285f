package backprop

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/link"
	"github.com/backprop/backprop/internal/lookup"
	"github.com/backprop/backprop/internal/rowset"
)

// This file designs the families whose networks are trained by descent.

// A descentFamily is a family with a network for each fold.
type descentFamily struct {
	family
	design   *Network
	training Training    // without rows or weights
	links    []link.Link // that its outputs are trained for
	cost     float64     // of training one network, in multiplications

	embeds     bool // its first layer is a scaledEmbedding. Otherwise it takes expanded rows
	anneals    bool // its rate follows riseAndFall
	stopsEarly bool // a network keeps the weights that do best on its held-out rows
	calibrates bool

	members []*member
}

// A blueprint is the settings of a family that begins with an embedding.
type blueprint struct {
	name         string
	width, depth int // of the hidden layers, on a table of middle size
	activation   Activation
	outputs      int // of the embedding for each input, unless the table is wide
	waviness     float64
	inputDropout float64
	dropout      float64
	epochs       float64 // on 8,000 rows
	optimizer    layerwiseAdam
}

// The deep families learn long and in detail, and the cautious ones suit noisy tables.
// The smooth one is for little noise, and the wide one for many inputs that each say a little.
var (
	deepRegressor = blueprint{
		name: "deep", width: 64, depth: 2, activation: ReLU{}, outputs: 4, waviness: 0.2, epochs: 32,
		dropout: 0.07,
		optimizer: layerwiseAdam{
			Rate: 0.1, Decay: 0.02, Shrink: 0.07,
			CurveRate: 0.4, CurveDecay: 0.3, LevelRate: 0.08, LevelDecay: 0.6,
		},
	}
	cautiousRegressor = blueprint{
		name: "cautious", width: 64, depth: 1, activation: ReLU{}, outputs: 2, waviness: 0.1, epochs: 14,
		optimizer: layerwiseAdam{
			Rate: 0.08, Decay: 0.03, Shrink: 0.12,
			CurveRate: 0.25, CurveDecay: 0.1, LevelRate: 0.12, LevelDecay: 0.3,
		},
	}
	smoothRegressor = blueprint{
		name: "smooth", width: 64, depth: 3, activation: SiLU{}, outputs: 2, waviness: 0.1, epochs: 72,
		optimizer: layerwiseAdam{
			Rate: 0.1, Decay: 0.02, Shrink: 0.06,
			CurveRate: 0.4, CurveDecay: 0.3, LevelRate: 0.08, LevelDecay: 0.6,
		},
	}
	deepClassifier = blueprint{
		name: "deep", width: 48, depth: 3, activation: ReLU{}, outputs: 2, waviness: 0.05, epochs: 24,
		optimizer: layerwiseAdam{
			Rate: 0.12, Decay: 0.03, Shrink: 0.18,
			CurveRate: 0.15, CurveDecay: 0.7, LevelRate: 0.08, LevelDecay: 0.5,
		},
	}
	cautiousClassifier = blueprint{
		name: "cautious", width: 64, depth: 2, activation: ReLU{}, outputs: 4, waviness: 0.1, epochs: 9,
		inputDropout: 0.1, dropout: 0.05,
		optimizer: layerwiseAdam{
			Rate: 0.1, Decay: 0.1, Shrink: 0.1,
			CurveRate: 0.3, CurveDecay: 0.4, LevelRate: 0.1, LevelDecay: 0.2,
		},
	}
	wideClassifier = blueprint{
		name: "wide", width: 128, depth: 2, activation: ReLU{}, outputs: 1, waviness: 0, epochs: 28,
		inputDropout: 0.1, dropout: 0.1,
		optimizer: layerwiseAdam{
			Rate: 0.07, Decay: 0.05, Shrink: 0.08,
			CurveRate: 0.05, CurveDecay: 0.7, LevelRate: 0.08, LevelDecay: 0.5,
		},
	}
)

func (r *recipeRun) blueprints() []blueprint {
	const manyNumbers, enoughRows = 15, 600
	switch {
	case !r.classify:
		return []blueprint{deepRegressor, cautiousRegressor}
	case r.rows() < enoughRows: // without dropout a network would be too sure of itself
		return []blueprint{cautiousClassifier, wideClassifier}
	case r.x.Layout().Numbers() < manyNumbers:
		return []blueprint{deepClassifier, cautiousClassifier}
	}
	return []blueprint{deepClassifier, cautiousClassifier, wideClassifier}
}

// looksSmooth reports whether the families so far have found little noise, and the
// trees are clearly behind. The smooth family is too slow to try on other tables.
func (r *recipeRun) looksSmooth() bool {
	if r.classify || !r.isDefault() || r.treesHeldOut == nil {
		return false
	}
	least := r.leastLossShare()
	return least < 0.4 && least < 0.8*r.lossShare(r.treesHeldOut)
}

// descentFamilies returns the families to train, with what the caller has chosen filled in.
func (r *recipeRun) descentFamilies() ([]*descentFamily, error) {
	var own Training
	if r.training != nil {
		own = *r.training
	}
	if r.layers != nil || own.Optimizer != nil {
		f, err := r.callersFamily(own)
		return []*descentFamily{f}, err
	}
	if r.suitsSolving(mostSettledRows) {
		return r.bayesianFamilies()
	}
	knots := r.knots(32)
	var families []*descentFamily
	for _, b := range r.blueprints() {
		f, err := r.embeddingFamily(b, knots, own)
		if err != nil {
			return nil, err
		}
		families = append(families, f)
	}
	if r.training != nil { // the caller's settings might not suit Levenberg-Marquardt
		return families, nil
	}
	bayesian, err := r.bayesianFamilies()
	return append(families, bayesian...), err
}

func (r *recipeRun) embeddingFamily(b blueprint, knots [][]float64, own Training) (*descentFamily, error) {
	embedding := r.embedding(b, knots)
	inputs := float64(len(embedding.Lookups))
	layers := []Layer{embedding}
	if b.inputDropout > 0 {
		// Losing one of a few inputs would leave too little to go on.
		layers = append(layers, Dropout{Rate: min(b.inputDropout, max(0, inputs-5)/200)})
	}
	for i := range b.depth {
		if i > 0 && b.dropout > 0 {
			layers = append(layers, Dropout{Rate: b.dropout})
		}
		layers = append(layers, Dense{
			Units: r.width(b.width), Activation: b.activation, WeightInit: LeCun{}, BiasInit: Normal{0.5},
		})
	}
	output := r.outputLayer()
	output.WeightInit = Uniform{} // zeros: a network starts without opinions
	design, err := New(r.x.Layout().Width(), append(layers, output)...)
	if err != nil {
		return nil, err
	}

	// Useless inputs pull on their scales by luck: harder the more there are, and less the more rows.
	b.optimizer.Shrink *= math.Sqrt(1.25*float64(r.batchSize())/float64(r.rows())) * math.Log(inputs)
	f := &descentFamily{family: family{name: b.name}, design: design, links: r.links, embeds: true, anneals: true}
	f.training = Training{Optimizer: b.optimizer, Epochs: r.epochs(b.epochs), BatchSize: r.batchSize(), Float32: true}
	f.stopsEarly = r.training != nil || r.validationX != nil
	if r.classify {
		f.training.Loss = CrossEntropy{Smoothing: r.smoothing()}
	} else if hasLink(r.links) {
		f.training.Loss = linkLoss(r.links)
	}
	r.settle(f, own)
	return f, nil
}

func (t *recipeTask) outputLayer() Dense {
	if t.classify {
		return Dense{Units: t.outputs(), Activation: Softmax{}}
	}
	return Dense{Units: t.outputs()}
}

// knots returns those of each number's curve: at its quantiles, and one far beyond each end.
// They cut it into so many parts, or more on a long table and fewer on a wide one.
func (r *recipeRun) knots(parts int) [][]float64 {
	layout := r.x.Layout()
	if r.rows() >= 50_000 {
		parts *= 2
	}
	parts = min(parts, max(4, 4096/max(1, layout.Numbers())))
	knots := make([][]float64, layout.Numbers())
	lookup.EachTally(r.x, func(j int, tally lookup.Tally) {
		inner := rowset.Pick(tally.Values, tally.Quantiles(parts))
		lo, hi := inner[0], inner[len(inner)-1]
		reach := max(1, hi-lo, math.Abs(lo), math.Abs(hi))
		smooth := j < len(r.smooth) && r.smooth[j]
		if smooth || !layout.Soft[j] {
			reach *= 10
		}
		if smooth {
			inner = nil
		}
		knots[j] = slices.Concat([]float64{lo - reach}, inner, []float64{hi + reach})
	})
	return knots
}

// embedding gives each number a curve, and rows of their own to the levels and values that deserve them.
func (r *recipeRun) embedding(b blueprint, knots [][]float64) scaledEmbedding {
	const mostOutputs, manyRows = 256, 25_000
	layout := r.x.Layout()
	outputs := max(1, min(b.outputs, mostOutputs/layout.Width()))
	e := scaledEmbedding{curves: len(knots), soft: slices.Clone(layout.Soft), waviness: b.waviness}
	e.whole = r.rows() <= manyRows && r.training == nil // the folds keep the cores busy
	for j, own := range knots {
		l := Lookup{Input: j, Width: outputs, Knots: own}
		if len(own) <= 4 { // it has no bends to learn
			l.Width = 1
		}
		// What is straight in the target is not straight before its link.
		e.soft[j] = (e.soft[j] || hasLink(r.links)) && len(own) > 2
		e.Lookups = append(e.Lookups, l)
	}
	outputs = max(2, outputs)
	for _, table := range r.telling {
		if table.Knots != nil {
			e.Lookups = append(e.Lookups, Lookup{Input: table.Input, Width: outputs, Knots: table.Knots})
		}
	}
	for j, levels := range layout.Levels {
		input := layout.Numbers() + j
		telling := slices.ContainsFunc(r.telling, func(t lookup.Table) bool { return t.Input == input })
		if r.sparse == nil || !r.sparse[j] || telling || len(e.Lookups) == 0 {
			e.Lookups = append(e.Lookups, Lookup{Input: input, Width: max(1, min(outputs, levels-1)), Levels: levels})
		}
	}
	return e
}

// width returns the units in a hidden layer, given those for a table of middle size.
func (t *recipeTask) width(usual int) int {
	switch rows := t.rows(); {
	case rows < fewRows:
		return 32
	case rows >= 200_000 || t.outputs() >= 5:
		return min(2*usual, 128)
	case rows >= 20_000:
		return min((usual*3/2+15)/16*16, 128)
	}
	return usual
}

// epochs returns the passes over the rows, given those for 8,000 rows. The work grows more slowly than the rows.
func (t *recipeTask) epochs(usual float64) int {
	rows := float64(max(t.rows(), 1000))
	if rows <= 8000 {
		return int(usual * math.Sqrt(8000/rows))
	}
	return int(math.Ceil(usual * math.Pow(8000/rows, 0.4)))
}

// batchSize gives an epoch at least four steps, and grows for large tables.
func (t *recipeTask) batchSize() int {
	rows := t.rows()
	if t.validationX == nil {
		rows -= min(rows/rowset.Round, rowset.MostHeldOut)
	}
	most := min(max(rows/4, 16), max(128, min(rows/128, 512)))
	batches := (rows + most - 1) / most
	return (rows+batches-1)/batches + 1 // even batches, with room for a fold that has a row more
}

// smoothing of the classes steadies a small table, and calibration then restores the
// confidence. But it blurs small probabilities, which rare classes and many rows call for.
func (t *recipeTask) smoothing() float64 {
	rows := float64(t.rows())
	minority := 1 - floats.Max(t.classCounts())/rows
	return min(0.025, minority/3, 80/rows)
}

// callersFamily completes the caller's own layers or optimizer.
func (r *recipeRun) callersFamily(own Training) (*descentFamily, error) {
	f := &descentFamily{family: family{name: "as specified"}, stopsEarly: true}
	f.training = Training{Optimizer: own.Optimizer, Epochs: defaultEpochs}
	hidden := slices.Clone(r.layers)
	if hidden == nil {
		hidden = slices.Repeat([]Layer{Dense{Units: r.width(64), Activation: SiLU{}}}, 2)
		if isLevenbergMarquardt(own.Optimizer) {
			hidden, _ = r.smallLayers()
		}
	}
	if own.Optimizer == nil {
		f.anneals = true
		f.training = Training{Optimizer: layerwiseAdam{Rate: 0.07, Decay: 0.02}, Epochs: 60, BatchSize: r.batchSize()}
		if r.rows() >= fewRows { // else nothing stops it from overfitting
			f.training.Epochs = r.epochs(64)
			if r.classify {
				f.training.Epochs = r.epochs(32)
			}
		}
	}
	var err error
	f.design, err = New(r.x.Layout().ExpandedWidth(), append(hidden, r.outputLayer())...)
	if err != nil {
		return nil, err
	}
	r.settle(f, own)
	return f, nil
}

func isLevenbergMarquardt(o Optimizer) bool {
	_, ok := byValue(o).(LevenbergMarquardt)
	return ok
}

// settle makes the family's training the caller's own, with the family's settings where those are not set.
func (r *recipeRun) settle(f *descentFamily, own Training) {
	// Calibration would undo what the caller's loss or class weights are for.
	f.calibrates = r.classify && own.Loss == nil && own.ClassWeights == nil && !own.Balanced
	f.anneals = f.anneals && own.Schedule == nil
	own.Optimizer = f.training.Optimizer
	if f.calibrates || r.training == nil {
		own.Loss = f.training.Loss
	}
	own.Float32 = own.Float32 || f.training.Float32 && (own.Loss == nil || isBuiltIn(byValue(own.Loss)))
	own.Epochs = cmp.Or(own.Epochs, f.training.Epochs)
	own.BatchSize = cmp.Or(own.BatchSize, f.training.BatchSize)
	patience := 30
	if f.anneals {
		patience = max(10, own.Epochs/2)
	}
	own.Validation.Patience = cmp.Or(own.Validation.Patience, patience)

	epochCost := 3 * float64(r.rows()) * rowCost(f.design.stages)
	if f.embeds { // a lookup takes about as long as so many multiplications, however large its table
		const lookupCost = 150
		lookups := float64(f.design.stages[0].Cache)
		epochCost = 3 * float64(r.rows()) * (lookupCost*lookups + rowCost(f.design.stages[1:]))
	}
	if isLevenbergMarquardt(own.Optimizer) {
		epochCost += r.curvatureCost(len(f.design.params))
	}
	f.training, f.cost = own, epochCost*float64(max(own.Epochs, 1))
}
