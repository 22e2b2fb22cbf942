package cuda

import (
	"math"
	"slices"

	"github.com/lamina/lamina/nn"
)

// rowLayout gives the byte offsets in an encoded row. The numbers that are not embedded come first.
type rowLayout struct {
	spec                 *nn.Spec
	embeddedNumbers, ids int
	// Each head has its targets and then the weight of its loss.
	heads []int
	size  int
}

func newRowLayout(spec *nn.Spec) rowLayout {
	l := rowLayout{spec: spec, embeddedNumbers: 4 * (spec.Numbers - spec.Embedding.Count), ids: 4 * spec.Numbers}
	l.size = l.ids + 4*len(spec.Categories)
	for i := range spec.Heads {
		l.heads, l.size = append(l.heads, l.size), l.size+4*(spec.Heads[i].TargetCount()+1)
	}
	l.size = roundUp(l.size, 16)
	return l
}

// encode returns the rows of b in this layout, reusing buffer.
func (l *rowLayout) encode(buffer []float32, b *nn.Batch) []float32 {
	spec, width, targets := l.spec, l.size/4, b.Targets
	buffer = slices.Grow(buffer[:0], b.Rows*width)[:b.Rows*width]
	for r := range b.Rows {
		row, numbers := buffer[r*width:][:width], b.Numbers[r*spec.Numbers:][:spec.Numbers]
		copy(row, numbers[spec.Embedding.Count:])
		copy(row[l.embeddedNumbers/4:], numbers[:spec.Embedding.Count])
		for i, id := range b.IDs[r*len(spec.Categories):][:len(spec.Categories)] {
			row[l.ids/4+i] = math.Float32frombits(uint32(id))
		}
		rowWeight := float32(1)
		if len(b.Weights) > 0 {
			rowWeight = b.Weights[r]
		}
		for i := range spec.Heads {
			encoded, count := row[l.heads[i]/4:], spec.Heads[i].TargetCount()
			for t, raw := range targets[:count] {
				encoded[t], encoded[count] = spec.Heads[i].KernelTarget(raw, rowWeight)
			}
			targets = targets[count:]
		}
	}
	return buffer
}
