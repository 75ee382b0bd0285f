package tablefile_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"

	"github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
	"github.com/backprop/backprop/tablefile"
)

func TestJSONLines(t *testing.T) {
	checkReadings(t, ".jsonl", []reading{
		{
			about: "keys that come and go",
			file:  "\ufeff{\"b\":1,\"a\":\"x\"}\r\n\r\n{\"c\":true,\"b\":2.5}\n{}\n{\"b\":null}",
			want:  "b: 1|2.5||\na: x|||\nc: |true||",
		},
		{
			about: "nesting", file: `{"p":null,"l":[1, ["]"]]}` + "\n" + `{"p":{"x":1,"q":{"y":"\u00e9"}}}`,
			want: "l: [1,[\"]\"]]|\np.x: |1\np.q.y: |é",
		},
		{about: "a null object first", file: "{\"p\":null}\n{\"p\":{\"x\":1}}", want: "p.x: |1"},
		{about: "Python's NaN", file: "{\"x\":NaN}\n{\"x\":1.5e3}", want: "x: |1500"},
		{about: "a long integer", file: `{"id":9007199254740993}`, want: "id: 9007199254740993"},
		{
			about: "options", file: "{\"x\":-999,\"s\":\"\xe9\"}\nnot JSON\n{\"x\":1.234}",
			options: options{CSVOptions: csvOptions{
				Missing: []string{"-999"}, SkipLines: []int{2}, Encoding: charmap.Windows1252,
			}},
			want: "x: |1.234\ns: é|",
		},
		{about: "not UTF-8", file: "{\"s\":\"\xe9\"}", refusal: "CSVOptions.Encoding"},
		{about: "an array", file: `[{"x":1}]`, refusal: "lines=True"},
		{about: "cut short", file: "{\"x\":1}\n{\"x\":1", refusal: "line 2: the object does not end"},
		{about: "two on a line", file: `{"x":1}{"x":2}`, refusal: "not valid JSON"},
		{about: "a bare word", file: `{"x":yes}`, refusal: `"yes" is not valid JSON`},
		{about: "a decimal comma", file: `{"x":1,5}`, refusal: `"5" is not valid JSON`},
		{about: "a key twice", file: `{"x":1,"x":2}`, refusal: "comes twice"},
		{about: "endless nesting", file: strings.Repeat(`{"a":`, 5000), refusal: "limit"},
		{about: "nothing", file: "\n", refusal: "no values"},
	})
}

func TestARFF(t *testing.T) {
	const header = "@RELATION r\n@Attribute 'my class'{'a b',NA, 1}\n" +
		"@attribute\tx REAL % a note\n@attribute s string\n@DATA\n"
	checkReadings(t, ".arff", []reading{
		{about: "comments", file: fixture("commented.arff"), want: "dose: 0.5|0.7|0.2\nyield: 7|8|6"},
		{
			about: "quotes and gaps", file: header + `'a b', 1.5 ,'it\'s, 5%'` + "\nNA,?,'?' % why\n1\t2\t\"q r\"\n",
			want: "my class: a b|NA|1\nx: 1.5||2\ns: it's, 5%|?|q r",
		},
		{
			about: "sparse rows", file: header + "{1 3, 2 'w'}\n{0 NA}\n{}",
			want: "my class: a b|NA|a b\nx: 3|0|0\ns: w||",
		},
		{about: "a short row", file: header + "1,2\n", refusal: "line 6: the row does not have a value for each"},
		{about: "a weight", file: header + "1,2,w,{3}\n", refusal: "and nothing else"},
		{about: "an index too far", file: header + "{3 1}\n", refusal: "not the index"},
		{about: "relations", file: "@attribute bag relational\n", refusal: `of type "relational"`},
		{about: "CSV", file: "x,y\n1,2\n", refusal: "line 1"},
	})
	dated := "@attribute day date \"dd/MM/yyyy\"\n@attribute k {1,2}\n@data\n01/02/2024,1\n"
	table := Must(tablefile.Decode(strings.NewReader(dated), ".arff"))
	if day := Must(table.Times("day"))[0]; day.Month() != 2 || Must(table.Kind("k")) != backprop.KindText {
		t.Errorf("got %v in\n%v", day, table)
	}
}

