package nn

import (
	"cmp"
	"math"

	"github.com/lamina/lamina/internal/kernel"
)

// paramGroup is a set of parameters that share a rate and penalties.
type paramGroup int

const (
	weightGroup paramGroup = iota // penalized
	biasGroup
	projectionGroup // penalized, at the embedding's rate
	periodicGroup   // at the embedding's rate
	scaleGroup
	groupCount
)

// prepareUpdate turns an update into the kernel's settings for each group.
func (l *Learner) prepareUpdate(u *Update, gradientScale float32) {
	u.fillSettings(&l.settings, gradientScale, l.pass.spec.Embedding.Count > 0)
}

func (u *Update) fillSettings(settings *[groupCount]kernel.Settings, gradientScale float32, hasEmbedding bool) {
	base, correction := u.kernelSettings()
	set := func(g paramGroup, multiple float32, penalized bool) {
		s, rate := &settings[g], u.Rate*cmp.Or(multiple, 1)
		// Copying base whole would stall on the narrower stores that have just written it.
		s.Optimizer, s.Beta1, s.Gain1, s.Beta2, s.Gain2, s.Epsilon = base.Optimizer, base.Beta1, base.Gain1, base.Beta2, base.Gain2, base.Epsilon
		s.Scale, s.AverageRate = gradientScale, u.AveragingWeight
		s.Rate, s.DecayFactor = rate*correction, 1
		if penalized {
			s.L1, s.L2, s.DecayFactor = u.L1, u.L2, 1-rate*u.WeightDecay
		}
	}
	set(weightGroup, 1, true)
	set(biasGroup, 1, false)
	if hasEmbedding {
		set(projectionGroup, u.EmbeddingRate, true)
		set(periodicGroup, u.EmbeddingRate, false)
		set(scaleGroup, u.ScaleRate, false)
	}
}

// kernelSettings returns the kernel settings of the update's optimizer, and a factor for its learning rate.
func (u *Update) kernelSettings() (s kernel.Settings, correction float32) {
	const minEpsilon = 1e-30 // padding would otherwise divide 0 by 0
	switch {
	case u.Rule == Adam:
		// Both bias corrections fold into the rate and epsilon.
		step := max(u.Step, 1)
		root := math.Sqrt(1 - power(u.Beta2, step))
		return kernel.Settings{
			Optimizer: kernel.Adam, Beta1: u.Beta1, Gain1: 1 - u.Beta1, Beta2: u.Beta2, Gain2: 1 - u.Beta2,
			Epsilon: max(u.Epsilon*float32(root), minEpsilon),
		}, float32(root / (1 - power(u.Beta1, step)))
	case u.Rule == RMSProp:
		return kernel.Settings{Optimizer: kernel.RMSProp, Beta1: u.Momentum, Beta2: u.Beta2, Gain2: 1 - u.Beta2, Epsilon: max(u.Epsilon, minEpsilon)}, 1
	case u.Momentum == 0:
		return kernel.Settings{Optimizer: kernel.SGD}, 1
	case u.Nesterov:
		return kernel.Settings{Optimizer: kernel.Momentum, Beta1: u.Momentum, Gain1: 1, Gain2: u.Momentum}, 1
	}
	return kernel.Settings{Optimizer: kernel.Momentum, Beta1: u.Momentum, Gain2: 1}, 1
}

// power returns beta to the n, or 0 once that is negligible beside 1. math.Pow would take a tenth of a
// very small network's step.
func power(beta float32, n int) float64 {
	if float32(n)*(1-beta) > 40 {
		return 0
	}
	result := 1.0
	for square := float64(beta); n > 0; n, square = n>>1, square*square {
		result *= [2]float64{1, square}[n&1]
	}
	return result
}

// optimize updates rows × cols parameters starting at offset, if appliesUpdate is set.
func (l *Learner) optimize(g paramGroup, offset, rows, cols int, gradient kernel.Block) {
	if !l.appliesUpdate || rows == 0 {
		return
	}
	if cols = l.pass.k.Pad(cols); cols == gradient.Stride {
		rows, cols = 1, rows*cols
	}
	l.pass.k.Optimize(&kernel.Update{
		Rows: rows, Cols: cols, Stride: gradient.Stride, Settings: &l.settings[g], Gradient: gradient.Data,
		Weights: l.pass.params[offset:], FirstMoment: l.firstMoment[offset:], SecondMoment: l.secondMoment[offset:], Average: l.average[offset:],
	})
}

// optimizeVector updates n adjacent parameters from the gradient's arena.
func (l *Learner) optimizeVector(g paramGroup, offset, n int) {
	const limit = 1 << 15 // keeps each call to assembly short
	for ; n > 0; offset, n = offset+limit, n-limit {
		l.optimize(g, offset, 1, min(n, limit), kernel.Block{Data: l.gradient[offset:]})
	}
}
