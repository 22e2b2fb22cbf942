package onnx

import (
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/internal/testutil"
	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
)

// This file is a reference interpreter for the operators that Export writes, so that exports
// are tested without ONNX Runtime. It panics on a graph that is not well typed.

// typedTensor is a tensor with its element type. Float32 values are rounded after each operator.
type typedTensor struct {
	tensor
	dataType pb.TensorProto_DataType
}

func decodeTyped(stored *pb.TensorProto) *typedTensor {
	decoded := testutil.Must((&importer{budget: math.MaxInt32}).decodeTensor(stored))
	return &typedTensor{*decoded, pb.TensorProto_DataType(stored.GetDataType())}
}

// interpretGraph returns the graph's outputs for rows, which have a cell for each graph input.
func interpretGraph(graph *pb.GraphProto, rows [][]any) [][]any {
	values := map[string]*typedTensor{}
	for _, stored := range graph.Initializer {
		values[stored.GetName()] = decodeTyped(stored)
	}
	for i, input := range graph.Input {
		declared := input.Type.GetTensorType()
		x := &typedTensor{dataType: pb.TensorProto_DataType(declared.GetElemType())}
		x.shape = mapSlice(declared.Shape.Dim, func(d *pb.TensorShapeProto_Dimension) int { return int(d.GetDimValue()) })
		x.shape[0] = len(rows)
		for _, row := range rows {
			switch cell := row[i].(type) {
			case string:
				x.texts = append(x.texts, cell)
			case float64:
				x.numbers = append(x.numbers, cell)
			case []int:
				x.numbers = append(x.numbers, mapSlice(cell, toFloat64)...)
			case []any:
				for _, element := range cell {
					value, ok := element.(float64)
					if x.numbers = append(x.numbers, value); !ok {
						x.numbers[len(x.numbers)-1] = math.NaN()
					}
				}
			case nil:
				x.numbers = append(x.numbers, math.NaN())
			}
		}
		if free := slices.Index(x.shape, 0); free >= 0 {
			x.shape[free] = len(x.numbers) / len(rows)
		}
		values[input.GetName()] = x
	}
	for _, node := range graph.Node {
		for i, result := range interpretNode(&nodeCall{node: node}, mapSlice(node.Input, func(name string) *typedTensor { return values[name] })) {
			if result.dataType == pb.TensorProto_FLOAT {
				result.numbers = mapSlice(result.numbers, func(v float64) float64 { return float64(float32(v)) })
			}
			values[node.Output[i]] = result
		}
	}
	return mapSlice(makeRange(len(rows)), func(row int) []any {
		return mapSlice(graph.Output, func(output *pb.ValueInfoProto) any {
			y := values[output.GetName()]
			if int32(y.dataType) != output.Type.GetTensorType().GetElemType() || !slices.Equal(y.shape, []int{len(rows)}) {
				panic(fmt.Sprintf("output %q is %v %v", output.GetName(), y.dataType, y.shape))
			}
			if y.texts != nil {
				return y.texts[row]
			}
			return y.numbers[row]
		})
	})
}

var unaryOperators = map[string]func(float64) float64{
	"Exp": math.Exp, "Log": math.Log, "Sqrt": math.Sqrt, "Floor": math.Floor, "Abs": math.Abs, "Cos": math.Cos, "Sin": math.Sin,
	"Tanh": math.Tanh, "Sigmoid": sigmoid, "Softplus": softplus, "Gelu": gelu, "Mish": mish, "Erf": math.Erf,
	"Relu": newLeakyReLU(0), "LeakyRelu": newLeakyReLU(0.01), "Elu": newELU(1, 1), "Selu": newELU(seluScale, seluAlpha),
}

var arithmeticOperators = map[string]func(x []float64) float64{
	"Add": func(x []float64) float64 { return x[0] + x[1] }, "Sub": func(x []float64) float64 { return x[0] - x[1] },
	"Mul": func(x []float64) float64 { return x[0] * x[1] }, "Div": func(x []float64) float64 { return x[0] / x[1] },
	"Pow": func(x []float64) float64 { return math.Pow(x[0], x[1]) }, "Max": slices.Max[[]float64], "Min": slices.Min[[]float64],
	"Clip": func(x []float64) float64 { return min(max(x[0], x[1]), x[2]) },
}

var predicateOperators = map[string]func(x []float64) bool{
	"IsNaN": func(x []float64) bool { return math.IsNaN(x[0]) }, "Equal": func(x []float64) bool { return x[0] == x[1] },
	"Less": func(x []float64) bool { return x[0] < x[1] }, "LessOrEqual": func(x []float64) bool { return x[0] <= x[1] },
	"Greater": func(x []float64) bool { return x[0] > x[1] }, "GreaterOrEqual": func(x []float64) bool { return x[0] >= x[1] },
}

