package table

import (
	"flag"
	"math"
	"strconv"
	"testing"
)

var float32Stride = flag.Uint64("float32-stride", 12_007, "compare every Nth float32 with strconv; 1 is exhaustive")

func TestFloat32DigitsAgreeWithStrconv(t *testing.T) {
	var actual, expected []byte
	check := func(v float32) {
		actual, expected = appendFloat32(append(actual[:0], ','), float64(v)), appendNumber(append(expected[:0], ','), float64(v), 32)
		if string(actual) != string(expected) {
			t.Fatalf("%b: got %s, expected %s", v, actual, expected)
		}
		if wide, _ := strconv.ParseFloat(string(expected[1:]), 64); WidenFloat32(v) != wide && v == v {
			t.Fatalf("WidenFloat32(%b) = %v, expected %v", v, WidenFloat32(v), wide)
		}
	}
	for word := uint64(0); word < 1<<32; word += *float32Stride {
		check(math.Float32frombits(uint32(word)))
	}
	// Short decimals have trailing zeros, and short mantissas have ties.
	for n := range 1100 {
		for exponent := -70; exponent < 25; exponent++ {
			for _, v := range []float32{float32(float64(n) * math.Pow10(exponent/3)), float32(math.Ldexp(float64(n), exponent))} {
				check(v)
				check(math.Nextafter32(v, 0))
			}
		}
	}
}
