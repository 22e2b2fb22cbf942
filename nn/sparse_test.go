package nn

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lamina/lamina/internal/kernel"
)

func TestSparseProductsMatchDense(t *testing.T) {
	forceAllThreads(t)
	forceInt16(t)
	original := breakEvenDensity
	t.Cleanup(func() { breakEvenDensity = original })
	forEachKernel(t, func(t *testing.T, k *kernel.Backend) {
		for seed := range uint64(10) {
			random := rand.New(rand.NewPCG(seed, 3))
			width := func() int { return 2*k.Lanes + random.IntN(22*k.Lanes) }
			spec, rows := newDenseSpec(ReLU, width(), width(), width(), 3), 1+random.IntN(150)
			switch seed % 5 {
			case 1:
				rows += chunkRows
			case 2:
				spec.Layers[1].Mask = randomMask(spec.Layers[1].Width * spec.FanIn(1))
			case 3:
				spec.Categories = []Category{{LevelCount: 5}, {LevelCount: 9, Width: 3}}
			case 0:
				spec = newDenseSpec(ReLU, 2*k.Lanes, 1024+width(), 5*k.Lanes, 3)
			case 4:
				spec.Layers[0] = Dense(spec.Layers[0].Width, Tanh)
			}
			n, b := randomNetwork(t, spec, seed), randomBatch(&spec, rows, seed)
			for _, precision := range listPrecisions(k) {
				var states, outputs [2][]float32
				for skips := range 2 {
					breakEvenDensity = func(*kernel.Backend, kernel.Format, int, int, int, bool) float32 { return float32(skips) }
					l := newTestLearner(t, n, LearnerOptions{rows, 1 + random.IntN(3), precision})
					trainSteps(l, b, adam, 1, 1)
					l.Step(b, Dropout{}, &adam)
					states[skips], outputs[skips] = l.State(), Compile(n).NewRunner().Forward(b)
				}
				if !slices.Equal(states[0], states[1]) || !slices.Equal(outputs[0], outputs[1]) {
					t.Errorf("seed %d, %s: skipping gives other weights or outputs", seed, precision)
				}
			}
		}
	})
}
