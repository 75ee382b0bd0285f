package backprop

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/report"
)

var errNoNetwork = errors.New("backprop: the Network is nil or empty; make one with New or LoadNetwork")

// A Network is a stack of layers with their weights. It takes and gives
// matrices with one row per sample, and scales nothing.
//
// Any number of goroutines may predict at once, but none while Train, Init, SetParams or
// SetWeights is changing the weights: to go on learning in a service, train a Clone.
type Network struct {
	stages        []stage
	params, state []float64 // every layer's, end to end
	fitResult     Result    // of its training, if it is part of a table model

	sharedPredictor atomic.Pointer[engine.Predictor[float64]]
	evaluators      sync.Pool // left by Train; for a small network, making one costs a few epochs
}

// A stage is a layer in its place in a network.
type stage struct {
	Layer
	Shape
	inputs        int
	params, state int // where its own begin
}

// New stacks layers on the given number of inputs, and draws their weights as
// Init(0) does. The limits are 1,048,576 inputs or units in a layer, 1,000
// layers and 50 million weights.
func New(inputs int, layers ...Layer) (*Network, error) {
	stages, err := stack(inputs, layers)
	if err != nil {
		return nil, err
	}
	n := networkOf(stages)
	n.Init(0)
	return n, nil
}

// stack checks the layers and lays out their weights, without allocating them.
func stack(inputs int, layers []Layer) ([]stage, error) {
	if inputs < 1 || inputs > maxWidth {
		return nil, fmt.Errorf("backprop: a network of %d inputs; it needs from 1 to %d", inputs, maxWidth)
	}
	if len(layers) < 1 || len(layers) > maxLayers {
		return nil, fmt.Errorf("backprop: a network of %d layers; it needs from 1 to %d", len(layers), maxLayers)
	}
	stages := make([]stage, len(layers))
	params, state, passing := 0, 0, 0
	for i, layer := range layers {
		if layer == nil || check.NotNilPointer(layer) != nil {
			return nil, fmt.Errorf("backprop: layer %d is nil", i)
		}
		layer = layerByValue(layer)
		shape, err := layer.Shape(inputs)
		if err == nil {
			err = checkShape(shape)
		}
		stages[i] = stage{Layer: layer, Shape: shape, inputs: inputs, params: params, state: state}
		inputs = shape.Outputs
		params += shape.Params
		state += shape.State
		passing += shape.Outputs + shape.Cache + shape.Scratch
		if err == nil && max(params, state, passing) > maxWeights {
			err = errTooManyWeights
		}
		if err != nil {
			return nil, fmt.Errorf("backprop: layer %d, %s: %w", i, report.Literal(layer), err)
		}
	}
	return stages, nil
}

func checkShape(s Shape) error {
	if s.Outputs < 1 || s.Outputs > maxWidth || min(s.Params, s.State, s.Cache, s.Scratch) < 0 {
		return fmt.Errorf("its Shape is impossible: %+v", s)
	}
	if max(s.Params, s.State, s.Cache, s.Scratch) > maxWeights {
		return errTooManyWeights
	}
	return nil
}

// networkOf allocates a network whose weights and state are zeros.
func networkOf(stages []stage) *Network {
	last := stages[len(stages)-1]
	return &Network{
		stages: stages,
		params: kernel.Aligned(last.params + last.Params),
		state:  make([]float64, last.state+last.State),
	}
}

// layerByValue returns a built-in layer in a form that shares no memory with the caller.
func layerByValue(layer Layer) Layer {
	switch l := byValue(layer).(type) {
	case Dense:
		l.Activation, l.WeightInit, l.BiasInit = byValue(l.Activation), byValue(l.WeightInit), byValue(l.BiasInit)
		return l
	case BatchNorm:
		l.Activation = byValue(l.Activation)
		return l
	case LayerNorm:
		l.Activation = byValue(l.Activation)
		return l
	case Rescale:
		return Rescale{Center: slices.Clone(l.Center), Scale: slices.Clone(l.Scale)}
	case Embedding:
		return l.clone()
	case trees:
		return l.clone()
	default:
		return l
	}
}

func (n *Network) check() error {
	if n == nil || n.stages == nil {
		return errNoNetwork
	}
	return nil
}

// Streams of the generator that one seed feeds.
const (
	initStream uint64 = iota << 60
	shuffleStream
	layerStream
	optimizerStream
)

// seedPCG starts g on the position-th run of a stream. The words are mixed first
// (by SplitMix64), as generators with neighbouring seeds would begin alike.
func seedPCG(g *rand.PCG, seed, stream, position uint64) {
	mix := func(x uint64) uint64 {
		x += 0x9e3779b97f4a7c15
		x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>27) * 0x94d049bb133111eb
		return x ^ x>>31
	}
	g.Seed(mix(seed), mix(mix(seed)^stream^position))
}

// Init draws the weights again and resets the layers' state. The same seed gives the same weights.
func (n *Network) Init(seed uint64) {
	if n.check() != nil {
		return
	}
	clear(n.params)
	clear(n.state)
	ws := newWorkspace(n.stages, n.state, 1)
	ws.use(n.params, false)
	seedPCG(&ws.generator, seed, initStream, 0)
	for i, s := range n.stages {
		s.Init(&ws.passes[i])
	}
}

