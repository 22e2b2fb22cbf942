package parallel

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"
)

func TestWorkerGroupRunsOnlyBeforeWaitReturns(t *testing.T) {
	before := runtime.NumGoroutine()
	for round := range 300 {
		var (
			group             WorkerGroup
			started, finished atomic.Int32
			waitReturned      atomic.Bool
		)
		for range 3 {
			group.Go(func() {
				started.Add(1)
				if round%50 == 0 {
					time.Sleep(2 * spinDuration) // makes Wait sleep
				}
				if finished.Add(1); waitReturned.Load() {
					t.Error("a worker was running after Wait")
				}
			})
		}
		if round%10 == 0 {
			waitUntil(t, "every worker started", func() bool { return started.Load() == 3 })
		}
		group.Wait()
		if waitReturned.Store(true); started.Load() != finished.Load() {
			t.Fatalf("%d workers started and %d finished", started.Load(), finished.Load())
		}
	}
	waitUntil(t, "idle workers ended", func() bool { return runtime.NumGoroutine() <= before })
}

func TestAwaitBlocksAfterSpinning(t *testing.T) {
	done, closed := make(chan struct{}), false
	time.AfterFunc(5*spinDuration, func() { closed = true; close(done) })
	if Await(done); !closed {
		t.Error("Await returned early")
	}
}
