package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/report"
)

const defaultEpochs = 1000

// Training says how to train a network. Its zero value works.
type Training struct {
	Loss      Loss      // nil: CrossEntropy after Softmax or LogSoftmax, otherwise MSE
	Optimizer Optimizer // nil: Adam{}
	BatchSize int       // rows for each step; 0: all; 1: online. A last, short batch is used too
	InOrder   bool      // true: no shuffling between epochs
	Seed      uint64    // for shuffling, dropout and the optimizer; Init draws the first weights

	// Float32 does the arithmetic in float32, which is up to twice as fast. It is for SGD,
	// Momentum, Adam and Rprop on built-in layers and losses. Params and checkpoints stay float64.
	Float32 bool

	// Freeze lists layers, counting from 0, that training leaves exactly as they are, for
	// fine-tuning the others. They act as in prediction: a BatchNorm keeps its running
	// values, and a Dropout drops nothing. The optimizer sees only the other layers' weights.
	Freeze []int

	// When to stop. Apart from Epochs, 0 means never.
	Epochs      int           // passes over the rows; 0: 1,000, or one for each call of a Trainer
	Goal        float64       // the training loss is at most this
	MinGradient float64       // the gradient over all rows is no longer than this
	MinChange   float64       // no weight moved by more than this in an epoch
	TimeLimit   time.Duration // for one call; the result then depends on the machine
	Validation  Validation

	// How much each row counts. Weight 2 is as a repeated row, and 0 as a removed one.
	// A row's class is its largest target, or with one output whether that is above ½.
	Weights      []float64 // one for each row
	ClassWeights []float64 // one for each class, multiplied into Weights
	Balanced     bool      // ClassWeights that give every class the same total

	// Adjustments to the gradient, in this order, and to the learning rate. 0 means none.
	ClipValue   float64  // limits each of its numbers
	ClipNorm    float64  // limits its length
	WeightDecay float64  // adds ½·WeightDecay·Σw² to the objective, biases included, but not to reported losses
	Schedule    Schedule // nil: a constant rate

	// Progress is called after each epoch, and may use the network to predict.
	// To stop from it, cancel the context.
	Progress func(Epoch)
}

// Validation is rows that are watched but not trained on. Training stops when
// their loss has ceased to fall, and however it ends, the network is left with
// the weights for which that loss was lowest.
type Validation struct {
	X, Y     mat.Matrix
	Weights  []float64 // one for each row; class weights apply as in training
	Patience int       // epochs without a new lowest loss before stopping; 0: 10
}

// Train adjusts the weights, starting from the present ones, so that the
// outputs for the rows of x come near those of y.
//
// If ctx ends first, Train returns its error and a Result with [StopCancelled],
// within about half a second. If that is too short for a last pass over all the
// rows, Result.Loss is that of the rows reached.
// If the loss runs away, it returns a [*DivergenceError]. Either way the network
// holds finite weights, and can predict or train on.
func (n *Network) Train(ctx context.Context, x, y mat.Matrix, t Training) (Result, error) {
	t.Epochs = cmp.Or(t.Epochs, defaultEpochs)
	trainer, err := NewTrainer(n, t)
	if err != nil {
		return Result{}, err
	}
	result, err := trainer.Train(ctx, x, y)
	trainer.free.evaluators.Put(trainer.objective.eval)
	return result, err
}

func (t *Training) check() error {
	v := &t.Validation
	err := cmp.Or(
		check.NotNegative("Epochs", float64(t.Epochs)), check.NotNegative("BatchSize", float64(t.BatchSize)),
		check.NotNegative("Goal", t.Goal), check.NotNegative("MinGradient", t.MinGradient),
		check.NotNegative("MinChange", t.MinChange),
		check.NotNegative("TimeLimit", t.TimeLimit.Seconds()), check.NotNegative("Patience", float64(v.Patience)),
		check.NotNegative("ClipValue", t.ClipValue), check.NotNegative("ClipNorm", t.ClipNorm),
		check.NotNegative("WeightDecay", t.WeightDecay), check.NotNilPointer(t.Optimizer))
	for _, w := range t.ClassWeights {
		err = cmp.Or(err, check.NotNegative("one of the ClassWeights", w))
	}
	switch {
	case err != nil:
	case t.Balanced && t.ClassWeights != nil:
		err = errors.New("both Balanced and ClassWeights are set; choose one")
	case !v.given() && (v.Patience > 0 || v.Weights != nil):
		err = errors.New("the Validation has settings but no rows; give it X and Y")
	}
	return err
}

func (v *Validation) given() bool { return v.X != nil || v.Y != nil }

