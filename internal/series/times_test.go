package series

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// sequence joins so many times, which start on the first of January 2020, with bars.
func sequence(layout string, n int, months int, step time.Duration) string {
	var values []string
	for i := range n {
		t := time.Date(2020, time.Month(1+i*months), 1, 0, 0, 0, 0, time.UTC)
		values = append(values, t.Add(time.Duration(i)*step).Format(layout))
	}
	return strings.Join(values, "|")
}

// last prints the last of some seconds as a time.
func last(seconds []float64) string {
	if len(seconds) == 0 {
		return ""
	}
	return time.Unix(int64(seconds[len(seconds)-1]), 0).UTC().Format("2006-01-02 15:04")
}

func TestHoldsTimes(t *testing.T) {
	const day = 24 * time.Hour
	for values, want := range map[string]bool{
		"2020-01-02|NA||None|0000-00-00":          true,
		"1/2/2020":                                true,
		"13/1/2020|1/13/2020":                     true, // with an error
		sequence("2006-01-02", 9, 0, day) + "|x1": true,
		sequence("15:04", 9, 0, time.Hour) + "|x": true,
		"20240131|20240201|20231225":              true,
		sequence("200601", 14, 1, 0):              true,
		sequence("Jan-06", 14, 1, 0):              true,

		"":                      false,
		"2020-01-02|soon|later": false,
		"2019|2020|2021":        false,
		sequence("20060102", 31, 0, day) + "|20200132": false, // serial numbers
		sequence("200601", 12, 1, 0):                   false, // postcodes
		sequence("Jan-02", 40, 0, day):                 false, // no year
		"1:10|1:15|1:20|1:25|1:30|1:40|1:100":          false,
	} {
		for _, c := range []*Column{texts(values), fromFile(t, values)} {
			if got := c.HoldsTimes(); got != want {
				t.Errorf("%.60q: got %v", values, got)
			}
		}
	}
	if fromFile(t, "20240131|20240131|20110101").HoldsTimes() {
		t.Error("two numbers are taken for dates")
	}
}

func TestDayAgainstMonthIsSettledForTheColumn(t *testing.T) {
	const question = "could be"
	for values, want := range map[string]string{
		"13/1/2020|1/2/2020":            "2020-02-01 00:00 {d/m/y true false}",
		"1.13.2020|1.2.2020 10:30":      "2020-01-02 10:30 {m.d.y true true}",
		"1/1/2020|2/2/2021":             "2021-02-02 00:00 { true false}", // both readings agree
		"13/01/20|28/01/20|01/02/20":    "2020-02-01 00:00 {d/m/y true false}",
		"99-01-13|01-02-03":             "2001-02-03 00:00 {y-m-d true false}",
		"18.00.00|10.03.04":             "1970-01-01 10:03 {h.m.s false true}",
		"00:00":                         "1970-01-01 00:00 { false true}",
		"2020-06-01T23:30:00-08:00":     "2020-06-01 23:30 { true true}",
		"20200101|20200102|20200304":    "2020-03-04 00:00 { true false}",
		"1/1/2020|1/2/2020":             question,
		"20/01/13|20/01/28|20/02/01":    question,
		"13/1/2020|14/1/2020|1/15/2020": `"1/15/2020" has its day and month in another order`,
		"2020-01-01|10:30":              "has no date",
		"2020-01-01|2020-02-30":         `"2020-02-30" is not a date`,

		sequence("1/2/2006", 12, 1, 0):                 question, // days or months
		sequence("1/2/2006", 15, 1, 0):                 "2021-03-01 00:00 {m/d/y true false}",
		sequence("2/1/06", 15, 1, 0):                   "2021-03-01 00:00 {d/m/y true false}",
		sequence("02/01/2006 15:04", 50, 0, time.Hour): "2020-01-03 01:00 {d/m/y true true}",
	} {
		seconds, layout, err := fromFile(t, values).Seconds()
		wantResult(t, values, fmt.Sprint(last(seconds), " ", shown(layout)), err, want)
	}
	picked := texts("13/1/2020|1/2/2020").Rows([]int{1})
	seconds, _, err := picked.Seconds()
	wantResult(t, "a picked row", last(seconds), err, "2020-02-01 00:00")
}

