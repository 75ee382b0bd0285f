package chart

import (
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
	f, err := emptyField(data, x, y)
	if err != nil {
		return nil, err
	}
	return f, f.fill(func(grid *mat.Dense) (out *mat.Dense, err error) {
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
			return nil, fmt.Errorf("%w (the chart needs a model of %q and %q alone; SurfaceAt takes others)", err, x, y)
		}
		return out, nil
	})
}

// emptyField returns the plane that two columns span.
func emptyField(data *backprop.Table, x, y string) (*field, error) {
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
	return &field{xs: xs, ys: ys, rows: sample(rows),
		x: spanning(slices.Min(knownX), slices.Max(knownX), margin),
		y: spanning(slices.Min(knownY), slices.Max(knownY), margin)}, nil
}

// fill asks a model for its outputs at the points of the grid.
func (f *field) fill(predict func(grid *mat.Dense) (*mat.Dense, error)) error {
	grid := mat.NewDense(gridSide*gridSide, 2, nil)
	for i := range gridSide * gridSide {
		at := gridPoint(i)
		grid.Set(i, 0, f.x.min+float64(at.X)*(f.x.max-f.x.min))
		grid.Set(i, 1, f.y.min+float64(at.Y)*(f.y.max-f.y.min))
	}
	out, err := predict(grid)
	if err != nil {
		return err
	}
	if out == nil || out.RawMatrix().Rows != gridSide*gridSide {
		return errors.New("backprop: the chart's predict function must return a row for each row that it is given")
	}
	for i := range gridSide * gridSide {
		f.out = append(f.out, out.RawRowView(i))
		if err := checkValues("a row of the model's outputs", f.out[i]); err != nil {
			return err
		}
	}
	return nil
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
			whole := vg.Rectangle{Min: p.at(x.min, y.min), Max: p.at(x.max, y.max)}
			seen := p.box(x.min, y.min, x.max, y.max)
			if min(seen.Size().X, seen.Size().Y) < 0.1 {
				return // points far away have shrunk it, and the rasteriser cannot draw nothing
			}
			p.DrawImage(seen, crop(picture, whole, seen))
			var path vg.Path
			for ends := range slices.Chunk(lines, 2) {
				for _, part := range p.ClipLinesXY([]vg.Point{within(whole, ends[0].Pos), within(whole, ends[1].Pos)}) {
					path.Move(part[0])
					path.Line(part[len(part)-1])
				}
			}
			for piece := range slices.Chunk(path, 1000) { // whole segments; see strokeLong
				p.outline(pen, piece)
			}
		}}
}

// within maps a point of the unit square to a rectangle.
func within(r vg.Rectangle, at vg.Point) vg.Point {
	return r.Min.Add(vg.Point{X: at.X * r.Size().X, Y: at.Y * r.Size().Y})
}

// crop returns the part that is seen of a field's picture, which covers the whole.
func crop(picture *image.RGBA, whole, seen vg.Rectangle) *image.RGBA {
	part := image.NewRGBA(picture.Rect)
	pixel := func(share vg.Length) int { return min(max(int(share*gridSide), 0), gridSide-1) }
	for i := range gridSide * gridSide {
		at := within(seen, gridPoint(i)).Sub(whole.Min)
		shade := picture.RGBAAt(pixel(at.X/whole.Size().X), gridSide-1-pixel(at.Y/whole.Size().Y))
		part.SetRGBA(i%gridSide, gridSide-1-i/gridSide, shade)
	}
	return part
}
