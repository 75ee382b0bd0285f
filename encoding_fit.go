package backprop

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

const (
	maxEncodedCells = 1 << 30 // rows × slots: 8 GiB

	// A category column gets at most maxLevelSlots slots. In a long table it gets
	// fewer, down to minLevelSlots, so that all together keep within levelCells.
	maxLevelSlots = 256
	minLevelSlots = 16
	levelCells    = 1 << 26
)

const leftOutConstant = "constant"

// A columnSurvey is what the training rows show of a column that may be an input.
type columnSurvey struct {
	inputColumn
	columnValues
	leftOut string // why it is no input, or ""
	counts  []int  // of each level
}

// surveyColumn looks at the training rows of a column. Unless the caller named
// it, it is left out if it seems to identify rows.
func surveyColumn(c *Column, asCategory, named, mayCountRows bool) (s columnSurvey, err error) {
	s.inputColumn = inputColumn{Name: c.name, MissingSlot: noSlot, UnseenSlot: noSlot, Numeric: !c.isText()}
	if c.isText() && !named {
		if s.leftOut = identifyingText(c); s.leftOut != "" {
			return s, nil
		}
	}
	if asCategory || c.isText() {
		err = s.surveyLevels(c)
	} else if err = s.surveyNumbers(c); err == nil && !named && mayCountRows && s.leftOut == "" && !s.HadMissing && distinctWholeNumbers(s.numbers) {
		s.leftOut = "row numbers"
	}
	return s, err
}

func (s *columnSurvey) surveyNumbers(c *Column) (err error) {
	if s.numbers, err = c.floats(); err != nil {
		return err
	}
	present := presentNumbers(s.numbers)
	if len(present) == 0 {
		s.leftOut = "empty"
		return nil
	}
	if s.Min, s.Max, err = finiteRange(present); err != nil {
		return fmt.Errorf("%w (column %q)", err, c.name)
	}
	s.HadMissing = len(present) < len(s.numbers)
	if !equalButForRounding(s.Min, s.Max) {
		return nil
	}
	if s.HadMissing { // only whether it is there can matter, as for a category
		s.numbers = nil
		return s.surveyLevels(c)
	}
	s.leftOut = leftOutConstant
	return nil
}

func (s *columnSurvey) surveyLevels(c *Column) (err error) {
	if s.codes, s.Levels, err = c.categories(); err != nil {
		return err
	}
	var present int
	s.counts, present = countCodes(s.codes, len(s.Levels))
	s.HadMissing = present < len(s.codes)
	if present == 0 {
		s.leftOut = "empty"
	} else if len(s.Levels) == 1 && !s.HadMissing {
		s.leftOut = leftOutConstant
	}
	return nil
}

// countCodes counts each of n codes, and all that are not missing.
func countCodes(codes []int32, n int) (counts []int, present int) {
	counts = make([]int, n)
	for _, code := range codes {
		if code >= 0 {
			counts[code]++
			present++
		}
	}
	return counts, present
}

// identifyingText says how a text column identifies rows, or "" if it does not.
func identifyingText(c *Column) string {
	counts, present := countCodes(c.codes, len(c.words))
	distinct, dates := 0, true
	for word, count := range counts {
		if count > 0 {
			distinct, dates = distinct+1, dates && datePattern.MatchString(c.words[word])
		}
	}
	switch {
	case distinct <= 2:
	case dates:
		return "dates"
	case 2*seenOnce(counts) > present:
		return "identifiers"
	}
	return ""
}

var (
	datePattern = regexp.MustCompile(`^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)(\D|$)`)
	// Values alone cannot tell a row counter from a measurement such as the day of an experiment.
	counterNamePattern = regexp.MustCompile(`(?i:^((.*[ _.-])?id|index|row|rownames|unnamed: 0)$)|[a-z]I[dD]$`)
)

// namedLikeCounter reports whether a column of t has the name of a row counter,
// or is a first column without a name in a file whose others have one.
func namedLikeCounter(t *Table, name string) bool {
	return counterNamePattern.MatchString(name) || name == "column1" && t.byName["column2"] == nil
}

func distinctWholeNumbers(numbers []float64) bool {
	if slices.ContainsFunc(numbers, func(v float64) bool { return v != math.Trunc(v) }) {
		return false
	}
	sorted := slices.Clone(numbers)
	slices.Sort(sorted)
	return len(slices.Compact(sorted)) == len(numbers)
}

