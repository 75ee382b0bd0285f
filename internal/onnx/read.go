package onnx

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/backprop/backprop/internal/formula"
)

// Read returns the multilayer perceptron in an ONNX file, as a chain from a
// [formula.Input] through operations that are [formula.Dense], [formula.BatchNorm],
// [formula.Arithmetic] or a [formula.Call] of an activation, which follows one of the first two.
// Weights that the file keeps in others are looked for in beside, which may be nil.
func Read(r io.Reader, beside fs.FS) (*formula.Value, error) {
	g := &graph{nodes: map[string]*node{}, tensors: map[string]*tensor{}, beside: beside, files: map[string][]byte{}}
	if g.decode(g.readAll(r)); g.err != nil {
		return nil, g.err
	}
	links, err := g.trace()
	if err != nil {
		return nil, err
	}
	c, err := g.newChain(g.inputs[0])
	if err != nil {
		return nil, err
	}
	for _, l := range slices.Backward(links) {
		if err := c.add(l); g.err != nil {
			return nil, g.err
		} else if err != nil {
			return nil, fmt.Errorf("its operator %s %w", l.operator, err)
		}
	}
	return c.value, nil
}

// A link is a step on the way from the input to the output: one node, or the
// last of several that make up a function.
type link struct {
	*node
	call formula.Call
	from string // the value that it takes
}

// trace lists the links from the output back to the input.
func (g *graph) trace() ([]link, error) {
	// A classifier's label follows from its probabilities.
	outputs := slices.DeleteFunc(slices.Clone(g.outputs), func(p port) bool {
		return len(g.outputs) > 1 && (p.element == int64Type || p.element == stringType)
	})
	if len(g.inputs) != 1 || len(outputs) != 1 {
		return nil, fmt.Errorf("it has %d inputs and %d outputs, but a Network has one matrix of each", len(g.inputs), len(g.outputs))
	}
	var links []link
	for name := outputs[0].name; name != g.inputs[0].name; name = links[len(links)-1].from {
		n := g.nodes[name]
		if n == nil || len(links) == len(g.nodes) {
			return nil, fmt.Errorf("%.60q does not follow from its input", name)
		}
		if len(links) == maxLinks {
			return nil, fmt.Errorf("it passes the limit of %d operators in a row", maxLinks)
		}
		l, ok := g.matchFunction(name)
		if !ok {
			var err error
			if l, err = g.plainLink(n); err != nil {
				return nil, err
			}
		}
		links = append(links, l)
	}
	return links, nil
}

// plainLink accepts a node of which one input is computed and the others are constants.
func (g *graph) plainLink(n *node) (link, error) {
	if _, known := readers[n.operator]; !known && !n.keepsValues() || len(n.inputs) == 0 {
		return link{}, fmt.Errorf("it uses the operator %.60q in a way that a Network cannot; only plain multilayer perceptrons can be read", n.operator)
	}
	if len(n.inputs) == 2 && commutes(n.operator) && g.constant(n.inputs[0]) != nil {
		slices.Reverse(n.inputs)
	}
	if g.constant(n.inputs[0]) != nil {
		return link{}, fmt.Errorf("its operator %s %w", n.operator, errNotConstant)
	}
	return link{node: n, from: n.inputs[0]}, nil
}

func commutes(operator string) bool { return operator == "Add" || operator == "Mul" }

// A chain is the part of a perceptron that has been read.
type chain struct {
	*graph
	value    *formula.Value
	rank     int  // of the tensor that value stands for: 2 for a batch of rows
	mixed    bool // its rows may have been run together
	integers bool // it has not been made floating-point yet
}

// maxWidth keeps products of sizes in range. No network is as wide.
const maxWidth = 1 << 24

func (g *graph) newChain(input port) (*chain, error) {
	width, dims := 1.0, input.dims
	if len(dims) > 1 {
		dims = dims[1:] // after the rows
	}
	for _, dim := range dims {
		width *= max(float64(dim), 0)
	}
	if len(dims) == 0 || !(width >= 1 && width <= maxWidth) {
		return nil, fmt.Errorf("its input has the shape %v; all sizes but the first must be stated, and make at most %d numbers", input.dims[:min(len(input.dims), maxRank)], maxWidth)
	}
	integers := input.element != float32Type && input.element != float64Type
	return &chain{graph: g, value: formula.NewInput(int(width)), rank: len(input.dims), integers: integers}, nil
}

var (
	errNotConstant = errors.New("needs the rows first, and then constants of float32 or float64; only a plain chain of layers can be read")
	errNotRows     = errors.New("does not work on whole rows, one for each sample")
)

