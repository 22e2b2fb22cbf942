package cell

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

// parseQuantity parses a number with a magnitude or a unit (1.2M, $3.5 billion, 1,248 CC), or a
// sum of quantities in descending units (2h 50m, 5'11").
func parseQuantity(text []byte, syntax Syntax) (Value, bool) {
	first := findDigit(text)
	if first < 0 {
		return Value{}, false
	}
	end := first + measureDigits(text[first:])
	if hasLeadingPoint(text, first, syntax) {
		first--
	}
	before, digits, suffix := text[:first], text[first:end], trimSpace(text[end:])
	if v, ok := parseNumberParts(before, digits, suffix, syntax); ok {
		return v, true
	}
	if bytes.HasPrefix(before, []byte("(")) && bytes.HasSuffix(suffix, []byte(")")) { // ($1.2M)
		before, suffix = append([]byte("-"), before[1:]...), suffix[:len(suffix)-1]
	}
	v, ok := parseNumberParts(before, digits, nil, syntax)
	if !ok {
		return Value{}, false
	}
	if symbol, ok := NormalizeUnit(suffix); ok && v.Currency == "" {
		v.Unit = symbol
		return v, true
	}
	if factor, rest := cutMagnitude(suffix); factor != 0 {
		if scaled, ok := parseNumberParts(before, digits, rest, syntax); ok {
			v, suffix = scaled, nil
		} else if symbol, ok := NormalizeUnit(rest); ok || factor == 1e3 || factor == 1e6 && suffix[0] != 'm' || v.Currency != "" {
			v.Unit, suffix = symbol, rest
		} else {
			factor = 1
		}
		if factor != 1 {
			v.Number, v.Flags = snapToInteger(v.Number*factor), v.Flags|Derived
		}
		if len(suffix) == 0 || v.Unit != "" {
			return v, true
		}
	}
	if sum, ok := addTrailingQuantity(v, suffix, syntax); ok {
		return sum, true
	}
	if v.Unit, ok = normalizeOtherUnit(suffix); !ok {
		return Value{}, false
	}
	return v, true
}

// measureDigits returns the length of the digits, separators and exponent that text starts with.
func measureDigits(text []byte) int {
	end := countDigits(text)
	for end < len(text) {
		r, size := utf8.DecodeRune(text[end:])
		if (r == 'e' || r == 'E') && end+1 < len(text) && (text[end+1] == '-' || text[end+1] == '+') {
			size++
		}
		n := countDigits(text[end+size:])
		if n == 0 || !strings.ContainsRune(".,eE", r) && (n != 3 || !isGroupSeparator(r)) {
			break
		}
		end += size + n
	}
	return end
}

// cutMagnitude removes a leading word such as K or million. factor is 0 if there is none.
func cutMagnitude(text []byte) (factor float64, rest []byte) {
	n := 0
	for n < len(text) && isLetter(text[n]) {
		n++
	}
	symbol, _ := NormalizeUnit(text[:n])
	if rest = trimSpace(bytes.TrimPrefix(text[n:], []byte("."))); len(rest) == 0 || !isDigit(rest[0]) {
		for _, unit := range LookupUnits(symbol) {
			if unit.Dimension == Dimensionless {
				return unit.factor, rest
			}
		}
	}
	return 0, text
}

// addTrailingQuantity parses text as the unit of v followed by a quantity in a smaller unit of the
// same dimension, and returns their sum in the first unit.
func addTrailingQuantity(v Value, text []byte, syntax Syntax) (Value, bool) {
	next := findDigit(text)
	if next <= 0 || v.Currency != "" {
		return Value{}, false
	}
	symbol, ok := NormalizeUnit(bytes.TrimSuffix(bytes.TrimRight(text[:next], " ,+:"), []byte(" and")))
	if !ok {
		return Value{}, false
	}
	tail, ok := parseClockDuration(text[next:], syntax) // 1 days 02:03:04
	if !ok {
		if tail, ok = parseQuantity(text[next:], syntax); !ok {
			return Value{}, false
		}
	}
	var larger, smaller *Unit
	for _, first := range LookupUnits(symbol) {
		for _, second := range LookupUnits(cmp.Or(tail.Unit, impliedSubunits[first.Name])) {
			// The closest pair decides what m means: months in 2y 3m, and minutes in 1m 30s.
			if first.Dimension == second.Dimension && first.Dimension != Dimensionless && first.factor > second.factor &&
				(larger == nil || first.factor/second.factor < larger.factor/smaller.factor) {
				larger, smaller = first, second
			}
		}
	}
	if larger == nil {
		return Value{}, false
	}
	remainder := smaller.convert(tail.Number, larger)
	if v.Number < 0 && text[next-1] != '+' { // pandas writes minus one hour as -1 days +23:00:00
		remainder = -remainder
	}
	v.Number, v.Unit, v.Flags = v.Number+remainder, larger.Name, v.Flags|tail.Flags&^Clock|Derived
	return v, true
}

