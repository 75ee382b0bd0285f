package backprop

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/kernel"
)

// BatchNorm gives each input a mean of 0 and a variance of 1 over the batch,
// then a learnt scale and shift, then the Activation (Ioffe and Szegedy, 2015).
// Predictions use running means and variances, kept as PyTorch keeps them; so
// does a last batch of one row, which has no variance of its own.
//
// Its parameters are the scales and then the shifts; its state is the means
// and then the variances.
type BatchNorm struct {
	Activation Activation // nil: linear
	Momentum   float64    // the weight of each batch in the running values; 0: 0.1
	Epsilon    float64    // added to the variance; 0: 1e-5
}

func (b BatchNorm) epsilon() float64 { return cmp.Or(b.Epsilon, 1e-5) }

// Shape implements [Layer].
func (b BatchNorm) Shape(inputs int) (Shape, error) {
	if !(b.Momentum >= 0 && b.Momentum <= 1) {
		return Shape{}, fmt.Errorf("its Momentum is %v; it must be from 0 to 1", b.Momentum)
	}
	shape := Shape{
		Outputs: inputs, Params: 2 * inputs, State: 2 * inputs,
		Cache: cacheFor(b.Activation, inputs), Scratch: 6 * inputs, CouplesRows: true,
	}
	return shape, cmp.Or(check.NotNegative("Epsilon", b.Epsilon), checkActivation(b.Activation, inputs))
}

// Init implements [Layer].
func (BatchNorm) Init(p *Pass) {
	n := len(p.Params) / 2
	for j := range n {
		p.Params[j], p.State[n+j] = 1, 1
	}
}

// batchColumns names the parts of a BatchNorm's scratch space, each a number per input.
type batchColumns struct {
	minusMean, precision, gain []float64 // from Forward: precision is 1/deviation, gain is scale·precision
	first, second, ones        []float64
}

func batchColumnsOf(p *Pass) batchColumns {
	n, s := len(p.Scratch)/6, p.Scratch
	return batchColumns{s[:n], s[n : 2*n], s[2*n : 3*n], s[3*n : 4*n], s[4*n : 5*n], s[5*n:]}
}

// center sets dst = x − mean.
func (c batchColumns) center(dst, x kernel.Matrix) {
	kernel.MultiplyAdd(dst, x, kernel.Repeated(c.ones, x.Rows), kernel.Repeated(c.minusMean, x.Rows))
}

// sumProducts sets sums[j] to the dot product of column j of a and of b.
func sumProducts(sums []float64, a, b kernel.Matrix) {
	clear(sums)
	total := kernel.Repeated(sums, a.Rows)
	kernel.MultiplyAdd(total, a, b, total)
}

func (BatchNorm) usesBatch(p *Pass) bool { return p.Training && kernel.Of(p.X).Rows > 1 }

// Forward implements [Layer].
func (b BatchNorm) Forward(p *Pass) {
	x, z, c := kernel.Of(p.X), kernel.Of(p.preactivations()), batchColumnsOf(p)
	rows, variance := float64(x.Rows), p.State[x.Cols:]
	for j := range c.ones {
		c.ones[j], c.minusMean[j] = 1, -p.State[j]
	}
	if b.usesBatch(p) {
		kernel.ColumnSums(c.minusMean, x)
		kernel.Scale(c.minusMean, -1/rows, c.minusMean)
	}
	c.center(z, x)
	if b.usesBatch(p) {
		momentum, means, variances := cmp.Or(b.Momentum, 0.1), p.State[:x.Cols], variance
		variance = c.first
		sumProducts(variance, z, z)
		kernel.Combine(means, 1-momentum, means, -momentum, c.minusMean)
		kernel.Combine(variances, 1-momentum, variances, momentum/(rows-1), variance)
		kernel.Scale(variance, 1/rows, variance)
	}
	for j, v := range variance {
		c.precision[j] = 1 / math.Sqrt(v+b.epsilon())
		c.gain[j] = p.Params[j] * c.precision[j]
	}
	kernel.MultiplyAdd(z, z, kernel.Repeated(c.gain, x.Rows), kernel.Repeated(p.Params[x.Cols:], x.Rows))
	if b.Activation != nil {
		b.Activation.Forward(p.Y, p.preactivations())
	}
}

