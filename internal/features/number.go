package features

import (
	"fmt"
	"math"
	"slices"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/series"
)

// A Number is a column of measurements. It gives one number, and a code that
// flags the missing values if training had any.
type Number struct{ savedNumber }

type savedNumber struct {
	Facts
	Scaling   Scaling
	Sentinels []float64 // values such as -999, which count as missing
	Met       int       // how many of those, the first, were met in training
	Holes     []float64 // from and to in turn: stretches between Min and Max without a training row
}

// Read implements [Input].
func (n *Number) Read(source *series.Column) (Values, error) {
	numbers, err := source.Floats()
	if slices.ContainsFunc(numbers, func(v float64) bool { return v < n.Min || v > n.Max }) {
		numbers = WithoutValues(numbers, n.Sentinels)
	}
	return ValuesOf(numbers), err
}

// ReadRow implements [Input].
func (n *Number) ReadRow(row series.Row, j int) (float64, error) {
	v, err := row.Number(j)
	return withoutValues(v, n.Sentinels), err
}

// Novelty implements [Input].
func (n *Number) Novelty(v float64) (Novelty, bool) {
	novelty := Novelty{Column: n.Name, Value: v, Min: n.Min, Max: n.Max}
	if math.IsNaN(v) {
		return novelty, !n.HadMissing
	}
	for k := 0; k < len(n.Holes); k += 2 {
		if n.Holes[k] < v && v < n.Holes[k+1] {
			novelty.Min, novelty.Max = n.Holes[k], n.Holes[k+1]
			return novelty, true
		}
	}
	return novelty, v < n.Min || v > n.Max
}

// Summary implements [Input].
func (n *Number) Summary() string {
	text := fmt.Sprintf("%.6g to %.6g%s", n.Min, n.Max, n.missingRemark())
	for _, v := range n.Sentinels[:n.Met] {
		text += fmt.Sprintf(", %v counts as missing", v)
	}
	return text
}

func (n *Number) size() (numbers int, levels []int) {
	if n.HadMissing {
		return 1, []int{1}
	}
	return 1, nil
}

func (n *Number) encode(b block, values Values) {
	for i := range values.Len() {
		v := values.At(i)
		b.setNumber(i, 0, n.Scaling.apply(v, b.unlimited))
		if n.HadMissing {
			b.setCode(i, 0, flag(math.IsNaN(v)))
		}
	}
}

func (n *Number) slope(byNumbers []float64, v float64) float64 {
	return byNumbers[0] * n.Scaling.slope(v)
}

func (n *Number) describe(d *description) {
	v := formula.NewNumbers(d.column(formula.Column{Name: n.Name}))
	d.addNumber(v, n.Scaling, n.Sentinels)
	if n.HadMissing {
		codes := map[float64]int{}
		for _, sentinel := range n.Sentinels {
			codes[sentinel] = flag(true)
		}
		d.addCode(v.Code(codes, flag(true), flag(false)))
	}
}

func (n *Number) saved() SavedInput { return SavedInput{Number: &n.savedNumber} }

func (s *savedNumber) open() (input Input, ok bool) {
	ok = s.Min <= s.Max && len(s.Holes)%2 == 0 && s.Met >= 0 && s.Met <= len(s.Sentinels)
	return &Number{*s}, ok && s.Scaling.valid()
}
