package onnx

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/backprop/backprop/internal/formula"
)

// The versions of ONNX 1.12.
const irVersion, opset, mlOpset = 8, 17, 3

// A writer builds a graph.
type writer struct {
	formula.Model
	element int // float32Type or float64Type
	graph   message
	names   formula.Names
	values  map[*formula.Value]string
	nodes   map[string]string // outputs by node, so that none is written twice
	scalars map[float64]string
	scope   string // the milestone that is being computed, which starts each name
	usesML  bool
	err     error // the first thing that the file cannot hold
}

func newWriter(m formula.Model) writer {
	return writer{
		Model: m, element: float64Type, graph: message{}.withText(graphName, "backprop"), names: formula.Names{},
		values: map[*formula.Value]string{}, nodes: map[string]string{}, scalars: map[float64]string{},
	}
}

// Encode returns the model as an ONNX file that computes in float64, or in float32 if single is set.
func Encode(m formula.Model, single bool) ([]byte, error) {
	w := newWriter(m)
	if single {
		w.element = float32Type
	}
	w.checkTexts(slices.Concat(m.Targets, m.Classes)...)
	for _, c := range m.Columns {
		w.checkTexts(c.Name)
		element := w.element
		if c.Text {
			element = stringType
		}
		w.declare(graphInput, w.names.Take(c.Name), element, 1)
	}
	w.outputs()

	file := message{}.withInt(modelIRVersion, irVersion).withText(modelProducer, "backprop").with(modelGraph, w.graph)
	file = file.with(modelOpset, message{}.withText(opsetDomain, "").withInt(opsetVersion, opset))
	if w.usesML {
		file = file.with(modelOpset, message{}.withText(opsetDomain, mlDomain).withInt(opsetVersion, mlOpset))
	}
	file = withMetadata(withMetadata(file, "targets", m.Targets), "classes", m.Classes)
	if len(file) >= math.MaxInt32 {
		return nil, errors.New("it passes the format's limit of 2 GiB; export fewer networks at a time")
	}
	return file, w.err
}

func withMetadata(file message, key string, list []string) message {
	if list == nil {
		return file
	}
	value, _ := json.Marshal(list) // strings cannot fail
	return file.with(modelMetadata, message{}.withText(entryKey, key).with(entryValue, value))
}

func (w *writer) outputs() {
	result := w.value(w.Output)
	output := func(name, value string, element int, width ...int) {
		name = w.names.Take(name)
		w.graph = w.graph.with(graphNode, message{}.withText(nodeInput, value).withText(nodeOutput, name).withText(nodeOperator, "Identity"))
		w.declare(graphOutput, name, element, width...)
	}
	if w.Classes == nil {
		output("output", result, w.element, w.Output.Width)
		return
	}
	w.scope = "label"
	classes := w.initializer("classes", message{}.withText(tensorStrings, w.Classes...), stringType, len(w.Classes))
	best := w.node("ArgMax", []string{result}, intAttribute("axis", 1), intAttribute("keepdims", 0))
	output("label", w.node("Gather", []string{classes, best}), stringType)
	output("probabilities", result, w.element, w.Output.Width)
}

// declare adds an input or an output of any number of rows.
func (w *writer) declare(role protowire.Number, name string, element int, width ...int) {
	shape := message{}.with(shapeDim, message{}.withText(dimName, "rows"))
	for _, size := range width {
		shape = shape.with(shapeDim, message{}.withInt(dimValue, size))
	}
	tensor := message{}.withInt(typeElement, element).with(typeShape, shape)
	w.graph = w.graph.with(role, message{}.withText(infoName, name).with(infoType, message{}.with(typeTensor, tensor)))
}

// value writes the nodes that compute v, and returns its name.
func (w *writer) value(v *formula.Value) string {
	if name, ok := w.values[v]; ok {
		return name
	}
	outer := w.scope
	w.scope = cmp.Or(v.Name, outer, "output")
	var args []string
	for _, arg := range v.Args {
		args = append(args, w.value(arg))
	}
	w.values[v] = w.operation(v, args)
	w.scope = outer
	return w.values[v]
}

func (w *writer) operation(v *formula.Value, args []string) string {
	switch op := v.Op.(type) {
	case formula.Input:
		name := w.names.Take("input")
		w.declare(graphInput, name, w.element, v.Width)
		return name
	case formula.Numbers:
		for _, c := range op.Columns {
			args = append(args, c.Name)
		}
		return w.node("Concat", args, intAttribute("axis", 1))
	case formula.Category:
		return w.category(op, v.Width)
	case formula.Fill:
		return w.node("Where", []string{w.node("IsNaN", args), w.floats("fill", op.Values, v.Width), args[0]})
	case formula.Dense:
		// Not MatMul, into which ONNX Runtime merges neighbouring factors as float32.
		args = append(args, w.floats("weights", op.Weights, v.Args[0].Width, v.Width))
		if op.Biases != nil {
			args = append(args, w.floats("biases", op.Biases, v.Width))
		}
		return w.node("Gemm", args)
	case formula.Arithmetic:
		return w.arithmetic(op, v.Args[0], args[0])
	case formula.BatchNorm:
		return w.batchNorm(op, args[0])
	case formula.Call:
		form := op.Function.Float64
		if w.element == float32Type {
			form = cmp.Or(op.Function.Float32, form)
		}
		return w.term(parseTerm(form), args[0], op.Parameter)
	case formula.Join:
		return w.node("Concat", args, intAttribute("axis", 1))
	case formula.Mean:
		for i, share := range op.Shares {
			args[i] = w.node("Mul", []string{args[i], w.scalar(share)})
		}
		return w.node("Sum", args)
	}
	panic(fmt.Sprintf("onnx: no case for %T", v.Op))
}

