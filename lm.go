package backprop

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/backprop/backprop/internal/kernel"
)

// LevenbergMarquardt is MATLAB's trainlm: for up to a few thousand weights it
// reaches in tens of epochs errors that descent never does. For N residuals e
// with Jacobian J, each epoch solves
//
//	(JᵀJ/N + μI)·d = −Jᵀe/N
//
// and tries the step d, multiplying μ by 10 until the loss falls and then by
// 0.1. It stops with [StopMu] when μ passes 1e10. Other losses than MSE,
// cross-entropy too, use their Gauss-Newton curvature. It trains on all rows at once.
type LevenbergMarquardt struct {
	Mu float64 // the first μ; 0: 0.001

	// Bayesian finds the weight decay that the data supports, as MATLAB's trainbr
	// does, so that a network larger than needed does not overfit and no rows
	// need be held out (MacKay, 1992; Foresee and Hagan, 1997). It needs MSE or
	// cross-entropy, and counts a row of weight 2 as two observations.
	Bayesian bool

	// MaxBytes limits the memory for the curvature, about 20 bytes times the
	// square of the weights or of the residuals, whichever are fewer. 0: 512 MiB.
	MaxBytes int64
}

const (
	leastMu = 1e-20
	mostMu  = 1e10
)

// Start implements [Optimizer].
func (lm LevenbergMarquardt) Start(o *Objective) (Step, error) {
	if err := firstError(o.check(), checkNotNegative("MaxBytes", float64(lm.MaxBytes))); err != nil {
		return nil, err
	}
	if !(lm.Mu >= 0 && lm.Mu <= mostMu) {
		return nil, fmt.Errorf("its Mu is %v; it must be from 0 to %g", lm.Mu, mostMu)
	}
	o.RequireSteady()
	o.gaussNewton().maxBytes = lm.MaxBytes
	state := o.State(3)
	mu, decay, trust := &state[0], &state[1], &state[2]
	if lm.Bayesian {
		if _, mse := o.eval.loss.(MSE); !mse && !o.eval.isLikelihood() {
			return nil, fmt.Errorf("it is Bayesian only with MSE or cross-entropy, not %s; use WeightDecay", describe(o.eval.loss))
		}
		if o.settings.WeightDecay > 0 {
			return nil, errors.New("it finds its own decay when Bayesian; leave WeightDecay at 0")
		}
		o.newton.trace, o.decay = true, *decay // not 0 after a checkpoint
	}
	trial := kernel.Aligned(o.Len())
	return func(w []float64) (Stop, error) {
		if err := o.Linearize(w); err != nil {
			return StopNone, err
		}
		if lm.Bayesian {
			// Errors from before the network has found the signal say nothing of
			// the noise. Taken at face value they crush the weights for good.
			*trust = min(1, max(1.3**trust, 1e-4))
			*decay = o.supportedDecay(w, *decay, *trust)
			o.decay = *decay
		}
		before := o.Loss(w)
		for o.mu = max(cmp.Or(*mu, lm.Mu, 1e-3), leastMu); o.mu <= mostMu; o.mu *= 10 {
			if err := o.Err(); err != nil {
				return StopNone, err
			}
			if !o.Solve(trial, 2*o.mu) { // the curvature of MSE is 2·JᵀJ/N
				continue
			}
			kernel.Combine(trial, 1, trial, 1, w)
			// Most trials succeed, and then the next epoch needs this gradient.
			if after, _ := o.Gradient(trial); after < before {
				copy(w, trial)
				o.mu = max(o.mu/10, leastMu)
				*mu = o.mu
				return StopNone, nil
			}
		}
		*mu = 0 // other rows may yet be learnt
		return StopMu, nil
	}, nil
}

// supportedDecay is MacKay's update, at the weights that were last linearized.
// If the data determines γ of the weights, their variance is Σw²/γ, and that of
// the noise is the sum of squared errors over N − γ. The decay is their ratio.
func (o *Objective) supportedDecay(w []float64, decay, trust float64) float64 {
	loss, _ := o.lossGradient(w)
	squares, observations := max(kernel.Dot(w, w), 1e-100), o.batch.total
	if o.eval.form != onSoftmaxLogits && (o.eval.form != onOutputs || !o.eval.isLikelihood()) {
		observations *= float64(o.batch.y.Cols)
	}
	if decay == 0 {
		decay = max(trust*loss/max(squares, 1), leastMu)
	}
	γ, ok := o.newton.system.Determined(decay)
	if !ok { // so little decay is lost in rounding
		return 10 * decay
	}
	γ = max(γ, 1e-6)
	o.effectiveWeights = γ
	supported := γ / (squares * observations)
	if !o.eval.isLikelihood() {
		supported = 2 * γ * loss / (squares * max(observations-γ, 1e-9*observations))
	}
	return max(min(trust*supported, 10*decay, mostMu), decay/10, leastMu)
}
