package backprop_test

import (
	"fmt"
	"log"

	"github.com/backprop/backprop"
	"gonum.org/v1/gonum/mat"
)

func ExampleSplitter_Split() {
	species := []string{"ash", "ash", "ash", "ash", "oak", "oak", "oak", "oak"}
	split, err := backprop.Splitter{Strata: species, Seed: 1}.Split(len(species), 0.25, 0.25)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(split.Train), len(split.Validation), len(split.Test))
	for _, row := range split.Test {
		fmt.Println(species[row])
	}
	// Output:
	// 4 2 2
	// ash
	// oak
}

func ExampleSplitter_Folds() {
	folds, err := backprop.Splitter{InOrder: true}.Folds(8, 3)
	if err != nil {
		log.Fatal(err)
	}
	for _, fold := range folds {
		fmt.Println(fold.Train(), fold.Test())
	}
	// Output:
	// [0 1] [2 3]
	// [0 1 2 3] [4 5]
	// [0 1 2 3 4 5] [6 7]
}

func ExampleSplitter_LeaveOneOut() {
	patients := []string{"Ada", "Ben", "Ada", "Cy", "Ben"}
	folds, err := backprop.Splitter{Groups: patients}.LeaveOneOut(len(patients))
	if err != nil {
		log.Fatal(err)
	}
	for _, fold := range folds {
		fmt.Println(fold.Train(), fold.Test())
	}
	// Output:
	// [1 3 4] [0 2]
	// [0 2 3] [1 4]
	// [0 1 2 4] [3]
}

func ExampleTakeRows() {
	x := mat.NewDense(4, 2, []float64{1, 2, 3, 4, 5, 6, 7, 8})
	split, err := backprop.Splitter{InOrder: true}.Split(4, 0, 0.5)
	if err != nil {
		log.Fatal(err)
	}
	test, err := backprop.TakeRows(x, split.Test)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(mat.Formatted(test))
	// Output:
	// ⎡5  6⎤
	// ⎣7  8⎦
}
