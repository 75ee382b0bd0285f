package backprop

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/backprop/backprop/internal/atomicfile"
	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/modelfile"
)

// A Model is a [*Network], an [Ensemble], a [*Regressor] or a [*Classifier].
// They predict from different inputs, so to predict, ask for its type.
type Model interface {
	Save(w io.Writer) error
	WriteONNX(w io.Writer) error
	WriteONNXFloat32(w io.Writer) error
	WriteGo(w io.Writer, pkg, name string) error
	WriteC(w io.Writer, name string) error
	WriteCFloat32(w io.Writer, name string) error

	// formula says what the model computes. The exports need nothing else of it.
	formula() (formula.Model, error)
}

// Load reads any saved model, in the manner of [LoadNetwork].
// Of a [Trainer]'s checkpoint it gives the network.
func Load(r io.Reader, custom ...any) (Model, error) {
	file, err := anyFile.open(r, custom)
	if err != nil {
		return nil, err
	}
	model, err := file.model()
	if err != nil {
		return nil, err
	}
	return model, nil
}

func (file savedFile) model() (Model, error) {
	switch fileKind(file.Kind) {
	case regressorFile:
		m, err := file.tableModel()
		return &Regressor{m}, err
	case classifierFile:
		m, err := file.tableModel()
		return &Classifier{m}, err
	case ensembleFile:
		var s savedEnsemble
		if err := file.decode(&s); err != nil {
			return nil, err
		}
		return s.ensemble()
	}
	var s savedTrainer
	var contents any = &s
	if fileKind(file.Kind) == networkFile {
		contents = &s.Network
	}
	if err := file.decode(contents); err != nil {
		return nil, err
	}
	return s.Network.network()
}

// builtInTypes are those that a loader knows without an example. Their names,
// and those of their fields, are in users' files and must stay.
var builtInTypes = []any{
	Dense{}, Dropout{}, BatchNorm{}, LayerNorm{}, Rescale{}, expand{},
	Sigmoid{}, Tanh{}, ReLU{}, LeakyReLU{}, SELU{}, SiLU{}, Softplus{}, Softmax{}, LogSoftmax{}, Sign{},
	RadialBasis{}, bend{},
	Embedding{}, trees{},
	ELU{}, GELU{},
	Uniform{}, Normal{}, Glorot{}, LeCun{}, He{}, NguyenWidrow{},
	MSE{}, MAE{}, Huber{}, CrossEntropy{}, NegativeLogLikelihood{},
	ZScoreScaler{}, MinMaxScaler{}, RobustScaler{},
}

// A fileKind names the type whose Save wrote a file. Load and the name make its loader.
type fileKind string

const (
	networkFile    fileKind = "Network"
	trainerFile    fileKind = "Trainer"
	regressorFile  fileKind = "Regressor"
	classifierFile fileKind = "Classifier"
	ensembleFile   fileKind = "Ensemble"

	anyFile fileKind = "model" // what Load asks for
)

var fileKinds = []fileKind{networkFile, trainerFile, regressorFile, classifierFile, ensembleFile}

// save writes a struct of exported fields, whose names become part of the
// format. They may hold any plain data, settings in interfaces, and a
// savedNetwork for each network. Every []float64 is kept as a block of bits.
func (kind fileKind) save(w io.Writer, contents any) error {
	if w == nil || check.NotNilPointer(w) != nil {
		return kind.saveError(errors.New("the writer is nil"))
	}
	file, err := modelfile.Encode(string(kind), contents, builtInTypes)
	if err == nil {
		err = file.Write(w)
	}
	return kind.saveError(err)
}

// A savedFile has been read, and is yet to be decoded.
type savedFile struct {
	*modelfile.File
	custom []any // examples of the caller's own types
}

// open reads a file of this kind, or of any if that is anyFile.
func (kind fileKind) open(r io.Reader, custom []any) (savedFile, error) {
	if r == nil || check.NotNilPointer(r) != nil {
		return savedFile{}, kind.loadError(errors.New("the reader is nil"))
	}
	file, err := modelfile.Read(r)
	switch {
	case err != nil:
	case file.Kind == "Forecaster":
		err = errors.New("the file holds a Forecaster; use forecast.Load")
	case !slices.Contains(fileKinds, fileKind(file.Kind)):
		err = fmt.Errorf("the file holds a %.100q, which this release does not know; "+
			"upgrade to a newer release", file.Kind)
	case kind != anyFile && kind != fileKind(file.Kind):
		err = fmt.Errorf("the file was written by %s.Save; use Load%[1]s", file.Kind)
	}
	return savedFile{File: file, custom: custom}, kind.loadError(err)
}

