// Package formula describes what a model computes for one row, as a graph of
// operations on vectors. A model is described once, and packages onnx,
// gosource and csource each write the description down.
package formula

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
)

// A Model is a formula with the names of its answers.
type Model struct {
	Output       *Value
	Lower, Upper *Value // the ends of a regressor's intervals, which alone may use Level

	Columns []*Column // the inputs of a table model, in order; nil if it starts from Input
	Targets []string  // a regressor's
	Classes []string  // a classifier's, whose Output is their probabilities

	// The label is the class with the greatest probability times its weight. Nil: all are 1.
	ClassWeights []float64

	MissingTexts []string // the ways to say that a text column has no value
}

func (m Model) results() []*Value {
	if m.Lower == nil {
		return []*Value{m.Output}
	}
	return []*Value{m.Output, m.Lower, m.Upper}
}

// InputWidth returns the width of the model's Input, or 0 if it has Columns instead.
func (m Model) InputWidth() int {
	for _, v := range Steps(m.Output) {
		if _, ok := v.Op.(Input); ok {
			return v.Width
		}
	}
	return 0
}

// MergeRepeats makes the model compute only once what was described several times,
// such as the first step of each network in an ensemble.
func (m Model) MergeRepeats() {
	type likeness struct {
		op       reflect.Type
		firstArg *Value
	}
	const mostAlike = 64 // keeps the time in proportion to the size
	alike, merged := map[likeness][]*Value{}, map[*Value]*Value{}
	for _, v := range Steps(m.results()...) {
		merged[v] = v
		if len(v.Args) == 0 {
			continue
		}
		for i, arg := range v.Args {
			v.Args[i] = merged[arg]
		}
		key := likeness{op: reflect.TypeOf(v.Op), firstArg: v.Args[0]}
		i := slices.IndexFunc(alike[key], func(earlier *Value) bool {
			return earlier.Width == v.Width && slices.Equal(earlier.Args, v.Args) && reflect.DeepEqual(earlier.Op, v.Op)
		})
		if i >= 0 {
			merged[v] = alike[key][i]
		} else if len(alike[key]) < mostAlike {
			alike[key] = append(alike[key], v)
		}
	}
}

// A Column is one input of a table model: a text, a time or else a number, NaN if missing.
type Column struct {
	Name       string
	Text, Time bool
}

// A Value is a vector that an operation makes from other values.
type Value struct {
	Op    Op
	Args  []*Value
	Width int
	Name  string // an identifier, if readers would look for the value; never a user's text
}

// Named gives v a name, unless it has one.
func (v *Value) Named(format string, args ...any) *Value {
	if v != nil && v.Name == "" {
		v.Name = fmt.Sprintf(format, args...)
	}
	return v
}

// Steps lists the results and all that they depend on, each once and after its arguments.
func Steps(results ...*Value) []*Value {
	var steps []*Value
	seen := map[*Value]bool{}
	var visit func(values []*Value)
	visit = func(values []*Value) {
		for _, v := range values {
			if !seen[v] {
				seen[v] = true
				visit(v.Args)
				steps = append(steps, v)
			}
		}
	}
	visit(results)
	return steps
}

// Uses counts how often each value is one of the results, or an argument on the way to them.
func Uses(results ...*Value) map[*Value]int {
	uses := map[*Value]int{}
	for _, v := range results {
		uses[v]++
	}
	for _, v := range Steps(results...) {
		for _, arg := range v.Args {
			uses[arg]++
		}
	}
	return uses
}

// Names hands out names that differ from each other.
type Names map[string]int

// Take returns name or, if that is taken, name with a number after it.
func (taken Names) Take(name string) string {
	free := name
	for taken[free] > 0 {
		taken[name]++
		free = name + "_" + strconv.Itoa(taken[name])
	}
	taken[free] = 1
	return free
}
