package parallel

import (
	"runtime"
	"sync/atomic"
	"time"
)

// Pool runs rounds of tasks that last microseconds, too short to amortize waking a goroutine. Its workers
// spin briefly between rounds and then sleep.
//
// Worker w starts on tasks w, w+workers, and so on, which keeps a task's data in one core's cache from
// round to round. It then steals unclaimed tasks, so a round never waits for a worker that is not
// scheduled. If workers are repeatedly preempted during tasks, the pool backs off to serial execution.
type Pool struct {
	workers []worker
	started bool

	_       cacheLine
	backoff backoff

	_     cacheLine
	round atomic.Int64 // -1 once closed
	// Set before a round's tasks can be claimed, and fixed until all are done.
	work      func(worker, task int)
	taskCount int

	_                 cacheLine
	pending           atomic.Int64
	workerNanoseconds atomic.Int64 // nanoseconds that the other workers spent on this round
	_                 cacheLine
}

// cacheLine is padding that prevents false sharing.
type cacheLine [128]byte

type worker struct {
	unclaimed atomic.Int64 // its tasks that nobody has claimed
	asleep    atomic.Bool
	wake      chan struct{}
	_         cacheLine
}

// spinDuration is longer than gathering a batch between two steps.
const spinDuration = 200 * time.Microsecond

// NewPool returns a pool of the given size. The goroutine that calls Run is
// worker 0; the others start on first use.
func NewPool(workers int) *Pool {
	p := &Pool{workers: make([]worker, max(workers, 1))}
	for i := range p.workers {
		p.workers[i].wake = make(chan struct{}, 1)
	}
	return p
}

// Run calls work for each task from 0 to tasks-1 and returns when all are done.
// Put the longest tasks first. Only one goroutine may call Run at a time.
func (p *Pool) Run(tasks int, work func(worker, task int)) {
	round := p.round.Load()
	if len(p.workers) == 1 || tasks <= 1 || round < 0 || p.backoff.isActive() {
		runSerially(tasks, work)
		return
	}
	if !p.started {
		p.started = true
		for w := 1; w < len(p.workers); w++ {
			go p.runWorker(w)
		}
	}
	p.work, p.taskCount = work, tasks
	p.workerNanoseconds.Store(0)
	p.pending.Store(int64(tasks))
	for w := range p.workers {
		p.workers[w].unclaimed.Store(int64(p.shardSize(w)))
	}
	start := now()
	p.publishRound(round+1, tasks)
	own := p.drainTasks(0)
	busy := now() - start
	p.workers[0].waitUntil(func() bool { return p.pending.Load() == 0 })
	p.work = nil // so that an idle pool keeps nothing alive
	// A preempted thread overstates its work, so take the lower of two estimates.
	saved := time.Duration(p.workerNanoseconds.Load())
	if own > 0 {
		saved = min(saved, busy*time.Duration(tasks-own)/time.Duration(own))
	}
	end := now()
	p.backoff.record(end, end-start, busy+saved)
}

// Close ends the workers. Later rounds run on the caller alone.
func (p *Pool) Close() { p.publishRound(-1, len(p.workers)) }

func (p *Pool) publishRound(round int64, workers int) {
	p.round.Store(round)
	for w := 1; w < min(workers, len(p.workers)); w++ {
		p.workers[w].wakeUp()
	}
}

// shardSize returns how many of the round's tasks start as worker w's.
func (p *Pool) shardSize(w int) int { return (p.taskCount - w + len(p.workers) - 1) / len(p.workers) }

func (p *Pool) runWorker(w int) {
	for seen := int64(0); seen >= 0; {
		p.workers[w].waitUntil(func() bool { return p.round.Load() != seen })
		seen = p.round.Load()
		p.drainTasks(w)
	}
}

// drainTasks runs tasks until none is left to claim, and returns how many.
func (p *Pool) drainTasks(w int) (done int) {
	n, start := len(p.workers), now()
	for i := range n {
		owner := (w + i) % n
		for queue := &p.workers[owner].unclaimed; queue.Load() > 0; {
			if left := queue.Add(-1); left >= 0 {
				p.work(w, owner+n*(p.shardSize(owner)-1-int(left)))
				done++
			}
		}
	}
	if done == 0 {
		return 0
	}
	if w != 0 {
		p.workerNanoseconds.Add(int64(now() - start))
	}
	if p.pending.Add(int64(-done)) == 0 && w != 0 {
		p.workers[0].wakeUp()
	}
	return done
}

// waitUntil returns once ready returns true. The goroutine that makes it true must then call wakeUp.
func (w *worker) waitUntil(ready func() bool) {
	if spinUntil(ready) {
		return
	}
	for !ready() {
		w.asleep.Store(true)
		if ready() && w.asleep.CompareAndSwap(true, false) {
			return
		}
		<-w.wake
	}
}

func (w *worker) wakeUp() {
	if w.asleep.Load() && w.asleep.CompareAndSwap(true, false) {
		w.wake <- struct{}{}
	}
}

func spinUntil(ready func() bool) bool {
	for start := now(); now()-start < spinDuration; runtime.Gosched() {
		for range 1 << 14 {
			if ready() {
				return true
			}
		}
	}
	return false
}
