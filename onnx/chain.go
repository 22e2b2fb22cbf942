package onnx

import (
	"errors"
	"math"
	"slices"

	"github.com/lamina/lamina/nn"
)

// chain is the network that the graph has described so far. It is immutable, so several values may
// share it. Its result is scale*x + shift for each output x of its last layer; this pending affine
// transform is folded into the next operator.
type chain struct {
	inputs       []input
	last         *layer // nil while x is the inputs themselves
	scale, shift []float64
}

// input is one of the graph's columns, with what is done to it before the first layer.
type input struct {
	slot               int
	scale, shift, fill float64         // fill is NaN unless the graph has a value for a missing cell
	lookup             *categoryLookup // if set, the column is a category and the value is looked up
	imputation         *imputation     // of a text column
	isCode             bool            // it was cast to an integer, so only a lookup may read it
}

// layer is a dense layer. Until it has an activation, an affine transform can be folded into it.
type layer struct {
	previous        *layer
	weights, biases []float64 // [out, in] and [out]
	gain, shift     []float64 // of layer normalization
	activation      nn.Activation
	// A leaky ReLU with a slope that package nn lacks is relu(z) - leak*relu(-z). The
	// second half of such a layer's neurons hold -z.
	negativeSlope float64
	isOneVsRest   bool // its sigmoid outputs are divided by their sum
}

func newChain(inputs []input, last *layer, width int) *chain {
	return &chain{inputs, last, slices.Repeat([]float64{1}, width), make([]float64, width)}
}

func (c *chain) width() int { return len(c.scale) }

// isIdentityAffine reports whether the pending affine transform is the identity.
func (c *chain) isIdentityAffine() bool {
	return !slices.ContainsFunc(c.scale, func(v float64) bool { return v != 1 }) && !slices.ContainsFunc(c.shift, func(v float64) bool { return v != 0 })
}

// endsWith reports whether the chain's results are the outputs of activation a.
func (c *chain) endsWith(a nn.Activation) bool {
	return c.last != nil && c.last.activation == a && c.isIdentityAffine()
}

// appendAffine returns the chain followed by scale*x + shift. Either may have one value for all.
func (c *chain) appendAffine(scale, shift []float64) *chain {
	next := newChain(c.inputs, c.last, c.width())
	for i := range next.scale {
		by := scale[i%len(scale)]
		next.scale[i], next.shift[i] = by*c.scale[i], by*c.shift[i]+shift[i%len(shift)]
	}
	return next
}

// appendDense returns the chain followed by a layer with no activation. It retains weights, which are
// [out, width].
func (c *chain) appendDense(weights []float64) *chain {
	width, inputs := c.width(), c.inputs
	l := &layer{previous: c.last, weights: weights, biases: make([]float64, len(weights)/width)}
	scale, shift := slices.Clone(c.scale), slices.Clone(c.shift)
	if c.last == nil {
		// Scaling stays in the encoder, where it is exact and helps further training.
		inputs = slices.Clone(inputs)
		for i := range inputs {
			if inputs[i].scale = 1; scale[i] != 0 {
				inputs[i].scale, inputs[i].shift, scale[i], shift[i] = scale[i], shift[i], 1, 0
			}
		}
	}
	for i, weight := range weights {
		l.biases[i/width] += weight * shift[i%width]
		weights[i] *= scale[i%width]
	}
	if c.last != nil && c.last.negativeSlope != 0 {
		l.weights = nil
		for row := range slices.Chunk(weights, width) {
			l.weights = append(append(l.weights, row...), scaleValues(row, -c.last.negativeSlope)...)
		}
	}
	return newChain(inputs, l, len(l.biases))
}

func scaleValues(values []float64, by float64) []float64 {
	return mapSlice(values, func(v float64) float64 { return v * by })
}

