package cell

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestParseTimeUndoesFormat(t *testing.T) {
	dates := map[string]Order{
		"2006-01-02": DMY, "2006/1/2": MDY, "2006.01.02": DMY, "2006年1月2日": DMY, "2006. 1. 2.": DMY,
		"2/1/2006": DMY, "01/02/2006": MDY, "02.01.2006": DMY, "1.2.2006": MDY, "02-01-2006": DMY,
		"2/1/06": DMY, "01-02-06": MDY, "06/01/02": YMD, "02.01.06": DMY,
		"2 Jan 2006": MDY, "02-Jan-06": MDY, "January 2, 2006": DMY, "Jan _2 2006": DMY, "02Jan2006": DMY,
		"Mon, 02 Jan 2006": DMY, "Monday, January 2, 2006": DMY, "20060102": DMY,
	}
	clocks := map[string]time.Duration{
		"": 24 * time.Hour, " 15:04": time.Minute, " 15:04:05": time.Second, " 15:04:05.000": time.Millisecond,
		" 3:04 PM": time.Minute, " 03:04:05pm": time.Second, " 3 PM": time.Hour, " 15.04.05": time.Second,
		" 15:04:05,000000 -0700": time.Microsecond, " 15:04:05Z07:00": time.Second, " 15:04:05 -0700 MST": time.Second,
		" 15时04分05秒": time.Second,
	}
	layouts := map[string]time.Duration{
		time.RFC3339Nano: 1, "20060102T150405": time.Second, "20060102T150405Z0700": time.Second,
		"20060102150405": time.Second, "200601021504": time.Minute, "2006010215": time.Hour,
		"02/Jan/2006:15:04:05 -0700": time.Second, "2006年1月2日15時4分": time.Minute,
	}
	orders := map[string]Order{}
	for date, order := range dates {
		for clock, unit := range clocks {
			layouts[date+clock], orders[date+clock] = unit, order
		}
	}
	for layout, unit := range layouts {
		rng := rand.New(rand.NewPCG(1, 2))
		for range 30 {
			wall := time.Unix(rng.Int64N(3e9), rng.Int64N(1e9)).UTC().Truncate(unit)
			zone := time.UTC
			if strings.Contains(layout, "07") {
				zone = time.FixedZone("ABC", 1800*(rng.IntN(48)-24))
			}
			year, month, day := wall.Date()
			want := time.Date(year, month, day, wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), zone)
			text := want.Format(layout)
			got, ok := ParseTime(text, max(orders[layout], DMY))
			if !ok || !got.Wall.Equal(wall) || !got.Zoned().Equal(want) || !TimeOf(want).Wall.Equal(wall) {
				t.Fatalf("%q is %v, %v", text, got.Zoned(), ok)
			}
		}
	}
}

func TestParseTime(t *testing.T) {
	for text, want := range map[string]string{
		"2024-03": "2024-03-01 00:00", "3/2024": "2024-03-01 00:00", "MARCH 2024": "2024-03-01 00:00",
		"2024年3月": "2024-03-01 00:00", "2024M03": "2024-03-01 00:00", "Mar-24": "2024-03-01 00:00",
		"9:05": "0000-01-01 09:05", "12:10 AM": "0000-01-01 00:10", "12 p.m.": "0000-01-01 12:00",
		"下午3:20": "0000-01-01 15:20", "2024/3/1 上午 12:20": "2024-03-01 00:20", "2024/3/1 9:5:3": "2024-03-01 09:05",
		"2024-02-29 24:00": "2024-03-01 00:00", "2024-03-01 10:00 EST": "2024-03-01 10:00",
		"2024-03-01 10:00:00 GMT+0100 (CET)": "2024-03-01 10:00", "9999-12-31": "9999-12-31 00:00",
		"2015Q1": "2015-01-01 00:00", "2015-Q4": "2015-10-01 00:00", "Q3 2015": "2015-07-01 00:00",
		"2020-W01": "2019-12-30 00:00", "2020W53": "2020-12-28 00:00", "2021-W01": "2021-01-04 00:00",
	} {
		got, ok := ParseTime(text, DMY)
		if !ok || got.Wall.Format("2006-01-02 15:04") != want {
			t.Errorf("%q is %v, %v", text, got.Wall, ok)
		}
	}
	for _, text := range []string{
		"", "2024", "12", "1.5", "May", "1:5", "1:100", "25:00", "10:00-11:00", "13:00 PM", "10:30 or so", "at 10:30",
		"2023-02-29", "13/13/2020", "1.2.10", "4711-01", "12345678", "202401311", "192.168.1.1", "5 amps", "A-12:30",
		"2024-01-01 10:00 +99:00", "2024-01-01 10:00 +01:99", "2024-01-01 10:00 +1:00", "2024-01-01x", "20240101T",
		"10:30:", "10:30.5", "2015Q5", "2015Q0", "Q1", "Q1 15", "4711Q1", "2021-W53", "2021-W00", "2015Q1a", "Q1 +2015",
	} {
		if IsTime(text) {
			t.Errorf("%q is taken for a time", text)
		}
	}
}

func TestTimeOrders(t *testing.T) {
	for text, want := range map[string]Order{
		"1/2/2020": DMY | MDY, "13/2/2020": DMY, "2/13/2020 10:00": MDY, "13/02/20": DMY | YMD,
		"18.00.00": HMS, "10.03.04": AnyOrder, "2020-01-02": AnyOrder, "99-12-31": YMD,
	} {
		if got, _ := TimeOrders(text); got != want {
			t.Errorf("%q: got %04b, want %04b", text, uint8(got), uint8(want))
		}
	}
}

// FuzzParseTime checks that what is read as a time has the hour that was read, in its zone too.
func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{"2020-01-02T03:04:05.6+07:30", "1/2/03 4 PM", "下午3:20", "20200102T030405Z"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		orders, got := TimeOrders(text)
		if orders != 0 && !TimeOf(got.Zoned()).Wall.Equal(got.Wall) {
			t.Errorf("%q is %v, but %v in its zone", text, got.Wall, got.Zoned())
		}
	})
}
