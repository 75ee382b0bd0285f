package backprop

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Scores measure how near predicted numbers come to the actual ones. They follow
// scikit-learn's definitions. With several outputs each score is the plain mean
// of the outputs' scores, so RMSE is then not the root of MSE. A score too large
// for a float64 is infinite.
type Scores struct {
	Name string // the output's, in Outputs
	Rows int

	MSE  float64 // mean squared error
	RMSE float64 // root of the mean squared error
	MAE  float64 // mean absolute error

	// MAPE is the mean of |error| / |actual|, as a fraction: 0.05 is 5%.
	// An actual value of 0 counts as 2⁻⁵², so any error there makes MAPE huge.
	MAPE float64

	// R2 is the share of variance explained: 1 is perfect, 0 is as good as the
	// mean, and below 0 is worse. For a constant target it is 1 if every
	// prediction is exact, and otherwise 0. For one row it is missing: NaN.
	R2 float64

	// Outputs holds the scores of each column alone. Theirs is nil.
	Outputs []Scores
}

// ScoreRegression compares two matrices of the same shape, with a row per sample
// and a column per output. Names, if given, label the outputs; otherwise they
// are numbered from 0.
func ScoreRegression(actual, predicted mat.Matrix, names ...string) (Scores, error) {
	y, err := finiteDenseOf("actual", actual)
	if err != nil {
		return Scores{}, err
	}
	p, err := finiteDenseOf("predicted", predicted)
	if err != nil {
		return Scores{}, err
	}
	rows, cols := y.Dims()
	if r, c := p.Dims(); r != rows || c != cols {
		return Scores{}, fmt.Errorf("backprop: actual is %d×%d, but predicted is %d×%d; both need a row per sample and a column per output", rows, cols, r, c)
	}
	if len(names) > 0 && len(names) != cols {
		return Scores{}, fmt.Errorf("backprop: there are %d names for %d outputs; give one each, or none", len(names), cols)
	}
	all := Scores{Rows: rows, Outputs: make([]Scores, cols)}
	nextActual, nextPredicted := columnReader(y, countingUpTo(cols)), columnReader(p, countingUpTo(cols))
	for j := range cols {
		target, misses := nextActual(), nextPredicted()
		floats.Sub(misses, target)
		s, err := scoreOutput(target, misses)
		if err != nil {
			return Scores{}, fmt.Errorf("backprop: the values in column %d differ by more than a float64 holds; change their units", j)
		}
		if s.Name = strconv.Itoa(j); len(names) > 0 {
			s.Name = names[j]
		}
		all.Outputs[j] = s
		all.MSE += s.MSE / float64(cols)
		all.RMSE += s.RMSE / float64(cols)
		all.MAE += s.MAE / float64(cols)
		all.MAPE += s.MAPE / float64(cols)
		all.R2 += s.R2
	}
	all.R2 /= float64(cols) // Dividing last keeps a perfect score exactly 1.
	return all, nil
}

// scoreOutput scores one output from its actual values and the errors on them.
func scoreOutput(actual, misses []float64) (Scores, error) {
	lo, hi, err := finiteRange(actual)
	if err != nil {
		return Scores{}, err
	}
	under, over, err := finiteRange(misses)
	if err != nil {
		return Scores{}, err
	}
	unit := unitFactor(max(-under, over))
	var squares, absolute, relative float64
	for i, miss := range misses {
		e := math.Abs(miss) * unit
		squares += e * e
		absolute += e
		relative += math.Abs(miss / cmp.Or(actual[i], float64Epsilon))
	}
	n := float64(len(actual))
	s := Scores{
		Rows: len(actual),
		MSE:  squares / n / unit / unit,
		RMSE: math.Sqrt(squares/n) / unit,
		MAE:  absolute / n / unit,
		MAPE: relative / n,
	}
	switch _, deviation := meanAndDeviation(actual, lo, hi); {
	case s.Rows == 1:
		s.R2 = math.NaN()
	case squares == 0:
		s.R2 = 1
	case deviation > 0:
		ratio := s.RMSE / deviation
		s.R2 = 1 - ratio*ratio
	}
	return s, nil
}

// String returns the scores as a table, with a line for each output.
func (s Scores) String() string {
	lines := [][]string{{"output", "rows", "MSE", "RMSE", "MAE", "MAPE", "R²"}}
	add := func(name string, s Scores) {
		lines = append(lines, []string{
			name, strconv.Itoa(s.Rows), fmt.Sprintf("%.4g", s.MSE), fmt.Sprintf("%.4g", s.RMSE),
			fmt.Sprintf("%.4g", s.MAE), fmt.Sprintf("%.4g%%", 100*s.MAPE), formatScore(s.R2),
		})
	}
	for _, output := range s.Outputs {
		add(output.Name, output)
	}
	if len(s.Outputs) == 0 {
		add(s.Name, s)
	} else if len(s.Outputs) > 1 {
		add("mean", s)
	}
	return alignColumns(lines)
}