func interpretNode(c *nodeCall, args []*typedTensor) []*typedTensor {
	op, x := c.node.GetOpType(), args[0]
	y := &typedTensor{x.tensor, x.dataType}
	axisIndex, integers := int(c.getNumber("axis", 0)), mapSlice(args[len(args)-1].numbers, clampToInt)
	if f := unaryOperators[op]; f != nil {
		y.numbers = mapSlice(x.numbers, f)
		return []*typedTensor{y}
	} else if f := arithmeticOperators[op]; f != nil {
		return []*typedTensor{{mapBroadcast(args, f), getCommonType(args)}}
	} else if f := predicateOperators[op]; f != nil {
		getCommonType(args)
		return []*typedTensor{{mapBroadcast(args, func(x []float64) float64 { return toFloat64(boolToInt(f(x))) }), pb.TensorProto_BOOL}}
	}
	switch op {
	case "Identity":
	case "Cast":
		y.dataType = pb.TensorProto_DataType(c.getNumber("to", 0))
	case "Where":
		y = &typedTensor{mapBroadcast(args, func(x []float64) float64 { return x[2-int(x[0])] }), getCommonType(args[1:])}
	case "Flatten":
		y.shape = []int{x.shape[0], elementCount(x.shape[1:])}
	case "Unsqueeze":
		y.shape = slices.Insert(slices.Clone(x.shape), integers[0], 1)
	case "Reshape":
		if free := slices.Index(integers, -1); free >= 0 {
			integers[free] = elementCount(x.shape) / -elementCount(integers)
		}
		y.shape = integers
	case "Transpose":
		order := mapSlice(c.getNumbers("perm"), clampToInt)
		y.shape, y.numbers = permute(x.shape, order), transposeValues(x.numbers, x.shape, order)
	case "Gather":
		y = gatherAlong(x, axisIndex, integers, args[1].shape)
	case "Split":
		rest := makeRange(x.shape[axisIndex])
		return mapSlice(integers, func(size int) *typedTensor {
			part := rest[:size]
			rest = rest[size:]
			return gatherAlong(x, axisIndex, part, []int{size})
		})
	case "Concat":
		y = &typedTensor{tensor{shape: slices.Clone(x.shape)}, getCommonType(args)}
		for outer := range elementCount(x.shape[:axisIndex]) {
			for _, part := range args {
				size := elementCount(part.shape[axisIndex:])
				y.numbers = append(y.numbers, part.numbers[outer*size:][:size]...)
			}
		}
		y.shape[axisIndex] = len(y.numbers) / (len(x.numbers) / x.shape[axisIndex])
	case "ReduceSum":
		y.tensor = reduceAlong(x, integers[0], c.getNumber("keepdims", 1) != 0, sumValues)
	case "ArgMax":
		y.tensor = reduceAlong(x, axisIndex, false, func(v []float64) float64 { return toFloat64(slices.Index(v, slices.Max(v))) })
		y.dataType = pb.TensorProto_INT64
	case "Softmax":
		y.numbers = mapRows(x, func(row []float64) []float64 {
			exponentials := mapSlice(row, func(z float64) float64 { return math.Exp(z - slices.Max(row)) })
			return scaleValues(exponentials, 1/sumValues(exponentials))
		})
	case "LayerNormalization":
		y.numbers = mapRows(x, func(row []float64) []float64 {
			centered := mapSlice(row, func(z float64) float64 { return z - sumValues(row)/toFloat64(len(row)) })
			variance := sumValues(mapSlice(centered, func(z float64) float64 { return z * z })) / toFloat64(len(row))
			return scaleValues(centered, 1/math.Sqrt(variance+c.getNumber("epsilon", 1e-5)))
		})
		y.tensor = mapBroadcast([]*typedTensor{y, args[1], args[2]}, func(x []float64) float64 { return x[0]*x[1] + x[2] })
	case "Gemm", "MatMul":
		if c.getNumber("transA", 0) != 0 {
			y.shape, y.numbers = []int{x.shape[1], x.shape[0]}, transposeValues(x.numbers, x.shape, []int{1, 0})
		}
		y = &typedTensor{multiplyMatrices(y, args[1]), getCommonType(args)}
		y.tensor = mapBroadcast(append([]*typedTensor{y}, args[2:]...), sumValues)
	case "LabelEncoder":
		keys, codes := decodeTyped(c.getAttribute("keys_tensor").T), decodeTyped(c.getAttribute("values_tensor").T)
		getCommonType([]*typedTensor{x, keys})
		indexes := append(mapSlice(x.texts, func(text string) int { return slices.Index(keys.texts, text) }),
			mapSlice(x.numbers, func(v float64) int { return slices.Index(keys.numbers, v) })...)
		withDefault := append(decodeTyped(c.getAttribute("default_tensor").T).numbers, codes.numbers...)
		y = &typedTensor{tensor{shape: x.shape, numbers: mapSlice(indexes, func(i int) float64 { return withDefault[i+1] })}, codes.dataType}
	default:
		panic("the test interpreter does not implement " + op)
	}
	if len(y.numbers)+len(y.texts) != elementCount(y.shape) {
		panic(fmt.Sprintf("%s gives %d values for the shape %v", op, len(y.numbers)+len(y.texts), y.shape))
	}
	return []*typedTensor{y}
}

