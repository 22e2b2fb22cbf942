package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
)

func (c *nodeCall) identity() (any, error) {
	if training, ok := c.arg(2).(*tensor); ok && slices.Contains(training.numbers, 1) {
		return nil, errors.New("it is in training mode; export the network in evaluation mode")
	}
	return c.arg(0), nil
}

func (c *nodeCall) cast() (any, error) {
	to := pb.TensorProto_DataType(clampToInt(c.getNumber("to", 0)))
	if _, isLabel := c.arg(0).(*labelValue); isLabel || to == pb.TensorProto_FLOAT || to == pb.TensorProto_DOUBLE {
		return c.arg(0), nil
	}
	if _, isConstant := c.arg(0).(*tensor); isConstant && (to == pb.TensorProto_INT32 || to == pb.TensorProto_INT64) {
		return c.mapElements(math.Trunc)
	}
	if _, isSum := c.arg(0).(*rowSum); isSum && to == pb.TensorProto_BOOL {
		return &tensor{numbers: []float64{1}}, nil // A sum of probabilities is not zero.
	}
	if to == pb.TensorProto_INT32 || to == pb.TensorProto_INT64 || to == pb.TensorProto_STRING || to == pb.TensorProto_BOOL {
		if codes, ok := c.castCategories(to == pb.TensorProto_BOOL); ok {
			return codes, nil
		}
	}
	return nil, fmt.Errorf("it turns values into %v", to)
}

func (c *nodeCall) constant() (any, error) {
	if value := c.getAttribute("value").GetT(); value != nil {
		return c.decodeTensor(value)
	}
	if one := slices.Concat(c.getNumbers("value_float"), c.getNumbers("value_int")); len(one) == 1 {
		return &tensor{numbers: one}, nil
	}
	return newVector(slices.Concat(c.getNumbers("value_floats"), c.getNumbers("value_ints"))), nil
}

func shapeOf(value any) []int {
	switch x := value.(type) {
	case *tensor:
		return x.shape
	case *symbol:
		return x.shape
	}
	return nil
}

// clampIndex converts an axis or index, which may be negative, and clamps it to [0, n].
func clampIndex(v float64, n int) int {
	if v < 0 {
		v += toFloat64(n)
	}
	return min(max(clampToInt(v), 0), n)
}

func (c *nodeCall) shape() (any, error) {
	shape := shapeOf(c.arg(0))
	shape = shape[:clampIndex(c.getNumber("end", maxRank), len(shape))]
	return newVector(mapSlice(shape[clampIndex(c.getNumber("start", 0), len(shape)):], toFloat64)), nil
}

func (f *symbol) withShape(shape []int) *symbol {
	next := *f
	next.shape = shape
	return &next
}

// reshapeInput returns the first input with its values in the same order.
func (c *nodeCall) reshapeInput(shape []int) (any, error) {
	if label, ok := c.arg(0).(*labelValue); ok {
		return label, nil
	}
	values := 1.0
	for _, dimension := range shape {
		values *= toFloat64(max(dimension, 0))
	}
	if old := shapeOf(c.arg(0)); len(shape) > maxRank || values == 0 || values != toFloat64(elementCount(old)) {
		return nil, fmt.Errorf("the shape %v cannot become %v", old, shape[:min(len(shape), maxRank+1)])
	}
	switch x := c.arg(0).(type) {
	case *tensor:
		return &tensor{shape, x.numbers, x.texts}, nil
	case *symbol:
		return x.withShape(shape), nil
	}
	return nil, errors.New("its input has no shape")
}

func (c *nodeCall) flatten() (any, error) {
	shape := shapeOf(c.arg(0))
	index := clampIndex(c.getNumber("axis", 1), len(shape))
	return c.reshapeInput([]int{elementCount(shape[:index]), elementCount(shape[index:])})
}

// getAxes returns a list that later versions of ONNX moved from an attribute to the second input.
func (c *nodeCall) getAxes(name string) ([]float64, error) {
	list := c.getNumbers(name)
	if t, ok := c.arg(1).(*tensor); ok {
		list = t.numbers
	} else if c.arg(1) != nil {
		return nil, fmt.Errorf("its %s must be constant", name)
	}
	if len(list) > maxRank {
		return nil, fmt.Errorf("it has more than %d axes", maxRank)
	}
	return list, nil
}

func (c *nodeCall) reshape() (any, error) {
	dimensions, err := c.getAxes("shape")
	if err != nil {
		return nil, err
	}
	old, shape := shapeOf(c.arg(0)), mapSlice(dimensions, clampToInt)
	for i := range min(len(old), len(shape)) {
		shape[i] = cmp.Or(shape[i], old[i])
	}
	if free := slices.Index(shape, -1); free >= 0 {
		shape[free] = 1
		shape[free] = elementCount(old) / max(1, elementCount(shape))
	}
	return c.reshapeInput(shape)
}

func (c *nodeCall) squeeze() (any, error) {
	axes, err := c.getAxes("axes")
	if err != nil {
		return nil, err
	}
	var shape []int
	old := shapeOf(c.arg(0))
	for i, dimension := range old {
		if dimension != 1 || (axes != nil && !slices.ContainsFunc(axes, func(index float64) bool { return clampIndex(index, len(old)) == i })) {
			shape = append(shape, dimension)
		}
	}
	return c.reshapeInput(shape)
}

func (c *nodeCall) unsqueeze() (any, error) {
	axes, err := c.getAxes("axes")
	if err != nil {
		return nil, err
	}
	shape := slices.Clone(shapeOf(c.arg(0)))
	for _, index := range slices.Sorted(slices.Values(mapSlice(axes, func(index float64) int { return clampIndex(index, len(shape)+len(axes)) }))) {
		shape = slices.Insert(shape, min(index, len(shape)), 1)
	}
	return c.reshapeInput(shape)
}

