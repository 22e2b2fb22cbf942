package report_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/report"
	"github.com/lamina/lamina/table"
)

// A targetFunc turns random inputs, which it may change, into a target.
type targetFunc func(x []float64, noise float64) any

func generateTable(inputs, count int, seed uint64, target targetFunc) table.Source {
	random, rows, names := rand.New(rand.NewPCG(seed, 0)), make([][]any, count), []string{"y"}
	for i := range inputs {
		names = append(names, fmt.Sprint("x", i))
	}
	for i := range rows {
		x := make([]float64, inputs)
		for j := range x {
			x[j] = random.NormFloat64()
		}
		rows[i] = []any{target(x, random.NormFloat64())}
		for _, v := range x {
			rows[i] = append(rows[i], v)
		}
	}
	return testutil.Must(table.FromRows("rows", names, rows))
}

func linearTarget(x []float64, noise float64) any    { return x[0] + x[1] + 0.3*noise }
func quadraticTarget(x []float64, noise float64) any { return x[0]*x[0] + x[1] + 0.3*noise }
func halfPlaneTarget(x []float64, noise float64) any { return x[0]+x[1]+0.5*noise > 0 }
func xorTarget(x []float64, _ float64) any           { return x[0]*x[1] > 0 }
func noisyTarget(x []float64, noise float64) any     { return x[0] + noise }

func newConfig(epochs int, rate float64, hidden ...int) lamina.Config {
	return lamina.Config{Targets: []string{"y"}, Preset: lamina.Plain,
		Settings: lamina.Settings{Hidden: append(lamina.Widths{}, hidden...), Epochs: &epochs, Rate: &rate}}
}

func withoutValidation(c lamina.Config) lamina.Config {
	c.Validation = new(0.0)
	return c
}

func trainAndReport(t *testing.T, c lamina.Config, train, test table.Source) *report.Report {
	t.Helper()
	model, summary, err := lamina.Train(t.Context(), train, c, lamina.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return testutil.Must(report.New(t.Context(), model, test, report.Options{Summary: summary, Options: explain.Options{Effort: 0.1}}))
}

func TestFindings(t *testing.T) {
	small, leaky := newConfig(30, 0.01, 16), newConfig(100, 0.03, 16)
	leaky.Activation = []nn.Activation{nn.LeakyReLU}
	for _, c := range []struct {
		name         string
		inputs, rows int
		train, test  targetFunc // if test is nil, the report is on the training table
		config       lamina.Config
		expected     report.Kind // a warning; "" for none at all
		words        string
	}{
		{"a sound regression", 3, 600, quadraticTarget, quadraticTarget, small, "", ""},
		{"a sound regression, held out", 3, 600, linearTarget, nil, small, "", ""},
		{"a sound classifier", 3, 600, halfPlaneTarget, halfPlaneTarget, small, "", ""},
		{"a network on XOR", 3, 600, xorTarget, xorTarget, leaky, "", ""},
		{"a linear model on a linear target", 3, 600, linearTarget, linearTarget, newConfig(30, 0.02), "", ""},
		{"a noisy target", 3, 600, noisyTarget, noisyTarget, small, "", ""},
		{"a linear model on a quadratic target", 3, 600, quadraticTarget, quadraticTarget, newConfig(30, 0.02), report.Underfitting, "“x0” can predict"},
		{"a linear model on XOR", 3, 600, xorTarget, xorTarget, newConfig(30, 0.02), report.Underfitting, "together"},
		{"too few epochs", 3, 600, linearTarget, nil, newConfig(4, 0.002, 16), report.Underfitting, "More `epochs`"},
		{"nothing to learn", 3, 600, func(_ []float64, noise float64) any { return noise }, nil, newConfig(30, 0.02), report.NoSignal, "say little"},
		{"memorized rows", 10, 80, noisyTarget, noisyTarget, withoutValidation(newConfig(150, 0.01, 32)), report.Overfitting, "has not seen"},
		{"nothing held out", 3, 600, linearTarget, nil, withoutValidation(small), report.TrainingRows, "No rows were held out"},
		{"nothing held out, new rows", 3, 600, linearTarget, linearTarget, withoutValidation(small), "", ""},
		{"an excessive learning rate", 3, 600, linearTarget, linearTarget, newConfig(10, 1, 16, 16), report.DeadNeurons, "same output"},
		{"a number's leak", 3, 600, func(x []float64, noise float64) any {
			x[2] = math.Exp(x[0] + noise)
			return 1.2 * x[2]
		}, nil, small, report.Leak, "“x2”"},
		{"a class's leak", 3, 600, func(x []float64, noise float64) any {
			x[2] = max(x[0]+noise-1, 0)
			return x[2] > 0
		}, nil, small, report.Leak, "“x2”"},
		{"distribution shift", 3, 600, linearTarget, func(x []float64, _ float64) any { return x[0] - x[1] }, small, report.Shift, "much worse"},
		{"a rare class", 3, 2000, func(x []float64, noise float64) any { return 0.3*x[0]+noise > 1.7 }, nil, newConfig(15, 0.02), report.MissedClass, "“true”"},
	} {
		t.Run(c.name, func(t *testing.T) {
			train := generateTable(c.inputs, c.rows, 1, c.train)
			test := train
			if c.test != nil {
				test = generateTable(c.inputs, 600, 2, c.test)
			}
			warnings := slices.DeleteFunc(trainAndReport(t, c.config, train, test).Findings, func(f report.Finding) bool { return !f.Warning })
			found := slices.ContainsFunc(warnings, func(f report.Finding) bool { return f.Kind == c.expected && strings.Contains(f.Title+f.Text, c.words) })
			if c.expected == "" && len(warnings) > 0 || c.expected != "" && !found {
				t.Errorf("expected %q with %q, got %+v", c.expected, c.words, warnings)
			}
		})
	}
}

func TestFindingsFromStoredCurves(t *testing.T) {
	has := func(r *report.Report, kind report.Kind, words string) bool {
		return slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return f.Kind == kind && strings.Contains(f.Text, words) })
	}
	for rows, overfits := range map[int]bool{200: true, 3000: false} {
		c, train := newConfig(120_000/rows/4, 0.01, 32), generateTable(12, rows, 1, noisyTarget)
		if c.Patience = new(1000); !overfits {
			c.Hidden = lamina.Widths{}
		}
		model, _, err := lamina.Train(t.Context(), train, c, lamina.Options{})
		if err != nil {
			t.Fatal(err)
		}
		options := report.Options{Options: explain.Options{Effort: 0.1}}
		own, test := testutil.Must(report.New(t.Context(), model, train, options)), testutil.Must(report.New(t.Context(), model, generateTable(12, 300, 2, noisyTarget), options))
		if has(test, report.Overfitting, "held-out loss rose") != overfits || !has(own, report.TrainingRows, "optimistic") || has(test, report.TrainingRows, "") {
			t.Errorf("%d rows give %+v, and new ones %+v", rows, own.Findings, test.Findings)
		}
	}
}