func (c *chain) add(l link) error {
	c.integers = c.integers && l.operator != "Cast" && l.operator != mlDomain+".Scaler"
	switch f, axis := l.call.Function, l.attribute("axis", -1); {
	case l.keepsValues():
		return nil
	case c.integers && l.operator == "Div":
		return errors.New("divides whole numbers, and rounds; cast the input to float first")
	case c.mixed && (f == nil || f.Whole):
		return errNotRows
	case f != nil && f.Whole && (c.rank > 2 || axis != -1 && axis != float64(c.rank-1)):
		return errNotRows
	case f == bothClasses:
		return c.splitProbability()
	case f != nil:
		return c.activate(l.call)
	}
	return readers[l.operator](c, l.node)
}

// activate adds a function, after the identity if it has no layer to belong to.
func (c *chain) activate(call formula.Call) error {
	switch n := c.value.Width; c.value.Op.(type) {
	case formula.Dense, formula.BatchNorm:
	default:
		if !c.afford(int64(n) * int64(n)) {
			return c.err
		}
		identity := make([]float64, n*n)
		for i := range n {
			identity[i*n+i] = 1
		}
		c.value = c.value.Then(formula.Dense{Weights: identity})
	}
	c.value = c.value.Then(call)
	return nil
}

// readers add the operators that are not functions to a chain.
var readers = map[string]func(*chain, *node) error{
	"Gemm": (*chain).dense, "MatMul": (*chain).dense,
	"Add": (*chain).arithmetic, "Sub": (*chain).arithmetic, "Mul": (*chain).arithmetic, "Div": (*chain).arithmetic,
	mlDomain + ".Scaler": (*chain).scaler,
	"BatchNormalization": (*chain).batchNorm,
	"Flatten":            (*chain).flatten, "Reshape": (*chain).reshape, "Squeeze": (*chain).squeeze,
}

// operand returns the node's input i, or nil if that is absent or not a constant.
func (c *chain) operand(n *node, i int) *tensor {
	if i >= len(n.inputs) {
		return nil
	}
	return c.constant(n.inputs[i])
}

// vector returns a copy of t, times factor, with a number for each of width columns.
func (c *chain) vector(t *tensor, width int, factor float64) ([]float64, error) {
	switch {
	case t == nil:
		return nil, errNotConstant
	case len(t.dims) > max(c.rank, 2) || len(t.data) != 1 && (len(t.data) != width || t.dims[len(t.dims)-1] != width):
		return nil, fmt.Errorf("has a constant of the shape %v, for rows of %d numbers", t.dims, width)
	case len(t.data) != 1 && c.rank > 2 && c.inputs[0].dims[c.rank-1] != int64(width):
		return nil, errNotRows // broadcasting would lengthen the last axis
	case !c.afford(int64(width)):
		return nil, c.err
	}
	c.rank = max(c.rank, len(t.dims))
	vector := make([]float64, width)
	for j := range vector {
		vector[j] = factor * t.data[j%len(t.data)]
	}
	return vector, nil
}

func (c *chain) dense(n *node) (err error) {
	t := c.operand(n, 1)
	if t == nil || len(t.dims) != 2 || len(t.data) == 0 {
		return errNotConstant
	}
	if c.rank > 2 || n.attribute("transA", 0) != 0 {
		return errNotRows
	}
	inputs, units, transposed := t.dims[0], t.dims[1], t.transposed
	if n.attribute("transB", 0) != 0 {
		inputs, units, transposed = units, inputs, !transposed
	}
	if inputs != c.value.Width {
		return fmt.Errorf("has weights for %d inputs, but is given %d", inputs, c.value.Width)
	}
	if !c.afford(int64(len(t.data))) {
		return c.err
	}
	dense, alpha := formula.Dense{Weights: make([]float64, len(t.data))}, n.attribute("alpha", 1)
	for k, v := range t.data {
		if transposed {
			k = k%inputs*units + k/inputs
		}
		dense.Weights[k] = alpha * v
	}
	if len(n.inputs) > 2 {
		dense.Biases, err = c.vector(c.operand(n, 2), units, n.attribute("beta", 1))
	}
	c.value = c.value.Then(dense)
	return err
}

func (c *chain) arithmetic(n *node) error {
	return c.combine(formula.Operator(n.operator), c.operand(n, 1))
}

func (c *chain) scaler(n *node) error {
	if err := c.combine(formula.Sub, n.attributes["offset"]); err != nil {
		return err
	}
	return c.combine(formula.Mul, n.attributes["scale"])
}

