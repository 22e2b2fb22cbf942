package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/cmd/internal/cli"
	"github.com/lamina/lamina/internal/jobs"
)

// runner executes work on Temporal. The workers rebuild the work from its description.
type runner struct {
	*cluster
	console          *cli.Console
	command          string
	heartbeatTimeout time.Duration
	detach           bool
}

var errDetached = errors.New("detached")

// Run implements jobs.Runner. A run's id comes from its content, so the same work joins
// a run that is in progress or complete. After a failure it restarts and reuses the stored outputs.
func (r runner) Run(ctx context.Context, work jobs.Work) (jobs.Finished, error) {
	data, reuse := work.Describe(), enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY
	description := computeRef(data)
	_, err := r.store.get(ctx, description)
	if isUnusable(err) {
		// The outputs of a completed run with this id are in another store, expired or corrupt.
		reuse, err = enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE, r.store.write(ctx, description.key(), data)
	}
	if err != nil {
		return jobs.Finished{}, err
	}
	id := fmt.Sprintf("%s-%.16s", r.command, computeRef([]byte(r.queue+string(description))))
	_, err = r.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: id, TaskQueue: r.queue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		WorkflowIDReusePolicy:    reuse,
	}, workflowName, runState{Version: getVersion(), Spec: description, HeartbeatTimeout: r.heartbeatTimeout})
	if err != nil {
		return jobs.Finished{}, err
	}
	// A completed run's description must expire before its outputs, so only a running one's is refreshed.
	if execution, err := r.client.DescribeWorkflow(ctx, id, ""); err == nil && execution.Status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
		if _, err := r.store.put(ctx, data); err != nil {
			return jobs.Finished{}, err
		}
	}
	if r.detach {
		r.console.Printf("%s", id)
		return jobs.Finished{}, errDetached
	}
	r.console.Logf("Run %s; Ctrl-C leaves it running.", id)
	end, err := waitForRun(ctx, r.client, r.console, id)
	if err != nil {
		return jobs.Finished{}, err
	}
	last, _, err := r.store.readFinishedRound(ctx, end)
	return last, err
}

// invalidate makes the next submission of work run again, if err says that its results are unusable.
func (r runner) invalidate(ctx context.Context, work jobs.Work, err error) {
	if isUnusable(err) {
		_ = r.store.bucket.Delete(ctx, computeRef(work.Describe()).key()) // err is reported in any case.
	}
}

// runStatus is the status of a run.
type runStatus struct {
	Run   string `json:"run"`
	State string `json:"state"`
	// CompletedFraction is the progress of Task.
	Task              string  `json:"task,omitempty"`
	CompletedFraction float64 `json:"done"`
	Detail            string  `json:"detail,omitempty"`
	// RunningCount and WaitingCount count jobs, and WorkerCount the workers that polled recently.
	RunningCount int `json:"running"`
	WaitingCount int `json:"waiting"`
	WorkerCount  int `json:"workers"`
	// Failure is the reason that the run failed, or that a job is being retried.
	Failure string `json:"problem,omitempty"`

	queue string
}

const stateRunning = "running"

