package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/nn"
)

// NoFold is the fold of a job that trains on all rows.
const NoFold = -1

// Job is the training of one member.
type Job struct {
	Index  int `json:"index"`
	Family int `json:"family"`
	// Fold is an index in Setup.Folds, or NoFold.
	Fold int `json:"fold"`
	// Until is the fraction of the schedule to run.
	Until float64 `json:"until"`
	// Replay marks a job that recomputes the weights of snapshots that a checkpoint omitted.
	Replay bool `json:"replay,omitzero"`
	// Probe, if not 0, identifies the extra set of folds that Index and Fold refer to.
	Probe int `json:"probe,omitzero"`
}

// Result is the output of a job.
type Result struct {
	Job     Job
	Encoder *features.Encoder
	Spec    nn.Spec
	Neurons [][]string
	// Snapshots are the candidate weights, in the order of training. A family's members
	// have equally many, and one index is selected for all.
	Snapshots []Snapshot
	Curve     []metrics.LearningPoint
	Outcome   fit.Outcome

	spillFile *os.File
	onLoad    func(*Snapshot)
}

// Status is what a job passes to jobs.Env.Progress.
type Status struct {
	Job Job
	fit.Progress
}

// snapshotFractions returns where in the schedule a job with validation rows keeps snapshots.
// It is nil when a member has only one candidate: its best epoch, or its last.
func (f *Family) snapshotFractions() []float64 {
	if c := &f.Fit; c.Patience > 0 || c.Epochs == 0 || c.Optimizer == fit.LBFGS || c.Optimizer == fit.Perceptron {
		return nil
	}
	if f.TextWidth > 0 { // A snapshot copies the tables, and tokens are slow to predict.
		return []float64{0.03, 0.1, 0.2, 0.33, 0.55, 1}
	}
	return []float64{0.01, 0.05, 0.1, 0.17, 0.25, 0.35, 0.47, 0.6, 0.73, 0.86, 1}
}

// runningJob is a job in progress.
type runningJob struct {
	setup       *Setup
	env         jobs.Env
	result      *Result
	trainer     *fit.Trainer
	fold        *Fold     // nil for NoFold
	validation  fit.Data  // nil for NoFold
	linearTerms []float64 // of the validation rows
	fractions   []float64
	// trainSample is set if the trainer has a surrogate, whose loss is not the member's.
	trainSample *nn.Batch
}

// RunJob trains one member. If ctx ends first, it returns the weights so far with the
// context's error. A job that diverges returns a *fit.DivergedError.
func (s *Setup) RunJob(ctx context.Context, job Job, env jobs.Env) (*Result, error) {
	if job.Family < 0 || job.Family >= len(s.Families) || job.Fold < NoFold || job.Fold >= len(s.Folds) {
		return nil, fmt.Errorf("job %+v is out of range for %d families and %d folds", job, len(s.Families), len(s.Folds))
	}
	member, data, err := s.initializeMember(job)
	if err != nil {
		return nil, err
	}
	release, err := s.Memory.reserve(ctx, estimateTrainerBytes(&member.Network.Spec, &s.Families[job.Family], data.RowCount()))
	if err != nil {
		return nil, err
	}
	defer release()
	r, err := s.startJob(job, env, member, data)
	if err != nil {
		return nil, err
	}
	defer r.trainer.Close()
	if env.Resume != nil {
		if err := r.restoreState(env.Resume); err != nil {
			return nil, err
		}
	}
	loopErr := r.runSteps(ctx)
	if loopErr != nil && !errors.Is(loopErr, ctx.Err()) {
		return nil, loopErr
	}
	if err := cmp.Or(r.finish(loopErr != nil), r.trainer.Err()); err != nil {
		return nil, err
	}
	return r.result, loopErr
}

