package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/backprop/backprop/internal/testutil"
)

func writing(text string) func(io.Writer) error {
	return func(w io.Writer) error { return ErrorOf(io.WriteString(w, text)) }
}

func wantOnly(t *testing.T, path, text string) {
	t.Helper()
	files, got := Must(os.ReadDir(filepath.Dir(path))), Must(os.ReadFile(path))
	if len(files) != 1 || string(got) != text {
		t.Errorf("the directory holds %v, and the file %.20q; want only %.20q", files, got, text)
	}
}

func TestFailuresLeaveOnlyTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), strings.Repeat("long", 60))
	NoError(t, Write(path, writing("old")))
	begin, full := writing(strings.Repeat("new", 1e5)), errors.New("full")
	err := Write(path, func(w io.Writer) error { return errors.Join(begin(w), full) })
	_, recovered := OutcomeOf(
		func() { _ = Write(path, func(w io.Writer) error { panic(errors.Join(begin(w), full)) }) },
	)
	if !errors.Is(err, full) || recovered == nil {
		t.Errorf("got the error %v and the panic %v", err, recovered)
	}
	wantOnly(t, path, "old")
}

func TestOnlyAbandonedDraftsAreRemoved(t *testing.T) {
	dir := t.TempDir()
	NoError(t, os.WriteFile(filepath.Join(dir, draftPrefix+"left"+draftSuffix), []byte("half"), 0o666))
	path, long := filepath.Join(dir, "model"), strings.Repeat("new", 1e5)
	NoError(t, Write(path, func(w io.Writer) error {
		beforeData := Write(path, writing("a rival"))
		return errors.Join(beforeData, writing(long)(w), Write(path, writing("another")))
	}))
	wantOnly(t, path, long)
}
