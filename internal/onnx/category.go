package onnx

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/formula"
)

// category finds each row's index, and compares that with all of them.
func (w *writer) category(c formula.Category, width int) string {
	index := w.numberIndex
	if c.Column.Text {
		index = w.textIndex
	}
	all := make([]float64, width)
	for i := range all {
		all[i] = float64(i)
	}
	return w.asFloats(w.node("Equal", []string{index(c), w.floats("indices", all, width)}))
}

func (w *writer) asFloats(x string) string {
	return w.node("Cast", []string{x}, intAttribute("to", w.element))
}

func (w *writer) textIndex(c formula.Category) string {
	indices := map[string]int{}
	for _, text := range w.MissingTexts {
		indices[text] = c.Missing
	}
	maps.Copy(indices, c.Texts)
	// No operator trims text, so each key comes again as files have it after a comma.
	for text, index := range maps.Clone(indices) {
		indices[" "+text] = index
	}
	keys, values := attribute("keys_strings", stringsKind), attribute("values_int64s", intsKind)
	for _, text := range slices.Sorted(maps.Keys(indices)) {
		w.checkTexts(strings.TrimPrefix(text, " "))
		keys, values = keys.withText(attributeStrings, text), values.withInt(attributeInts, indices[text])
	}
	return w.asFloats(w.node("LabelEncoder", []string{c.Column.Name}, keys, values, intAttribute("default_int64", c.Unseen)))
}

// numberIndex does without LabelEncoder, which takes no float64 in this version. At
// most one key equals the value, so a weighted sum of the comparisons gives its index.
func (w *writer) numberIndex(c formula.Category) string {
	keys := slices.Sorted(maps.Keys(c.Numbers))
	offsets := make([]float64, len(keys))
	for i, key := range keys {
		offsets[i] = float64(c.Numbers[key] - c.Unseen)
		if w.element == float32Type && (math.Abs(key) > 1<<24 || i > 0 && float32(key) == float32(keys[i-1])) {
			w.beyondFloat32(key) // it would be taken for its neighbours
		}
	}
	index := w.scalar(float64(c.Unseen))
	if len(keys) > 0 {
		equal := w.asFloats(w.node("Equal", []string{c.Column.Name, w.floats("levels", keys, len(keys))}))
		index = w.node("Gemm", []string{equal, w.floats("offsets", offsets, len(keys), 1), index})
	}
	return w.node("Where", []string{w.node("IsNaN", []string{c.Column.Name}), w.scalar(float64(c.Missing)), index})
}
