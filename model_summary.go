package backprop

import (
	"fmt"
	"slices"
	"strings"
)

// summaryItems is how many inputs a summary lists.
const summaryItems = 12

// summarizeModel is the String of a Regressor or a Classifier.
func summarizeModel(m *tableModel, err error) string {
	if err != nil {
		return err.Error()
	}
	kind := "Regressor"
	if m.classifies() {
		kind = "Classifier"
	}
	lines := []string{fmt.Sprintf("%s of %s, fitted on %d rows", kind, quoteSomeNames(m.Targets), m.Rows)}
	list := func(title string, n, most int, item func(i int) string) {
		lines = append(lines, title)
		for i := range min(n, most) {
			lines = append(lines, "  "+item(i))
		}
		if n > most {
			lines = append(lines, fmt.Sprintf("  and %d more", n-most))
		}
	}
	if m.classifies() {
		lines = append(lines, "Classes: "+quoteSomeNames(m.Classes))
	}
	e := &m.Encoding
	list("Inputs:", len(e.Columns), summaryItems, func(j int) string { return e.Columns[j].summary() })
	if e.Projection != nil {
		lines = append(lines, fmt.Sprintf("The %d numeric inputs are reduced to %s", e.Numbers, counted(e.numericWidth(), "principal component")))
	}
	lines = append(lines, m.Notes...)
	list("Networks:", len(m.Recipes), summaryItems/3, func(j int) string {
		if len(m.Recipes) > 1 {
			return fmt.Sprintf("%.60s: %s", m.Targets[j], m.Recipes[j])
		}
		return m.Recipes[j]
	})
	list("Held out while fitting:", len(m.Targets), summaryItems/3, m.heldOutSummary)
	return strings.Join(lines, "\n")
}

func (c *inputColumn) summary() string {
	text := fmt.Sprintf("%.6g to %.6g", c.Min, c.Max)
	if c.isCategory() {
		if text = fmt.Sprintf("%d categories", len(c.Levels)); len(c.Levels) <= 4 {
			text = quoteSomeNames(c.Levels)
		}
		slots := slices.Sorted(slices.Values(c.LevelSlots))
		if distinct := len(slices.Compact(slots)); distinct < len(c.Levels) {
			text += fmt.Sprintf(", pooled into %d", distinct)
		}
	}
	if c.HadMissing {
		text += ", some missing"
	}
	return fmt.Sprintf("%.60s: %s", c.Name, text)
}

func (m *tableModel) heldOutSummary(j int) string {
	switch r := m.HeldOut[j]; {
	case r.Rows == 0:
		return fmt.Sprintf("%.60s: no rows", m.Targets[j])
	case m.classifies():
		return fmt.Sprintf("accuracy %.1f%%, log-loss %.3g on %s", 100*r.Accuracy, r.LogLoss, counted(r.Rows, "row"))
	default:
		return fmt.Sprintf("%.60s: RMSE %.4g, R² %.4f on %s", m.Targets[j], r.RMSE*m.Scale[j], r.R2, counted(r.Rows, "row"))
	}
}
