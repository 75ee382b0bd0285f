package backprop

import (
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/lookup"
	"github.com/backprop/backprop/internal/rowset"
)

// An Embedding turns inputs into short vectors that training adjusts, by looking
// them up in tables. For a category this equals a [Dense] layer on one-hot inputs,
// but costs no more with thousands of levels than with two. For a number it learns
// a curve (Gorishniy et al., 2022).
//
// Its outputs are the lookups' vectors side by side. Its parameters are their
// tables, one after another and row-major.
type Embedding struct {
	Lookups    []Lookup
	KeepInputs bool // the outputs begin with the inputs themselves
}

// A Lookup is one table of an [Embedding]. Set either Levels or Knots.
type Lookup struct {
	Input int // the column that it reads, from 0
	Width int // numbers in each row of the table

	// Levels says that the input is a code from 0 to Levels−1, each with a row.
	// A code outside that range gives zeros.
	Levels int

	// Knots says that the input is a number. There is a row at each of these two or
	// more rising values. Between them the vector runs straight, and beyond them it is flat.
	Knots []float64
}

func (l *Lookup) table() *lookup.Table { return (*lookup.Table)(l) }

func (l *Lookup) check(inputs int) error {
	switch {
	case l.Input < 0 || l.Input >= inputs:
		return fmt.Errorf("its Input is %d; it must be from 0 to %d", l.Input, inputs-1)
	case l.Width < 1 || l.Width > maxWidth:
		return fmt.Errorf("its Width is %d; it must be from 1 to %d", l.Width, maxWidth)
	case l.Levels < 0 || (l.Levels > 0) == (len(l.Knots) > 0) || len(l.Knots) == 1:
		return errors.New("it needs either Levels, or two or more Knots")
	case l.table().Rows() > maxWeights/l.Width:
		return errTooManyWeights
	}
	for k := 1; k < len(l.Knots); k++ {
		gap := l.Knots[k] - l.Knots[k-1]
		if gap <= 0 || !check.IsFinite(gap) {
			return fmt.Errorf("its Knots must be finite and rise, but %v follows %v", l.Knots[k], l.Knots[k-1])
		}
	}
	return nil
}

// Shape implements [Layer].
func (e Embedding) Shape(inputs int) (Shape, error) {
	if len(e.Lookups) == 0 {
		return Shape{}, errors.New("it has no Lookups")
	}
	shape := Shape{Outputs: keptInputs(e.KeepInputs, inputs), Cache: 1}
	for i := range e.Lookups {
		l := &e.Lookups[i]
		if err := l.check(inputs); err != nil {
			return Shape{}, fmt.Errorf("lookup %d: %w", i, err)
		}
		shape.Outputs += l.Width
		shape.Params += l.table().Size()
		if shape.Params > maxWeights {
			return Shape{}, errTooManyWeights
		}
	}
	return shape, nil
}

// Init implements [Layer]. It draws the tables from a standard normal distribution.
func (Embedding) Init(p *Pass) { Normal{}.Draw(p.Params, 1, 1, p.Rand) }

// Forward implements [Layer].
func (e Embedding) Forward(p *Pass) {
	x, y := kernel.Of(p.X), kernel.Of(p.Y)
	column := copyKeptInputs(e.KeepInputs, y, x)
	params := p.Params
	places := p.Cache.RawMatrix().Data
	for k := range e.Lookups {
		table := e.Lookups[k].table()
		table.Locate(places, columnOf(x, table.Input))
		table.Gather(columnOf(y, column), params, places)
		column += table.Width
		params = params[table.Size():]
	}
}

// Backward implements [Layer]. Each sample's gradient goes to the rows that it used.
func (e Embedding) Backward(dx *mat.Dense, dparams []float64, dy *mat.Dense, p *Pass) {
	x, inGrad, outGrad := kernel.Of(p.X), kernel.Of(dx), kernel.Of(dy)
	column := passKeptGradient(e.KeepInputs, inGrad, outGrad)
	clear(dparams)
	params := p.Params
	places := p.Cache.RawMatrix().Data
	for k := range e.Lookups {
		table := e.Lookups[k].table()
		table.Locate(places, columnOf(x, table.Input))
		table.Scatter(dparams, columnOf(outGrad, column), places)
		table.AddSlopes(columnOf(inGrad, table.Input), columnOf(outGrad, column), params, places)
		column += table.Width
		params = params[table.Size():]
		dparams = dparams[table.Size():]
	}
}

