package ensemble

import (
	"slices"
	"testing"

	"github.com/lamina/lamina/internal/train"
)

// The copy of the first family does no harm, so it stays in the race, but then gets no weight.
func TestOnlyFamiliesThatHelpTrainOnOtherFoldsAndAreRefitted(t *testing.T) {
	w, probabilities := newBinaryWork()
	w.Race, w.Refit, w.MergeFolds, w.Families = true, true, true, make([]train.Family, 3)
	families := [][]*train.Result{
		newFamily(w, probabilities, predictExactly), newFamily(w, probabilities, predictInverted), newFamily(w, probabilities, predictExactly),
	}
	type location struct{ family, fold int }
	var results []*train.Result
	var numbers []int
	for round, expected := range [][]location{{{0, 0}, {1, 0}, {2, 0}}, {{0, 1}, {0, 2}, {2, 1}, {2, 2}}, {{0, train.NoFold}}, nil} {
		var actual []location
		for _, job := range w.planJobs(results) {
			result := *families[job.Family][max(job.Fold, 0)]
			result.Job = job
			actual, results, numbers = append(actual, location{job.Family, job.Fold}), append(results, &result), append(numbers, w.JobNumber(job))
		}
		if !slices.Equal(actual, expected) {
			t.Fatalf("round %d has the jobs %v, expected %v", round, actual, expected)
		}
	}
	if expected := []int{1, 2, 3, 4, 5, 8, 9, 10}; !slices.Equal(numbers, expected) || w.JobCount() != 12 {
		t.Errorf("the jobs have the numbers %v of %d, expected %v of 12", numbers, w.JobCount(), expected)
	}
}
