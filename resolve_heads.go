package lamina

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// activationRange holds the outputs that cannot take every value.
var activationRange = map[nn.Activation][2]float64{
	nn.Sigmoid: {0, 1}, nn.Tanh: {-1, 1},
	nn.ReLU: {0, math.Inf(1)}, nn.Softplus: {0, math.Inf(1)}, nn.Exp: {0, math.Inf(1)},
}

// resolveHeads moves every output setting into Heads, complete for each target.
func (c *Config) resolveHeads(p problem) error {
	targets := p.schema.Targets()
	heads := make(map[string]HeadConfig, len(targets))
	var names List[string]
	var anyClass, anyNumber bool
	for _, column := range targets {
		isClass := column.Kind == features.Category
		anyClass, anyNumber = anyClass || isClass, anyNumber || !isClass
	}
	metricApplies := c.Metric == ""
	for i, column := range targets {
		// The config's spelling of a name may differ in case from the file's.
		given := column.Name
		if i < len(c.Targets) {
			given = c.Targets[i]
		}
		shared := c.Output
		if anyClass && anyNumber {
			shared = shared.filterForTarget(column)
		}
		head := overlay(HeadConfig{Output: shared}, c.Heads[given])
		head.OutputActivation = cmp.Or(head.OutputActivation, c.wiredOutputActivation(i, len(targets)))
		if head.OutputActivation == "" && c.Optimizer == fit.Perceptron {
			head.OutputActivation = nn.Step
		}
		var err error
		if column.Kind == features.Category {
			err = head.resolveClassification(column, c.Metric)
			if head.Positive == "" && len(column.Levels) == 2 && p.classWeights != nil {
				head.Positive = column.Levels[postprocess.ChoosePositive([2]string(column.Levels), [2]float64(p.classWeights[i]))]
			}
		} else {
			err = head.resolveRegression(column, c.Metric)
		}
		if err != nil {
			return configErrorf("target %q: %v", column.Name, err)
		}
		metricApplies = metricApplies || (metrics.Get(c.Metric).Task == metrics.ClassificationTask) == (column.Kind == features.Category)
		heads[column.Name], names = head, append(names, column.Name)
	}
	c.Targets, c.Task, c.Output, c.Heads = names, "", Output{}, heads
	return conflict(!metricApplies, "the metric "+c.Metric+" does not fit this task; `task` says whether the target is a class or a number")
}

// filterForTarget keeps the shared settings that apply to one target among mixed ones.
func (o Output) filterForTarget(column *features.Column) Output {
	isClass := column.Kind == features.Category
	if isClass != train.IsCrossEntropy(o.Loss) {
		o.Loss = ""
	}
	if isClass {
		return Output{Loss: o.Loss, Balanced: o.Balanced, ClassWeights: o.ClassWeights, Positive: o.Positive, Threshold: o.Threshold}
	}
	o.Balanced, o.ClassWeights, o.Positive, o.Threshold = nil, nil, "", ""
	return o
}

// wiredOutputActivation is the activation that the last hand-wired layer gives one of the targets.
func (s *Settings) wiredOutputActivation(target, targets int) nn.Activation {
	if len(s.Layers) == 0 {
		return ""
	}
	last := s.Layers[len(s.Layers)-1]
	if len(last.Neurons) == targets || (targets == 1 && len(last.Neurons) > 0) {
		return cmp.Or(last.Neurons[target].Activation, last.Activation)
	}
	return last.Activation
}

func (h *HeadConfig) resolveClassification(column *features.Column, metric string) error {
	h.Task, h.Classes = classification, slices.Clone(column.Levels)
	binary := len(column.Levels) == 2
	canonical, entropy := nn.Softmax, nn.CrossEntropy
	if binary {
		canonical, entropy = nn.Sigmoid, nn.BinaryCrossEntropy
	}
	// Two classes share one output, for which sigmoid is softmax.
	if h.OutputActivation == "" || h.OutputActivation == nn.Softmax {
		h.OutputActivation = canonical
	}
	switch {
	case h.OutputActivation == canonical && (h.Loss == "" || train.IsCrossEntropy(h.Loss)):
		h.Loss = entropy
	case train.IsCrossEntropy(h.Loss):
		return configErrorf("cross-entropy needs a %s output, not %s", canonical, h.OutputActivation)
	case h.Loss == "":
		h.Loss = nn.Squared
	case h.Loss != nn.Squared && h.Loss != nn.HalfSum:
		return configErrorf("the %s loss is for numbers, and this target is a class; add `task: regression` or choose another loss", h.Loss)
	}
	if metric == "balanced_accuracy" && h.ClassWeights == nil {
		h.Balanced = cmp.Or(h.Balanced, new(true))
	}
	if metric == "f1" && binary {
		h.Threshold = cmp.Or(h.Threshold, "f1")
	}
	labels := slices.Sorted(maps.Keys(h.ClassWeights))
	if h.Positive != "" {
		labels = append(labels, h.Positive)
	}
	for _, label := range labels {
		if !slices.Contains(column.Levels, label) {
			return configErrorf("no class is called %q (there are %s)%s", label,
				strings.Join(column.Levels[:min(10, len(column.Levels))], ", "), suggest.DidYouMean(label, column.Levels))
		}
	}
	return cmp.Or(
		conflict(!binary && h.Positive+h.Threshold != "", "a positive class and a threshold need exactly two classes"),
		conflict(h.Quantile != nil || h.HuberDelta != nil, "quantile and huber_delta are for numbers, and this target is a class"))
}

func (h *HeadConfig) resolveRegression(column *features.Column, metric string) error {
	h.Task = regression
	switch {
	case h.Loss != "":
	case h.Quantile != nil || metric == "pinball":
		h.Loss = nn.Quantile
	case h.HuberDelta != nil:
		h.Loss = nn.Huber
	case metric == "mae":
		h.Loss = nn.Absolute
	default:
		h.Loss = nn.Squared
	}
	switch h.Loss {
	case nn.Quantile:
		h.Quantile = cmp.Or(h.Quantile, new(0.5))
	case nn.Huber:
		h.HuberDelta = cmp.Or(h.HuberDelta, new(1.0))
	case nn.Poisson:
		h.OutputActivation = cmp.Or(h.OutputActivation, nn.Exp)
	}
	h.OutputActivation = cmp.Or(h.OutputActivation, nn.Identity)
	if bounds, bounded := activationRange[h.OutputActivation]; bounded && (column.Min < bounds[0] || column.Max > bounds[1]) {
		return configErrorf("its values run from %g to %g, which a %s output (%g to %g) cannot reach",
			column.Min, column.Max, h.OutputActivation, bounds[0], bounds[1])
	}
	const isNumber = ", and this target is a number; add `task: classification` if it is not"
	return cmp.Or(
		conflict(train.IsCrossEntropy(h.Loss) || h.OutputActivation == nn.Softmax || h.OutputActivation == nn.Step,
			"cross-entropy, softmax and step outputs are for classes"+isNumber),
		conflict(valueOf(h.Balanced) || h.ClassWeights != nil || h.Positive+h.Threshold != "",
			"class weights, a positive class and a threshold are for classes"+isNumber),
		conflict(metric == "pinball" && h.Loss != nn.Quantile, "the metric pinball needs the quantile loss"),
		conflict((h.Loss == nn.Poisson || metric == "rmsle") && column.Min < 0,
			"it has negative values, which the poisson loss and rmsle do not allow"))
}
