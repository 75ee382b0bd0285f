package forecast_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"time"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/forecast"
)

func Example() {
	// Six years of made-up sales, which grow and are highest in July.
	type row struct {
		Month time.Time
		Sales float64
	}
	random := rand.New(rand.NewPCG(1, 2))
	var rows []row
	for i := range 72 {
		growth, season := 0.01*float64(i), -0.3*math.Cos(math.Pi*float64(i)/6)
		rows = append(rows, row{
			Month: time.Date(2020, time.Month(1+i), 1, 0, 0, 0, 0, time.UTC),
			Sales: 100 * math.Exp(growth+season+0.03*random.NormFloat64()),
		})
	}
	past, err := backprop.TableFromStructs(rows)
	if err != nil {
		log.Fatal(err)
	}

	f, err := forecast.Fit(context.Background(), past, "Sales", forecast.Options{Time: "Month"})
	if err != nil {
		log.Fatal(err)
	}
	next, err := f.Intervals(past, 12, 0.9)
	if err != nil {
		log.Fatal(err)
	}
	months, _ := next.Strings("Month")
	sales, _ := next.Floats("Sales")
	fmt.Println(next.Names())
	fmt.Printf("%s: about %.0f0\n", months[6], sales[6]/10) // 294 without the noise
	// Output:
	// [Month Sales Sales_low Sales_high]
	// 2026-07-01: about 290
}

// The future of an input goes in rows that have no target.
func Example_inputKnownAhead() {
	// A heater warms a tank, which cools towards 20 degrees.
	random := rand.New(rand.NewPCG(1, 2))
	minute, heater, temperature := []float64{0}, []float64{0}, []float64{20}
	for i := 1; i < 203; i++ {
		power := random.Float64()
		degrees := 20 + 0.8*(temperature[i-1]-20) + 10*power*power
		if i >= 200 {
			power, degrees = 0, math.NaN() // what if it is switched off?
		}
		minute, heater, temperature = append(minute, float64(i)), append(heater, power), append(temperature, degrees)
	}
	table, err := backprop.NewTable(backprop.FloatColumn("minute", minute),
		backprop.FloatColumn("heater", heater), backprop.FloatColumn("temperature", temperature))
	if err != nil {
		log.Fatal(err)
	}

	options := forecast.Options{Time: "minute", Ahead: []string{"heater"}}
	f, err := forecast.Fit(context.Background(), table, "temperature", options)
	if err != nil {
		log.Fatal(err)
	}
	next, err := f.Predict(table, 3)
	if err != nil {
		log.Fatal(err)
	}
	degrees, _ := next.Floats("temperature")
	fmt.Printf("%.0f%% of the warmth is left\n", 100*(degrees[2]-20)/(temperature[199]-20)) // 0.8³
	// Output: 51% of the warmth is left
}
