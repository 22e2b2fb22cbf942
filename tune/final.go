package tune

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/jobs"
)

// finalModel describes the model trained after the search. Config has a family for each of Trials.
type finalModel struct {
	Trials []int         `json:"Trials"`
	Config lamina.Config `json:"Config"`
}

// selectFinalists returns the trials to blend, in order of priority: the best trial, the preset's
// families, and then the next best trials.
func (s *Search) selectFinalists(state *searchState) (finalists []int) {
	var presetTrials []int
	seen := map[string]bool{} // A small space gives duplicate trials.
	// Trials of one family have correlated errors, so blending them gains little.
	keptCount, maxPerFamily := make([]int, len(s.families)), s.options.Keep
	if s.includesPresets && len(s.families) > 1 {
		maxPerFamily = (maxPerFamily + 1) / 2
	}
	for _, i := range state.rankTrials() {
		switch t := &state.Trials[i]; {
		case t.Failure != "" && (t.Failure != timeoutFailure || !t.Preset && i > 0):
		case t.Preset && s.options.Keep > 1:
			presetTrials = append(presetTrials, i)
		case len(finalists) < s.options.Keep && keptCount[t.family()] < maxPerFamily:
			if key := string(mustMarshal([]any{t.family(), s.getTrialValues(t)})); !seen[key] {
				seen[key], finalists = true, append(finalists, i)
				keptCount[t.family()]++
			}
		}
	}
	return slices.Insert(finalists, min(1, len(finalists)), presetTrials...)
}

// planFinalRound schedules the final model's members. If one diverges, its trial is dropped and the
// final training restarts.
func (s *Search) planFinalRound(ctx context.Context, state *searchState, last jobs.Finished) (round jobs.Round, err error) {
	if state.Final != nil {
		state.TimeUsage.addRound(s.options.Time, last.Elapsed, nil)
		trials := state.Final.Trials
		for output, err := range last.Outputs {
			if err != nil {
				return round, err
			}
			if o := (evaluationResult{}); json.Unmarshal(output.Encode(), &o) == nil { // A member's result is not JSON.
				state.Trials[trials[o.Family]].Failure, state.Final = o.Failure, nil
			}
		}
	}
	isNew := state.Final == nil
	if isNew {
		if state.Final, err = s.chooseFinalModel(state); err != nil {
			return round, err
		}
		last = jobs.Finished{}
	}
	plan, err := s.plan.With(state.Final.Config)
	if err != nil {
		return round, err
	}
	round, err = plan.Work().Next(ctx, last)
	for i, member := range round.Jobs {
		round.Jobs[i] = mustMarshal(job{Config: &state.Final.Config, Member: member})
	}
	return round, err
}

// mergesFolds reports whether the final model has one network for each trial, as the presets have for
// text columns. A network for each fold would repeat their large tables.
func (s *Search) mergesFolds() bool {
	hasText := slices.ContainsFunc(s.plan.Schema.Inputs(), func(c *features.Column) bool { return c.Kind == features.Text })
	return hasText && s.plan.Config.MergeFolds != nil && *s.plan.Config.MergeFolds
}

func (s *Search) chooseFinalModel(state *searchState) (*finalModel, error) {
	f, split, fraction := &finalModel{Trials: s.selectFinalists(state), Config: s.config}, s.extendedPlan, 1.0
	if len(f.Trials) == 0 {
		return nil, fmt.Errorf("every trial failed; the first: %s", state.Trials[0].Failure)
	}
	if total := s.options.Time.Seconds(); total > 0 {
		remaining := max((1+searchTimeFraction)/2*total-state.TimeUsage.ElapsedSeconds, total/10)
		// The extra folds are omitted if the training would not fit even without the last two trials.
		reducedTrials := f.Trials[:max(1, len(f.Trials)-2)]
		if s.estimateFinalSeconds(state, split, reducedTrials) > remaining {
			split = s.plan
		}
		for len(f.Trials) > 1 && s.estimateFinalSeconds(state, split, f.Trials) > remaining {
			f.Trials = f.Trials[:len(f.Trials)-1]
		}
		// The reduced epoch count is stored in the config, so that it still reproduces the model.
		if fraction = min(1, remaining/s.estimateFinalSeconds(state, split, f.Trials)); state.meanFoldSeconds() == 0 {
			f.Trials, fraction = f.Trials[:1], math.SmallestNonzeroFloat32 // No trial completed a step.
		}
		if fraction < 1 {
			state.Notes = append(state.Notes, fmt.Sprintf("the time allowed for %.0f%% of the epochs; give more for a better model", 100*fraction))
		}
	}
	f.Config.Settings, f.Config.Families, f.Config.Seed = lamina.Settings{}, nil, s.plan.Config.Seed
	f.Config.Blend = cmp.Or(s.config.Blend, new(true))
	f.Config.Folds, f.Config.Validation, f.Config.Refit = split.Config.Folds, split.Config.Validation, split.Config.Refit
	if s.mergesFolds() {
		f.Config.MergeFolds = new(true)
	}
	for _, i := range f.Trials {
		t := &state.Trials[i]
		plan, err := s.plan.With(s.config.With(lamina.Config{Settings: s.getOverrides(t)}))
		if err != nil {
			return nil, err
		}
		families := plan.Families()
		f.Config.Families = append(f.Config.Families, scaleEpochs(families[t.family()%len(families)], fraction))
	}
	return f, nil
}
