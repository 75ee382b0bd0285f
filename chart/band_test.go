package chart

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestBandShadesBetweenItsEdges(t *testing.T) {
	c := new(Chart).AddLine("", []float64{0}, []float64{0}).AddLine("", []float64{0}, []float64{0})
	at := colorAt(t, c.AddBand("", []float64{10, 0, 5}, []float64{5, 1, 1}, []float64{9, 3, 3}))
	for _, inside := range [][2]float64{{1, 1.3}, {4.5, 2.7}, {9, 7}} {
		if got := at(inside[0], inside[1]); got.R <= got.B {
			t.Errorf("%v is %v, want the second line's red", inside, got)
		}
	}
	for _, outside := range [][2]float64{{1, 0.7}, {4.5, 3.3}, {9, 3}} {
		if got := at(outside[0], outside[1]); got != white {
			t.Errorf("%v is %v, want white", outside, got)
		}
	}
	if got := colorAt(t, new(Chart).AddBand("", []float64{1}, []float64{0}, []float64{1}))(1, 0.5); got.B <= got.R {
		t.Errorf("a band of one point is %v, want blue", got)
	}
}

func TestTimeLabels(t *testing.T) {
	zone := time.FixedZone("", 8*3600)
	start := float64(time.Date(2023, time.December, 31, 20, 0, 0, 0, zone).Unix())
	for span, want := range map[float64]string{
		10 * 3600: "20:00|2023-12-31|22:00|00:00|2024-01-01|02:00|",
		3 * day:   "2024-01-01|2024-01-02|2024-01-03|",
		year:      "2024-01|2024-04|2024-07|2024-10|2025-01|",
		30 * year: "2025|2030|2035|",
	} {
		c := (&Chart{TimeX: zone}).AddLine("", []float64{start, start + span}, []float64{0, 1})
		if got := strings.Join(texts(t, c), "|"); !strings.HasPrefix(got, want) {
			t.Errorf("the labels are %s, want %s first", got, want)
		}
	}
}

func TestAnySpanOfTimeHasAFewTicks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := rapid.Float64Range(-5e10, 1e11).Draw(t, "start")
		a := axis{zone: time.UTC}.covering(start, start+rapid.Float64Range(0, 1e11).Draw(t, "span"))
		if n := len(a.timeTicks(5)); n < 2 || n > 7 {
			t.Fatalf("%d ticks", n)
		}
	})
}
