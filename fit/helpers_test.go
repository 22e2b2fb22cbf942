package fit

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

func loadJSON(t testing.TB, path string, dst any) {
	t.Helper()
	content, err := os.ReadFile(path)
	testutil.NoError(t, err)
	testutil.NoError(t, json.Unmarshal(content, dst))
}

// newNetwork has one head over its last layer.
func newNetwork(t testing.TB, inputs int, loss nn.Loss, layers ...nn.Layer) *nn.Network {
	t.Helper()
	heads := []nn.Head{{Width: layers[len(layers)-1].Width, Loss: loss}}
	n, err := nn.New(nn.Spec{Numbers: inputs, Layers: layers, Heads: heads}, nn.Start{Seed: 1})
	testutil.NoError(t, err)
	return n
}

func newRegressor(t testing.TB, inputs int) *nn.Network {
	return newNetwork(t, inputs, nn.Squared, nn.Dense(8, nn.ReLU), nn.Dense(1, nn.Identity))
}

// generateRows draws normal inputs, and computes a target from each row and a further normal draw.
func generateRows(seed uint64, rows, inputs int, target func(x []float32, noise float32) float32) *nn.Batch {
	random, b := rand.New(rand.NewPCG(seed, 0)), &nn.Batch{Rows: rows}
	for row := range rows {
		for range inputs {
			b.Numbers = append(b.Numbers, float32(random.NormFloat64()))
		}
		b.Targets = append(b.Targets, target(b.Numbers[row*inputs:], float32(random.NormFloat64())))
	}
	return b
}

func linearTarget(x []float32, _ float32) float32       { return 2*x[0] - x[1] + 0.5 }
func noisyLinearTarget(x []float32, e float32) float32  { return linearTarget(x, 0) + e }
func noisyBinaryTarget(x []float32, e float32) float32  { return choose[float32](x[0]+e > 0, 1, 0) }
func randomBinaryTarget(_ []float32, e float32) float32 { return choose[float32](e > 0, 1, 0) }

func newTestTrainer(t testing.TB, n *nn.Network, b *nn.Batch, c Config, o Options) *Trainer {
	t.Helper()
	trainer, err := New(n, InMemory(b), c, o)
	testutil.NoError(t, err)
	t.Cleanup(trainer.Close)
	return trainer
}

func runToEnd(t testing.TB, trainer *Trainer) *Trainer {
	t.Helper()
	for !trainer.Done() {
		testutil.NoError(t, trainer.Step())
	}
	return trainer
}

func maxDifference(a, b []float32) float64 {
	difference := 0.0
	for i := range a {
		difference = max(difference, math.Abs(float64(a[i]-b[i])))
	}
	return difference
}

func expectNear(t testing.TB, actual, expected []float32, tolerance float64) {
	t.Helper()
	if difference := maxDifference(actual, expected); len(actual) != len(expected) || !(difference <= tolerance) {
		t.Errorf("values differ by %g:\n got %v\nexpected %v", difference, actual, expected)
	}
}
