package backprop_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

type Flat struct {
	Area     float64 `backprop:"area m2"`
	District string
	Rent     float64 // in hundreds
}

// flats cost a hundred for every 10 m², three hundred more in the center, and a little more or less by luck.
func flats() *backprop.Table {
	var rows []Flat
	for i := range 60 {
		area, luck := float64(30+i), float64(i*7%11-5)/25
		rows = append(rows, Flat{area, "center", area/10 + 3 + luck}, Flat{area, "suburb", area/10 - luck})
	}
	table, err := backprop.TableFromStructs(rows)
	if err != nil {
		log.Fatal(err)
	}
	return table
}

func ExampleFitRegressor() {
	reg, err := backprop.FitRegressor(context.Background(), flats(), []string{"rent"}, backprop.FitOptions{})
	if err != nil {
		log.Fatal(err)
	}
	offers, _ := backprop.ReadCSV(strings.NewReader("district,area m2\ncenter,50\nsuburb,70\n"))
	rents, _ := reg.Predict(offers)
	fmt.Printf("%.0f\n", mat.Col(nil, 0, rents))
	// Output: [8 7]
}

func ExampleFitClassifier() {
	clf, err := backprop.FitClassifier(context.Background(), flats(), "district", backprop.FitOptions{})
	if err != nil {
		log.Fatal(err)
	}
	offers, _ := backprop.ReadCSV(strings.NewReader("area m2,rent\n60,9\n60,6\n"))
	fmt.Println(clf.Predict(offers))
	// Output: [center suburb] <nil>
}

func ExampleRegressor_Networks() {
	reg, err := backprop.FitRegressor(context.Background(), flats(), []string{"rent"}, backprop.FitOptions{
		Layers:   []backprop.Layer{backprop.Dense{Units: 2, Activation: backprop.Tanh{}}},
		Training: &backprop.Training{Optimizer: backprop.LevenbergMarquardt{}, Epochs: 8},
		Networks: 1,
	})
	if err != nil {
		log.Fatal(err)
	}
	networks, _ := reg.Networks()
	only := networks[0]
	offers, _ := backprop.ReadCSV(strings.NewReader("district,area m2\ncenter,50\n"))
	x, _ := reg.Encode(offers)
	rent, _ := only.Network.Predict(x)
	fmt.Printf("%q to %q: %.0f, after %d epochs\n", only.Inputs, only.Outputs, rent.At(0, 0), len(only.Result.History))
	// Output: ["area m2" "District"] to ["Rent"]: 8, after 8 epochs
}

