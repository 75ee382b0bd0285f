package onnx

import (
	"errors"
	"math"
	"slices"

	"github.com/backprop/backprop/internal/formula"
)

// This file reads the operators that pick, join and reshape columns.

// joins reports whether the node puts columns side by side, as for a DataFrame.
func (n *node) joins() bool {
	return n.operator == "Concat" && n.picksAxis(1, 2) || n.operator == mlDomain+".FeatureVectorizer"
}

// picksAxis reports whether the node's axis is the given one of a tensor of that rank.
func (n *node) picksAxis(axis, rank int) bool { return isAxis(n.attribute("axis", 0), axis, rank) }

func isAxis(given float64, axis, rank int) bool {
	return given == float64(axis) || given == float64(axis-rank)
}

// A scaledInput is one of the model's inputs, times a factor, plus an offset.
type scaledInput struct {
	index          int
	factor, offset float64
}

var errJoin = errors.New("it joins the results of layers; only inputs that are picked and scaled can be joined")

// join reads the branches of a node that joins. They come to one scaling of the inputs, and a pick.
func (g *graph) join(n *node, depth int) (*chain, error) {
	joined := &chain{graph: g, rank: 2, port: g.inputs[0]}
	var columns []scaledInput
	for i, name := range n.inputs {
		branch, err := g.readChain(name, depth+1)
		if err != nil {
			return nil, err
		}
		sizes := n.attributes["inputdimensions"]
		resized := sizes != nil && (i >= len(sizes.data) || sizes.data[i] != float64(branch.value.Width))
		scaled := g.scaledInputs(branch.value)
		if scaled == nil || resized || branch.rank != 2 || branch.mixed {
			return nil, errJoin
		}
		columns = append(columns, scaled...)
		joined.integers = joined.integers || branch.integers && n.operator == "Concat"
	}
	if len(columns) == 0 || len(columns) > maxWidth || !g.afford(int64(g.input.Width)) {
		return nil, errJoin
	}
	factors, offsets := slices.Repeat([]float64{1}, g.input.Width), make([]float64, g.input.Width)
	var indices []int
	met, scales := map[int]scaledInput{}, false
	for _, c := range columns {
		if earlier, ok := met[c.index]; ok && earlier != c {
			return nil, errors.New("it scales one input in two ways; a Network scales each once")
		}
		met[c.index] = c
		factors[c.index], offsets[c.index] = c.factor, c.offset
		scales = scales || c.factor != 1 || c.offset != 0
		indices = append(indices, c.index)
	}
	joined.value = g.input
	if scales {
		joined.value = g.input.Combine(formula.Mul, factors).Combine(formula.Add, offsets)
	}
	joined.value = joined.value.Pick(indices...)
	return joined, nil
}

// scaledInputs returns what each element of v is, or nil if v does more than pick and scale.
func (g *graph) scaledInputs(v *formula.Value) (columns []scaledInput) {
	pick, picks := v.Op.(formula.Pick)
	if !g.afford(int64(v.Width)) {
		return nil
	}
	if v == g.input || picks && v.Args[0] == g.input {
		for j := range v.Width {
			if picks {
				j = pick.Indices[j]
			}
			columns = append(columns, scaledInput{index: j, factor: 1})
		}
		return columns
	}
	arithmetic, scales := v.Op.(formula.Arithmetic)
	before := g.scaledInputs(v.Args[0])
	if before == nil || !picks && !scales {
		return nil
	}
	for _, j := range pick.Indices {
		columns = append(columns, before[j])
	}
	for j, operand := range arithmetic.Operands {
		c := before[j]
		switch arithmetic.Operator {
		case formula.Add:
			c.offset += operand
		case formula.Sub:
			c.offset -= operand
		case formula.Mul:
			c.factor, c.offset = c.factor*operand, c.offset*operand
		case formula.Div:
			c.factor, c.offset = c.factor/operand, c.offset/operand
		}
		columns = append(columns, c)
	}
	return columns
}

// pick reads a choice of columns.
func (c *chain) pick(n *node) error {
	indices := c.picked(n, c.value.Width, 1, 2)
	if c.rank != 2 || len(indices) == 0 {
		return errNotRows
	}
	c.value = c.value.Pick(indices...)
	c.mixed = n.operator == "Gather" && len(c.operand(n, 1).dims) == 0 // which drops the axis
	return nil
}

