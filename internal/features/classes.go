package features

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/backprop/backprop/internal/series"
)

// ClassesLikeGaps returns the words, such as NA, that a file of labels may use for a missing
// value but that here are classes. If asked, all are. Where nothing shows it, the error asks.
func ClassesLikeGaps(c *series.Column, asked bool) (classes []string, err error) {
	const rare = 0.05
	words := c.GapWords()
	if asked || words == nil {
		return words, nil
	}
	if !c.IsText() { // no class among numbers is a word
		return nil, nil
	}
	labels, levels, _ := Labels(c.WithWords(words)) // text has no error
	counts, present := countLevels(labels, len(levels))
	all := func(pattern *regexp.Regexp) bool {
		return !slices.ContainsFunc(levels, func(level string) bool { return !pattern.MatchString(level) })
	}
	for level, word := range levels {
		switch {
		case !slices.Contains(words, word) || !possibleClass.MatchString(word):
		case present < c.Len(), all(twoLetters): // gaps are left empty here; or EU, NA, SA
			classes = append(classes, word)
		case float64(counts[level]) >= rare*float64(present), all(capitals) && !all(answers):
			return nil, fmt.Errorf("backprop: column %q has %q in %d of its %d rows, which may be a class or mean "+
				"no value; if it is a class, name the column in FitOptions.Categories, and otherwise add the word "+
				"to CSVOptions.Missing", c.Name, word, counts[level], c.Len())
		}
	}
	return classes, nil
}

var (
	possibleClass = regexp.MustCompile(`(?i)^(n/?a|none|null|nil)$`)
	twoLetters    = regexp.MustCompile(`^[A-Z]{2}$`)
	capitals      = regexp.MustCompile(`^[A-Z]+$`)
	answers       = regexp.MustCompile(`^(NA|YES|NO|TRUE|FALSE|[A-Z])$`)
)
