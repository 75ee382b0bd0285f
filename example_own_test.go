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
