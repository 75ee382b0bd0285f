package backprop_test

import (
	"fmt"
	"log"

	"github.com/backprop/backprop"
	"gonum.org/v1/gonum/mat"
)

func ExampleFitScaling() {
	train := mat.NewDense(3, 2, []float64{
		10, 1,
		20, 3,
		30, 5,
	})
	scaling, err := backprop.FitScaling(train, backprop.MinMaxScaler{Min: 0.2, Max: 0.8})
	if err != nil {
		log.Fatal(err)
	}
	z, err := scaling.Apply(mat.NewDense(1, 2, []float64{20, 6}))
	if err != nil {
		log.Fatal(err)
	}
	back, err := scaling.Invert(z)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n%.2f\n", z.RawRowView(0), back.RawRowView(0))
	// Output:
	// [0.50 0.95]
	// [20.00 6.00]
}

func ExampleFitScaling_group() {
	// Two temperatures share a map; the pressure has its own.
	x := mat.NewDense(2, 3, []float64{
		10, 30, 990,
		10, 30, 1020,
	})
	scaling, err := backprop.FitScaling(x, backprop.ZScoreScaler{}, []int{0, 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scaling.Center, scaling.Scale)
	// Output: [20 20 1005] [10 10 15]
}

func ExampleRobustScaler() {
	fmt.Println(backprop.RobustScaler{}.Fit([]float64{1, 2, 3, 4, 1e6}))
	// Output: 3 2 <nil>
}

func ExampleOneHot() {
	y, classes, err := backprop.OneHot([]string{"oak", "ash", "oak"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(classes)
	fmt.Println(mat.Formatted(y))
	// Output:
	// [ash oak]
	// ⎡0  1⎤
	// ⎢1  0⎥
	// ⎣0  1⎦
}

func ExampleFromOneHot() {
	outputs := mat.NewDense(2, 2, []float64{
		0.9, 0.1,
		0.3, 0.7,
	})
	fmt.Println(backprop.FromOneHot(outputs, []string{"ash", "oak"}))
	// Output: [ash oak] <nil>
}
