package backprop

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/metric"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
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
	// An error is no share of 0, so one at an actual value of 0 makes MAPE missing: NaN.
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
	y, err := check.FiniteDense("actual", actual)
	if err != nil {
		return Scores{}, err
	}
	p, err := check.FiniteDense("predicted", predicted)
	if err != nil {
		return Scores{}, err
	}
	rows, cols := y.Dims()
	if r, c := p.Dims(); r != rows || c != cols {
		return Scores{}, fmt.Errorf("backprop: actual is %d×%d, but predicted is %d×%d; "+
			"both need a row per sample and a column per output", rows, cols, r, c)
	}
	if names, err = namesOrNumbers(names, cols, "outputs"); err != nil {
		return Scores{}, err
	}
	all := Scores{Rows: rows, Outputs: make([]Scores, cols)}
	nextActual, nextPredicted := stats.ColumnReader(y, rowset.All(cols)), stats.ColumnReader(p, rowset.All(cols))
	for j := range cols {
		target, residuals := nextActual(), nextPredicted()
		floats.Sub(residuals, target)
		s, err := scoreOutput(target, residuals)
		if err != nil {
			return Scores{}, fmt.Errorf("backprop: the values in column %d differ by more than a float64 holds; "+
				"change their units", j)
		}
		s.Name = names[j]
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

// namesOrNumbers returns a name for each of n things: those given, or else their numbers.
func namesOrNumbers(names []string, n int, things string) ([]string, error) {
	if len(names) == 0 {
		return numberedNames(n), nil
	}
	if len(names) != n {
		return nil, fmt.Errorf("backprop: there are %d names for %d %s; give one each, or none", len(names), n, things)
	}
	return names, nil
}

func numberedNames(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}

// scoreOutput scores one output from its actual values and the errors on them.
func scoreOutput(actual, residuals []float64) (Scores, error) {
	lo, hi, err := stats.Range(actual)
	if err != nil {
		return Scores{}, err
	}
	under, over, err := stats.Range(residuals)
	if err != nil {
		return Scores{}, err
	}
	unit := stats.UnitFactor(max(-under, over))
	var squares, absolute, relative float64
	for i, residual := range residuals {
		e := math.Abs(residual) * unit
		squares += e * e
		absolute += e
		if residual != 0 {
			relative += math.Abs(residual / cmp.Or(actual[i], math.NaN()))
		}
	}
	n := float64(len(actual))
	s := Scores{
		Rows: len(actual),
		MSE:  squares / n / unit / unit,
		RMSE: math.Sqrt(squares/n) / unit,
		MAE:  absolute / n / unit,
		MAPE: relative / n,
	}
	_, deviation := stats.MeanAndDeviation(actual, lo, hi)
	switch {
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
			name, strconv.Itoa(s.Rows), report.Number(s.MSE), report.Number(s.RMSE),
			report.Number(s.MAE), report.Percent(s.MAPE), report.Score(s.R2),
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
	return report.Table(lines)
}

const (
	maxScoredClasses  = 4096 // bounds the confusion matrix to 128 MiB
	maxPrintedClasses = 20   // a wider confusion matrix fits no screen
	sumTolerance      = 1e-3 // of probabilities: allows for float32, or a few printed digits
)

// ClassificationScores measure how well predicted classes match the actual ones.
// They follow scikit-learn's definitions. A score that the data cannot give is
// missing: NaN, printed as a dash.
type ClassificationScores struct {
	Rows     int
	Accuracy float64 // the share of rows predicted rightly

	// LogLoss is the mean of −ln p, for the probability p given to the actual
	// class, kept 2⁻⁵² away from 0 and 1. It is missing without probabilities.
	LogLoss float64

	// Brier is the mean squared error of the probabilities: of one class if there
	// are two, and otherwise summed over all. It is missing without probabilities.
	Brier float64

	// Classes holds the scores of each class against all the others.
	Classes []ClassScores

	// Macro is the plain mean over the classes that are actual or predicted in
	// some row. Weighted is the mean weighted by each class's Rows. Both leave
	// out what is missing; with two classes, their AUC is the second's. The micro
	// averages of precision, recall and F1 all equal Accuracy.
	Macro, Weighted ClassScores

	// Confusion[i][j] counts the rows of Classes[i] predicted as Classes[j].
	Confusion [][]int
}

// ClassScores are the scores of one class against all others, or their average.
// Precision, Recall and F1 are 0 where they would be 0/0.
type ClassScores struct {
	Name      string
	Rows      int     // the rows actually of this class
	Precision float64 // the share of its predictions that are right
	Recall    float64 // the share of its rows that are found
	F1        float64 // the harmonic mean of Precision and Recall

	// AUC is the area under ROC: the chance that a row of the class gets a higher
	// probability of it than a row outside it does, a tie counting half. It is
	// missing (NaN) without probabilities, or if no row or every row has the class.
	AUC float64

	// ROC is the receiver operating characteristic: straight lines join its
	// points, from (0, 0) to (1, 1). It is nil for an average, or if AUC is missing.
	ROC []ROCPoint

	// AveragePrecision is the area under the curve of precision against recall.
	// Guessing gets the class's share of the rows. It is missing if AUC is.
	AveragePrecision float64

	// Calibration cuts the rows into up to ten bins of about equal size, by their
	// probability of the class. It is nil if ROC is.
	Calibration []CalibrationBin
}

// A CalibrationBin is some rows, the mean probability of a class that was
// predicted for them, and the share of them that actually are of that class.
type CalibrationBin struct {
	Rows              int
	Predicted, Actual float64
}

// A ROCPoint is the outcome of predicting a class wherever its probability is at
// least Threshold. A curve's first point has the threshold +Inf.
type ROCPoint struct {
	Threshold, FalsePositiveRate, TruePositiveRate float64
}

// ScoreLabels compares predicted labels with the actual ones, row by row.
// The result lists any given classes first, then all other labels, sorted; there
// may be 4096 in all. [FromOneHot] turns targets and outputs into labels.
//
// It is an error if no actual label is among the given classes. With none given,
// it is an error if the actual labels vary, yet none of them is ever predicted.
func ScoreLabels[L cmp.Ordered](actual, predicted []L, classes ...L) (ClassificationScores, error) {
	if len(actual) == 0 || len(actual) != len(predicted) {
		return ClassificationScores{}, fmt.Errorf("backprop: there are %d actual labels and %d predicted; "+
			"both need one per row, and at least one", len(actual), len(predicted))
	}
	known := classes
	if len(classes) == 0 && slices.ContainsFunc(actual, func(label L) bool { return label != actual[0] }) {
		known = predicted
	}
	classes, codes, err := rowset.EncodeLabels(classes, actual, predicted)
	err = cmp.Or(err, checkSomeKnown(actual, known))
	if err != nil {
		return ClassificationScores{}, err
	}
	s, err := countConfusion(classes, codes[0], codes[1])
	if err != nil {
		return ClassificationScores{}, err
	}
	s.average()
	return s, nil
}

// ScoreProbabilities is [ScoreLabels] for the likeliest class of each row, and
// scores the probabilities too. Each row of probabilities has a column for each of
// classes and sums to 1; with two classes a single column, the probability of the
// second, will do. An actual label that is not among classes, such as one that
// training never saw, becomes a further class with probability 0. If all are
// like that, it is an error.
//
// Where a row can have several labels at once, score each label's column alone.
func ScoreProbabilities[L cmp.Ordered](
	actual []L, probabilities mat.Matrix, classes []L,
) (ClassificationScores, error) {
	p, err := classColumns("probabilities", probabilities, len(classes))
	if err != nil {
		return ClassificationScores{}, err
	}
	rows, cols := p.Dims()
	if len(actual) != rows {
		return ClassificationScores{}, fmt.Errorf("backprop: there are %d actual labels for %d rows of probabilities; "+
			"give one per row", len(actual), rows)
	}
	if err := checkSomeKnown(actual, classes); err != nil {
		return ClassificationScores{}, err
	}
	classes, codes, err := rowset.EncodeLabels(classes, actual)
	if err != nil {
		return ClassificationScores{}, err
	}
	truth, predicted := codes[0], make([]int, rows)
	var loss, squares float64
	for i, class := range truth {
		row := p.RawRowView(i)
		predicted[i] = floats.MaxIdx(row)
		if floats.Min(row) < 0 || math.Abs(stats.Sum(row)-1) > sumTolerance {
			return ClassificationScores{}, fmt.Errorf("backprop: row %d does not hold probabilities, "+
				"which lie in [0, 1] and sum to 1; end the network with Softmax, or use FromOneHot and ScoreLabels", i)
		}
		given := 0.0
		if class < cols {
			given = row[class]
		}
		loss += metric.LogLoss(given)
		squares += (1 - given) * (1 - given)
		for j, v := range row {
			if j != class {
				squares += v * v
			}
		}
	}
	s, err := countConfusion(classes, truth, predicted)
	if err != nil {
		return ClassificationScores{}, err
	}
	s.LogLoss = loss / float64(rows)
	s.Brier = squares / float64(rows)
	if len(classes) == 2 {
		s.Brier /= 2
	}
	s.rankClasses(truth, p)
	s.average()
	return s, nil
}

// checkSomeKnown refuses labels that are all spelt unlike the known ones, if there are any.
func checkSomeKnown[L cmp.Ordered](labels, known []L) error {
	if len(known) == 0 || slices.Contains(known, labels[0]) {
		return nil
	}
	isKnown := map[L]bool{}
	for _, class := range known {
		isKnown[class] = true
	}
	if slices.ContainsFunc(labels, func(label L) bool { return isKnown[label] }) {
		return nil
	}
	list := func(all []L) string {
		distinct, _ := rowset.NumberDistinct(all)
		names := make([]string, len(distinct))
		for i, label := range distinct {
			names[i] = fmt.Sprint(label)
		}
		return report.Names(names)
	}
	return fmt.Errorf("backprop: none of the actual labels, %s, is one of the classes, %s; spell them alike",
		list(labels), list(known))
}

// countConfusion returns the scores that follow from the confusion matrix,
// but for the averages.
func countConfusion[L any](classes []L, actual, predicted []int) (ClassificationScores, error) {
	k := len(classes)
	if k > maxScoredClasses {
		return ClassificationScores{}, fmt.Errorf("backprop: %d classes pass the limit of %d; "+
			"if the labels are measurements, use ScoreRegression", k, maxScoredClasses)
	}
	s := ClassificationScores{
		Rows:      len(actual),
		LogLoss:   math.NaN(),
		Brier:     math.NaN(),
		Classes:   make([]ClassScores, k),
		Confusion: slices.Collect(slices.Chunk(make([]int, k*k), k)),
	}
	predictions := make([]int, k)
	for i, class := range actual {
		s.Confusion[class][predicted[i]]++
		s.Classes[class].Rows++
		predictions[predicted[i]]++
	}
	share := func(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }
	right := 0
	for i := range s.Classes {
		c, hits := &s.Classes[i], s.Confusion[i][i]
		c.Name = fmt.Sprint(classes[i])
		c.AUC, c.AveragePrecision = math.NaN(), math.NaN()
		c.Precision = share(hits, predictions[i])
		c.Recall = share(hits, c.Rows)
		c.F1 = share(2*hits, predictions[i]+c.Rows)
		right += hits
	}
	s.Accuracy = share(right, s.Rows)
	return s, nil
}

// rankClasses fills in the scores that go by the order of each class's probabilities.
func (s *ClassificationScores) rankClasses(actual []int, p *mat.Dense) {
	raw, scratch := p.RawMatrix(), make([]float64, s.Rows)
	for j := range s.Classes {
		c := &s.Classes[j]
		if c.Rows == 0 || c.Rows == s.Rows {
			continue
		}
		positive, negative := scratch[:0], scratch[c.Rows:c.Rows]
		for i, class := range actual {
			v := 0.0 // for a class that the model does not know
			if j < raw.Cols {
				v = raw.Data[i*raw.Stride+j]
			}
			if class == j {
				positive = append(positive, v)
			} else {
				negative = append(negative, v)
			}
		}
		ranking := metric.Rank(positive, negative)
		c.traceROC(ranking)
		c.AveragePrecision = ranking.AveragePrecision(1)
		for _, bin := range ranking.Bins(10) {
			c.Calibration = append(c.Calibration, CalibrationBin(bin))
		}
	}
}

// traceROC sets the corners of the ROC curve, and the area under it.
func (c *ClassScores) traceROC(r metric.Ranking) {
	positives, negatives := float64(len(r.Positive)), float64(len(r.Negative))
	curve := []ROCPoint{{Threshold: math.Inf(1)}}
	var last metric.Cut
	var area, lastUp, lastAcross float64
	for cut := range r.Cuts() {
		up, across := cut.TruePositives-last.TruePositives, cut.FalsePositives-last.FalsePositives
		area += across * (last.TruePositives + up/2)
		if len(curve) > 1 && up*lastAcross == across*lastUp { // no change of direction
			curve = curve[:len(curve)-1]
		}
		if len(curve) == cap(curve) { // Doubling copies a long curve less than append would.
			curve = slices.Grow(curve, len(curve))
		}
		curve = append(curve, ROCPoint{Threshold: cut.Threshold,
			FalsePositiveRate: cut.FalsePositives / negatives, TruePositiveRate: cut.TruePositives / positives})
		last, lastUp, lastAcross = cut, up, across
	}
	c.ROC, c.AUC = curve, area/(positives*negatives)
}

// average fills in Macro and Weighted.
func (s *ClassificationScores) average() {
	mean := func(name string, weight func(class int) int) ClassScores {
		m := ClassScores{Name: name, Rows: s.Rows}
		var total, ranked float64
		for i, c := range s.Classes {
			w := float64(weight(i))
			total += w
			m.Precision += w * c.Precision
			m.Recall += w * c.Recall
			m.F1 += w * c.F1
			if !math.IsNaN(c.AUC) {
				ranked += w
				m.AUC += w * c.AUC
				m.AveragePrecision += w * c.AveragePrecision
			}
		}
		m.Precision, m.Recall, m.F1 = m.Precision/total, m.Recall/total, m.F1/total
		m.AUC, m.AveragePrecision = m.AUC/ranked, m.AveragePrecision/ranked
		if len(s.Classes) == 2 {
			m.AUC = s.Classes[1].AUC // The first's is the same, until 1 − p rounds to ties.
		}
		return m
	}
	s.Weighted = mean("weighted", func(class int) int { return s.Classes[class].Rows })
	s.Macro = mean("macro", func(class int) int {
		predicted := slices.ContainsFunc(s.Confusion, func(row []int) bool { return row[class] > 0 })
		if predicted || s.Classes[class].Rows > 0 {
			return 1
		}
		return 0
	})
}

// headline leads with the rarest class if the classes are uneven, since accuracy then hides it.
func (s ClassificationScores) headline() string {
	accuracy := "accuracy " + report.Score(s.Accuracy)
	rest := fmt.Sprintf(", log-loss %s, Brier score %s", report.Score(s.LogLoss), report.Score(s.Brier))
	present := slices.DeleteFunc(slices.Clone(s.Classes), func(c ClassScores) bool { return c.Rows == 0 })
	if len(present) == 0 {
		return accuracy + rest
	}
	byRows := func(a, b ClassScores) int { return a.Rows - b.Rows }
	rare, common := slices.MinFunc(present, byRows), slices.MaxFunc(present, byRows)
	share := func(c ClassScores) float64 { return float64(c.Rows) / float64(s.Rows) }
	if !metric.Uneven(share(rare), len(present)) {
		return accuracy + rest
	}
	return fmt.Sprintf("%.60q, %s of the rows: recall %s, precision %s, average precision %s\n",
		rare.Name, report.Percent(share(rare)), report.Score(rare.Recall), report.Score(rare.Precision),
		report.Score(rare.AveragePrecision)) +
		fmt.Sprintf("%s (always %.60q: %s)%s", accuracy, common.Name, report.Score(share(common)), rest)
}

// String returns the scores as a table with a line for each class, followed,
// for up to 20 classes, by the confusion matrix. AP is average precision.
func (s ClassificationScores) String() string {
	text := s.headline() + "\n\n"
	lines := [][]string{{"class", "rows", "precision", "recall", "F1", "AUC", "AP"}}
	for _, c := range slices.Concat(s.Classes, []ClassScores{s.Macro, s.Weighted}) {
		line := []string{c.Name, strconv.Itoa(c.Rows)}
		for _, score := range []float64{c.Precision, c.Recall, c.F1, c.AUC, c.AveragePrecision} {
			line = append(line, report.Score(score))
		}
		lines = append(lines, line)
	}
	text += report.Table(lines)
	if len(s.Classes) > maxPrintedClasses || len(s.Confusion) != len(s.Classes) ||
		slices.ContainsFunc(s.Confusion, func(row []int) bool { return len(row) != len(s.Classes) }) {
		return text
	}
	lines = [][]string{{`actual \ predicted`}}
	for i, c := range s.Classes {
		lines[0] = append(lines[0], c.Name)
		line := []string{c.Name}
		for _, count := range s.Confusion[i] {
			line = append(line, strconv.Itoa(count))
		}
		lines = append(lines, line)
	}
	return text + "\n\n" + report.Table(lines)
}

// MarshalJSON writes a missing or infinite number, which JSON lacks, as null.
func (s Scores) MarshalJSON() ([]byte, error) { return report.JSON(s) }

// MarshalJSON is as [Scores.MarshalJSON].
func (s ClassificationScores) MarshalJSON() ([]byte, error) { return report.JSON(s) }

// MarshalJSON is as [Scores.MarshalJSON].
func (c ClassScores) MarshalJSON() ([]byte, error) { return report.JSON(c) }
