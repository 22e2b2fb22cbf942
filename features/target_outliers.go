package features

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina/internal/mathx"
)

// A numeric target loses two kinds of value. A sentinel is a missing-value code such as -999. An
// outlier is too far from the rest for even a Pareto tail, and no input explains it.
// docs/columns.md gives the rules.
const (
	maxSentinelsPerSide = 4
	maxOutlierCount     = 32
	// tailSize values after the outliers estimate the tail index, and at least minTailSize must exist.
	tailSize, minTailSize = 50, 10
	// minTailIndex keeps a light or bounded tail from making a modest gap significant.
	minTailIndex     = 0.2
	maxOutlierPValue = 1e-4
	maxExtremeCount  = maxSentinelsPerSide + maxOutlierCount + tailSize + 1
)

type valueCount struct {
	value float64
	count int
}

// A tail holds the largest distinct values of sign*label, in descending order.
type tail []valueCount

func (t *tail) add(value float64) {
	if len(*t) == maxExtremeCount && value < (*t)[maxExtremeCount-1].value {
		return
	}
	i, found := slices.BinarySearchFunc(*t, value, func(v valueCount, value float64) int { return cmp.Compare(value, v.value) })
	if !found {
		*t = slices.Insert(*t, i, valueCount{value: value})
		*t = (*t)[:min(len(*t), maxExtremeCount)]
	}
	(*t)[i].count++
}

// tailSigns has the factor of each of a labelSummary's tails.
var tailSigns = [2]float64{-1, 1}

// A labelSummary describes one numeric target in bounded memory.
type labelSummary struct {
	count  int
	tails  [2]tail
	sample []float64 // ascending
}

// findInvalidLabels returns the sentinels and outliers of each target, by name.
func (d *Data) findInvalidLabels() (map[string][]float64, error) {
	targets, invalid := d.Schema.targets, map[string][]float64{}
	if !slices.ContainsFunc(targets, func(c *Column) bool { return c.Kind == Number }) {
		return nil, nil
	}
	summaries := make([]labelSummary, len(targets))
	err := d.forEachLabel(func(t int, label, _ float64) {
		summaries[t].count++
		for side, sign := range tailSigns {
			summaries[t].tails[side].add(sign * label)
		}
	})
	if err != nil {
		return nil, err
	}
	rows, err := d.sample()
	if err != nil {
		return nil, err
	}
	for t, column := range targets {
		if column.Kind != Number {
			continue
		}
		s := &summaries[t]
		s.sample = sortedValues(mathx.Strided(rows.Targets, t, len(targets)))
		values := s.removeSentinels()
		if outliers := s.findOutliers(); outliers != nil {
			isExplained, err := d.explainsLabels(t, outliers, rows)
			if err != nil {
				return nil, err
			}
			if !isExplained {
				values = append(values, outliers...)
			}
		}
		if values != nil {
			invalid[column.Name] = sortedValues(values)
		}
	}
	return invalid, nil
}

func (s *labelSummary) remove(value float64) {
	for side, sign := range tailSigns {
		s.tails[side] = slices.DeleteFunc(s.tails[side], func(v valueCount) bool { return sign*v.value == value })
	}
	s.sample = slices.DeleteFunc(s.sample, func(v float64) bool { return v == value })
}

// removeSentinels removes and returns the extreme values that are missing-value codes.
func (s *labelSummary) removeSentinels() (sentinels []float64) {
	for side, sign := range tailSigns {
		for size := min(maxSentinelsPerSide, len(s.tails[side])-2); size > 0; size-- {
			if !s.areSentinels(side, size) {
				continue
			}
			for _, v := range slices.Clone(s.tails[side][:size]) {
				sentinels, s.count = append(sentinels, sign*v.value), s.count-v.count
				s.remove(sign * v.value)
			}
			break
		}
	}
	return sentinels
}

// areSentinels reports whether the size most extreme values of one side are all codes, and lie
// apart from the rest.
func (s *labelSummary) areSentinels(side, size int) bool {
	sign, codes, rest := tailSigns[side], s.tails[side][:size], s.tails[side][size:]
	if len(rest) < 2 || s.count < smallTableRows {
		return false
	}
	opposite := s.tails[1-side] // It may start with codes of its own.
	for len(opposite) > 1 && len(opposite) > len(s.tails[1-side])-maxSentinelsPerSide && isLongCode(opposite[0].value) {
		opposite = opposite[1:]
	}
	edge := rest[0].value
	gap, span := codes[size-1].value-edge, edge+opposite[0].value
	isFar := span > 0 && (gap >= 2*span || len(rest) > 20 && gap >= span/2 && gap >= 10*(edge-rest[20].value))
	// A negative code among amounts need not be far, unless it is the next step of an integer scale.
	isOnlyNegative := sign < 0 && edge <= 0 && len(rest) >= 20 && size <= 2 && gap > 2*(edge-rest[1].value)
	// Prices end in 9 too.
	priceCount := 0
	for _, v := range rest {
		if strings.HasSuffix(formatNumber(v.value), "9") {
			priceCount++
		}
	}
	isSentinel := func(v valueCount) bool {
		value := sign * v.value
		isRepeated := v.count >= 3
		switch {
		case value > 0 && 3*priceCount > len(rest):
			return false
		case isLongCode(value):
			return isFar || isOnlyNegative && value < 0
		case value < 0 && isRoundInteger(value):
			// A loss of the whole stake is also round and negative, but more frequent.
			return isRepeated && (isFar && 2*v.count < s.count && len(rest) >= 5 || isOnlyNegative && 3*v.count < s.count)
		}
		return isRepeated && isFar && 2*v.count < s.count && slices.Contains([]float64{77, 88, 97, 98, 99, 99.9, 255}, value)
	}
	return !slices.ContainsFunc(codes, func(v valueCount) bool { return !isSentinel(v) })
}

