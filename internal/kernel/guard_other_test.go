//go:build !unix

package kernel

import "testing"

func guarded(_ *testing.T, n int, _ bool) (numbers []float64, free func()) {
	return make([]float64, n), func() {}
}