func getCommonType(args []*typedTensor) pb.TensorProto_DataType {
	for _, arg := range args {
		if arg.dataType != args[0].dataType {
			panic(fmt.Sprintf("operands are %v and %v", args[0].dataType, arg.dataType))
		}
	}
	return args[0].dataType
}

func sumValues(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum
}

// mapBroadcast applies f to corresponding elements of args, with NumPy broadcasting.
func mapBroadcast(args []*typedTensor, f func([]float64) float64) tensor {
	var shape []int
	for _, arg := range args {
		shape = append(slices.Repeat([]int{1}, max(0, len(arg.shape)-len(shape))), shape...)
		for i, dimension := range arg.shape {
			i += len(shape) - len(arg.shape)
			shape[i] = max(shape[i], dimension)
		}
	}
	operands := mapSlice(args, func(arg *typedTensor) []float64 { return testutil.Must(arg.broadcast(shape)) })
	return tensor{shape: shape, numbers: mapSlice(makeRange(elementCount(shape)), func(i int) float64 {
		return f(mapSlice(operands, func(operand []float64) float64 { return operand[i] }))
	})}
}

func mapRows(x *typedTensor, f func([]float64) []float64) []float64 {
	return slices.Concat(mapSlice(slices.Collect(slices.Chunk(x.numbers, x.shape[len(x.shape)-1])), f)...)
}

func gatherAlong(x *typedTensor, axisIndex int, indexes, indexShape []int) *typedTensor {
	var offsets []int
	inner := elementCount(x.shape[axisIndex+1:])
	for block := range slices.Chunk(makeRange(elementCount(x.shape)), x.shape[axisIndex]*inner) {
		for _, index := range indexes {
			offsets = append(offsets, slices.Clip(block)[index*inner:][:inner]...)
		}
	}
	y := &typedTensor{tensor{shape: slices.Concat(x.shape[:axisIndex], indexShape, x.shape[axisIndex+1:])}, x.dataType}
	if x.texts != nil {
		y.texts = permute(x.texts, offsets)
	} else {
		y.numbers = permute(x.numbers, offsets)
	}
	return y
}

func reduceAlong(x *typedTensor, axisIndex int, keepAxis bool, f func([]float64) float64) tensor {
	order := append(slices.Delete(makeRange(len(x.shape)), axisIndex, axisIndex+1), axisIndex)
	rows := slices.Collect(slices.Chunk(transposeValues(x.numbers, x.shape, order), x.shape[axisIndex]))
	shape := slices.Concat(x.shape[:axisIndex], slices.Repeat([]int{1}, boolToInt(keepAxis)), x.shape[axisIndex+1:])
	return tensor{shape: shape, numbers: mapSlice(rows, f)}
}

// multiplyMatrices takes [..., m, k] and [..., k, n] with equal leading dimensions.
func multiplyMatrices(a, b *typedTensor) tensor {
	last := len(a.shape) - 1
	m, k, n := a.shape[last-1], a.shape[last], b.shape[last]
	if !slices.Equal(b.shape, slices.Concat(a.shape[:last-1], []int{k, n})) {
		panic(fmt.Sprintf("cannot multiply %v by %v", a.shape, b.shape))
	}
	y := tensor{shape: append(slices.Clone(a.shape[:last]), n), numbers: make([]float64, len(a.numbers)/k*n)}
	for i := range y.numbers {
		for j := range k {
			y.numbers[i] += a.numbers[i/n*k+j] * b.numbers[(i/n/m*k+j)*n+i%n]
		}
	}
	return y
}
