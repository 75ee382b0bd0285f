package backprop

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/csource"
	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/gosource"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/onnx"
)

// WriteONNX writes the network as an ONNX model (opset 17) that computes in
// float64. Its "input" and its "output" are matrices of any number of rows.
// A layer or an activation from another package is an error.
func (n *Network) WriteONNX(w io.Writer) error { return exportONNX(w, n, inFloat64) }

// WriteONNXFloat32 is WriteONNX in float32, for runtimes that have nothing else.
// A model that needs more range or more digits than float32 has is an error.
func (n *Network) WriteONNXFloat32(w io.Writer) error { return exportONNX(w, n, inFloat32) }

// WriteGo writes the network as one Go file of package pkg, which imports only
// from the standard library. With the name "Predict" it declares
//
//	func Predict(in [inputs]float64) [outputs]float64
//
// All else that it declares begins with that name, so models can share a package.
func (n *Network) WriteGo(w io.Writer, pkg, name string) error { return exportGo(w, n, pkg, name) }

// WriteC writes the network as one file of C99, which allocates nothing and needs
// only math.h and string.h. With the name "model" it defines
//
//	void model(const double in[], double out[])
//
// All else that it defines begins with that name, so models can share a program.
func (n *Network) WriteC(w io.Writer, name string) error { return exportC(w, n, name, false) }

// WriteCFloat32 is WriteC with float in place of double.
func (n *Network) WriteCFloat32(w io.Writer, name string) error { return exportC(w, n, name, true) }

// WriteONNX writes what Predict computes, as [Network.WriteONNX] does.
func (e Ensemble) WriteONNX(w io.Writer) error { return exportONNX(w, e, inFloat64) }

// WriteONNXFloat32 is WriteONNX in float32.
func (e Ensemble) WriteONNXFloat32(w io.Writer) error { return exportONNX(w, e, inFloat32) }

// WriteGo writes what Predict computes, as [Network.WriteGo] does.
func (e Ensemble) WriteGo(w io.Writer, pkg, name string) error { return exportGo(w, e, pkg, name) }

// WriteC writes what Predict computes, as [Network.WriteC] does.
func (e Ensemble) WriteC(w io.Writer, name string) error { return exportC(w, e, name, false) }

// WriteCFloat32 is WriteC with float in place of double.
func (e Ensemble) WriteCFloat32(w io.Writer, name string) error { return exportC(w, e, name, true) }

// WriteONNX writes the whole model, preprocessing included, as [Network.WriteONNX]
// does. Each of its Inputs is one of the graph's, of that name and the shape
// [rows, 1]: strings if the column held text, and otherwise numbers, NaN where
// missing. A time is a float64 of seconds since 1970, by its wall clock.
// The "output" has a column for each of its Targets.
func (r *Regressor) WriteONNX(w io.Writer) error { return exportONNX(w, r, inFloat64) }

// WriteONNXFloat32 is WriteONNX in float32.
func (r *Regressor) WriteONNXFloat32(w io.Writer) error { return exportONNX(w, r, inFloat32) }

// WriteONNXIntervals is WriteONNX with the further outputs "lower" and "upper", as
// Intervals gives them. Their level is the scalar input "level", or 0.9 if that is left out.
func (r *Regressor) WriteONNXIntervals(w io.Writer) error {
	return exportONNX(w, r, onnx.Options{Intervals: true})
}

// WriteONNXIntervalsFloat32 is WriteONNXIntervals in float32.
func (r *Regressor) WriteONNXIntervalsFloat32(w io.Writer) error {
	return exportONNX(w, r, onnx.Options{Intervals: true, Float32: true})
}

// WriteGo writes the whole model, preprocessing included, as [Network.WriteGo]
// does. With the name "Predict" it declares a struct with a field for each of the Inputs, and
//
//	func Predict(in PredictInput) [targets]float64
//	func PredictInterval(in PredictInput, level float64) (lower, upper [targets]float64)
func (r *Regressor) WriteGo(w io.Writer, pkg, name string) error { return exportGo(w, r, pkg, name) }

// WriteC writes the whole model, preprocessing included, as [Network.WriteC] does. There is
// a number in in[] for each of the Inputs: NAN if it is missing, a time's seconds since 1970
// by its wall clock, or for a text what model_code(index, text) gives.
// Compiled with model_INTERVALS defined, the file also has model_interval.
func (r *Regressor) WriteC(w io.Writer, name string) error { return exportC(w, r, name, false) }

// WriteCFloat32 is WriteC with float in place of double.
func (r *Regressor) WriteCFloat32(w io.Writer, name string) error { return exportC(w, r, name, true) }

// WriteONNX is as [Regressor.WriteONNX], with the outputs "label" and "probabilities".
func (c *Classifier) WriteONNX(w io.Writer) error { return exportONNX(w, c, inFloat64) }

