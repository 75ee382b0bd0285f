package backprop

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
)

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
		if !e.due(every) || w == nil || checkNotNilPointer(w) != nil {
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
