// Package screening selects derived inputs: keys for target encoding, and arithmetic on pairs of numbers.
//
// A candidate is scored on the residuals of a few boosted trees on the plain columns, so it counts
// only for what it adds to them. Selection is greedy: each choice is subtracted from the residuals.
package screening

import (
	"cmp"
	"math"
	"slices"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/thresholds"
)

// Table is a sample of rows, by column.
type Table struct {
	// Targets are numbers or class indicators. NaN is missing.
	Targets [][]float32
	// Numbers have NaN for a missing cell.
	Numbers [][]float64
	Codes   []Code
}

// Code is a discrete column: a category, or a number whose values repeat.
type Code struct {
	// IDs has, for each row, a value from 0 to Count-1. A row with -1 is in no group.
	IDs   []int32
	Count int
	// Number is the column's index in Table.Numbers, or -1 for a category.
	Number int
}

// Selection holds the derived inputs, the most useful of each kind first.
type Selection struct {
	// Keys are one or two indexes in Table.Codes each.
	Keys       [][]int
	Operations []Operation
	// OffsetNumbers are the most predictive numbers that are in no key, for FitOffset.
	OffsetNumbers []int
}

const (
	// MaxOneHotCount is the level count up to which a network learns a column well without target encoding.
	MaxOneHotCount = 32
	// Up to minCodeCount values, the bins of a number's embedding separate them all.
	minCodeCount = 8
	// A number of more than maxOrdinalCount values that acts as a code has no meaningful order.
	maxOrdinalCount = 128
	maxOffsetCount  = 8
)

// A selector holds the state of Select.
type selector struct {
	*Table
	Selection
	singles []*key    // for each code
	scores  []float64 // of singles, on the targets
	// centered are the targets, and residuals what the trees and the selected inputs leave of them.
	centered, residuals [][]float64
	// numbers are those that the trees use, by descending gain, and then the others.
	numbers   []int
	usedCount int
}

// Select returns at most maxKeyCount keys and maxOperationCount operations.
func Select(t *Table, maxKeyCount, maxOperationCount int) Selection {
	s := &selector{Table: t, centered: thresholds.Center(t.Targets)}
	if len(t.Numbers)+len(t.Codes) == 0 {
		return s.Selection
	}
	s.fitTrees()
	s.selectSingles((maxKeyCount + 1) / 2)
	if maxOperationCount > 0 {
		operands := slices.DeleteFunc(slices.Clone(s.numbers), func(number int) bool { return s.isKeyed(number, maxOrdinalCount) })
		for _, o := range selectGreedily(listOperations(t.Numbers, operands), s.residuals, minOperationScore, maxOperationCount) {
			s.Operations = append(s.Operations, o.Operation)
		}
	}
	if maxKeyCount > len(s.Keys) {
		s.selectPairs(maxKeyCount)
	}
	s.OffsetNumbers = slices.DeleteFunc(s.numbers[:s.usedCount], func(number int) bool { return s.isKeyed(number, 0) })
	s.OffsetNumbers = s.OffsetNumbers[:min(len(s.OffsetNumbers), maxOffsetCount)]
	return s.Selection
}

func (s *selector) fitTrees() {
	var columns [][]float32
	for _, values := range s.Numbers {
		columns = append(columns, toRanks(values))
	}
	for i, code := range s.Codes {
		k := &key{[]int{i}, code.IDs, code.Count}
		s.singles, s.scores = append(s.singles, k), append(s.scores, k.score(s.centered))
		for t := 0; t < len(s.centered) && code.Number < 0; t++ {
			columns = append(columns, k.encodeForTrees(s.centered[t]))
		}
	}
	var fitted []thresholds.Column
	fitted, s.residuals = thresholds.Fit(columns, s.Targets, thresholds.Significance(len(columns)))
	gains := make([]float64, len(s.Numbers))
	for i := range gains {
		if gains[i] = fitted[i].Gain; len(fitted[i].Splits) > 0 {
			s.usedCount++
		}
	}
	s.numbers = rankDescending(gains)
}

// isKeyed reports whether a number is part of a selected key, and has more than minCount values.
func (s *selector) isKeyed(number, minCount int) bool {
	return slices.ContainsFunc(slices.Concat(s.Keys...), func(code int) bool { return s.Codes[code].Number == number && s.Codes[code].Count > minCount })
}

