// Package ensemble plans the jobs of an ensemble and assembles their results: snapshot
// selection, ensemble selection (blending), out-of-fold predictions and calibration.
package ensemble

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/train"
)

// Work is the training of an ensemble as a jobs.Work. Its outputs are train.Results.
type Work struct {
	*train.Setup
	// Blend weights the families by ensemble selection. Otherwise they have FamilyWeights, or equal ones.
	Blend         bool
	FamilyWeights []float64
	// Continuation is set if the families are the pretrained members of one model. See SetContinuation.
	Continuation *Continuation
	// Calibrate fits temperature scaling.
	Calibrate bool
	// Refit trains each member again on all rows, up to its family's selected snapshot.
	Refit bool
	// MergeFolds makes Refit train one member for each family, in place of one for each fold.
	MergeFolds bool
	// Race trains only the families that help the blend on the first fold on the other folds.
	Race bool
	// HasFixedMemberCount forbids adding members for a fallback.
	HasFixedMemberCount bool
	// TimeLimit, if set, bounds the training by shortening schedules and omitting families.
	TimeLimit time.Duration
	// Identity returns the description of the run.
	Identity func() train.Identity

	probes []probe
	// probeID is 0, or for a probe's own work its Job.Probe.
	probeID int
	// isForecast is set if the folds validate on later rows.
	isForecast bool

	mutex       sync.Mutex
	interrupted []*train.Result
}

// Describe implements jobs.Work.
func (w *Work) Describe() []byte { return w.Identity().Encode() }

// JobCount is the number of members, those of the probes included, and refits. Families that do not
// help the blend skip some of them.
func (w *Work) JobCount() (count int) {
	for _, work := range w.listWorks() {
		count += work.MemberCount()
	}
	return count + len(w.Families)*w.countRefitsPerFamily()
}

func (w *Work) countRefitsPerFamily() int {
	switch {
	case !w.Refit:
		return 0
	case w.MergeFolds:
		return 1
	}
	return w.MembersPerFamily()
}

// findRefits returns a family's refits among the results by index, or nil if any is missing.
func (w *Work) findRefits(byIndex []*train.Result, family int) []*train.Result {
	refits := byIndex[w.MemberCount()+family*w.MembersPerFamily():][:w.countRefitsPerFamily()]
	if slices.Contains(refits, nil) {
		return nil
	}
	return refits
}

// JobNumber counts from 1 to JobCount, in the order that the jobs run.
func (w *Work) JobNumber(job train.Job) int {
	if w.isRefit(job) {
		return w.JobCount() - (len(w.Families)-job.Family)*w.countRefitsPerFamily() + job.Index%w.MembersPerFamily() + 1
	}
	if w.isRace() && isRaceJob(job) {
		return job.Family + 1
	} else if w.isRace() && job.Probe == 0 {
		return len(w.Families) + job.Index - job.Family
	}
	offset := 0
	for _, work := range w.listWorks() {
		if work.probeID < job.Probe {
			offset += work.MemberCount()
		}
	}
	return offset + job.Index + 1
}

func (w *Work) isRefit(job train.Job) bool { return job.Probe == 0 && job.Index >= w.MemberCount() }

// timeState is the state between rounds under a time limit.
type timeState struct {
	Elapsed time.Duration `json:"elapsed"`
	Limit   time.Duration `json:"limit"`
}

// Next implements jobs.Work.
func (w *Work) Next(_ context.Context, last jobs.Finished) (round jobs.Round, err error) {
	results, err := DecodeResults(last)
	if err != nil {
		return round, err
	}
	next := w.planJobs(results)
	if w.TimeLimit > 0 && len(next) > 0 {
		var state timeState
		if len(last.State) > 0 {
			if err := json.Unmarshal(last.State, &state); err != nil {
				return round, err
			}
		}
		state.Elapsed, state.Limit = state.Elapsed+last.Elapsed, w.TimeLimit
		next, round.TimeLimit = w.fitTimeLimit(next, len(results), state.Elapsed)
		round.State, _ = json.Marshal(state) // Durations always encode.
	}
	if len(next) == 0 {
		if next, err = w.planReplays(results); err != nil {
			return round, err
		}
	}
	for _, job := range next {
		round.Jobs = append(round.Jobs, job.Encode())
	}
	total := float64(w.JobCount())
	round.KeepOutputs = len(results) > 0
	round.Stage = jobs.Stage{Task: "training", Detail: phrase.Count(len(next), "network"), From: float64(len(results)) / total, To: float64(len(results)+len(next)) / total}
	switch memberShare := 1 - float64(len(w.Families)*w.countRefitsPerFamily())/total; {
	case len(next) == 0:
	case next[0].Replay:
		round.Stage.Task, round.Stage.From, round.Stage.To = "restoring snapshots", 0, 1
	case w.isRefit(next[0]):
		if round.Stage.Task = "refitting"; !w.refitsEachFamily() {
			round.Stage.From, round.Stage.To = memberShare, 1
		}
	case w.isRace() && !isRaceJob(next[0]):
		round.Stage.To = memberShare
	}
	return round, err
}

