package ensemble

import (
	"cmp"
	"slices"
	"sync"

	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/train"
)

// A member has eleven snapshots and the model keeps one, which is known only at the end. So a
// checkpoint holds the weights of just those that are likely to be selected. Training is
// deterministic: if a resumed run selects another, a replay job trains the member again up to it.

const (
	// checkpointCopies is the budget of a checkpoint, in copies of the model so far.
	checkpointCopies = 3
	// jobStateCopies counts a running job's weights, two optimizer moments and average.
	jobStateCopies = 4
)

// Compact implements jobs.Compactor.
func (w *Work) Compact(outputs []jobs.Output, runningCount int) []jobs.Output {
	results := make([]*train.Result, len(outputs))
	for i, output := range outputs {
		result, ok := output.(*train.Result)
		if !ok {
			return outputs
		}
		results[i] = result
	}
	compacted := make([]jobs.Output, len(outputs))
	for _, work := range w.listWorks() {
		isOther := func(result *train.Result) bool { return result.Job.Probe != work.probeID }
		kept := work.compactResults(slices.DeleteFunc(slices.Clone(results), isOther), runningCount)
		for i, result := range results {
			if !isOther(result) {
				compacted[i], kept = kept[0], kept[1:]
			}
		}
	}
	return compacted
}

// compactResults returns copies of this work's own results, without what is unlikely to be needed.
func (w *Work) compactResults(results []*train.Result, runningCount int) []*train.Result {
	byIndex := w.indexResults(results)
	needed, modelMemberCount := w.predictSelection(byIndex)

	// Sizes are in copies of one member's weights.
	spare, keeperCount := float64(checkpointCopies*modelMemberCount-jobStateCopies*runningCount), 0
	compacted, toKeep, isSeen := make([]*train.Result, len(results)), make([][]int, len(results)), map[int]bool{}
	for i, result := range slices.Backward(results) {
		compacted[i] = w.withoutUnusedScores(result, byIndex)
		for _, snapshot := range compacted[i].Snapshots {
			spare -= float64(len(snapshot.Scored)) / float64(result.Spec.ParamCount())
		}
		if result.Job.Fold == train.NoFold {
			spare--
		} else if index := result.Job.Index; !isSeen[index] && needed[index] != nil { // A later replay supersedes it.
			toKeep[i], isSeen[index] = needed[index], true
			keeperCount++
		}
	}
	keepCount := int(spare) / max(keeperCount, 1)

	for i, result := range compacted {
		if result.Job.Fold == train.NoFold || len(result.Snapshots) == 1 {
			continue
		}
		for rank, s := range rankSnapshots(result, toKeep[i]) {
			if toKeep[i] == nil || (rank >= keepCount && !slices.Contains(toKeep[i], s)) {
				result.Snapshots[s] = result.Snapshots[s].WithoutParams()
			}
		}
	}
	return compacted
}

// withoutUnusedScores returns a copy of result without the Scored values that assembly cannot read.
func (w *Work) withoutUnusedScores(result *train.Result, byIndex []*train.Result) *train.Result {
	result, first, readsAll := result.Clone(), 0, w.Continuation != nil || w.probeID != 0 || (w.isRace() && isRaceJob(result.Job))
	if (len(w.Families) == 1 && !readsAll) || result.Job.Replay {
		first = len(result.Snapshots)
	} else if folds := w.familyResults(byIndex, result.Job.Family); folds != nil && result.Job.Fold != train.NoFold && !readsAll {
		first = w.findFirstCandidate(folds)
	}
	for s := range first {
		result.Snapshots[s].Scored = nil
	}
	return result
}

