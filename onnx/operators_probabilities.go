package onnx

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/lamina/lamina/nn"
)

// labelValue is a classifier's label output: the argmax of scores, or scores thresholded at 0.5.
type labelValue struct{ scores *chain }

// classProbabilities is a classifier's probability output. If scores has one output p, it is
// [1 - p, p]. Otherwise it is scores divided by their sum.
type classProbabilities struct{ scores *chain }

// rowSum is the sum of each row of a symbol whose values are positive.
type rowSum struct{ terms *symbol }

var errRowNorm = errors.New("it scales each row by its norm, which Lamina supports only for class probabilities")

// normalizeRows divides each row of x by its sum.
func (c *nodeCall) normalizeRows(x *symbol) (any, error) {
	from, err := x.resolveChain(&c.budget)
	if err != nil {
		return nil, err
	}
	if from.last == nil || from.width() < 2 || !from.isIdentityAffine() {
		return nil, errRowNorm
	}
	l := *from.last
	isAntisymmetric := func(v []float64) bool { return slices.Equal(v[:len(v)/2], scaleValues(v[len(v)/2:], -1)) }
	switch {
	case l.activation == nn.Softmax:
	case l.activation == nn.Exp:
		l.activation = nn.Softmax
	case l.activation == nn.Sigmoid && from.width() > 2:
		l.isOneVsRest = true
	case l.activation == nn.Sigmoid && l.gain == nil && isAntisymmetric(l.weights) && isAntisymmetric(l.biases):
		// The sigmoids of -z and z are the softmax of their halves.
		l.weights, l.biases, l.activation = scaleValues(l.weights, 0.5), scaleValues(l.biases, 0.5), nn.Softmax
	default:
		return nil, errRowNorm
	}
	normalized := newChain(from.inputs, &l, from.width())
	if l.isOneVsRest {
		return &classProbabilities{normalized}, nil
	}
	return &symbol{chain: normalized, shape: x.shape}, nil
}

func (c *nodeCall) normalizer() (any, error) {
	if _, ok := c.arg(0).(*classProbabilities); ok && c.getString("norm") == "L1" {
		return c.arg(0), nil
	}
	if x, ok := c.arg(0).(*symbol); ok && c.getString("norm") == "L1" {
		return c.normalizeRows(x)
	}
	return nil, errRowNorm
}

func (c *nodeCall) reduceSum() (any, error) {
	x, isSymbol := c.arg(0).(*symbol)
	axes, err := c.getAxes("axes")
	if err != nil {
		return nil, err
	}
	if !isSymbol || len(x.shape) != 2 || x.shape[1] != x.chain.width() || len(axes) != 1 || clampIndex(axes[0], 2) != 1 ||
		c.getNumber("keepdims", 1) == 0 || x.samples == nil || slices.Min(x.samples) < 0 {
		return nil, errors.New("it is not the sum of a row's class probabilities")
	}
	return &rowSum{x}, nil
}

// applyRowSum implements x / sum(x), and sum(x) + 0, which skl2onnx writes to avoid dividing by zero.
func (c *nodeCall) applyRowSum() (any, error) {
	if addend, ok := c.arg(1).(*tensor); ok && c.node.GetOpType() == "Add" && slices.Equal(addend.numbers, []float64{0}) {
		return c.arg(0), nil
	}
	x, isSymbol := c.arg(0).(*symbol)
	sum, isSum := c.arg(1).(*rowSum)
	if !isSymbol || !isSum || c.node.GetOpType() != "Div" || x.chain != sum.terms.chain || !slices.Equal(x.samples, sum.terms.samples) {
		return nil, errRowNorm
	}
	return c.normalizeRows(x)
}

// linearClassifier has two results: the label, then the probabilities.
func (c *nodeCall) linearClassifier() (any, error) {
	scores, err := c.linear()
	if err != nil {
		return nil, err
	}
	c.classes = c.getLabels("classlabels_strings", "classlabels_ints")
	activation := map[string]nn.Activation{"SOFTMAX": nn.Softmax, "LOGISTIC": nn.Sigmoid}[c.getString("post_transform")]
	if activation == "" {
		return nil, errors.New("it is not a logistic regression, so it has no class probabilities")
	}
	activated, err := scores.chain.appendActivation(&c.budget, activation)
	if err != nil {
		return nil, err
	}
	probabilities, err := c.normalizeRows(&symbol{chain: activated, shape: scores.shape})
	if err != nil {
		return nil, err
	}
	label, err := (&nodeCall{c.importer, c.node, []any{probabilities}}).getLabel()
	return []any{label, probabilities}, err
}

func (c *nodeCall) zipMap() (any, error) {
	c.classes = c.getLabels("classlabels_strings", "classlabels_int64s")
	return c.identity()
}

// getLabel returns the label that the first input's scores predict.
func (c *nodeCall) getLabel() (*labelValue, error) {
	if probabilities, ok := c.arg(0).(*classProbabilities); ok {
		return &labelValue{probabilities.scores}, nil
	}
	from, _, err := c.getRowChain()
	return &labelValue{from}, err
}

func (c *nodeCall) argMax() (any, error) {
	label, err := c.getLabel()
	if x, ok := c.arg(0).(*symbol); ok {
		err = cmp.Or(err, c.checkFeatureAxis(x.shape, 0))
	}
	return label, err
}

// binarizer implements the labels of a multilabel classifier.
func (c *nodeCall) binarizer() (any, error) {
	label, err := c.getLabel()
	if err == nil && (!label.scores.endsWith(nn.Sigmoid) || c.getNumber("threshold", 0) != 0.5) {
		err = errors.New("it must threshold the network's sigmoid outputs at 0.5")
	}
	return label, err
}

// joinBinaryProbabilities recognizes Concat(1 - p, p).
func (c *nodeCall) joinBinaryProbabilities(symbols []*symbol) (any, error) {
	if len(symbols) != 2 || symbols[0].chain != symbols[1].chain || symbols[0].chain.width() != 1 {
		return nil, errBranches
	}
	if scale, shift, fits := fitAffine(symbols[0].getSamples(), symbols[1].getSamples()); !fits || math.Abs(scale+1)+math.Abs(shift-1) > 1e-6 {
		return nil, errBranches
	}
	positive, err := symbols[1].resolveChain(&c.budget)
	return &classProbabilities{positive}, err
}
