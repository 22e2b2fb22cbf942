package kernel

import "math"

// ActivationKind is a function applied to each element alone.
type ActivationKind int

// The activation kinds. Package nn gives their formulas.
const (
	Identity ActivationKind = iota
	Step
	Sigmoid
	Tanh
	ReLU
	LeakyReLU
	ELU
	SELU
	GELU
	SiLU
	Mish
	Softplus
	Exp
	Saturate // clamps to ±1e30, so that later sums stay finite
	activationCount
)

// Activation sets Out = Kind(In), and Derivative to the derivative there unless
// its Data is nil. Out may be In.
type Activation struct {
	Rows, Cols          int
	Kind                ActivationKind
	Out, Derivative, In Block
}

// Activate applies an activation.
func (k *Backend) Activate(a *Activation) {
	withDerivative := a.Derivative.Data != nil
	if k.code == nil {
		for r := range a.Rows {
			for c, z := range a.In.Row(r, a.Cols) {
				y, derivative := a.Kind.evaluateReference(float64(z))
				a.Out.Row(r, a.Cols)[c] = float32(y)
				if withDerivative {
					a.Derivative.Row(r, a.Cols)[c] = float32(derivative)
				}
			}
		}
		return
	}
	cols := k.Pad(a.Cols)
	a.In.checkBounds(a.Rows, cols)
	a.Out.checkBounds(a.Rows, cols)
	if withDerivative {
		a.Derivative.checkBounds(a.Rows, cols)
	}
	run(k, k.code.activate[a.Kind][boolToInt(withDerivative)], a)
}

func (c ActivationKind) evaluateReference(z float64) (y, derivative float64) {
	switch c {
	case Step:
		return float64(boolToInt(z >= 0)), 0
	case Sigmoid:
		y = sigmoid(z)
		return y, y * (1 - y)
	case Tanh:
		y = math.Tanh(z)
		return y, 1 - y*y
	case ReLU:
		return max(z, 0), float64(boolToInt(z > 0))
	case LeakyReLU:
		if z > 0 {
			return z, 1
		}
		return 0.01 * z, 0.01
	case ELU:
		return elu(z, 1, 1)
	case SELU:
		return elu(z, 1.0507009873554805, 1.6732632423543772)
	case GELU:
		below := math.Erfc(-z/math.Sqrt2) / 2
		return z * below, below + z*math.Exp(-z*z/2)/math.Sqrt(2*math.Pi)
	case SiLU:
		s := sigmoid(z)
		return z * s, s + z*s*(1-s)
	case Mish:
		t := math.Tanh(softplus(z))
		return z * t, t + z*(1-t*t)*sigmoid(z)
	case Softplus:
		return softplus(z), sigmoid(z)
	case Exp:
		y = math.Exp(min(z, 88)) // the largest integer exponent that float32 holds
		return y, y
	case Saturate:
		return min(max(z, -1e30), 1e30), 1
	}
	return z, 1
}

func sigmoid(z float64) float64 { return 1 / (1 + math.Exp(-z)) }

func softplus(z float64) float64 { return max(z, 0) + math.Log1p(math.Exp(-math.Abs(z))) }

func elu(z, scale, alpha float64) (y, derivative float64) {
	if z > 0 {
		return scale * z, scale
	}
	return scale * alpha * math.Expm1(z), scale * alpha * math.Exp(z)
}

// Dropout zeroes a fraction Rate of Out and the same elements of Derivative, and
// divides the rest by 1-Rate. Whether an element is dropped is a hash of its row, Key and
// its column's seed, so no mask is stored and no generator has state.
type Dropout struct {
	Rows, Cols      int
	Out, Derivative Block
	Seeds           []uint32 // random, one per column
	Key             uint32
	Rate            *float32 // a pointer, so that it can change between replays of a CallCache
}

// ApplyDropout applies dropout.
func (k *Backend) ApplyDropout(d *Dropout) {
	if k.code == nil {
		d.runReference()
		return
	}
	cols := k.Pad(d.Cols)
	d.Out.checkBounds(d.Rows, cols)
	d.Derivative.checkBounds(d.Rows, cols)
	_ = d.Seeds[cols-1]
	run(k, k.code.dropout, d)
}

func (d *Dropout) runReference() {
	threshold, keepScale := (*d.Rate-0.5)*(1<<32), 1/(1-*d.Rate)
	for r := range d.Rows {
		out, derivative := d.Out.Row(r, d.Cols), d.Derivative.Row(r, d.Cols)
		for c := range out {
			h := d.Seeds[c] + d.Key + uint32(r)*0x9e3779b9
			h = (h ^ h>>16) * 0x7feb352d
			h = (h ^ h>>15) * 0x846ca68b
			factor := keepScale
			if float32(int32(h)) < threshold {
				factor = 0
			}
			out[c] *= factor
			derivative[c] *= factor
		}
	}
}
