package trace

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/nn"
)

// Style sets how much of a trace to show.
type Style struct {
	// All shows every input, neuron and link. Otherwise a wide layer is truncated to its largest values.
	All bool
	// Digits is the number of significant digits; 0 means 6.
	Digits int
}

// Section is a part of a trace, formatted for display. Its text is plain and may hold any
// character of a name, so escape it for the output format.
type Section struct {
	Title string `json:"title"`
	// Text has lines that come before the table.
	Text []string `json:"text,omitempty"`
	// Table's first row is its header. Align has an l or r for each column.
	Table [][]string `json:"table,omitempty"`
	Align string     `json:"align,omitempty"`
}

// A list of more than maxUntruncatedItems is truncated to its truncatedItemCount largest.
const (
	maxUntruncatedItems  = 8
	truncatedItemCount   = 3
	maxUntruncatedInputs = 16
	// A layer with at most maxUntruncatedLinks links in all is never truncated.
	maxUntruncatedLinks = 32
)

// Sections formats the forward pass, the prediction and, given a target, the backward pass.
func (t *Trace) Sections(style Style) []Section {
	s := formatter{t, style}
	sections := []Section{s.formatInputs()}
	for i := range t.Layers {
		sections = append(sections, s.formatForwardPass(i))
	}
	for i := range t.Answers {
		sections = append(sections, s.formatPrediction(&t.Answers[i]))
	}
	if t.Cost != nil {
		sections = append(sections, s.formatTrainingStep()...)
	}
	return sections
}

// formatter formats a trace in a style.
type formatter struct {
	*Trace
	Style
}

// formatNumber adds digits rather than round a value that is just short of 1 up to it.
func (s formatter) formatNumber(v float64) string {
	const float32Digits = 7
	digits := cmp.Or(s.Digits, 6)
	if distance := 1 - math.Abs(v); distance > 0 {
		digits = max(digits, min(2+int(-math.Log10(distance)), float32Digits))
	}
	return phrase.Digits(v, digits)
}

func (s formatter) formatValue(v float32) string { return s.formatNumber(float64(v)) }

func (s formatter) formatOptional(v *float32) string {
	if v == nil {
		return ""
	}
	return s.formatValue(*v)
}

// formatOperand brackets a negative number, for use after an operator.
func (s formatter) formatOperand(v float32) string {
	if v < 0 {
		return "(" + s.formatValue(v) + ")"
	}
	return s.formatValue(v)
}

// selectLargest returns the indexes of the items to list, in ascending order.
func (s formatter) selectLargest(count, maxCount int, size func(int) float32) []int {
	indexes := make([]int, count)
	for i := range indexes {
		indexes[i] = i
	}
	if s.All || count <= maxCount {
		return indexes
	}
	slices.SortStableFunc(indexes, func(a, b int) int { return cmp.Compare(math.Abs(float64(size(b))), math.Abs(float64(size(a)))) })
	slices.Sort(indexes[:truncatedItemCount])
	return indexes[:truncatedItemCount]
}

// getItemLimit returns the maximum number of a layer's neurons, or a neuron's links, that is not truncated.
func (s formatter) getItemLimit(layer int) int {
	links := 0
	for _, neuron := range s.Layers[layer].Neurons {
		links += len(neuron.Sources)
	}
	if links <= maxUntruncatedLinks {
		return maxUntruncatedLinks
	}
	return maxUntruncatedItems
}

