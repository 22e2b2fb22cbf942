package features

import (
	"github.com/lamina/lamina/internal/kernel"
	"github.com/lamina/lamina/table"
)

// isNumberInput reports whether an in-range number can be stored in the column's slot without
// conversion.
func (c *Column) isNumberInput() bool { return c.Kind == Number && c.Role == Input }

// copyWithin copies values to dst with the given stride, stopping at the first one outside [low,
// high], and returns the count. Inlining it would cause register spills.
//
//go:noinline
func copyWithin(dst []float64, stride int, values []float64, low, high float64) int {
	at := 0
	for i, v := range values {
		if !(v >= low && v <= high) {
			return i
		}
		dst[at] = v + 0 // normalizes negative zero
		at += stride
	}
	return len(values)
}

// A floatColumnRun is a sequence of adjacent float64 source columns that map to adjacent slots.
type floatColumnRun struct {
	columns           [maxRunColumns][]float64
	low, high, margin [maxRunColumns]float64
}

const maxRunColumns = 64

// copy copies the run at the start of bindings into a block and returns its length. A binding with
// a non-negative margin needs no further parsing.
func (r *floatColumnRun) copy(bindings []*binding, chunk *table.Chunk, into *Block) (n int) {
	for ; n < min(len(bindings), maxRunColumns); n++ {
		b := bindings[n]
		r.columns[n], r.low[n], r.high[n] = chunk.Columns[b.index].Floats(), b.Min, b.Max
		if r.columns[n] == nil || !b.isNumberInput() || b.Slot != bindings[0].Slot+n {
			break
		}
	}
	if n < 2 || chunk.Rows == 0 {
		return 0
	}
	k, _ := kernel.Active()
	k.Interleave(&kernel.Interleaving{
		Rows: chunk.Rows, Cols: n, Src: r.columns[:], Low: r.low[:], High: r.high[:], Margin: r.margin[:],
		Dst: into.Numbers[bindings[0].Slot:], DstStride: len(into.Numbers) / chunk.Rows,
	})
	return n
}
