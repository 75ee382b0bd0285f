package backprop_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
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
	clf := Must(FitClassifier(t.Context(), tableOfRows(rows...), "Zone", quickFit("Minutes", "Late", "Parcels")))
	rows[2].Zone, rows[3].Parcels = "moon", 99
	table := tableOfRows(rows...)
	values, p, labels := Must(reg.Predict(table)), Must(clf.Probabilities(table)), Must(clf.Predict(table))
	byValue, byPointer := Must(NewScorer[delivery](reg)), Must(NewScorer[*delivery](clf))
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
	WantErrors(t, map[string]error{
		"Value is for":     ErrorOf(byValue.Value(rows[0])),
		"dst has length 0": byValue.Predict(nil, rows[0]),
		"nil pointer":      byPointer.Predict(make([]float64, 3), nil),
		"Distance is +Inf": byValue.Predict(make([]float64, 2), delivery{Distance: math.Inf(1)}),
	})
}

func TestScorerBindsByNameAndAllocatesNothing(t *testing.T) {
	table := tableOfRows(deliveries(60, 1, 1)...)
	reg := regressorOf(table, deliveryFit(), "Minutes")
	scorer := Must(NewScorer[request](reg))
	got := []float64{Must(scorer.Value(request{Kilometres: new(3.0), Parcels: " 2", Zone: "city "})), Must(scorer.Value(request{}))}
	WantNear(t, "values", got, predictionsOf(reg, tableOfText("Distance,Parcels,Zone\n3,2,city\nNA,NA,NA\n")), 1e-9)

	var empty *Scorer[request]
	_, _, emptyErr := empty.Label(request{})
	_, _, labelErr := scorer.Label(request{})
	WantErrors(t, map[string]error{
		`Parcels is "two"`:     ErrorOf(scorer.Value(request{Parcels: "two"})),
		`no column "Distance"`: ErrorOf(NewScorer[struct{ Zone string }](reg)),
		"not a struct":         ErrorOf(NewScorer[int](reg)),
		"Label is for":         labelErr,
		"Scorer is nil":        emptyErr,
		"nil or empty":         empty.Predict(nil, request{}),
		"with NewScorer":       ErrorOf(new(Scorer[request]).Value(request{})),
	})

	late := Must(NewScorer[delivery](Must(FitClassifier(t.Context(), table, "Late", deliveryFit()))))
	if n := testing.AllocsPerRun(100, func() {
		Must(scorer.Value(request{Parcels: "2", Zone: "Zürich"}))
		_, _, err := late.Label(delivery{Distance: 3, Zone: "farm"})
		NoError(t, err)
	}); n > 0 && !UnderRaceDetector() {
		t.Errorf("%v allocations", n)
	}
}

func TestCategoriesKeepTheirIdentityInEveryType(t *testing.T) {
	type order struct {
		Shop int64
		Dose float32
		Town string
	}
	const shop = -(1 << 53) // a float64 cannot tell it from the one below
	text, orders := "shop,dose,town,y\n", make([]order, 40)
	want := make([]float64, len(orders))
	for i := range orders {
		a, b, c := i%2, i/2%2, i/4%2
		orders[i], want[i] = order{shop - int64(a), []float32{0.1, 0.2}[b], []string{"Zu\u0308rich", "Gene\u0300ve"}[c]}, float64(a+2*b+4*c)
		text += fmt.Sprintf("%d,%v,%s,%v\n", orders[i].Shop, orders[i].Dose, []string{"Zürich", "Genève"}[c], want[i])
	}
	options := quickFit()
	options.Categories, options.Layers = []string{"shop", "dose"}, []Layer{}
	file, structs := tableOfText(text), Must(tableOfRows(orders...).With(FloatColumn("y", want)))
	var written strings.Builder
	NoError(t, structs.WriteCSV(&written))
	for _, train := range []*Table{file, structs} {
		reg := regressorOf(train, options, "y")
		for _, table := range []*Table{file, structs, tableOfText(written.String())} {
			WantNear(t, "predictions", predictionsOf(reg, table), want, 1e-3)
		}
		scorer, got := Must(NewScorer[order](reg)), make([]float64, len(orders))
		allocations := testing.AllocsPerRun(5, func() {
			for i, o := range orders {
				got[i] = Must(scorer.Value(o))
			}
		})
		if WantNear(t, "scores", got, want, 1e-3); allocations > 0 && !UnderRaceDetector() {
			t.Errorf("%v allocations", allocations)
		}
		classes := Must(FitClassifier(t.Context(), train, "shop", quickFit())).Classes()
		if !slices.Equal(classes, []string{"-9007199254740993", "-9007199254740992"}) {
			t.Errorf("classes %q", classes)
		}
	}
}