// WriteONNXFloat32 is WriteONNX in float32.
func (c *Classifier) WriteONNXFloat32(w io.Writer) error { return exportONNX(w, c, inFloat32) }

// WriteGo is as [Regressor.WriteGo], with the function
//
//	func Predict(in PredictInput) (label string, probabilities [classes]float64)
func (c *Classifier) WriteGo(w io.Writer, pkg, name string) error { return exportGo(w, c, pkg, name) }

// WriteC is as [Regressor.WriteC]. The outputs are the probabilities,
// and model_class(out) gives the index of the class that Predict chooses.
func (c *Classifier) WriteC(w io.Writer, name string) error { return exportC(w, c, name, false) }

// WriteCFloat32 is WriteC with float in place of double.
func (c *Classifier) WriteCFloat32(w io.Writer, name string) error { return exportC(w, c, name, true) }

var inFloat64, inFloat32 = onnx.Options{}, onnx.Options{Float32: true}

func exportONNX(w io.Writer, model Model, options onnx.Options) error {
	return exportAs("ONNX", w, model, options.Encode)
}

func exportGo(w io.Writer, model Model, pkg, name string) error {
	return exportAs("Go", w, model, func(m formula.Model) ([]byte, error) { return gosource.Encode(m, pkg, name) })
}

func exportC(w io.Writer, model Model, name string, single bool) error {
	return exportAs("C", w, model, csource.Options{Name: name, Float32: single}.Encode)
}

// exportAs writes nothing unless the whole model could be encoded.
func exportAs(language string, w io.Writer, model Model, encode func(formula.Model) ([]byte, error)) error {
	if w == nil || check.NotNilPointer(w) != nil {
		return errors.New("backprop: the writer is nil; pass a file or a buffer")
	}
	m, err := model.formula()
	if err != nil {
		return err
	}
	m.MergeRepeats()
	file, err := encode(m)
	if err == nil {
		_, err = bytes.NewReader(file).WriteTo(w) // which notices a short write
	}
	if err != nil {
		return fmt.Errorf("backprop: cannot write the model as %s: %w", language, err)
	}
	return nil
}

func (n *Network) formula() (formula.Model, error) {
	if err := n.check(); err != nil {
		return formula.Model{}, err
	}
	y, err := n.formulaOn(formula.NewInput(n.Inputs()), "layer")
	return formula.Model{Output: y}, err
}

func (e Ensemble) formula() (formula.Model, error) {
	if err := e.check(); err != nil {
		return formula.Model{}, err
	}
	y, err := e.formulaOn(formula.NewInput(e.Networks[0].Inputs()), "network")
	return formula.Model{Output: y}, err
}

// formulaOn describes the ensemble's answer for x, in values whose names begin with prefix.
func (e Ensemble) formulaOn(x *formula.Value, prefix string) (_ *formula.Value, err error) {
	answers := make([]*formula.Value, len(e.Networks))
	for i, n := range e.Networks {
		answers[i], err = n.formulaOn(x, fmt.Sprintf("%s%dLayer", prefix, i))
		if err != nil {
			return nil, err
		}
	}
	return formula.NewMean(answers, e.shares()).Named("%sMean", prefix), nil
}

// formulaOn describes the network's answer for x, in values whose names begin with prefix.
func (n *Network) formulaOn(x *formula.Value, prefix string) (*formula.Value, error) {
	if !kernel.Finite(n.params) || !kernel.Finite(n.state) {
		return nil, errors.New("backprop: the network holds numbers that are not finite; train it again on scaled data")
	}
	for i, s := range n.stages {
		layer, activation := withoutActivation(s.Layer)
		x = layerFormula(x, layer, n.params[s.params:][:s.Params], n.state[s.state:][:s.State])
		if x == nil {
			return nil, notExportable(i, layer)
		}
		if activation != nil {
			call, ok := activationFormula(activation)
			if !ok {
				return nil, notExportable(i, activation)
			}
			x = x.Then(call)
		}
		x.Named("%s%d", prefix, i)
	}
	return x, nil
}

func notExportable(layer int, part any) error {
	return fmt.Errorf("backprop: layer %d uses %T, which cannot be exported; "+
		"only built-in layers and activations can, so use Save", layer, part)
}

// layerFormula describes what a layer predicts for x, before its activation.
// It returns nil for a layer from another package.
func layerFormula(x *formula.Value, layer Layer, params, state []float64) *formula.Value {
	switch n := x.Width; l := layer.(type) {
	case Dense:
		dense := formula.Dense{Weights: params[:n*l.Units]}
		if !l.NoBias {
			dense.Biases = params[n*l.Units:]
		}
		return x.Then(dense)
	case BatchNorm:
		return x.Then(formula.BatchNorm{
			Scales: params[:n], Shifts: params[n:], Means: state[:n], Variances: state[n:], Epsilon: l.epsilon(),
		})
	case LayerNorm:
		return x.Apply(formula.Normalize, l.epsilon()).Combine(formula.Mul, params[:n]).Combine(formula.Add, params[n:])
	case Rescale:
		return x.Combine(formula.Sub, l.Center).Combine(formula.Div, l.Scale)
	case expand:
		return l.formula(x)
	case RadialBasis:
		return l.formula(x, params)
	case bend:
		return l.formula(x, state)
	case Embedding:
		return l.formula(x, params)
	case trees:
		return l.formula(x, params)
	case Dropout:
		return x
	}
	return nil
}

