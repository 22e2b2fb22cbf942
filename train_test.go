package lamina_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/nn"
)

var linearTable = newCSV("x,y", 200, func(i int, _ *rand.Rand) string { return fmt.Sprintf("%d,%d", i, 100000+3000*i) })

func TestConsecutiveIntegersAreLearnedInTheTargetsUnits(t *testing.T) {
	for _, optimizer := range []fit.Optimizer{"", fit.SGD} {
		c := lamina.Config{Targets: []string{"y"}, Preset: lamina.Auto, Members: new(1), Settings: lamina.Settings{Optimizer: optimizer, Hidden: lamina.Widths{32, 32}}}
		model, summary := train(t, linearTable, c)
		prediction := testutil.Must(model.PredictRow(lamina.Row{"x": 100}))[0].Value
		if r2 := summary.Scores["y"].Metrics["r2"]; r2 < 0.99 || math.Abs(prediction-400000) > 10000 {
			t.Errorf("%q: R² %v, and %v for x = 100", optimizer, r2, prediction)
		}
	}
}

func TestDivergenceIsAnError(t *testing.T) {
	for _, c := range []func(lamina.Config) lamina.Config{newSmallConfig, newPlainConfig} {
		config := c(lamina.Config{Settings: lamina.Settings{Optimizer: fit.SGD, Rate: new(1e6)}})
		_, _, err := lamina.Train(t.Context(), openCSV(t, linearTable), config, lamina.Options{})
		if diverged := new(fit.DivergedError); !errors.As(err, &diverged) {
			t.Errorf("%s: got %v", config.Preset, err)
		}
	}
}

func TestTheBestValidationEpochIsSaved(t *testing.T) {
	text := newCSV("a,b,y", 60, func(_ int, r *rand.Rand) string {
		return fmt.Sprintf("%.3f,%.3f,%d", r.Float64(), r.Float64(), r.IntN(2))
	})
	_, summary := train(t, text, lamina.Config{Targets: []string{"y"}, Preset: lamina.Plain, Settings: lamina.Settings{Epochs: new(40), Patience: new(100)}})
	curve := summary.Curves[0]
	best := slices.MinFunc(curve.Points, func(a, b metrics.LearningPoint) int { return int(math.Copysign(1, a.Validation-b.Validation)) })
	if loss := summary.Scores["y"].Metrics["log_loss"]; len(curve.Points) != 40 || curve.SelectedEpoch != best.Epoch || math.Abs(loss-best.Validation) > 1e-4 {
		t.Errorf("kept epoch %v with loss %v; the best of %d was %+v", curve.SelectedEpoch, loss, len(curve.Points), best)
	}
}

func TestThreadsAndMemoryDoNotChangeTheModel(t *testing.T) {
	wide := lamina.Settings{Hidden: lamina.Widths{192, 192}, Epochs: new(1), Batch: new(lamina.BatchSize(200))}
	for _, c := range []lamina.Config{newSmallConfig(lamina.Config{}), newPlainConfig(lamina.Config{Settings: wide})} {
		var expected []byte
		for _, o := range []lamina.Options{{Threads: 1}, {Threads: 2}, {Threads: 8, Memory: 1}} {
			model, _, err := lamina.Train(t.Context(), openCSV(t, newMixedTable(300)), c, o)
			if actual := encodeModel(testutil.Must(model, err)); expected == nil {
				expected = actual
			} else if !bytes.Equal(actual, expected) {
				t.Errorf("%s: %+v gives another model", c.Preset, o)
			}
		}
	}
}

func TestJobsInAnyOrderAndThroughBytesGiveTheSameModel(t *testing.T) {
	c := newSmallConfig(lamina.Config{Refit: new(true), Folds: new(3), Members: new(6)})
	expected, _ := train(t, newMixedTable(120), c)
	plan := testutil.Must(lamina.NewPlan(t.Context(), openCSV(t, newMixedTable(120)), c, lamina.Options{}))
	defer plan.Close()
	var outputs []jobs.Output
	last := jobs.Finished{Outputs: func(yield func(jobs.Output, error) bool) {
		for _, output := range outputs {
			if !yield(output, nil) {
				return
			}
		}
	}}
	for round := testutil.Must(plan.Work().Next(t.Context(), last)); len(round.Jobs) > 0; round = testutil.Must(plan.Work().Next(t.Context(), last)) {
		output := testutil.Must(plan.Work().Do(t.Context(), round.Jobs[len(round.Jobs)-1], jobs.Env{}))
		outputs = append(outputs, jobs.Bytes(output.Encode()))
	}
	if actual, _, err := plan.Assemble(last); err != nil || actual.ID() != expected.ID() {
		t.Errorf("another model, or %v", err)
	}
}