// blendOf adds up a model's networks by hand, and counts those that have a history.
func blendOf(networks []ModelNetwork, x *mat.Dense, outputs []string) (sums []float64, histories int) {
	rows, _ := x.Dims()
	sums = make([]float64, rows*len(outputs))
	for _, n := range networks {
		for i, v := range NumbersOf(Must(n.Network.Predict(x))) {
			row, name := i/len(n.Outputs), n.Outputs[i%len(n.Outputs)]
			sums[row*len(outputs)+slices.Index(outputs, name)] += n.Share * v
		}
		if len(n.Result.History) > 0 {
			histories++
		}
	}
	return sums, histories
}

func TestAModelIsTheBlendOfItsNetworks(t *testing.T) {
	rows := deliveries(30, 1, 1)
	rows[0].Distance = math.NaN()
	table := Must(tableOfRows(rows...).With(FloatColumn("Seven", slices.Repeat([]float64{7}, 30))))
	apart, plain := deliveryFit(), []string{"Distance", "Parcels", "Distance (2)", "Zone"}
	apart.PerTarget, apart.Components = true, 1
	for _, c := range []struct {
		options         FitOptions
		targets, inputs []string
		histories       int
	}{
		{deliveryFit(), []string{"Minutes", "Seven"}, plain, 2},
		{apart, []string{"Minutes", "Fuel"}, []string{"component 1", "Distance", "Zone"}, 4},
		{FitOptions{Inputs: apart.Inputs}, []string{"Minutes", "Fuel"}, plain, 0}, // solved
		{FitOptions{Inputs: apart.Inputs, MaxWeights: 8}, []string{"Minutes"}, plain, 1},
	} {
		reg := regressorOf(table, c.options, c.targets...)
		for range 2 {
			networks := Must(reg.Networks())
			got, histories := blendOf(networks, Must(reg.Encode(table)), c.targets)
			networks[0].Network.Init(1) // it is a copy
			WantNear(t, "blend", got, predictionsOf(reg, table), 1e-9)
			if histories != c.histories || !slices.Equal(networks[0].Inputs, c.inputs) {
				t.Errorf("%d histories and the inputs %q, from\n%v", histories, networks[0].Inputs, reg)
			}
			reg, c.histories = Must(LoadRegressor(bytes.NewReader(SavedBytes(t, reg)))), 0
		}
	}
	clf := Must(FitClassifier(t.Context(), table, "Zone", quickFit("Minutes", "Distance")))
	got, _ := blendOf(Must(clf.Networks()), Must(clf.Encode(table)), clf.Classes())
	WantNear(t, "probabilities", got, NumbersOf(Must(clf.Probabilities(table))), 1e-12)
}