// predictSelection returns, by member index, the snapshots that assembly would load now, and the
// number of members that the model would have. A member of an unfinished family needs the snapshot
// that is best for the family so far.
func (w *Work) predictSelection(byIndex []*train.Result) (needed [][]int, modelMemberCount int) {
	needed, perFamily := make([][]int, w.MemberCount()), w.MembersPerFamily()
	shippedCount := perFamily
	if w.MergeFolds {
		shippedCount = 1
	}
	var complete [][]*train.Result
	for folds := range slices.Chunk(byIndex[:w.MemberCount()], perFamily) {
		if !slices.Contains(folds, nil) {
			complete = append(complete, folds)
			continue
		}
		folds = slices.DeleteFunc(slices.Clone(folds), func(r *train.Result) bool { return r == nil })
		for _, result := range folds {
			needed[result.Job.Index] = []int{bestSnapshot(folds, train.NoFold)}
		}
	}
	if complete == nil || len(w.Folds) == 0 {
		return needed, shippedCount
	}
	selected := w.selectSnapshots(complete)
	weights := w.selectWeights(complete, selected)
	for family, folds := range complete {
		isInModel := weights[len(w.Folds)][family] > 0
		for fold, result := range folds {
			if (isInModel && !w.Refit) || w.TimeLimit > 0 {
				needed[result.Job.Index] = []int{selected(family, train.NoFold)}
			}
			if weights[fold][family] > 0 {
				needed[result.Job.Index] = append(needed[result.Job.Index], selected(family, fold))
			}
		}
		if isInModel {
			modelMemberCount += shippedCount
		}
	}
	return needed, modelMemberCount
}

// rankSnapshots orders the snapshots that have weights by their chance of being selected: the
// needed ones, then their neighbors. Further families usually move a selection later.
func rankSnapshots(result *train.Result, needed []int) (order []int) {
	for s := range result.Snapshots {
		if result.Snapshots[s].HasParams() {
			order = append(order, s)
		}
	}
	distance := func(s int) int {
		if needed == nil || slices.Contains(needed, s) {
			return 0
		}
		return max(2*(s-needed[0]), 5*(needed[0]-s))
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(distance(a), distance(b)) })
	return order
}

// planReplays returns a job for each member that lacks weights that assembly loads, which it finds
// by a dry run. Under a time limit, training is not reproducible, and assembly takes the nearest
// snapshot instead, if the member has any.
func (w *Work) planReplays(outputs []*train.Result) (replays []train.Job, err error) {
	var results []*train.Result
	for _, work := range w.listWorks() {
		results = append(results, work.indexResults(outputs)...)
	}
	results = slices.DeleteFunc(results, func(r *train.Result) bool { return r == nil })
	isCompacted := slices.ContainsFunc(results, func(r *train.Result) bool {
		return slices.ContainsFunc(r.Snapshots, func(s train.Snapshot) bool { return !s.HasParams() })
	})
	if !isCompacted {
		return nil, nil
	}
	var mutex sync.Mutex
	until, isMissing, traced := make([]float64, len(results)), make([]bool, len(results)), make([]*train.Result, len(results))
	for i, result := range results {
		if traced[i] = result; w.TimeLimit > 0 && slices.ContainsFunc(result.Snapshots, func(s train.Snapshot) bool { return s.HasParams() }) {
			continue
		}
		traced[i] = result.TraceLoads(func(snapshot *train.Snapshot) {
			mutex.Lock()
			defer mutex.Unlock()
			until[i], isMissing[i] = max(until[i], snapshot.Fraction), isMissing[i] || !snapshot.HasParams()
		})
	}
	_, err = w.Assemble(traced)
	for i, result := range results {
		if job := result.Job; isMissing[i] {
			job.Replay, job.Until = true, until[i]
			replays, err = append(replays, job), nil // The placeholder weights may have caused it.
		}
	}
	return replays, err
}

// mergeReplay returns a result with the scores of original and the weights of replay.
func mergeReplay(original, replay *train.Result) *train.Result {
	merged := original.Clone()
	merged.Encoder, merged.Spec = replay.Encoder, replay.Spec
	for s, snapshot := range merged.Snapshots {
		if merged.Snapshots[s] = snapshot.WithoutParams(); s < len(replay.Snapshots) {
			merged.Snapshots[s] = snapshot.WithParamsOf(replay.Snapshots[s])
		}
	}
	return merged
}
