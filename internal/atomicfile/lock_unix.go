//go:build unix && !aix

package atomicfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// lock takes a lock on the file, unless it is taken. The system releases it if the program dies.
func lock(name string) (unlock func(), locked bool) {
	file, err := os.Open(name)
	if err != nil {
		return func() {}, false
	}
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	return func() { file.Close() }, err == nil
}