func (s *Setup) startJob(job Job, env jobs.Env, member Member, data fit.Data) (_ *runningJob, err error) {
	family := &s.Families[job.Family]
	r := &runningJob{setup: s, env: env, result: &Result{Job: job, Encoder: member.Encoder, Spec: member.Network.Spec, Neurons: member.Neurons}}
	config, options := family.Fit, fit.Options{Threads: env.Threads}
	config.Seed = s.DeriveSeed("train", job.Index)
	if job.Fold != NoFold {
		r.fold, r.fractions = &s.Folds[job.Fold], family.snapshotFractions()
		if r.validation, r.linearTerms, err = s.newValidationView(member.Encoder, r.fold); err != nil {
			return nil, err
		}
		if config.Patience > 0 || config.Schedule == fit.Plateau {
			options.Validation = r.validation
		}
		if options.Validation != nil && s.Metric != "" {
			options.Score = func(outputs []float32) float64 {
				_, objective, _ := s.evaluate(r.fold, s.toPredictions(member.Encoder, outputs, r.linearTerms))
				return objective
			}
		}
	} else {
		config.Patience = 0
	}
	network := member.Network
	replacement, err := s.newSurrogate(family, network, data, s.DeriveSeed("teacher", job.Index))
	if replacement != nil && err == nil {
		r.trainSample, err = sampleEvenly(data, trainSampleRowCount)
		network, data, config.Epochs = replacement.network, replacement.data, replacement.epochCount
	}
	if err != nil {
		return nil, err
	}
	r.trainer, err = newTrainer(network, data, config, options, env)
	return r, ToConfigError(err)
}

// newTrainer uses the environment's device, if it has one that supports the job.
func newTrainer(network *nn.Network, data fit.Data, config fit.Config, options fit.Options, env jobs.Env) (*fit.Trainer, error) {
	options.Device, _ = env.Device.(fit.Device)
	trainer, err := fit.New(network, data, config, options)
	if _, isUnsupported := errors.AsType[*fit.UnsupportedError](err); isUnsupported {
		env.OnFallback(err)
		options.Device = nil
		return fit.New(network, data, config, options)
	}
	return trainer, err
}

const (
	progressInterval = 100 * time.Millisecond
	// A job saves its state at most once per saveInterval, and in at most 1/saveTimeRatio of its time.
	saveInterval  = time.Second
	saveTimeRatio = 30
)

func (r *runningJob) runSteps(ctx context.Context) error {
	start, firstStep := time.Now(), r.trainer.Progress().Step
	nextReport, nextSave := start, start.Add(saveInterval)
	// A step can take a few microseconds, so the clock is read only once per stride.
	stride, lastPoll, lastPollStep := 1, start, firstStep
	for !r.hasReached(r.result.Job.Until) {
		if err := r.advance(lastPollStep + stride); err != nil {
			return err
		}
		if err := r.takeDueSnapshots(); err != nil {
			return err
		}
		progress := r.trainer.Progress()
		if progress.Step-lastPollStep < stride {
			continue
		}
		now := time.Now()
		if now.Sub(lastPoll) < time.Millisecond {
			stride *= 2
		}
		lastPollStep, lastPoll = progress.Step, now
		if deadline := r.env.Deadline; !deadline.IsZero() && now.Sub(start) > deadline.Sub(start)/10 {
			stepsPerSecond := float64(progress.Step-firstStep) / now.Sub(start).Seconds()
			r.trainer.SetStepCount(progress.Step + int(0.95*stepsPerSecond*max(deadline.Sub(now).Seconds(), 0)))
		}
		if r.env.Progress != nil && !now.Before(nextReport) {
			r.env.Progress(float64(progress.Step)/float64(max(progress.StepCount, 1)), Status{r.result.Job, progress})
			nextReport = now.Add(progressInterval)
		}
		cancelErr := ctx.Err()
		if r.env.Save != nil && (cancelErr != nil || now.After(nextSave)) {
			state := r.encodeState()
			if err := r.trainer.Err(); err != nil {
				return err
			}
			if err := r.env.Save(state); err != nil {
				return err
			}
			nextSave = time.Now().Add(max(saveInterval, saveTimeRatio*time.Since(now)))
		}
		if cancelErr != nil {
			return cancelErr
		}
	}
	return nil
}

// advance trains until a snapshot is due, the job ends, or pollStep has passed.
func (r *runningJob) advance(pollStep int) error {
	dueStep := r.trainer.CompletedStepCount() + r.countStepsToNextSnapshot()
	for {
		err := r.trainer.Advance(dueStep - r.trainer.CompletedStepCount())
		if r.trainer.Done() || r.trainer.CompletedStepCount() >= min(pollStep, dueStep) {
			return err
		}
	}
}

