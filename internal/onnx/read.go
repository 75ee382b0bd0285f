package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/rowset"
)

// Read returns the multilayer perceptron in an ONNX file, as a chain from a [formula.Input].
// Its operations are [formula.Dense], [formula.BatchNorm] or [LayerNorm], each perhaps followed
// by a [formula.Call] of an activation, and [formula.Arithmetic].
// Weights that the file keeps in others are looked for in beside, which may be nil.
func Read(r io.Reader, beside fs.FS) (*formula.Value, error) {
	g := &graph{
		nodes:   map[string]*node{},
		tensors: map[string]*tensor{},
		columns: map[string]inputColumns{},
		beside:  beside,
		files:   map[string][]byte{},
	}
	g.decode(g.readAll(r))
	// A classifier's label follows from its probabilities.
	outputs := slices.DeleteFunc(slices.Clone(g.outputs), func(p port) bool {
		return len(g.outputs) > 1 && (p.element == int64Type || p.element == stringType)
	})
	if len(g.inputs) == 0 || len(outputs) != 1 {
		g.fail(fmt.Errorf("it has %d inputs and %d outputs, but a Network has one matrix of each",
			len(g.inputs), len(g.outputs)))
	}
	g.joinInputs()
	if g.err != nil {
		return nil, g.err
	}
	c, err := g.readChain(outputs[0].name, 0)
	if err != nil || g.err != nil {
		return nil, cmp.Or(g.err, err)
	}
	for _, v := range formula.Steps(c.value) {
		if pick, ok := v.Op.(formula.Pick); ok {
			v.Op = g.selection(v.Args[0].Width, pick.Indices)
		}
	}
	return c.value, g.err
}

// selection returns the layer that picks some of its inputs.
func (g *graph) selection(inputs int, indices []int) (d formula.Dense) {
	if g.afford(int64(inputs) * int64(len(indices))) {
		d.Weights = make([]float64, inputs*len(indices))
		for unit, input := range indices {
			d.Weights[input*len(indices)+unit] = 1
		}
	}
	return d
}

// maxWidth keeps products of sizes in range. No network is as wide.
const maxWidth = 1 << 24

// inputColumns are the columns of the network's row that one of the graph's inputs fills.
type inputColumns struct {
	port
	from, to int
}

// joinInputs makes one row of the graph's inputs, in their order.
func (g *graph) joinInputs() {
	end := 0
	for _, input := range g.inputs {
		width, dims := 1.0, input.dims
		if len(dims) > 1 {
			dims = dims[1:] // after the rows
		}
		for _, dim := range dims {
			width *= max(float64(dim), 0)
		}
		if len(dims) == 0 || !(width >= 1 && float64(end)+width <= maxWidth) {
			shape := input.dims[:min(len(input.dims), maxRank)]
			g.fail(fmt.Errorf("its input has the shape %v; all sizes but the first must be stated, "+
				"and make at most %d numbers", shape, maxWidth))
			return
		}
		g.columns[input.name] = inputColumns{port: input, from: end, to: end + int(width)}
		end += int(width)
	}
	g.input = formula.NewInput(end)
}

// A link is a step on the way from the input to the output: one node, or the
// last of several that make up a function.
type link struct {
	*node
	call formula.Call
	from string // the value that it takes
}

// readChain reads all that leads to the named value, which lies within so many joins.
func (g *graph) readChain(name string, depth int) (*chain, error) {
	links, start, err := g.trace(name)
	if err != nil {
		return nil, err
	}
	c, err := g.startChain(start, depth)
	if err != nil {
		return nil, err
	}
	for _, l := range slices.Backward(links) {
		if err := c.add(l); err != nil || g.err != nil {
			return nil, fmt.Errorf("its operator %s %w", l.operator, cmp.Or(g.err, err))
		}
	}
	return c, nil
}