func ExampleFitOptions() {
	reg, err := backprop.FitRegressor(context.Background(), flats(), []string{"rent"}, backprop.FitOptions{
		Ignore:   []string{"district"},
		Layers:   []backprop.Layer{backprop.Dense{Units: 2, Activation: backprop.Tanh{}}},
		Training: &backprop.Training{Optimizer: backprop.LevenbergMarquardt{}, Epochs: 20},
		Networks: 3,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reg.Inputs(), reg.Targets())
	// Output: [area m2] [Rent]
}

func ExampleLoadRegressor() {
	var file bytes.Buffer
	if err := rentModel().Save(&file); err != nil {
		log.Fatal(err)
	}
	reg, err := backprop.LoadRegressor(&file)
	if err != nil {
		log.Fatal(err)
	}
	offers, _ := backprop.TableFromStructs([]Flat{{Area: 50, District: "center"}})
	rents, _ := reg.Predict(offers)
	fmt.Printf("%.0f\n", rents.At(0, 0))
	// Output: 8
}

// rentModel has a network of its own choosing.
func rentModel() *backprop.Regressor {
	reg, err := backprop.FitRegressor(context.Background(), flats(), []string{"rent"}, backprop.FitOptions{
		Layers:   []backprop.Layer{backprop.Dense{Units: 3, Activation: backprop.Tanh{}}},
		Training: &backprop.Training{Optimizer: backprop.LevenbergMarquardt{}, Epochs: 50},
	})
	if err != nil {
		log.Fatal(err)
	}
	return reg
}

func ExampleRegressor_Intervals() {
	offers, _ := backprop.TableFromStructs([]Flat{{Area: 50, District: "center"}})
	lo, hi, err := rentModel().Intervals(offers, 0.9)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("8 is plausible:", lo.At(0, 0) < 8 && 8 < hi.At(0, 0))
	fmt.Println("9 is plausible:", lo.At(0, 0) < 9 && 9 < hi.At(0, 0))
	// Output:
	// 8 is plausible: true
	// 9 is plausible: false
}

func ExampleRegressor_Outside() {
	offers, _ := backprop.TableFromStructs([]Flat{{Area: 50, District: "center"}, {Area: 500, District: "harbor"}})
	novelties, _ := rentModel().Outside(offers)
	for _, n := range novelties {
		fmt.Println(n)
	}
	// Output:
	// row 1, column area m2: 500 is outside the training range, 30 to 89
	// row 1, column District: "harbor" was not seen in training
}

func ExampleScorer() {
	var file bytes.Buffer
	if err := rentModel().Save(&file); err != nil {
		log.Fatal(err)
	}

	// In the service, once:
	reg, err := backprop.LoadRegressor(&file)
	if err != nil {
		log.Fatal(err)
	}
	scorer, err := backprop.NewScorer[Flat](reg)
	if err != nil {
		log.Fatal(err)
	}
	// For each request, from any goroutine:
	rent, err := scorer.Value(Flat{Area: 50, District: "center"})
	fmt.Printf("%.0f %v\n", rent, err)
	// Output: 8 <nil>
}

func ExampleRanges() {
	ranges, _ := backprop.FitRanges(mat.NewDense(3, 1, []float64{0.063, 0.136, 0.09}))
	fmt.Println(ranges.Outside(mat.NewDense(2, 1, []float64{0.065, 0.65})))
	// Output: [row 1, column 0: 0.65 is outside the training range, 0.063 to 0.136] <nil>
}

func ExampleEnsemble() {
	var e backprop.Ensemble
	for _, slope := range []float64{1, 3} {
		net, _ := backprop.New(1, backprop.Dense{Units: 1, NoBias: true})
		_ = net.SetParams([]float64{slope})
		e.Networks = append(e.Networks, net)
	}
	x := mat.NewDense(1, 1, []float64{10})
	mean, _ := e.Predict(x)
	spread, _ := e.Spread(x)
	fmt.Printf("%.0f ± %.0f\n", mean.At(0, 0), spread.At(0, 0))
	// Output: 20 ± 10
}

func ExampleReadCSV() {
	table, err := backprop.ReadCSV(strings.NewReader(`Field trial

Site;Dose;Yield
north;1,5;12,1
North;n/a;9,8
south;2,25;?
south;3;about 14
`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(table.Floats("dose"))
	_, err = table.Floats("yield")
	fmt.Printf("%.67s\n", err)
	// Output:
	// [1.5 NaN 2.25 3] <nil>
	// backprop: line 7, column "Yield": "about 14" is not a finite number
}

func ExampleCSVOptions() {
	const file = "depth,country\nm,\n-999,NA\n12,DE\n"
	table, err := backprop.ReadCSV(strings.NewReader(file), backprop.CSVOptions{
		SkipLines: []int{2},            // units
		Missing:   []string{"-999"},    // the logger's code for no reading
		Text:      []string{"country"}, // NA is Namibia
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(table.Floats("depth"))
	fmt.Println(table.Strings("country"))
	// Output:
	// [NaN 12] <nil>
	// [NA DE] <nil>
}

func ExampleNewTable() {
	table, err := backprop.NewTable(
		backprop.FloatColumn("dose", []float64{1.5, math.NaN(), 3}),
		backprop.StringColumn("site", []string{"north", "North", "south"}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(table)
	// Output:
	// 3 rows, 2 columns
	//   dose: numbers, 1 missing
	//   site: text, 3 distinct; some differ only in case or form: "North", "north"
}

func ExampleTableFromStructs() {
	type plot struct {
		ID   int      `backprop:"-"`
		Dose *float64 `backprop:"dose mg"`
		Site string
	}
	table, err := backprop.TableFromStructs([]plot{{1, new(1.5), "north"}, {2, nil, "south"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%q\n", table.Names())
	fmt.Println(table.Floats("dose mg"))
	// Output:
	// ["dose mg" "Site"]
	// [1.5 NaN] <nil>
}

func ExampleTableFromMatrix() {
	table, err := backprop.TableFromMatrix(mat.NewDense(3, 2, []float64{1, 10, 2, 20, 3, 30}), []string{"x", "y"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(table.Rows([]int{2, 0}).Floats("y"))
	// Output: [30 10] <nil>
}

func ExampleTable_WriteCSV() {
	table, err := backprop.NewTable(
		backprop.FloatColumn("dose", []float64{-1.5, math.NaN()}),
		backprop.StringColumn("remark", []string{"wet, cold", "=A1"}))
	if err != nil {
		log.Fatal(err)
	}
	if err := table.WriteCSV(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// dose,remark
	// -1.5,"wet, cold"
	// ,'=A1
}

func ExampleTable_Times() {
	// The 13 shows that the day comes first, in the whole column.
	table, err := backprop.ReadCSV(strings.NewReader("day,sales\n01/02/2024,5\n13/02/2024,8\n"))
	if err != nil {
		log.Fatal(err)
	}
	days, err := table.Times("day")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(days[0].Format("2 January 2006"))
	// Output: 1 February 2024
}

func ExampleTable_With() {
	table, err := backprop.ReadCSV(strings.NewReader("site,dose\nnorth,1.5\nsouth,2\n"))
	if err != nil {
		log.Fatal(err)
	}
	if table, err = table.With(backprop.FloatColumn("predicted", []float64{31.5, 40})); err != nil {
		log.Fatal(err)
	}
	if err := table.WriteCSV(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// site,dose,predicted
	// north,1.5,31.5
	// south,2,40
}
