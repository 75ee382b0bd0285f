package backprop

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/rowset"
)

// A family is one kind of network, and the way to train it.
type family struct {
	name       string
	hidden     []Layer
	training   Training // without rows or weights
	anneals    bool     // its rate follows riseAndFall
	stopsEarly bool     // a member keeps the weights that do best on its held-out rows
	calibrates bool

	design *Network // the hidden layers and the output layer
	cost   float64  // of training one member, in multiplications

	members   []*member
	share     float64 // in the blend
	sharpness float64 // the factor on its logits; 0: none
}

// Work is counted in multiplications, never timed, so that results do not depend on the machine.
const (
	recipeBudget  = 4e12 // for a whole fit, unless one short run of each family takes more
	workPerSecond = 3e10 // of a core, roughly; only for planning under a time limit
)

// families returns the kinds of network to try, with what the caller has chosen filled in.
func (t *recipeTask) families() ([]*family, error) {
	var own Training
	if t.training != nil {
		own = *t.training
	}
	var families []*family
	switch {
	case t.layers != nil || own.Optimizer != nil:
		families = []*family{t.callersFamily(own)}
	case t.classify:
		families = t.classifierFamilies()
	default:
		families = t.regressorFamilies()
	}
	if t.layers == nil && t.training == nil { // the caller's settings might not suit Levenberg-Marquardt
		families = append(families, t.bayesianFamilies()...)
	}
	for _, f := range families {
		if err := t.plan(f, own); err != nil {
			return nil, err
		}
	}
	return families, nil
}

// width is the number of units in a hidden layer.
func (t *recipeTask) width() int {
	switch rows := t.rows(); {
	case rows < fewRows:
		return 32
	case rows < 20_000:
		return 64
	case rows < 200_000:
		return 96
	}
	return 128
}

// regressorFamilies suit smooth relations, where some inputs may be useless, and abrupt ones.
func (t *recipeTask) regressorFamilies() []*family {
	layer := Dense{Units: t.width(), Activation: SiLU{}, WeightInit: LeCun{}, BiasInit: Normal{0.5}}
	families := []*family{descentFamily("smooth", layerwiseAdam{0.1, 0.02, 0.1 * t.chanceStep()}, inputScale{}, layer, layer, layer)}
	if steps, ok := t.steps(64); ok {
		families = append(families, descentFamily("stepped", layerwiseAdam{0.1, 0.02, 0.07 * t.chanceStep()}, steps, layer, layer))
	}
	return families
}

// classifierFamilies drop inputs at random, which matters more for classes than size does.
func (t *recipeTask) classifierFamilies() []*family {
	layer := Dense{Units: t.width(), Activation: ReLU{}, WeightInit: LeCun{}, BiasInit: Normal{0.5}}
	wide := layer
	wide.Units = min(2*layer.Units, 128)
	// Losing one of a few inputs would leave too little to go on.
	lost := min(0.1, float64(t.inputs()-1)/200)
	families := []*family{descentFamily("deep", layerwiseAdam{0.07, 0.05, 0.1 * t.chanceStep()}, inputScale{}, Dropout{lost}, wide, Dropout{0.1}, wide)}
	if steps, ok := t.steps(16); ok {
		families = append(families, descentFamily("stepped", layerwiseAdam{0.07, 0.05, 0.07 * t.chanceStep()}, steps, Dropout{0.2}, layer, layer))
	}
	// Smoothing steadies a small table, and calibration then restores the
	// confidence. But it blurs small probabilities, which rare classes and many rows call for.
	rows := float64(t.rows())
	minority := 1 - floats.Max(t.classCounts())/rows
	for _, f := range families {
		f.training.Loss = CrossEntropy{Smoothing: min(0.05, minority/3, 80/rows)}
	}
	return families
}

// chanceStep is about how hard useless inputs pull on their scales, by luck, and
// so how hard to pull back: more the more there are, and less the more rows.
func (t *recipeTask) chanceStep() float64 {
	return math.Sqrt(1.25*float64(t.batchSize())/float64(t.rows())) * math.Log(float64(t.inputs()))
}

// steps cuts the numbers more finely the more rows there are, unless the table is too wide for that.
func (t *recipeTask) steps(most int) (inputScale, bool) {
	const mostSteps, mostInputs = 256, 256
	numeric := t.x.Layout().Numbers()
	each := min(most, int(math.Sqrt(float64(t.rows()))*0.75)+1, mostSteps/max(numeric, 1))
	if numeric == 0 || each < 2 || t.inputs() > mostInputs {
		return inputScale{}, false
	}
	return newSteps(t.x.Expanded(t.x.Layout()).Pick(rowset.Sample(t.rows(), 20_000)).Dense(), numeric, each), true
}

