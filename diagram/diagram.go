// Package diagram draws a model's network with its names, wiring and weights, as SVG or
// as a Mermaid flowchart.
//
// A link is blue and solid when its weight is positive, orange and dashed when it is
// negative, and thicker the larger it is. A wide layer shows only the neurons with the largest weights.
package diagram

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/nn"
)

// Options select the network to draw.
type Options struct {
	// Member is the network of an ensemble, from 0.
	Member int
}

const (
	// A layer with more than maxUntruncatedNodes is truncated.
	maxUntruncatedNodes = 12
	// Links are labeled with their weights in a layer that has at most maxLabeledLinks.
	maxLabeledLinks   = 24
	maxNameLength     = 24
	significantDigits = 3
)

// These two are distinguishable with every common color vision deficiency, on light and dark backgrounds.
const positiveColor, negativeColor = "#2b83ce", "#d9730d"

// graph is what both formats draw.
type graph struct {
	title   string
	columns []column
	// grouped is set when a node stands for several inputs.
	grouped bool
	// truncatedNodeCount is the number of nodes drawn for a wide layer.
	truncatedNodeCount int
}

// column is the inputs or a layer.
type column struct {
	title, detail string
	nodes         []node
	omittedCount  int    // nodes that are not drawn
	links         []link // from the previous column
	labeled       bool
}

type node struct {
	name string
	// indexes has the neuron's index in its layer, or those of the inputs that the node groups.
	indexes []int
	// activation is set where the layer has several, and bias is "" where it has none.
	activation, bias string
}

type link struct {
	from, to int
	weight   float64
	// relativeMagnitude is the weight's magnitude as a fraction of the column's largest.
	relativeMagnitude float64
}

func (l link) label() string { return phrase.Digits(l.weight, significantDigits) }

func (l link) width() float64 { return 0.75 + 2.75*l.relativeMagnitude }

func newGraph(d *lamina.Description, o Options, truncatedNodeCount int) (*graph, error) {
	if err := d.CheckMember(o.Member); err != nil {
		return nil, err
	}
	member := &d.Members[o.Member]
	g := &graph{title: member.Notation(), truncatedNodeCount: truncatedNodeCount}
	if len(d.Members) > 1 {
		g.title += fmt.Sprintf(" (member %d of %d)", o.Member+1, len(d.Members))
	}
	g.addInputs(d.Inputs(o.Member))
	parts := member.Parts()
	for i, names := range d.NeuronNames(o.Member) {
		g.addLayer(member.Network, i, names, &parts[len(parts)-len(member.Network.Spec.Layers)+i])
	}
	for i := range g.columns {
		g.columns[i].truncateByWeight(member.Network, i, truncatedNodeCount)
		if i > 0 {
			g.columns[i].addLinks(member.Network, i-1, g.columns[i-1].nodes)
		}
	}
	return g, nil
}

// addInputs draws each input or, when they are many, each column of the table.
func (g *graph) addInputs(inputs []features.NetworkInput) {
	c := column{title: "inputs", detail: phrase.Count(len(inputs), "value")}
	byColumn := len(inputs) > maxUntruncatedNodes && slices.ContainsFunc(inputs, func(in features.NetworkInput) bool { return in.Column != inputs[0].Column })
	nodeOf := map[string]int{}
	for i, in := range inputs {
		at, seen := nodeOf[in.Column]
		if !seen || !byColumn {
			nodeOf[in.Column], c.nodes = len(c.nodes), append(c.nodes, node{name: in.Name, indexes: []int{i}})
			continue
		}
		c.nodes[at].name, c.nodes[at].indexes, g.grouped = in.Column, append(c.nodes[at].indexes, i), true
	}
	g.columns = append(g.columns, c)
}