// DecodeResults returns the outputs of a Work as results.
func DecodeResults(last jobs.Finished) (results []*train.Result, err error) {
	if last.Outputs == nil {
		return nil, nil
	}
	for output, err := range last.Outputs {
		if err != nil {
			return nil, err
		}
		result, err := train.DecodeResult(output)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

// Do implements jobs.Work.
func (w *Work) Do(ctx context.Context, encodedJob []byte, env jobs.Env) (jobs.Output, error) {
	var job train.Job
	if err := json.Unmarshal(encodedJob, &job); err != nil {
		return nil, err
	}
	if !env.Deadline.IsZero() && env.QueueLength > 1 {
		env.Deadline = time.Now().Add(time.Until(env.Deadline) / time.Duration(env.QueueLength))
	}
	works := w.listWorks()
	index := slices.IndexFunc(works, func(work *Work) bool { return work.probeID == job.Probe })
	if index < 0 {
		return nil, fmt.Errorf("job %+v names an unknown probe", job)
	}
	result, err := works[index].RunJob(ctx, job, env)
	if err == nil {
		return result, nil
	}
	if result != nil && job.Probe == 0 {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.interrupted = append(w.interrupted, result)
	}
	if _, diverged := errors.AsType[*fit.DivergedError](err); diverged && w.Families[job.Family].Encoder.Scaling == "none" {
		err = fmt.Errorf("%w; the columns are unscaled, so `scaling: standard` may help too", err)
	}
	return nil, err
}

// planJobs returns the jobs that can run now, given the results so far in any order. It
// returns none once the model can be assembled.
func (w *Work) planJobs(results []*train.Result) (next []train.Job) {
	for _, work := range w.listWorks() {
		byIndex, perFamily := work.indexResults(results), work.MembersPerFamily()
		for i := range work.MemberCount() {
			job := train.Job{Index: i, Family: i / perFamily, Fold: i % perFamily, Until: 1, Probe: work.probeID}
			if len(work.Folds) == 0 {
				job.Fold = train.NoFold
			}
			if byIndex[i] == nil {
				next = append(next, job)
			}
		}
	}
	if next = w.applyRace(next, results); !w.Refit || (len(next) > 0 && !w.refitsEachFamily()) {
		return next
	}
	var refits []train.Job
	refitResults := w.indexResults(results)[w.MemberCount():]
	selected, _ := w.selectAll(results, false)
	for f, folds := range selected.families {
		if selected.modelWeights()[f] == 0 && !w.refitsEachFamily() && w.Continuation == nil {
			continue
		}
		for _, result := range folds[:w.countRefitsPerFamily()] {
			if index := result.Job.Index; refitResults[index] == nil {
				until := result.Snapshots[selected.snapshot(f, train.NoFold)].Fraction
				refits = append(refits, train.Job{Index: w.MemberCount() + index, Family: result.Job.Family, Fold: train.NoFold, Until: until})
			}
		}
	}
	return append(refits, next...)
}

// refitsEachFamily is true when a family's refit cannot wait for the other families, which may never run.
func (w *Work) refitsEachFamily() bool { return w.Refit && w.TimeLimit > 0 }

// fitTimeLimit narrows next to one family's jobs, and returns their time limit. The first
// family always runs. Another starts only if two thirds of a family's mean time remain.
func (w *Work) fitTimeLimit(next []train.Job, doneCount int, elapsed time.Duration) ([]train.Job, time.Duration) {
	remaining := w.TimeLimit*95/100 - elapsed // Assembly takes the rest.
	first := next[0]
	if w.Families[first.Family].Pretrained != nil {
		return next, max(remaining, 1)
	}
	finishedFamilies, isRefit := doneCount*len(w.Families)/w.JobCount(), w.isRefit(first)
	if finishedFamilies > 0 && !isRefit && remaining < elapsed/time.Duration(finishedFamilies)*2/3 {
		return nil, 0
	}
	if w.Refit && !isRefit {
		remaining = remaining * time.Duration(w.MembersPerFamily()) / time.Duration(w.MembersPerFamily()+w.countRefitsPerFamily())
	}
	return slices.DeleteFunc(next, func(job train.Job) bool { return job.Family != first.Family }), max(remaining, 1)
}

// indexResults orders results by job index: the members, then their refits. A replay follows
// the result that it completes.
func (w *Work) indexResults(results []*train.Result) []*train.Result {
	byIndex := make([]*train.Result, 2*w.MemberCount())
	for _, result := range results {
		if result.Job.Probe != w.probeID {
			continue
		}
		if result.Job.Replay {
			result = mergeReplay(byIndex[result.Job.Index], result)
		}
		byIndex[result.Job.Index] = result
	}
	return byIndex
}

// familyResults returns a family's result on each fold, or nil if any is missing.
func (w *Work) familyResults(byIndex []*train.Result, family int) []*train.Result {
	folds := byIndex[family*w.MembersPerFamily():][:w.MembersPerFamily()]
	if slices.Contains(folds, nil) {
		return nil
	}
	return folds
}
