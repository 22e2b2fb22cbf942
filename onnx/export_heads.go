package onnx

import (
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/deploy"
	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
	"github.com/lamina/lamina/postprocess"
)

// addOutputs averages the members' results, and declares a graph output for each of the heads' columns.
func (g *graph) addOutputs(heads postprocess.Heads, model *deploy.Model, in *graphInputs, results, names []string) {
	members, weights := model.Members, g.selectWeights(model, in)
	widths := mapSlice(heads, func(h postprocess.Head) int { return h.OutputCount() })
	all := g.reshape(g.concat(0, results...), len(members), -1, members[0].Layers[len(members[0].Layers)-1].Width)
	average := func(x string) string { return g.sum(g.op("Mul", x, weights), 0, false) }

	predictions := g.split(g.cast(all, pb.TensorProto_DOUBLE), 2, widths) // [members, N, outputs], then [N, Width]
	for t, outputs := range predictions {
		head := &heads[t]
		if head.Task() != postprocess.Regression {
			predictions[t] = g.calibrate(average(g.normalizeProbabilities(outputs, head)), head.InverseTemperature)
			continue
		}
		predictions[t] = average(g.unscale(outputs, mapSlice(members, func(m deploy.Member) features.TargetScale { return m.Encoder.Targets[t] })))
		if terms := model.Linear[t]; len(terms) > 0 {
			predictions[t] = g.op("Add", predictions[t], g.sumLinearTerms(g.stack(in.numbers), g.reshape(weights, len(members), -1), terms))
		}
		if head.NonNegative {
			predictions[t] = g.op("Max", predictions[t], scalar(g, 0.0))
		}
	}
	for i, c := range heads.Columns(postprocess.ColumnOptions{}) {
		x, doc, dataType := predictions[c.HeadIndex], "in the units of the training file", pb.TensorProto_DOUBLE
		switch c.Kind {
		case postprocess.LabelColumn:
			x, doc, dataType = g.predictLabel(x, c.Head), "the class", pb.TensorProto_STRING
		case postprocess.ProbabilityColumn:
			x, doc = g.selectClass(x, c.Class), "a probability"
		default:
			x = g.reshape(x, -1)
		}
		g.Node = append(g.Node, &pb.NodeProto{OpType: new("Identity"), Input: []string{x}, Output: names[i : i+1]})
		g.Output = append(g.Output, newValueInfo(names[i], doc, dataType))
	}
}

// sumLinearTerms follows features.LinearTerm.Apply, and returns [N, 1].
func (g *graph) sumLinearTerms(slots, weights string, terms []deploy.LinearTerm) string {
	each := func(field func(deploy.LinearTerm) float64) string { return column(g, mapSlice(terms, field)) }
	x := g.gather(slots, mapSlice(terms, func(l deploy.LinearTerm) int { return l.Slot }))
	clamped := g.op("Min", g.op("Max", x, each(func(l deploy.LinearTerm) float64 { return l.Min })), each(func(l deploy.LinearTerm) float64 { return l.Max }))
	products := g.op("Mul", g.op("Sub", clamped, each(func(l deploy.LinearTerm) float64 { return l.Center })), each(func(l deploy.LinearTerm) float64 { return l.Slope }))
	products = g.op("Mul", products, g.gather(weights, mapSlice(terms, func(l deploy.LinearTerm) int { return l.Member })))
	return g.reshape(g.sum(g.op("Where", g.op("IsNaN", x), scalar(g, 0.0), products), 0, false), -1, 1)
}

// selectWeights returns the members' weights: [members, 1, 1], or with fallbacks [members, N, 1].
func (g *graph) selectWeights(m *deploy.Model, in *graphInputs) string {
	weights := constant(g, mapSlice(m.Members, func(m deploy.Member) float64 { return m.Weight }), len(m.Members), 1, 1)
	for _, f := range slices.Backward(m.Fallbacks) {
		var matches string
		if f.IsNew != nil {
			matches = g.op("Gather", vector(g, f.IsNew), in.codes[f.Key])
		} else {
			matches = g.op("Greater", in.numbers[f.Slot], scalar(g, f.After))
		}
		weights = g.op("Where", g.reshape(matches, 1, -1, 1), constant(g, f.Weights, len(m.Members), 1, 1), weights)
	}
	return weights
}

func (g *graph) selectClass(probabilities string, class int) string {
	return g.opWithAttribute("Gather", axis(1), probabilities, scalar(g, int64(class)))
}

// unscale follows features.TargetScale.InverseTransform.
func (g *graph) unscale(outputs string, scales []features.TargetScale) string {
	centers := mapSlice(scales, func(s features.TargetScale) float64 { return s.Center })
	factors := mapSlice(scales, func(s features.TargetScale) float64 { return s.Scale })
	logs := mapSlice(scales, func(s features.TargetScale) bool { return s.Log })
	x := g.op("Add", g.op("Mul", outputs, constant(g, factors, len(scales), 1, 1)), constant(g, centers, len(scales), 1, 1))
	if slices.Contains(logs, true) {
		// exp(x) - 1 as tanh(x/2) * (exp(x) + 1), which keeps its digits near zero.
		expm1 := g.op("Mul", g.op("Tanh", g.op("Div", x, scalar(g, 2.0))), g.op("Add", g.op("Exp", x), scalar(g, 1.0)))
		x = g.op("Where", constant(g, logs, len(scales), 1, 1), expm1, x)
	}
	return g.clip(x, -math.MaxFloat64, math.MaxFloat64)
}

// normalizeProbabilities returns each member's, [members, N, classes].
func (g *graph) normalizeProbabilities(outputs string, head *postprocess.Head) string {
	p := g.clip(outputs, 0, 1)
	if head.Task() == postprocess.Binary {
		return g.concat(2, g.op("Sub", scalar(g, 1.0), p), p)
	}
	allZero := g.op("LessOrEqual", g.sum(p, 2, true), scalar(g, 0.0)) // gives a uniform distribution
	return g.normalize(g.op("Add", p, g.cast(allZero, pb.TensorProto_DOUBLE)), 2)
}

func (g *graph) normalize(x string, axisIndex int) string {
	return g.op("Div", x, g.sum(x, axisIndex, true))
}

func (g *graph) calibrate(p string, inverseTemperature float64) string {
	if inverseTemperature == 0 {
		return p
	}
	return g.normalize(g.op("Pow", g.op("Max", p, scalar(g, postprocess.MinProbability)), scalar(g, inverseTemperature)), 1)
}

// predictLabel follows postprocess.Head.PredictClass, and returns the label.
func (g *graph) predictLabel(p string, head *postprocess.Head) string {
	if head.Threshold == 0 {
		return g.op("Gather", vector(g, head.Classes), g.addNode("ArgMax", 1, []string{p}, axis(1), intAttribute("keepdims", 0))[0])
	}
	positive := g.cast(g.op("GreaterOrEqual", g.selectClass(p, head.Positive), scalar(g, head.Threshold)), pb.TensorProto_INT64)
	return g.op("Gather", vector(g, []string{head.Classes[1-head.Positive], head.Classes[head.Positive]}), positive)
}
