package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/jobs"
)

// storedRound is a jobs.Round in the store.
type storedRound struct {
	Spec  blobRef  `json:"Spec"`
	State blobRef  `json:"State,omitzero"`
	Jobs  [][]byte `json:"Jobs"`
	// RetainedJobIDs identifies the earlier jobs whose outputs are still needed.
	RetainedJobIDs []blobRef `json:"Kept"`
	// Attempt distinguishes a time-limited round from the same round of an earlier run, whose timings do not apply.
	Attempt string `json:"Attempt,omitzero"`
}

// computeJobID hashes the job's index and its round, whose hash covers all earlier state.
func computeJobID(round blobRef, job int) blobRef {
	return computeRef(fmt.Appendf(nil, "%s/%d", round, job))
}

// readFinishedRound reads a completed round, and returns the ids of the jobs that produced its
// outputs.
func (s *store) readFinishedRound(ctx context.Context, state runState) (last jobs.Finished, ids []blobRef, err error) {
	round, err := getJSON[storedRound](ctx, s, state.Round)
	if err == nil && round.State != "" {
		last.State, err = s.get(ctx, round.State)
	}
	ids = round.RetainedJobIDs
	for job := range round.Jobs {
		ids = append(ids, computeJobID(state.Round, job))
	}
	last.Outputs, last.Elapsed = s.readOutputs(ctx, ids), state.Elapsed
	return last, ids, err
}

// readOutputs fetches outputs in batches, and yields them in order.
func (s *store) readOutputs(ctx context.Context, ids []blobRef) iter.Seq2[jobs.Output, error] {
	return func(yield func(jobs.Output, error) bool) {
		for first := 0; first < len(ids); first += maxConcurrentTransfers {
			batch := make([][]byte, min(maxConcurrentTransfers, len(ids)-first))
			err := jobs.Each(ctx, maxConcurrentTransfers, len(batch), func(ctx context.Context, i, _ int) (err error) {
				batch[i], err = s.readChecked(ctx, "outputs/"+string(ids[first+i]))
				return err
			})
			for _, output := range batch {
				if !yield(jobs.Bytes(output), err) || err != nil {
					return
				}
			}
		}
	}
}

// activities implements the Temporal activities of a worker.
type activities struct {
	store   *store
	version string
	options lamina.Options
	logger  *slog.Logger

	mutex sync.Mutex
	tasks map[blobRef]*cachedTask
}

// cachedTask is a task that stays in memory between its jobs, with the last round that was read.
type cachedTask struct {
	*task
	referenceCount int
	lastUsed       time.Time
	roundRef       blobRef
	round          storedRound
}

// planRound plans the round after state.Round.
func (a *activities) planRound(ctx context.Context, state runState) (next plannedRound, err error) {
	err = a.runAttempt(ctx, state, func(t *cachedTask) (err error) {
		var last jobs.Finished
		stored := storedRound{Spec: state.Spec}
		if state.Round != "" {
			if last, stored.RetainedJobIDs, err = a.store.readFinishedRound(ctx, state); err != nil {
				return err
			}
		}
		round, err := t.Next(ctx, last)
		if err != nil {
			return err
		}
		if stored.Jobs = round.Jobs; !round.KeepOutputs {
			stored.RetainedJobIDs = nil
		}
		if round.TimeLimit > 0 {
			stored.Attempt = activity.GetInfo(ctx).WorkflowExecution.RunID
		}
		if round.State != nil {
			if stored.State, err = a.store.put(ctx, round.State); err != nil {
				return err
			}
		}
		next = plannedRound{JobCount: len(round.Jobs), Limit: round.TimeLimit, Stage: round.Stage}
		next.Round, err = a.store.putJSON(ctx, stored)
		return err
	})
	return next, err
}

