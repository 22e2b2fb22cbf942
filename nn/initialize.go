package nn

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// Init names a weight initializer.
type Init string

// The initializers. Fan-in counts a neuron's connections; a one-hot category counts once, since only one
// of its inputs is ever set.
const (
	He      Init = "he"      // normal, variance 2 / fan-in
	Glorot  Init = "glorot"  // uniform, variance 2 / (fan-in + fan-out)
	LeCun   Init = "lecun"   // normal, variance 1 / fan-in
	Uniform Init = "uniform" // uniform in 0 to 1
	Zero    Init = "zero"
)

// Inits lists every initializer.
var Inits = []Init{He, Glorot, LeCun, Uniform, Zero}

// Start configures how New initializes a network.
type Start struct {
	Init Init // the default is He
	Seed uint64
	// ZeroLast initializes the last layer's weights to zero.
	ZeroLast bool
	// FrequencyScale is the standard deviation of the embedding's frequencies.
	// Zero means 0.1.
	FrequencyScale float32
}

// New returns an initialized network. Biases, shifts and masked weights are 0, gains and scales are 1, and
// the piecewise-linear bins divide -2 to 2 evenly.
func New(spec Spec, start Start) (*Network, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	start.Init = cmp.Or(start.Init, He)
	if !slices.Contains(Inits, start.Init) {
		return nil, fmt.Errorf("unknown initializer %q", start.Init)
	}
	n := &Network{spec.clone(), make([]float32, spec.ParamCount())}
	for _, s := range spec.tensorLayouts() {
		// A stream for each tensor, so that changing one leaves the others' draws alone.
		random := rand.New(rand.NewPCG(start.Seed, uint64(s.kind)<<32|uint64(s.index)))
		start.fill(&spec, s, s.view(n.Params), random)
	}
	return n, nil
}

func (st Start) fill(spec *Spec, s tensorLayout, data []float32, random *rand.Rand) {
	each := func(value func(i int) float64) {
		for i := range data {
			data[i] = float32(value(i))
		}
	}
	normal := func(deviation float64) {
		each(func(int) float64 { return deviation * random.NormFloat64() })
	}
	e := spec.Embedding
	switch s.kind {
	case frequencyTensor:
		normal(float64(cmp.Or(st.FrequencyScale, 0.1)))
	case phaseTensor:
		each(func(int) float64 { return random.Float64() - 0.5 })
	case binSlopeTensor:
		each(func(int) float64 { return float64(e.BinCount) / 4 })
	case binOffsetTensor:
		each(func(i int) float64 { return float64(e.BinCount)/2 - float64(i%e.BinCount) })
	case projectionTensor:
		normal(1 / math.Sqrt(float64(e.PeriodicCount+e.BinCount)))
	case categoryTensor:
		normal(1 / math.Sqrt(float64(s.shape[1])))
	case bagTensor:
		fillTable(data, random.Uint64())
	case scaleTensor, gainTensor:
		each(func(int) float64 { return 1 })
	case weightTensor:
		if !st.ZeroLast || s.index < len(spec.Layers)-1 {
			st.fillWeights(spec, s.index, data, random)
		}
	}
}

func (st Start) fillWeights(spec *Spec, layer int, weights []float32, random *rand.Rand) {
	l, in := &spec.Layers[layer], spec.FanIn(layer)
	active := in
	if layer == 0 {
		for _, c := range spec.Categories {
			active -= c.InputCount() - max(c.Width, 1)
		}
	}
	for out := range l.Width {
		connectionCount := in
		if l.Mask != nil {
			connectionCount = 0
			for _, present := range l.Mask[out*in : (out+1)*in] {
				if present {
					connectionCount++
				}
			}
		}
		draw := st.Init.newSampler(float64(min(connectionCount, active)), float64(l.Width), random)
		for i := out * in; i < (out+1)*in; i++ {
			if l.Mask == nil || l.Mask[i] {
				weights[i] = float32(draw())
			}
		}
	}
}

func (init Init) newSampler(fanIn, fanOut float64, random *rand.Rand) func() float64 {
	switch init {
	case He, LeCun:
		deviation := math.Sqrt(1 / fanIn)
		if init == He {
			deviation *= math.Sqrt2
		}
		return func() float64 { return deviation * random.NormFloat64() }
	case Glorot:
		limit := math.Sqrt(6 / (fanIn + fanOut))
		return func() float64 { return limit * (2*random.Float64() - 1) }
	case Uniform:
		return random.Float64
	}
	return func() float64 { return 0 }
}

// fillTable draws small uniform values, so that a token that is rarely updated adds little noise. A
// table is too large for a call to math/rand for each value.
func fillTable(table []float32, state uint64) {
	const limit = 0.02
	for i := range table {
		state = advanceRandomState(state)
		table[i] = float32(int32(state>>32)) * (limit / (1 << 31))
	}
}

// advanceRandomState is Knuth's MMIX linear congruential generator. Only its high bits are random.
func advanceRandomState(state uint64) uint64 { return state*6364136223846793005 + 1442695040888963407 }
