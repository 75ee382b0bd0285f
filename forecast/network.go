package forecast

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

const (
	mostNetworkRows  = 2000
	mostWeights      = 200 // roughly
	leastNetworkRows = 20
)

// A narx is a linear autoregression with a network that predicts its errors. As tanh
// units level off, it stays as stable in closed loop as the linear part is.
type narx struct {
	Linear autoregression
	Terms  []term
	net    *backprop.Network // nil if there were too few rows
}

func fitNARX(ctx context.Context, f frame, linear autoregression, seed uint64) (narx, error) {
	n := narx{Linear: linear, Terms: networkTerms(f, linear)}
	rows := f.knownRows(reach(n.terms(), linear.Differenced))
	rows = latest(rows, mostNetworkRows)
	var inputs, errs []float64
	for _, row := range rows {
		var predicted float64
		inputs, predicted = n.appendInputs(inputs, f, row)
		errs = append(errs, f.columns[0][row]-predicted)
	}
	if len(rows) < leastNetworkRows || meanSquare(errs) < 1e-12 {
		return narx{Linear: linear}, nil
	}
	x := mat.NewDense(len(rows), len(n.Terms)+1, inputs)
	scaling, err := backprop.FitScaling(x, backprop.ZScoreScaler{})
	if err != nil {
		return n, err
	}
	units := max(2, min(10, int(math.Sqrt(float64(len(rows)))/3), mostWeights/len(n.Terms)))
	net, err := backprop.New(len(n.Terms)+1, backprop.Rescale(scaling),
		backprop.Dense{Units: units, Activation: backprop.Tanh{}}, backprop.Dense{Units: 1})
	if err != nil {
		return n, err
	}
	net.Init(seed)
	n.net = net
	_, err = net.Train(ctx, x, mat.NewDense(len(rows), 1, errs), backprop.Training{
		Optimizer: backprop.LevenbergMarquardt{Bayesian: true},
		Epochs:    80,
	})
	return n, err
}

// networkTerms returns the latest lags of every column, as an effect such as a square
// is hidden from the linear model, and the few others that weigh most in that model.
func networkTerms(f frame, linear autoregression) []term {
	terms := lagsOf(0, 1, 3)
	for c := 1; c < len(f.columns); c++ {
		terms = append(terms, lagsOf(c, f.firstLag(c), 2)...)
	}
	for c := range f.columns {
		var best term
		largest := 0.0
		for k, t := range linear.Terms {
			size := math.Abs(linear.Coefficients[k+1])
			if t.Column == c && !slices.Contains(terms, t) && size > largest {
				best, largest = t, size
			}
		}
		if largest > 0 {
			terms = append(terms, best)
		}
	}
	return terms
}

// appendInputs appends the network's inputs for a row, and also returns the linear prediction.
// That is the last input, so that the network can undo what lags that it does not see got wrong.
func (n narx) appendInputs(dst []float64, f frame, row int) (inputs []float64, predicted float64) {
	predicted = n.Linear.predict(f.columns, row)
	last := predicted
	if n.Linear.Differenced {
		last -= f.columns[0][row-1]
	}
	return append(gather(dst, f.columns, row, n.Terms, n.Linear.Differenced), last), predicted
}

func (n narx) extend(f frame, origin int) {
	var inputs []float64
	correction := []float64{0}
	for row := origin; row < f.len(); row++ {
		var predicted float64
		inputs, predicted = n.appendInputs(inputs[:0], f, row)
		if n.net != nil && n.net.PredictRow(correction, inputs) != nil {
			correction[0] = math.NaN() // an input overflowed, which the caller reports
		}
		f.columns[0][row] = predicted + correction[0]
	}
}

func (n narx) terms() []term { return slices.Concat(n.Linear.Terms, n.Terms) }
