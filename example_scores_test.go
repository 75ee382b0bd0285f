package backprop_test

import (
	"fmt"
	"log"

	"github.com/backprop/backprop"
	"gonum.org/v1/gonum/mat"
)

func ExampleScoreRegression() {
	actual := mat.NewDense(4, 2, []float64{10, 1, 20, 2, 30, 4, 40, 5})
	predicted := mat.NewDense(4, 2, []float64{12, 1, 18, 3, 30, 4, 44, 5})
	scores, err := backprop.ScoreRegression(actual, predicted, "yield", "cost")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scores)
	// Output:
	// output  rows    MSE   RMSE    MAE    MAPE      R²
	// yield      4      6  2.449      2     10%  0.9520
	// cost       4   0.25    0.5   0.25   12.5%  0.9000
	// mean       4  3.125  1.475  1.125  11.25%  0.9260
}

func ExampleScoreLabels() {
	scores, err := backprop.ScoreLabels([]int{1, 1, 2, 3}, []int{1, 2, 2, 3})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scores.Accuracy, scores.Classes[0].Recall, scores.Confusion)
	// Output: 0.75 0.5 [[1 1 0] [0 1 0] [0 0 1]]
}

func ExampleScoreProbabilities() {
	actual := []string{"sound", "sound", "faulty", "faulty"}
	faulty := mat.NewVecDense(4, []float64{0.1, 0.4, 0.35, 0.8})
	scores, err := backprop.ScoreProbabilities(actual, faulty, []string{"sound", "faulty"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scores)
	// Output:
	// accuracy 0.7500, log-loss 0.4723
	//
	// class     rows  precision  recall      F1     AUC
	// sound        2     0.6667  1.0000  0.8000  0.7500
	// faulty       2     1.0000  0.5000  0.6667  0.7500
	// macro        4     0.8333  0.7500  0.7333  0.7500
	// weighted     4     0.8333  0.7500  0.7333  0.7500
	//
	// actual \ predicted  sound  faulty
	// sound                   2       0
	// faulty                  1       1
}