func (s formatter) formatInputs() Section {
	section := Section{Title: "Inputs", Table: [][]string{{"input", "in the row", "how", "value"}}, Align: "lrlr"}
	shown := s.Inputs
	if !s.All && len(shown) > maxUntruncatedInputs {
		// The inputs that represent a column by themselves are the most informative.
		shown = slices.DeleteFunc(slices.Clone(shown), func(in Input) bool {
			return (in.How == oneHotEncoding && in.Value == 0) || in.How == numberEmbeddingEncoding ||
				((in.How == categoryEmbeddingEncoding || in.How == textEmbeddingEncoding) && !strings.HasSuffix(in.Name, "[1]"))
		})
		shown = shown[:min(len(shown), maxUntruncatedInputs)]
		section.Text = []string{fmt.Sprintf("%d of the %d inputs %s shown.", len(shown), len(s.Inputs), map[bool]string{true: "is", false: "are"}[len(shown) == 1])}
	}
	for _, in := range shown {
		section.Table = append(section.Table, []string{in.Name, in.Cell, in.How, s.formatValue(in.Value)})
	}
	has := func(start string) bool {
		return slices.ContainsFunc(s.Inputs, func(in Input) bool { return strings.HasPrefix(in.How, start) })
	}
	if has("clip(") {
		section.Text = append(section.Text, "clip leaves small values almost as they are and bends outliers back.")
	}
	if slices.ContainsFunc(shown, func(in Input) bool { return strings.Contains(in.How, correctionSuffix) }) {
		section.Text = append(section.Text, "A correction separates values that scaling and clipping would make nearly equal.")
	}
	if has(numberEmbeddingEncoding) {
		section.Text = append(section.Text, "Each number has a learned scale, and more inputs, such as "+s.Inputs[1].Name+", that are learned curves of it.")
	}
	if has(textEmbeddingEncoding) {
		section.Text = append(section.Text, "A token is a word, a pair of words or a run of characters. Each has a learned vector, and a text's inputs are their sum, weighted by TF-IDF.")
	}
	if !slices.ContainsFunc(s.Inputs, func(in Input) bool { return in.How != "" }) {
		section.dropColumn(2)
		section.dropColumn(1)
	}
	return section
}

func (s *Section) dropColumn(index int) {
	for i, row := range s.Table {
		s.Table[i] = slices.Delete(row, index, index+1)
	}
	s.Align = s.Align[:index] + s.Align[index+1:]
}

// dropIfEmpty drops a column that has only its header.
func (s *Section) dropIfEmpty(index int) {
	if !slices.ContainsFunc(s.Table[1:], func(row []string) bool { return row[index] != "" }) {
		s.dropColumn(index)
	}
}

// addNeuron adds a neuron's rows, with its name on the first.
func (s *Section) addNeuron(name string, rows [][]string) {
	for _, row := range rows {
		row = append([]string{name}, row...)
		s.Table, name = append(s.Table, append(row, make([]string, len(s.Align)-len(row))...)), ""
	}
}

func (s formatter) formatLayerTitle(layer int) string {
	kind, _, _ := strings.Cut(s.Layers[layer].Name, " ")
	return fmt.Sprintf("layer %d (%s)", layer+1, kind)
}

func (s formatter) formatForwardPass(layer int) Section {
	neurons, limit := s.Layers[layer].Neurons, s.getItemLimit(layer)
	section := Section{
		Title: "Forward through " + s.formatLayerTitle(layer), Align: "llrrrrrlr",
		Table: [][]string{{"neuron", "from", "input", "weight", "product", "sum", "normalized", "activation", "output"}},
	}
	shown := s.selectLargest(len(neurons), limit, func(n int) float32 { return neurons[n].Output })
	if len(shown) < len(neurons) {
		section.Text = s.summarizeLayer(neurons)
	}
	for _, n := range shown {
		neuron := &neurons[n]
		var rows [][]string
		links := s.selectLargest(len(neuron.Sources), limit, func(k int) float32 { return neuron.Products[k] })
		for _, k := range links {
			name, input := s.getLayerInput(layer, neuron.Sources[k])
			rows = append(rows, []string{name, s.formatValue(input), s.formatValue(neuron.Weights[k]), s.formatValue(neuron.Products[k])})
		}
		if more := len(neuron.Sources) - len(links); more > 0 {
			rest := 0.0
			for k, product := range neuron.Products {
				if !slices.Contains(links, k) {
					rest += float64(product)
				}
			}
			rows = append(rows, []string{fmt.Sprintf("%d more", more), "", "", s.formatNumber(rest)})
		}
		if neuron.Bias != nil || rows == nil {
			rows = append(rows, []string{"bias", "", "", s.formatOptional(neuron.Bias)})
		}
		last := &rows[len(rows)-1]
		*last = append(*last, s.formatValue(neuron.Sum), s.formatOptional(neuron.Normalised), string(neuron.Activation), s.formatValue(neuron.Output))
		section.addNeuron(neuron.Name, rows)
	}
	section.dropIfEmpty(6)
	return section
}

