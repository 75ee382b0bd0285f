package backprop

import (
	"cmp"
	"errors"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/kernel"
)

// An Activation is the function that a layer applies to its sums z, to a batch
// at a time. A row's result must depend on that row alone. In a layer, nil is linear.
//
// Its methods are called from several goroutines at once. The matrices that a
// network passes have the same size, and rows that lie end to end.
type Activation interface {
	// Forward sets y from z, which it must not change.
	Forward(y, z *mat.Dense)

	// Backward turns grad from the gradient with respect to y into that with
	// respect to z. It must not change z or y, which are as Forward left them.
	Backward(grad, z, y *mat.Dense)
}

// An elementwise activation treats each number alone, by a function of package kernel.
type elementwise interface {
	function() kernel.Function
}

// functionOf returns the kernel's form of an activation, if it has one. Nil has the zero Function.
func functionOf(a Activation) (f kernel.Function, ok bool) {
	if e, ok := a.(elementwise); ok && isBuiltIn(a) {
		return e.function(), true
	}
	return f, a == nil
}

// applyFunction sets y = f(z).
func applyFunction(f kernel.Function, y, z *mat.Dense) {
	byRuns(y, z, func(y, z []float64) { kernel.Now[float64]().Apply(f, y, z) })
}

// multiplyBySlope multiplies grad by the slope of f, which it finds from at: f's outputs or its inputs.
func multiplyBySlope(f kernel.Function, grad, at *mat.Dense) {
	byRuns(grad, at, func(grad, at []float64) { kernel.Now[float64]().Slope(f, grad, at) })
}

// Sigmoid is the logistic function, 1/(1 + exp(−Steepness·z)).
type Sigmoid struct {
	Steepness float64 // 0: 1
}

func (s Sigmoid) steepness() float64 { return cmp.Or(s.Steepness, 1) }

func (s Sigmoid) function() kernel.Function { return kernel.SigmoidFunction(s.steepness()) }

// Forward implements [Activation].
func (s Sigmoid) Forward(y, z *mat.Dense) { applyFunction(s.function(), y, z) }

// Backward implements [Activation]: the slope is Steepness·y·(1 − y).
func (s Sigmoid) Backward(grad, _, y *mat.Dense) { multiplyBySlope(s.function(), grad, y) }

// Tanh is the hyperbolic tangent, MATLAB's tansig.
type Tanh struct{}

func (Tanh) function() kernel.Function { return kernel.TanhFunction }

// Forward implements [Activation].
func (t Tanh) Forward(y, z *mat.Dense) { applyFunction(t.function(), y, z) }

// Backward implements [Activation]: the slope is 1 − y².
func (t Tanh) Backward(grad, _, y *mat.Dense) { multiplyBySlope(t.function(), grad, y) }

// ReLU is max(z, 0).
type ReLU struct{}

func (ReLU) function() kernel.Function { return kernel.ReLUFunction }

// Forward implements [Activation].
func (r ReLU) Forward(y, z *mat.Dense) { applyFunction(r.function(), y, z) }

// Backward implements [Activation]: the slope is 1 where z is positive, otherwise 0.
func (r ReLU) Backward(grad, _, y *mat.Dense) { multiplyBySlope(r.function(), grad, y) }

// LeakyReLU is z where z is positive, otherwise Slope·z.
type LeakyReLU struct {
	Slope float64 // 0: 0.01
}

func (l LeakyReLU) slope() float64 { return cmp.Or(l.Slope, 0.01) }

func (l LeakyReLU) function() kernel.Function { return kernel.LeakFunction(l.slope()) }

// Forward implements [Activation].
func (l LeakyReLU) Forward(y, z *mat.Dense) { applyFunction(l.function(), y, z) }

// Backward implements [Activation]: the slope is 1 where z is positive, otherwise Slope.
func (l LeakyReLU) Backward(grad, _, y *mat.Dense) { multiplyBySlope(l.function(), grad, y) }

// SELU is λz where z is positive, otherwise λα(eᶻ − 1), with λ ≈ 1.0507 and
// α ≈ 1.6733, which keep the outputs near unit variance (Klambauer et al., 2017).
type SELU struct{}

func (SELU) function() kernel.Function { return kernel.SELUFunction }

