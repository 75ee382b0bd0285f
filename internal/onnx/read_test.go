package onnx

import (
	"bytes"
	"fmt"
	"io/fs"
	"math"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/testutil"
)

// A sketch builds graphs that no exporter at hand writes.
type sketch struct{ writer }

func (s *sketch) with(operator string, a message, inputs ...string) string {
	return s.node(operator, inputs, a)
}

// matrix is the weights {1, 2; 3, 4}.
func (s *sketch) matrix() string { return s.floats("w", []float64{1, 2, 3, 4}, 2, 2) }

func (s *sketch) row(values ...float64) string { return s.floats("v", values, len(values)) }

func (s *sketch) norm(x, variances string, attributes ...message) string {
	return s.node("BatchNormalization", []string{x, s.row(1, 2), s.row(3, 4), s.row(5, 6), variances}, attributes...)
}

func entry(key, value string) message {
	return message{}.withText(entryKey, key).withText(entryValue, value)
}

// external is a matrix that lies in another file.
func (s *sketch) external(location, offset string) string {
	tensor := message{}.with(tensorExternal, entry("location", location)).with(tensorExternal, entry("offset", offset))
	return s.constant("w", tensor.withInt(tensorLocation, 1), float32Type, 2, 1)
}

// readSketch reads the graph that build makes from the input "x", and prints its operations.
func readSketch(build func(*sketch) string, dims ...int) (string, error) {
	s := &sketch{newWriter(formula.Model{})}
	if dims == nil {
		dims = []int{2}
	}
	s.declare(graphInput, "x", float64Type, dims...)
	s.declare(graphOutput, build(s), float64Type)
	file := message{}.withInt(modelIRVersion, irVersion).with(modelGraph, s.graph)
	v, err := Read(bytes.NewReader(file), fstest.MapFS{
		"data": {Data: []byte("skip\x00\x00\x80\x3f\x00\x00\x00\x40")},
		"pipe": {Mode: fs.ModeNamedPipe},
	})
	if err != nil {
		return "", err
	}
	var ops []string
	for _, step := range formula.Steps(v)[1:] {
		text := fmt.Sprint(step.Op)
		if call, ok := step.Op.(formula.Call); ok {
			text = call.Function.Name
		}
		ops = append(ops, text)
	}
	return strings.Join(ops, " "), nil
}

