package chart

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot/vg"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/internal/rowset"
)

// A Predictor is a method or function that gives a row of outputs for each row of
// two inputs: the Predict of a Network, an Ensemble or a Regressor, or the
// Probabilities of a Classifier. One that takes a matrix gets the picture's x in
// the first column and its y in the second, in the units of the data.
type Predictor interface {
	func(mat.Matrix) (*mat.Dense, error) | func(*backprop.Table) (*mat.Dense, error)
}

// Boundary colours the plane of two inputs by the class that a model predicts,
// paler where it is less sure, and marks the rows of data on it, or a sample of
// 2,000. The arguments x, y and class name columns of data.
//
// The model gives a probability for each of classes, which may be up to 20. With
// two classes it may give that of the second alone.
func Boundary[P Predictor](predict P, classes []string, data *backprop.Table, x, y, class string) *Chart {
	const maxClasses = 20
	if len(classes) < 2 || len(classes) > maxClasses {
		return failed("a decision boundary needs 2 to %d classes, not %d", maxClasses, len(classes))
	}
	f, err := newField(predict, data, x, y)
	if err != nil {
		return &Chart{err: err}
	}
	labels, err := data.Strings(class)
	if err != nil {
		return &Chart{err: err}
	}
	if outputs := len(f.out[0]); outputs == 1 && len(classes) == 2 {
		for i, p := range f.out {
			f.out[i] = []float64{1 - p[0], p[0]}
		}
	} else if outputs != len(classes) {
		return failed("the model gives %d outputs for %d classes; it must give one for each", outputs, len(classes))
	}

	points := make([]series, len(classes))
	for _, row := range f.rows {
		if k := slices.Index(classes, labels[row]); k >= 0 {
			points[k].x, points[k].y = append(points[k].x, f.xs[row]), append(points[k].y, f.ys[row])
		} else if labels[row] != "" {
			return failed("row %d has the class %.40q, which is not among the %d given; "+
				"add it or leave the row out", row, labels[row], len(classes))
		}
	}
	winner := func(i int) int { return floats.MaxIdx(f.out[i]) }
	chance := 1 / float64(len(classes))
	c := f.chart(x, y, axisStyle,
		func(i int) color.RGBA {
			sure := (f.out[i][winner(i)] - chance) / (1 - chance)
			return ramp{white, colors[winner(i)%len(colors)]}.at(0.04 + 0.26*min(max(sure, 0), 1))
		},
		borders(winner, func(i, j int) float64 {
			a, b := winner(i), winner(j)
			here, there := f.out[i][a]-f.out[i][b], f.out[j][b]-f.out[j][a]
			return here / (here + there)
		}))
	for k, s := range points { // a class without rows still needs its place in the legend
		s.name, s.style = classes[k], pointStyle(c.nextStyle())
		c.series = append(c.series, s)
	}
	c.series = append(c.series, series{name: "boundary", style: axisStyle})
	return c
}

// Surface colours the plane of two inputs by a model's one output, with contours
// at the ticks of the colour key. The rows of data are marked in the colours of
// their actual values, so those that stand out are those that the model misses.
// Of many rows, 2,000 are marked. The arguments x, y and target name columns of data.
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
	z := slices.Concat(f.out...)
	rows := slices.DeleteFunc(f.rows, func(row int) bool { return math.IsNaN(actual[row]) })
	points := series{x: rowset.Pick(f.xs, rows), y: rowset.Pick(f.ys, rows), style: pointStyle(0)}
	known := rowset.Pick(actual, rows)
	if err := checkValues(fmt.Sprintf("column %q", target), known); err != nil {
		return &Chart{err: err}
	}
	all := slices.Concat(z, known)
	key := &colorKey{ramp: viridis, axis: spanning(slices.Min(all), slices.Max(all), 0)}
	for _, v := range known {
		points.fills = append(points.fills, viridis.at(key.axis.share(v)))
	}
	var contours vg.Path
	for _, t := range key.axis.ticks(square.Y, tickGap) {
		above := func(i int) int { return max(cmp.Compare(z[i], t.value), 0) }
		crossing := func(i, j int) float64 { return (t.value - z[i]) / (z[j] - z[i]) }
		contours = append(contours, borders(above, crossing)...)
	}
	shade := func(i int) color.RGBA { return viridis.at(key.axis.share(z[i])) }
	c := f.chart(x, y, style{color: white, width: 0.5}, shade, contours)
	c.key, c.KeyLabel, c.series = key, target, []series{points}
	c.styles = 3 // the first three colours would be lost on viridis
	return c
}

// gridSide is the number of points along each side of a field.
const gridSide = 200

// A field is a model's outputs over the plane that some data spans.
type field struct {
	xs, ys []float64 // the data's two inputs
	rows   []int     // those to mark, which have both
	x, y   axis
	out    [][]float64 // for each point of the grid, row by row from the lower left
}