func (c *nodeCall) transpose() (any, error) {
	shape := shapeOf(c.arg(0))
	order := mapSlice(c.getNumbers("perm"), clampToInt)
	if len(order) == 0 {
		order = makeRange(len(shape))
		slices.Reverse(order)
	}
	if !slices.Equal(slices.Sorted(slices.Values(order)), makeRange(len(shape))) {
		return nil, fmt.Errorf("its order of axes does not fit the shape %v", shape)
	}
	if slices.IsSorted(slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return shape[axis] == 1 })) {
		return c.reshapeInput(permute(shape, order))
	}
	if t, err := c.getTensor(0); err == nil {
		return &tensor{shape: permute(shape, order), numbers: transposeValues(t.numbers, shape, order)}, nil
	}
	from, _, err := c.getChain()
	if err != nil {
		return nil, err
	}
	if from.last != nil || (elementCount(shape) != from.width() && (order[0] != 0 || elementCount(shape[1:]) != from.width())) {
		return nil, errors.New("it reorders values other than one row's inputs")
	}
	row := slices.Clone(shape)
	if elementCount(shape) != from.width() {
		row[0] = 1
	}
	return &symbol{chain: from.selectInputs(transposeValues(makeRange(from.width()), row, order)), shape: permute(shape, order)}, nil
}

// gather selects entries of a vector, values of a row, or a classifier's label.
func (c *nodeCall) gather() (any, error) {
	list, isList := c.arg(0).(*tensor)
	if label, ok := c.arg(1).(*labelValue); ok && isList {
		c.classes = list.labels()
		return label, nil
	}
	indexes, err := c.getTensor(1)
	if err != nil {
		return nil, err
	}
	within := func(n int) []int {
		if slices.ContainsFunc(indexes.numbers, func(index float64) bool { return !(index >= -toFloat64(n) && index < toFloat64(n)) }) {
			err = errors.New("an index is out of range")
			return nil
		}
		return mapSlice(indexes.numbers, func(index float64) int { return clampIndex(index, n) })
	}
	if isList && len(list.shape) == 1 {
		numbers := permute(list.numbers, within(len(list.numbers)))
		return &tensor{shape: indexes.shape, numbers: numbers}, err
	}
	from, shape, err := c.getRowChain()
	if err = cmp.Or(err, c.checkFeatureAxis(shape, -boolToInt(c.node.GetOpType() != "Gather"))); err != nil {
		return nil, err
	}
	selected := within(from.width())
	if err != nil {
		return nil, err
	}
	selectedShape := []int{len(selected)}
	if c.node.GetOpType() == "Gather" && len(indexes.shape) == 0 && len(shape) > 1 {
		selectedShape = nil // A scalar index removes the axis.
	}
	from, err = from.selectOutputs(&c.budget, selected)
	return &symbol{chain: from, shape: slices.Concat(shape[:len(shape)-1], selectedShape)}, err
}

// slice implements a contiguous Slice of a constant vector, or along the feature axis.
func (c *nodeCall) slice() (any, error) {
	starts, startsErr := c.getTensor(1)
	ends, endsErr := c.getTensor(2)
	axes, axesErr := c.getTensor(3, 0)
	steps, stepsErr := c.getTensor(4, 1)
	if err := cmp.Or(startsErr, endsErr, axesErr, stepsErr); err != nil {
		return nil, err
	}
	shape := shapeOf(c.arg(0))
	if len(shape) == 0 || len(starts.numbers) != 1 || steps.numbers[0] != 1 {
		return nil, errors.New("it must slice one axis with a step of 1")
	}
	axisIndex := min(clampIndex(axes.numbers[0], len(shape)), len(shape)-1)
	start, end := clampIndex(starts.numbers[0], shape[axisIndex]), clampIndex(ends.numbers[0], shape[axisIndex])
	if start == 0 && end == shape[axisIndex] {
		return c.arg(0), nil
	}
	if start >= end || axisIndex != len(shape)-1 {
		return nil, errors.New("it must select some of a row's values")
	}
	node := &pb.NodeProto{OpType: new("Gather"), Attribute: []attribute{axis(axisIndex)}}
	return (&nodeCall{c.importer, node, []any{c.arg(0), newVector(mapSlice(makeRange(end)[start:], toFloat64))}}).gather()
}

// concat joins lists, groups of the inputs, or a binary classifier's two probabilities.
func (c *nodeCall) concat() (any, error) {
	var numbers []float64
	var symbols []*symbol
	for _, arg := range c.args {
		if x, ok := arg.(*symbol); ok {
			symbols = append(symbols, x)
		} else if t, ok := arg.(*tensor); ok && len(t.shape) == 1 {
			numbers = append(numbers, t.numbers...)
		} else {
			return nil, errBranches
		}
	}
	if symbols == nil {
		return newVector(numbers), nil
	}
	if len(symbols) == 1 && numbers == nil {
		return symbols[0], nil
	}
	joined, shape := &chain{}, symbols[0].shape
	for _, part := range symbols {
		from, _, err := (&nodeCall{c.importer, c.node, []any{part}}).getRowChain()
		if err = cmp.Or(err, c.checkFeatureAxis(part.shape, 0)); err != nil {
			return nil, err
		}
		if numbers != nil || joined.width()+from.width() > maxWidth {
			return nil, errBranches
		}
		if from.last != nil {
			return c.joinBinaryProbabilities(symbols)
		}
		joined.inputs = append(joined.inputs, from.inputs...)
		joined.scale, joined.shift = append(joined.scale, from.scale...), append(joined.shift, from.shift...)
	}
	return &symbol{chain: joined, shape: append(slices.Clone(shape[:len(shape)-1]), joined.width())}, nil
}
