package lamina_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
)

// outOfFold returns the rows of the out-of-fold file, without its header.
func outOfFold(summary *lamina.Summary) [][]string {
	var out bytes.Buffer
	testutil.Must(0, summary.WriteOutOfFold(&out, "csv"))
	return testutil.Must(csv.NewReader(&out).ReadAll())[1:]
}

func number(text string) float64 { return testutil.Must(strconv.ParseFloat(text, 64)) }

func TestNoiseScoresNoBetterThanChanceEvenWhenRowsRepeat(t *testing.T) {
	noise := newCSV("a,b,c,y", 150, func(_ int, r *rand.Rand) string {
		row := fmt.Sprintf("%.4f,%.4f,%.4f,%d", r.Float64(), r.Float64(), r.Float64(), r.IntN(2))
		return strings.Repeat(row+"\n", 2) + row
	})
	_, summary := train(t, noise, newSmallConfig(lamina.Config{Settings: lamina.Settings{Epochs: new(30), FrequencyScale: new(5.0)}}))
	if scores := summary.Scores["y"]; scores.Metrics["log_loss"] < scores.Baseline["log_loss"]-0.02 {
		t.Errorf("%v against the baseline's %v", scores.Metrics, scores.Baseline)
	}
	for i, rows := 0, outOfFold(summary); i < len(rows); i++ {
		if rows[i][1] != rows[i/3*3][1] {
			t.Fatalf("copies are in folds %s and %s", rows[i][1], rows[i/3*3][1])
		}
	}
}

func TestOutOfFoldRowsGiveTheReportedScoreAndAreStratified(t *testing.T) {
	_, summary := train(t, newMixedTable(200), newSmallConfig(lamina.Config{Targets: []string{"k"}, Folds: new(4)}))
	loss, positives := 0.0, map[string]int{}
	for _, row := range outOfFold(summary) { // row, fold, k, k_pred, k_prob_no, k_prob_yes
		column := 4
		if row[2] == "yes" {
			column = 5
			positives[row[1]]++
		}
		loss -= math.Log(number(row[column])) / 200
	}
	if expected := summary.Scores["k"].Metrics["log_loss"]; math.Abs(loss-expected) > 1e-5 {
		t.Errorf("log loss %v from the file, %v reported", loss, expected)
	}
	for fold, count := range positives {
		if len(positives) != 4 || math.Abs(float64(count-positives["1"])) > 1 {
			t.Errorf("fold %s: %v", fold, positives)
		}
	}
}

func TestSplitsByGroupTimeAndFile(t *testing.T) {
	text := newCSV("shop,day,x,y", 120, func(i int, r *rand.Rand) string {
		return fmt.Sprintf("s%d,2024-%02d-%02d,%.3f,%.3f", i%10, 1+i/20, 1+i%20, r.Float64(), r.Float64())
	})
	_, summary := train(t, text, newSmallConfig(lamina.Config{Group: "shop"}))
	for i, rows := 0, outOfFold(summary); i < 120; i++ {
		if rows[i][1] != rows[i%10][1] {
			t.Fatalf("shop %d is in two folds", i%10)
		}
	}
	_, summary = train(t, text, newSmallConfig(lamina.Config{TimeColumn: "day", Validation: new(0.25)}))
	if rows := outOfFold(summary); len(rows) != 30 || rows[0][0] != "91" {
		t.Errorf("held out %d rows from row %s", len(rows), rows[0][0])
	}
	model, summary, err := lamina.Train(t.Context(), openCSV(t, newMixedTable(200)), newPlainConfig(lamina.Config{}), lamina.Options{Validation: openCSV(t, newMixedTable(30))})
	evaluation := testutil.Must(testutil.Must(model, err).Evaluate(t.Context(), openCSV(t, newMixedTable(30)), lamina.PredictOptions{}))
	if actual, expected := summary.Scores["y"].Metrics["rmse"], evaluation.Targets["y"].Metrics["rmse"]; summary.ValidationRowCount != 30 || math.Abs(actual-expected) > 1e-9 {
		t.Errorf("%d rows scored %v in training and %v after", summary.ValidationRowCount, actual, expected)
	}
}

