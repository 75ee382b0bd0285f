package features

import (
	"math"
	"slices"

	"github.com/backprop/backprop/internal/rowset"
)

// How far beyond the training values a number is clamped, in spans of those values.
const (
	usualReach    = 0.5
	wideReach     = 3 // among many like columns, such as a spectrum's, few show their slopes alone
	straightReach = 12
)

// wideNumbers is how many numbers make a table wide.
const wideNumbers = 20

// limitNumbers decides how far the model follows each number beyond its training
// values: far if a target follows it in a straight line, and otherwise a little
// way, so that a wild value does little harm. It returns the straight ones,
// and the errors of the lines.
func limitNumbers(used []*surveyed, y Targets) (straight map[*surveyed]bool, lineErrors map[int]float64) {
	e := newEncoding(inputsOf(used))
	reach := usualReach
	if !y.Classes && e.Numbers() >= wideNumbers {
		reach = wideReach
	}
	var numbers []*tameNumber
	for j, s := range used {
		if n, ok := s.input.(*Number); ok {
			t := &tameNumber{surveyed: s, scaling: &n.Scaling, place: e.places[j].number}
			t.lo, t.hi = tameRange(s.values, s.sample)
			t.scaling.clampBeyond(t.lo, t.hi, reach)
			numbers = append(numbers, t)
		}
	}
	if y.Classes || numbers == nil {
		return nil, nil
	}
	rows := slices.DeleteFunc(evidenceRows(y.Len(), e.Width()), func(row int) bool {
		return slices.ContainsFunc(numbers, func(t *tameNumber) bool { return t.wild(t.values.At(row)) })
	})
	straight, lineErrors = map[*surveyed]bool{}, map[int]float64{}
	for _, sample := range sampleTargets(e, valuesOf(used), y, rows) {
		line := regress(sample.y, slices.Concat(sample.numbers, sample.levels))
		if line != nil {
			lineErrors[sample.target] = math.Sqrt(line.noise)
		}
		slopes := sample.straightSlopes(line)
		for _, t := range numbers {
			if slope := slopes[t.place]; slope != 0 && !straight[t.surveyed] {
				straight[t.surveyed] = true
				t.dropFalseValues(y, sample.target, slope)
				t.scaling.clampBeyond(t.lo, t.hi, straightReach)
			}
		}
	}
	return straight, lineErrors
}

// A tameNumber is a number with the range of its values that are not wild.
type tameNumber struct {
	*surveyed
	scaling *Scaling
	place   int // among the encoded numbers
	lo, hi  float64
}

func (t *tameNumber) wild(v float64) bool { return v < t.lo || v > t.hi }

// tameRange leaves out the few values that lie several times farther out than all the others span.
func tameRange(values Values, sample []float64) (lo, hi float64) {
	const fewestRows, farApart = 8, 4
	n := len(sample)
	few := max(1, n/200)
	if n < fewestRows || sample[few] == sample[n-1-few] {
		return sample[0], sample[n-1]
	}
	from, to := sample[few], sample[n-1-few]
	return rangeOf(values, func(v float64) bool { return max(from-v, v-to) > farApart*(to-from) })
}

// dropFalseValues replaces, for training, each wild value whose target is not on the line.
// With the clamp so far out, one such slip would tilt the line.
func (t *tameNumber) dropFalseValues(y Targets, target int, slope float64) {
	if !t.wild(t.sample[0]) && !t.wild(t.sample[len(t.sample)-1]) {
		return
	}
	values := t.values.Floats()
	for row, v := range values {
		onLine := slope * (v - t.scaling.Center) / t.scaling.Scale
		actual := y.At(row, target)
		if t.wild(v) && !(math.Abs(actual-onLine) < math.Abs(actual)) {
			values[row] = t.scaling.Fill
		}
	}
	t.values = ValuesOf(values)
}

// bendsOf returns the terms that show a bend in a number's effect:
// its square, and the part that a soft limit would cut off it.
func bendsOf(z []float64) [][]float64 {
	squares, tails := make([]float64, len(z)), make([]float64, len(z))
	for i, v := range z {
		limited := rowset.SoftLimit(v)
		squares[i], tails[i] = limited*limited, v-limited
	}
	return [][]float64{squares, tails}
}

// straightSlopes returns the target's slope on each number that it plainly
// follows, with no sign of a bend; and 0 for the others.
//
// Where the table is too wide to fit all at once, each number is judged alone.
// So are slopes too, since like columns hide each other's.
func (s *targetSample) straightSlopes(line *regression) []float64 {
	const plain, bent = 25, 11 // as χ²
	var bends [][]float64
	for _, z := range s.numbers {
		bends = append(bends, bendsOf(z)...)
	}
	curve := regress(s.y, slices.Concat(bends, s.numbers, s.levels))
	slopes := make([]float64, len(s.numbers))
	for j, z := range s.numbers {
		ownCurve, first := curve, 2*j
		if curve == nil {
			ownCurve, first = regress(s.y, [][]float64{bends[2*j], bends[2*j+1], z}), 0
		}
		if ownCurve != nil && ownCurve.jointEvidence(first, first+1) > bent {
			continue
		}
		if line != nil && line.evidence(j) > plain {
			slopes[j] = line.coefficients[j]
		} else if alone := regress(s.y, [][]float64{z}); alone != nil && alone.evidence(0) > plain {
			slopes[j] = alone.coefficients[0]
		}
	}
	return slopes
}
