// Package jobs schedules long, independent jobs and keeps their checkpoint.
//
// Training, a search and a cluster prediction are each a [Work]: a pure planner of rounds, and
// a function that runs one job. The [Scheduler] hands each round to an [Executor].
package jobs

import (
	"context"
	"iter"
	"time"
)

// Work is done in rounds of independent jobs. It holds no state of its own: a Runner
// carries its bytes from call to call, on one machine or between many.
type Work interface {
	// Describe returns bytes that differ whenever the result might.
	Describe() []byte
	// Next plans a round from the previous one, which is zero at the start. It is pure.
	// A round with no jobs ends the work.
	Next(ctx context.Context, last Finished) (Round, error)
	// Do runs one job.
	Do(ctx context.Context, job []byte, env Env) (Output, error)
}

// A Compactor is a Work that can recompute parts of its outputs, which a checkpoint then omits.
type Compactor interface {
	// Compact returns what to store for each output, beside the states of runningCount jobs.
	Compact(outputs []Output, runningCount int) []Output
}

// Runner runs a Work to its end. Scheduler does so in this process, and lamina-cluster in a
// Temporal workflow, which outlives the process that starts it.
type Runner interface {
	// Run returns the last round's state, and the outputs that it kept.
	Run(ctx context.Context, work Work) (Finished, error)
}

// Output is the result of a job. Within a process it is passed on as it is, and is encoded
// only for a checkpoint or another machine, from where it returns as Bytes.
type Output interface{ Encode() []byte }

// Bytes is an encoded Output.
type Bytes []byte

// Encode returns b.
func (b Bytes) Encode() []byte { return b }

// Round is a set of jobs that may run in any order, and the state that the next plan needs.
type Round struct {
	State []byte
	Jobs  [][]byte
	// KeepOutputs puts the earlier outputs in front of this round's, instead of dropping them.
	KeepOutputs bool
	// TimeLimit, if set, gives the jobs a deadline this long after the round starts.
	TimeLimit time.Duration
	Stage     Stage
}

// Stage describes a round for progress reports. The cluster stores it as JSON.
type Stage struct {
	Task   string `json:"Task"`
	Detail string `json:"Detail"`
	// From and To are the fraction of the task that is done before and after the round.
	From float64 `json:"From"`
	To   float64 `json:"To"`
}

// FractionAt is the fraction of the task that is done when doneCount of the round's jobCount jobs are.
func (s Stage) FractionAt(doneCount float64, jobCount int) float64 {
	return s.From + (s.To-s.From)*doneCount/float64(max(jobCount, 1))
}

// Finished is a round whose jobs have all run.
type Finished struct {
	State []byte
	// Outputs come in the order of the jobs, and are fetched lazily.
	Outputs iter.Seq2[Output, error]
	Elapsed time.Duration
}

// Env is the environment of a job. Only Deadline and Device change its output.
type Env struct {
	Threads  int
	Deadline time.Time
	// QueueLength is the number of the batch's jobs, this one included, that its worker has
	// yet to run; 0 if unknown. A job that can shorten itself takes that fraction of the time left.
	QueueLength int
	// Resume is the state that an earlier attempt at the job gave to Save, if any.
	Resume []byte
	// Save, if set, receives the job's state periodically, and when the context is canceled.
	Save func(state []byte) error
	// CompactState lets the state omit what the Work, a Compactor, can recompute.
	CompactState bool
	// Progress, if set, receives the fraction of the job that is done, and a status of the Work's own type.
	Progress func(fraction float64, status any)
	// Device, if set, is the fit.Device to train on. OnFallback then receives the reason
	// if the job has to run on the CPU.
	Device     any
	OnFallback func(reason error)
}
