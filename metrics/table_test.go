package metrics

import (
	"maps"
	"math"
	"slices"
	"testing"
)

// scoreRows returns every metric of a task, for perfect predictions or for poor ones.
func scoreRows(task Task, isPerfect bool) map[string]float64 {
	regression := Regression{Quantile: 0.9}
	classification := NewClassification(2, 1)
	for row := range 8 {
		label, prediction := row%2, row%2
		if !isPerfect {
			prediction = row / 2 % 2
		}
		regression.Add(float64(label), float64(prediction))
		classification.Add(label, prediction, []float64{0.9 - 0.8*float64(prediction), 0.1 + 0.8*float64(prediction)})
	}
	if task == RegressionTask {
		return regression.Scores()
	}
	return classification.Scores()
}

func TestTableMatchesTheComputedScores(t *testing.T) {
	for _, task := range []Task{ClassificationTask, RegressionTask} {
		perfect, poor := scoreRows(task, true), scoreRows(task, false)
		expected := slices.DeleteFunc(Names(), func(name string) bool { return Get(name).Task != task })
		slices.Sort(expected)
		if actual := slices.Sorted(maps.Keys(perfect)); !slices.Equal(actual, expected) {
			t.Errorf("task %d: computed %v, expected %v", task, actual, expected)
		}
		for name := range perfect {
			if Get(name).HigherIsBetter != (perfect[name] > poor[name]) {
				t.Errorf("%s: HigherIsBetter is %v, but perfect predictions score %v and poor ones %v", name, Get(name).HigherIsBetter, perfect[name], poor[name])
			}
		}
		if metric := task.Default(); metric.Task != task {
			t.Errorf("task %d: the default metric is %+v", task, metric)
		}
	}
	if metric := Get("unknown"); metric != (Metric{}) {
		t.Errorf("Get(\"unknown\") = %+v, expected the zero Metric", metric)
	}
}

func TestLogLossClipsProbabilities(t *testing.T) {
	for name, values := range map[string][2]float64{
		"below the bound": {ClippedLogLoss(0, 0.25), math.Log(4)},
		"above the bound": {ClippedLogLoss(0.5, 0.25), math.Ln2},
		"metric at 0":     {RowLogLoss(0), 52 * math.Ln2},
		"metric at 1":     {RowLogLoss(1), 0x1p-52},
	} {
		if actual, expected := values[0], values[1]; !(math.Abs(actual-expected) <= 1e-12*expected) {
			t.Errorf("%s: got %v, expected %v", name, actual, expected)
		}
	}
}
