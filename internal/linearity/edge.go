package linearity

import (
	"math"
	"slices"

	"github.com/lamina/lamina/internal/mathx"
)

const (
	// Points are averaged in minBinCount to maxBinCount bins of about equal counts.
	minBinCount, maxBinCount = 4, 16
	// A line must explain this fraction of the variance of the bin means, over all rows or over half.
	// Unlike a t-test on rows, this stays valid when errors are autocorrelated.
	minGlobalR2, minEdgeR2 = 0.8, 0.9
	minSlopeTStatistic     = 6
	// minSlopeRatio is the minimum slope of half of the rows, relative to that of all.
	minSlopeRatio = 0.75
	// A plateau is significant if it removes this multiple of the noise variance: 3 standard errors.
	plateauSignificance = 9
	minPlateauRows      = 4
)

type point struct{ x, y, weight float64 }

// mirror reflects points that ascend in x, so that the lower edge becomes the upper one.
func mirror(points []point) []point {
	mirrored := make([]point, len(points))
	for i, p := range points {
		mirrored[len(points)-1-i] = point{-p.x, p.y, p.weight}
	}
	return mirrored
}

// moments holds weighted means and centered sums of products, by Welford's update.
type moments struct{ weight, meanX, meanY, xx, xy, yy float64 }

func (m *moments) add(p point) {
	m.weight += p.weight
	dx, dy := p.x-m.meanX, p.y-m.meanY
	fraction := p.weight / m.weight // This keeps the division out of the means' dependency chains.
	m.meanX += dx * fraction
	m.meanY += dy * fraction
	m.xx += p.weight * dx * (p.x - m.meanX)
	m.xy += p.weight * dx * (p.y - m.meanY)
	m.yy += p.weight * dy * (p.y - m.meanY)
}

// line is a least-squares fit that is constant for x past plateauStart.
type line struct {
	slope, intercept, plateauStart float64
	// variance is that of the fitted values, and squaredError the weighted sum of squared residuals.
	variance, squaredError float64
}

func (l line) at(x float64) float64 { return l.intercept + l.slope*min(x, l.plateauStart) }

func fitLine(points []point) line { return fitPlateau(points, math.Inf(1)) }

func fitPlateau(points []point, start float64) line {
	var m moments
	for _, p := range points {
		m.add(point{min(p.x, start), p.y, p.weight})
	}
	slope := 0.0
	if m.xx > 0 {
		slope = m.xy / m.xx
	}
	return line{slope, m.meanY - slope*m.meanX, start, slope * m.xy / m.weight, max(m.yy-slope*m.xy, 0)}
}

// findBinEnds divides count ascending values into bins, and keeps equal values in one.
func findBinEnds(count int, getValue func(int) float64) (ends []int) {
	const minRowsPerBin = 3
	size := max((count+maxBinCount-1)/maxBinCount, minRowsPerBin)
	for end, start := 1, 0; end <= count; end++ {
		if end == count || end-start >= size && getValue(end) != getValue(end-1) {
			ends, start = append(ends, end), end
		}
	}
	return ends
}

// averageBins returns the mean residual of each bin about l, with the bin's total weight.
func averageBins(points []point, ends []int, l line) []point {
	bins, start := make([]point, len(ends)), 0
	for i, end := range ends {
		var m moments
		for _, p := range points[start:end] {
			m.add(point{p.x, p.y - l.at(p.x), p.weight})
		}
		bins[i], start = point{m.meanX, m.meanY, m.weight}, end
	}
	return bins
}

// isLinearToUpperEdge reports whether points, which ascend in x, follow a line with no plateau at the end.
func isLinearToUpperEdge(points []point, minR2 float64) bool {
	ends := findBinEnds(len(points), func(i int) float64 { return points[i].x })
	if len(ends) < minBinCount {
		return false
	}
	l, binned := fitLine(points), fitLine(averageBins(points, ends, line{}))
	weight := 0.0
	for _, p := range points {
		weight += p.weight
	}
	if explained := binned.variance * weight; explained <= minR2*(explained+binned.squaredError) ||
		l.variance*weight <= minSlopeTStatistic*minSlopeTStatistic*l.squaredError/float64(len(points)-2) {
		return false
	}
	for count := len(points) / 3; count >= minPlateauRows; count = count * 2 / 3 {
		plateau := fitPlateau(points, points[len(points)-1-count].x)
		gain := l.squaredError - plateau.squaredError
		if gain > plateauSignificance*plateau.squaredError/float64(len(points)) && gain > plateauSignificance*estimateBinNoise(averageBins(points, ends, plateau)) {
			return false
		}
	}
	return true
}

// estimateBinNoise returns the variance of residual bin means, in units of one row. Residuals that
// oscillate, as an unmodeled season does, are noise. Of others only the roughness is, and the rest
// is the curvature that the test is for.
func estimateBinNoise(bins []point) float64 {
	const minOscillationCrossings = 4
	variance, crossingCount := 0.0, 0
	var roughness []float64
	for i, bin := range bins {
		variance += bin.weight * bin.y * bin.y / float64(len(bins)-2)
		if i > 0 && bin.y*bins[i-1].y < 0 {
			crossingCount++
		}
		if i > 0 && i < len(bins)-1 {
			difference := bin.y - (bins[i-1].y+bins[i+1].y)/2
			roughness = append(roughness, bin.weight*difference*difference/1.5)
		}
	}
	if crossingCount >= minOscillationCrossings {
		return variance
	}
	const chiSquaredMedian = 0.455
	slices.Sort(roughness)
	return min(variance, mathx.Quantile(roughness, 0.5)/chiSquaredMedian)
}