func TestParquetTypes(t *testing.T) {
	checkReadings(t, ".parquet", []reading{
		{about: "pyarrow's", file: fixture("types.parquet"), want: `single: 0.1||3.4e+38
half: 1.5|-0.25|2048
small: -128||127
unsigned: 4294967295|0|
long: 9007199254740993||-5
money: -12.34||0.1
truth: true||false
category: b||b
date: 1950-01-02||2024-02-29
clock: 01:02:03||23:00:00
nothing: ||
id: 00000000-0000-0000-0000-0000000000ff||
list: [1,2]||[3]
place.city: Oslo||
place.floor: 2||3`},
	})
	table := Must(tablefile.Read("testdata/zoned.parquet"))
	if names := table.Names(); names[0] != "column1" || Must(table.Times("when"))[0].Hour() != 9 {
		t.Errorf("pandas's index and zone: got\n%s", spell(table, nil))
	}
}

func TestMATLAB(t *testing.T) {
	const numbers = "X_1: 0.1||0.3|-0.000000004\nX_2: 10|20|30|40\ny: 1|0|0|300"
	const all = numbers + "\nkind: a|β||a b"
	pick := func(names ...string) options { return options{Variables: names} }
	rows, workspace := fixture("rows.mat"), fixture("workspace.mat")
	bigEndian := strings.Repeat(" ", 124) + "\x01\x00MI" + "\x00\x00\x00\x0e\x00\x00\x00\x30" +
		"\x00\x00\x00\x06\x00\x00\x00\x08\x00\x00\x00\x06\x00\x00\x00\x00" + // doubles
		"\x00\x00\x00\x05\x00\x00\x00\x08\x00\x00\x00\x02\x00\x00\x00\x01" + // 2 × 1
		"\x00\x01\x00\x01v\x00\x00\x00" + "\x00\x04\x00\x03\x01\x02\xff\xfe" // stored as int16
	checkReadings(t, ".mat", []reading{
		{about: "a row for each sample", file: rows, want: all},
		{about: "a column for each sample", file: fixture("columns.mat"), want: all},
		{about: "big-endian", file: bigEndian, want: "v: 258|-2"},
		{about: "chosen", file: rows, options: pick("y"), want: "y: 1|0|0|300"},
		{
			about: "transposed", file: fixture("columns.mat"),
			options: options{Variables: []string{"X"}, Transpose: true},
			want:    "X_1: 0.1||0.3|-0.000000004\nX_2: 10|20|30|40",
		},
		{
			about: "a code for no value", file: rows,
			options: options{CSVOptions: csvOptions{Missing: []string{"300"}}},
			want:    strings.Replace(all, "|300", "|", 1),
		},
		{
			about: "a struct", file: workspace, options: pick("data"),
			want: "data." + strings.ReplaceAll(numbers, "\n", "\ndata."),
		},
		{about: "a field", file: workspace, options: pick("data.y"), want: "data.y: 1|0|0|300"},
		{about: "complex", file: workspace, refusal: `"z" is complex; set Options.Variables`},
		{about: "a cube", file: workspace, options: pick("cube"), refusal: "more than two dimensions"},
		{about: "other lengths", file: workspace, options: pick("data", "other"), refusal: `"other" (1×7)`},
		{about: "absent", file: rows, options: pick("Y"), refusal: `no variable "Y"`},
		{about: "cut short", file: rows[:len(rows)-9], refusal: "damaged or cut short"},
		{about: "cut in a tag", file: rows[:132], refusal: "damaged or cut short"},
		{about: "version 7.3", file: strings.Repeat(" ", 124) + "\x00\x02IM", refusal: "7.3, which is HDF5; save it"},
		{about: "Octave's text", file: "# Created by Octave\n", refusal: "'-v7'"},
	})
}