func getRunStatus(ctx context.Context, c client.Client, id string) (runStatus, error) {
	description, err := c.DescribeWorkflow(ctx, id, "")
	if errors.As(err, new(*serviceerror.NotFound)) {
		return runStatus{}, fmt.Errorf("this Temporal server has no run called %s", id)
	}
	if err != nil {
		return runStatus{}, err
	}
	described := description.RawResponse
	info := described.GetWorkflowExecutionInfo()
	if info.GetType().GetName() != workflowName {
		return runStatus{}, fmt.Errorf("%s is not a run of Lamina's", id)
	}
	s := runStatus{Run: id, State: "failed", queue: described.GetExecutionConfig().GetTaskQueue().GetName()}
	var p progress
	if err := converter.GetDefaultDataConverter().FromPayload(info.GetMemo().GetFields()[progressMemo], &p); err != nil {
		return s, err
	}
	s.Task, s.CompletedFraction, s.Detail = p.Stage.Task, p.Stage.FractionAt(float64(p.CompletedCount), p.JobCount), p.Stage.Detail
	switch info.GetStatus() {
	case enums.WORKFLOW_EXECUTION_STATUS_COMPLETED:
		return runStatus{Run: id, State: "complete", CompletedFraction: 1}, nil
	case enums.WORKFLOW_EXECUTION_STATUS_CANCELED, enums.WORKFLOW_EXECUTION_STATUS_TERMINATED:
		s.State = "cancelled"
	case enums.WORKFLOW_EXECUTION_STATUS_RUNNING, enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
		s.State = stateRunning
		for _, pending := range described.GetPendingActivities() {
			if pending.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED {
				s.RunningCount++
			} else {
				s.WaitingCount++
			}
			if failure := pending.GetLastFailure(); failure.GetTimeoutFailureInfo() != nil {
				s.Failure = "a worker's heartbeat timed out"
			} else if failure != nil {
				s.Failure = failure.GetMessage()
			}
		}
	}
	return s, nil
}

func (s *runStatus) countWorkers(ctx context.Context, c client.Client) error {
	queue, err := c.DescribeTaskQueue(ctx, s.queue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	s.WorkerCount = len(queue.GetPollers())
	return err
}

// waitForRun shows a run's progress until it ends. It tolerates a restart of the server.
func waitForRun(ctx context.Context, c client.Client, console *cli.Console, id string) (runState, error) {
	const noWorkerTimeout = 5 * time.Second // before reporting that there are no workers
	logged := map[string]bool{"": true}
	note := func(text string) {
		if !logged[text] {
			logged[text] = true
			console.LogNotes([]string{text})
		}
	}
	for start, checkedWorkers := time.Now(), false; ; {
		s, err := getRunStatus(ctx, c, id)
		switch {
		case ctx.Err() != nil:
			return runState{}, fmt.Errorf("detached: the run continues; run 'lamina-cluster attach %s' for its result, or cancel instead of attach to stop it", id)
		case isOutage(err):
			note("the Temporal server is not responding; waiting for it")
		case err != nil:
			return runState{}, err
		case s.State != stateRunning:
			if end, err := getRunResult(ctx, c, id); !isOutage(err) {
				return end, err
			}
		case s.Task == "" && !checkedWorkers && time.Since(start) > noWorkerTimeout:
			if checkedWorkers = true; s.countWorkers(ctx, c) == nil && s.WorkerCount == 0 {
				note(fmt.Sprintf("no worker is on the queue %q; the run waits for a 'lamina-cluster worker'", s.queue))
			}
		default:
			console.ShowProgress(s.Task, s.CompletedFraction, fmt.Sprintf("%s, %d running", s.Detail, s.RunningCount))
			if s.Failure != "" {
				note("retrying: " + s.Failure)
			}
		}
		select {
		case <-time.After(min(50*time.Millisecond+time.Since(start)/100, 2*time.Second)):
		case <-ctx.Done():
		}
	}
}

func isOutage(err error) bool {
	return errors.As(err, new(*serviceerror.Unavailable)) || errors.As(err, new(*serviceerror.DeadlineExceeded)) ||
		errors.As(err, new(*serviceerror.ResourceExhausted)) || errors.Is(err, context.DeadlineExceeded)
}

// getRunResult returns a closed run's last state, or its error with the local command's message.
func getRunResult(ctx context.Context, c client.Client, id string) (end runState, err error) {
	err = c.GetWorkflow(ctx, id, "").Get(ctx, &end)
	var failure *temporal.ApplicationError
	switch {
	case temporal.IsCanceledError(err) || temporal.IsTerminatedError(err):
		return end, errors.New("the run was canceled; the same command starts it again, and keeps the jobs that are done")
	case temporal.IsTimeoutError(err):
		return end, fmt.Errorf("a job lost its worker on the last of %d attempts; it may need more memory than they have", maxAttempts)
	case !errors.As(err, &failure):
		return end, err
	case failure.Type() == usageErrorType:
		return end, lamina.NewConfigError(failure.Message())
	}
	return end, errors.New(failure.Message())
}