func descentFamily(name string, optimizer layerwiseAdam, hidden ...Layer) *family {
	return &family{name: name, hidden: hidden, training: Training{Optimizer: optimizer}, anneals: true, stopsEarly: true}
}

// bayesianFamilies are a small network and a linear model, where
// Levenberg-Marquardt can afford them. They excel on few rows and on little noise.
func (t *recipeTask) bayesianFamilies() (families []*family) {
	const mostWork, mostClassCells, enoughToStopOn = 6e10, 2000, 100
	add := func(name string, weights, epochs int, hidden ...Layer) {
		if t.curvatureCost(weights)*float64(epochs) <= mostWork {
			training := Training{Optimizer: LevenbergMarquardt{Bayesian: true}, Epochs: epochs}
			families = append(families, &family{name: name, hidden: hidden, training: training, stopsEarly: hidden != nil && t.rows() >= enoughToStopOn})
		}
	}
	if hidden, weights := t.smallLayers(); weights <= 2*mostSmallWeights && (!t.classify || t.rows()*t.outputs() <= mostClassCells) {
		add("small", weights, 120, hidden...)
	}
	add("linear", (t.inputs()+1)*t.outputs(), 50)
	return families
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
		return (t.inputs()+1)*units + (depth-1)*(units+1)*units + (units+1)*t.outputs()
	}
	units := 2
	for count(units+1) <= wanted {
		units++
	}
	return slices.Repeat([]Layer{Dense{Units: units, Activation: Tanh{}, BiasInit: Normal{0.3}}}, depth), count(units)
}

// callersFamily completes the caller's own layers or optimizer.
func (t *recipeTask) callersFamily(own Training) *family {
	f := descentFamily("as specified", layerwiseAdam{Rate: 0.07, Decay: 0.02}, t.layers...)
	if own.Optimizer == nil {
		return f
	}
	f.anneals, f.training = false, Training{Optimizer: own.Optimizer, Epochs: 1000}
	if t.layers != nil {
		return f
	}
	f.hidden = slices.Repeat([]Layer{Dense{Units: t.width(), Activation: SiLU{}}}, 2)
	if _, lm := byValue(own.Optimizer).(LevenbergMarquardt); lm {
		f.hidden, _ = t.smallLayers()
	}
	return f
}

// plan builds the family's design, and settles its training: the caller's own
// settings come first, then the family's, then what suits the table's size.
func (t *recipeTask) plan(f *family, own Training) (err error) {
	output := Dense{Units: t.outputs()}
	if f.anneals && t.layers == nil {
		output.WeightInit = Uniform{} // zeros: a network starts without opinions
	}
	if t.classify {
		output.Activation = Softmax{}
	}
	if f.design, err = New(t.inputs(), append(slices.Clone(f.hidden), output)...); err != nil {
		return err
	}
	epochCost := 3 * float64(t.rows()) * rowCost(f.design.stages)
	if f.anneals {
		f.training.Epochs, f.training.BatchSize = t.epochs(epochCost), t.batchSize()
	}
	// Calibration would undo what the caller's loss or class weights are for.
	f.calibrates = t.classify && own.Loss == nil && own.ClassWeights == nil && !own.Balanced
	f.anneals = f.anneals && own.Schedule == nil
	if own.Optimizer = f.training.Optimizer; f.calibrates {
		own.Loss = f.training.Loss
	}
	own.Epochs, own.BatchSize = cmp.Or(own.Epochs, f.training.Epochs), cmp.Or(own.BatchSize, f.training.BatchSize)
	if f.anneals {
		own.Validation.Patience = cmp.Or(own.Validation.Patience, max(10, own.Epochs/2))
	}
	own.Validation.Patience = cmp.Or(own.Validation.Patience, 30)
	if _, lm := byValue(own.Optimizer).(LevenbergMarquardt); lm {
		epochCost += t.curvatureCost(len(f.design.params))
	}
	f.training, f.cost = own, epochCost*float64(max(own.Epochs, 1))
	return nil
}

// epochs falls as the rows grow, and keeps a network within two fifths of the budget.
func (t *recipeTask) epochs(epochCost float64) int {
	epochs := 160.0
	if t.classify {
		epochs = 64
	}
	if t.rows() < fewRows {
		return 60 // nothing else stops it from overfitting
	}
	epochs *= min(1, math.Sqrt(2500/float64(t.rows())))
	return int(max(2, min(max(epochs, 16), 0.4*recipeBudget/epochCost)))
}

// batchSize gives an epoch at least four steps, and grows for large tables.
func (t *recipeTask) batchSize() int {
	rows := t.rows()
	if t.validationX == nil {
		rows -= min(rows/recipeFolds, rowset.MostHeldOut)
	}
	most := min(max(rows/4, 16), max(128, min(rows/64, 256)))
	batches := (rows + most - 1) / most
	return (rows+batches-1)/batches + 1 // even batches, with room for a fold that has a row more
}
