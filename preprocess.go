package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/pca"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// A Scaler is a rule for bringing a variable to a range that suits a network.
// It holds settings only: [FitScaling] applies the rule to a matrix's columns
// and returns what was learnt.
type Scaler interface {
	// Fit returns the map (v − center) / scale for one variable. Both numbers
	// must be finite and scale must not be 0, even if the values are all equal.
	// Fit must neither change nor keep values. FitScaling passes at least one
	// value, and only finite ones.
	Fit(values []float64) (center, scale float64, err error)
}

// ZScoreScaler gives a variable mean 0 and standard deviation 1. The deviation
// is the population's: it divides by n, not n − 1. A variable that is constant
// but for rounding is only centered.
type ZScoreScaler struct{}

// Fit returns the mean and the standard deviation of values.
func (ZScoreScaler) Fit(values []float64) (center, scale float64, err error) {
	return stats.ZScore(values)
}

// MinMaxScaler maps a variable's least value to Min and its greatest to Max.
// Later values beyond those fall outside the range: nothing is clipped.
// A variable that is constant but for rounding goes to the middle of the range.
type MinMaxScaler struct {
	Min, Max float64 // both 0: the range is [0, 1]
}

// Fit returns the map that takes the range of values onto [s.Min, s.Max].
func (s MinMaxScaler) Fit(values []float64) (center, scale float64, err error) {
	if s == (MinMaxScaler{}) {
		s.Max = 1
	}
	width := s.Max - s.Min
	if !(width > 0) || math.IsInf(width, 0) {
		return 0, 0, fmt.Errorf("backprop: MinMaxScaler has the range [%v, %v]; "+
			"set a finite Min below a finite Max", s.Min, s.Max)
	}
	lo, hi, err := stats.Range(values)
	if err != nil {
		return 0, 0, err
	}
	if stats.EqualButForRounding(lo, hi) {
		// With a scale of 1, a large constant would absorb the shift.
		scale = max(1, math.Abs(lo))
		center = lo - (s.Min+width/2)*scale
	} else {
		scale = (hi - lo) / width
		center = lo - s.Min*scale
	}
	if !stats.InvertibleScale(center, scale) {
		return 0, 0, fmt.Errorf("backprop: mapping [%v, %v] onto [%v, %v] is beyond float64; "+
			"change the data's units", lo, hi, s.Min, s.Max)
	}
	return center, scale, nil
}

// RobustScaler gives a variable median 0 and interquartile range 1, so that a
// few wild values do not squeeze the rest together. Quartiles are interpolated
// linearly. Where they coincide, as in a column that is mostly zeros, the scale
// is half the full range. A variable that is constant but for rounding is only
// centered.
type RobustScaler struct{}

// Fit returns the median and the interquartile range of values, in linear time.
func (RobustScaler) Fit(values []float64) (center, scale float64, err error) {
	lo, hi, err := stats.Range(values)
	if err != nil {
		return 0, 0, err
	}
	if stats.EqualButForRounding(lo, hi) {
		return lo, 1, nil
	}
	q1, median, q3 := stats.QuartilesInPlace(slices.Clone(values))
	if stats.EqualButForRounding(q1, q3) {
		return median, (hi - lo) / 2, nil
	}
	return median, q3 - q1, nil
}

// A Scaling is a fitted map: column j becomes (x − Center[j]) / Scale[j].
// It is plain data, so it can be stored, for example as JSON, and it is safe
// to use from many goroutines.
type Scaling struct {
	Center, Scale []float64
}

