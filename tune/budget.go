package tune

import (
	"cmp"
	"time"

	"github.com/lamina/lamina"
)

const (
	// searchTimeFraction is the fraction of a time limit that is planned for. The final training may
	// use half of the remainder, to absorb estimation error; the other half is for assembly and
	// saving.
	searchTimeFraction = 0.88
	// maxFinalTimeFraction is the largest fraction of a time limit reserved for the final training.
	maxFinalTimeFraction = 0.55
	timeoutFailure       = "the time ran out"
)

// timeUsage tracks the use of a time limit. With no limit its times stay at zero, so that nothing in
// the search depends on a timing.
type timeUsage struct {
	// ElapsedSeconds is wall-clock time, and JobSeconds the summed time of JobCount jobs.
	ElapsedSeconds float64 `json:"Spent"`
	JobSeconds     float64 `json:"Worked"`
	JobCount       int     `json:"Jobs"`
	// ReportedFraction is the progress of the search that was last reported.
	ReportedFraction float64 `json:"Shown"`
}

func (c *timeUsage) addRound(limit, elapsed time.Duration, results []evaluationResult) {
	if limit == 0 {
		return
	}
	c.ElapsedSeconds, c.JobCount = c.ElapsedSeconds+elapsed.Seconds(), c.JobCount+len(results)
	for _, o := range results {
		c.JobSeconds += o.Seconds
	}
}

// toElapsedSeconds converts summed job time to wall-clock time, at the parallelism measured so far.
func (c *timeUsage) toElapsedSeconds(seconds float64) float64 {
	return seconds * c.ElapsedSeconds / max(c.JobSeconds, 1e-9)
}

// meanFoldSeconds is the mean FoldSeconds, which is the estimate for an unmeasured trial.
func (state *searchState) meanFoldSeconds() float64 {
	sum, count := 0.0, 0.0
	for _, t := range state.Trials {
		if t.FoldSeconds > 0 {
			sum, count = sum+t.FoldSeconds, count+1
		}
	}
	return sum / max(count, 1)
}

// estimateFinalSeconds estimates the time to train the model with these trials, on a plan's folds.
func (s *Search) estimateFinalSeconds(state *searchState, plan *lamina.Plan, trials []int) (seconds float64) {
	meanFoldSeconds := state.meanFoldSeconds()
	for _, i := range trials {
		seconds += cmp.Or(state.Trials[i].FoldSeconds, meanFoldSeconds)
	}
	// A trial trains on the rows that are neither held out by the search nor excluded from it.
	fraction := func(heldOutRowCount, folds int) float64 {
		return float64(heldOutRowCount) / float64(folds*plan.RowCount)
	}
	searched, trained := 1-fraction(s.trialPlan.ValidationRowCount(), s.trialPlan.FoldCount()), 1.0
	if resolved := plan.Config; resolved.Folds != nil || resolved.Validation != nil {
		trained -= fraction(plan.ValidationRowCount(), plan.FoldCount())
		if plan.FoldCount() == 1 {
			searched -= 1 - trained
		}
		if *resolved.Refit {
			trained++
		} else if s.mergesFolds() {
			trained += 1 / float64(plan.FoldCount())
		}
	}
	return state.TimeUsage.toElapsedSeconds(seconds * float64(plan.FoldCount()) * trained / max(searched, 0.1))
}

// roundBudget is the time that a round may spend.
type roundBudget struct {
	search                            *Search
	usage                             timeUsage
	limit                             time.Duration
	remainingSeconds, meanFoldSeconds float64
}

func (s *Search) newRoundBudget(state *searchState) *roundBudget {
	total := s.options.Time.Seconds()
	if total == 0 {
		return &roundBudget{search: s}
	}
	reserve := maxFinalTimeFraction * total
	if finalists := s.selectFinalists(state); len(finalists) > 0 {
		reserve = min(reserve, s.estimateFinalSeconds(state, s.extendedPlan, finalists))
	}
	remaining := searchTimeFraction*total - state.TimeUsage.ElapsedSeconds - reserve
	return &roundBudget{s, state.TimeUsage, max(time.Duration(remaining*float64(time.Second)), 1), remaining, state.meanFoldSeconds()}
}

// tryReserve subtracts the estimated time of a trial's next rung from the budget, and reports
// whether it fit. A new trial counts twice, to cover a later promotion.
func (a *roundBudget) tryReserve(t *trialState) bool {
	if a.limit == 0 || a.usage.JobCount == 0 {
		return true
	}
	rung := len(t.Scores)
	first, end := a.search.getFoldRange(rung)
	seconds := a.usage.toElapsedSeconds(cmp.Or(t.FoldSeconds, a.meanFoldSeconds) * float64(end-first) * a.search.rungs[rung].EpochFraction)
	if rung == 0 {
		seconds *= 2
	}
	if seconds >= a.remainingSeconds {
		return false
	}
	a.remainingSeconds -= seconds
	return true
}