func columnOf(m kernel.Matrix, column int) lookup.Column {
	return lookup.Column{Data: m.Data[column:], Stride: m.Stride}
}

func (e Embedding) clone() Embedding {
	e.Lookups = slices.Clone(e.Lookups)
	for i := range e.Lookups {
		e.Lookups[i].Knots = slices.Clone(e.Lookups[i].Knots)
	}
	return e
}

// formula looks up each run of tables of one kind and width in a single operation.
func (e Embedding) formula(x *formula.Value, params []float64) *formula.Value {
	parts := []*formula.Value{x.Slice(0, keptInputs(e.KeepInputs, x.Width))}
	for rest := e.Lookups; len(rest) > 0; {
		width, isCode := rest[0].Width, rest[0].Levels > 0
		var inputs []int
		var knots, tables [][]float64
		for len(rest) > 0 && rest[0].Width == width && (rest[0].Levels > 0) == isCode {
			size := rest[0].table().Size()
			inputs = append(inputs, rest[0].Input)
			knots = append(knots, rest[0].Knots)
			tables = append(tables, params[:size])
			params = params[size:]
			rest = rest[1:]
		}
		if isCode {
			parts = append(parts, x.Pick(inputs...).Rows(width, tables))
		} else {
			parts = append(parts, x.Pick(inputs...).Interpolate(width, knots, tables))
		}
	}
	return formula.NewJoin(parts...)
}

// keptInputs is how many of a layer's outputs are copies of its inputs.
func keptInputs(keep bool, inputs int) int {
	if keep {
		return inputs
	}
	return 0
}

// copyKeptInputs starts each row of y with that of x, if they are kept, and returns the next column.
func copyKeptInputs(keep bool, y, x kernel.Matrix) int {
	kept := keptInputs(keep, x.Cols)
	for i := range x.Rows {
		copy(y.Row(i), x.Row(i)[:kept])
	}
	return kept
}

// passKeptGradient sets dx to the gradient at the kept inputs, or to 0, and returns the next column.
func passKeptGradient(keep bool, dx, dy kernel.Matrix) int {
	kept := keptInputs(keep, dx.Cols)
	for i := range dx.Rows {
		clear(dx.Row(i))
		copy(dx.Row(i), dy.Row(i)[:kept])
	}
	return kept
}

// expand is a first layer that turns a table's encoded row into plain inputs: the
// numbers, softly limited or not, and a 0 or 1 for each level of each category.
// Its name and those of its fields are in users' files.
type expand rowset.Layout

// Shape implements [Layer].
func (e expand) Shape(inputs int) (Shape, error) {
	layout := rowset.Layout(e)
	impossible := func(levels int) bool { return levels < 0 || levels > maxWidth }
	if inputs != layout.Width() || slices.ContainsFunc(e.Levels, impossible) || layout.ExpandedWidth() > maxWidth {
		return Shape{}, errors.New("its numbers and levels do not match its inputs")
	}
	return Shape{Outputs: layout.ExpandedWidth()}, nil
}

// Init implements [Layer].
func (expand) Init(*Pass) {}

// Forward implements [Layer].
func (e expand) Forward(p *Pass) {
	rows, _ := p.X.Dims()
	for i := range rows {
		rowset.Layout(e).Expand(p.Y.RawRowView(i), p.X.RawRowView(i))
	}
}

// Backward implements [Layer]. A code has no slope.
func (e expand) Backward(dx *mat.Dense, _ []float64, dy *mat.Dense, p *Pass) {
	dx.Zero()
	rows, _ := dx.Dims()
	for i := range rows {
		for j, soft := range e.Soft {
			slope := 1.0
			if soft {
				slope = rowset.SoftLimitSlope(p.X.At(i, j))
			}
			dx.Set(i, j, slope*dy.At(i, j))
		}
	}
}

func (e expand) formula(x *formula.Value) *formula.Value {
	if len(e.Levels) == 0 {
		return features.SoftFormula(x, e.Soft)
	}
	numbers := features.SoftFormula(x.Slice(0, len(e.Soft)), e.Soft)
	return formula.NewJoin(numbers, x.Slice(len(e.Soft), x.Width).OneHot(e.Levels))
}
