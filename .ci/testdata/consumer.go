// Command consumer is a user's first program: ../consumer builds it outside the checkout.
package main

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/backprop/backprop"
	"gonum.org/v1/gonum/mat"
)

func main() {
	x := mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1})
	y := mat.NewDense(4, 1, []float64{0, 1, 1, 0})
	net, err := backprop.New(2, backprop.Dense{Units: 8, Activation: backprop.Tanh{}}, backprop.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	result, err := net.Train(context.Background(), x, y, backprop.Training{
		Optimizer: backprop.Adam{Rate: 0.02},
		Epochs:    5000,
		Goal:      1e-4,
	})
	if err != nil {
		log.Fatal(err)
	}
	out, err := net.Predict(x)
	if err != nil {
		log.Fatal(err)
	}
	for i := range 4 {
		if !(math.Abs(out.At(i, 0)-y.At(i, 0)) < 0.1) {
			log.Fatalf("XOR of %v is %g", x.RawRowView(i), out.At(i, 0))
		}
	}
	fmt.Printf("learnt XOR in %d epochs\n", result.Epochs)
}