// Backward implements [Layer].
func (b BatchNorm) Backward(dx *mat.Dense, dparams []float64, dy *mat.Dense, p *Pass) {
	if b.Activation != nil {
		b.Activation.Backward(dy, p.preactivations(), p.Y)
	}
	x, dz, c := kernel.Of(p.X), kernel.Of(dy), batchColumnsOf(p)
	centered, dscale, dshift := kernel.Of(dx), dparams[:x.Cols], dparams[x.Cols:]
	c.center(centered, x)
	sumProducts(dscale, dz, centered)
	kernel.ColumnSums(dshift, dz)

	// In a batch each input also moves the mean and the variance.
	share := 0.0
	if b.usesBatch(p) {
		share = 1 / float64(x.Rows)
	}
	for j := range dscale {
		dscale[j] *= c.precision[j]
		c.first[j], c.second[j] = -share*c.gain[j]*c.precision[j]*dscale[j], -share*c.gain[j]*dshift[j]
	}
	kernel.MultiplyAdd(centered, centered, kernel.Repeated(c.first, x.Rows), kernel.Repeated(c.second, x.Rows))
	kernel.MultiplyAdd(kernel.Of(dx), dz, kernel.Repeated(c.gain, x.Rows), centered)
}

// LayerNorm gives each row a mean of 0 and a variance of 1 over its inputs, then a
// learnt scale and shift for each input, then the Activation (Ba et al., 2016). Unlike
// [BatchNorm] it treats each row alone, so any optimizer can train it.
//
// Its parameters are the scales and then the shifts.
type LayerNorm struct {
	Activation Activation // nil: linear
	Epsilon    float64    // added to the variance; 0: 1e-5
}

func (l LayerNorm) epsilon() float64 { return cmp.Or(l.Epsilon, 1e-5) }

// Shape implements [Layer].
func (l LayerNorm) Shape(inputs int) (Shape, error) {
	shape := Shape{Outputs: inputs, Params: 2 * inputs, Cache: cacheFor(l.Activation, inputs)}
	return shape, cmp.Or(check.NotNegative("Epsilon", l.Epsilon), checkActivation(l.Activation, inputs))
}

// Init implements [Layer].
func (LayerNorm) Init(p *Pass) {
	for j := range len(p.Params) / 2 {
		p.Params[j] = 1
	}
}

// normalize sets dst from the row x, and returns 1/deviation.
func (l LayerNorm) normalize(dst, x []float64) (precision float64) {
	n := float64(len(x))
	mean := kernel.Sum(x) / n
	for j, v := range x {
		dst[j] = v - mean
	}
	precision = 1 / math.Sqrt(kernel.Dot(dst, dst)/n+l.epsilon())
	kernel.Scale(dst, precision, dst)
	return precision
}

// Forward implements [Layer].
func (l LayerNorm) Forward(p *Pass) {
	x, z := kernel.Of(p.X), kernel.Of(p.preactivations())
	for i := range x.Rows {
		l.normalize(z.Row(i), x.Row(i))
	}
	scales, shifts := p.Params[:x.Cols], p.Params[x.Cols:]
	kernel.MultiplyAdd(z, z, kernel.Repeated(scales, x.Rows), kernel.Repeated(shifts, x.Rows))
	if l.Activation != nil {
		l.Activation.Forward(p.Y, p.preactivations())
	}
}

// Backward implements [Layer].
func (l LayerNorm) Backward(dx *mat.Dense, dparams []float64, dy *mat.Dense, p *Pass) {
	if l.Activation != nil {
		l.Activation.Backward(dy, p.preactivations(), p.Y)
	}
	x := kernel.Of(p.X)
	scales, dscales, dshifts := p.Params[:x.Cols], dparams[:x.Cols], dparams[x.Cols:]
	clear(dparams)
	for i := range x.Rows {
		normal, grad := dx.RawRowView(i), dy.RawRowView(i)
		precision := l.normalize(normal, x.Row(i))
		for j, dz := range grad {
			dscales[j] += dz * normal[j]
			dshifts[j] += dz
			grad[j] = dz * scales[j]
		}
		// Each input also moves the row's mean and its variance.
		byMean := kernel.Sum(grad) / float64(x.Cols)
		byVariance := kernel.Dot(grad, normal) / float64(x.Cols)
		for j := range normal {
			normal[j] = precision * (grad[j] - byMean - byVariance*normal[j])
		}
	}
}
