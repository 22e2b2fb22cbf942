package cuda

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

// problem is a network with rows and settings to train it.
type problem struct {
	network *nn.Network
	rows    *nn.Batch
	config  fit.Config
}

// generator draws problems that cover every option.
type generator struct{ *rand.Rand }

func (g generator) flip() bool                  { return g.IntN(2) == 0 }
func (g generator) pick[T any](items ...T) T    { return items[g.IntN(len(items))] }
func (g generator) drawWidth() int              { return 1 + g.IntN(g.pick(8, 40, 40, 150)) }
func (g generator) maybe(value float64) float64 { return g.pick(0, value) }

func drawProblem(seed int, precision nn.Precision) problem {
	g := generator{rand.New(rand.NewPCG(uint64(seed), 1))}
	network := testutil.Must(nn.New(g.drawSpec(seed), nn.Start{Init: nn.LeCun, Seed: uint64(seed), FrequencyScale: 0.3}))
	for _, tensor := range network.Tensors() {
		for i := range tensor.Data {
			tensor.Data[i] += 0.02 * float32(g.NormFloat64())
		}
	}
	config := g.drawConfig(seed)
	config.Precision = precision
	return problem{network, g.drawRows(&network.Spec, 2*config.Batch+g.IntN(100)), config}
}

func (g generator) drawSpec(seed int) nn.Spec {
	spec := nn.Spec{Numbers: g.drawWidth()}
	if g.flip() {
		spec.Embedding = nn.Embedding{Count: 1 + g.IntN(min(spec.Numbers, 12)), PeriodicCount: g.IntN(2) * g.IntN(20), BinCount: g.IntN(2) * g.IntN(20)}
		if spec.Embedding.PeriodicCount+spec.Embedding.BinCount > 0 {
			spec.Embedding.Width = 1 + g.IntN(9)
		}
	}
	for range g.IntN(4) {
		spec.Categories = append(spec.Categories, nn.Category{LevelCount: g.drawWidth(), Width: g.pick(0, 1+g.IntN(20))})
	}
	hidden := slices.DeleteFunc(slices.Clone(nn.Activations), func(a nn.Activation) bool { return a == nn.Step || a == nn.Softmax })
	addOptions := func(layer nn.Layer) {
		layer.NoBias, layer.LayerNorm = g.IntN(5) == 0, layer.Width > 4 && (g.IntN(4) == 0 || layer.Activations[0].Activation == nn.Exp)
		spec.Layers = append(spec.Layers, layer)
	}
	for i := range g.pick(0, 1, 2, 2, 3) {
		addOptions(nn.Dense(g.drawWidth(), hidden[(seed+5*i)%len(hidden)]))
	}
	var last nn.Layer
	for i := range g.pick(1, 1, 3) {
		head, activation := g.drawHead(nn.Losses[(seed+3*i)%len(nn.Losses)])
		spec.Heads = append(spec.Heads, head)
		last.Width, last.Activations = last.Width+head.Width, append(last.Activations, nn.ActivationRun{Count: head.Width, Activation: activation})
	}
	addOptions(last)
	return spec
}

func (g generator) drawHead(loss nn.Loss) (nn.Head, nn.Activation) {
	head, activation := nn.Head{Width: 1, Loss: loss, Weight: float32(g.maybe(0.7))}, g.pick(nn.Identity, nn.Tanh)
	switch loss {
	case nn.CrossEntropy:
		head.Width, head.LabelSmoothing, activation = 1+g.drawWidth(), float32(g.maybe(0.1)), nn.Softmax
	case nn.BinaryCrossEntropy:
		head.LabelSmoothing, activation = float32(g.maybe(0.1)), nn.Sigmoid
	case nn.Poisson:
		activation = g.pick(nn.Exp, nn.Softplus)
	case nn.Huber, nn.Quantile:
		head.Param = float32(g.maybe(0.3))
	case nn.Squared, nn.HalfSum:
		if g.flip() {
			head.Width, activation = 2+g.IntN(12), g.pick(nn.Softmax, nn.Sigmoid)
		}
	}
	if head.SoftTargets = loss == nn.CrossEntropy && head.LabelSmoothing == 0 && g.flip(); head.SoftTargets {
		return head, activation
	}
	if (head.Width > 1 || loss == nn.BinaryCrossEntropy) && g.flip() {
		for range max(head.Width, 2) {
			head.ClassWeights = append(head.ClassWeights, 0.5+g.Float32())
		}
	}
	return head, activation
}

func (g generator) drawConfig(seed int) fit.Config {
	optimizers := []fit.Optimizer{fit.SGD, fit.Momentum, fit.Nesterov, fit.RMSProp, fit.AdamW}
	return fit.Config{
		Optimizer: optimizers[seed%len(optimizers)], Rate: 3e-4, Epsilon: 1e-4, Schedule: g.pick(fit.Constant, fit.Cosine),
		WeightDecay: g.maybe(0.5), L1: g.maybe(0.002), L2: g.maybe(0.01), Clip: g.maybe(0.3),
		Dropout: g.maybe(0.2), FadeDropout: g.flip(), EmbeddingRate: g.maybe(0.3), ScaleRate: g.maybe(3), Average: g.maybe(0.3),
		Batch: 1 + g.IntN(g.pick(20, 70, 200)), Epochs: 25, Seed: g.Uint64(),
	}.WithoutUnusedSettings()
}

// drawRows includes unknown category ids and missing targets.
func (g generator) drawRows(spec *nn.Spec, rowCount int) *nn.Batch {
	b, hasWeights := &nn.Batch{Rows: rowCount}, g.flip()
	for range rowCount {
		for range spec.Numbers {
			b.Numbers = append(b.Numbers, float32(g.NormFloat64()))
		}
		for _, category := range spec.Categories {
			b.IDs = append(b.IDs, int32(g.IntN(category.LevelCount+2)-1))
		}
		for _, head := range spec.Heads {
			if head.SoftTargets {
				probabilities, first := make([]float32, head.Width), g.Float32()
				probabilities[g.IntN(head.Width)] += first
				probabilities[g.IntN(head.Width)] += 1 - first
				b.Targets = append(b.Targets, probabilities...)
				continue
			}
			target := float32(g.IntN(max(head.Width, 2)))
			if g.IntN(20) == 0 {
				target = float32(math.NaN())
			}
			b.Targets = append(b.Targets, target)
		}
		if hasWeights {
			b.Weights = append(b.Weights, 2*g.Float32())
		}
	}
	return b
}

// measureError returns ‖actual - expected‖ / ‖expected‖. It is NaN if a value is not finite.
func measureError(actual, expected []float32) float64 {
	var difference, norm float64
	for i, x := range expected {
		difference += math.Pow(float64(actual[i]-x), 2)
		norm += math.Pow(float64(x), 2)
	}
	return math.Sqrt(difference / max(norm, 1e-30))
}

// train makes stepCount steps, on the CPU in float32 if device is nil. It returns the trainer, which the test closes.
func (p problem) train(t testing.TB, device fit.Device, data fit.Data, stepCount int) *fit.Trainer {
	t.Helper()
	config := p.config
	if device == nil {
		config.Precision = nn.F32
	}
	trainer, err := fit.New(p.network, data, config, fit.Options{Threads: 1, Device: device})
	testutil.NoError(t, err)
	t.Cleanup(trainer.Close)
	trainer.SetStepCount(stepCount)
	for !trainer.Done() {
		testutil.NoError(t, trainer.Advance(stepCount))
	}
	return trainer
}
