//go:build !unix

package kernel

import "testing"

func allocateGuarded(_ *testing.T, n int, _ bool) (data []float32, free func()) {
	return make([]float32, n), func() {}
}
