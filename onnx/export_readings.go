package onnx

import (
	"math"

	"github.com/lamina/lamina/features"
	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
)

// addNumberInput declares a number column's input and returns its value, with infinities replaced
// as the column's features.Reading says.
func (g *graph) addNumberInput(name string, c *features.Column) string {
	description := "a number"
	if unit := c.DescribeUnit(); unit != "" {
		description += " in " + unit
	}
	g.Input = append(g.Input, newValueInfo(name, description+"; NaN is missing", pb.TensorProto_DOUBLE))
	if !c.Reading.HasInfinities() {
		return name
	}
	x := g.op("Where", g.op("Less", name, scalar(g, -math.MaxFloat64)), scalar(g, c.Reading.Infinities[0]), name)
	return g.op("Where", g.op("Greater", x, scalar(g, math.MaxFloat64)), scalar(g, c.Reading.Infinities[1]), x)
}

// addDateInput declares a date column's input and returns its value on the column's clock. A
// number has no zone, so a column without a single zone takes local clock times.
func (g *graph) addDateInput(name string, c *features.Column) string {
	description := "seconds since 1970-01-01 UTC"
	if c.Reading.IsLocal() && c.Reading.UTCOffset == 0 {
		description = "seconds since 1970-01-01 on the local clock"
	}
	g.Input = append(g.Input, newValueInfo(name, description+"; NaN is missing", pb.TensorProto_DOUBLE))
	if !c.Reading.IsLocal() || c.Reading.UTCOffset == 0 {
		return name
	}
	return g.op("Add", name, scalar(g, float64(c.Reading.UTCOffset)))
}

// addVectorInput declares a vector column's input and returns its slots. The first holds all
// elements, as [Length*N], and the others have no name.
func (g *graph) addVectorInput(name string, c *features.Column) []string {
	g.Input = append(g.Input, newValueInfo(name, "a vector; a missing one is all NaN", pb.TensorProto_FLOAT, c.Length))
	slots := make([]string, c.Length)
	slots[0] = g.reshape(g.cast(g.opWithAttribute("Transpose", intsAttribute("perm", 1, 0), name), pb.TensorProto_DOUBLE), -1)
	return slots
}
