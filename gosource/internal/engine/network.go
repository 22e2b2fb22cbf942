package engine

import (
	"math"
	"slices"
)

// member is one network with its encoder. The first layer reads the numbers, their embeddings, the
// pixels, the vectors and any bags; the rows of oneHots are added to its pre-activations.
type member struct {
	weight           float64
	numbers          []number
	embeddings       []embedding
	centers, scales  []float64 // of each channel of an image
	vectors, oneHots []lookup
	layers           []layer
	targets          []target
	appendBags       func(x []float32, texts []string) []float32 // nil without text
}

// number scales a cell, or as a flag tells whether it is missing.
type number struct {
	slot                             int
	flag                             bool
	center, scale, fill, limit, clip float64
	low, high                        float64
	knots, corrections               []float64 // a piecewise-linear function that is added to the scaled value
}

func (n *number) encode(x float64) float32 {
	switch {
	case n.flag && math.IsNaN(x):
		return 1
	case n.flag:
		return 0
	case math.IsNaN(x):
		x = n.fill
	}
	x = min(max(x, n.low), n.high)
	z := min(max((x-n.center)/n.scale, -n.limit), n.limit)
	if n.clip > 0 {
		t := z / n.clip
		z /= math.Sqrt(1 + float64(t*t))
	}
	if len(n.knots) > 0 {
		i, _ := slices.BinarySearch(n.knots, x)
		i = min(max(i, 1), len(n.knots)-1)
		fraction := min(max((x-n.knots[i-1])/(n.knots[i]-n.knots[i-1]), 0), 1)
		z += n.corrections[i-1] + fraction*(n.corrections[i]-n.corrections[i-1])
	}
	return float32(z)
}

// embedding expands one number into periodic and piecewise-linear features, and projects them.
type embedding struct {
	periodicCount        int
	slopes, offsets, mix []float32 // mix is [width, len(slopes)]
}

func (e *embedding) appendMixes(x []float32, z float32) []float32 {
	var buffer [128]float32
	basis := buffer[:len(e.slopes)]
	for i, slope := range e.slopes {
		u := float32(float64(slope)*float64(z) + float64(e.offsets[i]))
		if i < e.periodicCount {
			basis[i] = cosTurns(u)
		} else {
			basis[i] = clipToUnit(u)
		}
	}
	for mix := e.mix; len(mix) > 0; mix = mix[len(basis):] {
		var sum float32
		for i, weight := range mix[:len(basis)] {
			sum += weight * basis[i]
		}
		x = append(x, sum)
	}
	return x
}

// cosTurns is cos(2πu), by the series of a sine within a quarter turn of zero.
func cosTurns(u float32) float32 {
	a := 2 * math.Pi * (0.25 - math.Abs(float64(u)-math.RoundToEven(float64(u))))
	s := a * a
	return float32(a * (1 + s*(-1.0/6+s*(1.0/120+s*(-1.0/5040+s*(1.0/362880+s*(-1.0/39916800+s*(1.0/6227020800))))))))
}

// lookup picks a row of a table by a key's code.
type lookup struct {
	key, width int
	rows       []int32
	table      []float32
}

func (l *lookup) row(codes []int32) []float32 {
	return l.table[int(l.rows[codes[l.key]])*l.width:][:l.width]
}

func (m *member) forward(s *scratch, numbers []float64, texts []string, pixels []byte) []float32 {
	x, y := s.in[:0], s.out
	for i := range m.numbers {
		x = append(x, m.numbers[i].encode(numbers[m.numbers[i].slot]))
	}
	for i := range m.embeddings {
		x = m.embeddings[i].appendMixes(x, x[i])
	}
	for ; len(pixels) > 0 && len(m.centers) > 0; pixels = pixels[len(m.centers):] {
		for channel, center := range m.centers {
			x = append(x, float32((float64(pixels[channel])-center)/m.scales[channel]))
		}
	}
	for i := range m.vectors {
		x = append(x, m.vectors[i].row(s.codes)...)
	}
	if m.appendBags != nil {
		x = m.appendBags(x, texts)
	}
	for i := range m.layers {
		l := &m.layers[i]
		y = y[:len(l.biases)]
		copy(y, l.biases)
		for k := 0; i == 0 && k < len(m.oneHots); k++ {
			for j, weight := range m.oneHots[k].row(s.codes) {
				y[j] += weight
			}
		}
		l.multiply(y, x)
		l.finish(y)
		x, y = y, x
	}
	return x
}

