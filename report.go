package backprop

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gonum.org/v1/gonum/mat"
)

// This file writes scores and other findings as text and as JSON.

// formatScore formats a score that is usually near 1, and may be missing.
func formatScore(v float64) string {
	switch {
	case math.IsNaN(v):
		return "-"
	case math.Abs(v) >= 1000:
		return fmt.Sprintf("%.4g", v)
	}
	return fmt.Sprintf("%.4f", v)
}

// alignColumns lays out lines of cells as a table, the first column to the left
// and the others to the right. Cells that would break the layout are quoted.
func alignColumns(lines [][]string) string {
	widths := make([]int, len(lines[0]))
	for _, line := range lines {
		for j, cell := range line {
			if strings.ContainsFunc(cell, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				line[j] = strconv.Quote(cell)
			}
			widths[j] = max(widths[j], utf8.RuneCountInString(line[j]))
		}
	}
	var text strings.Builder
	for i, line := range lines {
		if i > 0 {
			text.WriteByte('\n')
		}
		fmt.Fprintf(&text, "%-*s", widths[0], line[0])
		for j := 1; j < len(line); j++ {
			fmt.Fprintf(&text, "  %*s", widths[j], line[j])
		}
	}
	return text.String()
}

// MarshalJSON writes a missing or infinite number, which JSON lacks, as null.
func (s Scores) MarshalJSON() ([]byte, error) { return reportJSON(s) }

// MarshalJSON is as [Scores.MarshalJSON].
func (s ClassificationScores) MarshalJSON() ([]byte, error) { return reportJSON(s) }

// MarshalJSON is as [Scores.MarshalJSON].
func (s ClassScores) MarshalJSON() ([]byte, error) { return reportJSON(s) }

// MarshalJSON is as [Scores.MarshalJSON].
func (d Diagnosis) MarshalJSON() ([]byte, error) { return reportJSON(d) }

// MarshalJSON is as [Scores.MarshalJSON].
func (imp Importance) MarshalJSON() ([]byte, error) { return reportJSON(imp) }

// MarshalJSON is as [Scores.MarshalJSON].
func (n Novelty) MarshalJSON() ([]byte, error) { return reportJSON(n) }

// MarshalJSON writes Mean as a list of rows.
func (r Response) MarshalJSON() ([]byte, error) { return reportJSON(r) }

// MarshalJSON is as [Scores.MarshalJSON], and writes a matrix as a list of rows.
func (cv CrossValidation) MarshalJSON() ([]byte, error) { return reportJSON(cv) }

// MarshalJSON is as [CrossValidation.MarshalJSON], and leaves out the Experiment.
func (c Candidate) MarshalJSON() ([]byte, error) {
	return reportJSON(struct {
		Name            string
		Units           int
		CrossValidation CrossValidation
	}{c.Name, c.Units, c.CrossValidation})
}

func reportJSON(report any) ([]byte, error) { return json.Marshal(encodable(reflect.ValueOf(report))) }

// encodable turns a value whose fields are all exported into maps, lists and finite numbers.
func encodable(v reflect.Value) any {
	if m, ok := reflect.TypeAssert[*mat.Dense](v); ok && m != nil {
		rows := make([][]float64, m.RawMatrix().Rows)
		for i := range rows {
			rows[i] = m.RawRowView(i)
		}
		v = reflect.ValueOf(rows)
	}
	switch v.Kind() {
	case reflect.Float64:
		if !isFinite(v.Float()) {
			return nil
		}
	case reflect.Slice:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = encodable(v.Index(i))
		}
		return list
	case reflect.Struct:
		fields := map[string]any{}
		for field, value := range v.Fields() {
			fields[field.Name] = encodable(value)
		}
		return fields
	}
	return v.Interface()
}
