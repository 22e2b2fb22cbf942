package lamina

import (
	"math/rand/v2"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

// Each element has a little of the signal, so feature selection would lose most of it.
func TestPresetLearnsFromEveryElementOfAVector(t *testing.T) {
	const length, rowCount = 256, 500
	random := rand.New(rand.NewPCG(1, 2))
	vectors, labels := make([][]float32, rowCount), make([]string, rowCount)
	for row := range vectors {
		for range length {
			vectors[row] = append(vectors[row], float32(random.NormFloat64()+0.3*float64(row%2)))
		}
		labels[row] = []string{"cat", "dog"}[row%2]
	}
	src := testutil.Must(table.FromColumns("rows", []string{"embedding", "y"}, vectors, labels))
	model, _, err := Train(t.Context(), src, Config{Targets: []string{"y"}, Preset: Fast}, Options{Threads: 1})
	testutil.NoError(t, err)
	if accuracy := model.Training.Scores["y"].Metrics["accuracy"]; accuracy < 0.95 {
		t.Errorf("the accuracy is %v, expected at least 0.95", accuracy)
	}
}