// hasReached reports whether fraction of the schedule has run, or training has stopped early.
func (r *runningJob) hasReached(fraction float64) bool {
	return r.trainer.Done() || r.countStepsTo(fraction) <= 0
}

func (r *runningJob) countStepsTo(fraction float64) int {
	progress := r.trainer.Progress()
	return int(math.Ceil(fraction*float64(progress.StepCount))) - progress.Step
}

// countStepsToNextSnapshot counts the steps until a snapshot is due or the job ends.
func (r *runningJob) countStepsToNextSnapshot() int {
	fraction := r.result.Job.Until
	if next := len(r.result.Snapshots); next < len(r.fractions) {
		fraction = min(fraction, r.fractions[next])
	}
	return r.countStepsTo(fraction)
}

func (r *runningJob) takeDueSnapshots() error {
	for next := len(r.result.Snapshots); next < len(r.fractions) && r.hasReached(r.fractions[next]); next++ {
		progress := r.trainer.Progress()
		epoch := r.fractions[next] * float64(progress.EpochCount)
		network, point := r.toMemberNetwork(r.trainer.Current()), metrics.LearningPoint{Epoch: epoch, Train: progress.Loss}
		if r.trainSample != nil {
			point.Train = network.Spec.ComputeLoss(nn.Compile(network).NewRunner().Forward(r.trainSample), r.trainSample)
		}
		var err error
		if point.Validation, err = r.takeSnapshot(network, r.fractions[next], epoch); err != nil {
			return err
		}
		r.result.Curve = append(r.result.Curve, point)
	}
	return nil
}

// toMemberNetwork returns the part of the trainer's network that has the member's spec.
func (r *runningJob) toMemberNetwork(trained *nn.Network) *nn.Network {
	if r.trainSample == nil {
		return trained
	}
	network := &nn.Network{Spec: r.result.Spec, Params: make([]float32, r.result.Spec.ParamCount())}
	copyLeadingParams(network, trained)
	return network
}

// takeSnapshot scores network on the validation rows and adds it to the result.
func (r *runningJob) takeSnapshot(network *nn.Network, fraction, epoch float64) (loss float64, err error) {
	snapshot := Snapshot{Fraction: fraction, Epoch: epoch, Params: network.Params}
	if r.validation != nil {
		outputs, err := fit.Predict(network, r.validation, r.env.Threads)
		if err != nil {
			return 0, err
		}
		loss, snapshot.Objective, snapshot.Scored = r.setup.evaluate(r.fold, r.setup.toPredictions(r.result.Encoder, outputs, r.linearTerms))
	}
	if !mathx.IsFinite(loss, snapshot.Objective) {
		loss, snapshot.Objective = math.MaxFloat32, math.MaxFloat32
	}
	r.result.Snapshots = append(r.result.Snapshots, snapshot)
	r.result.dropUnlikelyParams()
	r.setup.SpillSnapshots(r.result)
	return loss, nil
}

const maxCurvePoints, trainSampleRowCount = 100, 512

// finish takes the last snapshot of a job that has no fixed snapshot schedule, or was interrupted.
func (r *runningJob) finish(interrupted bool) error {
	r.result.Outcome = r.trainer.Outcome()
	if r.fractions != nil && !interrupted {
		return nil
	}
	history, bestEpoch := r.trainer.History(), r.trainer.BestEpoch()
	if r.fractions == nil {
		stride := len(history)/maxCurvePoints + 1
		for i, epoch := range history {
			if i%stride == 0 || i == len(history)-1 || epoch.Epoch == bestEpoch {
				r.result.Curve = append(r.result.Curve, metrics.LearningPoint{Epoch: float64(epoch.Epoch), Train: epoch.Train, Validation: epoch.Validation})
			}
		}
	}
	fraction := 1.0
	if config := &r.setup.Families[r.result.Job.Family].Fit; config.Patience > 0 && config.Epochs > 0 {
		fraction = float64(bestEpoch) / float64(config.Epochs)
	}
	_, err := r.takeSnapshot(r.toMemberNetwork(r.trainer.Best()), fraction, float64(bestEpoch))
	return err
}
