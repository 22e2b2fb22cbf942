package main

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

func newReplayer() worker.WorkflowReplayer {
	replayer := worker.NewWorkflowReplayer()
	replayer.RegisterWorkflowWithOptions(runRounds, workflow.RegisterOptions{Name: workflowName})
	return replayer
}

// A change that fails here would break the runs that are in progress when workers are replaced.
func TestRecordedHistoriesReplay(t *testing.T) {
	files, _ := filepath.Glob("testdata/histories/*.json")
	if len(files) == 0 {
		t.Fatal("there are no histories")
	}
	for _, file := range files {
		if err := newReplayer().ReplayWorkflowHistoryFromJSONFile(newDiscardLogger(), file); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestLongRoundSpansHistories(t *testing.T) {
	const jobs = jobsPerHistory + 10
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(newDiscardLogger())
	var mutex sync.Mutex
	ran, histories := make([]int, jobs), 0
	for state := (runState{HeartbeatTimeout: time.Minute, plannedRound: plannedRound{Round: "first", JobCount: jobs}}); ; {
		env := suite.NewTestWorkflowEnvironment()
		env.SetTestTimeout(time.Minute)
		env.SetCurrentHistoryLength(eventsPerHistory + 1)
		env.RegisterActivityWithOptions(func(context.Context, runState) (plannedRound, error) { return plannedRound{Round: "last"}, nil }, activity.RegisterOptions{Name: planActivity})
		env.RegisterActivityWithOptions(func(_ context.Context, state runState) error {
			mutex.Lock()
			defer mutex.Unlock()
			ran[state.JobIndex]++
			return nil
		}, activity.RegisterOptions{Name: jobActivity})
		env.ExecuteWorkflow(runRounds, state)
		histories++
		var next *workflow.ContinueAsNewError
		err := env.GetWorkflowError()
		if errors.As(err, &next) {
			err = converter.GetDefaultDataConverter().FromPayloads(next.Input, &state)
		}
		if err != nil {
			t.Fatal(err)
		}
		if next == nil {
			break
		}
	}
	for job, runCount := range ran {
		if runCount != 1 || histories != 2 {
			t.Fatalf("job %d ran %d times, in %d histories", job, runCount, histories)
		}
	}
}
