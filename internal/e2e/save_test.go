package e2e

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

func TestCategoriesBeyondTheDescriptionsLimitAreSaved(t *testing.T) {
	const levels = 6000
	padding := strings.Repeat("<", 1000) // in JSON each takes six bytes: 72 MB in all
	level := func(i int) string { return fmt.Sprint(i%levels, padding) }
	table := Must(NewTable(
		columnOf("a", 2*levels, level),
		columnOf("b", 2*levels, func(i int) string { return level(i + i/levels) }),
		FloatColumn("y", NumbersOf(NormalMatrix(2*levels, 1, 1)))))
	options := briefFit()
	options.Categories = []string{"a", "b"}
	reg := Must(FitRegressor(t.Context(), table, []string{"y"}, options))
	loaded := Must(LoadRegressor(bytes.NewReader(SavedBytes(t, reg))))
	some := table.Rows([]int{0, 1, levels - 1, levels + 7})
	WantNear(t, "the predictions", NumbersOf(Must(loaded.Predict(some))), NumbersOf(Must(reg.Predict(some))), 0)
}
