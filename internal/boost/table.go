// Package boost grows oblivious trees by gradient boosting (Friedman, 2001), and
// beside them an effect for each level of a code and each repeated value of a number.
package boost

import (
	"math"
	"slices"

	"github.com/backprop/backprop/internal/lookup"
	"github.com/backprop/backprop/internal/rowset"
)

const (
	mostThresholds = 255 // so that a bin is a byte
	fewestLevels   = 5   // with fewer, trees need no help from effects
)

// A Survey is what boosting needs to know of the inputs. It does not look at the
// targets, so one serves every fold.
type Survey struct {
	thresholds [][]float64    // for each number
	late       []bool         // for each number: trees use it only once the others have had their turn
	counts     [][]int        // for each code: the rows at each level
	effects    []lookup.Table // the inputs that may have effects
}

// NewSurvey looks over the rows of x. A late number, such as time, could stand
// in for other inputs on these rows but not on new ones. late may be nil.
func NewSurvey(x *rowset.Matrix, late []bool) *Survey {
	layout := x.Layout()
	s := &Survey{thresholds: make([][]float64, layout.Numbers()), late: make([]bool, layout.Numbers())}
	copy(s.late, late)
	lookup.EachTally(x, func(j int, tally lookup.Tally) {
		s.thresholds[j] = thresholdsOf(tally)
		if !s.late[j] && repeats(tally) {
			s.effects = append(s.effects, lookup.Table{Input: j, Knots: slices.Clone(tally.Values)})
		}
	})
	for j, levels := range layout.Levels {
		s.counts = append(s.counts, make([]int, levels))
		if levels >= fewestLevels {
			s.effects = append(s.effects, lookup.Table{Input: layout.Numbers() + j, Levels: levels})
		}
	}
	for i := range x.Len() {
		_, codes := x.Stored(i)
		for j, code := range codes {
			if code >= 0 {
				s.counts[j][code]++
			}
		}
	}
	return s
}

// thresholdsOf returns points halfway between neighbouring values, at their quantiles.
func thresholdsOf(t lookup.Tally) (thresholds []float64) {
	for _, i := range t.Quantiles(mostThresholds) {
		if i+1 < len(t.Values) {
			thresholds = append(thresholds, (t.Values[i]+t.Values[i+1])/2)
		}
	}
	return thresholds
}

// repeats reports whether a number has so few values that each could mean something of its own.
func repeats(t lookup.Tally) bool {
	const mostValues, fewestRowsEach = 2048, 4
	return len(t.Values) >= fewestLevels && len(t.Values) <= min(mostValues, t.Rows/fewestRowsEach)
}

// IsSparse reports whether most rows of code j are at levels so rare that a
// model which may use it freely would learn their noise.
func (s *Survey) IsSparse(j int) bool {
	const fewLevels, enoughRows = 20, 30
	balance := 0
	for _, count := range s.counts[j] {
		if count < enoughRows {
			balance += count
		} else {
			balance -= count
		}
	}
	return len(s.counts[j]) > fewLevels && balance > 0
}

// A feature is something that trees may ask about.
type feature struct {
	input      int // of the trees; see Model
	thresholds []float64
	bins       []uint8 // for each row, how many of the thresholds it is above
	late       bool
}

// rows are a Booster's own: first those that it trains on, shuffled, then those held out.
type rows struct {
	x, heldOut *rowset.Matrix
	order      []int32
}

func (r *rows) training() int { return len(r.order) }

func (r *rows) all() int {
	if r.heldOut == nil {
		return len(r.order)
	}
	return len(r.order) + r.heldOut.Len()
}

func (r *rows) stored(i int) (numbers []float32, codes []int16) {
	if i < len(r.order) {
		return r.x.Stored(int(r.order[i]))
	}
	return r.heldOut.Stored(i - len(r.order))
}

