//go:build !unix || aix

package atomicfile

// lock has nothing to do on Windows, which does not remove a file that is open.
func lock(string) (unlock func(), locked bool) { return func() {}, true }
