package tune

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/ensemble"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/phrase"
)

// searchState is the state of a search between rounds.
type searchState struct {
	Trials []trialState `json:"Trials"`
	// Running indexes the trials of the current round, in the order of their jobs.
	Running   []int       `json:"Climbing"`
	TimeUsage timeUsage   `json:"Clock"`
	Final     *finalModel `json:"Final,omitzero"`
	Notes     []string    `json:"Notes"`
}

// trialState is the stored state of one trial.
type trialState struct {
	// Point has a coordinate for each axis, and then the family index.
	Point   point     `json:"Point"`
	Preset  bool      `json:"Preset,omitzero"`
	Scores  []float64 `json:"Scores,omitzero"`
	Failure string    `json:"Failure,omitzero"`
	// SnapshotObjectives is the validation objective, indexed by fold and then by snapshot.
	SnapshotObjectives [][]float64 `json:"Stops,omitzero"`
	// FoldSeconds is the training time of one fold with all epochs. It is set only under a time
	// limit.
	FoldSeconds float64 `json:"Seconds,omitzero"`
}

func (t *trialState) family() int { return int(t.Point[len(t.Point)-1]) }

// rankTrials returns the trial indexes from best to worst.
func (state *searchState) rankTrials() []int {
	key := func(i int) (rungs int, score float64) {
		if t := &state.Trials[i]; t.Failure == "" && len(t.Scores) > 0 {
			return len(t.Scores), t.Scores[len(t.Scores)-1]
		}
		return 0, 0
	}
	order := make([]int, len(state.Trials))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int {
		rungsI, scoreI := key(i)
		rungsJ, scoreJ := key(j)
		return cmp.Or(cmp.Compare(rungsJ, rungsI), cmp.Compare(scoreI, scoreJ))
	})
	return order
}

// Next plans the round after the last one. It reads no clock and keeps no state.
func (s *Search) Next(ctx context.Context, last jobs.Finished) (round jobs.Round, err error) {
	var state searchState
	if len(last.State) > 0 {
		if err := json.Unmarshal(last.State, &state); err != nil {
			return round, err
		}
	}
	if state.Final == nil {
		if err := s.recordScores(&state, last); err != nil {
			return round, err
		}
		round = s.planSearchRound(&state)
	}
	if len(round.Jobs) == 0 {
		round, err = s.planFinalRound(ctx, &state, last)
	}
	round.State = mustMarshal(state)
	return round, err
}

// getFoldRange returns the folds [first, end) that a trial must train to reach rung.
func (s *Search) getFoldRange(rung int) (first, end int) {
	if rung > 0 && s.rungs[rung-1].EpochFraction == s.rungs[rung].EpochFraction {
		first = s.rungs[rung-1].FoldCount
	}
	return first, s.rungs[rung].FoldCount
}

// recordScores adds the evaluation results of the last round to state.
func (s *Search) recordScores(state *searchState, last jobs.Finished) error {
	if len(state.Running) == 0 {
		return nil
	}
	var results []evaluationResult
	for output, err := range last.Outputs {
		var o evaluationResult
		if err = cmp.Or(err, json.Unmarshal(output.Encode(), &o)); err != nil {
			return err
		}
		results = append(results, o)
	}
	state.TimeUsage.addRound(s.options.Time, last.Elapsed, results)
	for _, i := range state.Running {
		t := &state.Trials[i]
		rung := len(t.Scores)
		first, end := s.getFoldRange(rung)
		t.SnapshotObjectives = t.SnapshotObjectives[:min(first, len(t.SnapshotObjectives))]
		for _, o := range results[:end-first] {
			t.Failure = cmp.Or(t.Failure, o.Failure)
			if o.CompletedFraction > 0 {
				t.FoldSeconds = o.Seconds / o.CompletedFraction / s.rungs[rung].EpochFraction
			}
			if o.SnapshotObjectives != nil {
				t.SnapshotObjectives = append(t.SnapshotObjectives, o.SnapshotObjectives)
			}
		}
		results = results[end-first:]
		if len(t.SnapshotObjectives) == end {
			t.Scores = append(t.Scores, ensemble.BestObjective(t.SnapshotObjectives))
		} else if rung == 0 {
			t.Failure = cmp.Or(t.Failure, timeoutFailure)
		}
	}
	state.Running = nil
	return nil
}

// planSearchRound schedules the next rung of promoted trials and the first rung of new ones.
func (s *Search) planSearchRound(state *searchState) (round jobs.Round) {
	budget, previousTrialCount := s.newRoundBudget(state), len(state.Trials)
	round.TimeLimit = budget.limit
	scheduleRung := func(i int) {
		t := &state.Trials[i]
		first, end := s.getFoldRange(len(t.Scores))
		for fold := first; fold < end; fold++ {
			evaluation := trialEvaluation{s.getOverrides(t), t.family(), fold, s.rungs[len(t.Scores)].EpochFraction}
			round.Jobs = append(round.Jobs, mustMarshal(job{Evaluation: &evaluation}))
		}
		state.Running = append(state.Running, i)
	}
	for _, i := range s.selectPromotedTrials(state) {
		if budget.tryReserve(&state.Trials[i]) {
			scheduleRung(i)
		}
	}
	for _, t := range s.proposeTrials(state) {
		if !budget.tryReserve(&t) {
			break
		}
		state.Trials = append(state.Trials, t)
		scheduleRung(len(state.Trials) - 1)
	}
	round.Stage = s.advanceStage(state, previousTrialCount, len(round.Jobs))
	return round
}

