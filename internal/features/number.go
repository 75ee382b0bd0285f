package features

import (
	"fmt"
	"math"
	"slices"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/report"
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
	Percent   bool      // training's values were written with percent signs, or may have been
}

// Read implements [Input].
func (n *Number) Read(source *series.Column) (Values, error) {
	numbers, err := source.Floats()
	for i := 0; source.MayHaveNotations() && err == nil && i < len(numbers); i++ {
		if doubt := n.doubt(numbers[i], source.Notation(i)); doubt != "" {
			err = fmt.Errorf("backprop: %s: the value is %s", source.Place(i), doubt)
		}
	}
	if slices.ContainsFunc(numbers, func(v float64) bool { return v < n.Min || v > n.Max }) {
		numbers = WithoutValues(numbers, n.Sentinels)
	}
	return ValuesOf(numbers), err
}

// ReadRow implements [Input].
func (n *Number) ReadRow(row series.Row, j int) (float64, error) {
	v, notation, err := row.Number(j)
	if notation != cell.Ordinary {
		if doubt := n.doubt(v, notation); doubt != "" {
			return 0, row.Refuse(j, ", "+doubt)
		}
	}
	return withoutValues(v, n.Sentinels), err
}

// doubt says why a value in some notation is unlikely to mean v, or returns "".
func (n *Number) doubt(v float64, notation cell.Notation) string {
	const tooLargeForShares = 10 // for the median, which is the Fill
	isBit := func(v float64) bool { return v == 0 || v == 1 }
	switch {
	case notation == cell.Truth && !(isBit(n.Min) && isBit(n.Max)):
		return fmt.Sprintf("a truth value, but training had numbers from %s; give a number", n.span())
	case notation != cell.Percentage || n.Percent || v == 0:
	case math.Abs(n.Scaling.Fill) >= tooLargeForShares, n.beyond(100*v) < n.beyond(v):
		return fmt.Sprintf("a percentage, which is read as %v, but training had numbers from %s; "+
			"leave out the percent sign", v, n.span())
	}
	return ""
}

// beyond returns how far v lies outside the training range.
func (n *Number) beyond(v float64) float64 { return max(0, n.Min-v, v-n.Max) }

func (n *Number) span() string { return report.Digits(n.Min, 6) + " to " + report.Digits(n.Max, 6) }

// Novelty implements [Input]. It also takes a value as it was written, before a sentinel is made missing.
func (n *Number) Novelty(v float64) (Novelty, bool) {
	novelty := Novelty{Column: n.Name, Value: v, Min: n.Min, Max: n.Max}
	if math.IsNaN(v) {
		return novelty, !n.HadMissing
	}
	if k := slices.Index(n.Sentinels, v); k >= 0 {
		novelty.AsMissing = true
		return novelty, k >= n.Met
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
	text := n.span() + n.missingRemark()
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
