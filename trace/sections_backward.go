package trace

import (
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/nn"
)

func (s formatter) formatTrainingStep() []Section {
	sections := []Section{s.formatLoss()}
	if s.Step == nil {
		sections[0].Text = append(sections[0].Text, "A step activation has no slope, so there is no gradient to follow back.")
		return sections
	}
	if s.Step.Optimizer != fit.Perceptron {
		for layer := range slices.Backward(s.Layers) {
			sections = append(sections, s.formatBackwardPass(layer))
		}
	}
	sections = append(sections, s.formatUpdate())
	if s.Step.Others != nil {
		sections = append(sections, s.formatOtherTensors())
	}
	return append(sections, Section{Title: "After the step", Text: []string{
		fmt.Sprintf("The loss of this row goes from %s to %s.", s.formatNumber(s.Cost.Total), s.formatNumber(s.Step.Cost)),
	}})
}

func (s formatter) formatLoss() Section {
	section := Section{Title: "Loss", Align: "lrrllr", Table: [][]string{{"target", "in the row", "scaled", "function", "how", "loss"}}}
	for _, part := range s.Cost.Targets {
		a, scaled := &s.Answers[part.predictionIndex], ""
		if a.Scale != nil {
			scaled = s.formatValue(part.Value)
		}
		how := s.formatLossFormula(&part, a.Outputs)
		if part.Weight != 1 {
			how += ", times " + s.formatValue(part.Weight)
		}
		section.Table = append(section.Table, []string{part.Target, part.Cell, scaled, string(part.Loss), how, s.formatNumber(part.Cost)})
	}
	if len(s.Cost.Targets) > 1 {
		section.Table = append(section.Table, []string{"total", "", "", "", "", s.formatNumber(s.Cost.Total)})
	}
	section.dropIfEmpty(2)
	return section
}

func (s formatter) formatLossFormula(part *TargetLoss, outputs []float32) string {
	output := s.formatValue(outputs[0])
	residual := "(" + output + " - " + s.formatOperand(part.Value) + ")"
	if len(outputs) > 1 {
		output, residual = s.formatValue(outputs[int(part.Value)]), "sum of (output - one-hot target)"
	}
	switch {
	case part.Smoothing > 0:
		return "against labels smoothed by " + s.formatValue(part.Smoothing)
	case part.Loss == nn.Squared:
		return residual + "^2"
	case part.Loss == nn.HalfSum:
		return residual + "^2/2"
	case part.Loss == nn.Absolute:
		return "abs" + residual
	case part.Loss == nn.Poisson:
		return output + " - " + s.formatValue(part.Value) + "*log(" + output + ")"
	case part.Loss == nn.BinaryCrossEntropy && part.Value == 0:
		return "-log(1 - " + output + ")"
	case part.Loss == nn.BinaryCrossEntropy || part.Loss == nn.CrossEntropy:
		return "-log(" + output + ")"
	}
	return string(part.Loss) + residual
}

// selectByDelta returns the neurons of a layer to list in the backward pass.
func (s formatter) selectByDelta(layer int) []int {
	neurons := s.Layers[layer].Neurons
	return s.selectLargest(len(neurons), s.getItemLimit(layer), func(n int) float32 {
		if neurons[n].Backward == nil {
			return neurons[n].Output
		}
		return neurons[n].Backward.Delta
	})
}

func (s formatter) formatBackwardPass(layer int) Section {
	neurons, last := s.Layers[layer].Neurons, layer == len(s.Layers)-1
	section := Section{
		Title: "Back through " + s.formatLayerTitle(layer), Align: "llrrr",
		Table: [][]string{{"neuron", "weight*delta of its readers", "dLoss/dOutput", "slope", "delta"}},
	}
	shown := s.selectByDelta(layer)
	for _, n := range shown {
		b := neurons[n].Backward
		section.addNeuron(neurons[n].Name, [][]string{{s.formatDownstreamTerms(layer, n), s.formatOptional(b.ByOutput), s.formatOptional(b.Slope), s.formatValue(b.Delta)}})
	}
	switch isFused := func(n Neuron) bool { return n.Backward.Slope == nil }; {
	case neurons[0].Normalised != nil:
		section.Text = []string{"dLoss/dOutput * slope goes back through the normalization to give delta."}
	case last && !slices.ContainsFunc(neurons, isFused):
		section.Text = []string{"delta = dLoss/dSum = dLoss/dOutput * slope of the activation"}
	case last && s.hasOutputActivation(nn.Softmax) && !slices.ContainsFunc(s.Cost.Targets, func(c TargetLoss) bool { return c.Loss == nn.CrossEntropy }):
		section.Text = []string{"delta = dLoss/dSum, through a softmax in which every sum moves every output"}
	case last:
		section.Text = []string{"delta = dLoss/dSum. Where the loss cancels the activation's slope, it is output - target."}
	}
	if len(shown) < len(neurons) {
		section.Text = append(section.Text, fmt.Sprintf("The %d largest of %d deltas are shown.", len(shown), len(neurons)))
	}
	for column := 3; column > 0; column-- {
		section.dropIfEmpty(column)
	}
	return section
}

// formatDownstreamTerms formats the sum by which the next layer's deltas reach a neuron.
func (s formatter) formatDownstreamTerms(layer, neuron int) string {
	if layer == len(s.Layers)-1 {
		return ""
	}
	var terms []string
	for _, reader := range s.Layers[layer+1].Neurons {
		if k, reads := slices.BinarySearch(reader.Sources, neuron); reads {
			terms = append(terms, s.formatValue(reader.Weights[k])+"*"+s.formatOperand(reader.Backward.Delta))
		}
	}
	if !s.All && len(terms) > truncatedItemCount {
		return "a sum of " + phrase.Count(len(terms), "term")
	}
	return phrase.JoinTerms(terms)
}

