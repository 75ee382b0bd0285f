// Package study holds the few lines that the example programs share.
package study

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/chart"
	"gonum.org/v1/gonum/mat"
)

// folderFlag is where the command line wants the figures, or "".
var folderFlag = flag.String("figures", "", "write the figures into this `folder`")

// Figures are a study's charts, by file name without its ending.
type Figures map[string]*chart.Chart

// Save writes each figure into a folder as PNG and as SVG. Given "" it does
// nothing. One that fails does not stop the others.
func (f Figures) Save(folder string) error {
	if folder == "" {
		return nil
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	var failures []error
	for _, name := range slices.Sorted(maps.Keys(f)) {
		path := filepath.Join(folder, name)
		err := f[name].Save(path + ".svg")
		if err == nil {
			err = f[name].Save(path + ".png")
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("figure %s: %w", name, err))
		}
	}
	return errors.Join(failures...)
}

// A Part is one step of a study. It prints its findings and may add figures.
type Part func(ctx context.Context, figures Figures) error

// run runs parts in turn, with a blank line between them, and returns their figures.
func run(parts ...Part) (Figures, error) {
	figures := Figures{}
	for i, part := range parts {
		if i > 0 {
			fmt.Println()
		}
		if err := part(context.Background(), figures); err != nil {
			return nil, err
		}
	}
	return figures, nil
}

// Main runs parts, and saves their figures if the command line names a folder.
func Main(parts ...Part) {
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	figures, err := run(parts...)
	if err == nil {
		err = figures.Save(*folderFlag)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Check is Main for tests: it draws each figure but only prints its name.
func Check(parts ...Part) {
	figures := Must(run(parts...))
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		if err := figures[name].WriteSVG(io.Discard); err != nil {
			panic(err)
		}
		fmt.Println("figure:", name)
	}
}

// Must is for reading a study's own embedded data, which cannot fail unless the
// program is wrong. It panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Table reads embedded CSV text.
func Table(csv string) *backprop.Table { return Must(backprop.ReadCSV(strings.NewReader(csv))) }

// Matrix returns the named columns of an embedded table.
func Matrix(table *backprop.Table, columns ...string) *mat.Dense {
	m := mat.NewDense(table.Len(), len(columns), nil)
	for j, name := range columns {
		m.SetCol(j, Must(table.Floats(name)))
	}
	return m
}
