package lamina

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/ensemble"
	"github.com/lamina/lamina/internal/histogram"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/sketch"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/table"
)

// Options are the environment of a training run. They are never stored in the model.
type Options struct {
	// Threads is the maximum thread count; 0 means all cores. It does not change the model.
	Threads int
	// Memory is the bytes that training may use; 0 follows the machine's memory. Rows and
	// snapshots beyond it go to temporary files, and fewer members train concurrently. It does not
	// change the model. Pair it with debug.SetMemoryLimit, which bounds the garbage.
	Memory int64
	// Progress is called about ten times a second, by one goroutine at a time.
	Progress func(Progress)
	// Time bounds the training by shortening schedules and omitting families. The
	// model then depends on the machine's speed.
	Time time.Duration
	// Validation is a separate table to score on, in place of held-out rows.
	Validation table.Source
	// From is a model to train further. See Model.Continue.
	From *Model
	// Checkpoint is a file that keeps the run's state. Resume continues from it, if it
	// exists, to the same model that an uninterrupted run would give.
	Checkpoint string
	Resume     bool
	// CheckpointOnCancel writes the checkpoint only if the context is canceled.
	CheckpointOnCancel bool
	// TemporaryCheckpoint is for a checkpoint that the caller removes after saving the model. It
	// is not written in the first two seconds, unless the context is canceled, nor at the end.
	TemporaryCheckpoint bool
	// Overwrite replaces another run's checkpoint, which is otherwise renamed to Checkpoint + ".1".
	Overwrite bool
	// Warn receives problems that do not stop the run, such as a failed checkpoint write. If it is
	// nil, they are added to Summary.Notes.
	Warn func(message string)
}

// Progress is the state of a training run.
type Progress struct {
	// Done is the fraction of the planned steps taken. Early stopping may end a run below 1.
	Done float64
	// Member counts from 1, and is the one that Epoch and Loss describe. It skips those that the blend
	// does not need. It is 0 during distillation, for which Done starts again.
	Member, Members int
	Epoch, Epochs   int
	Loss            float64
	Elapsed         time.Duration
}

// InterruptedError is returned when the context ends during training.
type InterruptedError struct {
	// Partial is the best model so far, uncalibrated; nil if no member had started.
	Partial *Model
	Cause   error
}

func (e *InterruptedError) Error() string { return "training was interrupted: " + e.Cause.Error() }
func (e *InterruptedError) Unwrap() error { return e.Cause }

// Training is a model's record of how it was trained.
type Training struct {
	RowCount int `json:"rows"`
	// Digest identifies the training rows as a set, so that Evaluate can recognize them.
	Digest string `json:"digest,omitempty"`
	// EarlierRowCount counts the rows of the runs that this one continued.
	EarlierRowCount int `json:"earlier_rows,omitempty"`
	// Sketch detects other tables that overlap the rows of this and the earlier runs.
	Sketch *sketch.Sketch `json:"sketch,omitempty"`
	// ValidationRowCount rows, in FoldCount folds, were scored by members that never trained
	// on them. With none, Scores come from the training rows.
	ValidationRowCount int                        `json:"held_out"`
	FoldCount          int                        `json:"folds"`
	Scores             map[string]*metrics.Scores `json:"scores,omitempty"`
	Curves             []metrics.LearningCurve    `json:"curves,omitempty"`
	// PreviousScores are those of the model that this one continued, on the rows of Scores.
	PreviousScores map[string]*metrics.Scores `json:"previous_scores,omitempty"`
	// Distillation is set if the model was distilled from another, which the other fields describe.
	Distillation *Distillation `json:"distillation,omitempty"`
}

// Summary describes a finished training run.
type Summary struct {
	Training
	// Notes tell how the table was read, and Remarks how the training ended.
	Notes   []string `json:"notes,omitempty"`
	Remarks []string `json:"remarks,omitempty"`

	// Findings are reasons to distrust the scores. The list is empty, and not nil, for a sound table.
	Findings []Finding `json:"findings"`

	outOfFold *ensemble.OutOfFold
}

// WriteOutOfFold writes the out-of-fold predictions that the scores come from, in a format
// that table.NewWriter accepts. Each row has its number in the table (from 1), its fold,
// its labels, and the columns of Model.Predict.
func (s *Summary) WriteOutOfFold(w io.Writer, format string) error {
	if s.outOfFold == nil {
		return errors.New("no rows were held out, so there are no out-of-fold predictions")
	}
	return s.outOfFold.Write(w, format)
}

