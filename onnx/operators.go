package onnx

import (
	"errors"
	"fmt"
	"math"
	"slices"

	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
)

// nodeCall is one node with its inputs. Each is a *tensor, a *symbol, a *labelValue, a
// *classProbabilities, or nil if omitted.
type nodeCall struct {
	*importer
	node *pb.NodeProto
	args []any
}

// listOperators returns the symbolic implementation of each supported operator.
func listOperators() map[string]func(*nodeCall) (any, error) {
	fixed := func(f func(float64) float64) func(*nodeCall) (any, error) {
		return func(c *nodeCall) (any, error) { return c.mapElements(f) }
	}
	pair := func(f func(a, b float64) float64) func(*nodeCall) (any, error) {
		return func(c *nodeCall) (any, error) { return c.arithmetic(f) }
	}
	return map[string]func(*nodeCall) (any, error){
		"Relu": fixed(newLeakyReLU(0)), "Sigmoid": fixed(sigmoid), "Tanh": fixed(math.Tanh), "Softplus": fixed(softplus), "Mish": fixed(mish),
		"Exp": fixed(exp), "Erf": fixed(math.Erf), "Sqrt": fixed(math.Sqrt), "Gelu": (*nodeCall).gelu, "Clip": (*nodeCall).clip,
		"Abs": fixed(math.Abs), "Not": fixed(func(z float64) float64 { return toFloat64(boolToInt(z == 0)) }),
		"Neg":        fixed(func(z float64) float64 { return -z }),
		"Reciprocal": fixed(func(z float64) float64 { return 1 / z }),
		"LeakyRelu":  func(c *nodeCall) (any, error) { return c.mapElements(newLeakyReLU(c.getNumber("alpha", 0.01))) },
		"Elu":        func(c *nodeCall) (any, error) { return c.mapElements(newELU(1, c.getNumber("alpha", 1))) },
		"Selu": func(c *nodeCall) (any, error) {
			return c.mapElements(newELU(c.getNumber("gamma", seluScale), c.getNumber("alpha", seluAlpha)))
		},

		"Add": pair(func(a, b float64) float64 { return a + b }), "Sub": pair(func(a, b float64) float64 { return a - b }),
		"Mul": pair(func(a, b float64) float64 { return a * b }), "Div": pair(func(a, b float64) float64 { return a / b }),
		"Greater": pair(func(a, b float64) float64 { return toFloat64(boolToInt(a > b)) }), "Where": (*nodeCall).where,

		"Gemm": (*nodeCall).gemm, "MatMul": (*nodeCall).gemm, "Softmax": (*nodeCall).softmax, "LogSoftmax": (*nodeCall).softmax,
		"BatchNormalization": (*nodeCall).batchNorm, "LayerNormalization": (*nodeCall).layerNorm,
		"Scaler": (*nodeCall).scaler, "Imputer": (*nodeCall).imputer, "Normalizer": (*nodeCall).normalizer,
		"OneHotEncoder": (*nodeCall).oneHotEncoder, "LabelEncoder": (*nodeCall).labelEncoder,
		"ReduceSum": (*nodeCall).reduceSum, "Binarizer": (*nodeCall).binarizer, "Slice": (*nodeCall).slice,
		"LinearRegressor": (*nodeCall).linearRegressor, "LinearClassifier": (*nodeCall).linearClassifier,

		"Identity": (*nodeCall).identity, "Dropout": (*nodeCall).identity, "Cast": (*nodeCall).cast, "Constant": (*nodeCall).constant,
		"Shape": (*nodeCall).shape, "Flatten": (*nodeCall).flatten, "Reshape": (*nodeCall).reshape, "Squeeze": (*nodeCall).squeeze,
		"Unsqueeze": (*nodeCall).unsqueeze, "Transpose": (*nodeCall).transpose, "Concat": (*nodeCall).concat,
		"Gather": (*nodeCall).gather, "ArrayFeatureExtractor": (*nodeCall).gather, "ArgMax": (*nodeCall).argMax, "ZipMap": (*nodeCall).zipMap,
	}
}

var errBranches = errors.New("it joins two branches, and Lamina's networks are one chain of layers")

