package backprop_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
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
