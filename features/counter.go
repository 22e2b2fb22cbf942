package features

import (
	"math"
	"regexp"
	"slices"
)

// A counter may have one step in maxDisorder against its direction, for rows that were moved or
// added later. So may a target that the file is sorted by.
const maxDisorder = 20

// counterName matches names such as id, customer_id, PassengerId, row, No. and "Unnamed: 0".
var counterName = regexp.MustCompile(`^(?i:#|x?id|idx|index|key|no|nr|s\W?no|obs|seq|serial|unnamed\W*0|(row|record|line|case|serial|order)[\W_]?(no|nr|num|number|index|names?)?)\.?$|[\W_](?i:id|idx)$|^(?i:id)[\W_]|[a-z](Id|ID)$`)

// isRowCounter reports whether an integer column only numbers the rows. x is the column in the
// sample, and head is its first rows.
func (c *schemaBuilder) isRowCounter(f *field, head, x []float64) bool {
	isSequence, hasConstantStep := measureSequence(head)
	isDense := looksLikeIdentifiers(head, x)
	if counterName.MatchString(f.Name) {
		return isSequence || isDense
	}
	if !isDense && !hasConstantStep {
		return false
	}
	if !isSequence {
		return !c.predictsTarget(x, nil)
	}
	return c.followsSortKey(f, x) || !c.predictsTarget(x, isSortKey)
}

// measureSequence reports whether values nearly always rise, or nearly always fall, and whether
// most of those steps are equal.
func measureSequence(values []float64) (isSequence, hasConstantStep bool) {
	values = slices.DeleteFunc(slices.Clone(values), math.IsNaN)
	if len(values) < smallTableRows {
		return false, false
	}
	steps := make([]float64, len(values)-1)
	for i := range steps {
		steps[i] = values[i+1] - values[i]
	}
	slices.Sort(steps)
	median, forwardCount, equalCount := steps[len(steps)/2], 0, 0
	for _, step := range steps {
		if step*median > 0 {
			forwardCount++
		}
		if step == median {
			equalCount++
		}
	}
	isSequence = len(steps)-forwardCount <= max(2, len(steps)/maxDisorder)
	return isSequence, isSequence && 2*equalCount > len(steps)
}

// followsSortKey reports whether the file is sorted by another numeric input with many values,
// so that the counter x is only that input's rank.
func (c *schemaBuilder) followsSortKey(counter *field, x []float64) bool {
	return slices.ContainsFunc(c.fields, func(f *field) bool {
		if f == counter || f.Role != Input || f.Kind != Number || f.DistinctCount < smallTableRows || counterName.MatchString(f.Name) {
			return false
		}
		key := c.sample.extractColumn(f.offset)
		return !slices.ContainsFunc(key, math.IsNaN) && looksSorted(x, key)
	})
}

// isSortKey reports whether the rows look sorted by a target with the values y at the positions x.
func isSortKey(kind Kind, x, y []float64) bool {
	if kind == Category {
		return isGroupedByClass(y)
	}
	return looksSorted(x, y)
}

// isGroupedByClass reports whether the classes form contiguous runs, apart from a few rows.
func isGroupedByClass(y []float64) bool {
	runs := slices.Compact(slices.Clone(y))
	return len(runs) <= len(slices.Compact(sortedValues(runs)))+max(2, len(y)/maxDisorder)
}

// looksSorted reports whether y is nearly monotonic with the irregular slopes over x that sorting
// produces. Successive slopes of a smooth curve are similar, and with added noise they are
// negatively correlated.
func looksSorted(x, y []float64) bool {
	var slopes []float64
	var riseCount, fallCount int
	for i := 1; i < len(y); i++ {
		slope := (y[i] - y[i-1]) / math.Abs(x[i]-x[i-1])
		if math.IsNaN(slope) || math.IsInf(slope, 0) {
			continue
		}
		if slopes = append(slopes, slope); slope > 0 {
			riseCount++
		} else if slope < 0 {
			fallCount++
		}
	}
	reversalCount := min(riseCount, fallCount)
	if riseCount+fallCount == 0 || reversalCount > max(2, len(y)/maxDisorder) || 4*reversalCount > riseCount+fallCount {
		return false
	}
	// Noise reverses the order by about a step, and a misplaced row by many.
	sizes := make([]float64, len(slopes))
	for i, slope := range slopes {
		sizes[i] = math.Abs(slope)
	}
	typical, smallReversalCount, unevenCount := sortedValues(sizes)[len(sizes)*3/4], 0, 0
	for i, slope := range slopes {
		if slope*float64(riseCount-fallCount) < 0 && sizes[i] <= 2*typical {
			smallReversalCount++
		}
		if i > 0 && 2*min(sizes[i], sizes[i-1]) <= max(sizes[i], sizes[i-1]) {
			unevenCount++
		}
	}
	return 2*smallReversalCount <= reversalCount && 2*unevenCount > len(slopes)
}