// trace lists the links from a value back to the start, which is an input or a join.
func (g *graph) trace(name string) (links []link, start string, err error) {
	for ; g.err == nil; name = links[len(links)-1].from {
		g.countItem()
		if _, isInput := g.columns[name]; isInput {
			return links, name, nil
		}
		n := g.nodes[name]
		if n == nil || len(links) == len(g.nodes) {
			return nil, "", fmt.Errorf("%.60q does not follow from its input", name)
		}
		if len(links) == maxLinks {
			return nil, "", fmt.Errorf("it passes the limit of %d operators in a row", maxLinks)
		}
		l, isFunction := g.matchFunction(name)
		if !isFunction && n.joins() {
			return links, name, nil
		}
		if !isFunction {
			l, err = g.plainLink(n)
		}
		if err != nil {
			return nil, "", err
		}
		links = append(links, l)
	}
	return nil, "", g.err
}

// plainLink accepts a node of which one input is computed and the others are constants.
func (g *graph) plainLink(n *node) (link, error) {
	if n.operator == "Dropout" && len(n.inputs) > 2 {
		return link{}, fmt.Errorf("its operator Dropout %w", errTraining)
	}
	if _, known := readers[n.operator]; !known && !n.keepsValues() || len(n.inputs) == 0 {
		return link{}, fmt.Errorf("it uses the operator %.60q in a way that a Network cannot; "+
			"only plain multilayer perceptrons can be read", n.operator)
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
	port     port // that it begins with
	value    *formula.Value
	rank     int  // of the tensor that value stands for: 2 for a batch of rows
	mixed    bool // its rows may have been run together
	integers bool // it has not been made floating-point yet
}

func (g *graph) startChain(name string, depth int) (*chain, error) {
	input, isInput := g.columns[name]
	if !isInput && depth == maxDepth {
		return nil, errJoin
	}
	if !isInput {
		return g.join(g.nodes[name], depth)
	}
	c := &chain{graph: g, port: input.port, value: g.input, rank: len(input.dims)}
	c.integers = input.element != float32Type && input.element != float64Type
	if len(g.inputs) > 1 && g.afford(int64(input.to-input.from)) {
		c.value = g.input.Slice(input.from, input.to)
	}
	return c, g.err
}

var (
	errNotConstant = errors.New("needs the rows first, and then constants of float32 or float64; " +
		"only a plain chain of layers can be read")
	errTraining = errors.New("is in training mode; call eval() before exporting")
	errNotRows  = errors.New("does not work on whole rows, one for each sample")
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
	case f == formula.Normalize:
		return c.normalize(l.call.Parameter)
	case f != nil:
		return c.activate(l.call)
	}
	return readers[l.operator](c, l.node)
}

// activate adds a function, after the identity if it has no layer to belong to.
func (c *chain) activate(call formula.Call) error {
	switch n := c.value.Width; c.value.Op.(type) {
	case formula.Dense, formula.BatchNorm, LayerNorm, formula.Pick: // which will become a Dense
	default:
		if !c.afford(int64(n)) {
			return c.err
		}
		identity := formula.Pick{Indices: rowset.All(n)}
		c.value = c.value.Then(identity)
	}
	c.value = c.value.Then(call)
	return nil
}

