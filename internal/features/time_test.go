package features

import (
	"testing"
	"time"
)

func TestCalendarUnits(t *testing.T) {
	for _, at := range []time.Time{
		time.Date(2024, 2, 29, 23, 59, 59, 0, time.UTC),
		time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC),
		time.Date(1900, 3, 1, 7, 30, 0, 0, time.UTC),
	} {
		for unit, want := range map[string]int{
			hour:       at.Hour(),
			weekday:    int(at.Weekday()-time.Thursday+7) % 7, // 1970 began on one
			month:      int(at.Month()),
			dayOfMonth: at.Day(),
			dayOfYear:  100*int(at.Month()) + at.Day(),
		} {
			if got := calendarUnits[unit].of(float64(at.Unix())); got != float64(want) {
				t.Errorf("the %s of %v is %v; want %d", unit, at, got, want)
			}
		}
	}
}
