package split

import (
	"math"

	"github.com/lamina/lamina/internal/mathx"
)

// grouping partitions the rows of a sample by equal keys.
type grouping struct {
	ids   []int32 // of each row's group
	sizes []int
}

func groupByKey(rowCount int, key func(row int) uint64) grouping {
	g, idOf := grouping{ids: make([]int32, rowCount)}, map[uint64]int32{}
	for row := range rowCount {
		k := key(row)
		id, seen := idOf[k]
		if !seen {
			id = int32(len(g.sizes))
			idOf[k], g.sizes = id, append(g.sizes, 0)
		}
		g.ids[row] = id
		g.sizes[id]++
	}
	return g
}

// mixValue adds a value to a key. All NaNs are equal, and so are the two zeros.
func mixValue(key uint64, value float64) uint64 {
	if math.IsNaN(value) {
		return mathx.SplitMix64(^key)
	}
	return mathx.SplitMix64(key) ^ mathx.Mix64(math.Float64bits(value+0))
}

func (g grouping) count() int { return len(g.sizes) }

// repeatedFraction is the fraction of the rows that share their group with another.
func (g grouping) repeatedFraction() float64 {
	repeated := 0
	for _, size := range g.sizes {
		if size > 1 {
			repeated += size
		}
	}
	return float64(repeated) / float64(len(g.ids))
}

// collisionEntropy is -log of the probability that two different rows are in one group.
func (g grouping) collisionEntropy() float64 {
	pairCount, n := 0.0, float64(len(g.ids))
	for _, size := range g.sizes {
		pairCount += float64(size) * float64(size-1)
	}
	return -math.Log(max(pairCount, 1) / (n * (n - 1)))
}

// isRepeatedID reports whether the groups can be entities: many, mostly repeated, and none with a
// large part of the rows, as a home country has. entropy is g.collisionEntropy().
func (g grouping) isRepeatedID(entropy float64) bool {
	return g.count() >= minEntityCount && g.repeatedFraction() >= 0.5 && entropy >= math.Log(minEntityCount-1)
}

// listMembers returns the rows of each group.
func (g grouping) listMembers() [][]int32 {
	members, rows := make([][]int32, g.count()), make([]int32, len(g.ids))
	for id, size := range g.sizes {
		members[id], rows = rows[:0:size], rows[size:]
	}
	for row, id := range g.ids {
		members[id] = append(members[id], int32(row))
	}
	return members
}

// labelAgreement is 1 if the rows of each group have one label, and about 0 if they agree only
// by chance: Cohen's kappa for classes, and the intraclass correlation for numbers.
func (g grouping) labelAgreement(labels []float64, isClass bool) float64 {
	distance := func(a, b float64) float64 {
		if isClass {
			return min(math.Abs(a-b), 1)
		}
		return (a - b) * (a - b)
	}
	var within, withinCount, overall, overallCount float64
	previous := make([]int, g.count()) // the last row of each group, plus 1
	for row, id := range g.ids {
		if last := previous[id]; last > 0 {
			if d := distance(labels[row], labels[last-1]); !math.IsNaN(d) {
				within, withinCount = within+d, withinCount+1
			}
		}
		previous[id] = row + 1
		if d := distance(labels[row], labels[mathx.SplitMix64(uint64(row))%uint64(len(labels))]); !math.IsNaN(d) {
			overall, overallCount = overall+d, overallCount+1
		}
	}
	if within == 0 {
		return 1
	}
	return 1 - within/withinCount/(overall/overallCount)
}
