package backprop

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/blend"
	"github.com/backprop/backprop/internal/link"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/radial"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
)

// This file is FitOptions.MaxWeights. The default blend is the teacher, and one small
// network learns its answers on real and made-up rows (Buciluǎ et al., 2006).

// A student is the design of a small network.
type student struct {
	layout rowset.Layout // of its inputs; a code of no levels is ignored
	hidden []int         // units in each layer of Tanh
	linked bool          // its outputs are exponentials, so that effects multiply
}

func (s student) weights(outputs int) (count int) {
	inputs := s.layout.ExpandedWidth()
	for _, units := range append(slices.Clone(s.hidden), outputs) {
		count += (inputs + 1) * units
		inputs = units
	}
	return count
}

// A lesson is rows with a teacher's answers.
type lesson struct {
	x, y    *rowset.Matrix
	weights []float64
}

// fitStudent trains one network of at most so many weights. To judge it honestly, teacher
// and student are both fitted again without each fold, until enough rows have been held out.
func fitStudent(ctx context.Context, task recipeTask, maxWeights int) (recipeResult, error) {
	const enoughHeldOut = 1000
	students, err := task.students(maxWeights)
	if err != nil {
		return recipeResult{}, err
	}
	var folds []rowset.Fold
	var result recipeResult
	if task.validationX == nil {
		r := newRecipeRun(&task)
		for _, fold := range r.folds[:r.judged] {
			if len(result.heldOutRows) < enoughHeldOut {
				folds = append(folds, fold)
				result.heldOutRows = append(result.heldOutRows, fold.HeldOut...)
			}
		}
	}

	deadline, turns := time.Now().Add(task.timeLimit), 1+len(folds)
	takeTurn := func(turn int, t recipeTask, students []student) (*Network, student, error) {
		if task.timeLimit > 0 { // half for the teacher, and half for the students
			t.timeLimit = max(1, time.Until(deadline)/time.Duration(2*(turns-turn)))
		}
		if task.progress != nil {
			t.progress = func(done float64) { task.progress((float64(turn) + 0.7*done) / float64(turns)) }
		}
		return t.teach(ctx, students)
	}
	net, chosen, err := takeTurn(0, task, students)
	if err != nil {
		return recipeResult{}, err
	}
	result.ensemble = Ensemble{Networks: []*Network{net}}
	size := report.Count(len(net.params), "weight")
	result.description = fmt.Sprintf("1 network: %s, taught by the default blend", size)

	var predictions []*mat.Dense
	for k, fold := range folds {
		other, _, err := takeTurn(1+k, task.trainingOn(fold), []student{chosen})
		if err != nil {
			return recipeResult{}, err
		}
		predicted, err := other.Predict(task.x.Pick(fold.HeldOut))
		if err != nil {
			return recipeResult{}, err
		}
		predictions = append(predictions, predicted)
	}
	if task.progress != nil {
		task.progress(1)
	}
	if task.validationX != nil {
		result.heldOut, err = net.Predict(task.validationX)
		return result, err
	}
	result.heldOut = blend.Stack(predictions)
	return result, nil
}

// trainingOn returns the task of a fold's training rows alone.
func (t recipeTask) trainingOn(fold rowset.Fold) recipeTask {
	rows := fold.Train()
	if len(rows) < minFitRows {
		rows = slices.Repeat(rows, minFitRows)
	}
	t.x, t.y, t.weights = t.x.Pick(rows), t.y.Pick(rows), rowset.Pick(t.weights, rows)
	t.structure = t.structure.Pick(rows)
	indivisible := func(labels []int32) bool { return labels != nil && slices.Min(labels) == slices.Max(labels) }
	if indivisible(t.structure.Groups) || indivisible(t.structure.Times) {
		t.structure = rowset.Structure{}
	}
	return t
}