func (s formatter) summarizeLayer(neurons []Neuron) []string {
	low, high, zeroCount := neurons[0].Sum, neurons[0].Sum, 0
	for _, neuron := range neurons {
		low, high = min(low, neuron.Sum), max(high, neuron.Sum)
		if neuron.Output == 0 {
			zeroCount++
		}
	}
	text := fmt.Sprintf("%d neurons, with sums from %s to %s", len(neurons), s.formatValue(low), s.formatValue(high))
	if zeroCount > 0 {
		text += fmt.Sprintf("; %d of them output 0", zeroCount)
	}
	return []string{text + ".", fmt.Sprintf("The %d with the largest outputs are shown.", truncatedItemCount)}
}

func (s formatter) formatPrediction(a *Prediction) Section {
	section := Section{Title: "Prediction for " + a.Target}
	addLine := func(format string, args ...any) { section.Text = append(section.Text, fmt.Sprintf(format, args...)) }
	// The class to show is the one that a single output represents, or else the predicted one.
	class, subject := 0, a.Target
	if a.Classes != nil {
		if class = 1; len(a.Outputs) > 1 {
			class = slices.Index(a.Classes, a.Label)
		}
		subject = "P(" + a.Classes[class] + ")"
	}
	own := s.formatNumber(a.Members[s.Member-1].Values[class])
	switch {
	case a.Scale != nil:
		sum := s.formatNumber(a.Scale.Scale) + "*" + s.formatOperand(a.Outputs[0])
		if a.Scale.Center != 0 {
			sum = s.formatNumber(a.Scale.Center) + " + " + sum
		}
		if a.Scale.Log {
			sum = "exp(" + sum + ") - 1"
		}
		if a.Linear == nil {
			addLine("In the file's units the output is %s = %s.", sum, own)
			break
		}
		terms := []string{s.formatNumber(a.Scale.InverseTransform(float64(a.Outputs[0])))}
		addLine("In the file's units the output is %s = %s.", sum, terms[0])
		for _, term := range a.Linear {
			difference := phrase.JoinTerms([]string{formatNumberCell(term.Input), phrase.Digits(-term.Center, 12)})
			addLine("The linear term of %s is %s*(%s) = %s.", term.Name, phrase.Digits(term.Slope, encodingDigits), difference, s.formatNumber(term.Value))
			terms = append(terms, s.formatNumber(term.Value))
		}
		addLine("Together they give %s = %s.", phrase.JoinTerms(terms), own)
	case len(a.Outputs) > 1:
		addLine("Each output stands for a class, and %s is %s.", subject, own)
	case a.Classes != nil && !s.hasOutputActivation(nn.Step):
		addLine("The output is the probability that %s is %s.", a.Target, a.Classes[1])
	}
	if a.Fallback != "" {
		addLine("The networks have the weights that were selected for %s.", a.Fallback)
	}
	if s.Members > 1 {
		addLine("The %d networks give %s from %s; their weighted average is %s.", s.Members, subject, s.formatMemberRange(a, class), s.formatNumber(a.Average[class]))
		if s.All {
			section.Table, section.Align = [][]string{{"member", "weight", subject}}, "rrr"
			for i, member := range a.Members {
				section.Table = append(section.Table, []string{fmt.Sprint(i + 1), s.formatNumber(member.Weight), s.formatNumber(member.Values[class])})
			}
		}
	}
	if a.Sharpness != 0 {
		addLine("Temperature scaling raises each probability to the power %s and rescales them: %s is %s.", s.formatNumber(a.Sharpness), subject, s.formatNumber(a.Values[class]))
	}
	if a.Limited {
		addLine("%s was never negative in training, so %s is clamped to 0.", a.Target, s.formatNumber(a.Average[0]))
	}
	if a.Threshold > 0 {
		addLine("The prediction is %s when its probability is at least %s.", a.Positive, s.formatNumber(a.Threshold))
	}
	if a.Classes == nil {
		addLine("%s = %s", a.Target, s.formatNumber(a.Values[0]))
	} else {
		addLine("%s = %s", a.Target, a.Label)
	}
	return section
}

func (s formatter) formatMemberRange(a *Prediction, class int) string {
	low, high := math.Inf(1), math.Inf(-1)
	for _, member := range a.Members {
		low, high = min(low, member.Values[class]), max(high, member.Values[class])
	}
	return s.formatNumber(low) + " to " + s.formatNumber(high)
}

// hasOutputActivation reports whether an output neuron has the activation.
func (s formatter) hasOutputActivation(a nn.Activation) bool {
	return slices.ContainsFunc(s.Layers[len(s.Layers)-1].Neurons, func(n Neuron) bool { return n.Activation == a })
}
