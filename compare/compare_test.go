package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/table"
)

func openCSV(text string) table.Source {
	return testutil.Must(table.Read("test.csv", strings.NewReader(text), table.Options{}))
}

// generateTable has a numeric target y, a binary k and a three-class m, with a few labels missing.
func generateTable(seed uint64) string {
	r, text := rand.New(rand.NewPCG(seed, 0)), "a,b,color,y,k,m\n"
	for i := range 300 {
		a, b, color := r.NormFloat64(), r.NormFloat64(), r.IntN(3)
		y := fmt.Sprintf("%.2f", 50+10*a+5*b+r.NormFloat64())
		if i%50 == 7 {
			y = ""
		}
		text += fmt.Sprintf("%.2f,%.2f,%s,%s,%t,%s\n", a, b, []string{"red", "green", "blue"}[color], y, a+r.NormFloat64()/2 > 0.4,
			[]string{"p", "q", "r"}[(color+int(indicator(r.IntN(5) == 0)))%3])
	}
	return text
}

func trainModel(t *testing.T, text string, epochs int, targets []string, drop ...string) *lamina.Model {
	model, _, err := lamina.Train(t.Context(), openCSV(text), lamina.Config{
		Targets: targets, Drop: drop, Preset: lamina.Plain, Settings: lamina.Settings{Hidden: lamina.Widths{8}, Epochs: &epochs, Rate: new(0.02)},
	}, lamina.Options{})
	return testutil.Must(model, err)
}

func TestScoresMatchEvaluate(t *testing.T) {
	all, test := []string{"y", "k", "m"}, generateTable(2)
	weak, strong := trainModel(t, generateTable(1), 1, all, "a", "color"), trainModel(t, generateTable(1), 20, []string{"m", "y", "k"})
	r := testutil.Must(Models(t.Context(), weak, strong, openCSV(test), Options{AllowIncompatible: true}))
	before, after := testutil.Must(weak.Evaluate(t.Context(), openCSV(test), lamina.PredictOptions{})), testutil.Must(strong.Evaluate(t.Context(), openCSV(test), lamina.PredictOptions{}))
	for i, target := range r.Targets {
		if target.Verdict != Better || target.RowCount != before.Targets[target.Name].RowCount || len(target.Scores) != []int{4, 6, 4}[i] {
			t.Errorf("%+v", target)
		}
		for _, s := range target.Scores {
			old, now := before.Targets[target.Name].Metrics[s.Metric], after.Targets[target.Name].Metrics[s.Metric]
			if math.Abs(s.Old-old)+math.Abs(s.New-now) > 1e-9 {
				t.Errorf("%s: %+v, but evaluate gives %v and %v", target.Name, s, old, now)
			}
			if d := target.Decisions; s.Metric == "accuracy" && math.Abs(float64(d.FixedCount-d.BrokenCount)/300-s.Difference) > 1e-9 {
				t.Errorf("%+v does not explain %+v", d, s)
			}
		}
	}
	if expected := []Change{{"a", "now an input", true}, {"color", "now an input", true}}; !slices.Equal(r.Schema, expected) || len(r.Worse) > 0 {
		t.Errorf("%+v, %v", r.Schema, r.Worse)
	}
	if r := testutil.Must(Models(t.Context(), strong, weak, openCSV(test), Options{Metric: "mae"})); len(r.Worse) != 3 || r.Targets[1].Metric != "mae" {
		t.Errorf("%+v", r)
	}
	r = testutil.Must(Models(t.Context(), strong, strong, openCSV(generateTable(1)), Options{AllowOverlap: true}))
	if r.Targets[0].Verdict != Same || len(r.Worse)+len(r.Schema) > 0 || !strings.Contains(strings.Join(r.Notes, ""), "trained on these rows") {
		t.Errorf("%+v", r)
	}
}

func TestLosingAClassOrATargetIsWorse(t *testing.T) {
	full := trainModel(t, generateTable(1), 10, []string{"m", "k"}, "y")
	r := testutil.Must(Models(t.Context(), full, trainModel(t, strings.ReplaceAll(generateTable(1), ",r\n", ",\n"), 10, []string{"m"}, "y", "k"), openCSV(generateTable(2)), Options{}))
	if expected := []Change{{"k", "no longer a target", true}, {"m", "lost 1 label: r", true}}; len(r.Worse) != 2 || !slices.Equal(r.Schema, expected) {
		t.Errorf("%v, %+v", r.Worse, r.Schema)
	}
	if _, err := Models(t.Context(), full, full, openCSV("a,b,color,m,k\n1,2,red,p,true\n"), Options{}); err == nil {
		t.Error("one row gave a verdict")
	}
}

func assertFailure(t *testing.T, older, newer *lamina.Model, text string, o Options, expected string) {
	t.Helper()
	reasons := testutil.Must(Models(t.Context(), older, newer, openCSV(text), o)).Worse
	if (len(reasons) == 0) != (expected == "") || !strings.Contains(strings.Join(reasons, ""), expected) {
		t.Errorf("got %q, expected %q", reasons, expected)
	}
}

func withHead(model *lamina.Model, edit func(*postprocess.Head)) *lamina.Model {
	d := model.Description
	d.Heads = slices.Clone(d.Heads)
	edit(&d.Heads[0])
	return testutil.Must(lamina.NewModel(d))
}

