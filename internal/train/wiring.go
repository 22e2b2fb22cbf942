package train

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/nn"
)

// Layer is one hand-wired layer, with the fields of lamina.Layer.
type Layer struct {
	Width      int
	Activation nn.Activation
	Weights    [][]float32
	Biases     []float32
	Neurons    []Neuron
}

// Neuron is one hand-wired neuron, with the fields of lamina.Neuron.
type Neuron struct {
	Name       string
	Reads      []string
	Activation nn.Activation
	Weights    []float32
	Bias       *float32
}

func (n *Neuron) biasOrZero() float32 { return *cmp.Or(n.Bias, new(float32(0))) }

// wiring is a hand-wired network with its names resolved to indexes.
type wiring struct {
	names   [][]string
	neurons [][]wiredNeuron
}

type wiredNeuron struct {
	Neuron
	sources []int // indexes in the previous layer, in the order of Weights
}

// HasWrittenWeights reports whether any neuron has explicit weights.
func HasWrittenWeights(layers []Layer) bool {
	return slices.ContainsFunc(layers, func(layer Layer) bool {
		return layer.Weights != nil || slices.ContainsFunc(layer.Neurons, func(n Neuron) bool { return n.Weights != nil })
	})
}

// ColumnsRead lists the columns that the first layer names, or nil if a neuron reads them all.
func ColumnsRead(layers []Layer) (columns []string) {
	if len(layers) == 0 {
		return nil
	}
	for _, neuron := range layers[0].Neurons {
		if neuron.Reads == nil {
			return nil
		}
		for _, column := range neuron.Reads {
			if !slices.Contains(columns, column) {
				columns = append(columns, column)
			}
		}
	}
	return columns
}

// maxWiredWidth keeps a mistyped width from being expanded neuron by neuron.
const maxWiredWidth = 1 << 16

// ExpandNeurons returns one Neuron for each unit of the layer, however it was written.
func (l *Layer) ExpandNeurons(defaultWidth int) ([]Neuron, error) {
	width := cmp.Or(l.Width, len(l.Neurons), len(l.Weights), len(l.Biases), defaultWidth)
	if width < 1 || width > maxWiredWidth {
		return nil, fmt.Errorf("give it a width from 1 to %d, rows of weights or neurons", maxWiredWidth)
	}
	for i, count := range []int{len(l.Neurons), len(l.Weights), len(l.Biases)} {
		if count != 0 && count != width {
			return nil, fmt.Errorf("it is %d wide but lists %d %s", width, count, []string{"neurons", "rows of weights", "biases"}[i])
		}
	}
	neurons := make([]Neuron, width)
	copy(neurons, l.Neurons)
	for i := range neurons {
		n := &neurons[i]
		if (l.Weights != nil && n.Weights != nil) || (l.Biases != nil && n.Bias != nil) {
			return nil, fmt.Errorf("the weights or bias of neuron %d are written twice", i+1)
		}
		if len(l.Weights) > 0 {
			n.Weights = l.Weights[i]
		}
		if len(l.Biases) > 0 {
			n.Bias = &l.Biases[i]
		}
		n.Activation = cmp.Or(n.Activation, l.Activation)
	}
	return neurons, nil
}

// wireLayers replaces the layers of spec, which has only its output layer, by the hand-wired ones.
func (b *builder) wireLayers(spec *nn.Spec) (*wiring, error) {
	w, layers, output := &wiring{}, b.family.Layers, spec.Layers[0]
	spec.Layers = nil
	// inputNames has the name by which each input is read: a column's, then a neuron's.
	var inputNames, defaultReads []string
	for _, input := range b.encoder.NameInputs(b.Schema, spec) {
		inputNames = append(inputNames, input.Column)
	}
	for _, column := range b.Schema.Inputs() {
		defaultReads = append(defaultReads, column.Name)
	}
	if b.InputOrder != nil {
		defaultReads = b.InputOrder
	}
	for i := range layers {
		isOutput, layer := i == len(layers)-1, b.configureHidden(nn.Layer{})
		if isOutput {
			layer = output
		}
		neurons, err := layers[i].ExpandNeurons(layer.Width)
		if err == nil && isOutput {
			err = b.checkOutputs(neurons, &output)
		}
		if err != nil {
			return nil, errs.Configf("layers", "layer %d: %v", i+1, err)
		}
		wired, names := make([]wiredNeuron, len(neurons)), make([]string, len(neurons))
		for n, neuron := range neurons {
			if neuron.Name != "" && slices.Contains(names[:n], neuron.Name) {
				return nil, errs.Configf("layers", "layer %d has two neurons called %q", i+1, neuron.Name)
			}
			names[n], wired[n].Neuron = neuron.Name, neuron
			if err := wired[n].connect(inputNames, defaultReads, layer.NoBias); err != nil {
				return nil, errs.Configf("layers", "layer %d, neuron %s: %v", i+1, cmp.Or(neuron.Name, fmt.Sprint(n+1)), err)
			}
			if !isOutput {
				appendNeuron(&layer, cmp.Or(neuron.Activation, HiddenActivation(b.family.Activations, i)))
			}
		}
		layer.Mask = newMask(wired, len(inputNames))
		spec.Layers = append(spec.Layers, layer)
		w.names, w.neurons = append(w.names, names), append(w.neurons, wired)
		inputNames, defaultReads = names, nil
	}
	return w, nil
}

