// Package engine takes rows through a stack of layers and back, in float64 or
// in float32, as quickly as the kernels allow.
//
// It knows a few layers and losses itself. Their kernel calls can be recorded
// once and run many times, and their matrices can be turned so that each row of
// data is a column, which fills the CPU's vectors however narrow a layer is.
// Any other layer is called as it is, on plain rows.
package engine

import (
	"math/rand/v2"

	"github.com/backprop/backprop/internal/kernel"
)

// A Layer is one step of a Stack. Each Stack has its own value, so a Layer may keep scratch memory.
type Layer[T kernel.Float] interface {
	// Forward sets Y from X.
	Forward(p *Pass[T])
	// Backward sets Grad from DY, which it may overwrite, and DX unless its Data is nil.
	Backward(p *Pass[T])
}

// A Pass is one block of rows on its way through one Layer. Its rows lie end to end.
type Pass[T kernel.Float] struct {
	X, Y         kernel.Mat[T] // inputs and outputs
	DX, DY       kernel.Mat[T] // the gradient of the loss at each
	Cache        kernel.Mat[T] // what Forward leaves for Backward about each row
	Scratch      []T           // and about the whole block
	Params, Grad []T
	State        []float64
	Training     bool
	Rand         *rand.Rand

	// The rest is for the engine's own layers.
	program *kernel.Program[T] // nil: make each call at once
	lines   kernel.Lines       // Columns: the matrices are turned, and padded with zeros
	add     bool               // add to Grad, instead of setting it
}

// A Stage is a Layer and the memory that it needs.
type Stage[T kernel.Float] struct {
	Layer[T]
	Outputs, Cache  int // columns
	Params, Scratch int // lengths
	State           []float64
	Frozen          int // weights that are built into the layer: they take time, but are no Params
}

// own marks the layers and losses that heed a Pass's program, lines and add.
type own struct{}

func (own) isOwn() {}

func isOwn(layerOrLoss any) bool {
	_, ok := layerOrLoss.(interface{ isOwn() })
	return ok
}

// Dense is y = Activation(x·W + b), with W and then b as its Params.
// If the activation's slope needs its input, Backward needs a Cache as wide as y.
type Dense[T kernel.Float] struct {
	own
	Inputs, Units int
	Activation    kernel.Function // zero: none
	Frozen        []T             // if not nil, its W and b; it then has no Params

	probe []T // if not nil, Forward sets it to NaN when a sum is not finite, and otherwise to 0
}

func (d *Dense[T]) split(params []T) (weights kernel.Mat[T], biases []T) {
	return kernel.Shaped(params, d.Inputs, d.Units), params[d.Inputs*d.Units:]
}

func (d *Dense[T]) params(p *Pass[T]) []T {
	if d.Frozen != nil {
		return d.Frozen
	}
	return p.Params
}

// sums is where x·W + b goes. Most activations work in place.
func (p *Pass[T]) sums() kernel.Mat[T] {
	if p.Cache.Data != nil {
		return p.Cache
	}
	return p.Y
}

// whole returns the numbers of m. For a single row it adds the padding that
// follows, as a partial vector delays the next kernel.
func whole[T kernel.Float](m kernel.Mat[T]) []T {
	if m.Rows == 1 {
		return kernel.WholeVectors(m.Data)
	}
	return m.Data
}

// Forward implements Layer.
func (d *Dense[T]) Forward(p *Pass[T]) {
	weights, biases := d.split(d.params(p))
	z, activated := p.sums(), d.Activation == kernel.Function{}
	if p.lines == kernel.Columns {
		p.program.Product(&kernel.ProductOf[T]{C: z, A: weights, TransA: true, B: p.X})
		if len(biases) > 0 {
			p.program.ShiftLines(kernel.Rows, z, biases)
		}
	} else {
		product := kernel.ProductOf[T]{C: z, A: p.X, B: weights, Padded: true}
		if len(biases) > 0 {
			product.D = kernel.Repeated(biases, z.Rows)
		}
		if d.Activation == kernel.ReLUFunction && d.probe == nil {
			product.Rectify, activated = true, true
		}
		p.program.Product(&product)
	}
	if d.probe != nil {
		p.program.Sums(kernel.Rows, d.probe, 0, kernel.Shaped(z.Data, 1, len(z.Data)))
	}
	if !activated {
		p.program.Apply(d.Activation, whole(p.Y), whole(z))
	}
}

