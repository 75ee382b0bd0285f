// Package report writes findings as text and as JSON.
package report

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
)

// Number formats a number of any size to four [Digits].
func Number(v float64) string { return Digits(v, 4) }

// Digits is %g with a precision, but it writes a price such as 615700 in full.
func Digits(v float64, digits int) string {
	const longest = 1e9
	text := strconv.FormatFloat(v, 'g', digits, 64)
	if strings.Contains(text, "e+") && math.Abs(v) < longest {
		return strconv.FormatFloat(v, 'f', min(digits, 0), 64)
	}
	return text
}

// Score formats a score that is usually near 1, and may be missing.
func Score(v float64) string {
	switch {
	case math.IsNaN(v):
		return "-"
	case math.Abs(v) >= 1000:
		return Number(v)
	}
	return fmt.Sprintf("%.4f", v)
}

// Percent formats a share that may be missing.
func Percent(share float64) string {
	if math.IsNaN(share) {
		return "-"
	}
	return Number(100*share) + "%"
}

// Table aligns lines of cells by their width on a terminal, the first column to the
// left and the others to the right. Cells that would break the layout are quoted.
func Table(lines [][]string) string {
	widths := make([]int, len(lines[0]))
	for _, line := range lines {
		for j, cell := range line {
			if strings.ContainsFunc(cell, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				line[j] = strconv.Quote(cell)
			}
			widths[j] = max(widths[j], uniseg.StringWidth(line[j]))
		}
	}
	var text strings.Builder
	for i, line := range lines {
		if i > 0 {
			text.WriteByte('\n')
		}
		padding := func(j int) string { return strings.Repeat(" ", widths[j]-uniseg.StringWidth(line[j])) }
		text.WriteString(line[0] + padding(0))
		for j := 1; j < len(line); j++ {
			text.WriteString("  " + padding(j) + line[j])
		}
	}
	return text.String()
}

// Count prints a number of things.
func Count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}

// Names lists as many names as fit in a message.
func Names(names []string) string {
	const most = 30
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.60q", name))
	}
	list := strings.Join(quoted, ", ")
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return list
}

// Literal prints a setting as the literal that builds it, without its zero fields.
func Literal(setting any) string { return literal(reflect.ValueOf(setting)) }

func literal(v reflect.Value) string {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() == reflect.Pointer {
		return v.Type().String() // not followed: it may lead in a circle
	}
	if v.Kind() != reflect.Struct {
		return fmt.Sprint(v)
	}
	var fields []string
	for field, value := range v.Fields() {
		if field.IsExported() && !value.IsZero() {
			fields = append(fields, field.Name+": "+literal(value))
		}
	}
	return v.Type().Name() + "{" + strings.Join(fields, ", ") + "}"
}
