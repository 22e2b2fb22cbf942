package kernel

import (
	"math"
	"unsafe"
)

// interleaveRows is how many rows the assembly takes at a time: a cache line of each column.
const interleaveRows = 8

// Interleaving lays the first Rows values of Cols columns side by side.
type Interleaving struct {
	Rows, Cols int
	Src        [][]float64
	Dst        []float64
	DstStride  int
	// These have a value for each column.
	Low, High, Margin []float64
}

// Interleave sets Dst[r, c] = Src[c][r], with any minus zero made zero. A column's
// Margin is then at least 0 if all its values are finite and from Low to High, and
// otherwise negative or NaN. It touches nothing beyond the exact sizes.
func (k *Backend) Interleave(m *Interleaving) {
	k.InvalidateCache() // recording would move every caller's arrays to the heap
	if k.code == nil || m.Cols < k.Lanes/2 || m.Rows < interleaveRows {
		if k.halfWidth != nil {
			k.halfWidth.Interleave(m)
		} else {
			m.runReference()
		}
		return
	}
	last := m.Cols - 1
	for _, column := range m.Src[:m.Cols] {
		_ = column[m.Rows-1]
	}
	_, _, _, _ = m.Dst[(m.Rows-1)*m.DstStride+last], m.Low[last], m.High[last], m.Margin[last]
	call(k.code.interleave, unsafe.Pointer(m))
}

func (m *Interleaving) runReference() {
	for c, column := range m.Src[:m.Cols] {
		low, high, margin := m.Low[c], m.High[c], 0.0
		for r, x := range column[:m.Rows] {
			if m.Dst[r*m.DstStride+c] = x + 0; !(x >= low && x <= high) || math.IsInf(x, 0) {
				margin = -1
			}
		}
		m.Margin[c] = margin
	}
}