// selectPromotedTrials returns the trials that advance a rung, highest rungs first. The best third
// advance from the first rung, and the best half from each later one.
func (s *Search) selectPromotedTrials(state *searchState) (promoted []int) {
	for rung := len(s.rungs) - 2; rung >= 0; rung-- {
		var reached []int
		for i, t := range state.Trials {
			if len(t.Scores) > rung && t.Failure == "" {
				reached = append(reached, i)
			}
		}
		slices.SortStableFunc(reached, func(i, j int) int { return cmp.Compare(state.Trials[i].Scores[rung], state.Trials[j].Scores[rung]) })
		promotedCount := (len(reached) + 1) / 2
		if rung == 0 {
			promotedCount = (len(reached) + 2) / 3
		}
		if len(state.Trials) == s.options.Trials {
			promotedCount = max(promotedCount, min(s.options.Keep, len(reached)))
		}
		for _, i := range reached[:promotedCount] {
			if len(state.Trials[i].Scores) == rung+1 {
				promoted = append(promoted, i)
			}
		}
	}
	return promoted
}

// proposeTrials returns a round of new trials. The first round begins with the preset's families.
func (s *Search) proposeTrials(state *searchState) (trials []trialState) {
	o, trialCount := s.options, len(state.Trials)
	size := max(8, trialCount/8)
	if o.Trials < MaxTrials {
		size = max(8, o.Trials/16)
	}
	count := min(cmp.Or(o.Round, size), o.Trials-trialCount)
	for family := trialCount; s.includesPresets && family < len(s.families) && len(trials) < count; family++ {
		t, presetValues := trialState{Preset: true}, toSettingValues(s.families[family])
		for _, a := range s.axes[family] {
			t.Point = append(t.Point, a.coordinateOf(presetValues))
		}
		t.Point = append(t.Point, float64(family))
		trials = append(trials, t)
	}
	sampler := sampler{random: rand.New(rand.NewPCG(*s.plan.Config.Seed, uint64(trialCount)))}
	for _, d := range o.Space {
		sampler.choiceCounts = append(sampler.choiceCounts, len(d.Choices))
	}
	sampler.choiceCounts = append(sampler.choiceCounts, len(s.families))
	var ranked []point
	for _, i := range state.rankTrials() {
		ranked = append(ranked, state.Trials[i].Point)
	}
	for _, p := range sampler.proposePoints(ranked, count-len(trials)) {
		trials = append(trials, trialState{Point: p})
	}
	return trials
}

// getTrialValues returns a trial's setting on each axis.
func (s *Search) getTrialValues(t *trialState) settingValues {
	v, presetValues := settingValues{}, settingValues{}
	if t.Preset {
		presetValues = toSettingValues(s.families[t.family()])
	}
	for i, a := range s.axes[t.family()] {
		if v[a.Key] = presetValues[a.Key]; !t.Preset {
			v[a.Key] = a.valueAt(t.Point[i])
		}
	}
	return v
}

// getOverrides returns the settings that a trial changes in the config.
func (s *Search) getOverrides(t *trialState) (overrides lamina.Settings) {
	if !t.Preset {
		overrides, _ = s.getTrialValues(t).toSettings(s.families[t.family()].Hidden) // The space has been validated.
	}
	return overrides
}

func (s *Search) advanceStage(state *searchState, previousTrialCount, jobCount int) jobs.Stage {
	// Promoted trials still have to run after the last trial is proposed.
	const proposalFraction = 0.85
	stage := jobs.Stage{Task: "searching", Detail: phrase.Count(len(state.Trials), "trial"), From: state.TimeUsage.ReportedFraction}
	stage.To = proposalFraction * float64(len(state.Trials)) / float64(s.options.Trials)
	if previousTrialCount == len(state.Trials) {
		stage.To = (1 + stage.From) / 2
	}
	if limit := s.options.Time.Seconds(); limit > 0 && state.TimeUsage.JobCount > 0 {
		stage.To = max(stage.To, min(1, state.TimeUsage.ElapsedSeconds*(1+float64(jobCount)/float64(state.TimeUsage.JobCount))/((1-maxFinalTimeFraction)*limit)))
	}
	stage.To = max(stage.To, stage.From)
	state.TimeUsage.ReportedFraction = stage.To
	if best := state.Trials[state.rankTrials()[0]]; len(best.Scores) > 0 {
		stage.Detail += fmt.Sprintf(", best %.4g", best.Scores[len(best.Scores)-1])
	}
	return stage
}