func TestReadFollowsTheSpecification(t *testing.T) {
	for want, build := range map[string]func(*sketch) string{
		"{[2 6 4 8] [15 15]}": func(s *sketch) string {
			return s.node("Gemm", []string{"x", s.matrix(), s.scalar(5)},
				intAttribute("transB", 1), floatAttribute("alpha", 2), floatAttribute("beta", 3))
		},
		"{[1 3 2 4] [5 6]}": func(s *sketch) string {
			return s.apply("Add", s.row(5, 6),
				s.apply("MatMul", s.apply("Dropout", "x"), s.apply("Transpose", s.matrix())))
		},
		"{[0.5 0.5 1.5 1] [-0.5 -0.25]} softmax": func(s *sketch) string {
			z := s.apply("Gemm", "x", s.matrix(), "")
			return s.apply("Softmax", s.apply("Div", s.apply("Sub", z, s.scalar(1)), s.row(2, 4)))
		},
		"{[-1 -2 -3 -4] []} sigmoid": func(s *sketch) string {
			return s.apply("Sigmoid", s.apply("Mul", s.apply("Gemm", "x", s.matrix()), s.scalar(-1)))
		},
		"{[1 2 3 4] []} silu {[1 0 0 1] []} tanh": func(s *sketch) string {
			z := s.apply("Gemm", "x", s.matrix())
			return s.apply("Tanh", s.apply("Mul", s.apply("Sigmoid", z), z))
		},
		"{Mul [1 0.5]} {Add [0 0]} {[3 4 1 2] []}": func(s *sketch) string { // scaled apart, and swapped
			second := s.apply("Div", s.pick("x", 1), s.scalar(2))
			return s.apply("Gemm", s.join([]string{second, s.pick("x", -2)}), s.matrix())
		},
		"{[1 2 3 4] []} tanh {[0 1] []}": func(s *sketch) string {
			y := s.apply("Tanh", s.apply("Gemm", "x", s.matrix()))
			return s.apply("Slice", y, s.ints(-1), s.ints(1<<30), s.ints(1))
		},
		"{[1 2] []} sigmoid": func(s *sketch) string {
			return s.apply("Sigmoid", s.apply("Squeeze", s.apply("Gemm", "x", s.external("./data", "4"))))
		},
		"{[3 4] []}": func(s *sketch) string { // weights that were once external
			tensor := message{}.with(tensorExternal, entry("location", "data"))
			tensor = tensor.with(tensorRaw, []byte("\x00\x00\x40\x40\x00\x00\x80\x40"))
			return s.apply("Gemm", "x", s.constant("w", tensor, float32Type, 2, 1))
		},
		"{Mul [7 7]} {[1 2] [3 4] [5 6] [7 8] 1e-05}": func(s *sketch) string {
			return s.norm(s.apply("Mul", s.with("Constant", floatAttribute("value_float", 7)), "x"), s.row(7, 8))
		},
	} {
		if got, err := readSketch(build); got != want {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
	for shape, build := range map[string]func(*sketch) string{
		"-1, 2": func(s *sketch) string { return s.ints(-1, 2) },
		"0, -1": func(s *sketch) string { return s.ints(0, -1) },
		"the rows, cut from the shape in int32": func(s *sketch) string {
			rows := s.apply("Slice", s.cast(s.apply("Shape", "x"), int32Type), s.ints(0), s.ints(1), s.ints(0))
			rest := s.constant("rest", message{}.with(tensorRaw, []byte("\xff\xff\xff\xff")), int32Type, 1)
			return s.cast(s.node("Concat", []string{rows, rest}, intAttribute("axis", 0)), int64Type)
		},
	} {
		got, err := readSketch(func(s *sketch) string {
			return s.apply("Gemm", s.apply("Reshape", "x", build(s)), s.matrix())
		}, 1, 2)
		if got != "{[1 2 3 4] []}" {
			t.Errorf("after a Reshape to %v got %s (%v)", shape, got, err)
		}
	}
}

func TestReadRefusesWhatItWouldGetWrong(t *testing.T) {
	type refusal struct {
		build func(*sketch) string
		dims  []int
	}
	repeat := func(n int, operator string, operand func(*sketch) string) func(*sketch) string {
		return func(s *sketch) string {
			x, c := "x", operand(s)
			for range n {
				x = s.apply(operator, x, c)
			}
			return x
		}
	}
	one := func(s *sketch) string { return s.scalar(1) }
	for want, r := range map[string]refusal{
		`"Erf"`: {build: func(s *sketch) string { return s.apply("Erf", "x") }},
		`"Selu"`: {build: func(s *sketch) string {
			return s.with("Selu", floatAttribute("gamma", 2), "x")
		}},
		`"Cast"`: {build: func(s *sketch) string {
			return s.with("Cast", intAttribute("to", int64Type), "x")
		}},
		"Dropout is in training": {build: func(s *sketch) string {
			return s.apply("Dropout", "x", one(s), one(s))
		}},
		`"ai.onnx.ml.Lab`: {build: func(s *sketch) string {
			return s.apply("LabelEncoder", "x")
		}},
		"float16": {build: func(s *sketch) string {
			return s.apply("Add", "x", s.constant("h", nil, float16Type))
		}},
		"joins the results": {build: func(s *sketch) string {
			return s.join([]string{"x", s.apply("Relu", "x")})
		}},
		"in two ways": {build: func(s *sketch) string {
			return s.join([]string{"x", s.apply("Add", "x", one(s))})
		}},
		"Gather does not": {build: func(s *sketch) string {
			return s.apply("Gather", "x", s.ints(0))
		}},
		"Slice does not": {build: func(s *sketch) string {
			return s.apply("Slice", "x", s.ints(0), s.ints(1))
		}},
		"Add needs": {build: func(s *sketch) string {
			return s.apply("Add", "x", s.apply("Relu", "x"))
		}},
		"Sub needs": {build: func(s *sketch) string { return s.apply("Sub", one(s), "x") }},
		"MatMul needs": {build: func(s *sketch) string {
			return s.apply("MatMul", "x", s.row(1, 2))
		}},
		"Softmax does not": {build: func(s *sketch) string {
			return s.with("Softmax", intAttribute("axis", 0), "x")
		}},
		"Flatten does not": {build: func(s *sketch) string {
			return s.with("Flatten", intAttribute("axis", 0), "x")
		}},
		"Reshape does not": {build: func(s *sketch) string {
			return s.apply("Reshape", "x", s.ints(1, 1, 2))
		}},
		"Concat does not": {build: func(s *sketch) string {
			return s.apply("Concat", s.apply("Sub", one(s), "x"), "x")
		}},
		"Gemm does not": {build: func(s *sketch) string {
			return s.with("Gemm", intAttribute("transA", 1), "x", s.matrix())
		}},
		"MatMul does not": {func(s *sketch) string { return s.apply("MatMul", "x", s.matrix()) }, []int{1, 2}},
		"LogSoftmax does not": {build: func(s *sketch) string {
			return s.apply("LogSoftmax", s.apply("Reshape", "x", s.ints(-1, 1)))
		}},
		"training mode": {build: func(s *sketch) string {
			return s.norm("x", s.row(1, 1), intAttribute("training_mode", 1))
		}},
		"not positive": {build: func(s *sketch) string {
			return s.norm("x", s.row(1, math.NaN()))
		}},
		"shape [2 1], for rows": {build: func(s *sketch) string {
			return s.apply("Add", "x", s.floats("v", []float64{1, 2}, 2, 1))
		}},
		"2 inputs, but is given": {func(s *sketch) string { return s.apply("Gemm", "x", s.matrix()) }, []int{3}},
		"must be stated":         {func(*sketch) string { return "x" }, []int{-2, -2}},
		"claims the shape": {build: func(s *sketch) string {
			return s.floats("w", []float64{1}, 1<<30, 1<<30)
		}},
		"lacks some":     {build: func(s *sketch) string { return s.external("data", "13") }},
		`"pipe" is none`: {build: func(s *sketch) string { return s.external("pipe", "0") }},
		"Mul does not":   {func(s *sketch) string { return s.apply("Mul", "x", s.row(1, 2)) }, []int{2, 1}},
		"call eval()": {build: func(s *sketch) string {
			node := message{}.withText(nodeInput, "x", s.row(1, 2), s.row(3, 4), s.row(5, 6), s.row(7, 8))
			node = node.withText(nodeOutput, "y", "mean", "variance")
			s.graph = s.graph.with(graphNode, node.withText(nodeOperator, "BatchNormalization"))
			return "y"
		}},
		"far more weights":   {func(s *sketch) string { return s.apply("Relu", "x") }, []int{1 << 20}},
		"more weights than":  {repeat(100, "Add", one), []int{1 << 20}},
		"operators in a row": {build: repeat(maxLinks+1, "Add", one)},
		"1 inputs and 2 outputs": {build: func(s *sketch) string {
			s.declare(graphOutput, "y", float64Type, 2)
			return "x"
		}},
		"does not follow": {build: func(s *sketch) string {
			node := message{}.withText(nodeInput, "y").withText(nodeOutput, "y")
			s.graph = s.graph.with(graphNode, node.withText(nodeOperator, "Relu"))
			return "y"
		}},
		"parts": {build: func(s *sketch) string {
			s.graph = append(s.graph, bytes.Repeat(message{}.with(graphNode, nil), maxItems)...)
			return "x"
		}},
		"damaged": {build: func(s *sketch) string {
			s.graph = protowire.AppendVarint(protowire.AppendTag(s.graph, graphNode, protowire.BytesType), 1<<60)
			return "x"
		}},
	} {
		if got, err := readSketch(r.build, r.dims...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.80s and the error %v, want one with %s", got, err, want)
		}
	}
}

func TestReadHeedsTheInputAndTheOpset(t *testing.T) {
	read := func(version, element int, dims []int, build func(*sketch) string) error {
		s := &sketch{newWriter(formula.Model{})}
		var shape message
		for _, size := range dims {
			shape = shape.with(shapeDim, message{}.withInt(dimValue, size))
		}
		tensor := message{}.withInt(typeElement, element).with(typeShape, shape)
		s.graph = s.graph.with(
			graphInput,
			message{}.withText(infoName, "x").with(infoType, message{}.with(typeTensor, tensor)),
		)
		s.declare(graphOutput, build(s), float64Type)
		file := message{}.withInt(
			modelIRVersion,
			irVersion,
		).with(
			modelGraph,
			s.graph,
		).with(
			modelOpset,
			message{}.withInt(opsetVersion, version),
		)
		_, err := Read(bytes.NewReader(file), nil)
		return err
	}
	divide := func(s *sketch) string { return s.apply("Div", "x", s.ints(2)) }
	for want, err := range map[string]error{
		"opset is 6":            read(6, float64Type, []int{1, 2}, divide),
		"divides whole numbers": read(7, int64Type, []int{1, 2}, divide),
		"<nil>": read(7, int64Type, []int{1, 2}, func(s *sketch) string {
			return s.apply("Div", s.with("Cast", intAttribute("to", float64Type), "x"), s.scalar(2))
		}),
		"LogSoftmax does not": read(opset, float64Type, []int{2}, func(s *sketch) string { // one row has become two
			return s.apply("LogSoftmax", s.apply("Reshape", s.apply("Reshape", "x", s.ints(1, 2)), s.ints(2, -1)))
		}),
		"operator Softmax": read(opset, float64Type, []int{2}, func(s *sketch) string { // the sum has gained an axis
			return s.with("Softmax", intAttribute("axis", 0), s.apply("Add", "x", s.floats("v", []float64{1, 2}, 1, 2)))
		}),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got the error %v, want %s", err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestReadStopsAtTheLimit(t *testing.T) {
	var err error
	used := testutil.BytesAllocatedBy(func() { _, err = Read(endless{}, nil) })
	if !strings.Contains(fmt.Sprint(err), "limit of 256 MiB") || used > maxBytes*5/4 {
		t.Errorf("got the error %v, after using %d bytes", err, used)
	}
}
