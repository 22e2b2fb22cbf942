package lamina_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
)

// A source of rows whose numeric target y has an offset and a noise level, and whose class k may be flipped.
type rowSource struct {
	offset, noise float64
	isFlipped     bool
}

func (s rowSource) draw(seed uint64, rowCount int) string {
	var text strings.Builder
	random := rand.New(rand.NewPCG(seed, 1))
	text.WriteString("a,b,c,y,k\n")
	for range rowCount {
		a, b, c := random.NormFloat64(), random.NormFloat64(), random.NormFloat64()
		isPositive := random.Float64() < 1/(1+math.Exp(-2*a-b))
		fmt.Fprintf(&text, "%.3f,%.3f,%.3f,%.3f,%t\n", a, b, c, 50+s.offset+5*math.Sin(a)+2*b+s.noise*random.NormFloat64(), isPositive != s.isFlipped)
	}
	return text.String()
}

var originalRows = rowSource{noise: 2}

func trainOriginal(t *testing.T, c lamina.Config) *lamina.Model {
	c.Preset, c.Inputs, c.Hidden = lamina.Fast, []string{"a", "b", "c"}, lamina.Widths{16}
	model, _ := train(t, originalRows.draw(0, 2000), c)
	return model
}

func continueTraining(t *testing.T, model *lamina.Model, text string) (*lamina.Model, *lamina.Summary) {
	t.Helper()
	next, summary, err := model.Continue(t.Context(), openCSV(t, text), lamina.Config{}, lamina.Options{})
	testutil.NoError(t, err)
	return next, summary
}

func measureScore(t *testing.T, model *lamina.Model, s rowSource, metric string) float64 {
	return testutil.Must(model.Evaluate(t.Context(), openCSV(t, s.draw(99, 3000)), lamina.PredictOptions{})).Targets[model.Targets()[0]].Metrics[metric]
}

func assertCoverage(t *testing.T, model *lamina.Model, s rowSource, tolerance float64) {
	t.Helper()
	output, _ := predict(t, model, s.draw(99, 3000), lamina.PredictOptions{Keep: []string{"y"}, Interval: 0.9})
	coverage := 0.0
	for _, line := range strings.Fields(output)[1:] {
		var label, prediction, low, high float64
		if testutil.Must(fmt.Sscanf(line, "%g,%g,%g,%g", &label, &prediction, &low, &high)); low <= label && label <= high {
			coverage += 1.0 / 3000
		}
	}
	if math.Abs(coverage-0.9) > tolerance {
		t.Errorf("90%% intervals cover %.3f", coverage)
	}
}

func TestContinuingOnSimilarRowsKeepsAccuracyAndCalibration(t *testing.T) {
	original := trainOriginal(t, lamina.Config{Targets: []string{"k"}, Output: lamina.Output{Threshold: "recall=0.9"}})
	model := original
	for night, rowCount := range []int{100, 10, 100, 30, 100} {
		model, _ = continueTraining(t, model, originalRows.draw(uint64(1+night), rowCount))
	}
	if ratio := measureScore(t, model, originalRows, "log_loss") / measureScore(t, original, originalRows, "log_loss"); ratio > 1.01 {
		t.Errorf("the log loss rose by a factor of %.3f", ratio)
	}
	old, head := original.Heads[0], model.Heads[0]
	if head.Threshold != old.Threshold || head.InverseTemperature != old.InverseTemperature || model.Training.EarlierRowCount != 2240 {
		t.Errorf("the head went from %+v to %+v, after %d rows", old, head, model.Training.EarlierRowCount)
	}

	// The learning rate must not decay from run to run.
	flipped := rowSource{isFlipped: true}
	model, summary := continueTraining(t, model, flipped.draw(7, 900))
	if loss := measureScore(t, model, flipped, "log_loss"); loss > 1.1*measureScore(t, original, originalRows, "log_loss") || model.Heads[0].Threshold == old.Threshold {
		t.Errorf("after a shift, the log loss is %.3f and the threshold %v", loss, model.Heads[0].Threshold)
	}
	if previous := summary.PreviousScores["k"]; previous.RowCount != summary.Scores["k"].RowCount || previous.Metrics["log_loss"] < 1 {
		t.Errorf("the previous model's scores are %+v", previous)
	}
}

func TestContinuingKeepsIntervalCoverage(t *testing.T) {
	original := trainOriginal(t, lamina.Config{Targets: []string{"y"}})
	similar, _ := continueTraining(t, original, originalRows.draw(1, 30))
	if !reflect.DeepEqual(similar.Heads[0].Conformal, original.Heads[0].Conformal) {
		t.Error("30 similar rows changed the intervals")
	}
	assertCoverage(t, similar, originalRows, 0.03)
	for _, c := range []struct {
		source    rowSource
		rowCount  int
		tolerance float64
	}{{rowSource{offset: 6, noise: 2}, 100, 0.05}, {rowSource{noise: 6}, 150, 0.07}, {rowSource{noise: 0.7}, 1000, 0.03}} {
		model, _ := continueTraining(t, original, c.source.draw(2, c.rowCount))
		if rmse := measureScore(t, model, c.source, "rmse"); rmse > 1.2*c.source.noise {
			t.Errorf("%+v: the RMSE is %.2f", c.source, rmse)
		}
		assertCoverage(t, model, c.source, c.tolerance)
	}
}

func TestContinuingOnSeenRowsKeepsIntervalsAndSaysSo(t *testing.T) {
	original := trainOriginal(t, lamina.Config{Targets: []string{"y"}})
	model, summary := continueTraining(t, original, originalRows.draw(0, 900))
	if !reflect.DeepEqual(model.Heads[0].Conformal, original.Heads[0].Conformal) || !strings.Contains(fmt.Sprint(summary.Remarks), "already trained") {
		t.Errorf("the intervals changed, or the remarks are %q", summary.Remarks)
	}
}