func TestLayoutReadsLaterValues(t *testing.T) {
	dayFirst := TimeLayout{Order: "d/m/y", Date: true}
	for _, c := range []struct {
		layout     TimeLayout
		text, want string
	}{
		{dayFirst, "1/2/2021", "2021-02-01 00:00"},
		{dayFirst, "01/02/21 3:00 PM", "2021-02-01 15:00"},
		{TimeLayout{Order: "m/d/y", Date: true}, "1/2/2021", "2021-01-02 00:00"},
		{dayFirst, "1/13/2021", "2021-01-13 00:00"},
		{dayFirst, "2021-01-02T10:00:00+09:00", "2021-01-02 10:00"},
		{dayFirst, "20210102", "2021-01-02 00:00"},
		{dayFirst, "1.2.2021", "could be"}, // from another source, it seems
		{dayFirst, "13.02.21", "2021-02-13 00:00"},
		{TimeLayout{Date: true}, "1/2/2021", "could be"},
		{dayFirst, "10:30", "has no date"},
		{dayFirst, "12", "is not a date"},
		{TimeLayout{Clock: true}, "1960-01-02 10:30", "1970-01-01 10:30"},
		{TimeLayout{Order: "h.m.s", Clock: true}, "10.03.04", "1970-01-01 10:03"},
	} {
		seconds, err := c.layout.Seconds(fromFile(t, c.text))
		wantResult(t, c.text, last(seconds), err, c.want)
		one, err := c.layout.secondsOfText(c.text)
		wantResult(t, c.text, last([]float64{one}), err, c.want)
	}
	seconds, err := dayFirst.Seconds(texts("1/13/2021|1/2/2021"))
	wantResult(t, "a column that shows its own order", last(seconds), err, "2021-01-02 00:00")
	seconds, err = dayFirst.Seconds(fromFile(t, "NA|"))
	wantResult(t, "an empty column", seconds, err, "[NaN NaN]")
}

func TestSecondsAreThoseOfTheWallClock(t *testing.T) {
	c := OfTimes("c", []time.Time{{}, time.Date(1970, 1, 2, 1, 0, 0, 5e8, time.FixedZone("", -7200))})
	seconds, layout, err := c.Seconds()
	wantResult(t, "times", fmt.Sprint(seconds, " ", shown(layout)), err, "[NaN 90000.5] { true true}")
}

func TestTimesAreFoundAmongLevels(t *testing.T) {
	midnight := time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)
	abroad := time.Date(2020, 1, 2, 0, 0, 0, 0, time.FixedZone("", 3600))
	later := OfTimes("c", []time.Time{midnight, {}})
	for _, other := range []time.Time{midnight.AddDate(0, 0, 1), midnight.Add(time.Hour), abroad.Add(time.Hour)} {
		training := OfTimes("c", []time.Time{midnight, other})
		_, levels, err := training.Categories()
		index := NewLevelIndex(levels)
		wantResult(t, other.String(), fmt.Sprint(index.Column(&later), index.time(abroad)), err, "[0 -1] -2")
	}
}

func BenchmarkSeconds(b *testing.B) {
	for _, layout := range []string{time.DateTime, "02/01/2006 15:04"} {
		b.Run(strings.ReplaceAll(layout, "/", "_"), func(b *testing.B) {
			c := texts(sequence(layout, 100_000, 0, time.Minute))
			for b.Loop() {
				c.survey = &timeSurvey{}
				if _, _, err := c.Seconds(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func shown(l TimeLayout) string { return fmt.Sprintf("{%s %v %v}", l.Order, l.Date, l.Clock) }