// students lists the designs to try, the smallest first. Where the levels of the largest
// categories would leave room for few units, designs without those are tried too.
func (t *recipeTask) students(maxWeights int) (students []student, err error) {
	const enoughUnits = 4
	layout, fewest := t.x.Layout(), math.MaxInt
	for {
		own := t.studentsOn(layout)
		fewest = min(fewest, own[0].weights(t.outputs()))
		own = slices.DeleteFunc(own, func(s student) bool { return s.weights(t.outputs()) > maxWeights })
		students = append(students, thinned(own)...)
		roomy := student{layout: layout, hidden: []int{enoughUnits}}.weights(t.outputs()) <= maxWeights
		if roomy || layout.ExpandedWidth() == layout.Numbers() {
			break
		}
		layout.Levels = slices.Clone(layout.Levels)
		layout.Levels[slices.Index(layout.Levels, slices.Max(layout.Levels))] = 0
		if layout.ExpandedWidth() == 0 {
			break
		}
	}
	if students == nil {
		return nil, fmt.Errorf("backprop: FitOptions.MaxWeights is %d, but the smallest network for these columns "+
			"has %d weights; allow more, or use fewer inputs", maxWeights, fewest)
	}
	slices.SortStableFunc(students, byWeights(t.outputs()))
	return students, nil
}

func byWeights(outputs int) func(a, b student) int {
	return func(a, b student) int { return a.weights(outputs) - b.weights(outputs) }
}

// studentsOn lists a linear design and all sizes of network, the smallest first.
func (t *recipeTask) studentsOn(layout rowset.Layout) []student {
	const mostShallow, mostUnits = 12, 128
	linked := t.isSkewed()
	students := []student{{layout: layout.Unlimited()}}
	if linked {
		students = append(students, student{layout: layout, linked: true})
	}
	for units := 1; units <= mostUnits; units++ {
		hidden := []int{units}
		if units > mostShallow {
			hidden = []int{units - mostShallow/2, units / 3}
		}
		students = append(students, student{layout: layout, hidden: hidden, linked: linked})
	}
	slices.SortStableFunc(students, byWeights(t.outputs()))
	return students
}

// thinned keeps the linear designs, the largest, and others that have about half the units of the next.
func thinned(students []student) (kept []student) {
	most := math.MaxInt
	for _, s := range slices.Backward(students) {
		if s.hidden == nil {
			kept = append(kept, s)
		} else if units := s.hidden[0] + s.hidden[len(s.hidden)-1]; units <= most {
			kept = append(kept, s)
			most = max(2, units*3/5)
			if units == 2 {
				most = 0
			}
		}
	}
	slices.Reverse(kept)
	return kept
}

// isSkewed reports whether every target is never negative, and has a long tail.
func (t *recipeTask) isSkewed() bool {
	sample := t.y.Pick(rowset.Sample(t.rows(), rowset.MostHeldOut))
	for j, zero := range t.zero {
		if link.Candidate(mat.Col(nil, j, sample), zero).IsIdentity() {
			return false
		}
	}
	return t.zero != nil && !t.classify
}

// teach fits the default blend, and returns the smallest of the students that follows it about as well as any.
func (t *recipeTask) teach(ctx context.Context, students []student) (*Network, student, error) {
	teacher, err := fitRecipe(ctx, *t)
	if err != nil {
		return nil, student{}, err
	}
	networks := make([]*Network, len(students))
	err = parallel.For(len(students), func(i int) error {
		const rowsPerWeight, leastRows, mostRows = 20, 400, 40_000
		rows := min(max(rowsPerWeight*students[i].weights(t.outputs()), leastRows, min(t.rows(), 4000)), mostRows)
		taught, err := t.lesson(teacher.ensemble, rows, t.seed)
		if err == nil {
			networks[i], err = t.trainStudent(ctx, students[i], taught, t.timeLimit/time.Duration(len(students)))
		}
		return err
	})
	if err != nil || len(students) == 1 {
		return networks[0], students[0], err
	}

	const examRows = 4000
	exam, err := t.lesson(teacher.ensemble, examRows, t.seed+1)
	if err != nil {
		return nil, student{}, err
	}
	actual := t.validationY
	if actual == nil {
		actual = t.y.Pick(teacher.heldOutRows)
	}
	teacherErrors := meanSquaredErrors(teacher.heldOut, actual, rowset.Pick(t.weights, teacher.heldOutRows))
	losses := make([]float64, len(students)) // squared errors, as multiples of the teacher's
	for i, net := range networks {
		answers, err := net.Predict(exam.x)
		if err != nil {
			return nil, student{}, err
		}
		const negligible = 1e-7
		for j, added := range meanSquaredErrors(answers, exam.y, exam.weights) {
			losses[i] += (1 + added/(teacherErrors[j]+negligible)) / float64(t.outputs())
		}
	}
	// The held-out rows could not tell apart losses that are within about this factor.
	alike := 1 + max(0.04, 2/math.Sqrt(float64(actual.Len())))
	best := slices.IndexFunc(losses, func(loss float64) bool { return loss <= alike*floats.Min(losses) })
	return networks[best], students[best], nil
}

