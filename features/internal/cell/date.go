package cell

import (
	"cmp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// SecondsPerDay is the length of a day in seconds.
const SecondsPerDay = 24 * 60 * 60

// toUnixSeconds returns the Unix seconds of a day's start, if there is such a day.
func toUnixSeconds(year, month, day int) (float64, bool) {
	if year < 1000 || year > 9999 || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	// Counted from March, a year ends with its leap day, and five months take 153 days.
	const daysTo1970 = 719468
	y, m := uint(year), uint(month+9)%12
	if month <= 2 {
		y--
	}
	days := int(365*y+y/4-y/100+y/400+(153*m+2)/5) + day - 1 - daysTo1970
	isLeapDay := month == 2 && day == 29 && year%4 == 0 && (year%100 != 0 || year%400 == 0)
	return float64(days) * SecondsPerDay, day <= monthLengths[month] || isLeapDay
}

var monthLengths = [...]int{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// ParsePlainDate is the fast path of Parse for 2024-01-31 with an optional time, such as 13:45 or
// 13:45:00.123, that has no zone or is in UTC.
func ParsePlainDate(text []byte) (seconds float64, flags Flags, ok bool) {
	if len(text) < 10 || text[4] != '-' || text[7] != '-' {
		return 0, 0, false
	}
	century, year := parseTwoDigits(text[0], text[1]), parseTwoDigits(text[2], text[3])
	day, ok := toUnixSeconds(100*century+year, parseTwoDigits(text[5], text[6]), parseTwoDigits(text[8], text[9]))
	if len(text) < 16 {
		return day, 0, ok && len(text) == 10
	}
	hour, minute, second, rest := parseTwoDigits(text[11], text[12]), parseTwoDigits(text[14], text[15]), 0, text[16:]
	if len(rest) >= 3 && rest[0] == ':' {
		second, rest = parseTwoDigits(rest[1], rest[2]), rest[3:]
	}
	fraction, rest := cutFraction(rest)
	if string(rest) == "Z" || string(rest) == "+00:00" {
		flags, rest = Zoned, nil
	}
	ok = ok && len(rest) == 0 && (text[10] == 'T' || text[10] == ' ') && text[13] == ':' && hour < 24 && minute < 60 && second < 60
	return day + (float64(hour*3600+minute*60+second) + fraction), flags, ok
}

// cutFraction removes a leading fraction of a second. It keeps milliseconds, which every file
// format preserves.
func cutFraction(text []byte) (fraction float64, rest []byte) {
	if len(text) < 2 || text[0] != '.' && text[0] != ',' {
		return 0, text
	}
	n := countDigits(text[1:])
	kept := min(n, 3)
	return float64(atoi(text[1:1+kept])) / powersOfTen[kept], text[1+n:]
}

// parseTwoDigits returns a number too large for any field of a date if either is not a digit.
func parseTwoDigits(tens, ones byte) int {
	if !isDigit(tens) || !isDigit(ones) {
		return 10_000
	}
	return int(tens-'0')*10 + int(ones-'0')
}

func atoi(digits []byte) int {
	n := 0
	for _, c := range digits {
		n = n*10 + int(c-'0')
	}
	return n
}

// parseISODate parses 2024-01-31, optionally followed by a time.
func parseISODate(text []byte, syntax Syntax) (Value, bool) {
	if len(text) < 10 || text[4] != '-' || text[7] != '-' || countDigits(text) != 4 || countDigits(text[5:]) != 2 || countDigits(text[8:]) != 2 {
		return Value{}, false
	}
	day, ok := toUnixSeconds(atoi(text[:4]), atoi(text[5:7]), atoi(text[8:10]))
	if !ok || len(text) == 10 {
		return Value{Number: day, Class: Date}, ok
	}
	v, ok := parseTimeOfDay(text[11:], syntax)
	v.Number += day
	return v, ok && (text[10] == 'T' || text[10] == ' ')
}

// parseTimeOfDay reads a time of day, such as 13:45, 1:45:30.25 PM or 134530+0100, as
// seconds after midnight in UTC.
func parseTimeOfDay(text []byte, syntax Syntax) (v Value, ok bool) {
	var parts [3]int
	switch n := countDigits(text); n {
	case 4, 6:
		for i := range n / 2 {
			parts[i] = atoi(text[2*i : 2*i+2])
		}
		text = text[n:]
	case 1, 2:
		parts[0], text = atoi(text[:n]), text[n:]
		for i := 1; i < 3 && len(text) > 0 && text[0] == ':' && countDigits(text[1:]) == 2; i++ {
			parts[i], text = atoi(text[1:3]), text[3:]
		}
	default:
		return Value{}, false
	}
	fraction, text := cutFraction(text)
	offset := 0
	if len(text) > 0 {
		var buffer [maxFormattedLength]byte
		rest := trimSpace(lowerASCII(buffer[:0], text))
		if len(rest) >= 2 && (rest[0] == 'a' || rest[0] == 'p') && rest[1] == 'm' {
			if parts[0] > 12 {
				return Value{}, false
			}
			if parts[0] %= 12; rest[0] == 'p' {
				parts[0] += 12
			}
			rest = trimSpace(rest[2:])
		}
		if offset, ok = parseUTCOffset(rest); !ok {
			return Value{}, false
		}
		if len(rest) > 0 {
			v.Flags, v.UTCOffset = Zoned, int32(offset)
		}
	}
	v.Class, v.Number = Date, float64(parts[0]*3600+parts[1]*60+parts[2]-offset)+fraction
	endsDay := syntax.Extended && parts == [3]int{24, 0, 0} && fraction == 0
	return v, parts[0] < 24 && parts[1] < 60 && parts[2] <= 60 || endsDay
}

// parseUTCOffset reads a lower-case offset from UTC, in seconds.
func parseUTCOffset(text []byte) (offset int, ok bool) {
	if len(text) >= 3 && (string(text[:3]) == "utc" || string(text[:3]) == "gmt") {
		text = text[3:]
	}
	if len(text) == 0 || string(text) == "z" {
		return 0, true
	}
	sign, digits := text[0], text[1:]
	hours, minutes := digits, []byte(nil)
	switch {
	case len(digits) == 4:
		hours, minutes = digits[:2], digits[2:]
	case len(digits) == 5 && digits[2] == ':':
		hours, minutes = digits[:2], digits[3:]
	case len(digits) != 1 && len(digits) != 2:
		return 0, false
	}
	if offset = atoi(hours)*3600 + atoi(minutes)*60; sign == '-' {
		offset = -offset
	}
	return offset, (sign == '+' || sign == '-') && countDigits(hours) == len(hours) && countDigits(minutes) == len(minutes) &&
		atoi(hours) <= 14 && atoi(minutes) < 60
}

func trimSpace(text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if !unicode.IsSpace(r) {
			break
		}
		text = text[size:]
	}
	return text
}

// dateFields are the parts of a date before their order is known.
type dateFields struct {
	values, widths [3]int
	count          int
	month          int  // from a month's name, or 0
	separator      byte // between the first two numbers
	firstYear      int
}

// parseFormattedDate parses a date in any common format, with an optional time. A time alone is on
// 1970-01-01.
func parseFormattedDate(text []byte, syntax Syntax) (Value, bool) {
	f, rest, ok := splitDate(text)
	if !ok {
		return Value{}, false
	}
	v := Value{Class: Date}
	if len(rest) > 0 {
		if v, ok = parseTimeOfDay(rest, syntax); !ok || f.count == 0 && f.month == 0 {
			return v, ok
		}
	}
	f.firstYear = cmp.Or(syntax.FirstYear, 1969)
	day, flags, ok := f.resolveDay(syntax.Format)
	v.Number, v.Flags = day+v.Number, v.Flags|flags
	return v, ok
}

// splitDate extracts the date's fields and returns the text of the time that follows.
func splitDate(text []byte) (f dateFields, rest []byte, ok bool) {
	for len(text) > 0 {
		if n := countDigits(text); n > 0 {
			if f.isComplete() || n < len(text) && text[n] == ':' {
				return f, text, true
			}
			if n > 8 {
				return f, nil, false
			}
			f.values[f.count], f.widths[f.count] = atoi(text[:n]), n
			f.count, text = f.count+1, text[n:]
			continue
		}
		n := 0
		for n < len(text) && isLetter(text[n]) {
			n++
		}
		if n > 0 {
			if !f.consumeWord(text[:n]) {
				return f, nil, false
			}
			text = text[n:]
			continue
		}
		r, size := utf8.DecodeRune(text)
		if !strings.ContainsRune(" /-.,年月日\u00a0", r) || f.isComplete() && (r == '/' || r == '-') || f.count == 0 && r == '-' && f.month == 0 {
			return f, nil, false
		}
		if f.count == 1 && f.separator == 0 {
			f.separator = text[0]
		}
		text = text[size:]
	}
	return f, nil, f.widths[0] != 8 // a bare 20240131 is a number
}

func (f *dateFields) isComplete() bool {
	return f.count == 3 || f.count == 2 && f.month != 0 || f.widths[0] == 8
}

// consumeWord accepts a month's name, and skips a weekday, an ordinal suffix or a preposition.
func (f *dateFields) consumeWord(letters []byte) bool {
	var buffer [9]byte
	if len(letters) > len(buffer) {
		return false
	}
	word := lowerASCII(buffer[:0], letters)
	abbreviates := func(name string) bool {
		return len(word) >= 3 && len(word) <= len(name) && word[0] == name[0]|0x20 && string(word[1:]) == name[1:len(word)]
	}
	switch string(word) {
	case "t", "at":
		return f.isComplete()
	case "st", "nd", "rd", "th", "of":
		return f.count > 0
	}
	for month := time.January; month <= time.December && f.month == 0 && f.count < 3; month++ {
		if abbreviates(month.String()) {
			f.month = int(month)
			return true
		}
	}
	for weekday := time.Sunday; weekday <= time.Saturday && f.count == 0; weekday++ {
		if abbreviates(weekday.String()) {
			return true
		}
	}
	return false
}

// expandYear returns field i as a year. Two digits mean one of the 100 years from f.firstYear.
func (f *dateFields) expandYear(i int) int {
	if f.widths[i] != 2 {
		return f.values[i]
	}
	return f.firstYear + (f.values[i]-f.firstYear%100+100)%100
}

// resolveDay assigns the fields to year, month and day.
func (f *dateFields) resolveDay(format Format) (seconds float64, flags Flags, ok bool) {
	v, w := f.values, f.widths
	switch {
	case f.month != 0 && f.count == 1 && w[0] == 4: // January 2024
		seconds, ok = toUnixSeconds(v[0], f.month, 1)
	case f.month != 0 && f.count == 2 && w[0] == 4: // 2024 Jan 31
		seconds, ok = toUnixSeconds(v[0], f.month, v[1])
	case f.month != 0 && f.count == 2: // 31 Jan 2024, Jan 31, 2024
		seconds, ok = toUnixSeconds(f.expandYear(1), f.month, v[0])
		if w[1] == 2 {
			flags = TwoDigitYear
		}
	case f.month != 0:
	case f.count == 1 && w[0] == 8:
		seconds, ok = Compact.Decode(float64(v[0]))
		ok = ok && v[0] > 1e7
	case f.separator == ' ' || f.separator == ',': // a list of numbers
	case f.count == 2 && w[0] == 4 && w[1] == 2 && v[0] >= 1900 && v[0] < 2200: // 2024-01
		seconds, ok = toUnixSeconds(v[0], v[1], 1)
	case f.count == 2 && w[1] == 4 && w[0] == 2 && v[1] >= 1900 && v[1] < 2200: // 01/2024
		seconds, ok = toUnixSeconds(v[1], v[0], 1)
	case f.count < 3 || w[1] > 2:
	case w[0] == 4 && w[2] <= 2:
		seconds, ok = toUnixSeconds(v[0], v[1], v[2])
	case f.separator == '.' && w[2] == 2 && w[0]+w[1] < 4: // a version, such as 1.2.10
	case w[0] <= 2 && (w[2] == 2 || w[2] == 4):
		return f.resolveAmbiguousOrder(format)
	}
	return seconds, flags, ok
}

// resolveAmbiguousOrder tries each field order on a date that does not determine its own.
func (f *dateFields) resolveAmbiguousOrder(format Format) (seconds float64, flags Flags, ok bool) {
	v := f.values
	dmy, dmyOK := toUnixSeconds(f.expandYear(2), v[1], v[0])
	mdy, mdyOK := toUnixSeconds(f.expandYear(2), v[0], v[1])
	ymd, ymdOK := toUnixSeconds(f.expandYear(0), v[1], v[2])
	for i, candidate := range [...]struct {
		seconds float64
		ok      bool
	}{{dmy, dmyOK}, {mdy, mdyOK}, {ymd, ymdOK}} {
		if order := DMY + Format(i); !candidate.ok {
			flags |= order.Conflict()
		} else if !ok || order == format {
			seconds, ok = candidate.seconds, true
		}
	}
	if dmyOK && mdyOK && dmy != mdy {
		flags |= AmbiguousOrder
	}
	if ymdOK && (dmyOK || mdyOK) {
		flags |= ShortYear
	}
	if f.widths[2] == 2 {
		flags |= TwoDigitYear
	}
	switch f.separator {
	case '.':
		flags |= Dotted
	case '-':
		flags |= Dashed
	}
	return seconds, flags, ok
}
