package radial

import (
	"math"

	"github.com/backprop/backprop/internal/kernel"
)

// A sample is rows in memory.
type sample struct {
	x, y    kernel.Matrix
	weights []float64
	spread  []float64 // of each row's noise, relative to the others: 1/√weight
	groups  [][]int   // the rows that are held out together

	designed bool
}

// sample reads the listed rows.
func (t *Table) sample(rows []int) sample {
	const leastWeight = 1e-12
	s := sample{x: t.inputs(rows), y: packed(t.Y.Cols, len(rows)), designed: t.Designed}
	places := map[int]int{}
	for i, row := range rows {
		for target, v := range t.Y.Row(row) {
			s.y.Row(target)[i] = v
		}
		weight, group := 1.0, t.group(row)
		if t.Weights != nil {
			weight = max(t.Weights[row], leastWeight)
		}
		s.weights = append(s.weights, weight)
		s.spread = append(s.spread, 1/math.Sqrt(weight))
		if _, seen := places[group]; !seen {
			places[group] = len(s.groups)
			s.groups = append(s.groups, nil)
		}
		s.groups[places[group]] = append(s.groups[places[group]], i)
	}
	return s
}

func (t *Table) group(row int) int {
	if t.Groups == nil {
		return row
	}
	return int(t.Groups[row])
}

// inputs returns the listed rows' inputs, a column for each row.
func (t *Table) inputs(rows []int) kernel.Matrix {
	byRow, x := packed(len(rows), len(t.Columns)), packed(len(t.Columns), len(rows))
	for i, row := range rows {
		t.Read(byRow.Row(i), row)
	}
	kernel.Transpose(x, byRow)
	return x
}

func (s sample) rows() int { return s.x.Cols }

func (s sample) grouped() bool { return len(s.groups) < s.rows() }

// squaredDistance returns the weighted sum of squares between two sets of the sample's targets. It is never 0.
func (s sample) squaredDistance(a, b kernel.Matrix) (sum float64) {
	for i := range a.Data {
		sum += s.weights[i%a.Cols] * (a.Data[i] - b.Data[i]) * (a.Data[i] - b.Data[i])
	}
	return max(sum, math.SmallestNonzeroFloat64)
}

// unexplained returns a candidate's held-out squared error as a share of a constant's.
func (s sample) unexplained(c *candidate) float64 {
	means := packed(s.y.Rows, s.rows())
	for target := range s.y.Rows {
		fill(means.Row(target), kernel.Dot(s.y.Row(target), s.weights)/kernel.Sum(s.weights))
	}
	return s.squaredDistance(c.leftOut, s.y) / s.squaredDistance(means, s.y)
}

// addNoise adds the covariance of the noise to that of the rows.
func (s sample) addNoise(covariance kernel.Matrix, p *prior) {
	own, shared := leastNoise+p.variance(p.noise), p.variance(p.shared)
	for _, group := range s.groups {
		for _, i := range group {
			row := covariance.Row(i)
			row[i] += own * s.spread[i] * s.spread[i]
			for _, k := range group {
				row[k] += shared * s.spread[i] * s.spread[k]
			}
		}
	}
}
