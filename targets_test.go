package lamina_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
)

func newLinearConfig(c lamina.Config) lamina.Config {
	return lamina.Config{Targets: []string{"y"}, Hidden: lamina.Widths{}}.With(c)
}

func assertWithin(t *testing.T, name string, actual, expected, tolerance float64) {
	t.Helper()
	if !(math.Abs(actual-expected) <= tolerance) {
		t.Errorf("%s is %v, expected %v ± %v", name, actual, expected, tolerance)
	}
}

func TestSentinelsAreLeftOutOfTrainingAndEvaluation(t *testing.T) {
	text := newCSV("x,y", 300, func(i int, r *rand.Rand) string {
		x := r.Float64()
		return fmt.Sprint(x, ",", []float64{-200, x, x, x, x}[i%5])
	})
	model, summary := train(t, text, newLinearConfig(lamina.Config{}))
	e := testutil.Must(model.Evaluate(t.Context(), openCSV(t, text), lamina.PredictOptions{}))
	assertWithin(t, "RMSE", e.Targets["y"].Metrics["rmse"], 0, 1e-5)
	for _, notes := range [][]string{summary.Notes, e.Notes} {
		if all := strings.Join(notes, "\n"); !strings.Contains(all, "60 cells") || !strings.Contains(all, "-200") || !e.TrainingData {
			t.Errorf("the notes are %q, and TrainingData is %v", all, e.TrainingData)
		}
	}
	if _, kept := train(t, text, newLinearConfig(lamina.Config{KeepOutliers: new(true)})); kept.RowCount != 300 {
		t.Errorf("keep_outliers kept %d rows", kept.RowCount)
	}
}

func TestRowsOfWeightZeroDoNotChangeTheModel(t *testing.T) {
	clean := newCSV("x,c,w,y", 100, func(i int, r *rand.Rand) string {
		return fmt.Sprint(r.Float64(), ",c", i%3, ",", 1+i%2, ",k", r.IntN(2))
	})
	padded := strings.Replace(clean, "\n", "\n9e9,other,0,k7\n", 30) + "text,,0.0,k8\n"
	c := newSmallConfig(lamina.Config{RowWeight: "w", Members: new(1)})
	expected, _ := train(t, clean, c)
	actual, summary := train(t, padded, c)
	if actual.ID() != expected.ID() || !slices.Contains(summary.Notes, "left out 31 rows of weight 0") {
		t.Errorf("the models differ, or the notes are wrong: %q", summary.Notes)
	}
	if e := testutil.Must(actual.Evaluate(t.Context(), openCSV(t, padded), lamina.PredictOptions{})); e.Targets["y"].RowCount != 100 || !e.TrainingData {
		t.Errorf("Evaluate scored %d rows, and TrainingData is %v", e.Targets["y"].RowCount, e.TrainingData)
	}
}

func TestWeightedScoresEqualThoseOfRepeatedRows(t *testing.T) {
	generate := func(isRepeated bool) string {
		return newCSV("x,w,y,k", 120, func(i int, r *rand.Rand) string {
			x, weight := r.NormFloat64(), 1+i%4
			labels := fmt.Sprint(x+r.NormFloat64()+float64(weight), ",", x+r.NormFloat64() > 2-float64(weight))
			if isRepeated {
				return strings.TrimSpace(strings.Repeat(fmt.Sprint(x, ",1,", labels, "\n"), weight))
			}
			return fmt.Sprint(x, ",", weight, ",", labels)
		})
	}
	c := newLinearConfig(lamina.Config{Targets: []string{"y", "k"}, RowWeight: "w", Validation: new(0.0)})
	model, weighted := train(t, generate(false), c)
	_, repeated := train(t, generate(true), c)
	e := testutil.Must(model.Evaluate(t.Context(), openCSV(t, generate(false)), lamina.PredictOptions{}))
	for target, expected := range repeated.Scores {
		for name, value := range expected.Metrics {
			assertWithin(t, name, weighted.Scores[target].Metrics[name], value, 1e-4)
			assertWithin(t, "evaluated "+name, e.Targets[target].Metrics[name], value, 1e-4)
			assertWithin(t, "baseline "+name, weighted.Scores[target].Baseline[name], expected.Baseline[name], 1e-9)
		}
	}
}

