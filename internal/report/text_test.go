package report

import "testing"

func TestTableAlignsByWidthOnATerminal(t *testing.T) {
	// A Chinese character takes two cells, and a combining accent none.
	got := Table([][]string{{"input", "去除率"}, {"臭氧", "1"}, {"e\u0301", "22"}})
	want := "input  去除率\n臭氧        1\ne\u0301          22"
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
