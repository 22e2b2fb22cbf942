package features

import (
	"math"
	"math/bits"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/table"
)

// valueStats are the statistics of a column's converted cells.
type valueStats struct {
	values               interval                           // the finite ones
	hasConvertedFraction bool                               // a cell with a unit converted to a value that is not an integer
	invalidCount         int                                // cells that are neither missing nor convertible
	invalidHashes        *[1 << invalidHashBits / 64]uint64 // a bit set; nil if it is empty
}

func (s *valueStats) addInvalidHashes(word int, hashes uint64) {
	if s.invalidHashes == nil {
		s.invalidHashes = new([1 << invalidHashBits / 64]uint64)
	}
	s.invalidHashes[word] |= hashes
}

func (s *valueStats) listInvalidHashes() (hashes []uint16) {
	for hash := uint16(0); s.invalidHashes != nil && hash < 1<<invalidHashBits; hash++ {
		if s.invalidHashes[hash/64]>>(hash%64)&1 != 0 {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

// A chunkProfile is the result of parsing one column of one chunk as numbers or dates.
type chunkProfile struct {
	cellStats
	valueStats
	invalidRows []int
	flagRows    [cell.FlagCount]int // the first row with each flag
}

// parseRows converts the given rows of a column into dst[row*stride].
func (r *chunkProfile) parseRows(column *table.Column, rows []int32, c *converter, dst []float64, stride int) {
	if c.class == cell.Date {
		r.parseDates(column, rows, c, dst, stride)
		return
	}
	var plain interval
	for _, row32 := range rows {
		row := int(row32)
		var number float64
		var flags cell.Flags
		var isPlain bool
		if column.Numbers == nil {
			number, flags, isPlain = cell.ParsePlainNumber(column.Text(row), c.syntax.Format)
		} else {
			number, isPlain = column.Number(row)
			number, isPlain = number+0, isPlain && math.Abs(number) < minLongInteger
		}
		if !isPlain || flags&specialFlags != 0 {
			dst[row*stride] = r.parseOther(column, row, c)
			continue
		}
		if flags&^r.flags != 0 {
			r.addFlags(flags, row)
		}
		r.addNumber(number, 1)
		plain.add(number)
		dst[row*stride] = number
	}
	r.numbers.merge(plain)
	r.values.merge(plain)
}

func (r *chunkProfile) parseDates(column *table.Column, rows []int32, c *converter, dst []float64, stride int) {
	for _, row32 := range rows {
		row := int(row32)
		if column.Numbers == nil {
			// The first time in UTC takes the general path, which records its offset.
			if seconds, flags, ok := cell.ParsePlainDate(column.Text(row)); ok && (flags == 0 || r.utcOffsets == interval{nonEmpty: true} && c.trained == nil) {
				r.count[cell.Date]++
				r.values.add(seconds)
				dst[row*stride] = seconds
				continue
			}
		}
		dst[row*stride] = r.parseOther(column, row, c)
	}
}

func (r *chunkProfile) addFlags(flags cell.Flags, row int) {
	for newFlags := flags &^ r.flags; newFlags != 0; newFlags &= newFlags - 1 {
		r.flagRows[bits.TrailingZeros64(uint64(newFlags))] = row
	}
	r.flags |= flags
}

// parseOther converts and counts any cell.
func (r *chunkProfile) parseOther(column *table.Column, row int, c *converter) float64 {
	v := parseCell(column, row, c.syntax)
	value, ok := c.convert(&v)
	var text []byte
	if !ok || v.Flags&cell.LeadingZero != 0 { // a typed column formats its text on demand
		text = column.Text(row)
	}
	r.addFlags(v.Flags, row)
	r.addCell(&v, text, 1)
	switch {
	case ok && mathx.IsFinite(value):
		r.values.add(value)
		r.hasConvertedFraction = r.hasConvertedFraction || v.Unit != "" && value != math.Trunc(value)
	case ok:
	case c.trained != nil && c.trained.Reading.acceptsInvalid(&v, text):
	default:
		if r.invalidCount++; r.invalidCount <= maxExamples {
			r.invalidRows = append(r.invalidRows, row)
		}
		hash := hashInvalidCell(&v, text)
		r.addInvalidHashes(int(hash/64), 1<<(hash%64))
	}
	return value
}

// A columnProfile merges the chunk profiles of a column.
type columnProfile struct {
	cellStats
	valueStats
	invalidExamples []cellExample
	flagExamples    map[cell.Flags]cellExample
}

// add merges the profile of the next chunk.
func (f *columnProfile) add(r *chunkProfile, c *table.Chunk, column int) {
	f.recordFlags(r.flags, func(flag cell.Flags) cellExample {
		return newCellExample(c, column, r.flagRows[bits.TrailingZeros64(uint64(flag))])
	})
	for _, row := range r.invalidRows[:min(len(r.invalidRows), maxExamples-len(f.invalidExamples))] {
		f.invalidExamples = append(f.invalidExamples, newCellExample(c, column, row))
	}
	f.merge(&r.cellStats)
	f.values.merge(r.values)
	f.hasConvertedFraction = f.hasConvertedFraction || r.hasConvertedFraction
	f.invalidCount += r.invalidCount
	if r.invalidHashes != nil {
		for word, hashes := range r.invalidHashes {
			f.addInvalidHashes(word, hashes)
		}
	}
}

// recordFlags keeps an example of each new flag.
func (f *columnProfile) recordFlags(flags cell.Flags, at func(flag cell.Flags) cellExample) {
	for newFlags := flags &^ f.flags; newFlags != 0; newFlags &= newFlags - 1 {
		if f.flagExamples == nil {
			f.flagExamples = map[cell.Flags]cellExample{}
		}
		f.flagExamples[newFlags&-newFlags] = at(newFlags & -newFlags)
	}
	f.flags |= flags
}

// findExample returns the first cell that had one of flags.
func (f *columnProfile) findExample(flags cell.Flags) cellExample {
	flags &= f.flags
	return f.flagExamples[flags&-flags]
}
