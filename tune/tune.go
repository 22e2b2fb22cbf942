// Package tune runs a hyperparameter search on a table, and trains a model with the best settings.
//
// It combines a tree-structured Parzen estimator (TPE) with successive halving, in rounds. A
// pure planner maps the scores so far to the next round's jobs: the first rung of new trials,
// and the next rung of the best ones. A seed therefore gives the same trials on any number of
// threads or machines. docs/tuning.md has the details.
package tune

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/jobs"
)

// MaxTrials is the maximum number of trials in a search.
const MaxTrials = 100_000

const (
	defaultTrialCount = 48
	defaultKeepCount  = 4
	// Ten folds instead of five reduce the error by about 2%: each member trains on more rows.
	blendFoldCount = 10
)

// Options configure a search. The zero value selects the defaults.
type Options struct {
	// Space is the search space. The default is centered on the preset's values, and omits
	// the settings that the config fixes.
	Space Space `json:"space,omitzero"`
	// Trials is the number of trials: by default 48, or as many as Time allows.
	Trials int `json:"trials,omitzero"`
	// Time bounds the search and the final training together. The number of trials
	// then depends on the machine's speed.
	Time time.Duration `json:"time,omitzero"`
	// Round is the number of trials proposed per round: by default 8, or more in a long search.
	Round int `json:"round,omitzero"`
	// Keep is the number of best trials that the model blends: by default 4, or 1 with the
	// presets plain and fast. In the default space, the preset's own networks join a blend.
	Keep int `json:"keep,omitzero"`
}

// Local configures how Run executes on this machine. It does not affect the result.
type Local struct {
	// Threads is the maximum thread count; 0 means all cores.
	Threads int
	// Checkpoint is the file that stores the search state. Resume continues from it, if it exists.
	Checkpoint string
	Resume     bool
	// Overwrite replaces another run's checkpoint, which is otherwise renamed to Checkpoint + ".1".
	Overwrite bool
	// Warn, if set, receives problems that do not stop the search, such as a failed checkpoint write.
	Warn func(message string)
	// Progress is called as jobs end, by one goroutine at a time.
	Progress func(task string, done float64, detail string)
}

// Result is the result of a search.
type Result struct {
	// Model is retrained on a different split from the search's.
	Model   *lamina.Model
	Summary *lamina.Summary
	// Config reproduces Model, byte for byte, when passed to lamina.Train.
	Config lamina.Config
	Leaderboard
}

// Leaderboard ranks the trials.
type Leaderboard struct {
	// Rungs are the increasing budgets of successive halving, and Keys the searched settings.
	Rungs []Rung   `json:"rungs"`
	Keys  []string `json:"keys"`
	// Trials are sorted from best to worst: by the highest rung reached, then by the score there.
	Trials []Trial `json:"trials"`
}

// Rung is the budget of one evaluation: FoldCount folds, each trained for EpochFraction of the epochs.
type Rung struct {
	FoldCount     int     `json:"folds"`
	EpochFraction float64 `json:"share"`
}

// Trial is one evaluated point of the search space.
type Trial struct {
	// Number counts from 1, in the order of proposal.
	Number int `json:"number"`
	// Family indexes the preset family that the trial starts from. A Preset trial
	// is that family, unchanged.
	Family int  `json:"family"`
	Preset bool `json:"preset,omitzero"`
	// Values has each of the leaderboard's Keys.
	Values map[string]json.RawMessage `json:"values"`
	// Scores has the held-out objective at each rung reached; lower is better. They selected
	// the best trial, so they are optimistically biased: evaluate the model by the Summary.
	Scores []float64 `json:"scores"`
	// Failure is the reason that the trial failed. It is empty for a pruned trial.
	Failure string `json:"failure,omitzero"`
	// Kept is set for the trials that the model was trained with.
	Kept bool `json:"kept,omitzero"`
}

// Search is a search on one table. Run executes it locally; a cluster instead calls Next
// and Do on any worker, and then Finish.
type Search struct {
	requestedConfig  lamina.Config
	requestedOptions Options

	options         Options
	config          lamina.Config
	plan            *lamina.Plan // for the final model
	extendedPlan    *lamina.Plan // plan with blendFoldCount folds, or plan itself if the split is fixed
	families        []lamina.Settings
	axes            [][]axis // by family
	includesPresets bool     // the families are themselves trials

	trialConfig lamina.Config
	trialPlan   *lamina.Plan
	rungs       []Rung
}