func TestThresholdUsesTheRowWeights(t *testing.T) {
	// The positives of weight 100 all have x above 0.8, so half of the weight needs few rows.
	text := newCSV("x,w,y", 1000, func(_ int, r *rand.Rand) string {
		x := r.Float64()
		isPositive, weight := r.Float64() < x, 1
		if x > 0.8 {
			weight = 100
		}
		return fmt.Sprint(x, ",", weight, ",", isPositive)
	})
	model, _ := train(t, text, newLinearConfig(lamina.Config{RowWeight: "w", Threshold: "recall=0.5"}))
	for x, expected := range map[float64]string{0.82: "false", 0.98: "true"} {
		if actual := testutil.Must(model.PredictRow(lamina.Row{"x": x}))[0].Label; actual != expected {
			t.Errorf("x = %v gives %s", x, actual)
		}
	}
}

func TestDefaultPositiveClass(t *testing.T) {
	for _, c := range []struct{ rare, frequent, expected string }{
		{"fraud", "legit", "fraud"}, {"sick", "healthy", "sick"}, {"No", "Yes", "Yes"}, {"0", "1", "1"}, {"-1", "1", "1"}, {"2", "1", "2"},
		{"not spam", "spam", "spam"}, {"tested_negative", "tested_positive", "tested_positive"}, {"F", "M", "F"}, {"F", "T", "T"},
	} {
		text := newCSV("x,y", 40, func(i int, r *rand.Rand) string {
			return fmt.Sprint(r.Float64(), ",", []string{c.rare, c.frequent, c.frequent}[i%3])
		})
		if _, summary := train(t, text, newLinearConfig(lamina.Config{})); summary.Scores["y"].Positive != c.expected {
			t.Errorf("%+v: the positive class is %q", c, summary.Scores["y"].Positive)
		}
	}
}

func TestQuantileModelReportsPinballLoss(t *testing.T) {
	text := newCSV("x,y", 1500, func(_ int, r *rand.Rand) string {
		x := r.Float64()
		return fmt.Sprint(x, ",", 10*x+r.Float64())
	})
	model, summary := train(t, text, newPlainConfig(lamina.Config{Quantile: new(0.9)}))
	loaded := testutil.Must(lamina.Load(strings.NewReader(string(encodeModel(model)))))
	e := testutil.Must(loaded.Evaluate(t.Context(), openCSV(t, text), lamina.PredictOptions{}))
	// For uniform noise of width w, the optimum is w q (1-q) / 2.
	assertWithin(t, "pinball", summary.Scores["y"].Metrics["pinball"], 0.045, 0.01)
	assertWithin(t, "evaluated pinball", e.Targets["y"].Metrics["pinball"], 0.045, 0.01)
	assertWithin(t, "baseline", e.Targets["y"].Baseline["pinball"], 0.45, 0.04)
}

func TestHiddenWithoutPresetIsPlain(t *testing.T) {
	model, _ := train(t, newMixedTable(60), lamina.Config{Targets: []string{"y"}, Hidden: lamina.Widths{3}, Epochs: new(1)})
	if spec := model.Members[0].Network.Spec; len(model.Members) != 1 || spec.Embedding.Count != 0 || len(spec.Layers) != 2 || spec.Layers[0].Width != 3 {
		t.Errorf("%d members of %+v", len(model.Members), spec)
	}
}

