package onnx

import (
	"math"

	"github.com/lamina/lamina/internal/deploy"
	"github.com/lamina/lamina/nn"
	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
)

// addMember returns a network's activated outputs, [N, outputs].
func (g *graph) addMember(m *deploy.Member, numbers string, in *graphInputs) string {
	x := g.finishLayer(g.addFirstPreActivations(m, numbers, in), &m.Layers[0])
	for _, l := range m.Layers[1:] {
		x = g.finishLayer(g.op("Gemm", x, constant(g, l.Weights, l.Inputs, l.Width), vector(g, l.Biases)), &l)
	}
	return x
}

// addFirstPreActivations sums the first layer's pre-activations one kind of input at a time, which
// avoids a Concat.
func (g *graph) addFirstPreActivations(m *deploy.Member, numbers string, in *graphInputs) string {
	l := &m.Layers[0]
	preActivations, weights := vector(g, l.Biases), l.Weights
	add := func(x string, inputs int, transposed bool) {
		preActivations = g.opWithAttribute("Gemm", intAttribute("transA", boolToInt(transposed)), x, constant(g, weights[:inputs*l.Width], inputs, l.Width), preActivations)
		weights = weights[inputs*l.Width:]
	}
	if len(m.OneHots) > 0 {
		preActivations = g.op("Add", g.sum(g.lookUp(in.codes, m.OneHots), 0, false), preActivations)
	}
	if numbers != "" {
		add(numbers, len(m.Encoder.Numbers), true)
	}
	if e := m.Embedding; e.Count*e.Width > 0 {
		add(g.embed(m, numbers), e.Count*e.Width, true)
	}
	if image := m.Encoder.Image; image != nil {
		add(g.scalePixels(in.pixels, image), image.PixelCount(), false)
	}
	for rest := m.Vectors; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Width == rest[0].Width {
			n++
		}
		byRow := g.opWithAttribute("Transpose", intsAttribute("perm", 1, 0, 2), g.lookUp(in.codes, rest[:n]))
		add(g.op("Flatten", byRow), n*rest[0].Width, false)
		rest = rest[n:]
	}
	for _, bag := range m.Bags {
		add(g.sumBag(in, &bag), bag.Width, false)
	}
	return preActivations
}

// embed returns the mixes, [Count*Width, N].
func (g *graph) embed(m *deploy.Member, numbers string) string {
	e := m.Embedding
	if e.Count < len(m.Encoder.Numbers) {
		numbers = g.gather(numbers, makeRange(e.Count))
	}
	z := g.cast(g.reshape(numbers, e.Count, 1, -1), pb.TensorProto_DOUBLE)
	// The kernels round slope*z + offset once. A second rounding would be visible in a narrow bin or at a
	// high frequency, so this is done in float64.
	line := func(slope, offset []float32) string {
		each := func(values []float32) string {
			return constant(g, mapSlice(values, double), e.Count, len(values)/e.Count, 1)
		}
		return g.cast(g.op("Add", g.op("Mul", z, each(slope)), each(offset)), pb.TensorProto_FLOAT)
	}
	var basis []string
	if e.PeriodicCount > 0 {
		turns := line(m.Frequency, m.Phase)
		turns = g.op("Sub", turns, g.op("Floor", turns))
		basis = append(basis, g.op("Cos", g.op("Mul", turns, scalar[float32](g, 2*math.Pi))))
	}
	if e.BinCount > 0 {
		basis = append(basis, g.clipToUnit(line(m.Slope, m.Offset)))
	}
	mixes := g.op("MatMul", constant(g, m.Mix, e.Count, e.Width, e.PeriodicCount+e.BinCount), g.concat(1, basis...))
	return g.reshape(mixes, e.Count*e.Width, -1)
}

// clipToUnit clips float32 values to [0, 1].
func (g *graph) clipToUnit(x string) string {
	return g.op("Clip", x, scalar[float32](g, 0), scalar[float32](g, 1))
}

func (g *graph) finishLayer(preActivations string, l *deploy.Layer) string {
	if l.Gain != nil {
		preActivations = g.opWithAttribute("LayerNormalization", floatAttribute("epsilon", nn.NormEpsilon), preActivations, vector(g, l.Gain), vector(g, l.Shift))
	}
	parts := g.split(preActivations, 1, mapSlice(l.Runs, func(run nn.ActivationRun) int { return run.Count }))
	for i, run := range l.Runs {
		parts[i] = g.activate(parts[i], run.Activation)
	}
	return g.concat(1, parts...)
}

func (g *graph) activate(z string, a nn.Activation) string {
	switch a {
	case nn.Identity:
		return z
	case nn.Step:
		return g.cast(g.op("GreaterOrEqual", z, scalar[float32](g, 0)), pb.TensorProto_FLOAT)
	case nn.SiLU:
		return g.op("Mul", z, g.op("Sigmoid", z))
	case nn.Exp:
		return g.op("Exp", g.op("Min", z, scalar[float32](g, deploy.MaxExponent)))
	}
	// ONNX's defaults for these are package nn's constants.
	return g.op(map[nn.Activation]string{
		nn.Sigmoid: "Sigmoid", nn.Tanh: "Tanh", nn.ReLU: "Relu", nn.LeakyReLU: "LeakyRelu", nn.ELU: "Elu", nn.SELU: "Selu",
		nn.GELU: "Gelu", nn.Mish: "Mish", nn.Softplus: "Softplus", nn.Softmax: "Softmax",
	}[a], z)
}
