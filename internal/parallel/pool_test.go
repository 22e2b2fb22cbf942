package parallel

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"
)

func TestEveryTaskRunsOnceOnItsOwnWorker(t *testing.T) {
	for _, workers := range []int{1, 2, 8} {
		pool, busy := NewPool(workers), make([]atomic.Bool, workers)
		for round := range 400 {
			pool.backoff = backoff{}
			runs := make([]int, round%23)
			pool.Run(len(runs), func(worker, task int) {
				if busy[worker].Swap(true) {
					t.Errorf("worker %d has two tasks at once", worker)
				}
				if runs[task]++; round%97 == task {
					time.Sleep(2 * spinDuration) // makes the others sleep
				}
				busy[worker].Store(false)
			})
			for task, n := range runs {
				if n != 1 {
					t.Fatalf("%d workers, round %d: task %d ran %d times", workers, round, task, n)
				}
			}
		}
		pool.Close()
	}
}

func TestBackoffAfterSlowRounds(t *testing.T) {
	const ms = time.Millisecond
	var l backoff
	for range 100 {
		l.record(0, ms, 2*ms)
	}
	if l.record(0, 8*ms, ms); l.deadline != 0 {
		t.Error("one slow round after many fast ones caused a backoff")
	}
	for range 100 {
		l.record(time.Hour, 5*ms, ms)
	}
	if l.deadline != time.Hour+maxBackoff || !l.isActive() {
		t.Errorf("after many slow rounds: %+v", l)
	}
	if l.deadline = 1; l.isActive() {
		t.Error("the backoff is active after its deadline")
	}
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for:", description)
		}
	}
}

func TestWorkersSleepWakeAndEnd(t *testing.T) {
	before, pool := runtime.NumGoroutine(), NewPool(3)
	for range 2 {
		var arrived atomic.Int32
		pool.backoff = backoff{}
		pool.Run(3, func(int, int) {
			arrived.Add(1)
			waitUntil(t, "all workers at work", func() bool { return arrived.Load() == 3 })
		})
		waitUntil(t, "idle workers asleep", func() bool { return pool.workers[1].asleep.Load() && pool.workers[2].asleep.Load() })
	}
	pool.Close()
	pool.Close()
	waitUntil(t, "workers ended", func() bool { return runtime.NumGoroutine() <= before })
	ran := 0
	if pool.Run(5, func(int, int) { ran++ }); ran != 5 {
		t.Errorf("a closed pool ran %d of 5 tasks", ran)
	}
}
