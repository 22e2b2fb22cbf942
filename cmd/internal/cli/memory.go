package cli

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/lamina/lamina/internal/sysmem"
	"github.com/lamina/lamina/internal/train"
)

// LimitMemory makes the garbage collector keep the process within limit bytes. For 0 it takes the
// container's limit, which the Go runtime does not read, unless GOMEMLIMIT is set.
func LimitMemory(limit int64) {
	if limit > 0 {
		limit = min(max(limit, train.MinMemory), sysmem.Limit())
	} else if runtime.GOOS == "linux" && os.Getenv("GOMEMLIMIT") == "" {
		limit = sysmem.Limit()
	} else {
		return
	}
	// The runtime's limit is soft, and excludes the executable.
	debug.SetMemoryLimit(limit - min(limit/4, 32<<20+limit/10))
}
