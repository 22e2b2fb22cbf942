package diagnostics

import (
	"context"
	"slices"

	"github.com/lamina/lamina/internal/display"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/nn"
)

const (
	maxProbeRows  = 1000
	maxProbeBytes = 8 << 20
	// With fewer rows than this, a neuron may be inactive by chance.
	minProbeRows = 100
	// A neuron is dead if the range of its output is at most maxDeadRange. Well-trained ReLU
	// networks have a few, so only a layer with minDeadFraction of them is reported.
	maxDeadRange    = 1e-4
	minDeadFraction = 0.25
)

// layerActivity counts the dead neurons of one hidden layer.
type layerActivity struct{ member, layer, deadCount, width int }

func compareDeadFraction(a, b layerActivity) int { return a.deadCount*b.width - b.deadCount*a.width }

func (e *Evaluation) checkDeadNeurons(ctx context.Context, threads int) ([]Finding, error) {
	sample := e.Sample
	if sample.RowCount < minProbeRows && !e.IsTrainingTable {
		return nil, nil
	}
	numbers, levels, pixels := e.Schema.SlotCounts()
	rowCount := min(sample.RowCount, maxProbeRows, max(maxProbeBytes/(4*(numbers+levels+pixels)+1), minProbeRows))
	probe := new(e.Schema.SliceInputs(sample, 0, rowCount))
	layers := make([][]layerActivity, len(e.Members))
	err := jobs.Each(ctx, threads, len(layers), func(_ context.Context, m, _ int) error {
		var batch nn.Batch
		network := e.Members[m].Network
		e.Members[m].Encoder.Encode(e.Schema, probe, &batch)
		for l, layer := range network.Spec.Layers[:len(network.Spec.Layers)-1] {
			deadCount := countConstantNeurons(computeLayerOutputs(network, l, &batch), layer.Width)
			layers[m] = append(layers[m], layerActivity{m, l, deadCount, layer.Width})
		}
		return nil
	})
	all := slices.Concat(layers...)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	// In an ensemble, each member's worst layer has the member's weight.
	deadFraction := 0.0
	for m, memberLayers := range layers {
		if memberLayers != nil {
			worst := slices.MaxFunc(memberLayers, compareDeadFraction)
			deadFraction += e.Members[m].Weight * float64(worst.deadCount) / float64(worst.width)
		}
	}
	if deadFraction < minDeadFraction {
		return nil, nil
	}
	worst, ofNetwork := slices.MaxFunc(all, compareDeadFraction), ""
	if len(layers) > 1 {
		ofNetwork = " of network " + display.Fixed(float64(worst.member+1), 0)
	}
	return newWarning(DeadNeurons, "Many neurons are dead",
		"In hidden layer %d%s, %d of %s gave the same output for each of %s, and so add nothing. A lower `lr`, or an activation such as leaky-relu or silu, keeps them active.",
		worst.layer+1, ofNetwork, worst.deadCount, display.Count(worst.width, "neuron"), display.Count(rowCount, "row")), nil
}

// computeLayerOutputs runs network up to and including layer. Layers are stored last and in
// order, so the truncated network's parameters are a prefix of the full network's.
func computeLayerOutputs(network *nn.Network, layer int, batch *nn.Batch) []float32 {
	spec := network.Spec
	spec.Layers, spec.Heads = spec.Layers[:layer+1], nil
	return nn.Compile(&nn.Network{Spec: spec, Params: network.Params[:spec.ParamCount()]}).NewRunner().Forward(batch)
}

// countConstantNeurons counts the columns of [rows, width] outputs that do not vary.
func countConstantNeurons(outputs []float32, width int) (count int) {
	for neuron := range width {
		low, high := outputs[neuron], outputs[neuron]
		for i := neuron; i < len(outputs) && high-low <= maxDeadRange; i += width {
			low, high = min(low, outputs[i]), max(high, outputs[i])
		}
		if high-low <= maxDeadRange {
			count++
		}
	}
	return count
}