// New prepares a search on a plan's rows. c must be the config that plan was created
// from; the settings that it sets are not searched.
func New(plan *lamina.Plan, c lamina.Config, o Options) (*Search, error) {
	if err := o.Check(c); err != nil {
		return nil, err
	}
	if plan.FoldCount() == 0 {
		return nil, errs.Configf("validation", "a search compares trials on held-out rows, and none are held out; set `folds`, or `validation` above 0")
	}
	s := &Search{requestedConfig: c, requestedOptions: o, config: c, plan: plan, families: plan.Families(), includesPresets: o.Space == nil}
	if resolved := &plan.Config; c.Validation == nil && resolved.Validation != nil && resolved.Race != nil {
		// Trials differ less than a preset's families, and the final model keeps a member for each fold.
		s.config.ValidateAll = new(true)
		var err error
		if plan, err = plan.With(s.config); err != nil {
			return nil, err
		}
		s.plan = plan
	}
	s.config.Preset = plan.Config.Preset // A trial with no hidden layer must not imply another.
	if s.includesPresets {
		if o.Space = newDefaultSpace(c, s.families); o.Space == nil {
			return nil, errs.Configf("space", "every setting of the default search space is fixed; fix fewer settings, or set `space`")
		}
	}
	for _, family := range s.families {
		var axes []axis
		presetValues := toSettingValues(family)
		for _, d := range o.Space {
			if d.Relative && presetValues.getNumber(d.Key) == 0 {
				return nil, errs.Configf("space", "the range of %s is relative, and the preset has no value for it", d.Key)
			}
			axes = append(axes, d.newAxis(presetValues))
		}
		s.axes = append(s.axes, axes)
	}
	if o.Time == 0 {
		o.Trials = cmp.Or(o.Trials, defaultTrialCount)
	}
	if preset := plan.Config.Preset; preset == lamina.Plain || preset == lamina.Fast {
		o.Keep = cmp.Or(o.Keep, 1)
	}
	o.Trials, o.Keep = cmp.Or(o.Trials, MaxTrials), cmp.Or(o.Keep, defaultKeepCount)
	s.options, s.extendedPlan = o, plan
	if s.includesPresets && o.Keep > 1 && c.Folds == nil && !s.mergesFolds() && plan.FoldCount() > 1 && plan.FoldCount() < blendFoldCount {
		// Too few groups or distinct rows leave the plan unchanged.
		if extendedPlan, err := plan.With(s.config.With(lamina.Config{Folds: new(blendFoldCount)})); err == nil {
			s.extendedPlan = extendedPlan
		}
	}
	return s, s.prepareTrialSplit()
}

// Check reports the first option that is out of range or in conflict with the config. It needs no data.
func (o Options) Check(c lamina.Config) error {
	switch {
	case o.Trials < 0 || o.Trials > MaxTrials || o.Round < 0 || o.Round > MaxTrials:
		return errs.Configf("trials", "`trials` and `round` must be from 0 to %d", MaxTrials)
	case o.Keep < 0 || o.Time < 0:
		return errs.Configf("", "`keep` and `time` cannot be negative")
	case c.Members != nil:
		return errs.Conflictf("members", "a search chooses the members itself; set `keep` to the number of trials to blend, and `folds` to the number of networks per trial")
	case c.Layers != nil && slices.ContainsFunc(o.Space, func(d Dimension) bool { return d.Key == "hidden" || d.Key == Width || d.Key == Depth }):
		return errs.Conflictf("layers", "the config sets `layers` explicitly, so the space cannot vary hidden, width or depth")
	}
	if err := o.Space.validate(); err != nil {
		return errs.Configf("space", "%w", err)
	}
	fixed := toSettingValues(c.Settings)
	for _, d := range o.Space {
		if fixed[d.Key] != nil && !d.Relative {
			return errs.Conflictf(d.Key, "%s is both searched by the space and fixed by the config; remove it from one of them", d.Key)
		}
	}
	return nil
}

