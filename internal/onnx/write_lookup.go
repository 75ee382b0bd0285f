package onnx

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/formula"
)

func (w *writer) join(parts []string) string {
	if len(parts) == 1 {
		return parts[0]
	}
	return w.node("Concat", parts, intAttribute("axis", 1))
}

func (w *writer) pick(x string, indices ...int) string {
	return w.node("Gather", []string{x, w.ints(indices...)}, intAttribute("axis", 1))
}

func (w *writer) textCode(c formula.Category) string {
	codes := c.WithMissing(w.MissingTexts)
	// No operator trims text, so each key comes again as files have it after a comma.
	for text, code := range maps.Clone(codes) {
		codes[" "+text] = code
	}
	keys, values := attribute("keys_strings", stringsKind), attribute("values_int64s", intsKind)
	for _, text := range slices.Sorted(maps.Keys(codes)) {
		w.checkTexts(strings.TrimPrefix(text, " "))
		keys = keys.withText(attributeStrings, text)
		values = values.withInt(attributeInts, codes[text])
	}
	code := w.node("LabelEncoder", []string{c.Column.Name}, keys, values, intAttribute("default_int64", c.Unseen))
	return w.cast(code, w.element)
}

// numberCode does without LabelEncoder, which takes no float64 in this version. At
// most one key equals x, so a weighted sum of the comparisons gives its code.
func (w *writer) numberCode(c formula.Code, x string) string {
	keys, codes := formula.Sorted(c.Codes)
	offsets := make([]float64, len(keys))
	for i, code := range codes {
		offsets[i] = float64(code - c.Unseen)
	}
	code := w.scalar(float64(c.Unseen))
	if len(keys) > 0 {
		equal := w.combine(formula.Equal, x, w.vector("levels", keys))
		code = w.apply("Gemm", equal, w.floats("offsets", offsets, len(keys), 1), code)
	}
	return w.apply("Where", w.apply("IsNaN", x), w.scalar(float64(c.Missing)), code)
}

// oneHot repeats each code once for each of its levels, and compares it with them.
func (w *writer) oneHot(o formula.OneHot, codes string) string {
	var owners []int
	var levels []float64
	for j, n := range o.Levels {
		for level := range n {
			owners = append(owners, j)
			levels = append(levels, float64(level))
		}
	}
	return w.combine(formula.Equal, w.pick(codes, owners...), w.vector("levels", levels))
}

// tables adds the tables with a row of zeros below them. It also returns where each begins.
func (w *writer) tables(t formula.Tables) (table, starts string) {
	firstRows := formula.Starts(t.Heights)[:len(t.Heights)]
	values := slices.Concat(t.Values, make([]float64, t.Width))
	return w.floats("table", values, len(values)/t.Width, t.Width), w.ints(firstRows...)
}

// rows has the shape [rows, codes, width].
func (w *writer) rows(r formula.Rows, codes string) string {
	heights := make([]float64, len(r.Heights))
	for j, height := range r.Heights {
		heights[j] = float64(height)
	}
	table, starts := w.tables(r.Tables)
	notNegative := w.apply("GreaterOrEqual", codes, w.scalar(0))
	valid := w.apply("And", notNegative, w.apply("Less", codes, w.vector("heights", heights)))
	row := w.apply("Add", w.cast(codes, int64Type), starts)
	return w.apply("Gather", table, w.apply("Where", valid, row, w.ints(-1)))
}

// interpolate has the shape [rows, elements, width]. It finds each element's row by counting
// the knots that it has reached. At a table's last knot, the row that follows counts for nothing.
func (w *writer) interpolate(op formula.Interpolate, x string) string {
	elements, tallest := len(op.Heights), slices.Max(op.Heights)
	var firsts, lasts, gaps []float64
	laterKnots := slices.Repeat([]float64{math.Inf(1)}, elements*tallest)
	for j, height := range op.Heights {
		knots := op.Knots[len(gaps):][:height]
		firsts = append(firsts, knots[0])
		lasts = append(lasts, knots[height-1])
		copy(laterKnots[j*tallest:], knots[1:])
		for i, next := range knots[1:] {
			gaps = append(gaps, next-knots[i])
		}
		gaps = append(gaps, 1)
	}
	table, starts := w.tables(op.Tables)
	upright := func(x string) string { return w.reshape(x, -1, elements, 1) }

	x = w.apply("Min", w.apply("Max", x, w.vector("firsts", firsts)), w.vector("lasts", lasts))
	reached := w.apply("GreaterOrEqual", upright(x), w.floats("laterKnots", laterKnots, elements, tallest))
	row := w.apply("Add", w.cast(w.sumOver(w.cast(reached, w.element), 2), int64Type), starts)
	past := w.apply("Sub", x, w.apply("Gather", w.vector("knots", op.Knots), row))
	share := w.apply("Div", past, w.apply("Gather", w.vector("gaps", gaps), row))
	before := w.apply("Gather", table, row)
	after := w.apply("Gather", table, w.apply("Add", row, w.ints(1)))
	return w.apply("Add", before, w.apply("Mul", upright(share), w.apply("Sub", after, before)))
}
