package jobs

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lamina/lamina/internal/testutil"
)

// lettersWork runs the jobs a to d, and then e and f. A job's output is its name, after any state that it resumed from.
type lettersWork struct {
	timeLimit time.Duration
	before    func(ctx context.Context, job string, env Env) error

	mutex   sync.Mutex
	started []string
}

func (w *lettersWork) Describe() []byte { return []byte("letters") }

func (w *lettersWork) Next(_ context.Context, last Finished) (Round, error) {
	round := Round{State: append(slices.Clip(last.State), 0), KeepOutputs: true, TimeLimit: w.timeLimit}
	round.Stage = Stage{From: float64(len(last.State)) / 2, To: float64(len(round.State)) / 2}
	for _, letter := range []string{"abcd", "ef", ""}[len(last.State)] {
		round.Jobs = append(round.Jobs, []byte{byte(letter)})
	}
	return round, nil
}

func (w *lettersWork) Do(ctx context.Context, job []byte, env Env) (Output, error) {
	w.mutex.Lock()
	w.started = append(w.started, string(job))
	w.mutex.Unlock()
	if w.before != nil {
		if err := w.before(ctx, string(job), env); err != nil {
			return nil, err
		}
	}
	return Bytes(slices.Concat(env.Resume, job)), nil
}

func joinOutputs(last Finished) (joined string) {
	for output, err := range last.Outputs {
		if err != nil {
			return err.Error()
		}
		joined += string(output.Encode())
	}
	return joined
}

func TestOutputsAreInJobOrderAndProgressReachesOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fractions []float64
		work := &lettersWork{before: func(_ context.Context, job string, _ Env) error {
			time.Sleep(time.Duration('z' - job[0])) // Later jobs end first.
			return nil
		}}
		scheduler := Scheduler{Executor: Pool{Threads: 4}, Progress: func(p Progress) { fractions = append(fractions, p.Fraction) }}
		if joined := joinOutputs(testutil.Must(scheduler.Run(t.Context(), work))); joined != "abcdef" {
			t.Errorf("outputs %q", joined)
		}
		if expected := []float64{0.125, 0.25, 0.375, 0.5, 0.75, 1}; !slices.Equal(fractions, expected) {
			t.Errorf("progress %v, expected %v", fractions, expected)
		}
	})
}

func TestAFailedJobCancelsTheOthers(t *testing.T) {
	failure := errors.New("failure")
	work := &lettersWork{before: func(ctx context.Context, job string, _ Env) error {
		if job == "b" {
			return failure
		}
		<-ctx.Done()
		return ctx.Err()
	}}
	if _, err := (Scheduler{Executor: Pool{Threads: 2}}).Run(t.Context(), work); !errors.Is(err, failure) || len(work.started) > 2 {
		t.Errorf("error %v after starting %v", err, work.started)
	}
}

func TestResumingSkipsFinishedJobsAndRestoresState(t *testing.T) {
	file := CheckpointFile{Path: filepath.Join(t.TempDir(), "checkpoint"), Kind: Search}
	ctx, cancel := context.WithCancel(t.Context())
	work := &lettersWork{before: func(_ context.Context, job string, env Env) error {
		if job != "f" {
			return nil
		}
		cancel()
		return errors.Join(env.Save([]byte("+")), ctx.Err())
	}}
	last, err := Scheduler{Executor: Pool{Threads: 1}, File: file}.Run(ctx, work)
	if !errors.Is(err, context.Canceled) || joinOutputs(last) != "abcde" {
		t.Fatalf("outputs %q with error %v", joinOutputs(last), err)
	}
	work = &lettersWork{}
	start := testutil.Must(file.Open(true, nil))
	last = testutil.Must(Scheduler{Executor: Pool{}, File: file, Start: start}.Run(t.Context(), work))
	if !start.Matches(work) || joinOutputs(last) != "abcde+f" || fmt.Sprint(work.started) != "[f]" {
		t.Errorf("outputs %q after running %v", joinOutputs(last), work.started)
	}
}

func TestJobsGetTheRoundsDeadlineAndTheirQueueLength(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var actual []string
		start := time.Now()
		work := &lettersWork{timeLimit: time.Minute, before: func(_ context.Context, _ string, env Env) error {
			actual = append(actual, fmt.Sprint(env.Deadline.Sub(start), env.QueueLength))
			time.Sleep(time.Second)
			return nil
		}}
		testutil.Must(Scheduler{Executor: Pool{Threads: 1}}.Run(t.Context(), work))
		if expected := []string{"1m0s 4", "1m0s 3", "1m0s 2", "1m0s 1", "1m4s 2", "1m4s 1"}; !slices.Equal(actual, expected) {
			t.Errorf("deadlines and queue lengths %q, expected %q", actual, expected)
		}
	})
}
