package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/nn"
)

// newDenseSymbol adds a layer with these [out, in] weights and biases.
func newDenseSymbol(from *chain, shape []int, weights, biases []float64) (*symbol, error) {
	out := len(weights) / from.width()
	if out < 1 || out > maxWidth || len(weights) != out*from.width() || (len(biases) != 1 && len(biases) != out) {
		return nil, fmt.Errorf("its %d weights and %d biases do not fit %d inputs", len(weights), len(biases), from.width())
	}
	return &symbol{chain: from.appendDense(weights).appendAffine([]float64{1}, biases), shape: append(slices.Clone(shape[:len(shape)-1]), out)}, nil
}

// gemm also serves for MatMul, which is Gemm with every default.
func (c *nodeCall) gemm() (any, error) {
	if x, ok := c.arg(0).(*symbol); ok && c.getNumber("transA", 0) != 0 {
		if len(x.shape) != 2 || x.shape[1] != 1 {
			return nil, errors.New("it transposes the rows of a batch")
		}
		c.args[0] = x.withShape([]int{1, x.shape[0]})
	}
	if _, ok := c.arg(1).(*symbol); ok {
		return nil, errors.New("its second input must be the weights, stored in the file")
	}
	from, shape, rowsErr := c.getRowChain()
	w, weightsErr := c.getTensor(1)
	b, biasesErr := c.getTensor(2, 0)
	if err := cmp.Or(rowsErr, weightsErr, biasesErr); err != nil {
		return nil, err
	}
	isVector := len(w.shape) == 1 && c.node.GetOpType() == "MatMul" // The result then has no feature axis.
	if isVector {
		w = &tensor{shape: []int{w.shape[0], 1}, numbers: w.numbers}
	}
	in := boolToInt(c.getNumber("transB", 0) != 0)
	if len(w.shape) != 2 || w.shape[in] != from.width() {
		return nil, fmt.Errorf("weights of shape %v do not fit %d inputs", w.shape, from.width())
	}
	biases, err := b.broadcast([]int{1, w.shape[1-in]})
	if err != nil {
		return nil, err
	}
	weights := transposeValues(w.numbers, w.shape, []int{1 - in, in})
	result, err := newDenseSymbol(from, shape, scaleValues(weights, c.getNumber("alpha", 1)), scaleValues(biases, c.getNumber("beta", 1)))
	if err == nil && isVector && len(shape) > 1 {
		result.shape = shape[:len(shape)-1]
	}
	return result, err
}

// checkFeatureAxis checks that the operator's axis is the feature axis.
func (c *nodeCall) checkFeatureAxis(shape []int, fallback int) error {
	if index := clampToInt(c.getNumber("axis", toFloat64(fallback))); index != -1 && index != len(shape)-1 {
		return fmt.Errorf("it works along axis %d, and not along a row", index)
	}
	return nil
}

// softmax also handles LogSoftmax, because a model outputs probabilities.
func (c *nodeCall) softmax() (any, error) {
	from, shape, err := c.getRowChain()
	if err = cmp.Or(err, c.checkFeatureAxis(shape, -1)); err != nil {
		return nil, err
	}
	from, err = from.appendActivation(&c.budget, nn.Softmax)
	return &symbol{chain: from, shape: shape}, err
}

func (c *nodeCall) batchNorm() (any, error) {
	from, shape, err := c.getChain()
	if err != nil {
		return nil, err
	}
	if len(shape) < 2 || c.getNumber("training_mode", 0) != 0 {
		return nil, errors.New("it is not in evaluation mode with a batch axis")
	}
	var parts [4][]float64 // gain, shift, mean, variance
	for i := range parts {
		if t, ok := c.arg(i + 1).(*tensor); ok && len(t.shape) == 1 {
			c.args[i+1] = &tensor{shape: append([]int{t.shape[0]}, slices.Repeat([]int{1}, len(shape)-2)...), numbers: t.numbers}
		}
		if parts[i], err = c.broadcastInput(i+1, from, shape); err != nil {
			return nil, err
		}
	}
	epsilon := c.getNumber("epsilon", 1e-5)
	scale := zipSlices(parts[0], parts[3], func(gain, variance float64) float64 { return gain / math.Sqrt(variance+epsilon) })
	return &symbol{chain: from.appendAffine([]float64{1}, scaleValues(parts[2], -1)).appendAffine(scale, parts[1]), shape: shape}, nil
}

func (c *nodeCall) layerNorm() (any, error) {
	from, shape, err := c.getRowChain()
	if err = cmp.Or(err, c.checkFeatureAxis(shape, -1)); err != nil {
		return nil, err
	}
	gain, gainErr := c.broadcastInput(1, from, shape)
	shift, shiftErr := c.broadcastInput(2, from, shape, 0)
	from, err = from.appendLayerNorm(&c.budget, c.getNumber("epsilon", 1e-5))
	if err = cmp.Or(gainErr, shiftErr, err); err != nil {
		return nil, err
	}
	return &symbol{chain: from.appendAffine(gain, shift), shape: shape}, nil
}

// broadcastAttribute returns an attribute that has one number, or one for each of a row.
func (c *nodeCall) broadcastAttribute(name string, from *chain, fallback float64) ([]float64, error) {
	return newVector(c.getNumbers(name, fallback)).broadcast([]int{from.width()})
}

func (c *nodeCall) scaler() (any, error) {
	from, shape, err := c.getRowChain()
	if err != nil {
		return nil, err
	}
	offset, offsetErr := c.broadcastAttribute("offset", from, 0)
	scale, scaleErr := c.broadcastAttribute("scale", from, 1)
	if err := cmp.Or(offsetErr, scaleErr); err != nil {
		return nil, err
	}
	return &symbol{chain: from.appendAffine([]float64{1}, scaleValues(offset, -1)).appendAffine(scale, []float64{0}), shape: shape}, nil
}

func (c *nodeCall) imputer() (any, error) {
	from, shape, err := c.getRowChain()
	if err != nil {
		return nil, err
	}
	if from.last != nil || !math.IsNaN(c.getNumber("replaced_value_float", 0)) {
		return nil, errors.New("it must replace NaN, in the network's inputs")
	}
	fills, err := c.broadcastAttribute("imputed_value_floats", from, 0)
	next := &chain{slices.Clone(from.inputs), nil, from.scale, from.shift}
	for i, fill := range fills {
		if math.IsNaN(next.inputs[i].fill) && next.inputs[i].lookup == nil {
			next.inputs[i].fill = (fill - from.shift[i]) / from.scale[i]
		}
	}
	return &symbol{chain: next, shape: shape}, err
}

func (c *nodeCall) linear() (*symbol, error) {
	from, shape, err := c.getRowChain()
	if err != nil {
		return nil, err
	}
	return newDenseSymbol(from, shape, c.getNumbers("coefficients"), c.getNumbers("intercepts", 0))
}

func (c *nodeCall) linearRegressor() (any, error) {
	if transform := cmp.Or(c.getString("post_transform"), "NONE"); transform != "NONE" {
		return nil, fmt.Errorf("it ends in %q", transform)
	}
	return c.linear()
}