func TestGateRejectsAModelTrainedOnTheRows(t *testing.T) {
	getRows := func(seed uint64) string { return strings.SplitN(generateTable(seed), "\n", 2)[1] }
	older, newer := trainModel(t, generateTable(1), 20, []string{"k"}), trainModel(t, generateTable(1)+getRows(2), 20, []string{"k"})
	assertFailure(t, older, newer, generateTable(2), Options{}, "trained on these rows")
	assertFailure(t, older, newer, generateTable(2)+getRows(3), Options{}, "trained on about")
	assertFailure(t, older, newer, generateTable(2), Options{AllowOverlap: true}, "")
	assertFailure(t, older, newer, generateTable(3), Options{}, "")

	continued, _, err := newer.Continue(t.Context(), openCSV(generateTable(4)), lamina.Config{Settings: lamina.Settings{Epochs: new(2)}}, lamina.Options{})
	testutil.NoError(t, err)
	assertFailure(t, older, continued, generateTable(2), Options{}, "trained on these rows")
}

func TestGateRejectsBrokenThresholdsAndIntervals(t *testing.T) {
	classifier, test := trainModel(t, generateTable(1), 20, []string{"k"}), generateTable(2)
	for _, threshold := range []float64{0.99999, 0.00001} {
		moved := withHead(classifier, func(h *postprocess.Head) { h.Threshold = threshold })
		assertFailure(t, classifier, moved, test, Options{}, `its f1 for "k" fell`)
		assertFailure(t, classifier, moved, test, Options{Metric: "log_loss"}, "")
		assertFailure(t, moved, classifier, test, Options{}, "")
	}
	regressor := trainModel(t, generateTable(1), 20, []string{"y"})
	narrow := withHead(regressor, func(h *postprocess.Head) {
		conformal := *h.Conformal
		conformal.Quantiles, h.Conformal = []float64{-0.5, 0.5}, &conformal
	})
	assertFailure(t, regressor, narrow, test, Options{}, "90% intervals")
	assertFailure(t, narrow, regressor, test, Options{}, "")
}

func TestOverlapIsFoundWithRareCategories(t *testing.T) {
	lines := strings.Split(generateTable(1), "\n")
	for i := 1; i < len(lines); i += 2 {
		lines[i] = strings.Replace(lines[i], ",blue,", fmt.Sprintf(",blue%d,", i), 1)
	}
	model, _, err := lamina.Train(t.Context(), openCSV(strings.Join(lines, "\n")), lamina.Config{
		Targets: []string{"k"}, Preset: lamina.Fast, Settings: lamina.Settings{Epochs: new(1)},
	}, lamina.Options{})
	testutil.NoError(t, err)
	assertFailure(t, model, model, strings.Join(lines[:100], "\n"), Options{}, "trained on these rows")
}

func TestQuantileModelsAreComparedByPinballLoss(t *testing.T) {
	older, config := trainModel(t, generateTable(1), 20, []string{"y"}, "b"), lamina.Config{
		Targets: []string{"y"}, Drop: []string{"b"}, Preset: lamina.Plain,
		Settings: lamina.Settings{Hidden: lamina.Widths{8}, Rate: new(0.02)}, Output: lamina.Output{Loss: nn.Quantile, Quantile: new(0.9)},
	}
	newer, _, err := lamina.Train(t.Context(), openCSV(generateTable(1)), config, lamina.Options{})
	testutil.NoError(t, err)
	target := testutil.Must(Models(t.Context(), older, newer, openCSV(generateTable(2)), Options{})).Targets[0]
	if target.Metric != "pinball" || target.Verdict != Better || target.Scores[1].Verdict != Worse {
		t.Errorf("%+v", target)
	}
}

func TestGateRejectsANewInput(t *testing.T) {
	older, newer := trainModel(t, generateTable(1), 20, []string{"y"}, "b"), trainModel(t, generateTable(1), 20, []string{"y"})
	assertFailure(t, older, newer, generateTable(2), Options{}, `needs 1 input that the old one does not: "b"`)
	assertFailure(t, older, newer, generateTable(2), Options{AllowIncompatible: true}, "")
}

// The intervals must contain the population's difference 95% of the time, for every metric.
func TestConfidenceIntervalCoverage(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	binary := &targetPair{labels: []string{"no", "yes"}, heads: [2]*postprocess.Head{{Positive: 1}}}
	regression := &targetPair{heads: [2]*postprocess.Head{{}, {}}, quantile: 0.8}
	scores := func(rows int) (all []Score) {
		var numbers, classes [2][]outcome
		for range rows {
			x, residual, label := r.NormFloat64(), r.NormFloat64(), indicator(r.Float64() < 0.35)
			weight := 0.5 + r.Float64()
			for side, noise := range []float64{0.5, 0.9} {
				p := 1 / (1 + math.Exp(1-2*label-residual-noise*r.NormFloat64()))
				numbers[side] = append(numbers[side], outcome{weight: weight, label: 20 + 3*x, prediction: 20 + 3*x + residual + noise*r.NormFloat64()})
				classes[side] = append(classes[side], outcome{label, indicator(p > 0.5), weight, label*p + (1-label)*(1-p), p, false})
			}
		}
		for _, sides := range [][2]map[string]estimate{
			{regression.estimateRegressionMetrics(numbers[0]), regression.estimateRegressionMetrics(numbers[1])}, {binary.estimateClassificationMetrics(classes[0]), binary.estimateClassificationMetrics(classes[1])},
		} {
			for _, metric := range metrics.Names() {
				if s, ok := compareEstimates(metric, sides[0][metric], sides[1][metric]); ok {
					all = append(all, s)
				}
			}
		}
		return all
	}
	const trials = 600
	population, covered := scores(100_000), make([]float64, len(metrics.Names()))
	for range trials {
		for i, s := range scores(300) {
			covered[i] += indicator(s.Low <= population[i].Difference && population[i].Difference <= s.High) / trials
		}
	}
	for i, coverage := range covered {
		if t.Logf("%s %.3f", population[i].Metric, coverage); coverage < 0.92 || coverage > 0.98 {
			t.Errorf("the interval of %s covers %.3f", population[i].Metric, coverage)
		}
	}
}
