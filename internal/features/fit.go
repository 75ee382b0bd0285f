package features

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

const (
	maxCells = 1 << 30 // rows × numbers and codes
	maxWidth = 1 << 20 // numbers and levels
)

// A Scaler finds the center and scale of some values, as a backprop.Scaler does.
type Scaler interface {
	Fit(values []float64) (center, scale float64, err error)
}

// Options are what the caller has said about the encoding.
type Options struct {
	Scaler    Scaler
	OwnScaler bool       // the caller chose it: it sees every value, one call at a time, and nothing is limited
	Together  [][]string // the names of columns that share a scale

	Components int
	Hurry      time.Time // when to settle for rough components; zero: never

	Structure rowset.Structure
}

// Fitted is an Encoding with its training rows.
type Fitted struct {
	Encoding *Encoding
	X        *rowset.Matrix  // its layout softly limits the numbers that the targets do not follow in a straight line
	Smooth   []bool          // for each number: it is a trend or a wave, to be followed only in broad lines
	Later    []bool          // for each number: it is a time, of which new rows will have later values
	Zeros    map[int]float64 // by number, for those that are always above 0: where 0 lies on its scale

	LineErrors map[int]float64 // by target, where known: the RMSE of a linear model
}

// Fit learns the encoding. The Draft must have an input, and is used up.
func (d *Draft) Fit(ctx context.Context, o Options) (Fitted, error) {
	used := d.used()
	if err := fitScalings(used, o); err != nil {
		return Fitted{}, err
	}
	for _, s := range used {
		if c, ok := s.input.(*Category); ok {
			s.values = c.assignCodes(s.values, s.counts, d.y, o.Structure)
		}
		if err := ctx.Err(); err != nil {
			return Fitted{}, err
		}
	}
	if err := checkSize(newEncoding(inputsOf(used)), d.y.Len()); err != nil {
		return Fitted{}, err
	}
	chooseCalendars(used, d.y, o.Structure.Times != nil)
	var f Fitted
	var straight map[*surveyed]bool
	if !o.OwnScaler {
		straight, f.LineErrors = limitNumbers(used, d.y)
	}
	f.Encoding = newEncoding(inputsOf(used))
	layout := f.Encoding.Layout()
	f.Smooth = make([]bool, layout.Numbers())
	f.Later = make([]bool, layout.Numbers())
	f.Zeros = map[int]float64{}
	for j, s := range used {
		first := f.Encoding.places[j].number
		switch input := s.input.(type) {
		case *Number:
			layout.Soft[first] = !o.OwnScaler && !straight[s]
			f.Later[first] = yearName.MatchString(input.Name) && holdsYears(&input.Facts)
			if input.Min > 0 {
				f.Zeros[first] = Round(-input.Scaling.Center / input.Scaling.Scale)
			}
		case *Time:
			numbers, _ := input.size()
			f.Later[first] = input.Layout.Date
			for k := range numbers {
				f.Smooth[first+k] = k > 0 || input.hasSeason()
			}
		}
	}
	if o.Components > 0 {
		if err := f.project(ctx, used, layout.Soft, o); err != nil {
			return Fitted{}, err
		}
		layout = f.Encoding.Layout()
	}
	f.X = f.Encoding.Matrix(valuesOf(used), layout)
	for j, s := range used {
		if t, ok := s.input.(*Time); ok {
			t.hideDays(f.X, f.Encoding.places[j].code)
		}
	}
	return f, ctx.Err()
}

func inputsOf(columns []*surveyed) (inputs []Input) {
	for _, s := range columns {
		inputs = append(inputs, s.input)
	}
	return inputs
}

func valuesOf(columns []*surveyed) (values Columns) {
	for _, s := range columns {
		values = append(values, s.values)
	}
	return values
}

