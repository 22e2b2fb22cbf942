package ensemble

import (
	"math"
	"slices"

	"github.com/lamina/lamina/internal/train"
)

// includesFold reports whether fold is used when excludedFold is omitted. It is always true if foldCount is 1.
func includesFold(fold, excludedFold, foldCount int) bool {
	return fold != excludedFold || foldCount == 1
}

// bestSnapshot returns the snapshot with the lowest objective over a family's folds, without
// excludedFold. A tie goes to the later snapshot.
func bestSnapshot(folds []*train.Result, excludedFold int) int {
	objectives := make([][]float64, len(folds[0].Snapshots))
	for snapshot := range objectives {
		for _, result := range folds {
			objectives[snapshot] = append(objectives[snapshot], result.Snapshots[snapshot].Objective)
		}
	}
	return lastNearMinimum(objectives, excludedFold, 0)
}

// BestObjective returns the mean over folds of objectives[fold][snapshot], at the best snapshot.
func BestObjective(objectives [][]float64) float64 {
	sums := make([]float64, len(objectives[0]))
	for _, snapshots := range objectives {
		for snapshot, objective := range snapshots {
			sums[snapshot] += objective
		}
	}
	return slices.Min(sums) / float64(len(objectives))
}

// lastNearMinimum sums losses[snapshot][fold] over the folds but excludedFold, and returns the
// last snapshot within the relative tolerance of the minimum.
func lastNearMinimum(losses [][]float64, excludedFold int, tolerance float64) int {
	sums := make([]float64, len(losses))
	for snapshot, folds := range losses {
		for fold, loss := range folds {
			if includesFold(fold, excludedFold, len(folds)) {
				sums[snapshot] += loss
			}
		}
	}
	limit := slices.Min(sums)
	limit += tolerance * math.Abs(limit)
	for snapshot, sum := range slices.Backward(sums) {
		if sum <= limit {
			return snapshot
		}
	}
	return 0
}

// getSnapshotTolerance favors later snapshots. A validation row is predicted by one member of each
// family, but the model averages all of them or refits on more rows, which tolerates more overfitting.
func (w *Work) getSnapshotTolerance() float64 {
	if w.MergeFolds {
		return 0.001
	}
	return 0.002
}

// findFirstCandidate returns a family's earliest snapshot that can be selected, so that a checkpoint
// need not hold the predictions of earlier ones. It precedes each snapshot that is best for the
// family alone, on all folds or without one.
func (w *Work) findFirstCandidate(folds []*train.Result) int {
	if w.Revision < 2 {
		return 0
	}
	first := bestSnapshot(folds, train.NoFold)
	for fold := range folds {
		first = min(first, bestSnapshot(folds, fold))
	}
	return max(first-2, 0)
}

// snapshotSelection returns a family's snapshot index, selected without excludedFold.
type snapshotSelection func(family, excludedFold int) int

// selectSnapshots is early stopping for an ensemble. By coordinate descent, each family stops
// where the equal blend is best, not where it is best alone. That is usually later, since
// averaging cancels much of each member's overfitting.
func (w *Work) selectSnapshots(families [][]*train.Result) snapshotSelection {
	if w.Continuation != nil {
		return w.selectContinuationSnapshots(families)
	}
	independent := func(family, excludedFold int) int { return bestSnapshot(families[family], excludedFold) }
	if len(families) < 2 || len(w.Folds) == 0 || w.refitsEachFamily() || !w.OptimizesLoss() {
		return independent
	}
	selected, current := make([]int, len(families)), w.newBlend()
	add := func(family int, sign float64) {
		for fold, result := range families[family] {
			current.add(fold, result.Snapshots[selected[family]].Scored, sign)
		}
	}
	for family := range families {
		selected[family] = independent(family, train.NoFold)
		add(family, 1)
	}
	losses := make([][][]float64, len(families)) // [family][snapshot][fold]
	for pass := range 2 {
		for family, folds := range families {
			add(family, -1)
			losses[family] = make([][]float64, len(folds[0].Snapshots))
			first := w.findFirstCandidate(folds)
			for snapshot := range losses[family] {
				if snapshot < first {
					losses[family][snapshot] = slices.Repeat([]float64{math.Inf(1)}, len(folds))
					continue
				}
				for fold, result := range folds {
					losses[family][snapshot] = append(losses[family][snapshot], current.lossWith(fold, result.Snapshots[snapshot].Scored, len(families)))
				}
			}
			selected[family] = lastNearMinimum(losses[family], train.NoFold, float64(pass)*w.getSnapshotTolerance())
			add(family, 1)
		}
	}
	return func(family, excludedFold int) int {
		return lastNearMinimum(losses[family], excludedFold, w.getSnapshotTolerance())
	}
}
