package features

import (
	"math"
	"time"

	"github.com/lamina/lamina/features/internal/cell"
)

// dateStats hold the evidence on how a column's dates are to be interpreted.
type dateStats struct {
	compactDateCount int  // numbers such as 20240131
	hasOddSeconds    bool // some large number is not a Unix time in whole minutes
	notDates         bool // dozens of numbers were neither, so the rest of the chunk is not checked
	clockCount       int  // cells such as 10:30
	utcOffsets       interval
	shortYears       [2]uint64 // a bit for each two-digit year
}

// addLargeInteger counts n cells that hold v, which could be a date.
func (c *cellStats) addLargeInteger(v float64, n int) {
	_, isCompact := cell.DecodeCompactDate(v)
	if isCompact {
		c.compactDateCount += n
	}
	if !c.hasOddSeconds {
		seconds, _ := chooseUnixEncoding(v).Decode(v)
		c.hasOddSeconds = math.Mod(seconds, 60) != 0
	}
	c.notDates = c.hasOddSeconds && c.compactDateCount == 0 && c.distinctNumbers.estimateCount() > 32
}

func (d *dateStats) addDate(v *cell.Value) {
	if v.Flags&cell.Zoned != 0 {
		d.utcOffsets.add(float64(v.UTCOffset))
	}
	if v.Flags&cell.TwoDigitYear != 0 {
		year := getYear(v.Number+float64(v.UTCOffset)) % 100
		d.shortYears[year/64] |= 1 << (year % 64)
	}
}

func (d *dateStats) mergeDates(other *dateStats) {
	d.compactDateCount += other.compactDateCount
	d.hasOddSeconds = d.hasOddSeconds || other.hasOddSeconds
	d.clockCount += other.clockCount
	d.utcOffsets.merge(other.utcOffsets)
	d.shortYears[0] |= other.shortYears[0]
	d.shortYears[1] |= other.shortYears[1]
}

func getYear(seconds float64) int { return time.Unix(int64(math.Floor(seconds)), 0).UTC().Year() }

// chooseFirstYear returns the earliest year that two digits mean in training. The century turns in
// the longest run of absent years from 30 to 69 or, if there is none, in that from 00 to 29.
func (d *dateStats) chooseFirstYear() int {
	const defaultPivot = 50
	if d.shortYears == [2]uint64{} {
		return 1900 + defaultPivot
	}
	for _, years := range [][2]int{{30, 70}, {0, 30}} {
		start, length := findLongestRun(years[0], years[1], func(year int) bool { return d.shortYears[year/64]>>(year%64)&1 == 0 })
		if length > 0 {
			return 1900 + min(max(defaultPivot, start), start+length) // every year in the run is equivalent
		}
	}
	return 1930
}

func findLongestRun(first, end int, matches func(int) bool) (start, length int) {
	for i, current := first, 0; i < end; i++ {
		if current++; !matches(i) {
			current = 0
		} else if current > length {
			start, length = i+1-current, current
		}
	}
	return start, length
}

// centerCentury returns the first of the 100 years that are centered on a range of times.
func centerCentury(times interval) int {
	first, last := getYear(times.min), getYear(times.max)
	return max(first-(99-(last-first))/2, last-99)
}

// chooseUnixEncoding returns the unit in which maxAbs is a time before about the year 5000.
func chooseUnixEncoding(maxAbs float64) cell.DateEncoding {
	switch {
	case maxAbs < 1e11:
		return cell.UnixSeconds
	case maxAbs < 1e14:
		return cell.UnixMilliseconds
	case maxAbs < 1e17:
		return cell.UnixMicroseconds
	}
	return cell.UnixNanoseconds
}

// hasCompactDates reports whether the numbers are like 20240131 or 2024013113, but for sentinels.
func (c *cellStats) hasCompactDates() bool {
	numberCount := c.count[cell.Number]
	if c.numbers.max < 1e7 { // one six-digit number in eight is a valid year and month
		return c.compactDateCount == numberCount && c.distinctNumbers.estimateCount() > 3
	}
	return 20*c.compactDateCount >= 19*numberCount
}

// chooseDateEncoding returns the encoding of all the numbers in a date column, or "" if each
// number's magnitude decides.
func (c *cellStats) chooseDateEncoding() cell.DateEncoding {
	low, high := c.numbers.min, c.numbers.max
	switch unix := chooseUnixEncoding(c.numbers.maxAbs()); {
	case !c.numbers.nonEmpty || c.count[cell.Date]+c.clockCount >= c.count[cell.Number]-c.clockCount:
		return ""
	case c.hasCompactDates(), 2*c.compactDateCount > c.count[cell.Number] && high > 1e7:
		return cell.Compact
	case low >= 0 && high < 2200 && high >= 1000:
		return cell.Year
	case low >= 0 && high < 1e5:
		return cell.SerialDays
	case low >= 1e8 && low < high/500: // mixed units
		return ""
	default:
		return unix
	}
}

// looksLikeUnixTimes reports whether every number is a time from 1990 to 2100 in one unit. If
// allowsEarlier is set, that need only hold for the largest absolute value.
func (c *cellStats) looksLikeUnixTimes(allowsEarlier bool) bool {
	const first, end = 631_152_000, 4_102_444_800
	encoding := chooseUnixEncoding(c.numbers.maxAbs())
	low, _ := encoding.Decode(c.numbers.min)
	high, _ := encoding.Decode(c.numbers.maxAbs())
	return c.flags&(cell.Currencies|cell.Percent|cell.PlusSign) == 0 && c.quantityCount == 0 &&
		high >= first && high < end && (low >= first || allowsEarlier && low != 0)
}

// describeZone sets how a date column's times are localized.
func (c *cellStats) describeZone(r *Reading) {
	offsets := c.utcOffsets
	if cell.DateEncoding(r.DateEncoding).IsUnixTime() || offsets.nonEmpty && c.count[cell.Number] > c.clockCount {
		offsets.add(0)
	}
	r.Local = !offsets.nonEmpty || offsets.maxAbs() != 0
	// Offsets at most an hour apart are one zone, whose standard time has the smaller.
	if offsets.max-offsets.min <= 3600 && offsets.max != 0 {
		r.UTCOffset = int(offsets.min)
	}
}
