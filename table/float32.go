package table

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// This file gives the same digits as strconv for the float32 values that predictions usually are, in
// a third of its time. In that range every product is exact in 128 bits, so no table of rounded powers is needed.

// powersOfFive has every power that fits in a uint64.
var powersOfFive = func() (powers [28]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 5 * powers[i-1]
	}
	return powers
}()

// findShortestDecimal returns the decimal digits / 10^scale that is nearest to |v| among those with the
// fewest significant digits that read back as v. digits has 7 to 9 digits, with any trailing zeros.
// ok is false for zero, a power of two, and a magnitude outside about [1e-20, 2^24).
func findShortestDecimal(v float32) (digits uint32, scale int, ok bool) {
	const mantissaBits, exponentBias = 23, 127
	word := math.Float32bits(v)
	// |v| = mantissa / 2^exponent. The scale is ⌈exponent * log10(2)⌉, which makes the gap to the next float32 1 to 10 units.
	mantissa, exponent := uint64(word&(1<<mantissaBits-1)|1<<mantissaBits), exponentBias+mantissaBits-int(word>>mantissaBits&0xff)
	scale = (exponent*78913 + 1<<18 - 1) >> 18
	if exponent < 0 || scale >= len(powersOfFive) || mantissa == 1<<mantissaBits { // Below a power of two the gap is half as wide.
		return 0, 0, false
	}
	// A count of half gaps, times 5^scale / 2^shift, is in units of 10^-scale.
	power, shift := powersOfFive[scale], uint(exponent-scale+1)
	convert := func(halfGaps uint64) (integer, fraction uint64) {
		high, low := bits.Mul64(halfGaps, power)
		return high<<((64-shift)&63) | low>>1>>((shift-1)&63), low << ((64 - shift) & 63)
	}
	// The midpoints to both neighbors are odd multiples of 2^-shift, and so never integers.
	below, _ := convert(2*mantissa - 1)
	above, _ := convert(2*mantissa + 1)
	nearest, fraction := convert(2 * mantissa)
	_, carry := bits.Add64(fraction, 1<<63-1, nearest&1) // rounds half to even
	nearest += carry
	if shorter := above / 10 * 10; shorter > below {
		nearest = shorter
	}
	return uint32(nearest), scale, true
}

// appendDecimal appends digits / 10^scale with no trailing zeros, in strconv's format 'e' if
// useExponent is set and otherwise in 'f'. The arguments come from findShortestDecimal.
func appendDecimal(dst []byte, digits uint32, scale int, useExponent bool) []byte {
	const zeros, maxLength = 0x3030303030303030, 48
	// Scale to exactly nine digits, and split the last eight into one byte each.
	for range 2 {
		factor, step := uint32(1), 0
		if digits < 1e8 {
			factor, step = 10, 1
		}
		digits, scale = digits*factor, scale+step
	}
	first, rest := byte('0'+digits/1e8), uint64(digits%1e8)
	rest = rest/1e4 | rest%1e4<<32
	hundreds := rest * 10486 >> 20 & 0x7f0000007f
	rest = hundreds | (rest-100*hundreds)<<16
	tens := rest * 103 >> 10 & 0xf000f000f000f
	rest = tens | (rest-10*tens)<<8
	count, integerCount := 9-bits.LeadingZeros64(rest)/8, 9-scale

	dst = slices.Grow(dst, maxLength)
	start := len(dst)
	out := dst[start : start+maxLength]
	if integerCount <= 0 && !useExponent {
		binary.LittleEndian.PutUint64(out, zeros)
		out[1], out[2-integerCount] = '.', first
		binary.LittleEndian.PutUint64(out[3-integerCount:], rest|zeros)
		return dst[:start+2-integerCount+count]
	}
	point := integerCount
	if useExponent {
		point = 1
	}
	out[0] = first
	binary.LittleEndian.PutUint64(out[1:], rest|zeros)
	out[point] = '.'
	binary.LittleEndian.PutUint64(out[point+1:], (rest|zeros)>>(8*(point-1)))
	length := count + 1
	if count <= point {
		length = point
	}
	if dst = dst[:start+length]; useExponent {
		exponent := byte(1 - integerCount)
		dst = append(dst, 'e', '-', '0'+exponent/10, '0'+exponent%10)
	}
	return dst
}

// appendFloat32 is appendNumber for the digits that identify a float32.
func appendFloat32(dst []byte, v float64) []byte {
	digits, scale, ok := findShortestDecimal(float32(v))
	if !ok {
		return appendNumber(dst, v, 32)
	}
	if v < 0 {
		dst = append(dst, '-')
	}
	return appendDecimal(dst, digits, scale, math.Abs(v) < minPlainNumber)
}

// WidenFloat32 returns the float64 with the same shortest digits as v. A float32 0.1 then reads as it
// would from a text export, and not as 0.10000000149.
func WidenFloat32(v float32) float64 {
	const maxExactPower = 22
	if complete := int32(v); float32(complete) == v && complete > -1<<24 && complete < 1<<24 {
		return float64(v)
	}
	if digits, scale, ok := findShortestDecimal(v); ok && scale <= maxExactPower {
		// Both operands are exact, so the quotient is correctly rounded.
		return math.Copysign(float64(digits)/(float64(powersOfFive[scale])*float64(uint64(1)<<scale)), float64(v))
	}
	var digits [32]byte
	wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(digits[:0], float64(v), 'e', -1, 32)), 64)
	return wide
}
