package backprop

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/series"
	"github.com/backprop/backprop/internal/stats"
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
func surveyColumn(c *series.Column, asCategory, named, mayCountRows bool) (s columnSurvey, err error) {
	s.inputColumn = inputColumn{Name: c.Name, MissingSlot: noSlot, UnseenSlot: noSlot, Numeric: !c.IsText()}
	if c.IsText() && !named {
		if s.leftOut = identifyingText(c); s.leftOut != "" {
			return s, nil
		}
	}
	if asCategory || c.IsText() {
		err = s.surveyLevels(c)
	} else if err = s.surveyNumbers(c); err == nil && !named && mayCountRows && s.leftOut == "" && !s.HadMissing && distinctWholeNumbers(s.numbers) {
		s.leftOut = "row numbers"
	}
	return s, err
}

func (s *columnSurvey) surveyNumbers(c *series.Column) (err error) {
	if s.numbers, err = c.Floats(); err != nil {
		return err
	}
	present := stats.Present(s.numbers)
	if len(present) == 0 {
		s.leftOut = "empty"
		return nil
	}
	if s.Min, s.Max, err = stats.Range(present); err != nil {
		return fmt.Errorf("%w (column %q)", err, c.Name)
	}
	s.HadMissing = len(present) < len(s.numbers)
	if !stats.EqualButForRounding(s.Min, s.Max) {
		return nil
	}
	if s.HadMissing { // only whether it is there can matter, as for a category
		s.numbers = nil
		return s.surveyLevels(c)
	}
	s.leftOut = leftOutConstant
	return nil
}

func (s *columnSurvey) surveyLevels(c *series.Column) (err error) {
	if s.codes, s.Levels, err = c.Categories(); err != nil {
		return err
	}
	if len(s.Levels) > maxLevels {
		return fmt.Errorf("backprop: column %q has %d categories, and the limit is %d; group them, or name it in FitOptions.Ignore", c.Name, len(s.Levels), maxLevels)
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
func identifyingText(c *series.Column) string {
	if c.Codes == nil { // made from times
		return "dates"
	}
	counts, present := countCodes(c.Codes, len(c.Words))
	distinct, dates := 0, true
	for word, count := range counts {
		if count > 0 {
			distinct, dates = distinct+1, dates && datePattern.MatchString(c.Words[word])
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

func seenOnce(counts []int) (n int) {
	for _, count := range counts {
		if count == 1 {
			n++
		}
	}
	return n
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
			parts = append(parts, fmt.Sprintf("%s (%s)", report.Names(names), reason))
		}
	}
	return strings.Join(parts, "; ")
}