// checkBatches refuses what cannot work on so many rows with this network and optimizer.
func (o *Objective) checkBatches(rows int) error {
	t, e := o.settings, o.eval
	if e.couplesRows && (t.BatchSize == 1) {
		return errors.New("backprop: a layer such as BatchNorm needs batches of two rows or more, " +
			"but BatchSize is 1")
	}
	var obstacle string
	switch {
	case !o.steadyFor:
		return nil
	case t.BatchSize > 0 && t.BatchSize < rows:
		obstacle = fmt.Sprintf("mini-batches (BatchSize %d of %d rows), as it compares losses over all rows",
			t.BatchSize, rows)
	case e.random:
		obstacle = "Dropout or another random layer, as it compares losses from step to step"
	case e.couplesRows:
		obstacle = "BatchNorm or another layer that couples rows, as it needs each row's own loss"
	case t.ClipValue > 0 || t.ClipNorm > 0:
		obstacle = "clipping, as it sizes its own steps"
	case t.Schedule != nil:
		obstacle = "a Schedule, as it has no learning rate"
	default:
		return nil
	}
	return fmt.Errorf("backprop: %s cannot work with %s; leave that out, or use Adam",
		report.Literal(t.Optimizer), obstacle)
}

// frozen is a layer that has its weights built in. To training it is a fixed
// function with none, so no optimizer, decay or clipping can know of them.
type frozen struct {
	Layer
	params  []float64 // the network's own
	rounded []float32 // with Float32, a copy that each call of Train renews
}

// freeze returns stages in which the listed layers are frozen, and the others' weights lie end to end.
func freeze(stages []stage, params []float64, layers []int) []stage {
	stages, free := slices.Clone(stages), 0
	for i := range stages {
		s := &stages[i]
		if slices.Contains(layers, i) && (s.Params > 0 || s.CouplesRows || s.Random) {
			s.Layer = frozen{Layer: s.Layer, params: params[s.params:][:s.Params:s.Params]}
			s.Scratch += s.Params // room for the gradient that its Backward writes
			s.Params, s.CouplesRows, s.Random = 0, false, false
		}
		s.params = free
		free += s.Params
	}
	return stages
}

// roundFrozen brings the float32 copies of frozen weights up to date.
func roundFrozen(stages []stage) {
	for i, s := range stages {
		if f, ok := s.Layer.(frozen); ok {
			if f.rounded == nil {
				f.rounded = kernel.AlignedOf[float32](len(f.params))
				stages[i].Layer = f
			}
			kernel.ConvertSlice(f.rounded, f.params)
		}
	}
}

// enter makes p the pass of the layer inside, and returns the room for its gradient.
func (f frozen) enter(p *Pass) (dparams []float64) {
	own := len(p.Scratch) - len(f.params)
	p.Scratch, dparams = p.Scratch[:own:own], p.Scratch[own:]
	p.Params, p.Training = f.params, false
	return dparams
}

// Forward implements [Layer].
func (f frozen) Forward(p *Pass) {
	outer := *p
	f.enter(p)
	f.Layer.Forward(p)
	*p = outer
}

// Backward implements [Layer].
func (f frozen) Backward(dx *mat.Dense, _ []float64, dy *mat.Dense, p *Pass) {
	outer := *p
	dparams := f.enter(p)
	if _, dense := f.Layer.(Dense); dense {
		dparams = nil // it then skips that half of its work
	}
	f.Layer.Backward(dx, dparams, dy, p)
	*p = outer
}

// A Schedule gives the factor on an optimizer's learning rate after so many
// epochs. It is asked before each step, so the count has a fraction.
type Schedule func(epochs float64) float64

// StepSchedule multiplies the rate by factor after every so many epochs, as
// PyTorch's StepLR does. Training refuses it unless every is positive and factor is not negative.
func StepSchedule(every int, factor float64) Schedule {
	return scheduleIf(every > 0 && factor >= 0, func(epochs float64) float64 {
		return math.Pow(factor, math.Floor(epochs/float64(every)))
	})
}

// CosineSchedule lowers the rate to 0 along half a cosine over so many epochs,
// usually all of them (Loshchilov and Hutter, 2017). Training refuses it unless span is positive.
func CosineSchedule(span int) Schedule {
	return scheduleIf(span > 0, func(epochs float64) float64 {
		return (1 + math.Cos(math.Pi*min(epochs/float64(span), 1))) / 2
	})
}

// CyclicSchedule raises the rate in a straight line from lowest times its value
// to the whole, and lowers it again, once in each period of epochs (Smith, 2017).
// Training refuses it unless period is positive and lowest is from 0 to 1.
func CyclicSchedule(period int, lowest float64) Schedule {
	return scheduleIf(period > 0 && lowest >= 0 && lowest <= 1, func(epochs float64) float64 {
		_, phase := math.Modf(epochs / float64(period))
		return 1 - (1-lowest)*math.Abs(2*phase-1)
	})
}

// scheduleIf returns s, or for impossible settings a schedule that ends training before its first step.
func scheduleIf(possible bool, s Schedule) Schedule {
	if !possible {
		return func(float64) float64 { return math.NaN() }
	}
	return s
}

func checkScheduleFactor(factor float64) error {
	if math.IsNaN(factor) {
		return errors.New("the Schedule's factor is NaN; if it is a StepSchedule, CosineSchedule " +
			"or CyclicSchedule, give it 1 or more epochs, a factor of 0 or more, and a lowest from 0 to 1")
	}
	return check.NotNegative("the Schedule's factor", factor)
}

var errNilContext = errors.New("backprop: the context is nil; pass context.Background()")