func TestThePinnedConfigRetrainsTheSameWeights(t *testing.T) {
	for _, c := range []lamina.Config{newSmallConfig(lamina.Config{}), newPlainConfig(lamina.Config{Targets: []string{"k", "y"}, Settings: lamina.Settings{Optimizer: fit.Nesterov}})} {
		first, _ := train(t, newMixedTable(100), c)
		second, _ := train(t, newMixedTable(100), first.PinnedConfig())
		for i, member := range first.Members {
			if !slices.Equal(member.Network.Params, second.Members[i].Network.Params) {
				t.Errorf("%s: member %d differs", c.Preset, i)
			}
		}
	}
}

func TestAnInterruptedRunResumesToTheSameModel(t *testing.T) {
	text, c := newMixedTable(150), newSmallConfig(lamina.Config{Members: new(3)})
	expected, _ := train(t, text, c)
	path := filepath.Join(t.TempDir(), "run.checkpoint")
	interruptAt := func(member int) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, _, err := lamina.Train(ctx, openCSV(t, text), c, lamina.Options{Threads: 1, Checkpoint: path, Resume: true, Progress: func(p lamina.Progress) {
			if p.Member >= member {
				cancel()
			}
		}})
		return err
	}
	for _, member := range []int{1, 1, 3} {
		if err, interrupted := interruptAt(member), new(lamina.InterruptedError); !errors.As(err, &interrupted) || interrupted.Partial == nil {
			t.Fatalf("at member %d: %v", member, err)
		}
	}
	resume := lamina.Options{Checkpoint: path, Resume: true}
	_, _, err := lamina.Train(t.Context(), openCSV(t, newMixedTable(151)), c, resume)
	assertErrorContains(t, err, "data has changed")
	_, _, err = lamina.Train(t.Context(), openCSV(t, text), c.With(lamina.Config{Seed: new(uint64(2))}), resume)
	assertErrorContains(t, err, "config has changed")
	if actual, _, err := lamina.Train(t.Context(), openCSV(t, text), c, resume); err != nil || actual.ID() != expected.ID() {
		t.Errorf("another model, or %v", err)
	}

	saved := testutil.Must(os.ReadFile(path))
	for cause, content := range map[string][]byte{"corrupt": saved[:len(saved)-1], "not a checkpoint": []byte("notes")} {
		testutil.NoError(t, os.WriteFile(path, content, 0o600))
		_, _, err = lamina.Train(t.Context(), openCSV(t, text), c, resume)
		assertErrorContains(t, err, cause)
	}
}

// The fake clock advances only in the progress callback, by one progress interval.
func TestATimeLimitEndsALongSchedule(t *testing.T) {
	for _, refit := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			const limit = 2 * time.Minute
			c, start := newSmallConfig(lamina.Config{Refit: &refit, Settings: lamina.Settings{Epochs: new(100_000_000)}}), time.Now()
			model, summary, err := lamina.Train(t.Context(), openCSV(t, newMixedTable(100)), c, lamina.Options{
				Time: limit, Threads: 1, Progress: func(lamina.Progress) { time.Sleep(100 * time.Millisecond) },
			})
			testutil.NoError(t, err)
			if elapsed := time.Since(start); elapsed > limit || elapsed < limit/3 || len(model.Members) == 0 {
				t.Errorf("refit %v: %d members after %v, expected a model within %v", refit, len(model.Members), elapsed, limit)
			}
			if !strings.Contains(fmt.Sprint(summary.Remarks), "the time allowed for 1 of") {
				t.Errorf("refit %v: remarks %q do not report the omitted families", refit, summary.Remarks)
			}
		})
	}
}

func TestXORIsLearnedFromFourRows(t *testing.T) {
	model, summary := train(t, "a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n", lamina.Config{Targets: []string{"y"}, Members: new(1)})
	if summary.ValidationRowCount != 0 || summary.Scores["y"].Metrics["accuracy"] != 1 || model.Heads[0].InverseTemperature != 0 || !strings.Contains(fmt.Sprint(summary.Notes), "too few") {
		t.Errorf("%+v", summary)
	}
}

