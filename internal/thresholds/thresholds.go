// Package thresholds finds the values of each column at which a target changes abruptly.
//
// It fits a few shallow gradient-boosted regression trees and keeps only their split points. Trees find
// thresholds that depend on interactions between columns, which a univariate search would miss.
package thresholds

import (
	"cmp"
	"math"
	"slices"

	"github.com/lamina/lamina/internal/mathx"
)

const (
	maxBinCount = 256
	treeCount   = 24
	maxDepth    = 4
	shrinkage   = 0.5
	minLeafRows = 8
)

// Significance is the multiple of the per-row variance by which a split must reduce the squared error:
// about the maximum that a split achieves on pure noise. That grows with twice the logarithm of the split
// count, so with a fixed value, trees on a wide table would spend their time on noise.
func Significance(columnCount int) float64 { return 16 + 2*math.Log(max(float64(columnCount)/512, 1)) }

// Interval lies between two neighboring values of a column.
type Interval struct{ Low, High float32 }

// Column is the result for one column.
type Column struct {
	// Sorted holds the column's values in ascending order.
	Sorted []float32
	// Splits are sorted by descending gain.
	Splits []Interval
	// Gain is the squared error that the column removed. For one that no tree chose, it is
	// a small part of what its best single split would remove, which still ranks it.
	Gain float64
}

// binnedColumn is a column binned at its quantiles. Border b lies between bins b and b+1.
type binnedColumn struct {
	bin       []uint8
	borders   []Interval
	gains     []float64
	firstCell int // in a histogram
}

// Find returns the split points of each column. Columns and targets have equal lengths, and a NaN target
// is imputed with the mean.
func Find(columns, targets [][]float32, significance float64) []Column {
	results, _ := Fit(columns, targets, significance)
	return results
}

// Center returns each target minus its mean, with 0 for NaN.
func Center(targets [][]float32) [][]float64 {
	centered := make([][]float64, len(targets))
	for t, values := range targets {
		centered[t] = centerValues(values)
	}
	return centered
}

// Fit is Find that also returns what the trees leave of each target.
func Fit(columns, targets [][]float32, significance float64) ([]Column, [][]float64) {
	results, binned := make([]Column, len(columns)), make([]binnedColumn, len(columns))
	for c, values := range columns {
		order := mathx.Argsort(values)
		results[c].Sorted = mathx.Take(values, order)
		binned[c] = newBinnedColumn(results[c].Sorted, order)
	}
	residuals, grower := Center(targets), newTreeGrower(binned, significance)
	for tree := range treeCount {
		root, histogram := grower.startTree(residuals[tree%len(residuals)])
		for c := 0; c < len(binned) && tree < len(residuals); c++ {
			_, gain := grower.findBestSplit(&binned[c], histogram, root, 0)
			results[c].Gain += gain / treeCount
		}
		grower.grow(root, histogram, 0)
	}
	for c := range binned {
		results[c].Splits = binned[c].splitsByGain()
		for _, gain := range binned[c].gains {
			results[c].Gain += gain
		}
	}
	return results, residuals
}

// newBinnedColumn takes a column's values in ascending order, and the row of each.
func newBinnedColumn(sorted []float32, rows []int32) binnedColumn {
	b := binnedColumn{bin: make([]uint8, len(rows))}
	for i, start := 1, 0; i < len(sorted); i++ {
		if (i-start)*maxBinCount >= len(sorted) && sorted[i] != sorted[i-1] && len(b.borders) < maxBinCount-1 {
			b.borders, start = append(b.borders, Interval{sorted[i-1], sorted[i]}), i
		}
		b.bin[rows[i]] = uint8(len(b.borders))
	}
	b.gains = make([]float64, len(b.borders))
	return b
}

func centerValues(values []float32) []float64 {
	sum, count := 0.0, 0.0
	for _, v := range values {
		if !math.IsNaN(float64(v)) {
			sum, count = sum+float64(v), count+1
		}
	}
	residuals := make([]float64, len(values))
	for i, v := range values {
		if !math.IsNaN(float64(v)) {
			residuals[i] = float64(v) - sum/count
		}
	}
	return residuals
}

func (b *binnedColumn) splitsByGain() (splits []Interval) {
	var used []int
	for border, gain := range b.gains {
		if gain > 0 {
			used = append(used, border)
		}
	}
	slices.SortStableFunc(used, func(i, j int) int { return cmp.Compare(b.gains[j], b.gains[i]) })
	for _, border := range used {
		splits = append(splits, b.borders[border])
	}
	return splits
}
