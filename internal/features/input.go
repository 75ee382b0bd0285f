// Package features turns a table's columns into the inputs of networks.
//
// [Survey] looks at the training rows and decides which columns are inputs, and
// of what kind. [Draft.Fit] then learns an [Encoding], which a model keeps.
package features

import (
	"math"

	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/series"
)

// An Input is how one column is read and encoded. Each kind of column is a type
// that has its encoding, its derivative and its export side by side.
type Input interface {
	// About returns what training showed of the column.
	About() *Facts
	// Read checks a table's column, and returns its values.
	Read(source *series.Column) (Values, error)
	// ReadRow is Read for the j-th value of one row. It does not allocate.
	ReadRow(row series.Row, j int) (float64, error)
	// Novelty reports whether a value is unlike those of training, and how. It leaves out the Row,
	// and the text of a new category.
	Novelty(v float64) (Novelty, bool)
	// Summary says in a line how the column is treated.
	Summary() string

	// size returns how many numbers the input gives, and the levels of each of its codes.
	size() (numbers int, levels []int)
	// encode writes a row of b for each of the values.
	encode(b block, values Values)
	// slope returns the derivative by v, given the derivatives by the input's numbers.
	slope(byNumbers []float64, v float64) float64
	// describe adds what encode computes to an export.
	describe(d *description)
	// saved returns the input as it stands in a file.
	saved() SavedInput
}

// Facts are what training showed of a column. The names of the fields are in users' files.
type Facts struct {
	Name       string
	HadMissing bool
	Min, Max   float64  // of a number, or of a time in seconds
	Levels     []string // of a category
}

// About returns f.
func (f *Facts) About() *Facts { return f }

func (f *Facts) missingRemark() string {
	if f.HadMissing {
		return ", some missing"
	}
	return ""
}

// A Novelty is a value unlike those of training, in the form of backprop.Novelty.
type Novelty struct {
	Row      int
	Column   string
	Category string
	Value    float64
	Min, Max float64

	AsMissing bool
}

// Values are a column as an Input reads it, with one number for each row: a
// number itself, a time in seconds, or the index of a category's level. NaN is a
// missing value, and series.Unseen a new category. They share the column's memory.
type Values struct {
	numbers []float64
	codes   []int32   // if numbers is nil; a negative one is missing
	ofCode  []float64 // the value of each code
	rows    []int     // which of those rows; nil: all
}

// ValuesOf returns numbers as Values, without a copy.
func ValuesOf(numbers []float64) Values { return Values{numbers: numbers} }

// Len returns the number of rows.
func (v *Values) Len() int {
	if v.rows != nil {
		return len(v.rows)
	}
	return max(len(v.numbers), len(v.codes))
}

// At returns the value of row i.
func (v *Values) At(i int) float64 {
	if v.rows != nil {
		i = v.rows[i]
	}
	if v.numbers != nil {
		return v.numbers[i]
	}
	if code := v.codes[i]; code >= 0 {
		return v.ofCode[code]
	}
	return math.NaN()
}

// Pick returns a view of the listed rows, or of all if the list is nil.
func (v Values) Pick(rows []int) Values {
	switch {
	case rows == nil:
	case v.rows == nil:
		v.rows = rows
	default:
		v.rows = rowset.Pick(v.rows, rows)
	}
	return v
}

// Floats returns a copy of the values.
func (v Values) Floats() []float64 {
	all := make([]float64, v.Len())
	for i := range all {
		all[i] = v.At(i)
	}
	return all
}

// slice returns a view of the rows from..to-1.
func (v Values) slice(from, to int) Values {
	switch {
	case v.rows != nil:
		v.rows = v.rows[from:to]
	case v.numbers != nil:
		v.numbers = v.numbers[from:to]
	default:
		v.codes = v.codes[from:to]
	}
	return v
}

// Columns holds the Values of each input.
type Columns []Values

// Len returns the number of rows.
func (c Columns) Len() int { return c[0].Len() }

// Pick returns a view of the listed rows.
func (c Columns) Pick(rows []int) Columns {
	picked := make(Columns, len(c))
	for j := range c {
		picked[j] = c[j].Pick(rows)
	}
	return picked
}

// A block is an input's part of some encoded rows.
type block struct {
	data         []float64
	stride       int
	number, code int  // where in a row the input's numbers and codes begin
	unlimited    bool // numbers are not clamped
}

func (b *block) setNumber(row, k int, v float64) { b.data[row*b.stride+b.number+k] = v }
func (b *block) setCode(row, k, code int)        { b.data[row*b.stride+b.code+k] = float64(code) }

// noCode stands for none of a code's levels.
const noCode = -1

// flag returns the code that marks a row, or noCode.
func flag(marked bool) int {
	if marked {
		return 0
	}
	return noCode
}