// panel is how many neurons are summed side by side. With eight, amd64 runs out of registers.
const panel = 6

type layer struct {
	weights             [][panel]float32 // [neurons/panel, inputs]
	biases, gain, shift []float32
	epsilon             float64
	runs                []run
}

// run gives an activation to the next count neurons.
type run struct {
	count      int
	activation string
}

func (l *layer) multiply(preActivations, x []float32) {
	for first := 0; first < len(preActivations); first += panel {
		weights := l.weights[first/panel*len(x):][:len(x)]
		var a, b, c, d, e, f float32
		for i, v := range x {
			w := &weights[i]
			a += w[0] * v
			b += w[1] * v
			c += w[2] * v
			d += w[3] * v
			e += w[4] * v
			f += w[5] * v
		}
		products := [panel]float32{a, b, c, d, e, f}
		for j := range min(panel, len(preActivations)-first) {
			preActivations[first+j] += products[j]
		}
	}
}

func (l *layer) finish(preActivations []float32) {
	if len(l.gain) > 0 {
		var mean, variance float64
		for _, z := range preActivations {
			mean += float64(z) / float64(len(preActivations))
		}
		for _, z := range preActivations {
			variance += (float64(z) - mean) * (float64(z) - mean) / float64(len(preActivations))
		}
		scale := 1 / math.Sqrt(variance+l.epsilon)
		for i, z := range preActivations {
			preActivations[i] = float32((float64(z)-mean)*scale)*l.gain[i] + l.shift[i]
		}
	}
	for _, r := range l.runs {
		activate(preActivations[:r.count], r.activation)
		preActivations = preActivations[r.count:]
	}
}

func activate(preActivations []float32, activation string) {
	each := func(f func(z float64) float64) {
		for i, z := range preActivations {
			preActivations[i] = float32(f(float64(z)))
		}
	}
	switch activation {
	case "step":
		each(func(z float64) float64 {
			if z >= 0 {
				return 1
			}
			return 0
		})
	case "sigmoid":
		each(func(z float64) float64 { return 1 / (1 + math.Exp(-z)) })
	case "tanh":
		each(math.Tanh)
	case "relu":
		each(func(z float64) float64 { return max(z, 0) })
	case "leaky-relu":
		each(func(z float64) float64 { return max(z, 0.01*z) })
	case "elu":
		each(func(z float64) float64 { return max(z, 0) + math.Expm1(min(z, 0)) })
	case "selu":
		each(func(z float64) float64 {
			return 1.0507009873554805 * (max(z, 0) + 1.6732632423543772*math.Expm1(min(z, 0)))
		})
	case "gelu":
		each(func(z float64) float64 { return z * math.Erfc(-z/math.Sqrt2) / 2 })
	case "silu":
		each(func(z float64) float64 { return z / (1 + math.Exp(-z)) })
	case "mish":
		each(func(z float64) float64 { return z * math.Tanh(softplus(z)) })
	case "softplus":
		each(softplus)
	case "exp":
		each(func(z float64) float64 { return math.Exp(min(z, 88)) }) // the largest integer exponent that fits float32
	case "softmax":
		maxLogit, sum := float64(slices.Max(preActivations)), 0.0
		for _, z := range preActivations {
			sum += math.Exp(float64(z) - maxLogit)
		}
		each(func(z float64) float64 { return math.Exp(z-maxLogit) / sum })
	}
}

func softplus(z float64) float64 { return max(z, 0) + math.Log1p(math.Exp(-math.Abs(z))) }
