package tablefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/parquet-go/jsonlite"

	"github.com/backprop/backprop"
)

// readJSONLines gives a column for each key, in the order of their first appearance.
func readJSONLines(in *input) (*backprop.Table, error) {
	p := &jsonParser{in: in, columns: map[string]int{}}
	records, err := in.readLines(p.parseLine)
	if err != nil {
		return nil, err
	}
	if len(p.names) == 0 {
		return nil, errors.New("the file has no values; check that it is the right one and was saved in full")
	}
	if p.hasFractions {
		in.Decimal = cmp.Or(in.Decimal, '.')
	}
	for i, record := range records {
		records[i] = p.withoutObjects(record)
	}
	return in.namedTable(p.withoutObjects(p.names), records)
}

// withoutObjects drops the cells of keys that hold only objects or null, as their fields are the columns.
func (p *jsonParser) withoutObjects(record []string) []string {
	if p.isObject == nil || record == nil {
		return record
	}
	kept := make([]string, 0, len(record))
	for j, text := range record {
		if p.hasValue[j] || !p.isObject[p.names[j]] {
			kept = append(kept, text)
		}
	}
	if len(kept) == 0 {
		return []string{""} // a row of missing values, and no blank line
	}
	return kept
}

// A jsonParser flattens objects into records. It takes NaN and Infinity, which Python writes.
type jsonParser struct {
	in       *input
	names    []string
	columns  map[string]int
	lastSet  []int // for each column, the number of the last object that had it
	hasValue []bool
	isObject map[string]bool

	hasFractions bool

	objects int
	tokens  jsonlite.Tokenizer
	record  []string
	guess   int // the column of the next key, if the keys keep their order
}

func (p *jsonParser) parseLine(line string) ([]string, error) {
	if line[0] != '{' {
		return nil, errors.New(`each line must be one object, such as {"x": 1}; ` +
			`pandas writes those with to_json(orient="records", lines=True)`)
	}
	p.objects++
	p.tokens, p.guess = *jsonlite.Tokenize(line[1:]), 0
	p.record = make([]string, max(1, len(p.names)))
	if err := p.parseObject(""); err != nil {
		return nil, err
	}
	if token := p.next(); token != "" {
		return nil, unexpected(token)
	}
	return p.record, nil
}

// next returns the next token, or "" at the end of the line.
func (p *jsonParser) next() string {
	token, _ := p.tokens.Next()
	return token
}

func unexpected(token string) error {
	const advice = "put one whole object on each line, or list the line in CSVOptions.SkipLines"
	if token == "" {
		return errors.New("the object does not end; " + advice)
	}
	return fmt.Errorf("%.40q is not valid JSON there; %s", token, advice)
}

// parseObject reads what follows an opening brace.
func (p *jsonParser) parseObject(prefix string) error {
	const maxPrefixBytes = 1000
	if len(prefix) > maxPrefixBytes {
		return fmt.Errorf("the nested keys are longer than the limit of %d bytes", maxPrefixBytes)
	}
	token := p.next()
	if token == "}" {
		return nil
	}
	for {
		key, err := jsonlite.Unquote(token)
		if err != nil {
			return unexpected(token)
		}
		if colon := p.next(); colon != ":" {
			return unexpected(colon)
		}
		if err := p.parseValue(prefix + key); err != nil {
			return err
		}
		switch end := p.next(); end {
		case "}":
			return nil
		case ",":
			token = p.next()
		default:
			return unexpected(end)
		}
	}
}

func (p *jsonParser) parseValue(name string) (err error) {
	token := p.next()
	text := token
	switch {
	case token == "{":
		if p.isObject == nil {
			p.isObject = map[string]bool{}
		}
		p.isObject[name] = true
		if len(p.isObject) > maxColumns {
			return errTooWide
		}
		return p.parseObject(name + ".")
	case token == "[":
		if text, err = p.parseArray(); err != nil {
			return err
		}
	case token == "null" || token == "NaN":
		text = ""
	case strings.HasPrefix(token, `"`):
		if text, err = jsonlite.Unquote(token); err != nil {
			return unexpected(token)
		}
	case token == "true" || token == "false" || token == "Infinity" || token == "-Infinity":
	case jsonlite.Valid(token):
		p.hasFractions = p.hasFractions || strings.Contains(token, ".")
		text = p.in.withDecimal(token)
	default:
		return unexpected(token)
	}
	return p.set(name, text)
}

// parseArray returns the text of an array, whose opening bracket has been read.
func (p *jsonParser) parseArray() (string, error) {
	text := []byte{'['}
	for depth := 1; depth > 0; {
		token := p.next()
		switch token {
		case "":
			return "", unexpected(token)
		case "[":
			depth++
		case "]":
			depth--
		}
		text = append(text, token...)
	}
	return string(text), p.in.budget.Reserve(1, int64(len(text)))
}

func (p *jsonParser) set(name, text string) error {
	j := p.guess
	if j >= len(p.names) || p.names[j] != name {
		var known bool
		if j, known = p.columns[name]; !known {
			if len(p.names) == maxColumns {
				return errTooWide
			}
			j = len(p.names)
			p.columns[name] = j
			p.names = append(p.names, name)
			p.lastSet = append(p.lastSet, 0)
			p.hasValue = append(p.hasValue, false)
			p.record = append(p.record, make([]string, len(p.names)-len(p.record))...)
		}
	}
	if p.lastSet[j] == p.objects {
		return fmt.Errorf("the key %.40q comes twice; remove one", name)
	}
	p.record[j], p.lastSet[j], p.guess = text, p.objects, j+1
	p.hasValue[j] = p.hasValue[j] || text != ""
	return nil
}

// writeJSONLines writes times as their text, and missing values as null.
func writeJSONLines(w io.Writer, t *backprop.Table) error {
	columns, err := columnsOf(t)
	if err != nil {
		return err
	}
	keys := make([]string, len(columns))
	for j, c := range columns {
		keys[j] = "," + jsonlite.Quote(c.name) + ":"
	}
	var line []byte
	for i := range t.Len() {
		line = line[:0]
		for j, c := range columns {
			line = append(line, keys[j]...)
			switch {
			case c.texts[i] == "":
				line = append(line, "null"...)
			case c.truths:
				line = append(line, c.texts[i]...)
			case c.numbers == nil:
				line = jsonlite.AppendQuote(line, c.texts[i])
			default:
				line = appendNumber(line, c.numbers[i])
			}
		}
		line[0] = '{'
		line = append(line, "}\n"...)
		if _, err := w.Write(line); err != nil {
			return err
		}
	}
	return nil
}