func TestMixedHeadsTrainOnRowsWithOneTargetMissing(t *testing.T) {
	lines := strings.Split(strings.TrimSpace(newMixedTable(400)), "\n")
	for i := 1; i < len(lines); i++ {
		cells := strings.Split(lines[i], ",")
		cells[3+i%2] = ""
		lines[i] = strings.Join(cells, ",")
	}
	_, summary := train(t, strings.Join(lines, "\n"), newPlainConfig(lamina.Config{Targets: []string{"y", "k"}}))
	if summary.RowCount != 400 || summary.Scores["y"].Metrics["r2"] < 0.8 || summary.Scores["k"].Metrics["roc_auc"] < 0.8 {
		t.Errorf("%d rows, scores %v and %v", summary.RowCount, summary.Scores["y"].Metrics, summary.Scores["k"].Metrics)
	}
}

func TestEachLossEstimatesItsStatistic(t *testing.T) {
	// y is exponential with mean 10 and does not depend on x.
	text := newCSV("x,y", 1500, func(_ int, r *rand.Rand) string { return fmt.Sprintf("%.3f,%.3f", r.Float64(), 10*r.ExpFloat64()) })
	for expected, output := range map[float64]lamina.Output{
		10: {}, 10.01: {Loss: nn.Poisson}, 10.02: {OutputActivation: nn.ReLU}, 10 * math.Ln2: {Loss: nn.Absolute}, 10 * math.Ln10: {Quantile: new(0.9)},
	} {
		model, _ := train(t, text, newPlainConfig(lamina.Config{Output: output, Validation: new(0.0), Settings: lamina.Settings{Hidden: lamina.Widths{}, Schedule: fit.Cosine}}))
		if actual := testutil.Must(model.PredictRow(lamina.Row{"x": 0.5}))[0].Value; math.Abs(actual/expected-1) > 0.1 {
			t.Errorf("%+v predicts %v, expected about %v", output, actual, expected)
		}
	}
}

func TestWeightsShiftThePrediction(t *testing.T) {
	text := newCSV("x,w,y", 600, func(i int, r *rand.Rand) string {
		return fmt.Sprintf("%.3f,%s", r.Float64(), []string{"9,yes", "1,no", "1,no", "1,no"}[i%4])
	})
	for expected, c := range map[float64]lamina.Config{
		0.25: {Drop: []string{"w"}}, 0.75: {RowWeight: "w"},
		0.5: {Drop: []string{"w"}, Output: lamina.Output{Balanced: new(true)}},
		0.4: {Drop: []string{"w"}, Output: lamina.Output{ClassWeights: map[string]float64{"yes": 2}}},
	} {
		c.Validation, c.Hidden, c.Optimizer, c.Targets = new(0.0), lamina.Widths{}, fit.LBFGS, []string{"y"}
		model, _ := train(t, text, c)
		if actual := testutil.Must(model.PredictRow(lamina.Row{"x": 0.5}))[0].Probabilities[1]; math.Abs(actual-expected) > 0.02 {
			t.Errorf("P(yes) = %v, expected %v", actual, expected)
		}
	}
}

