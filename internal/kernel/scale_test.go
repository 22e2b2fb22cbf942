package kernel

import (
	"math"
	"testing"
	"unsafe"
)

// float64s lie between guard pages, as floats do.
func (r *trial) float64s(n int) []float64 {
	data := unsafe.Slice((*float64)(unsafe.Pointer(&r.floats(2 * n)[0])), n)
	for i := range data {
		data[i] = r.NormFloat64()
	}
	return data
}

func TestScale(t *testing.T) {
	edgeCases := []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, -1e39, 3e12, 1e-320}
	compareWithReference(t, 200, 0, Float32, func(k *Backend, r *trial) {
		s := Scaling{Rows: r.size(5), Cols: r.size(70)}
		s.SrcStride = s.Cols + r.IntN(3)
		s.Src, s.Dst = r.float64s((s.Rows-1)*s.SrcStride+s.Cols), r.block(s.Rows, s.Cols)
		s.Center, s.Factor, s.Fill = r.float64s(s.Cols), r.float64s(s.Cols), r.floats(s.Cols)
		s.Low = r.each(r.floats(s.Cols), func(x float32) float32 { return []float32{-MaxScaled, min(x, 0)}[r.IntN(2)] })
		s.High = r.each(r.floats(s.Cols), func(x float32) float32 { return []float32{MaxScaled, max(x, 0)}[r.IntN(2)] })
		for range len(s.Src) / 4 {
			s.Src[r.IntN(len(s.Src))] = edgeCases[r.IntN(len(edgeCases))]
		}
		if r.IntN(2) == 0 {
			s.InverseClipBound = r.each(r.floats(s.Cols), func(x float32) float32 { return max(x, 0) })
		}
		k.Scale(&s)
	})
}
