package main

import "math"

// polynomial approximates g on [low, high], by matching it at the Chebyshev nodes.
func (x vec) polynomial(g func(float64) float64, low, high float64, degree int) vec {
	n := degree + 1
	nodes, differences := make([]float64, n), make([]float64, n)
	for i := range nodes {
		nodes[i] = (low+high)/2 + (high-low)/2*math.Cos(math.Pi*(float64(i)+0.5)/float64(n))
		differences[i] = g(nodes[i])
	}
	for order := 1; order < n; order++ {
		for i := degree; i >= order; i-- {
			differences[i] = (differences[i] - differences[i-1]) / (nodes[i] - nodes[i-order])
		}
	}
	powers := make([]float64, n) // Newton's form, multiplied out
	for i := degree; i >= 0; i-- {
		for p := degree; p > 0; p-- {
			powers[p] = powers[p-1] - nodes[i]*powers[p]
		}
		powers[0] = differences[i] - nodes[i]*powers[0]
	}
	sum := x.mulAdd(powers[degree], powers[degree-1])
	for p := degree - 2; p >= 0; p-- {
		sum = sum.mulAdd(x, powers[p])
	}
	return sum
}

// expLimit bounds the exponential's argument. Below -60 its products would soon
// be denormal, which many CPUs handle slowly.
const expLimit = 60

// Adding rounder rounds to an integer, and leaves it in the low bits as a biased exponent.
const rounder = 0x1.8p23 + 127

// exp2Parts returns a power of two and a rest such that 2^(factor*x) = power*rest. The exponent
// is within ±126, and the result has its relative rounding error.
func (x vec) exp2Parts(factor float64) (power, rest vec) {
	var biased, fraction vec
	if factor == 1 {
		biased = x.add(rounder)
		fraction = x.sub(biased.sub(rounder))
	} else {
		biased = x.mulAdd(factor, rounder)
		fraction = x.mulAdd(factor, biased.subFrom(rounder))
	}
	return biased.shifted(opShiftLeft, 23), fraction.polynomial(math.Exp2, -0.5, 0.5, 5)
}

// expParts returns a power of two and a rest such that exp(x) = power*(1+rest).
// The caller keeps x within -expLimit and 88.
func (x vec) expParts() (power, rest vec) {
	const ln2High = 0.693359375 // few enough bits that n*ln2High is exact
	biased := x.mulAdd(math.Log2E, rounder)
	n := biased.sub(rounder)
	r := n.mulAdd(ln2High-math.Ln2, n.mulAdd(-ln2High, x))
	tail := r.polynomial(func(r float64) float64 {
		return sumSeries(func(k float64) float64 { return math.Pow(r, k) / math.Gamma(k+3) })
	}, -math.Ln2/2, math.Ln2/2, 4)
	return biased.shifted(opShiftLeft, 23), tail.mul(r).mulAdd(r, r)
}

// sumSeries adds term(0), term(1) and so on, far enough for the uses here.
func sumSeries(term func(k float64) float64) (sum float64) {
	for k := 24.0; k >= 0; k-- {
		sum += term(k)
	}
	return sum
}

func (x vec) exp() vec {
	if _, isGPU := x[0].f.arithmeticEmitter.(ptx); isGPU {
		return x.mul(math.Log2E).apply(opExp2)
	}
	power, rest := x.expParts()
	return rest.mulAdd(power, power)
}

// expOfMultiple is exp(factor*x) + addend, in fewer operations than exp. Its relative error grows with x.
func (x vec) expOfMultiple(factor, addend float64) vec {
	if _, isGPU := x[0].f.arithmeticEmitter.(ptx); isGPU {
		y := x.mul(factor * math.Log2E).apply(opExp2)
		if addend == 0 {
			return y
		}
		return y.add(addend)
	}
	power, rest := x.exp2Parts(factor * math.Log2E)
	if addend == 0 {
		return rest.mul(power)
	}
	return rest.mulAdd(power, addend)
}

// expm1 is exp(x) - 1, accurate near zero.
func (x vec) expm1() vec {
	power, rest := x.expParts()
	return rest.mulAdd(power, power.sub(1))
}

// log1p is log(1+x) for x from -1/2 to 1, as 2*atanh(x/(2+x)).
func (x vec) log1p() vec {
	s := x.div(x.add(2))
	return s.mul(s).polynomial(func(square float64) float64 {
		return 2 * math.Atanh(math.Sqrt(square)) / math.Sqrt(square)
	}, 0, 1.0/9, 4).mul(s)
}

// log needs a positive, normal x.
func (x vec) log() vec {
	exponent := x.shifted(opShiftRight, 23).apply(opToFloat).sub(127)
	fraction := x.with(opAnd, uint32(1<<23-1)).with(opXor, 1).sub(1)
	return exponent.mulAdd(math.Ln2, fraction.log1p())
}

// softplus is log(1+exp(x)). It also returns exp(-|x|).
func (x vec) softplus() (y, small vec) {
	small = x.abs().min(expLimit).neg().exp()
	return small.log1p().add(x.max(0)), small
}

// reduceRange returns how far x is from the nearest integer, and that squared.
func (x vec) reduceRange() (r, square vec) {
	r = x.sub(x.apply(opRound))
	return r, r.mul(r)
}

// The degrees of cosine, whose errors are 1e-8 and 8e-7. A gradient needs no more than the second.
const cosineDegree, gradientCosineDegree = 6, 5

// cosine is cos(2πr), given the square from reduceRange.
func cosine(square vec, degree int) vec {
	return square.polynomial(func(s float64) float64 { return math.Cos(2 * math.Pi * math.Sqrt(s)) }, 0, 0.25, degree)
}

// cosineDerivative is the derivative of cos(2πr).
func cosineDerivative(r, square vec) vec {
	return square.polynomial(func(s float64) float64 {
		return -2 * math.Pi * math.Sin(2*math.Pi*math.Sqrt(s)) / math.Sqrt(s)
	}, 0, 0.25, 4).mul(r)
}
