package backprop

import (
	"fmt"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A Response tells how the answers change with one input. The input is set to
// each value in turn in all the given rows, and the answers are averaged
// (partial dependence). Given one row, it is that row's own curve.
type Response struct {
	Input   string     // its name, or its number
	Values  []float64  // that a numeric input was set to
	Levels  []string   // or the categories that it was set to
	Outputs []string   // the targets or classes, or their numbers
	Mean    *mat.Dense // a row for each value or level, and a column for each output
}

// String lists the values and the answers as a table.
func (r Response) String() string {
	lines, labels := [][]string{append([]string{r.Input}, r.Outputs...)}, slices.Clone(r.Levels)
	for _, v := range r.Values {
		labels = append(labels, fmt.Sprintf("%.6g", v))
	}
	var rows, cols int
	if r.Mean != nil {
		rows, cols = r.Mean.Dims()
	}
	for i, label := range labels[:min(len(labels), rows)] {
		line := []string{label}
		for j := range min(len(r.Outputs), cols) {
			line = append(line, fmt.Sprintf("%.4g", r.Mean.At(i, j)))
		}
		lines = append(lines, line)
	}
	return alignColumns(lines)
}

// Response sets one column of x, counted from 0, to each of values. If none are
// given they are 41, evenly spaced from that column's least to its greatest.
func (n *Network) Response(x mat.Matrix, input int, values ...float64) (Response, error) {
	if _, err := n.Predict(x); err != nil {
		return Response{}, err
	}
	if input < 0 || input >= n.Inputs() {
		return Response{}, fmt.Errorf("backprop: there is no input %d; the network has inputs 0 to %d", input, n.Inputs()-1)
	}
	varied := mat.DenseCopyOf(x)
	r := Response{Input: strconv.Itoa(input), Outputs: numberedNames(n.Outputs())}
	if err := r.chooseValues(values, mat.Col(nil, input, varied)); err != nil {
		return Response{}, err
	}
	return r.trace(func(i int) (*mat.Dense, error) {
		varied.SetCol(input, slices.Repeat(r.Values[i:i+1], varied.RawMatrix().Rows))
		return n.answers(varied)
	})
}

// chooseValues takes the given values, or else spans the known ones in column, which it overwrites.
func (r *Response) chooseValues(given, column []float64) error {
	const points = 41
	unknown := func(v float64) bool { return !isFinite(v) }
	if i := slices.IndexFunc(given, unknown); i >= 0 {
		return fmt.Errorf("backprop: cannot set input %q to %v; give finite values", r.Input, given[i])
	}
	if r.Values = slices.Clone(given); len(given) > 0 {
		return nil
	}
	if column = slices.DeleteFunc(column, unknown); len(column) == 0 || floats.Min(column) == floats.Max(column) {
		return fmt.Errorf("backprop: input %q does not vary in these rows; give the values to set it to", r.Input)
	}
	lo, hi := floats.Min(column), floats.Max(column)
	for i := range points {
		share := float64(i) / (points - 1)
		r.Values = append(r.Values, (1-share)*lo+share*hi)
	}
	return nil
}

// trace fills in Mean, given the predictions with the input at its i-th value or level.
func (r Response) trace(predict func(i int) (*mat.Dense, error)) (Response, error) {
	points := len(r.Values) + len(r.Levels)
	r.Mean = mat.NewDense(points, len(r.Outputs), nil)
	for i := range points {
		predicted, err := predict(i)
		if err != nil {
			return Response{}, err
		}
		rows, _ := predicted.Dims()
		for row := range rows {
			floats.AddScaled(r.Mean.RawRowView(i), 1/float64(rows), predicted.RawRowView(row))
		}
	}
	return r, nil
}
