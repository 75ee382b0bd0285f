package e2e

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	. "github.com/backprop/backprop"
	"github.com/backprop/backprop/internal/rowset"
	. "github.com/backprop/backprop/internal/testutil"
)

var newYear = time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC)

// hotel draws so many prices for each of the days from..to-1, with noise of deviation 5.
// They rise by 20 a year, and are higher in summer and at weekends.
func hotel(layout string, from, to, perDay int, seed uint64) *Table {
	return madeUp("date,nights,y", (to-from)*perDay, seed, func(i int, r *rand.Rand) []any {
		day := from + i/perDay
		date, nights := newYear.AddDate(0, 0, day), 1+r.IntN(7)
		price := 120 + 20*float64(day)/365 - 35*math.Cos(2*math.Pi*float64(day)/365.25) - 2*float64(nights)
		if date.Weekday() >= time.Friday {
			price += 30
		}
		return []any{date.Format(layout), nights, price + 5*r.NormFloat64()}
	})
}

func TestDatesGiveTrendSeasonAndWeekday(t *testing.T) {
	long(t)
	for name, c := range map[string]struct {
		perDay  int
		options FitOptions
	}{"a row a day": {1, FitOptions{}}, "four a day": {4, FitOptions{}}, "in order": {1, FitOptions{Order: "date"}}} {
		reg := fitY(t, hotel(time.DateOnly, 0, 730, c.perDay, 1), c.options)
		later := hotel(time.DateOnly, 730, 1000, 4, 2)
		wantBetween(t, name+": error on the same dates", rmseOn(reg, hotel(time.DateOnly, 0, 730, 2, 3)), 4.7, 5.8)
		wantBetween(t, name+": error on later dates", rmseOn(reg, later), 4.7, 7)
		wantBetween(t, name+": coverage of later dates", coverage(reg, later), 0.84, 1)
		wantSummary(t, reg, "date: 2021-01-01 to 2022-12-31, as trend, season, weekday\n")
		if found := Must(reg.Outside(later)); found != nil {
			t.Errorf("later dates are outside: %v", found[0])
		}
	}
}

func TestEveryWayToWriteADateGivesTheSameModel(t *testing.T) {
	reg := fitY(t, hotel(time.DateOnly, 0, 400, 1, 1), linearFit())
	want := predictY(reg, csvOf("date,nights\n2022-03-04,2\n"))
	for _, layout := range []string{"20060102", "20060102T150405", "2/1/2006", "1/2/2006", "02.01.2006", "2 Jan 2006", "2006年1月2日"} {
		// One row cannot show which is the day, so the model must remember, and through a file too.
		saved := SavedBytes(t, fitY(t, hotel(layout, 0, 400, 1, 1), linearFit()))
		loaded := Must(LoadRegressor(bytes.NewReader(saved)))
		date := time.Date(2022, 3, 4, 0, 0, 0, 0, time.FixedZone("", 11*3600))
		WantNear(t, layout, predictY(loaded, csvOf("date,nights\n"+date.Format(layout)+",2\n")), want, 0)

		type booking struct {
			Date   time.Time
			Nights int
		}
		one := Must(Must(NewScorer[booking](loaded)).Value(booking{Date: date, Nights: 2}))
		WantNear(t, layout+" in a Scorer", []float64{one}, want, 1e-9)
	}
	early := Must(reg.Outside(csvOf("date,nights\n1999-05-06,2\n")))
	if len(early) != 1 || early[0].Category != "1999-05-06" {
		t.Errorf("an earlier date is outside by %v", early)
	}
}

func TestTheHourIsAnInput(t *testing.T) {
	for _, layout := range []string{"15:04", "3:04 PM", time.RFC3339} {
		draw := func(i int, r *rand.Rand) []any {
			at := newYear.Add(time.Duration(r.IntN(24*20)) * time.Hour)
			rush := map[int]float64{8: 10, 17: 6}[at.Hour()]
			return []any{at.Format(layout), r.Float64(), rush + 0.1*r.NormFloat64()}
		}
		reg := fitY(t, madeUp("at,x,y", 400, 1, draw), linearFit())
		wantBetween(t, layout, rmseOn(reg, madeUp("at,x,y", 400, 2, draw)), 0.08, 0.14)
	}
}

