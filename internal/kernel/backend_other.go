//go:build !(amd64 || arm64) || purego

package kernel

import "unsafe"

func listAssemblyBackends() []*Backend { return nil }

func call(routine, unsafe.Pointer) { panic("kernel: this build has no assembly") }
