package backprop

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/radial"
)

// RadialBasis is a layer of Gaussian units, as in MATLAB's newrb. Each has a center
// c and a sharpness s along every input, all of which are trained, and gives
//
//	y = exp(−Σ (s·(x − c))²)
//
// Put a linear [Dense] layer after it. The centers start from the standard normal
// distribution, which suits scaled inputs. Its parameters are the centers,
// inputs × Units and row-major, and then the sharpnesses likewise.
type RadialBasis struct {
	Units int

	// Spread is the distance from its center at which a unit starts by giving ½,
	// as in newrb. 0: the square root of the number of inputs.
	Spread float64

	// Degree adds outputs after the units, so that the next layer can follow a trend where
	// they have died away. 1 adds the inputs, 2 also each product xᵢ·xⱼ with i ≤ j,
	// 3 each xᵢ·xⱼ·xₖ with i ≤ j ≤ k, and so on up to 6.
	Degree int
}

// Shape implements [Layer].
func (r RadialBasis) Shape(inputs int) (Shape, error) {
	switch {
	case r.Units < 1 || r.Units > maxWidth:
		return Shape{}, fmt.Errorf("its Units is %d; it must be from 1 to %d", r.Units, maxWidth)
	case r.Degree < 0 || r.Degree > radial.MostDegree:
		return Shape{}, fmt.Errorf("its Degree is %d; it must be from 0 to %d", r.Degree, radial.MostDegree)
	case radial.Terms(inputs, r.Degree) > float64(maxWidth-r.Units):
		return Shape{}, fmt.Errorf("a Degree of %d on %d inputs gives more than %d outputs", r.Degree, inputs, maxWidth)
	case inputs > maxWeights/2/r.Units:
		return Shape{}, errTooManyWeights
	}
	shape := Shape{
		Outputs: r.Units + int(radial.Terms(inputs, r.Degree)),
		Params:  2 * inputs * r.Units,
		Cache:   2 * inputs,
		Scratch: (2*inputs + 1) * r.Units,
	}
	return shape, check.NotNegative("Spread", r.Spread)
}

func (r RadialBasis) split(params []float64) (centers, sharpness kernel.Matrix) {
	inputs := len(params) / 2 / r.Units
	return kernel.Shaped(params, inputs, r.Units), kernel.Shaped(params[inputs*r.Units:], inputs, r.Units)
}

// Init implements [Layer].
func (r RadialBasis) Init(p *Pass) {
	centers, sharpness := r.split(p.Params)
	spread := cmp.Or(r.Spread, math.Sqrt(float64(centers.Rows)))
	for i := range centers.Data {
		centers.Data[i] = p.Rand.NormFloat64()
		sharpness.Data[i] = math.Sqrt(math.Ln2) / spread
	}
}

// multiplyOut writes the units' exponents as [z, z²]·weights + biases, so that one matrix
// product gives them all. z is x less the first center, lest large numbers cancel.
func (r RadialBasis) multiplyOut(room, params []float64) (weights kernel.Matrix, biases []float64) {
	centers, sharpness := r.split(params)
	inputs := centers.Rows
	weights, biases = kernel.Shaped(room, 2*inputs, r.Units), room[2*inputs*r.Units:]
	clear(biases)
	for j := range inputs {
		origin, ofZ, ofSquare := centers.Row(j)[0], weights.Row(j), weights.Row(inputs+j)
		for u, s := range sharpness.Row(j) {
			c := centers.Data[j*r.Units+u] - origin
			ofZ[u] = 2 * s * s * c
			ofSquare[u] = -s * s
			biases[u] -= s * s * c * c
		}
	}
	return weights, biases
}

// farthestInput is as far from a center as any, yet its square is finite.
const farthestInput = 1e18

// Forward implements [Layer].
func (r RadialBasis) Forward(p *Pass) {
	x, y, powers := kernel.Of(p.X), kernel.Of(p.Y), kernel.Of(p.Cache)
	for i := range x.Rows {
		row := powers.Row(i)
		for j, v := range x.Row(i) {
			z := min(max(v-p.Params[j*r.Units], -farthestInput), farthestInput)
			row[j], row[x.Cols+j] = z, z*z
		}
	}
	weights, biases := r.multiplyOut(p.Scratch, p.Params)
	units := y.View(0, 0, y.Rows, r.Units)
	(&kernel.Product{C: units, A: powers, B: weights, D: kernel.Repeated(biases, y.Rows)}).Run()
	for i := range x.Rows {
		kernel.Exp(units.Row(i), units.Row(i))
		terms := y.Row(i)[r.Units:]
		copy(terms, x.Row(i))
		for degree := 2; degree <= r.Degree; degree++ {
			for run := range radial.Runs(x.Cols, degree) {
				for k := range run.Count {
					terms[run.To+k] = terms[run.Input] * terms[run.From+k]
				}
			}
		}
	}
}

