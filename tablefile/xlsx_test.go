package tablefile_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// workbook returns the file that build makes of a new one.
func workbook(build func(book *excelize.File)) string {
	book := excelize.NewFile()
	defer book.Close()
	build(book)
	return Must(book.WriteToBuffer()).String()
}

// fill writes rows from the given cell down, on a sheet that it makes if need be.
func fill(book *excelize.File, sheet string, column string, top int, rows ...[]any) {
	Must(book.NewSheet(sheet))
	for i, row := range rows {
		Must(0, book.SetSheetRow(sheet, fmt.Sprint(column, top+i), &row))
	}
}

func TestWorkbookLayouts(t *testing.T) {
	const first = "Sheet1"
	dressed := workbook(func(book *excelize.File) {
		fill(book, first, "B", 2, []any{"Yields of 2024"}, nil, []any{"site", "dose\n(mg)", nil, "yield"},
			[]any{"north", 0.5, nil, 7}, []any{nil, 1.234, nil, "n/a"}, nil,
			[]any{"south", 2, nil, 9}, []any{nil, 4, nil, 5})
		Must(0, book.MergeCell(first, "B2", "E2"))
		Must(0, book.MergeCell(first, "B5", "B6"))
		Must(0, book.MergeCell(first, "B8", "B9"))
	})
	totals := workbook(func(book *excelize.File) {
		fill(book, first, "A", 1, []any{"k\nind", "x"}, []any{"a", 1}, []any{"b", 2}, []any{"c", 4}, []any{"Total", 7})
	})
	several := workbook(func(book *excelize.File) {
		fill(book, "Notes", "A", 1, []any{"Made by us"}, []any{"in May"})
		fill(book, "Train", "A", 1, []any{"x"}, []any{1})
		fill(book, "Test", "A", 1, []any{"x"}, []any{2})
	})
	one := workbook(func(book *excelize.File) {
		fill(book, "Notes", "A", 1, []any{"Made by us"}, []any{"in May"})
		fill(book, "Lists", "A", 1, []any{"x"}, []any{1})
		fill(book, "Data", "A", 1, []any{"x"}, []any{2})
		Must(0, book.SetSheetVisible("Lists", false))
	})
	commas := workbook(func(book *excelize.File) {
		fill(book, first, "A", 1, []any{"stored", "typed"}, []any{1.234, "1,5"}, []any{2.345, "2,25"})
	})
	checkReadings(t, ".xlsx", []reading{
		{
			about: "a title, merged cells and blank lines", file: dressed,
			want: "site: north|north|south|south\ndose\n(mg): 0.5|1.234|2|4\nyield: 7||9|5",
		},
		{about: "totals", file: totals, refusal: "line 5"},
		{
			about: "totals skipped", file: totals, options: options{CSVOptions: csvOptions{SkipLines: []int{5}}},
			want: "k\nind: a|b|c\nx: 1|2|4",
		},
		{about: "several sheets", file: several, refusal: `set Options.Sheet to one of "Train", "Test"`},
		{about: "a named sheet", file: several, options: options{Sheet: "test"}, want: "x: 2"},
		{about: "an absent sheet", file: several, options: options{Sheet: "Tset"}, refusal: `no sheet "Tset"`},
		{about: "empty, hidden and notes", file: one, want: "x: 2"},
		{about: "a hidden sheet by name", file: one, options: options{Sheet: "Lists"}, want: "x: 1"},
		{about: "nothing", file: workbook(func(*excelize.File) {}), refusal: "no sheet has data"},
		{
			about: "typed decimal commas", file: commas, options: options{CSVOptions: csvOptions{Decimal: ','}},
			want: "stored: 1.234|2.345\ntyped: 1.5|2.25",
		},
		{
			about: "formulas", file: fixture("formulas.xlsx"),
			want: "x: 6|9|12\nthird: 0.75|1.125|1.5\nbig: false|true|true\nword: |yes|yes",
		},
		{about: "no stored values", file: fixture("formulas-uncomputed.xlsx"), refusal: "line 2, column 2"},
	})
}

func TestWorkbookGivesStoredValues(t *testing.T) {
	for _, c := range []struct {
		format string
		stored float64
		want   string
	}{
		{"0.0", 1.23456, "1.23456"},
		{"0%", 0.125, "0.125"},
		{`#,##0 "days"`, 45000, "45000"},
		{`0.0\ \m\m`, 2.5, "2.5"},
		{"[Red]General", 45000, "45000"},
		{"0.00E+00", 1.5e-20, "1.5e-20"},
		{"[h]:mm", 1.5, "1.5"},
		{"d/m/yy", 45351, "2024-02-29"},
		{"mmm", 45351, "2024-02-29"},
		{`[$-804]yyyy"年"m"月"d"日"`, 45351.75, "2024-02-29 18:00:00"},
		{"yyyy-mm-dd", 59, "1900-02-28"},
		{"yyyy-mm-dd", 61, "1900-03-01"},
		{"h:mm AM/PM", 0.5625, "13:30:00"},
		{"mm:ss.000", 1.25 / 86400, "00:00:01.250"},
		{"hh:mm", 45351.99999999999, "2024-03-01"},
	} {
		file := workbook(func(book *excelize.File) {
			fill(book, "Sheet1", "A", 1, []any{"n", "v"}, []any{1, c.stored})
			style := Must(book.NewStyle(&excelize.Style{CustomNumFmt: &c.format}))
			Must(0, book.SetCellStyle("Sheet1", "B2", "B2", style))
		})
		checkReadings(t, ".xlsx", []reading{{about: c.format, file: file, want: "n: 1\nv: " + c.want}})
	}
}

