package features

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
)

// describeValues fills in a column of numbers or dates.
func (c *schemaBuilder) describeValues(f *field) error {
	class := f.Kind.cellClass()
	ambiguous := f.flags&getAmbiguityFlags(class) != 0
	switch {
	case f.invalidCount > 0 && !f.values.nonEmpty:
		return newCellError(errs.InvalidValue, f.invalidExamples[0].location, f.Name, "%s is not a %s, and nor is any other cell", quote(f.invalidExamples[0].text), f.Kind)
	case ambiguous && f.plan.format == cell.Unknown:
		return newAmbiguityError(f.Name, class, &f.columnProfile, true)
	case class == cell.Date && f.flags&f.requestedFormat.Conflict() != 0:
		at := f.findExample(f.requestedFormat.Conflict())
		return newCellError(errs.InvalidValue, at.location, f.Name, "%s is not a date in the order %s", quote(at.text), f.requestedFormat)
	case len(f.currencies) > 1 && !f.pinned && class == cell.Number:
		return c.newError(f, "it mixes currencies (%s), as in %s; convert them, or ignore the symbols with %s",
			phrase.List(f.currencies), f.findExample(cell.Currencies), formatTypeSetting(f.Name, Number))
	}
	values := c.sample.extractColumn(f.offset)
	f.Min, f.Max, f.DistinctCount = f.values.min, f.values.max, countDistinct(values)
	f.MissingCount = f.count[cell.Missing] + f.count[cell.MaybeMissing] + f.invalidCount
	if f.Reading != nil {
		f.describeAcceptedCells()
	}
	if class == cell.Number {
		c.describeNumbers(f, values)
	} else {
		c.describeDates(f, values)
	}
	return nil
}

// describeAcceptedCells records the ambiguous and invalid cells that training accepted.
func (f *field) describeAcceptedCells() {
	r := f.Reading
	if f.flags&cell.AmbiguousDot != 0 || f.flags&cell.Dotted != 0 && f.flags&dateAmbiguities != 0 {
		r.Separators = "."
	}
	if f.flags&cell.AmbiguousComma != 0 {
		r.Separators += ","
	}
	if r.Separators != "" || f.plan.format == cell.Comma {
		r.Format = f.plan.format.String()
	}
	r.InvalidHashes = f.listInvalidHashes()
}

func (c *schemaBuilder) describeNumbers(f *field, sample []float64) {
	f.Integer, f.Percent = f.values.nonEmpty && !f.fractional && !f.hasConvertedFraction, f.flags&cell.Percent != 0
	f.Format = f.requestedFormat.String()
	r := f.Reading
	if r == nil {
		return
	}
	if r.Unit, r.Magnitudes = f.plan.unit, f.plan.magnitudes; len(f.currencies) == 1 {
		r.Currency = f.currencies[0]
	}
	constant, isRounded := findRoundedConstant(f.values, sample)
	if isRounded {
		f.Min, f.Max, f.DistinctCount = constant, constant, 1
	}
	if f.flags&cell.Infinite != 0 && f.Role == Input {
		// Infinities lie just outside the finite values: distinct from them, but not outliers.
		margin := cmp.Or(f.Max/10-f.Min/10, max(1, math.Abs(f.Max)/10))
		r.Infinities = [2]float64{max(f.Min-margin, -math.MaxFloat64), min(f.Max+margin, math.MaxFloat64)}
	}
	if isRounded || r.HasInfinities() {
		c.sources[f] = recordField{offset: f.offset, canonical: f.Column}
	}
}

// maxCancellationError bounds the residue of a sum of numbers near 1 that should be 0.
const maxCancellationError = 0x1p-48

// findRoundedConstant reports whether distinct values differ only by floating-point rounding, and
// returns the constant.
func findRoundedConstant(values interval, sample []float64) (constant float64, ok bool) {
	low, high := values.min, values.max
	if low == high || low == math.Trunc(low) && high == math.Trunc(high) {
		return 0, false
	}
	if values.maxAbs() <= maxCancellationError {
		// A residue has few significant bits, unlike a small measurement.
		return 0, !slices.ContainsFunc(sample, func(v float64) bool { return math.Mod(v, 0x1p-64) > 0 || math.Mod(v, 0x1p-64) < 0 })
	}
	if constant = low; len(formatNumber(high)) < len(formatNumber(low)) {
		constant = high
	}
	isFloat32Copy := float64(float32(constant)) == low+(high-constant) && len(formatNumber(constant))+5 < len(formatNumber(float64(float32(constant))))
	return constant, high-low <= 0x1p-49*values.maxAbs() && high-low < 0x1p-24 || isFloat32Copy
}

func (c *schemaBuilder) describeDates(f *field, sample []float64) {
	f.Parts, f.UnboundedTrend = findDateParts(sample, f.isVersion1), !f.isVersion1
	if order := f.plan.format; f.requestedFormat != cell.Unknown || f.flags&(dateAmbiguities|cell.NotDMY|cell.NotMDY) != 0 && (order != cell.DMY || f.flags&cell.Dotted == 0) {
		f.Format = order.String()
	}
	if r := f.Reading; r != nil {
		if r.DateEncoding = string(f.plan.dateEncoding); f.values.nonEmpty {
			r.FirstYear = centerCentury(f.values)
		}
		if f.flags&cell.TwoDigitYear != 0 && getYear(f.Max)-getYear(f.Min) > 99 {
			r.FirstYear = f.plan.firstYear
		}
		f.describeZone(r)
	}
	if at := f.findExample(dateAmbiguities); f.flags&dateAmbiguities != 0 && f.requestedFormat == cell.Unknown {
		v := cell.Parse([]byte(at.text), f.newConverter().syntax)
		c.addNote(f, "%s is read as %s", at, time.Unix(int64(v.Number)+int64(v.UTCOffset), 0).UTC().Format("2 January 2006"))
	}
}

func countDistinct(values []float64) int {
	seen := map[float64]struct{}{}
	for i := 0; i < len(values) && len(seen) < MaxDistinctCount; i++ {
		if v := values[i]; !math.IsNaN(v) && (i == 0 || v != values[i-1]) {
			seen[v] = struct{}{}
		}
	}
	return len(seen)
}
