//go:build unix

package kernel

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// guarded returns n numbers that end, or begin, at a page that faults when touched.
func guarded[T Float](t *testing.T, n int, atEnd bool) (numbers []T, free func()) {
	page := os.Getpagesize()
	size := (sizeOf[T]()*n/page + 1) * page
	memory, err := unix.Mmap(-1, 0, size+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	inner := memory[page : page+size]
	if err := unix.Mprotect(inner, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	numbers = unsafe.Slice((*T)(unsafe.Pointer(&inner[0])), size/sizeOf[T]())
	if atEnd {
		numbers = numbers[len(numbers)-n:]
	}
	return numbers[:n:n], func() {
		if err := unix.Munmap(memory); err != nil {
			t.Error(err)
		}
	}
}