// Backward implements Layer. It leaves the gradient at the sums in DY, and skips Grad if that is empty.
func (d *Dense[T]) Backward(p *Pass[T]) {
	if d.Activation != (kernel.Function{}) {
		p.program.Slope(d.Activation, whole(p.DY), whole(p.sums()))
	}
	weights, _ := d.split(d.params(p))
	switch {
	case p.DX.Data == nil:
	case p.lines == kernel.Columns:
		p.program.Product(&kernel.ProductOf[T]{C: p.DX, A: weights, B: p.DY})
	default:
		p.program.Product(&kernel.ProductOf[T]{C: p.DX, A: p.DY, B: weights, TransB: true, Padded: true})
	}
	if len(p.Grad) > 0 {
		dweights, dbiases := d.split(p.Grad)
		p.weightGradient(dweights)
		p.biasGradient(dbiases)
	}
}

// weightGradient sets dst to xᵀ·dz, or adds that.
func (p *Pass[T]) weightGradient(dst kernel.Mat[T]) {
	turned := p.lines == kernel.Columns
	product := kernel.ProductOf[T]{C: dst, A: p.X, TransA: !turned, B: p.DY, TransB: turned}
	if p.add {
		product.D = dst
	}
	p.program.Product(&product)
}

// biasGradient sets dst to the sum of dz over the rows of data, or adds that.
func (p *Pass[T]) biasGradient(dst []T) {
	switch {
	case len(dst) == 0:
	case p.lines == kernel.Rows:
		p.program.ColumnSums(dst, p.DY, p.add)
	case p.add:
		sums := p.Scratch[:len(dst)]
		p.program.Sums(kernel.Rows, sums, 1, p.DY)
		p.program.Combine(dst, 1, dst, 1, sums)
	default:
		p.program.Sums(kernel.Rows, dst, 1, p.DY)
	}
}

// Stage returns d as a Stage.
func (d *Dense[T]) Stage(bias bool) Stage[T] {
	s := Stage[T]{Layer: d, Outputs: d.Units, Params: d.Inputs * d.Units}
	if bias {
		s.Params += d.Units
		s.Scratch = d.Units
	}
	if d.Activation.SlopeNeedsInput() {
		s.Cache = d.Units
	}
	if d.Frozen != nil {
		s.Params, s.Frozen = 0, s.Params
	}
	return s
}

// Softmax turns each row into probabilities. It serves in prediction only.
type Softmax[T kernel.Float] struct{ own }

// Forward implements Layer.
func (Softmax[T]) Forward(p *Pass[T]) { p.program.Softmax(p.lines, p.Y, p.X) }

// Backward implements Layer.
func (Softmax[T]) Backward(*Pass[T]) { panic("engine: Softmax is for prediction") }

// Dropout zeroes a share of its inputs in training. It needs a Cache as wide as they are.
type Dropout[T kernel.Float] struct {
	Rate float64
}

// Forward implements Layer.
func (d Dropout[T]) Forward(p *Pass[T]) {
	if p.Training && d.Rate > 0 {
		kernel.RandomMask(p.Cache.Data, p.Rand.Uint64(), d.Rate)
	}
	d.mask(p.Y, p.X, p)
}

// Backward implements Layer.
func (d Dropout[T]) Backward(p *Pass[T]) {
	if p.DX.Data != nil {
		d.mask(p.DX, p.DY, p)
	}
}

func (d Dropout[T]) mask(dst, src kernel.Mat[T], p *Pass[T]) {
	if p.Training && d.Rate > 0 {
		kernel.Multiply(dst, src, p.Cache)
	} else {
		kernel.Copy(dst, src)
	}
}

// turn is the step from rows of data to columns, or back.
type turn[T kernel.Float] struct{ own }

func (turn[T]) Forward(p *Pass[T]) { p.program.Transpose(p.Y, p.X) }

func (turn[T]) Backward(p *Pass[T]) { p.program.Transpose(p.DX, p.DY) }
