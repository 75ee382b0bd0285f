package backprop

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/gosource"
	"github.com/backprop/backprop/internal/onnx"
)

// WriteONNX writes the network as an ONNX model (opset 17) that computes in
// float64. Its "input" and its "output" are matrices of any number of rows.
// A layer or an activation from another package is an error.
func (n *Network) WriteONNX(w io.Writer) error { return exportONNX(w, n, false) }

// WriteONNXFloat32 is WriteONNX in float32, for runtimes that have nothing else.
// A model that needs more range or more digits than float32 has is an error.
func (n *Network) WriteONNXFloat32(w io.Writer) error { return exportONNX(w, n, true) }

// WriteGo writes the network as one Go file of package pkg, which imports only
// from the standard library. With the name "Predict" it declares
//
//	func Predict(in [inputs]float64) [outputs]float64
//
// All else that it declares begins with that name, so models can share a package.
func (n *Network) WriteGo(w io.Writer, pkg, name string) error { return exportGo(w, n, pkg, name) }

// WriteONNX writes what Predict computes, as [Network.WriteONNX] does.
func (e Ensemble) WriteONNX(w io.Writer) error { return exportONNX(w, e, false) }

// WriteONNXFloat32 is WriteONNX in float32.
func (e Ensemble) WriteONNXFloat32(w io.Writer) error { return exportONNX(w, e, true) }

// WriteGo writes what Predict computes, as [Network.WriteGo] does.
func (e Ensemble) WriteGo(w io.Writer, pkg, name string) error { return exportGo(w, e, pkg, name) }

// WriteONNX writes the whole model, preprocessing included, as [Network.WriteONNX]
// does. Each of its Inputs is one of the graph's, of that name and the shape
// [rows, 1]: strings if the column held text, and otherwise numbers, NaN where
// missing. The "output" has a column for each of its Targets.
func (r *Regressor) WriteONNX(w io.Writer) error { return exportONNX(w, r, false) }

// WriteONNXFloat32 is WriteONNX in float32.
func (r *Regressor) WriteONNXFloat32(w io.Writer) error { return exportONNX(w, r, true) }

// WriteGo writes the whole model, preprocessing included, as [Network.WriteGo]
// does. With the name "Predict" it declares a struct with a field for each of the Inputs, and
//
//	func Predict(in PredictInput) [targets]float64
func (r *Regressor) WriteGo(w io.Writer, pkg, name string) error { return exportGo(w, r, pkg, name) }

// WriteONNX is as [Regressor.WriteONNX], with the outputs "label" and "probabilities".
func (c *Classifier) WriteONNX(w io.Writer) error { return exportONNX(w, c, false) }

// WriteONNXFloat32 is WriteONNX in float32.
func (c *Classifier) WriteONNXFloat32(w io.Writer) error { return exportONNX(w, c, true) }

// WriteGo is as [Regressor.WriteGo], with the function
//
//	func Predict(in PredictInput) (label string, probabilities [classes]float64)
func (c *Classifier) WriteGo(w io.Writer, pkg, name string) error { return exportGo(w, c, pkg, name) }

// An exportable says what it computes. The exporters need nothing else of it.
type exportable interface {
	formula() (formula.Model, error)
}

func exportONNX(w io.Writer, model exportable, single bool) error {
	return exportAs("ONNX", w, model, func(m formula.Model) ([]byte, error) { return onnx.Encode(m, single) })
}

func exportGo(w io.Writer, model exportable, pkg, name string) error {
	return exportAs("Go", w, model, func(m formula.Model) ([]byte, error) { return gosource.Encode(m, pkg, name) })
}

// exportAs writes nothing unless the whole model could be encoded.
func exportAs(language string, w io.Writer, model exportable, encode func(formula.Model) ([]byte, error)) error {
	if w == nil || checkNotNilPointer(w) != nil {
		return errors.New("backprop: the writer is nil; pass a file or a buffer")
	}
	m, err := model.formula()
	if err != nil {
		return err
	}
	file, err := encode(m)
	if err == nil {
		_, err = bytes.NewReader(file).WriteTo(w) // which notices a short write
	}
	if err != nil {
		return fmt.Errorf("backprop: cannot write the model as %s: %w", language, err)
	}
	return nil
}
