package tune

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/train"
)

// job is either a trial evaluation or one member of the final model.
type job struct {
	Evaluation *trialEvaluation `json:"Look,omitzero"`
	Config     *lamina.Config   `json:"Config,omitzero"`
	Member     json.RawMessage  `json:"Member,omitzero"`
}

// trialEvaluation trains a trial on one fold, for EpochFraction of its epochs.
type trialEvaluation struct {
	Overrides     lamina.Settings `json:"Overrides"`
	Family        int             `json:"Family"`
	Fold          int             `json:"Fold"`
	EpochFraction float64         `json:"Share"`
}

// evaluationResult is the output of a trialEvaluation. After a timeout it has neither
// SnapshotObjectives nor a Failure.
type evaluationResult struct {
	SnapshotObjectives []float64 `json:"Stops,omitzero"`
	Failure            string    `json:"Failure,omitzero"`
	Family             int       `json:"Family,omitzero"` // of a final member that failed
	// Seconds is the time spent on CompletedFraction of the job. Both are set only under a time limit.
	Seconds           float64 `json:"Seconds,omitzero"`
	CompletedFraction float64 `json:"Done,omitzero"`
}

// Do runs a job that Next returned. A trial that diverges or cannot be built reports the
// failure in its output; Do returns an error only for a failure that would affect every trial.
func (s *Search) Do(ctx context.Context, data []byte, env jobs.Env) (jobs.Output, error) {
	var j job
	if err := json.Unmarshal(data, &j); err != nil {
		return nil, err
	}
	if j.Evaluation == nil {
		return s.trainMember(ctx, j, env)
	}
	start, deadlineCtx := time.Now(), ctx
	if !env.Deadline.IsZero() {
		var cancel context.CancelFunc
		deadlineCtx, cancel = context.WithDeadline(ctx, env.Deadline)
		defer cancel()
	}
	var o evaluationResult
	env.Deadline = time.Time{} // A trial is canceled at the deadline, not shortened.
	env.Progress = func(fraction float64, _ any) { o.Seconds, o.CompletedFraction = time.Since(start).Seconds(), fraction }
	result, err := s.evaluateTrial(deadlineCtx, j.Evaluation, env)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil:
		o.Seconds, o.CompletedFraction = time.Since(start).Seconds(), 1
		for _, snapshot := range result.Snapshots {
			o.SnapshotObjectives = append(o.SnapshotObjectives, snapshot.Objective)
		}
	case errors.As(err, new(*fit.DivergedError)) || errors.As(err, new(*lamina.ConfigError)):
		o = evaluationResult{Failure: err.Error(), Seconds: time.Since(start).Seconds()}
	case !errors.Is(err, context.DeadlineExceeded):
		return nil, err
	}
	if s.options.Time == 0 {
		o.Seconds, o.CompletedFraction = 0, 0
	}
	return jobs.Bytes(mustMarshal(o)), nil
}

func (s *Search) evaluateTrial(ctx context.Context, evaluation *trialEvaluation, env jobs.Env) (*train.Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	config := s.trialConfig.With(lamina.Config{Settings: evaluation.Overrides})
	plan, err := s.trialPlan.With(config)
	if err == nil && evaluation.EpochFraction < 1 {
		config.Epochs = scaleEpochs(plan.Families()[evaluation.Family%len(plan.Families())], evaluation.EpochFraction).Epochs
		plan, err = s.trialPlan.With(config)
	}
	if err != nil {
		return nil, err
	}
	// Every trial has the same seeds on a fold, which reduces the variance of their ranking.
	return plan.Work().RunJob(ctx, train.Job{Index: evaluation.Fold, Family: evaluation.Family % len(plan.Families()), Fold: evaluation.Fold, Until: 1}, env)
}

// scaleEpochs compresses a resolved family's schedule into fraction of its epochs.
func scaleEpochs(family lamina.Settings, fraction float64) lamina.Settings {
	family.Epochs = new(int(math.Ceil(fraction * float64(*family.Epochs))))
	return family
}

func (s *Search) trainMember(ctx context.Context, j job, env jobs.Env) (jobs.Output, error) {
	plan, err := s.plan.With(*j.Config)
	if err != nil {
		return nil, err
	}
	output, err := plan.Work().Do(ctx, j.Member, env)
	if !errors.As(err, new(*fit.DivergedError)) {
		return output, err
	}
	var member train.Job
	_ = json.Unmarshal(j.Member, &member) // Do has already decoded it.
	return jobs.Bytes(mustMarshal(evaluationResult{Failure: err.Error(), Family: member.Family})), nil
}
