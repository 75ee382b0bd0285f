package features

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

const (
	// mostTerms bounds the regressions that weigh the evidence for a choice.
	mostTerms = 300
	// leastNoise is the variance that rounding gives the training rows, with room to spare.
	leastNoise = 1e-11
)

// A regression is a least-squares fit of one target on some terms and a constant.
type regression struct {
	coefficients []float64
	covariance   *mat.SymDense // for noise of variance 1
	residuals    []float64
	noise        float64 // the variance
	spareRows    float64
}

// regress returns nil if there are too few rows or too many terms.
func regress(y []float64, terms [][]float64) *regression {
	const fewestSpareRows = 3
	spareRows := len(y) - len(terms) - 1
	if spareRows < fewestSpareRows || len(terms) > mostTerms {
		return nil
	}
	x := mat.NewDense(len(y), len(terms)+1, nil)
	for i := range y {
		row := x.RawRowView(i)
		for j, term := range terms {
			row[j] = term[i]
		}
		row[len(terms)] = 1
	}
	coefficients, covariance, residuals := stats.LeastSquares(x, y)
	if coefficients == nil {
		return nil
	}
	r := &regression{coefficients: coefficients, covariance: covariance, residuals: residuals}
	r.spareRows = float64(spareRows)
	r.noise = max(sumOfSquares(residuals)/r.spareRows, leastNoise)
	return r
}

func sumOfSquares(values []float64) (sum float64) {
	for _, v := range values {
		sum += v * v
	}
	return sum
}

// evidence returns the χ² of term j, made smaller where few rows tell the noise poorly.
func (r *regression) evidence(j int) float64 {
	return r.scaled(r.coefficients[j] * r.coefficients[j] / r.covariance.At(j, j))
}

// jointEvidence is evidence for terms j and k together.
func (r *regression) jointEvidence(j, k int) float64 {
	share := r.covariance.At(j, k) / r.covariance.At(j, j)
	rest := r.coefficients[k] - share*r.coefficients[j]
	variance := max(r.covariance.At(k, k)-share*r.covariance.At(j, k), 1e-9*r.covariance.At(k, k))
	return r.evidence(j) + r.scaled(rest*rest/variance)
}

func (r *regression) scaled(squares float64) float64 {
	return squares / r.noise / (1 + 10/r.spareRows)
}

// A targetSample is some of the rows that have one target, encoded.
type targetSample struct {
	target  int
	rows    []int
	y       []float64
	numbers [][]float64 // a column for each
	levels  [][]float64 // a column of 0s and 1s for each level of each code; nil if they are too many
}

// sampleTargets samples the first few targets or classes, from the listed rows.
func sampleTargets(e *Encoding, columns Columns, y Targets, rows []int) (samples []targetSample) {
	_, targets := y.Dims()
	if y.Classes && targets == 2 { // one says it all
		targets = 1
	}
	for k := range min(targets, mostTargets) {
		s := targetSample{target: k}
		s.rows = slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return math.IsNaN(y.At(row, k)) })
		if len(s.rows) == 0 {
			continue
		}
		for _, row := range s.rows {
			s.y = append(s.y, y.At(row, k))
		}
		if len(samples) > 0 && slices.Equal(s.rows, samples[0].rows) {
			s.numbers, s.levels = samples[0].numbers, samples[0].levels
		} else {
			s.encode(e, columns)
		}
		samples = append(samples, s)
	}
	return samples
}

func (s *targetSample) encode(e *Encoding, columns Columns) {
	layout := e.Layout()
	x := e.Matrix(columns.Pick(s.rows), layout)
	width := layout.Numbers()
	if layout.ExpandedWidth()+2*width <= min(mostTerms, len(s.rows)/2) {
		x, width = x.Expanded(layout), layout.ExpandedWidth()
	}
	terms := make([][]float64, width)
	for j := range terms {
		terms[j] = make([]float64, len(s.rows))
	}
	_, cols := x.Dims()
	row := make([]float64, cols)
	for i := range s.rows {
		x.Row(row, i)
		for j := range terms {
			terms[j][i] = row[j]
		}
	}
	s.numbers, s.levels = terms[:layout.Numbers()], terms[layout.Numbers():]
}

// evidenceRows lists enough rows to weigh evidence on, and fewer for a wide table.
func evidenceRows(rows, width int) []int {
	const enoughCells, fewestRows = 200_000, 1000
	return rowset.Sample(rows, min(sampleSize, max(fewestRows, enoughCells/width)))
}
