package onnx

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/backprop/backprop/internal/formula"
)

// The versions of ONNX 1.12.
const irVersion, opset, mlOpset = 8, 17, 3

// A writer builds a graph.
type writer struct {
	formula.Model
	precision  int                     // float32Type or float64Type: that of the file's numbers
	inFloat64  map[*formula.Value]bool // the exceptions
	element    int                     // that of the value being written
	graph      message
	firstInput string
	names      formula.Names
	values     map[*formula.Value]written
	nodes      map[string]string // names by contents, so that no node is written twice
	constants  map[string]string // likewise
	scope      string            // the named value that is being computed, which starts each name
	usesML     bool
	err        error // the first thing that the file cannot hold
}

// A written value is a matrix in the graph.
type written struct {
	name    string
	element int
	perRow  bool // otherwise it has one row, which stands for all
}

func newWriter(m formula.Model) writer {
	return writer{
		Model:     m,
		precision: float64Type,
		element:   float64Type,
		graph:     message{}.withText(graphName, "backprop"),
		names:     formula.Names{},
		values:    map[*formula.Value]written{},
		nodes:     map[string]string{},
		constants: map[string]string{},
	}
}

// Options choose the kind of file.
type Options struct {
	Float32   bool // otherwise it computes in float64
	Intervals bool // otherwise the model's Lower and Upper are left out
}

// Encode returns the model as an ONNX file.
func (o Options) Encode(m formula.Model) ([]byte, error) {
	if !o.Intervals {
		m.Lower, m.Upper = nil, nil
	} else if m.Lower == nil {
		return nil, errors.New("it has no intervals, since no rows were held out; use WriteONNX")
	}
	w := newWriter(m)
	if o.Float32 {
		w.precision, w.element = float32Type, float32Type
		w.inFloat64 = m.NeedFloat64()
		w.err = m.CheckFloat32()
	}
	w.checkTexts(slices.Concat(m.Targets, m.Classes)...)
	w.inputs()
	w.outputs()

	file := message{}.withInt(modelIRVersion, irVersion).withText(modelProducer, "backprop")
	file = file.with(modelGraph, w.graph)
	file = withOpset(file, "", opset)
	if w.usesML {
		file = withOpset(file, mlDomain, mlOpset)
	}
	file = withMetadata(file, "targets", m.Targets)
	file = withMetadata(file, "classes", m.Classes)
	if len(file) >= math.MaxInt32 {
		return nil, errors.New("it passes the format's limit of 2 GiB; export fewer networks at a time")
	}
	return file, w.err
}

func withOpset(file message, domain string, version int) message {
	return file.with(modelOpset, message{}.withText(opsetDomain, domain).withInt(opsetVersion, version))
}

func withMetadata(file message, key string, list []string) message {
	if list == nil {
		return file
	}
	value, _ := json.Marshal(list) // strings cannot fail
	return file.with(modelMetadata, message{}.withText(entryKey, key).with(entryValue, value))
}

func (w *writer) checkTexts(texts ...string) {
	for _, text := range texts {
		if !utf8.ValidString(text) && w.err == nil {
			w.err = fmt.Errorf("the text %.60q is not UTF-8, which the format demands; "+
				"convert the data and fit again", text)
		}
	}
}

func (w *writer) inputs() {
	if w.Columns == nil {
		w.firstInput = w.names.Take("input")
		w.declare(graphInput, w.firstInput, w.precision, w.InputWidth())
		return
	}
	w.firstInput = w.Columns[0].Name
	for _, c := range w.Columns {
		w.checkTexts(c.Name)
		element := w.precision
		switch {
		case c.Text:
			element = stringType
		case c.Time:
			element = float64Type
		}
		w.declare(graphInput, w.names.Take(c.Name), element, 1)
	}
}

func (w *writer) outputs() {
	result := func(v *formula.Value) string { return w.forEachRow(w.convert(w.value(v))) }
	w.scope = "output"
	if w.Classes != nil {
		probabilities := result(w.Output)
		w.scope = "label"
		classes := w.constant("classes", message{}.withText(tensorStrings, w.Classes...), stringType, len(w.Classes))
		scores := probabilities
		if w.ClassWeights != nil {
			scores = w.apply("Mul", scores, w.vector("weights", w.ClassWeights))
		}
		best := w.node("ArgMax", []string{scores}, intAttribute("axis", 1), intAttribute("keepdims", 0))
		w.output("label", w.apply("Gather", classes, best), stringType)
		w.output("probabilities", probabilities, w.precision, w.Output.Width)
		return
	}
	w.output("output", result(w.Output), w.precision, w.Output.Width)
	if w.Lower != nil {
		w.scope = "interval"
		w.output("lower", result(w.Lower), w.precision, w.Lower.Width)
		w.output("upper", result(w.Upper), w.precision, w.Upper.Width)
	}
}

func (w *writer) output(name, value string, element int, width ...int) {
	name = w.names.Take(name)
	node := message{}.withText(nodeInput, value).withText(nodeOutput, name).withText(nodeOperator, "Identity")
	w.graph = w.graph.with(graphNode, node)
	w.declare(graphOutput, name, element, width...)
}

// declare adds an input or an output of any number of rows.
func (w *writer) declare(role protowire.Number, name string, element int, width ...int) {
	shape := message{}.with(shapeDim, message{}.withText(dimName, "rows"))
	for _, size := range width {
		shape = shape.with(shapeDim, message{}.withInt(dimValue, size))
	}
	w.declareShaped(role, name, element, shape)
}

func (w *writer) declareShaped(role protowire.Number, name string, element int, shape message) {
	tensor := message{}.withInt(typeElement, element).with(typeShape, shape)
	info := message{}.withText(infoName, name).with(infoType, message{}.with(typeTensor, tensor))
	w.graph = w.graph.with(role, info)
}

