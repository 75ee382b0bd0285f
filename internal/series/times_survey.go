package series

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/backprop/backprop/internal/cell"
)

// A timeSurvey is what a column's words show, taken together, if they are read
// as times. It is made when it is first needed, so that reading a file does not
// pay for it.
type timeSurvey struct {
	once  sync.Once
	given cell.Order // by the caller, or 0

	holdsTimes bool
	hasDates   bool
	separator  byte       // of the dates that need an order; 0 if none does
	possible   cell.Order // the orders that read the most words
	likely     cell.Order // those of them that the steps and the span of the dates favour
}

func (c *Column) surveyTimes() *timeSurvey {
	s := cmp.Or(c.survey, &timeSurvey{})
	s.once.Do(func() { s.examine(c.Words) })
	return s
}

func (s *timeSurvey) examine(words []string) {
	const timesPerStray = 5
	var (
		fitting       [len(cell.Orders)]int
		times, strays int
		numericStrays bool
		certainty     = cell.Doubtful
	)
	for _, word := range words {
		if cell.IsNoTime(word) {
			continue
		}
		orders, t := cell.TimeOrders(word)
		if orders == 0 {
			strays++
			numericStrays = numericStrays || strings.ContainsAny(word, "0123456789")
			if timesPerStray*strays > len(words) && times == 0 {
				break
			}
			continue
		}
		times++
		certainty = max(certainty, t.Certainty)
		s.separator = cmp.Or(s.separator, t.Separator)
		s.hasDates = s.hasDates || t.HasDate() && t.Separator == 0
		for k, order := range cell.Orders {
			if orders&order != 0 {
				fitting[k]++
			}
		}
	}
	for k, order := range cell.Orders {
		if fitting[k] == slices.Max(fitting[:]) {
			s.possible |= order
		}
	}
	if s.given != 0 && s.possible != cell.HMS {
		s.possible = s.given
	}
	s.likely = s.possible
	if s.separator != 0 {
		s.likely = likelyOrders(words, s.possible)
		s.hasDates = s.hasDates || s.likely != cell.HMS
	}
	s.holdsTimes = times > 0 && times >= timesPerStray*strays
	switch certainty {
	case cell.Likely: // 1:10 beside 1:100 is a ratio
		s.holdsTimes = s.holdsTimes && !numericStrays
	case cell.Doubtful:
		s.holdsTimes = s.holdsTimes && !numericStrays && isMonthly(sortedTimes(words, cell.DMY))
	}
}

// likelyOrders narrows down the orders in which all words can be read.
func likelyOrders(words []string, possible cell.Order) cell.Order {
	possible = withoutClock(possible)
	if possible.String() != "" {
		return possible
	}
	var regular cell.Order
	spans := map[cell.Order]time.Duration{}
	for _, order := range cell.Orders {
		if order&possible == 0 {
			continue
		}
		times := sortedTimes(words, order)
		if len(times) == 0 {
			continue
		}
		spans[order] = times[len(times)-1].Sub(times[0])
		if hasEqualSteps(times) {
			regular |= order
		}
	}
	likely := cmp.Or(regular, possible)
	// Most dates such as 13/01/20 can also be read with the year first. That is
	// unusual, so it stays a question only if it brings the dates closer together.
	for order, span := range spans {
		if order != cell.YMD && order&likely != 0 && span <= spans[cell.YMD] {
			likely &^= cell.YMD
		}
	}
	return likely
}

// withoutClock takes 10.03.04 for a date, though it could be a time of day.
func withoutClock(orders cell.Order) cell.Order { return cmp.Or(orders&^cell.HMS, orders) }

// withoutUnusual is likelyOrders for a single value.
func withoutUnusual(orders cell.Order) cell.Order {
	orders = withoutClock(orders)
	return cmp.Or(orders&^cell.YMD, orders)
}

// sortedTimes returns the distinct times among words, in ascending order.
func sortedTimes(words []string, order cell.Order) []time.Time {
	var times []time.Time
	for _, word := range words {
		if t, ok := cell.ParseTime(word, order); ok {
			times = append(times, t.Wall)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return slices.CompactFunc(times, time.Time.Equal)
}

// A step is the distance between two times: whole months if they have the same day and hour.
type step struct {
	months int
	length time.Duration
}

func stepBetween(a, b time.Time) step {
	months := 12*(b.Year()-a.Year()) + int(b.Month()-a.Month())
	if a.AddDate(0, months, 0).Equal(b) {
		return step{months: months}
	}
	return step{length: b.Sub(a)}
}

// hasEqualSteps reports whether ascending times are evenly spaced, and too many for chance.
func hasEqualSteps(times []time.Time) bool {
	if len(times) < 4 {
		return false
	}
	first := stepBetween(times[0], times[1])
	for i := 2; i < len(times); i++ {
		if stepBetween(times[i-1], times[i]) != first {
			return false
		}
	}
	return true
}

// isMonthly reports whether ascending times go by months or quarters past the
// end of a year, which codes such as 200011, 200012 and 200013 do not.
func isMonthly(times []time.Time) bool {
	if !hasEqualSteps(times) {
		return false
	}
	first, last := times[0], times[len(times)-1]
	return stepBetween(first, times[1]).months < 12 && first.Year() < last.Year()
}
