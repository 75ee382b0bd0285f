package backprop_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

// Sine is an activation of our own.
type Sine struct{}

func (Sine) Forward(y, z *mat.Dense) {
	y.Apply(func(_, _ int, z float64) float64 { return math.Sin(z) }, z)
}

func (Sine) Backward(grad, z, _ *mat.Dense) {
	grad.Apply(func(i, j int, g float64) float64 { return g * math.Cos(z.At(i, j)) }, grad)
}

// One unit with an activation of our own finds the amplitude, frequency and phase of a wave.
func ExampleActivation() {
	x, y := mat.NewDense(20, 1, nil), mat.NewDense(20, 1, nil)
	for i := range 20 {
		x.Set(i, 0, float64(i)/10)
		y.Set(i, 0, 3*math.Sin(1.5*x.At(i, 0)+0.25))
	}
	one := backprop.Uniform{Min: 1, Max: 1}
	net, err := backprop.New(1,
		backprop.Dense{Units: 1, Activation: Sine{}, WeightInit: one},
		backprop.Dense{Units: 1, NoBias: true, WeightInit: one})
	if err != nil {
		log.Fatal(err)
	}
	if err := net.CheckGradients(x, y, nil); err != nil {
		log.Fatal(err)
	}
	if _, err := net.Train(context.Background(), x, y, backprop.Training{Optimizer: backprop.LevenbergMarquardt{}}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f\n", net.Params())
	// Output: [1.5000 0.2500 3.0000]
}

// Careless is Sine with the chain rule forgotten.
type Careless struct{ Sine }

func (Careless) Backward(_, _, _ *mat.Dense) {}

func ExampleNetwork_CheckGradients() {
	net, err := backprop.New(1, backprop.Dense{Units: 1, Activation: Careless{}, WeightInit: backprop.Uniform{Min: 1, Max: 1}})
	if err != nil {
		log.Fatal(err)
	}
	x := mat.NewDense(1, 1, []float64{math.Pi / 3})
	fmt.Println(net.CheckGradients(x, x, nil))
	// Output:
	// backprop: layer 0, Dense{Units: 1, Activation: Careless{}, WeightInit: Uniform{Min: 1, Max: 1}}, in training: for weight 0, Backward gives -0.840358 but finite differences give -0.420179
}

// Gain is a layer of our own, which learns a factor for each input.
type Gain struct{}

func (Gain) Shape(inputs int) (backprop.Shape, error) {
	return backprop.Shape{Outputs: inputs, Params: inputs}, nil
}

func (Gain) Init(*backprop.Pass) {} // the factors start at 0

func (Gain) Forward(p *backprop.Pass) {
	p.Y.Apply(func(_, j int, x float64) float64 { return p.Params[j] * x }, p.X)
}

func (Gain) Backward(dx *mat.Dense, dparams []float64, dy *mat.Dense, p *backprop.Pass) {
	clear(dparams)
	dx.Apply(func(i, j int, g float64) float64 {
		dparams[j] += g * p.X.At(i, j)
		return g * p.Params[j]
	}, dy)
}

func ExampleLayer() {
	x, y := mat.NewDense(2, 2, []float64{1, 2, 3, 4}), mat.NewDense(2, 2, []float64{2, -1, 6, -2})
	net, err := backprop.New(2, Gain{})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := net.Train(context.Background(), x, y, backprop.Training{Optimizer: backprop.LevenbergMarquardt{}}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", net.Params())
	// Output: [2.000 -0.500]
}

// Expectile is a loss of our own: the squared error, counted Under times where the output is too low.
type Expectile struct{ Under float64 }

func (e Expectile) Eval(loss []float64, grad, out, target *mat.Dense) {
	clear(loss)
	grad.Apply(func(i, j int, v float64) float64 {
		miss, weight := v-target.At(i, j), 1.0
		if miss < 0 {
			weight = e.Under
		}
		loss[i] += weight * miss * miss
		return 2 * weight * miss
	}, out)
}

// Between targets of 0 and 10, a loss that fears low answers nine times as much settles on 9.
func ExampleLoss() {
	x, y := mat.NewDense(2, 1, []float64{1, 1}), mat.NewDense(2, 1, []float64{0, 10})
	net, err := backprop.New(1, backprop.Dense{Units: 1, NoBias: true})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := net.Train(context.Background(), x, y, backprop.Training{Loss: Expectile{Under: 9}, Optimizer: backprop.LBFGS{}}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", net.Params())
	// Output: [9.000]
}

// Adagrad is an optimizer of our own (Duchi et al., 2011).
type Adagrad struct{ Rate float64 }

func (a Adagrad) Start(o *backprop.Objective) (backprop.Step, error) {
	squares := o.State(o.Len())
	return func(w []float64) (backprop.Stop, error) {
		_, grad := o.Gradient(w)
		for i, g := range grad {
			squares[i] += g * g
			w[i] -= o.Rate(a.Rate) * g / (math.Sqrt(squares[i]) + 1e-10)
		}
		return backprop.StopNone, nil
	}, nil
}

func ExampleOptimizer() {
	x, y := mat.NewDense(3, 1, []float64{-1, 0, 1}), mat.NewDense(3, 1, []float64{-1, 1, 3})
	net, err := backprop.New(1, backprop.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	result, err := net.Train(context.Background(), x, y, backprop.Training{Optimizer: Adagrad{Rate: 1}, Goal: 1e-12})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v: %.3f\n", result.Stop, net.Params())
	// Output: goal met: [2.000 1.000]
}
