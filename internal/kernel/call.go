//go:build (amd64 || arm64) && !purego

package kernel

import "unsafe"

// call jumps to a routine, with args in a register. Going through one function,
// rather than a func value for each routine, lets args stay on the stack.
//
//go:noescape
func call(r routine, args unsafe.Pointer)