// level adds a scalar input, which callers may leave out since a constant has the same name.
func (w *writer) level() string {
	name := w.names.Take("level")
	w.declareShaped(graphInput, name, w.element, message{})
	w.initializer(name, w.floatData(formula.DefaultLevel), w.element)
	return w.reshape(name, 1, 1)
}

// value writes the nodes that compute v.
func (w *writer) value(v *formula.Value) written {
	if done, ok := w.values[v]; ok {
		return done
	}
	outer := w.scope
	w.scope = cmp.Or(v.Name, outer)
	var args []written
	for _, arg := range v.Args {
		args = append(args, w.value(arg))
	}
	result := w.typeOf(v, args)
	w.element = result.element
	_, joins := v.Op.(formula.Join)
	names := make([]string, len(args))
	for i, arg := range args {
		arg = w.convert(arg)
		names[i] = arg.name
		if joins && result.perRow { // Concat alone does not broadcast
			names[i] = w.forEachRow(arg)
		}
	}
	result.name = w.operation(v, names)
	w.values[v] = result
	w.scope, w.element = outer, w.precision
	return result
}

// typeOf returns all but the name of v.
func (w *writer) typeOf(v *formula.Value, args []written) written {
	result := written{element: w.precision, perRow: len(args) == 0}
	if w.inFloat64[v] {
		result.element = float64Type
	}
	for _, arg := range args {
		result.perRow = result.perRow || arg.perRow
	}
	switch v.Op.(type) {
	case formula.Level, formula.Constant:
		result.perRow = false
	}
	return result
}

// convert gives v the type of element that is being written.
func (w *writer) convert(v written) written {
	if v.element != w.element {
		v.name, v.element = w.cast(v.name, w.element), w.element
	}
	return v
}

// forEachRow returns the name of v with as many rows as the inputs have.
func (w *writer) forEachRow(v written) string {
	if v.perRow {
		return v.name
	}
	rows := w.node("Shape", []string{w.firstInput}, intAttribute("end", 1))
	shape := w.node("Concat", []string{rows, w.ints(1)}, intAttribute("axis", 0))
	return w.apply("Expand", v.name, shape)
}

// node adds an operator, unless an equal one is there, and returns the name of its output.
func (w *writer) node(operator string, inputs []string, attributes ...message) string {
	node := message{}.withText(nodeInput, inputs...).withText(nodeOperator, operator)
	for _, a := range attributes {
		node = node.with(nodeAttribute, a)
	}
	if operator == "LabelEncoder" {
		node = node.withText(nodeDomain, mlDomain)
		w.usesML = true
	}
	output, ok := w.nodes[string(node)]
	if !ok {
		output = w.names.Take(w.scope + "_" + operator)
		w.nodes[string(node)] = output
		w.graph = w.graph.with(graphNode, node.withText(nodeOutput, output))
	}
	return output
}

// apply is node without attributes.
func (w *writer) apply(operator string, inputs ...string) string { return w.node(operator, inputs) }

func (w *writer) cast(x string, element int) string {
	return w.node("Cast", []string{x}, intAttribute("to", element))
}

func (w *writer) reshape(x string, dims ...int) string { return w.apply("Reshape", x, w.ints(dims...)) }

func attribute(name string, kind int) message {
	return message{}.withText(attributeName, name).withInt(attributeKind, kind)
}

func intAttribute(name string, v int) message {
	return attribute(name, intKind).withInt(attributeInt, v)
}

func floatAttribute(name string, v float64) message {
	tagged := protowire.AppendTag(attribute(name, floatKind), attributeFloat, protowire.Fixed32Type)
	return protowire.AppendFixed32(tagged, math.Float32bits(float32(v)))
}

// initializer adds a tensor, given the fields that hold its data.
func (w *writer) initializer(name string, tensor message, element int, dims ...int) {
	for _, size := range dims {
		tensor = tensor.withInt(tensorDims, size)
	}
	w.graph = w.graph.with(graphInitializer, tensor.withInt(tensorType, element).withText(tensorName, name))
}

// constant adds an initializer, and returns the name that it was given.
func (w *writer) constant(role string, data message, element int, dims ...int) string {
	name := w.names.Take(w.scope + "_" + role)
	w.initializer(name, data, element, dims...)
	return name
}

// sharedConstant is constant for small data that is often repeated, and adds it only once.
func (w *writer) sharedConstant(data message, element int, dims ...int) string {
	key := string(data.withInt(tensorType, element))
	if w.constants[key] == "" {
		w.constants[key] = w.constant("constant", data, element, dims...)
	}
	return w.constants[key]
}

func (w *writer) floatData(values ...float64) message {
	raw := make([]byte, 0, 8*len(values))
	for _, v := range values {
		if w.element == float32Type {
			raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(float32(v)))
		} else {
			raw = binary.LittleEndian.AppendUint64(raw, math.Float64bits(v))
		}
	}
	return message{}.with(tensorRaw, raw)
}

func (w *writer) floats(role string, values []float64, dims ...int) string {
	return w.constant(role, w.floatData(values...), w.element, dims...)
}

// vector is floats of one dimension.
func (w *writer) vector(role string, values []float64) string {
	return w.floats(role, values, len(values))
}

func (w *writer) scalar(v float64) string { return w.sharedConstant(w.floatData(v), w.element) }

func (w *writer) ints(values ...int) string {
	var packed []byte
	for _, v := range values {
		packed = protowire.AppendVarint(packed, uint64(v))
	}
	return w.sharedConstant(message{}.with(tensorInts, packed), int64Type, len(values))
}
