package series

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// texts returns a column of the values between bars.
func texts(values string) *Column {
	c := OfStrings("c", strings.Split(values, "|"))
	return &c
}

// fromFile is texts for a file with decimal points.
func fromFile(t *testing.T, values string) *Column {
	t.Helper()
	c := texts(values)
	d := Draft{Column: *c, Size: c.Len(), PlainMark: '.'}
	if err := d.Interpret('.'); err != nil {
		t.Fatal(err)
	}
	return &d.Column
}

// wantResult compares a result as it prints, or finds want in the error.
func wantResult(t *testing.T, input string, got any, err error, want string) {
	t.Helper()
	if err != nil && !strings.Contains(err.Error(), want) || err == nil && fmt.Sprint(got) != want {
		t.Errorf("%.80q: got %v, %v; want %s", input, got, err, want)
	}
}

func TestCategories(t *testing.T) {
	for values, want := range map[string]string{
		"10|2.0||2.0":    "[1 0 -1 0] [2.0 10]",
		"b||B|b":         "[1 -1 0 1] [B b]",
		"042|0042|42|7":  "[2 3 1 0] [7 42 042 0042]",
		"1.10|1.1|1.2":   "[1 0 2] [1.1 1.10 1.2]",
		"12E3|12000":     "[1 0] [12000 12E3]",
		"0|-0":           "[0 0] [0]",
		"1|1.0|0":        "both 1 and 1.0",
		"1|1.0|1.1|1.10": "[0 1 2 3] [1 1.0 1.1 1.10]",

		"-90071992547409931|-90071992547409932": "[1 0] [-90071992547409932 -90071992547409931]",
	} {
		c := fromFile(t, values)
		codes, levels, err := c.Categories()
		wantResult(t, values, fmt.Sprint(codes, levels), err, want)
		if got := NewLevelIndex(levels).Column(c); err == nil && !slices.Equal(got, codes) {
			t.Errorf("%s: the index finds %v", values, got)
		}
	}
	picked := fromFile(t, "b|gone|a").Rows([]int{0, 2})
	_, levels, err := picked.Categories()
	wantResult(t, "picked rows", levels, err, "[a b]")
	if NumbersTellApart([]string{"1.1", "1.10"}) || !NumbersTellApart([]string{"1", "01.5", "a", "b"}) {
		t.Error("NumbersTellApart is wrong")
	}
	wantResult(t, "cases", DifferingInCase([]string{"A", "b", "a", "a.", "c"}), nil, "[[A a a.]]")
}

func TestLevelIndexMatchesColumnsOfEitherKind(t *testing.T) {
	index := NewLevelIndex([]string{"007", "1.1", "1.10", "None", "é", "2.0"})
	for values, want := range map[string][]int32{
		"007|7|1.10|1.1|2|3|None|NA": {0, 0, 2, 1, 5, Unseen, 3, Missing},
		"e\u0301|x|y|2":              {4, Unseen, Unseen, 5},
		"NA|NA":                      {Missing, Missing},
		"None":                       {3},
	} {
		if got := index.Column(fromFile(t, values)); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", values, got, want)
		}
	}
	find := func() { _, _, _ = index.Text(" é"), index.Text("New"), index.Number(2) }
	if n := testing.AllocsPerRun(10, find); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAsNumbers(t *testing.T) {
	many := ""
	for i := range 30 {
		many += fmt.Sprint(i, ".5|")
	}
	for values, want := range map[string]string{
		"1.234|NA||007|None": "[1.234 NaN NaN 7 NaN]",
		"12%|$1,200.5":       "[0.12 1200.5]",
		"1,5|1,234":          "[1.5 1.234]",
		"1,234|5":            "could be 1234 or 1.234",
		many + "oops":        `"oops" is not a finite number`,
		"1|2|3|4+":           "text",
		"true|false":         "text",
		"NA|":                "text",
	} {
		c := texts(values)
		var got any = "text"
		numeric, err := c.AsNumbers()
		if numeric != nil {
			got, err = numeric.Floats()
			later, laterErr := c.Floats()
			wantResult(t, values, later, laterErr, want)
		}
		wantResult(t, values, got, err, want)
		if fresh := texts(values); !slices.Equal(c.Codes, fresh.Codes) || !slices.Equal(c.Words, fresh.Words) {
			t.Errorf("%q: the text has changed", values)
		}
	}
	picked := texts("1,234|12%").Rows([]int{1})
	_, err := picked.Floats()
	wantResult(t, "picked rows", nil, err, `column "c": "1,234" could be`)

	declared := Draft{Column: *texts("1|2")}
	declared.DeclareText()
	if numeric, _ := declared.AsNumbers(); numeric != nil {
		t.Error("declared text became numbers")
	}
}
