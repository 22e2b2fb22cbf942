package playground

import (
	"slices"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/nn"
)

// The number of cells along a heatmap's side. Without vector kernels, as in WebAssembly, the output
// heatmap dominates the cost of a frame, so frames during training can use draftResolution.
const (
	neuronResolution = 24
	outputResolution = 120
	draftResolution  = 48
)

// renderHeatmap maps one column of values, [cells, width], from [low, high] to bytes.
func renderHeatmap(values []float32, column, width int, low, high float32) []byte {
	cells := make([]byte, len(values)/width)
	for i := range cells {
		cells[i] = byte(0.5 + 255*min(max((values[i*width+column]-low)/(high-low), 0), 1))
	}
	return cells
}

// renderSymmetricHeatmap uses a range that is centered on 0 and covers at least [-1, 1].
func renderSymmetricHeatmap(values []float32, column, width int) []byte {
	limit := float32(1)
	for i := column; i < len(values); i += width {
		limit = max(limit, values[i], -values[i])
	}
	return renderHeatmap(values, column, width, -limit, limit)
}

func (r *run) getGrid(resolution int) *nn.Batch {
	if r.grids[resolution] == nil {
		r.grids[resolution] = newBatch(newGrid(resolution), r.setup.enabledInputs())
	}
	return r.grids[resolution]
}

func (r *run) renderOutputs(runner *nn.Runner, resolution int) [][]byte {
	if r.setup.Optimizer == fit.Perceptron {
		// The step output would draw a line as a staircase, so antialias with the pre-activation.
		sums := r.forwardLayer(0, nn.Dense(1, nn.Identity), r.getGrid(resolution))
		limit := max((slices.Max(sums)-slices.Min(sums))/float32(resolution), 1e-30)
		return [][]byte{renderHeatmap(sums, 0, 1, -limit, limit)}
	}
	outputs, low := runner.Forward(r.getGrid(resolution)), float32(0)
	if r.setup.classCount() == 0 {
		low = -1
	}
	heatmaps := make([][]byte, r.network.Spec.OutputCount())
	for i := range heatmaps {
		heatmaps[i] = renderHeatmap(outputs, i, len(heatmaps), low, 1)
	}
	return heatmaps
}

func (r *run) renderNeurons() [][][]byte {
	heatmaps, batch := make([][][]byte, len(r.setup.Layers)), r.getGrid(neuronResolution)
	for layer, activations := range r.setup.Layers {
		outputs := r.forwardLayer(layer, r.network.Spec.Layers[layer], batch)
		for neuron, activation := range activations {
			if activation == nn.Sigmoid { // Its decision boundary is at 0.5.
				heatmaps[layer] = append(heatmaps[layer], renderHeatmap(outputs, neuron, len(activations), 0, 1))
			} else {
				heatmaps[layer] = append(heatmaps[layer], renderSymmetricHeatmap(outputs, neuron, len(activations)))
			}
		}
		batch = &nn.Batch{Rows: neuronResolution * neuronResolution, Numbers: outputs}
	}
	return heatmaps
}

// forwardLayer runs layer with the parameters of layer index, because a Runner does not expose hidden activations.
func (r *run) forwardLayer(index int, layer nn.Layer, batch *nn.Batch) []float32 {
	return nn.Compile(&nn.Network{
		Spec:   nn.Spec{Numbers: r.network.Spec.FanIn(index), Layers: []nn.Layer{layer}},
		Params: slices.Concat(r.network.Weights(index), r.network.Biases(index)),
	}).NewRunner().Forward(batch)
}

// renderInputs returns a heatmap for every input, enabled or not, by key.
func renderInputs() map[string][]byte {
	values, heatmaps := newBatch(newGrid(neuronResolution), allInputs).Numbers, map[string][]byte{}
	for i, in := range allInputs {
		heatmaps[in.key] = renderSymmetricHeatmap(values, i, len(allInputs))
	}
	return heatmaps
}