func TestParticularDaysAndHolidays(t *testing.T) {
	long(t)
	weather := NumbersOf(NormalMatrix(200, 1, 1))
	draw := func(i int, r *rand.Rand) []any {
		day, x := i/12, r.NormFloat64()
		return []any{newYear.AddDate(0, 0, day).Format(time.DateOnly), x, x + weather[day] + 0.2*r.NormFloat64()}
	}
	reg, test := fitY(t, madeUp("date,x,y", 1200, 1, draw), FitOptions{}), madeUp("date,x,y", 2400, 2, draw)
	known, later := test.Rows(rowset.All(1200)), test.Rows(rowset.All(2400)[1200:])
	wantBetween(t, "error on known days", rmseOn(reg, known), 0.18, 0.32) // 1 without the days
	wantBetween(t, "error on later days", rmseOn(reg, later), 0.8, 1.3)
	wantBetween(t, "coverage of known days", coverage(reg, known), 0.86, 0.97)
	wantBetween(t, "coverage of later days", coverage(reg, later), 0.8, 1)

	sales := madeUp("date,y", 3*365, 1, func(i int, r *rand.Rand) []any {
		date := newYear.AddDate(0, 0, i)
		closed := map[string]float64{"12-25": -10}[date.Format("01-02")]
		return []any{date.Format(time.DateOnly), closed + 0.3*r.NormFloat64()}
	})
	got := predictY(fitY(t, sales, linearFit()), csvOf("date\n2024-12-24\n2024-12-25\n"))
	WantNear(t, "next Christmas", got, []float64{0, -10}, 1)
}

func TestADateForUnknownIsMissing(t *testing.T) {
	draw := func(unknown string) *Table {
		return madeUp("closed,y", 100, 1, func(i int, _ *rand.Rand) []any {
			if i%5 == 0 {
				return []any{unknown, -50}
			}
			return []any{newYear.AddDate(0, 0, i).Format(time.DateOnly), i}
		})
	}
	for _, unknown := range []string{"9999-12-31", "1900-01-01", "1970-01-01"} {
		wantBetween(t, unknown, rmseOn(fitY(t, draw(unknown), linearFit()), draw(unknown)), 0, 0.01)
	}
}

func TestUselessDatesAddOnlyATrend(t *testing.T) {
	withMore := 0
	for seed := range uint64(20) {
		reg := fitY(t, madeUp("at,x,y", 150, seed, func(_ int, r *rand.Rand) []any {
			at := newYear.Add(time.Duration(r.IntN(3*365*24)) * time.Hour)
			return []any{at.Format(time.DateTime), r.Float64(), r.NormFloat64()}
		}), linearFit())
		if detail := useOf(reg.Columns(), "at").Detail; !strings.HasSuffix(detail, "as trend") {
			withMore++
		}
	}
	wantBetween(t, "tables of 20 with more than a trend", float64(withMore), 0, 2)
}

func TestUnixTimesAreTimesUnderSuchAName(t *testing.T) {
	readings := func(name string, ticks int) *Table {
		return madeUp(name+",y", 240, 1, func(i int, r *rand.Rand) []any {
			return []any{(1_800_000_000 + 3600*i) * ticks, math.Cos(2*math.Pi*float64(i)/24) + 0.05*r.NormFloat64()}
		})
	}
	const later = 1_800_000_000 + 3600*(240+12)
	for name, ticks := range map[string]int{"timestamp": 1, "created_at": 1000} {
		saved := SavedBytes(t, fitY(t, readings(name, ticks), linearFit()))
		reg := Must(LoadRegressor(bytes.NewReader(saved)))
		one := Must(Must(NewScorer[map[string]any](reg)).Value(map[string]any{name: later * ticks}))
		asNumber := predictY(reg, csvOf(fmt.Sprintf("%s\n%d\n", name, later*ticks)))
		asTime := predictY(reg, Must(NewTable(TimeColumn(name, []time.Time{time.Unix(later, 0).UTC()}))))
		WantNear(t, name, []float64{one, asNumber[0], asTime[0]}, []float64{-1, -1, -1}, 0.1)
	}
	wantSummary(t, fitY(t, readings("revenue", 1), linearFit()), "revenue: 1.8e+09 to")
}

func TestQuartersGiveTrendAndSeason(t *testing.T) {
	sales := madeUp("quarter,y", 48, 1, func(i int, r *rand.Rand) []any {
		season := []float64{10, -5, 0, 20}[i%4]
		return []any{fmt.Sprintf("%dQ%d", 2005+i/4, i%4+1), 2*float64(i) + season + 0.5*r.NormFloat64()}
	})
	got := predictY(fitY(t, sales, FitOptions{}), csvOf("quarter\n2017Q1\n2017Q2\nQ4 2017\n"))
	WantNear(t, "the next year", got, []float64{106, 93, 122}, 2)
}
