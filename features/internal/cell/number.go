package cell

import (
	"bytes"
	"math"
	"strconv"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// ParsePlainNumber is the fast path of Parse: an optional minus sign, digits, and an optional
// fraction.
func ParsePlainNumber(text []byte, format Format) (value float64, flags Flags, ok bool) {
	digits := text
	if len(text) > 0 && text[0] == '-' {
		digits = text[1:]
	}
	var mantissa uint64
	point := -1
	for i, c := range digits {
		if isDigit(c) {
			mantissa = mantissa*10 + uint64(c-'0')
		} else if c == '.' && point < 0 {
			point = i
		} else {
			return 0, 0, false
		}
	}
	count, decimals := len(digits), 0
	switch {
	case count == 0 || point == count-1:
		return 0, 0, false
	case point >= 0:
		count, decimals, flags = count-1, count-1-point, NotComma
		if decimals == 3 && isLeadingGroup(digits[:point]) {
			if flags = AmbiguousDot; format == Comma {
				return 0, 0, false
			}
		}
		flags |= classifyFraction(digits[point+1:])
	case digits[0] == '0' && count > 1 && len(digits) == len(text):
		flags = LeadingZero
	}
	if count >= len(powersOfTen) {
		if point < 0 && len(bytes.Trim(digits, "0")) >= len(powersOfTen) {
			flags |= LongInteger
		}
		value, err := strconv.ParseFloat(string(text), 64)
		return value + 0, flags, err == nil
	}
	// Both operands are exact, so the quotient is correctly rounded.
	value = float64(int64(mantissa)) / powersOfTen[decimals]
	if len(digits) < len(text) {
		value = 0 - value // avoids negative zero
	}
	return value, flags, true
}

// classifyFraction returns the flags that show whether decimals may be the minor part of a code.
func classifyFraction(digits []byte) Flags {
	switch len(digits) {
	case 1:
		return OneDecimal
	case 2: // Digits are unpredictable, so a lookup is faster than a branch.
		return firstDigitFlags[digits[0]&15] | lastDigitFlags[digits[1]&15]
	}
	return 0
}

var firstDigitFlags, lastDigitFlags = [16]Flags{0: SmallFraction}, [16]Flags{0: TrailingZero}

// isLeadingGroup reports whether a thousands separator could follow these digits.
func isLeadingGroup(digits []byte) bool {
	return len(digits) >= 1 && len(digits) <= 3 && digits[0] != '0'
}

// parseFormattedNumber parses a number with any of: a sign at either end, parentheses for a
// negative, a currency, a percent sign, grouped digits, a decimal comma, an exponent.
func parseFormattedNumber(text []byte, syntax Syntax) (Value, bool) {
	first, end := findDigit(text), len(text)
	if next := first + countDigits(text[first:]); next < end && (text[next] == '/' || text[next] == ':') {
		return Value{}, false // rejects most dates early
	}
	for !isDigit(text[end-1]) {
		end--
	}
	if hasLeadingPoint(text, first, syntax) {
		first--
	} else if end < len(text) && text[end] == '.' && countDigits(text[first:]) == end-first {
		end++
	}
	return parseNumberParts(text[:first], text[first:end], text[end:], syntax)
}

// hasLeadingPoint reports whether a decimal point precedes the digit at index first. In Rs.500
// the point ends an abbreviation.
func hasLeadingPoint(text []byte, first int, syntax Syntax) bool {
	return first > 0 && text[first-1] == '.' && (!syntax.Extended || first < 2 || !isLetter(text[first-2]))
}

// parseNumberParts parses digits, with the signs and currency that precede and follow them.
func parseNumberParts(before, digits, after []byte, syntax Syntax) (Value, bool) {
	v, negative, ok := parseAffixes(before, after, syntax)
	if !ok {
		return Value{}, false
	}
	var buffer [maxFormattedLength]byte
	plain, flags, ok := appendPlainDigits(buffer[:0], digits, syntax.Format)
	if !ok {
		return Value{}, false
	}
	if v.Number, _, ok = ParsePlainNumber(plain, Point); !ok {
		var err error
		if v.Number, err = strconv.ParseFloat(string(plain), 64); err != nil {
			return Value{}, false
		}
	}
	if negative {
		v.Number = 0 - v.Number
	}
	v.Class, v.Flags = Number, v.Flags|flags
	return v, true
}

// parseInfinity parses inf, infinity or ∞, with an optional sign.
func parseInfinity(text []byte) (Value, bool) {
	sign := 1
	if r, size := utf8.DecodeRune(text); r == '-' || r == '−' {
		sign, text = -1, text[size:]
	} else if r == '+' {
		text = text[size:]
	}
	ok := bytes.EqualFold(text, []byte("inf")) || bytes.EqualFold(text, []byte("infinity")) || string(text) == "∞"
	return Value{Number: math.Inf(sign), Flags: Infinite, Class: Number}, ok
}

// foldWidth turns full-width digits and signs into ASCII.
func foldWidth(text []byte) []byte {
	if bytes.IndexByte(text, 0xEF) < 0 { // every full-width form starts with this byte
		return text
	}
	return width.Fold.Bytes(bytes.Clone(text))
}

// parseAffixes parses the text before and after the digits into the flags and currency of v.
func parseAffixes(before, after []byte, syntax Syntax) (v Value, negative, ok bool) {
	signs, opened, closed := 0, 0, 0
	for side, text := range [2][]byte{before, after} {
		for len(text) > 0 {
			r, size := utf8.DecodeRune(text)
			hasSymbol := v.Flags&(Percent|Currencies) != 0
			switch {
			case r == '-' || r == '−' || r == '–':
				negative, signs = true, signs+1
			case r == '+' && side == 0:
				v.Flags, signs = v.Flags|PlusSign, signs+1
			case r == '(' && side == 0:
				negative, signs, opened = true, signs+1, opened+1
			case r == ')' && side == 1:
				closed++
			case r == '%' && side == 1 && !hasSymbol:
				v.Flags |= Percent
			case unicode.IsSpace(r):
			case hasSymbol && (!syntax.Extended || v.Currency != "$"): // $5 CAD names its dollar
				return Value{}, false, false
			default:
				var flag Flags
				if v.Currency, flag, size = parseCurrency(text, syntax); flag == 0 {
					return Value{}, false, false
				}
				v.Flags |= flag
			}
			text = text[size:]
		}
	}
	return v, negative, signs <= 1 && opened == closed
}

// appendPlainDigits appends the digits to dst in the form that strconv reads.
func appendPlainDigits(dst, text []byte, format Format) (plain []byte, flags Flags, ok bool) {
	var exponent []byte
	if e := max(bytes.IndexByte(text, 'e'), bytes.IndexByte(text, 'E')); e > 0 {
		text, exponent = text[:e], text[e:]
		if power := bytes.TrimLeft(exponent[1:], "+-"); countDigits(power) != len(power) {
			return nil, 0, false
		}
	}
	asPoint, pointOK := appendWithDecimalMark(dst, text, '.', exponent == nil)
	asComma, commaOK := appendWithDecimalMark(asPoint[len(asPoint):], text, ',', exponent == nil)
	switch {
	case !pointOK && !commaOK:
		return nil, 0, false
	case !commaOK:
		flags = NotComma
	case !pointOK:
		flags = NotPoint
	case bytes.IndexByte(text, '.') >= 0:
		flags = AmbiguousDot
	case bytes.IndexByte(text, ',') >= 0:
		flags = AmbiguousComma
	}
	if plain = asPoint; commaOK && (format == Comma || !pointOK) {
		plain = asComma
	}
	return append(plain, exponent...), flags, true
}

// appendWithDecimalMark appends text to dst, with mark as the decimal mark. It fails unless the
// integer part is ungrouped or correctly grouped.
func appendWithDecimalMark(dst, text []byte, mark byte, mayGroup bool) ([]byte, bool) {
	integerPart, fraction := text, []byte(nil)
	if i := bytes.IndexByte(text, mark); i >= 0 {
		integerPart, fraction = text[:i], text[i+1:]
	}
	n := countDigits(integerPart)
	if countDigits(fraction) != len(fraction) || n+len(fraction) == 0 {
		return dst, false
	}
	plain := append(dst, integerPart[:n]...)
	if rest := integerPart[n:]; len(rest) > 0 {
		separator, _ := utf8.DecodeRune(rest)
		if !mayGroup || !isLeadingGroup(integerPart[:n]) || !isGroupSeparator(separator) {
			return dst, false
		}
		for len(rest) > 0 {
			r, size := utf8.DecodeRune(rest)
			rest = rest[size:]
			n = countDigits(rest)
			lakh := n == 2 && n < len(rest) && r == ',' // 1,23,456
			if r != separator || n != 3 && !lakh {
				return dst, false
			}
			plain, rest = append(plain, rest[:n]...), rest[n:]
		}
	}
	if len(fraction) > 0 {
		plain = append(append(plain, '.'), fraction...)
	}
	return plain, true
}

func isGroupSeparator(r rune) bool {
	switch r {
	case ',', '.', '\'', '’', ' ', '\u00a0', '\u2009', '\u202f':
		return true
	}
	return false
}