func (b *builder) checkOutputs(neurons []Neuron, output *nn.Layer) error {
	if len(neurons) != output.Width {
		return fmt.Errorf("the last layer is the output, for which the targets need %s, not %d", phrase.Count(output.Width, "neuron"), len(neurons))
	}
	var targets []string
	for _, target := range b.Targets {
		targets = append(targets, slices.Repeat([]string{target.Head.Target}, target.Head.OutputCount())...)
	}
	for i, neuron := range neurons {
		if neuron.Name != targets[i] && slices.Contains(targets, neuron.Name) {
			return fmt.Errorf("output %d belongs to %q, not %q: list the outputs in the order of the targets", i+1, targets[i], neuron.Name)
		}
		expected := output.ActivationAt(i)
		if neuron.Activation != "" && neuron.Activation != expected && (neuron.Activation != nn.Softmax || expected != nn.Sigmoid) {
			return fmt.Errorf("output %d is drawn as %s, but the output activation of %q is %s", i+1, neuron.Activation, targets[i], expected)
		}
	}
	return nil
}

// connect finds the neuron's sources. With no Reads it reads defaultReads or, if that is nil, every input.
func (n *wiredNeuron) connect(inputNames, defaultReads []string, noBias bool) error {
	reads := n.Reads
	if reads == nil {
		reads = defaultReads
	}
	if reads == nil {
		for i := range inputNames {
			n.sources = append(n.sources, i)
		}
	}
	for r, name := range reads {
		index := features.MatchName(name, slices.Compact(slices.Clone(inputNames)))
		if index < 0 && n.Reads == nil {
			continue // The column gave this member no input.
		}
		if index < 0 || name == "" {
			return fmt.Errorf("it reads %q, which is not in the layer before it%s", name, suggest.DidYouMean(name, inputNames))
		}
		if slices.Contains(reads[:r], name) {
			return fmt.Errorf("it reads %q twice", name)
		}
		found := slices.Compact(slices.Clone(inputNames))[index]
		for i, other := range inputNames {
			if other == found {
				n.sources = append(n.sources, i)
			}
		}
	}
	switch {
	case n.Weights != nil && len(n.Weights) != len(n.sources):
		return fmt.Errorf("it has %s for %s (a category gives one input per level, and a column with missing cells one more)",
			phrase.Count(len(n.Weights), "weight"), phrase.Count(len(n.sources), "input"))
	case noBias && n.biasOrZero() != 0:
		return fmt.Errorf("it has a bias, but biases are switched off")
	case !mathx.IsFinite(n.Weights...) || !mathx.IsFinite(n.biasOrZero()):
		return fmt.Errorf("a weight or bias is not a finite number")
	}
	return nil
}

func appendNeuron(layer *nn.Layer, activation nn.Activation) {
	layer.Width++
	if last := len(layer.Activations) - 1; last >= 0 && layer.Activations[last].Activation == activation {
		layer.Activations[last].Count++
		return
	}
	layer.Activations = append(layer.Activations, nn.ActivationRun{Count: 1, Activation: activation})
}

// newMask marks the links that are present, or is nil when all are.
func newMask(neurons []wiredNeuron, fanIn int) []bool {
	links := make([]bool, len(neurons)*fanIn)
	for i, neuron := range neurons {
		for _, source := range neuron.sources {
			links[i*fanIn+source] = true
		}
	}
	if slices.Contains(links, false) {
		return links
	}
	return nil
}

// copyWeights sets the explicit weights and biases in network. Written weights with no bias mean a bias of 0.
func (w *wiring) copyWeights(network *nn.Network) {
	for layer, neurons := range w.neurons {
		weights, biases, fanIn := network.Weights(layer), network.Biases(layer), network.Spec.FanIn(layer)
		for i, neuron := range neurons {
			for k, weight := range neuron.Weights {
				weights[i*fanIn+neuron.sources[k]] = weight
			}
			if biases != nil && (neuron.Bias != nil || neuron.Weights != nil) {
				biases[i] = neuron.biasOrZero()
			}
		}
	}
}