// combine adds arithmetic. Straight after a Dense, it becomes part of that.
func (c *chain) combine(operator formula.Operator, t *tensor) error {
	operands, err := c.vector(t, c.value.Width, 1)
	if err != nil {
		return err
	}
	dense, ok := c.value.Op.(formula.Dense)
	if !ok {
		c.value = c.value.Combine(operator, operands)
		return nil
	}
	if operator == formula.Mul || operator == formula.Div {
		if !c.afford(int64(len(dense.Weights))) {
			return c.err
		}
		operator.Apply(dense.Weights, operands)
	} else if dense.Biases == nil {
		dense.Biases = make([]float64, len(operands))
	}
	operator.Apply(dense.Biases, operands)
	c.value.Op = dense
	return nil
}

func (c *chain) batchNorm(n *node) (err error) {
	if c.rank != 2 || len(n.inputs) != 5 {
		return errNotRows
	}
	if n.attribute("training_mode", 0) != 0 || n.outputs > 1 { // before opset 14, only the outputs tell
		return errors.New("is in training mode; call eval() before exporting")
	}
	b := formula.BatchNorm{Epsilon: n.attribute("epsilon", 1e-5)}
	names := slices.Clone(n.inputs[1:])
	if m := (match{graph: c.graph}); m.fits(exactEpsilon, names[3]) {
		names[3], b.Epsilon = m.x, b.Epsilon+m.p
	}
	for i, part := range []*[]float64{&b.Scales, &b.Shifts, &b.Means, &b.Variances} {
		if *part, err = c.vector(c.constant(names[i]), c.value.Width, 1); err != nil {
			return err
		}
	}
	if !(slices.Min(b.Variances) >= 0 && slices.Min(b.Variances)+b.Epsilon > 0) {
		return errors.New("has a variance that is not positive")
	}
	c.value = c.value.Then(b)
	return nil
}

func (c *chain) flatten(n *node) error {
	if axis := int(n.attribute("axis", 1)); c.rank < 2 || axis != 1 && axis != 1-c.rank {
		return errNotRows
	}
	c.rank = 2
	return nil
}

func (c *chain) reshape(n *node) error {
	shape := c.operand(n, 1)
	if len(n.inputs) == 2 && shape == nil {
		shape = c.shapeFromRows(n.inputs[1], n.inputs[0])
	}
	if shape == nil || len(shape.data) < 1 || len(shape.data) > 2 {
		return errNotRows
	}
	rows, columns := shape.data[0], shape.data[len(shape.data)-1]
	sameRows := len(c.inputs[0].dims) > 1 && (rows == 0 || rows == float64(c.inputs[0].dims[0]))
	if len(shape.data) == 2 && (columns == float64(c.value.Width) || columns == -1 && sameRows) {
		c.rank = 2
		return nil
	}
	return c.squeeze(n)
}

// shapeFromRows reads the two ways in which PyTorch joins the number of rows of x
// to a constant. It gives 0 for that number, as Reshape does, and nil for any other shape.
func (c *chain) shapeFromRows(name, x string) *tensor {
	for _, rows := range []string{"Shape(x)", "Unsqueeze(Gather(Shape(x), 0), 0)"} {
		m := match{graph: c.graph, x: x}
		if !m.fits(parseTerm("Concat("+rows+", p)"), name) {
			continue
		}
		// A Shape has all the sizes, unless it is told where to end.
		if first := c.nodes[c.nodes[name].inputs[0]]; first.operator != "Shape" || first.attribute("end", 0) == 1 {
			return &tensor{data: []float64{0, m.p}}
		}
	}
	return nil
}

// squeeze lays the same numbers out otherwise, which is harmless if nothing but a function of each follows.
func (c *chain) squeeze(*node) error {
	c.mixed = true
	return nil
}

// splitProbability turns the last layer's one probability, σ(z), into those of
// both classes, which are the softmax of −z/2 and z/2.
func (c *chain) splitProbability() error {
	last := c.value
	if last.Op != (formula.Call{Function: formula.Sigmoid}) || last.Width != 1 || c.rank != 2 {
		return errNotRows
	}
	dense, ok := last.Args[0].Op.(formula.Dense)
	if !ok {
		return errNotRows
	}
	split := func(values []float64) (pairs []float64) {
		for _, v := range values {
			pairs = append(pairs, -v/2, v/2)
		}
		return pairs
	}
	c.value = last.Args[0].Args[0].Then(formula.Dense{Weights: split(dense.Weights), Biases: split(dense.Biases)}).Apply(formula.Softmax, 0)
	return nil
}
