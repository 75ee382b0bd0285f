package metric

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// A Kind says what the columns of the targets are.
type Kind int

// The kinds of targets.
const (
	Numbers Kind = iota // in any units
	Classes             // probabilities that sum to 1
	Flags               // probabilities of yes, each by itself
)

// A Metric holds the right answers, and sums up predictions of them in the one
// number by which models are compared.
type Metric struct {
	Kind    Kind
	Actual  *mat.Dense
	Names   []string  // of the columns
	Weights []float64 // of the rows; nil: all 1. A row of no weight is never read

	units []float64 // each column's standard deviation, for Numbers
}

// New returns a metric. At least one row must have a weight.
func New(kind Kind, actual *mat.Dense, names []string, weights []float64) (*Metric, error) {
	m := &Metric{Kind: kind, Actual: actual, Names: names, Weights: weights}
	if kind != Numbers {
		return m, nil
	}
	rows, nextColumn := m.Counted(rowset.All(m.Rows())), stats.ColumnReader(actual, rowset.All(len(names)))
	for _, name := range names {
		_, unit, err := stats.ZScore(rowset.Pick(nextColumn(), rows))
		if err != nil {
			return nil, fmt.Errorf("%w (in target %s)", err, name)
		}
		m.units = append(m.units, unit)
	}
	return m, nil
}

// Rows counts the rows, with or without weight.
func (m *Metric) Rows() int { return m.Actual.RawMatrix().Rows }

func (m *Metric) weight(row int) float64 {
	if m.Weights == nil {
		return 1
	}
	return m.Weights[row]
}

// Counted returns those of rows that have any weight. It overwrites the list.
func (m *Metric) Counted(rows []int) []int {
	return slices.DeleteFunc(rows, func(row int) bool { return m.weight(row) == 0 })
}

// Name says what Error measures.
func (m *Metric) Name() string {
	switch {
	case m.Kind != Numbers:
		return "log-loss"
	case len(m.units) > 1:
		return "relative RMSE"
	}
	return "RMSE"
}

// loss is that of one row's prediction. It has no units, so that no target outweighs another.
func (m *Metric) loss(row int, predicted []float64) (loss float64) {
	for j, actual := range m.Actual.RawRowView(row) {
		p := predicted[j]
		switch {
		case m.Kind == Numbers:
			residual := (p - actual) / m.units[j]
			loss += residual * residual / float64(len(predicted))
		case m.Kind == Flags:
			loss += (actual*LogLoss(p) + (1-actual)*LogLoss(1-p)) / float64(len(predicted))
		case actual > 0:
			loss += actual * LogLoss(p)
		}
	}
	return loss
}

// A Sum is a weighted sum of losses, and the sum of the weights.
type Sum struct{ Loss, Weight float64 }

// Add adds other to s.
func (s *Sum) Add(other Sum) {
	s.Loss += other.Loss
	s.Weight += other.Weight
}

// Sum adds up the losses of predicted, which has a row for each of rows.
func (m *Metric) Sum(rows []int, predicted *mat.Dense) Sum {
	return m.sum(rows, predicted.RawRowView)
}

func (m *Metric) sum(rows []int, predicted func(i int) []float64) (s Sum) {
	for i, row := range rows {
		if w := m.weight(row); w > 0 {
			s.Add(Sum{Loss: w * m.loss(row, predicted(i)), Weight: w})
		}
	}
	return s
}

// Baseline adds up the losses on rows of always answering with the mean of the training rows.
func (m *Metric) Baseline(train, rows []int) Sum {
	mean, total := make([]float64, len(m.Names)), 0.0
	for _, row := range train {
		total += m.weight(row)
		for j, v := range m.Actual.RawRowView(row) {
			mean[j] += m.weight(row) / total * (v - mean[j])
		}
	}
	return m.sum(rows, func(int) []float64 { return mean })
}

// Error turns a sum of losses into the measure.
func (m *Metric) Error(s Sum) float64 {
	mean := s.Loss / s.Weight
	switch {
	case m.Kind != Numbers:
		return mean
	case len(m.units) > 1:
		return math.Sqrt(mean)
	}
	return math.Sqrt(mean) * m.units[0]
}

// StandardError says how far the measure might move on other rows like these.
func (m *Metric) StandardError(rows []int, predicted *mat.Dense) float64 {
	all := m.Sum(rows, predicted)
	mean, deviation := all.Loss/all.Weight, 0.0
	if !check.IsFinite(mean) {
		return math.Inf(1)
	}
	for i, row := range rows {
		difference := m.loss(row, predicted.RawRowView(i)) - mean
		deviation = math.Hypot(deviation, math.Sqrt(m.weight(row)/all.Weight)*difference)
	}
	distinct := min(len(rows), m.Rows()) // holding a row out again tells nothing new
	higher := mean + deviation/math.Sqrt(float64(max(distinct-1, 1)))
	return m.Error(Sum{Loss: higher, Weight: 1}) - m.Error(all)
}
