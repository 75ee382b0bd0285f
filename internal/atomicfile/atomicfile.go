// Package atomicfile replaces a file all at once, on any operating system.
package atomicfile

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A draft is the new contents under a temporary name, in the same directory.
const draftPrefix, draftSuffix = ".backprop-", ".draft"

// Write gives path what write writes. Whatever fails, and even if the program is killed, path
// holds its old contents or all of the new. It keeps its permissions, and a link is followed.
// The drafts that killed programs left in the directory are removed.
func Write(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir, _ := filepath.Split(path)
	mode := fs.FileMode(0o666) // less the umask
	old, err := os.Stat(path)
	exists := err == nil
	if exists && !old.Mode().IsRegular() {
		return errors.New("it is a directory, a device or a pipe; give the path of a file")
	}
	if exists {
		mode = old.Mode().Perm()
	}
	removeAbandoned(dir)

	name := dir + draftPrefix + rand.Text() + draftSuffix
	draft, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer os.Remove(name) // which finds nothing once the draft is renamed
	defer draft.Close()
	unlock, _ := lock(name) // if the file system has no locks, nobody removes drafts
	defer unlock()
	if exists {
		_ = draft.Chmod(mode) // to undo the umask; some file systems have no modes
	}
	buffered := bufio.NewWriterSize(draft, 64<<10)
	if err := write(buffered); err != nil {
		return err
	}
	if err := cmp.Or(buffered.Flush(), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(name, path)
}

// removeAbandoned removes, as far as it can, the drafts that no program is writing.
func removeAbandoned(dir string) {
	listing, err := os.Open(cmp.Or(dir, "."))
	if err != nil {
		return
	}
	defer listing.Close()
	names, _ := listing.Readdirnames(0)
	for _, name := range names {
		if !strings.HasPrefix(name, draftPrefix) || !strings.HasSuffix(name, draftSuffix) {
			continue
		}
		info, err := os.Lstat(dir + name)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if info.Size() == 0 && time.Since(info.ModTime()) < time.Minute {
			continue // its writer may be about to lock it
		}
		unlock, locked := lock(dir + name)
		if locked {
			_ = os.Remove(dir + name)
		}
		unlock()
	}
}