// rawWorkbook returns the least workbook that holds a sheet and shared strings. Style 1 is a date.
func rawWorkbook(sheet, shared string) string {
	var file strings.Builder
	archive := zip.NewWriter(&file)
	for name, text := range map[string]string{
		"_rels/.rels": `<R><Relationship Type="/officeDocument" Target="/a/book.xml"/></R>`,
		"a/_rels/book.xml.rels": `<R><Relationship Id="1" Type="/worksheet" Target="../sheet.xml"/>` +
			`<Relationship Type="/sharedStrings" Target="text.xml"/>` +
			`<Relationship Type="/styles" Target="styles.xml"/></R>`,
		"a/book.xml":   `<workbook><sheets><sheet name="S" r:id="1"/></sheets></workbook>`,
		"a/styles.xml": `<s><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></s>`,
		"a/text.xml":   shared,
		"sheet.xml":    sheet,
	} {
		Must(io.WriteString(Must(archive.CreateHeader(&zip.FileHeader{Name: name})), text))
	}
	Must(0, archive.Close())
	return file.String()
}

const (
	rareShared = `<?xml version="1.0"?><sst><si/><si><r><t>東</t></r><r><t xml:space="preserve">京 a</t></r>` +
		`<rPh sb="0" eb="1"><t>トウ</t></rPh></si><si><t>&lt;&#233;_x000A_b_x005F_x0041_</t></si></sst>`
	rareSheet = `<x:sheetData><!-- <row> isn't here --><x:row>
		<x:c t="inlineStr"><x:is><x:t><![CDATA[a<b]]></x:t></x:is></x:c>
		<x:c t = 'str' note="1>0"><x:f>"x"</x:f><x:v>x</x:v></x:c><x:c t="s"><x:v>1</x:v></x:c></x:row>
		<x:row r="3"><x:c t="s"><x:v>2</x:v></x:c><x:c><x:v>1.1000000000000001</x:v></x:c>
		<x:c s="1"><x:v>45351</x:v></x:c></x:row>
		<x:row><x:c/><x:c r="B4"><x:v>12.0</x:v></x:c><x:c s="1"><x:v>45351.5</x:v></x:c></x:row></x:sheetData>
		<x:mergeCell ref="A3:A9"/>`
)

func TestWorkbookXML(t *testing.T) {
	checkReadings(t, ".xlsx", []reading{
		{
			about: "rare forms", file: rawWorkbook(rareSheet, rareShared),
			want: "a<b: <é\nb_x0041_|<é\nb_x0041_\nx: 1.1|12\n東京 a: 2024-02-29 00:00:00|2024-02-29 12:00:00",
		},
		{
			about: "a merged date alone", want: "column1: 2024-02-29",
			file:    rawWorkbook(`<row><c s="1"><v>45351</v></c></row><row/><mergeCell ref="A1:B1"/>`, ""),
			options: options{CSVOptions: csvOptions{Header: -1}},
		},
		{about: "a lost string", file: rawWorkbook(`<row><c t="s"><v>9</v></c></row>`, ""), refusal: "damaged"},
		{about: "rows out of order", file: rawWorkbook(`<row r="2"/><row r="1"/>`, ""), refusal: "damaged"},
		{about: "cut short", file: rawWorkbook(`<row><c><v>1</v></c></row><ro`, ""), refusal: "damaged"},
		{
			about:   "a far corner",
			file:    rawWorkbook(`<row><c><v>1</v></c></row><row r="99999"><c r="XFD99999"><v>1</v></c></row>`, ""),
			refusal: "limit",
		},
	})
}

func TestTextInAWorkbookStaysText(t *testing.T) {
	table := Must(backprop.ReadCSV(strings.NewReader("=a,zip,n,day\n=1+1,007,1.50,2024-02-29\n@b,1,2,2024-03-01\n")))
	book := Must(excelize.OpenReader(bytes.NewReader(encoded(".xlsx", table))))
	defer book.Close()
	for cell, want := range map[string]string{"A1": "=a", "A2": "=1+1", "B2": "007", "C2": "1.5", "D2": "2024-02-29"} {
		typ := Must(book.GetCellType("Sheet1", cell))
		isText := typ == excelize.CellTypeSharedString || typ == excelize.CellTypeInlineString
		got, formula := Must(book.GetCellValue("Sheet1", cell)), Must(book.GetCellFormula("Sheet1", cell))
		if got != want || formula != "" || isText != (cell < "C") {
			t.Errorf("%s is %q, with formula %q; text: %t", cell, got, formula, isText)
		}
	}
}

func FuzzWorkbook(f *testing.F) {
	f.Add(rareSheet, rareShared)
	f.Fuzz(func(t *testing.T, sheet, shared string) {
		checkDecodes(t, ".xlsx", []byte(rawWorkbook(sheet, shared)))
	})
}
