package features

import (
	"fmt"
	"math"
	"slices"

	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/series"
	"github.com/backprop/backprop/internal/stats"
)

// maxLevels bounds the categories of one input, since a model keeps them all.
const maxLevels = 1_000_000

// A Source is a column that may become an input, and what the caller said of it.
type Source struct {
	Column     *series.Column
	Named      bool // it is an input, whatever it looks like
	AsCategory bool
	Unnamed    bool // its file gave names to the other columns only
}

// Targets are the answers for the training rows: z-scores with NaN where missing, or one-hot classes.
type Targets struct {
	*rowset.Matrix
	Classes bool
}

// The reasons to leave a column out.
const (
	identifiers = "identifiers"
	rowNumbers  = "row numbers"
	constant    = "constant"
	empty       = "empty"
)

// LeftOutReasons lists the reasons in the order in which to tell them.
var LeftOutReasons = []string{identifiers, rowNumbers, constant, empty}

// MayInform reports whether a column that was left out for this reason might yet bear on the targets.
func MayInform(reason string) bool { return reason == identifiers || reason == rowNumbers }

// A Draft is what the training rows show of the columns, before anything is learnt from them.
type Draft struct {
	columns []*surveyed
	y       Targets
}

// A surveyed column has an input whose Facts are known, unless it is empty.
type surveyed struct {
	Source
	input   Input
	values  Values
	leftOut string    // why it is no input, or ""
	counts  []int     // of a category's levels
	sample  []float64 // of a number's values, ascending
}

// Survey looks at the listed rows of each column, or at all if the list is nil.
func Survey(sources []Source, rows []int, y Targets) (*Draft, error) {
	d := &Draft{columns: make([]*surveyed, len(sources)), y: y}
	err := parallel.EachColumn(len(sources), y.Len(), func(j int) error {
		d.columns[j] = &surveyed{Source: sources[j]}
		return d.columns[j].survey(rows)
	})
	if err != nil {
		return nil, err
	}
	d.leaveOutCounters()
	return d, nil
}

func (s *surveyed) survey(rows []int) error {
	switch {
	case s.AsCategory:
		return s.surveyCategory(rows)
	case s.Column.HoldsTimes():
		return s.surveyTime(rows)
	}
	numeric, err := s.Column.AsNumbers()
	if err != nil {
		return err
	}
	if numeric != nil {
		s.Column = numeric
	}
	if s.Column.IsText() {
		return s.surveyCategory(rows)
	}
	return s.surveyNumber(rows)
}

func (s *surveyed) surveyNumber(rows []int) error {
	numbers, err := s.Column.Floats()
	if err != nil {
		return err
	}
	n := &Number{savedNumber{Facts: Facts{Name: s.Column.Name}, Scaling: unscaled, Percent: s.Column.HasPercentages()}}
	s.input = n
	s.values = ValuesOf(numbers).Pick(rows)
	n.Sentinels = findSentinels(s.values)
	n.Met = len(n.Sentinels)
	n.Min, n.Max = rangeOf(s.values, func(v float64) bool { return slices.Contains(n.Sentinels, v) })
	if n.Met > 0 {
		s.values, _ = n.Read(s.Column) // read just now
		s.values = s.values.Pick(rows)
	}
	n.HadMissing = hasMissing(s.values)
	if n.Min > n.Max {
		s.leftOut = empty
		return nil
	}
	if _, _, err := stats.Range([]float64{n.Min, n.Max}); err != nil {
		return fmt.Errorf("%w (column %q)", err, n.Name)
	}
	if stats.EqualButForRounding(n.Min, n.Max) {
		if n.HadMissing { // only whether it is there can matter, as for a category
			return s.surveyCategory(rows)
		}
		s.leftOut = constant
		return nil
	}
	for _, v := range unmetSentinels(n.Min, n.Max) {
		if !slices.Contains(n.Sentinels, v) {
			n.Sentinels = append(n.Sentinels, v)
		}
	}
	s.takeSample()
	if postcodeName.MatchString(n.Name) && wholeNumbers(s.sample) {
		n.Holes = unusedCodes(s.values)
	} else {
		n.Holes = findHoles(s.values, s.sample)
	}
	return nil
}

// takeSample samples a number or a time, always with its least and greatest value.
func (s *surveyed) takeSample() {
	s.sample = sortedSample(s.values)
	if facts := s.input.About(); s.values.Len() > sampleSize {
		s.sample = slices.Concat([]float64{facts.Min}, s.sample, []float64{facts.Max})
	}
}

func hasMissing(values Values) bool {
	for i := range values.Len() {
		if math.IsNaN(values.At(i)) {
			return true
		}
	}
	return false
}

