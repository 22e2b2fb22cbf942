package onnx

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/lamina/lamina/internal/deploy"
	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
)

const mlDomain = "ai.onnx.ml"

// graph builds an ONNX graph. Values are referenced by name, and identical constants and nodes are
// created once.
type graph struct {
	pb.GraphProto
	names deploy.NameSet
	cache map[[sha256.Size]byte][]string
}

func newGraph() *graph {
	return &graph{names: deploy.NameSet{"": 1}, cache: map[[sha256.Size]byte][]string{}}
}

// memoize returns the result names for the node or constant that identity describes, and reports
// whether they are new.
func (g *graph) memoize(name string, results int, identity []byte) ([]string, bool) {
	key := sha256.Sum256(identity)
	if names, found := g.cache[key]; found {
		return names, false
	}
	names := make([]string, results)
	for i := range names {
		names[i] = g.names.Reserve("/" + name)
	}
	g.cache[key] = names
	return names, true
}

type attribute = *pb.AttributeProto

func intAttribute(name string, value int) attribute {
	return &pb.AttributeProto{Name: &name, Type: pb.AttributeProto_INT.Enum(), I: new(int64(value))}
}

func intsAttribute(name string, values ...int64) attribute {
	return &pb.AttributeProto{Name: &name, Type: pb.AttributeProto_INTS.Enum(), Ints: values}
}

func floatAttribute(name string, value float32) attribute {
	return &pb.AttributeProto{Name: &name, Type: pb.AttributeProto_FLOAT.Enum(), F: &value}
}

func tensorAttribute(name string, value *pb.TensorProto) attribute {
	return &pb.AttributeProto{Name: &name, Type: pb.AttributeProto_TENSOR.Enum(), T: value}
}

func axis(index int) attribute { return intAttribute("axis", index) }

// addNode adds an operator with any number of results.
func (g *graph) addNode(op string, results int, inputs []string, attributes ...attribute) []string {
	identity := fmt.Appendf(nil, "%s %q %v", op, inputs, attributes)
	outputs, isNew := g.memoize(strings.ToLower(op), results, identity)
	if isNew {
		node := &pb.NodeProto{OpType: &op, Input: inputs, Output: outputs, Attribute: attributes}
		if op == "LabelEncoder" {
			node.Domain = new(mlDomain)
		}
		g.Node = append(g.Node, node)
	}
	return outputs
}

// op adds an operator that has no attributes.
func (g *graph) op(op string, inputs ...string) string { return g.addNode(op, 1, inputs)[0] }

// opWithAttribute adds an operator with one attribute.
func (g *graph) opWithAttribute(op string, a attribute, inputs ...string) string {
	return g.addNode(op, 1, inputs, a)[0]
}

func (g *graph) cast(x string, to pb.TensorProto_DataType) string {
	return g.opWithAttribute("Cast", intAttribute("to", int(to)), x)
}

// reshape takes -1 for the number of rows.
func (g *graph) reshape(x string, shape ...int) string {
	return g.op("Reshape", x, g.ints(shape...))
}

func (g *graph) concat(axisIndex int, parts ...string) string {
	if len(parts) == 1 {
		return parts[0]
	}
	return g.opWithAttribute("Concat", axis(axisIndex), parts...)
}

// split cuts x into parts of these sizes. An empty part has no name.
func (g *graph) split(x string, axisIndex int, sizes []int) []string {
	filled := slices.DeleteFunc(slices.Clone(sizes), func(size int) bool { return size == 0 })
	cut := []string{x}
	if len(filled) > 1 {
		cut = g.addNode("Split", len(filled), []string{x, g.ints(filled...)}, axis(axisIndex))
	}
	parts := make([]string, len(sizes))
	for i, size := range sizes {
		if size > 0 {
			parts[i], cut = cut[0], cut[1:]
		}
	}
	return parts
}

// stack makes one [len(columns), N] tensor of [N] ones. A column with no name is part of the
// tensor before it.
func (g *graph) stack(columns []string) string {
	named := slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return name == "" })
	return g.reshape(g.concat(0, named...), len(columns), -1)
}

// gather takes entries along the first axis.
func (g *graph) gather(x string, indexes []int) string { return g.op("Gather", x, g.ints(indexes...)) }

func (g *graph) sum(x string, axisIndex int, keep bool) string {
	return g.opWithAttribute("ReduceSum", intAttribute("keepdims", boolToInt(keep)), x, g.ints(axisIndex))
}

// clip clips float64 values, which must not be NaN, to [low, high].
func (g *graph) clip(x string, low, high float64) string {
	return g.op("Clip", x, scalar(g, low), scalar(g, high))
}

func boolToInt(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

type element interface {
	float32 | float64 | int32 | int64 | bool | string
}

func newTensor[T element](values []T, shape ...int) *pb.TensorProto {
	t := &pb.TensorProto{Dims: toInt64s(shape)}
	kind := pb.TensorProto_FLOAT
	switch values := any(values).(type) {
	case []float64:
		kind = pb.TensorProto_DOUBLE
	case []int32:
		kind = pb.TensorProto_INT32
	case []int64:
		kind = pb.TensorProto_INT64
	case []bool:
		kind = pb.TensorProto_BOOL
	case []string:
		kind = pb.TensorProto_STRING
		for _, text := range values {
			t.StringData = append(t.StringData, []byte(text))
		}
	}
	if kind != pb.TensorProto_STRING {
		t.RawData, _ = binary.Append(nil, binary.LittleEndian, values) // These types all have a fixed size.
	}
	t.DataType = new(int32(kind))
	return t
}

func constant[T element](g *graph, values []T, shape ...int) string {
	t := newTensor(values, shape...)
	names, isNew := g.memoize("constant", 1, append(fmt.Appendf(nil, "%d %v %q", *t.DataType, shape, t.StringData), t.RawData...))
	if isNew {
		t.Name, g.Initializer = &names[0], append(g.Initializer, t)
	}
	return names[0]
}

func scalar[T element](g *graph, value T) string { return constant(g, []T{value}) }

func vector[T element](g *graph, values []T) string { return constant(g, values, len(values)) }

// column is a constant with one value for each feature of a [features, N] tensor.
func column[T element](g *graph, values []T) string { return constant(g, values, len(values), 1) }

func (g *graph) ints(values ...int) string { return vector(g, toInt64s(values)) }

func toInt64s(values []int) []int64 { return mapSlice(values, func(v int) int64 { return int64(v) }) }

func mapSlice[From, To any](values []From, f func(From) To) []To {
	out := make([]To, len(values))
	for i, v := range values {
		out[i] = f(v)
	}
	return out
}

// newValueInfo describes an input or output with a row for each of N.
func newValueInfo(name, doc string, kind pb.TensorProto_DataType, rowShape ...int) *pb.ValueInfoProto {
	dims := []*pb.TensorShapeProto_Dimension{{Value: &pb.TensorShapeProto_Dimension_DimParam{DimParam: "N"}}}
	for _, size := range rowShape {
		dims = append(dims, &pb.TensorShapeProto_Dimension{Value: &pb.TensorShapeProto_Dimension_DimValue{DimValue: int64(size)}})
	}
	tensor := &pb.TypeProto_Tensor{ElemType: new(int32(kind)), Shape: &pb.TensorShapeProto{Dim: dims}}
	return &pb.ValueInfoProto{Name: &name, DocString: &doc, Type: &pb.TypeProto{Value: &pb.TypeProto_TensorType{TensorType: tensor}}}
}
