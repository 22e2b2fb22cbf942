package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/table"
)

const classification, regression = "classification", "regression"

const maxTargets = 1000

// buildModel converts the chain to a model. It starts from a lamina.Build model of the same
// architecture, which supplies the resolved config and the losses.
func (im *importer) buildModel(c *chain, o Options) (*lamina.Model, error) {
	c, classes, err := im.appendOutputLayer(c, o)
	if err != nil {
		return nil, err
	}
	layers := c.listLayers()
	encoding, err := im.encodeInputs(c.inputs, o)
	if err != nil {
		return nil, err
	}
	first := *layers[0]
	if first.weights, first.biases, err = encoding.rewriteLayer(&im.budget, &first); err != nil {
		return nil, err
	}
	layers[0], o.Columns = &first, nil
	for _, column := range encoding.columns {
		if column.IsInput() {
			o.Columns = append(o.Columns, column.Name)
		}
	}
	if encoding.encoder.Image != nil && o.Targets == nil && classes != nil && (len(classes) > 2 || c.width() == 1) {
		o.Targets = []string{"label"} // as in an IDX file or a directory of images
	}
	config, err := buildConfig(layers, classes, o)
	if err != nil {
		return nil, err
	}
	template, err := lamina.Build(config)
	if err != nil {
		return nil, err
	}
	d := template.Description
	for _, target := range d.Schema.Targets() {
		encoding.columns = append(encoding.columns, *target)
	}
	if d.Schema, err = features.NewSchema(encoding.columns); err != nil {
		return nil, err
	}
	d.Schema.SetConversion(table.Info{}) // Files are read by the current rules, not those of version 1.
	member := &d.Members[0]
	member.Encoder = &encoding.encoder
	for t := range d.Heads {
		member.Encoder.Targets = append(member.Encoder.Targets, features.TargetScale{Center: c.shift[t], Scale: c.scale[t]})
	}
	n := member.Network
	n.Spec.Numbers, n.Params = member.Encoder.NumericInputCount(), nil
	for _, category := range member.Encoder.Categories {
		n.Spec.Categories = append(n.Spec.Categories, nn.Category{LevelCount: category.LevelCount})
	}
	for i, l := range layers {
		n.Spec.Layers[i].LayerNorm = l.gain != nil
		n.Params = append(n.Params, mapSlice(slices.Concat(l.weights, l.biases, l.gain, l.shift), toFloat32)...)
	}
	return lamina.NewModel(d)
}

func (im *importer) encodeInputs(inputs []input, o Options) (*inputEncoding, error) {
	shape, isChannelsLast, err := im.findImageLayout(o)
	if err != nil {
		return nil, err
	}
	if shape == [3]int{} {
		return im.encodeColumns(inputs, o.Columns)
	}
	return im.encodeImage(inputs, o, shape, isChannelsLast)
}

func formatNameCount(names []string) string {
	if len(names) == 1 {
		return "1 name is"
	}
	return strconv.Itoa(len(names)) + " names are"
}

// appendOutputLayer gives the chain the last layer that a model needs, and returns a classifier's sorted labels.
func (im *importer) appendOutputLayer(c *chain, o Options) (_ *chain, classes []string, err error) {
	isProbability := c.endsWith(nn.Softmax) || c.endsWith(nn.Sigmoid)
	if o.Task == regression && (o.Classes != nil || isProbability && c.last.isMulticlass()) {
		return nil, nil, errors.New("a network with classes or a softmax output is not a regression")
	}
	if o.Task == regression || (o.Task == "" && o.Classes == nil && !isProbability && !im.isClassifier) {
		if c.last == nil || c.last.activation == "" || c.last.negativeSlope != 0 || slices.Contains(c.scale, 0) {
			c, err = c.appendActivation(&im.budget, nn.Identity)
		}
		return c, nil, err
	}
	if !isProbability { // The outputs are logits.
		if c, err = c.appendActivation(&im.budget, []nn.Activation{nn.Sigmoid, nn.Softmax}[boolToInt(c.width() > 1)]); err != nil {
			return nil, nil, err
		}
	}
	classes = mapSlice(makeRange(2+boolToInt(c.last.isMulticlass())*(c.width()-2)), strconv.Itoa)
	if given := slices.Clone(o.Classes); given != nil || im.classes != nil {
		if given == nil {
			given = im.classes
		}
		if len(given) != len(classes) {
			return nil, nil, fmt.Errorf("each target of the network has %d classes, and %s given", len(classes), formatNameCount(given))
		}
		classes = given
	}
	if len(classes) < 2 || len(classes) > features.MaxClasses {
		return nil, nil, fmt.Errorf("a classifier has 2 to %d classes, not %d", features.MaxClasses, len(classes))
	}
	order := makeRange(len(classes))
	slices.SortFunc(order, func(a, b int) int { return strings.Compare(classes[a], classes[b]) })
	c, err = im.sortOutputs(c, order)
	return c, permute(classes, order), err
}