func TestLinearModelIsExact(t *testing.T) {
	predictValue := func(model *lamina.Model, row lamina.Row) lamina.Prediction {
		return testutil.Must(model.PredictRow(row))[0]
	}
	collinear, _ := train(t, newCSV("a,b,c,copy,y", 300, func(_ int, r *rand.Rand) string {
		a := r.NormFloat64()
		b, c := a+1e-3*r.NormFloat64(), a+1e-4*r.NormFloat64()
		return fmt.Sprint(a, ",", b, ",", c, ",", a, ",", 5+40*a-38*b+7*c)
	}), newLinearConfig(lamina.Config{}))
	assertWithin(t, "a", predictValue(collinear, lamina.Row{"a": 1, "b": 0, "c": 0, "copy": 1}).Value, 45, 0.05)
	assertWithin(t, "c", predictValue(collinear, lamina.Row{"a": 0, "b": 0, "c": 1, "copy": 0}).Value, 12, 0.05)
	assertWithin(t, "copy", predictValue(collinear, lamina.Row{"a": 0, "b": 0, "c": 0, "copy": 1}).Value, 25, 0.05)

	// With one category as the input, maximum likelihood gives each level's class frequencies.
	for _, classCount := range []int{2, 3} {
		model, _ := train(t, newCSV("c,y", 240, func(i int, _ *rand.Rand) string {
			return fmt.Sprint("c", i%2, ",k", min(i/2%[]int{4, 10}[i%2], classCount-1))
		}), newLinearConfig(lamina.Config{}))
		assertWithin(t, "probability", predictValue(model, lamina.Row{"c": "c0"}).Probabilities[0], 0.25, 1e-5)
		assertWithin(t, "probability", predictValue(model, lamina.Row{"c": "c1"}).Probabilities[0], 0.1, 1e-5)
	}

	_, separable := train(t, newCSV("a,b,y", 300, func(_ int, r *rand.Rand) string {
		a, b := r.Float64(), r.Float64()
		return fmt.Sprint(a, ",", b, ",", a > b)
	}), newLinearConfig(lamina.Config{Validation: new(0.0)}))
	assertWithin(t, "accuracy", separable.Scores["y"].Metrics["accuracy"], 1, 0)
}

func TestTrainingFindings(t *testing.T) {
	for _, c := range []struct {
		rowCount int
		cells    func(x, noise float64) (z, y any)
		expected string
	}{
		{400, func(x, noise float64) (z, y any) { return noise > 1, x + noise }, "[]"},
		{400, func(x, noise float64) (z, y any) { return x > 1, noise }, "[no-signal[]]"},
		{400, func(x, noise float64) (z, y any) { return 1.2 * (x + noise), x + noise }, "[leak[z]]"},
		{400, func(x, noise float64) (z, y any) { return map[bool]any{true: x, false: ""}[noise > 0], noise > 0 }, "[leak[z]]"},
		{40, func(x, noise float64) (z, y any) { return noise, x + noise }, "[few-rows[]]"},
		{400, func(x, noise float64) (z, y any) { return noise, x+noise > 2.9 }, "[few-rows[]]"},
	} {
		_, summary := train(t, newCSV("x,z,y", c.rowCount, func(_ int, r *rand.Rand) string {
			x := r.NormFloat64()
			z, y := c.cells(x, r.NormFloat64())
			return fmt.Sprint(x, ",", z, ",", y)
		}), newLinearConfig(lamina.Config{Folds: new(3), L2: new(1e-3)}))
		var actual []string
		for _, finding := range summary.Findings {
			actual = append(actual, fmt.Sprint(finding.Kind, finding.Columns))
		}
		if fmt.Sprint(actual) != c.expected || summary.Findings == nil {
			t.Errorf("got %+v, expected %s", summary.Findings, c.expected)
		}
	}
}

func TestAutoSavesOneNetworkForEachFamily(t *testing.T) {
	text := newMixedTable(60)
	merged, summary := train(t, text, newSmallConfig(lamina.Config{Epochs: new(1), Blend: new(false)}))
	unmerged, _ := train(t, text, newSmallConfig(lamina.Config{Epochs: new(1), Blend: new(false), MergeFolds: new(false)}))
	if len(merged.Members) != len(merged.Config.Families) || len(unmerged.Members) != summary.FoldCount*len(merged.Members) {
		t.Errorf("%d and %d members for %d families", len(merged.Members), len(unmerged.Members), len(merged.Config.Families))
	}
}