// impliedSubunits gives the unit of the last number in 5'11 and 2h30.
var impliedSubunits = map[string]string{"ft": "in", "h": "min"}

// parseClockDuration parses 10:30 or 30:15:00.5, with an optional minus sign.
func parseClockDuration(text []byte, _ Syntax) (Value, bool) {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	n := countDigits(text)
	if n == 0 || n > 9 || n == len(text) || text[n] != ':' {
		return Value{}, false
	}
	total, scale := float64(atoi(text[:n])), 1.0
	for text = text[n:]; scale < 3600 && len(text) > 2 && text[0] == ':' && countDigits(text[1:]) == 2 && text[1] < '6'; text = text[3:] {
		total, scale = total*60+float64(atoi(text[1:3])), scale*60
	}
	v := Value{Class: Number, Flags: Clock, Unit: TwoPartClock}
	if len(text) > 1 && (text[0] == '.' || text[0] == ',') && countDigits(text[1:]) == len(text)-1 {
		digits := text[1:min(len(text), 10)]
		total += float64(atoi(digits)) / powersOfTen[len(digits)]
		text, v.Unit = nil, MinutesSeconds // only seconds have a fraction
	}
	if v.Number = total / scale; scale == 3600 {
		v.Unit = ThreePartClock
	}
	if negative {
		v.Number = 0 - v.Number
	}
	return v, scale > 1 && len(text) == 0
}

// parseISODuration parses an ISO 8601 duration such as PT1H30M or P2DT3H, in hours.
func parseISODuration(text []byte, _ Syntax) (Value, bool) {
	text, ok := bytes.CutPrefix(text, []byte("P"))
	designators, units := "YMWD", []string{"year", "month", "week", "d"}
	v := Value{Class: Number, Unit: "h", Flags: Derived}
	for ok && len(text) > 0 {
		if text[0] == 'T' && len(text) > 1 {
			designators, units, text = "HMS", []string{"h", "min", "s"}, text[1:]
		}
		end := bytes.IndexAny(text, designators)
		if end <= 0 || !isDigit(text[0]) {
			return Value{}, false
		}
		var number float64
		number, _, ok = ParsePlainNumber(text[:end], Point)
		i := strings.IndexByte(designators, text[end])
		hours, _ := Convert(number, units[i], "h")
		v.Number, designators, units, text = v.Number+hours, designators[i+1:], units[i+1:], text[end+1:]
	}
	return v, ok
}

type boundMarker struct {
	text string
	flag Flags
}

var (
	boundPrefixes = []boundMarker{
		{"<=", UpperBound}, {"<", UpperBound}, {"≤", UpperBound}, {"less than ", UpperBound}, {"under ", UpperBound},
		{"below ", UpperBound}, {"up to ", UpperBound}, {"at most ", UpperBound},
		{">=", LowerBound}, {">", LowerBound}, {"≥", LowerBound}, {"more than ", LowerBound}, {"greater than ", LowerBound},
		{"over ", LowerBound}, {"above ", LowerBound}, {"at least ", LowerBound},
		{"~", Derived}, {"≈", Derived}, {"about ", Derived}, {"approx. ", Derived}, {"approx ", Derived}, {"ca. ", Derived}, {"c. ", Derived},
	}
	boundSuffixes = []boundMarker{
		{" or less", UpperBound}, {" or fewer", UpperBound}, {" and under", UpperBound}, {" or younger", UpperBound},
		{" or more", LowerBound}, {" and over", LowerBound}, {" and up", LowerBound}, {" and above", LowerBound}, {" or older", LowerBound},
	}
)

// parseBound parses a limit or an estimate (<0.3, over 50, 10+ years, ~7) as the number written.
func parseBound(text []byte, syntax Syntax) (Value, bool) {
	rest, flag := cutBoundMarker(text)
	if flag == 0 {
		return Value{}, false
	}
	v, ok := parseAmount(rest, syntax)
	v.Flags |= flag
	return v, ok
}

func cutBoundMarker(text []byte) (rest []byte, flag Flags) {
	for _, marker := range boundPrefixes {
		if rest, ok := cutPrefixFold(text, marker.text); ok {
			return rest, marker.flag
		}
	}
	for _, marker := range boundSuffixes {
		if rest, ok := cutSuffixFold(text, marker.text); ok {
			return rest, marker.flag
		}
	}
	if before, after, ok := bytes.Cut(text, []byte("+")); ok && findDigit(before) >= 0 && findDigit(after) < 0 {
		return slices.Concat(before, after), LowerBound
	}
	return text, 0
}

// parseAmount parses an operand of a bound or a range.
func parseAmount(text []byte, syntax Syntax) (Value, bool) {
	text = bytes.TrimSpace(text)
	if v, ok := parseClockDuration(text, syntax); ok {
		v.Flags &^= Clock
		return v, true
	}
	return parseQuantity(text, syntax)
}

