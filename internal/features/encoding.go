package features

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/series"
)

// An Encoding turns a table's row into a network's inputs: the numbers of all
// its Inputs in turn, and then their codes. It never changes.
type Encoding struct {
	Inputs     []Input
	Projection *Projection // replaces the numbers by fewer; nil: none

	numbers int   // before the Projection
	levels  []int // of each code
	places  []place
}

// A place is where an input's first number is among the numbers, and its first code among the codes.
type place struct{ number, code int }

func newEncoding(inputs []Input) *Encoding {
	e := &Encoding{Inputs: inputs}
	for _, input := range inputs {
		e.places = append(e.places, place{number: e.numbers, code: len(e.levels)})
		numbers, levels := input.size()
		e.numbers += numbers
		e.levels = append(e.levels, levels...)
	}
	return e
}

// Numbers returns how many numbers an encoded row begins with.
func (e *Encoding) Numbers() int {
	if e.Projection != nil {
		return len(e.Projection.Offset)
	}
	return e.numbers
}

// Width returns the length of an encoded row.
func (e *Encoding) Width() int { return e.Numbers() + len(e.levels) }

// Layout returns the layout of an encoded row, with no soft limits.
func (e *Encoding) Layout() rowset.Layout {
	return rowset.Layout{Soft: make([]bool, e.Numbers()), Levels: e.levels}
}

// Sources returns, for each column of a row before any Projection, the input that it comes from.
func (e *Encoding) Sources() []int {
	var ofNumbers, ofCodes []int
	for j, input := range e.Inputs {
		numbers, levels := input.size()
		for range numbers {
			ofNumbers = append(ofNumbers, j)
		}
		for range levels {
			ofCodes = append(ofCodes, j)
		}
	}
	return append(ofNumbers, ofCodes...)
}

// Names returns the names of the inputs.
func (e *Encoding) Names() []string {
	names := make([]string, len(e.Inputs))
	for j, input := range e.Inputs {
		names[j] = input.About().Name
	}
	return names
}

// Read finds each input's column, and checks it.
func (e *Encoding) Read(find func(name string) (*series.Column, error)) (Columns, error) {
	sources := make([]*series.Column, len(e.Inputs))
	readers := map[*series.Column]string{}
	for j, input := range e.Inputs {
		name := input.About().Name
		source, err := find(name)
		if err != nil {
			return nil, err
		}
		if other, taken := readers[source]; taken {
			return nil, series.OneSourceError(other, name)
		}
		sources[j] = source
		readers[source] = name
	}
	columns := make(Columns, len(e.Inputs))
	err := parallel.EachColumn(len(columns), sources[0].Len(), func(j int) (err error) {
		columns[j], err = e.Inputs[j].Read(sources[j])
		return err
	})
	return columns, err
}

// BlockRows is how many encoded rows stay in the cache while the inputs are written into them.
func (e *Encoding) BlockRows() int { return min(384, max(1, 1<<16/(e.numbers+len(e.levels)))) }

// RowCost estimates the work of encoding a row, in multiplications.
func (e *Encoding) RowCost() float64 { return float64(200 * (e.numbers + len(e.levels))) }

// An Encoder is the memory that one goroutine needs to encode rows.
type Encoder struct {
	Encoding  *Encoding
	Unlimited bool // numbers are not clamped, so that their distance from the data shows

	plain, projected []float64
}

// Encode returns the rows from..to-1 of columns, encoded. They lie end to end,
// and are good until the next call.
func (c *Encoder) Encode(columns Columns, from, to int) kernel.Matrix {
	e := c.Encoding
	x := shaped(&c.plain, to-from, e.numbers+len(e.levels))
	for j, input := range e.Inputs {
		input.encode(block{
			data:      x.Data,
			stride:    x.Stride,
			number:    e.places[j].number,
			code:      e.numbers + e.places[j].code,
			unlimited: c.Unlimited,
		}, columns[j].slice(from, to))
	}
	if e.Projection == nil {
		return x
	}
	projected := shaped(&c.projected, x.Rows, e.Width())
	e.Projection.Apply(projected, x)
	return projected
}

// shaped views memory as a matrix, and grows it if need be.
func shaped(memory *[]float64, rows, cols int) kernel.Matrix {
	if len(*memory) < rows*cols {
		*memory = kernel.Aligned(rows * cols)
	}
	return kernel.Shaped(*memory, rows, cols)
}

// Dense returns all the rows of columns, encoded.
func (e *Encoding) Dense(columns Columns) *mat.Dense {
	x := (&Encoder{Encoding: e}).Encode(columns, 0, columns.Len())
	return mat.NewDense(x.Rows, x.Cols, x.Data[:x.Rows*x.Cols])
}

// Matrix returns all the rows of columns, encoded and rounded for training.
// The layout is e.Layout, with any soft limits.
func (e *Encoding) Matrix(columns Columns, layout rowset.Layout) *rowset.Matrix {
	const blocksPerTask = 64 // enough to repay an Encoder's memory
	m := rowset.NewMatrix(columns.Len(), layout)
	size := e.BlockRows()
	_ = parallel.InBlocks(m.Len(), blocksPerTask*size, e.RowCost(), func(from, to int) error { // none fails
		encoder := Encoder{Encoding: e}
		for ; from < to; from += size {
			x := encoder.Encode(columns, from, min(from+size, to))
			for i := range x.Rows {
				row := x.Row(i)
				for j, z := range row[:layout.Numbers()] {
					row[j] = Round(z)
				}
				m.SetRow(from+i, row)
			}
		}
		return nil
	})
	return m
}

// Slopes returns the derivatives by the inputs at the first row of columns, given
// those by the encoded row. A category or a missing value has none, and gets NaN.
func (e *Encoding) Slopes(columns Columns, byEncoded []float64) []float64 {
	if e.Projection != nil {
		byEncoded = e.Projection.slopes(byEncoded)
	}
	slopes := make([]float64, len(e.Inputs))
	for j, input := range e.Inputs {
		slopes[j] = math.NaN()
		if v := columns[j].At(0); !math.IsNaN(v) {
			slopes[j] = input.slope(byEncoded[e.places[j].number:], v)
		}
	}
	return slopes
}
