package jobs

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"
)

// Scheduler runs a Work round by round on an Executor, and keeps its checkpoint.
type Scheduler struct {
	Executor Executor
	// File is where the checkpoint is written; nowhere if its Path is empty.
	File CheckpointFile
	// WriteOnlyOnCancel writes the checkpoint only if the context is canceled.
	WriteOnlyOnCancel bool
	// Temporary is for a checkpoint that the caller removes on success. It is not written in the
	// first temporaryDelay, nor at the end.
	Temporary bool
	// Start is the state to resume from, or nil. The caller has matched it to the Work.
	Start *Checkpoint
	// Revision is stored in the checkpoint.
	Revision int
	// Progress, if set, is called by one goroutine at a time.
	Progress func(Progress)
}

// Progress reports how far a Work has come.
type Progress struct {
	Stage Stage
	// Fraction is the part of the stage's task that is done.
	Fraction float64
	// Status is what a job passed to Env.Progress, or nil if a job has just ended.
	Status any
}

const (
	// A checkpoint is written at most once per writeInterval, and takes at most
	// 1/writeTimeRatio of the time.
	writeInterval  = 500 * time.Millisecond
	writeTimeRatio = 30
	temporaryDelay = 2 * time.Second
)

// run is the state of one call to Scheduler.Run.
type run struct {
	Scheduler
	ctx  context.Context
	work Work

	mutex                 sync.Mutex
	state                 Checkpoint
	fractions             map[int]float64 // of the round's running jobs
	roundStart, nextWrite time.Time
	// ownsFile is set once no other run's checkpoint is at the path.
	ownsFile, hasWarned bool
}

// WriteError is joined to the context's error if a canceled run could not write its checkpoint.
type WriteError struct{ Err error }

func (e *WriteError) Error() string { return "the checkpoint was not saved: " + e.Err.Error() }
func (e *WriteError) Unwrap() error { return e.Err }

// Run implements Runner. With an error, Finished has the outputs of the jobs that had ended.
func (s Scheduler) Run(ctx context.Context, work Work) (Finished, error) {
	r := &run{Scheduler: s, ctx: ctx, work: work, ownsFile: s.Start != nil}
	if s.Temporary {
		r.nextWrite = time.Now().Add(temporaryDelay)
	}
	state := &r.state
	if s.Start != nil {
		*state = *s.Start
		state.Description = nil
	}
	r.roundStart = time.Now().Add(-state.Elapsed)
	for {
		err := r.executeRound(ctx)
		outputs := state.collectOutputs()
		last := Finished{State: state.Round.State, Outputs: iterate(outputs), Elapsed: state.Elapsed}
		if err != nil {
			if ctx.Err() != nil {
				err = errors.Join(err, r.write())
			}
			return last, err
		}
		r.roundStart = time.Now()
		round, err := work.Next(ctx, last)
		if err != nil {
			return last, err
		}
		if !round.KeepOutputs {
			outputs = nil
		}
		if len(round.Jobs) == 0 {
			if !s.Temporary {
				r.nextWrite = time.Time{}
				r.writeIfDue()
			}
			return Finished{State: round.State, Outputs: iterate(outputs)}, nil
		}
		*state = Checkpoint{Description: state.Description, Round: round, Kept: outputs}
	}
}

func iterate(outputs []Output) iter.Seq2[Output, error] {
	return func(yield func(Output, error) bool) {
		for _, output := range outputs {
			if !yield(output, nil) {
				return
			}
		}
	}
}

// executeRound runs those of the round's jobs that have no output yet.
func (r *run) executeRound(ctx context.Context) error {
	state := &r.state
	if state.Outputs == nil {
		state.Outputs = map[int]Output{}
	}
	if state.JobStates == nil {
		state.JobStates = map[int][]byte{}
	}
	r.fractions = map[int]float64{}
	var pending []int
	var batch []Task
	for i, job := range state.Round.Jobs {
		if state.Outputs[i] == nil {
			pending, batch = append(pending, i), append(batch, Task{job, r.newEnv(i)})
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return r.Executor.Execute(ctx, r.work, batch, func(index int, output Output) error {
		r.update(func() {
			job := pending[index]
			state.Outputs[job] = output
			delete(state.JobStates, job)
			delete(r.fractions, job)
			r.reportProgress(nil)
		})
		return nil
	})
}

func (r *run) newEnv(job int) Env {
	env := Env{Resume: r.state.JobStates[job]}
	if limit := r.state.Round.TimeLimit; limit > 0 {
		env.Deadline = r.roundStart.Add(limit)
	}
	if r.File.Path != "" {
		_, env.CompactState = r.work.(Compactor)
		env.Save = func(state []byte) error {
			r.update(func() { r.state.JobStates[job] = state })
			return nil
		}
	}
	if r.Progress != nil {
		env.Progress = func(fraction float64, status any) {
			r.mutex.Lock()
			defer r.mutex.Unlock()
			r.fractions[job] = fraction
			r.reportProgress(status)
		}
	}
	return env
}

// update changes the state under the lock, and writes the checkpoint if it is due.
func (r *run) update(change func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change()
	r.state.Elapsed = time.Since(r.roundStart)
	if r.ctx.Err() == nil { // After a cancellation, Run writes once when every job has saved its state.
		r.writeIfDue()
	}
}

func (r *run) reportProgress(status any) {
	if r.Progress == nil {
		return
	}
	doneCount, round := float64(len(r.state.Outputs)), &r.state.Round
	for _, fraction := range r.fractions {
		doneCount += fraction
	}
	r.Progress(Progress{round.Stage, round.Stage.FractionAt(doneCount, len(round.Jobs)), status})
}

// writeIfDue only warns of a failure, since the run can finish without a checkpoint.
func (r *run) writeIfDue() {
	start := time.Now()
	if r.WriteOnlyOnCancel || start.Before(r.nextWrite) {
		return
	}
	if err := r.write(); err != nil && !r.hasWarned {
		r.hasWarned = true
		r.File.warnf("%v; the run continues", err)
	}
	r.nextWrite = time.Now().Add(max(writeInterval, writeTimeRatio*time.Since(start)))
}

func (r *run) write() (err error) {
	if r.File.Path == "" {
		return nil
	}
	if r.state.Description == nil {
		r.state.Description = r.work.Describe() // It hashes every row, so it waits until it is needed.
	}
	if !r.ownsFile {
		if err = r.File.preserveOtherRun(r.state.Description); err != nil {
			return &WriteError{err}
		}
		r.ownsFile = true
	}
	r.state.Revision = r.Revision
	state := &r.state
	if compactor, ok := r.work.(Compactor); ok {
		state = state.compact(compactor)
	}
	if err := r.File.write(state); err != nil {
		return &WriteError{err}
	}
	return nil
}
