package features

import (
	"encoding/binary"
	"math"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/table"
)

// A shortNumberParser reads the commonest cells of a number column: plain numbers of up to eight
// characters after any sign, in the training range, that say nothing new about the file's format.
// It has an entry for each count of decimals.
type shortNumberParser [8]struct{ divisor, low, high float64 }

// newShortNumberParser returns the parser for a column in which cells with knownFlags have been checked.
func (b *binding) newShortNumberParser(knownFlags cell.Flags) (p shortNumberParser) {
	for decimals := range p {
		entry := &p[decimals]
		entry.divisor, entry.low, entry.high = math.Pow10(decimals), b.Min, b.Max
		if decimals > 0 && knownFlags&cell.NotComma == 0 {
			entry.low = math.Inf(1)
		} else if decimals == 3 && (knownFlags&cell.AmbiguousDot == 0 || b.format == cell.Comma) {
			entry.low, entry.high = max(b.Min, -0.999), min(b.Max, 0.999) // 1.234 may have a thousands separator.
		}
	}
	return p
}

// parse writes the cells from row first on to dst[row*stride], and returns the first row that it cannot read,
// or end. It gives cell.ParsePlainNumber's values, but with no branch on a cell's length, sign or point.
func (p *shortNumberParser) parse(dst []float64, stride int, texts *table.Texts, first, end int) int {
	const ones = 0x0101010101010101
	for row := first; row < end; row++ {
		text := texts.At(row)
		if cap(text) < 9 {
			return row
		}
		signLength := 0
		if text[:9][0] == '-' {
			signLength = 1
		}
		length := uint(len(text) - signLength)
		// Each byte becomes its digit's value, and the last digit the highest byte.
		word := (binary.LittleEndian.Uint64(text[:9][signLength:]) ^ '0'*ones) << ((64 - 8*length) & 63)
		point := (word + 0x76*ones | word) >> 7 & ones // 1 in each byte that is no digit
		if length-1 > 7 || point&(point-1|1<<56) != 0 || word&(point*0xff) != point*('.'^'0') {
			return row
		}
		// The digits before the point move up into its byte.
		moved := (point<<8 - 1) &^ uint64(int64(point-1)>>63)
		word ^= (word ^ word<<8) & moved
		word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
		word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
		mantissa := int64(word*(10000<<32+1)>>32) * int64(1-2*signLength)
		entry := &p[point*0x0706050403020100>>56&7] // The product's highest byte is the count of decimals.
		// Both operands are exact, so the quotient is correctly rounded.
		value := float64(mantissa) / entry.divisor
		if !(value >= entry.low && value <= entry.high) {
			return row
		}
		dst[row*stride] = value
	}
	return end
}
