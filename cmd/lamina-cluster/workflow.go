package main

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/lamina/lamina/internal/jobs"
)

// These names are in the histories of running workflows. testdata/histories guards the rest.
const (
	workflowName = "lamina"
	planActivity = "plan"
	jobActivity  = "job"
	progressMemo = "progress"
)

// Temporal allows 2,000 pending activities and 51,200 events, and a job adds up to six
// events. A workflow therefore continues as new between rounds, or within a very long one.
const (
	maxPendingActivities = 1000
	eventsPerHistory     = 2000
	jobsPerHistory       = 5000
)

const (
	// maxAttempts ends a job that kills every worker, or a run that no worker can execute.
	maxAttempts = 20
	// jobTimeout only has to exceed any job's duration: heartbeats detect a lost worker.
	jobTimeout = 365 * 24 * time.Hour
)

// runState is the position of a run. It is all that passes through Temporal: the workflow's
// input and result, and each activity's input.
type runState struct {
	Version string  `json:"Version"`
	Spec    blobRef `json:"Spec"`
	// HeartbeatTimeout is the time without a heartbeat after which a worker's jobs are reassigned.
	HeartbeatTimeout time.Duration `json:"LostAfter"`
	plannedRound
	// JobIndex is the next job to start or, in a job's input, the job itself.
	JobIndex   int       `json:"Job"`
	RoundStart time.Time `json:"Began"`
	// Elapsed is the duration of the round, once it is complete.
	Elapsed time.Duration `json:"Took,omitzero"`
}

// plannedRound refers to a round in the store.
type plannedRound struct {
	Round    blobRef       `json:"Round"`
	JobCount int           `json:"Jobs"`
	Limit    time.Duration `json:"Limit,omitzero"`
	Stage    jobs.Stage    `json:"Stage,omitzero"`
}

// progress is kept in the workflow's memo, which can be read with no worker running.
type progress struct {
	Stage          jobs.Stage `json:"Stage"`
	CompletedCount int        `json:"Done"`
	JobCount       int        `json:"Jobs"`
}

// runRounds is the workflow. It alternates between one activity that plans a round and
// one for each of the round's jobs, and is independent of their content.
func runRounds(ctx workflow.Context, state runState) (runState, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: jobTimeout,
		HeartbeatTimeout:    state.HeartbeatTimeout,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: maxAttempts, MaximumInterval: 15 * time.Second},
	})
	for {
		if err := runJobs(ctx, &state); err != nil {
			return state, err
		}
		if state.JobIndex == state.JobCount {
			if state.JobCount > 0 {
				state.Elapsed = workflow.Now(ctx).Sub(state.RoundStart)
			}
			var next plannedRound
			if err := workflow.ExecuteActivity(ctx, planActivity, state).Get(ctx, &next); err != nil {
				return state, err
			}
			state.plannedRound, state.JobIndex, state.RoundStart, state.Elapsed = next, 0, workflow.Now(ctx), 0
			if state.JobCount == 0 {
				return state, nil
			}
		}
		if workflow.GetInfo(ctx).GetCurrentHistoryLength() > eventsPerHistory {
			return state, workflow.NewContinueAsNewError(ctx, workflowName, state)
		}
	}
}

// runJobs runs as many of the round's remaining jobs as one history may hold.
func runJobs(ctx workflow.Context, state *runState) (err error) {
	const reportsPerRound = 20
	done, end, reported := state.JobIndex, min(state.JobCount, state.JobIndex+jobsPerHistory), -1
	finished := workflow.NewSelector(ctx)
	for done < end && err == nil {
		for ; state.JobIndex < end && state.JobIndex-done < maxPendingActivities; state.JobIndex++ {
			job := *state
			job.Stage = jobs.Stage{}
			finished.AddFuture(workflow.ExecuteActivity(ctx, jobActivity, job), func(f workflow.Future) {
				done, err = done+1, f.Get(ctx, nil)
			})
		}
		if step := done * reportsPerRound / state.JobCount; step != reported {
			reported = step
			if err := workflow.UpsertMemo(ctx, map[string]any{progressMemo: progress{state.Stage, done, state.JobCount}}); err != nil {
				return err
			}
		}
		finished.Select(ctx)
	}
	return err
}
