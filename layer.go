package backprop

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
)

// A Layer turns a batch of inputs into a batch of outputs, one row per sample.
//
// A Layer value holds settings only. Its weights, state and scratch space come
// in a [Pass], so one value can serve many networks, and its methods are called
// from several goroutines at once. They must not keep their arguments.
type Layer interface {
	// Shape checks the layer's settings and says what it needs for so many inputs.
	Shape(inputs int) (Shape, error)

	// Init sets p.Params and p.State, which start as zeros, drawing on p.Rand.
	// The matrices of p have one row, so that their widths can be read.
	Init(p *Pass)

	// Forward sets all of p.Y from p.X, which it must not change.
	Forward(p *Pass)

	// Backward is given dy, the gradient of the loss with respect to p.Y, and may
	// overwrite it. It sets all of dx, the gradient with respect to p.X, and of
	// dparams, the gradient with respect to p.Params summed over the rows.
	//
	// It must leave p as Forward left it: Levenberg-Marquardt calls it again for
	// each output, and on single rows of the batch.
	Backward(dx *mat.Dense, dparams []float64, dy *mat.Dense, p *Pass)
}

// A Shape is what a [Layer] needs from its network.
type Shape struct {
	Outputs int // columns of Pass.Y
	Params  int // weights that training adjusts
	State   int // numbers that are saved but not trained, such as running means
	Cache   int // columns of Pass.Cache
	Scratch int // length of Pass.Scratch

	// CouplesRows says that in training a row's outputs depend on the other
	// rows, so that a batch must not be cut up. Only such a layer may change its State.
	CouplesRows bool
	// Random says that in training the layer draws on Pass.Rand.
	Random bool
}

// A Pass is one batch on its way through one [Layer]. The rows of its matrices
// lie end to end, so RawMatrix().Data is exactly their numbers.
type Pass struct {
	X, Y     *mat.Dense // inputs and outputs
	Cache    *mat.Dense // what Forward leaves for Backward about each row; nil if not asked for
	Scratch  []float64  // what Forward leaves for Backward about the whole batch
	Params   []float64
	State    []float64
	Training bool       // false when predicting or judging
	Rand     *rand.Rand // for Init, and for a Random layer in training
}

// Dense is a fully connected layer: y = Activation(x·W + b).
// Its parameters are W, inputs × Units and row-major, and then b.
type Dense struct {
	Units      int
	Activation Activation // nil: linear
	NoBias     bool

	// WeightInit draws W. Nil: [He] for ReLU, LeakyReLU, ELU, GELU and SiLU,
	// [LeCun] for SELU, otherwise [Glorot].
	WeightInit Initializer
	// BiasInit draws b. Nil: zeros, or what [NguyenWidrow] calls for.
	BiasInit Initializer
}

// Shape implements [Layer].
func (d Dense) Shape(inputs int) (Shape, error) {
	if d.Units < 1 || d.Units > maxWidth {
		//nolint:staticcheck // the message begins with a field's name
		return Shape{}, fmt.Errorf("Units is %d; it must be from 1 to %d", d.Units, maxWidth)
	}
	if d.NoBias && d.BiasInit != nil {
		return Shape{}, errors.New("BiasInit cannot apply with NoBias")
	}
	if !d.NoBias {
		inputs++
	}
	if inputs > maxWeights/d.Units {
		return Shape{}, errTooManyWeights
	}
	shape := Shape{Outputs: d.Units, Params: inputs * d.Units, Cache: cacheFor(d.Activation, d.Units)}
	return shape, errors.Join(checkActivation(d.Activation, d.Units), checkInitializer(d.WeightInit),
		checkInitializer(d.BiasInit))
}

// split views params, or their gradient, as W and b.
func (d Dense) split(params []float64, inputs int) (weights kernel.Matrix, biases []float64) {
	return kernel.Shaped(params, inputs, d.Units), params[inputs*d.Units:]
}

// Forward implements [Layer].
func (d Dense) Forward(p *Pass) {
	x, z := kernel.Of(p.X), p.preactivations()
	weights, biases := d.split(p.Params, x.Cols)

	// z = x·W + b
	sums := kernel.Product{C: kernel.Of(z), A: x, B: weights}
	if !d.NoBias {
		sums.D = kernel.Repeated(biases, x.Rows)
	}
	sums.Run()

	// y = f(z)
	if d.Activation != nil {
		d.Activation.Forward(p.Y, z)
	}
}

// Backward implements [Layer]. It leaves the gradient with respect to x·W + b
// in dy, and skips dx or dparams if they are nil.
func (d Dense) Backward(dx *mat.Dense, dparams []float64, dy *mat.Dense, p *Pass) {
	// dz = dy∘f′(z)
	if d.Activation != nil {
		d.Activation.Backward(dy, p.preactivations(), p.Y)
	}
	x, dz := kernel.Of(p.X), kernel.Of(dy)

	// dx = dz·Wᵀ
	if dx != nil {
		weights, _ := d.split(p.Params, x.Cols)
		toInputs := kernel.Product{C: kernel.Of(dx), A: dz, B: weights, TransB: true}
		toInputs.Run()
	}

	// dW = xᵀ·dz, and db is the sum of the rows of dz.
	if dparams != nil {
		dweights, dbiases := d.split(dparams, x.Cols)
		toWeights := kernel.Product{C: dweights, A: x, TransA: true, B: dz}
		toWeights.Run()
		if !d.NoBias {
			kernel.ColumnSums(dbiases, dz)
		}
	}
}