func (c *nodeCall) arg(i int) any {
	if i < len(c.args) {
		return c.args[i]
	}
	return nil
}

func (c *nodeCall) getAttribute(name string) *pb.AttributeProto {
	for _, a := range c.node.Attribute {
		if a.GetName() == name {
			return a
		}
	}
	return nil
}

// getNumbers returns an attribute of one number or many, or else the defaults.
func (c *nodeCall) getNumbers(name string, defaults ...float64) []float64 {
	switch a := c.getAttribute(name); {
	case a == nil:
		return defaults
	case len(a.Floats)+len(a.Ints) > 0:
		return append(mapSlice(a.Floats, toFloat64), mapSlice(a.Ints, toFloat64)...)
	case a.GetType() == pb.AttributeProto_FLOATS || a.GetType() == pb.AttributeProto_INTS:
		return defaults
	default:
		return []float64{toFloat64(a.GetF()) + toFloat64(a.GetI())}
	}
}

func (c *nodeCall) getNumber(name string, fallback float64) float64 {
	return c.getNumbers(name, fallback)[0]
}

func (c *nodeCall) getString(name string) string { return string(c.getAttribute(name).GetS()) }

// getTensor returns an input that must be constant numbers. If it is left out, it is the default, if any.
func (c *nodeCall) getTensor(i int, defaults ...float64) (*tensor, error) {
	if c.arg(i) == nil && defaults != nil {
		return newVector(defaults), nil
	}
	if t, ok := c.arg(i).(*tensor); ok && len(t.numbers) > 0 {
		return t, nil
	}
	return nil, fmt.Errorf("its input %d must be constant numbers", i+1)
}

// getChain returns the first input, which must come from the graph's inputs, and its shape.
func (c *nodeCall) getChain() (*chain, []int, error) {
	f, ok := c.arg(0).(*symbol)
	if !ok {
		return nil, nil, errors.New("its first input must come from the network's inputs")
	}
	resolved, err := f.resolveChain(&c.budget)
	return resolved, f.shape, err
}

// getRowChain is getChain for an operator that needs the features along the last axis.
func (c *nodeCall) getRowChain() (*chain, []int, error) {
	from, shape, err := c.getChain()
	if err == nil && (len(shape) == 0 || shape[len(shape)-1] != from.width()) {
		err = fmt.Errorf("it reads the shape %v, and not a complete row of %d values at once", shape, from.width())
	}
	return from, shape, err
}

// mapElements applies a function to every value.
func (c *nodeCall) mapElements(f func(float64) float64) (any, error) {
	if x, ok := c.arg(0).(*symbol); ok {
		return x.withSamples(c.node.GetOpType(), mapSlice(x.getSamples(), f)), nil
	}
	t, err := c.getTensor(0)
	if err != nil {
		return nil, err
	}
	return &tensor{shape: t.shape, numbers: mapSlice(t.numbers, f)}, nil
}

func (c *nodeCall) gelu() (any, error) {
	if c.getString("approximate") == "tanh" {
		return nil, errors.New("Lamina has the exact GELU, not its tanh approximation") //nolint:staticcheck // A name.
	}
	return c.mapElements(gelu)
}

func (c *nodeCall) clip() (any, error) {
	low, lowErr := c.getTensor(1, c.getNumber("min", math.Inf(-1)))
	high, highErr := c.getTensor(2, c.getNumber("max", math.Inf(1)))
	if err := errors.Join(lowErr, highErr); err != nil {
		return nil, err
	}
	return c.mapElements(func(z float64) float64 { return min(max(z, low.numbers[0]), high.numbers[0]) })
}

// getSamples returns the values at samplePoints of the first n inputs, which must be scalars or
// symbols of one chain.
func (c *nodeCall) getSamples(n int) (operands [][]float64, symbols []*symbol, ok bool) {
	for i := range n {
		switch x := c.arg(i).(type) {
		case *symbol:
			if len(symbols) > 0 && (x.chain != symbols[0].chain || !slices.Equal(x.shape, symbols[0].shape)) {
				return nil, nil, false
			}
			operands, symbols = append(operands, x.getSamples()), append(symbols, x)
		case *tensor:
			if len(x.numbers) == 1 {
				operands = append(operands, slices.Repeat(x.numbers, len(samplePoints())))
			}
		}
	}
	return operands, symbols, len(operands) == n && len(symbols) > 0
}

