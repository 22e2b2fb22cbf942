package phrase

import (
	"math"
	"strconv"
	"strings"
	"unicode"
)

// EscapeControls escapes the control characters that are not in keep, so that text from a file cannot send
// commands to a terminal or break a document.
func EscapeControls(text, keep string) string {
	var out strings.Builder
	for _, r := range text {
		if (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) && !strings.ContainsRune(keep, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Truncate shortens text to at most maxLength characters.
func Truncate(text string, maxLength int) string {
	if runes := []rune(text); len(runes) > maxLength {
		return string(runes[:maxLength-1]) + "…"
	}
	return text
}

// Digits formats v rounded to significant digits, with no trailing zeros, and with an exponent only below
// 1e-4 or from 1e15.
func Digits(v float64, significant int) string {
	if v == 0 {
		return "0"
	}
	short := strconv.FormatFloat(v, 'g', significant, 64)
	if size := math.Abs(v); size < 1e-4 || size >= 1e15 {
		return short
	}
	rounded, _ := strconv.ParseFloat(short, 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// JoinTerms joins terms with plus signs, or with the minus that a term starts with.
func JoinTerms(terms []string) string {
	var out strings.Builder
	for i, term := range terms {
		switch size, negative := strings.CutPrefix(term, "-"); {
		case i == 0:
			out.WriteString(term)
		case negative:
			out.WriteString(" - " + size)
		default:
			out.WriteString(" + " + term)
		}
	}
	return out.String()
}
