package kernel

import (
	"math"

	"github.com/lamina/lamina/internal/mathx"
)

// MaxScaled bounds what Scale gives. Its square is well within float32.
const MaxScaled = 1e12

// Scaling turns Rows × Cols measurements into a network's inputs. Here a row is
// a sample, and each of the slices after Dst has a value for each column.
type Scaling struct {
	Rows, Cols int
	Src        []float64
	SrcStride  int
	Dst        Block
	// Centering is in float64, since a timestamp has no digits to spare in float32.
	Center, Factor []float64
	// Low and High bound z, within ±MaxScaled.
	Low, High []float32
	// Fill replaces z where Src is NaN.
	Fill []float32
	// InverseClipBound, unless nil, is the reciprocal of a bound that z approaches smoothly, or 0.
	InverseClipBound []float32
}

// Scale sets Dst to z / sqrt(1 + (z*InverseClipBound)²), where z is (Src - Center) * Factor
// clamped to [Low, High]. It touches nothing beyond the exact sizes, and every
// backend gives the same bits.
func (k *Backend) Scale(s *Scaling) {
	if k.code == nil || s.Cols < k.Lanes || s.Rows == 0 {
		if k.InvalidateCache(); k.halfWidth != nil {
			k.halfWidth.Scale(s)
		} else {
			s.runReference()
		}
		return
	}
	last := s.Cols - 1
	_, _, _, _, _, _ = s.Src[(s.Rows-1)*s.SrcStride+last], s.Center[last], s.Factor[last], s.Low[last], s.High[last], s.Fill[last]
	if s.InverseClipBound != nil {
		_ = s.InverseClipBound[last]
	}
	s.Dst.checkBounds(s.Rows, s.Cols)
	run(k, k.code.scale[boolToInt(s.InverseClipBound != nil)], s)
}

func (s *Scaling) runReference() {
	center, factor, fill := s.Center[:s.Cols], s.Factor[:s.Cols], s.Fill[:s.Cols]
	for r := range s.Rows {
		dst := s.Dst.Row(r, s.Cols)
		for c, x := range s.Src[r*s.SrcStride:][:s.Cols] {
			if dst[c] = mathx.Clamp(float32((x-center[c])*factor[c]), s.Low[c], s.High[c]); dst[c] != dst[c] {
				dst[c] = fill[c]
			}
		}
		if s.InverseClipBound == nil {
			continue
		}
		for c, inverseBound := range s.InverseClipBound[:s.Cols] {
			t := dst[c] * inverseBound
			dst[c] /= float32(math.Sqrt(float64(1 + float32(t*t)))) // the inner conversion forbids a fused multiply-add
		}
	}
}
