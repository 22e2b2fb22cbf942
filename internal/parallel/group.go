package parallel

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// WorkerGroup runs optional workers on a job that the caller also runs, and would finish alone. The zero
// value is ready to use, for one Wait.
type WorkerGroup struct {
	active sync.RWMutex // read-locked by each running worker, and locked permanently by Wait
}

// Go runs work on another goroutine, unless Wait is called before it starts.
func (g *WorkerGroup) Go(work func()) {
	dispatch(func() {
		if g.active.TryRLock() {
			defer g.active.RUnlock()
			work()
		}
	})
}

// Wait returns when the workers that have started are done.
func (g *WorkerGroup) Wait() {
	if !spinUntil(g.active.TryLock) {
		g.active.Lock()
	}
}

// Await returns when done is closed. It spins for a moment before it sleeps.
func Await(done <-chan struct{}) {
	spinUntil(func() bool {
		select {
		case <-done:
			return true
		default:
			return false
		}
	})
	<-done
}

// idleWorkers holds the mailboxes of goroutines that spin for a moment after a job.
// Waking a core can take longer than processing a few thousand rows.
var idleWorkers struct {
	sync.Mutex
	mailboxes []*mailbox
}

type mailbox = atomic.Pointer[func()]

func dispatch(job func()) {
	idleWorkers.Lock()
	defer idleWorkers.Unlock()
	if last := len(idleWorkers.mailboxes) - 1; last >= 0 {
		idleWorkers.mailboxes[last].Store(&job)
		idleWorkers.mailboxes = idleWorkers.mailboxes[:last]
		return
	}
	go func() {
		for own, next := new(mailbox), &job; next != nil; next = waitForJob(own) {
			(*next)()
		}
	}()
}

// waitForJob returns the next job, or nil if none comes soon.
func waitForJob(own *mailbox) *func() {
	spareCores := runtime.GOMAXPROCS(0) - 1
	idleWorkers.Lock()
	hasCapacity := len(idleWorkers.mailboxes) < spareCores
	if hasCapacity {
		idleWorkers.mailboxes = append(idleWorkers.mailboxes, own)
	}
	idleWorkers.Unlock()
	if hasCapacity && !spinUntil(func() bool { return own.Load() != nil }) {
		idleWorkers.Lock()
		idleWorkers.mailboxes = slices.DeleteFunc(idleWorkers.mailboxes, func(m *mailbox) bool { return m == own })
		idleWorkers.Unlock()
	}
	return own.Swap(nil)
}