// Clone returns a network with the same layers and its own copy of the weights and state.
func (n *Network) Clone() *Network {
	if n.check() != nil {
		return nil
	}
	clone := networkOf(n.stages)
	copy(clone.params, n.params)
	copy(clone.state, n.state)
	return clone
}

// Inputs returns the number of columns that the network takes.
func (n *Network) Inputs() int {
	if n.check() != nil {
		return 0
	}
	return n.stages[0].inputs
}

// Outputs returns the number of columns that the network gives.
func (n *Network) Outputs() int {
	if n.check() != nil {
		return 0
	}
	return n.stages[len(n.stages)-1].Outputs
}

// Layers returns the layers that the network was built from.
func (n *Network) Layers() []Layer {
	if n.check() != nil {
		return nil
	}
	layers := make([]Layer, len(n.stages))
	for i, s := range n.stages {
		layers[i] = layerByValue(s.Layer)
	}
	return layers
}

// Params returns a copy of the weights, layer by layer.
func (n *Network) Params() []float64 {
	if n.check() != nil {
		return nil
	}
	return slices.Clone(n.params)
}

// SetParams replaces the weights with a copy of params, laid out as Params gives them.
func (n *Network) SetParams(params []float64) error {
	if err := n.check(); err != nil {
		return err
	}
	if len(params) != len(n.params) {
		return fmt.Errorf("backprop: %d parameters were given, but the network has %d", len(params), len(n.params))
	}
	if !kernel.Finite(params) {
		i := slices.IndexFunc(params, func(v float64) bool { return !check.IsFinite(v) })
		return fmt.Errorf("backprop: parameter %d is %v; weights must be finite", i, params[i])
	}
	copy(n.params, params)
	return nil
}

// Weights returns a copy of the weights and biases of a layer, counting from 0.
// Either is nil if the layer has none. One after the other, they are its part of Params.
//
//   - [Dense]: weights.At(i, j) leads from input i to unit j, whose bias is biases[j].
//   - [BatchNorm] and [LayerNorm]: one row of scales, and the shifts as biases.
//   - [RadialBasis]: a column for each unit, of its center and then its sharpnesses.
//   - Any other layer: all its parameters in one row.
func (n *Network) Weights(layer int) (weights *mat.Dense, biases []float64, err error) {
	if err := n.checkLayer(layer); err != nil {
		return nil, nil, err
	}
	weights, biases = n.stages[layer].copyOfPart(n.params)
	return weights, biases, nil
}

// SetWeights replaces a layer's weights and biases with copies of these, in the
// shapes that [Network.Weights] gives. After an error nothing has changed.
func (n *Network) SetWeights(layer int, weights mat.Matrix, biases []float64) error {
	if err := n.checkLayer(layer); err != nil {
		return err
	}
	s := &n.stages[layer]
	var rows, cols int
	if !check.IsNilMatrix(weights) {
		rows, cols = weights.Dims()
	}
	wantRows, wantCols := s.weightDims()
	wantBiases := s.Params - wantRows*wantCols
	if rows != wantRows || cols != wantCols || len(biases) != wantBiases {
		return fmt.Errorf("backprop: layer %d, %s, takes %d×%d weights and %d biases, not %d×%d and %d",
			layer, report.Literal(s.Layer), wantRows, wantCols, wantBiases, rows, cols, len(biases))
	}
	if s.Params == 0 {
		return nil
	}
	params := append(mat.DenseCopyOf(weights).RawMatrix().Data, biases...)
	if !kernel.Finite(params) {
		return fmt.Errorf("backprop: the weights and biases for layer %d have NaN or Inf; they must be finite", layer)
	}
	copy(n.params[s.params:], params)
	return nil
}

func (n *Network) checkLayer(layer int) error {
	if err := n.check(); err != nil {
		return err
	}
	if layer < 0 || layer >= len(n.stages) {
		return fmt.Errorf("backprop: there is no layer %d; the network's are 0 to %d", layer, len(n.stages)-1)
	}
	return nil
}

// weightDims is the size of the matrix with which the stage's parameters begin. The rest are biases.
func (s *stage) weightDims() (rows, cols int) {
	switch l := s.Layer.(type) {
	case Dense:
		return s.inputs, l.Units
	case BatchNorm, LayerNorm:
		return 1, s.inputs
	case RadialBasis:
		return 2 * s.inputs, l.Units
	}
	return min(1, s.Params), s.Params
}

// copyOfPart returns the stage's part of a network's parameters, or of their gradient.
func (s *stage) copyOfPart(all []float64) (weights *mat.Dense, biases []float64) {
	if s.Params == 0 {
		return nil, nil
	}
	rows, cols := s.weightDims()
	own := all[s.params:][:s.Params]
	return mat.NewDense(rows, cols, slices.Clone(own[:rows*cols])), append(biases, own[rows*cols:]...)
}

// String prints the network as the call that built it.
func (n *Network) String() string {
	if n.check() != nil {
		return "no network"
	}
	parts := []string{fmt.Sprint(n.Inputs())}
	for _, layer := range n.Layers() {
		parts = append(parts, report.Literal(layer))
	}
	return "New(" + strings.Join(parts, ", ") + ")"
}