// Backward implements [Layer].
func (r RadialBasis) Backward(dx *mat.Dense, dparams []float64, dy *mat.Dense, p *Pass) {
	powers := kernel.Of(p.Cache)
	rows, inputs := p.X.Dims()
	dexponents := kernel.Of(dy).View(0, 0, rows, r.Units)
	kernel.Multiply(dexponents, dexponents, kernel.Of(p.Y).View(0, 0, rows, r.Units))

	weights := kernel.Shaped(p.Scratch, 2*inputs, r.Units)
	for i := range rows {
		grad, dinputs := dexponents.Row(i), dx.RawRowView(i)
		for j, z := range powers.Row(i)[:inputs] {
			dinputs[j] = kernel.Dot(grad, weights.Row(j)) + 2*z*kernel.Dot(grad, weights.Row(inputs+j))
		}
		r.addPolynomialSlopes(dinputs, dy.RawRowView(i)[r.Units:], p.Y.RawRowView(i)[r.Units:])
	}

	// First the sums over the rows of the gradient times z, z² and 1, and from them those of x − c.
	(&kernel.Product{C: kernel.Shaped(dparams, 2*inputs, r.Units), A: powers, TransA: true, B: dexponents}).Run()
	sums := dexponents.Row(0)
	for i := 1; i < rows; i++ {
		kernel.Combine(sums, 1, sums, 1, dexponents.Row(i))
	}
	centers, sharpness := r.split(p.Params)
	dcenters, dsharpness := r.split(dparams)
	for j := range inputs {
		for u, s := range sharpness.Row(j) {
			c := centers.Row(j)[u] - centers.Row(j)[0]
			byZ, bySquare := dcenters.Row(j)[u], dsharpness.Row(j)[u]
			dcenters.Row(j)[u] = 2 * s * s * (byZ - c*sums[u])
			dsharpness.Row(j)[u] = -2 * s * (bySquare - 2*c*byZ + c*c*sums[u])
		}
	}
}

// addPolynomialSlopes adds to dx what comes from the terms after the units. It overwrites their gradient.
func (r RadialBasis) addPolynomialSlopes(dx, grad, terms []float64) {
	for degree := r.Degree; degree >= 2; degree-- {
		for run := range radial.Runs(len(dx), degree) {
			for k, g := range grad[run.To:][:run.Count] {
				grad[run.Input] += g * terms[run.From+k]
				grad[run.From+k] += g * terms[run.Input]
			}
		}
	}
	if r.Degree >= 1 {
		kernel.Combine(dx, 1, dx, 1, grad)
	}
}

func (r RadialBasis) formula(x *formula.Value, params []float64) *formula.Value {
	x = x.Precise() // the next layer's weights are often large, and nearly cancel
	centers, _ := r.split(params)
	origin := make([]float64, x.Width)
	for j := range origin {
		origin[j] = centers.Row(j)[0]
	}
	z := x.Combine(formula.Sub, origin).By(formula.Max, -farthestInput).By(formula.Min, farthestInput)
	weights, biases := r.multiplyOut(make([]float64, len(params)+r.Units), params)
	exponents := formula.NewJoin(z, z.With(formula.Mul, z)).Then(formula.Dense{Weights: weights.Data, Biases: biases})
	var terms *formula.Value
	if r.Degree >= 1 {
		terms = x
	}
	for degree := 2; degree <= r.Degree; degree++ {
		var first, second []int
		for run := range radial.Runs(x.Width, degree) {
			for k := range run.Count {
				first = append(first, run.Input)
				second = append(second, run.From+k)
			}
		}
		terms = formula.NewJoin(terms, x.Pick(first...).With(formula.Mul, terms.Pick(second...)))
	}
	return formula.NewJoin(exponents.Apply(formula.Exp, 0), terms)
}

// bend is a layer that puts each input through a fixed [radial.Bend] of its own.
// They are its state. Its name is in users' files.
type bend struct{}

// Shape implements [Layer].
func (bend) Shape(inputs int) (Shape, error) {
	return Shape{Outputs: inputs, State: inputs * radial.BendSize}, nil
}

// Init implements [Layer].
func (bend) Init(*Pass) {}

// Forward implements [Layer].
func (bend) Forward(p *Pass) {
	x, y := kernel.Of(p.X), kernel.Of(p.Y)
	for j := range x.Cols {
		b := radial.BendAt(p.State, j)
		for i := range x.Rows {
			y.Row(i)[j] = b.At(x.Row(i)[j])
		}
	}
}

// Backward implements [Layer].
func (bend) Backward(dx *mat.Dense, _ []float64, dy *mat.Dense, p *Pass) {
	rows, inputs := p.X.Dims()
	for j := range inputs {
		b := radial.BendAt(p.State, j)
		for i := range rows {
			dx.Set(i, j, dy.At(i, j)*b.SlopeAt(p.X.At(i, j)))
		}
	}
}

func (bend) formula(x *formula.Value, state []float64) *formula.Value {
	each := func(field func(radial.Bend) float64) []float64 {
		values := make([]float64, x.Width)
		for j := range values {
			values[j] = field(radial.BendAt(state, j))
		}
		return values
	}
	logSlopes := each(func(b radial.Bend) float64 { return b.LogSlope })
	nonzero := func(factor float64) bool { return factor != 0 }
	if slices.ContainsFunc(logSlopes, nonzero) { // a slight bend is the logarithm of nearly 1
		x = x.Precise()
	}
	t := x.
		Combine(formula.Mul, each(func(b radial.Bend) float64 { return b.Gain })).
		Combine(formula.Add, each(func(b radial.Bend) float64 { return b.Offset })).
		Combine(formula.Max, each(func(b radial.Bend) float64 { return b.Low })).
		Combine(formula.Min, each(func(b radial.Bend) float64 { return b.High }))
	sum := t.Combine(formula.Mul, each(func(b radial.Bend) float64 { return b.Slope }))
	add := func(term *formula.Value, factors []float64) {
		if slices.ContainsFunc(factors, nonzero) {
			sum = sum.With(formula.Add, term.Combine(formula.Mul, factors))
		}
	}
	// The limits keep a term finite where its factor is 0.
	add(t.By(formula.Max, 1e-30).Apply(formula.Log, 0), logSlopes)
	add(t.By(formula.Min, 80).Apply(formula.Exp, 0), each(func(b radial.Bend) float64 { return b.ExpSlope }))
	return sum.Combine(formula.Add, each(func(b radial.Bend) float64 { return b.Shift }))
}
