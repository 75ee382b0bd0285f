package backprop

import (
	"errors"
	"fmt"
	"io"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/blend"
	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/stats"
)

// An Ensemble is several networks that answer together. Their mean is usually
// more accurate than any of them, and their spread shows how much an answer
// owes to chance. Any number of goroutines may use one at once.
type Ensemble struct {
	Networks []*Network // with the same numbers of inputs and of outputs
	Weights  []float64  // how much each counts, in any unit; nil: equally
}

// Predict returns the weighted mean of the networks' outputs for each row of x.
func (e Ensemble) Predict(x mat.Matrix) (*mat.Dense, error) {
	var mean *mat.Dense
	err := e.eachPrediction(x, func(share float64, out *mat.Dense) {
		if mean == nil {
			mean = mat.NewDense(out.RawMatrix().Rows, out.RawMatrix().Cols, nil)
		}
		blend.Add(kernel.Of(mean), share, out.RawMatrix().Data)
	})
	if err != nil {
		return nil, err
	}
	return mean, nil
}

// Spread returns the weighted standard deviation of the networks' outputs about
// their mean, in the shape that Predict gives. It is 0 for a single network.
func (e Ensemble) Spread(x mat.Matrix) (*mat.Dense, error) {
	mean, err := e.Predict(x)
	if err != nil {
		return nil, err
	}
	spread := mat.NewDense(mean.RawMatrix().Rows, mean.RawMatrix().Cols, nil)
	means, spreads := mean.RawMatrix().Data, spread.RawMatrix().Data
	err = e.eachPrediction(x, func(share float64, out *mat.Dense) {
		root := math.Sqrt(share)
		for i, v := range out.RawMatrix().Data {
			spreads[i] = math.Hypot(spreads[i], root*v-root*means[i])
		}
	})
	if err != nil {
		return nil, err
	}
	return spread, nil
}

// eachPrediction passes each network's share and outputs to use, which must not keep them.
func (e Ensemble) eachPrediction(x mat.Matrix, use func(share float64, out *mat.Dense)) error {
	if err := e.check(); err != nil {
		return err
	}
	var out mat.Dense
	for i, share := range e.shares() {
		if err := e.Networks[i].PredictTo(&out, x); err != nil {
			return err
		}
		use(share, &out)
	}
	return nil
}

// shares returns the weights, scaled to sum to 1.
func (e Ensemble) shares() []float64 {
	shares := make([]float64, len(e.Networks))
	floats.AddConst(1, shares)
	copy(shares, e.Weights)
	floats.Scale(stats.UnitFactor(floats.Max(shares)), shares)
	total := stats.Sum(shares)
	for i := range shares {
		shares[i] /= total
	}
	return shares
}

func (e Ensemble) check() error {
	if len(e.Networks) == 0 {
		return errors.New("backprop: the Ensemble has no networks; give it at least one")
	}
	first := e.Networks[0]
	for i, n := range e.Networks {
		if n.check() != nil {
			return fmt.Errorf("backprop: network %d of the Ensemble is nil or empty; "+
				"make it with New or LoadNetwork", i)
		}
		if n.Inputs() != first.Inputs() || n.Outputs() != first.Outputs() {
			return fmt.Errorf("backprop: network %d of the Ensemble has %d inputs and %d outputs, "+
				"but network 0 has %d and %d; they must agree",
				i, n.Inputs(), n.Outputs(), first.Inputs(), first.Outputs())
		}
	}
	if e.Weights == nil {
		return nil
	}
	if len(e.Weights) != len(e.Networks) {
		return fmt.Errorf("backprop: the Ensemble has %d weights for %d networks; give one each, or nil",
			len(e.Weights), len(e.Networks))
	}
	for _, w := range e.Weights {
		if err := check.NotNegative("one of the Ensemble's Weights", w); err != nil {
			return fmt.Errorf("backprop: %w", err)
		}
	}
	if floats.Max(e.Weights) == 0 {
		return errors.New("backprop: the Ensemble's Weights are all 0; make one positive, or pass nil")
	}
	return nil
}

// A savedEnsemble is an Ensemble as it stands in a file of any kind.
type savedEnsemble struct {
	Networks []savedNetwork
	Weights  []float64
}

func (e Ensemble) saved() (s savedEnsemble, err error) {
	if err := e.check(); err != nil {
		return s, err
	}
	s = savedEnsemble{Networks: make([]savedNetwork, len(e.Networks)), Weights: e.Weights}
	for i, n := range e.Networks {
		s.Networks[i], err = n.saved()
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s savedEnsemble) ensemble() (e Ensemble, err error) {
	e = Ensemble{Networks: make([]*Network, len(s.Networks)), Weights: s.Weights}
	for i, n := range s.Networks {
		e.Networks[i], err = n.network()
		if err != nil {
			return Ensemble{}, err
		}
	}
	if err := e.check(); err != nil {
		return Ensemble{}, err
	}
	return e, nil
}

// Save writes the networks and their weights for [LoadEnsemble], as [Network.Save] does for one.
func (e Ensemble) Save(w io.Writer) error {
	s, err := e.saved()
	if err != nil {
		return err
	}
	return ensembleFile.save(w, s)
}

// LoadEnsemble reads what [Ensemble.Save] wrote, in the manner of [LoadNetwork].
func LoadEnsemble(r io.Reader, custom ...any) (Ensemble, error) {
	var s savedEnsemble
	if err := ensembleFile.load(r, &s, custom); err != nil {
		return Ensemble{}, err
	}
	return s.ensemble()
}
