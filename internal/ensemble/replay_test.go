package ensemble_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/ensemble"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/table"
)

func newReplayPlan(t *testing.T, c lamina.Config, o lamina.Options) *lamina.Plan {
	t.Helper()
	random, rows := rand.New(rand.NewPCG(1, 1)), make([][]any, 120)
	for i := range rows {
		x := random.NormFloat64()
		rows[i] = []any{x, random.NormFloat64(), x + random.NormFloat64()}
	}
	c.Targets, c.Preset, c.Folds = []string{"y"}, lamina.Auto, new(2)
	plan := testutil.Must(lamina.NewPlan(t.Context(), testutil.Must(table.FromRows("rows", []string{"x", "z", "y"}, rows)), c, o))
	t.Cleanup(func() { plan.Close() })
	return plan
}

// runPlan returns the model's id and the results of all jobs.
func runPlan(ctx context.Context, plan *lamina.Plan, start *jobs.Checkpoint) (string, []*train.Result) {
	last := testutil.Must(jobs.Scheduler{Executor: jobs.Pool{}, Start: start}.Run(ctx, plan.Work()))
	model, _, err := plan.Assemble(last)
	return testutil.Must(model, err).ID(), testutil.Must(ensemble.DecodeResults(last))
}

func TestReplayRestoresOmittedSnapshots(t *testing.T) {
	plan := newReplayPlan(t, lamina.Config{Epochs: new(8)}, lamina.Options{})
	expected, results := runPlan(t.Context(), plan, nil)
	start := &jobs.Checkpoint{}
	for _, result := range results {
		result = result.Clone()
		for s := range result.Snapshots {
			if result.Job.Fold != train.NoFold { // A checkpoint always holds a refit's weights.
				result.Snapshots[s] = result.Snapshots[s].WithoutParams()
			}
		}
		start.Kept = append(start.Kept, jobs.Bytes(result.Encode()))
	}
	actual, results := runPlan(t.Context(), plan, start)
	if actual != expected || !slices.ContainsFunc(results, func(r *train.Result) bool { return r.Job.Replay }) {
		t.Errorf("got model %s from %d results, expected %s and replays", actual, len(results), expected)
	}
}

func TestSpilledSnapshotsGiveTheSameModel(t *testing.T) {
	c := lamina.Config{Families: []lamina.Settings{{Hidden: lamina.Widths{700, 700}, Epochs: new(1)}}}
	expected, resident := runPlan(t.Context(), newReplayPlan(t, c, lamina.Options{}), nil)
	actual, spilled := runPlan(t.Context(), newReplayPlan(t, c, lamina.Options{Memory: 1}), nil)
	if actual != expected || resident[0].Snapshots[0].Params == nil || spilled[0].Snapshots[0].Params != nil {
		t.Errorf("got model %s, expected %s, with snapshots in a file only under the limit", actual, expected)
	}
}

func TestEnsembleBeyondTheMemoryLimitIsRejected(t *testing.T) {
	plan := newReplayPlan(t, lamina.Config{Hidden: lamina.Widths{3000, 3000}}, lamina.Options{Memory: 300 << 20})
	if _, _, err := plan.Train(t.Context()); err == nil || !strings.Contains(err.Error(), "the limit is 300 MB") {
		t.Errorf("got %v", err)
	}
}
