package main

import "github.com/backprop/backprop/examples/internal/study"

func Example() {
	study.Check(parts...)
	// Output:
	// 2-12-6-1, with an MSE goal of 1e-4. The text's curve ends at 2,375 epochs.
	// Momentum runs online, with a step after each of the 20 rows; Levenberg-Marquardt takes one an epoch.
	// momentum:            epoch limit reached after 12000 epochs, at an MSE of 5e-04
	// Levenberg-Marquardt: goal met after 44 epochs, at an MSE of 8e-05
	//
	// Diagnosis of 2-12-6-1, by leave-one-out
	// 20 training rows for 121 weights; 2 inputs, 12 hidden units
	// RMSE: training 0.6458, validation 4.315, guessing the mean 16.56
	// - The validation error is 6.7 times the training error: the model overfits.
	//   Try fewer units, weight decay, early stopping or more rows.
	// - There are 0.17 training rows for each weight, where 2 to 10 are advised.
	//   Trust only errors on held-out rows; if those are poor, use fewer units or weight decay.
	//
	// RMSE, in percentage points of removal
	// candidate          weights  training  held out     ±
	// network 2-1-1            5     2.453     3.624  0.46
	// network 2-2-1            9     1.842      4.68  0.54
	// network 2-3-1           13     1.481     6.598     1
	// network 2-4-1           17    0.7585     5.669  0.89
	// network 2-6-1           25    0.6627     5.023  0.95
	// network 2-8-4-1         65    0.6723      5.04  0.87
	// network 2-12-6-1       121    0.6458     4.315  0.73
	// network 2-20-10-1      281    0.5763      4.68  0.73
	// chosen: network 2-1-1: RMSE 3.624 ± 0.46
	//
	// Which inputs does the chosen network need?
	// input        RMSE without it  ratio
	// ozone_mg_l              16.6   4.58
	// inlet_uv254            3.548   0.98
	// with all inputs: RMSE 3.624
	//
	// The five samples, and the fifth as it was probably meant, by 30 networks
	// ozone  inlet  removal  spread
	//  1.42  0.086      62%       4
	//  2.51  0.071      75%       1
	//  3.21  0.107      88%       3
	//  4.29  0.096      99%       1
	//  5.24  0.650      64%      22  5.24 is outside 1.16 to 5.03.  0.65 is outside 0.063 to 0.136.
	//  5.24  0.065      98%       1  5.24 is outside 1.16 to 5.03.
	//
	// What dose removes 90%, at an inlet of 0.1?
	// 3.4 mg/L. Nine runs in ten would remove about 85 to 95%.
	// figure: ozone-explanation
	// figure: ozone-loss
	// figure: ozone-predicted
	// figure: ozone-structures
	// figure: ozone-surface
}
