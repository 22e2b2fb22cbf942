package features

import (
	"maps"
	"math"
	"slices"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/mathx"
)

// A codePattern is a reason to read numbers as codes. Its value is used in notes.
type codePattern string

const (
	noCodePattern codePattern = ""
	longIntegers  codePattern = "its integers have more digits than a number can keep"
	leadingZeros  codePattern = "of its leading zeros"
	dottedCodes   codePattern = "it has codes that differ as 3.1 and 3.10 do"
	postalCodes   codePattern = "it looks like postal codes"
)

// findCodePattern returns why the field's numbers seem to be codes, if they do.
func (f *field) findCodePattern() codePattern {
	const formatted = cell.Currencies | cell.Percent | cell.SmallFraction | cell.AmbiguousDot | cell.AmbiguousComma | cell.NotPoint
	const dotted = cell.OneDecimal | cell.TrailingZero
	isInput := f.Role != Target
	switch {
	case f.isAmount || f.count[cell.Number] == 0 || 20*f.quantityCount > f.count[cell.Number]:
	case f.fractional:
		if !f.isVersion1 && f.flags&(dotted|formatted) == dotted && f.numbers.min >= 0 && f.distinctNumbers.estimateCount() < 62 &&
			(f.dictionary == nil || hasDottedCodes(f.dictionary.texts)) {
			return dottedCodes
		}
	case f.flags&cell.LeadingZero != 0 && (f.isVersion1 || f.hasSystematicPadding()):
		return leadingZeros
	case !f.isVersion1 && 10*f.longIntegerCount >= f.count[cell.Number]:
		return longIntegers
	case isInput && f.hint != amountHint && f.looksLikePostalCodes():
		return postalCodes
	}
	return noCodePattern
}

// hasSystematicPadding reports whether leading zeros are frequent, or pad cells to the width of the
// others, as in postal codes. Otherwise they are typing errors in amounts.
func (c *cellStats) hasSystematicPadding() bool {
	numberCount := c.count[cell.Number]
	if 50*c.paddedCount > numberCount && (c.paddedCount > 1 || numberCount < tinyTableRows) {
		return true
	}
	width := int(c.paddedWidths.max)
	return len(formatNumber(c.numbers.min)) == width && len(formatNumber(c.numbers.max)) == width
}

// hasDottedCodes reports whether texts has a pair such as 3.1 and 3.10. The pair 2.5 and 2.50 is
// too common among amounts to count.
func hasDottedCodes(texts []string) bool {
	var short map[string]bool
	for _, text := range texts {
		if n := len(text); n > 3 && text[n-3] == '.' && text[n-1] == '0' && text[n-2] != '0' && text[n-2] != '5' {
			if short == nil {
				short = map[string]bool{}
			}
			short[text[:n-1]] = true
		}
	}
	return short != nil && slices.ContainsFunc(texts, func(text string) bool { return short[text] })
}

// isAmountAfterAll reports whether a field that the last pass read as codes holds amounts: a target
// follows its values linearly, or it has no repeated codes to learn from.
func (v *typeInference) isAmountAfterAll(f *field) (bool, error) {
	if f.isVersion1 || f.dictionary == nil || f.requestedKind != "" || f.Role != Input || f.inferValueKind() != Number {
		return false, nil
	}
	isUnique := f.dictionary.full || 2*len(f.dictionary.texts) > v.data.RowCount
	switch pattern := f.findCodePattern(); {
	case pattern == noCodePattern:
		return false, nil
	case pattern == longIntegers && isUnique && (f.parsedStats.looksLikeUnixTimes(false) || f.parsedStats.numbers.min >= 0 && f.parsedStats.numbers.min < f.parsedStats.numbers.max/1e6):
		return true, nil // times, or amounts of very different lengths
	case f.dictionary.full || f.hint == postalHint || f.hint == phoneHint || pattern == dottedCodes || pattern != postalCodes && !isUnique:
		return false, nil
	}
	records, err := v.data.records.gather(v.data.selectSampleRows())
	if err != nil {
		return false, err
	}
	sample := recordSample{records, v.recordWidth}
	values := sample.extractColumn(f.offset)
	for row, id := range values {
		number := cell.Parse([]byte(f.dictionary.texts[int(id)]), cell.Syntax{})
		if values[row] = number.Number; number.Class != cell.Number {
			values[row] = math.NaN()
		}
	}
	return slices.ContainsFunc(v.targets, func(target *field) bool { return followsLinearly(target, sample, values) }), nil
}

// followsLinearly reports whether a target, or the frequency of one of its classes, has a linear
// trend in values.
func followsLinearly(target *field, sample recordSample, values []float64) bool {
	if target.count[cell.Number] > target.count[cell.Text] {
		return hasTrendInMeans(values, sample.extractColumn(target.offset))
	}
	const maxTestedClasses = 32
	if target.dictionary.full || len(target.dictionary.texts) > maxTestedClasses {
		return false
	}
	labels, indicator := sample.extractColumn(target.offset+1), make([]float64, len(values))
	for class := range target.dictionary.texts {
		for row, label := range labels {
			if indicator[row] = 0; label == float64(class) {
				indicator[row] = 1
			}
		}
		if hasTrendInMeans(values, indicator) {
			return true
		}
	}
	return false
}

// hasTrendInMeans reports whether the mean of y at each distinct x correlates with x both strongly
// (r² > 0.25) and significantly (t > 4).
func hasTrendInMeans(x, y []float64) bool {
	const minDistinctCount = 6
	sums := map[float64][2]float64{}
	for row, value := range x {
		if mathx.IsFinite(value, y[row]) {
			sums[value] = [2]float64{sums[value][0] + y[row], sums[value][1] + 1}
		}
	}
	if len(sums) < minDistinctCount {
		return false
	}
	distinct, means := slices.Sorted(maps.Keys(sums)), make([]float64, len(sums))
	for i, value := range distinct {
		means[i] = sums[value][0] / sums[value][1]
	}
	xMean, xStdDev := computeMeanAndStdDev(distinct)
	yMean, yStdDev := computeMeanAndStdDev(means)
	r, n := 0.0, float64(len(means))
	for i := range means {
		r += (distinct[i] - xMean) / xStdDev * (means[i] - yMean) / yStdDev / n
	}
	return r*r > 0.25 && r*r*(n-2) > 16*(1-r*r)
}

// looksLikePostalCodes reports whether the numbers have five digits, repeat often, and are not
// rounded, evenly spaced or dense in their range, as amounts, day counts and measurements are.
func (c *cellStats) looksLikePostalCodes() bool {
	const formatFlags = cell.Currencies | cell.Percent | cell.AmbiguousDot | cell.AmbiguousComma
	rows := c.count[cell.Number]
	if c.notCodes || c.flags&formatFlags != 0 || len(c.codes) < 3 || rows < 10*len(c.codes) {
		return false
	}
	step, followed, round := int64(0), 0, 0
	for code := range c.codes {
		step = gcd(step, int64(code)-int64(c.numbers.min))
		if c.codes[code+1] > 0 || float64(code) == c.numbers.max {
			followed += c.codes[code]
		}
		if code%10 == 0 || code%100 == 99 {
			round += c.codes[code]
		}
	}
	return step != 7 && step%5 != 0 && 4*followed < 3*rows && 2*round < rows
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
