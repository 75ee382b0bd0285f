package main

import "github.com/backprop/backprop/examples/internal/study"

func Example() {
	study.Check(parts...)
	// Output:
	// The text's weights hardly change after 147 epochs. Ours:
	// epoch limit reached after 147 epochs: loss 0.1506; 9 of 15 right
	// weights hardly change after 1224 epochs: loss 0.003903; 15 of 15 right
	//
	// Leave-one-out: 15 of 15 right
	// 15 training rows for 9 weights; 2 inputs, 2 hidden units
	// RMSE: training 0.06149, validation 0.0993, guessing the mean 0.4199
	// - The validation error is 1.6 times the training error: the model overfits.
	//   Try fewer units, weight decay, early stopping or more rows.
	// - There are 1.7 training rows for each weight, where 2 to 10 are advised.
	//   Trust only errors on held-out rows; if those are poor, use fewer units or weight decay.
	//
	// The unknown specimens, by 30 networks (0.1 is Af, 0.9 is Apf)
	// antenna  wing       outputs  say Apf  line 1  line 2
	//    1.24  1.80  0.47 to 0.49        0      Af     Apf
	//    1.28  1.84  0.41 to 0.43        0      Af      Af
	//    1.40  2.04  0.62 to 0.63       30      Af     Apf
	// figure: midges-boundary
}