// preactivations is where a layer puts what its activation takes in. Most
// activations can work in place, and then no cache was asked for.
func (p *Pass) preactivations() *mat.Dense {
	if p.Cache != nil {
		return p.Cache
	}
	return p.Y
}

// Dropout zeroes each input with probability Rate during training, and scales
// the others by 1/(1 − Rate). Predictions pass through it unchanged
// (Srivastava et al., 2014).
type Dropout struct {
	Rate float64
}

// Shape implements [Layer].
func (d Dropout) Shape(inputs int) (Shape, error) {
	return Shape{Outputs: inputs, Cache: inputs, Random: d.Rate > 0}, check.Fraction("Rate", d.Rate)
}

// Init implements [Layer].
func (Dropout) Init(*Pass) {}

// Forward implements [Layer].
func (d Dropout) Forward(p *Pass) {
	engine.Dropout[float64]{Rate: d.Rate}.Forward(p.forEngine(nil, nil, nil))
}

// Backward implements [Layer]. It skips dx if that is nil.
func (d Dropout) Backward(dx *mat.Dense, _ []float64, dy *mat.Dense, p *Pass) {
	engine.Dropout[float64]{Rate: d.Rate}.Backward(p.forEngine(dx, nil, dy))
}

// Rescale is a [Scaling] as a layer that training leaves alone: input j becomes
// (x − Center[j]) / Scale[j]. A network that starts with Rescale(scaling) takes
// raw inputs, and so do its saved and exported forms. The network keeps a copy of it.
type Rescale Scaling

// Shape implements [Layer].
func (r Rescale) Shape(inputs int) (Shape, error) {
	if len(r.Center) != inputs {
		return Shape{}, fmt.Errorf("it has %d centers for %d inputs; it needs one for each", len(r.Center), inputs)
	}
	return Shape{Outputs: inputs}, Scaling(r).check()
}

// Init implements [Layer].
func (Rescale) Init(*Pass) {}

// Forward implements [Layer].
func (r Rescale) Forward(p *Pass) { Scaling(r).apply(p.Y, p.X) }

// Backward implements [Layer].
func (r Rescale) Backward(dx *mat.Dense, _ []float64, dy *mat.Dense, _ *Pass) {
	mustMatch(dx, dy)
	for i := range kernel.Of(dy).Rows {
		floats.DivTo(dx.RawRowView(i), dy.RawRowView(i), r.Scale)
	}
}

// Init implements [Layer].
func (d Dense) Init(p *Pass) {
	_, inputs := p.X.Dims()
	weights, biases := d.split(p.Params, inputs)
	d.weightInit().Draw(weights.Data, inputs, d.Units, p.Rand)
	if widrow, ok := d.WeightInit.(NguyenWidrow); ok {
		widrow.placeCenters(biases, weights.Row(0), inputs)
		floats.Scale(steepRange(d.Activation), p.Params)
	}
	if widrow, ok := d.BiasInit.(NguyenWidrow); ok { // with one input, Draw would take them for weights
		widrow.placeCenters(biases, weights.Row(0), inputs)
		floats.Scale(steepRange(d.Activation), biases)
	} else if d.BiasInit != nil {
		d.BiasInit.Draw(biases, inputs, d.Units, p.Rand)
	}
}

func (d Dense) weightInit() Initializer {
	if d.WeightInit != nil {
		return d.WeightInit
	}
	switch d.Activation.(type) {
	case ReLU, LeakyReLU, ELU, GELU, SiLU:
		return He{}
	case SELU:
		return LeCun{}
	}
	return Glorot{}
}

// The limits of a network's size.
const (
	maxWidth   = 1 << 20    // inputs, or units in a layer
	maxWeights = 50_000_000 // in a network; also its state, and the numbers that one row needs in passing
	maxLayers  = 1000
)

var errTooManyWeights = fmt.Errorf("the network would pass the limit of %d weights", maxWeights)

// isBuiltIn reports whether the type of v is one of this package's own.
func isBuiltIn(v any) bool {
	return v != nil && reflect.TypeOf(v).PkgPath() == reflect.TypeFor[Dense]().PkgPath()
}

// byValue turns a pointer to one of this package's settings into the value, so
// that &Softmax{} is known for what it is and later changes through it do nothing.
func byValue[T any](v T) T {
	p := reflect.ValueOf(v)
	if p.Kind() == reflect.Pointer && !p.IsNil() && p.Type().Elem().PkgPath() == reflect.TypeFor[Dense]().PkgPath() {
		if value, ok := p.Elem().Interface().(T); ok {
			return value
		}
	}
	return v
}

// withoutActivation takes a built-in layer apart.
func withoutActivation(layer Layer) (bare Layer, a Activation) {
	switch l := layer.(type) {
	case Dense:
		a, l.Activation = l.Activation, nil
		return l, a
	case BatchNorm:
		a, l.Activation = l.Activation, nil
		return l, a
	case LayerNorm:
		a, l.Activation = l.Activation, nil
		return l, a
	}
	return layer, nil
}

// forEngine returns p and the arguments of Backward, which may be nil, for a
// layer whose arithmetic is written for the engine.
func (p *Pass) forEngine(dx *mat.Dense, dparams []float64, dy *mat.Dense) *engine.Pass[float64] {
	of := func(m *mat.Dense) kernel.Matrix {
		if m == nil {
			return kernel.Matrix{}
		}
		return kernel.Of(m)
	}
	return &engine.Pass[float64]{
		X: of(p.X), Y: of(p.Y), DX: of(dx), DY: of(dy), Cache: of(p.Cache), Scratch: p.Scratch,
		Params: p.Params, Grad: dparams, State: p.State, Training: p.Training, Rand: p.Rand,
	}
}
