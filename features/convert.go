package features

import (
	"math"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/table"
)

// A converter turns cells into the values of one number or date column.
type converter struct {
	class          cell.Class
	syntax         cell.Syntax
	unit           string
	magnitudes     bool // see Reading.Magnitudes
	allowsInfinity bool
	dateEncoding   cell.DateEncoding // in training; if empty, each cell's magnitude decides
	trained        *Column           // nil in training
}

// newConverter returns the converter for later cells of a trained column.
func (c *Column) newConverter(format cell.Format) converter {
	v := converter{class: c.Kind.cellClass(), syntax: cell.Syntax{Format: format}, trained: c}
	if r := c.Reading; r != nil {
		v.syntax.Extended, v.syntax.FirstYear = true, r.FirstYear
		v.unit, v.magnitudes, v.allowsInfinity = r.Unit, r.Magnitudes, c.Role == Input
	}
	return v
}

// parseCell is cell.Parse for a column that may store typed numbers or times.
func parseCell(column *table.Column, row int, syntax cell.Syntax) cell.Value {
	if column.Numbers == nil {
		return cell.Parse(column.Text(row), syntax)
	}
	var v cell.Value
	var stored bool
	if column.Type == table.Time {
		seconds := math.Floor(column.Numbers[row])
		v.Class, v.Number = cell.Date, seconds+math.Floor(math.Round((column.Numbers[row]-seconds)*1e6)/1e3)/1e3
		if stored = !math.IsNaN(v.Number); column.UTC {
			v.Flags = cell.Zoned
		}
	} else {
		v.Number, stored = column.Number(row)
		v.Class, v.Number = cell.Number, v.Number+0
	}
	switch {
	case !stored && column.Type != table.Text:
		return cell.Value{Class: cell.Missing}
	case !stored:
		return cell.Parse(column.Text(row), syntax)
	case math.IsInf(v.Number, 0) && !syntax.Extended:
		return cell.Value{Class: cell.Text}
	case math.IsInf(v.Number, 0):
		v.Flags = cell.Infinite
	case math.Abs(v.Number) >= minLongInteger && column.Storage != table.Floats:
		_, flags, _ := cell.ParsePlainNumber(column.Text(row), cell.Point)
		v.Flags = flags & cell.LongInteger
	}
	return v
}

// minLongInteger is the smallest number with 16 digits.
const minLongInteger = 1e15

// convert returns the column's value for v. It is NaN if v is missing, and ok is false if v is
// invalid.
func (c *converter) convert(v *cell.Value) (value float64, ok bool) {
	switch {
	case v.Class <= cell.MaybeMissing:
		return math.NaN(), true
	case v.Class == cell.Number && c.class == cell.Number:
		value, ok = c.convertNumber(v)
	case v.Class == cell.Number:
		value, ok = c.convertNumberToDate(v)
	case v.Class == cell.Date && c.class == cell.Date:
		return c.convertDate(v), true
	}
	if !ok {
		return math.NaN(), false
	}
	return value, true
}

func (c *converter) convertNumber(v *cell.Value) (float64, bool) {
	if v.Flags&cell.Infinite != 0 {
		return v.Number, c.allowsInfinity
	}
	if v.Currency != "" && c.trained != nil && c.trained.Reading != nil && !isSameCurrency(v.Currency, c.trained.Reading.Currency) {
		return 0, false
	}
	if c.unit == "" && !c.magnitudes && isAmbiguousMagnitude(v.Unit) {
		return 0, false
	}
	number, ok := cell.Convert(v.Number, v.Unit, c.unit)
	return number, ok && mathx.IsFinite(number)
}

// isSameCurrency reports whether a cell in currency suits a column whose currency may be unset.
func isSameCurrency(currency, columnCurrency string) bool {
	return columnCurrency == "" || currency == columnCurrency
}

// isAmbiguousMagnitude reports whether a suffix is as likely to be a unit or part of a code as a
// magnitude.
func isAmbiguousMagnitude(symbol string) bool {
	return symbol == "m" || symbol == "MM" || symbol == "B" || symbol == "b" || symbol == "T"
}

func (c *converter) convertDate(v *cell.Value) float64 {
	switch {
	case v.Flags&cell.Zoned == 0 || !c.syntax.Extended:
		return v.Number
	case c.trained == nil:
		return v.Number + float64(v.UTCOffset)
	}
	return c.trained.Reading.localize(v.Number, int(v.UTCOffset))
}

