package tune

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

// generateRows returns rows with y = signal*a*b + noise, and a column of times.
func generateRows(count int, signal float64, seed uint64) (all [][]any) {
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range count {
		a, b := random.NormFloat64(), random.NormFloat64()
		all = append(all, []any{a, b, i, signal*a*b + 0.1*random.NormFloat64()})
	}
	return all
}

func newSource(t *testing.T, rows [][]any) table.Source {
	t.Helper()
	return testutil.Must(table.FromRows("rows", []string{"a", "b", "when", "y"}, rows))
}

func newSmallConfig() lamina.Config {
	return lamina.Config{Targets: []string{"y"}, Preset: lamina.Auto, Folds: new(3), Settings: lamina.Settings{Hidden: lamina.Widths{8}, Epochs: new(3)}}
}

func newSearch(t *testing.T, rows [][]any, c lamina.Config, o Options) *Search {
	t.Helper()
	plan := testutil.Must(lamina.NewPlan(t.Context(), newSource(t, rows), c, lamina.Options{}))
	t.Cleanup(func() { plan.Close() })
	return testutil.Must(New(plan, c, o))
}

func runSearch(t *testing.T, s *Search, local Local) *Result {
	t.Helper()
	return testutil.Must(s.Run(t.Context(), local))
}

func parseSpace(t *testing.T, text string) Space {
	t.Helper()
	return testutil.Must(ReadSpace(strings.NewReader(text)))
}

func assertSameResult(t *testing.T, a, b *Result) {
	t.Helper()
	if a.Model.ID() != b.Model.ID() || !reflect.DeepEqual(a.Leaderboard, b.Leaderboard) {
		t.Errorf("the searches differ:\n%+v\n%+v", a.Trials, b.Trials)
	}
}

// runRoundsReversed runs each round's jobs in reverse order, through do.
func runRoundsReversed(t *testing.T, s *Search, do func(job []byte, env jobs.Env) (output jobs.Output, elapsed time.Duration)) (result *Result, elapsed time.Duration) {
	t.Helper()
	var last jobs.Finished
	var outputs []jobs.Output
	for {
		round := testutil.Must(s.Next(t.Context(), last))
		if !round.KeepOutputs {
			outputs = nil
		}
		last = jobs.Finished{State: round.State}
		keptCount := len(outputs)
		for _, job := range slices.Backward(round.Jobs) {
			output, elapsed := do(job, jobs.Env{})
			outputs, last.Elapsed = slices.Insert(outputs, keptCount, output), last.Elapsed+elapsed
		}
		elapsed += last.Elapsed
		last.Outputs = func(yield func(jobs.Output, error) bool) {
			for _, output := range outputs {
				if !yield(output, nil) {
					return
				}
			}
		}
		if len(round.Jobs) == 0 {
			return testutil.Must(s.Finish(last)), elapsed
		}
	}
}

func TestResultIsIndependentOfJobOrder(t *testing.T) {
	s := newSearch(t, generateRows(60, 1, 1), newSmallConfig(), Options{Trials: 18})
	expected := runSearch(t, s, Local{Threads: 4})
	backwards, _ := runRoundsReversed(t, s, func(job []byte, env jobs.Env) (jobs.Output, time.Duration) {
		return testutil.Must(s.Do(t.Context(), job, env)), rand.N(time.Hour)
	})
	assertSameResult(t, expected, backwards)
	pruned := slices.IndexFunc(expected.Trials, func(trial Trial) bool { return len(trial.Scores) < len(expected.Rungs) })
	if len(expected.Trials) != 18 || pruned < defaultKeepCount || pruned > 12 {
		t.Errorf("%d of %d trials reached the last rung", pruned, len(expected.Trials))
	}
}

