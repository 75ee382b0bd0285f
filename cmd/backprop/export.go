package main

import (
	"cmp"
	"io"
	"path/filepath"
	"strings"

	"github.com/backprop/backprop"
)

type exportCommand struct {
	Model  string `arg:"" help:"A model from backprop fit."`
	Output string `arg:"" help:"The file to write, ending in .onnx, .go or .c."`

	Float32   bool   `name:"float32" help:"ONNX and C: use 32-bit numbers."`
	Intervals bool   `help:"ONNX: also give a regressor's intervals."`
	Package   string `placeholder:"NAME" help:"Go: the package. The default is model."`
	Name      string `placeholder:"NAME" help:"The function's name. The default is Predict in Go, and model in C."`
}

func (*exportCommand) Help() string {
	return `All that the model does to its inputs and targets goes with it.

Examples:

  backprop export houses.bp houses.onnx --float32
  backprop export houses.bp price.go --package pricing --name Price
  backprop export houses.bp price.c --name price`
}

func (c *exportCommand) Run(s *session) error {
	extension := strings.ToLower(filepath.Ext(c.Output))
	switch {
	case extension != ".onnx" && extension != ".go" && extension != ".c":
		return usagef("cannot tell what to write to %s; end its name in .onnx, .go or .c", c.Output)
	case extension == ".go" && c.Float32:
		return usagef("--float32 is for ONNX and C; leave it out")
	case extension != ".onnx" && c.Intervals:
		return usagef("--intervals is for ONNX; leave it out")
	case extension != ".go" && c.Package != "":
		return usagef("--package is for Go; leave it out")
	case extension == ".onnx" && c.Name != "":
		return usagef("--name is for Go and C; leave it out")
	}
	if err := s.checkOutputs([]string{c.Model}, c.Output); err != nil {
		return err
	}
	m, err := loadModel(c.Model)
	if err != nil {
		return err
	}
	reg, regresses := m.(*backprop.Regressor)
	if c.Intervals && !regresses {
		return usagef("--intervals is for a Regressor, and %s holds a %s; leave it out", c.Model, kindOf(m))
	}
	return s.write(c.Output, func(w io.Writer) error {
		switch {
		case extension == ".go":
			return m.WriteGo(w, cmp.Or(c.Package, "model"), cmp.Or(c.Name, "Predict"))
		case extension == ".c" && c.Float32:
			return m.WriteCFloat32(w, cmp.Or(c.Name, "model"))
		case extension == ".c":
			return m.WriteC(w, cmp.Or(c.Name, "model"))
		case c.Intervals && c.Float32:
			return reg.WriteONNXIntervalsFloat32(w)
		case c.Intervals:
			return reg.WriteONNXIntervals(w)
		case c.Float32:
			return m.WriteONNXFloat32(w)
		}
		return m.WriteONNX(w)
	})
}