func newField[P Predictor](predict P, data *backprop.Table, x, y string) (*field, error) {
	if predict == nil {
		return nil, errors.New("backprop: the chart's predict function is nil")
	}
	xs, err := data.Floats(x)
	if err != nil {
		return nil, err
	}
	ys, err := data.Floats(y)
	if err != nil {
		return nil, err
	}
	rows := slices.DeleteFunc(rowset.All(len(xs)), func(i int) bool { return math.IsNaN(xs[i]) || math.IsNaN(ys[i]) })
	knownX, knownY := rowset.Pick(xs, rows), rowset.Pick(ys, rows)
	if err := checkPairs(fmt.Sprintf("column %q", x), fmt.Sprintf("column %q", y), knownX, knownY); err != nil {
		return nil, err
	}
	const margin = 0.08
	f := &field{xs: xs, ys: ys, rows: sample(rows),
		x: spanning(slices.Min(knownX), slices.Max(knownX), margin),
		y: spanning(slices.Min(knownY), slices.Max(knownY), margin)}

	grid := mat.NewDense(gridSide*gridSide, 2, nil)
	for i := range gridSide * gridSide {
		at := gridPoint(i)
		grid.Set(i, 0, f.x.min+float64(at.X)*(f.x.max-f.x.min))
		grid.Set(i, 1, f.y.min+float64(at.Y)*(f.y.max-f.y.min))
	}
	var out *mat.Dense
	switch predict := any(predict).(type) {
	case func(mat.Matrix) (*mat.Dense, error):
		out, err = predict(grid)
	case func(*backprop.Table) (*mat.Dense, error):
		var table *backprop.Table
		if table, err = backprop.TableFromMatrix(grid, []string{x, y}); err == nil {
			out, err = predict(table)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w (the chart needs a model of %q and %q alone)", err, x, y)
	}
	if out == nil || out.RawMatrix().Rows != gridSide*gridSide {
		return nil, errors.New("backprop: the chart's predict function must return a row for each row that it is given")
	}
	for i := range gridSide * gridSide {
		f.out = append(f.out, out.RawRowView(i))
		if err := checkValues("a row of the model's outputs", f.out[i]); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// sample keeps some of many rows, which would otherwise hide the model and each other.
func sample(rows []int) []int {
	const most = 2000
	if len(rows) > most {
		rowset.Shuffle(rand.New(rand.NewPCG(0, 0)), rows)
	}
	return rows[:min(len(rows), most)]
}

// gridPoint returns where point i of the grid lies in the unit square.
func gridPoint(i int) vg.Point {
	return vg.Point{X: vg.Length(i%gridSide) + 0.5, Y: vg.Length(i/gridSide) + 0.5}.Scale(1.0 / gridSide)
}

// borders traces the lines between regions in the unit square, by marching
// squares. Between points i and j of different regions, the border lies at the
// share crossing(i, j) of the way.
func borders(region func(i int) int, crossing func(i, j int) float64) (path vg.Path) {
	for i := range gridSide * (gridSide - 1) {
		if i%gridSide == gridSide-1 {
			continue
		}
		corners := [...]int{i, i + 1, i + 1 + gridSide, i + gridSide, i}
		var cuts []vg.Point
		var sum vg.Point
		for k, a := range corners[:4] {
			if b := corners[k+1]; region(a) != region(b) {
				cut := gridPoint(a).Add(gridPoint(b).Sub(gridPoint(a)).Scale(vg.Length(crossing(a, b))))
				cuts = append(cuts, cut)
				sum = sum.Add(cut)
			}
		}
		if len(cuts) == 2 {
			path.Move(cuts[0])
			path.Line(cuts[1])
			continue
		}
		for _, cut := range cuts { // three or four regions meet
			path.Move(cut)
			path.Line(sum.Scale(1 / vg.Length(len(cuts))))
		}
	}
	return path
}

// chart returns a chart of the field, with each point in its shade and lines above them.
func (f *field) chart(xLabel, yLabel string, pen style, shade func(i int) color.RGBA, lines vg.Path) *Chart {
	picture := image.NewRGBA(image.Rect(0, 0, gridSide, gridSide))
	for i := range f.out {
		picture.SetRGBA(i%gridSide, gridSide-1-i/gridSide, shade(i))
	}
	x, y := f.x, f.y
	return &Chart{XLabel: xLabel, YLabel: yLabel, x: x, y: y, size: vg.Point{X: 3.2 * vg.Inch, Y: square.Y},
		background: func(p *painter) {
			area := p.box(x.min, y.min, x.max, y.max)
			if min(area.Size().X, area.Size().Y) < 0.1 {
				return // points far away have shrunk it, and the rasteriser cannot draw nothing
			}
			p.DrawImage(area, picture)
			path := slices.Clone(lines)
			for i, step := range path {
				path[i].Pos = area.Min.Add(vg.Point{X: step.Pos.X * area.Size().X, Y: step.Pos.Y * area.Size().Y})
			}
			for piece := range slices.Chunk(path, 1000) { // whole segments; see strokeLong
				p.outline(pen, piece)
			}
		}}
}
