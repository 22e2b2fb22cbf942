package features

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/mathx"
)

// A Reading records how the cells of a training column were interpreted, so that later cells are
// interpreted in the same way. A column without one is read as in model format version 1.
type Reading struct {
	// Unit is the unit of a number column. Cells in another unit of its dimension are converted.
	Unit string `json:"unit,omitempty"`
	// Currency is the symbol or code of a number column's only currency.
	Currency string `json:"currency,omitempty"`
	// Magnitudes makes the suffixes m, B and T mean million, billion and trillion.
	Magnitudes bool `json:"magnitudes,omitempty"`
	// Infinities are the values that replace -inf and +inf, if training had either.
	Infinities [2]float64 `json:"infinities,omitzero"`

	// Separators lists the characters, "." and ",", of the ambiguous training cells, and Format is
	// how those were resolved.
	Separators string `json:"separators,omitempty"`
	Format     string `json:"format,omitempty"`

	// Local makes a time count as its own clock shows it. Otherwise it is converted to UTC.
	Local bool `json:"local,omitempty"`
	// UTCOffset is added, in seconds, to a time that is given in UTC, if Local is set.
	UTCOffset int `json:"utc_offset,omitempty"`
	// FirstYear is the earliest year that two digits can mean.
	FirstYear int `json:"first_year,omitempty"`
	// DateEncoding is how a date column's training cells encoded dates as numbers, if they did:
	// year, compact, serial, unix_s, unix_ms, unix_us or unix_ns.
	DateEncoding string `json:"date_encoding,omitempty"`

	// InvalidHashes are 12-bit hashes, ascending, of the invalid cells that training read as
	// missing. Such cells are missing at prediction too, even in a single row.
	InvalidHashes []uint16 `json:"invalid_hashes,omitempty"`
}

func (r *Reading) validate() error {
	switch {
	case r == nil:
	case !mathx.IsFinite(r.Infinities[:]...):
		return fmt.Errorf("its values for infinities are %v", r.Infinities)
	case r.Format != "" && cell.ParseFormat(r.Format) == cell.Unknown:
		return fmt.Errorf("unknown format %q", r.Format)
	case r.UTCOffset < -cell.SecondsPerDay || r.UTCOffset > cell.SecondsPerDay || r.FirstYear < 0 || r.FirstYear > 9999:
		return fmt.Errorf("its UTC offset is %d and its first year is %d", r.UTCOffset, r.FirstYear)
	case r.DateEncoding != "" && !slices.Contains(cell.DateEncodings[:], cell.DateEncoding(r.DateEncoding)):
		return fmt.Errorf("unknown date encoding %q", r.DateEncoding)
	case !slices.IsSorted(r.InvalidHashes):
		return errors.New("its hashes of invalid cells are not sorted")
	}
	return nil
}

// HasInfinities reports whether training had infinite cells. r may be nil.
func (r *Reading) HasInfinities() bool { return r != nil && r.Infinities != [2]float64{} }

// isInfinity reports whether v is the value that replaces an infinity like those of training.
func (r *Reading) isInfinity(v float64) bool {
	return r.HasInfinities() && slices.Contains(r.Infinities[:], v)
}

// IsLocal reports whether times count by their own clock. r may be nil.
func (r *Reading) IsLocal() bool { return r != nil && r.Local }

// localize returns the clock time, in seconds since 1970-01-01, that the model reads for an
// instant with the given UTC offset.
func (r *Reading) localize(unixSeconds float64, utcOffset int) float64 {
	if !r.IsLocal() {
		return unixSeconds
	}
	return unixSeconds + float64(cmp.Or(utcOffset, r.UTCOffset))
}

// acceptsInvalid reports whether training read a cell like this invalid one as missing.
func (r *Reading) acceptsInvalid(v *cell.Value, text []byte) bool {
	if r == nil || len(r.InvalidHashes) == 0 {
		return false
	}
	_, found := slices.BinarySearch(r.InvalidHashes, hashInvalidCell(v, text))
	return found
}

