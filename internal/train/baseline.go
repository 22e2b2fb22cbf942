package train

import (
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// NewBaselineMember returns a member that predicts the priors for every row. A network needs an
// input, so it has the first of encoder's, with zero weights.
func (s *Setup) NewBaselineMember(encoder *features.Encoder) Member {
	baseline := &features.Encoder{Targets: make([]features.TargetScale, len(s.Targets))}
	var spec nn.Spec
	if len(encoder.Categories) > 0 {
		baseline.Categories = encoder.Categories[:1]
		spec.Categories = []nn.Category{{LevelCount: encoder.Categories[0].LevelCount, Width: 1}}
	} else {
		first := encoder.Numbers[0]
		baseline.Numbers, spec.Numbers = []features.NumberInput{{Name: first.Column, Column: first.Column, Slot: first.Slot, Flag: true}}, 1
	}
	var output nn.Layer
	var biases []float32
	for t, target := range s.Targets {
		head, prior := nn.Head{Width: target.Head.OutputCount(), Loss: nn.Squared}, target.Head.Prior
		baseline.Targets[t].Scale = 1
		if target.Head.Task() == postprocess.Regression {
			baseline.Targets[t].Center, prior = prior[0], []float64{0}
		}
		for _, value := range prior[len(prior)-head.Width:] {
			biases = append(biases, float32(value))
		}
		spec.Heads, output.Width = append(spec.Heads, head), output.Width+head.Width
	}
	output.Activations = []nn.ActivationRun{{Count: output.Width, Activation: nn.Identity}}
	spec.Layers = []nn.Layer{output}
	network := &nn.Network{Spec: spec, Params: make([]float32, spec.ParamCount())}
	copy(network.Biases(0), biases)
	return Member{Encoder: baseline, Network: network}
}