// readers add the operators that are not functions to a chain.
var readers = map[string]func(*chain, *node) error{
	"Gemm":               (*chain).dense,
	"MatMul":             (*chain).dense,
	"Add":                (*chain).arithmetic,
	"Sub":                (*chain).arithmetic,
	"Mul":                (*chain).arithmetic,
	"Div":                (*chain).arithmetic,
	"BatchNormalization": (*chain).batchNorm,
	"LayerNormalization": (*chain).layerNorm,
	"Flatten":            (*chain).flatten,
	"Reshape":            (*chain).reshape,
	"Squeeze":            (*chain).squeeze,
	"Gather":             (*chain).pick,
	"Slice":              (*chain).pick,

	mlDomain + ".ArrayFeatureExtractor": (*chain).pick,
	mlDomain + ".Imputer":               (*chain).imputer,
	mlDomain + ".Scaler":                (*chain).scaler,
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
	case len(t.dims) > max(c.rank, 2), len(t.data) != 1 && (len(t.data) != width || t.dims[len(t.dims)-1] != width):
		return nil, fmt.Errorf("has a constant of the shape %v, for rows of %d numbers", t.dims, width)
	case len(t.data) != 1 && c.rank > 2 && c.port.dims[c.rank-1] != int64(width):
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
	pick, picks := c.value.Op.(formula.Pick)
	if picks { // it becomes part of the weights
		c.value = c.value.Args[0]
	}
	if !c.afford(int64(c.value.Width) * int64(units)) {
		return c.err
	}
	dense := formula.Dense{Weights: make([]float64, c.value.Width*units)}
	alpha := n.attribute("alpha", 1)
	for k, v := range t.data {
		input, unit := k/units, k%units
		if transposed {
			input, unit = k%inputs, k/inputs
		}
		if picks {
			input = pick.Indices[input]
		}
		dense.Weights[input*units+unit] += alpha * v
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

// combine adds arithmetic. Straight after a Dense or a LayerNorm, it becomes part of that.
func (c *chain) combine(operator formula.Operator, t *tensor) error {
	operands, err := c.vector(t, c.value.Width, 1)
	if err != nil {
		return err
	}
	scales := operator == formula.Mul || operator == formula.Div
	var factors, offsets []float64
	switch op := c.value.Op.(type) {
	case formula.Dense:
		if op.Biases == nil && !scales {
			op.Biases = make([]float64, len(operands))
			c.value.Op = op
		}
		factors, offsets = op.Weights, op.Biases
	case LayerNorm:
		factors, offsets = op.Scales, op.Shifts
	default:
		c.value = c.value.Combine(operator, operands)
		return nil
	}
	if scales && c.afford(int64(len(factors))) {
		operator.Apply(factors, operands)
	}
	operator.Apply(offsets, operands)
	return c.err
}

func (c *chain) batchNorm(n *node) (err error) {
	if c.rank != 2 || len(n.inputs) != 5 {
		return errNotRows
	}
	if n.attribute("training_mode", 0) != 0 || n.outputs > 1 { // before opset 14, only the outputs tell
		return errTraining
	}
	b := formula.BatchNorm{Epsilon: n.attribute("epsilon", 1e-5)}
	names := slices.Clone(n.inputs[1:])
	m := match{graph: c.graph}
	if m.fits(exactEpsilon, names[3]) {
		names[3] = m.x
		b.Epsilon += m.p
	}
	for i, part := range []*[]float64{&b.Scales, &b.Shifts, &b.Means, &b.Variances} {
		*part, err = c.vector(c.constant(names[i]), c.value.Width, 1)
		if err != nil {
			return err
		}
	}
	if !(slices.Min(b.Variances) >= 0 && slices.Min(b.Variances)+b.Epsilon > 0) {
		return errors.New("has a variance that is not positive")
	}
	c.value = c.value.Then(b)
	return nil
}

// A LayerNorm is [formula.Normalize], times Scales, plus Shifts.
type LayerNorm struct {
	Scales, Shifts []float64
	Epsilon        float64
}

func (c *chain) layerNorm(n *node) error {
	if c.rank != 2 || !isAxis(n.attribute("axis", -1), 1, 2) {
		return errNotRows
	}
	err := c.normalize(n.attribute("epsilon", 1e-5))
	if err == nil {
		err = c.combine(formula.Mul, c.operand(n, 1))
	}
	if err == nil && len(n.inputs) > 2 {
		err = c.combine(formula.Add, c.operand(n, 2))
	}
	return err
}

func (c *chain) normalize(epsilon float64) error {
	width := c.value.Width
	if c.afford(int64(width)) {
		ones := slices.Repeat([]float64{1}, width)
		c.value = c.value.Then(LayerNorm{Scales: ones, Shifts: make([]float64, width), Epsilon: epsilon})
	}
	return c.err
}

// splitProbability turns the last layer's one probability, σ(z), into those of
// both classes, which are the softmax of −z/2 and z/2.
func (c *chain) splitProbability() error {
	last := c.value
	call, _ := last.Op.(formula.Call)
	if call.Function != formula.Sigmoid || last.Width != 1 || c.rank != 2 {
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
	both := formula.Dense{Weights: split(dense.Weights), Biases: split(dense.Biases)}
	c.value = last.Args[0].Args[0].Then(both).Apply(formula.Softmax, 0)
	return nil
}
