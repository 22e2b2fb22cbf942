package jobs

import "context"

// Task is one job of a batch, with its environment.
type Task struct {
	Job []byte
	Env Env
}

// An Executor runs a batch of jobs and streams their outputs. It receives the whole batch at
// once, so that a device can train many members together.
type Executor interface {
	// Execute calls work.Do for each task, and emit with the task's index as each succeeds.
	// emit may be called concurrently. The first error cancels the other tasks.
	Execute(ctx context.Context, work Work, batch []Task, emit func(index int, output Output) error) error
}

// Pool is the Executor for this machine's cores.
type Pool struct {
	// Threads is the maximum thread count; 0 means all cores.
	Threads int
}

// Execute starts the tasks in order, and divides the threads among those that run concurrently.
func (p Pool) Execute(ctx context.Context, work Work, batch []Task, emit func(index int, output Output) error) error {
	workerCount := WorkerCount(p.Threads, len(batch))
	return Each(ctx, p.Threads, len(batch), func(ctx context.Context, i, threads int) error {
		env := batch[i].Env
		env.Threads, env.QueueLength = threads, (len(batch)-i+workerCount-1)/workerCount
		output, err := work.Do(ctx, batch[i].Job, env)
		if err != nil {
			return err
		}
		return emit(i, output)
	})
}
