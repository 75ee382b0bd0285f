// Package backprop trains back-propagation neural networks on tables and measurements.
//
// It has two levels. [FitRegressor] and [FitClassifier] take a [Table] and do
// the whole job: preprocessing, the choice of networks, and answers in the
// table's own units and labels. A [Network] is the mathematics alone: matrices
// in, matrices out, and nothing scaled or split behind the caller's back.
//
// Beside it, package tablefile reads Excel, Parquet and other files, package forecast
// predicts time series, and package chart draws results.
//
// # Networks
//
// [New] stacks layers, [Network.Train] adjusts their weights as a [Training]
// says, and [Network.Predict] uses them. Four interfaces make up the rest, and
// types from other packages go wherever the built-in ones do:
//
//   - [Layer]: [Dense], [RadialBasis], [Embedding], [Dropout], [BatchNorm], [LayerNorm]
//   - [Activation]: [Sigmoid], [Tanh], [ReLU], [LeakyReLU], [ELU], [SELU], [SiLU], [GELU],
//     [Softplus], [Softmax], [LogSoftmax], [Sign]
//   - [Loss]: [MSE], [MAE], [Huber], [CrossEntropy], [NegativeLogLikelihood]
//   - [Optimizer]: [SGD], [Momentum], [Adam], [LevenbergMarquardt], [LBFGS], [Rprop], [Genetic], [Annealing]
//
// Their values are settings without state, and a zero field means its
// documented default. A [Trainer] keeps an optimizer's state between calls.
//
// # Matrices
//
// A row is a sample. Any [gonum.org/v1/gonum/mat.Matrix] will do; a *mat.Dense
// is read in place, whatever its stride, and another kind may have up to 2²⁸ cells.
// Arguments are never changed, but for a destination named dst, which is sized on
// first use if it is empty and may overlap the input.
//
// # Errors
//
// Bad data, settings or files give an error that names the cause, with rows and
// columns counted from 0. The methods of Layer, Activation, Loss and Initializer
// are the exception: they are for a network to call, have no error to return,
// and panic as gonum does if their arguments do not fit each other. A panic in
// a caller's own type reaches the caller.
//
// # Concurrency and repeatability
//
// Trained models may be used from any number of goroutines. Large jobs use the
// free cores, and no goroutine outlives its call. All randomness comes from
// seeds: on one machine the same call gives the same bits, whatever GOMAXPROCS
// is. Another kind of CPU may round differently. The package prints nothing.
package backprop