// invalidHashBits is small enough that a hash does not identify its text.
const invalidHashBits = 12

// hashInvalidCell hashes the unit of a quantity, the value of another number, or else the text.
func hashInvalidCell(v *cell.Value, text []byte) uint16 {
	if v.Unit != "" {
		text = []byte(v.Unit)
	} else if v.Class == cell.Number {
		text = []byte(formatNumber(v.Number))
	}
	return uint16(mixBytes(uint64(len(text)), text) >> (64 - invalidHashBits))
}

// canonicalize replaces an infinity by a finite value, and removes rounding error from a cell of a
// constant column.
func (c *Column) canonicalize(v float64) float64 {
	switch {
	case c.Reading == nil:
	case math.IsInf(v, 0) && !c.Reading.HasInfinities():
		return math.Copysign(math.MaxFloat64, v) // which an encoder clamps, as it would an infinity
	case math.IsInf(v, -1):
		return c.Reading.Infinities[0]
	case math.IsInf(v, 1):
		return c.Reading.Infinities[1]
	case c.Min == c.Max && math.Abs(v-c.Min) <= max(0x1p-23*math.Abs(c.Min), maxCancellationError) && (c.Min == 0 || !c.Integer):
		return c.Min
	}
	return v
}

// TypeName returns the type that makes [Read] interpret the column in the same way again.
func (c *Column) TypeName() Kind {
	if c.NGrams {
		return CategoryAndText
	}
	name := c.Kind
	if c.Format != "" {
		name += Kind(":" + c.Format)
	}
	if c.Reading != nil && cell.LookupUnits(c.Reading.Unit) != nil {
		name += Kind(":" + c.Reading.Unit)
	}
	return name
}

// DescribeUnit returns what a number column's values are measured in, such as kg, % or $/hr. It
// returns "" for plain numbers.
func (c *Column) DescribeUnit() string {
	r := cmp.Or(c.Reading, &Reading{})
	unit := r.Unit
	switch {
	case unit == cell.MinutesSeconds:
		unit = "min (m:ss)"
	case unit == "" && c.Percent:
		unit = "%"
	case unit != "" && unit[0] != '/' && r.Currency != "":
		unit = " " + unit
	}
	return r.Currency + unit
}

// DescribeReading returns short phrases on how the column's cells are interpreted. It returns none
// for plain numbers and dates.
func (c *Column) DescribeReading() (phrases []string) {
	add := func(condition bool, text string) {
		if condition {
			phrases = append(phrases, text)
		}
	}
	r := cmp.Or(c.Reading, &Reading{})
	add(c.DescribeUnit() != "", "in "+c.DescribeUnit())
	add(r.HasInfinities(), "with infinities")
	format := cell.ParseFormat(cmp.Or(c.Format, r.Format))
	add(format == cell.Comma, "decimal comma")
	add(format == cell.DMY, "day first")
	add(format == cell.MDY, "month first")
	add(format == cell.YMD, "year first")
	add(r.DateEncoding != "", "from "+dateEncodingNames[cell.DateEncoding(r.DateEncoding)])
	add(r.UTCOffset != 0, "in UTC"+time.Unix(0, 0).In(time.FixedZone("", r.UTCOffset)).Format("-07:00"))
	add(c.Kind == Date && !r.Local && slices.Contains(c.Parts, Hour), "in UTC")
	add(r.Local && r.UTCOffset == 0 && slices.Contains(c.Parts, Hour), "local time")
	return phrases
}

var dateEncodingNames = map[cell.DateEncoding]string{
	cell.Year: "years", cell.Compact: "compact digits", cell.SerialDays: "spreadsheet days",
	cell.UnixSeconds: "Unix seconds", cell.UnixMilliseconds: "Unix milliseconds",
	cell.UnixMicroseconds: "Unix microseconds", cell.UnixNanoseconds: "Unix nanoseconds",
}
