//go:build !unix

package kernel

import "testing"

func guarded[T Float](_ *testing.T, n int, _ bool) (numbers []T, free func()) {
	return make([]T, n), func() {}
}
