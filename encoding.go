package backprop

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/series"
)

// An inputEncoding turns a table's row into a network's inputs. It is plain data.
//
// The row begins as Slots zeros, and each column writes its own. The first
// Numbers slots hold scaled numbers; the rest are 0 or 1, for categories and
// missing numbers. A Projection then replaces the numbers by fewer.
type inputEncoding struct {
	Columns        []inputColumn
	Slots, Numbers int
	Projection     *projection // nil: none
}

// noSlot stands for a slot where nothing is written.
const noSlot = -1

// softLimit is the bound that softly limited numbers approach.
const softLimit = 3

// An inputColumn is how one column is encoded: as a category if it has Levels,
// and otherwise as a number.
type inputColumn struct {
	Name        string
	MissingSlot int  // is 1 where the value is missing; may be noSlot
	HadMissing  bool // in training

	// A number v, or Fill if it is missing, gives z = (v − Center) / Scale.
	// Slot gets z or, if Soft, z / √(1 + (z/softLimit)²).
	Slot                int
	Fill, Center, Scale float64
	Soft                bool
	Min, Max            float64 // in training

	// A category sets one slot to 1. Levels may share a slot, and any may be noSlot.
	Levels     []string
	LevelSlots []int // for each level
	UnseenSlot int   // for any other value
	Numeric    bool  // the column held numbers, so exports take numbers
	index      series.LevelIndex
}

func (c *inputColumn) isCategory() bool { return len(c.Levels) > 0 }

// scaled returns what Slot gets for v, which is not missing.
func (c *inputColumn) scaled(v float64) float64 {
	z := (v - c.Center) / c.Scale
	switch {
	case !c.Soft:
		return z
	case math.Abs(z) > 1e100: // the square would overflow
		return math.Copysign(softLimit, z)
	}
	return z / math.Sqrt(1+z*z*(1.0/(softLimit*softLimit)))
}

// putNumber encodes v, which is NaN if it is missing, into slots.
func (c *inputColumn) putNumber(slots []float64, v float64) {
	if math.IsNaN(v) {
		v = c.Fill
		c.putLevel(slots, series.Missing)
	}
	slots[c.Slot] = c.scaled(v)
}

// putLevel encodes a code from c.index into slots.
func (c *inputColumn) putLevel(slots []float64, code int32) {
	if slot := c.slotOf(code); slot != noSlot {
		slots[slot] = 1
	}
}

func (c *inputColumn) slotOf(code int32) int {
	switch {
	case code >= 0:
		return c.LevelSlots[code]
	case code == series.Missing:
		return c.MissingSlot
	}
	return c.UnseenSlot
}

// width returns the number of inputs that the networks get.
func (e *inputEncoding) width() int { return e.Slots - e.Numbers + e.numericWidth() }

// numericWidth returns how many of those, the first, are numbers.
func (e *inputEncoding) numericWidth() int {
	if e.Projection == nil {
		return e.Numbers
	}
	return len(e.Projection.Offset)
}

func (e *inputEncoding) names() []string {
	names := make([]string, len(e.Columns))
	for j := range names {
		names[j] = e.Columns[j].Name
	}
	return names
}

// columnValues is a table's column as an inputColumn takes it. It is only read.
type columnValues struct {
	numbers []float64 // for a number: finite, or NaN where missing
	codes   []int32   // for a category: from its index
}

// read checks the values of source, a table's column of the same name.
func (c *inputColumn) read(source *series.Column) (v columnValues, err error) {
	if c.isCategory() {
		return columnValues{codes: c.index.Column(source)}, nil
	}
	v.numbers, err = source.Floats()
	return v, err
}

// inputValues holds the values for each of an encoding's Columns.
type inputValues []columnValues

func (v inputValues) rows() int { return max(len(v[0].numbers), len(v[0].codes)) }

func (v inputValues) pickRows(rows []int) inputValues {
	picked := make(inputValues, len(v))
	for j := range v {
		picked[j] = v[j].pick(rows)
	}
	return picked
}

// read finds and checks the input columns of t, which must have rows.
func (e *inputEncoding) read(t *Table) (inputValues, error) {
	if err := checkHasRows(t); err != nil {
		return nil, err
	}
	sources, readers := make([]*series.Column, len(e.Columns)), map[*series.Column]string{}
	for j := range e.Columns {
		source, err := t.column(e.Columns[j].Name)
		if err != nil {
			return nil, err
		}
		if other, taken := readers[source]; taken {
			return nil, series.OneSourceError(other, e.Columns[j].Name)
		}
		sources[j], readers[source] = source, e.Columns[j].Name
	}
	values := make(inputValues, len(e.Columns))
	return values, parallel.EachColumn(len(values), t.Len(), func(j int) (err error) {
		values[j], err = e.Columns[j].read(sources[j])
		return err
	})
}

// fill sets slots, whose rows lie end to end, from the rows of values that begin at from.
func (e *inputEncoding) fill(slots kernel.Matrix, values inputValues, from int) {
	clear(slots.Data[:slots.Rows*e.Slots])
	for j := range e.Columns {
		c := &e.Columns[j]
		if c.isCategory() {
			for i, code := range values[j].codes[from:][:slots.Rows] {
				c.putLevel(slots.Data[i*e.Slots:], code)
			}
			continue
		}
		for i, v := range values[j].numbers[from:][:slots.Rows] {
			c.putNumber(slots.Data[i*e.Slots:], v)
		}
	}
}

// matrix returns all the rows of values, encoded.
func (e *inputEncoding) matrix(values inputValues) *mat.Dense {
	x := mat.NewDense(values.rows(), e.width(), nil)
	_ = parallel.InBlocks(values.rows(), e.blockRows(), e.rowCost(), func(from, to int) error { // no block fails
		block := kernel.Of(x).View(from, 0, to-from, e.width())
		if e.Projection == nil {
			e.fill(block, values, from)
			return nil
		}
		slots := kernel.Shaped(make([]float64, block.Rows*e.Slots), block.Rows, e.Slots)
		e.fill(slots, values, from)
		e.project(block, slots)
		return nil
	})
	return x
}

// blockRows is how many encoded rows stay in the cache while columns are written into them.
func (e *inputEncoding) blockRows() int { return min(384, max(1, 1<<16/e.Slots)) }

// rowCost estimates the work of encoding a row, in multiplications.
func (e *inputEncoding) rowCost() float64 { return float64(200*len(e.Columns) + 10*e.Slots) }