// Train reads a table and trains a model on it. The same rows, config and kernel give
// the same model on any number of threads.
func Train(ctx context.Context, src table.Source, c Config, o Options) (*Model, *Summary, error) {
	plan, err := NewPlan(ctx, src, c, o)
	if err != nil {
		return nil, nil, err
	}
	defer plan.Close()
	return plan.Train(ctx)
}

// Train runs every job of the plan and assembles the model.
func (p *Plan) Train(ctx context.Context) (*Model, *Summary, error) {
	o := &p.options
	if o.Resume && o.Checkpoint == "" {
		return nil, nil, keyConflict("resume", true, "there is no checkpoint file to resume from")
	}
	var warnings []string
	warn := o.Warn
	if warn == nil {
		warn = func(message string) { warnings = append(warnings, message) }
	}
	scheduler := jobs.Scheduler{
		Executor: jobs.Pool{Threads: o.Threads}, Revision: p.revision,
		File:              jobs.CheckpointFile{Path: o.Checkpoint, Kind: jobs.Training, Overwrite: o.Overwrite, Warn: warn},
		WriteOnlyOnCancel: o.CheckpointOnCancel, Temporary: o.TemporaryCheckpoint,
	}
	var err error
	if scheduler.Start, err = scheduler.File.Open(o.Resume, train.MigrateCheckpoint); err == nil && scheduler.Start != nil {
		if p, err = p.adoptCheckpoint(scheduler.Start); err == nil {
			err = p.work.PrepareCheckpoint(ctx, scheduler.Start)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	if o.Progress != nil {
		scheduler.Progress = p.newProgressReporter()
	}
	last, err := scheduler.Run(ctx, p.work)
	if err == nil {
		model, summary, err := p.assemble(ctx, last)
		if err == nil {
			summary.Notes = append(summary.Notes, warnings...)
		}
		return model, summary, err
	}
	if !errors.Is(err, ctx.Err()) {
		return nil, nil, err
	}
	results, _ := ensemble.DecodeResults(last)                          // With an error there is no partial model.
	partial, _ := NewModel(p.describe(p.work.AssemblePartial(results))) // It fails only if there are no members.
	return nil, nil, p.newInterruptedError(partial, err)
}

// newInterruptedError prunes the levels of partial, which may be nil, since it can be saved like any model.
func (p *Plan) newInterruptedError(partial *Model, cause error) error {
	if partial != nil {
		partial, _, _ = p.pruneLevels(partial) // With an error there is no partial model.
	}
	return &InterruptedError{partial, cause}
}

func (p *Plan) newProgressReporter() func(jobs.Progress) {
	start := time.Now()
	return func(progress jobs.Progress) {
		status, ok := progress.Status.(train.Status)
		if !ok {
			return
		}
		report := Progress{
			Done: progress.Fraction, Member: p.work.JobNumber(status.Job), Members: p.work.JobCount(),
			Epoch: status.Epoch, Epochs: status.EpochCount, Loss: status.Loss, Elapsed: time.Since(start),
		}
		if limit := p.options.Time; limit > 0 {
			report.Done = max(report.Done, min(1, report.Elapsed.Seconds()/limit.Seconds()))
		}
		p.options.Progress(report)
	}
}

func (p *Plan) identify() train.Identity {
	identity := train.Identity{Data: p.Fingerprint(), Config: p.requested.encode(), ResolvedConfig: p.Config.encode()}
	if p.options.From != nil {
		identity.From = p.options.From.ID()
	}
	return identity
}

// encode returns the JSON of a validated config, whose numbers are all finite.
func (c Config) encode() []byte {
	data, _ := json.Marshal(c)
	return data
}

// adoptCheckpoint returns the plan with the resolved config that the checkpoint holds, so that
// a preset that has changed since does not matter. The data and the given config must be the same.
func (p *Plan) adoptCheckpoint(checkpoint *jobs.Checkpoint) (*Plan, error) {
	var saved train.Identity
	var resolved Config
	err := json.Unmarshal(checkpoint.Description, &saved)
	if err == nil {
		err = json.Unmarshal(saved.ResolvedConfig, &resolved)
	}
	switch current := p.identify(); {
	case err != nil:
	case saved.Data != current.Data || saved.From != current.From:
		err = errors.New("the data has changed since it was written; leave out `resume` to start again")
	case bytes.Equal(saved.ResolvedConfig, current.ResolvedConfig):
		return p, nil
	case bytes.Equal(saved.Config, current.Config) || (saved.Config == nil && p.agreesWith(resolved)):
		return p.withResolved(p.requested, resolved)
	default:
		err = errors.New("the config has changed since it was written; give the same settings, or leave out `resume` to start again")
	}
	return nil, fmt.Errorf("cannot resume from %s: %w", p.options.Checkpoint, err)
}

// agreesWith reports whether every setting that was given has its value in resolved. A version 1
// checkpoint does not hold the given config to compare with.
func (p *Plan) agreesWith(resolved Config) bool {
	merged := resolved.With(p.requested)
	if p.requested.Task != "" || !bytes.Equal(Config{Output: p.requested.Output}.encode(), Config{}.encode()) {
		merged.Heads = p.requested.Heads // Resolved heads would override the shared output settings.
	}
	merged, err := resolve(merged, p.problem())
	if err == nil {
		resolved, err = resolve(resolved, p.problem())
	}
	return err == nil && bytes.Equal(merged.encode(), resolved.encode())
}

// Assemble makes the model from the outputs of Work. It is for tune and the cluster.
func (p *Plan) Assemble(last jobs.Finished) (*Model, *Summary, error) {
	return p.assemble(context.Background(), last)
}

func (p *Plan) assemble(ctx context.Context, last jobs.Finished) (*Model, *Summary, error) {
	results, err := ensemble.DecodeResults(last)
	if err != nil {
		return nil, nil, err
	}
	assembly, err := p.work.Assemble(results)
	if err != nil {
		return nil, nil, err
	}
	model, err := NewModel(p.describe(assembly))
	if err == nil && assembly.OutOfFold == nil {
		model.Training.Scores, err = p.scoreRows(model)
	}
	if c := assembly.Continuation; err == nil && (c == nil || c.IsRecalibrated) { // Kept intervals are shared with the old model.
		err = p.fitMissingErrors(model)
	}
	if err != nil {
		return nil, nil, err
	}
	findings, err := p.diagnose(model)
	if teacher := model; err == nil && valueOf(p.Config.Distill) {
		if model, err = p.distill(ctx, teacher); err != nil && errors.Is(err, ctx.Err()) {
			err = p.newInterruptedError(teacher, err)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	unpruned := model
	// From here on the model's level indexes match data, not p.data.
	model, data, err := p.pruneLevels(model)
	if err == nil {
		err = p.recordHistory(&model.Training, data)
	}
	if err == nil {
		err = p.recordProfile(model, unpruned, assembly)
	}
	if err != nil {
		return nil, nil, err
	}
	training := model.Training
	training.Sketch = nil // It is of no use in a printed summary.
	return model, &Summary{Training: training, Findings: findings, Notes: slices.Clone(p.Notes), Remarks: p.listRemarks(assembly), outOfFold: assembly.OutOfFold}, nil
}

func (p *Plan) fitMissingErrors(model *Model) error {
	if p.revision < 2 || !slices.ContainsFunc(model.Heads, func(h postprocess.Head) bool { return h.Conformal != nil }) {
		return nil
	}
	sample, err := p.data.Sample()
	if err == nil {
		model.Heads.FitMissingErrors(p.Schema, model.Fallbacks, sample, model.NewPredictor().PredictBlock)
	}
	return err
}

func (p *Plan) describe(a *ensemble.Assembly) Description {
	d := Description{Schema: p.Schema, Heads: a.Heads, Fallbacks: a.Fallbacks, Config: p.Config}
	d.Training = Training{RowCount: p.RowCount, Digest: p.digest.String(), ValidationRowCount: p.ValidationRowCount(), FoldCount: p.FoldCount(), Scores: a.Scores, Curves: a.Curves}
	for _, m := range a.Members {
		d.Members = append(d.Members, Member{Weight: m.Weight, Family: m.Family, Encoder: m.Encoder, Network: m.Network, Neurons: m.Neurons})
	}
	return d
}

// recordProfile gives a new model the histograms of its training rows. A continued model that has
// seen few rows and no shift keeps those that it had.
func (p *Plan) recordProfile(model, unpruned *Model, a *ensemble.Assembly) (err error) {
	if c := a.Continuation; c != nil && p.options.From.Profile != nil && c.Step == p.work.Continuation.MinStep && c.Step < 0.5 {
		model.Profile = p.options.From.Profile
	} else {
		// Pruned rows would hide that the remaining levels were selected for their frequency.
		sources := histogram.Sources{Data: p.data, Schema: model.Schema, Heads: model.Heads, Predict: unpruned.NewPredictor().PredictBlock}
		if len(model.Fallbacks) == 0 { // Out-of-fold predictions do not use them.
			sources.OutOfFold = a.OutOfFold.Predictions()
		}
		model.Profile, err = histogram.Build(sources)
	}
	return cmp.Or(err, model.bindProfile())
}

// scoreRows scores a model on the plan's validation rows, or on all rows if it has none.
func (p *Plan) scoreRows(model *Model) (map[string]*metrics.Scores, error) {
	scorer, predictor, targetCount := postprocess.NewScorer(model.Heads), model.NewPredictor(), len(model.Heads)
	err := p.work.ValidationData().ForEachBlock(func(first int, b *features.Block) error {
		labels := slices.Clone(b.Targets)
		for i := range labels {
			isValidated := func(fold train.Fold) bool { return fold.Validation.Contains(first + i/targetCount) }
			if p.FoldCount() > 0 && !slices.ContainsFunc(p.work.Folds, isValidated) {
				labels[i] = math.NaN()
			}
		}
		scorer.Add(model.Heads, predictor.PredictBlock(b), labels, b.Weights)
		return nil
	})
	return scorer.Scores(), err
}

// listRemarks says what a user should know of how the training ended.
func (p *Plan) listRemarks(a *ensemble.Assembly) (remarks []string) {
	families, from := p.Families(), p.options.From
	if a.FinishedFamilyCount < len(families) && p.options.Time > 0 {
		remarks = append(remarks, fmt.Sprintf("the time allowed for %d of the %s of network", a.FinishedFamilyCount, phrase.Count(len(families), "kind")))
	}
	switch s := &families[0]; {
	case a.First.Outcome == fit.Separated:
		remarks = append(remarks, "the perceptron found a line that separates the classes in "+phrase.Count(int(a.First.Snapshots[0].Epoch), "epoch"))
	case a.First.Outcome == fit.NotSeparated:
		remarks = append(remarks, "no line was found that separates the classes, so the perceptron keeps the best weights it saw; a hidden layer may help, such as `hidden: 4` without the step output")
	case from != nil:
		remarks = append(remarks, p.describeContinuation(a)...)
	case from == nil && s.isLinear() && s.Optimizer == fit.Adam && valueOf(s.Epochs) > 0 && p.FoldCount() > 0:
		remarks = append(remarks, "gradient steps only approach the best line; `optimizer: lbfgs` fits it exactly, on every row")
	}
	return remarks
}

// pruneLevels removes the category values that have no parameters of their own from a new model.
// It also returns the training rows as that model parses them.
func (p *Plan) pruneLevels(model *Model) (*Model, *features.Data, error) {
	if p.options.From != nil || p.revision < 2 { // The earlier rows' sketch depends on the levels.
		return model, p.data, nil
	}
	d := model.Description
	encoders := make([]*features.Encoder, len(d.Members))
	for i, member := range d.Members {
		encoders[i] = member.Encoder
	}
	subset, err := features.FindUsedLevels(d.Schema, encoders)
	if subset == nil || err != nil {
		return model, p.data, err
	}
	d.Heads.ConvertLevels(d.Schema, subset.Schema)
	d.Schema, d.Members = subset.Schema, slices.Clone(d.Members)
	for i := range d.Members {
		d.Members[i].Encoder = subset.ConvertEncoder(encoders[i])
	}
	data := subset.ConvertData(p.data)
	var digest train.RowDigest
	if err := data.ForEachBlock(func(_ int, b *features.Block) error { digest.Add(b); return nil }); err != nil {
		return nil, nil, err
	}
	d.Training.Digest = digest.String()
	model, err = NewModel(d)
	return model, data, err
}
