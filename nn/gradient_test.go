package nn

import (
	"math"
	"slices"
	"testing"

	"github.com/lamina/lamina/internal/kernel"
)

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	for name, spec := range listTestSpecs() {
		n, b := randomNetwork(t, spec, 1), randomBatch(&spec, 7, 1)
		r := newReference(n)
		expected := map[int]float64{}
		for _, s := range spec.tensorLayouts() {
			// Every entry of a small tensor, and evenly spaced entries of a large one.
			for i := s.offset + s.size - 1; i >= s.offset; i -= 1 + s.size/24 {
				if expected[i] = 0; s.kind != binSlopeTensor && s.kind != binOffsetTensor {
					expected[i] = r.computeDerivative(b, i)
				}
			}
		}
		t.Run(name, func(t *testing.T) {
			forEachKernel(t, func(t *testing.T, _ *kernel.Backend) {
				l := newTestLearner(t, n, LearnerOptions{Batch: 20, Precision: F32})
				l.Gradient(randomBatch(&spec, 20, 2), Dropout{Rate: 0.5}) // leaves other values in every buffer
				loss, gradient := computeGradient(l, b, Dropout{})
				if !isClose(loss, r.computeLoss(b), 1e-5) {
					t.Errorf("loss = %g, expected %g", loss, r.computeLoss(b))
				}
				for i, derivative := range expected {
					if !isClose(float64(gradient[i]), derivative, 1e-5) {
						t.Errorf("gradient[%d] = %g, expected %g", i, gradient[i], derivative)
					}
				}
			})
		})
	}
}

// A fixed key fixes the dropped neurons, so the engine's own loss is a function to differentiate.
func TestGradientWithDropout(t *testing.T) {
	forEachKernel(t, func(t *testing.T, _ *kernel.Backend) {
		for _, a := range []Activation{SiLU, Identity} {
			spec := newDenseSpec(a, 3, 9, 6, 1)
			n, b, d := randomNetwork(t, spec, 1), randomBatch(&spec, 5, 1), Dropout{Rate: 0.3, Key: 7}
			l := newTestLearner(t, n, LearnerOptions{Batch: 5, Precision: F32})
			loss, gradient := computeGradient(l, b, d)
			if loss == l.Gradient(b, Dropout{Rate: 0.3, Key: 8}) || loss == l.Gradient(b, Dropout{}) {
				t.Error("the key or the rate made no difference")
			}
			for i := range gradient {
				lossAt := func(change float32) float64 {
					params := slices.Clone(n.Params)
					params[i] += change
					l.Import(params)
					return l.Gradient(b, d)
				}
				if expected := (lossAt(0.01) - lossAt(-0.01)) / 0.02; !isClose(float64(gradient[i]), expected, 1e-3) {
					t.Errorf("%s: gradient[%d] = %g, expected %g", a, i, gradient[i], expected)
				}
			}
		}
	})
}

func TestLargeBatchAveragesItsRows(t *testing.T) {
	forEachKernel(t, func(t *testing.T, _ *kernel.Backend) {
		spec := newAllFeaturesSpec()
		const parts, rows = 5, 107 // more than one chunk in all
		n, b := randomNetwork(t, spec, 1), randomBatch(&spec, parts*rows, 1)
		l := newTestLearner(t, n, LearnerOptions{Batch: b.Rows, Precision: F32})
		loss, gradient := computeGradient(l, b, Dropout{})
		for part := range parts {
			partLoss, partGradient := computeGradient(l, b.slice(&spec, part*rows, rows), Dropout{})
			loss -= partLoss / parts
			for i, g := range partGradient {
				gradient[i] -= g / parts
			}
		}
		if worst := max(slices.Max(gradient), -slices.Min(gradient)); math.Abs(loss) > 1e-5 || worst > 1e-5 {
			t.Errorf("the batch differs from the mean of its parts by %g in loss and %g in gradient", loss, worst)
		}
	})
}

func TestReducedPrecisionGradientIsCloseToFloat32(t *testing.T) {
	forceInt16(t)
	forEachKernel(t, func(t *testing.T, k *kernel.Backend) {
		for _, spec := range []Spec{newAllFeaturesSpec(), newDenseSpec(Tanh, 131, 97, 49, 40), newDenseSpec(Tanh, 4, 16, 1041, 16)} {
			n, b := randomNetwork(t, spec, 1), randomBatch(&spec, 37, 1)
			if _, err := NewLearner(n, LearnerOptions{Batch: 37, Precision: BF16, Threads: 1}); (err == nil) != k.BF16 {
				t.Errorf("bf16 gives error %v, on kernels with BF16 = %t", err, k.BF16)
			}
			_, expected := computeGradient(newTestLearner(t, n, LearnerOptions{Batch: 37, Precision: F32}), b, Dropout{})
			for _, precision := range listPrecisions(k)[1:] {
				tolerance := map[Precision]float64{BF16: 0.1, Auto: 0.003}[precision]
				_, actual := computeGradient(newTestLearner(t, n, LearnerOptions{Batch: 37, Precision: precision}), b, Dropout{})
				for _, s := range spec.tensorLayouts() {
					var size, distance float64
					for i, w := range s.view(expected) {
						size, distance = math.Hypot(size, float64(w)), math.Hypot(distance, float64(w-s.view(actual)[i]))
					}
					if !(distance <= tolerance*size) || distance == 0 && size > 0 {
						t.Errorf("%s, %s: off by %g of %g", precision, s.name(), distance, size)
					}
				}
			}
		}
	})
}
