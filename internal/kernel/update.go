package kernel

import "math"

// Optimizer turns a gradient g into a direction, by way of moments m and v.
type Optimizer int

// The optimizers.
const (
	SGD      Optimizer = iota // g
	Momentum                  // m = Beta1*m + g;  Gain1*g + Gain2*m
	RMSProp                   // v = Beta2*v + Gain2*g²;  m = Beta1*m + g/(sqrt(v)+Epsilon);  m
	Adam                      // v likewise;  m = Beta1*m + Gain1*g;  m/(sqrt(v)+Epsilon)
	optimizerCount
)

// Settings are the scalars of an optimizer step:
//
//	g = Scale*gradient + L2*w + L1*sign(w)
//	w = DecayFactor*w - Rate*direction
//	average += AverageRate*(w - average)
type Settings struct {
	Optimizer                           Optimizer
	Scale, L1, L2                       float32
	Beta1, Gain1, Beta2, Gain2, Epsilon float32
	DecayFactor, Rate, AverageRate      float32
}

// Update is an optimizer step on Rows × Cols weights. All five slices share Stride.
type Update struct {
	Rows, Cols, Stride                                    int
	Weights, Gradient, FirstMoment, SecondMoment, Average []float32
	*Settings                                             // all but the Optimizer can change between replays of a CallCache
}

// Optimize runs an Update. It flushes results too small for a normal float32 to
// zero: the moments of a dead neuron would otherwise become denormal and slow every step.
func (k *Backend) Optimize(u *Update) {
	if k.code == nil {
		for r := range u.Rows {
			for c := range u.Cols {
				u.runReference(r*u.Stride + c)
			}
		}
		return
	}
	last := (u.Rows-1)*u.Stride + k.Pad(u.Cols) - 1
	_, _, _, _, _ = u.Weights[last], u.Gradient[last], u.FirstMoment[last], u.SecondMoment[last], u.Average[last]
	run(k, k.code.update[u.Optimizer], u)
}

func (u *Update) runReference(i int) {
	w := u.Weights[i]
	g := u.Scale*u.Gradient[i] + u.L2*w + u.L1*float32(boolToInt(w > 0)-boolToInt(w < 0))
	root := func() float32 {
		u.SecondMoment[i] = flushDenormal(u.Beta2*u.SecondMoment[i] + u.Gain2*g*g)
		return float32(math.Sqrt(float64(u.SecondMoment[i]))) + u.Epsilon
	}
	direction := g
	switch u.Optimizer {
	case Momentum:
		u.FirstMoment[i] = flushDenormal(u.Beta1*u.FirstMoment[i] + g)
		direction = u.Gain1*g + u.Gain2*u.FirstMoment[i]
	case RMSProp:
		u.FirstMoment[i] = flushDenormal(u.Beta1*u.FirstMoment[i] + g/root())
		direction = u.FirstMoment[i]
	case Adam:
		u.FirstMoment[i] = flushDenormal(u.Beta1*u.FirstMoment[i] + u.Gain1*g)
		direction = u.FirstMoment[i] / root()
	}
	w = flushDenormal(u.DecayFactor*w - u.Rate*direction)
	u.Weights[i] = w
	if u.AverageRate != 0 {
		u.Average[i] = flushDenormal(u.Average[i] + u.AverageRate*(w-u.Average[i]))
	}
}

func flushDenormal(x float32) float32 {
	if -0x1p-126 < x && x < 0x1p-126 {
		return 0
	}
	return x
}
