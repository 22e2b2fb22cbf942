package onnx

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/lamina/lamina/internal/deploy"
	"github.com/lamina/lamina/nn"
)

// symbol is a value that depends on the inputs: one elementwise function of a chain's results.
//
// Exporters decompose an activation in many ways, such as GELU into five operators. So the function is
// tracked by its values at samplePoints, and identified only when it is used.
type symbol struct {
	chain   *chain
	shape   []int     // with the batch
	samples []float64 // nil for the identity
	slope   float64   // of the affine input to the function's first nonlinearity
	ops     []string  // that produced the function
}

// samplePoints are dense near zero, where activations are nonlinear, and extend far enough to detect
// saturation.
var samplePoints = sync.OnceValue(func() []float64 {
	points := []float64{0}
	for z := 1.0 / 64; z < 1e9; z *= 1.25 {
		points = append(points, z, -z)
	}
	return points
})

func (f *symbol) getSamples() []float64 {
	if f.samples == nil {
		return samplePoints()
	}
	return f.samples
}

// withSamples returns the symbol with the function that op computes from f and others.
func (f *symbol) withSamples(op string, samples []float64, others ...*symbol) *symbol {
	next := &symbol{chain: f.chain, shape: f.shape, samples: samples, ops: []string{op}}
	for _, from := range append(others, f) {
		if next.ops = append(next.ops, from.ops...); from.slope != 0 {
			next.slope = from.slope
		}
	}
	if _, _, isAffine := fitAffine(samples, samplePoints()); !isAffine && next.slope == 0 {
		next.slope, _, _ = fitAffine(f.getSamples(), samplePoints())
	}
	slices.Sort(next.ops)
	next.ops = slices.Compact(next.ops)
	return next
}

func sigmoid(z float64) float64  { return 1 / (1 + math.Exp(-z)) }
func softplus(z float64) float64 { return max(z, 0) + math.Log1p(math.Exp(-math.Abs(z))) }
func gelu(z float64) float64     { return z * math.Erfc(-z/math.Sqrt2) / 2 }
func mish(z float64) float64     { return z * math.Tanh(softplus(z)) }
func exp(z float64) float64      { return math.Exp(min(z, deploy.MaxExponent)) }

func newLeakyReLU(negativeSlope float64) func(float64) float64 {
	return func(z float64) float64 { return max(z, 0) + negativeSlope*min(z, 0) }
}

func newELU(scale, alpha float64) func(float64) float64 {
	return func(z float64) float64 { return scale * (max(z, 0) + alpha*math.Expm1(min(z, 0))) }
}

const seluScale, seluAlpha = 1.0507009873554805, 1.6732632423543772

type activationFunction struct {
	name  nn.Activation
	apply func(float64) float64
}

func listActivations() []activationFunction {
	return []activationFunction{
		{nn.ReLU, newLeakyReLU(0)}, {nn.LeakyReLU, newLeakyReLU(0.01)}, {nn.Sigmoid, sigmoid}, {nn.Tanh, math.Tanh},
		{nn.ELU, newELU(1, 1)}, {nn.SELU, newELU(seluScale, seluAlpha)}, {nn.GELU, gelu}, {nn.Mish, mish}, {nn.Softplus, softplus},
		{nn.SiLU, func(z float64) float64 { return z * sigmoid(z) }}, {nn.Exp, exp},
	}
}

// fitAffine reports whether samples is scale*basis + shift, to float32 precision.
func fitAffine(samples, basis []float64) (scale, shift float64, fits bool) {
	const near, tolerance = 41, 1e-6 // The sample points at about 1.4 and -1.4.
	scale = (samples[near] - samples[near+1]) / (basis[near] - basis[near+1])
	if math.Abs(scale-1) < tolerance {
		scale = 1
	}
	if shift = samples[0] - scale*basis[0]; math.Abs(shift) < tolerance*math.Abs(scale) {
		shift = 0
	}
	for i, y := range samples {
		if !(math.Abs(scale*basis[i]+shift-y) <= tolerance*math.Abs(scale)*(1+math.Abs(basis[i]))) {
			return 0, 0, false
		}
	}
	return scale, shift, true
}

// resolveChain returns the chain that computes the symbol's values.
func (f *symbol) resolveChain(b *budget) (*chain, error) {
	if f.samples == nil {
		return f.chain, nil
	}
	if scale, shift, fits := fitAffine(f.samples, samplePoints()); fits {
		return f.chain.appendAffine([]float64{scale}, []float64{shift}), nil
	}
	finish := func(c *chain, scale, shift float64, err error) (*chain, error) {
		if err != nil {
			return nil, err
		}
		return c.appendAffine([]float64{scale}, []float64{shift}), nil
	}
	for _, slope := range []float64{1, f.slope} {
		for _, a := range listActivations() {
			if scale, shift, fits := fitAffine(f.samples, mapSlice(scaleValues(samplePoints(), slope), a.apply)); fits {
				c, err := f.chain.appendAffine([]float64{slope}, []float64{0}).appendActivation(b, a.name)
				return finish(c, scale, shift, err)
			}
		}
	}
	far := len(f.samples) - 1
	negativeSlope := -(f.samples[far] - f.samples[0]) / (f.samples[far-1] - f.samples[0])
	if scale, shift, fits := fitAffine(f.samples, mapSlice(samplePoints(), newLeakyReLU(negativeSlope))); fits {
		c, err := f.chain.appendLeakyReLU(b, negativeSlope)
		return finish(c, scale, shift, err)
	}
	return nil, fmt.Errorf("the function made by %s is not one of Lamina's activations", strings.Join(f.ops, ", "))
}
