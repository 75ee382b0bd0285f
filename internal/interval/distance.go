package interval

import (
	"math"
	"slices"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/rowset"
)

// A Distance says how far a row lies from the training rows, in units of how much
// the target could change unseen on the way. A few balls cover those rows, and
// inside any ball the distance is 0. Its zero value is 0 everywhere.
type Distance struct {
	Weights []float64 // for each number: how sharply the target can change with it
	Centers []float64 // of the balls, row by row, in weighted numbers
	Radii   []float64
	Lines   []Line
	Unseen  []float64 // for each code: the distance if it is -1, which in training it never was
}

// A Line is a number that a model follows far beyond the training rows, so that its error grows in proportion.
type Line struct {
	Column   int
	From, To float64 // in training
	Slope    float64 // of the widening
}

// beyond returns how far v is from the stretch from..to.
func beyond(v, from, to float64) float64 { return max(from-v, v-to, 0) }

func beyondFormula(v *formula.Value, from, to float64) *formula.Value {
	before := v.By(formula.Mul, -1).By(formula.Add, from)
	return v.By(formula.Sub, to).With(formula.Max, before).By(formula.Max, 0)
}

// compress draws long tails in, yet goes on rising.
func compress(z float64) float64 { return z / math.Sqrt(math.Sqrt(1+z*z)) }

// reach is how many deviations a 90% interval widens by, for each unit of distance at first.
const reach = 2

// at returns the widening of a 90% interval. It grows ever more slowly, as do the changes of most targets.
// It overwrites far, which holds the row's numbers without any limit.
func (d *Distance) at(row, far []float64) float64 {
	if len(d.Radii) == 0 {
		return 0
	}
	alongLines := 0.0
	for _, l := range d.Lines {
		alongLines += l.Slope * beyond(far[l.Column], l.From, l.To)
	}
	numbers := len(d.Weights)
	d.place(far[:numbers])
	nearest := math.Inf(1)
	for k, radius := range d.Radii {
		nearest = min(nearest, math.Sqrt(squaredDistance(far, d.Centers[k*numbers:][:numbers]))-radius)
	}
	distance := max(nearest, 0)
	for j, code := range row[numbers:][:len(d.Unseen)] {
		if code < 0 {
			distance += d.Unseen[j]
		}
	}
	return reach*math.Log(1+distance) + alongLines
}

// place turns numbers into a point among the balls.
func (d *Distance) place(numbers []float64) {
	for j, z := range numbers {
		numbers[j] = compress(z) * d.Weights[j]
	}
}

func squaredDistance(a, b []float64) (sum float64) {
	for j, v := range b {
		sum += (a[j] - v) * (a[j] - v)
	}
	return sum
}

func (d *Distance) describe(row, far *formula.Value) *formula.Value {
	distance := formula.NewConstant(0)
	if far != nil {
		root := far.With(formula.Mul, far).By(formula.Add, 1).Apply(formula.Sqrt, 0).Apply(formula.Sqrt, 0)
		point := far.With(formula.Div, root).Combine(formula.Mul, d.Weights)
		outside := point.SquaredDistances(d.Centers).Apply(formula.Sqrt, 0).Combine(formula.Sub, d.Radii)
		distance = outside.Minimum().By(formula.Max, 0)
	}
	if codes := row.Slice(len(d.Weights), row.Width); codes != nil {
		distance = distance.With(formula.Add, codes.By(formula.Less, 0).Combine(formula.Mul, d.Unseen).Sum())
	}
	widening := distance.By(formula.Add, 1).Apply(formula.Log, 0).By(formula.Mul, reach)
	for _, l := range d.Lines {
		widening = widening.With(formula.Add, beyondFormula(far.Pick(l.Column), l.From, l.To).By(formula.Mul, l.Slope))
	}
	return widening
}

func (d *Distance) fits(layout rowset.Layout) bool {
	if len(d.Radii) == 0 {
		return true
	}
	sizes := slices.Concat(d.Weights, d.Radii, d.Unseen)
	for _, l := range d.Lines {
		if l.Column < 0 || l.Column >= layout.Numbers() {
			return false
		}
		sizes = append(sizes, l.Slope, l.To-l.From)
	}
	return len(d.Weights) == layout.Numbers() && len(d.Unseen) == len(layout.Levels) &&
		int64(len(d.Centers)) == int64(len(d.Radii))*int64(len(d.Weights)) &&
		kernel.Finite(d.Centers) && kernel.Finite(sizes) && slices.Min(sizes) >= 0
}