// decode fills the struct that contents points to. Every field has its type, but
// the caller must check that they agree with each other, and report through loadError.
func (file savedFile) decode(contents any) error {
	err := file.Decode(contents, slices.Concat(builtInTypes, file.custom))
	return fileKind(file.Kind).loadError(err)
}

// load is open and decode.
func (kind fileKind) load(r io.Reader, contents any, custom []any) error {
	file, err := kind.open(r, custom)
	if err != nil {
		return err
	}
	return file.decode(contents)
}

func (kind fileKind) saveError(err error) error { return kind.failure("save", err) }
func (kind fileKind) loadError(err error) error { return kind.failure("load", err) }

func (kind fileKind) failure(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("backprop: cannot %s the %s: %w", verb, kind, err)
}

// A savedNetwork is a Network as it stands in a file of any kind.
type savedNetwork struct {
	Inputs        int
	Layers        []Layer
	Params, State []float64
}

// saved returns a view of n for saving, or an error if it would not load again.
func (n *Network) saved() (savedNetwork, error) {
	if err := n.check(); err != nil {
		return savedNetwork{}, err
	}
	s := savedNetwork{Inputs: n.Inputs(), Layers: n.Layers(), Params: n.params}
	if len(n.state) > 0 { // most networks have none, and need no block for it
		s.State = n.state
	}
	_, err := s.network()
	return s, err
}

// network checks s and makes a Network of it, which takes over its slices.
func (s savedNetwork) network() (n *Network, err error) {
	defer func() { // an outside layer may meet settings that its constructor never makes
		if cause := recover(); cause != nil {
			n, err = nil, fmt.Errorf("backprop: a saved layer's Shape panicked: %v", cause)
		}
	}()
	stages, err := stack(s.Inputs, s.Layers)
	if err != nil {
		return nil, err
	}
	last := stages[len(stages)-1]
	params, state := last.params+last.Params, last.state+last.State
	if len(s.Params) != params || len(s.State) != state {
		return nil, fmt.Errorf("backprop: the saved layers need %d weights and %d numbers of state, "+
			"but come with %d and %d; a layer may have changed its Shape",
			params, state, len(s.Params), len(s.State))
	}
	if !kernel.Finite(s.Params) {
		return nil, errors.New("backprop: a saved network's weights must be finite, and some are not")
	}
	return &Network{stages: stages, params: s.Params, state: s.State}, nil
}

// Save writes the layers and every bit of the weights and state, for
// [LoadNetwork] in this release or any later one. To write a file, use [SaveFile].
//
// A layer, activation or initializer of your own is saved by its exported
// fields. If it would not load back equal, because it holds a function or an
// unexported field that is not zero, Save writes nothing and returns an error.
// A struct can keep unexported fields through its own binary, JSON or text
// marshalling, as a mat.Dense does.
func (n *Network) Save(w io.Writer) error {
	s, err := n.saved()
	if err != nil {
		return err
	}
	return networkFile.save(w, s)
}

// LoadNetwork reads what [Network.Save] wrote. For each type of your own that
// the network holds, pass any value of that type.
//
// It reads no further than the network's end, so more may follow in r. If r
// has nothing left, the error wraps [io.EOF].
func LoadNetwork(r io.Reader, custom ...any) (*Network, error) {
	var s savedNetwork
	if err := networkFile.load(r, &s, custom); err != nil {
		return nil, err
	}
	return s.network()
}

// SaveFile saves a network, a model or a [Trainer] at path. Whatever fails, and
// even if the program is killed, path holds either its old contents or all of
// the new. An existing file keeps its permissions, and a symbolic link to it is followed.
func SaveFile(path string, model interface{ Save(io.Writer) error }) error {
	if model == nil || check.NotNilPointer(model) != nil {
		return errors.New("backprop: the model to save is nil or empty")
	}
	var saveErr error
	err := atomicfile.Write(path, func(w io.Writer) error {
		saveErr = model.Save(w)
		return saveErr
	})
	if err != nil && saveErr == nil {
		return fmt.Errorf("backprop: cannot save %s: %w", path, err)
	}
	return err
}