// findHoles returns the stretches without a value that are too wide for chance, as from and to in turn.
func findHoles(values Values, sample []float64) (holes []float64) {
	const fewestValues, chance, narrowest = 10, 1e-3, 0.1
	// Long tails are full of empty stretches, which are no surprise.
	inner := slices.Compact(slices.Clone(sample[len(sample)/10 : len(sample)-len(sample)/10]))
	n := float64(len(inner))
	if n < fewestValues {
		return nil
	}
	// Of n uniform values, some two neighbours are this far apart with that chance.
	share := max(narrowest, 1-math.Pow(chance/n, 1/(n-1)))
	for i, to := range inner[1:] {
		from := inner[i]
		if to-from <= share*(inner[len(inner)-1]-inner[0]) {
			continue
		}
		lo, hi := rangeOf(values, func(v float64) bool { return v <= from || v >= to })
		if lo > hi { // the rows outside the sample have none there either
			holes = append(holes, from, to)
		}
	}
	return holes
}

// unusedCodes returns the holes between codes. Near codes are often near places, so they
// serve well as a number. But nothing is known of one that training never met.
func unusedCodes(values Values) (holes []float64) {
	codes := stats.Present(values.Floats())
	slices.Sort(codes)
	for i, to := range codes[1:] {
		if to-codes[i] > 1 {
			holes = append(holes, codes[i], to)
		}
	}
	return holes
}

func (s *surveyed) surveyCategory(rows []int) error {
	var gapWords []string
	if s.Column.IsText() {
		gapWords, _ = ClassesLikeGaps(s.Column, false) // in doubt NA is missing, which has a code of its own too
	}
	labels, words, err := Labels(s.Column.WithWords(gapWords))
	if err != nil {
		return err
	}
	s.values = labels.Pick(rows)
	counts, present := countLevels(s.values, len(words))
	met := slices.DeleteFunc(rowset.All(len(words)), func(code int) bool { return counts[code] == 0 })
	if !s.Named && s.Column.IsText() && identifiesRows(counts, present) {
		s.leftOut, s.counts = identifiers, counts
		return nil
	}
	if len(met) > maxLevels {
		return fmt.Errorf("backprop: column %q has %d categories, and the limit is %d; "+
			"group them, or name it in FitOptions.Ignore", s.Column.Name, len(met), maxLevels)
	}
	for code, label := range s.values.ofCode { // only the levels of the training rows are kept
		level, _ := slices.BinarySearch(met, int(label))
		s.values.ofCode[code] = float64(level)
	}
	s.counts = rowset.Pick(counts, met)
	c := &Category{savedCategory: savedCategory{
		Facts:    Facts{Name: s.Column.Name, HadMissing: present < s.values.Len(), Levels: rowset.Pick(words, met)},
		Codes:    slices.Repeat([]int{noCode}, len(met)),
		GapWords: gapWords,
		Missing:  noCode,
		Unseen:   noCode,
	}}
	c.Numeric = !s.Column.IsText() && series.NumbersTellApart(c.Levels)
	c.index = series.NewLevelIndex(c.Levels)
	s.input = c
	if present == 0 {
		s.leftOut = empty
	} else if len(met) == 1 && !c.HadMissing {
		s.leftOut = constant
	}
	return nil
}

// countLevels counts each of so many levels, and all the values that are present.
func countLevels(values Values, levels int) (counts []int, present int) {
	counts = make([]int, levels)
	for i := range values.Len() {
		if v := values.At(i); v >= 0 {
			counts[int(v)]++
			present++
		}
	}
	return counts, present
}

// identifiesRows reports whether most values of a text column stand once, and no few are common.
func identifiesRows(counts []int, present int) bool {
	often := min(5, max(3, present/20))
	once, distinct, inCommon := 0, 0, 0
	for _, count := range counts {
		distinct += min(count, 1)
		if count == 1 {
			once++
		} else if count >= often {
			inCommon += count
		}
	}
	return distinct > 2 && 2*once > present && 10*inCommon < present
}

// used returns the columns that are inputs.
func (d *Draft) used() []*surveyed {
	return slices.DeleteFunc(slices.Clone(d.columns), func(s *surveyed) bool { return s.leftOut != "" })
}

// LeftOut returns why each column, in the order of the sources, is no input, or "" if it is one.
func (d *Draft) LeftOut() []string {
	reasons := make([]string, len(d.columns))
	for j, s := range d.columns {
		reasons[j] = s.leftOut
	}
	return reasons
}

// Constants returns the columns that were left out for having one value.
func (d *Draft) Constants() (inputs []Input) {
	for _, s := range d.columns {
		if s.leftOut == constant {
			inputs = append(inputs, s.input)
		}
	}
	return inputs
}

// Remove forgets one of the sources.
func (d *Draft) Remove(source int) { d.columns = slices.Delete(d.columns, source, source+1) }
