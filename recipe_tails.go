package backprop

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// liftLimits takes the soft limit off each number whose effect on the targets y
// plainly goes on into its tails. The limit guards against stray values, but
// would bend a straight line and flatten it beyond the training rows.
//
// It regresses y on the limited numbers and on what the limit cut off them. The
// cut part's coefficient is 0 if the limit does no harm, and equals the limited
// part's if the relation is straight; the second must fit far better than the first.
func (e *inputEncoding) liftLimits(values inputValues, y *mat.Dense) {
	const (
		enoughRows, mostTerms = 10_000, 400
		farthest              = 1e4 // a scaled value beyond it would swamp training
		evidence              = 12  // as a difference of χ²
	)
	rows, terms := rowset.Spaced(values.rows(), enoughRows), e.Slots+e.Numbers+1
	spare := float64(len(rows) - terms)
	if e.Numbers == 0 || terms > mostTerms || spare < 3 {
		return
	}
	sample, lifted := make(inputValues, len(values)), *e
	lifted.Columns = slices.Clone(e.Columns)
	for j, v := range values {
		sample[j] = columnValues{rowset.Pick(v.numbers, rows), rowset.Pick(v.codes, rows)}
		c := &lifted.Columns[j]
		c.Soft = c.Soft && max(c.Max-c.Center, c.Center-c.Min) > farthest*c.Scale
	}
	limited, whole := e.matrix(sample), lifted.matrix(sample)
	x := mat.NewDense(len(rows), terms, nil)
	for i := range rows {
		row := x.RawRowView(i)
		copy(row, limited.RawRowView(i))
		floats.SubTo(row[e.Slots:terms-1], whole.RawRowView(i)[:e.Numbers], row[:e.Numbers])
		row[terms-1] = 1
	}
	targets, _ := TakeRows(y, rows) // the rows exist
	coefficients, covariance, squares := stats.LeastSquares(x, targets)
	for j := range e.Columns {
		c, gain := &e.Columns[j], 0.0
		if !c.Soft || coefficients == nil {
			continue
		}
		kept, cut := c.Slot, e.Slots+c.Slot
		for k, sum := range squares {
			a, b := coefficients.At(kept, k), coefficients.At(cut, k)
			ifLimited := b * b / covariance.At(cut, cut)
			ifStraight := (b - a) * (b - a) / (covariance.At(cut, cut) + covariance.At(kept, kept) - 2*covariance.At(kept, cut))
			gain += (ifLimited - ifStraight) * spare / max(sum, stats.Epsilon)
		}
		if gain > evidence*(1+10/spare) { // few rows tell the noise poorly
			c.Soft = lifted.Columns[j].Soft
		}
	}
}
