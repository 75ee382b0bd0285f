package tablefile_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/tablefile"
)

type (
	options    = tablefile.Options
	csvOptions = backprop.CSVOptions
)

// spell gives a line for each column, such as "x: 1|2|" for 1, 2 and a gap, or else the error.
func spell(table *backprop.Table, err error) string {
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, name := range table.Names() {
		texts, err := table.Strings(name)
		if err != nil {
			return err.Error()
		}
		lines = append(lines, name+": "+strings.Join(texts, "|"))
	}
	return strings.Join(lines, "\n")
}

// A reading is a file, and its table as spell gives it or a part of its error.
type reading struct {
	about   string
	file    string // the contents
	options options
	want    string
	refusal string
}

func checkReadings(t *testing.T, extension string, readings []reading) {
	t.Helper()
	for _, r := range readings {
		table, err := tablefile.Decode(strings.NewReader(r.file), extension, r.options)
		got := spell(table, err)
		if r.refusal != "" && (err == nil || !strings.Contains(got, r.refusal)) {
			t.Errorf("%s: got\n%s\nwant an error with %q", r.about, got, r.refusal)
		}
		if r.refusal == "" && got != r.want {
			t.Errorf("%s: got\n%s\nwant\n%s", r.about, got, r.want)
		}
	}
}

func encoded(name string, table *backprop.Table) []byte {
	var file bytes.Buffer
	if err := tablefile.Encode(&file, name, table); err != nil {
		panic(err)
	}
	return file.Bytes()
}