// picked returns the indices that a node takes from an axis of that length, or nil if it does anything else.
func (c *chain) picked(n *node, length, axis, rank int) (indices []int) {
	first := c.operand(n, 1)
	if first == nil || len(first.dims) > 1 || !c.afford(int64(len(first.data))) {
		return nil
	}
	fromEnd := func(i float64) float64 {
		if i < 0 {
			return i + float64(length)
		}
		return i
	}
	if n.operator != "Slice" {
		outside := func(i float64) bool { return !(fromEnd(i) >= 0 && fromEnd(i) < float64(length)) }
		if n.operator == "Gather" && !n.picksAxis(axis, rank) || slices.ContainsFunc(first.data, outside) {
			return nil
		}
		for _, i := range first.data {
			indices = append(indices, int(fromEnd(i)))
		}
		return indices
	}
	settings := []float64{math.NaN(), math.NaN(), 0, 1} // the start, the end, the axis and the step
	for i := range min(len(n.inputs)-1, len(settings)) {
		t := c.operand(n, 1+i)
		if t == nil || len(t.data) != 1 {
			return nil
		}
		settings[i] = t.data[0]
	}
	start, end := max(fromEnd(settings[0]), 0), min(fromEnd(settings[1]), float64(length))
	if !isAxis(settings[2], axis, rank) || !(settings[3] >= 1) || !c.afford(int64(length)) {
		return nil
	}
	for i := start; i < end; i += settings[3] {
		indices = append(indices, int(i))
	}
	return indices
}

// imputer does nothing, as a Network refuses the rows that it would change.
func (c *chain) imputer(n *node) error {
	if !math.IsNaN(n.attribute("replaced_value_float", 0)) {
		return errors.New("replaces numbers other than NaN; replace them before the model, and export it again")
	}
	return nil
}

func (c *chain) flatten(n *node) error {
	if c.rank < 2 || !isAxis(n.attribute("axis", 1), 1, c.rank) {
		return errNotRows
	}
	c.rank = 2
	return nil
}

func (c *chain) reshape(n *node) error {
	if len(n.inputs) != 2 {
		return errNotRows
	}
	shape := c.sizes(n.inputs[1], c.origin(n.inputs[0]), 0)
	if len(shape) < 1 || len(shape) > 2 || slices.ContainsFunc(shape, math.IsNaN) {
		return errNotRows
	}
	rows, columns := shape[0], shape[len(shape)-1]
	sameRows := len(c.port.dims) > 1 && (rows == 0 || rows == float64(c.port.dims[0]))
	if len(shape) == 2 && (columns == float64(c.value.Width) || columns == -1 && sameRows) {
		c.rank = 2
		return nil
	}
	return c.squeeze(n)
}

// sizes works out a list that PyTorch or Keras makes from constants and the shape of x. It gives
// 0 for the number of rows, as Reshape does, NaN for x's other sizes, and nil for any other list.
func (c *chain) sizes(name, x string, depth int) (list []float64) {
	c.countItem()
	if t := c.constant(name); t != nil && len(t.data) <= maxRank {
		return t.data
	}
	n := c.nodes[name]
	if n == nil || len(n.inputs) == 0 || depth > maxDepth || c.err != nil {
		return nil
	}
	first := func() []float64 { return c.sizes(n.inputs[0], x, depth+1) }
	switch n.operator {
	case "Shape":
		end := n.attribute("end", float64(c.rank))
		if c.origin(n.inputs[0]) != x || n.attribute("start", 0) != 0 || !(end >= 1 && end <= float64(c.rank)) {
			return nil
		}
		return append([]float64{0}, slices.Repeat([]float64{math.NaN()}, int(end)-1)...)
	case "Cast", "Identity", "Squeeze", "Unsqueeze":
		return first()
	case "Gather", "Slice":
		from := first()
		for _, i := range c.picked(n, len(from), 0, 1) {
			list = append(list, from[i])
		}
	case "Concat":
		for _, name := range n.inputs {
			part := c.sizes(name, x, depth+1)
			if part == nil || len(list) > maxRank {
				return nil
			}
			list = append(list, part...)
		}
	}
	return list
}

// squeeze lays the same numbers out otherwise, which is harmless if nothing but a function of each follows.
func (c *chain) squeeze(*node) error {
	c.mixed = true
	return nil
}