// FitScaling fits scaler to each column of x. Fit on the training rows only,
// then apply the result to all others.
//
// Each of groups lists columns, counted from 0, that share one map, fitted on
// all their values together. That keeps like measurements comparable.
func FitScaling(x mat.Matrix, scaler Scaler, groups ...[]int) (Scaling, error) {
	if scaler == nil || check.NotNilPointer(scaler) != nil {
		return Scaling{}, errors.New("backprop: the scaler is nil; pass one such as ZScoreScaler{}")
	}
	d, err := check.FiniteDense("x", x)
	if err != nil {
		return Scaling{}, err
	}
	_, cols := d.Dims()
	groups, err = completeColumnGroups(groups, cols)
	if err != nil {
		return Scaling{}, err
	}
	s := Scaling{Center: make([]float64, cols), Scale: make([]float64, cols)}
	nextColumn := stats.ColumnReader(d, slices.Concat(groups...))
	for _, group := range groups {
		values := nextColumn()
		if len(group) > 1 {
			values = slices.Clone(values)
			for range group[1:] {
				values = append(values, nextColumn()...)
			}
		}
		center, scale, err := scaler.Fit(values)
		if err != nil {
			return Scaling{}, fmt.Errorf("%w (scaling column %d)", err, group[0])
		}
		if !stats.InvertibleScale(center, scale) {
			return Scaling{}, fmt.Errorf("backprop: %T gave column %d center %v and scale %v; "+
				"both must be finite, and the scale not 0", scaler, group[0], center, scale)
		}
		for _, j := range group {
			s.Center[j], s.Scale[j] = center, scale
		}
	}
	return s, nil
}

// completeColumnGroups returns groups in which every column appears once:
// the given ones, then each other column alone.
func completeColumnGroups(groups [][]int, cols int) ([][]int, error) {
	seen := make([]bool, cols)
	for _, group := range groups {
		for _, j := range group {
			if j < 0 || j >= cols {
				return nil, fmt.Errorf("backprop: a group names column %d, but x has columns 0 to %d", j, cols-1)
			}
			if seen[j] {
				return nil, fmt.Errorf("backprop: the groups name column %d twice; a column can be in only one", j)
			}
			seen[j] = true
		}
	}
	all := slices.DeleteFunc(slices.Clone(groups), func(group []int) bool { return len(group) == 0 })
	for j := range cols {
		if !seen[j] {
			all = append(all, []int{j})
		}
	}
	return all, nil
}

// Apply returns a scaled copy of x.
func (s Scaling) Apply(x mat.Matrix) (*mat.Dense, error) { return s.mapCopy("x", x, s.apply) }

// Invert undoes Apply: it returns a copy of z in the original units.
func (s Scaling) Invert(z mat.Matrix) (*mat.Dense, error) { return s.mapCopy("z", z, s.invert) }

// apply sets dst, which may be x, to x scaled.
func (s Scaling) apply(dst, x *mat.Dense) {
	kernel.Standardize(kernel.Of(dst), kernel.Of(x), s.Center, s.Scale)
}

func (s Scaling) invert(dst, z *mat.Dense) {
	for i := range z.RawMatrix().Rows {
		original := dst.RawRowView(i)
		for j, v := range z.RawRowView(i) {
			original[j] = v*s.Scale[j] + s.Center[j]
		}
	}
}

func (s Scaling) mapCopy(name string, m mat.Matrix, f func(dst, m *mat.Dense)) (*mat.Dense, error) {
	d, err := check.Dense(name, m)
	if err := cmp.Or(err, s.check()); err != nil {
		return nil, err
	}
	rows, cols := d.Dims()
	if cols != len(s.Center) {
		return nil, fmt.Errorf("backprop: %s is %d×%d, but the scaling was fitted on %d columns; "+
			"pass one row per sample", name, rows, cols, len(s.Center))
	}
	out := mat.NewDense(rows, cols, nil)
	f(out, d)
	// A bad input gives a bad result, so one check finds both.
	if err := check.Finite("the result", out); err != nil {
		err = fmt.Errorf("%w: the value in %s is too far from those the scaling was fitted on", err, name)
		return nil, cmp.Or(check.Finite(name, d), err)
	}
	return out, nil
}

