package onnx

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/backprop/backprop/internal/formula"
)

// Limits on what is read.
const (
	maxBytes = 256 << 20 // in a file and those that hold its weights
	maxItems = 500_000   // nodes, their inputs, outputs and attributes, and initializers
	maxLinks = 10_000
	maxRank  = 8
	maxDepth = 16 // of joins, and of the steps that make a constant or a shape
	minOpset = 7  // before it, operators broadcast otherwise, and train unless told not to
)

// A graph is the decoded parts of a file.
type graph struct {
	decoder
	nodes           map[string]*node // by first output
	tensors         map[string]*tensor
	inputs, outputs []port
	input           *formula.Value          // all the inputs side by side
	columns         map[string]inputColumns // by input

	beside                fs.FS             // where weights that are not in the file lie; may be nil
	files                 map[string][]byte // those read from it
	bytes, items, numbers int               // used so far
}

type node struct {
	operator   string // after its domain and a dot, unless that is the default
	inputs     []string
	outputs    int
	attributes map[string]*tensor // nil for those that are not numbers
}

// attribute returns the named attribute's first number, or its default.
func (n *node) attribute(name string, otherwise float64) float64 {
	if t := n.attributes[name]; t != nil && len(t.data) > 0 {
		return t.data[0]
	}
	return otherwise
}

type tensor struct {
	dims       []int
	data       []float64 // as many as dims call for
	transposed bool      // data is in column-major order
}

// A port is an input or an output of the graph.
type port struct {
	name    string
	element int64   // 0 if it is no tensor
	dims    []int64 // 0 where a size is not stated
}

func (g *graph) readAll(r io.Reader) []byte {
	// In pieces, so that what passes the limit is never copied.
	var pieces [][]byte
	for g.err == nil {
		piece := make([]byte, 32<<10)
		n, err := io.ReadFull(r, piece)
		pieces = append(pieces, piece[:n])
		g.bytes += n
		switch {
		case g.bytes > maxBytes:
			g.fail(fmt.Errorf("it passes the limit of %d MiB", maxBytes>>20))
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF): // what is cut short fails to decode
			return slices.Concat(pieces...)
		default:
			g.fail(err)
		}
	}
	return nil
}

func (g *graph) countItem() {
	g.items++
	if g.items > maxItems {
		g.fail(fmt.Errorf("its graph passes the limit of %d parts", maxItems))
	}
}

// afford reports whether n more numbers may be made or gone through. It keeps
// time and memory in proportion to the bytes read, whatever sizes the file claims.
func (g *graph) afford(n int64) bool {
	if n > 2*int64(g.bytes)+1<<22-int64(g.numbers) {
		g.fail(errors.New("it describes far more weights than it holds"))
	}
	if g.err == nil {
		g.numbers += int(n)
	}
	return g.err == nil
}

func (g *graph) decode(file message) {
	m := g.field(file, modelGraph)
	if m == nil || g.integer(file, modelIRVersion) == 0 {
		g.fail(errDamaged)
	}
	for set := range g.each(file, modelOpset) {
		version := g.integer(set, opsetVersion)
		if isDefaultDomain(g.text(set, opsetDomain)) && version < minOpset {
			g.fail(fmt.Errorf("its opset is %d; export it with %d or later", version, minOpset))
		}
	}
	for t := range g.each(m, graphInitializer) {
		g.countItem()
		g.tensors[g.text(t, tensorName)] = g.decodeTensor(t)
	}
	for n := range g.each(m, graphNode) {
		g.countItem()
		if outputs := g.texts(n, nodeOutput); len(outputs) > 0 {
			g.nodes[outputs[0]] = g.decodeNode(n, len(withoutOmitted(outputs)))
		}
	}
	for info := range g.each(m, graphInput) {
		if _, constant := g.tensors[g.text(info, infoName)]; !constant {
			g.inputs = append(g.inputs, g.decodePort(info))
		}
	}
	for info := range g.each(m, graphOutput) {
		g.outputs = append(g.outputs, g.decodePort(info))
	}
	g.simplify()
}

// simplify gives the plain form to nodes whose other inputs are only settings.
func (g *graph) simplify() {
	elements := map[string]int64{}
	for _, input := range g.inputs {
		elements[input.name] = input.element
	}
	for _, n := range g.nodes {
		switch {
		case n.operator == "CastLike" && len(n.inputs) == 2:
			n.attributes["to"] = &tensor{data: []float64{float64(elements[n.inputs[1]])}}
			n.operator, n.inputs = "Cast", n.inputs[:1]
		case n.operator == "Dropout" && len(n.inputs) == 3:
			if training := g.constant(n.inputs[2]); training != nil && slices.Equal(training.data, []float64{0}) {
				n.inputs = n.inputs[:2]
			}
		}
	}
}