// Forward implements [Activation].
func (s SELU) Forward(y, z *mat.Dense) { applyFunction(s.function(), y, z) }

// Backward implements [Activation]: the slope is λ where z is positive, otherwise y + λα.
func (s SELU) Backward(grad, _, y *mat.Dense) { multiplyBySlope(s.function(), grad, y) }

// SiLU is z·σ(z), for the logistic function σ. It is also called swish.
type SiLU struct{}

func (SiLU) function() kernel.Function { return kernel.SiLUFunction }

// Forward implements [Activation].
func (s SiLU) Forward(y, z *mat.Dense) { applyFunction(s.function(), y, z) }

// Backward implements [Activation]: the slope is σ + z·σ·(1 − σ).
func (s SiLU) Backward(grad, z, _ *mat.Dense) { multiplyBySlope(s.function(), grad, z) }

// Softplus is ln(1 + eᶻ), which is always positive: about eᶻ below 0, and about z above.
type Softplus struct{}

// Forward implements [Activation].
func (Softplus) Forward(y, z *mat.Dense) { byRuns(y, z, kernel.Softplus) }

// Backward implements [Activation]: the slope is the logistic function of z.
func (Softplus) Backward(grad, z, _ *mat.Dense) {
	byRuns(grad, z, func(grad, z []float64) {
		for i := range grad {
			grad[i] /= 1 + math.Exp(-z[i])
		}
	})
}

// GELU is z·Φ(z), for the normal distribution function Φ (Hendrycks and Gimpel, 2016).
type GELU struct {
	// Approximate takes Φ(z) as ½ + ½·tanh(√(2/π)·(z + 0.044715·z³)), as some imported networks do.
	Approximate bool
}

// The approximation is the logistic function of geluLinear·z·(1 + geluCubic·z²).
const geluLinear, geluCubic = 2 * math.Sqrt2 / math.SqrtPi, 0.044715

// cumulative returns Φ(z).
func (g GELU) cumulative(z float64) float64 {
	if g.Approximate {
		return 1 / (1 + math.Exp(-geluLinear*z*(1+geluCubic*z*z)))
	}
	return math.Erfc(-z/math.Sqrt2) / 2
}

// Forward implements [Activation].
func (g GELU) Forward(y, z *mat.Dense) {
	byRuns(y, z, func(y, z []float64) {
		for i, v := range z {
			y[i] = v * g.cumulative(v)
		}
	})
}

// Backward implements [Activation]: the slope is Φ(z) + z·Φ′(z).
func (g GELU) Backward(grad, z, _ *mat.Dense) {
	byRuns(grad, z, func(grad, z []float64) {
		for i, v := range z {
			v = min(max(v, -40), 40) // the slope is 0 or 1 beyond, and the powers may overflow
			phi := g.cumulative(v)
			density := geluLinear * (1 + 3*geluCubic*v*v) * phi * (1 - phi)
			if !g.Approximate {
				density = math.Exp(-v*v/2) / (math.Sqrt2 * math.SqrtPi)
			}
			grad[i] *= phi + v*density
		}
	})
}

// ELU is z where z is positive, otherwise Alpha·(eᶻ − 1) (Clevert et al., 2016).
type ELU struct {
	Alpha float64 // 0: 1
}

func (e ELU) alpha() float64 { return cmp.Or(e.Alpha, 1) }

// Forward implements [Activation].
func (e ELU) Forward(y, z *mat.Dense) {
	byRuns(y, z, func(y, z []float64) {
		for i, v := range z {
			if v < 0 {
				v = e.alpha() * math.Expm1(v)
			}
			y[i] = v
		}
	})
}

// Backward implements [Activation]: the slope is 1 where z is positive, otherwise y + Alpha.
func (e ELU) Backward(grad, _, y *mat.Dense) {
	byRuns(grad, y, func(grad, y []float64) {
		for i, v := range y {
			if v <= 0 {
				grad[i] *= v + e.alpha()
			}
		}
	})
}

// Softmax turns each row into probabilities, eᶻ over their sum.
type Softmax struct{}

// Forward implements [Activation].
func (Softmax) Forward(y, z *mat.Dense) {
	mustMatch(y, z)
	kernel.Softmax(kernel.Of(y), kernel.Of(z))
}