func TestContinuingKeepsEncodersAndRejectsNewClasses(t *testing.T) {
	first, before := train(t, newMixedTable(300), newSmallConfig(lamina.Config{Targets: []string{"k"}, Members: new(3), Settings: lamina.Settings{Epochs: new(1)}}))
	newer := strings.Replace(newMixedTable(400), "red", "teal", 5)
	more := lamina.Config{Settings: lamina.Settings{Epochs: new(20)}}
	second, after, err := first.Continue(t.Context(), openCSV(t, newer), more, lamina.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if len(second.Members) != len(first.Members) || second.Members[1].Encoder != first.Members[1].Encoder || !strings.Contains(fmt.Sprint(after.Notes), "color") {
		t.Errorf("%d members, notes %q", len(second.Members), after.Notes)
	}
	if was, is := before.Scores["k"].Metrics["log_loss"], after.Scores["k"].Metrics["log_loss"]; is >= was {
		t.Errorf("log loss went from %v to %v", was, is)
	}
	_, _, err = first.Continue(t.Context(), openCSV(t, strings.Replace(newer, "yes", "maybe", 3)), more, lamina.Options{})
	assertErrorContains(t, err, "maybe")
	_, _, err = first.Continue(t.Context(), openCSV(t, newer), newSmallConfig(lamina.Config{Targets: []string{"k"}}), lamina.Options{})
	assertErrorContains(t, err, "keeps a model's networks")
}

func TestConfigErrorsNameTheirCause(t *testing.T) {
	type settings = lamina.Settings
	for expected, c := range map[string]lamina.Config{
		`did you mean "adam"`: {Settings: settings{Optimizer: "adma"}},
		"lr must be":          {Settings: settings{Rate: new(math.NaN())}},
		"below 1/`folds`":     {Folds: new(3), Validation: new(0.4)},
		"3 activations":       {Settings: settings{Activation: []nn.Activation{nn.ReLU, nn.Tanh, nn.ReLU}}},
		"momentum":            {Settings: settings{Optimizer: fit.Adam, Momentum: new(0.9)}},
		"step":                {Settings: settings{Activation: []nn.Activation{nn.Step}}},
		"are for classes":     {Output: lamina.Output{Threshold: "f1"}},
		"cannot reach":        {Output: lamina.Output{OutputActivation: nn.Sigmoid}},
		"does not fit":        {Metric: "roc_auc"},
		`no class is called`:  {Targets: []string{"k"}, Output: lamina.Output{Positive: "Yeah"}},
		"too large":           {Settings: settings{Hidden: slices.Repeat(lamina.Widths{30000}, 200)}},
	} {
		_, _, err := lamina.Train(t.Context(), openCSV(t, newMixedTable(50)), newSmallConfig(c), lamina.Options{})
		assertErrorContains(t, err, expected)
	}
}

func TestAFewUsefulColumnsAreFoundAmongMany(t *testing.T) {
	var names []string
	for i := range 150 {
		names = append(names, fmt.Sprintf("x%d", i))
	}
	text := newCSV(strings.Join(names, ",")+",y", 300, func(_ int, r *rand.Rand) string {
		var row strings.Builder
		x := make([]float64, len(names))
		for i := range x {
			x[i] = r.NormFloat64()
			fmt.Fprintf(&row, "%.2f,", x[i])
		}
		return fmt.Sprintf("%s%.2f", row.String(), math.Abs(x[70])+x[140]/2)
	})
	model, summary := train(t, text, newSmallConfig(lamina.Config{Members: new(1), Settings: lamina.Settings{MaxNumbers: new(4), Epochs: new(30)}}))
	if r2 := summary.Scores["y"].Metrics["r2"]; r2 < 0.9 || model.Members[0].Encoder.ValueCount() != 4 {
		t.Errorf("R² %v from %v", r2, model.Inputs(0))
	}
}

func TestAResolvedConfigResolvesToItself(t *testing.T) {
	type settings = lamina.Settings
	plan := testutil.Must(lamina.NewPlan(t.Context(), openCSV(t, newMixedTable(60)), lamina.Config{Targets: []string{"k", "y"}}, lamina.Options{}))
	defer plan.Close()
	for _, preset := range lamina.Presets {
		for i, c := range []lamina.Config{
			{}, {Members: new(1)}, {Members: new(5)}, {Members: new(12)}, {Validation: new(0.0)}, {Metric: "rmsle"}, {Metric: "f1"},
			{Settings: settings{Optimizer: fit.SGD}}, {Settings: settings{Optimizer: fit.LBFGS}}, {Settings: settings{Hidden: lamina.Widths{}}},
			{Settings: settings{Schedule: fit.Plateau, Init: nn.LeCun, Batch: new(lamina.FullBatch)}},
			{Settings: settings{Layers: []lamina.Layer{{Width: 3}, {}}}},
		} {
			c.Targets, c.Preset = []string{"k", "y"}, preset
			first := testutil.Must(plan.With(c)).Config
			if second := testutil.Must(plan.With(first)).Config; !reflect.DeepEqual(first, second) {
				t.Errorf("%s, config %d:\n%s\nbecame\n%s", preset, i, testutil.Must(json.Marshal(first)), testutil.Must(json.Marshal(second)))
			}
		}
	}
}