// presentNumbers returns the numbers that are not missing, to be read only.
func presentNumbers(numbers []float64) []float64 {
	if !slices.ContainsFunc(numbers, math.IsNaN) {
		return numbers
	}
	return slices.DeleteFunc(slices.Clone(numbers), math.IsNaN)
}

func seenOnce(counts []int) (n int) {
	for _, count := range counts {
		if count == 1 {
			n++
		}
	}
	return n
}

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
	fit := func(g int) error { return fitSharedScale(pickTableRows(numeric, all[g]), scaler) }
	if scaler != nil && !isBuiltIn(scaler) {
		return inTurn(len(all), fit) // a Scaler need not be safe for concurrent use
	}
	return eachColumn(len(all), len(numeric[0].numbers), fit)
}

func fitSharedScale(group []*columnSurvey, scaler Scaler) error {
	soft := scaler == nil
	if soft {
		scaler = RobustScaler{}
	}
	values := slices.Clip(presentNumbers(group[0].numbers))
	for _, s := range group[1:] {
		values = append(values, presentNumbers(s.numbers)...)
	}
	center, scale, err := scaler.Fit(values)
	if err != nil {
		return fmt.Errorf("%w (scaling column %q)", err, group[0].Name)
	}
	for _, s := range group {
		s.Center, s.Scale, s.Soft, s.Fill = center, scale, soft, center
		if !invertibleScale(center, scale) || !isFinite(s.scaled(s.Min)) || !isFinite(s.scaled(s.Max)) {
			return fmt.Errorf("backprop: %T gave column %q center %v and scale %v; both must be finite, and so must the scaled values", scaler, s.Name, center, scale)
		}
		if !soft || len(group) > 1 { // otherwise the center is the median already
			_, s.Fill, _ = quartilesInPlace(slices.Clone(presentNumbers(s.numbers)))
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

// fitProjection finds the first principal components of the numeric slots of x.
// They are scaled together, so that their mean variance is 1.
func fitProjection(x *mat.Dense, numbers, components int, seed uint64) (*projection, error) {
	const enoughRows = 20_000 // more would hardly turn the axes
	rows, _ := x.Dims()
	if components > min(numbers, rows-1, enoughRows-1) {
		return nil, fmt.Errorf("backprop: Components is %d, but %d rows of %d numeric inputs that vary have at most %d; ask for fewer",
			components, rows, numbers, min(numbers, rows-1, enoughRows-1))
	}
	picked := countingUpTo(rows)
	if rows > enoughRows {
		shuffleSlice(Splitter{Seed: seed}.rand(), picked)
		picked = picked[:enoughRows]
	}
	sample, err := TakeRows(x.Slice(0, rows, 0, numbers), picked)
	if err != nil {
		return nil, err
	}
	var pc stat.PC
	if !pc.PrincipalComponents(sample, nil) {
		return nil, errors.New("backprop: the principal components did not converge; leave Components at 0")
	}
	var vectors, axes mat.Dense
	pc.VectorsTo(&vectors)
	axes.Scale(1/math.Sqrt(cmp.Or(stat.Mean(pc.VarsTo(nil)[:components], nil), 1)), vectors.Slice(0, numbers, 0, components))
	means := mat.NewVecDense(numbers, nil)
	for j := range numbers {
		means.SetVec(j, -stat.Mean(mat.Col(nil, j, sample), nil))
	}
	var offset mat.VecDense
	offset.MulVec(axes.T(), means)
	return &projection{axes.RawMatrix().Data, offset.RawVector().Data}, nil
}

// leftOutColumns lists the columns that are no inputs, by reason.
func leftOutColumns(surveys []columnSurvey) string {
	var parts []string
	for _, reason := range []string{"identifiers", "dates", "row numbers", leftOutConstant, "empty"} {
		var names []string
		for i := range surveys {
			if surveys[i].leftOut == reason {
				names = append(names, surveys[i].Name)
			}
		}
		if names != nil {
			parts = append(parts, fmt.Sprintf("%s (%s)", quoteSomeNames(names), reason))
		}
	}
	return strings.Join(parts, "; ")
}
