package main

import "math"

// activation returns an activation of z, and a function that emits its derivative on demand.
type activation func(f *function, z vec) (y vec, derivative func() vec)

// broadcastConstant returns a constant with as many copies as z.
func broadcastConstant(z vec, x any) func() vec {
	return func() vec {
		one := z[0].f.vec(x)
		all := make(vec, len(z))
		for i := range all {
			all[i] = one[0]
		}
		return all
	}
}

var activations = map[string]activation{
	"Identity": func(_ *function, z vec) (vec, func() vec) { return z, broadcastConstant(z, 1) },
	"Saturate": func(_ *function, z vec) (vec, func() vec) { return z.clamp(-1e30, 1e30), broadcastConstant(z, 1) },
	"Step":     func(f *function, z vec) (vec, func() vec) { return f.ifLess(z, 0, 0, 1), broadcastConstant(z, 0) },
	"ReLU": func(f *function, z vec) (vec, func() vec) {
		return z.max(0), func() vec { return f.ifLess(0, z, 1, 0) }
	},
	"LeakyReLU": func(f *function, z vec) (vec, func() vec) {
		derivative := f.ifLess(0, z, 1, 0.01)
		return z.mul(derivative), func() vec { return derivative }
	},
	"Sigmoid": func(_ *function, z vec) (vec, func() vec) {
		y := sigmoid(z.max(-expLimit))
		return y, func() vec { return y.subFrom(1).mul(y) }
	},
	"Tanh": func(_ *function, z vec) (vec, func() vec) {
		e := z.add(z).clamp(-expLimit, expLimit).expm1()
		y := e.div(e.add(2))
		return y, func() vec { return y.neg().mulAdd(y, 1) }
	},
	"ELU":  elu(1, 1),
	"SELU": elu(1.0507009873554805, 1.6732632423543772),
	"GELU": gelu,
	"SiLU": func(_ *function, z vec) (vec, func() vec) {
		z = z.max(-expLimit)
		s := sigmoid(z)
		y := z.mul(s)
		return y, func() vec { return y.mulAdd(s.subFrom(1), s) }
	},
	"Mish": func(_ *function, z vec) (vec, func() vec) {
		// tanh(softplus(z)) = n/(n+2), where n = e*(e+2) and e = exp(z).
		z = z.max(-expLimit)
		clamped := z.min(20)
		e := clamped.exp()
		n := e.add(2).mul(e)
		inverse := n.add(2).reciprocal()
		t := n.mul(inverse)
		return z.mul(t), func() vec { return e.mulAdd(e, e).mul(inverse).mul(inverse).mulAdd(clamped.mul(4), t) }
	},
	"Softplus": func(f *function, z vec) (vec, func() vec) {
		y, small := z.softplus()
		return y, func() vec { return f.ifLess(z, 0, small, 1).div(small.add(1)) }
	},
	"Exp": func(_ *function, z vec) (vec, func() vec) {
		y := z.clamp(-expLimit, 88).exp()
		return y, func() vec { return y }
	},
}

// derivativeFree has shorter formulas for the activations that take most of a prediction's time. Their
// error is as small in absolute terms, but they share nothing with a derivative.
var derivativeFree = map[string]func(z vec) vec{
	"SiLU": func(z vec) vec {
		z = z.max(-expLimit)
		return z.div(z.min(expLimit).expOfMultiple(-1, 1))
	},
	// max(z, 0) - a*tail(a), with a = |z|. The logarithm of the normal distribution's tail is nearly a
	// parabola, so a fit where the tail matters extrapolates to within 1e-7 of the result.
	"GELU": func(z vec) vec {
		const far = 6
		a := z.abs().min(far)
		power, rest := a.polynomial(func(a float64) float64 { return math.Log2(math.Erfc(a/math.Sqrt2) / 2) }, 0.1, 4, 6).exp2Parts(1)
		return rest.mulAdd(a.neg().mul(power), z.max(0))
	},
}

// sigmoid needs z of at least -expLimit.
func sigmoid(z vec) vec { return z.min(expLimit).expOfMultiple(-1, 1).reciprocal() }

func elu(scale, alpha float64) activation {
	return func(f *function, z vec) (vec, func() vec) {
		below := z.clamp(-expLimit, 0).expm1().mul(scale * alpha)
		return z.max(0).mulAdd(scale, below), func() vec { return f.ifLess(0, z, scale, below.add(scale*alpha)) }
	}
}

// gelu finds the normal distribution's tail beyond a = |z| as exp(-a²/2) times
// a polynomial in t = 1/(1+a/4), which stays accurate far out.
func gelu(f *function, z vec) (vec, func() vec) {
	const far = 10
	z = z.max(-far)
	clamped := z.min(far)
	t := clamped.abs().mulAdd(0.25, 1).reciprocal()
	ratio := t.polynomial(func(t float64) float64 {
		a := 4 * (1/t - 1)
		return math.Erfc(a/math.Sqrt2) / 2 * math.Exp(a*a/2) / t
	}, 1/(1+far/4.0), 1, 7).mul(t)
	gaussian := clamped.mul(clamped).expOfMultiple(-0.5, 0)
	tail := ratio.mul(gaussian)
	below := f.ifLess(z, 0, tail, tail.subFrom(1))
	return z.mul(below), func() vec { return clamped.mul(gaussian).mulAdd(1/math.Sqrt(2*math.Pi), below) }
}

func activate(name string, withDerivative bool) func(*function) {
	c := activations[name]
	if formula, ok := derivativeFree[name]; ok && !withDerivative {
		c = func(_ *function, z vec) (vec, func() vec) { return formula(z), nil }
	}
	return func(f *function) {
		blocks := []string{"In", "Out"}
		if withDerivative {
			blocks = append(blocks, "Derivative")
		}
		f.forEachRow("Rows", blocks, func(r rows) {
			f.forEachSpan("Cols", longRows, func(s span) {
				y, derivative := c(f, s.load(r["In"]))
				s.store(r["Out"], y)
				if withDerivative {
					s.store(r["Derivative"], derivative())
				}
			})
		})
	}
}

// dropoutStride is added to dropout's counter for each neuron.
const dropoutStride = uint32(0x9e3779b9)

// newDropoutMask returns a function that hashes a counter to 0, with probability rate, or to 1/(1-rate).
func newDropoutMask(rate vec) func(counter vec) vec {
	threshold, keepScale := rate.sub(0.5).mul(1<<32), rate.subFrom(1).reciprocal()
	return func(counter vec) vec {
		h := counter.with(opXor, counter.shifted(opShiftRight, 16)).with(opMulInt, uint32(0x7feb352d))
		h = h.with(opXor, h.shifted(opShiftRight, 15)).with(opMulInt, uint32(0x846ca68b))
		return rate[0].f.ifLess(h.apply(opToFloat), threshold, 0, keepScale)
	}
}

func dropout(f *function) {
	f.forEachSpan("Cols", shortRows, func(s span) {
		counter := s.load(f.arg("Seeds")).with(opAddInt, f.loadScalar("Key"))
		mask := newDropoutMask(f.splat(at(f.arg("Rate"))))
		f.forEachRow("Rows", []string{"Out", "Derivative"}, func(r rows) {
			factor := mask(counter)
			s.store(r["Out"], s.load(r["Out"]).mul(factor))
			s.store(r["Derivative"], s.load(r["Derivative"]).mul(factor))
			counter.set(counter.with(opAddInt, dropoutStride))
		})
	})
}