// Backward implements [Activation]: grad becomes y∘(grad − grad·y).
func (Softmax) Backward(grad, _, y *mat.Dense) {
	mustMatch(grad, y)
	for i := range y.RawMatrix().Rows {
		grad, y := grad.RawRowView(i), y.RawRowView(i)
		mean := kernel.Dot(grad, y)
		for j := range grad {
			grad[j] = y[j] * (grad[j] - mean)
		}
	}
}

// LogSoftmax is the logarithm of [Softmax], exact even where that rounds to 0.
// It goes with [NegativeLogLikelihood].
type LogSoftmax struct{}

// Forward implements [Activation].
func (LogSoftmax) Forward(y, z *mat.Dense) {
	mustMatch(y, z)
	kernel.SubtractMax(kernel.Of(y), kernel.Of(z))
	exps := kernel.BorrowSpare()
	defer exps.Return()
	for i := range y.RawMatrix().Rows {
		y, sum := y.RawRowView(i), 0.0
		for from := 0; from < len(y); from += len(exps) {
			exps := exps[:min(len(exps), len(y)-from)]
			kernel.Exp(exps, y[from:])
			sum += kernel.Sum(exps)
		}
		logSum := math.Log(sum)
		for j := range y {
			y[j] -= logSum
		}
	}
}

// Backward implements [Activation]: grad becomes grad − eʸ·Σgrad.
func (LogSoftmax) Backward(grad, _, y *mat.Dense) {
	mustMatch(grad, y)
	for i := range y.RawMatrix().Rows {
		grad, y := grad.RawRowView(i), y.RawRowView(i)
		sum := kernel.Sum(grad)
		for j := range grad {
			grad[j] -= math.Exp(y[j]) * sum
		}
	}
}

// Sign is the threshold neuron: 1 where z ≥ 0, otherwise −1.
//
// Its true slope is 0, so training takes it as 1 (the straight-through
// estimate). One Sign layer with targets of ±1, [MSE], [SGD] and a batch size
// of 1 is Rosenblatt's perceptron rule: only a wrong answer moves the weights.
// Methods that expect the gradient to be true, such as [LevenbergMarquardt], stall on it.
type Sign struct{}

// Forward implements [Activation].
func (Sign) Forward(y, z *mat.Dense) {
	byRuns(y, z, func(y, z []float64) {
		for i, v := range z {
			y[i] = v
			if !math.IsNaN(v) {
				y[i] = math.Copysign(1, v+0) // adding 0 turns −0 into 0
			}
		}
	})
}

// Backward implements [Activation]: it leaves grad as it is.
func (Sign) Backward(_, _, _ *mat.Dense) {}

// cacheFor is the width of the cache that a layer needs for its activation's
// inputs: none if the activation works in place and finds its slope from y.
func cacheFor(a Activation, units int) int {
	f, ok := functionOf(a)
	if ok && !f.SlopeNeedsInput() {
		return 0
	}
	return units
}

func checkActivation(a Activation, units int) error {
	switch a := a.(type) {
	case Sigmoid:
		return check.NotNegative("Steepness", a.Steepness)
	case LeakyReLU:
		return check.NotNegative("Slope", a.Slope)
	case ELU:
		return check.NotNegative("Alpha", a.Alpha)
	case Softmax, LogSoftmax:
		if units == 1 {
			return errors.New("the softmax of one unit is always 1; use Sigmoid, or a unit for each class")
		}
	}
	return check.NotNilPointer(a)
}

// mustMatch panics as gonum does unless a and b have the same size.
func mustMatch(a, b *mat.Dense) {
	rows, cols := a.Dims()
	if r, c := b.Dims(); r != rows || c != cols {
		panic(mat.ErrShape)
	}
}

// byRuns calls f on matching stretches of a and b: all at once if neither has gaps between its rows.
func byRuns(a, b *mat.Dense, f func(a, b []float64)) {
	mustMatch(a, b)
	first, second := kernel.Of(a), kernel.Of(b)
	if first.Stride == first.Cols && second.Stride == first.Cols {
		n := first.Rows * first.Cols
		f(first.Data[:n], second.Data[:n])
		return
	}
	for i := range first.Rows {
		f(first.Row(i), second.Row(i))
	}
}
