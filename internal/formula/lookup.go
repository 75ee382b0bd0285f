package formula

import (
	"maps"
	"slices"
)

// Join is its arguments end to end.
type Join struct{}

// NewJoin returns parts end to end, leaving out those that are nil.
func NewJoin(parts ...*Value) *Value {
	joined := &Value{Op: Join{}}
	for _, part := range parts {
		if part != nil {
			joined.Args = append(joined.Args, part)
			joined.Width += part.Width
		}
	}
	switch len(joined.Args) {
	case 0:
		return nil
	case 1:
		return joined.Args[0]
	}
	return joined
}

// Pick is the elements of its argument at Indices.
type Pick struct{ Indices []int }

// IsRun reports whether the indices count up by ones.
func (p Pick) IsRun() bool {
	for i, index := range p.Indices {
		if index != p.Indices[0]+i {
			return false
		}
	}
	return true
}

// Pick returns the elements of v at the indices, or nil if there are none.
func (v *Value) Pick(indices ...int) *Value {
	pick := Pick{Indices: indices}
	switch {
	case len(indices) == 0:
		return nil
	case len(indices) == v.Width && pick.IsRun():
		return v
	}
	return v.derive(pick, len(indices))
}

// Slice returns the elements of v from one index up to another, or nil if there are none.
func (v *Value) Slice(from, to int) *Value {
	var indices []int
	for i := from; i < to; i++ {
		indices = append(indices, i)
	}
	return v.Pick(indices...)
}

// Code is the code of its argument, a single number, which must equal a key exactly.
type Code struct {
	Codes           map[float64]int
	Missing, Unseen int // for NaN, and for any other number
}

// Code returns the code of v, which has a width of 1.
func (v *Value) Code(codes map[float64]int, missing, unseen int) *Value {
	return v.derive(Code{Codes: codes, Missing: missing, Unseen: unseen}, 1)
}

// Sorted returns the levels of a [Code] or a [Category] in rising order, each with its code.
func Sorted[K string | float64](codesByLevel map[K]int) (levels []K, codes []int) {
	levels = slices.Sorted(maps.Keys(codesByLevel))
	for _, level := range levels {
		codes = append(codes, codesByLevel[level])
	}
	return levels, codes
}

// OneHot is Levels[j] zeros for element j of its argument, with a 1 at that code if it is among them.
type OneHot struct{ Levels []int }

// OneHot returns the indicators of the codes in v, or nil if there are no levels.
func (v *Value) OneHot(levels []int) *Value {
	width := Starts(levels)[len(levels)]
	if width == 0 {
		return nil
	}
	return v.derive(OneHot{Levels: levels}, width)
}

// Starts returns where each of some parts begins when they lie end to end, and then where the last ends.
func Starts(sizes []int) []int {
	starts := make([]int, 1+len(sizes))
	for i, size := range sizes {
		starts[i+1] = starts[i] + size
	}
	return starts
}

// Tables is a table for each element of a vector, one below the other.
type Tables struct {
	Width   int
	Heights []int
	Values  []float64 // row-major
}

func stack(width int, tables [][]float64) Tables {
	stacked := Tables{Width: width, Values: slices.Concat(tables...)}
	for _, table := range tables {
		stacked.Heights = append(stacked.Heights, len(table)/width)
	}
	return stacked
}

// Rows is, for each code in its argument, that row of its table, or zeros if there is none.
type Rows struct{ Tables }

// Rows returns the rows that the codes in v pick, side by side. Element j picks from tables[j].
func (v *Value) Rows(width int, tables [][]float64) *Value {
	return v.derive(Rows{Tables: stack(width, tables)}, v.Width*width)
}

// Interpolate is, for each element of its argument, a mix of the rows at the knots on either side.
type Interpolate struct {
	Tables
	Knots []float64 // one for each row
}

// Interpolate returns rows side by side. For element j they run straight between those of
// tables[j], which are finite and stand at the rising knots[j], and are flat beyond the ends.
func (v *Value) Interpolate(width int, knots, tables [][]float64) *Value {
	op := Interpolate{Tables: stack(width, tables), Knots: slices.Concat(knots...)}
	return v.derive(op, v.Width*width)
}
