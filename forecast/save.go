package forecast

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/internal/modelfile"
)

const fileKind = "Forecaster"

// saved is the value in a model file. The names of the fields in and below it are in users' files, and must stay.
type saved struct {
	Fitted   fitted    // without its networks
	Networks [2]string // the files of those, if any
}

// Save writes the forecaster, which holds no row of the series. [backprop.SaveFile] takes it too.
func (f *Forecaster) Save(w io.Writer) error {
	if err := f.check(); err != nil {
		return err
	}
	if w == nil {
		return errors.New("backprop: the writer is nil; pass a file or a buffer")
	}
	if err := f.fitted.save(w); err != nil {
		return fmt.Errorf("backprop: cannot save the Forecaster: %w", err)
	}
	return nil
}

func (f *fitted) save(w io.Writer) error {
	s := saved{Fitted: *f}
	s.Fitted.Model = new(*f.Model)
	for i, n := range f.Model.NARX {
		if n.net == nil {
			continue
		}
		var b strings.Builder
		if err := n.net.Save(&b); err != nil {
			return err
		}
		s.Networks[i] = b.String()
		s.Fitted.Model.NARX[i].net = nil
	}
	file, err := modelfile.Encode(fileKind, s, nil)
	if err != nil {
		return err
	}
	return file.Write(w)
}

// Load reads what [Forecaster.Save] wrote, in this release or an earlier one, and not a byte more.
func Load(r io.Reader) (*Forecaster, error) {
	if r == nil {
		return nil, errors.New("backprop: the reader is nil; pass an open file")
	}
	f, err := load(r)
	if err != nil {
		return nil, fmt.Errorf("backprop: cannot load the Forecaster: %w", err)
	}
	return &Forecaster{fitted: f}, nil
}

var errDamaged = errors.New("its parts do not agree; restore it from a copy, or fit it again")

func load(r io.Reader) (*fitted, error) {
	file, err := modelfile.Read(r)
	if err != nil {
		return nil, err
	}
	if file.Kind != fileKind {
		return nil, fmt.Errorf("the file holds a %.100q; give what a forecaster saved", file.Kind)
	}
	var s saved
	if err := file.Decode(&s, nil); err != nil {
		return nil, err
	}
	f := &s.Fitted
	if f.Model == nil {
		return nil, errDamaged
	}
	for i, network := range s.Networks {
		if network == "" {
			continue
		}
		if f.Model.NARX[i].net, err = backprop.LoadNetwork(strings.NewReader(network)); err != nil {
			return nil, errDamaged
		}
	}
	if !f.valid() {
		return nil, errDamaged
	}
	return f, nil
}

// valid reports whether all sizes and indices agree, so that f can be used without further checks.
func (f *fitted) valid() bool {
	columns := len(f.Layout.names())
	return f.Layout.Clock.valid() && columns <= 1+mostInputs && len(f.Transforms) == columns &&
		len(f.Weights) == len(memberNames) && len(f.Spread.Deviations) > 0 &&
		f.Model.valid(len(f.Layout.Ahead), len(f.Layout.Lagged))
}

func (c clock) valid() bool {
	inWeek := func(step int) bool { return 0 <= step && step < c.stepsIn(secondsPerWeek) }
	return slices.Contains([]unit{numbers, months, seconds, wallSeconds}, c.Unit) && c.Step > 0 &&
		(c.Open == nil || len(c.Open) > 0 && slices.IsSorted(c.Open) && all(c.Open, inWeek))
}

func (m *model) valid(ahead, lagged int) bool {
	columns := 1 + ahead + lagged
	validPeriod := func(p float64) bool { return 2 <= p && p <= mostFitSteps }
	validSeason := func(s season) bool { return validPeriod(s.Period) && len(s.Pattern) == int(s.Period) }
	return len(m.Seasons) == columns && all(slices.Concat(m.Seasons...), validSeason) &&
		len(m.Drivers) == lagged && all(m.Drivers, func(a autoregression) bool { return a.valid(1) }) &&
		all(m.NARX[:], func(n narx) bool { return n.valid(columns) }) &&
		all(m.Smoothing[:], func(s smoothing) bool {
			return len(s.Effects) == ahead && len(s.Periods) <= mostSeasons && all(s.Periods, validPeriod)
		})
}

func (a autoregression) valid(columns int) bool {
	return len(a.Coefficients) == len(a.Terms)+1 && validTerms(a.Terms, columns)
}

func (n narx) valid(columns int) bool {
	return n.Linear.valid(columns) && validTerms(n.Terms, columns) &&
		(n.net == nil || n.net.Inputs() == len(n.Terms)+1 && n.net.Outputs() == 1)
}

func validTerms(terms []term, columns int) bool {
	return all(terms, func(t term) bool {
		return 0 <= t.Column && t.Column < columns && 0 <= t.Lag && t.Lag <= longestSeasonalLag+1
	})
}

func all[T any](items []T, ok func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !ok(item) })
}
