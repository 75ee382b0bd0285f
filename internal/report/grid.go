package report

import (
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"
)

// mostShown is how many numbers of a row, and rows of a matrix, are printed.
const mostShown = 8

// List prints the first few of some numbers.
func List(numbers []float64) string { return strings.Join(firstCells(numbers), " ") }

func firstCells(numbers []float64) (cells []string) {
	for _, v := range numbers[:min(len(numbers), mostShown)] {
		if v == 0 {
			v = 0 // not −0
		}
		cells = append(cells, Number(v))
	}
	if len(numbers) > mostShown {
		cells = append(cells, "…")
	}
	return cells
}

// A Grid is labelled rows of numbers, of any lengths, that print in columns.
type Grid struct{ lines [][]string }

// Add adds the first few numbers as a row, if there are any.
func (g *Grid) Add(label string, numbers []float64) {
	if len(numbers) > 0 {
		g.lines = append(g.lines, append([]string{label}, firstCells(numbers)...))
	}
}

// AddMatrix adds the first few rows of m, which may be nil.
func (g *Grid) AddMatrix(label string, m *mat.Dense) {
	if m == nil {
		return
	}
	rows, _ := m.Dims()
	for i := range min(rows, mostShown) {
		g.Add(label, m.RawRowView(i))
		label = ""
	}
	if rows > mostShown {
		g.lines = append(g.lines, []string{"", "…"})
	}
}

func (g Grid) String() string {
	if g.lines == nil {
		return ""
	}
	var padded [][]string
	for _, line := range g.lines {
		padded = append(padded, slices.Concat(line, make([]string, mostShown+2-len(line))))
	}
	lines := strings.Split(Table(padded), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.Join(lines, "\n")
}
