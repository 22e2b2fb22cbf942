package main

import (
	"fmt"
	"os"
	"syscall"
)

// peakMemory returns a finished process's largest resident size, in millions of bytes.
func peakMemory(state *os.ProcessState) string {
	return fmt.Sprintf("%d MB", state.SysUsage().(*syscall.Rusage).Maxrss*1024/1e6)
}
