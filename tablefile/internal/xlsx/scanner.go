package xlsx

import (
	"bufio"
	"bytes"
	"html"
	"io"
)

// maxTokenBytes holds the longest cell of a workbook, with every letter escaped.
const maxTokenBytes = 1 << 20

// A scanner steps through the tags of XML without allocating. It checks no
// nesting, which the checksum of the zip file makes needless.
type scanner struct {
	tokens *bufio.Scanner
	split  int // where the tag starts in the token

	name       []byte // without its prefix; empty for a comment, CDATA or an instruction
	attributes []byte
	opens      bool // <a> or <a/>
	closes     bool // </a> or <a/>
}

func newScanner(r io.Reader) *scanner {
	s := &scanner{tokens: bufio.NewScanner(r)}
	s.tokens.Buffer(make([]byte, 64<<10), maxTokenBytes)
	s.tokens.Split(s.cut)
	return s
}

// cut finds the next token: a tag, with the text before it.
func (s *scanner) cut(data []byte, atEOF bool) (advance int, token []byte, err error) {
	s.split = 0
	if len(data) == 0 || data[0] != '<' {
		s.split = bytes.IndexByte(data, '<')
	}
	if s.split < 0 {
		return 0, nil, nil
	}
	if length := tagLength(data[s.split:]); length > 0 {
		return s.split + length, data[:s.split+length], nil
	}
	if atEOF {
		return 0, nil, io.ErrUnexpectedEOF
	}
	return 0, nil, nil
}

const cdataStart, cdataEnd = "<![CDATA[", "]]>"

// tagLength returns the length of the tag that data starts with, or 0 if it does not end.
func tagLength(data []byte) int {
	if len(data) > 1 && (data[1] == '!' || data[1] == '?') {
		for _, marks := range [][2]string{{"<!--", "-->"}, {cdataStart, cdataEnd}, {"<?", "?>"}} {
			if rest, ok := bytes.CutPrefix(data, []byte(marks[0])); ok {
				if _, after, found := bytes.Cut(rest, []byte(marks[1])); found {
					return len(data) - len(after)
				}
				return 0
			}
		}
	}
	var quote byte
	for i, c := range data {
		switch {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '>':
			return i + 1
		case c == '"' || c == '\'':
			quote = c
		}
	}
	return 0
}

// next moves to the next tag, and reports whether there is one.
func (s *scanner) next() bool {
	if !s.tokens.Scan() {
		return false
	}
	token := s.tokens.Bytes()
	tag := token[s.split+1 : len(token)-1]
	s.name, s.opens, s.closes = nil, false, false
	switch {
	case len(tag) == 0 || tag[0] == '!' || tag[0] == '?':
		return true
	case tag[0] == '/':
		tag, s.closes = tag[1:], true
	case tag[len(tag)-1] == '/':
		tag, s.opens, s.closes = tag[:len(tag)-1], true, true
	default:
		s.opens = true
	}
	start, end := 0, 0
	for ; end < len(tag) && tag[end] > ' '; end++ {
		if tag[end] == ':' {
			start = end + 1
		}
	}
	s.name, s.attributes = tag[start:end], tag[end:]
	return true
}

// nextAttribute takes the next attribute off the tag. After the last, its name is empty.
func (s *scanner) nextAttribute() (name, value []byte) {
	rest := s.attributes
	for i, c := range rest {
		if c == '"' || c == '\'' {
			value, s.attributes, _ = bytes.Cut(rest[i+1:], rest[i:i+1])
			name = rest[:i]
			for len(name) > 0 && name[0] <= ' ' {
				name = name[1:]
			}
			for len(name) > 0 && (name[len(name)-1] <= ' ' || name[len(name)-1] == '=') {
				name = name[:len(name)-1]
			}
			return name, value
		}
	}
	return nil, nil
}

// attribute returns the value of the named attribute, and uses up those before it.
func (s *scanner) attribute(wanted string) []byte {
	for {
		name, value := s.nextAttribute()
		if len(name) == 0 || string(name) == wanted {
			return value
		}
	}
}

// appendText appends the text of the element just opened, and moves to the tag after that text.
func (s *scanner) appendText(dst []byte) []byte {
	for !s.closes && len(dst) < maxTokenBytes && s.next() {
		token := s.tokens.Bytes()
		text, tag := token[:s.split], token[s.split:]
		if bytes.IndexByte(text, '&') >= 0 {
			text = []byte(html.UnescapeString(string(text)))
		}
		dst = append(dst, text...)
		if data, ok := bytes.CutPrefix(tag, []byte(cdataStart)); ok {
			dst = append(dst, data[:len(data)-len(cdataEnd)]...)
		}
	}
	return dst
}

// appendRichText appends the runs of the string just opened, without their
// phonetic guides, and moves to its closing tag.
func (s *scanner) appendRichText(dst []byte) []byte {
	phonetic := false
	for open := !s.closes; open && s.next(); {
		switch string(s.name) {
		case "si", "is":
			open = false
		case "rPh":
			phonetic = !s.closes
		case "t":
			if !phonetic {
				dst = s.appendText(dst)
			}
		}
	}
	return dst
}