func TestNotationsThatWouldBeMisreadAreRefused(t *testing.T) {
	const text = "rate,used,ratio,share,flag,y\n2,0,0.1,0.5%,0,1\n4,40,0.3,20%,1,2\n6,60,0.5,40%,0,4\n9,100,0.9,80%,1,3\n"
	fitted := regressorOf(tableOfText(text), quickFit(), "y")
	reg := Must(LoadRegressor(bytes.NewReader(SavedBytes(t, fitted))))
	scorer := Must(NewScorer[map[string]any](reg))
	for _, c := range []struct {
		input   string
		value   any
		refusal string
	}{
		{input: "rate", value: "6.5%", refusal: "read as 0.065, but training had numbers from 2 to 9"},
		{input: "used", value: "45%", refusal: "percent sign"}, // though 0.45 is within the range
		{input: "rate", value: true, refusal: "a truth value"},
		{input: "ratio", value: "FALSE", refusal: "a truth value"},
		{input: "ratio", value: "45%"},
		{input: "ratio", value: "5%"},
		{input: "share", value: "0.3%"}, // below its range, in which 0.3 lies
		{input: "flag", value: true},
	} {
		row := map[string]any{"rate": 3, "used": 50, "ratio": 0.4, "share": 0.3, "flag": 0, c.input: c.value}
		file := fmt.Sprintf("rate,used,ratio,share,flag\n%v,%v,%v,%v,%v\n",
			row["rate"], row["used"], row["ratio"], row["share"], row["flag"])
		for _, err := range []error{
			ErrorOf(scorer.Value(row)),
			ErrorOf(reg.Predict(Must(TableFromMaps([]map[string]any{row})))),
			ErrorOf(reg.Predict(tableOfText(file))),
		} {
			if c.refusal == "" {
				NoError(t, err)
			} else {
				WantError(t, err, c.input, c.refusal)
			}
		}
	}
	WantError(t, ErrorOf(scorer.Value(map[string]any{})), `no column "rate", nor any other`)
}

func TestScorerFallsBackOnJSONTags(t *testing.T) {
	reg := regressorOf(tableOfRows(deliveries(60, 1, 1)...), deliveryFit(), "Minutes")
	type order struct {
		Decoy   float64 `backprop:"decoy" json:"Distance"`
		Km      float64 `json:"distance,omitempty"`
		Parcels int     `json:"zone"`
		Count   int     `json:"parcels"`
		Area    string  `json:"ZONE"`
	}
	got := Must(Must(NewScorer[order](reg)).Value(order{Decoy: 9, Km: 3, Parcels: 2, Count: 4, Area: "city"}))
	WantNear(t, "value", []float64{got}, predictionsOf(reg, tableOfText("Distance,Parcels,Zone\n3,2,city\n")), 1e-9)
}

func TestOutsideSaysWhatCountsAsMissing(t *testing.T) {
	table := tableOfText("heat,y\n130,1\n150,2\n,3\n170,4\n") // so a missing value is not new
	reg := regressorOf(table, quickFit(), "y")
	const outside = "row 0, column heat: %d is outside the training range, 130 to 170%s"
	for heat, remark := range map[int]string{998: "", 999: ", and counts as missing"} {
		row, want := struct{ Heat int }{heat}, fmt.Sprintf(outside, heat, remark)
		wantNovelties(t, Must(reg.Outside(tableOfRows(row))), want)
		wantNovelties(t, Must(Must(NewScorer[struct{ Heat int }](reg)).Outside(row)), want)
	}
}

func TestStrayWordsAreNamedTogether(t *testing.T) {
	const clean = "beds,area,note,price\n1,50,1,100\n2,60,2,130\n3,80,3,170\n4,90,4,210\n"
	dirty := tableOfText(clean + "3+,big,x,POA\nstudio,70,5,120\n")
	_, err := FitRegressor(t.Context(), dirty, []string{"price"}, quickFit("beds", "area"))
	WantError(t, err, `"POA" is not`, `column "beds" has "3+", "studio"; column "area" has "big"`)
	if strings.Contains(err.Error(), "note") {
		t.Errorf("an unused column is named: %v", err)
	}
	reg := regressorOf(tableOfText(clean), quickFit("beds", "area"), "price")
	WantError(t, ErrorOf(reg.Predict(dirty)), `"3+" is not a finite number (nor "studio")`, `"area" has "big"`)
}
