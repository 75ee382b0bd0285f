package main

import "github.com/backprop/backprop/examples/internal/study"

func Example() {
	study.Check(parts...)
	// Output:
	// As published, on the 150 training rows
	// network                         epochs accuracy loss rose  the text says
	// sigmoid, rate 0.1                 1000    96.7%   0 times  oscillates
	// sigmoid, rate 0.01                1000    67.3%   0 times  98% or more
	// ReLU, rate 0.001                  1000    60.7%   0 times  2% better
	// logistic regression, rate 0.1     1000    96.0%   0 times  about 92%
	//
	// From LeCun's weights, on the 150 training rows
	// network                         epochs accuracy loss rose  the text says
	// sigmoid, rate 0.1                 5000    98.0%   0 times  -
	// sigmoid, the same with momentum    500    98.0%   0 times  -
	// ReLU, rate 0.1                    1000    98.0%   0 times  -
	// sigmoid, Levenberg-Marquardt        20   100.0%   0 times  -
	//
	// Levenberg-Marquardt, cross-validated
	// accuracy 95%; log-loss 0.00 in training, but 0.90 held out
	//
	// Momentum, cross-validated: how many hidden units does it need?
	// candidate  weights  training  held out      ±
	// 1 unit          11    0.2256    0.2316  0.017
	// 2 units         19   0.05623   0.07638  0.022
	// 3 units         27   0.05461    0.0723  0.021
	// 4 units         35   0.04907   0.06787  0.022
	// 8 units         67   0.05002   0.06706  0.021
	// chosen: 2 units: log-loss 0.07638 ± 0.022
	//
	// With 8 units, 98% of the held-out flowers are named rightly.
	//
	// Which measurements does it need?
	// input         log-loss without it  ratio
	// petal_width                0.1097   1.64
	// petal_length               0.1047   1.56
	// sepal_width               0.07598   1.13
	// sepal_length              0.06667   0.99
	// with all inputs: log-loss 0.06706
	//
	// Diagnosis
	// 150 training rows for 67 weights; 4 inputs, 8 hidden units
	// log-loss: training 0.05002, validation 0.06706, guessing the mean 1.099
	// No problems found.
	// figure: iris-confusion
	// figure: iris-importance
	// figure: iris-rates
	// figure: iris-roc
	// figure: iris-sizes
}
