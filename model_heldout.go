package backprop

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// maxKeptMisses bounds the held-out errors that a model keeps for each target.
const maxKeptMisses = 9999

// A heldOutRecord is how a model did on one target, on rows that were not trained on.
type heldOutRecord struct {
	Rows int // 0: there were none, as after pruning

	// For a regressor, on the networks' scale.
	RMSE, R2 float64
	Misses   []float64 // the errors' sizes, ascending: all, or maxKeptMisses evenly spaced by rank

	// For a classifier.
	Accuracy, LogLoss float64
}

// recordHeldOut adds the records of the targets that a task was for.
func (m *tableModel) recordHeldOut(task recipeTask, result recipeResult) (err error) {
	actual, predicted := task.validationY, result.heldOut
	var weights []float64
	if actual == nil {
		if actual, err = TakeRows(task.y, result.heldOutRows); err != nil {
			return err
		}
		weights = pickTableRows(task.weights, result.heldOutRows)
	}
	if m.classifies() {
		m.HeldOut = append(m.HeldOut, classRecord(actual, predicted, weights))
		return nil
	}
	scores, err := ScoreRegression(actual, predicted)
	if err != nil {
		return err
	}
	for j, s := range scores.Outputs {
		misses := mat.Col(nil, j, predicted)
		for i, v := range misses {
			misses[i] = math.Abs(v - actual.At(i, j))
		}
		if weights == nil {
			sortFinite(misses, pivotRounds(misses))
		} else {
			s.RMSE = math.Sqrt(stat.MomentAbout(2, misses, 0, weights))
			s.R2 = 1 - s.RMSE*s.RMSE/stat.PopVariance(mat.Col(nil, j, actual), weights)
			misses = unweightedRanks(misses, weights)
		}
		if !isFinite(s.R2) {
			s.R2 = 0
		}
		m.HeldOut = append(m.HeldOut, heldOutRecord{Rows: s.Rows, RMSE: s.RMSE, R2: s.R2, Misses: thinRanks(misses, maxKeptMisses)})
	}
	return nil
}

func classRecord(actual, predicted *mat.Dense, weights []float64) heldOutRecord {
	rows, _ := actual.Dims()
	right, losses := make([]float64, rows), make([]float64, rows)
	for i := range rows {
		class, p := floats.MaxIdx(actual.RawRowView(i)), predicted.RawRowView(i)
		if losses[i] = -math.Log(max(p[class], float64Epsilon)); floats.MaxIdx(p) == class {
			right[i] = 1
		}
	}
	return heldOutRecord{Rows: rows, Accuracy: stat.Mean(right, weights), LogLoss: stat.Mean(losses, weights)}
}

// unweightedRanks returns ascending values that, counting equally, are spread as
// the weighted ones are. There are as many as those are worth: (Σw)² / Σw², after Kish.
func unweightedRanks(values, weights []float64) []float64 {
	order, total := countingUpTo(len(values)), floats.Sum(weights)
	floats.Argsort(values, order)
	ranks := make([]float64, int(math.Round(total*total/floats.Dot(weights, weights))))
	at, sum := 0, weights[order[0]]
	for i := range ranks {
		for reach := total * float64(i+1) / float64(len(ranks)) * (1 - 1e-9); sum < reach && at+1 < len(values); sum += weights[order[at]] {
			at++
		}
		ranks[i] = values[at]
	}
	return ranks
}

// thinRanks returns at most so many of the sorted values, evenly spaced. It
// rounds ranks up, so that no interval from them is narrower than from all.
func thinRanks(sorted []float64, most int) []float64 {
	if len(sorted) <= most {
		return sorted
	}
	kept := make([]float64, most)
	for i := range kept {
		kept[i] = sorted[(int64(i+1)*int64(len(sorted)+1)-1)/int64(most+1)]
	}
	return kept
}
