package tune

import (
	"math/rand/v2"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

// BenchmarkNoise tunes for ROC AUC on tables of random labels, where the true AUC is 0.5. It
// reports the mean search score of the best trials, and the mean reported score of the models.
func BenchmarkNoise(b *testing.B) {
	var winner, reported, tables float64
	for b.Loop() {
		tables++
		random, rows := rand.New(rand.NewPCG(uint64(tables), 0)), make([][]any, 200)
		for i := range rows {
			rows[i] = []any{random.Float64(), random.Float64(), random.Float64(), random.Float64(), random.Float64(), random.IntN(2)}
		}
		src := testutil.Must(table.FromRows("noise", []string{"a", "b", "c", "d", "e", "y"}, rows))
		c := lamina.Config{Targets: []string{"y"}, Preset: lamina.Auto, Metric: "roc_auc", Settings: lamina.Settings{Hidden: lamina.Widths{16, 16}, Epochs: new(30)}}
		plan := testutil.Must(lamina.NewPlan(b.Context(), src, c, lamina.Options{}))
		result := testutil.Must(testutil.Must(New(plan, c, Options{Trials: 24})).Run(b.Context(), Local{}))
		plan.Close()
		winner += 1 - result.Trials[0].Scores[len(result.Rungs)-1]
		reported += result.Summary.Scores["y"].Metrics["roc_auc"]
	}
	b.ReportMetric(winner/tables, "winner-auc")
	b.ReportMetric(reported/tables, "reported-auc")
}
