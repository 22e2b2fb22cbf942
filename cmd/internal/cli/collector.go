package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneCollector delays the first garbage collection from a heap of 4 MB to one of 32 MB, so that a short
// command never pays for one.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(800)
		runtime.AddCleanup(new([64]byte), adjustGCPercent, struct{}{})
	}
}

// adjustGCPercent runs after each collection. It lets a small heap double, as is Go's default, and a
// large one grow by headroom or a quarter. A large heap is mostly numbers, which cost nothing to mark.
func adjustGCPercent(struct{}) {
	const headroom = 96 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(max(100*headroom/max(live[0].Value.Uint64(), 1), 25), 100)))
	runtime.AddCleanup(new([64]byte), adjustGCPercent, struct{}{})
}
