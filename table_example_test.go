package backprop_test

import (
	"fmt"
	"log"
	"math"
	"os"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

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
