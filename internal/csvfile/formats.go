package csvfile

import (
	"bytes"
	"fmt"
	"regexp"
	"sync"
)

const useTablefile = "read it with package tablefile"

// binaryFormats are files of tables that are no text, by their first bytes.
var binaryFormats = []struct{ magic, name, advice string }{
	{"\x1f\x8b", "compressed with gzip", "decompress it, or " + useTablefile},
	{"PK\x03\x04", "an Excel workbook (xlsx) or another zip archive", "unzip it or, if it is xlsx, " + useTablefile},
	{"\xd0\xcf\x11\xe0", "an old Excel workbook (xls)", "save it as CSV, or as xlsx for package tablefile"},
	{"PAR1\x15", "Parquet", useTablefile},
	{"MATLAB 5.0 MAT", "a MATLAB file", useTablefile},
	{"MATLAB 7.3 MAT", "a MATLAB file", "save it with -v7, and " + useTablefile},
	{"SQLite format 3\x00", "an SQLite database", "query it, and pass the rows to TableFromSQL"},
}

// magicBytes is how many bytes tell those formats.
const magicBytes = 16

func refuseBinaryFormats(start []byte) error {
	for _, format := range binaryFormats {
		if bytes.HasPrefix(start, []byte(format.magic)) {
			return formatError(format.name, format.advice)
		}
	}
	return nil
}

// textFormats matches the start of JSON Lines, of a JSON list of objects, or of ARFF.
var textFormats = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(?:(\[\s*)?(\{)\s*"[^"\n]*"\s*:|(?:%.*\n\s*)*(?i:@relation)\s)`)
})

func refuseTextFormats(start []byte) error {
	switch match := textFormats().FindSubmatch(start); {
	case match == nil:
		return nil
	case match[1] != nil:
		return formatError("JSON", "decode it, and pass the objects to TableFromMaps")
	case match[2] != nil:
		return formatError("JSON Lines or other JSON", useTablefile)
	}
	return formatError("ARFF", useTablefile)
}

func formatError(name, advice string) error {
	return fmt.Errorf("the file is %s, not delimited text; %s", name, advice)
}
