package ensemble

import (
	"slices"

	"github.com/lamina/lamina/internal/train"
)

// In a race, every family trains on the first fold, and only those that may help the blend train on the others.

// A smaller first fold would rarely eliminate a family, and the extra round would leave threads idle.
const minRaceRowCount = 500

func (w *Work) isRace() bool {
	return w.Race && w.Blend && w.TimeLimit == 0 && w.OptimizesLoss() &&
		len(w.Families) > 2 && len(w.Folds) > 1 && len(w.Folds[0].Rows) >= minRaceRowCount
}

// findEliminated marks the families that have lost the race. It returns nil until the first fold has finished.
//
// A family loses if ensemble selection gives it no weight, and adding it to the selected blend raises the
// loss by more than one standard error.
func (w *Work) findEliminated(byIndex []*train.Result) []bool {
	var families [][]*train.Result
	for folds := range slices.Chunk(byIndex[:w.MemberCount()], w.MembersPerFamily()) {
		if folds[0] == nil {
			return nil
		}
		families = append(families, folds[:1])
	}
	setup := *w.Setup
	setup.Folds = setup.Folds[:1]
	firstFold := &Work{Setup: &setup, Blend: true}
	selected, current := firstFold.newSelection(families), firstFold.newBlend()
	getScored := func(family int) []float64 {
		return families[family][0].Snapshots[selected.snapshot(family, train.NoFold)].Scored
	}
	for family, weight := range selected.modelWeights() {
		current.add(0, getScored(family), weight)
	}
	isEliminated := make([]bool, len(families))
	for family, weight := range selected.modelWeights() {
		isEliminated[family] = weight == 0 && current.measureHarm([][]float64{getScored(family)}, 1/float64(len(families)-1), 1, train.NoFold) > 1
	}
	return isEliminated
}

// applyRace removes the jobs that must wait for the race, or whose families have lost it.
func (w *Work) applyRace(next []train.Job, results []*train.Result) []train.Job {
	if !w.isRace() {
		return next
	}
	isEliminated := w.findEliminated(w.indexResults(results))
	return slices.DeleteFunc(next, func(job train.Job) bool {
		return !isRaceJob(job) && (isEliminated == nil || isEliminated[job.Family])
	})
}

func isRaceJob(job train.Job) bool { return job.Probe == 0 && job.Fold == 0 }
