package backprop

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

const (
	maxEncodedCells = 1 << 30   // rows × slots: 8 GiB
	maxLevels       = 1_000_000 // of one input; a model keeps them all

	// A category column gets at most maxLevelSlots slots. In a long table it gets
	// fewer, down to minLevelSlots, so that all together keep within levelCells.
	maxLevelSlots = 256
	minLevelSlots = 16
	levelCells    = 1 << 26
)

// fitScales fits the numeric columns' maps: one for each group of names, and
// one for each other column. A nil scaler is RobustScaler, softly limited.
func fitScales(columns []*columnSurvey, scaler Scaler, groups [][]string) error {
	var numeric []*columnSurvey
	place := map[string]int{}
	for _, s := range columns {
		if !s.isCategory() {
			place[s.Name], numeric = len(numeric), append(numeric, s)
		}
	}
	var given [][]int
	for _, names := range groups {
		var group []int
		for _, name := range names {
			if j, used := place[name]; used {
				group = append(group, j)
			}
		}
		given = append(given, group)
	}
	all, err := completeColumnGroups(given, len(numeric))
	if err != nil || len(all) == 0 {
		return err
	}
	fit := func(g int) error { return fitSharedScale(rowset.Pick(numeric, all[g]), scaler) }
	if scaler != nil && !isBuiltIn(scaler) {
		return parallel.InTurn(len(all), fit) // a Scaler need not be safe for concurrent use
	}
	return parallel.EachColumn(len(all), len(numeric[0].numbers), fit)
}

func fitSharedScale(group []*columnSurvey, scaler Scaler) error {
	soft := scaler == nil
	if soft {
		scaler = RobustScaler{}
	}
	values := slices.Clip(stats.Present(group[0].numbers))
	for _, s := range group[1:] {
		values = append(values, stats.Present(s.numbers)...)
	}
	center, scale, err := scaler.Fit(values)
	if err != nil {
		return fmt.Errorf("%w (scaling column %q)", err, group[0].Name)
	}
	for _, s := range group {
		s.Center, s.Scale, s.Soft, s.Fill = center, scale, soft, center
		if !stats.InvertibleScale(center, scale) || !check.IsFinite(s.scaled(s.Min)) || !check.IsFinite(s.scaled(s.Max)) {
			return fmt.Errorf("backprop: %T gave column %q center %v and scale %v; both must be finite, and so must the scaled values", scaler, s.Name, center, scale)
		}
		if !soft || len(group) > 1 { // otherwise the center is the median already
			_, s.Fill, _ = stats.QuartilesInPlace(slices.Clone(stats.Present(s.numbers)))
		}
	}
	return nil
}

// layOutSlots gives each column its slots, and returns the encoding with its training values.
func layOutSlots(columns []*columnSurvey, y *mat.Dense) (inputEncoding, inputValues, error) {
	rows, _ := y.Dims()
	var e inputEncoding
	newSlot := func() int {
		e.Slots++
		return e.Slots - 1
	}
	for _, s := range columns {
		if !s.isCategory() {
			s.Slot = newSlot()
		}
	}
	e.Numbers = e.Slots
	most := min(maxLevelSlots, max(minLevelSlots, levelCells/rows/max(1, len(columns)-e.Numbers)))
	var values inputValues
	for _, s := range columns {
		if s.isCategory() {
			s.layOutLevels(most, y, newSlot)
		}
		if s.HadMissing {
			s.MissingSlot = newSlot()
		}
		e.Columns, values = append(e.Columns, s.inputColumn), append(values, s.columnValues)
	}
	if e.Slots > min(maxWidth, maxEncodedCells/rows) {
		return e, nil, fmt.Errorf("backprop: %d rows of %d encoded inputs pass the limit of %d inputs or %d numbers; use fewer rows, or choose FitOptions.Inputs",
			rows, e.Slots, maxWidth, maxEncodedCells)
	}
	return e, values, nil
}
