package split

import (
	"cmp"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
)

// nearCopyRadius is the largest distance between near copies, as the root mean square of
// their differences in standard deviations.
const nearCopyRadius = 0.03

// findNearCopies finds rows that differ only by small perturbations of their numbers and share
// a label. Copies are isolated: few other rows lie within three times their distance, which
// tells them from densely sampled data.
func (a *analysis) findNearCopies(duplicates grouping) *Entity {
	const minColumnCount, maxColumnCount, trialRowCount = 3, 16, 300
	entity := &Entity{IsGrouped: true}
	var columns [][]float64
	for c, column := range a.Columns {
		if column.Kind == features.Number && len(columns) < maxColumnCount && !a.isCode(c) && a.groupings[c].count() >= min(100, len(a.Rows)/2) {
			columns, entity.Columns = append(columns, standardize(column.Values)), append(entity.Columns, column.Name)
		}
	}
	if len(columns) < minColumnCount {
		return nil
	}
	order := make([]int32, len(a.Rows))
	for row := range order {
		order[row] = int32(row)
	}
	slices.SortStableFunc(order, func(i, j int32) int { return cmp.Compare(columns[0][i], columns[0][j]) })
	// forEachNeighbor visits the rows within radius that follow order[index], other than its exact duplicates.
	forEachNeighbor := func(index int, radius float64, visit func(other int32)) {
		const maxCandidateCount = 2000
		row, limit := order[index], radius*radius*float64(len(columns))
		for _, other := range order[index+1 : min(len(order), index+maxCandidateCount)] {
			if columns[0][other]-columns[0][row] > 2*radius {
				return
			}
			sum := 0.0
			for c := 0; c < len(columns) && sum <= limit; c++ {
				d := columns[c][other] - columns[c][row]
				sum += float64(d * d)
			}
			if sum <= limit && duplicates.ids[other] != duplicates.ids[row] {
				visit(other)
			}
		}
	}
	trialCount, nearCount, wideCount := 0, 0, 0
	for index := 0; index < len(order); index += len(order)/trialRowCount + 1 {
		trialCount++
		forEachNeighbor(index, nearCopyRadius, func(int32) { nearCount++ })
		forEachNeighbor(index, 3*nearCopyRadius, func(int32) { wideCount++ })
	}
	if 10*nearCount < trialCount || 3*nearCount < 2*wideCount {
		return nil
	}
	// A row joins the group of the first row that has it as a neighbor.
	leaders := slices.Repeat([]int32{-1}, duplicates.count())
	for index, row := range order {
		leader := &leaders[duplicates.ids[row]]
		if *leader < 0 {
			*leader = row
		}
		forEachNeighbor(index, nearCopyRadius, func(other int32) {
			if id := duplicates.ids[other]; leaders[id] < 0 {
				leaders[id] = *leader
			}
		})
	}
	keyOf := func(row int) uint64 { return uint64(leaders[duplicates.ids[row]]) }
	g := groupByKey(len(a.Rows), keyOf)
	if g.count() < 2*minEntityCount || g.labelAgreement(a.Labels, a.isClass) < copyLabelAgreement {
		return nil
	}
	entity.Count, entity.Key = g.count(), func(_ *features.Block, _, tableRow int) uint64 { return keyOf(tableRow) }
	return entity
}

// standardize returns values with mean 0 and variance 1. A missing value becomes 0.
func standardize(values []float64) []float64 {
	var count, mean, sumOfSquares float64
	for _, v := range values {
		if !math.IsNaN(v) {
			count++
			delta := v - mean
			mean += delta / count
			sumOfSquares += float64(delta * (v - mean))
		}
	}
	scaled, stdDev := make([]float64, len(values)), math.Sqrt(sumOfSquares/count)
	for i, v := range values {
		if z := (v - mean) / stdDev; !math.IsNaN(z) {
			scaled[i] = z
		}
	}
	return scaled
}