// parseRange parses a range (10-19, $50K to $70K, 500 g – 1 kg) or an interval ((1, 5]) as its
// midpoint.
func parseRange(text []byte, syntax Syntax) (Value, bool) {
	separators := []string{" to ", "-", "–", "—", "~", ".."}
	if opening, closing := text[0], text[len(text)-1]; (opening == '(' || opening == '[') && (closing == ')' || closing == ']') {
		if text = text[1 : len(text)-1]; (opening == '(') != (closing == ')') { // (1, 5) may be a point
			separators = []string{", ", "-", ","}
		}
	}
	for _, separator := range separators {
		for i := 1; i+len(separator) < len(text); i++ {
			if low, high := text[:i], text[i+len(separator):]; string(text[i:i+len(separator)]) == separator && !isHyphenatedCode(low, high) {
				if v, ok := parseRangeEnds(low, high, syntax); ok {
					return v, true
				}
			}
		}
	}
	return Value{}, false
}

// isHyphenatedCode reports whether two runs of digits form a code, such as 02116-1234, 555-1234
// or 18-1035378.
func isHyphenatedCode(low, high []byte) bool {
	if countDigits(low) != len(low) || countDigits(high) != len(high) {
		return false
	}
	isPadded := len(low) > 2 && low[0] == '0' || len(high) > 2 && high[0] == '0'
	isRound := bytes.HasSuffix(high, []byte("0")) || bytes.HasSuffix(high, []byte("9"))
	if len(high) > 4 {
		isRound = bytes.HasSuffix(high, []byte("00")) || bytes.HasSuffix(high, []byte("99"))
	}
	return isPadded || !isRound && (len(high) > 4 || len(high) > len(low) && len(low)+len(high) > 5)
}

func parseRangeEnds(lowText, highText []byte, syntax Syntax) (Value, bool) {
	low, lowOK := parseAmount(lowText, syntax)
	high, highOK := parseAmount(highText, syntax)
	if infinite, ok := parseInfinity(bytes.TrimSpace(lowText)); ok && infinite.Number < 0 {
		high.Flags |= UpperBound
		return high, highOK
	}
	if infinite, ok := parseInfinity(bytes.TrimSpace(highText)); ok && infinite.Number > 0 {
		low.Flags |= LowerBound
		return low, lowOK
	}
	if !lowOK || !highOK || low.Currency != high.Currency && low.Currency != "" && high.Currency != "" {
		return Value{}, false
	}
	if end := bytes.LastIndexAny(highText, "0123456789"); !low.IsQuantity() && high.Flags&Derived != 0 {
		// In $50-70K the magnitude applies to both ends.
		if factor, _ := cutMagnitude(trimSpace(highText[end+1:])); factor != 0 && low.Number*factor < high.Number {
			low.Number *= factor
		}
	}
	if low.Unit == "" && low.Number >= high.Number || high.Unit == "" && low.Unit != "" { // 500-1K, 500K-900000
		for _, v := range []*Value{&low, &high} {
			if number, ok := Convert(v.Number, v.Unit, ""); ok {
				v.Number, v.Unit = number, ""
			}
		}
	}
	v := high
	v.Flags, v.Currency, v.Unit = low.Flags|high.Flags|Derived, cmp.Or(low.Currency, high.Currency), cmp.Or(high.Unit, low.Unit)
	start, ok := convertBetweenSymbols(low.Number, low.Unit, v.Unit)
	v.Number = start/2 + high.Number/2
	if scaled, isMagnitude := Convert(v.Number, v.Unit, ""); isMagnitude && v.Currency != "" { // $75-125k
		v.Number, v.Unit = scaled, ""
	}
	// An ambiguous separator must not decide whether the cell is a range.
	return v, ok && (start <= high.Number || v.Flags&(AmbiguousDot|AmbiguousComma) != 0)
}

// convertBetweenSymbols is Convert to a symbol that may not be a unit's name.
func convertBetweenSymbols(number float64, from, to string) (float64, bool) {
	if from == "" || from == to {
		return number, true
	}
	for _, target := range LookupUnits(to) {
		if converted, ok := convertTo(number, from, target); ok {
			return converted, true
		}
	}
	return 0, false
}

// parseAnnotated parses an amount that is followed by a remark: 8.1 oz (230 g), 1,234[a], 12*,
// 5.2 ± 0.3 or 500/-.
func parseAnnotated(text []byte, syntax Syntax) (Value, bool) {
	end := len(bytes.TrimRight(text, "*†‡"))
	for _, marks := range [...][2]string{{" (", ")"}, {"[", "]"}, {"±", ""}, {"+/-", ""}, {"/-", "/-"}, {",-", ",-"}} {
		if i := bytes.Index(text[:end], []byte(marks[0])); i > 0 && bytes.HasSuffix(text[:end], []byte(marks[1])) {
			end = i
		}
	}
	if end == len(text) {
		return Value{}, false
	}
	v, ok := parseAmount(text[:end], syntax)
	v.Flags |= Derived
	return v, ok
}
