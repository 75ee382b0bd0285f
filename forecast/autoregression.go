package forecast

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

const (
	mostLags           = 12  // of one column, beside the seasonal ones
	longestSeasonalLag = 400 // a longer season is left to its pattern
	mostRegressionRows = 5000
	leastRidge         = 1e-9
	leastVariance      = 1e-16 // of a standardised column; the rest is rounding
)

// A term is the value of a column, Lag steps before the one to predict.
type term struct{ Column, Lag int }

// lagsOf returns the terms of a column from one lag to another, inclusive.
func lagsOf(column, from, to int) (terms []term) {
	for lag := from; lag <= to; lag++ {
		terms = append(terms, term{Column: column, Lag: lag})
	}
	return terms
}

// reach returns how many rows before the one to predict the terms need.
func reach(terms []term, differenced bool) (rows int) {
	for _, t := range terms {
		rows = max(rows, t.Lag)
	}
	if differenced {
		rows++
	}
	return rows
}

// gather appends the terms' values for a row, or their changes from the step before.
// The first row stands in for any before it.
func gather(dst []float64, columns [][]float64, row int, terms []term, differenced bool) []float64 {
	for _, t := range terms {
		v := columns[t.Column][max(0, row-t.Lag)]
		if differenced {
			v -= columns[t.Column][max(0, row-t.Lag-1)]
		}
		dst = append(dst, v)
	}
	return dst
}

// A regression holds the sums of products from which the target is regressed on any of its terms.
type regression struct {
	index    map[term]int // in products, where the constant is at 0 and the target at 1
	products *mat.SymDense
	rows     float64
}

func newRegression(f frame, terms []term, differenced bool) regression {
	all := append([]term{{}}, terms...)
	size := len(all) + 1
	r := regression{index: map[term]int{}}
	for i, t := range all {
		r.index[t] = i + 1
	}
	sums := make([]float64, size*size)
	values := []float64{1}
	for _, row := range f.knownRows(reach(terms, differenced)) {
		values = gather(values[:1], f.columns, row, all, differenced)
		for i, a := range values {
			for j := i; j < size; j++ {
				sums[i*size+j] += a * values[j]
			}
		}
		r.rows++
	}
	r.products = mat.NewSymDense(size, sums)
	return r
}

// solve returns the constant and the terms' coefficients, and the mean squared error.
// The ridge is the number of rows' worth of evidence that each term has no effect.
func (r regression) solve(terms []term, ridge float64) (coefficients []float64, variance float64) {
	chosen := []int{0}
	for _, t := range terms {
		chosen = append(chosen, r.index[t])
	}
	var normal mat.SymDense
	normal.SubsetSym(r.products, chosen)
	right := make([]float64, len(chosen))
	rows := max(1, r.rows)
	for i, at := range chosen {
		right[i] = r.products.At(at, 1)
		if i > 0 {
			normal.SetSym(i, i, normal.At(i, i)*(1+ridge/rows+1e-12)+leastVariance)
		}
	}
	coefficients = solvePositive(&normal, right)
	return coefficients, max(leastVariance, (r.products.At(1, 1)-dot(coefficients, right))/rows)
}

// solvePositive solves a positive definite system. It returns zeros for any other.
func solvePositive(a *mat.SymDense, b []float64) []float64 {
	x := make([]float64, len(b))
	var factor mat.Cholesky
	if factor.Factorize(a) {
		// The error only warns of a large condition number, which equal columns bring about.
		_ = factor.SolveVecTo(mat.NewVecDense(len(x), x), mat.NewVecDense(len(b), b))
	}
	return x
}

// criterion is Akaike's, corrected for few rows.
func (r regression) criterion(terms []term) float64 {
	k := float64(len(terms) + 2)
	if r.rows <= k+1 {
		return math.Inf(1)
	}
	_, variance := r.solve(terms, leastRidge)
	return r.rows*math.Log(variance) + 2*k*r.rows/(r.rows-k-1)
}

// choose returns the best terms that take a leading part of each group, trying one group at a time.
func (r regression) choose(groups [][]term) []term {
	chosen := make([][]term, len(groups))
	least := r.criterion(nil)
	for range 2 {
		for g, group := range groups {
			trial := slices.Clone(chosen)
			for length := range len(group) + 1 {
				trial[g] = group[:length]
				if criterion := r.criterion(slices.Concat(trial...)); criterion < least {
					chosen[g], least = trial[g], criterion
				}
			}
		}
	}
	return slices.Concat(chosen...)
}

// An autoregression predicts the target, or its change, as a weighted sum of earlier values and inputs.
type autoregression struct {
	Differenced  bool
	Terms        []term
	Coefficients []float64 // the constant, then one for each term
}

func fitAutoregression(f frame, periods []float64, differenced bool) autoregression {
	lags := max(1, min(mostLags, f.len()/6))
	groups := [][]term{lagsOf(0, 1, lags)}
	for _, period := range periods {
		if lag := int(math.Round(period)); lag > lags && lag <= min(longestSeasonalLag, f.len()/3) {
			groups = append(groups, lagsOf(0, lag, lag+1))
		}
	}
	for c := 1; c < len(f.columns); c++ {
		groups = append(groups, lagsOf(c, f.firstLag(c), lags))
	}
	a := autoregression{Differenced: differenced}
	a.Terms = newRegression(f, slices.Concat(groups...), differenced).choose(groups)

	r := newRegression(f, a.Terms, differenced) // with the rows that longer lags would have used up
	_, variance := r.solve(a.Terms, leastRidge)
	_, total := r.solve(nil, leastRidge)
	for ridge := min(1, variance/total); ; ridge = max(4*ridge, 1e-3) {
		a.Coefficients, _ = r.solve(a.Terms, ridge)
		if !a.explodes() || ridge > 1e9 {
			break
		}
	}
	if differenced {
		a.Coefficients[0] += a.recentBias(f)
	}
	return a
}

// recentBias returns the mean error, with most weight on the last quarter of the rows.
// A trend goes on at its recent pace more often than at its average one.
func (a autoregression) recentBias(f frame) float64 {
	var bias, total float64
	for _, row := range f.knownRows(reach(a.Terms, a.Differenced)) {
		weight := math.Pow(float64(row), 3)
		total += weight
		bias += (f.columns[0][row] - a.predict(f.columns, row) - bias) * weight / total
	}
	return bias
}

// explodes reports whether the response to one shock keeps growing.
func (a autoregression) explodes() bool {
	response := make([]float64, 1000+10*reach(a.Terms, false))
	response[0] = 1
	for i := range response {
		for k, t := range a.Terms {
			if t.Column == 0 && t.Lag <= i {
				response[i] += a.Coefficients[k+1] * response[i-t.Lag]
			}
		}
	}
	half := len(response) / 2
	return !(meanSquare(response[half:])/2 < meanSquare(response[:half]))
}

// predict returns the target at a row, from the rows before it.
func (a autoregression) predict(columns [][]float64, row int) float64 {
	var buffer [2 * mostLags]float64
	v := a.Coefficients[0] + dot(a.Coefficients[1:], gather(buffer[:0], columns, row, a.Terms, a.Differenced))
	if a.Differenced {
		v += columns[0][row-1]
	}
	return v
}

func (a autoregression) extend(f frame, origin int) {
	for row := origin; row < f.len(); row++ {
		f.columns[0][row] = a.predict(f.columns, row)
	}
}

func (a autoregression) terms() []term { return a.Terms }