func (c *nodeCall) where() (any, error) {
	if fill, ok := c.arg(1).(*tensor); ok && len(fill.texts) == 1 {
		return c.imputeText(fill.texts[0])
	}
	operands, symbols, ok := c.getSamples(3)
	if !ok {
		return nil, errBranches
	}
	chosen := mapSlice(makeRange(len(samplePoints())), func(i int) float64 { return operands[1+boolToInt(operands[0][i] == 0)][i] })
	return symbols[0].withSamples("Where", chosen, symbols[1:]...), nil
}

func zipSlices(a, b []float64, f func(a, b float64) float64) []float64 {
	return mapSlice(makeRange(len(a)), func(i int) float64 { return f(a[i], b[i]) })
}

func (c *nodeCall) arithmetic(f func(a, b float64) float64) (any, error) {
	if slices.ContainsFunc(c.args, func(arg any) bool { _, isSum := arg.(*rowSum); return isSum }) {
		return c.applyRowSum()
	}
	op := c.node.GetOpType()
	_, isLeftSymbol := c.arg(0).(*symbol)
	_, isRightSymbol := c.arg(1).(*symbol)
	if !isLeftSymbol && !isRightSymbol {
		return c.constantArithmetic(f)
	}
	// Adding a scalar to an affine function is a bias, even with one neuron.
	if operands, symbols, ok := c.getSamples(2); ok {
		_, _, isAffine := fitAffine(symbols[0].getSamples(), samplePoints())
		if len(symbols) == 2 || !isAffine || (op != "Add" && op != "Sub") {
			return symbols[0].withSamples(op, zipSlices(operands[0], operands[1], f), symbols[1:]...), nil
		}
	}
	if isLeftSymbol && isRightSymbol {
		return nil, errBranches
	}
	if op == "Greater" || (op == "Div" && isRightSymbol) {
		return nil, errors.New("it is not a scale or a shift")
	}
	if isRightSymbol {
		c.args = []any{c.args[1], c.args[0]}
	}
	from, shape, err := c.getChain()
	if err != nil {
		return nil, err
	}
	by, err := c.broadcastInput(1, from, shape)
	if err != nil {
		return nil, err
	}
	one, zero := []float64{1}, []float64{0}
	switch {
	case op == "Add":
		from = from.appendAffine(one, by)
	case op == "Sub" && isRightSymbol:
		from = from.appendAffine([]float64{-1}, by)
	case op == "Sub":
		from = from.appendAffine(one, scaleValues(by, -1))
	default:
		from = from.appendAffine(mapSlice(by, func(v float64) float64 { return f(1, v) }), zero)
	}
	return &symbol{chain: from, shape: shape}, nil
}

// broadcastInput broadcasts constant input i over one row of a symbol.
func (c *nodeCall) broadcastInput(i int, from *chain, shape []int, defaults ...float64) ([]float64, error) {
	t, err := c.getTensor(i, defaults...)
	if err != nil {
		return nil, err
	}
	if elementCount(shape) != from.width() {
		shape = append([]int{1}, shape[1:]...)
	}
	if elementCount(shape) != from.width() {
		return nil, errors.New("it reads a shape that mixes the rows of a batch")
	}
	return t.broadcast(shape)
}

func (c *nodeCall) constantArithmetic(f func(a, b float64) float64) (any, error) {
	a, leftErr := c.getTensor(0)
	b, rightErr := c.getTensor(1)
	if err := errors.Join(leftErr, rightErr); err != nil {
		return nil, err
	}
	shape := a.shape
	if len(b.numbers) > len(a.numbers) {
		shape = b.shape
	}
	left, leftErr := a.broadcast(shape)
	right, rightErr := b.broadcast(shape)
	if err := errors.Join(leftErr, rightErr); err != nil {
		return nil, err
	}
	return &tensor{shape: shape, numbers: zipSlices(left, right, f)}, nil
}
