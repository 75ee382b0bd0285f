package csvfile

import (
	"bufio"
	"io"
	"strings"
	"testing"
)

type endlessRows struct{}

func (endlessRows) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat("1\n", len(p)/2+1)), nil
}

func TestOnlyStreamsHaveAMemoryLimit(t *testing.T) {
	for name, c := range map[string]struct {
		r       io.Reader
		o       Options
		limited bool
	}{
		"stream":        {r: bufio.NewReader(endlessRows{}), limited: true},
		"with MaxBytes": {r: endlessRows{}, o: Options{MaxBytes: 1 << 40}},
		"in memory":     {r: strings.NewReader("1\n")},
	} {
		in, err := newReader(c.r, &c.o, defaultMaxBytes)
		if err != nil || (in.maxMemory == defaultStreamMemory) != c.limited {
			t.Fatalf("%s: %v, %+v", name, err, in)
		}
		if !c.limited {
			continue
		}
		in.maxMemory = 1 << 20
		_, err = in.readAll()
		if err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
