//go:build unix

package kernel

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// allocateGuarded returns n floats that touch an unreadable page, at their end or their start.
func allocateGuarded(t *testing.T, n int, atEnd bool) (data []float32, free func()) {
	page := os.Getpagesize()
	size := (4*n/page + 1) * page
	memory, err := unix.Mmap(-1, 0, size+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		err = unix.Mprotect(memory[page:page+size], unix.PROT_READ|unix.PROT_WRITE)
	}
	if err != nil {
		t.Fatal(err)
	}
	data = unsafe.Slice((*float32)(unsafe.Pointer(&memory[page])), size/4)
	if atEnd {
		data = data[len(data)-n:]
	}
	return data[:n:n], func() { _ = unix.Munmap(memory) }
}
