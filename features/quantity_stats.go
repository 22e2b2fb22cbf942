package features

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/lamina/lamina/features/internal/cell"
)

// maxOtherUnits is the maximum number of distinct unknown units that a column's statistics keep.
// With more, the suffixes are text.
const maxOtherUnits = 32

// quantityStats count the units and currencies of a column's numbers.
type quantityStats struct {
	quantityCount int                  // cells with a unit, a magnitude, a bound or a range
	boundCount    int                  // cells with a bound
	unitCellCount int                  // cells with a unit
	units         map[string]unitStats // by symbol
	otherUnits    map[string]int       // the cell count of each unknown unit, unless tooManyUnits
	tooManyUnits  bool
	currencies    []string // sorted

	upperBounds, lowerBounds interval
}

type unitStats struct {
	count   int
	numbers interval
}

// addQuantity counts n cells that hold the number v.
func (q *quantityStats) addQuantity(v *cell.Value, n int) {
	if v.Currency != "" {
		q.addCurrency(v.Currency)
	}
	if !v.IsQuantity() {
		return
	}
	q.quantityCount += n
	if v.Flags&cell.UpperBound != 0 {
		q.boundCount += n
		q.upperBounds.add(v.Number)
	} else if v.Flags&cell.LowerBound != 0 {
		q.boundCount += n
		q.lowerBounds.add(v.Number)
	}
	if v.Unit == "" {
		return
	}
	if q.unitCellCount += n; cell.LookupUnits(v.Unit) == nil {
		q.addOtherUnit(v.Unit, n)
	} else {
		q.addUnit(v.Unit, unitStats{n, interval{v.Number, v.Number, true}})
	}
}

func (q *quantityStats) addCurrency(currency string) {
	if i, found := slices.BinarySearch(q.currencies, currency); !found {
		q.currencies = slices.Insert(q.currencies, i, currency)
	}
}

func (q *quantityStats) addUnit(symbol string, stats unitStats) {
	if q.units == nil {
		q.units = map[string]unitStats{}
	}
	stats.count += q.units[symbol].count
	stats.numbers.merge(q.units[symbol].numbers)
	q.units[symbol] = stats
}

func (q *quantityStats) addOtherUnit(symbol string, n int) {
	if q.tooManyUnits {
		return
	}
	if q.otherUnits == nil {
		q.otherUnits = map[string]int{}
	}
	if q.otherUnits[symbol] += n; len(q.otherUnits) > maxOtherUnits {
		q.tooManyUnits, q.otherUnits = true, nil
	}
}

func (q *quantityStats) mergeQuantities(other *quantityStats) {
	q.quantityCount += other.quantityCount
	q.boundCount += other.boundCount
	q.unitCellCount += other.unitCellCount
	q.upperBounds.merge(other.upperBounds)
	q.lowerBounds.merge(other.lowerBounds)
	for _, currency := range other.currencies {
		q.addCurrency(currency)
	}
	for symbol, stats := range other.units {
		q.addUnit(symbol, stats)
	}
	if other.tooManyUnits {
		q.tooManyUnits, q.otherUnits = true, nil
	}
	for symbol, n := range other.otherUnits {
		q.addOtherUnit(symbol, n)
	}
}

// chooseUnit returns the most frequent unit of the dimension that suits the most cells, or "" for
// plain numbers.
func (c *cellStats) chooseUnit() string {
	if c.unitCellCount == 0 {
		return ""
	}
	// A symbol such as m counts for each of its dimensions. Its preferred one breaks ties.
	type score struct{ cellCount, preferredCount int }
	scores, dimension := map[string]score{}, cell.Dimensionless
	symbols := slices.Sorted(maps.Keys(c.units))
	for _, symbol := range symbols {
		units := cell.LookupUnits(symbol)
		for i, unit := range units {
			if i > 0 && units[i-1].Dimension == unit.Dimension {
				continue
			}
			s := scores[unit.Dimension]
			if s.cellCount += c.units[symbol].count; i == 0 {
				s.preferredCount += c.units[symbol].count
			}
			scores[unit.Dimension] = s
		}
	}
	for _, name := range slices.Sorted(maps.Keys(scores)) {
		if a, b := scores[name], scores[dimension]; cmp.Or(a.cellCount-b.cellCount, a.preferredCount-b.preferredCount) > 0 {
			dimension = name
		}
	}
	for _, symbol := range slices.Sorted(maps.Keys(c.otherUnits)) {
		if count := c.otherUnits[symbol]; 2*count > c.count[cell.Number] && count > scores[dimension].cellCount {
			return symbol
		}
	}
	if dimension == cell.Dimensionless || 20*scores[dimension].cellCount < c.count[cell.Number] {
		return ""
	}
	if dimension == cell.Duration && c.hasMinutesAndSeconds() {
		return c.chooseMinutesUnit()
	}
	return c.findMostFrequentUnit(dimension, symbols)
}