// selectSingles selects the informative categories of many levels, and the numbers that act as codes:
// those whose exact value predicts what the trees cannot.
func (s *selector) selectSingles(maxCount int) {
	var numbers []*key
	for _, i := range rankDescending(s.scores) {
		switch code := s.Codes[i]; {
		case len(s.Keys) == maxCount:
		case code.Number >= 0 && s.singles[i].isOrdered(s.centered): // An unknown value lies between or past known ones.
		case code.Number >= 0 && code.Count > MaxOneHotCount && s.singles[i].score(s.residuals) > minKeyScore,
			code.Number < 0 && code.Count > MaxOneHotCount && s.scores[i] > minKeyScore:
			s.Keys = append(s.Keys, s.singles[i].codes)
		case code.Number >= 0 && code.Count > minCodeCount:
			numbers = append(numbers, s.singles[i])
		}
	}
	for _, codes := range s.Keys {
		if s.Codes[codes[0]].Number >= 0 {
			s.singles[codes[0]].subtract(s.residuals)
		}
	}
	for _, k := range selectGreedily(numbers, s.residuals, minKeyScore, maxCount-len(s.Keys)) {
		s.Keys = append(s.Keys, k.codes)
	}
}

// selectPairs selects interactions, until there are maxKeyCount keys. The pairs of a selected
// code of many levels are sparse, and help even where one test cannot show an interaction.
func (s *selector) selectPairs(maxKeyCount int) {
	var largeCodes []int
	for _, codes := range s.Keys {
		if s.Codes[codes[0]].Count > MaxOneHotCount {
			largeCodes = append(largeCodes, codes[0])
		}
	}
	pairs := listPairs(s.Codes, rankDescending(s.scores), len(s.Targets[0]))
	interactions := selectGreedily(pairs, s.residuals, minKeyScore, maxKeyCount-len(s.Keys))
	pairs = slices.DeleteFunc(pairs, func(k *key) bool {
		return slices.Contains(interactions, k) || !slices.Contains(largeCodes, k.codes[0]) && !slices.Contains(largeCodes, k.codes[1])
	})
	for _, k := range append(interactions, selectGreedily(pairs, s.centered, minKeyScore, maxKeyCount-len(s.Keys)-len(interactions))...) {
		s.Keys = append(s.Keys, k.codes)
	}
}

// A candidate is a derived input under test.
type candidate interface {
	// score returns a z-score of its association with residuals.
	score(residuals [][]float64) float64
	// subtract removes what it predicts from residuals.
	subtract(residuals [][]float64)
}

// selectGreedily returns up to maxCount candidates that each exceed minScore, given the earlier ones.
func selectGreedily[C candidate](candidates []C, residuals [][]float64, minScore float64, maxCount int) (selected []C) {
	if maxCount <= 0 {
		return nil
	}
	scores := make([]float64, len(candidates))
	for i, c := range candidates {
		scores[i] = c.score(residuals)
	}
	// A score rarely rises after another selection, so only the best is recomputed (lazy greedy).
	scoredAt := make([]int, len(candidates))
	for len(selected) < maxCount && len(scores) > 0 {
		best := slices.Index(scores, slices.Max(scores))
		switch {
		case best < 0 || scores[best] < minScore:
			return selected
		case scoredAt[best] < len(selected):
			scores[best], scoredAt[best] = candidates[best].score(residuals), len(selected)
		default:
			candidates[best].subtract(residuals)
			selected, scores[best] = append(selected, candidates[best]), 0
		}
	}
	return selected
}

func rankDescending(values []float64) []int {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(values[b], values[a]) })
	return order
}

// toRanks returns each value's quantile bin, with missing values lowest.
func toRanks(values []float64) []float32 {
	const binCount = 128
	borders, ranks := findBorders(len(values), binCount, func(row int) float64 { return values[row] }), make([]float32, len(values))
	for row, value := range values {
		ranks[row] = float32(findBin(borders, value))
	}
	return ranks
}

// findBorders returns the ascending lower bounds of at most binCount quantile bins, from a subsample.
func findBorders(rowCount, binCount int, getValue func(row int) float64) []float64 {
	const rowsPerBin = 16
	var values []float64
	for row := 0; row < rowCount; row += 1 + rowCount/(binCount*rowsPerBin) {
		if value := getValue(row); !math.IsNaN(value) {
			values = append(values, value)
		}
	}
	values = mathx.Take(values, mathx.Argsort(values))
	borders := []float64{math.Inf(-1)}
	for bin := 1; bin < binCount && len(values) > 0; bin++ {
		// A border just above the quantile separates a frequent lowest value, such as 0, from the rest.
		borders = append(borders, math.Nextafter(values[bin*len(values)/binCount], math.Inf(1)))
	}
	return slices.Compact(borders)
}

// findBin returns 0 for NaN, and otherwise 1 plus the index of the last border that is at most value.
func findBin(borders []float64, value float64) int {
	if value != value {
		return 0
	}
	return mathx.FindLastAtMost(borders, value) + 1
}
