package fit

import (
	"math"

	"github.com/lamina/lamina/internal/mathx"
)

const (
	// The constants c1 and c2 of the strong Wolfe conditions.
	sufficientDecrease, curvatureFactor = 1e-4, 0.9
	// lossNoise is the relative rounding error of a loss from float32 outputs. Near a minimum true changes are
	// smaller than that, so the search then relies on the derivative alone.
	lossNoise      = 1e-6
	maxEvaluations = 30
)

// linePoint is the loss and its directional derivative at a step size.
type linePoint struct{ stepSize, loss, derivative float64 }

// searchLine finds a step size that meets the strong Wolfe conditions, by bracketing and then cubic
// interpolation (Nocedal and Wright, algorithms 3.5 and 3.6). Failing that it returns the point with the
// lowest loss, or origin. A result other than origin is the point last passed to evaluate.
func searchLine(origin linePoint, evaluate func(length float64) (linePoint, error)) (linePoint, error) {
	noise := lossNoise * math.Abs(origin.loss)
	low, high, bracketed := origin, linePoint{}, false
	length := 1.0
	for range maxEvaluations {
		p, err := evaluate(length)
		switch {
		case err != nil:
			return origin, err
		case !mathx.IsFinite(p.loss+p.derivative) || p.loss > min(origin.loss+sufficientDecrease*length*origin.derivative, low.loss)+noise:
			high, bracketed = p, true
		case math.Abs(p.derivative) <= -curvatureFactor*origin.derivative:
			return p, nil
		default:
			if p.derivative*(p.stepSize-low.stepSize) >= 0 {
				high, bracketed = low, true
			}
			low = p
		}
		if !bracketed {
			length *= 4
			continue
		}
		if math.Abs(high.stepSize-low.stepSize) < 1e-3*low.stepSize {
			break // a kink, as from ReLU: the derivative is discontinuous and never small
		}
		length = interpolateCubic(low, high)
	}
	if low.loss >= origin.loss {
		return origin, nil
	}
	return evaluate(low.stepSize)
}

// interpolateCubic returns the minimizer of the cubic through a and b, at least a tenth of the interval
// from either.
func interpolateCubic(a, b linePoint) float64 {
	span := b.stepSize - a.stepSize
	d1 := a.derivative + b.derivative - 3*(b.loss-a.loss)/span
	d2 := math.Copysign(math.Sqrt(d1*d1-a.derivative*b.derivative), span)
	fraction := 1 - (b.derivative+d2-d1)/(b.derivative-a.derivative+2*d2)
	if !mathx.IsFinite(fraction) {
		fraction = choose(mathx.IsFinite(b.loss+b.derivative), 0.5, 0)
	}
	return a.stepSize + span*min(max(fraction, 0.1), 0.9)
}