func TestResultConfigReproducesModel(t *testing.T) {
	for name, overrides := range map[string]lamina.Config{
		"folds": {}, "plain": {Preset: lamina.Plain}, "fast": {Preset: lamina.Fast}, "refit": {Refit: new(true)}, "one split": {Validation: new(0.25)},
	} {
		data := generateRows(60, 1, 2)
		result := runSearch(t, newSearch(t, data, newSmallConfig().With(overrides), Options{Trials: 5}), Local{})
		if again, _, err := lamina.Train(t.Context(), newSource(t, data), result.Config, lamina.Options{}); err != nil || again.ID() != result.Model.ID() {
			t.Errorf("%s: the config gives another model, or %v", name, err)
		}
	}
}

func TestBlendUsesMoreFoldsByDefault(t *testing.T) {
	free := newSmallConfig()
	free.Folds = nil
	for expected, c := range map[int]lamina.Config{3: newSmallConfig(), blendFoldCount: free} {
		if got := runSearch(t, newSearch(t, generateRows(40, 1, 2), c, Options{Trials: 2}), Local{}).Summary.FoldCount; got != expected {
			t.Errorf("%d folds, expected %d", got, expected)
		}
	}
}

func TestSearchFindsLearningRate(t *testing.T) {
	c := newSmallConfig().With(lamina.Config{Preset: lamina.Plain, Settings: lamina.Settings{Hidden: lamina.Widths{16}, Epochs: new(20), Optimizer: "sgd"}})
	result := runSearch(t, newSearch(t, generateRows(200, 1, 3), c, Options{Trials: 16, Space: parseSpace(t, "lr: {min: 1e-6, max: 1e6, log: true}")}), Local{})
	if last := result.Trials[len(result.Trials)-1]; !strings.Contains(last.Failure, "diverged") || last.Kept {
		t.Errorf("the worst trial is %+v", last)
	}
	if r2 := result.Summary.Scores["y"].Metrics["r2"]; r2 < 0.6 {
		t.Errorf("r2 is %v with %+v", r2, result.Trials[0])
	}
}

func TestSearchFailsIfEveryTrialFails(t *testing.T) {
	c := newSmallConfig().With(lamina.Config{Preset: lamina.Plain, Settings: lamina.Settings{Optimizer: "sgd"}})
	_, err := newSearch(t, generateRows(60, 1, 3), c, Options{Trials: 3, Space: parseSpace(t, "lr: [1e9]")}).Run(t.Context(), Local{})
	if err == nil || !strings.Contains(err.Error(), "every trial failed; the first: training diverged") {
		t.Error(err)
	}
}

func TestBestTrialIsReplacedIfFinalTrainingDiverges(t *testing.T) {
	s, failed := newSearch(t, generateRows(60, 1, 4), newSmallConfig(), Options{Trials: 6, Keep: 1}), false
	winner := runSearch(t, s, Local{}).Trials[0].Number
	result, _ := runRoundsReversed(t, s, func(job []byte, env jobs.Env) (jobs.Output, time.Duration) {
		if !failed && bytes.Contains(job, []byte(`"Member"`)) {
			failed = true
			return jobs.Bytes(mustMarshal(evaluationResult{Failure: "diverged"})), 0
		}
		return testutil.Must(s.Do(t.Context(), job, env)), 0
	})
	if first, last := result.Trials[0], result.Trials[5]; !first.Kept || last.Number != winner || last.Kept || last.Failure != "diverged" {
		t.Errorf("%+v", result.Trials)
	}
}

