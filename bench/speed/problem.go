package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// A problem is a workload's seeded data and starting weights, the same for
// every contender, and what plain arithmetic makes of them.
type problem struct {
	workload
	x, y     *mat.Dense // y is one-hot for cross-entropy
	params   []float64  // as Network.Params lays them out
	expected *mat.Dense // the outputs at params
}

var plainActivations = map[string]func(float64) float64{
	"sigmoid": func(z float64) float64 { return 1 / (1 + math.Exp(-z)) },
	"tanh":    math.Tanh,
	"relu":    func(z float64) float64 { return max(z, 0) },
	"leaky":   func(z float64) float64 { return max(z, 0.01*z) },
	"selu": func(z float64) float64 {
		return 1.0507009873554805 * (max(z, 0) + 1.6732632423543772*math.Expm1(min(z, 0)))
	},
	"silu": func(z float64) float64 { return z / (1 + math.Exp(-z)) },
}

// newProblem draws normal inputs, and takes the targets from a random network of the same shape.
func newProblem(w workload) *problem {
	rng := rand.New(rand.NewPCG(1, 0))
	p := &problem{workload: w, params: w.randomParams(rng, 1)}
	p.x = mat.NewDense(w.Rows, w.Shape[0], normal(rng, w.Rows*w.Shape[0], 1))
	p.expected = p.logits(p.params)
	if w.Loss == "ce" {
		for i := range w.Rows {
			row := p.expected.RawRowView(i)
			total := floats.LogSumExp(row)
			for j, z := range row {
				row[j] = math.Exp(z - total)
			}
		}
	}
	p.y = mat.NewDense(w.Rows, w.outputs(), nil)
	if w.learns() {
		p.setTargets(p.logits(w.randomParams(rng, 2)))
	}
	return p
}

// setTargets standardises z, for targets of unit variance or classes of similar size.
func (p *problem) setTargets(z *mat.Dense) {
	for j := range p.outputs() {
		column := mat.Col(nil, j, z)
		mean, deviation := stat.PopMeanStdDev(column, nil)
		for i, v := range column {
			z.Set(i, j, (v-mean)/(deviation+1e-12))
		}
	}
	if p.Loss == "mse" {
		p.y = z
		return
	}
	for i := range p.Rows {
		p.y.Set(i, floats.MaxIdx(z.RawRowView(i)), 1)
	}
}

func normal(rng *rand.Rand, n int, deviation float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = deviation * rng.NormFloat64()
	}
	return values
}

func (w workload) randomParams(rng *rand.Rand, gain float64) []float64 {
	bias := 0.1
	if w.Task == "gemm" {
		bias = 0
	}
	var params []float64
	for l, units := range w.Shape[1:] {
		params = append(params, normal(rng, w.Shape[l]*units, gain/math.Sqrt(float64(w.Shape[l])))...)
		params = append(params, normal(rng, units, bias)...)
	}
	return params
}

// logits runs x through the network, short of any softmax.
func (p *problem) logits(params []float64) *mat.Dense {
	a, activate := p.x, plainActivations[p.Act]
	for l, units := range p.Shape[1:] {
		weights := p.Shape[l] * units
		z := new(mat.Dense)
		z.Mul(a, mat.NewDense(p.Shape[l], units, params[:weights]))
		for i := range p.Rows {
			floats.Add(z.RawRowView(i), params[weights:weights+units])
		}
		if l+2 < len(p.Shape) {
			z.Apply(func(_, _ int, v float64) float64 { return activate(v) }, z)
		}
		a, params = z, params[weights+units:]
	}
	return a
}

func (p *problem) meanLoss(outputs []float64) float64 {
	total, y := 0.0, p.y.RawMatrix().Data
	if p.Loss == "mse" {
		distance := floats.Distance(outputs, y, 2)
		return distance * distance / float64(len(y))
	}
	for i, target := range y {
		if target == 1 {
			total -= math.Log(outputs[i] + 1e-30)
		}
	}
	return total / float64(p.Rows)
}

// check judges a contender's outputs on all rows after it was timed: training
// must have lowered the loss, and predictions must match the plain ones.
func (p *problem) check(outputs []float64, precision int) error {
	expected := p.expected.RawMatrix().Data
	if p.learns() {
		if before, after := p.meanLoss(expected), p.meanLoss(outputs); !(after < 0.9999*before) {
			return fmt.Errorf("the loss did not fall: %.5g to %.5g", before, after)
		}
		return nil
	}
	tolerance := map[int]float64{64: 1e-9, 32: 1e-4}[precision]
	for i, want := range expected {
		if !(math.Abs(outputs[i]-want) < tolerance) {
			return fmt.Errorf("output %d is %g, not %g", i, outputs[i], want)
		}
	}
	return nil
}
