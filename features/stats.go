package features

import (
	"math"
	"math/bits"

	"github.com/lamina/lamina/features/internal/cell"
)

// An interval is the minimum and maximum of a set of values.
type interval struct {
	min, max float64
	nonEmpty bool
}

func (r *interval) add(v float64) {
	switch {
	case !r.nonEmpty:
		*r = interval{v, v, true}
	case v < r.min:
		r.min = v
	case v > r.max:
		r.max = v
	}
}

func (r *interval) merge(other interval) {
	if other.nonEmpty {
		r.add(other.min)
		r.add(other.max)
	}
}

// maxAbs returns the largest absolute value.
func (r interval) maxAbs() float64 { return max(-r.min, r.max) }

// A sketch estimates a small distinct count by linear counting in 64 bits.
type sketch uint64

func (s *sketch) add(hash uint64)   { *s |= 1 << (hash * 0x9e3779b97f4a7c15 >> 58) }
func (s sketch) estimateCount() int { return bits.OnesCount64(uint64(s)) }

// maxCodes is the maximum number of distinct five-digit numbers that are considered as postal
// codes.
const maxCodes = 2000

// cellStats are the statistics of a column's cells. They are independent of the order of cells and
// of chunk boundaries.
type cellStats struct {
	count           [cell.ClassCount]int
	flags           cell.Flags
	numbers         interval // as written, except infinities, bounds and numbers with leading zeros
	fractional      bool
	boolCount       int // boolean tokens such as "true"
	infinityCount   int
	distinctNumbers sketch
	distinctTexts   sketch

	codes            map[int32]int // rows for each five-digit number
	notCodes         bool          // there are other numbers too, or too many of those
	paddedCount      int           // numbers with leading zeros
	paddedWidths     interval
	longIntegerCount int

	emptyTextCount, truncatedCount int // of a column that is parsed as text

	quantityStats
	dateStats
}

// specialFlags mark the plain numbers that need addCell.
const specialFlags = cell.LeadingZero | cell.LongInteger

// addNumber counts n cells that hold v. It does not extend c.numbers.
func (c *cellStats) addNumber(v float64, n int) {
	c.count[cell.Number] += n
	word := math.Float64bits(v)
	c.distinctNumbers.add(word ^ word>>32)
	isInteger := v == math.Trunc(v)
	c.fractional = c.fractional || !isInteger
	if !c.notDates && v >= cell.MinCompactDate && isInteger {
		c.addLargeInteger(v, n)
	}
	if c.notCodes = c.notCodes || !isInteger || v < 10_000 || v > 99_999; !c.notCodes {
		c.addCode(int32(v), n)
	}
}

func (c *cellStats) addCode(code int32, n int) {
	if c.codes == nil {
		c.codes = map[int32]int{}
	}
	c.codes[code] += n
	c.notCodes = c.notCodes || len(c.codes) > maxCodes
}

// addCell counts n cells that hold v. text is needed only for text and leading zeros.
func (c *cellStats) addCell(v *cell.Value, text []byte, n int) {
	c.flags |= v.Flags
	if v.Class != cell.Number {
		c.count[v.Class] += n
	}
	switch v.Class {
	case cell.Date:
		c.addDate(v)
	case cell.Text:
		c.distinctTexts.add(mixBytes(0, text))
		if _, ok := cell.ParseBool(text); ok {
			c.boolCount += n
		}
	case cell.Number:
		c.addQuantity(v, n)
		if v.Flags&cell.Infinite != 0 {
			c.count[cell.Number] += n
			c.infinityCount += n
			c.notCodes = true
			return
		}
		if c.addNumber(v.Number, n); v.Flags&(cell.LeadingZero|cell.UpperBound|cell.LowerBound) == 0 {
			c.numbers.add(v.Number)
		}
		if v.Flags&cell.LeadingZero != 0 {
			c.paddedCount += n
			c.paddedWidths.add(float64(len(text)))
		}
		if v.Flags&cell.LongInteger != 0 {
			c.longIntegerCount += n
		}
		if v.Flags&cell.Clock != 0 {
			c.clockCount += n
		}
	}
}

func (c *cellStats) merge(other *cellStats) {
	for class, n := range other.count {
		c.count[class] += n
	}
	c.flags |= other.flags
	c.numbers.merge(other.numbers)
	c.fractional = c.fractional || other.fractional
	c.infinityCount += other.infinityCount
	c.paddedCount += other.paddedCount
	c.paddedWidths.merge(other.paddedWidths)
	c.longIntegerCount += other.longIntegerCount
	c.mergeQuantities(&other.quantityStats)
	c.mergeDates(&other.dateStats)
	c.boolCount += other.boolCount
	c.emptyTextCount += other.emptyTextCount
	c.truncatedCount += other.truncatedCount
	c.distinctNumbers |= other.distinctNumbers
	c.distinctTexts |= other.distinctTexts
	if c.notCodes = c.notCodes || other.notCodes; !c.notCodes {
		for code, n := range other.codes {
			c.addCode(code, n)
		}
	}
}

// countNonMissing returns how many cells are not missing.
func (c *cellStats) countNonMissing() int {
	return c.count[cell.Number] + c.count[cell.Date] + c.count[cell.Text]
}

// hasManyNumbers reports whether there are more than about 20 distinct numbers.
func (c *cellStats) hasManyNumbers() bool { return c.distinctNumbers.estimateCount() > 17 }

// isMajority reports whether valueCount cells dominate the column. The others then count as
// invalid: they are rare, or are a few distinct texts beside varied values.
func (c *cellStats) isMajority(valueCount int, isVaried bool) bool {
	others := c.countNonMissing() - valueCount
	return valueCount > others && (others <= max(2, valueCount/20) || isVaried && (others <= valueCount/9 || c.distinctTexts.estimateCount() <= 5))
}

// inferValueKind returns the column's kind, before the rules that see codes and dates in numbers.
func (c *cellStats) inferValueKind() Kind {
	dateCount, unit := c.count[cell.Date], c.chooseUnit()
	if 20*dateCount >= c.clockCount { // 13:45 beside 1:45 PM
		dateCount += c.clockCount
	}
	mismatchCount := c.countMismatches(unit)
	numberCount := c.count[cell.Number] - mismatchCount
	switch {
	case c.countNonMissing() == 0 && c.count[cell.MaybeMissing] == 0:
		return Number
	case c.isMajority(dateCount, true):
		return Date
	case !c.isMajority(numberCount, c.hasManyNumbers() && mismatchCount <= numberCount/9), c.distinctNumbers == 0:
		return Category
	case c.hasFewQuantities() && (100*numberCount < 99*c.countNonMissing() || c.hasCollidingBounds() ||
		c.hasCodeLikeUnit(unit) && c.distinctNumbers.estimateCount() < 9):
		return Category // as levels, these few cells lose nothing
	case !c.fractional && c.boolCount > 0 && c.boolCount == c.count[cell.Text] && c.numbers.min >= 0 && c.numbers.max <= 1:
		return Category
	}
	return Number
}

// hasFewQuantities reports whether the column consists of a few distinct quantities, such as age
// bands or sizes.
func (c *cellStats) hasFewQuantities() bool {
	return 20*c.quantityCount > c.count[cell.Number] && !c.hasManyNumbers()
}
