package backprop_test

import (
	"math"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	. "github.com/backprop/backprop"
)

// A request has a delivery's inputs under other names and types.
type request struct {
	Kilometres *float64 `backprop:"distance"`
	Parcels    string
	Zone       string
	Headers    map[string]string
}

func TestScorerAgreesWithTables(t *testing.T) {
	rows := deliveries(60, 1, 1)
	rows[0].Distance, rows[1].Zone = math.NaN(), ""
	options := deliveryFit()
	options.Components, options.Categories, options.PerTarget = 1, []string{"Parcels"}, true
	reg := regressorOf(tableOfRows(rows...), options, "Minutes", "Fuel")
	clf := surely(FitClassifier(t.Context(), tableOfRows(rows...), "Zone", quickFit("Minutes", "Late", "Parcels")))
	rows[2].Zone, rows[3].Parcels = "moon", 99
	table := tableOfRows(rows...)
	values, p, labels := surely(reg.Predict(table)), surely(clf.Probabilities(table)), surely(clf.Predict(table))
	byValue, byPointer := surely(NewScorer[delivery](reg)), surely(NewScorer[*delivery](clf))
	var running sync.WaitGroup
	for i := range rows {
		running.Go(func() {
			got := make([]float64, 2)
			err := byValue.Predict(got, rows[i])
			if want := values.RawRowView(i); err != nil || !(math.Hypot(got[0]-want[0], got[1]-want[1]) < 1e-9) {
				t.Errorf("row %d: got %v, %v, want %v", i, got, err, want)
			}
			label, probability, err := byPointer.Label(&rows[i])
			if err != nil || label != labels[i] || !(math.Abs(probability-slices.Max(p.RawRowView(i))) < 1e-9) {
				t.Errorf("row %d: got %q, %v, %v, want %q of %v", i, label, probability, err, labels[i], p.RawRowView(i))
			}
		})
	}
	running.Wait()
	wantErrors(t, map[string]error{
		"Value is for":     errorOf(byValue.Value(rows[0])),
		"dst has length 0": byValue.Predict(nil, rows[0]),
		"nil pointer":      byPointer.Predict(make([]float64, 3), nil),
		"Distance is +Inf": byValue.Predict(make([]float64, 2), delivery{Distance: math.Inf(1)}),
	})
}

func TestScorerBindsByNameAndAllocatesNothing(t *testing.T) {
	table := tableOfRows(deliveries(60, 1, 1)...)
	reg := regressorOf(table, deliveryFit(), "Minutes")
	scorer := surely(NewScorer[request](reg))
	got := []float64{surely(scorer.Value(request{Kilometres: new(3.0), Parcels: " 2", Zone: "city "})), surely(scorer.Value(request{}))}
	wantNear(t, "values", got, predictionsOf(reg, tableOfText("Distance,Parcels,Zone\n3,2,city\nNA,NA,NA\n")), 1e-9)

	var empty *Scorer[request]
	_, _, emptyErr := empty.Label(request{})
	_, _, labelErr := scorer.Label(request{})
	wantErrors(t, map[string]error{
		`Parcels is "two"`:     errorOf(scorer.Value(request{Parcels: "two"})),
		`no column "Distance"`: errorOf(NewScorer[struct{ Zone string }](reg)),
		"not a struct":         errorOf(NewScorer[int](reg)),
		"Label is for":         labelErr,
		"Scorer is nil":        emptyErr,
		"nil or empty":         empty.Predict(nil, request{}),
		"with NewScorer":       errorOf(new(Scorer[request]).Value(request{})),
	})

	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return // the race detector empties pools at random
	}
	late := surely(NewScorer[delivery](surely(FitClassifier(t.Context(), table, "Late", deliveryFit()))))
	if n := testing.AllocsPerRun(100, func() {
		surely(scorer.Value(request{Parcels: "2", Zone: "Zürich"}))
		_, _, err := late.Label(delivery{Distance: 3, Zone: "farm"})
		noError(t, err)
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
