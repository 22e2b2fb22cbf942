// Package display formats numbers and users' text for the prose of reports and findings.
package display

import (
	"math"
	"strconv"
	"strings"

	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/metrics"
)

// Number formats v with about four significant digits.
func Number(v float64) string { return NumberAtScale(v, v) }

// NumberAtScale formats v with the precision that shows about four digits of scale.
func NumberAtScale(v, scale float64) string {
	size := math.Abs(scale)
	switch {
	case size == 0 && v == 0:
		return "0"
	case size == 0:
		return Number(v)
	case size < 1e-4 || !(max(size, math.Abs(v)) < 1e15):
		return ReplaceMinus(strconv.FormatFloat(v, 'g', 4, 64))
	}
	return Fixed(v, max(0, 3-int(math.Floor(math.Log10(size)))))
}

// Fixed formats v with a fixed number of decimals and with thousands separators.
func Fixed(v float64, decimals int) string {
	text := strconv.FormatFloat(math.Abs(v), 'f', decimals, 64)
	for index := strings.IndexByte(text+".", '.') - 3; index > 0; index -= 3 {
		text = text[:index] + "," + text[index:]
	}
	if v < 0 && strings.Trim(text, "0.") != "" {
		return "−" + text
	}
	return text
}

// ReplaceMinus replaces a leading hyphen with a minus sign.
func ReplaceMinus(text string) string {
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		return "−" + rest
	}
	return text
}

// Percent formats a fraction. Only 0 and 1 give 0% and 100%.
func Percent(fraction float64) string {
	if fraction > 0 && fraction < 1 {
		fraction = min(max(fraction, 0.001), 0.999)
	}
	return strings.TrimSuffix(Fixed(100*fraction, 1), ".0") + "%"
}

// Epoch formats a fractional epoch, with one decimal below 10.
func Epoch(epoch float64) string {
	if epoch >= 10 {
		return Fixed(epoch, 0)
	}
	return strings.TrimSuffix(Fixed(epoch, 1), ".0")
}

// Count is phrase.Count with thousands separators.
func Count(n int, noun string) string {
	_, nouns, _ := strings.Cut(phrase.Count(n, noun), " ")
	return Fixed(float64(n), 0) + " " + nouns
}

// Metric formats a value of the named metric.
func Metric(name string, value float64) string {
	switch format := metrics.Get(name).Format; {
	case format == metrics.Percentage:
		return Percent(value)
	case format == metrics.TargetUnits || math.Abs(value) >= 1000:
		return Number(value)
	}
	return Fixed(value, 3)
}

// Truncate shortens a user's text to a length that fits a page.
func Truncate(text string) string { return phrase.Truncate(text, 60) }

// Quote truncates a user's text and puts it between typographic quotes.
func Quote(text string) string { return "“" + Truncate(text) + "”" }
