package forecast_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/forecast"
	. "github.com/backprop/backprop/internal/testutil"
)

func TestTimesAreContinued(t *testing.T) {
	paris := Must(time.LoadLocation("Europe/Paris"))
	date := func(year, month, day, hour int, zone *time.Location) time.Time {
		return time.Date(year, time.Month(month), day, hour, 0, 0, 0, zone)
	}
	every := func(start time.Time, step time.Duration) func(int) time.Time {
		return func(i int) time.Time { return start.Add(time.Duration(i) * step) }
	}
	weekday := func(i int) int { return 1 + (i+2)/5*7 + (i+2)%5 } // of January 2024, from a Wednesday
	for step, at := range map[string]func(int) time.Time{
		"1 month":  func(i int) time.Time { return date(2020, 3+i, 0, 0, time.UTC) }, // last days
		"3 months": func(i int) time.Time { return date(2020, 2+3*i, 15, 0, paris) },
		"1 year":   func(i int) time.Time { return date(1700+i, 7, 1, 0, time.UTC) },
		"10 years": func(i int) time.Time { return date(1400+10*i, 1, 1, 0, time.UTC) },
		"4 weeks":  every(month(0), 28*24*time.Hour),
		"5 weeks":  every(month(0), 35*24*time.Hour),
		"30 days":  every(month(0), 30*24*time.Hour),
		// The clocks change within the past of these, or within the forecast.
		"1 day":      func(i int) time.Time { return date(2024, 2, 15+i, 0, paris) },
		"1 hour":     every(date(2024, 10, 26, 0, paris), time.Hour),
		"30 minutes": every(date(2024, 3, 30, 4, paris), 30*time.Minute),
		"6 hours":    func(i int) time.Time { return date(2024, 3, 25, 6*i, paris) },

		"0.02 seconds":                     every(month(0), 20*time.Millisecond),
		"1 day (5 of the 7 in a week)":     func(i int) time.Time { return date(2024, 1, weekday(i), 0, time.UTC) },
		"1 day (2 of the 7 in a week)":     func(i int) time.Time { return day(i/2*7 + i%2*3) },
		"1 hour (20 of the 168 in a week)": func(i int) time.Time { return date(2024, 1, weekday(i/4), 9+i%4, paris) },
	} {
		t.Run(step, func(t *testing.T) {
			rows := slices.DeleteFunc(sequence(40, func(i int) int { return 39 - i }),
				func(i int) bool { return i == 1 || i == 17 || i == 18 })
			past := dated(make([]float64, 40), at).Rows(rows)
			f := fit(t, past, byTime)
			wantSummary(t, f, "Step:    "+step+",")
			got := Must(Must(f.Predict(past, 14)).Times("t"))
			if want := sequence(54, at)[40:]; !slices.EqualFunc(got, want, time.Time.Equal) {
				t.Errorf("got %v\nwant %v", got, want)
			}
		})
	}
}

func TestTimesInAFileAreContinued(t *testing.T) {
	for want, at := range map[string]func(int) any{
		"2010":       func(i int) any { return 1990 + i },
		"0":          func(i int) any { return 5*i - 100 },
		"2":          func(i int) any { return float64(i) / 10 },
		"1954":       func(i int) any { return 1949 + float64(i)/4 },
		"2002-09-01": func(i int) any { return month(i).Format("Jan 2006") },
		"2002-10-01": func(i int) any { return month(i + 1).Format("200601") },
		"2001-02-09": func(i int) any { return month(0).AddDate(0, 0, 19+i).Format("20060102") },
		"2001-01-21": func(i int) any { return month(0).AddDate(0, 0, i).Format("02/01/2006") },
		"2020-01-01": func(i int) any { return fmt.Sprintf("%dQ%d", 2015+i/4, 1+i%4) },
		"2021-03-08": func(i int) any { // through a year of 53 weeks
			year, week := time.Date(2020, 10, 19+7*i, 0, 0, 0, 0, time.UTC).ISOWeek()
			return fmt.Sprintf("%d-W%02d", year, week)
		},
		"10:20:00":            func(i int) any { return fmt.Sprintf("10:%02d", i) },
		"2001-01-01 03:20:00": func(i int) any { return fmt.Sprintf("2001-01-01 %02d:%d0:0%d", i/6, i%6, i*i%3) },
	} {
		text := "t,y\n" + strings.Join(sequence(20, func(i int) string { return fmt.Sprint(at(i), ",1\n") }), "")
		past := Must(backprop.ReadCSV(strings.NewReader(text)))
		if got := Must(Must(fit(t, past, byTime).Predict(past, 1)).Strings("t"))[0]; got != want {
			t.Errorf("after %v comes %s, not %s", at(19), want, got)
		}
	}
}

func TestUnixTimesAreContinued(t *testing.T) {
	const start = 1_700_000_000
	for _, perSecond := range []float64{1, 1000} {
		stamps := sequence(72, func(i int) float64 { return perSecond * float64(start+3600*i) })
		y := sequence(72, func(i int) float64 { return wave(i, 24) })
		past := Must(counted(y).With(backprop.FloatColumn("timestamp", stamps)))
		f := fit(t, past, forecast.Options{Time: "timestamp"})
		wantSummary(t, f, "1 hour", "24 steps")
		if got := Must(Must(f.Predict(past, 1)).Times("timestamp"))[0]; got.Unix() != start+3600*72 {
			t.Errorf("the next time is %v", got)
		}
	}
}

func monthEnd(i int) time.Time { return month(i+1).AddDate(0, 0, -1) }

func TestATimeOffTheStepOfTheOthersIsNamed(t *testing.T) {
	lastWorkingDay := func(i int) time.Time {
		back := map[time.Weekday]int{time.Saturday: 1, time.Sunday: 2}[monthEnd(i).Weekday()]
		return monthEnd(i).AddDate(0, 0, -back)
	}
	y := make([]float64, 25)
	for want, c := range map[string]struct {
		at        func(int) time.Time
		row, days int
	}{
		"2003-01-09": {at: monthEnd, row: 24, days: -22},
		"2003-01-29": {at: monthEnd, row: 24, days: -2},
		"2003-01-17": {at: lastWorkingDay, row: 24, days: -14},
		"2001-01-20": {at: month, row: 0, days: 19},
		"2001-06-16": {at: week, row: 24, days: -2},
		"2001-01-04": {at: week, row: 0, days: 3},
		"2025-09-30": {at: func(i int) time.Time { return monthEnd(12*i + 11) }, row: 24, days: -92},
	} {
		f := fit(t, dated(y, c.at), byTime)
		times := sequence(len(y), c.at)
		times[c.row] = times[c.row].AddDate(0, 0, c.days)
		past := dated(y, func(i int) time.Time { return times[i] })
		WantError(t, ErrorOf(forecast.Fit(t.Context(), past, "y", byTime)), want+" is out of step")
		WantError(t, ErrorOf(f.Predict(past, 1)), want+" is out of step")
	}
}

func TestPartsOfAMonthAreRefused(t *testing.T) {
	for _, days := range [][]int{{1, 15}, {1, 16}, {0, 15}, {1, 11, 21}} {
		at := func(i int) time.Time { return month(i/len(days)).AddDate(0, 0, days[i%len(days)]-1) }
		for _, n := range []int{12, 100} {
			past := dated(make([]float64, n), at)
			WantError(t, ErrorOf(forecast.Fit(t.Context(), past, "y", byTime)), "times a month")
		}
	}
	even := dated(make([]float64, 30), func(i int) time.Time { return day(15 * i) })
	wantSummary(t, fit(t, even, byTime), "15 days")
}
