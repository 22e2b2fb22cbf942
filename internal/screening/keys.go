package screening

import (
	"math"
	"slices"

	"github.com/lamina/lamina/internal/mathx"
)

const (
	// The score of a key has a heavier upper tail than a normal distribution.
	minKeyScore = 4
	// Pairs are tested until their count times the row count reaches this.
	maxPairCells = 4 << 20
	// priorWeight shrinks a group's mean residual toward zero.
	priorWeight = 2
)

// key groups the rows by one code, or by the combination of two.
type key struct {
	codes      []int
	groups     []int32 // for each row; -1 is no group
	groupCount int
}

// listPairs returns keys for pairs of codes, starting with those that come first in order.
func listPairs(codes []Code, order []int, rowCount int) (keys []*key) {
	const maxDenseCount = 1 << 12
	rowsByID := make([][]int32, len(codes))
	for i, second := range order {
		for _, first := range order[:i] {
			if len(keys)*rowCount >= maxPairCells {
				return keys
			}
			low, high := min(first, second), max(first, second)
			a, b := &codes[low], &codes[high]
			k := &key{codes: []int{low, high}, groups: make([]int32, rowCount)}
			if int64(a.Count)*int64(b.Count) <= maxDenseCount {
				k.groupAllPairs(a, b)
			} else {
				if rowsByID[low] == nil {
					rowsByID[low] = mathx.Argsort(a.IDs)
				}
				k.groupOccurringPairs(a, b, rowsByID[low])
			}
			keys = append(keys, k)
		}
	}
	return keys
}

// groupAllPairs gives every combination of ids a group.
func (k *key) groupAllPairs(a, b *Code) {
	k.groupCount = a.Count * b.Count
	groups, secondIDs, secondCount := k.groups[:len(a.IDs)], b.IDs[:len(a.IDs)], int32(b.Count)
	for row, first := range a.IDs {
		second := secondIDs[row]
		groups[row] = (first*secondCount + second) | (first|second)>>31 // -1 if either is
	}
}

// groupOccurringPairs gives a group to each combination that some row has. rows are in order of a's ids.
func (k *key) groupOccurringPairs(a, b *Code, rows []int32) {
	// The latest group of each id of b, with its id of a.
	latest := slices.Repeat([]struct{ first, group int32 }{{first: -1}}, b.Count)
	for _, row := range rows {
		first, second := a.IDs[row], b.IDs[row]
		if first < 0 || second < 0 {
			k.groups[row] = -1
			continue
		}
		if latest[second].first != first {
			latest[second].first, latest[second].group = first, int32(k.groupCount)
			k.groupCount++
		}
		k.groups[row] = latest[second].group
	}
}

// groupSums holds a group's row count and the sums of its residuals' first, second and fourth powers.
type groupSums struct{ count, sum, squares, fourths float64 }

func (k *key) sumGroups(residuals []float64) []groupSums {
	sums := make([]groupSums, k.groupCount)
	for row, group := range k.groups {
		if group >= 0 {
			s, square := &sums[group], residuals[row]*residuals[row]
			s.count, s.sum, s.squares, s.fourths = s.count+1, s.sum+residuals[row], s.squares+square, s.fourths+square*square
		}
	}
	return sums
}

// score is the sum of the products of different rows' residuals within groups, over its standard
// deviation if the residuals' signs are random.
func (k *key) score(residuals [][]float64) float64 {
	var products, variance float64
	for _, values := range residuals {
		for _, s := range k.sumGroups(values) {
			weight := 1 / (s.count - 1 + priorWeight)
			products += weight * (s.sum*s.sum - s.squares)
			variance += weight * weight * 2 * (s.squares*s.squares - s.fourths)
		}
	}
	if !(variance > 0) {
		return 0
	}
	return products / math.Sqrt(variance)
}

// isOrdered reports whether neighboring groups have similar means: their covariance is over half
// of the variance between groups. Neither estimate includes the noise of single rows.
func (k *key) isOrdered(targets [][]float64) bool {
	var covariance, variance float64
	for _, values := range targets {
		var neighbors, neighborWeight, own, ownWeight float64
		sums := k.sumGroups(values)
		for i, s := range sums {
			if s.count > 1 {
				own, ownWeight = own+(s.sum*s.sum-s.squares)/s.count, ownWeight+s.count-1
			}
			if total := s.count + sums[max(i-1, 0)].count; i > 0 && total > 0 {
				neighbors, neighborWeight = neighbors+s.sum*sums[i-1].sum/total, neighborWeight+s.count*sums[i-1].count/total
			}
		}
		covariance, variance = covariance+neighbors/neighborWeight, variance+own/ownWeight
	}
	return covariance > variance/2
}

// subtract regresses the residuals on their groups' leave-one-out means.
func (k *key) subtract(residuals [][]float64) {
	means := make([]float64, len(k.groups))
	for _, values := range residuals {
		sums := k.sumGroups(values)
		var covariance, variance float64
		for row, group := range k.groups {
			if group >= 0 {
				means[row] = (sums[group].sum - values[row]) / (sums[group].count - 1 + priorWeight)
				covariance, variance = covariance+means[row]*values[row], variance+means[row]*means[row]
			}
		}
		for row := 0; row < len(values) && covariance > 0; row++ {
			values[row] -= covariance / variance * means[row]
		}
	}
}

// encodeForTrees returns each row's group mean of target. Past MaxOneHotCount groups, it is out of fold.
func (k *key) encodeForTrees(target []float64) []float32 {
	const foldCount = 4
	all, encoded := k.sumGroups(target), make([]float32, len(target))
	getIndex := func(row int) int { return int(k.groups[row])*foldCount + int(mathx.SplitMix64(uint64(row))%foldCount) }
	inFold := make([]groupSums, k.groupCount*foldCount)
	for row, group := range k.groups {
		if group >= 0 && k.groupCount > MaxOneHotCount {
			inFold[getIndex(row)].count++
			inFold[getIndex(row)].sum += target[row]
		}
	}
	for row, group := range k.groups {
		if group >= 0 {
			own := &inFold[getIndex(row)]
			encoded[row] = float32((all[group].sum - own.sum) / (all[group].count - own.count + priorWeight))
		}
	}
	return encoded
}
