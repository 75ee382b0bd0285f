package rowset

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

const (
	// MaxLevels is the most levels that a code in a Matrix can have.
	MaxLevels = math.MaxInt16
	// Largest is the size of the largest number in a Matrix.
	Largest = 1e18
)

// A Matrix holds encoded rows once, in half the memory of the table that they
// came from. Its views share that memory, so that many networks can each train
// on rows of their own. It is a [mat.Matrix].
type Matrix struct {
	layout  Layout
	numbers []float32
	codes   []int16

	rows     int
	picked   []int32 // the stored row behind each row; nil: all, in order
	expanded bool
}

// NewMatrix returns so many rows of zeros.
func NewMatrix(rows int, layout Layout) *Matrix {
	return &Matrix{
		layout:  layout,
		numbers: make([]float32, rows*layout.Numbers()),
		codes:   make([]int16, rows*len(layout.Levels)),
		rows:    rows,
	}
}

// MatrixOf returns a Matrix of the numbers in d, with no codes and no soft limits.
func MatrixOf(d *mat.Dense) *Matrix {
	rows, cols := d.Dims()
	m := NewMatrix(rows, Layout{Soft: make([]bool, cols)})
	for i := range rows {
		m.SetRow(i, d.RawRowView(i))
	}
	return m
}

// SetRow stores row i, rounded to float32. It is for filling a new Matrix.
func (m *Matrix) SetRow(i int, row []float64) {
	numbers, codes := m.Stored(i)
	for j := range numbers {
		numbers[j] = Narrow(row[j])
	}
	for j := range codes {
		codes[j] = int16(row[len(numbers)+j])
	}
}

// Narrow rounds v to a float32 whose square is finite.
func Narrow(v float64) float32 { return float32(min(max(v, -Largest), Largest)) }

// Layout returns the layout of the stored rows.
func (m *Matrix) Layout() Layout { return m.layout }

// Len returns the number of rows.
func (m *Matrix) Len() int { return m.rows }

// Pick returns a view of the listed rows, which must exist.
func (m *Matrix) Pick(rows []int) *Matrix {
	view := *m
	view.rows = len(rows)
	view.picked = make([]int32, len(rows))
	for i, row := range rows {
		view.picked[i] = int32(m.storedRow(row))
	}
	return &view
}

// view is Pick for a list that it may keep.
func (m *Matrix) view(rows []int32) *Matrix {
	view := *m
	view.rows, view.picked = len(rows), rows
	if m.picked != nil {
		view.picked = make([]int32, len(rows))
		for i, row := range rows {
			view.picked[i] = m.picked[row]
		}
	}
	return &view
}

// Expanded returns a view of the rows as layout.Expand makes them.
// The layout may differ from m's own in its soft limits, and in giving a code no levels.
func (m *Matrix) Expanded(layout Layout) *Matrix {
	view := *m
	view.layout = layout
	view.expanded = true
	return &view
}

// IsExpanded reports whether m is a view from Expanded.
func (m *Matrix) IsExpanded() bool { return m.expanded }

func (m *Matrix) storedRow(i int) int {
	if m.picked == nil {
		return i
	}
	return int(m.picked[i])
}

// Stored returns the memory of row i, which is never expanded.
func (m *Matrix) Stored(i int) (numbers []float32, codes []int16) {
	i = m.storedRow(i)
	n, c := m.layout.Numbers(), len(m.layout.Levels)
	return m.numbers[i*n:][:n], m.codes[i*c:][:c]
}

// Row sets the start of dst to row i.
func (m *Matrix) Row(dst []float64, i int) {
	numbers, codes := m.Stored(i)
	for j, v := range numbers {
		dst[j] = float64(v)
	}
	if m.expanded {
		m.layout.limit(dst)
	}
	dst = dst[len(numbers):]
	for j, code := range codes {
		if m.expanded {
			oneHot(dst[:m.layout.Levels[j]], int(code))
			dst = dst[m.layout.Levels[j]:]
		} else {
			dst[j] = float64(code)
		}
	}
}

// Dense returns a copy of the rows, of which there must be some.
func (m *Matrix) Dense() *mat.Dense {
	rows, cols := m.Dims()
	d := mat.NewDense(rows, cols, nil)
	for i := range rows {
		m.Row(d.RawRowView(i), i)
	}
	return d
}

// Dims implements [mat.Matrix].
func (m *Matrix) Dims() (rows, cols int) {
	if m.expanded {
		return m.rows, m.layout.ExpandedWidth()
	}
	return m.rows, m.layout.Width()
}

// At implements [mat.Matrix]. It is slow on an expanded view.
func (m *Matrix) At(i, j int) float64 {
	if m.expanded {
		row := make([]float64, m.layout.ExpandedWidth())
		m.Row(row, i)
		return row[j]
	}
	numbers, codes := m.Stored(i)
	if j < len(numbers) {
		return float64(numbers[j])
	}
	return float64(codes[j-len(numbers)])
}

// T implements [mat.Matrix].
func (m *Matrix) T() mat.Matrix { return mat.Transpose{Matrix: m} }