func (c *converter) convertNumberToDate(v *cell.Value) (float64, bool) {
	switch {
	case !c.syntax.Extended:
		return cell.DecodeVersion1Date(v.Number)
	case v.Flags&cell.Clock != 0: // a time of day on 1970-01-01
		return math.Round(v.Number*3600e3) / 1e3, v.Unit != cell.MinutesSeconds && v.Number >= 0 && v.Number <= 24
	case v.IsQuantity():
		return 0, false
	case c.trained != nil:
		return c.trained.decodeDate(v.Number)
	case c.dateEncoding != "":
		return c.dateEncoding.Decode(v.Number)
	}
	return cell.InferDateEncoding(v.Number).Decode(v.Number)
}

// decodeDate interprets a number in a trained date column by the first encoding that puts it near
// the training range, starting with the encoding of the training cells.
func (c *Column) decodeDate(number float64) (float64, bool) {
	const minMargin = 20 * 365 * cell.SecondsPerDay
	trained, inferred := cell.DateEncoding(c.Reading.DateEncoding), cell.InferDateEncoding(number)
	decode := func(e cell.DateEncoding) (seconds float64, ok bool) {
		if seconds, ok = e.Decode(number); e.IsUnixTime() {
			seconds = c.Reading.localize(seconds, 0)
		}
		return seconds, ok
	}
	margin := max(c.Max-c.Min, minMargin)
	isNear := func(e cell.DateEncoding) bool {
		seconds, ok := decode(e)
		return ok && seconds >= c.Min-margin && seconds <= c.Max+margin
	}
	if isNear(trained) {
		return decode(trained)
	}
	if (trained != "" || inferred == "") && c.Reading.acceptsInvalid(&cell.Value{Class: cell.Number, Number: number}, nil) { // a sentinel such as 0
		return 0, false
	}
	if isNear(inferred) {
		return decode(inferred)
	}
	for _, e := range cell.DateEncodings {
		if e.IsUnixTime() && isNear(e) && (inferred == "" || inferred.IsUnixTime()) {
			return decode(e)
		}
	}
	return decode(inferred)
}

// A cellStatus is the outcome of converting a cell of a trained column.
type cellStatus uint8

const (
	validCell    cellStatus = iota // possibly missing
	invalidCell                    // not a number or a date
	mismatchCell                   // an amount in another currency or dimension
)

// convertTrained is convert for a trained column, where 0 and 1 may be written as no and yes,
// fractions as percentages, and missing values as the invalid cells of training.
func (c *converter) convertTrained(v *cell.Value, text []byte) (float64, cellStatus) {
	column := c.trained
	if v.Class == cell.Text && column.holdsBooleans() {
		if value, ok := cell.ParseBool(text); ok {
			return value, validCell
		}
	}
	if v.Flags&cell.Percent != 0 && column.holdsFractions() {
		v.Number /= 100
	}
	value, ok := c.convert(v)
	switch {
	case ok, column.Reading.acceptsInvalid(v, text):
		return value, validCell
	case c.class == cell.Number && v.Class == cell.Number && (v.Currency != "" || v.Unit != "" && (c.unit != "" || cell.LookupUnits(v.Unit) != nil)):
		return value, mismatchCell
	}
	return value, invalidCell
}

// holdsBooleans reports whether the training values were 0 and 1.
func (c *Column) holdsBooleans() bool {
	return c.Kind == Number && c.Integer && c.Min >= 0 && c.Max <= 1
}

// holdsFractions reports whether the training values were plain numbers from -1 to 1.
func (c *Column) holdsFractions() bool {
	return c.Kind == Number && !c.Percent && c.hasRange() && c.Min >= -1 && c.Max <= 1
}

// newMismatchError describes a cell with the status mismatchCell.
func (c *Column) newMismatchError(v *cell.Value, at cellExample) error {
	r := c.Reading
	if v.Currency != "" && !isSameCurrency(v.Currency, r.Currency) {
		return newCellError(errs.InvalidValue, at.location, c.Name, "%s is in %s, but this column was in %s in training; convert it",
			quote(at.text), v.Currency, r.Currency)
	}
	if r.Unit == "" {
		return newCellError(errs.InvalidValue, at.location, c.Name, "%s is not a number without a unit, as this column was in training", quote(at.text))
	}
	return newCellError(errs.InvalidValue, at.location, c.Name, "%s has a unit that does not convert to %s, the unit of this column in training",
		quote(at.text), quote(r.Unit))
}