// readInputs makes the features that are inputs as they stand, and finds each
// row's level for each effect. It visits a row once, as they lie far apart in memory.
func (b *Booster) readInputs(s *Survey) {
	numbers := len(s.thresholds)
	for j, thresholds := range s.thresholds {
		b.addFeature(feature{input: j, thresholds: thresholds, late: s.late[j]})
	}
	for j, counts := range s.counts {
		if len(counts) <= 2 {
			b.addFeature(feature{input: numbers + j, thresholds: []float64{float64(len(counts)) - 1.5}})
		}
	}
	for _, table := range s.effects {
		b.effects = append(b.effects, newEffect(table, b.outputs, b.rows.all()))
	}
	for i := range b.rows.all() {
		values, codes := b.rows.stored(i)
		input := func(j int) float64 {
			if j < numbers {
				return float64(values[j])
			}
			return float64(codes[j-numbers])
		}
		for k := range b.features {
			f := &b.features[k]
			f.bins[i] = uint8(lookup.CountBelow(f.thresholds, input(f.input)))
		}
		for _, e := range b.effects {
			e.place(i, input(e.Input))
		}
	}
}

func (b *Booster) addFeature(f feature) {
	if len(f.thresholds) > 0 {
		f.bins = make([]uint8, b.rows.all())
		b.features = append(b.features, f)
	}
}

// encodeCodes gives trees an order for each code's levels: their mean targets.
func (b *Booster) encodeCodes(s *Survey) {
	const mostOutputs = 8
	input := b.rows.x.Layout().Width()
	codes := make([]int16, b.rows.all())
	for j, counts := range s.counts {
		if len(counts) <= 2 || s.IsSparse(j) {
			continue
		}
		for i := range codes {
			_, row := b.rows.stored(i)
			codes[i] = row[j]
		}
		for output := range min(b.outputs, mostOutputs) {
			means, values := b.levelMeans(codes, len(counts), output)
			table := lookup.Table{Input: len(s.thresholds) + j, Width: 1, Levels: len(counts)}
			b.means = append(b.means, Lookup{Table: table, Numbers: means})
			b.addMeans(input, means, values)
			input++
		}
	}
}

// levelMeans returns how far each level's mean target is from that of all rows, and
// that number for each row. Where levels are small, a training row's own target would
// show in it, so it is given the mean of the rows before it (Prokhorenkova et al., 2018).
func (b *Booster) levelMeans(codes []int16, levels, output int) (means []float64, values []float32) {
	const priorRows, plentyOfRows = 2, 200
	n := b.rows.training()
	y, center := b.targets[output*n:][:n], b.meanTarget(output)
	sums, weights := make([]float64, levels), slices.Repeat([]float64{priorRows}, levels)
	values = make([]float32, len(codes))
	for i, code := range codes[:n] {
		if code >= 0 {
			values[i] = float32(sums[code] / weights[code])
			sums[code] += b.weights[i] * (y[i] - center)
			weights[code] += b.weights[i]
		}
	}
	for level := range sums {
		sums[level] = float64(float32(sums[level] / weights[level]))
	}
	for i, code := range codes {
		if code >= 0 && (i >= n || n >= plentyOfRows*levels) {
			values[i] = float32(sums[code])
		}
	}
	return sums, values
}

// addMeans adds a feature whose thresholds lie between the levels' means.
func (b *Booster) addMeans(input int, means []float64, values []float32) {
	distinct := slices.Compact(slices.Sorted(slices.Values(means)))
	tally := lookup.Tally{Values: distinct, Counts: slices.Repeat([]int{1}, len(distinct)), Rows: len(distinct)}
	f := feature{input: input, thresholds: thresholdsOf(tally), bins: make([]uint8, len(values))}
	for i, v := range values {
		f.bins[i] = uint8(lookup.CountBelow(f.thresholds, float64(v)))
	}
	if len(f.thresholds) > 0 {
		b.features = append(b.features, f)
	}
}

// logOf is the logarithm, kept finite.
func logOf(v float64) float64 { return math.Log(max(v, 1e-6)) }
