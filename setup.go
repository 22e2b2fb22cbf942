package lamina

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/teacher"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// newSetup translates a resolved config for package train, without data or folds. With a
// model in from, each family continues one of its members.
func newSetup(c *Config, schema *features.Schema, from *Model) *train.Setup {
	setup := &train.Setup{Schema: schema, Metric: c.Metric, Seed: valueOf(c.Seed), InputOrder: c.Inputs, Memory: train.NewMemoryBudget(0)}
	for t, column := range schema.Targets() {
		target := newTarget(c.Heads[column.Name], column)
		target.LogError = c.Metric == "rmsle"
		if from != nil {
			target.Head.NonNegative = from.Heads[t].NonNegative
		}
		setup.Targets = append(setup.Targets, target)
	}
	for i, settings := range c.families() {
		family := settings.toFamily()
		if from != nil {
			m := &from.Members[i]
			family.Pretrained = &train.Member{Encoder: m.Encoder, Network: m.Network, Neurons: m.Neurons}
		}
		setup.Families = append(setup.Families, family)
	}
	return setup
}

func newTarget(c HeadConfig, column *features.Column) train.Target {
	target := train.Target{
		Head:             postprocess.Head{Target: column.Name, Classes: column.Levels},
		OutputActivation: c.OutputActivation, Loss: c.Loss, Weight: valueOf(c.Weight), Balanced: valueOf(c.Balanced), StdDev: 1,
	}
	target.Threshold, _ = postprocess.ParseThresholdRule(c.Threshold) // Validate has checked it.
	if c.Loss == nn.Huber {
		target.LossParameter = *c.HuberDelta
	}
	if c.Loss == nn.Quantile {
		target.LossParameter, target.Head.Quantile = *c.Quantile, *c.Quantile
	}
	if head := &target.Head; head.Task() == postprocess.Regression {
		head.NonNegative = column.Min >= 0 && column.Max > 0 && !valueOf(c.AllowNegative)
	} else if head.Task() == postprocess.Binary {
		head.Positive, head.Threshold = slices.Index(column.Levels, cmp.Or(c.Positive, column.Levels[1])), target.Threshold.Fixed
	}
	if target.Balanced || c.ClassWeights != nil {
		for _, label := range column.Levels {
			target.ClassWeights = append(target.ClassWeights, cmp.Or(c.ClassWeights[label], 1))
		}
	}
	return target
}

func (s *Settings) toFamily() train.Family {
	return train.Family{
		Hidden: s.Hidden, Activations: s.Activation, Layers: convertLayers(s.Layers),
		NoBias: s.Bias != nil && !*s.Bias, LayerNorm: valueOf(s.LayerNorm),
		Start: nn.Start{Init: s.Init, ZeroLast: valueOf(s.ZeroOutput), FrequencyScale: float32(valueOf(s.FrequencyScale))},
		Encoder: features.EncoderOptions{
			Scaling: s.Scaling, Extrapolation: s.Extrapolation, Clip: valueOf(s.SoftClip), FrequentValues: valueOf(s.FrequentValues), MinCount: valueOf(s.MinCount),
			VectorVariance: s.VectorVariance,
			Text: features.TextOptions{
				OmitText: valueOf(s.TextWidth) == 0, IncludeCategories: valueOf(s.CategoryTextWidth) > 0,
				Characters: valueOf(s.TextCharacters), MaxTokens: valueOf(s.TextVocabulary),
			},
		},
		Derived:   features.DerivedOptions{MaxTables: valueOf(s.TargetEncodings), MaxOperations: valueOf(s.ArithmeticInputs)},
		LogTarget: valueOf(s.LogTarget), MaxNumbers: valueOf(s.MaxNumbers),
		OneHotMax: valueOf(s.OneHotMax), CategoryWidth: valueOf(s.CategoryWidth),
		TextWidth: valueOf(s.TextWidth), CategoryTextWidth: valueOf(s.CategoryTextWidth),
		Embedding:      nn.Embedding{PeriodicCount: valueOf(s.Waves), BinCount: valueOf(s.Ramps), Width: valueOf(s.EmbeddingWidth)},
		Augment:        features.Augment{Flip: valueOf(s.Flip), Shift: valueOf(s.Shift)},
		LabelSmoothing: valueOf(s.Smoothing), Fit: s.toFitConfig(),
		Teacher: teacher.Kind(strings.TrimPrefix(s.Teacher, "none")), AuxiliaryQuantiles: valueOf(s.AuxiliaryQuantiles),
	}
}

func convertLayers(layers []Layer) []train.Layer {
	if layers == nil {
		return nil
	}
	converted := make([]train.Layer, len(layers))
	for i, l := range layers {
		converted[i] = train.Layer{Width: l.Width, Activation: l.Activation, Weights: l.Weights, Biases: l.Biases}
		for _, n := range l.Neurons {
			converted[i].Neurons = append(converted[i].Neurons, train.Neuron{Name: n.Name, Reads: n.Reads, Activation: n.Activation, Weights: n.Weights, Bias: n.Bias})
		}
	}
	return converted
}

func (s *Settings) toFitConfig() fit.Config {
	return fit.Config{
		Optimizer: s.Optimizer, Rate: valueOf(s.Rate), Momentum: valueOf(s.Momentum),
		Beta1: valueOf(s.Beta1), Beta2: valueOf(s.Beta2), Epsilon: valueOf(s.Epsilon),
		WeightDecay: valueOf(s.WeightDecay), L1: valueOf(s.L1), L2: valueOf(s.L2), Clip: valueOf(s.Clip),
		Schedule: s.Schedule, Warmup: valueOf(s.Warmup), StepEvery: valueOf(s.StepEvery), StepFactor: valueOf(s.StepFactor),
		Dropout: valueOf(s.Dropout), FadeDropout: valueOf(s.FadeDropout) && valueOf(s.Dropout) > 0,
		EmbeddingRate: valueOf(s.EmbeddingRate), ScaleRate: valueOf(s.ScaleRate), Average: valueOf(s.Average),
		BagRate: valueOf(s.TextRate), TokenDropout: valueOf(s.TextDropout),
		Batch: int(valueOf(s.Batch)), Epochs: valueOf(s.Epochs), Patience: valueOf(s.Patience),
		InOrder: s.Shuffle != nil && !*s.Shuffle, Precision: s.Precision,
	}
}