// arithmetic writes a for the value of, whose name is x.
func (w *writer) arithmetic(a formula.Arithmetic, of *formula.Value, x string) string {
	if a.Operator == formula.Div {
		w.checkDivisors(a.Operands)
	}
	if before, ok := of.Op.(formula.Arithmetic); ok {
		for j, v := range a.Operands {
			switch {
			case before.Operator == formula.Sub && a.Operator == formula.Div: // an input is scaled
				w.checkDigits(before.Operands[j], v)
			case before.Operator == formula.Mul && a.Operator == formula.Add: // a target is restored
				w.checkDigits(v, before.Operands[j])
			}
		}
	}
	return w.node(string(a.Operator), []string{x, w.floats("operands", a.Operands, of.Width)})
}

func (w *writer) batchNorm(b formula.BatchNorm, x string) string {
	n := len(b.Means)
	for j, mean := range b.Means {
		w.checkDigits(mean, math.Sqrt(b.Variances[j]+b.Epsilon))
	}
	args := []string{x, w.floats("scales", b.Scales, n), w.floats("shifts", b.Shifts, n), w.floats("means", b.Means, n), w.floats("variances", b.Variances, n)}
	if w.element == float64Type { // but an attribute is always a float32
		args[4], b.Epsilon = w.node("Add", []string{args[4], w.scalar(b.Epsilon)}), 0
	}
	return w.node("BatchNormalization", args, w.floatAttribute("epsilon", b.Epsilon))
}

// term writes a function's form for the input x and the parameter p.
func (w *writer) term(t term, x string, p float64) string {
	switch t.name {
	case "":
		return w.scalar(t.number)
	case "x":
		return x
	case "p":
		return w.scalar(p)
	case "LeakyRelu":
		return w.node(t.name, []string{x}, w.floatAttribute("alpha", p))
	}
	var args []string
	for _, arg := range t.args {
		args = append(args, w.term(arg, x, p))
	}
	return w.node(t.name, args)
}

// node adds an operator, unless an equal one is there, and returns the name of its output.
func (w *writer) node(operator string, inputs []string, attributes ...message) string {
	node := message{}.withText(nodeInput, inputs...).withText(nodeOperator, operator)
	for _, a := range attributes {
		node = node.with(nodeAttribute, a)
	}
	if operator == "LabelEncoder" {
		node, w.usesML = node.withText(nodeDomain, mlDomain), true
	}
	output, ok := w.nodes[string(node)]
	if !ok {
		output = w.names.Take(w.scope + "_" + operator)
		w.nodes[string(node)] = output
		w.graph = w.graph.with(graphNode, node.withText(nodeOutput, output))
	}
	return output
}

func attribute(name string, kind int) message {
	return message{}.withText(attributeName, name).withInt(attributeKind, kind)
}

func intAttribute(name string, v int) message {
	return attribute(name, intKind).withInt(attributeInt, v)
}

func (w *writer) floatAttribute(name string, v float64) message {
	w.checkRange(v)
	tagged := protowire.AppendTag(attribute(name, floatKind), attributeFloat, protowire.Fixed32Type)
	return protowire.AppendFixed32(tagged, math.Float32bits(float32(v)))
}

// initializer adds a constant, given the fields that hold its data, and returns its name.
func (w *writer) initializer(name string, tensor message, element int, dims ...int) string {
	name = w.names.Take(w.scope + "_" + name)
	for _, size := range dims {
		tensor = tensor.withInt(tensorDims, size)
	}
	w.graph = w.graph.with(graphInitializer, tensor.withInt(tensorType, element).withText(tensorName, name))
	return name
}

func (w *writer) floats(name string, values []float64, dims ...int) string {
	raw := make([]byte, 0, 8*len(values))
	for _, v := range values {
		if w.checkRange(v); w.element == float32Type {
			raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(float32(v)))
		} else {
			raw = binary.LittleEndian.AppendUint64(raw, math.Float64bits(v))
		}
	}
	return w.initializer(name, message{}.with(tensorRaw, raw), w.element, dims...)
}

func (w *writer) scalar(v float64) string {
	if _, ok := w.scalars[v]; !ok {
		w.scalars[v] = w.floats("constant", []float64{v})
	}
	return w.scalars[v]
}