func checkSize(e *Encoding, rows int) error {
	if e.Width() > maxCells/rows || e.Layout().ExpandedWidth() > maxWidth {
		return fmt.Errorf("backprop: %d rows of %d encoded inputs pass the limit of %d inputs or %d numbers; "+
			"use fewer rows, or choose FitOptions.Inputs", rows, e.Layout().ExpandedWidth(), maxWidth, maxCells)
	}
	return nil
}

// fitScalings scales the numbers: each group that belongs together, and each other on its own.
func fitScalings(columns []*surveyed, o Options) error {
	groups := make([][]*surveyed, len(o.Together))
	for _, s := range columns {
		if _, ok := s.input.(*Number); !ok {
			continue
		}
		g := slices.IndexFunc(o.Together, func(names []string) bool { return slices.Contains(names, s.Column.Name) })
		if g >= 0 {
			groups[g] = append(groups[g], s)
		} else {
			groups = append(groups, []*surveyed{s})
		}
	}
	groups = slices.DeleteFunc(groups, func(group []*surveyed) bool { return group == nil })
	return parallel.InTurn(len(groups), func(g int) error { return fitSharedScaling(groups[g], o) })
}

func fitSharedScaling(group []*surveyed, o Options) error {
	const unknownReach = 6 // which widens an interval by about the input's whole effect
	var values []float64
	for _, s := range group {
		if o.OwnScaler {
			values = append(values, stats.Present(s.values.Floats())...)
		} else {
			values = append(values, s.sample...)
		}
	}
	center, scale, err := o.Scaler.Fit(values)
	if err != nil {
		return fmt.Errorf("%w (scaling column %q)", err, group[0].Column.Name)
	}
	for _, s := range group {
		n := s.input.(*Number)
		n.Scaling.Center, n.Scaling.Scale = center, scale
		_, n.Scaling.Fill, _ = stats.QuartilesInPlace(slices.Clone(s.sample))
		n.Scaling.FarFill = n.Scaling.Fill
		if !n.HadMissing { // held-out errors then say nothing of a gap, so it counts as far from the data
			n.Scaling.FarFill = min(n.Max+unknownReach*scale, math.MaxFloat64)
		}
		largest := max(math.Abs(n.Min-center), math.Abs(n.Max-center)) / scale
		if !stats.InvertibleScale(center, scale) || o.OwnScaler && !(largest <= rowset.Largest) {
			return fmt.Errorf("backprop: %T gave column %q center %v and scale %v; both must be finite, "+
				"and the scaled values at most %v in size", o.Scaler, n.Name, center, scale, rowset.Largest)
		}
	}
	return nil
}

// project gives the encoding its principal components. Those of the numbers that
// are soft and have a long tail are limited first, or a few rows would turn the axes.
func (f *Fitted) project(ctx context.Context, used []*surveyed, soft []bool, o Options) error {
	const enoughRows, longTail = 20_000, 5 // more rows would hardly turn the axes
	e, columns := f.Encoding, valuesOf(used)
	rows := rowset.Sample(columns.Len(), enoughRows)
	if most := min(e.numbers, len(rows)-1); o.Components > most {
		return fmt.Errorf("backprop: Components is %d, but %d rows of %d numeric inputs that vary "+
			"have at most %d; ask for fewer", o.Components, columns.Len(), e.numbers, most)
	}
	for j, input := range e.Inputs {
		if n, ok := input.(*Number); ok && soft[e.places[j].number] {
			n.Scaling.Soft = max(n.Max-n.Scaling.Center, n.Scaling.Center-n.Min) > longTail*n.Scaling.Scale
		}
	}
	x := kernel.Of(e.Dense(columns.Pick(rows)))
	for i, z := range x.Data {
		x.Data[i] = Round(z)
	}
	var err error
	e.Projection, err = fitProjection(ctx, x.View(0, 0, x.Rows, e.numbers), o.Components, o.Hurry)
	f.Smooth = make([]bool, o.Components)
	f.Later = make([]bool, o.Components)
	f.Zeros = nil
	return err
}