// runJob runs job state.JobIndex, from its checkpoint if it has one, unless its output is already stored.
func (a *activities) runJob(ctx context.Context, state runState) error {
	return a.runAttempt(ctx, state, func(t *cachedTask) error {
		id := string(computeJobID(state.Round, state.JobIndex))
		output, checkpoint := "outputs/"+id, "checkpoints/"+id
		if done, err := a.store.reuseOutput(ctx, output); done || err != nil {
			return err
		}
		round, err := a.getRound(ctx, t, state.Round)
		if err != nil {
			return err
		}
		env := jobs.Env{Threads: 1}
		if env.Resume, err = a.store.readChecked(ctx, checkpoint); err != nil && !isUnusable(err) {
			return err
		}
		saved, lastSave := env.Resume != nil, time.Now()
		if saved {
			a.logger.Info("resuming a job from its checkpoint", "run", activity.GetInfo(ctx).WorkflowExecution.ID, "job", id)
		}
		if state.Limit > 0 {
			env.Deadline = state.RoundStart.Add(state.Limit)
		}
		env.Save = func(snapshot []byte) error {
			if ctx.Err() == nil && time.Since(lastSave) < state.HeartbeatTimeout/3 {
				return nil
			}
			// The last snapshot is taken after the job is canceled.
			saveCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(state.HeartbeatTimeout, stopTimeout))
			defer cancel()
			if err := a.store.write(saveCtx, checkpoint, addChecksum(snapshot)); err != nil {
				a.logger.Warn("a checkpoint was not saved", "error", err)
			}
			saved, lastSave = true, time.Now()
			return nil
		}
		result, err := t.Do(ctx, round.Jobs[state.JobIndex], env)
		if err == nil {
			err = a.store.write(ctx, output, addChecksum(result.Encode()))
		}
		if err == nil && saved {
			_ = a.store.bucket.Delete(ctx, checkpoint) // A stale checkpoint is never read.
		}
		return err
	})
}

// The types of the failures that are not retried.
const (
	usageErrorType = "usage"
	dataErrorType  = "data"
)

// runAttempt runs an activity's body while sending heartbeats, and marks errors that a retry cannot
// fix as non-retryable.
func (a *activities) runAttempt(ctx context.Context, state runState, body func(*cachedTask) error) error {
	if state.Version != a.version {
		return fmt.Errorf("a worker of version %s rejected a job of version %s; run the same build on every machine", a.version, state.Version)
	}
	ended := make(chan struct{})
	defer close(ended)
	go func() {
		for heartbeats := time.Tick(min(state.HeartbeatTimeout/4, heartbeatInterval)); ; {
			select {
			case <-heartbeats:
				activity.RecordHeartbeat(ctx)
			case <-ended:
				return
			}
		}
	}()
	t, err := a.acquireTask(ctx, state.Spec)
	if err == nil {
		defer a.releaseTask(t)
		err = body(t)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		// Temporal takes the context's own error to mean that the run was canceled.
		return errors.New("the worker stopped or lost its connection to the server")
	case errors.As(err, new(storeError)) || isLocalDiskError(err):
		return errors.New(err.Error())
	case errors.As(err, new(*lamina.ConfigError)):
		return temporal.NewNonRetryableApplicationError(err.Error(), usageErrorType, nil)
	}
	return temporal.NewNonRetryableApplicationError(err.Error(), dataErrorType, nil)
}

// isLocalDiskError reports whether err comes from this worker's disk, as when rows spill to a full
// one.
func isLocalDiskError(err error) bool { return errors.As(err, new(*fs.PathError)) }

func (a *activities) acquireTask(ctx context.Context, r blobRef) (*cachedTask, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.tasks[r] == nil {
		s, err := getJSON[runSpec](ctx, a.store, r)
		if err != nil {
			return nil, err
		}
		a.evictIdleTasks(time.Second)
		a.tasks[r] = &cachedTask{task: &task{spec: s, store: a.store, options: a.options}}
	}
	a.tasks[r].referenceCount++
	return a.tasks[r], nil
}

func (a *activities) releaseTask(t *cachedTask) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	t.referenceCount, t.lastUsed = t.referenceCount-1, time.Now()
}

// evictIdleTasks frees the rows of tasks that have had no job for idleTimeout. The caller holds the mutex.
func (a *activities) evictIdleTasks(idleTimeout time.Duration) {
	for r, t := range a.tasks {
		if t.referenceCount == 0 && time.Since(t.lastUsed) >= idleTimeout {
			t.close()
			delete(a.tasks, r)
		}
	}
}

// getRound reads a round once for all of its jobs.
func (a *activities) getRound(ctx context.Context, t *cachedTask, r blobRef) (storedRound, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.roundRef != r {
		round, err := getJSON[storedRound](ctx, a.store, r)
		if err != nil {
			return round, err
		}
		t.roundRef, t.round = r, round
	}
	return t.round, nil
}
