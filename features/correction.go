package features

import (
	"math"
	"slices"
	"sort"

	"github.com/lamina/lamina/internal/mathx"
)

// A PiecewiseLinear function interpolates Y over X, which strictly ascends, and is constant outside it.
type PiecewiseLinear struct {
	X []float64 `json:"x"`
	Y []float64 `json:"y"`
}

// Apply returns the function's value at x, which is not NaN.
func (p *PiecewiseLinear) Apply(x float64) float64 {
	if x <= p.X[0] {
		return p.Y[0]
	}
	i := mathx.FindLastAtMost(p.X, x)
	if i == len(p.X)-1 {
		return p.Y[i]
	}
	return p.Y[i] + float64((x-p.X[i])/(p.X[i+1]-p.X[i])*(p.Y[i+1]-p.Y[i]))
}

func (p *PiecewiseLinear) isValid() bool {
	for i := 1; i < len(p.X); i++ {
		if p.X[i] <= p.X[i-1] {
			return false
		}
	}
	return len(p.X) > 1 && len(p.X) == len(p.Y) && mathx.IsFinite(p.X...) && mathx.IsFinite(p.X[len(p.X)-1]-p.X[0]) && mathx.IsFinite(p.Y...)
}

func (p *PiecewiseLinear) computeSlope(segment int) float64 {
	return (p.Y[segment+1] - p.Y[segment]) / (p.X[segment+1] - p.X[segment])
}

func (p *PiecewiseLinear) hasFiniteSlopes() bool {
	for i := range len(p.X) - 1 {
		if !mathx.IsFinite(p.computeSlope(i)) {
			return false
		}
	}
	return true
}

// compiledCorrection evaluates an input's Correction with no division and no branch on the segment.
type compiledCorrection struct {
	input           int
	source          int // a staged column if isStaged, and otherwise a slot
	isStaged        bool
	fill, low, high float64
	starts          []float64 // of each segment, including the constant ones at both ends
	segments        []linearSegment
}

type linearSegment struct{ x, y, slope float64 }

func compileCorrection(in *NumberInput, index, source int, isStaged bool) compiledCorrection {
	p, bounds := in.Correction, in.GetRange()
	c := compiledCorrection{index, source, isStaged, in.Fill, bounds[0], bounds[1], append([]float64{math.Inf(-1)}, p.X...), []linearSegment{{y: p.Y[0]}}}
	for i := range len(p.X) - 1 {
		c.segments = append(c.segments, linearSegment{p.X[i], p.Y[i], p.computeSlope(i)})
	}
	c.segments = append(c.segments, linearSegment{y: p.Y[len(p.Y)-1]})
	return c
}

// add adds the correction of every cellStride-th cell to every stride-th value of inputs.
func (c *compiledCorrection) add(inputs []float32, stride int, cells []float64, cellStride int) {
	for from, to := 0, 0; from < len(cells); from, to = from+cellStride, to+stride {
		x := cells[from]
		if x != x {
			x = c.fill
		}
		x = mathx.Clamp(x, c.low, c.high)
		s := &c.segments[mathx.FindLastAtMost(c.starts, x)]
		inputs[to] += float32(s.y + float64(s.slope*(x-s.x)))
	}
}

// fitCorrection returns what to add to the input so that it separates all parts of sorted, or nil
// if it does already. Robust scaling compresses a narrow mode, and soft clipping a long tail or a
// distant mode. Each such interval is widened to the size that a quantile transform gives it.
func fitCorrection(in *NumberInput, sorted []float64) *PiecewiseLinear {
	const (
		// Rows are compressed if the input rises by less than minSlope per unit of quantile, where a
		// uniform column has 2, or if it is past saturationRatio times the soft clipping bound.
		minSlope, minCompressedRows = 0.4, 8
		saturationRatio             = 2
		arcsineScale, logScale      = 1.5, 0.4
	)
	if len(sorted) < 2*minCompressedRows || !mathx.IsFinite(sorted[len(sorted)-1]-sorted[0]) {
		return nil
	}
	count := float64(len(sorted))
	getMidRank := func(x float64) float64 {
		return float64(sort.SearchFloat64s(sorted, x)+mathx.FindLastAtMost(sorted, x)+1) / 2 / count
	}
	isSaturated := func(x float64) bool { return in.Clip > 0 && math.Abs(x-in.Center)/in.Scale > saturationRatio*in.Clip }
	var p PiecewiseLinear
	knots, total := chooseKnots(sorted), 0.0
	for k := 1; k < len(knots); k++ {
		low, high := knots[k-1], knots[k]
		lowRank, highRank, rise := getMidRank(low), getMidRank(high), in.Apply(high)-in.Apply(low)
		isCompressed := rise < minSlope*(highRank-lowRank) && (highRank-lowRank)*count >= minCompressedRows
		// The arcsine gives more resolution to the extremes than the quantile itself.
		extra := arcsineScale*(math.Asin(2*highRank-1)-math.Asin(2*lowRank-1)) - rise
		if ratio := (high - in.Center) / (low - in.Center); ratio > 0 && isSaturated(low) && isSaturated(high) {
			// Ranks alone would close the gaps between the sparse rows of a tail.
			extra = max(extra, min(logScale*math.Abs(math.Log(ratio)), logScale))
		}
		if extra <= 0 || !isCompressed && !isSaturated(low) && !isSaturated(high) {
			continue
		}
		if len(p.X) == 0 || p.X[len(p.X)-1] != low {
			p.X, p.Y = append(p.X, low), append(p.Y, total)
		}
		total += extra
		p.X, p.Y = append(p.X, high), append(p.Y, total)
	}
	if len(p.X) == 0 {
		return nil
	}
	atCenter := p.Apply(in.Center)
	for i := range p.Y {
		p.Y[i] = float64(float32(p.Y[i] - atCenter)) // shortens the model file
	}
	return &p
}

// chooseKnots returns quantiles that are denser near both ends, and the two sides of each gap that
// takes most of the distance between two of them.
func chooseKnots(sorted []float64) []float64 {
	const intervalCount = 24
	knots, start := []float64{sorted[0]}, 0
	for k := 1; k <= intervalCount; k++ {
		end := int(math.Round((1 - math.Cos(math.Pi*float64(k)/intervalCount)) / 2 * float64(len(sorted)-1)))
		for i := start; i < end; i++ {
			if 2*(sorted[i+1]-sorted[i]) > sorted[end]-sorted[start] {
				knots = append(knots, sorted[i], sorted[i+1])
			}
		}
		knots, start = append(knots, sorted[end]), end
	}
	return slices.Compact(knots)
}
