package main

import "github.com/backprop/backprop/examples/internal/study"

func Example() {
	study.Check(parts...)
	// Output:
	// epoch 1/100, loss 0.176/0.001, gradient 0.858/1e-10, μ 0.0001
	// epoch 5/100, loss 0.101/0.001, gradient 0.174/1e-10, μ 0.0001
	// epoch 10/100, loss 0.0888/0.001, gradient 0.0158/1e-10, μ 0.001
	// epoch 15/100, loss 0.0511/0.001, gradient 0.148/1e-10, μ 0.0001
	// epoch 20/100, loss 0.0391/0.001, gradient 0.00719/1e-10, μ 0.001
	// epoch 25/100, loss 0.0348/0.001, gradient 0.622/1e-10, μ 0.0001
	// epoch 30/100, loss 0.00592/0.001, gradient 0.122/1e-10, μ 0.0001
	// epoch 35/100, loss 0.00177/0.001, gradient 0.0272/1e-10, μ 0.0001
	// epoch 39/100, loss 0.000989/0.001, gradient 0.0152/1e-10, μ 0.0001: goal met
	// The text meets the goal at epoch 31, with 0.000213.
	//
	// expected       actual  grade
	//      0 1  -0.04  0.99  average
	//      0 0  -0.01 -0.00  poor
	//      1 0   0.99 -0.00  fairly good
	//      1 1   0.97  0.99  good
	//      0 0  -0.00  0.00  poor
	//      1 0   0.90 -0.03  fairly good
	//      1 0   1.05  0.02  fairly good
	//      0 0   0.01  0.00  poor
	//      0 1  -0.00  1.00  average
	//      1 0   1.04  0.01  fairly good
	//      0 1   0.07  1.01  average
	//      1 1   0.99  1.00  good
	//
	// 100 of 100 starts meet the goal within 100 epochs.
	//
	// Diagnosis, by leave-one-out
	// 12 training rows for 65 weights; 4 inputs, 9 hidden units
	// relative RMSE: training 0.0549, validation 2.346, guessing the mean 1.091
	// - On the validation rows the model is no better than guessing the mean.
	//   Check that the inputs bear on the target and are scaled, and that training ran long enough.
	// - The validation error is 43 times the training error: the model overfits.
	//   Try fewer units, weight decay, early stopping or more rows.
	// - There are 0.18 training rows for each weight, where 2 to 10 are advised.
	//   Trust only errors on held-out rows; if those are poor, use fewer units or weight decay.
	//
	// Pruning one unit at a time
	// units  grades right  relative RMSE
	//     9       3 of 12            2.3
	//     8       3 of 12            2.3
	//     7       3 of 12            2.3
	//     6       2 of 12            2.4
	//     5       4 of 12            2.4
	//     4       2 of 12            2.5
	//     3       3 of 12            2.6
	//     2       5 of 12            4.0
	//     1       4 of 12            0.9
	//
	// With no hidden layer, by leave-one-out
	// the grade as two bits: 5 of 12 right
	// the grade as one number, 0 to 3: 10 of 12 right
	// So the scores do tell the grade, and the coding is at fault: from poor to good the second
	// bit goes 0, 1, 0, 1, and 12 rows are too few to learn that. Give ordered grades as one number.
	// figure: phones-goal
	// figure: phones-sizes
}
