package main

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// A usageError is a fault of the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Each flag is named after the option that it sets, which the library's errors
// give with or without its type. Quoted text is the user's, and is left alone.
const (
	qualifiedOption = `\b(?:CSV|Fit)?Options\.([A-Z]\w+)`
	bareOption      = `(?:Inputs|Ignore|Categories|Weights|Validation|Groups|Order|Bounds|ScaleTogether|` +
		`Components|Layers|Networks|PerTarget|MaxWeights|TimeLimit)`
)

var (
	optionInText  = regexp.MustCompile(qualifiedOption)
	optionInError = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\S*[./\\]\w+:|` + qualifiedOption + `|\b` + bareOption + `\b`)
	wordStart     = regexp.MustCompile(`([a-z])([A-Z])`)
)

// flagFor turns a name such as CSVOptions.SkipLines into --skip-lines.
func flagFor(option string) string {
	field := option[strings.LastIndex(option, ".")+1:]
	return "--" + strings.ToLower(wordStart.ReplaceAllString(field, "$1-$2"))
}

// withFlags rewrites the library's advice for the command line.
func withFlags(text string) string {
	return optionInText.ReplaceAllStringFunc(goTerms.Replace(text), flagFor)
}

// explain is withFlags for an error.
func explain(err error) string {
	text := goTerms.Replace(strings.ReplaceAll(err.Error(), "backprop: ", ""))
	return optionInError.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, `"`) || strings.HasSuffix(match, ":") {
			return match
		}
		return flagFor(match)
	})
}

// goTerms replaces advice that only a Go program could follow.
var goTerms = strings.NewReplacer(
	", or pass the *os.File itself", "",
	"charmap.Windows1252", "windows-1252",
	"simplifiedchinese.GB18030", "gb18030",
	"japanese.ShiftJIS", "shift_jis",
	"read it with package tablefile", "give its format in --format",
	" for package tablefile", "",
	"query it, and pass the rows to TableFromSQL", "export the table as CSV",
	"decode it, and pass the objects to TableFromMaps", "save it as JSON Lines",
	"WithCosts trades", "--costs trades",
	"use forecast.Load", "give it to backprop forecast in --model",
	"leave it false", "leave it out",
	"leave it nil", "leave it out",
	"name it in Categories", "name it in --categories",
	"name it in Inputs", "name it in --inputs",
)

// printable keeps the text of a file from steering a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