// isLongCode reports whether v is a common fill value, an integer type's limit, or a repeated
// digit such as 999, 9998, 8888 or 999.9, with either sign.
func isLongCode(v float64) bool {
	v = math.Abs(v)
	for _, limit := range []float64{1 << 15, 1 << 16, 1 << 31, 1 << 32, 1 << 63} {
		if v == limit-1 || v == limit {
			return true
		}
	}
	for _, fill := range []float64{1e20, 1e30, 1e35, 9.96921e36, math.MaxFloat32, math.MaxFloat64} {
		if math.Abs(v/fill-1) < 1e-5 {
			return true
		}
	}
	digits := strings.Replace(formatNumber(v), ".", "", 1)
	if v < 100 || v < 1000 && !strings.HasPrefix(digits, "99") && v != 888 && v != 777 {
		return false
	}
	body, last := digits[:len(digits)-1], digits[len(digits)-1]
	return digits[0] >= '7' && strings.Count(body, digits[:1]) == len(body) && (last == digits[0] || digits[0] == '9' && last >= '6')
}

// isRoundInteger reports whether v is an integer with at most two significant digits.
func isRoundInteger(v float64) bool {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', 1, 64), 64)
	return v == rounded && v == math.Trunc(v)
}

// findOutliers returns the values beyond a gap that the tail of the rest makes improbable.
//
// For distances d[0] >= d[1] >= ... from the median under a Pareto tail, the terms
// (i+1) log(d[i] / d[i+1]) are independent exponential variables whose mean is the tail index (Hill,
// 1975). A gap's ratio to the mean of m later terms exceeds x with probability (1 + x/m)^-m. The
// gap does not get its factor i+1, so that a rare second population needs as wide a gap as one value.
func (s *labelSummary) findOutliers() (outliers []float64) {
	if len(s.sample) == 0 {
		return nil
	}
	median := s.sample[len(s.sample)/2]
	var extremes []float64
	for side, sign := range tailSigns {
		for _, v := range s.tails[side] {
			if v.value > sign*median {
				extremes = append(extremes, slices.Repeat([]float64{sign * v.value}, min(v.count, maxExtremeCount))...)
			}
		}
	}
	distance := func(v float64) float64 { return math.Abs(v/2 - median/2) }
	slices.SortStableFunc(extremes, func(a, b float64) int { return cmp.Compare(distance(b), distance(a)) })
	extremes = extremes[:min(len(extremes), max(s.count/2, minTailSize+2))]
	logGap := func(i int) float64 { return math.Log(distance(extremes[i])) - math.Log(distance(extremes[i+1])) }
	for count := min(maxOutlierCount, max(3, s.count/100), len(extremes)-minTailSize-1); count > 0; count-- {
		termCount, tailIndex := min(tailSize, len(extremes)-count-1), 0.0
		for i := range termCount {
			tailIndex += float64(i+1) * logGap(count+i) / float64(termCount)
		}
		m := float64(termCount)
		if math.Pow(1+logGap(count-1)/max(tailIndex, minTailIndex)/m, -m) < maxOutlierPValue {
			return slices.Compact(sortedValues(extremes[:count]))
		}
	}
	return nil
}

// explainsLabels reports whether one input singles out the rows in which target t has one of
// values: they are extreme in a numeric input too, or make up most of a category's level.
func (d *Data) explainsLabels(t int, values []float64, rows *sample) (bool, error) {
	inputs := slices.DeleteFunc(d.Schema.Inputs(), func(c *Column) bool { return c.Kind == Image })
	cells := make([][]float64, len(inputs))
	err := d.ForEachBlock(func(_ int, b *Block) error {
		for row := range b.RowCount {
			if slices.Contains(values, sliceRow(b.Targets, row, b.RowCount)[t]) {
				for i, column := range inputs {
					cells[i] = append(cells[i], d.Schema.Value(b, row, column))
				}
			}
		}
		return nil
	})
	for i, column := range inputs {
		var others []float64
		for row := range rows.RowCount {
			if !slices.Contains(values, sliceRow(rows.Targets, row, rows.RowCount)[t]) {
				others = append(others, d.Schema.Value(&rows.Block, row, column))
			}
		}
		if singlesOut(column, sortedValues(cells[i]), sortedValues(others), len(cells[i]), float64(d.RowCount)/float64(rows.RowCount)) {
			return true, err
		}
	}
	return false, err
}

// singlesOut reports whether a column's ascending cells in rowCount rows set them apart from
// others, each of which stands for scale rows.
func singlesOut(column *Column, cells, others []float64, rowCount int, scale float64) bool {
	if 2*len(cells) <= rowCount || len(others) == 0 {
		return false
	}
	center, median := cells[len(cells)/2], others[len(others)/2]
	countBetween := func(sorted []float64, low, high float64) float64 {
		start, _ := slices.BinarySearch(sorted, low)
		end, _ := slices.BinarySearch(sorted, math.Nextafter(high, math.Inf(1)))
		return float64(end - start)
	}
	if count := countBetween(cells, center, center); rowCount >= 2 && count > float64(rowCount)/2 && scale*countBetween(others, center, center) <= count {
		return true
	}
	if column.Kind == Category {
		return false
	}
	low, high, edge := center, math.MaxFloat64, others[len(others)-1]
	if center < median {
		low, high, edge = -math.MaxFloat64, center, others[0]
	}
	// One or two rows are often the most extreme in some column by chance, so they need a gap too.
	return scale*countBetween(others, low, high) <= float64(rowCount) && (rowCount >= 3 || math.Abs(center-median) > 2*math.Abs(edge-median))
}
