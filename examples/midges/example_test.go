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
	// The text calls the third Apf, but its own line 1 says Af: at 1.40 that stands at 2.041, above 2.04.
	//
	// The first step, on the first specimen
	// inputs 1.14 1.78
	// targets 0.9
	// loss 0.09038
	//
	// layer 0, Dense{Units: 2, Activation: Sigmoid{}, WeightInit: Uniform{Max: 1}, BiasInit: Uniform{Min: -1}}
	// sums                2.107     1.232
	// outputs            0.8916    0.7741
	// δ               -0.003041   -0.0216
	// ∂loss/∂weights  -0.003467  -0.02462
	//                 -0.005414  -0.03844
	// ∂loss/∂biases   -0.003041   -0.0216
	//
	// layer 1, Dense{Units: 1, Activation: Sigmoid{}, WeightInit: Uniform{Max: 1}, BiasInit: Uniform{Min: -1}}
	// sums             0.4028
	// outputs          0.5994
	// δ               -0.1444
	// ∂loss/∂weights  -0.1287
	//                 -0.1118
	// ∂loss/∂biases   -0.1444
	//
	// By hand, for the weight from the antenna to the first hidden unit
	// δ of the output  2·(0.5994 − 0.9)·0.5994·(1 − 0.5994) = -0.1444
	// δ of the unit    -0.1444·0.2180·0.8916·(1 − 0.8916) = -0.003041
	// the new weight   0.51860 − 0.25·1.14·(-0.003041) = 0.51947
	// Train gives      0.51947
	//
	// The trained network, with f(s) = 1/(1 + exp(−s))
	//     h1 = f(-1.215·antenna +0.783·wing -0.849)
	//     h2 = f(-10.281·antenna +7.809·wing -1.746)
	// output = f(0.760·h1 +10.413·h2 -4.386)
	// figure: midges-boundary
	// figure: midges-network
}