// check refuses a Scaling that FitScaling could not have returned.
func (s Scaling) check() error {
	if len(s.Center) == 0 || len(s.Center) != len(s.Scale) {
		return fmt.Errorf("backprop: the Scaling has %d centers and %d scales; get one from FitScaling",
			len(s.Center), len(s.Scale))
	}
	for j, center := range s.Center {
		if !stats.InvertibleScale(center, s.Scale[j]) {
			return fmt.Errorf("backprop: the Scaling has center %v and scale %v for column %d; "+
				"both must be finite, and the scale not 0", center, s.Scale[j], j)
		}
	}
	return nil
}

// Components are the directions in which the rows of a matrix vary most, the widest
// first. Like a [Scaling] they are plain data, and safe to use from many goroutines.
type Components struct {
	Center []float64 // the columns' means

	// Loadings[k][j] is the weight of column j in component k. Each component
	// has length 1, and its largest weight is positive.
	Loadings [][]float64

	Variances []float64 // of each component, dividing by n − 1
	Explained []float64 // each one's share of the variance in all the columns
}

// maxComponents keeps FitComponents to seconds.
const maxComponents = 1000

// FitComponents finds the first count principal components of x, up to 1,000; 0 means all.
// It centers the columns but does not scale them, so use [FitScaling] first if their units
// differ. Fit on the training rows only, then apply the result to all others.
//
// If x has over 500 rows and over 500 columns they are found by iteration,
// and components of nearly equal variance may come out mixed.
func FitComponents(x mat.Matrix, count int) (Components, error) {
	const mostExact = 500
	d, err := check.FiniteDense("x", x)
	if err != nil {
		return Components{}, err
	}
	rows, cols := d.Dims()
	if rows < 2 {
		return Components{}, errors.New("backprop: x has one row, but principal components need two or more")
	}
	count = cmp.Or(count, min(rows-1, cols))
	if most := min(rows-1, cols, maxComponents); count < 1 || count > most {
		return Components{}, fmt.Errorf("backprop: %d principal components of a %d×%d matrix; ask for 1 to %d",
			count, rows, cols, most)
	}
	options := pca.Options{Count: count, MostTurned: max(mostExact, count+pca.SpareAxes)}
	found, err := pca.Fit(context.Background(), kernel.Of(mat.DenseCopyOf(d)), options)
	if err != nil {
		return Components{}, err
	}
	if !kernel.Finite(found.Variances) {
		return Components{}, errors.New("backprop: the variance of x is beyond float64; scale its columns")
	}
	return Components{
		Center: found.Means, Loadings: found.Axes, Variances: found.Variances, Explained: found.Shares,
	}, nil
}

// Apply returns the rows of x with a column for each component.
func (c Components) Apply(x mat.Matrix) (*mat.Dense, error) {
	centering, loadings, err := c.parts()
	if err != nil {
		return nil, err
	}
	centered, err := centering.Apply(x)
	if err != nil {
		return nil, err
	}
	return finiteProduct(kernel.Product{A: kernel.Of(centered), B: loadings, TransB: true}, loadings.Rows)
}

// Invert returns the rows that have the components z, in the original columns.
// It undoes Apply but for what the components left out.
func (c Components) Invert(z mat.Matrix) (*mat.Dense, error) {
	_, loadings, err := c.parts()
	if err != nil {
		return nil, err
	}
	d, err := check.FiniteDense("z", z)
	if err != nil {
		return nil, err
	}
	rows, cols := d.Dims()
	if cols != loadings.Rows {
		return nil, fmt.Errorf("backprop: z is %d×%d, but there are %d components; pass one row per sample",
			rows, cols, loadings.Rows)
	}
	product := kernel.Product{A: kernel.Of(d), B: loadings, D: kernel.Repeated(c.Center, rows)}
	return finiteProduct(product, loadings.Cols)
}

