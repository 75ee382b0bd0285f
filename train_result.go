package backprop

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/report"
)

// A Result tells how a run of training went.
type Result struct {
	Epochs  int     // completed in this call
	Loss    float64 // of the returned weights, over all training rows
	Stop    Stop
	History []Epoch // one for each epoch; of over 2²⁰ epochs, evenly spaced ones

	// With validation rows: the epoch whose weights were returned (0: those
	// that training began with), and their loss on those rows.
	BestEpoch      int
	ValidationLoss float64

	// EffectiveWeights is how many of the weights the data determines, under
	// Bayesian LevenbergMarquardt. If it is far below their number, the network is large enough.
	EffectiveWeights float64

	// Warning is empty unless LevenbergMarquardt ended with a network that gives
	// nearly the same answer for every row. It then says so, with the likely reason.
	Warning string
}

// stalled reports whether training ended for lack of progress, or has had ample time for some.
func (r Result) stalled() bool {
	switch r.Stop {
	case StopMu, StopGradient, StopChange, StopValidation:
		return true
	}
	return r.Stop == StopEpochs && r.Epochs >= 20
}

// String sums up the run in a line.
func (r Result) String() string {
	s := fmt.Sprintf("%v after %s: loss %.4g", r.Stop, report.Count(r.Epochs, "epoch"), r.Loss)
	if r.ValidationLoss != 0 {
		s += fmt.Sprintf(", validation loss %.4g at epoch %d", r.ValidationLoss, r.BestEpoch)
	}
	if r.EffectiveWeights != 0 {
		s += fmt.Sprintf(", %.1f effective weights", r.EffectiveWeights)
	}
	if r.Warning != "" {
		s += "; " + r.Warning
	}
	return s
}

// An Epoch records one pass over the rows. What was not measured is 0.
type Epoch struct {
	Number int // from 1; a Trainer counts on from call to call

	// Loss is that of the weights at the epoch's end. With mini-batches, dropout
	// or BatchNorm, and neither Goal nor MinGradient, that pass is saved: it is
	// then the mean of the losses that the steps met.
	Loss float64

	ValidationLoss   float64
	Gradient         float64 // its length over all rows, for a full batch or with MinGradient
	Mu               float64 // LevenbergMarquardt's damping
	EffectiveWeights float64 // see Result

	// Stop is not StopNone if training ends here. A Trainer without Epochs never ends by StopEpochs.
	Stop Stop
}

// A Stop is the reason why training ended.
type Stop int

// The reasons to stop.
const (
	StopNone       Stop = iota // not stopped, or ended by another error than those below
	StopEpochs                 // Epochs were completed
	StopGoal                   // the loss reached Goal
	StopGradient               // the gradient fell to MinGradient
	StopChange                 // the weights hardly change: by MinChange, or by the optimizer's own account
	StopMu                     // no step of LevenbergMarquardt lowers the loss, however damped
	StopValidation             // the validation loss ceased to fall
	StopTime                   // TimeLimit passed
	StopCancelled              // the context ended
	StopDiverged               // see DivergenceError
)

// String gives the reason in words.
func (s Stop) String() string {
	words := [...]string{
		"not stopped", "epoch limit reached", "goal met", "least gradient reached", "weights hardly change",
		"μ limit reached", "validation loss ceased to fall", "time limit reached", "cancelled", "diverged",
	}
	if s < 0 || int(s) >= len(words) {
		return fmt.Sprintf("Stop(%d)", int(s))
	}
	return words[s]
}

// A DivergenceError says that training ran away: the loss, its gradient or the
// weights ceased to be finite, or the loss grew a trillionfold. The network is back
// at the last sound weights with which an epoch began, or at the best by validation.
type DivergenceError struct {
	Epoch int
}

// Error names the epoch and the remedies.
func (e *DivergenceError) Error() string {
	return fmt.Sprintf("backprop: training diverged in epoch %d; lower the learning rate, "+
		"scale the inputs and targets, or set ClipNorm", e.Epoch)
}

// PrintProgress returns a function for [Training.Progress] that writes a line
// to w every so many epochs, and for the first and the last. As in MATLAB, each
// figure is followed by the limit that t sets on it:
//
//	epoch 5/100, loss 0.0412/0.001, gradient 0.152/1e-10, μ 0.01
//
// An every below 1 means 1. Training goes on if w is nil or fails.
func PrintProgress(w io.Writer, every int, t Training) func(Epoch) {
	limits := map[string]float64{"loss": t.Goal, "gradient": t.MinGradient}
	return func(e Epoch) {
		if !e.due(every) || w == nil || check.NotNilPointer(w) != nil {
			return
		}
		line := fmt.Appendf(nil, "epoch %d", e.Number)
		if e.Number <= t.Epochs { // a Trainer's count may pass the limit of one call
			line = fmt.Appendf(line, "/%d", t.Epochs)
		}
		for _, figure := range e.figures() {
			name := strings.NewReplacer("mu", "μ", "_", " ").Replace(figure.Key)
			line = fmt.Appendf(line, ", %s %.3g", name, figure.Value.Float64())
			if limit := limits[figure.Key]; limit > 0 {
				line = fmt.Appendf(line, "/%g", limit)
			}
		}
		if e.Stop != StopNone {
			line = fmt.Appendf(line, ": %v", e.Stop)
		}
		fmt.Fprintf(w, "%s\n", line)
	}
}

// LogProgress is [PrintProgress] for a structured log; nil means slog.Default().
// Each record has the level Info, the message "training", and the attributes
// epoch and loss, then where they apply validation_loss, gradient, mu,
// effective_weights and stop.
func LogProgress(logger *slog.Logger, every int) func(Epoch) {
	return func(e Epoch) {
		if !e.due(every) {
			return
		}
		attrs := append([]slog.Attr{slog.Int("epoch", e.Number)}, e.figures()...)
		if e.Stop != StopNone {
			attrs = append(attrs, slog.String("stop", e.Stop.String()))
		}
		cmp.Or(logger, slog.Default()).LogAttrs(context.Background(), slog.LevelInfo, "training", attrs...)
	}
}

func (e Epoch) due(every int) bool {
	return e.Number == 1 || e.Number%max(every, 1) == 0 || e.Stop != StopNone
}

// figures lists the loss, and whatever else was measured.
func (e Epoch) figures() []slog.Attr {
	figures := []slog.Attr{slog.Float64("loss", e.Loss)}
	add := func(name string, v float64) {
		if v != 0 {
			figures = append(figures, slog.Float64(name, v))
		}
	}
	add("validation_loss", e.ValidationLoss)
	add("gradient", e.Gradient)
	add("mu", e.Mu)
	add("effective_weights", e.EffectiveWeights)
	return figures
}
