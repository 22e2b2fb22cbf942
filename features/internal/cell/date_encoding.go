package cell

import (
	"math"
	"strings"
)

// A DateEncoding is a way to write a date as a number.
type DateEncoding string

// The date encodings.
const (
	Year             DateEncoding = "year"
	Compact          DateEncoding = "compact" // 202401, 20240131, 2024013113, 202401311345 or 20240131134500
	SerialDays       DateEncoding = "serial"  // a spreadsheet's days since 1899-12-30
	UnixSeconds      DateEncoding = "unix_s"
	UnixMilliseconds DateEncoding = "unix_ms"
	UnixMicroseconds DateEncoding = "unix_us"
	UnixNanoseconds  DateEncoding = "unix_ns"
)

// DateEncodings lists every encoding, those that accept the fewest numbers first.
var DateEncodings = [...]DateEncoding{Year, Compact, SerialDays, UnixSeconds, UnixMilliseconds, UnixMicroseconds, UnixNanoseconds}

// IsUnixTime reports whether e encodes an instant, as opposed to a reading of a local clock.
func (e DateEncoding) IsUnixTime() bool { return strings.HasPrefix(string(e), "unix") }

// Decode returns the Unix seconds that v encodes, to the millisecond.
func (e DateEncoding) Decode(v float64) (seconds float64, ok bool) {
	const serialEpoch = 25569                  // 1970-01-01
	const minSeconds, maxSeconds = -3e10, 1e11 // about the years 1000 and 5000
	switch e {
	case Year:
		seconds, ok = toUnixSeconds(int(min(max(v, 0), 2200)), 1, 1)
		return seconds, ok && v < 2200 && v == math.Trunc(v)
	case Compact:
		return DecodeCompactDate(v)
	case SerialDays:
		return math.Round((v - serialEpoch) * SecondsPerDay), v > 0 && v < 1e5
	case UnixSeconds:
		seconds = v
	case UnixMilliseconds:
		seconds = v / 1e3
	case UnixMicroseconds:
		seconds = math.Floor(v/1e3) / 1e3
	case UnixNanoseconds:
		seconds = math.Floor(math.Round(v/1e3)/1e3) / 1e3 // a float64 has no exact nanoseconds
	default:
		return 0, false
	}
	return seconds, seconds > minSeconds && seconds < maxSeconds
}

// MinCompactDate is a lower bound on the numbers that Compact accepts.
const MinCompactDate = 1900_00

// DecodeCompactDate is Compact.Decode.
func DecodeCompactDate(v float64) (seconds float64, ok bool) {
	if v < MinCompactDate || v >= 2200_00_00_00_00_00 || v != math.Trunc(v) {
		return 0, false
	}
	n, fields := int64(v), [6]int{2: 1} // year, month, day, hour, minute, second
	count := 2
	for v >= 2200*powersOfTen[2*count-2] {
		count++
	}
	if v < 1900*powersOfTen[2*count-2] {
		return 0, false
	}
	for i := count - 1; i > 0; i-- {
		fields[i], n = int(n%100), n/100
	}
	timeOfDay := fields[3]*3600 + fields[4]*60 + fields[5]
	if timeOfDay > SecondsPerDay || fields[4] > 59 || fields[5] > 59 {
		return 0, false
	}
	day, ok := toUnixSeconds(int(n), fields[1], fields[2])
	return day + float64(timeOfDay), ok
}

// InferDateEncoding returns the first encoding that accepts v, or "" if there is none. A v that
// is as close to zero as a count of days is not taken for Unix time.
func InferDateEncoding(v float64) DateEncoding {
	for _, e := range DateEncodings {
		if seconds, ok := e.Decode(v); ok && (!e.IsUnixTime() || math.Abs(seconds) >= 1e8) && (e != SerialDays || v >= 2200) {
			return e
		}
	}
	return ""
}

// DecodeVersion1Date interprets a number in a date column as format version 1 does.
func DecodeVersion1Date(v float64) (seconds float64, ok bool) {
	switch {
	case v < 2200:
		return Year.Decode(v)
	case v < 1e5:
		return SerialDays.Decode(v)
	case v < 1e8:
		seconds, ok = Compact.Decode(v)
		return seconds, ok && v > 1e7
	case v < 1e10:
		return v, true
	}
	return v / 1000, v >= 1e11 && v < 1e13
}
