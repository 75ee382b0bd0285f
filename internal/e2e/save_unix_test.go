//go:build unix

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

func TestSaveFileSurvivesAKill(t *testing.T) {
	if testing.Short() {
		t.Skip("starts the test binary again, which an emulator cannot")
	}
	const variable = "BACKPROP_TEST_KILL"
	n := newNet(t, 500, Dense{Units: 1000})
	if path := os.Getenv(variable); path != "" {
		for range 1000 {
			if err := SaveFile(path, n); err != nil {
				t.Fatal(err)
			}
		}
		return
	}
	dir, old := t.TempDir(), newNet(t, 1, Dense{Units: 1})
	path, before, after := filepath.Join(dir, "model"), SavedBytes(t, old), SavedBytes(t, n)
	// A file of neither length shows that a write is under way; if the kill leaves it so, it struck in time.
	halfWritten := func() bool {
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			info, err := file.Info()
			if err != nil || info.Size() <= int64(len(before)) {
				continue
			}
			if file.Name() != "model" || info.Size() < int64(len(after)) {
				return true
			}
		}
		return false
	}
	for attempt := 0; !halfWritten(); attempt++ {
		if attempt == 50 {
			t.Skip("no kill struck during a write")
		}
		if err := SaveFile(path, old); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), variable+"="+path)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		for start := time.Now(); !halfWritten() && time.Since(start) < 5*time.Second; {
			time.Sleep(50 * time.Microsecond)
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if got := contentsOf(t, path); !bytes.Equal(got, before) && !bytes.Equal(got, after) {
			t.Fatalf("the kill left %d bytes, neither the old file nor the new", len(got))
		}
	}
	NoError(t, SaveFile(path, old))
	if halfWritten() {
		t.Errorf("the next save left %v", Must(os.ReadDir(dir)))
	}
}

func TestSaveFileKeepsLinksAndPermissions(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "model"), filepath.Join(t.TempDir(), "link")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	n := newNet(t, 1, Dense{Units: 1})
	if err := SaveFile(link, n); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(path)
	if err != nil || info.Mode().Perm() != 0o600 || !bytes.Equal(contentsOf(t, path), SavedBytes(t, n)) {
		t.Errorf("the link's target lacks the network or its permissions: %v, %v", info, err)
	}
}
