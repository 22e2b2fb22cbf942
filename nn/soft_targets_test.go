package nn

import (
	"slices"
	"testing"

	"github.com/lamina/lamina/internal/kernel"
)

// Cross-entropy is linear in its target, so a soft target is a weighted sum of hard ones.
func TestSoftTargetsEqualAMixtureOfClasses(t *testing.T) {
	forEachKernel(t, func(t *testing.T, _ *kernel.Backend) {
		const rowCount = 70
		spec := Spec{
			Numbers: 4, Heads: []Head{{Width: 3, Loss: CrossEntropy}, {Width: 1, Loss: Squared}},
			Layers: []Layer{Dense(9, Tanh), {Width: 4, Activations: []ActivationRun{{Count: 3, Activation: Softmax}, {Count: 1, Activation: Identity}}}},
		}
		hard, batch, probabilities := randomNetwork(t, spec, 1), randomBatch(&spec, rowCount, 2), []float32{0.2, 0.7, 0.1}
		expectedLoss, expected := 0.0, make([]float64, len(hard.Params))
		for class, probability := range probabilities {
			batch.Targets = slices.Repeat([]float32{float32(class), 0.5}, rowCount)
			loss, gradient := computeGradient(newTestLearner(t, hard, LearnerOptions{Batch: rowCount, Precision: F32}), batch, Dropout{})
			expectedLoss += float64(probability) * loss
			for i, g := range gradient {
				expected[i] += float64(probability * g)
			}
		}
		soft := hard.Clone()
		soft.Spec.Heads[0].SoftTargets, batch.Targets = true, slices.Repeat(append(probabilities, 0.5), rowCount)
		loss, gradient := computeGradient(newTestLearner(t, soft, LearnerOptions{Batch: rowCount, Precision: F32}), batch, Dropout{})
		scored := soft.Spec.ComputeLoss(Compile(soft).NewRunner().Forward(batch), batch)
		if !isClose(loss, expectedLoss, 1e-4) || !isClose(scored, expectedLoss, 1e-4) {
			t.Errorf("the losses are %v and %v, expected %v", loss, scored, expectedLoss)
		}
		for i, g := range gradient {
			if !isClose(float64(g), expected[i], 1e-4) {
				t.Fatalf("gradient %d is %v, expected %v", i, g, expected[i])
			}
		}
	})
}
