package lamina

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// Shape is the width of the inputs and of each layer, such as "3-4-1".
func (m *Member) Shape() string {
	spec := &m.Network.Spec
	shape := strconv.Itoa(spec.InputCount())
	for _, layer := range spec.Layers {
		shape += "-" + strconv.Itoa(layer.Width)
	}
	return shape
}

// Notation is the shape in words, such as "3-4-1, a 2-layer network". As is usual,
// the inputs do not count as a layer.
func (m *Member) Notation() string {
	layers, article := strconv.Itoa(len(m.Network.Spec.Layers)), "a"
	if layers[0] == '8' || layers == "11" || layers == "18" {
		article = "an"
	}
	return fmt.Sprintf("%s, %s %s-layer network", m.Shape(), article, layers)
}

// Part is a layer of a network, or an embedding in front of the layers.
type Part struct {
	// Name is "hidden 1", "output", "number embedding", "category embedding" or "text embedding".
	Name    string `json:"name"`
	Inputs  int    `json:"inputs"`
	Outputs int    `json:"outputs"`
	// Activations lists each that the layer uses, once.
	Activations []nn.Activation `json:"activations,omitempty"`
	// Weights leaves out the Absent links of a sparse layer. Norm counts the gains
	// and shifts of layer normalization.
	Weights int `json:"weights"`
	Absent  int `json:"absent,omitempty"`
	Biases  int `json:"biases"`
	Norm    int `json:"norm,omitempty"`
}

// Parameters counts the part's learned numbers.
func (p *Part) Parameters() int { return p.Weights + p.Biases + p.Norm }

// Parts lists a network's embeddings, if any, and then its layers.
func (m *Member) Parts() []Part {
	spec := &m.Network.Spec
	var parts []Part
	if e := spec.Embedding; e.Count > 0 {
		// Frequencies and phases, the mix and a scale; the bins are not learned.
		each := 2*e.PeriodicCount + e.Width*(e.PeriodicCount+e.BinCount) + 1
		parts = append(parts, Part{Name: "number embedding", Inputs: e.Count, Outputs: e.Count * (1 + e.Width), Weights: e.Count * each, Biases: e.Count * e.Width})
	}
	vectors := Part{Name: "category embedding"}
	for _, c := range spec.Categories {
		if c.Width > 0 {
			vectors.Inputs, vectors.Outputs, vectors.Weights = vectors.Inputs+1, vectors.Outputs+c.Width, vectors.Weights+c.LevelCount*c.Width
		}
	}
	bags := Part{Name: "text embedding", Inputs: len(spec.Bags)}
	for _, bag := range spec.Bags {
		bags.Outputs, bags.Weights = bags.Outputs+bag.Width, bags.Weights+bag.TokenCount*bag.Width
	}
	for _, part := range []Part{vectors, bags} {
		if part.Inputs > 0 {
			parts = append(parts, part)
		}
	}
	for i, layer := range spec.Layers {
		part := Part{Name: m.LayerName(i), Inputs: spec.FanIn(i), Outputs: layer.Width, Biases: len(m.Network.Biases(i))}
		for _, run := range layer.Activations {
			if !slices.Contains(part.Activations, run.Activation) {
				part.Activations = append(part.Activations, run.Activation)
			}
		}
		for _, present := range layer.Mask {
			if !present {
				part.Absent++
			}
		}
		part.Weights = part.Inputs*part.Outputs - part.Absent
		if layer.LayerNorm {
			part.Norm = 2 * layer.Width
		}
		parts = append(parts, part)
	}
	return parts
}

// LayerName is "hidden 1" for layer 0, and so on, and "output" for the last.
func (m *Member) LayerName(layer int) string {
	if layer == len(m.Network.Spec.Layers)-1 {
		return "output"
	}
	return "hidden " + strconv.Itoa(layer+1)
}

// NeuronNames names each neuron of a member, layer by layer. Where the config gave no
// name, a hidden neuron is "h3", or "h2.3" in the second of several hidden layers, and
// an output is its target, as in "price" or "species=setosa".
func (d *Description) NeuronNames(member int) [][]string {
	m := &d.Members[member]
	layers := m.Network.Spec.Layers
	names := make([][]string, len(layers))
	for i, layer := range layers[:len(layers)-1] {
		prefix := "h"
		if len(layers) > 2 {
			prefix += strconv.Itoa(i+1) + "."
		}
		for n := range layer.Width {
			names[i] = append(names[i], prefix+strconv.Itoa(n+1))
		}
	}
	var outputs []string
	for _, head := range d.Heads {
		if head.Task() != postprocess.Multiclass {
			outputs = append(outputs, head.Target)
			continue
		}
		for _, class := range head.Classes {
			outputs = append(outputs, head.Target+"="+class)
		}
	}
	names[len(layers)-1] = outputs
	for i := range min(len(names), len(m.Neurons)) {
		for n := range min(len(names[i]), len(m.Neurons[i])) {
			names[i][n] = cmp.Or(strings.TrimSpace(m.Neurons[i][n]), names[i][n])
		}
	}
	return names
}

// CheckMember returns an error unless the model has a member at that index. The
// message counts from 1.
func (d *Description) CheckMember(member int) error {
	if member < 0 || member >= len(d.Members) {
		return configErrorf("there is no member %d: the model has %d", member+1, len(d.Members))
	}
	return nil
}

// Trainer returns the training settings of a member, as package fit takes them.
func (d *Description) Trainer(member int) fit.Config {
	settings := d.Settings(member)
	return settings.toFitConfig()
}

// WritesEveryWeight reports whether a hand-wired network leaves no weight to random initialization.
func (s *Settings) WritesEveryWeight() bool {
	return s.Layers != nil && !slices.ContainsFunc(convertLayers(s.Layers), func(layer train.Layer) bool {
		neurons, err := layer.ExpandNeurons(1)
		return err != nil || slices.ContainsFunc(neurons, func(n train.Neuron) bool { return n.Weights == nil })
	})
}

// Inputs names what a member's first layer reads, in order.
func (d *Description) Inputs(member int) []features.NetworkInput {
	return d.Members[member].Encoder.NameInputs(d.Schema, &d.Members[member].Network.Spec)
}

// EdgeSlope is the change of a prediction per unit of an input, just below and just above the
// input's training range. The unit of a date's trend is a day.
type EdgeSlope struct {
	Name   string  `json:"name"`
	Column string  `json:"column"`
	Below  float64 `json:"below"`
	Above  float64 `json:"above"`
}

// ListEdgeSlopes returns the weighted mean of the members' linear terms for the target at index.
func (d *Description) ListEdgeSlopes(target int) (slopes []EdgeSlope) {
	for _, member := range d.Members {
		for _, term := range member.Encoder.Linear {
			if term.Target != target {
				continue
			}
			index := slices.IndexFunc(slopes, func(s EdgeSlope) bool { return s.Name == term.Name })
			if index < 0 {
				index, slopes = len(slopes), append(slopes, EdgeSlope{Name: term.Name, Column: term.Column})
			}
			if term.Min < term.Center {
				slopes[index].Below += member.Weight * term.Slope
			}
			if term.Max > term.Center {
				slopes[index].Above += member.Weight * term.Slope
			}
		}
	}
	return slopes
}
