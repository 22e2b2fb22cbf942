package features

import (
	"math"
	"slices"
	"time"

	"github.com/lamina/lamina/features/internal/cell"
)

// A DatePart is a numeric feature extracted from a date, in UTC.
type DatePart string

// The parts of a date. A column has those that vary in training.
const (
	Trend   DatePart = "trend"   // days since 1970-01-01; see Column.UnboundedTrend
	Month   DatePart = "month"   // 1 to 12
	Weekday DatePart = "weekday" // 1 for Monday to 7 for Sunday
	Hour    DatePart = "hour"    // 0 to 23

	DayOfMonth DatePart = "day_of_month" // 1 to 31
	// DayOfYear is 1 to 366, as in a leap year, so that a holiday has the same value in every year.
	DayOfYear DatePart = "day_of_year"
)

var allDateParts = [...]DatePart{Trend, Month, Weekday, Hour, DayOfMonth, DayOfYear}

// daysBeforeMonth counts as in a leap year. Its last element is the length of the year.
var daysBeforeMonth = [...]int{0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335, 366}

// ListDateParts returns every part, in the order of a column's Parts.
func ListDateParts() []DatePart { return slices.Clone(allDateParts[:]) }

// getMax returns the largest value of DayOfMonth or DayOfYear.
func (p DatePart) getMax() float64 {
	if p == DayOfMonth {
		return 31
	}
	return 366
}

// findDateParts returns the trend, and the other parts that differ among the times. A day of the
// month or year must also recur, or it would only repeat the trend and mislead after it.
func findDateParts(times []float64, version1 bool) []DatePart {
	const minCycleCount = 1.5
	times = slices.DeleteFunc(times, math.IsNaN)
	parts := []DatePart{Trend}
	for _, part := range allDateParts[1:] {
		if !slices.ContainsFunc(times, func(t float64) bool { return part.extract(t) != part.extract(times[0]) }) {
			continue
		}
		if part != DayOfMonth && part != DayOfYear || !version1 && Trend.extract(slices.Max(times)-slices.Min(times)) >= minCycleCount*part.getMax() {
			parts = append(parts, part)
		}
	}
	return parts
}

func (p DatePart) isUnknown() bool { return !slices.Contains(allDateParts[:], p) }

// extract returns the part of a time in Unix seconds. It does not clamp the trend.
func (p DatePart) extract(seconds float64) float64 {
	days := math.Floor(seconds / cell.SecondsPerDay)
	date := time.Unix(int64(days)*cell.SecondsPerDay, 0).UTC()
	switch p {
	case Month:
		return float64(date.Month())
	case DayOfMonth:
		return float64(date.Day())
	case DayOfYear:
		_, month, day := date.Date()
		return float64(daysBeforeMonth[month-1] + day)
	case Weekday:
		return float64((int64(days)%7+10)%7 + 1) // day 0 was a Thursday
	case Hour:
		return math.Floor((seconds - days*cell.SecondsPerDay) / 3600)
	}
	return seconds / cell.SecondsPerDay
}

// WriteDateParts writes the column's parts of a time, given in Unix seconds, to the
// start of dst. NaN gives NaN for every part.
func (c *Column) WriteDateParts(dst []float64, seconds float64) {
	for i, part := range c.Parts {
		switch {
		case math.IsNaN(seconds):
			dst[i] = seconds
		case part == Trend && c.ClampsTrend():
			dst[i] = part.extract(min(max(seconds, c.Min), c.Max))
		default:
			dst[i] = part.extract(seconds)
		}
	}
}

// SetDatePart sets one of the column's parts at the start of dst. The day of the year is a function
// of the month and the day of the month, so it keeps those three consistent.
func (c *Column) SetDatePart(dst []float64, part DatePart, value float64) {
	set := func(p DatePart, value float64) {
		if i := slices.Index(c.Parts, p); i >= 0 {
			dst[i] = value
		}
	}
	set(part, value)
	index := slices.Index(c.Parts, DayOfYear)
	if index < 0 || math.IsNaN(dst[index]) {
		return
	}
	month, _ := slices.BinarySearch(daysBeforeMonth[:], int(dst[index]))
	day := int(dst[index]) - daysBeforeMonth[month-1]
	switch part {
	case Month:
		month = int(value)
	case DayOfMonth:
		day = int(value)
	}
	day = min(day, daysBeforeMonth[month]-daysBeforeMonth[month-1])
	set(Month, float64(month))
	set(DayOfMonth, float64(day))
	set(DayOfYear, float64(daysBeforeMonth[month-1]+day))
}

// ClampsTrend reports whether a date's trend is clamped to the training range when it is parsed.
func (c *Column) ClampsTrend() bool { return !c.UnboundedTrend && c.hasRange() }

func toUnixSeconds(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond()/1e6)/1e3 }
