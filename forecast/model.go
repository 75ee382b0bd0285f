package forecast

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A frame is a series without its seasons and with its gaps filled.
type frame struct {
	series
	known []bool // whether each row's target is real, and not filled in
}

// fitSeasons returns the seasons of each column. The inputs lose theirs too,
// or their effects would bring back what the target's seasons hold already.
func (s series) fitSeasons(periods []float64) []seasons {
	all := make([]seasons, len(s.columns))
	for c, column := range s.columns {
		all[c], _ = fitSeasons(column, s.first, periods)
	}
	if s.ahead == 0 || len(all[0]) == 0 {
		return all
	}
	// Promotions would drown a smooth season. So the target's is fitted again without the
	// effects of the inputs, whose own seasons are then added.
	effects := sameStepEffects(s.without(all))
	rest := slices.Clone(s.columns[0])
	for c, effect := range effects {
		floats.AddScaled(rest, -effect, seasons{}.remove(s.columns[c+1], s.first))
	}
	all[0], _ = fitSeasons(rest, s.first, periods)
	for c, effect := range effects {
		for k, season := range all[c+1] {
			floats.AddScaled(all[0][k].Pattern, effect, season.Pattern)
		}
	}
	return all
}

func (s series) without(all []seasons) frame {
	f := frame{series: s, known: make([]bool, s.len())}
	for row, v := range s.columns[0] {
		f.known[row] = isKnown(v)
	}
	f.columns = make([][]float64, len(s.columns))
	for c, column := range s.columns {
		f.columns[c] = all[c].remove(column, s.first)
	}
	return f
}

// firstLag returns the least lag at which an input is known.
func (f frame) firstLag(column int) int {
	if column <= f.ahead {
		return 0
	}
	return 1
}

// knownRows returns the latest rows to learn from, none before the given one. It leaves out
// the row after a gap, since the value that fills the gap gives its target away.
func (f frame) knownRows(from int) (rows []int) {
	for row := from; row < f.len(); row++ {
		if f.known[row] && (row == 0 || f.known[row-1]) {
			rows = append(rows, row)
		}
	}
	return latest(rows, mostRegressionRows)
}

func latest[T any](items []T, most int) []T { return items[max(0, len(items)-most):] }

// alone returns a view in which the given column is the target, with no inputs.
func (f frame) alone(column int) frame {
	f.columns, f.ahead = f.columns[column:column+1], 0
	return f
}

// A member is one way to forecast.
type member interface {
	// extend writes the target from the origin to the end of f, each step from those before it.
	extend(f frame, origin int)
	// terms returns the lags that it uses.
	terms() []term
}

// A model holds all that is fitted to one stretch of a transformed series.
type model struct {
	Seasons   []seasons        // of each column
	Drivers   []autoregression // each continues a lagged input
	Smoothing [2]smoothing     // with a steady drift, and with a trend that adapts
	NARX      [2]narx          // of the values, and of their changes
}

const dampedTrend = 1 // its place among the members

var memberNames = [...]string{
	"smoothing with drift", "smoothing with a damped trend",
	"autoregression", "autoregression of changes",
	"network", "network of changes",
}

func (m *model) periods() []float64 { return m.Smoothing[0].Periods }

func (m *model) members() [len(memberNames)]member {
	return [...]member{m.Smoothing[0], m.Smoothing[1], m.NARX[0].Linear, m.NARX[1].Linear, m.NARX[0], m.NARX[1]}
}

func fitModel(ctx context.Context, s series, periods []float64, seed uint64) (*model, error) {
	m := &model{Seasons: s.fitSeasons(periods)}
	f := s.without(m.Seasons)
	for c := 1 + f.ahead; c < len(f.columns); c++ {
		m.Drivers = append(m.Drivers, fitAutoregression(f.alone(c), periods, false))
	}
	for i, second := range []bool{false, true} {
		err := ctx.Err()
		if err != nil {
			return nil, err
		}
		m.Smoothing[i] = fitSmoothing(f, periods, second)
		if m.NARX[i], err = fitNARX(ctx, f, fitAutoregression(f, periods, second), seed); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// forecasts returns each member's forecast of the rows of s from the origin on.
// Of those rows it reads only the inputs that are known ahead.
func (m *model) forecasts(s series, origin int) [][]float64 {
	f := s.rows(0, origin).without(m.Seasons)
	for c, column := range f.columns {
		f.columns[c] = append(column, make([]float64, s.len()-origin)...)
		if c > 0 && c <= f.ahead {
			f.columns[c] = m.Seasons[c].remove(s.columns[c], s.first)
		}
	}
	for i, driver := range m.Drivers {
		driver.extend(f.alone(1+f.ahead+i), origin)
	}
	var paths [][]float64
	for _, member := range m.members() {
		member.extend(f, origin)
		path := slices.Clone(f.columns[0][origin:])
		for i := range path {
			path[i] += m.Seasons[0].at(s.first + origin + i)
		}
		paths = append(paths, path)
	}
	return paths
}

// blend returns the weighted sum of the paths.
func blend(paths [][]float64, weights []float64) []float64 {
	sum := make([]float64, len(paths[0]))
	for m, path := range paths {
		if weights[m] == 0 {
			continue // even if it is not finite
		}
		for i, v := range path {
			sum[i] += weights[m] * v
		}
	}
	return sum
}

// terms returns the lags that the members with a weight use.
func (m *model) terms(weights []float64) (terms []term) {
	for i, member := range m.members() {
		if weights[i] > 0 {
			terms = append(terms, member.terms()...)
		}
	}
	return terms
}
