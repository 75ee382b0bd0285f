package main

import (
	"cmp"
	"io"
	"path/filepath"
	"strings"
)

type exportCommand struct {
	Model  string `arg:"" help:"A model from backprop fit."`
	Output string `arg:"" help:"The file to write, ending in .onnx or .go."`

	Float32 bool   `name:"float32" help:"ONNX: use 32-bit numbers, which more runtimes take."`
	Package string `placeholder:"NAME" help:"Go: the package. The default is model."`
	Name    string `placeholder:"NAME" help:"Go: the name of the function. The default is Predict."`
}

func (*exportCommand) Help() string {
	return `All that the model does to its inputs and targets goes with it.

Examples:

  backprop export houses.bp houses.onnx --float32
  backprop export houses.bp price.go --package pricing --name Price`
}

func (c *exportCommand) Run(s *session) error {
	extension := strings.ToLower(filepath.Ext(c.Output))
	switch {
	case extension != ".onnx" && extension != ".go":
		return usagef("cannot tell what to write to %s; end its name in .onnx or .go", c.Output)
	case extension != ".onnx" && c.Float32:
		return usagef("--float32 is for ONNX; leave it out")
	case extension != ".go" && (c.Package != "" || c.Name != ""):
		return usagef("--package and --name are for Go; leave them out")
	}
	if err := s.checkOutputs([]string{c.Model}, c.Output); err != nil {
		return err
	}
	m, err := loadModel(c.Model)
	if err != nil {
		return err
	}
	return s.write(c.Output, func(w io.Writer) error {
		switch {
		case extension == ".go":
			return m.WriteGo(w, cmp.Or(c.Package, "model"), cmp.Or(c.Name, "Predict"))
		case c.Float32:
			return m.WriteONNXFloat32(w)
		}
		return m.WriteONNX(w)
	})
}
