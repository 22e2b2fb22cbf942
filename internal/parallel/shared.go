package parallel

import "sync"

// shared is the process-wide pool, for callers that have no Close method in which to close their own.
var shared struct {
	sync.Mutex
	pool *Pool
}

// Run is Pool.Run on a process-wide pool, whose workers sleep between uses. While another caller holds
// that pool, the tasks run serially.
func Run(tasks int, work func(worker, task int)) {
	if !shared.TryLock() {
		runSerially(tasks, work)
		return
	}
	defer shared.Unlock()
	if shared.pool == nil {
		shared.pool = NewPool(ResolveThreadCount(0))
	}
	shared.pool.Run(tasks, work)
}

func runSerially(tasks int, work func(worker, task int)) {
	for task := range tasks {
		work(0, task)
	}
}