// plainActivations are those without a setting, by their functions.
var plainActivations = map[*formula.Function]Activation{
	formula.GELU: GELU{}, formula.ApproximateGELU: GELU{Approximate: true},
	formula.Sigmoid: Sigmoid{}, formula.Tanh: Tanh{}, formula.ReLU: ReLU{}, formula.SELU: SELU{},
	formula.SiLU: SiLU{}, formula.Sign: Sign{}, formula.Softmax: Softmax{}, formula.LogSoftmax: LogSoftmax{},
	formula.Softplus: Softplus{},
}

func activationFormula(a Activation) (call formula.Call, ok bool) {
	switch a := a.(type) {
	case Sigmoid:
		if a.steepness() == 1 {
			return formula.Call{Function: formula.Sigmoid}, true
		}
		return formula.Call{Function: formula.SteepSigmoid, Parameter: a.Steepness}, true
	case LeakyReLU:
		return formula.Call{Function: formula.LeakyReLU, Parameter: a.slope()}, true
	case ELU:
		return formula.Call{Function: formula.ELU, Parameter: a.alpha()}, true
	}
	for f, plain := range plainActivations {
		if a == plain {
			return formula.Call{Function: f}, true
		}
	}
	return call, false
}

// activationOf undoes activationFormula.
func activationOf(call formula.Call) Activation {
	switch {
	case call.Function == formula.SteepSigmoid:
		return Sigmoid{Steepness: call.Parameter}
	case call.Function.Parameter == "":
		return plainActivations[call.Function]
	case call.Parameter == 0: // which ELU and LeakyReLU would take for their defaults
		return ReLU{}
	case call.Function == formula.ELU:
		return ELU{Alpha: call.Parameter}
	}
	return LeakyReLU{Slope: call.Parameter}
}

func (r *Regressor) formula() (formula.Model, error)  { return tableFormula(r.fitted()) }
func (c *Classifier) formula() (formula.Model, error) { return tableFormula(c.fitted()) }

// tableFormula describes what a modelScratch computes.
func tableFormula(m *tableModel, err error) (formula.Model, error) {
	if err != nil {
		return formula.Model{}, err
	}
	encoding := m.encoding.Formula()
	f := formula.Model{Columns: encoding.Columns, Targets: m.Targets, MissingTexts: cell.NoNumberTexts()}
	answers := make([]*formula.Value, len(m.ensembles))
	for i, e := range m.ensembles {
		prefix := "network"
		if len(m.ensembles) > 1 {
			prefix = fmt.Sprintf("target%dNetwork", i)
		}
		if answers[i], err = e.formulaOn(encoding.Row, prefix); err != nil {
			return f, err
		}
	}
	outputs := formula.NewJoin(answers...)
	if m.classifies() {
		f.Output, f.Classes, f.ClassWeights = outputs, m.Classes, m.ClassWeights
		return f, nil
	}
	predictions := outputs.Combine(formula.Mul, m.Scale).Combine(formula.Add, m.Center)
	f.Output = m.boundedFormula(predictions)
	if slices.ContainsFunc(m.HeldOut, func(r heldOutRecord) bool { return r.Intervals.Rows == 0 }) {
		return f, nil
	}
	level := formula.NewLevel()
	belows, aboves := make([]*formula.Value, len(m.Targets)), make([]*formula.Value, len(m.Targets))
	for j := range m.Targets {
		belows[j], aboves[j] = m.HeldOut[j].Intervals.Formula(level, encoding.Row, encoding.Unlimited, outputs.Pick(j))
	}
	below := formula.NewJoin(belows...).By(formula.Min, 0).Combine(formula.Mul, m.Scale)
	above := formula.NewJoin(aboves...).By(formula.Max, 0).Combine(formula.Mul, m.Scale)
	f.Lower = m.boundedFormula(predictions.With(formula.Add, below))
	f.Upper = m.boundedFormula(predictions.With(formula.Add, above))
	return f, nil
}

func (m *tableModel) boundedFormula(v *formula.Value) *formula.Value {
	if slices.ContainsFunc(m.Low, check.IsFinite) {
		v = v.Combine(formula.Max, m.Low)
	}
	if slices.ContainsFunc(m.High, check.IsFinite) {
		v = v.Combine(formula.Min, m.High)
	}
	return v
}