// findMostFrequentUnit prefers a unit whose symbol has only one meaning in the dimension.
func (c *cellStats) findMostFrequentUnit(dimension string, symbols []string) (name string) {
	counts := map[string]int{}
	for _, symbol := range symbols {
		units := slices.DeleteFunc(slices.Clone(cell.LookupUnits(symbol)), func(u *cell.Unit) bool { return u.Dimension != dimension })
		if len(units) == 1 {
			counts[units[0].Name] += c.units[symbol].count
		}
		if len(units) > 0 && (name == "" || counts[units[0].Name] > counts[name]) {
			name = units[0].Name
		}
	}
	return name
}

// hasMinutesAndSeconds reports whether a cell such as 10:30 is minutes and seconds: some have a
// fraction, or the column switches to three parts at one hour, as race times do.
func (c *cellStats) hasMinutesAndSeconds() bool {
	short, long := c.units[cell.TwoPartClock].numbers, c.units[cell.ThreePartClock].numbers
	return c.units[cell.MinutesSeconds].count > 0 ||
		short.nonEmpty && long.nonEmpty && short.max < 60 && long.min >= 1 && short.max > long.max+1
}

// chooseMinutesUnit returns seconds if times under a minute are plain numbers, as 59.3 is beside
// 1:02.5.
func (c *cellStats) chooseMinutesUnit() string {
	if c.unitCellCount < c.count[cell.Number] && c.fractional && c.units[cell.TwoPartClock].count == 0 {
		return "s"
	}
	return cell.MinutesSeconds
}

// usesMagnitudes reports whether suffixes such as B are magnitudes in a column with no unit.
func (c *cellStats) usesMagnitudes() bool {
	ambiguousCount := 0
	for symbol, stats := range c.units {
		if isAmbiguousMagnitude(symbol) {
			ambiguousCount += stats.count
		} else if _, ok := cell.Convert(1, symbol, ""); ok {
			return true
		}
	}
	return c.numbers.maxAbs() >= 1e6 || c.fractional && 2*ambiguousCount > c.count[cell.Number]
}

// countMismatches returns the number of cells that do not convert to unit.
func (c *cellStats) countMismatches(unit string) int {
	count, converter := c.unitCellCount-c.otherUnits[unit], converter{unit: unit, magnitudes: c.usesMagnitudes()}
	for symbol, stats := range c.units {
		if _, ok := converter.convertNumber(&cell.Value{Unit: symbol}); ok {
			count -= stats.count
		}
	}
	return count
}

// hasCodeLikeUnit reports whether the cells could as well be codes, such as 4WD or 5G.
func (c *cellStats) hasCodeLikeUnit(unit string) bool {
	hasCodeLetter := false
	for symbol := range c.units {
		if len(symbol) > 1 {
			return c.otherUnits[unit] > 0
		}
		hasCodeLetter = hasCodeLetter || symbol >= "A" && symbol <= "Z" && !strings.Contains("KLMVW", symbol)
	}
	return hasCodeLetter || c.otherUnits[unit] > 0
}

// hasCollidingBounds reports whether a bound has the number of another cell, as <1 and 1 do.
func (c *cellStats) hasCollidingBounds() bool {
	below, above := c.numbers, c.numbers
	if 100*c.boundCount >= 99*c.count[cell.Number] { // too few exact cells to matter
		below, above = interval{}, interval{}
	}
	below.merge(c.upperBounds)
	above.merge(c.lowerBounds)
	return c.upperBounds.nonEmpty && above.nonEmpty && c.upperBounds.max >= above.min ||
		c.lowerBounds.nonEmpty && below.nonEmpty && c.lowerBounds.min <= below.max
}

// listUnits returns the symbols of the column's units, most frequent first.
func (c *cellStats) listUnits() []string {
	counts := map[string]int{}
	maps.Copy(counts, c.otherUnits)
	for symbol, stats := range c.units {
		counts[symbol] = stats.count
	}
	return sortByCount(counts)
}

// hasMixedUnits reports whether only its mix of dimensions keeps the column from being numbers.
func (c *cellStats) hasMixedUnits() bool {
	const maxUnits = 4 // with more, the cells are codes or text
	unitCount := len(c.units) + len(c.otherUnits)
	return unitCount > 1 && unitCount <= maxUnits && !c.tooManyUnits && c.hasManyNumbers() && 10*c.unitCellCount > 9*c.countNonMissing()
}

// isMeasured reports whether the field's numbers have a unit or a currency, as identifiers do not.
func (f *field) isMeasured() bool { return f.Reading != nil && f.DescribeUnit() != "" }
