package mathx

import (
	"cmp"
	"math"
	"slices"
)

// Argsort returns the indexes of values in ascending order, with equal values in their original order.
// No value may be NaN. It is a radix sort, several times as fast as slices.Sort on thousands of values.
func Argsort[T int32 | float32 | float64](values []T) []int32 {
	const digitBits, digitCount, digitMask = 8, 4, 1<<8 - 1
	var starts [digitCount][1 << digitBits]int32
	// An entry has a key that ascends with the value in its high half, and the index in its low half.
	entries, sorted := make([]uint64, len(values)), make([]uint64, len(values))
	for i, value := range values {
		key := math.Float32bits(float32(value) + 0) // Adding 0 turns -0 into 0.
		key ^= uint32(int32(key)>>31) | 1<<31
		entries[i] = uint64(key)<<32 | uint64(i)
		for digit := range starts {
			starts[digit][key>>(digit*digitBits)&digitMask]++
		}
	}
	for digit := range starts {
		next, total := &starts[digit], int32(0)
		if slices.Contains(next[:], int32(len(values))) {
			continue
		}
		for i, count := range next {
			next[i], total = total, total+count
		}
		for _, entry := range entries {
			position := &next[entry>>((32+digit*digitBits)&63)&digitMask]
			sorted[*position] = entry
			*position++
		}
		entries, sorted = sorted, entries
	}
	order := make([]int32, len(values))
	for start, end := 0, 0; start < len(order); start = end {
		isSorted := true // Values that float32 cannot hold can differ and share a key.
		for ; end < len(order) && entries[end]>>32 == entries[start]>>32; end++ {
			order[end] = int32(entries[end])
			isSorted = isSorted && (end == start || values[order[end-1]] <= values[order[end]])
		}
		if !isSorted {
			slices.SortFunc(order[start:end], func(a, b int32) int { return cmp.Or(cmp.Compare(values[a], values[b]), cmp.Compare(a, b)) })
		}
	}
	return order
}

// Take returns the values at indexes.
func Take[T any](values []T, indexes []int32) []T {
	taken := make([]T, len(indexes))
	for i, index := range indexes {
		taken[i] = values[index]
	}
	return taken
}