func (s formatter) formatUpdate() Section {
	section := Section{
		Title: fmt.Sprintf("One step of %s at rate %s", s.Step.Optimizer, s.formatNumber(s.Step.Rate)), Text: s.describeUpdateRule(), Align: "llrrrrr",
		Table: [][]string{{"neuron", "from", "delta", "input", "gradient", "weight", "new weight"}},
	}
	truncated := false
	for layer := range s.Layers {
		shown := s.selectByDelta(layer)
		truncated = truncated || len(shown) < len(s.Layers[layer].Neurons)
		for _, n := range shown {
			neuron := &s.Layers[layer].Neurons[n]
			links := s.selectLargest(len(neuron.Sources), s.getItemLimit(layer), func(k int) float32 {
				_, input := s.getLayerInput(layer, neuron.Sources[k])
				return input
			})
			truncated = truncated || len(links) < len(neuron.Sources)
			section.addNeuron(neuron.Name, s.formatUpdateRows(layer, neuron, links))
		}
	}
	if truncated {
		section.Text = append(section.Text, "Of wide layers, only the largest gradients are shown.")
	}
	section.dropIfEmpty(4)
	section.dropIfEmpty(2)
	return section
}

func (s formatter) formatUpdateRows(layer int, neuron *Neuron, links []int) (rows [][]string) {
	add := func(from string, input, before, after float32, gradient func(*Parameters) float32) {
		row := []string{from, "", s.formatValue(input), "", s.formatValue(before), s.formatValue(after)}
		if neuron.Gradient != nil {
			row[1], row[3] = s.formatValue(neuron.Backward.Delta), s.formatValue(gradient(neuron.Gradient))
		}
		rows = append(rows, row)
	}
	for _, k := range links {
		name, input := s.getLayerInput(layer, neuron.Sources[k])
		add(name, input, neuron.Weights[k], neuron.After.Weights[k], func(g *Parameters) float32 { return g.Weights[k] })
	}
	if neuron.Bias != nil {
		add("bias", 1, *neuron.Bias, *neuron.After.Bias, func(g *Parameters) float32 { return *g.Bias })
	}
	return rows
}

// describeUpdateRule returns the formulas that give each new weight from the other columns of its row.
func (s formatter) describeUpdateRule() (lines []string) {
	c := &s.Step.config
	format := func(value float64) string { return phrase.Digits(value, 6) }
	if c.Optimizer == fit.Perceptron {
		return []string{"new weight = weight + " + format(c.Rate) + "*(target - output)*input"}
	}
	if s.Step.replacesLBFGS {
		lines = append(lines, fmt.Sprintf("L-BFGS steps on all rows at once, so this is a step of %s on the one row instead.", c.Optimizer))
	}
	lines = append(lines, "gradient = delta*input")

	g, terms := "gradient", []string{"gradient"}
	if s.Step.clipFactor < 1 {
		terms[0] = format(s.Step.clipFactor) + "*gradient"
	}
	if c.L1 != 0 {
		terms = append(terms, format(c.L1)+"*sign(weight)")
	}
	if c.L2 != 0 {
		terms = append(terms, format(c.L2)+"*weight")
	}
	if sum := phrase.JoinTerms(terms); sum != g {
		g, lines = "g", append(lines, "g = "+sum)
	}

	// Moments start at 0, and Adam's bias correction cancels its decay rates on the first step.
	weight, direction := "weight", g
	switch c.Optimizer {
	case fit.SGD, fit.Momentum:
	case fit.Nesterov:
		direction = fmt.Sprintf("(1 + %s)*%s", format(c.Momentum), g)
	case fit.RMSProp:
		direction = fmt.Sprintf("%s/(%s*abs(%[1]s) + %[3]s)", g, format(math.Sqrt(1-c.Beta2)), format(c.Epsilon))
	case fit.Adam, fit.AdamW:
		direction = fmt.Sprintf("%s/(abs(%[1]s) + %s)", g, format(c.Epsilon))
	default:
		direction = "the optimizer's direction"
	}
	if c.WeightDecay != 0 {
		weight = fmt.Sprintf("(1 - %s*%s)*weight", format(c.Rate), format(c.WeightDecay))
	}
	lines = append(lines, fmt.Sprintf("new weight = %s - %s*%s", weight, format(c.Rate), direction))
	if c.Optimizer != fit.SGD || c.Momentum != 0 {
		lines = append(lines, "This is the optimizer's first step. Later ones also depend on earlier gradients.")
	}
	if s.Step.Also != nil {
		lines = append(lines, "The step has "+phrase.List(s.Step.Also)+".")
	}
	if c.L1 != 0 || c.L2 != 0 || c.WeightDecay != 0 {
		lines = append(lines, "A bias has no penalty or decay.")
	}
	return lines
}

func (s formatter) formatOtherTensors() Section {
	section := Section{Title: "Other learned numbers", Align: "lrrr", Table: [][]string{{"tensor", "numbers", "largest gradient", "largest change"}}}
	for _, t := range s.Step.Others {
		var gradient, change float64
		for i, value := range t.Values {
			gradient, change = max(gradient, math.Abs(float64(t.Gradient[i]))), max(change, math.Abs(float64(t.After[i]-value)))
		}
		section.Table = append(section.Table, []string{t.Name, fmt.Sprint(len(t.Values)), s.formatNumber(gradient), s.formatNumber(change)})
	}
	return section
}
