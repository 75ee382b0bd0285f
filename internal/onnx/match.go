package onnx

import (
	"math"
	"slices"
	"sync"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/kernel"
)

// bothClasses is how scikit-learn's converter ends a classifier of two classes.
var bothClasses = &formula.Function{Whole: true, Float64: "Concat(Sub(1, x), x)"}

// exactEpsilon is the variances of a batch normalisation that this package wrote in float64.
var exactEpsilon = term{name: "Add", args: []term{{name: "x"}, {name: "p"}}}

// A pattern is one form of a function.
type pattern struct {
	term
	function *formula.Function
}

// patterns are the forms of all that is read as a function.
var patterns = sync.OnceValue(func() (all []pattern) {
	for _, f := range append(slices.Clone(formula.Activations), formula.Normalize, bothClasses) {
		for _, form := range append([]string{f.Float64, f.Float32}, f.Others...) {
			if form != "" {
				all = append(all, pattern{term: parseTerm(form), function: f})
			}
		}
	}
	return all
})

// matchFunction looks for a function whose result is the named value.
func (g *graph) matchFunction(name string) (link, bool) {
	for _, p := range patterns() {
		m := match{graph: g}
		// A Sigmoid's steepness is positive; any other factor belongs to the weights.
		if m.fits(p.term, name) && (p.function != formula.SteepSigmoid || m.p > 0) {
			call := formula.Call{Function: p.function, Parameter: m.p}
			return link{node: g.nodes[name], call: call, from: m.x}, true
		}
	}
	return link{}, false
}

// A match is what a term's input and parameter have been found to stand for.
type match struct {
	*graph
	x string
	p float64
}

// fits reports whether the named value is computed as t says.
func (m *match) fits(t term, name string) bool {
	switch t.name {
	case "x":
		if m.x == "" {
			m.x = name
		}
		return m.x == name && name != ""
	case "p", "":
		c := m.constant(name)
		if c == nil || len(c.data) != 1 || len(c.dims) > 1 {
			return false
		}
		if t.name == "p" {
			m.p = c.data[0]
			return true
		}
		return c.data[0] == t.number || c.data[0] == float64(float32(t.number))
	}
	n := m.nodes[name]
	if n == nil || n.operator != t.name || !n.hasUsualAttributes() {
		return false
	}
	if usual, ok := usualAlphas[t.name]; ok {
		m.p = n.attribute("alpha", usual)
		t.args = t.args[:1]
	}
	before := *m
	if slices.EqualFunc(t.args, n.inputs, m.fits) {
		return true
	}
	*m = before
	return commutes(t.name) && len(n.inputs) == 2 && m.fits(t.args[0], n.inputs[1]) && m.fits(t.args[1], n.inputs[0])
}

// hasUsualAttributes reports whether the node means what its operator does in a term.
func (n *node) hasUsualAttributes() bool {
	near := func(name string, usual float64) bool { return math.Abs(n.attribute(name, usual)-usual) < 1e-6 }
	if n.operator == "ReduceMean" {
		axes := n.attributes["axes"]
		return axes != nil && len(axes.data) == 1 && isAxis(axes.data[0], 1, 2) && near("keepdims", 1)
	}
	return n.operator != "Selu" || near("alpha", kernel.SELUAlpha) && near("gamma", kernel.SELUScale)
}