// meanSquaredErrors returns one for each column. weights may be nil.
func meanSquaredErrors(predicted *mat.Dense, actual *rowset.Matrix, weights []float64) []float64 {
	rows, cols := predicted.Dims()
	sums, total := make([]float64, cols), 0.0
	for i := range rows {
		weight := 1.0
		if weights != nil {
			weight = weights[i]
		}
		total += weight
		for j, v := range predicted.RawRowView(i) {
			sums[j] += weight * (v - actual.At(i, j)) * (v - actual.At(i, j))
		}
	}
	floats.Scale(1/total, sums)
	return sums
}

// lesson returns the teacher's answers for so many rows: real ones, and as many made up as it takes.
func (t *recipeTask) lesson(teacher Ensemble, rows int, seed uint64) (lesson, error) {
	x, sources := t.x.Augmented(rows, rowset.Rand(seed))
	answers, err := teacher.Predict(x)
	if err != nil {
		return lesson{}, err
	}
	return lesson{x: x, y: rowset.MatrixOf(answers), weights: rowset.Pick(t.weights, sources)}, nil
}

// trainStudent trains by Levenberg-Marquardt where that is affordable, a tiny network from several starts.
func (t *recipeTask) trainStudent(ctx context.Context, s student, l lesson, allowed time.Duration) (*Network, error) {
	const mostCurvatureWork, tiny, tinyStarts = 1.5e9, 40, 3
	var layers []Layer
	for _, units := range s.hidden {
		layers = append(layers, Dense{Units: units, Activation: Tanh{}, BiasInit: Normal{0.3}})
	}
	layers = append(layers, t.outputLayer())
	var links []radial.Bend
	if s.linked {
		layers = append(layers, bend{})
		for j, zero := range t.zero {
			ceiling := math.Log(2 * (floats.Max(mat.Col(nil, j, l.y)) - zero))
			links = append(links, radial.Bend{Gain: 1, Low: -50, High: max(ceiling, 1), ExpSlope: 1, Shift: zero})
		}
	}
	design, err := New(s.layout.ExpandedWidth(), layers...)
	if err != nil {
		return nil, err
	}

	weights, starts := float64(len(design.params)), 1
	if s.hidden != nil && weights <= tiny {
		starts = tinyStarts
	}
	// The decay keeps the weights finite where classes part cleanly, or a column is constant.
	training := Training{Optimizer: LevenbergMarquardt{}, Epochs: 80, WeightDecay: 1e-8, Weights: l.weights}
	if t.classify {
		training.Epochs, training.WeightDecay = 40, 1e-6
	}
	if allowed > 0 {
		training.TimeLimit = max(1, allowed/time.Duration(starts))
	}
	if float64(l.x.Len()*t.outputs())*weights*weights > mostCurvatureWork {
		training.Optimizer, training.WeightDecay, training.Float32 = Adam{Rate: 0.01}, 0, true
		training.Epochs, training.BatchSize = 100, 128
		training.Schedule = riseAndFall(training.Epochs, training.TimeLimit)
	}

	var best *Network
	leastLoss := math.Inf(1)
	for start := range starts {
		net := design.Clone()
		training.Seed = t.memberSeed(start)
		net.Init(training.Seed)
		copy(net.state, radial.StoreBends(links))
		result, err := net.Train(ctx, l.x.Expanded(s.layout), l.y, training)
		if err != nil {
			return nil, err
		}
		if best == nil || result.Loss < leastLoss {
			best, leastLoss = net, result.Loss
			best.fitResult = result
		}
	}
	return withExpansion(s.layout, best)
}
