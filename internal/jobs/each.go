package jobs

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/lamina/lamina/internal/parallel"
)

// WorkerCount is the number of count jobs that Each runs concurrently on threads.
func WorkerCount(threads, count int) int {
	return max(1, min(parallel.ResolveThreadCount(threads), count))
}

// Each calls run for each i below count, starting them in order, and tells each call
// its thread count (0 means all cores). An error cancels the other calls; the
// one with the lowest i that was not merely canceled is returned.
func Each(ctx context.Context, threads, count int, run func(ctx context.Context, i, threads int) error) error {
	inner, cancel := context.WithCancel(ctx)
	defer cancel()
	workerCount := WorkerCount(threads, count)
	threadsPerWorker := parallel.ResolveThreadCount(threads) / workerCount
	failures := make([]error, count)
	var next atomic.Int64
	var group sync.WaitGroup
	for range workerCount {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < count && inner.Err() == nil; i = int(next.Add(1)) - 1 {
				if failures[i] = run(inner, i, threadsPerWorker); failures[i] != nil {
					cancel()
				}
			}
		})
	}
	group.Wait()
	for _, err := range failures {
		if err != nil && !errors.Is(err, context.Canceled) {
			return err
		}
	}
	return ctx.Err()
}
