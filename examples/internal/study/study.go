// Package study holds the few lines that the example programs share.
package study

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/backprop/backprop"
	"gonum.org/v1/gonum/mat"
)

// Main reads the command line and runs a study.
func Main(run func(ctx context.Context) error) {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Read returns the table in a CSV text, and the named columns as a matrix.
func Read(csv string, columns ...string) (*backprop.Table, *mat.Dense, error) {
	table, err := backprop.ReadCSV(strings.NewReader(csv))
	if err != nil {
		return nil, nil, err
	}
	m := mat.NewDense(table.Len(), len(columns), nil)
	for j, name := range columns {
		values, err := table.Floats(name)
		if err != nil {
			return nil, nil, err
		}
		m.SetCol(j, values)
	}
	return table, m, nil
}

// Scale fits a scaler to the columns of m, and returns it with the scaled m.
func Scale(m mat.Matrix, scaler backprop.Scaler) (backprop.Scaling, *mat.Dense, error) {
	scaling, err := backprop.FitScaling(m, scaler)
	if err != nil {
		return scaling, nil, err
	}
	scaled, err := scaling.Apply(m)
	return scaling, scaled, err
}