// prepareTrialSplit gives the trials their own split, since the model's score would be biased on the
// split that selected its settings. Cross-validation folds are reshuffled. The rows of a single
// validation split are excluded from the search.
func (s *Search) prepareTrialSplit() (err error) {
	resolved := &s.plan.Config
	s.trialConfig = s.config
	s.trialConfig.ScoreUnseen = new(false)
	s.trialConfig.Seed = new(^*resolved.Seed)
	if s.plan.FoldCount() > 1 {
		s.trialPlan, err = s.plan.With(s.trialConfig)
	} else {
		if fraction := resolved.Validation; resolved.TimeColumn != "" {
			s.trialConfig.Validation = new(*fraction * (2 - *fraction)) // The latest of the remaining rows.
		}
		s.trialPlan, err = s.plan.Nested(s.trialConfig)
	}
	if err != nil {
		return err
	}
	switch folds := s.trialPlan.FoldCount(); folds {
	case 0:
		return fmt.Errorf("%d rows are too few to compare trials on", s.plan.RowCount)
	case 1:
		s.rungs = []Rung{{1, 1.0 / 9}, {1, 1.0 / 3}, {1, 1}}
	default:
		s.rungs = slices.Compact([]Rung{{(folds + 4) / 5, 1}, {(2*folds + 4) / 5, 1}, {folds, 1}})
	}
	return nil
}

// Run searches on this machine, and trains the model.
func (s *Search) Run(ctx context.Context, local Local) (*Result, error) {
	file := jobs.CheckpointFile{Path: local.Checkpoint, Kind: jobs.Search, Overwrite: local.Overwrite, Warn: local.Warn}
	scheduler := jobs.Scheduler{Executor: jobs.Pool{Threads: local.Threads}, File: file}
	var err error
	if scheduler.Start, err = scheduler.File.Open(local.Resume, nil); err != nil {
		return nil, err
	}
	if start := scheduler.Start; start != nil && start.Revision != s.plan.Work().Revision {
		plan, err := s.plan.WithRevisionOf(start)
		if err == nil {
			s, err = New(plan, s.requestedConfig, s.requestedOptions)
		}
		if err != nil {
			return nil, err
		}
	}
	scheduler.Revision = s.plan.Work().Revision
	if scheduler.Start != nil && !scheduler.Start.Matches(s) {
		return nil, fmt.Errorf("cannot resume from %s: the data or the settings have changed since it was written; give the same ones, or leave out `resume` to start again", local.Checkpoint)
	}
	if local.Progress != nil {
		scheduler.Progress = func(p jobs.Progress) {
			if p.Status == nil {
				local.Progress(p.Stage.Task, p.Fraction, p.Stage.Detail)
			}
		}
	}
	last, err := scheduler.Run(ctx, s)
	if err != nil {
		return nil, err
	}
	return s.Finish(last)
}

// Keys names the settings that the search varies.
func (s *Search) Keys() (keys []string) {
	for _, d := range s.options.Space {
		keys = append(keys, d.Key)
	}
	return keys
}

// Describe identifies the search, for a checkpoint.
func (s *Search) Describe() []byte {
	return mustMarshal([]any{s.plan.Fingerprint(), s.plan.Config, s.config, s.options})
}

// Finish assembles the result once Next has returned a round with no jobs.
func (s *Search) Finish(last jobs.Finished) (*Result, error) {
	var state searchState
	if err := json.Unmarshal(last.State, &state); err != nil {
		return nil, err
	}
	plan, err := s.plan.With(state.Final.Config)
	if err != nil {
		return nil, err
	}
	result := &Result{Config: state.Final.Config, Leaderboard: Leaderboard{Rungs: s.rungs, Keys: s.Keys()}}
	if result.Model, result.Summary, err = plan.Assemble(last); err != nil {
		return nil, err
	}
	result.Summary.Remarks = append(result.Summary.Remarks, state.Notes...)
	for _, i := range state.rankTrials() {
		t := &state.Trials[i]
		result.Trials = append(result.Trials, Trial{i + 1, t.family(), t.Preset, s.getTrialValues(t), t.Scores, t.Failure, slices.Contains(state.Final.Trials, i)})
	}
	return result, nil
}