// foldAffine returns an equivalent chain that ends in an unshared layer with no activation and no
// pending affine transform. If there is no such layer, or it is normalized and withoutNorm is set, an
// identity layer is appended.
func (c *chain) foldAffine(b *budget, withoutNorm bool) (*chain, error) {
	width := c.width()
	if c.last == nil || c.last.activation != "" || (withoutNorm && c.last.gain != nil) {
		if err := b.reserve(width, width); err != nil {
			return nil, err
		}
		identity := make([]float64, width*width)
		for i := range width {
			identity[i*width+i] = 1
		}
		return c.appendDense(identity), nil
	}
	l := *c.last
	weights, biases := &l.weights, &l.biases
	if l.gain != nil {
		weights, biases = &l.gain, &l.shift
	}
	if err := b.reserve(len(*weights)); err != nil {
		return nil, err
	}
	*weights, *biases = slices.Clone(*weights), slices.Clone(*biases)
	for i := range *weights {
		(*weights)[i] *= c.scale[i/(len(*weights)/width)]
	}
	for i, bias := range *biases {
		(*biases)[i] = bias*c.scale[i] + c.shift[i]
	}
	return newChain(c.inputs, &l, width), nil
}

func (c *chain) appendActivation(b *budget, a nn.Activation) (*chain, error) {
	next, err := c.foldAffine(b, false)
	if err == nil {
		next.last.activation = a
	}
	return next, err
}

func (c *chain) appendLeakyReLU(b *budget, negativeSlope float64) (*chain, error) {
	next, err := c.foldAffine(b, true)
	if err == nil {
		l := next.last
		l.weights, l.biases = append(l.weights, scaleValues(l.weights, -1)...), append(l.biases, scaleValues(l.biases, -1)...)
		l.activation, l.negativeSlope = nn.ReLU, negativeSlope
	}
	return next, err
}

// appendLayerNorm appends layer normalization. Scaling the pre-activations converts any epsilon to
// nn.NormEpsilon.
func (c *chain) appendLayerNorm(b *budget, epsilon float64) (*chain, error) {
	next, err := c.appendAffine([]float64{math.Sqrt(nn.NormEpsilon / epsilon)}, []float64{0}).foldAffine(b, true)
	if err == nil {
		next.last.gain, next.last.shift = slices.Clone(next.scale), slices.Clone(next.shift)
	}
	return next, err
}

// selectInputs selects among the inputs of a chain that has no layer yet.
func (c *chain) selectInputs(indexes []int) *chain {
	return &chain{permute(c.inputs, indexes), nil, permute(c.scale, indexes), permute(c.shift, indexes)}
}

// selectOutputs returns the chain whose results are those at indexes.
func (c *chain) selectOutputs(b *budget, indexes []int) (_ *chain, err error) {
	switch {
	case len(indexes) > maxWidth:
		return nil, errors.New("it selects too many values")
	case c.last == nil:
		return c.selectInputs(indexes), nil
	case c.last.activation == nn.Softmax && (c.width() != 2 || len(indexes) != 1 || c.last.gain != nil):
		return nil, errors.New("it selects among the outputs of a Softmax; export all of them")
	case c.last.gain != nil || c.last.negativeSlope != 0: // A result then depends on several neurons.
		if c, err = c.foldAffine(b, true); err != nil {
			return nil, err
		}
	}
	l := *c.last
	rows := slices.Collect(slices.Chunk(l.weights, len(l.weights)/c.width()))
	if err := b.reserve(len(indexes), len(rows[0])); err != nil {
		return nil, err
	}
	if i := indexes[0]; l.activation == nn.Softmax { // One of two is the sigmoid of the difference.
		l.weights, l.biases = zipSlices(rows[i], rows[1-i], func(a, b float64) float64 { return a - b }), []float64{l.biases[i] - l.biases[1-i]}
		l.activation = nn.Sigmoid
	} else {
		l.weights, l.biases = slices.Concat(permute(rows, indexes)...), permute(l.biases, indexes)
	}
	return &chain{c.inputs, &l, permute(c.scale, indexes), permute(c.shift, indexes)}, nil
}

// listLayers lists the chain's layers from the first.
func (c *chain) listLayers() (all []*layer) {
	for l := c.last; l != nil; l = l.previous {
		all = append(all, l)
	}
	slices.Reverse(all)
	return all
}