// isMulticlass reports whether the layer has an output for each class of one target.
func (l *layer) isMulticlass() bool { return l.activation == nn.Softmax || l.isOneVsRest }

// sortOutputs puts a classifier's outputs in the order of its sorted labels. Two classes
// share one output, the probability of the second.
func (im *importer) sortOutputs(c *chain, order []int) (*chain, error) {
	preActivations := *c.last
	preActivations.activation = ""
	logits := newChain(c.inputs, &preActivations, c.width())
	if !c.last.isMulticlass() {
		return logits.appendAffine([]float64{toFloat64(order[1] - order[0])}, []float64{0}).appendActivation(&im.budget, nn.Sigmoid)
	}
	logits, err := logits.foldAffine(&im.budget, true)
	if err != nil {
		return nil, err
	}
	l := logits.last
	rows := permute(slices.Collect(slices.Chunk(l.weights, len(l.weights)/len(order))), order)
	l.weights, l.biases, l.activation = slices.Concat(rows...), permute(l.biases, order), c.last.activation
	if len(order) == 2 {
		minus := func(a, b float64) float64 { return a - b }
		l.weights, l.biases, l.activation = zipSlices(rows[1], rows[0], minus), zipSlices(l.biases[1:], l.biases, minus), nn.Sigmoid
	}
	return newChain(logits.inputs, l, len(l.biases)), nil
}

// buildConfig is the config of a network with these layers.
func buildConfig(layers []*layer, classes []string, o Options) (lamina.Config, error) {
	config := lamina.Config{Inputs: o.Columns, Targets: o.Targets, Heads: map[string]lamina.HeadConfig{}}
	config.Hidden = lamina.Widths{}
	hidden, last := layers[:len(layers)-1], layers[len(layers)-1]
	for _, l := range hidden {
		if l.activation == nn.Softmax {
			return config, errors.New("it has a Softmax before its last layer")
		}
		config.Hidden, config.Activation = append(config.Hidden, len(l.biases)), append(config.Activation, cmp.Or(l.activation, nn.Identity))
	}
	if len(layers[0].biases)*len(o.Columns) > baseBudget+len(layers[0].weights) {
		return config, errors.New("it reads few of its many inputs")
	}
	targets := len(last.biases)
	if len(classes) > 2 {
		targets = 1
	}
	if targets > maxTargets {
		return config, fmt.Errorf("it has %d outputs, and the limit is %d unless they are classes", targets, maxTargets)
	}
	if o.Targets == nil {
		if config.Targets = []string{"y"}; targets > 1 {
			config.Targets = mapSlice(makeRange(targets), func(i int) string { return "y" + strconv.Itoa(i+1) })
		}
	}
	if len(config.Targets) != targets {
		return config, fmt.Errorf("the network predicts %s, and %s given; if its outputs are the scores of classes, set `classes` or `task` too",
			phrase.Count(targets, "target"), formatNameCount(config.Targets))
	}
	head := lamina.HeadConfig{Task: classification, Classes: classes, Output: lamina.Output{OutputActivation: last.activation}}
	if classes == nil {
		head.Task = regression
	}
	for _, target := range config.Targets {
		config.Heads[target] = head
	}
	return config, nil
}