func (g *graph) addLayer(network *nn.Network, layer int, names []string, part *lamina.Part) {
	c := column{title: part.Name, detail: fmt.Sprintf("%d %s", part.Outputs, part.Activations[0])}
	if len(part.Activations) > 1 {
		c.detail = phrase.Count(part.Outputs, "neuron")
	}
	if part.Norm > 0 {
		c.detail += ", normalized"
	}
	biases := network.Biases(layer)
	for i, name := range names {
		n := node{name: name, indexes: []int{i}}
		if len(part.Activations) > 1 {
			n.activation = string(network.Spec.Layers[layer].ActivationAt(i))
		}
		if biases != nil {
			n.bias = "bias " + phrase.Digits(float64(biases[i]), significantDigits)
		}
		c.nodes = append(c.nodes, n)
	}
	g.columns = append(g.columns, c)
}

// truncateByWeight reduces a wide column to the nodes with the largest weights into the
// layer that reads it. Outputs have no such layer, and keep their first nodes.
func (c *column) truncateByWeight(network *nn.Network, nextLayer, truncatedNodeCount int) {
	if len(c.nodes) <= maxUntruncatedNodes {
		return
	}
	if nextLayer < len(network.Spec.Layers) {
		squares := make([]float64, network.Spec.FanIn(nextLayer))
		for i, weight := range network.Weights(nextLayer) {
			squares[i%len(squares)] += float64(weight) * float64(weight)
		}
		maxSquaredNorm := func(n node) (maxSquare float64) {
			for _, index := range n.indexes {
				maxSquare = max(maxSquare, squares[index])
			}
			return maxSquare
		}
		slices.SortStableFunc(c.nodes, func(a, b node) int { return cmp.Compare(maxSquaredNorm(b), maxSquaredNorm(a)) })
	}
	c.nodes, c.omittedCount = c.nodes[:truncatedNodeCount], len(c.nodes)-truncatedNodeCount
	slices.SortFunc(c.nodes, func(a, b node) int { return a.indexes[0] - b.indexes[0] })
}

// addLinks adds the links that are present. One from several inputs takes the largest of their weights.
func (c *column) addLinks(network *nn.Network, layer int, sources []node) {
	weights, mask, fanIn := network.Weights(layer), network.Spec.Layers[layer].Mask, network.Spec.FanIn(layer)
	largest := math.SmallestNonzeroFloat64
	for to, neuron := range c.nodes {
		for from, source := range sources {
			l, present := link{from: from, to: to}, false
			for _, index := range source.indexes {
				at := neuron.indexes[0]*fanIn + index
				if weight := float64(weights[at]); (mask == nil || mask[at]) && math.Abs(weight) >= math.Abs(l.weight) {
					l.weight, present = weight, true
				}
			}
			if present {
				c.links, largest = append(c.links, l), max(largest, math.Abs(l.weight))
			}
		}
	}
	for i := range c.links {
		c.links[i].relativeMagnitude = math.Abs(c.links[i].weight) / largest
	}
	c.labeled = len(c.links) <= maxLabeledLinks
}

// formatLines returns the node's name, escaped and truncated, and then its details.
func (n *node) formatLines() []string {
	lines := []string{phrase.Truncate(n.fullName(), maxNameLength)}
	detail := strings.Trim(n.activation+", "+n.bias, ", ")
	if len(n.indexes) > 1 {
		detail = phrase.Count(len(n.indexes), "input")
	}
	if detail != "" {
		lines = append(lines, detail)
	}
	return lines
}

func (n *node) fullName() string { return phrase.EscapeControls(n.name, "") }

// describeOmissions returns a sentence for each kind of detail that the drawing omits.
func (g *graph) describeOmissions() (lines []string) {
	if slices.ContainsFunc(g.columns[:len(g.columns)-1], func(c column) bool { return c.omittedCount > 0 }) {
		lines = append(lines, fmt.Sprintf("A wide layer shows the %d with the largest outgoing weights.", g.truncatedNodeCount))
	}
	if g.grouped {
		lines = append(lines, "A column with several inputs shows the largest of their weights.")
	}
	return lines
}
