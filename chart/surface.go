package chart

import (
	"cmp"
	"errors"
	"fmt"
	"image/color"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot/vg"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
)

// Surface colours the plane of two inputs by a model's one output, with contours
// at the ticks of the colour key. The rows of data are marked in the colours of
// their actual values, so those that stand out are those that the model misses.
// Of many rows, 2,000 are marked. The arguments x, y and target name columns of data.
// For a model of more inputs, see [SurfaceAt].
func Surface[P Predictor](predict P, data *backprop.Table, x, y, target string) *Chart {
	f, err := newField(predict, data, x, y)
	if err != nil {
		return &Chart{err: err}
	}
	if len(f.out[0]) != 1 {
		return failed("the model gives %d outputs, and a surface shows one; "+
			"pass a function that returns that column", len(f.out[0]))
	}
	actual, err := data.Floats(target)
	if err != nil {
		return &Chart{err: err}
	}
	rows := slices.DeleteFunc(f.rows, func(row int) bool { return math.IsNaN(actual[row]) })
	points := series{x: rowset.Pick(f.xs, rows), y: rowset.Pick(f.ys, rows), style: pointStyle(0)}
	known := rowset.Pick(actual, rows)
	if err := checkValues(fmt.Sprintf("column %q", target), known); err != nil {
		return &Chart{err: err}
	}
	c := f.surface(x, y, target, known)
	for _, v := range known {
		points.fills = append(points.fills, viridis.at(c.key.axis.share(v)))
	}
	c.series = []series{points}
	return c
}

// surface returns a chart of the field's one output, with a key that covers more values too.
func (f *field) surface(x, y, target string, more []float64) *Chart {
	z := slices.Concat(f.out...)
	all := slices.Concat(z, more)
	key := &colorKey{ramp: viridis, axis: spanning(slices.Min(all), slices.Max(all), 0)}
	var contours vg.Path
	for _, t := range key.axis.ticks(square.Y, tickGap) {
		above := func(i int) int { return max(cmp.Compare(z[i], t.value), 0) }
		crossing := func(i, j int) float64 { return (t.value - z[i]) / (z[j] - z[i]) }
		contours = append(contours, borders(above, crossing)...)
	}
	shade := func(i int) color.RGBA { return viridis.at(key.axis.share(z[i])) }
	c := f.chart(x, y, style{color: white, width: 0.5}, shade, contours)
	c.key, c.KeyLabel = key, target
	c.styles = 3 // the first three colours would be lost on viridis
	return c
}

// SurfaceAt is [Surface] through two of a model's inputs, for one of its targets.
// The other inputs are held at their values in fixed, which may be nil, or else at
// their median or commonest value in data. A line under the axis says at which.
// Dots show where up to 200 of the rows lie.
func SurfaceAt(model *backprop.Regressor, data *backprop.Table, x, y, target string, fixed map[string]any) *Chart {
	inputs, output := model.Inputs(), slices.Index(model.Targets(), target)
	if inputs == nil {
		return failed("the chart's model is nil or not fitted")
	}
	if output < 0 {
		return failed("the model has no target %.60q; it has %s", target, report.Names(model.Targets()))
	}
	others := slices.DeleteFunc(slices.Clone(inputs), func(name string) bool { return name == x || name == y })
	if len(others) != len(inputs)-2 {
		return failed("%.60q and %.60q are not two of the model's inputs, which are %s", x, y, report.Names(inputs))
	}
	held, err := heldRow(data, others, fixed)
	if err != nil {
		return &Chart{err: err}
	}
	f, err := emptyField(data, x, y)
	if err != nil {
		return &Chart{err: err}
	}
	if err := f.fill(func(grid *mat.Dense) (*mat.Dense, error) {
		return predictHeld(model, held, grid, x, y, output)
	}); err != nil {
		return &Chart{err: err}
	}
	c := f.surface(x, y, target, nil)
	rows := rowset.Pick(f.rows, rowset.Sample(len(f.rows), 200))
	c.series = []series{{x: rowset.Pick(f.xs, rows), y: rowset.Pick(f.ys, rows),
		style: style{color: black, shape: &shapes[0], radius: 1.6}}}
	c.note = heldNote(held, others, fixed)
	return c
}