func TestAFewPatternsRepeatedAreNotHiddenFromMembers(t *testing.T) {
	text := newCSV("a,b,y", 200, func(i int, _ *rand.Rand) string { return fmt.Sprintf("%d,%d,%d", i&1, i>>1&1, i&1^i>>1&1) })
	if _, summary := train(t, text, newSmallConfig(lamina.Config{Settings: lamina.Settings{Epochs: new(40)}})); summary.Scores["y"].Metrics["accuracy"] != 1 {
		t.Error(summary.Scores["y"].Metrics)
	}
}

func TestThresholdRulesHoldOnNewRows(t *testing.T) {
	all := strings.SplitAfter(newMixedTable(3000), "\n")
	training, fresh := strings.Join(all[:601], ""), all[0]+strings.Join(all[601:], "")
	recall := func(rule, positive string) float64 {
		c := newSmallConfig(lamina.Config{Targets: []string{"k"}, Drop: []string{"y"}, Members: new(3), Output: lamina.Output{Threshold: rule, Positive: positive}})
		model, _ := train(t, training, c)
		class := model.Heads[0].Positive
		counts := testutil.Must(model.Evaluate(t.Context(), openCSV(t, fresh), lamina.PredictOptions{})).Targets["k"].Confusion[class]
		return float64(counts[class]) / float64(counts[0]+counts[1])
	}
	for _, positive := range []string{"yes", "no"} {
		if actual := recall("recall=0.9", positive); math.Abs(actual-0.9) > 0.06 {
			t.Errorf("recall of %s is %v", positive, actual)
		}
	}
	if eager, usual, wary := recall("cost=1:10", ""), recall("", ""), recall("0.8", ""); eager <= usual || usual <= wary {
		t.Errorf("recalls %v, %v, %v do not fall", eager, usual, wary)
	}
}

func TestIntervalsCoverAndWidenWithTheNoise(t *testing.T) {
	all := strings.SplitAfter(newCSV("x,y", 4000, func(_ int, r *rand.Rand) string {
		x := 1 + 9*r.Float64()
		return fmt.Sprintf("%.4f,%.3f", x, 10*x+x*r.NormFloat64())
	}), "\n")
	model, _ := train(t, strings.Join(all[:1501], ""), newSmallConfig(lamina.Config{Members: new(3)}))
	output, _ := predict(t, model, all[0]+strings.Join(all[1501:], ""), lamina.PredictOptions{Interval: 0.9, Keep: []string{"y"}})
	covered := 0.0
	for _, row := range testutil.Must(csv.NewReader(strings.NewReader(output)).ReadAll())[1:] {
		if y := number(row[0]); number(row[2]) <= y && y <= number(row[3]) {
			covered += 1.0 / 2500
		}
	}
	width := func(prediction float64) float64 {
		low, high := model.Heads[0].Interval(prediction, 1, 0.9)
		return high - low
	}
	if covered < 0.87 || covered > 0.93 || width(90) < 2*width(20) {
		t.Errorf("covered %v, with widths %v and %v", covered, width(20), width(90))
	}
}

func TestEvaluateKnowsTrainingRowsAndUnseenLabels(t *testing.T) {
	text := newMixedTable(100)
	model, _ := train(t, text, newPlainConfig(lamina.Config{Targets: []string{"k"}}))
	evaluate := func(text string) (*lamina.Evaluation, error) {
		return model.Evaluate(t.Context(), openCSV(t, text), lamina.PredictOptions{})
	}
	lines := strings.SplitAfter(text, "\n")
	reordered := testutil.Must(evaluate(lines[0] + strings.Join(lines[40:], "") + strings.Join(lines[1:40], "")))
	if !reordered.TrainingData || testutil.Must(evaluate(newMixedTable(101))).TrainingData {
		t.Error("the training rows are not told from others")
	}
	some := testutil.Must(evaluate(strings.ReplaceAll(text, "yes", "yes."))).Targets["k"]
	if some.UnknownLabelCount == 0 || some.Metrics["accuracy"] > 1-float64(some.UnknownLabelCount)/100 {
		t.Errorf("%+v", some)
	}
	_, err := evaluate(strings.NewReplacer("yes", "yes.", "no", "no.").Replace(text))
	assertErrorContains(t, err, "yes.", "no.")
}
