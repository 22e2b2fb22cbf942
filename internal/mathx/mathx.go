// Package mathx has the small numerical functions that several packages share.
package mathx

import (
	"cmp"
	"math"
	"slices"
)

// SplitMixGamma is the increment of the SplitMix64 generator.
const SplitMixGamma = 0x9e3779b97f4a7c15

// Mix64 is the finalizer of SplitMix64, a bijective hash of x.
func Mix64(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// SplitMix64 returns the generator's next output from state.
func SplitMix64(state uint64) uint64 { return Mix64(state + SplitMixGamma) }

// IsFinite reports whether no value is NaN or infinite.
func IsFinite[T ~float32 | ~float64](values ...T) bool {
	for _, value := range values {
		if value-value != 0 {
			return false
		}
	}
	return true
}

// Clamp limits x to [low, high], and passes NaN through. Where x is rarely out of range, its branches
// are several times as fast as min and max.
func Clamp[T ~float32 | ~float64](x, low, high T) T {
	if x < low {
		return low
	}
	if x > high {
		return high
	}
	return x
}

// Quantile interpolates linearly in sorted, which is not empty, for q in [0, 1].
func Quantile(sorted []float64, q float64) float64 {
	index, fraction := math.Modf(q * float64(len(sorted)-1))
	low, high := sorted[int(index)], sorted[min(int(index)+1, len(sorted)-1)]
	if low == high {
		return low
	}
	// The conversions prevent fused multiply-add, which would differ between architectures.
	return float64(low*(1-fraction)) + float64(high*fraction)
}

// Strided returns values[first], values[first+stride], and so on. With stride 1 it does not copy.
func Strided[T any](values []T, first, stride int) []T {
	if stride == 1 {
		return values[first:]
	}
	selected := make([]T, 0, len(values)/stride)
	for i := first; i < len(values); i += stride {
		selected = append(selected, values[i])
	}
	return selected
}

// Weighted is a value with a positive weight.
type Weighted struct{ Value, Weight float64 }

// WeightedQuantile returns the smallest value at which the cumulative weight reaches fraction of
// the total. It sorts values, which must not be empty.
func WeightedQuantile(values []Weighted, fraction float64) float64 {
	slices.SortFunc(values, func(a, b Weighted) int { return cmp.Compare(a.Value, b.Value) })
	remaining := 0.0
	for _, v := range values {
		remaining += fraction * v.Weight
	}
	for _, v := range values {
		if remaining -= v.Weight; remaining <= 0 {
			return v.Value
		}
	}
	return values[len(values)-1].Value
}

// FindLastAtMost returns the index of the last value in sorted that is at most x, or 0 if there is none.
// Unlike slices.BinarySearch it has no NaN ordering and no branch to mispredict.
func FindLastAtMost[T int | int64 | float32 | float64](sorted []T, x T) (index int) {
	for n := len(sorted); n > 1; n -= n / 2 {
		isAtMost := 0
		if sorted[index+n/2] <= x {
			isAtMost = 1
		}
		index += n / 2 & -isAtMost
	}
	return index
}
