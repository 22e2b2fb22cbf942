// Package linearity finds the columns in which a target is linear up to an edge of their range.
//
// It fits an additive model by backfitting, and then tests each column's partial residuals: a
// line must explain their binned means, and must fit no worse than a line that ends in a plateau.
package linearity

import (
	"cmp"
	"math"
	"slices"
)

// Table is a sample of labeled rows, by column.
type Table struct {
	Target []float64
	// Weights are positive.
	Weights []float64
	// Numbers holds each numeric column's non-missing cells in ascending order of value.
	Numbers [][]Cell
	// Times lists the numeric columns that are times. Their relations count however weak they are,
	// since every forecast extrapolates them.
	Times []int
	// Categories holds each categorical column's level, from 0, for every row.
	Categories [][]int32
}

// Cell is a value of a numeric column.
type Cell struct {
	Value float64
	Row   int32
}

// A Relation adds Slope * (clamp(x, Min, Max) - Center) to the target. If it holds at only one
// edge of the column's range, Center is that edge and one of the bounds.
type Relation struct {
	Column                  int // in Table.Numbers
	Slope, Center, Min, Max float64
	// Global reports that the relation holds over the entire range.
	Global bool
}

// Result holds the relations of one target.
type Result struct {
	Relations []Relation
	// Dominant reports that the global relations explain most of the target's variance, or far more
	// than the additive model leaves.
	Dominant bool
}

const (
	minRowCount = 12
	// The model has at most maxColumnCount numeric columns, and one for every rowsPerColumn rows.
	maxColumnCount = 48
	rowsPerColumn  = 6
	// maxMagnitude keeps sums of squares finite.
	maxMagnitude = 1e100
	// A relation that explains this fraction of the target's variance, or less, continues for one
	// range past the edge. The distance grows with the square of the fraction, so a wrong cell in an
	// unimportant column has a bounded effect.
	minorVarianceFraction = 0.02
	// A relation's variance must be this fraction of the residual variance. On real tables, weaker
	// ones that are significant inside the range often fail outside it.
	minSignalToNoise = 0.25
	// See Result.Dominant.
	minDominantFraction, minDominantSignalToNoise = 0.75, 10
)

// Find returns the linear relations in t.
func Find(t *Table) (result Result) {
	if len(t.Target) < minRowCount || max(slices.Max(t.Target), -slices.Min(t.Target)) > maxMagnitude {
		return result
	}
	m := newModel(t)
	variance := m.computeVariance(t.Target)
	if len(m.columns) == 0 || !(variance > 0) {
		return result
	}
	m.backfit()
	noise := m.computeVariance(m.residuals)
	explained := make([]float64, len(t.Target))
	for _, c := range m.columns {
		minVariance := minSignalToNoise * noise
		if slices.Contains(t.Times, c.index) {
			minVariance = 0
		}
		for _, relation := range m.findRelations(c, variance, minVariance) {
			result.Relations = append(result.Relations, relation)
			for row := 0; relation.Global && row < len(explained); row++ {
				explained[row] += relation.Slope * c.scale * c.z[row]
			}
		}
	}
	// With correlated columns, a subset of the slopes can add more variance than it removes.
	for row, y := range t.Target {
		explained[row] = y - explained[row]
	}
	result.Dominant = variance-m.computeVariance(explained) > min(minDominantFraction*variance, minDominantSignalToNoise*noise)
	slices.SortStableFunc(result.Relations, func(a, b Relation) int { return cmp.Compare(a.Column, b.Column) })
	return result
}

// findRelations tests a column over its entire range and, failing that, over each half of its rows.
func (m *model) findRelations(c *column, targetVariance, minVariance float64) (relations []Relation) {
	points := make([]point, len(c.inliers))
	for i, cell := range c.inliers {
		points[i] = m.newPoint(c, cell)
	}
	low, high := c.inliers[0].Value, c.inliers[len(c.inliers)-1].Value
	// findBound returns where a line stops, past the edge in the direction sign.
	findBound := func(l line, sign float64) float64 {
		ratio := min(1, l.variance/targetVariance) / minorVarianceFraction
		rangeCount := max(1, ratio*ratio)
		edge, outliers := high, c.highOutliers
		if sign < 0 {
			edge, outliers = low, c.lowOutliers
		}
		plateau := l.at((edge - c.center) / c.scale)
		for _, cell := range outliers {
			if p := m.newPoint(c, cell); math.Abs(p.y-l.at(p.x)) > math.Abs(p.y-plateau) {
				return edge + sign*(high-low)
			}
			edge = sign * max(sign*edge, sign*cell.Value)
		}
		return edge + sign*rangeCount*(high-low)
	}
	mirrored := mirror(points)
	global := fitLine(points)
	if global.variance >= minVariance && isLinearToUpperEdge(points, minGlobalR2) && isLinearToUpperEdge(mirrored, minGlobalR2) {
		return []Relation{{c.index, global.slope / c.scale, c.center, findBound(global, -1), findBound(global, 1), true}}
	}
	// A slope that is lower at the edge than overall is saturating.
	isSustained := func(l line) bool {
		return l.variance >= minVariance && (l.slope*global.slope <= 0 || l.slope/global.slope > minSlopeRatio)
	}
	half := len(points) / 2
	if l := fitLine(points[:len(points)-half]); c.lowOutliers == nil && isSustained(l) && isLinearToUpperEdge(mirrored[half:], minEdgeR2) {
		relations = append(relations, Relation{c.index, l.slope / c.scale, low, findBound(l, -1), low, false})
	}
	if l := fitLine(points[half:]); c.highOutliers == nil && isSustained(l) && isLinearToUpperEdge(points[half:], minEdgeR2) {
		relations = append(relations, Relation{c.index, l.slope / c.scale, high, high, findBound(l, 1), false})
	}
	return relations
}

// newPoint returns a cell's standardized value and partial residual.
func (m *model) newPoint(c *column, cell Cell) point {
	row := cell.Row
	return point{(cell.Value - c.center) / c.scale, m.residuals[row] + c.coefficient*c.z[row] + c.steps.effects[c.steps.levels[row]], m.weights[row]}
}
