package cell

import (
	"bytes"
	"regexp"
	"sync"
	"time"
)

// getDateRewrites returns the rules that convert less common date formats, in order, to ones that
// parseFormattedDate accepts.
var getDateRewrites = sync.OnceValue(func() []dateRewrite {
	rewrite := func(pattern, template string) dateRewrite {
		return dateRewrite{regexp.MustCompile("(?i)" + pattern), []byte(template)}
	}
	return []dateRewrite{
		rewrite(`^(.*:\d\d.*?) ?(?:\([a-z ]+\)|\[[\w/+-]+\])$`, "$1"),                           // a zone's name after its offset
		rewrite(`^(.*\d [+-]\d{4}) [a-z]{3,5}$`, "$1"),                                          // Go's default format
		rewrite(`^(.*\d ?[ap])\. ?m\.?(.*)$`, "${1}m$2"),                                        // 1:30 p.m.
		rewrite(`^(\d{8})[:_-](\d\d:?\d\d.*|\d\d)$`, "$1 $2"),                                   // 20240131:1345
		rewrite(`^(\d\d?[/-]?[a-z]{3}[/-]?\d{2,4}|\d{4}-\d\d-\d\d)[:_-](\d\d[:.].*)$`, "$1 $2"), // 31/Jan/2024:13:45:00
		rewrite(`^(\d{4}):(\d\d):(\d\d) (.*)$`, "$1-$2-$3 $4"),                                  // Exif
		rewrite(`^(.*\d )(\d\d)\.(\d\d)\.(\d\d(?:\.\d+)?)$`, "$1$2:$3:$4"),                      // 2024-01-31 13.45.00
		rewrite(`^(.*[a-z]{3} +\d\d?) (\d\d?:.*) (\d{4})$`, "$1 $3 $2"),                         // Wed Jan 31 13:45:00 2024
		rewrite(`^(\d{4})-?M(\d\d?)$`, "$1-$2-1"),                                               // 2024M01
		rewrite(`^(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?),? +(\w+[ /.-].*\d)$`, "$2 $1"),             // the time first
		rewrite(`^(.*\d) +[-–@|] +(\d\d?:\d\d.*)$`, "$1 $2"),                                    // 31 Jan 2024 - 13:45
		rewrite(`^Q([1-4])[ /-]?(\d{4})$`, "${2}Q$1"),
	}
})

type dateRewrite struct {
	pattern  *regexp.Regexp
	template []byte
}

// zoneOffsets lists common time zone abbreviations. One that names several zones has no offset.
var zoneOffsets = map[string]string{
	"EST": "-05", "EDT": "-04", "CST": "", "CDT": "-05", "MST": "-07", "MDT": "-06", "PST": "-08", "PDT": "-07",
	"AKST": "-09", "AKDT": "-08", "HST": "-10", "WET": "+00", "WEST": "+01", "BST": "", "CET": "+01", "CEST": "+02",
	"EET": "+02", "EEST": "+03", "MSK": "+03", "IST": "", "SGT": "+08", "HKT": "+08", "JST": "+09", "KST": "+09",
	"AEST": "+10", "AEDT": "+11", "NZST": "+12", "NZDT": "+13", "ET": "", "CT": "", "PT": "",
}

// parseDateVariant parses the date formats of logs, statistics offices and databases.
func parseDateVariant(text []byte, syntax Syntax) (Value, bool) {
	if bytes.HasPrefix(text, []byte("0000-00-00")) || bytes.HasPrefix(text, []byte("0001-01-01")) {
		return Value{Class: MaybeMissing}, true // the zero dates of MySQL, Go and .NET
	}
	if n := len(text); n == 6 && isLetter(text[0]) && (text[3] == '-' || text[3] == '\'') && countDigits(text[4:]) == 2 {
		return parseFormattedDate(append([]byte("1 "), bytes.ReplaceAll(text, []byte("'"), []byte("-"))...), syntax) // Jan-24
	}
	if !containsYear(text) && bytes.IndexByte(text, ':') < 0 {
		return Value{}, false
	}
	for _, r := range getDateRewrites() {
		if match := r.pattern.FindSubmatchIndex(text); match != nil {
			text = r.pattern.Expand(nil, r.template, text, match)
			if v, ok := parseFormattedDate(text, syntax); ok {
				return v, true
			}
		}
	}
	if space := bytes.LastIndexByte(text, ' '); space > 0 {
		if offset, ok := zoneOffsets[string(text[space+1:])]; ok {
			return parseFormattedDate(append(bytes.Clone(text[:space]), offset...), syntax)
		}
	}
	return parsePeriod(text)
}

// containsYear reports whether text has a run of 4 or 8 digits that starts as a year does.
func containsYear(text []byte) bool {
	for i := 0; i < len(text); i++ {
		n := countDigits(text[i:])
		if (n == 4 || n == 8) && (text[i] == '1' || text[i] == '2') {
			return true
		}
		i += n
	}
	return false
}

// parsePeriod parses a quarter (2024-Q1) or an ISO week (2024-W05) as its first day.
func parsePeriod(text []byte) (Value, bool) {
	if countDigits(text) != 4 {
		return Value{}, false
	}
	year, rest := atoi(text[:4]), bytes.TrimLeft(text[4:], " /-")
	if year < 1800 || year >= 2200 || len(rest) < 2 || len(rest) > 3 || countDigits(rest[1:]) != len(rest)-1 {
		return Value{}, false
	}
	switch n := atoi(rest[1:]); {
	case rest[0]|0x20 == 'q':
		seconds, ok := toUnixSeconds(year, 3*n-2, 1)
		return Value{Number: seconds, Class: Date}, ok
	case rest[0] == 'W' && n >= 1 && n <= 53:
		january4 := time.Date(year, time.January, 4, 0, 0, 0, 0, time.UTC) // always in week 1
		monday := january4.AddDate(0, 0, 7*(n-1)-(int(january4.Weekday())+6)%7)
		return Value{Number: float64(monday.Unix()), Class: Date}, true
	}
	return Value{}, false
}
