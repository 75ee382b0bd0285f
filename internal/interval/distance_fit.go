package interval

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/backprop/backprop/internal/rowset"
)

// A Predictor returns a model's outputs for encoded rows.
type Predictor func(x mat.Matrix) (*mat.Dense, error)

// FitDistances returns a Distance for each output of a model that was trained on x.
// The numbers that are ignored add nothing to it.
func FitDistances(x *rowset.Matrix, predict Predictor, outputs int, ignored []bool) ([]Distance, error) {
	// A model that has seen no bend may still meet one: these shares of a slope and of a deviation allow for it.
	const shareOfSlope, leastWeight = 0.15, 0.1
	const mostLines = 20 // many numbers are collinear, and their slopes cancel
	const enoughCells, enoughProbes = 40_000, 2000

	layout := x.Layout()
	numbers := layout.Numbers()
	probed := x.Pick(rowset.Sample(x.Len(), min(max(enoughProbes/layout.Width(), 8), 128))).Dense()
	before, err := predict(probed)
	if err != nil {
		return nil, err
	}
	distances := make([]Distance, outputs)
	for column := range layout.Width() {
		moved, steps := move(probed, column, numbers)
		after, err := predict(moved)
		if err != nil {
			return nil, err
		}
		after.Sub(after, before)
		counts := column < numbers && !ignored[column] || column >= numbers && alwaysSet(x, column)
		straight := counts && column < numbers && !layout.Soft[column] && numbers <= mostLines
		for k := range distances {
			slopes := mat.Col(nil, k, after)
			floats.Div(slopes, steps)
			mean, variance := stat.PopMeanVariance(slopes, nil)
			weight := 0.0
			if counts {
				allowance := shareOfSlope*shareOfSlope*mean*mean + leastWeight*leastWeight/float64(layout.Width())
				weight = math.Sqrt(max(variance, 0) + allowance)
			}
			if straight {
				distances[k].Lines = append(distances[k].Lines, newLine(x, column, shareOfSlope*math.Abs(mean)))
			}
			if column < numbers {
				distances[k].Weights = append(distances[k].Weights, weight)
			} else {
				distances[k].Unseen = append(distances[k].Unseen, weight)
			}
		}
	}
	sample := x.Pick(rowset.Sample(x.Len(), max(enoughCells/layout.Width(), 200))).Dense()
	for k := range distances {
		distances[k].cover(sample)
	}
	return distances, nil
}

func newLine(x *rowset.Matrix, column int, slope float64) Line {
	l := Line{Column: column, From: math.Inf(1), To: math.Inf(-1), Slope: slope}
	for i := range x.Len() {
		l.From, l.To = min(l.From, x.At(i, column)), max(l.To, x.At(i, column))
	}
	return l
}

// move returns the rows with one column changed, and the size of each change.
// A number takes a small step towards its middle, and a code is set to none.
func move(rows *mat.Dense, column, numbers int) (moved *mat.Dense, steps []float64) {
	const step = 0.1
	moved = mat.DenseCopyOf(rows)
	for i, v := range mat.Col(nil, column, rows) {
		if column < numbers {
			next := v - math.Copysign(step*(1+math.Abs(v)), v)
			moved.Set(i, column, next)
			steps = append(steps, compress(next)-compress(v))
		} else {
			moved.Set(i, column, -1)
			steps = append(steps, 1)
		}
	}
	return moved, steps
}

func alwaysSet(x *rowset.Matrix, column int) bool {
	for i := range x.Len() {
		if x.At(i, column) < 0 {
			return false
		}
	}
	return true
}

// cover finds balls around the rows, with room for the usual spacing between them.
func (d *Distance) cover(rows *mat.Dense) {
	const mostBalls, leastShift = 32, 0.02
	numbers := len(d.Weights)
	if numbers == 0 {
		d.Radii = []float64{0}
		return
	}
	points := make([][]float64, rows.RawMatrix().Rows)
	for i := range points {
		points[i] = slices.Clone(rows.RawRowView(i)[:numbers])
		d.place(points[i])
	}
	spacing := meanSpacing(points)
	random := rowset.Rand(0)
	for _, members := range cluster(points, min(mostBalls, 1+len(points)/3)) {
		// A ball around one row would give that row away, so each is moved a little.
		center := make([]float64, numbers)
		for j := range center {
			center[j] = random.NormFloat64()
		}
		floats.Scale(max(spacing/2, leastShift)/floats.Norm(center, 2), center)
		for _, p := range members {
			floats.AddScaled(center, 1/float64(len(members)), p)
		}
		farthest := 0.0
		for _, p := range members {
			farthest = max(farthest, squaredDistance(p, center))
		}
		d.Centers = append(d.Centers, center...)
		d.Radii = append(d.Radii, math.Sqrt(farthest)+spacing)
	}
}

// meanSpacing returns the mean distance from a point to the nearest one that differs.
// Points coincide on a grid, or where only their categories differ.
func meanSpacing(points [][]float64) (mean float64) {
	const enough = 64
	asked := rowset.Sample(len(points), enough)
	for _, i := range asked {
		nearest := math.Inf(1)
		for _, other := range points {
			if squared := squaredDistance(points[i], other); squared > 0 {
				nearest = min(nearest, squared)
			}
		}
		if !math.IsInf(nearest, 1) {
			mean += math.Sqrt(nearest) / float64(len(asked))
		}
	}
	return mean
}

// cluster parts the points into at most so many tight clusters: each new one forms
// around the point that is farthest from all before (Gonzalez, 1985).
func cluster(points [][]float64, most int) [][][]float64 {
	owners := make([]int, len(points))
	nearest := slices.Repeat([]float64{math.Inf(1)}, len(points))
	count := 0
	for ; count < most && floats.Max(nearest) > 0; count++ {
		seed := points[floats.MaxIdx(nearest)]
		for i, p := range points {
			if squared := squaredDistance(p, seed); squared < nearest[i] {
				owners[i], nearest[i] = count, squared
			}
		}
	}
	clusters := make([][][]float64, count)
	for i, owner := range owners {
		clusters[owner] = append(clusters[owner], points[i])
	}
	return clusters
}