func (g *graph) refuseHalves(element int64) {
	if element == float16Type || element == bfloat16Type {
		g.fail(errors.New("it computes in float16 or bfloat16; export it in float32, after model.float() in PyTorch"))
	}
}

func (g *graph) texts(m message, number protowire.Number) (texts []string) {
	for text := range g.each(m, number) {
		g.countItem()
		texts = append(texts, string(text))
	}
	return texts
}

func (g *graph) decodePort(info message) port {
	g.countItem()
	t := g.field(info, infoType, typeTensor)
	p := port{name: g.text(info, infoName), element: g.integer(t, typeElement)}
	g.refuseHalves(p.element)
	for dim := range g.each(g.field(t, typeShape), shapeDim) {
		g.countItem()
		p.dims = append(p.dims, g.integer(dim, dimValue))
	}
	return p
}

func isDefaultDomain(domain string) bool { return domain == "" || domain == "ai.onnx" }

// withoutOmitted drops the empty names that stand for optional values at the end of a list.
func withoutOmitted(names []string) []string {
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	return names
}

func (g *graph) decodeNode(m message, outputs int) *node {
	n := &node{
		operator:   g.text(m, nodeOperator),
		inputs:     withoutOmitted(g.texts(m, nodeInput)),
		outputs:    outputs,
		attributes: map[string]*tensor{},
	}
	if domain := g.text(m, nodeDomain); !isDefaultDomain(domain) {
		n.operator = domain + "." + n.operator
	}
	for a := range g.each(m, nodeAttribute) {
		g.countItem()
		n.attributes[g.text(a, attributeName)] = g.decodeAttribute(a)
		if n.operator == "Gelu" && g.text(a, attributeString) == "tanh" {
			n.operator = "GeluTanh"
		}
	}
	return n
}

func (g *graph) decodeAttribute(a message) *tensor {
	if t := g.field(a, attributeTensor); t != nil {
		return g.decodeTensor(t)
	}
	var t tensor
	switch g.integer(a, attributeKind) {
	case intKind:
		t.data = []float64{float64(g.integer(a, attributeInt))}
	case floatKind:
		// A setting such as 1e-5 was rounded to fit; its shortest decimal is what was meant.
		bits, _ := protowire.ConsumeFixed32(g.field(a, attributeFloat))
		meant, _ := strconv.ParseFloat(fmt.Sprint(math.Float32frombits(bits)), 64)
		t.data = []float64{meant}
	default:
		t.data = append(g.list(a, attributeFloats, float32Type), g.list(a, attributeInts, int64Type)...)
		t.dims = []int{len(t.data)}
	}
	return &t
}

// decodeTensor returns nil for a type of element that no perceptron needs.
func (g *graph) decodeTensor(m message) *tensor {
	element := g.integer(m, tensorType)
	g.refuseHalves(element)
	number, ok := map[int64]protowire.Number{
		float32Type: tensorFloats, float64Type: tensorDoubles,
		int64Type: tensorInts, int32Type: tensorInt32s, boolType: tensorInt32s,
	}[element]
	if !ok {
		return nil
	}
	t := &tensor{data: g.appendRaw(g.list(m, number, element), g.rawData(m), element)}
	size, dims := 1.0, g.list(m, tensorDims, int64Type)
	for _, dim := range dims[:min(len(dims), maxRank)] {
		size *= max(dim, 0)
		t.dims = append(t.dims, int(dim))
	}
	if size != float64(len(t.data)) || len(dims) > maxRank {
		g.fail(fmt.Errorf("the tensor %.60q claims the shape %v, but holds %d numbers",
			g.text(m, tensorName), t.dims, len(t.data)))
	}
	return t
}

// list decodes a repeated field of numbers.
func (g *graph) list(m message, number protowire.Number, element int64) (list []float64) {
	for packed := range g.each(m, number) {
		if element == float32Type || element == float64Type {
			list = g.appendRaw(list, packed, element)
			continue
		}
		for len(packed) > 0 {
			v, size := protowire.ConsumeVarint(packed)
			g.countItem()
			if size < 0 || g.err != nil {
				g.fail(errDamaged)
				return nil
			}
			list = append(list, float64(int64(v)))
			packed = packed[size:]
		}
	}
	return list
}

