package study

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/backprop/backprop/chart"
)

func TestMainSavesFiguresInANewFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	if err := flag.Set("figures", dir); err != nil {
		t.Fatal(err)
	}
	Main(func(_ context.Context, figures Figures) error {
		m := Matrix(Table("a,b\n1,2\n3,4\n"), "b", "a")
		figures["fit"] = chart.Predicted(m.RawRowView(0), m.RawRowView(1))
		return nil
	})
	for _, name := range []string{"fit.png", "fit.svg"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Error(err)
		}
	}
}
