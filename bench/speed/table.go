package main

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"
)

// A row is the outcome of one workload. A result that is lacking has no Seconds.
type row struct {
	workload
	ours, peer result
	failed     bool // someone crashed or gave a wrong answer
}

// ratio is how many times faster we are, or 0 if that is not known.
func (r row) ratio() float64 {
	if r.failed || r.ours.Seconds == 0 {
		return 0
	}
	return r.peer.Seconds / r.ours.Seconds
}

var headings = []string{
	"Workload", "Job", "Ours", "Threads", "Fastest peer", "Its time", "Ratio", "Share of FMA peak",
}

// cells follows headings. peak is the GFLOP/s of one core, or 0.
func (r row) cells(peak float64) []string {
	when := func(known bool, format string, args ...any) string {
		if !known {
			return ""
		}
		return fmt.Sprintf(format, args...)
	}
	ratio, timed := r.ratio(), r.ours.Seconds > 0
	return []string{
		r.name,
		r.String() + when(r.layout != "", ", %s", r.layout),
		duration(r.ours.Seconds),
		when(timed, "%d", r.ours.Threads),
		r.peer.Name,
		duration(r.peer.Seconds),
		when(ratio > 0, "%.2f×", ratio) + when(r.failed, "failed"),
		when(timed && peak > 0, "%.0f%%", 100*r.flops()/r.ours.Seconds/(2*peak*1e9)),
	}
}

// markdown lays the rows out as a table, less its empty columns, above the ratios' geometric mean.
func markdown(rows []row, peak float64) string {
	lines := [][]string{headings, slices.Repeat([]string{"---"}, len(headings))}
	var ratios []float64
	for _, r := range rows {
		lines = append(lines, r.cells(peak))
		if r.ratio() > 0 {
			ratios = append(ratios, r.ratio())
		}
	}
	var b strings.Builder
	for _, line := range lines {
		for j, cell := range line {
			if slices.ContainsFunc(lines[2:], func(cells []string) bool { return cells[j] != "" }) {
				b.WriteString("| " + cell + " ")
			}
		}
		b.WriteString("|\n")
	}
	if len(ratios) > 0 {
		fmt.Fprintf(&b, "\nGeometric mean of %d ratios: %.2f×. Lowest: %.2f×.\n",
			len(ratios), stat.GeometricMean(ratios, nil), slices.Min(ratios))
	}
	return b.String()
}

// duration writes seconds to three digits, and 0 as nothing.
func duration(seconds float64) string {
	if seconds == 0 {
		return ""
	}
	value := seconds * 1e9
	for _, unit := range []string{"ns", "µs", "ms"} {
		if value < 999.5 {
			return fmt.Sprintf("%.3g %s", value, unit)
		}
		value /= 1000
	}
	return fmt.Sprintf("%.3g s", seconds)
}
