package tune

import (
	"math"
	"math/rand/v2"
)

// A point has a coordinate for each axis: a choice index, or a fraction of a range.
type point []float64

// sampler proposes points with a tree-structured Parzen estimator: it samples candidates
// from a density l over the best points so far, and keeps the one that maximizes l/g, where g
// is the density over the other points.
type sampler struct {
	choiceCounts []int // by axis; 0 for a range
	random       *rand.Rand
}

const (
	// With fewer ranked points than this, the densities are unreliable.
	minPointsToModel = 6
	candidateCount   = 24
	// Limiting the points per density keeps the cost linear in the number of trials.
	maxGoodPoints, maxBadPoints = 25, 200
	// baseBandwidth is the standard deviation of a single point's kernel, as a fraction of the
	// range.
	baseBandwidth = 0.25
)

// proposePoints returns count new points, given the earlier ones from best to worst.
func (s sampler) proposePoints(ranked []point, count int) []point {
	if len(ranked) < minPointsToModel {
		return s.sampleLatinHypercube(count)
	}
	split := min((len(ranked)+3)/4, maxGoodPoints)
	good, rest := ranked[:split], ranked[split:]
	var bad, proposed []point
	for i := range min(len(rest), maxBadPoints) {
		bad = append(bad, rest[i*len(rest)/min(len(rest), maxBadPoints)])
	}
	for range count {
		var best point
		maxRatio := math.Inf(-1)
		for range candidateCount {
			p := s.sampleMixture(good)
			if ratio := s.mixtureDensity(good, p) / s.mixtureDensity(bad, p); ratio > maxRatio {
				best, maxRatio = p, ratio
			}
		}
		// A pending point counts as a bad one, so that a round's points are diverse (constant liar).
		proposed, bad = append(proposed, best), append(bad[max(0, len(bad)-2*maxBadPoints):], best)
	}
	return proposed
}

// sampleLatinHypercube returns count points that are stratified on each axis independently.
func (s sampler) sampleLatinHypercube(count int) []point {
	points := make([]point, count)
	for _, choices := range s.choiceCounts {
		for i, cell := range s.random.Perm(count) {
			points[i] = append(points[i], toCoordinate((float64(cell)+s.random.Float64())/float64(count), choices))
		}
	}
	return points
}

func toCoordinate(fraction float64, choices int) float64 {
	if choices == 0 {
		return fraction
	}
	return float64(min(int(fraction*float64(choices)), choices-1))
}

// scottBandwidth returns the kernel bandwidth by Scott's rule. On a categorical axis it is half the
// probability of resampling uniformly.
func (s sampler) scottBandwidth(points int) float64 {
	return baseBandwidth * math.Pow(float64(points), -1/float64(len(s.choiceCounts)+4))
}

// sampleMixture samples from mixtureDensity. The last component is uniform, so that every region
// keeps a nonzero probability.
func (s sampler) sampleMixture(centers []point) point {
	index, width := s.random.IntN(len(centers)+1), s.scottBandwidth(len(centers))
	p := s.sampleLatinHypercube(1)[0]
	if index == len(centers) {
		return p
	}
	for axis, center := range centers[index] {
		if s.choiceCounts[axis] == 0 {
			// Reflection at 0 and 1 keeps the sample in range.
			p[axis] = math.Abs(math.Remainder(center+width*s.random.NormFloat64(), 2))
		} else if s.random.Float64() > 2*width {
			p[axis] = center
		}
	}
	return p
}

// mixtureDensity returns the kernel density estimate at p, relative to the uniform density.
func (s sampler) mixtureDensity(centers []point, p point) float64 {
	sum, width := 1.0, s.scottBandwidth(len(centers))
	for _, center := range centers {
		height, squares := 1.0, 0.0
		for axis, choices := range s.choiceCounts {
			distance := (p[axis] - center[axis]) / width
			switch {
			case choices == 0:
				height, squares = height/(width*math.Sqrt2*math.SqrtPi), squares+distance*distance
			case distance == 0:
				height *= 2*width + (1-2*width)*float64(choices)
			default:
				height *= 2 * width
			}
		}
		sum += height * math.Exp(-squares/2)
	}
	return sum / float64(len(centers)+1)
}
