package ensemble

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/postprocess"
)

func TestBlendLossIsTheSumOfItsSamples(t *testing.T) {
	const sampleCount = 3000
	random := rand.New(rand.NewPCG(1, 1))
	targets := []train.Target{{Head: postprocess.Head{Classes: []string{"no", "yes"}}}, {StdDev: 2}}
	b := blend{samples: make([][]sample, 1), sums: [][]float64{make([]float64, sampleCount)}}
	scored, expected := make([]float64, sampleCount), 0.0
	for i := range scored {
		s := sample{target: &targets[i/100%2], label: random.Float64(), weight: float64(i / 700)}
		scored[i], b.samples[0] = math.Pow(random.Float64(), 20), append(b.samples[0], s)
		expected += s.weight * s.target.ComputeLoss(scored[i]/2, s.label)
	}
	if actual := b.lossWith(0, scored, 2); !(math.Abs(actual-expected) < 1e-9*expected) {
		t.Errorf("got %v, expected %v", actual, expected)
	}
}
