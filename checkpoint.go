package backprop

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/kernel"
)

// A savedTrainer is a Trainer as it stands between two calls of Train. No random
// generator is in it, as each is seeded afresh from the count of epochs or steps.
type savedTrainer struct {
	Network          savedNetwork
	Optimizer        string // its type
	OptimizerState   [][]float64
	Epochs           int
	Steps            uint64
	EffectiveWeights float64

	// With validation, Network has the weights of BestEpoch, and training goes on from Latest.
	BestEpoch int
	Latest    *savedSnapshot
}

type savedSnapshot struct{ Params, State []float64 }

// Save writes a checkpoint for [LoadTrainer]: the network, as [Network.Save]
// would, and all that the Trainer has learnt, but not its Training or any rows.
// Call it between calls of Train, or from Training.Progress.
// To write a file, use [SaveFile].
func (t *Trainer) Save(w io.Writer) error {
	if err := t.check(); err != nil {
		return err
	}
	network, err := t.net.saved()
	if err != nil {
		return err
	}
	o := t.objective
	s := savedTrainer{
		Network: network, Optimizer: optimizerType(t.settings.Optimizer), OptimizerState: o.vectors,
		Epochs: t.epochs, Steps: o.eval.steps, EffectiveWeights: o.effectiveWeights,
	}
	switch training := o.ctx != nil; {
	case training && t.validation != nil: // the network is given the best weights only when Train returns
		s.BestEpoch, s.Latest = t.bestEpoch, &savedSnapshot{network.Params, network.State}
		s.Network.Params, s.Network.State = t.best.params, t.best.state
	case !training && t.best.equals(t.net):
		s.BestEpoch, s.Latest = t.bestEpoch, &savedSnapshot{t.latest.params, t.latest.state}
	}
	return trainerFile.save(w, s)
}

// LoadTrainer resumes from what [Trainer.Save] wrote; custom is as for
// [LoadNetwork]. Given the same Training and rows, it goes on to the same bits
// as a run that was never stopped. Settings such as the rate may change, but
// not the optimizer's type or the size of its state.
//
// Training.Epochs counts from here: [Trainer.Epochs] tells how many are done.
func LoadTrainer(r io.Reader, settings Training, custom ...any) (*Trainer, error) {
	var s savedTrainer
	if err := trainerFile.load(r, &s, custom); err != nil {
		return nil, err
	}
	n, err := s.Network.network()
	if err != nil {
		return nil, err
	}
	if err := s.check(settings.Optimizer); err != nil {
		return nil, trainerFile.loadError(err)
	}
	t, err := newTrainer(n, settings, s.OptimizerState)
	if err != nil {
		return nil, err
	}
	o := t.objective
	if !slices.EqualFunc(s.OptimizerState, o.vectors, func(a, b []float64) bool { return len(a) == len(b) }) {
		return nil, trainerFile.loadError(fmt.Errorf("%s keeps state of another size than was saved; give it the settings that it had then",
			describe(t.settings.Optimizer)))
	}
	t.epochs, o.eval.steps, o.effectiveWeights = s.Epochs, s.Steps, s.EffectiveWeights
	if s.Latest != nil {
		t.bestEpoch, t.latest = s.BestEpoch, snapshot{s.Latest.Params, s.Latest.State}
		t.best.take(n)
	}
	return t, nil
}

func (s *savedTrainer) check(optimizer Optimizer) error {
	switch given, l := optimizerType(optimizer), s.Latest; {
	case given != s.Optimizer:
		return fmt.Errorf("it was saved with the optimizer %.200q, but Training has %q; to change, load it with the first and pass its Network to NewTrainer",
			s.Optimizer, given)
	case s.BestEpoch < 0 || s.BestEpoch > s.Epochs:
		return fmt.Errorf("its best epoch, %d of %d, is impossible", s.BestEpoch, s.Epochs)
	case l != nil && (len(l.Params) != len(s.Network.Params) || len(l.State) != len(s.Network.State) || !kernel.Finite(l.Params)):
		return errors.New("its latest weights do not fit its network")
	}
	return nil
}

func optimizerType(o Optimizer) string {
	if o == nil {
		o = Adam{}
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", o), "*")
}
