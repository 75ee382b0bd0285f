package chart

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/plot/vg"
)

// An axis maps numbers onto [0, 1], and chooses the ticks.
type axis struct {
	min, max float64
	fixed    bool           // the range is set, and only points widen it
	whole    bool           // ticks fall on whole numbers
	log      bool           // logarithmic
	zone     *time.Location // if not nil, the values are times
	names    []string       // if not nil, the labels of 0, 1, 2, ...
}

// A tick is a mark on an axis. Its label may be empty, or end in a raised exponent.
type tick struct {
	value           float64
	label, exponent string
	below           string // a second line
}

// nominal returns an axis with a band for each name.
func nominal(names []string) axis {
	return axis{min: -0.5, max: float64(len(names)) - 0.5, fixed: true, names: names}
}

// downwards is nominal for an upright axis, with the first name at the top.
func downwards(names []string) axis {
	names = slices.Clone(names)
	slices.Reverse(names)
	return nominal(names)
}

// spanning returns a fixed axis from lo to hi, and a share of that more each way.
func spanning(lo, hi, margin float64) axis {
	size := max(math.Abs(lo), math.Abs(hi))
	room := (hi - lo) * margin
	switch {
	case size < minMagnitude:
		room = 1
	case hi-lo < 1e-12*size: // constant but for rounding
		room = size / 10
	}
	return axis{min: lo - room, max: hi + room, fixed: true}
}

// covering returns a with a range that shows everything from lo to hi.
func (a axis) covering(lo, hi float64) axis {
	const margin = 0.04
	if lo > hi { // nothing to show
		if a.fixed {
			return a
		}
		lo, hi = 1, 10
	}
	room := spanning(lo, hi, margin)
	if a.zone != nil && hi-lo < 0.01 { // one moment
		room.min, room.max = lo-day, hi+day
	}
	if a.log {
		lo, hi = max(lo, minMagnitude), max(hi, minMagnitude)
		decades := math.Log10(hi) - math.Log10(lo)
		factor := math.Pow(10, max(margin*decades, 0.02))
		room.min, room.max = max(lo/factor, minMagnitude/10), hi*factor
	}
	if !a.fixed || lo < a.min {
		a.min = room.min
	}
	if !a.fixed || hi > a.max {
		a.max = room.max
	}
	return a
}

// limited returns a with the finite ends of a pair of limits, which errors call field.
func (a axis) limited(limits [2]float64, field string) (axis, error) {
	if limits == [2]float64{} {
		return a, nil
	}
	if !math.IsInf(limits[0], -1) {
		a.min = limits[0]
	}
	if !math.IsInf(limits[1], 1) {
		a.max = limits[1]
	}
	size := max(math.Abs(a.min), math.Abs(a.max))
	switch {
	case a.names != nil:
		return a, fmt.Errorf("backprop: an axis of names takes no %s", field)
	case !(a.max-a.min >= max(1e-12*size, minMagnitude)) || size > 10*maxMagnitude:
		return a, fmt.Errorf("backprop: with %s the axis would go from %v to %v; it must rise, within ±%g",
			field, a.min, a.max, maxMagnitude)
	case a.log && a.min < minMagnitude/10:
		return a, fmt.Errorf("backprop: a logarithmic axis cannot begin at %v; change %s", a.min, field)
	}
	return a, nil
}

func (a axis) share(v float64) float64 {
	if a.log {
		return (math.Log(max(v, minMagnitude/10)) - math.Log(a.min)) / (math.Log(a.max) - math.Log(a.min))
	}
	const far = 1e9 // where clipping a line still works
	return min(max((v-a.min)/(a.max-a.min), -far), far)
}

// ticks returns ticks for an axis of the given length, with labels at least gap apart.
func (a axis) ticks(length, gap vg.Length) (ticks []tick) {
	most := max(2, float64(length/gap))
	switch {
	case a.names != nil:
		every := int(math.Ceil(float64(len(a.names)) * float64(lineHeight/length)))
		for i := 0; i < len(a.names); i += every {
			ticks = append(ticks, tick{value: float64(i), label: a.names[i]})
		}
		return ticks
	case a.zone != nil:
		return a.timeTicks(most)
	case a.log && a.max > 10*a.min:
		return a.logTicks(most)
	}
	step := roundStep((a.max - a.min) / most)
	if a.whole {
		step = max(step, 1)
	}
	// All labels get as many digits as tell neighbours apart.
	last := math.Floor(math.Log10(step) + 0.01)
	first := math.Floor(math.Log10(max(math.Abs(a.min), math.Abs(a.max))))
	for k := math.Ceil(a.min/step - 1e-9); k <= a.max/step+1e-9; k++ {
		t := tick{value: k * step}
		switch {
		case first < 6 && first > -5:
			t.label = strconv.FormatFloat(t.value, 'f', int(max(0, -last)), 64)
		case k == 0:
			t.label = "0"
		default:
			digits, exponent, _ := strings.Cut(strconv.FormatFloat(t.value, 'e', int(max(0, first-last)), 64), "e")
			power, _ := strconv.Atoi(exponent)
			t.label, t.exponent = digits+"×10", minus(strconv.Itoa(power))
		}
		if k == 0 {
			t.label = strings.TrimPrefix(t.label, "-")
		}
		t.label = minus(t.label)
		ticks = append(ticks, t)
	}
	return ticks
}

// logTicks labels powers of ten, and over few decades the 2s and 5s too.
func (a axis) logTicks(most float64) (ticks []tick) {
	lo, hi := math.Log(a.min)/math.Ln10, math.Log(a.max)/math.Ln10
	every := int(math.Ceil((hi - lo) / most / 1.5))
	plain := hi-lo < 2.2 && lo > -4 && hi < 5
	for power := int(math.Floor(lo)); power <= int(math.Ceil(hi)); power++ {
		for digit := 1; digit < 10; digit++ {
			t := tick{value: float64(digit) * math.Pow10(power)}
			if t.value < a.min || t.value > a.max || power%every != 0 || digit > 1 && (every > 1 || hi-lo > 8) {
				continue
			}
			switch {
			case plain && (digit == 1 || most >= 4 && (digit == 2 || digit == 5)):
				t.label = strconv.FormatFloat(t.value, 'f', max(0, -power), 64)
			case digit == 1:
				t.label, t.exponent = "10", minus(strconv.Itoa(power))
			case digit == 3 && hi-lo < 2 && !plain:
				t.label, t.exponent = "3×10", minus(strconv.Itoa(power))
			}
			ticks = append(ticks, t)
		}
	}
	return ticks
}

// roundStep returns 1, 2 or 5 times a power of ten, near step.
func roundStep(step float64) float64 {
	power := math.Pow(10, math.Floor(math.Log(step)/math.Ln10))
	for _, digit := range []float64{1, 2, 5} {
		if step <= 1.3*digit*power {
			return digit * power
		}
	}
	return 10 * power
}

func minus(number string) string { return strings.Replace(number, "-", "−", 1) }