func TestInterruptedSearchResumes(t *testing.T) {
	s := newSearch(t, generateRows(60, 1, 5), newSmallConfig().With(lamina.Config{Refit: new(true)}), Options{Trials: 10, Keep: 2})
	local, foldObjectives := Local{Threads: 2, Checkpoint: filepath.Join(t.TempDir(), "state"), Resume: true}, 0
	for ; ; foldObjectives++ {
		ctx, cancel := context.WithCancel(t.Context())
		remaining := 7
		local.Progress = func(string, float64, string) {
			if remaining--; remaining == 0 {
				cancel()
			}
		}
		result, err := s.Run(ctx, local)
		if cancel(); err == nil {
			assertSameResult(t, result, runSearch(t, s, Local{}))
			break
		} else if !errors.Is(err, context.Canceled) || foldObjectives > 100 {
			t.Fatal(err)
		}
	}
	if foldObjectives < 3 {
		t.Errorf("it was interrupted only %d times", foldObjectives)
	}
	local.Progress = nil
	if _, err := newSearch(t, generateRows(60, 1, 6), s.config, Options{Trials: 10, Keep: 2}).Run(t.Context(), local); err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("other rows: %v", err)
	}
	saved := testutil.Must(os.ReadFile(local.Checkpoint))
	for expected, content := range map[string][]byte{"corrupt": saved[:len(saved)-1], "not a search checkpoint": []byte("a,b\n")} {
		if err := os.WriteFile(local.Checkpoint, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := s.Run(t.Context(), local); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: %v", expected, err)
		}
	}
}

// Each job is given a fixed duration, so that the test does not depend on the machine's speed.
func TestTimeLimitIncludesFinalTraining(t *testing.T) {
	var trialCount []int
	for _, limit := range []time.Duration{40 * time.Second, 100 * time.Second} {
		s := newSearch(t, generateRows(40, 1, 7), newSmallConfig().With(lamina.Config{Refit: new(false)}), Options{Time: limit})
		result, elapsed := runRoundsReversed(t, s, func(job []byte, env jobs.Env) (jobs.Output, time.Duration) {
			if bytes.Contains(job, []byte(`"Look"`)) {
				return jobs.Bytes(mustMarshal(evaluationResult{SnapshotObjectives: []float64{float64(len(job))}, Seconds: 1, CompletedFraction: 1})), time.Second
			}
			return testutil.Must(s.Do(t.Context(), job, env)), time.Second
		})
		if trialCount = append(trialCount, len(result.Trials)); elapsed > limit || elapsed < limit*7/10 {
			t.Errorf("elapsed %v with a limit of %v", elapsed, limit)
		}
	}
	if trialCount[1] <= trialCount[0] {
		t.Errorf("more time gave no more trials: %v", trialCount)
	}
}

func TestExpiredTimeLimitReturnsModel(t *testing.T) {
	result := runSearch(t, newSearch(t, generateRows(40, 1, 7), newSmallConfig(), Options{Time: 1}), Local{})
	if result.Trials[0].Failure != timeoutFailure || !result.Trials[0].Kept || len(result.Model.Members) != 3 {
		t.Errorf("%d members from %+v", len(result.Model.Members), result.Trials)
	}
}

func TestSearchExcludesValidationRows(t *testing.T) {
	c, data := newSmallConfig(), generateRows(100, 1, 8)
	c.Folds, c.Validation, c.TimeColumn = nil, new(0.2), "when"
	previous := runSearch(t, newSearch(t, data, c, Options{Trials: 6}), Local{})
	// Swapping targets among the latest rows preserves the mean and the variance.
	for i := 80; i < 100; i += 2 {
		data[i][3], data[i+1][3] = data[i+1][3], data[i][3]
	}
	after := runSearch(t, newSearch(t, data, c, Options{Trials: 6}), Local{})
	for i, trial := range previous.Trials {
		if other := after.Trials[i]; other.Number != trial.Number || math.Abs(other.Scores[0]-trial.Scores[0]) > 1e-9 {
			t.Errorf("%+v became %+v", trial, other)
		}
	}
	if previous.Summary.Scores["y"].Metrics["rmse"] == after.Summary.Scores["y"].Metrics["rmse"] {
		t.Error("the model's score does not come from the latest rows")
	}
}

func TestNoiseScoresNoBetterThanChance(t *testing.T) {
	const tables = 4
	mean := 0.0
	for seed := range uint64(tables) {
		result := runSearch(t, newSearch(t, generateRows(150, 0, seed), newSmallConfig(), Options{Trials: 8}), Local{})
		mean += result.Summary.Scores["y"].Metrics["r2"] / tables
	}
	if mean > 0.005 {
		t.Errorf("the mean r2 is %v", mean)
	}
}