// predictHeld predicts one output over a grid, a piece at a time, since the held row may be wide.
func predictHeld(model *backprop.Regressor, held *backprop.Table, grid *mat.Dense,
	x, y string, output int) (*mat.Dense, error) {
	const piece = gridSide * gridSide / 10
	xs, ys := mat.Col(nil, 0, grid), mat.Col(nil, 1, grid)
	rows := held.Rows(make([]int, piece))
	var z []float64
	for i := 0; i < len(xs); i += piece {
		table, err := rows.With(backprop.FloatColumn(x, xs[i:i+piece]), backprop.FloatColumn(y, ys[i:i+piece]))
		if err != nil {
			return nil, err
		}
		out, err := model.Predict(table)
		if err != nil {
			return nil, err
		}
		z = append(z, mat.Col(nil, output, out)...)
	}
	return mat.NewDense(len(z), 1, z), nil
}

// heldRow returns one row with the fixed or else the typical value of each named column.
func heldRow(data *backprop.Table, names []string, fixed map[string]any) (*backprop.Table, error) {
	if data.Len() == 0 {
		return nil, errors.New("backprop: the chart's table is nil or has no rows")
	}
	if len(names) == 0 && len(fixed) == 0 {
		return data.Rows([]int{0}), nil
	}
	row := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(fixed)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("backprop: %.60q cannot be fixed; the inputs that can are %s",
				name, report.Names(names))
		}
		if err := checkLevel(data, name, fixed[name]); err != nil {
			return nil, err
		}
		row[name] = fixed[name]
	}
	some := data.Rows(rowset.Sample(data.Len(), 20000))
	for _, name := range names {
		if _, ok := row[name]; ok {
			continue
		}
		value, err := typical(some, name)
		if err != nil {
			return nil, err
		}
		row[name] = value
	}
	return backprop.TableFromMaps([]map[string]any{row})
}

// checkLevel refuses a misspelt category, which the model would quietly take as unknown.
func checkLevel(data *backprop.Table, name string, value any) error {
	if kind, _ := data.Kind(name); kind != backprop.KindText || value == nil {
		return nil
	}
	levels, err := data.Strings(name)
	if level := fmt.Sprint(value); err == nil && !slices.Contains(levels, level) {
		return fmt.Errorf("backprop: no row has %.60q in column %.60q; fix it at one of its values", level, name)
	}
	return err
}

// typical returns a column's lower median or its commonest text, or nil if it has no values.
func typical(data *backprop.Table, name string) (any, error) {
	kind, err := data.Kind(name)
	if err != nil {
		return nil, err
	}
	switch kind {
	case backprop.KindNumber:
		numbers, err := data.Floats(name)
		return median(slices.DeleteFunc(numbers, math.IsNaN), cmp.Compare), err
	case backprop.KindTime:
		times, err := data.Times(name)
		return median(slices.DeleteFunc(times, time.Time.IsZero), time.Time.Compare), err
	}
	texts, err := data.Strings(name)
	counts, commonest := map[string]int{}, ""
	for _, text := range texts {
		if text != "" {
			counts[text]++
		}
		if counts[text] > counts[commonest] {
			commonest = text
		}
	}
	return commonest, err
}

func median[T any](values []T, compare func(a, b T) int) any {
	if len(values) == 0 {
		return nil
	}
	slices.SortFunc(values, compare)
	return values[(len(values)-1)/2]
}

// heldNote says where the named inputs are held, the fixed ones first.
func heldNote(held *backprop.Table, names []string, fixed map[string]any) string {
	if len(names) == 0 {
		return ""
	}
	typical := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, ok := fixed[name]
		return ok
	})
	names = append(slices.Sorted(maps.Keys(fixed)), typical...)
	var values []string
	for _, name := range names[:min(len(names), max(len(fixed), 8))] {
		values = append(values, strings.Replace(withValue(name, held, 0), " = ", "\u00a0=\u00a0", 1))
	}
	if rest := len(names) - len(values); rest > 0 {
		values = append(values, fmt.Sprintf("and %d more at typical values", rest))
	}
	return "At " + strings.Join(values, ", ")
}
