package lsq

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/backprop/backprop/internal/parallel"
)

// A System finds Levenberg-Marquardt steps.
type System interface {
	// Build takes in the Jacobian at the weights w, and reports whether source saw it through.
	// The gradient is Jᵀr, for residuals r. Both slices must stay as they are until the next Build.
	// With sameRows, the first layer's inputs are those of the last Build, which was seen through.
	Build(source Source, w, gradient []float64, sameRows bool) bool
	// Solve sets d so that (JᵀJ + (decay + damping)·I)·d = −(Jᵀr + decay·w).
	// It reports false if rounding has left the matrix without a factorisation.
	Solve(d []float64, decay, damping float64) bool
	// Determined is Σ λ/(λ + decay) over the eigenvalues of JᵀJ: the number of weights that the data fixes.
	Determined(decay float64) (float64, bool)

	shared() *common
}

// A Summarizer is a System that holds all the residuals r, and so needs no gradient to Build.
type Summarizer interface {
	// Loss is ½·rᵀr.
	Loss() float64
	// GradientLength is that of Jᵀr, to about eight digits of the longest that such residuals could give.
	GradientLength() float64
}

// A Form is a way to solve a Problem, and what it takes.
type Form struct {
	design
	Bytes float64
	Quick bool    // its System is a Summarizer, and Build costs no more than a gradient
	cost  float64 // multiplications for one step
	make  func(*common) System
}

// Forms returns the ways to solve p, the fastest first.
func Forms(p Problem) []Form {
	forms := []Form{primalForm(p, false), primalForm(p, true)}
	if p.Rows <= p.weights()/p.Outputs { // with more residuals than weights, JJᵀ is singular
		forms = append(forms, dualForm(p))
	}
	slices.SortStableFunc(forms, func(a, b Form) int { return cmp.Compare(a.cost, b.cost) })
	return forms
}

// released holds Systems for reuse. Searches run thousands of short trainings
// of one size, and fresh memory costs as much as an epoch.
var released sync.Pool

// New returns a System for a team of so many workers.
func (f Form) New(team *parallel.Team, workers int) System {
	f.workers = workers
	s, _ := released.Get().(System)
	if s == nil || !s.shared().equals(f.design) {
		s = f.make(&common{design: f.design})
	}
	s.shared().chol.team = team
	return s
}

// A design is all that decides a System's memory.
type design struct {
	Problem
	dual, explicit bool
	workers        int
}

func (d design) equals(e design) bool {
	return d.dual == e.dual && d.explicit == e.explicit && d.workers == e.workers &&
		d.Rows == e.Rows && d.Outputs == e.Outputs && d.Trace == e.Trace && slices.Equal(d.Layers, e.Layers)
}

// common is what both forms have.
type common struct {
	design
	chol        *cholesky
	source      Source
	abandoned   atomic.Bool
	w, gradient []float64
}

func (c *common) shared() *common { return c }

func (c *common) team() *parallel.Team { return c.chol.team }

func (c *common) begin(source Source, w, gradient []float64) {
	c.source, c.w, c.gradient = source, w, gradient
	c.abandoned.Store(false)
}

// Release hands back a System, which must not be used again.
func Release(s System) {
	c := s.shared()
	c.source, c.w, c.gradient, c.chol.team = nil, nil, nil, nil
	released.Put(s)
}