// parts returns the two steps of Apply, or refuses what FitComponents could not have returned.
func (c Components) parts() (centering Scaling, loadings kernel.Matrix, err error) {
	cols, all := len(c.Center), slices.Concat(c.Loadings...)
	ragged := slices.ContainsFunc(c.Loadings, func(row []float64) bool { return len(row) != cols })
	if len(all) == 0 || ragged || !kernel.Finite(all) || !kernel.Finite(c.Center) {
		return centering, loadings, errors.New("backprop: the Components need finite Loadings, " +
			"each as long as the Center; get them from FitComponents")
	}
	centering = Scaling{Center: c.Center, Scale: slices.Repeat([]float64{1}, cols)}
	return centering, kernel.Shaped(all, len(c.Loadings), cols), nil
}

// finiteProduct runs p into a new matrix of so many columns.
func finiteProduct(p kernel.Product, cols int) (*mat.Dense, error) {
	if cols > max(p.A.Cols, check.MaxCells/p.A.Rows) {
		return nil, fmt.Errorf("backprop: %d rows of %d columns pass the limit of %d cells; pass fewer rows at a time",
			p.A.Rows, cols, check.MaxCells)
	}
	out := mat.NewDense(p.A.Rows, cols, nil)
	p.C = kernel.Of(out)
	p.Run()
	if !p.C.Finite() {
		return nil, errors.New("backprop: the result is beyond float64; scale the columns")
	}
	return out, nil
}

// OneHot returns a matrix with a row for each label and a column for each
// class, holding 1 where they match and 0 elsewhere, and the classes in column
// order. If no classes are given they are the distinct labels, sorted. To
// encode more labels the same way, pass the classes back in; a label that is
// not among them is an error. The matrix may have up to 2²⁸ cells.
func OneHot[L cmp.Ordered](labels []L, classes ...L) (*mat.Dense, []L, error) {
	if len(labels) == 0 {
		return nil, nil, errors.New("backprop: there are no labels to encode; pass one per row")
	}
	given := len(classes)
	classes, codes, err := rowset.EncodeLabels(classes, labels)
	if err != nil {
		return nil, nil, err
	}
	if len(classes) > check.MaxCells/len(labels) {
		return nil, nil, fmt.Errorf("backprop: %d labels of %d classes pass the limit of %d cells; "+
			"check that the labels are not identifiers or measurements", len(labels), len(classes), check.MaxCells)
	}
	y := mat.NewDense(len(labels), len(classes), nil)
	for i, class := range codes[0] {
		if given > 0 && class >= given {
			return nil, nil, fmt.Errorf("backprop: label %#v at row %d is not one of the %d classes; "+
				"add it to them or drop the row", labels[i], i, given)
		}
		y.Set(i, class, 1)
	}
	return y, classes, nil
}

// FromOneHot undoes [OneHot], and turns a network's outputs into labels: for
// each row of y it returns the class of the greatest value, the first if they
// tie. With two classes y may instead be a single column, where a value above
// 0.5 means the second class.
func FromOneHot[L any](y mat.Matrix, classes []L) ([]L, error) {
	d, err := classColumns("y", y, len(classes))
	if err != nil {
		return nil, err
	}
	labels := make([]L, d.RawMatrix().Rows)
	for i := range labels {
		labels[i] = classes[floats.MaxIdx(d.RawRowView(i))]
	}
	return labels, nil
}

// classColumns returns m, read-only, with a column for each class.
// A single column p for two classes becomes 1 − p and p.
func classColumns(name string, m mat.Matrix, classes int) (*mat.Dense, error) {
	d, err := check.FiniteDense(name, m)
	if err != nil {
		return nil, err
	}
	rows, cols := d.Dims()
	if cols == 1 && classes == 2 {
		both := make([]float64, 0, 2*rows)
		for i := range rows {
			both = append(both, 1-d.At(i, 0), d.At(i, 0))
		}
		return mat.NewDense(rows, 2, both), nil
	}
	if cols != classes {
		return nil, fmt.Errorf("backprop: %s is %d×%d, but there are %d classes; "+
			"it needs a row per sample and a column per class", name, rows, cols, classes)
	}
	return d, nil
}