func (g *graph) appendRaw(list []float64, raw []byte, element int64) []float64 {
	size := 8
	switch element {
	case float32Type, int32Type:
		size = 4
	case boolType:
		size = 1
	}
	if len(raw)%size != 0 {
		g.fail(errDamaged)
	}
	if !g.afford(int64(len(raw) / size)) {
		return nil
	}
	for list = slices.Grow(list, len(raw)/size); len(raw) > 0; raw = raw[size:] {
		switch element {
		case float32Type:
			list = append(list, float64(math.Float32frombits(binary.LittleEndian.Uint32(raw))))
		case float64Type:
			list = append(list, math.Float64frombits(binary.LittleEndian.Uint64(raw)))
		case int32Type:
			list = append(list, float64(int32(binary.LittleEndian.Uint32(raw))))
		case boolType:
			list = append(list, float64(raw[0]))
		default:
			list = append(list, float64(int64(binary.LittleEndian.Uint64(raw))))
		}
	}
	return list
}

// rawData returns a tensor's bytes, which may lie in another file.
func (g *graph) rawData(m message) []byte {
	if g.integer(m, tensorLocation) == 0 { // whatever other file it names
		return g.field(m, tensorRaw)
	}
	external := map[string]string{}
	for entry := range g.each(m, tensorExternal) {
		g.countItem()
		external[g.text(entry, entryKey)] = g.text(entry, entryValue)
	}
	data := g.fileBeside(path.Clean(external["location"]))
	offset, err1 := strconv.Atoi(cmp.Or(external["offset"], "0"))
	length, err2 := strconv.Atoi(cmp.Or(external["length"], strconv.Itoa(len(data)-offset)))
	if cmp.Or(err1, err2) != nil || min(offset, length) < 0 || length > len(data)-offset {
		g.fail(fmt.Errorf("%.200q lacks some of its weights; write both files again", external["location"]))
		return nil
	}
	return data[offset:][:length]
}

func (g *graph) fileBeside(name string) []byte {
	if g.beside == nil {
		g.fail(fmt.Errorf("its weights are in another file, %.200q; "+
			"use ReadONNXFile, or export with external_data=False", name))
	}
	if data, ok := g.files[name]; ok || g.err != nil {
		return data
	}
	// Opening a pipe would wait for ever.
	if info, err := fs.Stat(g.beside, name); err == nil && !info.Mode().IsRegular() {
		g.fail(fmt.Errorf("its weights must lie in a plain file, and %.200q is none", name))
		return nil
	}
	file, err := g.beside.Open(name)
	if err != nil {
		g.fail(fmt.Errorf("its weights must lie beside it: %w", err))
		return nil
	}
	defer file.Close()
	g.files[name] = g.readAll(file)
	return g.files[name]
}

// constant returns the tensor of that name, or nil if it depends on the input.
func (g *graph) constant(name string) *tensor {
	transposed := false
	for range maxDepth { // a circle must end
		t, n := g.tensors[name], g.nodes[name]
		if n != nil && n.operator == "Constant" && len(n.attributes) == 1 {
			t = cmp.Or(n.attributes["value"], n.attributes["value_float"],
				n.attributes["value_floats"], n.attributes["value_ints"])
		}
		switch {
		case t != nil && !transposed:
			return t
		case t != nil && len(t.dims) == 2:
			return &tensor{dims: []int{t.dims[1], t.dims[0]}, data: t.data, transposed: true}
		case t != nil || n == nil || len(n.inputs) != 1:
			return nil
		case n.operator == "Transpose" && n.attribute("perm", 1) == 1:
			transposed = !transposed
		case !n.keepsValues():
			return nil
		}
		name = n.inputs[0]
	}
	return nil
}

// origin follows a value back through the nodes that keep it as it is.
func (g *graph) origin(name string) string {
	for range maxDepth {
		n := g.nodes[name]
		if n == nil || !n.keepsValues() || len(n.inputs) == 0 {
			break
		}
		name = n.inputs[0]
	}
	return name
}

// keepsValues reports whether the node hands on its input as it is, but for rounding.
func (n *node) keepsValues() bool {
	switch to := n.attribute("to", 0); n.operator {
	case "Cast":
		return to == float32Type || to == float64Type
	case "Dropout":
		return len(n.inputs) < 3 // the third may turn training on
	}
	return n.operator == "Identity" || n.operator == mlDomain+".ZipMap"
}
