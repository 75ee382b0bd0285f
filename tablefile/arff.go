package tablefile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backprop/backprop"
)

// readARFF reads Weka's format. Nominal and string attributes are text, even where they spell numbers.
func readARFF(in *input) (*backprop.Table, error) {
	p := &arffParser{}
	records, err := in.readLines(p.parseLine)
	if err != nil {
		return nil, err
	}
	if !p.inData {
		return nil, errors.New("the file has no @data line; check that it is ARFF and was saved in full")
	}
	names := p.names
	if len(in.Names) == len(names) {
		names = in.Names
	}
	in.Text = slices.Clone(in.Text)
	for _, j := range p.textColumns {
		in.Text = append(in.Text, names[j])
	}
	in.Decimal = cmp.Or(in.Decimal, '.')
	in.DateOrder = cmp.Or(in.DateOrder, p.dateOrder)
	return in.namedTable(names, records)
}

type arffParser struct {
	names       []string
	zeros       []string // what a sparse row leaves out
	textColumns []int
	dateOrder   string
	inData      bool
}

func (p *arffParser) parseLine(line string) ([]string, error) {
	switch {
	case line[0] == '%':
		return nil, nil
	case p.inData && line[0] == '{':
		return p.parseSparseRow(line)
	case p.inData:
		return p.parseRow(line)
	}
	keyword, rest, err := cutValue(line, " \t%")
	if err != nil {
		return nil, err
	}
	switch keyword = strings.ToLower(keyword); {
	case keyword == "@attribute":
		return nil, p.parseAttribute(rest)
	case keyword == "@data" && p.names != nil:
		p.inData = true
	case keyword != "@relation":
		return nil, fmt.Errorf("%.40q stands where ARFF has an @attribute; start a comment with %%", line)
	}
	return nil, nil
}

func (p *arffParser) parseAttribute(declaration string) error {
	if len(p.names) == maxColumns {
		return errTooWide
	}
	name, rest, err := cutValue(declaration, " \t{")
	if err != nil {
		return err
	}
	typ, pattern, err := cutValue(rest, " \t%[")
	zero := "0"
	switch typ = strings.ToLower(typ); {
	case strings.HasPrefix(rest, "{"):
		zero, _, err = cutValue(rest[1:], ",}")
		p.textColumns = append(p.textColumns, len(p.names))
	case typ == "string":
		zero = ""
		p.textColumns = append(p.textColumns, len(p.names))
	case typ == "date":
		zero = ""
		if day, month := strings.Index(pattern, "d"), strings.Index(pattern, "M"); day >= 0 && day < month {
			p.dateOrder = "dmy"
		} else if 0 <= month && month < day && day < strings.Index(pattern, "y") {
			p.dateOrder = "mdy"
		}
	case typ != "numeric" && typ != "real" && typ != "integer":
		return fmt.Errorf("attribute %.40q is of type %.40q; a table takes numeric, nominal, string and date",
			name, typ)
	}
	p.names = append(p.names, name)
	p.zeros = append(p.zeros, zero)
	return err
}

func (p *arffParser) parseRow(line string) ([]string, error) {
	record, err := p.split(line, ",%")
	if (err != nil || len(record) == 1) && len(p.names) > 1 {
		record, err = p.split(line, ", \t%")
	}
	if err == nil && len(record) != len(p.names) {
		err = fmt.Errorf("the row does not have a value for each of the %d attributes, and nothing else; "+
			"correct it, or list it in CSVOptions.SkipLines", len(p.names))
	}
	return record, err
}

// split returns the values of a row, but no more than one too many.
func (p *arffParser) split(line, stops string) ([]string, error) {
	record := make([]string, 0, len(p.names))
	for line != "" && line[0] != '%' && len(record) <= len(p.names) {
		value, rest, err := cutValue(line, stops)
		if err != nil {
			return nil, err
		}
		record = append(record, value)
		line = strings.TrimPrefix(rest, ",")
	}
	return record, nil
}

// parseSparseRow reads a row such as {1 X, 3 2.5}.
func (p *arffParser) parseSparseRow(line string) ([]string, error) {
	record := slices.Clone(p.zeros)
	rest := strings.TrimSpace(line[1:])
	for !strings.HasPrefix(rest, "}") {
		index, after, _ := cutValue(rest, " \t")
		j, err := strconv.Atoi(index)
		if err != nil || j < 0 || j >= len(record) {
			return nil, fmt.Errorf("%.40q is not the index of an attribute; correct the sparse row", index)
		}
		if record[j], rest, err = cutValue(after, ",}"); err != nil {
			return nil, err
		}
		rest = strings.TrimSpace(strings.TrimPrefix(rest, ","))
	}
	if rest = strings.TrimSpace(rest[1:]); rest != "" && rest[0] != '%' {
		return nil, fmt.Errorf("%.40q follows the row; keep weights in an attribute of their own", rest)
	}
	return record, nil
}

// cutValue takes one value off s: in quotes, or up to any of stops. A bare ? is missing.
func cutValue(s, stops string) (value, rest string, err error) {
	s = strings.TrimSpace(s)
	if s == "" || s[0] != '\'' && s[0] != '"' {
		end := strings.IndexAny(s, stops)
		if end < 0 {
			end = len(s)
		}
		if value = strings.TrimSpace(s[:end]); value == "?" {
			value = ""
		}
		return value, strings.TrimSpace(s[end:]), nil
	}
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case s[0]:
			return arffEscapes.Replace(s[1:i]), strings.TrimSpace(s[i+1:]), nil
		}
	}
	return "", "", errors.New("a quote is never closed; close it, or list the line in CSVOptions.SkipLines")
}

var arffEscapes = strings.NewReplacer(
	`\\`, `\`, `\'`, `'`, `\"`, `"`, `\%`, `%`, `\n`, "\n", `\r`, "\r", `\t`, "\t")