func TestValidationTablePredictionsAreNotUsed(t *testing.T) {
	train := generateTable(2, 200, 1, linearTarget)
	model, summary, err := lamina.Train(t.Context(), train, newConfig(2, 0.01, 4), lamina.Options{Validation: generateTable(2, 50, 2, linearTarget)})
	if err != nil {
		t.Fatal(err)
	}
	if page := renderHTML(testutil.Must(report.New(t.Context(), model, train, report.Options{Summary: summary}))); !strings.Contains(page, "200 rows of the training table") {
		t.Error("the validation table's predictions were matched with training rows")
	}
}

func renderHTML(r *report.Report) string {
	var page strings.Builder
	testutil.Must(0, r.WriteHTML(&page))
	return page.String()
}

func TestPages(t *testing.T) {
	const hostile = `<script>alert("x")</script>`
	for name, c := range map[string]struct {
		rule     targetFunc
		expected []string
	}{
		"number": {linearTarget, []string{"Predicted against actual", "Residuals", "Prediction surface"}},
		"binary": {halfPlaneTarget, []string{"Confusion matrix", "ROC curve", "Precision and recall", "Calibration", "Decision boundary"}},
		"classes": {func(x []float64, _ float64) any { return []string{hostile, "=b", "c"}[int(math.Abs(2*x[0]))%3] },
			[]string{"&lt;script&gt;", "Confusion matrix", "Decision boundary"}},
		"many classes": {func(x []float64, _ float64) any { return fmt.Sprint("c", int(8*math.Abs(x[0]))%14) }, []string{"Most frequent confusions"}},
	} {
		t.Run(name, func(t *testing.T) {
			src := generateTable(2, 300, 1, c.rule)
			page := renderHTML(trainAndReport(t, newConfig(5, 0.01, 4), src, src))
			for _, expected := range append(c.expected, "never trained on it", "Baseline", "What it relies on", "moves the prediction", "The worst rows", "How it learned", "The network") {
				if !strings.Contains(page, expected) {
					t.Errorf("the page lacks %q", expected)
				}
			}
			text := regexp.MustCompile(`"data:[^"]*"`).ReplaceAllString(page, "data")
			if bad := regexp.MustCompile(`<script|(src|href)="|url\(|NaN|Inf\b|ZgotmplZ|%!`).FindString(text); bad != "" {
				t.Errorf("the page holds %q", bad)
			}
			if page != renderHTML(trainAndReport(t, newConfig(5, 0.01, 4), src, src)) {
				t.Error("a second page differs")
			}
		})
	}
}

func TestTinyAndConstantTables(t *testing.T) {
	for rows := 1; rows <= 3; rows++ {
		for _, target := range []targetFunc{linearTarget, halfPlaneTarget} {
			same := func(x []float64, _ float64) any {
				clear(x)
				return target(x, 0)
			}
			page := renderHTML(trainAndReport(t, newConfig(2, 0.01, 4), generateTable(2, 100, 1, target), generateTable(2, rows, 2, same)))
			if !strings.Contains(page, "The worst rows") || strings.Contains(page, "NaN%") || strings.Contains(page, ">NaN") {
				t.Errorf("the page for %d rows is broken", rows)
			}
		}
	}
}
