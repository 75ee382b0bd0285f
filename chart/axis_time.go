package chart

import (
	"math"
	"time"
)

const (
	day  = 24 * 60 * 60 // in seconds, as all times on an axis are
	year = 365.2425 * day

	firstTime, lastTime = -1969 * year, 8030 * year // about the years 1 and 9999
)

// timeTicks returns about most ticks, or fewer, at round dates or times of day.
func (a axis) timeTicks(most float64) []tick {
	least := (a.max - a.min) / most / 1.3
	for _, seconds := range []float64{0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5,
		1, 2, 5, 15, 30, 60, 2 * 60, 5 * 60, 15 * 60, 30 * 60, 3600, 2 * 3600, 3 * 3600, 6 * 3600, 12 * 3600} {
		if seconds >= least {
			return a.clockTicks(seconds)
		}
	}
	start := a.time(a.min)
	for _, days := range []int{1, 2, 4, 7, 14} {
		if float64(days)*day >= least {
			return a.dateTicks(time.DateOnly, func(i int) time.Time {
				return time.Date(start.Year(), start.Month(), start.Day()+1+i*days, 0, 0, 0, 0, a.zone)
			})
		}
	}
	for _, months := range []int{1, 2, 3, 6} {
		if float64(months)*year/12 >= least {
			return a.dateTicks("2006-01", func(i int) time.Time {
				return time.Date(start.Year(), time.Month(1+i*months), 1, 0, 0, 0, 0, a.zone)
			})
		}
	}
	years := max(int(math.Round(roundStep(1.3*least/year))), 1)
	return a.dateTicks("2006", func(i int) time.Time {
		return time.Date((start.Year()/years+i)*years, time.January, 1, 0, 0, 0, 0, a.zone)
	})
}

func (a axis) time(seconds float64) time.Time {
	return time.UnixMilli(int64(math.Round(1000 * seconds))).In(a.zone)
}

// dateTicks marks those of the rising dates nth(0), nth(1), ... that lie on the axis.
func (a axis) dateTicks(layout string, nth func(int) time.Time) (ticks []tick) {
	for i := 0; float64(nth(i).Unix()) <= a.max; i++ {
		if seconds := float64(nth(i).Unix()); seconds >= a.min {
			ticks = append(ticks, tick{value: seconds, label: nth(i).Format(layout)})
		}
	}
	return ticks
}

// clockTicks marks times of day, with the date under the first of each day.
func (a axis) clockTicks(step float64) (ticks []tick) {
	layout := "15:04"
	if step < 1 {
		layout = "15:04:05.000"
	} else if step < 60 {
		layout = time.TimeOnly
	}
	_, offset := a.time(a.min).Zone()
	shift := float64(offset)
	shown := ""
	for k := math.Ceil((a.min + shift) / step); k*step-shift <= a.max; k++ {
		t := tick{value: k*step - shift}
		t.label = a.time(t.value).Format(layout)
		if date := a.time(t.value).Format(time.DateOnly); date != shown {
			t.below, shown = date, date
		}
		ticks = append(ticks, t)
	}
	return ticks
}
