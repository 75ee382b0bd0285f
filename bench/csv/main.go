// Command csv times ReadCSV beside pandas, on files of 20 columns that it writes itself.
package main

import (
	"bytes"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/backprop/backprop"
)

const columns = 20

type sample struct {
	name          string
	rows, repeats int
	cell          func(r *rand.Rand, row, column int) string
}

func number(r *rand.Rand, _, _ int) string { return fmt.Sprintf("%.6g", 100*r.NormFloat64()) }

var samples = []sample{
	{"Numbers", 300, 200, number},
	{"Numbers", 1_000_000, 3, number},
	{"Numbers, words and gaps", 1_000_000, 3, func(r *rand.Rand, row, column int) string {
		switch {
		case r.IntN(50) == 0:
			return "NA"
		case column%4 == 0:
			return fmt.Sprint("kind ", r.IntN(12))
		}
		return number(r, row, column)
	}},
	{"Numbers and an identifier", 500_000, 3, func(r *rand.Rand, row, column int) string {
		if column == 0 {
			return fmt.Sprintf("id-%x", r.Uint64())
		}
		return number(r, row, column)
	}},
}

func (s sample) write(path string) error {
	var text bytes.Buffer
	r := rand.New(rand.NewPCG(1, 1))
	for row := -1; row < s.rows; row++ {
		for column := range columns {
			if row < 0 {
				fmt.Fprint(&text, "x", column)
			} else {
				text.WriteString(s.cell(r, row, column))
			}
			text.WriteByte(",\n"[(column+1)/columns])
		}
	}
	return os.WriteFile(path, text.Bytes(), 0o600)
}

func (s sample) ours(path string) (float64, error) {
	least := math.Inf(1)
	for range s.repeats {
		start := time.Now()
		file, err := os.Open(path)
		if err != nil {
			return 0, err
		}
		table, err := backprop.ReadCSV(file)
		file.Close()
		if err != nil {
			return 0, err
		}
		least = min(least, time.Since(start).Seconds())
		if err := s.checkShape(table.Len(), len(table.Names())); err != nil {
			return 0, err
		}
	}
	return least, nil
}

func (s sample) pandas(path string) (seconds float64, err error) {
	command := exec.Command("peers/python", "csv/pandas_time.py", path, fmt.Sprint(s.repeats))
	command.Stderr = os.Stderr
	out, err := command.Output()
	if err != nil {
		return 0, err
	}
	var rows, cols int
	if _, err := fmt.Sscan(string(out), &rows, &cols, &seconds); err != nil {
		return 0, err
	}
	return seconds, s.checkShape(rows, cols)
}

func (s sample) checkShape(rows, cols int) error {
	if rows != s.rows || cols != columns {
		return fmt.Errorf("%s: read %d×%d, want %d×%d", s.name, rows, cols, s.rows, columns)
	}
	return nil
}

func run() error {
	folder, err := os.MkdirTemp("", "csv")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "sample.csv")
	fmt.Println("| Cells | Rows | Ours | pandas | Ratio |\n|---|---|---|---|---|")
	for _, s := range samples {
		if err := s.write(path); err != nil {
			return err
		}
		ours, err := s.ours(path)
		if err != nil {
			return err
		}
		theirs, err := s.pandas(path)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %d | %.3g ms | %.3g ms | %.1f× |\n", s.name, s.rows, 1e3*ours, 1e3*theirs, theirs/ours)
	}
	return nil
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
