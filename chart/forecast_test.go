package chart

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/internal/testutil"
)

func TestForecast(t *testing.T) {
	read := func(text string) *backprop.Table { return testutil.Must(backprop.ReadCSV(strings.NewReader(text))) }
	past := read("y,day\n3,1970-01-03\n1,1970-01-01\n,1970-01-02\n9,\n")
	next := read("day,y,y_low,y_high\n1970-01-04,4,3,5\n1970-01-05,5,2,8\n")
	c := Forecast(past, next)
	for i, want := range [][]float64{{0, 2 * day, 1, 3}, {3 * day, 4 * day, 4, 5}, {3 * day, 4 * day, 3, 2, 5, 8}} {
		s := c.series[i]
		testutil.WantNear(t, s.name, slices.Concat(s.x, s.y, s.top), want, 0)
	}
	if labels := texts(t, c); !slices.Contains(labels, "1970-01-03") || !slices.Contains(labels, "interval") {
		t.Errorf("the labels are %q", labels)
	}

	years := read("year,y\n1990,1\n1991,2\n")
	c = Forecast(years, read("year,y\n1992,3\n"))
	if len(c.series) != 2 || c.series[1].x[0] != 1992 || c.series[1].shape == nil {
		t.Errorf("one step should be a point at 1992: %+v", c.series)
	}
	testutil.WantErrors(t, map[string]error{
		"0 columns":    Forecast(past, nil).WriteSVG(io.Discard),
		"0 rows":       Forecast(past, next.Rows(nil)).WriteSVG(io.Discard),
		"table is nil": Forecast(nil, next).WriteSVG(io.Discard),
		`"day"`:        Forecast(years, next).WriteSVG(io.Discard),
		"0 values":     Forecast(past.Rows(nil), next).WriteSVG(io.Discard),
	})
}
