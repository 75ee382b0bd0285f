package xlsx

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

// A workbook writes the letters that XML forbids as _x000D_, in UTF-16.
var escapes = regexp.MustCompile(`(_x[[:xdigit:]]{4}_)+`)

// Escape spells text so that XML can hold it, and a spreadsheet shows it unchanged.
func Escape(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if strings.Contains(text, "_x") && escapes.MatchString(text) {
		text = strings.ReplaceAll(text, "_x", "_x005F_x")
	}
	forbidden := func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' || r == 0xfffe || r == 0xffff }
	if !strings.ContainsFunc(text, forbidden) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if forbidden(r) {
			fmt.Fprintf(&escaped, "_x%04X_", r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapes.ReplaceAllStringFunc(text, func(run string) string {
		var units []uint16
		for ; run != ""; run = run[len("_x000D_"):] {
			unit, _ := strconv.ParseUint(run[2:6], 16, 16) // the pattern has checked it
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}

// An arena makes many small strings with few allocations.
type arena struct{ block strings.Builder }

func (a *arena) add(text []byte) string {
	const blockBytes = 64 << 10
	if len(text) > blockBytes/16 {
		return string(text)
	}
	if a.block.Cap()-a.block.Len() < len(text) {
		a.block.Reset()
		a.block.Grow(blockBytes)
	}
	start := a.block.Len()
	a.block.Write(text)
	return a.block.String()[start:]
}
