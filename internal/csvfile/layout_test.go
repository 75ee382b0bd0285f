package csvfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func TestGivesTheCleanFilesResult(t *testing.T) {
	const (
		header = "site,dose,mass\n"
		body   = "north,1.5,1200\nsouth,,3400\nnorth,-0.25,560\n"
		clean  = header + body
		want   = `site["north" "south" "north"] dose[1.5 NaN -0.25] mass[1200 3400 560]`
	)
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(swap(",", "\t", "\n", "\r\n"))
	for name, text := range map[string]string{
		"clean":            clean,
		"semicolons":       swap(",", ";"),
		"tabs":             swap(",", "\t"),
		"bars":             swap(",", "|"),
		"spaces":           swap(",,", " ? ", ",", " \t ", "\n", " \n  "),
		"quoted spaces":    swap(",,", ` "" `, ",", "  ", "north", `"north"`, "\n", " \n"),
		"decimal commas":   swap(",", ";", ".", ","),
		"quoted commas":    swap("1.5", `"1,5"`, "-0.25", `"-0,25"`),
		"thousands":        swap("1200", `"1,200"`, "3400", `"3,400"`),
		"thousands points": swap(",", ";", ".", ",", "1200", "1.200"),
		"CRLF":             swap("\n", "\r\n"),
		"CR":               swap("\n", "\r"),
		"no last line end": strings.TrimSpace(clean),
		"BOM":              "\ufeff" + clean,
		"UTF-16":           utf16,
		"padding":          swap(",", " ,\u00a0"),
		"padded quotes":    swap("north", ` "north" `, "1.5", ` "1.5"`),
		"blank rows":       swap("\n", "\n\n  \n,,\n"),
		"empty columns":    swap("\n", ",,\n"),
		"commas in rows":   header + strings.ReplaceAll(body, "\n", ",\n"),
		"commas in header": "site,dose,mass,,\n" + body,
		"title":            "Trial 7, first run\n" + clean,
		"quoted title":     "\"Big\" trial\n\n" + clean,
		"padded title":     "Trial,,\n,,\n" + clean,
		"settings":         "Rows,3,\nBy,Ann,\n,,\n" + clean,
		"comments":         "# one, two, three\n" + clean,
		"commented header": "# " + swap(",,", " nan ", ",", " "),
		"sep line":         "sep=;\n" + swap(",", ";"),
		"NA":               swap(",,", ",NA,"),
		"None":             swap(",,", ",None,"),
		"dash":             swap(",,", ",-,"),
		"exponents":        swap("1200", "1.2E+03", "560", "56e1"),
	} {
		table, err := Read(iotest.OneByteReader(strings.NewReader(text)), Options{})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := dump(table); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestLayouts(t *testing.T) {
	for text, want := range map[string]string{
		"1,2\n3,4\n":                              `column1[1 3] column2[2 4]`,
		"Title\n\n1,a\n3,b\n":                     `column1[1 3] column2["a" "b"]`,
		"1,5;2,5\n3,5;4,5\n":                      `column1[1.5 3.5] column2[2.5 4.5]`,
		"1,5 2,5\n3,5 4,5\n":                      `column1[1.5 3.5] column2[2.5 4.5]`,
		"1.  2\t\"a b\"\n3.  ?\t\"c\"\n":          `column1[1 3] column2[2 NaN] column3["a b" "c"]`,
		"x\t\ny\t1\nz\t2\n":                       `column1["x" "y" "z"] column2[NaN 1 2]`,
		"x;1\ny;\n":                               `column1["x" "y"] column2[1 NaN]`,
		"My data\n1;2;1 May\n3;4;2 May\n":         `column1[1 3] column2[2 4] column3["1 May" "2 May"]`,
		"Run\t\nt (s)\tx\n1/1 10:00\t2\n":         `t (s)["1/1 10:00"] x[2]`,
		"full name\nAnn Lee\n":                    `full name["Ann Lee"]`,
		"Data\n1\t2\n3\t\n4\t5\n":                 `column1[1 3 4] column2[2 NaN 5]`,
		"Run 3, B\n\na b c\n1 2 3\n":              `a[1] b[2] c[3]`,
		"a \"b c\"\nx \"y z\"\n":                  `a["x"] b c["y z"]`,
		"a,b\n":                                   `a[] b[]`,
		"body mass\n1\n2\n":                       `body mass[1 2]`,
		"name\nAnn Lee\nBo Yu\n":                  `name["Ann Lee" "Bo Yu"]`,
		"x,y\nx,n\nz,y\n":                         `column1["x" "x" "z"] column2["y" "n" "y"]`,
		",kind\n0,a\n1,b\n":                       `column1[0 1] kind["a" "b"]`,
		",column1\n5,1\n6,2\n":                    `column1_[5 6] column1[1 2]`,
		"T,t\n1,2\n":                              `T[1] t[2]`,
		"k,list\nx,1;2;3\ny,4;5;6\n":              `k["x" "y"] list["1;2;3" "4;5;6"]`,
		"m, kg;h, cm\n1,5;2\n3;4\n":               `m, kg[1.5 3] h, cm[2 4]`,
		"a,b\n1,None\n2,Low\n3,NA\n":              `a[1 2 3] b["None" "Low" ""]`,
		"a,b\n1,\n2,\n":                           `a[1 2] b[NaN NaN]`,
		"a,b\n1,007\n2,x\n3,y\n4,1.10\n5,z":       `a[1 2 3 4 5] b["007" "x" "y" "1.10" "z"]`,
		"a;b\n1,234;0,5\n2,345;1\n":               `a[1.234 2.345] b[0.5 1]`,
		"a;b\n1,230;0,5\n0;1\n":                   `a[1.23 0] b[0.5 1]`,
		"1,2\n5,3\n4,9\n6,4\n2,5\n3,6\n":          `column1[1 5 4 6 2 3] column2[2 3 9 4 5 6]`,
		"a\n1\n\"\"\n\n3\n":                       `a[1 NaN 3]`,
		"a\n\"\"\nx\n\"y\"\"\"\n\"\"\n \n":        `a["" "x" "y\"" ""]`,
		"a\n\"\"\n1\n2\n":                         `a[NaN 1 2]`,
		"Title\n\"\"\na,b\n1,2\n\"\"\n":           `a[1] b[2]`,
		"\"\"\n1\n2\n":                            `column1[NaN 1 2]`,
		"day\n2 Jan 2020\n3 Jan 2020\n":           `day["2 Jan 2020" "3 Jan 2020"]`,
		"2020-01-02\n2020-01-03\n":                `column1["2020-01-02" "2020-01-03"]`,
		"a,b\n1.5,\"2,5\"\n2.5,\"3,25\"\n":        `a[1.5 2.5] b[2.5 3.25]`,
		"a,b\nx,1\ny,2\nzz,\n":                    `a["x" "y" "zz"] b[1 2 NaN]`,
		"a\nx\nNA\nsee: y\n":                      `a["x" "" "see: y"]`,
		"a;b\n1.5;3\n2.5;2,25\n":                  `a[1.5 2.5] b[3 2.25]`,
		"a;b\n1.5;3\n2.5;2,05\n":                  `a[1.5 2.5] b[3 2.05]`,
		"who,2020-01-02,2020-01-03\nAnn,in,out\n": `who["Ann"] 2020-01-02["in"] 2020-01-03["out"]`,
		"a,b\nv,1\nw,2\nTotal,9\nx,4\ny,5\nz,6\n": `a["v" "w" "Total" "x" "y" "z"] b[1 2 9 4 5 6]`,
		"a,b\n12%,$3\n":                           `a[0.12] b[3]`,
		"a,b\n1,5\" nail\n2,\"Big\" Joe\n":        `a[1 2] b["5\" nail" "\"Big\" Joe"]`,
		"\"a\nb\",c\n1,\"x,\r\n\"\"y\"\"\"\n":     "a\nb[1] " + `c["x,\n\"y\""]`,
		"a,b\n1,cafe\u0301\n2,caf\u00e9\n":        `a[1 2] b["café" "café"]`,
		"a,b\n1,poor\n9,good\n4,good\n2,average":  `a[1 9 4 2] b["poor" "good" "good" "average"]`,
		"a,b\n0,0\n1,2\n2,4\n3,6\n":               `a[0 1 2 3] b[0 2 4 6]`,
		"a,b\nx,oops\nx,1\nx,2\n":                 `a["x" "x" "x"] b[NaN 1 2]`,
		"a,b\n\"x\"\"\",1\n\n,\n\"y\"\"\",2,\"\"": `a["x\"" "y\""] b[1 2]`,
	} {
		if got := dump(readText(t, text)); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestNamesWhatSettlesAnAmbiguity(t *testing.T) {
	for _, c := range []struct {
		text, message string // its parts, between bars
		options       Options
		want          string
	}{
		{"a,b\n1,\"1,234\"\n", `line 2, column "b"|CSVOptions.Decimal`, Options{Decimal: '.'}, `a[1] b[1234]`},
		{"a;b\n1;1,234\n", `line 2, column "b"|CSVOptions.Decimal`, Options{Decimal: ','}, `a[1] b[1.234]`},
		{"a;b\n1;1.234\n", `line 2, column "b"|CSVOptions.Decimal`, Options{Decimal: ','}, `a[1] b[1234]`},
		{"a\n1,5\n2,5\n", "line 1|CSVOptions.Separator", Options{Decimal: ','}, `a[1.5 2.5]`},
		{"a\n1,5\n2,5\n", "line 1|CSVOptions.Separator", Options{Separator: ';'}, `a[1.5 2.5]`},
		{"a,b\ns,kg\n1,2\n", "line 2, column 1|units|CSVOptions.SkipLines", Options{SkipLines: []int{2}}, `a[1] b[2]`},
		{"a,b\n-,-\n1,2\n", "line 2|units", Options{SkipLines: []int{2}}, `a[1] b[2]`},
		{"in,out\na,b\n1,2\n", "line 2|CSVOptions.Header", Options{Header: 2}, `a[1] b[2]`},
		{"a,b\nx,1\ny,2\nTotal,3\n", `line 4, column "a"|CSVOptions.SkipLines`, Options{SkipLines: []int{4}},
			`a["x" "y"] b[1 2]`},
		{"a,b\nx,1\ny,3\nMean,2\n", `line 4, column "a"|CSVOptions.NoTotals`, Options{NoTotals: true},
			`a["x" "y" "Mean"] b[1 3 2]`},
		{"a,b\n1,5\n2,6\n3,7\n4,8\n\n10,26\n", `line 7, column "a"|totals`, Options{SkipLines: []int{7}},
			`a[1 2 3 4] b[5 6 7 8]`},
		{"a,b\n1,caf\xe9\n", "line 2, column 2|CSVOptions.Encoding", Options{Encoding: charmap.Windows1252},
			`a[1] b["café"]`},
		{"a,\xb5m\n1,2\n", "line 1, column 2|CSVOptions.Encoding", Options{Encoding: charmap.Windows1252},
			`a[1] µm[2]`},
		{"a\x00\n\x001\x00", "line 1|CSVOptions.Encoding",
			Options{Encoding: unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}, `a[1]`},
		{"y,400,410\n1,2,3\n", "line 1, column 1|CSVOptions.Header", Options{Header: 1}, `y[1] 400[2] 410[3]`},
		{"0,1,2\n" + strings.Repeat("5,3,9\n", 5), "line 1|CSVOptions.Header", Options{Header: 1},
			`0[5 5 5 5 5] 1[3 3 3 3 3] 2[9 9 9 9 9]`},
		{"400,410,435\n1,2,4\n" + strings.Repeat("5,3,9\n", 4), "line 1|CSVOptions.Header", Options{Header: 1},
			`400[1 5 5 5 5] 410[2 3 3 3 3] 435[4 9 9 9 9]`},
		{"1,2,3,4,5,6,7,9\n" + strings.Repeat("5,3,9,1,1,1,1,1\n", 5), "line 1|CSVOptions.Header",
			Options{SkipLines: []int{1, 3, 4, 5, 6}},
			`column1[5] column2[3] column3[9] column4[1] column5[1] column6[1] column7[1] column8[1]`},
		{"Poll, May\na,b\n" + strings.Repeat("x,y\n", 8), "line 1 or line 2|CSVOptions.Header",
			Options{Header: 2}, `a["x" "x" "x" "x" "x" "x" "x" "x"] b["y" "y" "y" "y" "y" "y" "y" "y"]`},
		{"1,5\n3,05\n", `line 2|"3,05"|CSVOptions.Decimal`, Options{Decimal: ','}, `column1[1.5 3.05]`},
		{"1,5\n3,05\n", "CSVOptions.Separator", Options{Separator: ','}, `column1[1 3] column2[5 5]`},
		{"a;b\n2,6;1,360\n2;987\n", `column "b" has 1,360 beside 987|CSVOptions.Decimal`, Options{Decimal: ','},
			`a[2.6 2] b[1.36 987]`},
		{"Run 3, lab B\n\na,b\nx,y\n", "line 1 or line 3|CSVOptions.Header", Options{Header: 3}, `a["x"] b["y"]`},
		{"a,a,a_2\n1,2,3\n", "CSVOptions.Header to 1", Options{Header: 1}, `a[1] a_2_[2] a_2[3]`},
		{"a,b\nx,1\ny,2\n合 计：,3\n", "line 4|totals", Options{SkipLines: []int{4}}, `a["x" "y"] b[1 2]`},
		{"a,b\n1,1\n2,3\n平均值,2\n", "line 4|totals", Options{SkipLines: []int{4}}, `a[1 2] b[1 3]`},
		{"a,b\nx,1\ny,3\n最大值,3\n平均值,2\n", "line 5|totals", Options{SkipLines: []int{4, 5}}, `a["x" "y"] b[1 3]`},
		{"a,b\nx,1\ny,3\n注：估计,\n", "line 4|note", Options{NoTotals: true}, `a["x" "y" "注：估计"] b[1 3 NaN]`},
		{"a;b\n1;2.5\n2;2,125\n", `line 3|2125 or 2.125`, Options{Decimal: '.'}, `a[1 2] b[2.5 2125]`},
		{"a b\n1 5 7\n2 6 8\n", "CSVOptions.Header", Options{Header: 1}, `column1[1 2] a[5 6] b[7 8]`},
		{"a,a\n1,2\n", "columns 1 and 2|CSVOptions.Names", Options{Names: []string{"a", "b"}}, `a[1] b[2]`},
		{"a,a\nb,c\n", "CSVOptions.Header", Options{Header: -1}, `column1["a" "b"] column2["a" "c"]`},
		{"a,b\n1,2\n3\n4,5\n", "line 3|CSVOptions.SkipLines", Options{SkipLines: []int{3}}, `a[1 4] b[2 5]`},
		{"a,b\n1,2\n3,4,5\n6,7\n", "line 3|column 3", Options{SkipLines: []int{3}}, `a[1 6] b[2 7]`},
		{"a,b\n1,2\n3,\"x\n", "line 3|quote", Options{SkipLines: []int{3}}, `a[1] b[2]`},
		{"a,b\n1,2,3\n4,5,6\n", "line 1|line 2", Options{SkipLines: []int{1}},
			`column1[1 4] column2[2 5] column3[3 6]`},
	} {
		_, err := Read(strings.NewReader(c.text), Options{})
		wantError(t, err, strings.Split(c.message, "|")...)
		if got := dump(readText(t, c.text, c.options)); got != c.want {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestMissingAndTextOptions(t *testing.T) {
	table := readText(t, "a;b;c;d\n-200;NA;01;x\n-200,0;?;2;lost\n1,5;lost;1,50;y\nlost;DE;;y\n",
		Options{Missing: []string{"-200", "lost"}, Text: []string{"B", "c"}})
	const want = `a[NaN NaN 1.5 NaN] b["NA" "?" "" "DE"] c["01" "2" "1,50" ""] d["x" "" "y" "y"]`
	if got := dump(table); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFilesLikePublishedOnes(t *testing.T) {
	for _, c := range []struct {
		name     string
		question string // the parts of the error without options, between bars
		options  Options
		want     string
	}{
		{
			name: "choice-lists.csv",
			want: `who["A" "B" "C" "D" "E"] picks["1" "2" "3" "2,3" "1,4"] weight[8.5 5.1 4.2 1.5 4.4]`,
		},
		{
			name: "stray-point.csv", question: `line 3, column "x"|2.125 or 2125|CSVOptions.Decimal`,
			options: Options{Decimal: ','}, want: "x[2.5 2125 3.25 1.75] y[1 2 3 4]",
		},
		{
			name: "footer-note.csv", question: "line 5|note|CSVOptions.SkipLines",
			options: Options{SkipLines: []int{5}}, want: `site["A" "A" "A"] hour[1 2 3] load[63 61 60]`,
		},
		{name: "r-row-names.txt", want: "column1[1 2 3] dose[0.5 0.7 0.2] yield[7 8 6]"},
		{
			name: "labview.lvm", question: "CSVOptions.Header", options: Options{Header: 8},
			want: "X_Value[0 0.5 1] Volts[3.07 3.08 3.05] Lux[12.5 12.7 12.1] Comment[NaN NaN NaN]",
		},
		{
			name: "stacked-header.csv", question: "CSVOptions.Header", options: Options{Header: 4, SkipLines: []int{5}},
			want: `年月日["2020/1/1" "2020/1/2" "2020/1/3"] 気温(℃)[5.5 6.2 6.1] 気温(℃)_2[8 8 8] ` +
				"降水量(mm)[0 1.5 0] 降水量(mm)_2[8 8 8]",
		},
		{name: "plain.arff", question: "ARFF|tablefile"},
		{name: "commented.arff", question: "ARFF|tablefile"},
	} {
		text := testFile(t, c.name)
		if c.question != "" {
			_, err := Read(strings.NewReader(text), Options{})
			wantError(t, err, strings.Split(c.question, "|")...)
		}
		if c.want == "" {
			continue
		}
		if got := dump(readText(t, text, c.options)); got != c.want {
			t.Errorf("%s: got %s", c.name, got)
		}
	}
}

func testFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTimesAreNoNumbersWithAUnit(t *testing.T) {
	for name, second := range map[string]string{
		"hourly-times.csv":  "0000-01-01 01:00:00 +0000 UTC",
		"compact-dates.csv": "2014-10-02 00:00:00 +0000 UTC",
		"month-firsts.csv":  "2020-02-01 00:00:00 +0000 UTC",
	} {
		c := readText(t, testFile(t, name), Options{DateOrder: "mdy"}).Columns[0]
		times, err := c.Times()
		if err != nil || !c.IsText() || !c.HoldsTimes() || times[1].String() != second {
			t.Errorf("%s: %s: %v, %v", name, c.Describe(), times, err)
		}
	}
	_, err := readText(t, testFile(t, "month-firsts.csv")).Columns[0].Times()
	wantError(t, err, "line 3", "2 January 2020 or 1 February 2020", "CSVOptions.DateOrder")
}

func TestSpellingsAndGapWordsAreKept(t *testing.T) {
	const text = "version;class;code\n1.1;NA;1\n1.10;EU;null\n1.2;;N/A\n2.5;?;2\n"
	table := readText(t, text, Options{Missing: []string{"?", ""}})
	for j, want := range []string{"1.1 1.10 1.2 2.5", "EU NA", "1 2 N/A null"} {
		c := table.Columns[j]
		_, levels, err := c.WithWords(c.GapWords()).Categories()
		if got := strings.Join(levels, " "); got != want {
			t.Errorf("%s: got %s, %v", c.Name, got, err)
		}
	}
	if got := dump(table); got != `version[1.1 1.1 1.2 2.5] class["" "EU" "" ""] code[1 NaN NaN 2]` {
		t.Errorf("got %s", got)
	}
	if c := table.Columns[2]; c.WithWords([]string{"null"}).Label(1) != "null" ||
		c.WithWords([]string{"null"}).Label(2) != "" {
		t.Error("WithWords keeps other words than those given")
	}
}
