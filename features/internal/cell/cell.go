// Package cell parses the text of one cell as a number, a quantity, a date, a missing value or text.
//
// A cell such as "1,234" or "01/02/2024" is ambiguous. Parse applies the requested Format and
// returns Flags with the evidence that the text gives, so that the caller can resolve the format
// from many cells.
package cell

import (
	"bytes"
	"math"
	"slices"
)

// A Class is what a cell holds.
type Class uint8

// The classes of cell.
const (
	Missing      Class = iota // empty, or a missing-value token such as ? or null
	MaybeMissing              // missing among numbers and dates, but a level in text: NA, None
	Number
	Date
	Text
	ClassCount = iota
)

// A Format selects one interpretation of an ambiguous cell.
type Format uint8

// The formats. Unknown means Point for a number and DMY for a date.
const (
	Unknown Format = iota
	Point          // 1,234.5
	Comma          // 1.234,5
	DMY            // 31/01/2024
	MDY            // 01/31/2024
	YMD            // 24/01/31
)

var formatNames = [...]string{"", "point", "comma", "dmy", "mdy", "ymd"}

// String returns the name that ParseFormat accepts.
func (format Format) String() string { return formatNames[format] }

// ParseFormat returns the format with the given name, or Unknown.
func ParseFormat(name string) Format {
	for format := range formatNames {
		if formatNames[format] == name {
			return Format(format)
		}
	}
	return Unknown
}

// Conflict returns the flag of a cell that is invalid in this format.
func (format Format) Conflict() Flags { return 1 << format >> 1 }

// Flags are the evidence that a cell gives about its file's formats. They do not depend on the
// format that it was parsed with.
type Flags uint64

// The flags. The first five are in the order of the formats.
const (
	NotPoint Flags = 1 << iota
	NotComma
	NotDMY
	NotMDY
	NotYMD
	AmbiguousDot   // 1.234: a decimal point or a thousands separator
	AmbiguousComma // 1,234
	AmbiguousOrder // 01/02/2024
	ShortYear      // 24/01/31, which reads with the year at either end
	Dotted         // 01.02.2024
	Dashed         // 01-02-2024
	LeadingZero    // 02116
	Percent
	Dollar
	Euro
	Pound
	Yen
	OtherCurrency
	PlusSign // +4712345678

	// The evidence that distinguishes codes from amounts.
	LongInteger   // more significant digits than a float64 is sure to keep
	OneDecimal    // 3.1
	TrailingZero  // 3.10
	SmallFraction // 3.05

	Zoned        // a time with Z or a UTC offset
	TwoDigitYear // 31/01/24
	Infinite     // inf
	Clock        // 10:30, a duration or a time of day
	UpperBound   // <0.3
	LowerBound   // 10+
	Derived      // the value is not as written: a range, an estimate, or a number with a magnitude
	FlagCount    = iota

	Currencies = Dollar | Euro | Pound | Yen | OtherCurrency
)

// Syntax says how cells are parsed.
type Syntax struct {
	Format Format
	// Extended enables the forms that models of format version 1 read as text.
	Extended bool
	// FirstYear is the earliest year that two digits can mean. 0 means 1969, as in POSIX.
	FirstYear int
}

// A Value is a parsed cell.
type Value struct {
	// Number is a number as written, or the Unix seconds of a date. Otherwise it is 0.
	Number    float64
	Flags     Flags
	Class     Class
	UTCOffset int32  // in seconds, if Flags has Zoned
	Unit      string // a normalized symbol, for [Convert]
	Currency  string // a normalized symbol or code
}

// IsQuantity reports whether v is a number that only the extended syntax accepts.
func (v *Value) IsQuantity() bool {
	return v.Unit != "" || v.Flags&(UpperBound|LowerBound|Derived) != 0
}

// parsers has one parser per cell type. The first that accepts a cell decides its value. A new
// entry must be marked as extended.
var parsers = [...]struct {
	isExtended bool
	parse      func(text []byte, syntax Syntax) (Value, bool)
}{
	{false, parseFormattedNumber},
	{true, parseClockDuration},
	{false, parseFormattedDate},
	{true, parseDateVariant},
	{true, parseISODuration},
	{true, parseBound},
	{true, parseQuantity},
	{true, parseRange},
	{true, parseAnnotated},
}

// Parse parses text, which has no surrounding whitespace.
func Parse(text []byte, syntax Syntax) Value {
	if len(text) == 0 {
		return Value{Class: Missing}
	}
	if number, flags, ok := ParsePlainNumber(text, syntax.Format); ok {
		return Value{Number: number, Flags: flags, Class: Number}
	}
	if len(text) >= 10 && text[4] == '-' {
		if v, ok := parseISODate(text, syntax); ok {
			return v
		}
	}
	if len(text) > maxFormattedLength {
		return Value{Class: Text}
	}
	if class := ClassifyMissing(text); class != Text {
		return Value{Class: class}
	}
	if text = foldWidth(text); findDigit(text) < 0 {
		if v, ok := parseInfinity(text); ok && syntax.Extended {
			return v
		}
		return Value{Class: Text}
	}
	for _, parser := range parsers {
		if syntax.Extended || !parser.isExtended {
			if v, ok := parser.parse(text, syntax); ok && !math.IsInf(v.Number, 0) && !math.IsNaN(v.Number) {
				return v
			}
		}
	}
	return Value{Class: Text}
}

// maxFormattedLength is the length above which a cell can only be a plain number.
const maxFormattedLength = 96

func isDigit(c byte) bool { return c-'0' < 10 }

// countDigits returns how many digits text starts with.
func countDigits(text []byte) int {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

// findDigit returns the index of the first digit, or -1.
func findDigit(text []byte) int { return slices.IndexFunc(text, isDigit) }

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// cutPrefixFold is bytes.CutPrefix, ignoring letter case.
func cutPrefixFold(text []byte, prefix string) (rest []byte, found bool) {
	if len(text) >= len(prefix) && bytes.EqualFold(text[:len(prefix)], []byte(prefix)) {
		return text[len(prefix):], true
	}
	return text, false
}

// cutSuffixFold is bytes.CutSuffix, ignoring letter case.
func cutSuffixFold(text []byte, suffix string) (rest []byte, found bool) {
	if end := len(text) - len(suffix); end >= 0 && bytes.EqualFold(text[end:], []byte(suffix)) {
		return text[:end], true
	}
	return text, false
}
